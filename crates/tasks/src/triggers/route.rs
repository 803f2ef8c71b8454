//! Carries the events of an app's routes to its machines and functions.
//!
//! An emulator cannot call Dandori. So it puts a route's events in a queue, which is read here.

use std::sync::Arc;

use dandori_apps::{Input, Route, Source, Target};
use dandori_asl::as_text;
use dandori_engine::triggers::{Schedule, Trigger};
use futures::FutureExt;
use futures::future::join_all;
use serde_json::{Map, Value, json};

use super::queue::{Message, Outcome, Queue};
use super::{Setting, Work, input};
use crate::aws::Aws;
use crate::functions::Origin;
use crate::{Live, Router};

/// An emulator may hand a message to a poll whose client has gone, and hide it from the next
/// client for a while. Short polls make that unlikely after a restart.
const POLL_SECONDS: u32 = 1;

struct Carrier {
    route: Route,
    /// Starts the target, if that is a machine.
    trigger: Trigger,
    router: Arc<Live<Router>>,
    aws: Aws,
    /// The ARN of the queue that is read.
    queue_arn: String,
    /// The URL or ARN of the target, if that is a queue or a topic.
    address: String,
}

pub(super) async fn prepare(route: &Route, setting: &Setting<'_>) -> Result<Work, String> {
    let machine = if let Target::Machine(name) = &route.target { name } else { "" };
    let constant =
        if let Input::Constant(input) = &route.input { Some(input.clone()) } else { None };
    let watched = format!("{} {}", route.stack, route.source);
    let trigger = Trigger::new(setting.engine.clone(), &route.name, machine, constant, &watched);
    if let Source::Schedule { expression, timezone } = &route.source {
        let schedule = Schedule::parse(expression, timezone.as_deref())?;
        trigger.begin().await.map_err(|error| error.to_string())?;
        return Ok(async move { trigger.follow(&schedule).await }.boxed());
    }
    let emulator = setting.emulator.ok_or("it needs an emulator")?;
    let Some(inbox) = emulator.inbox(route) else { return Ok(async {}.boxed()) };
    let mut queue = Queue::new(setting.aws.clone(), emulator.queue_url(&inbox));
    queue.wait_seconds = POLL_SECONDS;
    if let Source::Queue { batch_size, .. } = route.source {
        queue.batch_size = batch_size.clamp(1, queue.batch_size);
    }
    let carrier = Carrier {
        route: route.clone(),
        trigger,
        router: setting.router.clone(),
        aws: setting.aws.clone(),
        queue_arn: emulator.arn("sqs", &inbox),
        address: match &route.target {
            Target::Queue(name) => emulator.queue_url(name),
            Target::Topic(name) => emulator.arn("sns", name),
            Target::Machine(_) | Target::Function(_) => String::new(),
        },
    };
    Ok(async move { queue.consume(&carrier.route.name, |batch| carrier.carry(batch)).await }
        .boxed())
}

impl Carrier {
    async fn carry(&self, batch: Vec<Message>) -> Vec<Outcome> {
        match self.route.source {
            Source::Queue { .. } => self.carry_together(&batch).await,
            _ => join_all(batch.iter().map(|message| self.carry_one(message))).await,
        }
    }

    /// The target of a queue takes a batch, and may say which of its messages failed.
    async fn carry_together(&self, batch: &[Message]) -> Vec<Outcome> {
        let records: Value = batch.iter().map(|message| self.record(message)).collect();
        let event = match self.route.target {
            Target::Function(_) => json!({"Records": records}),
            _ => records,
        };
        let identity: String = batch.iter().map(Message::id).collect();
        let answer = self.send(&identity, event).await;
        let outcome = |message: &Message| {
            let mut failures =
                answer.as_ref()?["batchItemFailures"].as_array().into_iter().flatten();
            match failures.any(|it| it["itemIdentifier"] == message.id()) {
                true => Err("the function reported that it failed".to_owned()),
                false => Ok(()),
            }
        };
        batch.iter().map(outcome).collect()
    }

    async fn carry_one(&self, message: &Message) -> Outcome {
        let event = match (&self.route.source, message.document()) {
            (Source::Bucket { .. }, event) if event["Event"] == "s3:TestEvent" => return Ok(()),
            (Source::Topic { .. }, notification) => {
                json!({"Records": [{"EventSource": "aws:sns", "EventVersion": "1.0", "Sns": notification}]})
            }
            (_, event) => input::shape(&self.route.input, event),
        };
        match (self.send(message.id(), event).await, &self.route.target) {
            // The event was delivered. Keeping it would call a broken function for ever.
            (Err(error), Target::Function(function)) => {
                tracing::warn!(function, route = self.route.name, error, "a function failed");
                Ok(())
            }
            (sent, _) => sent.map(drop),
        }
    }

    /// Gives the target's answer, if it has one.
    async fn send(&self, identity: &str, event: Value) -> Result<Value, String> {
        let (service, action, mut request) = match &self.route.target {
            Target::Machine(_) => {
                let started = self.trigger.start(identity, event).await;
                return started.map(|()| Value::Null).map_err(|error| error.to_string());
            }
            Target::Function(name) => {
                let function = self.router.current().functions.get(name).cloned();
                let function = function.ok_or_else(|| format!("{name} is not a function here"))?;
                let origin = Origin { caller: &self.route.name, ..Origin::default() };
                let invoked = function.reserve().await.invoke(event.to_string(), origin).await;
                let result = invoked.and_then(|invoked| invoked.result);
                return result.map(|it| it.value().clone()).map_err(|it| it.to_string());
            }
            Target::Queue(_) => (
                "sqs",
                "sendMessage",
                json!({"QueueUrl": self.address, "MessageBody": as_text(&event)}),
            ),
            Target::Topic(_) => {
                ("sns", "publish", json!({"TopicArn": self.address, "Message": as_text(&event)}))
            }
        };
        if self.address.ends_with(".fifo") {
            request["MessageGroupId"] = self.route.name.as_str().into();
            request["MessageDeduplicationId"] = identity.into();
        }
        self.aws.request(service, action, &request).await.map_err(|error| error.to_string())
    }

    /// A message as Lambda and Pipes present it.
    fn record(&self, Message(message): &Message) -> Value {
        let mut attributes = Map::new();
        for (name, it) in message["MessageAttributes"].as_object().into_iter().flatten() {
            let attribute = json!({
                "stringValue": it["StringValue"],
                "binaryValue": it["BinaryValue"],
                "dataType": it["DataType"],
            });
            attributes.insert(name.clone(), attribute);
        }
        json!({
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message["Attributes"],
            "messageAttributes": attributes,
            "md5OfBody": message["Md5OfBody"],
            "eventSource": "aws:sqs",
            "eventSourceARN": self.queue_arn,
            "awsRegion": self.queue_arn.split(':').nth(3),
        })
    }
}
