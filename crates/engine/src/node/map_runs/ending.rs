//! Ends a Map Run, whether it is done, has failed or is abandoned.

use dandori_asl::Failure;
use dandori_interpreter::{Attempt, Signal};
use dandori_store::{ExecutionId, MapRunId, MapRunRow, Ticket};

use super::{Background, Purpose, Run};
use crate::message::{Export, Order, Work};
use crate::node::Node;
use crate::stored::{Halt, Progress};
use crate::{MapRunSettings, Status};

impl Node {
    /// Stops what still runs and, once nothing does, gathers the results.
    pub(super) fn wind_up(&mut self, id: MapRunId) {
        let Some(run) = self.memory.runs.all.get_mut(&id) else { return };
        let has_running = run.progress.children.running > 0;
        if has_running && matches!(run.background, Background::Stopping) {
            return;
        }
        run.stop_background(&mut self.turn.actions);
        let (halt, redrive_count) = (run.progress.halt.clone(), run.progress.redrive_count);
        if has_running {
            self.list_children(id, Purpose::Stop, None);
        } else if matches!(halt, Some(Halt::Redriving)) {
            self.list_children(id, Purpose::MarkForRedrive, None);
        } else if let Some(place) = self.place_of(id) {
            let ticket = self.start_work(Work::Export { place, halt, redrive_count });
            self.set_background(id, Background::Exporter(ticket));
        }
    }

    pub(super) fn stop_children(&mut self, id: MapRunId, children: Vec<ExecutionId>) {
        let Some(run) = self.change_run(id) else { return };
        run.background = Background::Stopping;
        if children.is_empty() {
            // Only damage can have made the count differ, and it must not keep the run from ending.
            (run.progress.children.running, run.progress.items.running) = (0, 0);
        }
        let share = run.share.clone();
        for child in children {
            self.suggest(child, Some(&share), Order::Signal(Signal::Stop(Failure::default())));
        }
    }

    pub(in crate::node) fn finish_run(&mut self, id: MapRunId, ticket: Ticket, export: Export) {
        let Some(run) = self.memory.runs.waiting_for(id, ticket) else { return };
        let is_abandoned = matches!(run.progress.halt, Some(Halt::Abandoned));
        let is_detached = run.progress.is_detached;
        run.status = match export.result {
            _ if is_abandoned => Status::Aborted,
            // No state takes the result, so only a failure to write it matters.
            _ if is_detached && export.is_written => Status::Succeeded,
            Ok(_) => Status::Succeeded,
            Err(_) => Status::Failed,
        };
        (run.background, run.template) = (Background::Nothing, None);
        run.progress.stopped = Some(self.turn.now);
        for counts in [&mut run.progress.items, &mut run.progress.children] {
            counts.results_written = if export.is_written { counts.total() } else { 0 };
        }
        let (execution, attempt) = (run.execution, run.progress.attempt);
        self.change_run(id);
        if !is_abandoned && !is_detached {
            self.send_signal(execution, Signal::Completed { attempt, result: export.result });
        }
    }

    /// Aborts an execution's running Map Runs, or just the one that reports to `attempt`.
    pub(in crate::node) fn abandon_runs(
        &mut self,
        execution: ExecutionId,
        attempt: Option<Attempt>,
    ) {
        for id in self.memory.runs.of(execution) {
            let is_meant = |run: &&mut Run| {
                run.status == Status::Running && attempt.is_none_or(|it| it == run.progress.attempt)
            };
            if let Some(run) = self.memory.runs.all.get_mut(&id).filter(is_meant) {
                run.progress.halt = Some(Halt::Abandoned);
                run.stop_background(&mut self.turn.actions);
                self.change_run(id);
            }
        }
    }

    /// Ends a running Map Run whose progress is lost, with none.
    pub(in crate::node) fn abort_unreadable_run(&mut self, row: &MapRunRow) {
        if row.status != Status::Running || self.memory.runs.contains(row.id) {
            return;
        }
        let (attempt, now) = (Attempt { frame: 0, serial: 0 }, self.turn.now);
        let progress = Progress {
            stopped: Some(now),
            ..Progress::new(attempt, now, MapRunSettings::default())
        };
        let run = Run::new(row.id, row.execution, row.arn.clone(), progress);
        self.remember_run(Run { status: Status::Aborted, ..run });
        self.change_run(row.id);
    }
}
