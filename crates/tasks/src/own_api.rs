//! `aws-sdk:sfn:*` tasks, answered by this server's own API rather than by AWS.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat};
use dandori_asl::{Failure, sdk};
use dandori_engine::{CallLog, Error, Reply, Task, Tasks};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::SetOnce;

type Dispatch =
    dyn Fn(Task, String, Value) -> BoxFuture<'static, Result<Value, Error>> + Send + Sync;

/// Members that the API takes as JSON text, and a workflow may give as JSON.
const DOCUMENTS: [&str; 4] = ["Definition", "Input", "Output", "Variables"];

/// A cheap handle. The API needs the engine, which needs its tasks first, hence [`Self::connect`].
#[derive(Clone, Default)]
pub struct OwnApi(Arc<SetOnce<Box<Dispatch>>>);

impl OwnApi {
    /// Supplies the API: the task, its operation and its request in, the response out, as on the wire.
    pub fn connect<F>(&self, dispatch: impl Fn(Task, String, Value) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Value, Error>> + Send + 'static,
    {
        let _already_connected =
            self.0.set(Box::new(move |task, name, request| dispatch(task, name, request).boxed()));
    }
}

#[async_trait]
impl Tasks for OwnApi {
    fn is_repeatable(&self, task: &Task) -> bool {
        sdk::only_reads(&operation(task))
    }

    fn lost_error(&self, _task: &Task) -> String {
        "Sfn.SdkClientException".to_owned()
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        // Recovered executions resume before the API exists.
        let dispatch = self.0.wait().await;
        let request = to_wire(task.call.parameters.value());
        let response = dispatch(task.clone(), operation(task), request)
            .await
            .map_err(|it| failure(task, it))?;
        Ok(Reply::Returned(from_wire(response).into()))
    }
}

fn operation(task: &Task) -> String {
    let integration = task.call.resource.integration();
    recase(integration.map_or("", |it| &it.action), char::to_ascii_uppercase)
}

fn recase(name: &str, change: fn(&char) -> char) -> String {
    let mut letters = name.chars();
    letters.next().iter().map(change).chain(letters).collect()
}

fn to_wire(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(to_wire).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(name, value)| {
                let is_document = DOCUMENTS.contains(&name.as_str()) && !value.is_string();
                let value = if is_document { value.to_string().into() } else { to_wire(value) };
                (recase(name, char::to_ascii_lowercase), value)
            })
            .collect(),
        scalar => scalar.clone(),
    }
}

fn from_wire(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(from_wire).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(name, value)| {
                let value = match name.as_str() {
                    // A map, whose keys are the user's own.
                    "variableReferences" | "assignedVariables" => value,
                    name if name == "timestamp" || name.ends_with("Date") => date(&value).into(),
                    _ => from_wire(value),
                };
                (recase(&name, char::to_ascii_uppercase), value)
            })
            .collect(),
        scalar => scalar,
    }
}

fn date(seconds: &Value) -> Option<String> {
    let date = DateTime::from_timestamp_millis((seconds.as_f64()? * 1000.0).round() as i64)?;
    Some(date.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

/// Names an error as the Java SDK inside Step Functions does.
fn failure(task: &Task, error: Error) -> Failure {
    let service = if task.call.resource.is_sdk() { "Sfn" } else { "StepFunctions" };
    let (code, status) = match &error {
        Error::Refused { code, .. } => (code.as_str().trim_end_matches("Exception"), 400),
        Error::Fault(_) => ("Sfn", 500),
    };
    let (message, id) = (&error.to_string(), uuid::Uuid::new_v4().to_string());
    let refusal = sdk::Refusal {
        message,
        status,
        request_id: Some(&id),
        attempts: Some(1),
        ..Default::default()
    };
    let cause = refusal.sdk_cause("Sfn");
    Failure::new(format!("{service}.{code}Exception"), cause)
}
