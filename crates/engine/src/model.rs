//! The requests that the engine takes and the answers that it gives.

use std::sync::Arc;
use std::time::Duration;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Attempt, Event, Limits, Timestamp};
pub use dandori_store::Status;

use crate::notices::Audience;

/// How an engine behaves.
#[derive(Clone, Debug)]
pub struct Options {
    pub region: String,
    pub account: String,
    pub limits: Limits,
    /// Multiplies the length of Wait states and retry delays.
    pub wait_scale: f64,
    pub clock: ClockKind,
    /// Fixes all randomness in executions.
    pub seed: Option<u64>,
    /// How long closed executions are kept.
    pub standard_retention: Duration,
    pub express_retention: Duration,
    /// Whether executions that fail or time out are logged.
    pub logs_failures: bool,
    /// Who gets notices of executions that end.
    pub audience: Option<Arc<dyn Audience>>,
    /// How long the audit trail is kept.
    pub audit_retention: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            region: "us-east-1".to_owned(),
            account: "123456789012".to_owned(),
            limits: Limits::AWS,
            wait_scale: 1.0,
            clock: ClockKind::Real,
            seed: None,
            standard_retention: Duration::from_secs(90 * 86_400),
            express_retention: Duration::from_secs(86_400),
            logs_failures: false,
            audience: None,
            audit_retention: Duration::from_secs(400 * 86_400),
        }
    }
}

impl Options {
    /// The ARN of a `stateMachine` or an `activity` of this name.
    pub fn arn(&self, kind: &str, name: &str) -> String {
        format!("arn:aws:states:{}:{}:{kind}:{name}", self.region, self.account)
    }
}

/// Where an engine's time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockKind {
    Real,
    /// Real time, which jumps to the next deadline whenever no call is in flight.
    Skipping,
    /// Stands still at this time, but for those jumps.
    Virtual(Timestamp),
}

/// A request for a new execution.
#[derive(Clone, Debug)]
pub struct Start {
    /// A machine, version or alias, perhaps followed by `#TestCase`.
    pub machine_arn: String,
    /// By default a UUID.
    pub name: Option<String>,
    pub input: Payload,
    pub trace_header: Option<String>,
}

impl Start {
    /// An execution with a generated name.
    pub fn new(machine_arn: impl Into<String>, input: Payload) -> Self {
        Self { machine_arn: machine_arn.into(), name: None, input, trace_header: None }
    }
}

/// An execution that is safely stored.
#[derive(Clone, Debug)]
pub struct Started {
    pub arn: String,
    pub started: Timestamp,
}

/// An execution as listings show it.
#[derive(Clone, Debug)]
pub struct ExecutionSummary {
    pub arn: String,
    pub name: String,
    pub machine_arn: String,
    pub version_arn: Option<String>,
    pub alias_arn: Option<String>,
    pub express: bool,
    pub status: Status,
    pub started: Timestamp,
    pub stopped: Option<Timestamp>,
    pub redrive_count: u32,
    pub redriven: Option<Timestamp>,
    /// For a Map Run's child: the run, and the number of items that it was given.
    pub map_run_arn: Option<String>,
    pub item_count: Option<u64>,
    /// The execution whose Task started this one.
    pub parent_arn: Option<String>,
    /// If it did not succeed: the innermost state that failed or that it was stopped in, and the
    /// first 256 characters of its error.
    pub ended_in: Option<String>,
    pub error: Option<String>,
    /// Why some of what is stored of it cannot be read. If it is running, it is set aside until then.
    pub damage: Option<String>,
}

/// An execution in full.
#[derive(Clone, Debug)]
pub struct ExecutionDetail {
    pub summary: ExecutionSummary,
    /// The definition that it runs: a key for the registry.
    pub revision: String,
    /// For a Map Run's child: the Map state whose processor it runs.
    pub processor_of: Option<String>,
    /// For a Map Run's child: the index of its item, or of the first in its batch.
    pub first_item: Option<u64>,
    /// `None` if it is damaged.
    pub input: Option<Payload>,
    pub output: Option<Payload>,
    pub failure: Option<Failure>,
    pub trace_header: Option<String>,
    pub event_count: u64,
    /// Why it cannot be redriven now, in AWS's words.
    pub not_redrivable: Option<&'static str>,
}

impl ExecutionSummary {
    /// The megabytes and milliseconds that AWS would bill for an Express execution, at the smallest
    /// step of memory.
    pub fn billed(&self) -> (u64, u64) {
        let elapsed = self.stopped.unwrap_or(self.started).0.abs_diff(self.started.0);
        (64, elapsed.max(1).next_multiple_of(100))
    }
}

impl ExecutionDetail {
    /// AWS's `redriveStatus` and `redriveStatusReason`.
    pub fn redrive_status(&self) -> (&'static str, Option<&'static str>) {
        let is_unsuccessful = !matches!(self.summary.status, Status::Running | Status::Succeeded);
        match self.not_redrivable {
            _ if is_unsuccessful && self.summary.map_run_arn.is_some() => {
                ("REDRIVABLE_BY_MAP_RUN", None)
            }
            Some(reason) => ("NOT_REDRIVABLE", Some(reason)),
            None => ("REDRIVABLE", None),
        }
    }
}

/// Which executions to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct ExecutionQuery {
    pub scope: Scope,
    pub status: Option<Status>,
    pub name_prefix: Option<String>,
    /// Bounds on the start time.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only those that have ended, at this time or later.
    pub ended_since: Option<Timestamp>,
    pub redriven: Option<bool>,
    /// Only those that did not succeed, as a [`FailureGroup`] names them.
    pub state: Option<String>,
    pub error: Option<String>,
    /// Text in the input, output, error or cause. A page of a search ends after a few seconds, so
    /// it may be short, or empty, and still have a `next`.
    pub search: Option<String>,
    pub page: PageRequest,
}

/// The executions of one machine that ended in the same state, with the same error and status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailureGroup {
    /// Its name, with `/LABEL` for a Map Run's children.
    pub machine: String,
    /// Either is `(none)` if there was none.
    pub state: String,
    pub error: String,
    pub status: Status,
    pub count: u64,
    /// When the latest of them ended. It is not kept for a Map Run's children.
    pub last: Option<Timestamp>,
}

/// Whose executions to list.
#[derive(Clone, Debug, Default)]
pub enum Scope {
    /// Those of every machine, without Map Runs' children.
    #[default]
    All,
    /// Those of a machine, a version or an alias. The engine does not check that it exists.
    Machine(String),
    MapRun(String),
    /// Those started by this execution's Task states.
    ChildrenOf(String),
}

/// One page of a listing.
#[derive(Clone, Debug, Default)]
pub struct PageRequest {
    /// By default 100.
    pub size: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

/// Part of a listing, and the cursor for the rest.
#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

/// Which part of a history to read.
#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    /// Start after the event with this id (before it, in reverse).
    pub after: Option<u64>,
    pub reverse: bool,
    /// By default all.
    pub limit: Option<usize>,
}

/// Part of a history.
#[derive(Clone, Debug)]
pub struct History {
    pub summary: ExecutionSummary,
    pub events: Vec<Event>,
    /// Whether the limit left some out.
    pub more: bool,
}

/// An attempt that is not over.
#[derive(Clone, Debug)]
pub struct OpenTask {
    pub attempt: Attempt,
    pub state: String,
    pub resource: String,
    /// The token that answers it, for activities and `.waitForTaskToken`.
    pub token: Option<String>,
}

/// What a function or a job printed during one attempt.
#[derive(Clone, Debug)]
pub struct TaskLog {
    pub text: String,
    /// The job that printed it, if the attempt submitted one to a queue of this server's.
    pub job: Option<crate::JobStatus>,
}

/// An activity task that a worker now holds.
#[derive(Clone, Debug)]
pub struct ActivityTask {
    pub token: String,
    pub input: Payload,
}

/// A Map Run and its progress.
#[derive(Clone, Debug)]
pub struct MapRunDetail {
    pub arn: String,
    pub execution_arn: String,
    /// Ends in `/LABEL`.
    pub machine_arn: String,
    pub state: String,
    pub status: Status,
    pub started: Timestamp,
    pub stopped: Option<Timestamp>,
    pub settings: MapRunSettings,
    pub items: Counts,
    pub executions: Counts,
    /// Whether the source has been read to its end, so that the totals are final.
    pub read_all: bool,
    /// Whether it has tolerated failures that can be run again now.
    pub can_redrive_failures: bool,
    pub redrive_count: u32,
    pub redriven: Option<Timestamp>,
}

/// What can be changed while a Map Run runs. In an update, `None` leaves a setting as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct MapRunSettings {
    pub max_concurrency: Option<u32>,
    pub tolerated_failure_count: Option<u64>,
    pub tolerated_failure_percentage: Option<f64>,
}

/// A Map Run's items or children, by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Counts {
    pub pending: u64,
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub timed_out: u64,
    pub aborted: u64,
    pub pending_redrive: u64,
    pub results_written: u64,
}

impl Counts {
    /// All of them, whatever their state.
    pub fn total(&self) -> u64 {
        self.pending + self.running + self.succeeded + self.unsuccessful() + self.pending_redrive
    }

    /// Those that count against the tolerated failure.
    pub fn unsuccessful(&self) -> u64 {
        self.failed + self.timed_out + self.aborted
    }
}
