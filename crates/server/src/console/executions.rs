//! The pages of executions and Map Runs, and their forms.

use dandori_asl::{Failure, Payload};
use dandori_catalog::questions::{readable_count, readable_size};
use dandori_console::listing::{self, Filter, Listing};
use dandori_console::{execution, link, map_run};
use dandori_engine::{ExecutionQuery, HistoryQuery, MapRunSettings, PageRequest, Scope, Status};
use dandori_interpreter::Timestamp;
use serde::Deserialize;

use super::extract::{Fields, Who};
use super::reply::{self, Problem, Reply};
use crate::App;
use crate::rest::graph::definition_of;

const PAGE_ROWS: usize = 50;
/// How many children, or failed children, a page shows without being asked for them.
const FEW_ROWS: usize = 10;
/// More than AWS allows. Only relaxed limits make a longer history, of which the picture shows the start.
const TRACED: HistoryQuery = HistoryQuery { after: None, reverse: false, limit: Some(30_000) };

pub(super) async fn list(
    app: App,
    Who(viewer): Who,
    Fields(query): Fields<listing::Query>,
) -> Reply {
    let scope = query.parent.clone().map_or(Scope::All, Scope::ChildrenOf);
    reply::show(listing::executions(viewer, &query, &filtered(&app, scope, &query.filter).await?))
}

/// The newest few executions in `scope`.
pub(super) async fn latest(
    app: &App,
    scope: Scope,
    status: Option<Status>,
    rows: usize,
) -> Result<Listing, Problem> {
    let page = PageRequest { size: Some(rows), cursor: None };
    Ok(app
        .engine
        .executions(ExecutionQuery { scope, status, page, ..ExecutionQuery::default() })
        .await?)
}

/// The page of executions in `scope` that `filter` asks for.
pub(super) async fn filtered(app: &App, scope: Scope, filter: &Filter) -> Result<Listing, Problem> {
    let now = app.engine.now().to_datetime();
    let status = |text: &String| {
        Status::parse(text).ok_or_else(|| Problem::invalid(format!("{text:?} is not a status")))
    };
    let query = ExecutionQuery {
        scope,
        status: filter.status.as_ref().map(status).transpose()?,
        name_prefix: filter.name.as_ref().map(|name| name.trim().to_owned()),
        since: filter
            .since
            .and_then(|since| since.start(now))
            .map(|time| Timestamp(time.timestamp_millis())),
        until: filter
            .until
            .and_then(|until| until.end(now))
            .map(|time| Timestamp(time.timestamp_millis())),
        page: PageRequest { size: Some(PAGE_ROWS), cursor: filter.cursor.clone() },
        ..ExecutionQuery::default()
    };
    Ok(app.engine.executions(query).await?)
}

pub(super) async fn show(
    app: App,
    Who(viewer): Who,
    Fields(query): Fields<execution::Query>,
) -> Reply {
    let (engine, arn) = (&app.engine, query.arn.as_str());
    // Read first: if it says that the execution is over, and so ends live updates, the rest is final too.
    let detail = engine.describe(arn).await?;
    let (after, limit) = (query.offset.map(|id| id as u64), Some(execution::EVENT_ROWS));
    let listed = if query.events {
        engine.history(arn, HistoryQuery { after, reverse: false, limit }).await?.events
    } else {
        Vec::new()
    };
    let history = engine.history(arn, TRACED).await?;
    let map_runs = engine.map_runs(arn).await?;
    let answers = execution::Answers {
        definition: definition_of(engine, &detail).await?,
        open_tasks: engine.open_tasks(arn).await?,
        logs: if query.state.is_some() { engine.task_logs(arn).await? } else { Vec::new() },
        children: latest(&app, Scope::ChildrenOf(arn.to_owned()), None, FEW_ROWS).await?,
        detail,
        history,
        listed,
        map_runs,
    };
    reply::show(reply::aside(move || execution::page(viewer, &query, &answers)).await?)
}

/// Every form on an execution's page.
#[derive(Deserialize)]
pub(super) struct Form {
    arn: String,
    error: Option<String>,
    cause: Option<String>,
    #[serde(default)]
    token: String,
    output: Option<String>,
    #[serde(default)]
    fail: bool,
}

pub(super) async fn stop(app: App, Fields(Form { arn, error, cause, .. }): Fields<Form>) -> Reply {
    app.engine.stop(&arn, Failure { error, cause }).await?;
    reply::go_to(&link::execution(&arn))
}

pub(super) async fn redrive(app: App, Fields(Form { arn, .. }): Fields<Form>) -> Reply {
    app.engine.redrive(&arn, None).await?;
    reply::go_to(&link::execution(&arn))
}

pub(super) async fn answer(app: App, Fields(form): Fields<Form>) -> Reply {
    let Form { arn, error, cause, token, output, fail } = form;
    let result =
        if fail { Err(Failure { error, cause }) } else { Ok(payload(&app, "output", output)?) };
    app.engine.complete_task(&token, result).await?;
    reply::go_to(&link::execution(&arn))
}

/// The JSON in a form's field; `{}` if it was left blank.
pub(super) fn payload(app: &App, field: &str, text: Option<String>) -> Result<Payload, Problem> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
        return Ok(Payload::empty());
    };
    if text.len() > app.payload_limit() {
        let limit = readable_size(app.payload_limit() as u64);
        return Err(Problem::invalid(format!("The {field} is over the limit of {limit}.")));
    }
    Payload::parse(text)
        .map_err(|error| Problem::invalid(format!("The {field} is not valid JSON: {error}")))
}

pub(super) async fn map_run(
    app: App,
    Who(viewer): Who,
    Fields(query): Fields<map_run::Query>,
) -> Reply {
    let run = app.engine.map_run(&query.arn).await?;
    let scope = || Scope::MapRun(query.arn.clone());
    let mut failed = Vec::new();
    for (status, count) in
        [(Status::Failed, run.executions.failed), (Status::TimedOut, run.executions.timed_out)]
    {
        if count > 0 && query.filter.status.is_none() {
            for child in latest(&app, scope(), Some(status), FEW_ROWS).await?.items {
                failed.push(app.engine.describe(&child.arn).await?);
            }
        }
    }
    let children = filtered(&app, scope(), &query.filter).await?;
    let history = match run.redriven {
        Some(_) => app.engine.history(&run.execution_arn, TRACED).await?.events,
        None => Vec::new(),
    };
    reply::show(map_run::page(viewer, &query, &run, &history, &failed, &children))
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
    reply::go_to(&link::map_run(&form.arn))
}
