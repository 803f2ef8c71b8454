//! Sets a closed execution going again, under its own definition or another.

use dandori_asl::Edition;
use dandori_interpreter::{Identity, Revised, Signal};
use dandori_store::Status;

use super::{Live, Node};
use crate::message::{Answer, NextRevision};
use crate::stored::Unknown;
use crate::{Error, Result};

impl Node {
    pub(super) fn redrive(
        &mut self,
        live: &mut Live,
        client_token: Option<String>,
        next: Option<NextRevision>,
    ) -> Result<Answer> {
        let ending = &live.entry.ending;
        let is_repeat = client_token.is_some() && client_token == ending.redrive_token;
        if let Some(earlier) = ending.redriven.filter(|_| is_repeat) {
            return Ok(Answer::Done(earlier));
        }
        let reason = live.entry.not_redrivable(self.turn.now, &self.context.options);
        if let Some(reason) = reason.or(live.lost_progress()) {
            return Err(Error::not_redrivable(reason));
        }
        if next.as_ref().is_some_and(|next| next.redrives != live.entry.row.redrives) {
            return Err(Error::not_redrivable("Execution was redriven meanwhile"));
        }
        live.entry.ending.redrive_token = client_token;
        match next {
            Some(next) => self.revise(live, next.revised, next.version),
            None => {
                self.mark_running_again(live);
                self.open(live, Signal::Redrive, true);
            }
        }
        Ok(Answer::Done(self.turn.now))
    }

    /// Runs a Map Run's child again: from where it ended if it can, or else from its input.
    pub(super) fn redrive_child(&mut self, live: &mut Live, revision: Option<String>) {
        let has_room = live.entry.ending.events < self.context.options.limits.history_events - 1;
        let can_go_on = has_room && live.lost_progress().is_none();
        let from = live.entry.origin.revision.clone();
        if let Some(to) = revision.filter(|to| *to != from) {
            if !can_go_on {
                self.forget_progress(live);
            }
            return self.revise(
                live,
                Box::new(Revised { from, to, dropped_runs: Vec::new() }),
                None,
            );
        }
        self.mark_running_again(live);
        if can_go_on { self.open(live, Signal::Redrive, true) } else { self.restart(live) }
    }

    /// Stores a closed execution as running under another definition. The node cannot read that
    /// one, so the execution leaves memory here, and goes on when its timer has had it loaded.
    fn revise(&mut self, live: &mut Live, revised: Box<Revised>, version: Option<String>) {
        let (id, entry, changes) = (live.id(), &mut live.entry, &mut self.turn.changes);
        entry.origin.revision.clone_from(&revised.to);
        entry.origin.edition = Some(Edition::Current.number());
        entry.row.origin = live.known.encode(changes, id, &entry.origin, Unknown::NONE);
        (entry.row.version, entry.ending.revised) = (version, Some(revised));
        changes.revise_execution(&entry.row);
        self.mark_running_again(live);
        self.set_timer(id, &mut live.timer, Some(self.turn.now));
        live.has_old_program = true;
    }

    /// Sets going an execution that was stored as running before its first step: one that has been
    /// revised, or one that format 1 started or redrove.
    pub(super) fn open_if_unopened(&mut self, live: &mut Live) {
        let opening = live.execution.opening_signal().filter(|_| live.entry.is_running());
        match (opening, &live.entry.ending.revised) {
            (Some(Signal::Redrive), Some(revised)) => {
                let signal = Signal::Revise(revised.clone());
                self.open(live, signal, false);
            }
            (Some(signal), _) => self.open(live, signal, false),
            (None, _) => {}
        }
    }

    fn mark_running_again(&mut self, live: &mut Live) {
        self.memory.sweep.note_reopened();
        live.entry.row.redrives += 1;
        live.entry.ending.closed = None;
        (live.entry.row.ended_in, live.entry.row.error) = (None, None);
        live.entry.ending.redriven = Some(self.turn.now);
        self.set_status(&mut live.entry, &mut live.known, Status::Running);
    }

    /// Starts a running execution again from its input, as if nothing had happened.
    pub(super) fn restart(&mut self, live: &mut Live) {
        self.forget_progress(live);
        let identity = live.entry.identity(live.program.role_arn.clone());
        // Its time starts again too, or an outage would have used it up.
        live.execution.restart(Identity { started: self.turn.now, ..identity });
        self.open(live, Signal::Start, true);
    }

    fn forget_progress(&mut self, live: &mut Live) {
        self.abandon_attempts(live);
        live.delete_frames(&mut self.turn.changes);
        self.turn.changes.delete_history(live.id());
    }
}
