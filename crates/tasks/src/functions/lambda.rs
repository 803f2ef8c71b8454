//! Local functions behind the ways of calling Lambda: either integration, and a function's ARN.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use dandori_asl::{Failure, Payload, ResourceKind};
use dandori_engine::{CallLog, FunctionStatus, Reply, Slots, Task, Tasks};
use http::HeaderName;
use serde_json::{Map, Value, json};

use super::invocation::{client_context_header, request_id};
use super::{Function, Functions, Invoked, LOST_ERROR, Origin};
use crate::aws::headers::add_metadata;
use crate::aws::lambda_payload;

const VERSION: &str = "$LATEST";

impl Functions {
    /// The configured function that a Lambda task names, if any.
    pub(crate) fn of(&self, task: &Task) -> Option<&Arc<Function>> {
        self.by_name.get(task.function_name()?)
    }

    /// `lambda:invoke`, whose parameters and result are those of Lambda's `Invoke`.
    async fn integrate(
        &self,
        function: &Arc<Function>,
        task: &Task,
        call_log: &CallLog,
    ) -> Result<Reply, Failure> {
        if client_context(task).is_some_and(|given| client_context_header(given).is_none()) {
            let cause = "Client context must be a valid Base64-encoded JSON object.";
            return Err(Failure::new("Lambda.InvalidRequestContentException", cause));
        }
        let parameters = task.call.parameters.value();
        let is_sdk = task.call.resource.is_sdk();
        let accepted = |status| {
            if is_sdk { json!({"Payload": "", "StatusCode": status}) } else { accepted(status) }
        };
        match parameters.get("InvocationType").map_or(Some("RequestResponse"), Value::as_str) {
            Some("RequestResponse") => {
                let event = lambda_payload(parameters.get("Payload"));
                let Some(Invoked { request_id, result, log }) =
                    run(function, task, event, call_log).await?
                else {
                    return Ok(Reply::Requeue);
                };
                let mut response = json!({"ExecutedVersion": VERSION});
                if parameters.get("LogType").is_some_and(|kind| kind == "Tail") {
                    response["LogResult"] = BASE64_STANDARD.encode(log).into();
                }
                if is_sdk {
                    return Ok(Reply::Returned(sdk_response(response, result).into()));
                }
                let result = result?;
                response["Payload"] = result.value().clone();
                Ok(Reply::Returned(with_metadata(response, 200, &request_id, result.size()).into()))
            }
            Some("Event") => {
                let mut event = parameters.clone();
                event["InvocationType"] = "RequestResponse".into();
                Ok(Reply::Accepted { response: accepted(202).into(), event: event.into() })
            }
            Some("DryRun") => Ok(Reply::Returned(accepted(204).into())),
            _ => Err(Failure::new(
                "Lambda.InvalidParameterValueException",
                "InvocationType must be one of RequestResponse, Event and DryRun",
            )),
        }
    }
}

#[async_trait]
impl Tasks for Functions {
    fn is_repeatable(&self, task: &Task) -> bool {
        is_event(task) || self.of(task).is_some_and(|function| function.config.idempotent)
    }

    fn lost_error(&self, _task: &Task) -> String {
        LOST_ERROR.to_owned()
    }

    fn slots(&self, task: &Task) -> Slots {
        let Some(function) = self.of(task).filter(|_| !is_event(task)) else {
            return Slots::default();
        };
        Slots::of_function(&function.name, function.slots())
    }

    fn functions(&self) -> Vec<FunctionStatus> {
        self.by_name.values().map(|function| function.status()).collect()
    }

    async fn call(&self, task: &Task, log: &CallLog) -> Result<Reply, Failure> {
        let function = self.of(task).ok_or_else(|| {
            Failure::new("Lambda.ResourceNotFoundException", "no such function is configured")
        })?;
        if names_function(task) {
            let event = task.call.parameters.text().to_owned();
            let invoked = run(function, task, event, log).await?;
            return invoked.map_or(Ok(Reply::Requeue), |it| it.result.map(Reply::Returned));
        }
        self.integrate(function, task, log).await
    }

    /// TestState has no execution to keep an event call, so that is made once, in the background.
    async fn trace(&self, task: &Task, _: &mut Map<String, Value>) -> Result<Reply, Failure> {
        let reply = self.call(task, &CallLog::default()).await?;
        if let Reply::Accepted { event, .. } = &reply {
            let (functions, mut task) = (self.clone(), task.clone());
            task.call.parameters = event.clone();
            tokio::spawn(async move { functions.call(&task, &CallLog::default()).await });
        }
        Ok(reply)
    }
}

fn names_function(task: &Task) -> bool {
    matches!(task.call.resource.kind, ResourceKind::Function { .. })
}

fn origin(task: &Task) -> Origin<'_> {
    let (caller, token) = (&task.execution_arn, task.token.as_deref());
    Origin { caller, token, client_context: client_context(task), kept_in: None }
}

/// Lambda passes this on only while its caller waits.
fn client_context(task: &Task) -> Option<&str> {
    let parameters = (!names_function(task)).then(|| task.call.parameters.value())?;
    parameters["ClientContext"].as_str().filter(|_| parameters["InvocationType"] != "Event")
}

/// Whether the call only hands an event to the engine, which calls the function later.
fn is_event(task: &Task) -> bool {
    !names_function(task) && task.call.parameters.value()["InvocationType"] == "Event"
}

/// Gives nothing if the call is to wait in its queue again: the function's last worker has gone,
/// or the call was lost with its worker and may be repeated.
async fn run(
    function: &Arc<Function>,
    task: &Task,
    event: String,
    log: &CallLog,
) -> Result<Option<Invoked>, Failure> {
    let Some(slot) = function.reserve_unless_deserted().await else { return Ok(None) };
    match slot.invoke(event, Origin { kept_in: Some(log), ..origin(task) }).await {
        Ok(invoked) => Ok(Some(invoked)),
        Err(_) if function.config.idempotent => Ok(None),
        Err(lost) => Err(lost),
    }
}

/// Under `aws-sdk` the payload stays text, and a function's error is part of a successful call.
fn sdk_response(mut response: Value, result: Result<Payload, Failure>) -> Value {
    response["Payload"] = match result {
        Ok(payload) => payload.text().into(),
        Err(failure) => {
            response["FunctionError"] = "Unhandled".into();
            failure.cause.unwrap_or_default().into()
        }
    };
    response["StatusCode"] = 200.into();
    response
}

fn accepted(status: u16) -> Value {
    with_metadata(json!({"Payload": ""}), status, &request_id(), 0)
}

/// Definitions select from these members, so a local call has them too.
fn with_metadata(mut response: Value, status: u16, request_id: &str, length: usize) -> Value {
    let headers = [
        ("content-length", &*length.to_string()),
        ("content-type", "application/json"),
        ("date", &chrono::Utc::now().format("%a, %d %b %Y %T GMT").to_string()),
        ("x-amz-executed-version", VERSION),
        ("x-amzn-requestid", request_id),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((HeaderName::from_static(name), value.parse().ok()?)))
    .collect();
    response["StatusCode"] = status.into();
    add_metadata(&mut response, status, &headers);
    response
}
