//! An attempt that is not over, and what its function printed.

use dandori_asl::{Pattern, Payload};
use dandori_interpreter::{Attempt, Call, Timestamp};
use dandori_store::{AttemptKey, AttemptRow, ExecutionId, ExecutionRow, NodeId, Stage, Ticket};

use super::Unknown;
use crate::JobStatus;

/// An attempt's record.
#[derive(Clone, Debug)]
pub(crate) struct Outgoing {
    pub call: Call,
    /// The response that names a `.sync` job, or what its follower has stored in its place.
    pub submitted: Option<Payload>,
}

impl Outgoing {
    /// Whether the call starts a job that goes on until it ends or is cancelled.
    pub(crate) fn starts_job(&self) -> bool {
        matches!(self.call.resource.pattern(), Pattern::Sync | Pattern::SyncJson)
    }
}

/// An attempt's row with its record decoded.
#[derive(Clone, Debug)]
pub(crate) struct OpenAttempt {
    pub outgoing: Outgoing,
    pub unknown: Unknown,
    pub stage: Stage,
    pub holder: Option<NodeId>,
    pub ticket: Ticket,
    pub queue: Option<String>,
    /// The execution that it started and waits for. The store has this in that execution's row.
    pub child: Option<ExecutionId>,
}

impl OpenAttempt {
    pub(crate) fn row(&self, execution: &ExecutionRow, record: Vec<u8>) -> AttemptRow {
        let Self { stage, holder, ticket, .. } = *self;
        let (attempt, queue) = (attempt_key(self.outgoing.call.attempt), self.queue.clone());
        let has_token = self.outgoing.call.resource.pattern() == Pattern::WaitForTaskToken;
        let is_call_over = holder.is_none() && queue.is_none();
        let callback_of = (has_token && is_call_over).then(|| execution.machine.clone());
        AttemptRow {
            execution: execution.id,
            attempt,
            stage,
            holder,
            ticket,
            queue,
            record,
            callback_of,
        }
    }
}

pub(crate) fn attempt_key(attempt: Attempt) -> AttemptKey {
    AttemptKey((i64::from(attempt.serial) << 32) | i64::from(attempt.frame))
}

pub(crate) fn attempt_of(AttemptKey(key): AttemptKey) -> Attempt {
    Attempt { serial: (key >> 32) as u32, frame: key as u32 }
}

/// What a function printed.
pub(crate) struct Log {
    pub state: String,
    pub at: Timestamp,
    pub text: String,
    /// For an attempt that submitted a job to one of this server's queues, which printed `text`.
    pub job: Option<Box<JobStatus>>,
}
