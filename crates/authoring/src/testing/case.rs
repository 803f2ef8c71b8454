//! The format of a case file.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use dandori_asl::source::from_yaml;
use dandori_asl::{Definition, Kind, State, closest, parse_timestamp};
use dandori_engine::Status;
use indexmap::IndexMap;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A case file.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// Relative to the case file; by default the definition of the same name beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    /// Which state machine of a template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// Values for placeholders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<String, String>,
    /// A Step Functions Local mock file, relative to the case file.
    #[serde(skip_serializing)]
    pub mock_config: Option<String>,
    /// For the states that a case does not mock itself.
    #[serde(default, deserialize_with = "even_blank", skip_serializing)]
    pub mocks: Mocks,
    pub cases: Vec<Case>,
}

/// Responses by state.
pub type Mocks = IndexMap<String, Responses>;

/// One execution and what is expected of it.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// A Map state, one of whose children runs in place of the whole machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_of: Option<String>,
    #[serde(default, deserialize_with = "even_null")]
    pub input: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_name: Option<String>,
    #[serde(default, skip_serializing)]
    pub seed: u64,
    /// The test case of the mock file that answers the states not mocked here.
    #[serde(skip_serializing)]
    pub test_case: Option<String>,
    #[serde(default, deserialize_with = "even_blank", skip_serializing_if = "Mocks::is_empty")]
    pub mocks: Mocks,
    #[serde(default, deserialize_with = "even_blank")]
    pub expect: Expectation,
    /// How long a call takes if its mock does not say.
    #[serde(skip)]
    pub task_time: Duration,
}

/// A state's responses in order, written as a list or as one alone.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Responses(pub Vec<Response>);

/// What a mock answers with: exactly one of `result`, `throw`, `timeout` and `items`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Response {
    /// Applies only to calls whose input includes this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Value>,
    #[serde(
        rename = "return",
        default,
        deserialize_with = "even_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throw: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(default, skip_serializing)]
    pub timeout: bool,
    /// What a Map's `ItemReader` reads.
    #[serde(skip_serializing)]
    pub items: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<NonZeroU32>,
    /// How much virtual time the call takes, such as `1m 30s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// What must be true of an execution. Whatever is left out is not checked, bar the status.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    /// `ANY` accepts every status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing)]
    pub output_includes: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Part of the cause.
    #[serde(skip_serializing)]
    pub cause: Option<String>,
    /// The top-level states, in the order they are entered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Vec<String>>,
    /// How often states at any depth are entered.
    #[serde(default, skip_serializing)]
    pub visits: IndexMap<String, usize>,
    /// For each call of a state, part of its input.
    #[serde(default, skip_serializing)]
    pub calls: IndexMap<String, Vec<Value>>,
    /// The virtual time taken, such as `1h 30s`.
    #[serde(skip_serializing)]
    pub elapsed: Option<String>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// A key with nothing under it, as when all its lines are commented out.
fn even_blank<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// By hand because an untagged enum would lose the line of a mistake.
impl<'de> Deserialize<'de> for Responses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<Response>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a response such as {return: …}, or a list of them")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Ok(vec![Response::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        deserializer.deserialize_any(OneOrMany).map(Self)
    }
}

impl Suite {
    /// Reads a case file, giving each case the shared mocks.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut suite: Self = from_yaml(text)?;
        if suite.cases.is_empty() {
            return Err("it has no cases".into());
        }
        let mut names = HashSet::new();
        for case in &mut suite.cases {
            if !names.insert(case.name.clone()) {
                return Err(format!("two cases are named {:?}", case.name));
            }
            for (state, responses) in &suite.mocks {
                case.mocks.entry(state.clone()).or_insert_with(|| responses.clone());
            }
        }
        Ok(suite)
    }
}

impl Case {
    /// Refuses a case that cannot mean what its author intended, such as one with a misspelt state.
    pub(super) fn validate(&self, definition: &Definition) -> Result<(), String> {
        let expect = &self.expect;
        for name in expect.visits.keys().chain(expect.calls.keys()) {
            find(definition, name)?;
        }
        if let Some(name) = &self.child_of
            && !matches!(find(definition, name)?.kind, Kind::Map(_))
        {
            return Err(format!("child_of must name a Map state, which {name:?} is not"));
        }
        for (name, responses) in &self.mocks {
            let state = find(definition, name)?;
            let is_call = matches!(state.kind, Kind::Task(_)) || responses.replace_map_run(state);
            let problem = responses.0.iter().find_map(|response| response.problem(state, is_call));
            problem.map_or(Ok(()), |problem| Err(format!("the mock of {name:?} {problem}")))?;
        }
        let is_status =
            |text: &&String| Status::parse(text).is_some() || text.eq_ignore_ascii_case("ANY");
        if let Some(status) = expect.status.as_ref().filter(|text| !is_status(text)) {
            return Err(format!(
                "status {status:?} is none of SUCCEEDED, FAILED, TIMED_OUT and ANY"
            ));
        }
        if let Some(Err(error)) = expect.elapsed.as_deref().map(humantime::parse_duration) {
            return Err(format!("elapsed is not a duration such as \"1h 30s\": {error}"));
        }
        if self.start_time.as_deref().is_some_and(|time| parse_timestamp(time).is_none()) {
            return Err("start_time is not a timestamp such as 2030-01-31T08:00:00Z".into());
        }
        Ok(())
    }
}

fn find<'a>(definition: &'a Definition, name: &str) -> Result<&'a State, String> {
    definition.find(name).ok_or_else(|| {
        let meant = closest(name, definition.states().iter().map(|state| &*state.name));
        let hint = meant.map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        format!("the definition has no state {name:?}{hint}")
    })
}

impl Response {
    fn problem(&self, state: &State, is_call: bool) -> Option<&'static str> {
        let answers =
            [self.result.is_some(), self.throw.is_some(), self.timeout, self.items.is_some()];
        Some(match &state.kind {
            _ if answers.iter().filter(|&&given| given).count() != 1 => {
                "needs exactly one of return, throw, timeout and items"
            }
            _ if self.cause.is_some() && self.throw.is_none() => "has a cause but no throw",
            _ if self.after.as_deref().is_some_and(|it| humantime::parse_duration(it).is_err()) => {
                "has an after that is not a duration such as \"1m 30s\""
            }
            _ if is_call && self.items.is_none() => return None,
            _ if is_call => {
                "has items, which only a Map's ItemReader takes, and never beside return or after"
            }
            Kind::Map(map) if map.item_reader.is_none() => {
                "is of no use: mock the tasks inside an inline Map"
            }
            Kind::Map(_) if self.timeout => "must have items, return or throw",
            Kind::Map(_) => return None,
            _ => "is of no use: only a Task or a Distributed Map can be mocked",
        })
    }
}
