//! Workers join here, and are listed.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use chrono::{DateTime, Utc};
use dandori_engine::{Code, FunctionLoad, WorkerStatus};
use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use utoipa::{OpenApi, ToSchema};

use super::{Answer, Error, Query};
use crate::App;
use crate::auth::Principal;
pub use crate::employ::{Employ, Join};

/// What a worker's connection is upgraded to.
pub const PROTOCOL: &str = "dandori-worker/1";
/// The header that tells a worker the ARN by which its function is known.
pub const FUNCTION_ARN: &str = "dandori-function-arn";
const MAX_NAME_BYTES: usize = 256;

#[derive(OpenApi)]
#[openapi(paths(list, join))]
pub(super) struct Doc;

pub(super) fn router() -> Router {
    Router::new().route("/workers", get(list).post(join))
}

/// Every function, over all of a cluster's nodes.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Functions {
    pub functions: Vec<Function>,
}

/// A function and the workers that have joined for it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Function {
    pub name: String,
    /// How many calls the servers themselves run at once.
    pub server_slots: usize,
    /// The calls that wait for a slot, counted up to 1,000.
    pub waiting: usize,
    pub workers: Vec<Worker>,
}

/// A worker that is connected.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Worker {
    pub name: String,
    /// How many calls it takes at once.
    pub slots: usize,
    pub running: usize,
    /// How many calls it has answered since it joined.
    pub answered: u64,
    pub joined: DateTime<Utc>,
    /// Whether it has been told to stop, and only finishes its calls.
    pub leaving: bool,
}

impl From<FunctionLoad> for Function {
    fn from(FunctionLoad { function, waiting }: FunctionLoad) -> Self {
        let workers = function.workers.into_iter().map(Worker::from).collect();
        Self { name: function.name, server_slots: function.server_slots, waiting, workers }
    }
}

impl From<WorkerStatus> for Worker {
    fn from(status: WorkerStatus) -> Self {
        let WorkerStatus { name, slots, running, answered, joined, is_leaving } = status;
        Self { name, slots, running, answered, joined, leaving: is_leaving }
    }
}

/// List functions, with their workers and their waiting calls
#[utoipa::path(get, path = "/workers", tag = "workers", operation_id = "list_workers",
    responses((status = 200, body = Functions), (status = "default", body = Error)))]
async fn list(app: App) -> Answer<Functions> {
    let functions = app.engine.functions().await?.into_iter().map(Function::from).collect();
    Ok(Json(Functions { functions }))
}

/// Join as a worker, as `dandori worker` does
#[utoipa::path(post, path = "/workers", tag = "workers", operation_id = "join_as_worker", params(Join),
    responses((status = 101, description = "The connection now carries calls"), (status = "default", body = Error)))]
async fn join(
    app: App,
    Query(join): Query<Join>,
    Extension(caller): Extension<Arc<Principal>>,
    headers: HeaderMap,
    upgrade: Option<Extension<OnUpgrade>>,
) -> Result<Response, Error> {
    let speaks_protocol = headers.get(UPGRADE).is_some_and(|protocol| protocol == PROTOCOL);
    let Some(Extension(upgrade)) = upgrade.filter(|_| speaks_protocol) else {
        return Err(Error::invalid(format!(
            "a worker must ask for `Upgrade: {PROTOCOL}`, and a proxy in front must pass that on"
        )));
    };
    check(&app, &join)?;
    let (region, account) = (&app.engine.options().region, &app.engine.options().account);
    let arn = format!("arn:aws:lambda:{region}:{account}:function:{}", join.function);
    app.engine.record(&arn, &join.name).await?;
    tokio::spawn(async move {
        if let Ok(connection) = upgrade.await {
            let work = (app.employ)(join, TokioIo::new(connection));
            caller.revoked.run_until_cancelled(work).await;
        }
    });
    let switch = [(CONNECTION, "upgrade"), (UPGRADE, PROTOCOL)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, switch, [(FUNCTION_ARN, arn)]).into_response())
}

fn check(app: &App, Join { function, name, .. }: &Join) -> Result<(), Error> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        let rule = format!("a worker's name has 1 to {MAX_NAME_BYTES} bytes of printable text");
        return Err(Error::invalid(rule));
    }
    if app.in_flight.is_closed() {
        let message = "the server is shutting down";
        return Err(dandori_engine::Error::refused(Code::ServiceUnavailable, message).into());
    }
    Ok(app.engine.check_worker(function)?)
}
