//! Starting, halting, closing and redriving.

use dandori_asl::{Failure, Flow, Kind};

use super::Stepper;
use crate::frame::{ForkStatus, Phase, Redrive, Status, Step};
use crate::thrown::{RUNTIME, TIMEOUT};
use crate::tree::{Node, ROOT};
use crate::{Detail, Effect, Frame, IterationStep, MapRunStep, Outcome, Revised, Timestamp};

impl<'a> Stepper<'a> {
    pub(super) fn start(&mut self) {
        let identity = self.identity;
        let detail = Detail::ExecutionStarted {
            input: identity.input.clone(),
            role_arn: identity.role_arn.clone(),
            version_arn: identity.version_arn.as_deref().map(Into::into),
            alias_arn: identity.alias_arn.as_deref().map(Into::into),
        };
        // Nothing points back to this event: the first state's entry has the previous id 0.
        self.write(ROOT, 0, detail);
        self.open(identity.started);
        let Some(flow) = self.flow() else {
            let failure =
                Failure::new(RUNTIME, "The Map state of this execution is not in its definition.");
            return self.close(Outcome::Failed(failure), 0);
        };
        let first = &self.definition[flow.start];
        let frame = Frame::new(None, first.name.clone(), identity.input.clone(), 0);
        self.tree.put(Node::new(ROOT, first.id, frame));
    }

    /// The machine's top level or, for a Map Run's child, the Map's processor.
    fn flow(&self) -> Option<&'a Flow> {
        match &self.identity.processor_of {
            Some(map) => self.definition.find(map)?.flows().first(),
            None => Some(&self.definition.root),
        }
    }

    fn open(&mut self, at: Timestamp) {
        let limits = self.world.limits;
        let longest =
            if self.identity.express { limits.express_seconds } else { limits.standard_seconds };
        let own = self.definition.timeout_seconds.filter(|_| self.identity.processor_of.is_none());
        self.ledger.deadline = at.plus_seconds(own.unwrap_or(longest).min(longest) as f64);
        self.ledger.status = Status::Running;
    }

    pub(super) fn time_out(&mut self) {
        self.close(Outcome::TimedOut(Failure { error: Some(TIMEOUT.into()), cause: None }), 0);
    }

    /// The id of the last event that there is room for. Express histories have no limit.
    pub(super) fn history_limit(&self) -> u64 {
        if self.identity.express { u64::MAX } else { self.world.limits.history_events }
    }

    pub(super) fn history_full(&self) -> Outcome {
        let limit = self.history_limit();
        let cause =
            format!("The execution reached the maximum number of history events ({limit}).");
        Outcome::Failed(Failure::new(RUNTIME, cause))
    }

    /// Ends the execution with an event after `previous`. Its frames stay, for a redrive.
    pub(super) fn close(&mut self, mut outcome: Outcome, mut previous: u64) {
        if self.burst.ended_in.is_none() {
            let going = self.tree.frames().filter(|frame| frame.phase.is_going());
            let latest = going.max_by_key(|frame| (frame.entered_event, &frame.state));
            self.burst.ended_in = latest.map(|frame| frame.state.clone());
        }
        if let Some(mut root) = self.tree.take(ROOT) {
            self.halt(&mut root, false);
            self.tree.put(root);
        }
        let limit = self.history_limit();
        let overflows = self.ledger.last_event >= limit;
        if overflows {
            let fitting = self.burst.events.partition_point(|event| event.id < limit);
            self.ledger.last_event -= self.burst.events.drain(fitting..).count() as u64;
            (outcome, previous) = (self.history_full(), self.ledger.last_event);
        }
        let is_final = overflows || matches!(outcome, Outcome::Succeeded(_));
        self.ledger.status = if is_final { Status::Final } else { Status::Redrivable };
        self.write(ROOT, previous, Detail::ExecutionEnded(outcome.clone()));
        self.burst.effects.push(Effect::Close(outcome));
    }

    /// Stops a frame and all below it, keeping what a redrive needs. With `announce`, each state
    /// under way gets its `…Aborted` event.
    pub(super) fn halt(&mut self, node: &mut Node, announce: bool) {
        let resume = match &node.phase {
            Phase::Done | Phase::Halted(_) => return,
            Phase::Forked(fork) if fork.status == ForkStatus::Halted => return,
            Phase::Forked(_) => None,
            Phase::Ready(step) => Some(step.clone()),
            Phase::Waiting { .. } | Phase::BackingOff { .. } => Some(Step::Begin),
            Phase::Calling(call) => {
                self.release(node.id, call.serial, true);
                Some(Step::Begin)
            }
            Phase::InMapRun { serial, arn } => {
                self.release(node.id, *serial, true);
                if announce {
                    self.remark(node, Detail::MapRun(MapRunStep::Aborted));
                }
                Some(Step::RedriveMapRun { arn: arn.clone() })
            }
        };
        self.halt_fork(node, announce);
        if announce && !matches!(resume, Some(Step::Enter)) {
            self.remark(node, Detail::StateAborted((&self.state(node).kind).into()));
        }
        if let Some(step) = resume {
            node.phase = Phase::Halted(step);
        }
    }

    /// Halts the branches or iterations of a node, if it has any.
    pub(super) fn halt_fork(&mut self, node: &mut Node, announce: bool) {
        let Phase::Forked(fork) = &mut node.phase else { return };
        fork.status = ForkStatus::Halted;
        let is_map = matches!(self.state(node).kind, Kind::Map(_));
        self.each_unfinished(node, |stepper, child| {
            if announce && is_map && child.phase.is_going() {
                // The events of an aborted iteration point back to the cause, not into itself.
                child.last_event = node.last_event;
                stepper.remark_iteration(node, child, IterationStep::Aborted);
            }
            stepper.halt(child, announce);
        });
    }

    /// Changes the children that have not succeeded, so that the others are not stored again.
    fn each_unfinished(&mut self, node: &Node, mut change: impl FnMut(&mut Self, &mut Node)) {
        for &id in &node.children {
            if self.tree.get(id).is_some_and(|child| !matches!(child.phase, Phase::Done))
                && let Some(mut child) = self.tree.take(id)
            {
                change(self, &mut child);
                self.tree.put(child);
            }
        }
    }

    pub(super) fn redrive(&mut self, revised: Option<Box<Revised>>) {
        // There must be room for this event and for the one that closes.
        let has_room = self.ledger.last_event.saturating_add(2) <= self.history_limit();
        let Some(mut root) = has_room.then(|| self.tree.take(ROOT)).flatten() else {
            self.burst.stale = true;
            return;
        };
        let count = self.ledger.redrive.map_or(0, |redrive| redrive.count) + 1;
        self.ledger.redrive = Some(Redrive { count, at: self.world.now });
        self.open(self.world.now);
        let detail = Detail::ExecutionRedriven { count, revised: revised.clone() };
        root.last_event = self.write(ROOT, self.ledger.last_event, detail);
        self.revive(&mut root, revised.as_deref());
        self.tree.put(root);
    }

    /// Readies a halted frame and all below it, with their retries unspent.
    fn revive(&mut self, node: &mut Node, revised: Option<&Revised>) {
        node.retries.clear();
        let does_work = matches!(
            self.state(node).kind,
            Kind::Task(_) | Kind::Wait(_) | Kind::Parallel(_) | Kind::Map(_)
        );
        // Under another definition it is not the state that was entered, so it is entered anew.
        let is_kept = |step: &Step| match (step, revised) {
            (Step::RedriveMapRun { arn }, Some(revised)) => !revised.dropped_runs.contains(arn),
            _ => does_work && revised.is_none(),
        };
        match &mut node.phase {
            Phase::Forked(fork) => fork.status = ForkStatus::Resuming,
            Phase::Halted(step) if is_kept(step) => node.phase = Phase::Ready(step.clone()),
            _ => node.phase = Phase::Ready(Step::Enter),
        }
        self.each_unfinished(node, |stepper, child| {
            child.last_event = node.last_event;
            child.last_event = stepper.remark_iteration(node, child, IterationStep::Started);
            stepper.revive(child, revised);
        });
    }
}
