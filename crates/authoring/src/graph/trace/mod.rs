//! An execution's history, retold as visits to states.

mod follow;

use std::collections::HashMap;
use std::sync::Arc;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Attempt, FrameId, StateKind, Timestamp};

use super::{Marks, Outcome};

/// One pass through one state.
#[derive(Debug)]
pub struct Visit<'a> {
    pub state: &'a str,
    /// Which of the visits to that state it is, counted from one.
    pub ordinal: usize,
    pub kind: StateKind,
    /// The innermost iteration of an inline Map that it is inside.
    pub iteration: Option<FrameId>,
    /// How many Parallel and Map states it is inside.
    pub depth: usize,
    pub outcome: Outcome,
    pub entered: Timestamp,
    pub left: Option<Timestamp>,
    pub input: &'a Payload,
    pub output: Option<&'a Payload>,
    pub assigned: &'a [(Arc<str>, Payload)],
    /// Why its last attempt failed, if the history says.
    pub failure: Option<&'a Failure>,
    /// A Task's attempts.
    pub tries: Vec<Try<'a>>,
    pub map_run: Option<&'a str>,
    frame: FrameId,
    /// Whether its last attempt failed.
    failing: bool,
    /// Its branches or iterations, since it was last retried.
    inner: Vec<FrameId>,
    /// How many visits had begun when it was left.
    left_after: usize,
}

/// One attempt of a Task.
#[derive(Debug)]
pub struct Try<'a> {
    pub id: Attempt,
    pub resource: &'a str,
    pub outcome: Outcome,
    pub scheduled: Timestamp,
    pub ended: Option<Timestamp>,
    pub parameters: &'a Payload,
    /// What the call came back with, which for a job or a token is not yet its result.
    pub response: Option<&'a Payload>,
    pub failure: Option<&'a Failure>,
}

/// One item's way through an inline Map.
#[derive(Clone, Copy, Debug)]
pub struct Iteration<'t> {
    pub id: FrameId,
    pub index: u64,
    pub map: &'t Visit<'t>,
    /// What its first state was given.
    pub input: Option<&'t Payload>,
    pub outcome: Outcome,
    /// The visit that best explains that outcome.
    pub telling: Option<&'t Visit<'t>>,
}

/// Every visit, in the order in which they began.
#[derive(Debug, Default)]
pub struct Trace<'a> {
    pub visits: Vec<Visit<'a>>,
    frames: HashMap<FrameId, Frame>,
    taken: HashMap<&'a str, Vec<&'a str>>,
    counts: HashMap<&'a str, usize>,
    last_serial: u32,
    /// Where the latest failure that ended a container or the execution came from.
    last_blamed: FrameId,
}

/// The top level, a branch or an iteration. Visits are named by their place in the trace.
#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    first: Option<usize>,
    latest: Option<usize>,
    /// The latest visit, here or further in, that a catcher left.
    caught: Option<usize>,
    /// The visit to the state that it runs inside.
    parent: Option<usize>,
    /// The iteration that it is, or is inside.
    iteration: Option<FrameId>,
    /// Its item's index, if it is an iteration.
    index: Option<u64>,
    has_succeeded: bool,
}

impl<'a> Trace<'a> {
    /// The colours for a picture. A failure no longer counts once its state has been tried afresh.
    pub fn marks(&self) -> Marks<'a> {
        let mut states = HashMap::new();
        let mut last_visits = HashMap::new();
        for (number, visit) in self.visits.iter().enumerate().rev() {
            let last = *last_visits.entry(visit.state).or_insert(number);
            let (outcome, count) = states.entry(visit.state).or_insert((visit.outcome, 0));
            *count += 1;
            if !(matches!(visit.outcome, Outcome::Failed | Outcome::Aborted)
                && last >= visit.left_after)
            {
                *outcome = visit.outcome.max(*outcome);
            }
        }
        Marks { states, taken: self.taken.clone() }
    }

    /// The innermost visit that the execution stands in, or failed or was stopped in.
    pub fn stands_in(&self) -> Option<&Visit<'a>> {
        self.unfinished(0).map(|visit| self.innermost(visit))
    }

    /// The visit that made an attempt which is not over.
    pub fn making(&self, attempt: Attempt) -> Option<&Visit<'a>> {
        let visit = self.unfinished(attempt.frame)?;
        (visit.tries.last()?.id == attempt).then_some(visit)
    }

    /// The iterations that the frame with this id is or is inside, from the innermost out.
    pub fn around(&self, frame: Option<FrameId>) -> impl Iterator<Item = Iteration<'_>> {
        let innermost = frame.and_then(|frame| self.iteration(self.frames.get(&frame)?.iteration?));
        std::iter::successors(innermost, |inner| self.iteration(inner.map.iteration?))
    }

    /// The iterations that a visit to an inline Map has begun.
    pub fn iterations(&self, map: &Visit) -> Vec<Iteration<'_>> {
        map.inner.iter().filter_map(|&id| self.iteration(id)).collect()
    }

    fn iteration(&self, id: FrameId) -> Option<Iteration<'_>> {
        let frame = self.frames.get(&id)?;
        let visit = |number: Option<usize>| Some(&self.visits[number?]);
        let (index, map, unfinished) = (frame.index?, visit(frame.parent)?, self.unfinished(id));
        let outcome = match unfinished {
            Some(visit) => visit.outcome,
            None if frame.has_succeeded => {
                frame.caught.map_or(Outcome::Succeeded, |_| Outcome::Caught)
            }
            None => map.left.map_or(Outcome::Running, |_| Outcome::Aborted),
        };
        let telling =
            unfinished.map(|it| self.innermost(it)).or(visit(frame.caught.or(frame.first)));
        let input = visit(frame.first).map(|first| first.input);
        Some(Iteration { id, index, map, input, outcome, telling })
    }

    /// A frame's latest visit, unless that has exited.
    fn unfinished(&self, frame: FrameId) -> Option<&Visit<'a>> {
        Some(&self.visits[self.frames.get(&frame)?.latest?]).filter(|visit| visit.output.is_none())
    }

    /// The visit furthest inside `visit` that shares its fate.
    fn innermost<'t>(&'t self, visit: &'t Visit<'a>) -> &'t Visit<'a> {
        let mut inside = visit.inner.iter().filter_map(|&frame| self.unfinished(frame));
        let alike = inside.find(|inner| inner.outcome == visit.outcome);
        alike.map_or(visit, |inner| self.innermost(inner))
    }
}
