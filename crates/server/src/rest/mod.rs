//! The REST API at `/api/v1`. Unlike AWS's, it shows Express executions too.

pub mod audit;
mod catalog;
mod executions;
mod extract;
mod filter;
pub(crate) mod graph;
mod jobs;
mod machines;
pub mod map_runs;
pub mod recovery;
pub mod views;
pub mod workers;

use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

pub use self::extract::{Body, Query};
pub use crate::error::Error;

/// A route's answer.
type Answer<T> = Result<Json<T>, Error>;

pub(crate) fn router() -> Router {
    Router::new()
        .merge(machines::router())
        .merge(executions::router())
        .merge(graph::router())
        .merge(map_runs::router())
        .merge(jobs::router())
        .merge(workers::router())
        .merge(recovery::router())
        .merge(catalog::router())
        .merge(audit::router())
        .route("/openapi.json", get(async || Json(openapi())))
        .fallback(async || {
            let message = "no such route: /api/v1/openapi.json lists them";
            Error::new(StatusCode::NOT_FOUND, "NotFound", message)
        })
}

#[derive(OpenApi)]
#[openapi(info(title = "Dandori", description = "Workflows and the dataset catalog."), servers((url = "/api/v1")), security(("key" = [])))]
struct Doc;

/// The OpenAPI document, derived from the handlers.
fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = Doc::openapi()
        .merge_from(machines::Doc::openapi())
        .merge_from(executions::Doc::openapi())
        .merge_from(audit::Doc::openapi())
        .merge_from(graph::Doc::openapi())
        .merge_from(map_runs::Doc::openapi())
        .merge_from(jobs::Doc::openapi())
        .merge_from(workers::Doc::openapi())
        .merge_from(recovery::Doc::openapi())
        .merge_from(catalog::Doc::openapi());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    document
}
