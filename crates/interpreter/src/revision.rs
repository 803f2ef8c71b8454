//! Whether an execution that ended without success could go on under another definition.

use dandori_asl::{Definition, Flow, Kind, MapMode, State};

use crate::Frame;
use crate::frame::Phase;
use crate::tree::Tree;

/// A change of an execution's definition, between its end and its redrive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revised {
    /// The engine's keys for the two definitions.
    pub from: String,
    pub to: String,
    /// The Map Runs that are not taken up again. Their states begin anew.
    pub dropped_runs: Vec<String>,
}

/// An execution's frames, between the definition that made them and another.
pub(crate) struct Comparison<'a> {
    pub tree: &'a Tree,
    pub old: &'a Definition,
    pub new: &'a Definition,
    pub processor_of: Option<&'a str>,
}

impl Comparison<'_> {
    /// Says why the outermost state that no longer fits does not.
    pub(crate) fn check(&self) -> Result<(), String> {
        let mut frames = Vec::from_iter(self.tree.frames());
        frames.retain(|frame| !matches!(frame.phase, Phase::Done));
        frames.sort_by_key(|frame| (frame.parent.map(|it| it.frame), &frame.state));
        for frame in frames {
            if let Some(change) = self.misfit(frame) {
                return Err(format!("the state '{}' {change}", frame.state));
            }
        }
        Ok(())
    }

    /// A state with nothing under way inside it is entered anew, so it may change in any way.
    fn misfit(&self, frame: &Frame) -> Option<&'static str> {
        let Some(state) = self.new.find(&frame.state) else { return Some("is gone") };
        if let (Phase::Forked(_), Some(old)) = (&frame.phase, self.old.find(&frame.state))
            && let Some(change) = self.change_of_shape(old, state)
        {
            return Some(change);
        }
        let is_in_place = self.flow_of(frame).is_some_and(|flow| flow.states.contains(&state.id));
        (!is_in_place).then_some("has moved into or out of a branch or a Map")
    }

    /// The part of the new definition that a frame would run.
    fn flow_of(&self, frame: &Frame) -> Option<&Flow> {
        let (outer, index) = match (frame.parent, self.processor_of) {
            (Some(parent), _) => (&*self.tree.get(parent.frame)?.state, parent.index),
            (None, Some(map)) => (map, 0),
            (None, None) => return Some(&self.new.root),
        };
        match &self.new.find(outer)?.kind {
            Kind::Map(map) => Some(&map.processor),
            Kind::Parallel(parallel) => parallel.branches.get(index as usize),
            _ => None,
        }
    }

    /// The branches and iterations that succeeded keep their outputs, each in its place.
    fn change_of_shape(&self, old: &State, new: &State) -> Option<&'static str> {
        match (&old.kind, &new.kind) {
            (Kind::Map(_), Kind::Map(map)) if matches!(map.mode, MapMode::Inline) => None,
            (Kind::Map(_), _) => Some("is no longer an inline Map"),
            (_, Kind::Parallel(_)) if old.flows().len() != new.flows().len() => {
                Some("has another number of branches")
            }
            (_, Kind::Parallel(_)) => {
                let has_moved = |(before, after): (&Flow, &Flow)| {
                    let first = self.new.find(&self.old[before.start].name);
                    first.is_some_and(|it| {
                        it.parent == Some(new.id) && !after.states.contains(&it.id)
                    })
                };
                let is_reordered = old.flows().iter().zip(new.flows()).any(has_moved);
                is_reordered.then_some("has its branches in another order")
            }
            _ => Some("is no longer a Parallel state"),
        }
    }
}
