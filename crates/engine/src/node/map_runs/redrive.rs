//! Redrives a Map Run: runs again the children that did not succeed, and then the items that never
//! started. Children are marked a page at a time, so a crash only repeats a page.

use std::collections::{BTreeSet, VecDeque};

use dandori_asl::Failure;
use dandori_interpreter::{Attempt, Signal};
use dandori_store::{ExecutionId, MapRunId};

use super::Purpose;
use crate::lookup::PAGE;
use crate::message::{Answer, Order};
use crate::node::{Live, Node};
use crate::stored::{Entry, Halt};
use crate::{Code, Counts, Error, Result, Status};

/// How far a Map Run has got with the children that await their redrive.
#[derive(Default)]
pub(super) struct Reopening {
    listed: VecDeque<ExecutionId>,
    last_listed: Option<ExecutionId>,
    has_listed_all: bool,
    /// Those that have been told to reopen.
    told: BTreeSet<ExecutionId>,
}

impl Reopening {
    pub(super) fn under_way(&self) -> u64 {
        self.told.len() as u64
    }
}

impl Node {
    /// Takes a run up again for `attempt`. Its children may still be stopping, so the rest waits.
    pub(in crate::node) fn redrive_run(&mut self, parent: &Entry, attempt: Attempt, arn: &str) {
        let (execution, runs) = (parent.id(), &mut self.memory.runs);
        let id = runs
            .of(execution)
            .into_iter()
            .find(|id| runs.all.get(id).is_some_and(|it| it.arn == arn));
        let Some(run) = id.and_then(|id| runs.all.get_mut(&id)) else {
            let failure =
                Failure::new("States.Runtime", format!("The Map Run {arn} no longer exists."));
            return self
                .send_signal(execution, Signal::Completed { attempt, result: Err(failure) });
        };
        (run.progress.attempt, run.progress.is_detached) = (attempt, false);
        let id = run.id;
        self.reopen_run(id, parent.ending.revised.as_ref().map(|revised| revised.to.clone()));
    }

    /// Runs again the failures that a run tolerated. Its state has gone on, and hears no more of it.
    pub(in crate::node) fn redrive_failures(
        &mut self,
        id: MapRunId,
        revision: Option<String>,
    ) -> Result<Answer> {
        let run = self.memory.runs.all.get_mut(&id);
        let run = run.ok_or_else(|| Error::damaged("the Map Run's progress is lost"))?;
        let is_repeat = run.status == Status::Running && run.progress.is_detached;
        if let Some(earlier) = run.progress.redriven.filter(|_| is_repeat) {
            return Ok(Answer::Done(earlier));
        }
        if let Some(reason) = run.progress.failures_not_redrivable(run.status) {
            return Err(Error::refused(Code::ExecutionNotRedrivable, reason));
        }
        run.progress.is_detached = true;
        self.memory.sweep.note_reopened();
        self.reopen_run(id, revision);
        Ok(Answer::Done(self.turn.now))
    }

    fn reopen_run(&mut self, id: MapRunId, revision: Option<String>) {
        let Some(run) = self.memory.runs.all.get_mut(&id) else { return };
        run.stop_background(&mut self.turn.actions);
        (run.status, run.reopening) = (Status::Running, Reopening::default());
        let progress = &mut run.progress;
        progress.halt = Some(Halt::Redriving);
        progress.revision = revision.or(progress.revision.take());
        (progress.stopped, progress.redriven) = (None, Some(self.turn.now));
        progress.redrive_count += 1;
        self.change_run(id);
    }

    /// No state waits for these, so only a stop of their execution, even a closed one, ends them
    /// early. Returns whether there were any.
    pub(in crate::node) fn abandon_detached_runs(&mut self, execution: ExecutionId) -> bool {
        let runs = &self.memory.runs;
        let mut attempts = Vec::new();
        for run in runs.of(execution).iter().filter_map(|id| runs.all.get(id)) {
            if run.status == Status::Running && run.progress.is_detached {
                attempts.push(run.progress.attempt);
            }
        }
        for &attempt in &attempts {
            self.abandon_runs(execution, Some(attempt));
        }
        !attempts.is_empty()
    }

    pub(super) fn mark_for_redrive(&mut self, id: MapRunId, unsuccessful: Vec<ExecutionId>) {
        for &child in &unsuccessful {
            self.turn.changes.set_child_status(child, Status::PendingRedrive);
        }
        let Some(run) = self.change_run(id).filter(|_| unsuccessful.is_empty()) else { return };
        let progress = &mut run.progress;
        for counts in [&mut progress.items, &mut progress.children] {
            counts.pending_redrive += counts.unsuccessful();
            *counts = Counts { failed: 0, timed_out: 0, aborted: 0, results_written: 0, ..*counts };
        }
        // With no child yet, a source that was mended since may be read afresh.
        if progress.cursor.taken == 0 {
            progress.total = None;
        }
        progress.halt = None;
    }

    pub(super) fn queue_for_reopening(&mut self, id: MapRunId, children: Vec<ExecutionId>) {
        let Some(run) = self.change_run(id) else { return };
        run.reopening.has_listed_all = children.len() < PAGE;
        run.reopening.last_listed = children.last().copied();
        run.reopening.listed = children.into();
    }

    pub(super) fn reopen_children(&mut self, id: MapRunId) {
        loop {
            let Some(run) = self.memory.runs.all.get_mut(&id) else { return };
            let Reopening { listed, last_listed, has_listed_all, told } = &mut run.reopening;
            if !run.progress.has_room(told.len() as u64) || told.len() >= PAGE {
                return;
            }
            if let Some(child) = listed.pop_front() {
                told.insert(child);
                let (share, round) = (run.share.clone(), run.progress.redrive_count);
                self.suggest(child, Some(&share), Order::Reopen { round });
            } else if !*has_listed_all {
                let after = *last_listed;
                return self.list_children(id, Purpose::Reopen, after);
            } else {
                if told.is_empty() {
                    // Only damage can have made the count differ, and the run must still go on.
                    (run.progress.children.pending_redrive, run.progress.items.pending_redrive) =
                        (0, 0);
                    self.change_run(id);
                }
                return;
            }
        }
    }

    /// Notes that a child has got its order to reopen, and returns whether that still stands.
    fn may_reopen(&mut self, child: &Entry, round: u32) -> bool {
        let Some(run) = child.row.run.and_then(|run| self.change_run(run)) else { return false };
        run.progress.redrive_count == round
            && run.reopening.told.remove(&child.id())
            && run.progress.halt.is_none()
    }

    pub(in crate::node) fn reopen_child(&mut self, live: &mut Live, round: u32) -> Answer {
        if !self.may_reopen(&live.entry, round) || live.entry.is_running() {
            return Answer::Stale;
        }
        self.count_child(&live.entry, Status::PendingRedrive, Status::Running);
        let run = live.entry.row.run.and_then(|run| self.memory.runs.all.get(&run));
        let revision = run.and_then(|run| run.progress.revision.clone());
        self.redrive_child(live, revision);
        Answer::Done(self.turn.now)
    }

    /// A damaged child cannot run again, and must not keep its Map Run waiting.
    pub(in crate::node) fn count_as_failed_again(&mut self, child: &Entry, round: u32) -> Answer {
        if self.may_reopen(child, round) {
            self.count_child(child, Status::PendingRedrive, Status::Failed);
            self.turn.changes.set_child_status(child.id(), Status::Failed);
        }
        Answer::Stale
    }

    /// The same for a child that is gone, whose Map Run is not known.
    pub(in crate::node) fn give_up_reopening(&mut self, child: ExecutionId) {
        let mut runs = self.memory.runs.all.values_mut();
        if let Some(id) = runs.find_map(|run| run.reopening.told.remove(&child).then_some(run.id)) {
            self.schedule_run(id);
        }
    }
}
