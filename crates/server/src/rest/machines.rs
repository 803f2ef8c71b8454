//! Machines, and starting them.

use axum::body::Bytes;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use dandori_asl::Payload;
use dandori_engine::registry;
use dandori_engine::{PageRequest, Start, Status};
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, OpenApi};

use super::extract::page_size;
use super::views::{
    self, Changed, Deploy, Deployed, Execution, Identity, Machine, Machines, Patience, Started,
};
use super::{Answer, Body, Error, Query};
use crate::App;
use crate::app::machine_arn;
use crate::protocol::payload;

#[derive(OpenApi)]
#[openapi(paths(list_machines, deploy, identify, show_machine, delete_machine, start, run))]
pub struct Doc;

pub fn router() -> Router {
    Router::new()
        .route("/server", get(identify))
        .route("/machines", get(list_machines).post(deploy))
        .route("/machines/{machine}", get(show_machine).delete(delete_machine))
        .route("/machines/{machine}/executions", post(start))
        .route("/machines/{machine}/run", post(run))
}

fn view(machine: registry::Machine, definition: Option<Value>) -> Machine {
    let registry::Machine { name, arn, express, created, .. } = machine;
    Machine { name, arn, express, created: created.to_datetime(), definition }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// At most 1,000; by default 100.
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List machines by name
#[utoipa::path(get, path = "/machines", tag = "machines", params(Paging),
    responses((status = 200, body = Machines), (status = "default", body = Error)))]
async fn list_machines(app: App, Query(paging): Query<Paging>) -> Answer<Machines> {
    let request = PageRequest { size: page_size(paging.limit)?, cursor: paging.cursor };
    let page = app.engine.machines(request).await?;
    let machines = page.items.into_iter().map(|machine| view(machine, None)).collect();
    Ok(Json(Machines { machines, next: page.next }))
}

/// Create or update a machine
#[utoipa::path(post, path = "/machines", tag = "machines", request_body = Deploy,
    responses((status = 200, body = Deployed), (status = "default", body = Error)))]
async fn deploy(app: App, Body(request): Body<Deploy>) -> Answer<Deployed> {
    app.engine.scope().check(&app.engine.arn("stateMachine", &request.name))?;
    app.owned.check(&request.name)?;
    app.check_services(Some(request.definition.get()))?;
    Ok(Json(app.deploy(request).await?))
}

/// Tell the region and account that the server's ARNs have
#[utoipa::path(get, path = "/server", tag = "machines",
    responses((status = 200, body = Identity), (status = "default", body = Error)))]
async fn identify(app: App) -> Json<Identity> {
    let options = app.engine.options();
    Json(Identity { region: options.region.clone(), account: options.account.clone() })
}

/// Show a machine with its definition
#[utoipa::path(get, path = "/machines/{machine}", tag = "machines", params(("machine" = String, Path)),
    responses((status = 200, body = Machine), (status = "default", body = Error)))]
async fn show_machine(app: App, Path(machine): Path<String>) -> Answer<Machine> {
    let found = app.engine.machine(&machine_arn(&app, machine)).await?;
    Ok(Json(view(found.machine, serde_json::from_str(&found.revision.definition).ok())))
}

/// Stop a machine's executions and delete it
#[utoipa::path(delete, path = "/machines/{machine}", tag = "machines", params(("machine" = String, Path)),
    responses((status = 204), (status = "default", body = Error)))]
async fn delete_machine(app: App, Path(machine): Path<String>) -> Result<StatusCode, Error> {
    app.engine.delete_machine(&machine_arn(&app, machine)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Start an execution, and perhaps wait for its end
#[utoipa::path(post, path = "/machines/{machine}/executions", tag = "executions",
    params(("machine" = String, Path)), request_body = views::Start,
    responses(
        (status = 200, body = Started, description = "It has started or, with `wait`, ended: see its `status`"),
        (status = 202, body = Execution, description = "It was still running when the `wait` was over"),
        (status = "default", body = Error)))]
async fn start(
    app: App,
    Path(machine): Path<String>,
    Body(request): Body<views::Start>,
) -> Result<(StatusCode, Json<Started>), Error> {
    request.name.as_deref().map_or(Ok(()), registry::valid_name)?;
    let input = request.input.as_deref().map_or("{}", |input| input.get());
    let input = payload("input", input, app.payload_limit())?;
    let start = Start { name: request.name, ..Start::new(machine_arn(&app, machine), input) };
    let started = app.engine.start(start).await?;
    let Some(Patience(patience)) = request.wait else {
        let changed = Changed { arn: started.arn, at: started.started.to_datetime() };
        return Ok((StatusCode::OK, Json(Started::Accepted(changed))));
    };
    let waited = app.engine.wait_at_most(&started.arn, patience).await;
    let execution = Execution::from(waited.map_err(|error| {
        // The caller must not take this for a start that failed, and make another.
        let error = Error::from(error);
        let message = format!("{} has started, but cannot be read: {}", started.arn, error.message);
        Error { message, ..error }
    })?);
    let status = if execution.summary.is_running() { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, Json(Started::Awaited(Box::new(execution)))))
}

/// Run an Express machine on the request's body and answer with its output
#[utoipa::path(post, path = "/machines/{machine}/run", tag = "executions",
    params(("machine" = String, Path)), request_body = Value,
    responses(
        (status = 200, body = Value, description = "The output"),
        (status = 502, body = Execution, description = "It failed"),
        (status = 504, body = Execution, description = "It timed out"),
        (status = "default", body = Error)))]
async fn run(app: App, Path(machine): Path<String>, body: Bytes) -> Result<Response, Error> {
    let input = match str::from_utf8(&body).map_err(Error::invalid)? {
        "" => Payload::empty(),
        text => payload("input", text.trim_start_matches('\u{feff}'), app.payload_limit())?,
    };
    let ended = app.start_sync(Start::new(machine_arn(&app, machine), input)).await?;
    let failed = match (&ended.output, ended.summary.status) {
        (Some(output), Status::Succeeded) => {
            let arn = percent_encoding::utf8_percent_encode(
                &ended.summary.arn,
                percent_encoding::CONTROLS,
            );
            let headers =
                [("content-type", "application/json"), ("x-execution-arn", &arn.to_string())];
            return Ok((headers, output.text().to_owned()).into_response());
        }
        (_, Status::TimedOut) => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::BAD_GATEWAY,
    };
    Ok((failed, Json(Execution::from(ended))).into_response())
}
