//! Which visit and which attempt an address selects.

use dandori_authoring::graph::{Iteration, Trace, Try, Visit};
use dandori_interpreter::{Attempt, FrameId};

use super::Query;
use crate::link::Address;

/// What is selected in an execution.
#[derive(Default)]
pub struct Focus<'t> {
    /// Every visit to the selected state.
    pub(super) visits: Vec<&'t Visit<'t>>,
    pub(super) visit: Option<&'t Visit<'t>>,
    /// The item that is being followed, if it has not come to that state.
    pub(super) absent: Option<Iteration<'t>>,
    /// Which of the visit's attempts, counted from zero.
    pub(super) try_number: usize,
}

impl<'t> Focus<'t> {
    pub fn new(query: &Query, trace: &'t Trace<'t>) -> Self {
        let Some(state) = &query.state else { return Self::default() };
        let visits: Vec<_> = trace.visits.iter().filter(|visit| visit.state == state).collect();
        let (visit, absent) = match query.visit {
            Some(ordinal) => (visits.get(place(ordinal, visits.len())).copied(), None),
            None => follow(trace, &visits, query.iteration),
        };
        let tries = visit.map_or(0, |visit| visit.tries.len());
        Self { visits, visit, absent, try_number: place(query.attempt.unwrap_or(tries), tries) }
    }

    /// The attempt whose log the page shows.
    pub fn attempt(&self) -> Option<Attempt> {
        self.shown_try().map(|shown| shown.id)
    }

    pub(super) fn shown_try(&self) -> Option<&'t Try<'t>> {
        self.visit?.tries.get(self.try_number)
    }
}

/// The place of the thing with this ordinal among `count`, or of the nearest that there is.
fn place(ordinal: usize, count: usize) -> usize {
    ordinal.min(count).saturating_sub(1)
}

/// The visit that belongs to the iteration `followed`, or else that iteration. Where the state is in
/// none of its Maps, any visit will do.
fn follow<'t>(
    trace: &'t Trace<'t>,
    visits: &[&'t Visit<'t>],
    followed: Option<FrameId>,
) -> (Option<&'t Visit<'t>>, Option<Iteration<'t>>) {
    let around = |visit: &Visit| trace.around(visit.iteration);
    let Some(first) = visits.first() else { return (None, None) };
    let holds_state = |item: &Iteration| around(first).any(|it| it.map.state == item.map.state);
    let Some(item) = trace.around(followed).find(holds_state) else {
        // The one that gave the state its colour.
        let colour = trace.marks().outcome(first.state);
        return (visits.iter().copied().rfind(|visit| Some(visit.outcome) == colour), None);
    };
    let own = visits.iter().copied().filter(|visit| around(visit).any(|it| it.id == item.id));
    let visit = own.max_by_key(|visit| visit.outcome);
    (visit, visit.is_none().then_some(item))
}

impl Address<'_> {
    /// The same page with this very visit selected.
    pub(super) fn at_visit(&self, visit: &Visit) -> Self {
        self.selecting(visit.state).without(&["iteration"]).with("visit", visit.ordinal)
    }
}
