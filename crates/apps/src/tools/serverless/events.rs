//! The `events` of a function or a state machine, as SAM's `Events`.

use dandori_asl::as_text;
use serde_json::{Map, Value, json};

use super::{Rewriter, capitalized};
use crate::template::{items, members};

impl Rewriter<'_> {
    pub(super) fn events(&mut self, events: &Value, pointer: &str) -> Map<String, Value> {
        let mut rewritten = Map::new();
        for (kind, event) in items(events).iter().flat_map(members) {
            for (sam_kind, properties) in self.event(kind, event, pointer) {
                let name = format!("{}{}", capitalized(kind), rewritten.len() + 1);
                rewritten.insert(name, json!({"Type": sam_kind, "Properties": properties}));
            }
        }
        rewritten
    }

    fn event<'k>(&mut self, kind: &'k str, event: &Value, pointer: &str) -> Vec<(&'k str, Value)> {
        // Most events can be written as their main setting alone.
        let main = |keys: &[&str]| keys.iter().find_map(|key| event.get(key)).unwrap_or(event);
        let transformer = event.get("inputTransformer").map(|it| {
            json!({"InputPathsMap": it["inputPathsMap"], "InputTemplate": it["inputTemplate"]})
        });
        let mut properties = json!({
            "Enabled": event["enabled"],
            "Input": event["input"],
            "InputPath": event["inputPath"],
            "InputTransformer": transformer,
        });
        let sam_kind = match kind {
            _ if kind == "schedule" || event.get("schedule").is_some() => {
                properties["ScheduleExpressionTimezone"] = event["timezone"].clone();
                let schedule = |rate: &Value| {
                    let mut properties = properties.clone();
                    properties["Schedule"] = rate.clone();
                    ("Schedule", properties)
                };
                return items(main(&["rate", "schedule"])).iter().map(schedule).collect();
            }
            "eventBridge" | "cloudwatchEvent" => {
                properties["Pattern"] = main(&["pattern", "event"]).clone();
                properties["EventBusName"] = event["eventBusName"].clone();
                if let Some(bus) = event.get("eventBus") {
                    properties["EventBusName"] =
                        self.implied(bus, "Events::EventBus", "Name", pointer);
                }
                "EventBridgeRule"
            }
            "sqs" => {
                properties["Queue"] = main(&["arn"]).clone();
                properties["BatchSize"] = event["batchSize"].clone();
                properties["FilterCriteria"] = event["filterPatterns"].clone();
                "SQS"
            }
            "sns" => {
                let topic = main(&["arn", "topicName"]);
                properties["Topic"] = self.implied(topic, "SNS::Topic", "TopicName", pointer);
                properties["FilterPolicy"] = event["filterPolicy"].clone();
                properties["FilterPolicyScope"] = event["filterPolicyScope"].clone();
                "SNS"
            }
            "s3" => {
                properties["Bucket"] = match main(&["bucket"]) {
                    bucket if event["existing"] == true => bucket.clone(),
                    bucket => self.implied(bucket, "S3::Bucket", "BucketName", pointer),
                };
                properties["Events"] =
                    event.get("event").cloned().unwrap_or("s3:ObjectCreated:*".into());
                let rules = items(&event["rules"]).iter().flat_map(members);
                let rules: Value =
                    rules.map(|(name, it)| json!({"Name": name, "Value": it})).collect();
                properties["Filter"] = json!({"S3Key": {"Rules": rules}});
                "S3"
            }
            other => other,
        };
        vec![(sam_kind, properties)]
    }

    /// The framework creates a topic, bucket or bus that an event calls by a plain name.
    fn implied(&mut self, named: &Value, kind: &str, name_key: &str, pointer: &str) -> Value {
        let is_plain = |name: &&str| !name.contains([':', '$']) && *name != "default";
        let Some(name) = named.as_str().filter(is_plain) else { return named.clone() };
        let id = kind.replace("::", "") + &capitalized(name);
        // `provider.s3` holds the settings of buckets, under keys that events may use.
        let name = self.provider["s3"][name].get("name").map_or(name.to_owned(), as_text);
        self.add(id.clone(), &format!("AWS::{kind}"), json!({name_key: name}), pointer.to_owned());
        json!({"Ref": id})
    }
}
