//! Which parts of a definition no case reached.

use std::collections::HashSet;

use dandori_asl::{Definition, Kind};
use dandori_interpreter::Detail;
use serde::Serialize;

use super::Run;

/// How much of a definition the cases reached.
#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    pub states: Tally,
    /// A `Default` counts as one.
    pub choice_rules: Tally,
    pub catchers: Tally,
}

/// The parts of one kind.
#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub total: usize,
    /// A description of each that was not reached.
    pub missed: Vec<String>,
}

impl Tally {
    fn count(&mut self, reached: bool, describe: impl FnOnce() -> String) {
        self.total += 1;
        self.missed.extend((!reached).then(describe));
    }
}

impl Coverage {
    /// What these runs of the definition reached between them.
    pub fn of<'a>(definition: &Definition, runs: impl Iterator<Item = &'a Run>) -> Self {
        let (mut entered, mut left) = (HashSet::new(), HashSet::new());
        for event in runs.flat_map(Run::all_events) {
            match &event.detail {
                Detail::StateEntered { name, .. } => _ = entered.insert(name),
                Detail::StateExited { name, route, .. } => {
                    left.insert((name, route.map(|it| it as usize)));
                }
                _ => {}
            }
        }
        let mut coverage = Self::default();
        for state in definition.states() {
            let name = &state.name;
            let took = |route| left.contains(&(name, route));
            coverage.states.count(entered.contains(name), || format!("state {name:?}"));
            if let Kind::Choice(choice) = &state.kind {
                for (index, rule) in choice.rules.iter().enumerate() {
                    let describe = || format!("rule {} of {name:?}: {}", index + 1, rule.condition);
                    coverage.choice_rules.count(took(Some(index)), describe);
                }
                if choice.default.is_some() {
                    coverage.choice_rules.count(took(None), || format!("Default of {name:?}"));
                }
            }
            for (index, catcher) in state.catch.iter().enumerate() {
                let describe = || {
                    format!(
                        "catcher {} of {name:?}: {}",
                        index + 1,
                        catcher.error_equals.join(", ")
                    )
                };
                coverage.catchers.count(took(Some(index)), describe);
            }
        }
        coverage
    }

    /// Each kind of part, with its name.
    pub fn tallies(&self) -> [(&'static str, &Tally); 3] {
        [
            ("states", &self.states),
            ("Choice rules", &self.choice_rules),
            ("catchers", &self.catchers),
        ]
    }

    /// Whether nothing was missed.
    pub fn is_complete(&self) -> bool {
        self.tallies().iter().all(|(_, tally)| tally.missed.is_empty())
    }
}
