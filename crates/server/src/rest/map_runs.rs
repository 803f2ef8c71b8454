//! Map Runs.

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::{DateTime, Utc};
use dandori_engine::{Counts, MapRunDetail, MapRunSettings, Under};
use serde::{Deserialize, Serialize};
use utoipa::{OpenApi, ToSchema};

use super::{Answer, Body, Error};
use crate::App;

#[derive(OpenApi)]
#[openapi(paths(list_map_runs, show_map_run, update_map_run, redrive_failures))]
pub(super) struct Doc;

pub(super) fn router() -> Router {
    Router::new()
        .route("/executions/{arn}/map-runs", get(list_map_runs))
        .route("/map-runs/redrive", post(redrive_failures))
        .route("/map-runs/{*arn}", get(show_map_run).patch(update_map_run))
}

/// A Distributed Map state's run over its items.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct MapRun {
    pub arn: String,
    pub execution_arn: String,
    pub state: String,
    pub status: String,
    pub started: DateTime<Utc>,
    pub stopped: Option<DateTime<Utc>>,
    #[serde(flatten)]
    limits: MapLimits,
    #[schema(value_type = std::collections::HashMap<String, u64>)]
    pub items: Counts,
    #[schema(value_type = std::collections::HashMap<String, u64>)]
    pub executions: Counts,
    /// Whether every item has been read, so that the counts add up to the total.
    pub read_all: bool,
    pub redrive_count: u32,
    /// Whether it has tolerated failures that can be run again now.
    pub can_redrive_failures: bool,
}

/// What can be changed while it runs.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MapLimits {
    max_concurrency: Option<u32>,
    tolerated_failure_count: Option<u64>,
    tolerated_failure_percentage: Option<f64>,
}

/// An execution's Map Runs, oldest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct MapRuns {
    pub map_runs: Vec<MapRun>,
}

/// A Map Run whose tolerated failures are to run again.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RedriveFailures {
    pub arn: String,
    /// Under the machine's current definition, if the states that they stand in still fit.
    #[serde(default)]
    pub current_definition: bool,
}

impl From<MapRunDetail> for MapRun {
    fn from(run: MapRunDetail) -> Self {
        let MapRunSettings {
            max_concurrency,
            tolerated_failure_count,
            tolerated_failure_percentage,
        } = run.settings;
        Self {
            arn: run.arn,
            execution_arn: run.execution_arn,
            state: run.state,
            status: run.status.as_str().to_owned(),
            started: run.started.to_datetime(),
            stopped: run.stopped.map(|time| time.to_datetime()),
            limits: MapLimits {
                max_concurrency,
                tolerated_failure_count,
                tolerated_failure_percentage,
            },
            items: run.items,
            executions: run.executions,
            read_all: run.read_all,
            redrive_count: run.redrive_count,
            can_redrive_failures: run.can_redrive_failures,
        }
    }
}

/// List an execution's Map Runs
#[utoipa::path(get, path = "/executions/{arn}/map-runs", tag = "map runs", params(("arn" = String, Path)),
    responses((status = 200, body = MapRuns), (status = "default", body = Error)))]
async fn list_map_runs(app: App, Path(arn): Path<String>) -> Answer<MapRuns> {
    let runs = app.engine.map_runs(&arn).await?;
    Ok(Json(MapRuns { map_runs: runs.into_iter().map(Into::into).collect() }))
}

/// Show a Map Run's progress
#[utoipa::path(get, path = "/map-runs/{arn}", tag = "map runs", params(("arn" = String, Path)),
    responses((status = 200, body = MapRun), (status = "default", body = Error)))]
async fn show_map_run(app: App, Path(arn): Path<String>) -> Answer<MapRun> {
    Ok(Json(app.engine.map_run(&arn).await?.into()))
}

/// Change a running Map Run's concurrency or tolerated failure
#[utoipa::path(patch, path = "/map-runs/{arn}", tag = "map runs",
    params(("arn" = String, Path)), request_body = MapLimits,
    responses((status = 200, body = MapRun), (status = "default", body = Error)))]
async fn update_map_run(
    app: App,
    Path(arn): Path<String>,
    Body(limits): Body<MapLimits>,
) -> Answer<MapRun> {
    let MapLimits { max_concurrency, tolerated_failure_count, tolerated_failure_percentage } =
        limits;
    if tolerated_failure_percentage.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
        return Err(Error::invalid("tolerated_failure_percentage is from 0 to 100"));
    }
    let settings =
        MapRunSettings { max_concurrency, tolerated_failure_count, tolerated_failure_percentage };
    app.engine.update_map_run(&arn, settings).await?;
    Ok(Json(app.engine.map_run(&arn).await?.into()))
}

/// Run the failures that a Map Run tolerated again
#[utoipa::path(post, path = "/map-runs/redrive", tag = "map runs", request_body = RedriveFailures,
    responses((status = 200, body = MapRun), (status = "default", body = Error)))]
async fn redrive_failures(app: App, Body(request): Body<RedriveFailures>) -> Answer<MapRun> {
    let under = Under::current_if(request.current_definition);
    app.engine.redrive_failures(&request.arn, under).await?;
    Ok(Json(app.engine.map_run(&request.arn).await?.into()))
}
