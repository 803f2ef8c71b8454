//! Compares a run with a case's expectations.

use std::time::Duration;

use dandori_engine::Status;
use dandori_interpreter::{Detail, Event};
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::matching::fits;
use super::{Expectation, Run};

/// How long a diff may search for the smallest change.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

/// One way in which a run was not as expected.
#[derive(Debug, Serialize)]
pub struct Mismatch {
    /// One line.
    pub summary: String,
    /// A diff or an explanation; may be empty.
    pub detail: String,
}

impl Mismatch {
    /// One with no detail.
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), detail: String::new() }
    }

    fn diff(what: &str, expected: &str, actual: &str) -> Self {
        let (expected, actual) = (format!("{expected}\n"), format!("{actual}\n"));
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&expected, &actual);
        let unified = diff.unified_diff().to_string();
        let lines =
            unified.lines().skip(1).map(|line| if line.starts_with("@@") { "…" } else { line });
        Self {
            summary: format!("{what} differs (- expected, + actual)"),
            detail: lines.collect::<Vec<_>>().join("\n"),
        }
    }
}

/// Every expectation that the run did not meet.
pub fn check(expect: &Expectation, run: &Run) -> Vec<Mismatch> {
    if let Some((state, input)) = &run.unanswered {
        let summary = format!("no mock answers this call of {state:?}");
        return vec![Mismatch { summary, detail: format!("{:#}", input.value()) }];
    }
    let checks =
        [status, output, failure, path, elapsed].into_iter().filter_map(|check| check(expect, run));
    let visits = expect.visits.iter().filter_map(|(state, &expected)| {
        let actual = run.all_events().filter(|event| entered(event) == Some(state)).count();
        (actual != expected).then(|| {
            Mismatch::new(format!("visits of {state:?}: expected {expected}, got {actual}"))
        })
    });
    let calls = expect.calls.iter().filter_map(|(state, expected)| {
        let actual =
            run.calls.get(state).into_iter().flatten().map(|input| input.value().clone()).collect();
        compare(&format!("the list of calls of {state:?}"), &expected.clone().into(), &actual, true)
    });
    checks.chain(visits).chain(calls).collect()
}

fn entered(event: &Event) -> Option<&str> {
    event.state_name().filter(|_| matches!(event.detail, Detail::StateEntered { .. }))
}

fn status(expect: &Expectation, run: &Run) -> Option<Mismatch> {
    let expected = match &expect.status {
        Some(status) => Status::parse(status)?,
        None if expect.error.is_some() || expect.cause.is_some() => Status::Failed,
        None => Status::Succeeded,
    };
    let actual = run.execution.summary.status;
    let state = run.events.iter().rev().find_map(entered).unwrap_or_default();
    (actual != expected).then(|| Mismatch {
        summary: format!(
            "expected {}, got {} after entering {state:?}",
            expected.as_str(),
            actual.as_str()
        ),
        detail: run.execution.failure.as_ref().map(ToString::to_string).unwrap_or_default(),
    })
}

fn output(expect: &Expectation, run: &Run) -> Option<Mismatch> {
    let Some(actual) = &run.execution.output else {
        let is_expected = expect.output.is_some() || expect.output_includes.is_some();
        return is_expected.then(|| Mismatch::new("expected an output, but there is none"));
    };
    let compare = |expected: &Option<Value>, partial| {
        compare("the output", expected.as_ref()?, actual.value(), partial)
    };
    compare(&expect.output, false).or_else(|| compare(&expect.output_includes, true))
}

fn failure(expect: &Expectation, run: &Run) -> Option<Mismatch> {
    let actual = run.execution.failure.clone().unwrap_or_default();
    let (error, cause) = (actual.error.unwrap_or_default(), actual.cause.unwrap_or_default());
    let summary = match (&expect.error, &expect.cause) {
        (Some(expected), _) if *expected != error => {
            format!("expected the error {expected:?}, got {error:?}")
        }
        (_, Some(part)) if !cause.contains(part) => format!("the cause does not contain {part:?}"),
        _ => return None,
    };
    Some(Mismatch { summary, detail: cause })
}

fn path(expect: &Expectation, run: &Run) -> Option<Mismatch> {
    let expected = expect.path.as_ref()?;
    let actual: Vec<&str> =
        run.events.iter().filter(|event| event.frame == 0).filter_map(entered).collect();
    (actual != *expected)
        .then(|| Mismatch::diff("the path", &expected.join("\n"), &actual.join("\n")))
}

fn elapsed(expect: &Expectation, run: &Run) -> Option<Mismatch> {
    let expected = expect.elapsed.as_ref()?;
    let summary = &run.execution.summary;
    let actual = Duration::from_millis(summary.stopped?.0.abs_diff(summary.started.0));
    (humantime::parse_duration(expected) != Ok(actual)).then(|| {
        Mismatch::new(format!(
            "elapsed: expected {expected}, got {}",
            humantime::format_duration(actual)
        ))
    })
}

fn compare(what: &str, expected: &Value, actual: &Value, partial: bool) -> Option<Mismatch> {
    (!fits(actual, expected, partial)).then(|| {
        let actual = align(actual, expected, partial);
        Mismatch::diff(what, &format!("{expected:#}"), &format!("{actual:#}"))
    })
}

/// `actual` in the order and spelling of `expected`, so that a diff shows only real differences.
fn align(actual: &Value, expected: &Value, partial: bool) -> Value {
    match (actual, expected) {
        _ if fits(actual, expected, partial) => expected.clone(),
        (Value::Object(actual), Value::Object(expected)) => {
            let shared = expected
                .iter()
                .filter_map(|(key, it)| Some((key.clone(), align(actual.get(key)?, it, partial))));
            // Where a field is missing, the others help to show why.
            let show_others = !partial || expected.keys().any(|key| !actual.contains_key(key));
            let others =
                actual.iter().filter(|(key, _)| show_others && !expected.contains_key(*key));
            shared.chain(others.map(|(key, value)| (key.clone(), value.clone()))).collect()
        }
        (Value::Array(actual), Value::Array(expected)) => {
            let item = |(index, it): (usize, &Value)| {
                expected.get(index).map_or_else(|| it.clone(), |e| align(it, e, partial))
            };
            actual.iter().enumerate().map(item).collect()
        }
        _ => actual.clone(),
    }
}
