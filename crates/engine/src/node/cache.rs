//! The executions that a node has in memory. One that waits for long is only a row.

use std::sync::Arc;

use dandori_interpreter::{Execution, Signal, Timestamp};

use super::programs::Program;
use crate::generations::Generations;
use crate::record::Records;
use crate::stored::{Entry, HISTORY_FULL};

/// A generation ends at this weight or this age, whichever comes first.
const GENERATION_BYTES: usize = 16 << 20;
const GENERATION_MS: i64 = 5_000;

/// What any execution takes, whatever its payloads.
const BASE_BYTES: usize = 4096;

/// An execution that is ready for a signal.
pub(super) struct Live {
    pub entry: Entry,
    pub execution: Execution,
    pub program: Arc<Program>,
    pub records: Records,
    /// The due time of its stored timer.
    pub timer: Option<Timestamp>,
    pub has_row: bool,
    pub has_frames: bool,
}

impl Live {
    /// One of which nothing is stored yet.
    pub(super) fn new(entry: Entry, program: Arc<Program>) -> Self {
        let identity = entry.identity(program.role_arn.clone());
        Self {
            execution: Execution::new(program.definition.clone(), identity),
            records: Records::of(entry.row.number),
            entry,
            program,
            timer: None,
            has_row: false,
            has_frames: false,
        }
    }

    pub(super) fn number(&self) -> i64 {
        self.entry.row.number
    }

    /// Why a closed execution's frames cannot take it any further, whatever the limits are now.
    pub(super) fn lost_progress(&self) -> Option<&'static str> {
        match self.execution.opening_signal() {
            Some(Signal::Redrive) => None,
            Some(_) => Some("Execution was ended by an internal error"),
            None => Some(HISTORY_FULL),
        }
    }

    fn weight(&self) -> usize {
        // A parsed payload takes several times the room of its text.
        BASE_BYTES + 4 * self.records.weight()
    }
}

/// An execution that is not used for a whole generation is dropped.
#[derive(Default)]
pub(super) struct Cache {
    executions: Generations<i64, Box<Live>, GENERATION_BYTES>,
    born: Timestamp,
}

impl Cache {
    pub(super) fn take(&mut self, number: i64) -> Option<Box<Live>> {
        self.executions.take(&number)
    }

    pub(super) fn put(&mut self, live: Box<Live>) {
        let (number, bytes) = (live.number(), live.weight());
        self.executions.put(number, live, bytes);
    }

    pub(super) fn age(&mut self, now: Timestamp) {
        if now.0 - self.born.0 > GENERATION_MS {
            self.born = now;
            self.executions.rotate();
        }
    }
}
