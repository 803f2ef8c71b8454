//! How one attempt of a job ended, and how Batch would put it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::request::RetryStrategy;

/// Part of a stored [`Record`](super::record::Record), as is [`Cause`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub cause: Cause,
    /// As a shell reports it: 128 and the number, for a signal.
    pub exit_code: Option<i32>,
    pub started: Option<DateTime<Utc>>,
    pub stopped: Option<DateTime<Utc>>,
    pub node: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    /// The command ended by itself.
    Exited,
    OutOfMemory,
    TimedOut,
    Preempted,
    NodeLost,
    /// By someone other than Dandori.
    Cancelled,
    /// The command never ran, for this reason.
    NotStarted(String),
}

impl From<Cause> for Outcome {
    fn from(cause: Cause) -> Self {
        Self { cause, exit_code: None, started: None, stopped: None, node: None }
    }
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        self.cause == Cause::Exited && self.exit_code == Some(0)
    }

    /// Workflows match these in `OnStatusReason`, so they are Batch's words, even `Host EC2`.
    pub fn status_reason(&self) -> String {
        match self.cause {
            Cause::Exited | Cause::OutOfMemory => "Essential container in task exited".into(),
            Cause::TimedOut => "Job attempt duration exceeded timeout".into(),
            Cause::Preempted | Cause::NodeLost => {
                let node = self.node.as_deref().unwrap_or("unknown");
                format!("Host EC2 (instance {node}) terminated.")
            }
            Cause::Cancelled => "Job was cancelled outside Dandori".into(),
            Cause::NotStarted(_) => "Task failed to start".into(),
        }
    }

    /// The container's `Reason`, which tells apart what shares a status reason.
    pub fn reason(&self) -> Option<&str> {
        match &self.cause {
            Cause::OutOfMemory => Some("OutOfMemoryError: Container killed due to memory usage"),
            Cause::Preempted => Some("Preempted: the scheduler took the job's place back"),
            Cause::NodeLost => Some("NodeLost: the job's machine failed or was removed"),
            Cause::NotStarted(why) => Some(why),
            Cause::Exited | Cause::TimedOut | Cause::Cancelled => None,
        }
    }

    /// For people: why it failed.
    pub fn explanation(&self) -> String {
        match (&self.cause, self.exit_code) {
            (Cause::Exited, Some(code)) => format!("Exit code {code}"),
            _ => self.reason().map_or_else(|| self.status_reason(), str::to_owned),
        }
    }

    /// As on Batch, no strategy brings back a job that was cancelled or ran out of time.
    pub fn is_retried(&self, attempt: u32, strategy: &RetryStrategy) -> bool {
        !self.is_success()
            && !matches!(self.cause, Cause::TimedOut | Cause::Cancelled)
            && strategy.retries(attempt, self.exit_code, self.reason(), &self.status_reason())
    }
}
