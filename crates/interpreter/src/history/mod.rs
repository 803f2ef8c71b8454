//! History events: compact typed values, turned into AWS's JSON only on request.

mod aws;

use std::sync::Arc;

use dandori_asl::{Failure, Kind, Payload};

pub(crate) use self::aws::Fields;
use crate::{FrameId, Outcome, Revised, Timestamp};

/// A history event.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: u64,
    /// AWS's `previousEventId`, oddities included.
    pub previous_id: u64,
    pub at: Timestamp,
    /// The branch or iteration that it happened in; 0 is the top level. An event that names no
    /// state belongs to the state that its frame entered last.
    pub frame: FrameId,
    pub detail: Detail,
}

/// What an [`Event`] records.
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    ExecutionStarted {
        input: Payload,
        role_arn: Arc<str>,
        version_arn: Option<Arc<str>>,
        alias_arn: Option<Arc<str>>,
    },
    ExecutionRedriven {
        count: u32,
        /// Dandori's own: the change of definition that came with it.
        revised: Option<Box<Revised>>,
    },
    ExecutionEnded(Outcome),
    StateEntered {
        kind: StateKind,
        name: Arc<str>,
        input: Payload,
    },
    /// Also follows a caught error.
    StateExited {
        kind: StateKind,
        name: Arc<str>,
        output: Payload,
        assigned: Variables,
        /// The index of the Choice rule or catcher that it left by. AWS does not show this.
        route: Option<u32>,
    },
    StateAborted(StateKind),
    EvaluationFailed {
        state: Arc<str>,
        location: Option<String>,
        failure: Failure,
    },
    /// AWS's `Task…`, `LambdaFunction…` and `Activity…` events, told apart by `resource`.
    Task {
        resource: Arc<str>,
        step: TaskStep,
    },
    ParallelStarted,
    ParallelSucceeded,
    ParallelFailed,
    MapStarted {
        /// Zero when an `ItemReader` supplies the items.
        length: u64,
    },
    MapSucceeded,
    MapFailed,
    /// In the iteration's own frame; `name` is the Map state's.
    Iteration {
        name: Arc<str>,
        index: u64,
        step: IterationStep,
    },
    MapRun(MapRunStep),
}

/// Variables and their values, in the order of their assignment.
pub type Variables = Vec<(Arc<str>, Payload)>;

/// A step in the life of one attempt of a Task state.
#[derive(Clone, Debug, PartialEq)]
pub enum TaskStep {
    Scheduled(Box<Scheduled>),
    Started { worker: Option<String> },
    Submitted(Payload),
    SubmitFailed(Failure),
    Succeeded(Payload),
    Failed(Failure),
    TimedOut(Failure),
}

/// What a task was scheduled with.
#[derive(Clone, Debug, PartialEq)]
pub struct Scheduled {
    pub parameters: Payload,
    pub region: String,
    pub timeout_seconds: Option<u64>,
    pub heartbeat_seconds: Option<u64>,
    pub role_arn: Option<String>,
    /// With the event's frame, this names the [`Attempt`](crate::Attempt). Older histories lack it.
    pub serial: Option<u32>,
}

/// A step in the life of an inline Map's iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IterationStep {
    Started,
    Succeeded,
    Failed,
    Aborted,
}

/// A step in the life of a Map Run, as its parent sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum MapRunStep {
    Started { arn: String },
    Redriven { arn: String, count: u32 },
    Succeeded,
    Failed(Failure),
    Aborted,
}

/// A state's `Type`, which `Debug` spells as AWS does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateKind {
    Pass,
    Task,
    Choice,
    Wait,
    Succeed,
    Fail,
    Parallel,
    Map,
}

impl From<&Kind> for StateKind {
    fn from(kind: &Kind) -> Self {
        match kind {
            Kind::Pass(_) => Self::Pass,
            Kind::Task(_) => Self::Task,
            Kind::Choice(_) => Self::Choice,
            Kind::Wait(_) => Self::Wait,
            Kind::Succeed => Self::Succeed,
            Kind::Fail(_) => Self::Fail,
            Kind::Parallel(_) => Self::Parallel,
            Kind::Map(_) => Self::Map,
        }
    }
}

impl Event {
    /// The state that the event names, if it names one.
    pub fn state_name(&self) -> Option<&str> {
        match &self.detail {
            Detail::StateEntered { name, .. }
            | Detail::StateExited { name, .. }
            | Detail::Iteration { name, .. }
            | Detail::EvaluationFailed { state: name, .. } => Some(name),
            _ => None,
        }
    }

    /// The input, parameters or output that the event carries.
    pub fn payload(&self) -> Option<&Payload> {
        match &self.detail {
            Detail::Task { step: TaskStep::Scheduled(scheduled), .. } => {
                Some(&scheduled.parameters)
            }
            Detail::ExecutionStarted { input: payload, .. }
            | Detail::ExecutionEnded(Outcome::Succeeded(payload))
            | Detail::StateEntered { input: payload, .. }
            | Detail::StateExited { output: payload, .. }
            | Detail::Task {
                step: TaskStep::Submitted(payload) | TaskStep::Succeeded(payload),
                ..
            } => Some(payload),
            _ => None,
        }
    }

    /// The failure that the event carries.
    pub fn failure(&self) -> Option<&Failure> {
        use {Outcome as O, TaskStep as T};
        match &self.detail {
            Detail::ExecutionEnded(O::Failed(it) | O::TimedOut(it) | O::Aborted(it))
            | Detail::EvaluationFailed { failure: it, .. }
            | Detail::Task {
                step: T::SubmitFailed(it) | T::Failed(it) | T::TimedOut(it), ..
            }
            | Detail::MapRun(MapRunStep::Failed(it)) => Some(it),
            _ => None,
        }
    }
}
