//! Failures in groups, and stops and redrives by a filter.

use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::{DateTime, Utc};
use dandori_asl::Failure;
use dandori_engine::{Bulk, Remedy, Under};
use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{OpenApi, ToSchema};

use super::extract::page_size;
use super::views::Filter;
use super::{Answer, Body, Error, Query};
use crate::App;

#[derive(OpenApi)]
#[openapi(paths(list_failures, stop_executions, redrive_executions))]
pub(super) struct Doc;

pub(super) fn router() -> Router {
    Router::new()
        .route("/failures", get(list_failures))
        .route("/executions/stop", post(stop_executions))
        .route("/executions/redrive", post(redrive_executions))
}

/// Failures in groups, largest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Failures {
    pub groups: Vec<FailureGroup>,
    /// How many executions there are in all groups, also in those that the limit left out.
    pub total: u64,
    /// Whether the limit left some out.
    pub more: bool,
}

/// The executions of one machine that ended alike.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FailureGroup {
    pub machine: String,
    /// `(none)` if there was none. A filter takes this and `error` as they are.
    pub state: String,
    pub error: String,
    pub status: String,
    pub count: u64,
    /// When the latest of them ended, unless they are a Map Run's children.
    pub last: Option<DateTime<Utc>>,
}

/// Running executions to stop.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StopExecutions {
    pub filter: Filter,
    /// Without this, they are only counted. Send it back from the count's answer to stop them.
    pub as_of: Option<DateTime<Utc>>,
    pub error: Option<String>,
    pub cause: Option<String>,
}

/// Executions to redrive: those that failed or timed out, unless the filter names a status.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RedriveExecutions {
    pub filter: Filter,
    /// Without this, they are only counted. Send it back from the count's answer to redrive them.
    pub as_of: Option<DateTime<Utc>>,
    /// Go on under each machine's current definition, where the states that they stand in still fit.
    #[serde(default)]
    pub current_definition: bool,
}

/// What a stop or a redrive by a filter did, or would do.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ExecutionTally)]
pub struct Tally {
    /// False if they were only counted.
    pub done: bool,
    pub count: u64,
    /// What started, ended or was redriven later is left out, which makes a repeat safe.
    pub as_of: DateTime<Utc>,
    pub skipped: Vec<Skipped>,
}

/// Executions that pass the filter, and are left as they are for the same reason.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    pub reason: String,
    pub count: u64,
    /// The ARN of one of them.
    pub example: String,
}

/// Count failed and timed-out executions by machine, state and error
#[utoipa::path(get, path = "/failures", tag = "executions", params(Filter),
    responses((status = 200, body = Failures), (status = "default", body = Error)))]
async fn list_failures(app: App, Query(filter): Query<Filter>) -> Answer<Failures> {
    let limit = page_size(filter.limit)?.unwrap_or(usize::MAX);
    let found = app.engine.failures(unpaged(filter)?.query(&app, app.engine.now()).await?).await?;
    let (total, more) = (found.iter().map(|group| group.count).sum(), found.len() > limit);
    let groups = found.into_iter().take(limit).map(|group| FailureGroup {
        machine: group.machine,
        state: group.state,
        error: group.error,
        status: group.status.as_str().to_owned(),
        count: group.count,
        last: group.last.map(Timestamp::to_datetime),
    });
    Ok(Json(Failures { groups: groups.collect(), total, more }))
}

/// Count, and then stop, the running executions that pass a filter
#[utoipa::path(post, path = "/executions/stop", tag = "executions", request_body = StopExecutions,
    responses((status = 200, body = Tally), (status = "default", body = Error)))]
async fn stop_executions(app: App, Body(request): Body<StopExecutions>) -> Answer<Tally> {
    let StopExecutions { filter, as_of, error, cause } = request;
    tally(&app, filter, Remedy::Stop(Failure { error, cause }), as_of).await
}

/// Count, and then redrive, the unsuccessful executions that pass a filter
#[utoipa::path(post, path = "/executions/redrive", tag = "executions", request_body = RedriveExecutions,
    responses((status = 200, body = Tally), (status = "default", body = Error)))]
async fn redrive_executions(app: App, Body(request): Body<RedriveExecutions>) -> Answer<Tally> {
    let RedriveExecutions { filter, as_of, current_definition } = request;
    tally(&app, filter, Remedy::Redrive(Under::current_if(current_definition)), as_of).await
}

async fn tally(
    app: &App,
    filter: Filter,
    remedy: Remedy,
    as_of: Option<DateTime<Utc>>,
) -> Answer<Tally> {
    let as_of = as_of.map(|time| Timestamp(time.timestamp_millis()));
    let tally = treat(app, filter, remedy, as_of).await?;
    let skipped = tally.skipped.into_iter();
    Ok(Json(Tally {
        done: as_of.is_some(),
        count: tally.count,
        as_of: tally.as_of.to_datetime(),
        skipped: skipped
            .map(|it| Skipped { reason: it.reason, count: it.count, example: it.example })
            .collect(),
    }))
}

/// Counts the executions that pass a filter or, with the `as_of` of a count, acts on them.
pub(crate) async fn treat(
    app: &App,
    filter: Filter,
    remedy: Remedy,
    as_of: Option<Timestamp>,
) -> Result<dandori_engine::Tally, Error> {
    let limit = filter.limit.map(|limit| limit as u64);
    // A span such as `2h` must mean the same in the action as it did in the count.
    let query = unpaged(filter)?.query(app, as_of.unwrap_or_else(|| app.engine.now())).await?;
    Ok(app.engine.bulk(Bulk { query, remedy, limit, as_of }).await?)
}

fn unpaged(filter: Filter) -> Result<Filter, Error> {
    match filter.cursor {
        Some(_) => Err(Error::invalid("only a listing takes a cursor")),
        None => Ok(filter),
    }
}
