//! Turns a recorded execution into a case.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::time::Duration;

use dandori_asl::Definition;
use dandori_engine::Status;
use dandori_interpreter::Timestamp;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Case, Expectation, Mocks, Response, Responses, Suite};
use crate::history::{History, Step};

/// One attempt of a Task state.
struct Attempt {
    input: Value,
    response: Response,
    is_in_map: bool,
}

/// The text of a case file in which each task answers as it did in the history, and as slowly, up
/// to the execution's first ending. `suite` names the `definition` that the case is for.
pub fn replay(
    mut history: History,
    suite: Suite,
    definition: Option<&Definition>,
) -> Result<String, String> {
    if let Some(end) = history.steps.iter().position(|step| step.ending().is_some()) {
        history.steps.truncate(end + 1);
    }
    let steps = &history.steps;
    let (first, last) = steps.first().zip(steps.last()).ok_or("it has no events")?;
    let input = first
        .json("input")
        .ok_or("it has no execution data; leave out --no-include-execution-data")?;

    // A call that was cut short must outlast the replay too, or it would decide the outcome.
    let unfinished = Response {
        throw: Some("States.Runtime".to_owned()),
        cause: Some(
            "This call had not ended in the recorded execution; give it a result.".to_owned(),
        ),
        after: duration(last.seconds - first.seconds + 1.0),
        ..Response::default()
    };
    let outputs: Vec<Value> = steps
        .iter()
        .filter(|it| it.attempt_stage().is_some() || it.kind == "MapStateExited")
        .filter_map(|it| it.json("output"))
        .collect();
    let mut known = HashSet::new();
    outputs.iter().chain([&input]).for_each(|value| collect_strings(value, &mut known));
    let mut mocks: Mocks = attempts(&history, &unfinished)
        .into_iter()
        .map(|(state, attempts)| (state, responses(attempts, &known)))
        .collect();
    let mut notes = vec!["The expectations are what happened; change them to what should have."];
    for run in history.map_runs() {
        let result = definition.map_or(run.output.clone(), |definition| run.result(definition));
        notes.push(
            "A Distributed Map is mocked whole. Each child has its own history, which replays too.",
        );
        if run.output.is_some() && (result.is_none() || definition.is_none()) {
            notes.push(
                "A history has a Map's output and not its result, so check what that mock returns.",
            );
        }
        let response = run.ended.map_or_else(
            || unfinished.clone(),
            |ended| Response {
                after: duration((ended.seconds - run.started.seconds).max(0.001)),
                ..answer(ended, || result.unwrap_or(json!([])))
            },
        );
        mocks.entry(run.started.state.clone()).or_default().0.push(response);
    }

    let status = last.ending().filter(|&status| status != Status::Aborted);
    let expect = Expectation {
        status: Some(status.map_or("ANY", Status::as_str).to_owned()),
        output: last.json("output").filter(|_| status == Some(Status::Succeeded)),
        error: last.failure().error.filter(|_| status == Some(Status::Failed)),
        path: status.map(|_| top_level_path(steps)),
        ..Expectation::default()
    };
    let case = Case {
        name: "replay".to_owned(),
        child_of: definition.and_then(|it| Some(history.child_of(it)?.name.to_string())),
        input: Some(input),
        start_time: Some(Timestamp((first.seconds * 1000.0).round() as i64).to_string()),
        mocks,
        expect,
        ..Case::default()
    };
    let notes: String =
        IndexSet::<_>::from_iter(notes).iter().map(|note| format!("# {note}\n")).collect();
    let cases = serde_saphyr::to_string(&Suite { cases: vec![case], ..suite });
    Ok(notes + &cases.map_err(|error| error.to_string())?)
}

/// As `after` takes it, unless it is no time at all.
fn duration(seconds: f64) -> Option<String> {
    let duration = Duration::from_millis((seconds * 1000.0).round() as u64);
    (!duration.is_zero()).then(|| humantime::format_duration(duration).to_string())
}

/// The response that ends a call as this event did.
fn answer(ended: &Step, result: impl FnOnce() -> Value) -> Response {
    if ended.kind.ends_with("Succeeded") {
        return Response { result: Some(result()), ..Response::default() };
    }
    let failure = ended.failure();
    Response {
        throw: Some(failure.error.unwrap_or_default()),
        cause: failure.cause,
        ..Response::default()
    }
}

fn top_level_path(steps: &[Step]) -> Vec<String> {
    let (mut path, mut open) = (Vec::new(), None);
    for step in steps {
        if step.is_entry() && open.is_none() {
            path.push(step.state.clone());
            open = Some(&step.state);
        } else if step.kind.ends_with("StateExited") && open == Some(&step.state) {
            open = None;
        }
    }
    path
}

/// Each state's attempts, in the order they were scheduled.
fn attempts(history: &History, unfinished: &Response) -> IndexMap<String, Vec<Attempt>> {
    let is_scheduling =
        |step: &&Step| matches!(step.attempt_stage(), Some("Scheduled" | "ScheduleFailed"));
    let mut scheduled: IndexMap<*const Step, (&Step, Attempt)> = IndexMap::new();
    let mut open_maps = 0_usize;
    for step in &history.steps {
        match step.kind.as_str() {
            "MapStateEntered" => open_maps += 1,
            "MapStateExited" => open_maps = open_maps.saturating_sub(1),
            _ => {}
        }
        if is_scheduling(&step) {
            let input = step.json("parameters").or(step.json("input")).unwrap_or_default();
            let attempt = Attempt { input, response: unfinished.clone(), is_in_map: open_maps > 0 };
            scheduled.insert(step, (step, attempt));
        }
        let stage = step.attempt_stage().unwrap_or_default();
        if (stage.ends_with("Failed") || matches!(stage, "Succeeded" | "TimedOut"))
            && let Some(origin) = [step].into_iter().chain(history.before(step)).find(is_scheduling)
            && let Some((_, attempt)) = scheduled.get_mut(&std::ptr::from_ref(origin))
        {
            // A mock sends no heartbeats and waits for no worker, so it must answer within the limits.
            let limits = ["timeoutInSeconds", "heartbeatInSeconds"].into_iter();
            let limits = limits
                .filter_map(|key| origin.details[key].as_f64())
                .filter(|_| stage != "TimedOut");
            let seconds =
                limits.map(|limit| limit - 0.001).fold(step.seconds - origin.seconds, f64::min);
            let response = answer(step, || step.json("output").unwrap_or_default());
            attempt.response = Response { after: duration(seconds), ..response };
        }
    }
    let mut by_state: IndexMap<String, Vec<Attempt>> = IndexMap::new();
    for (step, attempt) in scheduled.into_values() {
        by_state.entry(step.state.clone()).or_default().push(attempt);
    }
    by_state
}

/// Iterations can call in another order on replay, so each is recognized by its input.
fn responses(attempts: Vec<Attempt>, known: &HashSet<&str>) -> Responses {
    let inputs: Vec<&Value> =
        attempts.iter().filter(|it| it.is_in_map).map(|it| &it.input).collect();
    let mut marks = distinguishing(&inputs, known).into_iter();
    let mut responses: Vec<Response> = Vec::new();
    for attempt in &attempts {
        let when = if attempt.is_in_map { marks.next().flatten() } else { None };
        let response = Response { when, ..attempt.response.clone() };
        match responses.last_mut() {
            Some(last) if *last == (Response { times: last.times, ..response.clone() }) => {
                last.times = last.times.unwrap_or(NonZeroU32::MIN).checked_add(1);
            }
            _ => responses.push(response),
        }
    }
    Responses(responses)
}

/// For each value, the parts in which the values differ. A string counts only if it came from the
/// execution's input or a task's result: a UUID, token or time would differ again on replay.
fn distinguishing(values: &[&Value], known: &HashSet<&str>) -> Vec<Option<Value>> {
    let mut marks = vec![None; values.len()];
    if values.iter().all(|value| *value == values[0]) {
        return marks;
    }
    let Some(first) =
        values[0].as_object().filter(|_| values.iter().all(|value| value.is_object()))
    else {
        let repeats = |value: &Value| {
            let mut strings = HashSet::new();
            collect_strings(value, &mut strings);
            strings.is_subset(known)
        };
        return values.iter().map(|&value| repeats(value).then(|| value.clone())).collect();
    };
    for key in first.keys() {
        let Some(fields) = values.iter().map(|value| value.get(key)).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        for (mark, part) in marks.iter_mut().zip(distinguishing(&fields, known)) {
            if let Some(part) = part {
                mark.get_or_insert(Value::Null)[key] = part;
            }
        }
    }
    marks
}

fn collect_strings<'a>(value: &'a Value, strings: &mut HashSet<&'a str>) {
    match value {
        Value::String(text) => _ = strings.insert(text),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, strings)),
        _ => {}
    }
}
