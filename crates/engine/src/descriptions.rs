//! A child execution as its parent sees it: in a Task's result, or among a Map Run's.

use dandori_asl::{Failure, Payload, sdk};
use dandori_interpreter::Timestamp;
use serde_json::{Map, Value, json};

use crate::stored::Nesting;
use crate::{Error, ExecutionDetail, Status};

/// The fields that all descriptions share, sorted as AWS sorts them once `extra` is added.
fn describe(
    child: &ExecutionDetail,
    payload: fn(&Payload) -> Value,
    date: fn(Timestamp) -> Value,
    extra: Value,
) -> Value {
    let ExecutionDetail { summary, input, output, failure, .. } = child;
    let included = || json!({"Included": true});
    // Only a timed-out execution's last event names an error.
    let failure =
        failure.clone().filter(|_| summary.status != Status::TimedOut).unwrap_or_default();
    let fields = [
        ("Cause", failure.cause.map(Value::from)),
        ("Error", failure.error.map(Value::from)),
        ("ExecutionArn", Some(summary.arn.as_str().into())),
        ("Input", input.as_ref().map(payload)),
        ("InputDetails", Some(included())),
        ("Name", Some(summary.name.as_str().into())),
        ("Output", output.as_ref().map(payload)),
        ("OutputDetails", output.as_ref().map(|_| included())),
        ("StartDate", Some(date(summary.started))),
        ("StateMachineAliasArn", summary.alias_arn.clone().map(Value::from)),
        ("StateMachineArn", Some(summary.machine_arn.as_str().into())),
        ("StateMachineVersionArn", summary.version_arn.clone().map(Value::from)),
        ("Status", Some(summary.status.as_str().into())),
        ("StopDate", summary.stopped.map(date)),
    ];
    let mut object: Map<_, _> =
        fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    object.extend(extra.as_object().cloned().unwrap_or_default());
    object.sort_keys();
    object.into()
}

fn as_text(payload: &Payload) -> Value {
    payload.text().into()
}

fn as_iso(time: Timestamp) -> Value {
    time.to_string().into()
}

fn as_millis(time: Timestamp) -> Value {
    time.0.into()
}

fn redrive_fields(child: &ExecutionDetail) -> Value {
    let (status, reason) = child.redrive_status();
    let mut fields = json!({"RedriveCount": child.summary.redrive_count, "RedriveStatus": status});
    if let Some(reason) = reason {
        fields["RedriveStatusReason"] = reason.into();
    }
    fields
}

/// A Map Run's child, with its metadata.
pub(crate) fn map_child(child: &ExecutionDetail) -> Value {
    describe(child, as_text, as_iso, redrive_fields(child))
}

/// What a Task gets when its child has started, if it gets anything yet.
pub(crate) fn started(
    nesting: Nesting,
    arn: &str,
    at: Timestamp,
    request_id: &str,
) -> Option<Payload> {
    let result = match nesting {
        Nesting::SdkStartSync | Nesting::EventCall | Nesting::DetachedJob => return None,
        Nesting::SdkStart => json!({"ExecutionArn": arn, "StartDate": as_iso(at)}),
        Nesting::Start | Nesting::Sync | Nesting::SyncJson => {
            let mut result = json!({"ExecutionArn": arn, "StartDate": as_millis(at)});
            let headers = Map::from_iter([
                ("x-amzn-RequestId".to_owned(), json!([request_id])),
                ("Content-Type".to_owned(), json!(["application/x-amz-json-1.0"])),
            ]);
            sdk::add_metadata(&mut result, 200, Some(request_id), headers);
            result
        }
    };
    Some(result.into())
}

/// What a Task gets when its child could not be started.
pub(crate) fn refused(nesting: Nesting, error: &Error, request_id: &str) -> Failure {
    let code = match error {
        Error::Refused { code, .. } => code.as_str(),
        Error::Fault(_) => "InternalFailure",
    };
    let name = code.trim_end_matches("Exception");
    let refusal = sdk::Refusal {
        message: &error.to_string(),
        status: 400,
        code,
        request_id: Some(request_id),
        extended_request_id: None,
        attempts: Some(1),
    };
    match nesting {
        Nesting::SdkStart | Nesting::SdkStartSync => {
            Failure::new(format!("Sfn.{name}Exception"), refusal.sdk_cause("Sfn"))
        }
        Nesting::Start
        | Nesting::Sync
        | Nesting::SyncJson
        | Nesting::EventCall
        | Nesting::DetachedJob => Failure::new(
            format!("StepFunctions.{name}Exception"),
            refusal.optimized_cause("AWSStepFunctions"),
        ),
    }
}

/// What a Task gets when its child has closed, if it waits for that.
pub(crate) fn closed(
    nesting: Nesting,
    child: &ExecutionDetail,
) -> Option<Result<Payload, Failure>> {
    let succeeded = child.summary.status == Status::Succeeded;
    let payload = match nesting {
        Nesting::Start | Nesting::SdkStart | Nesting::EventCall | Nesting::DetachedJob => {
            return None;
        }
        Nesting::SdkStartSync => {
            return Some(Ok(describe(child, as_text, as_iso, billing(child)).into()));
        }
        Nesting::SyncJson if succeeded => |payload: &Payload| payload.value().clone(),
        Nesting::Sync | Nesting::SyncJson => as_text,
    };
    let description = describe(child, payload, as_millis, redrive_fields(child));
    Some(if succeeded {
        Ok(description.into())
    } else {
        Err(Failure::new("States.TaskFailed", description.to_string()))
    })
}

fn billing(child: &ExecutionDetail) -> Value {
    let (megabytes, milliseconds) = child.summary.billed();
    let details =
        json!({"BilledDurationInMilliseconds": milliseconds, "BilledMemoryUsedInMB": megabytes});
    json!({"BillingDetails": details})
}
