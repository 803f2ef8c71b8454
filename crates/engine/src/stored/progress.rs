//! All that changes in a Map Run.

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Attempt, Timestamp};

use crate::{Counts, MapRunSettings, Status};

/// AWS's limit on children at once.
const MAX_CONCURRENCY: u32 = 10_000;

/// A Map Run's record.
#[derive(Clone, Debug)]
pub(crate) struct Progress {
    /// The parent's attempt that the run reports to.
    pub attempt: Attempt,
    pub started: Timestamp,
    pub stopped: Option<Timestamp>,
    pub settings: MapRunSettings,
    /// Neither counts what is pending.
    pub items: Counts,
    pub children: Counts,
    pub cursor: Cursor,
    /// The number of items, once known.
    pub total: Option<u64>,
    /// Why no more children start.
    pub halt: Option<Halt>,
    pub redrive_count: u32,
    pub redriven: Option<Timestamp>,
    /// The definition that its children change to when they are redriven.
    pub revision: Option<String>,
    /// Its state has had its result, and only its tolerated failures ran, or run, again.
    pub is_detached: bool,
}

/// How much of a Map Run's source has been made into children.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cursor {
    pub pin: Option<String>,
    pub taken: u64,
    pub last: Option<Payload>,
}

/// Why a Map Run ends early.
#[derive(Clone, Debug)]
pub(crate) enum Halt {
    /// The parent no longer waits for it.
    Abandoned,
    TooManyFailures,
    Unreadable(Failure),
    /// It is redriven once the children of its last try have all closed.
    Redriving,
}

impl Counts {
    pub(crate) fn of(&mut self, status: Status) -> &mut u64 {
        match status {
            Status::Running => &mut self.running,
            Status::Succeeded => &mut self.succeeded,
            Status::Failed => &mut self.failed,
            Status::TimedOut => &mut self.timed_out,
            Status::Aborted => &mut self.aborted,
            Status::PendingRedrive => &mut self.pending_redrive,
        }
    }

    pub(crate) fn shift(&mut self, from: Status, to: Status, count: u64) {
        *self.of(from) = self.of(from).saturating_sub(count);
        *self.of(to) += count;
    }
}

impl Progress {
    pub(crate) fn new(attempt: Attempt, started: Timestamp, settings: MapRunSettings) -> Self {
        Self {
            attempt,
            started,
            stopped: None,
            settings,
            items: Counts::default(),
            children: Counts::default(),
            cursor: Cursor::default(),
            total: None,
            halt: None,
            redrive_count: 0,
            redriven: None,
            revision: None,
            is_detached: false,
        }
    }

    pub(crate) fn has_room(&self, starting: u64) -> bool {
        let limit = self.settings.max_concurrency.filter(|it| (1..MAX_CONCURRENCY).contains(it));
        self.children.running + starting < limit.unwrap_or(MAX_CONCURRENCY).into()
    }

    /// Why a run of this status has no tolerated failures to run again.
    pub(crate) fn failures_not_redrivable(&self, status: Status) -> Option<&'static str> {
        if status == Status::Running {
            Some("the Map Run is still running")
        } else if status != Status::Succeeded && !self.is_detached {
            Some("the Map Run did not succeed, so redrive the execution that started it")
        } else if self.children.unsuccessful() + self.children.pending_redrive == 0 {
            Some("every item of the Map Run succeeded")
        } else {
            None
        }
    }

    pub(crate) fn has_taken_all(&self) -> bool {
        self.total.is_some_and(|total| self.cursor.taken >= total)
    }

    /// A threshold that is not set does not apply, unless neither is. AWS reports an unset one as
    /// zero, so zero beside another threshold counts as unset.
    pub(crate) fn has_failed_too_often(&self) -> bool {
        let failed = self.items.unsuccessful();
        let count = self.settings.tolerated_failure_count.filter(|count| *count > 0);
        let percentage = self.settings.tolerated_failure_percentage.filter(|it| *it > 0.0);
        let over_percentage = percentage
            .zip(self.total)
            .is_some_and(|(limit, total)| failed as f64 * 100.0 > limit * total as f64);
        over_percentage || count.map_or(percentage.is_none() && failed > 0, |limit| failed > limit)
    }
}
