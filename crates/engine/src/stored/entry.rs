//! An execution's row with its records decoded, and what callers are told of it.

use std::sync::Arc;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Attempt, Identity, Outcome, Revised, Timestamp};
use dandori_store::{ExecutionId, ExecutionRow, Kind, Session};

use super::{Payloads, Unknown, record};
use crate::{Error, ExecutionDetail, ExecutionSummary, Options, Result, Status, names};

const REDRIVE_WINDOW_MS: i64 = 14 * 86_400_000;
/// AWS's reason for not redriving an execution that has no room for more events.
pub(crate) const HISTORY_FULL: &str = "Execution has exceeded the maximum history event limit";
/// Stands for a state or an error that an unsuccessful execution lacks, so that a filter can name it.
pub(crate) const NO_LABEL: &str = "(none)";

/// A state's or an error's name as failures are grouped by it. PostgreSQL holds no NUL in a text,
/// and no long text in an index.
pub(crate) fn failure_label(name: Option<&str>) -> String {
    let name = name.filter(|name| !name.is_empty()).unwrap_or(NO_LABEL);
    name.replace('\0', " ").chars().take(256).collect()
}

/// What an execution was started with.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub machine_arn: String,
    pub revision: String,
    pub input: Payload,
    pub trace_header: Option<String>,
    pub test_case: Option<String>,
    /// Started by StartSyncExecution, so at most once.
    pub synchronous: bool,
    pub parent: Option<Parent>,
    pub child_of: Option<ChildOf>,
    /// The number of the language's edition that it follows. Format 1 has none.
    pub edition: Option<u32>,
}

impl Origin {
    /// A start with nothing but an input.
    pub(crate) fn new(machine_arn: String, revision: String, input: Payload) -> Self {
        Self {
            machine_arn,
            revision,
            input,
            trace_header: None,
            test_case: None,
            synchronous: false,
            parent: None,
            child_of: None,
            edition: Some(dandori_asl::Edition::Current.number()),
        }
    }

    /// The attempt in whose name it acts, if it only finishes what that attempt does not wait for.
    pub(crate) fn detached_from(&self) -> Option<&Parent> {
        self.parent.as_ref().filter(|parent| parent.nesting.is_detached())
    }
}

/// The Task attempt that started an execution.
#[derive(Clone, Debug)]
pub(crate) struct Parent {
    pub execution: ExecutionId,
    pub arn: String,
    pub attempt: Attempt,
    pub nesting: Nesting,
}

/// How one execution starts another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nesting {
    /// `states:startExecution`, with or without a token.
    Start,
    Sync,
    SyncJson,
    SdkStart,
    SdkStartSync,
    /// The child only makes a call that the parent does not wait for.
    EventCall,
    /// The child only follows a job that the parent does not wait for.
    DetachedJob,
}

impl Nesting {
    pub(crate) fn is_detached(self) -> bool {
        matches!(self, Self::EventCall | Self::DetachedJob)
    }

    pub(crate) fn awaits_end(self) -> bool {
        matches!(self, Self::Sync | Self::SyncJson | Self::SdkStartSync)
    }
}

/// The Map Run that started an execution.
#[derive(Clone, Debug)]
pub(crate) struct ChildOf {
    pub run_arn: String,
    pub state: String,
    pub items: u64,
    /// The index of its first item. Older records lack it.
    pub first_item: Option<u64>,
}

/// The part of an execution's row that closing and redriving change.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ending {
    pub closed: Option<Closed>,
    pub events: u64,
    pub first_closed: Option<Timestamp>,
    pub redriven: Option<Timestamp>,
    pub redrive_token: Option<String>,
    /// The latest change of its definition.
    pub revised: Option<Box<Revised>>,
}

impl Ending {
    /// Why it ended, unless it has not or it succeeded.
    pub(crate) fn failure(&self) -> Option<&Failure> {
        match &self.closed.as_ref()?.outcome {
            Outcome::Succeeded(_) => None,
            Outcome::Failed(it) | Outcome::TimedOut(it) | Outcome::Aborted(it) => Some(it),
        }
    }
}

/// When and how an execution ended.
#[derive(Clone, Debug)]
pub(crate) struct Closed {
    pub at: Timestamp,
    pub outcome: Outcome,
}

/// An execution's row with its records decoded. A damaged row still makes one, with stand-ins for
/// what is lost and the cause in `row.damage`, so that it can be listed, stopped and deleted.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub row: ExecutionRow,
    pub origin: Origin,
    pub ending: Ending,
    pub unknown_ending: Unknown,
    pub is_origin_whole: bool,
    pub is_ending_whole: bool,
}

impl Entry {
    pub(crate) fn new(row: ExecutionRow, origin: Origin) -> Self {
        let (ending, unknown_ending) = Default::default();
        Self { row, origin, ending, unknown_ending, is_origin_whole: true, is_ending_whole: true }
    }

    /// The execution with this ARN.
    pub(crate) fn find(db: &mut Session, arn: &str, options: &Options) -> Result<Self> {
        let missing = || Error::no_execution(arn);
        let key = names::execution_key(arn).ok_or_else(missing)?;
        let row = db.executions_named(&[key])?.pop().flatten().ok_or_else(missing)?;
        let entry = Self::read(db, row, options)?;
        if entry.arn() == arn { Ok(entry) } else { Err(missing()) }
    }

    pub(crate) fn read(db: &mut Session, row: ExecutionRow, options: &Options) -> Result<Self> {
        let mut payloads = Payloads::default();
        payloads.fetch(db, Self::records(&row))?;
        Ok(Self::decode(row, &payloads, options))
    }

    /// The same, but a large input reads as null.
    pub(crate) fn read_outcome(
        db: &mut Session,
        row: ExecutionRow,
        options: &Options,
    ) -> Result<Self> {
        let mut payloads = Payloads::default();
        payloads.fetch(db, [(row.id, row.ending.as_slice())])?;
        let (origin, ending) = (record::skim(&row.origin), payloads.decode(row.id, &row.ending));
        Ok(Self::salvage(row, origin, ending, options))
    }

    /// The records whose payloads [`Entry::decode`] needs.
    pub(crate) fn records(row: &ExecutionRow) -> [(ExecutionId, &[u8]); 2] {
        [(row.id, &row.origin), (row.id, &row.ending)]
    }

    pub(crate) fn decode(row: ExecutionRow, payloads: &Payloads, options: &Options) -> Self {
        let origin = payloads.decode(row.id, &row.origin).map(|(origin, _)| origin);
        let ending = payloads.decode(row.id, &row.ending);
        Self::salvage(row, origin, ending, options)
    }

    /// Enough for [`Entry::summary`], with no large payload read.
    pub(crate) fn skim(row: ExecutionRow, options: &Options) -> Self {
        let origin = record::skim(&row.origin);
        let ending = record::skim(&row.ending).map(|ending| (ending, Unknown::default()));
        Self::salvage(row, origin, ending, options)
    }

    fn salvage(
        mut row: ExecutionRow,
        origin: Result<Origin>,
        ending: Result<(Ending, Unknown)>,
        options: &Options,
    ) -> Self {
        let damage = origin.as_ref().err().or(ending.as_ref().err()).map(Error::to_string);
        row.damage = row.damage.or(damage);
        let (is_origin_whole, is_ending_whole) = (origin.is_ok(), ending.is_ok());
        let origin = origin.or_else(|_| record::skim(&row.origin)).unwrap_or_else(|_| {
            Origin::new(options.arn("stateMachine", &row.machine), String::new(), Payload::empty())
        });
        let (ending, unknown_ending) = ending.unwrap_or_default();
        Self { row, origin, ending, unknown_ending, is_origin_whole, is_ending_whole }
    }

    pub(crate) fn id(&self) -> ExecutionId {
        self.row.id
    }

    pub(crate) fn arn(&self) -> String {
        names::execution_arn(&self.origin.machine_arn, &self.row)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.row.status == Status::Running
    }

    pub(crate) fn is_express(&self) -> bool {
        self.row.kind == Kind::Express
    }

    pub(crate) fn started(&self) -> Timestamp {
        Timestamp(self.row.started.0)
    }

    /// The name of the machine whose definition it runs.
    pub(crate) fn machine_name(&self) -> &str {
        names::without_label(names::machine_name(&self.origin.machine_arn))
    }

    /// Fills in the columns that group a closed execution with those that failed like it.
    pub(crate) fn label_failure(&mut self) {
        let is_unsuccessful = self.row.status != Status::Succeeded;
        let error = self.ending.failure().and_then(|failure| failure.error.as_deref());
        self.row.error = is_unsuccessful.then(|| failure_label(error));
        self.row.ended_in = is_unsuccessful.then(|| failure_label(self.row.ended_in.as_deref()));
    }

    fn qualified(&self, qualifier: &Option<String>) -> Option<String> {
        qualifier.as_ref().map(|qualifier| format!("{}:{qualifier}", self.origin.machine_arn))
    }

    pub(crate) fn identity(&self, role_arn: Arc<str>) -> Identity {
        let Self { row, origin, ending, .. } = self;
        Identity {
            arn: self.arn(),
            name: names::execution_name(row).to_owned(),
            machine_arn: origin.machine_arn.clone(),
            version_arn: self.qualified(&row.version),
            alias_arn: self.qualified(&row.alias),
            role_arn,
            express: self.is_express(),
            input: origin.input.clone(),
            // A redriven Express child starts afresh, with five minutes of its own.
            started: ending.redriven.filter(|_| self.is_express()).unwrap_or(self.started()),
            processor_of: origin.child_of.as_ref().map(|child| child.state.clone()),
            test_case: origin.test_case.clone(),
        }
    }

    pub(crate) fn summary(&self) -> ExecutionSummary {
        let Self { row, origin, ending, .. } = self;
        ExecutionSummary {
            arn: self.arn(),
            name: names::execution_name(row).to_owned(),
            machine_arn: origin.machine_arn.clone(),
            version_arn: self.qualified(&row.version),
            alias_arn: self.qualified(&row.alias),
            express: self.is_express(),
            status: row.status,
            started: self.started(),
            stopped: ending.closed.as_ref().map(|closed| closed.at),
            redrive_count: u32::try_from(row.redrives).unwrap_or(u32::MAX),
            redriven: ending.redriven,
            map_run_arn: origin.child_of.as_ref().map(|child| child.run_arn.clone()),
            item_count: origin.child_of.as_ref().map(|child| child.items),
            parent_arn: origin.parent.as_ref().map(|parent| parent.arn.clone()),
            ended_in: row.ended_in.clone().filter(|label| label != NO_LABEL),
            error: row.error.clone().filter(|label| label != NO_LABEL),
            damage: row.damage.clone(),
        }
    }

    /// Fails if it has closed and how is lost, so that no success is ever shown without its output.
    pub(crate) fn detail(&self, now: Timestamp, options: &Options) -> Result<ExecutionDetail> {
        let (output, failure) = match self.ending.closed.as_ref().map(|it| it.outcome.clone()) {
            Some(Outcome::Succeeded(output)) => (Some(output), None),
            Some(Outcome::Failed(it) | Outcome::TimedOut(it) | Outcome::Aborted(it)) => {
                (None, Some(it))
            }
            None if self.is_ending_whole || self.is_running() => {
                (None, self.row.damage.as_ref().map(|cause| Failure::new("Dandori.Damaged", cause)))
            }
            None => return Err(Error::damaged(format!("the outcome of {} is lost", self.arn()))),
        };
        Ok(ExecutionDetail {
            summary: self.summary(),
            revision: self.origin.revision.clone(),
            processor_of: self.origin.child_of.as_ref().map(|child| child.state.clone()),
            first_item: self.origin.child_of.as_ref().and_then(|child| child.first_item),
            input: self.is_origin_whole.then(|| self.origin.input.clone()),
            output,
            failure,
            trace_header: self.origin.trace_header.clone(),
            event_count: self.ending.events,
            not_redrivable: self.not_redrivable(now, options),
        })
    }

    /// Why the execution cannot be redriven by itself, in AWS's words.
    pub(crate) fn not_redrivable(&self, now: Timestamp, options: &Options) -> Option<&'static str> {
        let age = now.0 - self.ending.first_closed.unwrap_or(now).0;
        Some(match self.row.status {
            Status::Running | Status::PendingRedrive => {
                "Execution is RUNNING and cannot be redriven"
            }
            Status::Succeeded => "Execution is SUCCEEDED and cannot be redriven",
            _ if self.row.run.is_some() => {
                "Execution was started by a Map Run and can only be redriven with its parent"
            }
            _ if self.is_express() => "Execution type is EXPRESS and cannot be redriven",
            _ if age > REDRIVE_WINDOW_MS => "Execution redrivable period exceeded",
            _ if self.ending.events >= options.limits.history_events - 1 => HISTORY_FULL,
            _ => return None,
        })
    }
}
