//! Builds a trace, one event at a time.

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{
    Attempt, Detail, Event, FrameId, IterationStep, MapRunStep, Outcome as End, StateKind,
    TaskStep, Timestamp,
};

use super::{Frame, Outcome, Trace, Try, Visit};

impl<'a> Trace<'a> {
    /// Follows a history from its first event.
    pub fn of(events: &'a [Event]) -> Self {
        let mut trace = Self::default();
        for event in events {
            let cause = || {
                let place = events.binary_search_by_key(&event.previous_id, |event| event.id);
                place.ok().map(|place| &events[place])
            };
            if !trace.frames.contains_key(&event.frame) {
                trace.add_frame(event, cause());
            }
            if let Detail::ParallelFailed
            | Detail::MapFailed
            | Detail::ExecutionEnded(End::Failed(_)) = event.detail
                && let Some(cause) = cause()
            {
                trace.blame(event, cause);
            }
            trace.follow(event);
        }
        trace
    }

    /// A new frame's first event follows either the start of its Parallel or Map, or an event of a sibling.
    fn add_frame(&mut self, event: &Event, cause: Option<&Event>) {
        let mut parent = cause.and_then(|cause| {
            let origin = self.frames.get(&cause.frame)?;
            let starts =
                matches!(cause.detail, Detail::ParallelStarted | Detail::MapStarted { .. });
            if starts { origin.latest } else { origin.parent }
        });
        let mut index = None;
        if let Detail::Iteration { name, index: item, .. } = &event.detail {
            // Straight after a redrive it follows that instead, and only the Map's name tells.
            let is_its_map = |visit: &Visit| visit.state == &**name && visit.left.is_none();
            parent = parent
                .filter(|&parent| self.visits[parent].state == &**name)
                .or_else(|| self.visits.iter().rposition(is_its_map));
            index = Some(*item);
        }
        let mut iteration = index.map(|_| event.frame);
        if let Some(parent) = parent {
            self.visits[parent].inner.push(event.frame);
            iteration = iteration.or(self.visits[parent].iteration);
        }
        self.frames.insert(event.frame, Frame { parent, iteration, index, ..Frame::default() });
    }

    /// Some failures have no event of their own, such as a path that finds nothing. The event that
    /// reports one from further out still points back into the frame where it happened.
    fn blame(&mut self, event: &Event, cause: &Event) {
        // A state that fails again at once has written nothing since the redrive.
        if !matches!(cause.detail, Detail::ExecutionRedriven { .. }) {
            self.last_blamed = cause.frame;
        }
        let container = self.frames.get(&event.frame).and_then(|frame| frame.latest);
        let mut next = self.frames.get(&self.last_blamed).and_then(|frame| frame.latest);
        while let Some(number) = next.filter(|&number| Some(number) > container) {
            let visit = &mut self.visits[number];
            if visit.output.is_none() {
                visit.failing |= visit.left.is_none();
                if visit.left == Some(event.at) {
                    visit.outcome = Outcome::Failed;
                }
            }
            next = self.frames.get(&visit.frame).and_then(|frame| frame.parent);
        }
    }

    fn follow(&mut self, event: &'a Event) {
        let frame = self.frames.entry(event.frame).or_default();
        match (&event.detail, frame.latest) {
            (Detail::StateEntered { kind, name, input }, _) => {
                self.enter(event, *kind, name, input)
            }
            (Detail::Iteration { step: IterationStep::Started, .. }, _) => {}
            (Detail::Iteration { step: IterationStep::Succeeded, .. }, _) => {
                frame.has_succeeded = true
            }
            (Detail::Iteration { step, .. }, Some(visit)) => {
                self.close(visit, event.at, false);
                if *step == IterationStep::Failed {
                    self.visits[visit].outcome = Outcome::Failed;
                }
            }
            (Detail::ExecutionEnded(end), _) => self.end(event.at, end),
            (Detail::ExecutionRedriven { revised, .. }, Some(visit)) => {
                self.revive(visit, revised.is_some())
            }
            (Detail::StateAborted(_), Some(visit)) => {
                // AWS also aborts the Task that failed. One that was only waiting to retry is not to blame.
                let ended = self.visits[visit].tries.last().and_then(|last| last.ended);
                self.visits[visit].failing &= ended.is_none_or(|ended| ended == event.at);
                self.close(visit, event.at, false);
            }
            (_, Some(visit)) => self.step(visit, event),
            (_, None) => {}
        }
    }

    fn enter(&mut self, event: &Event, kind: StateKind, state: &'a str, input: &'a Payload) {
        let number = self.visits.len();
        let frame = self.frames.entry(event.frame).or_default();
        frame.first.get_or_insert(number);
        let (before, Frame { parent, iteration, .. }) = (frame.latest.replace(number), *frame);
        if let Some(before) = before {
            // Still open only if a redrive enters the failed state anew.
            self.close(before, event.at, true);
            let next = self.taken.entry(self.visits[before].state).or_default();
            if !next.contains(&state) {
                next.push(state);
            }
        }
        let count = self.counts.entry(state).or_default();
        *count += 1;
        let depth = parent.map_or(0, |parent| self.visits[parent].depth + 1);
        self.visits.push(Visit {
            state,
            ordinal: *count,
            kind,
            iteration,
            depth,
            outcome: Outcome::Running,
            entered: event.at,
            left: None,
            input,
            output: None,
            assigned: &[],
            failure: None,
            tries: Vec::new(),
            map_run: None,
            frame: event.frame,
            failing: false,
            inner: Vec::new(),
            left_after: 0,
        });
        if kind == StateKind::Fail {
            self.close(number, event.at, true);
        }
    }

    /// An event within a visit.
    fn step(&mut self, number: usize, event: &'a Event) {
        let begun = self.visits.len();
        let visit = &mut self.visits[number];
        if let Some(failure) = event.failure() {
            (visit.failing, visit.failure) = (true, Some(failure));
        }
        match &event.detail {
            Detail::StateExited { output, assigned, .. } => {
                visit.outcome = if visit.failing { Outcome::Caught } else { Outcome::Succeeded };
                (visit.output, visit.assigned) = (Some(output), assigned);
                (visit.left, visit.left_after) = (Some(event.at), begun);
                if visit.failing {
                    self.note_caught(number);
                }
            }
            Detail::Task { resource, step: TaskStep::Scheduled(scheduled) } => {
                // Attempts and Map Runs are numbered in one sequence.
                self.last_serial = scheduled.serial.unwrap_or(self.last_serial.wrapping_add(1));
                visit.reopen();
                visit.tries.push(Try {
                    id: Attempt { frame: event.frame, serial: self.last_serial },
                    resource,
                    outcome: Outcome::Running,
                    scheduled: event.at,
                    ended: None,
                    parameters: &scheduled.parameters,
                    response: None,
                    failure: None,
                });
            }
            Detail::Task { step: TaskStep::Started { .. }, .. } => {}
            Detail::Task { step, .. } => {
                if let Some(last) = visit.tries.last_mut() {
                    last.response = last.response.or(event.payload());
                    if !matches!(step, TaskStep::Submitted(_)) {
                        (last.ended, last.failure) = (Some(event.at), event.failure());
                        last.outcome = last.failure.map_or(Outcome::Succeeded, |_| Outcome::Failed);
                    }
                }
            }
            Detail::MapRun(MapRunStep::Started { arn } | MapRunStep::Redriven { arn, .. }) => {
                self.last_serial = self.last_serial.wrapping_add(1);
                visit.reopen();
                visit.map_run = Some(arn);
            }
            Detail::ParallelStarted | Detail::MapStarted { .. } => {
                visit.reopen();
                self.close_inner(number, event.at);
                self.visits[number].inner.clear();
            }
            Detail::ParallelSucceeded | Detail::MapSucceeded => {
                (visit.failing, visit.failure) = (false, None)
            }
            Detail::ParallelFailed | Detail::MapFailed => {
                visit.failing = true;
                let inner = self.close_inner(number, event.at);
                self.visits[number].failure = self.visits[number].failure.or(inner);
            }
            _ => {}
        }
    }

    fn note_caught(&mut self, number: usize) {
        let mut next = Some(number);
        while let Some(frame) = next.and_then(|it| self.frames.get_mut(&self.visits[it].frame)) {
            (frame.caught, next) = (Some(number), frame.parent);
        }
    }

    /// A redrive goes on inside the states that do work, with no event. Others it enters anew.
    fn revive(&mut self, number: usize, is_revised: bool) {
        use StateKind::{Map, Parallel, Task, Wait};
        let visit = &mut self.visits[number];
        // Under a new definition, a state with nothing inside it is entered anew instead.
        let goes_on = matches!(visit.kind, Parallel | Map)
            || (matches!(visit.kind, Task | Wait) && !is_revised);
        if visit.output.is_none() && goes_on {
            visit.reopen();
            for inner in self.latest_inside(number) {
                self.revive(inner, is_revised);
            }
        }
    }

    fn end(&mut self, at: Timestamp, end: &'a End) {
        let top = self.frames.get(&0).and_then(|frame| frame.latest);
        if let (Some(top), End::Failed(failure) | End::TimedOut(failure)) = (top, end) {
            self.close(top, at, true);
            let failed =
                self.visits[top..].iter_mut().filter(|visit| visit.outcome == Outcome::Failed);
            for visit in failed.filter(|visit| visit.left == Some(at) || visit.depth == 0) {
                visit.failure.get_or_insert(failure);
            }
        }
        if matches!(end, End::Aborted(_)) {
            // A state that was waiting to retry has been stopped, and has not failed.
            self.visits.iter_mut().for_each(|visit| visit.failing = false);
        }
        for number in 0..self.visits.len() {
            self.close(number, at, false);
        }
    }

    /// Ends a visit that its own exit did not.
    fn close(&mut self, number: usize, at: Timestamp, failed: bool) {
        let begun = self.visits.len();
        let visit = &mut self.visits[number];
        if visit.left.is_none() {
            // A state that takes no time cannot be interrupted, so its own failure cut it short.
            let instant =
                matches!(visit.kind, StateKind::Pass | StateKind::Choice | StateKind::Succeed);
            visit.outcome =
                if failed || instant || visit.failing { Outcome::Failed } else { Outcome::Aborted };
            (visit.left, visit.left_after) = (Some(at), begun);
            if let Some(last) = visit.tries.last_mut().filter(|last| last.ended.is_none()) {
                (last.ended, last.outcome) = (Some(at), Outcome::Aborted);
            }
            self.close_inner(number, at);
        }
    }

    /// Ends what is open inside a visit, and returns the last failure there.
    fn close_inner(&mut self, number: usize, at: Timestamp) -> Option<&'a Failure> {
        let mut failure = None;
        for inner in self.latest_inside(number) {
            self.close(inner, at, false);
            let visit = &self.visits[inner];
            failure = visit.failure.filter(|_| visit.outcome == Outcome::Failed).or(failure);
        }
        failure
    }

    /// The latest visit of each of a visit's branches or iterations.
    fn latest_inside(&self, number: usize) -> Vec<usize> {
        let latest = |frame: &FrameId| self.frames.get(frame)?.latest;
        self.visits[number].inner.iter().filter_map(latest).collect()
    }
}

impl Visit<'_> {
    fn reopen(&mut self) {
        (self.outcome, self.left, self.failing, self.failure) =
            (Outcome::Running, None, false, None);
    }
}
