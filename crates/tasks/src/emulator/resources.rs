//! Creates what is missing, and never deletes anything or its data.

use std::collections::BTreeSet;

use dandori_apps::{Resource, ResourceKind};
use dandori_asl::as_text;
use http::Method;
use serde_json::{Map, Value, json};

use super::client::{DYNAMODB, EVENTS, SQS, SSM, element, found};
use super::{Emulator, Error};

impl Emulator {
    /// Tells whether the resource is new. A queue's settings wait for [`Self::configure`].
    pub async fn create(&self, resource: &Resource) -> Result<bool, Error> {
        let Resource { kind, name, settings } = resource;
        match kind {
            ResourceKind::Table => self.create_table(name, settings).await,
            ResourceKind::Queue => self.create_queue(name).await,
            ResourceKind::Topic => self.create_topic(name, settings).await,
            ResourceKind::Bucket => self.create_bucket(name).await,
            ResourceKind::Bus => self.create_bus(name).await,
            ResourceKind::Parameter => self.put_parameter(name, settings).await,
        }
    }

    /// Gives a queue its settings, once the dead-letter queue that they may name exists.
    pub async fn configure(&self, resource: &Resource) -> Result<(), Error> {
        let mut attributes = resource.settings.clone();
        attributes.remove("FifoQueue");
        if resource.kind == ResourceKind::Queue && !attributes.is_empty() {
            let request =
                json!({"QueueUrl": self.queue_url(&resource.name), "Attributes": attributes});
            self.json(SQS, "SetQueueAttributes", request).await?;
        }
        Ok(())
    }

    async fn create_table(&self, name: &str, settings: &Map<String, Value>) -> Result<bool, Error> {
        let mut request = Value::from(settings.clone());
        request["TableName"] = name.into();
        match found(self.json(DYNAMODB, "DescribeTable", json!({"TableName": name})).await)? {
            Some(existing) if keys_of(&existing["Table"]) == keys_of(&request) => Ok(false),
            Some(_) => Err(Error::OtherKeys),
            None => self.json(DYNAMODB, "CreateTable", request).await.map(|_| true),
        }
    }

    pub(super) async fn create_queue(&self, name: &str) -> Result<bool, Error> {
        let existing = found(self.json(SQS, "GetQueueUrl", json!({"QueueName": name})).await)?;
        let is_new = existing.is_none();
        let attributes =
            if name.ends_with(".fifo") { json!({"FifoQueue": "true"}) } else { json!({}) };
        let queue = match existing {
            Some(queue) => queue,
            None => {
                self.json(SQS, "CreateQueue", json!({"QueueName": name, "Attributes": attributes}))
                    .await?
            }
        };
        self.check_account(&as_text(&queue["QueueUrl"])).map(|()| is_new)
    }

    async fn create_topic(&self, name: &str, settings: &Map<String, Value>) -> Result<bool, Error> {
        let arn = self.arn("sns", name);
        if found(self.sns("GetTopicAttributes", &[("TopicArn", &arn)]).await)?.is_some() {
            return Ok(false);
        }
        let mut fields = vec![("Name".to_owned(), name.to_owned())];
        for (number, (key, value)) in (1..).zip(settings) {
            fields.push((format!("Attributes.entry.{number}.key"), key.clone()));
            fields.push((format!("Attributes.entry.{number}.value"), as_text(value)));
        }
        let fields: Vec<(&str, &str)> =
            fields.iter().map(|(key, value)| (&**key, &**value)).collect();
        let created = self.sns("CreateTopic", &fields).await?;
        self.check_account(element(&created, "TopicArn")).map(|()| true)
    }

    pub(super) async fn create_bucket(&self, name: &str) -> Result<bool, Error> {
        if found(self.s3(Method::HEAD, name, String::new()).await)?.is_some() {
            return Ok(false);
        }
        let location = match &*self.region {
            "us-east-1" => String::new(),
            region => format!(
                "<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint>\
                 </CreateBucketConfiguration>"
            ),
        };
        self.s3(Method::PUT, name, location).await.map(|_| true)
    }

    async fn create_bus(&self, name: &str) -> Result<bool, Error> {
        match found(self.json(EVENTS, "DescribeEventBus", json!({"Name": name})).await)? {
            Some(_) => Ok(false),
            None => self.json(EVENTS, "CreateEventBus", json!({"Name": name})).await.map(|_| true),
        }
    }

    async fn put_parameter(
        &self,
        name: &str,
        settings: &Map<String, Value>,
    ) -> Result<bool, Error> {
        let mut request = Value::from(settings.clone());
        (request["Name"], request["Overwrite"]) = (name.into(), true.into());
        Ok(self.json(SSM, "PutParameter", request).await?["Version"] == 1)
    }

    /// The app's ARNs and URLs were made before the emulator was asked, so they must agree with it.
    fn check_account(&self, made: &str) -> Result<(), Error> {
        match made.contains(&self.account) {
            true => Ok(()),
            false => {
                Err(Error::OtherAccount { ours: self.account.clone(), theirs: made.to_owned() })
            }
        }
    }
}

/// What decides where a table's items are found, in a form that can be compared.
fn keys_of(table: &Value) -> BTreeSet<String> {
    let parts = [
        ("KeySchema", ["AttributeName", "KeyType"]),
        ("AttributeDefinitions", ["AttributeName", "AttributeType"]),
        ("GlobalSecondaryIndexes", ["IndexName", "IndexName"]),
        ("LocalSecondaryIndexes", ["IndexName", "IndexName"]),
    ];
    let mut keys = BTreeSet::new();
    for (list, [name, kind]) in parts {
        let entries = table[list].as_array().into_iter().flatten();
        keys.extend(entries.map(|entry| format!("{list} {} {}", entry[name], entry[kind])));
    }
    keys
}
