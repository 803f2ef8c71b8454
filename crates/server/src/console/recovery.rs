//! The pages that find executions, and the forms that stop or redrive them.

use axum::Router;
use axum::http::Method;
use axum::routing::{get, post};
use dandori_asl::Failure;
use dandori_console::listing::{self, Listing};
use dandori_console::recovery::{self, Action, Bulk};
use dandori_console::{Page, Viewer, link};
use dandori_engine::{ExecutionQuery, Remedy, Scope, Under};
use dandori_interpreter::Timestamp;
use serde::Deserialize;

use super::extract::{Fields, Who, filled};
use super::reply::{self, Problem, Reply};
use crate::App;
use crate::rest::recovery::treat;
use crate::rest::views::{Filter, Moment};

const PAGE_ROWS: usize = 50;

pub(super) fn router() -> Router {
    Router::new()
        .route(link::EXECUTIONS, get(list))
        .route(link::FAILURES, get(failures))
        .route(link::STOP_ALL, get(stop_all).post(stop_all))
        .route(link::REDRIVE_ALL, get(redrive_all).post(redrive_all))
        .route(link::REVISE, post(revise))
        .route(link::REDRIVE_ITEMS, post(redrive_items))
}

/// What was typed, as REST's filter.
fn read(typed: &listing::Filter) -> Result<Filter, Problem> {
    let moment = |label: &str, text: &Option<String>| {
        let parsed = text.as_deref().map(str::parse::<Moment>).transpose();
        parsed.map_err(|why| Problem::invalid(format!("{label}: {why}")))
    };
    Ok(Filter {
        search: filled(&typed.search).map(str::to_owned),
        name: filled(&typed.name).map(str::to_owned),
        status: typed.status.clone(),
        state: typed.state.clone(),
        error: typed.error.clone(),
        since: moment("Started since", &typed.since)?,
        until: moment("Started until", &typed.until)?,
        ended_since: moment("Ended since", &typed.ended_since)?,
        cursor: typed.cursor.clone(),
        ..Filter::default()
    })
}

fn read_with_owner(query: &listing::Query) -> Result<Filter, Problem> {
    let (parent, map_run) = (query.parent.clone(), query.map_run.clone());
    Ok(Filter {
        machine: filled(&query.machine).map(str::to_owned),
        parent,
        map_run,
        ..read(&query.filter)?
    })
}

async fn one_page(app: &App, filter: Filter) -> Result<ExecutionQuery, Problem> {
    Ok(Filter { limit: Some(PAGE_ROWS), ..filter }.query(app, app.engine.now()).await?)
}

/// The page of executions in `scope` that `filter` asks for.
pub(super) async fn filtered(
    app: &App,
    scope: Scope,
    filter: &listing::Filter,
) -> Result<Listing, Problem> {
    let query = ExecutionQuery { scope, ..one_page(app, read(filter)?).await? };
    Ok(app.engine.executions(query).await?)
}

async fn list(app: App, Who(viewer): Who, Fields(query): Fields<listing::Query>) -> Reply {
    let page = async {
        let found = app.engine.executions(one_page(&app, read_with_owner(&query)?).await?).await?;
        Ok(listing::executions(viewer, &query, &found))
    };
    with_filters(link::EXECUTIONS, &query, page.await)
}

async fn failures(app: App, Who(viewer): Who, Fields(query): Fields<listing::Query>) -> Reply {
    let page = async {
        let groups = app.engine.failures(one_page(&app, read_with_owner(&query)?).await?).await?;
        Ok(recovery::failures(viewer, &query, &groups))
    };
    with_filters(link::FAILURES, &query, page.await)
}

fn with_filters(path: &str, query: &listing::Query, page: Result<Page, Problem>) -> Reply {
    match page {
        Ok(page) => reply::show(page),
        Err(problem) => Ok(problem.within(|message| listing::refused(path, query, message))),
    }
}

async fn stop_all(
    app: App,
    Who(viewer): Who,
    method: Method,
    Fields(request): Fields<Bulk>,
) -> Reply {
    bulk(&app, viewer, &method, Action::Stop, request).await
}

async fn redrive_all(
    app: App,
    Who(viewer): Who,
    method: Method,
    Fields(request): Fields<Bulk>,
) -> Reply {
    bulk(&app, viewer, &method, Action::Redrive, request).await
}

async fn bulk(
    app: &App,
    viewer: Viewer,
    method: &Method,
    action: Action,
    mut request: Bulk,
) -> Reply {
    // Following a link only ever counts.
    request.as_of.take_if(|_| method.is_safe());
    let remedy = match action {
        Action::Stop => Remedy::Stop(Failure {
            error: request.stop_error.clone(),
            cause: request.cause.clone(),
        }),
        Action::Redrive => Remedy::Redrive(Under::current_if(request.current_definition)),
    };
    let filter = Filter { limit: request.limit, ..read_with_owner(&request.of)? };
    let tally = treat(app, filter, remedy, request.as_of.map(Timestamp)).await?;
    reply::show(recovery::bulk(viewer, action, &request, &tally))
}

#[derive(Deserialize)]
struct Form {
    arn: String,
    #[serde(default)]
    current_definition: bool,
}

async fn revise(app: App, Fields(form): Fields<Form>) -> Reply {
    app.engine.redrive_under(&form.arn, Under::Current).await?;
    reply::go_to(&link::execution(&form.arn))
}

async fn redrive_items(app: App, Fields(form): Fields<Form>) -> Reply {
    app.engine.redrive_failures(&form.arn, Under::current_if(form.current_definition)).await?;
    reply::go_to(&link::map_run(&form.arn))
}
