//! Pictures of executions.

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use dandori_authoring::graph::{self, Flow, Format, Picture, Trace};
use dandori_engine::{Engine, ExecutionDetail, HistoryQuery};
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, OpenApi};

use super::{Answer, Error, Query};
use crate::App;

#[derive(OpenApi)]
#[openapi(paths(picture), components(schemas(Format)))]
pub struct Doc;

pub fn router() -> Router {
    Router::new().route("/executions/{arn}/graph", get(picture))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Drawn {
    #[serde(default)]
    format: Format,
}

/// Draw an execution's graph, coloured by its history
#[utoipa::path(get, path = "/executions/{arn}/graph", tag = "executions", params(("arn" = String, Path), Drawn),
    responses((status = 200, body = Picture), (status = "default", body = Error)))]
async fn picture(app: App, Path(arn): Path<String>, Query(drawn): Query<Drawn>) -> Answer<Picture> {
    let definition = definition_of(&app.engine, &app.engine.describe(&arn).await?).await?;
    let flow = Flow::read(&definition);
    let events = app.engine.history(&arn, HistoryQuery::default()).await?.events;
    let drawing = tokio::task::spawn_blocking(move || {
        flow.picture(drawn.format, Some(&Trace::of(&events).marks()))
    });
    Ok(Json(drawing.await.map_err(|error| dandori_engine::Error::Fault(error.to_string()))?))
}

/// What an execution runs: for a Map Run's child, the Map state's processor.
pub async fn definition_of(
    engine: &Engine,
    detail: &ExecutionDetail,
) -> dandori_engine::Result<Value> {
    let whole = serde_json::from_str(&engine.revision(&detail.revision).await?.definition)
        .unwrap_or_default();
    let map = detail.processor_of.as_ref().and_then(|state| graph::find_state(&whole, state));
    Ok(map.map(|map| graph::processor(map).clone()).unwrap_or(whole))
}
