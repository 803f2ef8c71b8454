//! Schedules, rules, subscriptions and the other ways in which events reach a target.

use std::collections::BTreeMap;

use dandori_asl::as_text;
use serde_json::{Value, json};

use super::Collector;
use crate::template::{items, known_text, members};
use crate::{Input, ResourceKind, Route, Source, Target};

/// A part of a route, or why there can be no such route here.
type Part<T> = Result<T, String>;

const DEFAULT_BATCH_SIZE: u64 = 10;
const SUBSCRIPTION_ATTRIBUTES: [&str; 3] =
    ["FilterPolicy", "FilterPolicyScope", "RawMessageDelivery"];

impl Collector<'_> {
    /// The `Events` of a SAM function or state machine.
    pub(super) fn sam_events(&mut self, target: &Target) {
        for (name, event) in members(&self.property(&["Events"])) {
            let settings = &event["Properties"];
            let source = match event["Type"].as_str().unwrap_or_default() {
                "Schedule" | "ScheduleV2" => schedule(settings),
                "EventBridgeRule" | "CloudWatchEvent" => rule(settings),
                "SQS" => queue(&settings["Queue"], settings),
                "SNS" => topic(&settings["Topic"], settings),
                "S3" => bucket(&settings["Bucket"], settings),
                other => Err(format!("events of the type {other} are not served")),
            };
            self.route(name, settings, source, Ok(target.clone()), settings);
        }
    }

    pub(super) fn rule(&mut self) {
        let settings = self.settings();
        for (index, entry) in items(&settings["Targets"]).iter().enumerate() {
            let source = match settings.get("EventPattern") {
                Some(_) => rule(&settings),
                None => schedule(&settings),
            };
            self.route(&ordinal(index), &settings, source, target(&entry["Arn"]), entry);
        }
    }

    pub(super) fn schedule(&mut self) {
        let settings = self.settings();
        let entry = &settings["Target"];
        self.route("", &settings, schedule(&settings), target(&entry["Arn"]), entry);
    }

    pub(super) fn pipe(&mut self) {
        let settings = self.settings();
        let parameters = &settings["SourceParameters"];
        let is_plain = settings["Enrichment"].is_null()
            && parameters["FilterCriteria"].is_null()
            && settings["TargetParameters"]["InputTemplate"].is_null();
        let source = match is_plain {
            true => queue(&settings["Source"], &parameters["SqsQueueParameters"]),
            false => Err("a pipe's filter, enrichment and input template are not applied".into()),
        };
        self.route("", &settings, source, target(&settings["Target"]), &Value::Null);
    }

    pub(super) fn event_source_mapping(&mut self) {
        let settings = self.settings();
        let function = &settings["FunctionName"];
        let target = target(function).or_else(|_| known(function).map(Target::Function));
        self.route(
            "",
            &settings,
            queue(&settings["EventSourceArn"], &settings),
            target,
            &Value::Null,
        );
    }

    pub(super) fn subscription(&mut self) {
        let settings = self.settings();
        let source = topic(&settings["TopicArn"], &settings);
        self.route("", &settings, source, target(&settings["Endpoint"]), &Value::Null);
    }

    pub(super) fn inline_subscriptions(&mut self, name: &str) {
        for (index, entry) in items(&self.property(&["Subscription"])).iter().enumerate() {
            let source = topic(&name.into(), entry);
            self.route(&ordinal(index), entry, source, target(&entry["Endpoint"]), &Value::Null);
        }
    }

    /// CDK's custom resource, which sets the notifications of a bucket declared apart.
    pub(super) fn bucket_notifications(&mut self) {
        match self.text(&["BucketName"]) {
            Some(name) => self.notifications(&name),
            None => self.ignore("its bucket is not known until it is deployed"),
        }
    }

    pub(super) fn notifications(&mut self, name: &str) {
        let configuration = self.property(&["NotificationConfiguration"]);
        let mut count = 0..;
        for (key, entries) in members(&configuration) {
            if key == "EventBridgeConfiguration" {
                let mut buckets =
                    self.app.resources.iter_mut().filter(|it| it.kind == ResourceKind::Bucket);
                if let Some(bucket) = buckets.find(|it| it.name == name)
                    && as_text(&entries["EventBridgeEnabled"]) != "false"
                {
                    bucket.settings.insert("EventBridge".to_owned(), true.into());
                }
                continue;
            }
            for (entry, index) in items(entries).iter().zip(&mut count) {
                let keys =
                    ["Function", "Queue", "Topic", "LambdaFunctionArn", "QueueArn", "TopicArn"];
                let (source, arn) = (bucket(&name.into(), entry), first(entry, &keys));
                self.route(&ordinal(index), entry, source, target(arn), &Value::Null);
            }
        }
    }

    fn settings(&self) -> Value {
        self.scope.resolve(&self.resource.properties)
    }

    /// `settings` may switch the route off, and `entry` may say what its target is given.
    fn route(
        &mut self,
        suffix: &str,
        settings: &Value,
        source: Part<Source>,
        target: Part<Target>,
        entry: &Value,
    ) {
        let name = format!("{}{suffix}", self.resource.id);
        let is_off = as_text(&settings["Enabled"]) == "false"
            || settings["State"] == "DISABLED"
            || settings["DesiredState"] == "STOPPED";
        let route = if is_off { Err("it is disabled".to_owned()) } else { source };
        let route = route.and_then(|source| {
            let (target, input) = (target?, input(entry));
            check(&source, &target, &input)?;
            let stack = self.scope.stack().name.clone();
            Ok(Route { name: name.clone(), stack, source, target, input })
        });
        match route {
            Ok(route) => self.app.routes.push(route),
            Err(reason) => self.ignore_part(name, reason),
        }
    }
}

/// What tells a resource's routes apart. Most have only one.
fn ordinal(index: usize) -> String {
    if index == 0 { String::new() } else { format!("-{}", index + 1) }
}

fn check(source: &Source, target: &Target, input: &Input) -> Part<()> {
    let why = match (source, target, input) {
        (Source::Schedule { .. }, Target::Machine(_), Input::Event | Input::Constant(_)) => {
            return Ok(());
        }
        (Source::Schedule { .. }, Target::Machine(_), _) => "a schedule's input must be constant",
        (Source::Schedule { .. }, ..) => "a schedule can only start a state machine here",
        (Source::Queue { .. }, Target::Queue(_) | Target::Topic(_), _) => {
            "a queue can only feed a function or a state machine here"
        }
        _ => return Ok(()),
    };
    Err(why.to_owned())
}

/// The first of a setting's spellings that is used, or null.
fn first<'v>(settings: &'v Value, keys: &[&str]) -> &'v Value {
    keys.iter().map(|key| &settings[key]).find(|it| !it.is_null()).unwrap_or(&Value::Null)
}

fn known(value: &Value) -> Part<String> {
    known_text(value).ok_or_else(|| format!("it depends on {}, which is not known", as_text(value)))
}

/// The name at the end of an ARN, or a name itself.
fn name_in(value: &Value) -> Part<String> {
    Ok(known(value)?.rsplit([':', '/']).next().unwrap_or_default().to_owned())
}

/// JSON, which templates write either in place or as text.
fn document(value: &Value) -> Value {
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| value.clone())
}

fn texts<'v>(pairs: impl Iterator<Item = (&'v String, &'v Value)>) -> BTreeMap<String, String> {
    pairs.filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.clone(), as_text(it))).collect()
}

fn schedule(settings: &Value) -> Part<Source> {
    let expression = known(first(settings, &["Schedule", "ScheduleExpression"]))?;
    Ok(Source::Schedule {
        expression,
        timezone: known_text(&settings["ScheduleExpressionTimezone"]),
    })
}

fn rule(settings: &Value) -> Part<Source> {
    let (bus, pattern) = (&settings["EventBusName"], first(settings, &["Pattern", "EventPattern"]));
    known(pattern)?;
    let bus = if bus.is_null() { "default".to_owned() } else { name_in(bus)? };
    let pattern = document(pattern);
    if pattern["source"] == json!(["aws.states"]) {
        return Err("Dandori sends no events when an execution's status changes".to_owned());
    }
    Ok(Source::Rule { bus, pattern })
}

fn queue(arn: &Value, settings: &Value) -> Part<Source> {
    if !known(arn)?.contains(":sqs:") {
        return Err("streams are not read here, only queues".to_owned());
    }
    if !settings["FilterCriteria"].is_null() {
        return Err("a filter on a queue's messages is not applied here".to_owned());
    }
    let batch_size = as_text(&settings["BatchSize"]).parse().unwrap_or(DEFAULT_BATCH_SIZE);
    Ok(Source::Queue { name: name_in(arn)?, batch_size })
}

fn topic(arn: &Value, settings: &Value) -> Part<Source> {
    let attributes =
        members(settings).filter(|(key, _)| SUBSCRIPTION_ATTRIBUTES.contains(&key.as_str()));
    Ok(Source::Topic { name: name_in(arn)?, attributes: texts(attributes) })
}

fn bucket(name: &Value, settings: &Value) -> Part<Source> {
    let events = items(first(settings, &["Events", "Event"])).iter().map(as_text).collect();
    let rules = first(first(&settings["Filter"], &["S3Key", "Key"]), &["Rules", "FilterRules"]);
    let rule = |it: &Value| (as_text(&it["Name"]).to_lowercase(), as_text(&it["Value"]));
    Ok(Source::Bucket {
        name: name_in(name)?,
        events,
        filter: items(rules).iter().map(rule).collect(),
    })
}

fn target(arn: &Value) -> Part<Target> {
    let arn = known(arn)?;
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        [_, _, "states", _, _, rest] => Ok(Target::Machine(rest.replacen("stateMachine:", "", 1))),
        [_, _, "lambda", _, _, rest] => Ok(Target::Function(rest.replacen("function:", "", 1))),
        [_, _, "sqs", _, _, name] => Ok(Target::Queue(name.to_owned())),
        [_, _, "sns", _, _, name] => Ok(Target::Topic(name.to_owned())),
        _ => Err("its target is not a state machine, a function, a queue or a topic".to_owned()),
    }
}

fn input(entry: &Value) -> Input {
    let transformer = &entry["InputTransformer"];
    if let Some(template) = transformer["InputTemplate"].as_str() {
        let paths = texts(members(&transformer["InputPathsMap"]));
        return Input::Template { paths, template: template.to_owned() };
    }
    match (&entry["Input"], entry["InputPath"].as_str()) {
        (Value::Null, None) => Input::Event,
        (Value::Null, Some(path)) => Input::Path(path.to_owned()),
        (constant, _) => Input::Constant(document(constant)),
    }
}
