//! Keeps damage with the execution that has it.
//!
//! An execution that cannot be loaded is set aside. Its timer, attempts and mail stay in the store,
//! results that arrive for it are added to its mail, and it is read again now and then. So it goes
//! on as soon as it is mended, or taken up by a release that can read it. A stop always ends it.

use std::collections::BTreeSet;

use dandori_interpreter::{Outcome, Signal, Timestamp};
use dandori_store::{ExecutionId, Status};
use foldhash::{HashMap, HashSet};

use super::attempts::place;
use super::inbox::Receipt;
use super::scheduler::Letter;
use super::{Live, Node};
use crate::lookup::Remains;
use crate::message::{Answer, Order, Request};
use crate::stored::KnownPayloads;
use crate::{Code, Error};

/// The wait before an execution is read again doubles from the first of these to the second.
const FIRST_RETRY_MS: i64 = 1_000;
const LAST_RETRY_MS: i64 = 30_000;

#[derive(Default)]
pub(super) struct SetAside {
    retries: BTreeSet<(Timestamp, ExecutionId)>,
    /// Each execution's next retry, and the wait that led to it.
    waits: HashMap<ExecutionId, (Timestamp, i64)>,
}

impl SetAside {
    pub(super) fn next_retry(&self) -> Option<Timestamp> {
        self.retries.first().map(|(at, _)| *at)
    }

    fn add(&mut self, id: ExecutionId, now: Timestamp) {
        let wait = self.remove(id).map_or(FIRST_RETRY_MS, |wait| LAST_RETRY_MS.min(2 * wait));
        let at = Timestamp(now.0 + wait);
        self.retries.insert((at, id));
        self.waits.insert(id, (at, wait));
    }

    fn remove(&mut self, id: ExecutionId) -> Option<i64> {
        let (at, wait) = self.waits.remove(&id)?;
        self.retries.remove(&(at, id));
        Some(wait)
    }
}

/// The executions that the node panicked over. Trying one again would fail every turn.
#[derive(Default)]
pub(super) struct Suspects {
    in_hand: Option<ExecutionId>,
    all: HashSet<ExecutionId>,
}

impl Suspects {
    pub(super) fn begin(&mut self, id: ExecutionId) {
        self.in_hand = Some(id);
    }

    pub(super) fn end(&mut self) {
        self.in_hand = None;
    }

    pub(super) fn note_failure(&mut self) {
        self.all.extend(self.in_hand.take());
    }
}

impl Node {
    pub(super) fn retry_set_aside(&mut self) {
        while let Some(&(at, id)) = self.memory.set_aside.retries.first()
            && at <= self.turn.now
        {
            self.memory.set_aside.retries.pop_first();
            self.tick(id);
        }
    }

    /// Returns an execution that was read whole, unless something else keeps it from going on.
    pub(super) fn unless_unfit(&mut self, mut live: Box<Live>) -> Option<Box<Live>> {
        let id = live.id();
        let lacks_run = live.entry.row.run.is_some_and(|run| !self.memory.runs.contains(run));
        let cause = match () {
            () if self.suspects.all.contains(&id) => "Dandori met an internal error over it",
            () if lacks_run && live.entry.is_running() => "its Map Run cannot be read",
            () => {
                self.resume_if_mended(&mut live);
                return Some(live);
            }
        };
        let remains = Remains {
            cause: cause.to_owned(),
            attempts: live
                .attempts
                .values()
                .map(|open| open.row(&live.entry.row, Vec::new()))
                .collect(),
            timer: live.timer,
            map_runs: Vec::new(),
            children: live.attempts.values().filter_map(|open| open.child).collect(),
            entry: live.entry,
        };
        self.take_damaged(remains);
        None
    }

    fn resume_if_mended(&mut self, live: &mut Live) {
        self.memory.set_aside.remove(live.id());
        if live.entry.row.damage.take().is_none() {
            return;
        }
        tracing::info!(execution = live.entry.arn(), "an execution can be read again");
        self.turn.changes.set_damage(live.id(), None);
        self.note_row_changed(&live.entry, false);
        // Its timer and its queued attempts may have come up while it could not take them.
        let due = live.timer;
        self.set_timer(live.id(), &mut live.timer, due);
        for open in live.attempts.values() {
            open.queue.iter().for_each(|queue| self.memory.queues.insert(queue, place(live, open)));
        }
    }

    pub(super) fn take_damaged(&mut self, mut remains: Remains) {
        let id = remains.entry.id();
        remains.map_runs.iter().for_each(|row| self.remember_stored_run(row));
        let mut kept = Vec::new();
        for letter in self.memory.scheduler.take_letters(id) {
            kept.extend(self.hold_or_answer(&mut remains, letter));
        }
        if !remains.entry.is_running() {
            // A stop may have come after letters that were kept.
            for Letter { order, receipt } in kept {
                let answer = self.decline(id, &remains.entry.arn(), order);
                self.answer(receipt, Ok(answer));
            }
            self.forget_remains(&mut remains);
            self.memory.scheduler.rest(id);
            return;
        }
        if remains.entry.row.damage.as_ref() != Some(&remains.cause) {
            let (execution, cause) = (remains.entry.arn(), &remains.cause);
            tracing::error!(execution, cause, "an execution is set aside until it can be read");
            self.turn.changes.set_damage(id, Some(cause));
            self.note_row_changed(&remains.entry, false);
        }
        self.memory.scheduler.set_aside(id, kept);
        self.memory.set_aside.add(id, self.turn.now);
    }

    /// Returns the letter if it must wait for the execution.
    fn hold_or_answer(&mut self, remains: &mut Remains, letter: Letter) -> Option<Letter> {
        let Letter { order, mut receipt } = letter;
        receipt.concerns(&remains.entry);
        let (id, now) = (remains.entry.id(), self.turn.now);
        let outcome = match order {
            Order::Redrive { .. } | Order::Revise { .. } | Order::RedriveFailures { .. } => {
                Err(Error::refused(Code::DamagedRecord, &remains.cause))
            }
            Order::Reopen { round } => Ok(self.count_as_failed_again(&remains.entry, round)),
            order if !remains.entry.is_running() => {
                Ok(self.decline(id, &remains.entry.arn(), order))
            }
            Order::Signal(Signal::Stop(failure)) => {
                self.end_damaged(remains, Outcome::Aborted(failure));
                Ok(Answer::Done(now))
            }
            Order::Watch => {
                self.watch(id, receipt);
                return None;
            }
            Order::Signal(Signal::Heartbeat { .. }) => Ok(Answer::Done(now)),
            order @ (Order::Send { .. }
            | Order::Claim { .. }
            | Order::Take { .. }
            | Order::Signal(Signal::Tick)) => Ok(self.decline(id, &remains.entry.arn(), order)),
            // The rest carry results. Their senders are answered once they are safe in the inbox.
            order => {
                let position = match receipt.position {
                    None if !receipt.is_blank() => {
                        Some(self.keep(id.partition(), &Request::Execution(id, order.clone())))
                    }
                    position => position,
                };
                self.answer(Receipt { position: None, ..receipt }, Ok(Answer::Done(now)));
                return Some(Letter { order, receipt: Receipt { position, ..Receipt::default() } });
            }
        };
        self.answer(receipt, outcome);
        None
    }

    fn end_damaged(&mut self, remains: &mut Remains, outcome: Outcome) {
        let id = remains.entry.id();
        remains.map_runs.iter().for_each(|row| self.abort_unreadable_run(row));
        self.abandon_runs(id, None);
        for child in std::mem::take(&mut remains.children) {
            self.stop_child(child, &remains.entry.arn());
        }
        self.turn.changes.delete_frames(id);
        self.close(&mut remains.entry, &mut KnownPayloads::default(), outcome);
        self.note_row_changed(&remains.entry, false);
    }

    /// Removes what a closed execution has no more use for, so that it can be deleted.
    fn forget_remains(&mut self, remains: &mut Remains) {
        debug_assert!(remains.entry.row.status != Status::Running);
        let id = remains.entry.id();
        for row in &remains.attempts {
            self.cancel_work(row.holder, row.ticket);
            row.queue.iter().for_each(|queue| self.memory.queues.remove(queue, &row.place()));
            self.turn.changes.delete_attempt(id, row.attempt);
        }
        self.set_timer(id, &mut remains.timer, None);
        self.turn.changes.set_timer(id, None);
        self.turn.changes.set_damage(id, None);
        self.memory.set_aside.remove(id);
    }
}
