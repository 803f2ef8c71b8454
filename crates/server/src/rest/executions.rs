//! Executions of every type.

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use dandori_asl::Failure;
use dandori_engine::{HistoryQuery, Under};
use serde_json::Value;
use utoipa::OpenApi;

use super::extract::page_size;
use super::views::{
    Changed, EventRange, Execution, Executions, Filter, History, Redrive, Stop, Wait,
};
use super::{Answer, Body, Error, Query};
use crate::App;

#[derive(OpenApi)]
#[openapi(paths(list_executions, show_execution, history, definition, stop, redrive))]
pub struct Doc;

pub fn router() -> Router {
    Router::new()
        .route("/executions", get(list_executions))
        .route("/executions/{arn}", get(show_execution))
        .route("/executions/{arn}/history", get(history))
        .route("/executions/{arn}/definition", get(definition))
        .route("/executions/{arn}/stop", post(stop))
        .route("/executions/{arn}/redrive", post(redrive))
}

/// List executions, newest first
#[utoipa::path(get, path = "/executions", tag = "executions", params(Filter),
    responses((status = 200, body = Executions), (status = "default", body = Error)))]
async fn list_executions(app: App, Query(filter): Query<Filter>) -> Answer<Executions> {
    let filter = Filter { limit: page_size(filter.limit)?, ..filter };
    let query = filter.query(&app, app.engine.now()).await?;
    let page = app.engine.executions(query).await?;
    Ok(Json(Executions {
        executions: page.items.into_iter().map(Into::into).collect(),
        next: page.next,
    }))
}

/// Show an execution, at once or when it has ended
#[utoipa::path(get, path = "/executions/{arn}", tag = "executions", params(("arn" = String, Path), Wait),
    responses((status = 200, body = Execution), (status = "default", body = Error)))]
async fn show_execution(
    app: App,
    Path(arn): Path<String>,
    Query(Wait { wait }): Query<Wait>,
) -> Answer<Execution> {
    Ok(Json(app.engine.wait_at_most(&arn, wait.unwrap_or_default().0).await?.into()))
}

/// Read an execution's events
#[utoipa::path(get, path = "/executions/{arn}/history", tag = "executions",
    params(("arn" = String, Path), EventRange),
    responses((status = 200, body = History), (status = "default", body = Error)))]
async fn history(
    app: App,
    Path(arn): Path<String>,
    Query(range): Query<EventRange>,
) -> Answer<History> {
    let reverse = range.reverse.unwrap_or(false);
    let query = HistoryQuery { after: range.after, reverse, limit: page_size(range.limit)? };
    let history = app.engine.history_page(&arn, query).await?;
    Ok(Json(History {
        status: history.summary.status.as_str().to_owned(),
        events: history.events.iter().map(|event| event.to_aws(true)).collect(),
        more: history.more,
    }))
}

/// Show the definition that an execution runs
#[utoipa::path(get, path = "/executions/{arn}/definition", tag = "executions", params(("arn" = String, Path)),
    responses((status = 200, body = Value), (status = "default", body = Error)))]
async fn definition(app: App, Path(arn): Path<String>) -> Answer<Value> {
    let revision = app.engine.revision(&app.engine.describe(&arn).await?.revision).await?;
    serde_json::from_str(&revision.definition).map(Json).map_err(Error::invalid)
}

/// Stop an execution
#[utoipa::path(post, path = "/executions/{arn}/stop", tag = "executions",
    params(("arn" = String, Path)), request_body = Stop,
    responses((status = 200, body = Changed), (status = "default", body = Error)))]
async fn stop(app: App, Path(arn): Path<String>, Body(why): Body<Stop>) -> Answer<Changed> {
    let at = app.engine.stop(&arn, Failure { error: why.error, cause: why.cause }).await?;
    Ok(Json(Changed { arn, at: at.to_datetime() }))
}

/// Resume an unsuccessful execution from where it ended
#[utoipa::path(post, path = "/executions/{arn}/redrive", tag = "executions",
    params(("arn" = String, Path)), request_body = Option<Redrive>,
    responses((status = 200, body = Changed), (status = "default", body = Error)))]
async fn redrive(
    app: App,
    Path(arn): Path<String>,
    Body(how): Body<Option<Redrive>>,
) -> Answer<Changed> {
    let under = Under::current_if(how.unwrap_or_default().current_definition);
    let at = app.engine.redrive_under(&arn, under).await?;
    Ok(Json(Changed { arn, at: at.to_datetime() }))
}
