//! Measures an execution from saved histories, and says what they leave open.
//!
//! A Distributed Map's children have histories of their own, and their parent's does not even say
//! how many there were. What is given is used, and the rest is estimated.

use std::time::Duration;

use dandori_asl::{Definition, Kind, Map, State};
use indexmap::IndexSet;

use super::estimate::{Estimator, child_count, has_fixed_size};
use super::{Assumptions, Children, Usage};
use crate::history::{History, MapRun, Step};

struct Survey<'a> {
    estimator: Estimator<'a>,
    notes: IndexSet<String>,
}

impl Usage {
    /// The usage of the execution with this `history`, and a note on each guess. The `children`
    /// stand for all those of their Map state.
    pub fn of_recording(
        definition: &Definition,
        history: &History,
        children: &[History],
        assume: Assumptions,
    ) -> Result<(Self, Vec<String>), String> {
        let samples = children.iter().map(|child| Some((child.child_of(definition)?, child)));
        let samples: Vec<_> = samples
            .collect::<Option<_>>()
            .ok_or("each history after the first must be that of a Distributed Map's child")?;
        let mut survey =
            Survey { estimator: Estimator { definition, assume }, notes: IndexSet::new() };
        let usage = survey.execution(history, &samples)?;
        Ok((usage, survey.notes.into_iter().collect()))
    }
}

impl Survey<'_> {
    fn execution(
        &mut self,
        history: &History,
        samples: &[(&State, &History)],
    ) -> Result<Usage, String> {
        let definition = self.estimator.definition;
        if history.steps.last().and_then(Step::ending).is_none() {
            self.notes.insert("no more than is recorded, though an execution had not ended".into());
        }
        let mut usage = Usage::of_history(history);
        for run in history.map_runs() {
            let name = &run.started.state;
            let Some(Kind::Map(map)) = definition.find(name).map(|state| &state.kind) else {
                return Err(format!("the history runs a Map {name:?}, which the definition lacks"));
            };
            let count = self.count(&run, map);
            let (own, others): (Vec<_>, Vec<_>) =
                samples.iter().partition(|(state, _)| *state.name == **name);
            let measured = own.iter().map(|(_, child)| self.execution(child, &others));
            let mut kinds = measured.collect::<Result<Vec<_>, _>>()?;
            self.notes.insert(if kinds.is_empty() {
                kinds.push(self.estimator.flow(&map.processor));
                format!(
                    "each child of {name:?} takes the costliest way to success, with no retries and {:?} a task (--task-time); add children's histories with more --history",
                    Duration::from_secs_f64(self.estimator.assume.task_seconds)
                )
            } else {
                format!("the children of {name:?} are like the {} given", kinds.len())
            });
            let share = count / kinds.len() as f64;
            usage
                .children
                .extend(kinds.into_iter().map(|it| Children::new(definition, name, share, it)));
        }
        Ok(usage)
    }

    /// How many children a Map Run started.
    fn count(&mut self, run: &MapRun, map: &Map) -> f64 {
        let name = &run.started.state;
        let result = run.result(self.estimator.definition).filter(|_| map.result_writer.is_none());
        if let Some(outputs) = result.as_ref().and_then(|result| result.as_array()) {
            return outputs.len() as f64;
        }
        let items =
            if map.item_reader.is_some() { self.estimator.assume.items } else { run.length };
        let count = child_count(map, items);
        let doubt = if map.item_reader.is_some() {
            Some(format!(
                "the history does not say how many items it read, so {items} are assumed (--items)"
            ))
        } else if map.item_batcher.as_ref().is_some_and(|it| !has_fixed_size(it)) {
            Some("the history does not say how its items were batched".to_owned())
        } else {
            run.output.is_none().then(|| "it may have ended before it started them all".to_owned())
        };
        self.notes.extend(doubt.map(|doubt| format!("{count} children of {name:?}: {doubt}")));
        count
    }
}
