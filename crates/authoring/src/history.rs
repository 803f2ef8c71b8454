//! Execution histories in AWS's JSON, whether AWS or Dandori recorded them.

use std::collections::HashMap;

use chrono::DateTime;
use dandori_asl::{Definition, Failure, PathFilter, Payload, ResultPath, State};
use dandori_engine::Status;
use dandori_interpreter::{Detail, Event};
use indexmap::IndexMap;
use serde_json::{Value, json};

/// An execution's events, oldest first, each with the state that it belongs to.
#[derive(Debug)]
pub struct History {
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub kind: String,
    /// Since the Unix epoch.
    pub seconds: f64,
    /// The position of the event that this one follows from.
    pub previous: Option<usize>,
    /// The state that was entered last on the way to this event.
    pub state: String,
    pub details: Value,
    /// The size of the input or output that it carries.
    pub payload_bytes: usize,
}

/// One run of a Distributed Map, as its parent saw it.
pub(crate) struct MapRun<'a> {
    pub started: &'a Step,
    /// Its items; zero if an `ItemReader` supplied them.
    pub length: f64,
    /// The event of its success or failure.
    pub ended: Option<&'a Step>,
    /// The state's output, if the run succeeded.
    pub output: Option<Value>,
}

impl History {
    /// Reads the output of `aws stepfunctions get-execution-history`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut document: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is not JSON (use --output json): {error}"))?;
        if document["nextToken"].is_string() || document["NextToken"].is_string() {
            return Err(
                "it is only one page of the history; leave out --max-items and --no-paginate"
                    .into(),
            );
        }
        match document.get_mut("events").map(Value::take).unwrap_or(document) {
            Value::Array(events) => Self::new(events),
            _ => {
                Err("it has no \"events\", so it is not the output of get-execution-history".into())
            }
        }
    }

    /// Takes a whole history's events, in any order.
    pub fn new(mut events: Vec<Value>) -> Result<Self, String> {
        events.sort_by_key(|event| event["id"].as_u64());
        let mut positions = HashMap::new();
        let mut steps: Vec<Step> = Vec::with_capacity(events.len());
        for mut event in events {
            let (Some(id), Some(kind), Some(seconds)) = (
                event["id"].as_u64(),
                event["type"].as_str().map(str::to_owned),
                seconds(&event["timestamp"]),
            ) else {
                return Err(format!(
                    "an event lacks its id, type or timestamp: {:.200}",
                    event.to_string()
                ));
            };
            let previous =
                event["previousEventId"].as_u64().and_then(|id| positions.get(&id).copied());
            let mut fields = event.as_object_mut().into_iter().flatten();
            let details = fields
                .find(|(key, _)| key.ends_with("Details"))
                .map(|(_, it)| it.take())
                .unwrap_or_default();
            let inherited = previous.map(|position: usize| steps[position].state.as_str());
            let state = details["name"].as_str().or(inherited).unwrap_or_default().to_owned();
            positions.insert(id, steps.len());
            let payload_bytes =
                details["input"].as_str().or(details["output"].as_str()).map_or(0, str::len);
            steps.push(Step { kind, seconds, previous, state, details, payload_bytes });
        }
        match steps.first() {
            Some(first) if first.kind == "ExecutionStarted" => Ok(Self { steps }),
            _ => Err("it does not begin with ExecutionStarted".into()),
        }
    }

    /// One of Dandori's own histories without most of the events' details, which are costly to render.
    pub(crate) fn outline(events: &[Event]) -> Self {
        let mut steps: Vec<Step> = Vec::with_capacity(events.len());
        for event in events {
            let previous =
                events[..steps.len()].binary_search_by_key(&event.previous_id, |it| it.id).ok();
            let inherited = previous.map(|position| steps[position].state.as_str());
            steps.push(Step {
                kind: event.type_name(),
                seconds: event.at.0 as f64 / 1000.0,
                previous,
                state: event.state_name().or(inherited).unwrap_or_default().to_owned(),
                details: match event.detail {
                    Detail::Iteration { index, .. } => json!({ "index": index }),
                    _ => Value::Null,
                },
                payload_bytes: event.payload().map_or(0, Payload::size),
            });
        }
        Self { steps }
    }

    /// The Map state whose child this execution is, going by the state that it began in.
    pub(crate) fn child_of<'d>(&self, definition: &'d Definition) -> Option<&'d State> {
        let first = self.steps.iter().find(|step| step.is_entry())?;
        Some(&definition[definition.find(&first.state)?.parent?])
    }

    /// The Map Runs, in the order they started.
    pub(crate) fn map_runs(&self) -> Vec<MapRun<'_>> {
        // By the position of their first events, and for each state the one that succeeded last.
        let (mut runs, mut succeeded) = (IndexMap::new(), HashMap::new());
        for (position, step) in self.steps.iter().enumerate() {
            match step.kind.as_str() {
                "MapRunStarted" => {
                    let length =
                        self.before(step).next().and_then(|it| it.details["length"].as_f64());
                    let length = length.unwrap_or(0.0);
                    runs.insert(
                        position,
                        MapRun { started: step, length, ended: None, output: None },
                    );
                }
                "MapRunSucceeded" | "MapRunFailed" => {
                    let Some(run) = step.previous.and_then(|it| runs.get_mut(&it)) else {
                        continue;
                    };
                    run.ended = Some(step);
                    succeeded.insert(
                        &step.state,
                        step.previous.filter(|_| step.kind == "MapRunSucceeded"),
                    );
                }
                // Which event this one points back to varies on AWS.
                "MapStateExited" => {
                    if let Some(run) =
                        succeeded.remove(&step.state).and_then(|it| runs.get_mut(&it?))
                    {
                        run.output = Some(step.json("output").unwrap_or_default());
                    }
                }
                _ => {}
            }
        }
        runs.into_values().collect()
    }

    /// The events that `step` follows from, nearest first.
    pub(crate) fn before<'a>(&'a self, step: &Step) -> impl Iterator<Item = &'a Step> {
        let previous = |step: &Step| step.previous.map(|position| &self.steps[position]);
        std::iter::successors(previous(step), move |step| previous(step))
    }
}

impl MapRun<'_> {
    /// What the run gave its state, if that can be told from the state's output.
    pub fn result(&self, definition: &Definition) -> Option<Value> {
        let state = definition.find(&self.started.state)?;
        let is_unchanged = state.result_selector.is_none()
            && matches!(state.output_path, PathFilter::Whole)
            && state.output.as_ref().is_none_or(|output| output.is_result());
        let output = self.output.clone().filter(|_| is_unchanged)?;
        match &state.result_path {
            ResultPath::Replace => Some(output),
            ResultPath::At(path) => path.take_from(output),
            ResultPath::Discard => None,
        }
    }
}

/// The API gives seconds; the AWS CLI prints a date.
fn seconds(timestamp: &Value) -> Option<f64> {
    let date = || DateTime::parse_from_str(timestamp.as_str()?, "%+").ok();
    timestamp.as_f64().or_else(|| Some(date()?.timestamp_millis() as f64 / 1000.0))
}

impl Step {
    pub fn is_entry(&self) -> bool {
        self.kind.ends_with("StateEntered")
    }

    /// How the execution ended, if this event ends it.
    pub fn ending(&self) -> Option<Status> {
        match self.kind.strip_prefix("Execution")? {
            "TimedOut" => Some(Status::TimedOut),
            word => Status::parse(word),
        }
    }

    /// What follows `Task`, `LambdaFunction` or `Activity`, in an event of an attempt.
    pub fn attempt_stage(&self) -> Option<&str> {
        let stage = ["Task", "LambdaFunction", "Activity"]
            .iter()
            .find_map(|family| self.kind.strip_prefix(family));
        stage.filter(|stage| !stage.starts_with("State"))
    }

    /// A field of the details that holds JSON text.
    pub fn json(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.details[key].as_str()?).ok()
    }

    pub fn failure(&self) -> Failure {
        let text = |key: &str| self.details[key].as_str().map(str::to_owned);
        Failure { error: text("error"), cause: text("cause") }
    }
}
