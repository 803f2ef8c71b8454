//! Reads an event, and completes an execution's.

use dandori_engine::{Engine, Error, ExecutionDetail, Result};
use serde_json::Value;

pub(crate) const FINDING: &str = "Catalog Finding";
pub(crate) const SUMMARY: &str = "Notification Summary";

/// As on AWS, an event holds payloads only up to this size, which lets it be an execution's input.
const MOST_BYTES: usize = 248 << 10;

/// A text field of an event's `detail`.
pub(crate) fn field<'a>(event: &'a Value, name: &str) -> Option<&'a str> {
    event["detail"][name].as_str()
}

/// The name of the machine with this ARN, less the label that a Map Run's children add.
pub(crate) fn machine_name(arn: &str) -> &str {
    let name = arn.rsplit(':').next().unwrap_or_default();
    name.split('/').next().unwrap_or_default()
}

/// An answer, unless what was asked about has been deleted or cannot be read.
pub(crate) fn unless_gone<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(Error::Refused { .. }) => Ok(None),
        Err(fault) => Err(fault),
    }
}

/// The execution that an event is about, if it is about one that is still stored.
pub(crate) async fn execution(engine: &Engine, event: &Value) -> Result<Option<ExecutionDetail>> {
    let Some(arn) = field(event, "executionArn") else { return Ok(None) };
    let found = unless_gone(engine.outcome(arn).await)?;
    // A deleted execution's name may have been used again.
    Ok(found.filter(|it| event["detail"]["startDate"] == it.summary.started.0))
}

/// Adds an execution's output and input to its event, as far as they fit.
pub(crate) async fn with_payloads(engine: &Engine, event: &Value) -> Result<Value> {
    let mut event = event.clone();
    let Some(execution) = execution(engine, &event).await? else { return Ok(event) };
    // If it failed, any output is that of a redrive since.
    let output = execution.output.filter(|_| field(&event, "status") == Some("SUCCEEDED"));
    let mut size = event.to_string().len();
    for (name, details, payload) in
        [("output", "outputDetails", output), ("input", "inputDetails", execution.input)]
    {
        let Some(payload) = payload.filter(|it| it.size() <= MOST_BYTES) else { continue };
        let text = Value::from(payload.text());
        let grown = size + text.to_string().len();
        if grown <= MOST_BYTES {
            size = grown;
            event["detail"][name] = text;
            event["detail"][details]["included"] = true.into();
        }
    }
    Ok(event)
}
