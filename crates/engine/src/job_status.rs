//! What whoever follows a job tells of it and of its queue.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum JobPhase {
    /// Its scheduler does not have it yet.
    Submitted,
    /// It waits in its scheduler's queue.
    Runnable,
    Running,
    Succeeded,
    Failed,
    /// Its task was stopped, timed out or was given up.
    Cancelled,
}

impl JobPhase {
    pub fn as_str(self) -> &'static str {
        ["SUBMITTED", "RUNNABLE", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"][self as usize]
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

/// A job as it was last seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    /// The `JobId` that the workflow sees.
    pub id: String,
    pub name: String,
    pub queue: String,
    pub definition: String,
    pub status: JobPhase,
    /// Why it waits, or why it failed.
    pub reason: Option<String>,
    /// What its scheduler calls it.
    pub scheduler_id: Option<String>,
    /// The latest of the attempts that its `RetryStrategy` allows, from 1.
    pub attempt: u32,
    pub array: Option<ArrayProgress>,
    pub created: DateTime<Utc>,
    pub started: Option<DateTime<Utc>>,
    pub stopped: Option<DateTime<Utc>>,
    /// Tells its queue which log to read.
    pub log_name: Option<String>,
}

/// The children of an array job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ArrayProgress {
    pub size: u32,
    pub succeeded: u32,
    pub failed: u32,
}

/// A queue of the configuration, as the node that answers sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct QueueSummary {
    pub name: String,
    pub runner: String,
    /// Its partition or namespace, if it names one.
    pub place: Option<String>,
    /// Why its jobs are held up: its scheduler does not answer, or takes no more.
    pub trouble: Option<String>,
    pub waiting: usize,
    pub running: usize,
}
