//! The definition that a case runs, which may be part of the subject's or have stand-ins for Maps.

use std::sync::Arc;

use dandori_asl::{Definition, ExecutionType, Kind, MapMode, State};
use serde_json::Value;

use super::{Case, Responses};
use crate::graph::{find_state, processor};

/// The fields that mean the same in a Map and in the Task that stands in for it.
#[rustfmt::skip]
const SHARED_FIELDS: [&str; 11] = [
    "QueryLanguage", "InputPath", "ResultSelector", "ResultPath", "OutputPath", "Output", "Assign", "Retry", "Catch",
    "Next", "End",
];

impl Responses {
    /// Whether they answer for a Distributed Map's whole run, rather than for its `ItemReader`.
    pub(super) fn replace_map_run(&self, state: &State) -> bool {
        matches!(&state.kind, Kind::Map(map) if map.mode != MapMode::Inline
            && (map.item_reader.is_none() || self.0.iter().any(|it| it.result.is_some() || it.after.is_some())))
    }
}

impl Case {
    /// The Distributed Maps that are mocked whole, and so start no children.
    pub fn mocked_map_runs(&self, definition: &Definition) -> Vec<&str> {
        let mocked = self.mocks.iter().filter(|(name, responses)| {
            definition.find(name).is_some_and(|state| responses.replace_map_run(state))
        });
        mocked.map(|(name, _)| name.as_str()).collect()
    }
}

/// The text of the machine to deploy, and whether it is Express.
pub(super) fn machine(subject: &Subject, case: &Case) -> serde_json::Result<(String, bool)> {
    let mocked = case.mocked_map_runs(&subject.definition);
    if mocked.is_empty() && case.child_of.is_none() {
        return Ok((subject.text.clone(), subject.express));
    }
    let (mut machine, mut express) = (serde_json::from_str(&subject.text)?, subject.express);
    if let Some(name) = &case.child_of {
        let inner = find_state(&machine, name).map_or(&Value::Null, processor);
        let fields = [(inner, "StartAt"), (inner, "States"), (&machine, "QueryLanguage")];
        let fields =
            fields.into_iter().filter_map(|(from, key)| Some((key, from.get(key)?.clone())));
        machine = fields.collect();
        express = matches!(subject.definition.find(name).map(|state| &state.kind),
            Some(Kind::Map(map)) if map.mode == MapMode::Distributed(ExecutionType::Express));
    }
    put_stand_ins(&mut machine, &mocked);
    Ok((machine.to_string(), express))
}

fn put_stand_ins(scope: &mut Value, mocked: &[&str]) {
    for (name, state) in
        scope.get_mut("States").and_then(Value::as_object_mut).into_iter().flatten()
    {
        let Some(fields) = state.as_object_mut() else { continue };
        if mocked.contains(&name.as_str()) {
            fields.retain(|key, _| SHARED_FIELDS.contains(&key.as_str()));
            fields.insert("Type".into(), "Task".into());
            fields.insert(
                "Resource".into(),
                "arn:aws:lambda:us-east-1:123456789012:function:map".into(),
            );
        }
        for (key, value) in fields {
            match (key.as_str(), value) {
                ("ItemProcessor" | "Iterator", inner) => put_stand_ins(inner, mocked),
                ("Branches", Value::Array(branches)) => {
                    branches.iter_mut().for_each(|branch| put_stand_ins(branch, mocked));
                }
                _ => {}
            }
        }
    }
}

/// The state machine under test.
pub struct Subject {
    pub name: String,
    /// Its definition as JSON.
    pub text: String,
    pub express: bool,
    pub definition: Arc<Definition>,
}
