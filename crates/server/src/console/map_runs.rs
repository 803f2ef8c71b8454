//! The page of a Map Run, and its form.

use dandori_catalog::questions::readable_count;
use dandori_console::{link, map_run};
use dandori_engine::{ExecutionDetail, ExecutionSummary, MapRunSettings, Scope, Status};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::executions::{FEW_ROWS, TRACED, latest};
use super::extract::{Fields, Who};
use super::recovery::filtered;
use super::reply::{self, Problem, Reply};
use crate::App;

/// How many of the latest children tell the present pace.
const PACE_SAMPLE: usize = 50;
/// How many children are read at a time, since a database may be some way off.
const READ_AT_ONCE: usize = 4;

pub(super) async fn show(
    app: App,
    Who(viewer): Who,
    Fields(query): Fields<map_run::Query>,
) -> Reply {
    let run = app.engine.map_run(&query.arn).await?;
    let scope = || Scope::MapRun(query.arn.clone());
    let (mut failed, mut recent, mut history) = (Vec::new(), Vec::new(), Vec::new());
    for (status, count) in
        [(Status::Failed, run.executions.failed), (Status::TimedOut, run.executions.timed_out)]
    {
        if count > 0 && query.filter.status.is_none() {
            failed.extend(latest(&app, scope(), Some(status), FEW_ROWS).await?.items);
        }
    }
    if run.status == Status::Running {
        recent = latest(&app, scope(), Some(Status::Succeeded), PACE_SAMPLE).await?.items;
    }
    if run.redriven.is_some() || !matches!(run.status, Status::Running | Status::Succeeded) {
        history = app.engine.history(&run.execution_arn, TRACED).await?.events;
    }
    let listing = filtered(&app, scope(), &query.filter).await?;
    let answers = map_run::Answers {
        parent: app.engine.outcome(&run.execution_arn).await?,
        failed: in_full(&app, &failed).await?,
        listed: in_full(&app, &listing.items).await?,
        run,
        history,
        recent,
        listing,
    };
    reply::show(reply::aside(move || map_run::page(viewer, &query, &answers)).await?)
}

async fn in_full(
    app: &App,
    children: &[ExecutionSummary],
) -> Result<Vec<ExecutionDetail>, Problem> {
    let reads = Vec::from_iter(children.iter().map(|child| app.engine.outcome(&child.arn)));
    Ok(stream::iter(reads).buffered(READ_AT_ONCE).try_collect().await?)
}

#[derive(Deserialize)]
pub(super) struct ConcurrencyForm {
    arn: String,
    concurrency: u32,
}

pub(super) async fn set_concurrency(app: App, Fields(form): Fields<ConcurrencyForm>) -> Reply {
    if form.concurrency > map_run::MAX_CONCURRENCY {
        let most = readable_count(map_run::MAX_CONCURRENCY.into());
        return Err(Problem::invalid(format!("A Map Run has at most {most} children at once.")));
    }
    let settings =
        MapRunSettings { max_concurrency: Some(form.concurrency), ..MapRunSettings::default() };
    app.engine.update_map_run(&form.arn, settings).await?;
    reply::done(&link::map_run(&form.arn), "The concurrency is changed.")
}
