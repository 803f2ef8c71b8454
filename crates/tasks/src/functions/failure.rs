//! How a call fails, in Lambda's terms.

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use dandori_asl::Failure;
use regex::Regex;
use serde_json::{Value, json};

use super::MAX_RESULT_BYTES;
use crate::error_document::reported;

/// What went wrong with one call.
#[derive(Debug)]
pub(super) enum Fault {
    /// The function's own error document.
    Reported(Bytes),
    CannotStart(String),
    Exited(io::Result<ExitStatus>),
    /// The process ended between two calls, and never began this one.
    NotBegun,
    TimedOut(Duration),
    NeverReady(Duration),
    TooLarge,
    NotJson(String),
}

impl Fault {
    pub fn cannot_start(program: &Path, error: &io::Error) -> Self {
        Self::CannotStart(format!("Cannot start {}: {error}", program.display()))
    }

    /// `last_output` is what the process printed last, often the only sign of why it ended.
    pub fn into_failure(self, request_id: &str, last_output: &str) -> Failure {
        let (error, message) = match self {
            Self::Reported(document) => return with_sdk_hint(reported(&document)),
            Self::CannotStart(message) => ("Runtime.InvalidEntrypoint", message),
            Self::Exited(status) => {
                let status = status.map_or_else(|error| error.to_string(), |s| s.to_string());
                ("Runtime.ExitError", format!("Runtime exited without a result: {status}"))
            }
            Self::NotBegun => ("Runtime.ExitError", "Runtime exited before the call".to_owned()),
            Self::TimedOut(limit) => (
                "Sandbox.Timedout",
                format!("Task timed out after {:.2} seconds", limit.as_secs_f64()),
            ),
            Self::NeverReady(limit) => (
                "Sandbox.Timedout",
                format!("The runtime asked for no work in {} seconds", limit.as_secs()),
            ),
            Self::TooLarge => (
                "Function.ResponseSizeTooLarge",
                format!("The result is larger than {MAX_RESULT_BYTES} bytes"),
            ),
            Self::NotJson(detail) => {
                ("Runtime.InvalidResponse", format!("The result is not JSON: {detail}"))
            }
        };
        let message = format!("RequestId: {request_id} Error: {message}");
        let mut cause = json!({"errorType": error, "errorMessage": message});
        if !last_output.is_empty() {
            cause["log"] = last_output.into();
        }
        Failure::new(error, cause.to_string())
    }
}

/// Lambda's runtimes come with AWS's SDK, so a handler's authors may never have installed it.
fn with_sdk_hint(mut failure: Failure) -> Failure {
    static MISSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let missing = "(?:No module named|Cannot find (?:module|package))";
        Regex::new(&format!(r"{missing} '(boto3|botocore|aws-sdk|@aws-sdk/[\w-]+)")).ok()
    });
    let cause = failure.cause.as_deref().unwrap_or_default();
    if let Some(found) = MISSING.as_ref().and_then(|it| it.captures(cause))
        && let Ok(Value::Object(mut document)) = serde_json::from_str(cause)
    {
        let package = &found[1];
        let install =
            if package.starts_with("boto") { "pip install" } else { "npm install --save-dev" };
        let hint = format!("Lambda provides {package}, but here you must: {install} {package}");
        document.insert("hint".to_owned(), hint.into());
        failure.cause = Some(Value::Object(document).to_string());
    }
    failure
}
