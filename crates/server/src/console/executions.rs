//! An execution's page, and its forms.

use dandori_asl::{Failure, Payload};
use dandori_authoring::graph::Trace;
use dandori_catalog::questions::readable_size;
use dandori_console::execution::{self, Focus};
use dandori_console::link;
use dandori_console::listing::Listing;
use dandori_engine::{ExecutionQuery, HistoryQuery, PageRequest, Scope, Status};
use serde::Deserialize;

use super::extract::{Fields, Who};
use super::reply::{self, Problem, Reply};
use crate::App;
use crate::rest::graph::definition_of;

/// How many children, or failed children, a page shows without being asked for them.
pub(super) const FEW_ROWS: usize = 10;
/// More than AWS allows. Only relaxed limits make a longer history, of which the picture shows the start.
pub(super) const TRACED: HistoryQuery =
    HistoryQuery { after: None, reverse: false, limit: Some(30_000) };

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
    let machine = engine.machine(execution::machine_arn(&detail)).await;
    let answers = execution::Answers {
        definition_text: engine.revision(&detail.revision).await?.definition,
        is_current: machine.is_ok_and(|found| found.machine.revision == detail.revision),
        definition: definition_of(engine, &detail).await?,
        audit: engine.audit_of(arn).await?.0,
        open_tasks: engine.open_tasks(arn).await?,
        children: latest(&app, Scope::ChildrenOf(arn.to_owned()), None, FEW_ROWS).await?,
        detail,
        history,
        listed,
        map_runs,
    };
    // This route has a thread to itself, as all that read a history do.
    let trace = Trace::of(&answers.history.events);
    let focus = Focus::new(&query, &trace);
    let log = match focus.attempt() {
        Some(attempt) => engine.task_log(arn, attempt).await?,
        None => None,
    };
    reply::show(execution::page(viewer, &query, &answers, &trace, &focus, log.as_ref()))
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
    /// The Map Run whose page the form was on.
    map_run: Option<String>,
}

pub(super) async fn stop(app: App, Fields(Form { arn, error, cause, .. }): Fields<Form>) -> Reply {
    app.engine.stop(&arn, Failure { error, cause }).await?;
    reply::go_to(&link::execution(&arn))
}

pub(super) async fn redrive(app: App, Fields(Form { arn, map_run, .. }): Fields<Form>) -> Reply {
    app.engine.redrive(&arn, None).await?;
    reply::go_to(&map_run.map_or_else(|| link::execution(&arn), |run| link::map_run(&run)))
}

pub(super) async fn answer(app: App, Fields(form): Fields<Form>) -> Reply {
    let Form { arn, error, cause, token, output, fail, .. } = form;
    let result =
        if fail { Err(Failure { error, cause }) } else { Ok(payload(&app, "output", output)?) };
    app.engine.complete_task(&token, result).await?;
    reply::done(&link::execution(&arn), if fail { "Failure sent." } else { "Success sent." })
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
