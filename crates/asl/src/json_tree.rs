//! JSON text as a tree, which keeps what `serde_json` does not: positions and repeated keys.

use std::collections::HashSet;

use jsonc_parser::ast::Value;
use jsonc_parser::{CollectOptions, ParseOptions};

use crate::Diagnostic;
use crate::place::Place;

/// For text that `serde_json` has accepted, so that the parser's leniency does not matter.
pub(crate) fn tree(text: &str) -> Option<Value<'_>> {
    jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
        .ok()?
        .value
}

/// The states that have the name of an earlier one in the same `States`, which they would replace.
pub(crate) fn repeated_states(text: &str) -> Vec<Diagnostic> {
    let mut repeats = Vec::new();
    let mut pending = Vec::from_iter(tree(text).map(|root| (Place::default(), root)));
    while let Some((place, flow)) = pending.pop() {
        let Value::Object(mut flow) = flow else { continue };
        let mut names = HashSet::new();
        for state in flow.take_object("States").into_iter().flat_map(|states| states.properties) {
            let name = state.name.into_string();
            let place = place.key("States").key(&name);
            if let Value::Object(mut state) = state.value {
                for key in ["ItemProcessor", "Iterator"] {
                    pending.extend(
                        state.take_object(key).map(|it| (place.key(key), Value::Object(it))),
                    );
                }
                let branches = state.take_array("Branches").into_iter().flat_map(|it| it.elements);
                pending.extend(
                    branches
                        .enumerate()
                        .map(|(index, it)| (place.key("Branches").index(index), it)),
                );
            }
            repeats
                .extend(names.replace(name).map(|name| Diagnostic::duplicate_state(&place, &name)));
        }
    }
    repeats
}
