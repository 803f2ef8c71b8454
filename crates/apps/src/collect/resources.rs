//! Tables, queues, topics, buckets and buses, in the terms of their services' APIs.

use dandori_asl::as_text;
use serde_json::{Map, Value, json};

use super::Collector;
use crate::template::items;
use crate::{Resource, ResourceKind};

#[rustfmt::skip]
const QUEUE_ATTRIBUTES: [&str; 8] = [
    "ContentBasedDeduplication", "DeduplicationScope", "DelaySeconds", "FifoQueue", "MaximumMessageSize",
    "MessageRetentionPeriod", "RedrivePolicy", "VisibilityTimeout",
];
const TOPIC_ATTRIBUTES: [&str; 2] = ["ContentBasedDeduplication", "FifoTopic"];

impl Collector<'_> {
    pub(super) fn emulated(&mut self, kind: ResourceKind) {
        let name = self.scope.name(self.resource);
        let settings = match kind {
            ResourceKind::Table => self.table(),
            ResourceKind::Queue => self.attributes(&QUEUE_ATTRIBUTES),
            ResourceKind::Topic => self.attributes(&TOPIC_ATTRIBUTES),
            ResourceKind::Parameter => ["Type", "Value"]
                .iter()
                .map(|&key| (key.to_owned(), as_text(&self.property(&[key])).into()))
                .collect(),
            ResourceKind::Bucket | ResourceKind::Bus => Map::new(),
        };
        self.app.resources.push(Resource { kind, name: name.clone(), settings });
        match kind {
            ResourceKind::Topic => self.inline_subscriptions(&name),
            ResourceKind::Bucket => self.notifications(&name),
            _ => {}
        }
    }

    /// What decides where an item can be found. Capacity, backups and the like do not matter here.
    fn table(&self) -> Map<String, Value> {
        let mut settings = Map::from_iter([("BillingMode".to_owned(), "PAY_PER_REQUEST".into())]);
        let (mut schema, mut attributes) =
            (self.property(&["KeySchema"]), self.property(&["AttributeDefinitions"]));
        if self.resource.noun() == "SimpleTable" {
            let key = self.property(&["PrimaryKey"]);
            let name = key["Name"].as_str().unwrap_or("id");
            // `String`, `Number` and `Binary` are the API's `S`, `N` and `B`.
            let kind = format!("{:.1}", key["Type"].as_str().unwrap_or("String"));
            schema = json!([{"AttributeName": name, "KeyType": "HASH"}]);
            attributes = json!([{"AttributeName": name, "AttributeType": kind}]);
        }
        settings.insert("KeySchema".to_owned(), schema);
        settings.insert("AttributeDefinitions".to_owned(), attributes);
        for key in ["GlobalSecondaryIndexes", "LocalSecondaryIndexes"] {
            let index = |it: &Value| json!({"IndexName": it["IndexName"], "KeySchema": it["KeySchema"], "Projection": it["Projection"]});
            let indexes: Vec<Value> = items(&self.property(&[key])).iter().map(index).collect();
            if !indexes.is_empty() {
                settings.insert(key.to_owned(), indexes.into());
            }
        }
        settings
    }

    /// The APIs take every attribute as text, and refuse a `false` that only FIFO ones may have.
    fn attributes(&self, keys: &[&str]) -> Map<String, Value> {
        let values = keys.iter().map(|key| (*key, self.property(&[key])));
        let set = values.filter(|(_, value)| !value.is_null() && as_text(value) != "false");
        set.map(|(key, value)| (key.to_owned(), as_text(&value).into())).collect()
    }
}
