//! The server's own job queues, and the jobs on them.

use axum::routing::get;
use axum::{Json, Router};
use dandori_engine::{JobQuery, Jobs};
use utoipa::OpenApi;

use super::{Answer, Error, Query};
use crate::App;

#[derive(OpenApi)]
#[openapi(paths(list_jobs))]
pub struct Doc;

pub fn router() -> Router {
    Router::new().route("/jobs", get(list_jobs))
}

/// List the job queues, and the jobs that are not over or those of one execution
#[utoipa::path(get, path = "/jobs", tag = "jobs", params(JobQuery),
    responses((status = 200, body = Jobs), (status = "default", body = Error)))]
async fn list_jobs(app: App, Query(query): Query<JobQuery>) -> Answer<Jobs> {
    Ok(Json(app.engine.jobs(query).await?))
}
