//! Operations on Map Runs.

use dandori_engine::registry::Arn;
use dandori_engine::{Counts, Error, MapRunSettings};
use serde::Deserialize;
use serde_json::{Value, json};

use super::check::{ARN, Check, LONG_ARN, PAGE_TOKEN, Paging};
use super::wire::{done, seconds, sparse};
use super::{Answer, executions};
use crate::App;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    map_run_arn: Option<String>,
    max_concurrency: Option<i64>,
    tolerated_failure_count: Option<i64>,
    tolerated_failure_percentage: Option<f64>,
}

pub async fn describe(app: &App, request: Request) -> Answer {
    let arn = Check::only("mapRunArn", request.map_run_arn, LONG_ARN)?;
    Arn::parse(&arn, &["mapRun"])?;
    let run = app.engine.map_run(&arn).await?;
    sparse(json!({
        "mapRunArn": run.arn,
        "executionArn": run.execution_arn,
        "status": run.status.as_str(),
        "startDate": seconds(run.started),
        "stopDate": run.stopped.map(seconds),
        "maxConcurrency": run.settings.max_concurrency.unwrap_or(0),
        "toleratedFailurePercentage": run.settings.tolerated_failure_percentage.unwrap_or(0.0),
        "toleratedFailureCount": run.settings.tolerated_failure_count.unwrap_or(0),
        "itemCounts": counts(run.items),
        "executionCounts": counts(run.executions),
        "redriveCount": run.redrive_count,
        "redriveDate": run.redriven.map(seconds),
    }))
}

fn counts(counts: Counts) -> Value {
    json!({
        "pending": counts.pending,
        "running": counts.running,
        "succeeded": counts.succeeded,
        "failed": counts.failed,
        "timedOut": counts.timed_out,
        "aborted": counts.aborted,
        "total": counts.total(),
        "resultsWritten": counts.results_written,
        "failuresNotRedrivable": 0,
        "pendingRedrive": counts.pending_redrive,
    })
}

pub async fn update(app: &App, request: Request) -> Answer {
    let mut check = Check::default();
    let arn = check.required("mapRunArn", request.map_run_arn, LONG_ARN);
    let concurrency = check.number("maxConcurrency", request.max_concurrency, 0..=i32::MAX.into());
    let count =
        check.number("toleratedFailureCount", request.tolerated_failure_count, 0..=i64::MAX);
    let percentage = request.tolerated_failure_percentage;
    let settings = MapRunSettings {
        max_concurrency: concurrency.and_then(|number| number.try_into().ok()),
        tolerated_failure_count: count.and_then(|number| number.try_into().ok()),
        tolerated_failure_percentage: check.number(
            "toleratedFailurePercentage",
            percentage,
            0.0..=100.0,
        ),
    };
    check.finish()?;
    Arn::parse(&arn, &["mapRun"])?;
    app.engine.update_map_run(&arn, settings).await?;
    done()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    execution_arn: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

/// The token is the number of runs already listed, which holds since runs are only ever appended.
pub async fn list(app: &App, request: List) -> Answer {
    let mut check = Check::default();
    let arn = check.required("executionArn", request.execution_arn, ARN);
    let page = check.page(request.paging, PAGE_TOKEN);
    check.finish()?;
    let seen = page.cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>());
    let (seen, size) = (seen.map_err(|_| Error::invalid_token())?, page.size.unwrap_or(100));
    let runs = app.engine.map_runs(executions::visible(&arn)?).await?;
    let next = (runs.len().saturating_sub(seen) > size).then(|| (seen + size).to_string());
    let items = runs.into_iter().skip(seen).take(size).map(|run| {
        json!({
            "executionArn": run.execution_arn,
            "mapRunArn": run.arn,
            "stateMachineArn": run.machine_arn,
            "startDate": seconds(run.started),
            "stopDate": run.stopped.map(seconds),
        })
    });
    sparse(json!({"mapRuns": items.collect::<Vec<_>>(), "nextToken": next}))
}
