//! Operations on executions.

mod views;

use dandori_asl::Payload;
use dandori_engine::registry::{Arn, MachineArn, valid_name};
use dandori_engine::{Code, Error, ExecutionQuery, HistoryQuery, Result, Scope, Start, Status};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::views::{Described, Listed, Synchronous};
use super::Answer;
use super::check::{ARN, Check, LONG_ARN, NAME, PAGE_TOKEN, Paging};
use super::check::{invalid, payload};
use super::wire::{answer, seconds};
use crate::App;

/// In the order that AWS's message lists them.
const STATUSES: [&str; 6] =
    ["SUCCEEDED", "TIMED_OUT", "PENDING_REDRIVE", "ABORTED", "FAILED", "RUNNING"];

/// Checks the ARN of an execution that AWS answers about: an Express one only if it is a Map Run's
/// child, whose machine has a label.
pub fn visible(arn: &str) -> Result<&str> {
    match Arn::parse(arn, &["execution", "express"])? {
        Arn { kind: "express", resource } if !resource.contains('/') => {
            Err(Arn::wrong_kind("express"))
        }
        _ => Ok(arn),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartRequest {
    state_machine_arn: Option<String>,
    name: Option<String>,
    input: Option<String>,
    trace_header: Option<String>,
    included_data: Option<String>,
}

impl StartRequest {
    /// The start, and whether its answer should hold payloads.
    fn read(self, app: &App) -> Result<(Start, bool)> {
        let mut check = Check::default();
        let machine_arn = check.required("stateMachineArn", self.state_machine_arn, ARN);
        let name = check.optional("name", self.name, NAME);
        let trace_header = check.optional("traceHeader", self.trace_header, 0..=256);
        let with_data = check.with_data(self.included_data);
        check.finish()?;
        MachineArn::parse(&machine_arn)?;
        name.as_deref().map_or(Ok(()), valid_name)?;
        let input = match self.input {
            Some(text) => payload("input", &text, app.payload_limit())?,
            None => Payload::empty(),
        };
        Ok((Start { machine_arn, name, input, trace_header }, with_data))
    }
}

pub async fn start(app: &App, request: StartRequest) -> Answer {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Started {
        execution_arn: String,
        start_date: f64,
    }

    let (start, _) = request.read(app)?;
    let arn = start.machine_arn.clone();
    let started = app.engine.start(start).await.map_err(|it| app.engine.blame_region(&arn, it))?;
    answer(&Started { execution_arn: started.arn, start_date: seconds(started.started) })
}

pub async fn start_sync(app: &App, request: StartRequest) -> Answer {
    let (start, with_data) = request.read(app)?;
    let arn = start.machine_arn.clone();
    let ended = app.start_sync(start).await.map_err(|it| app.engine.blame_region(&arn, it))?;
    answer(&Synchronous(&ended, with_data))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    execution_arn: Option<String>,
    included_data: Option<String>,
    error: Option<String>,
    cause: Option<String>,
    client_token: Option<String>,
}

pub async fn describe(app: &App, request: Target) -> Answer {
    let mut check = Check::default();
    let arn = check.required("executionArn", request.execution_arn, ARN);
    let with_data = check.with_data(request.included_data);
    check.finish()?;
    answer(&Described(&app.engine.outcome(visible(&arn)?).await?, with_data))
}

pub async fn stop(app: &App, request: Target) -> Answer {
    let mut check = Check::default();
    let arn = check.required("executionArn", request.execution_arn, ARN);
    let failure = check.failure(request.error, request.cause);
    check.finish()?;
    Arn::parse(&arn, &["execution"])?;
    answer(&json!({"stopDate": seconds(app.engine.stop(&arn, failure).await?)}))
}

pub async fn redrive(app: &App, request: Target) -> Answer {
    let mut check = Check::default();
    let arn = check.required("executionArn", request.execution_arn, ARN);
    let token = check.optional("clientToken", request.client_token, 1..=64);
    check.finish()?;
    Arn::parse(&arn, &["execution"])?;
    answer(&json!({"redriveDate": seconds(app.engine.redrive(&arn, token).await?)}))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    state_machine_arn: Option<String>,
    map_run_arn: Option<String>,
    status_filter: Option<String>,
    redrive_filter: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

pub async fn list(app: &App, request: List) -> Answer {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Executions<'a> {
        executions: Vec<Listed<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        next_token: Option<String>,
    }

    let mut check = Check::default();
    let machine = check.optional("stateMachineArn", request.state_machine_arn, ARN);
    let map_run = check.optional("mapRunArn", request.map_run_arn, LONG_ARN);
    let status = check.one_of("statusFilter", request.status_filter, &STATUSES);
    let redriven =
        check.one_of("redriveFilter", request.redrive_filter, &["REDRIVEN", "NOT_REDRIVEN"]);
    let mut query = ExecutionQuery {
        status: status.and_then(Status::parse),
        redriven: redriven.map(|filter| filter == "REDRIVEN"),
        page: check.page(request.paging, 1..=3096),
        ..ExecutionQuery::default()
    };
    check.finish()?;
    query.scope = match (machine, map_run) {
        (Some(_), None)
            if query.redriven.is_some() || query.status == Some(Status::PendingRedrive) =>
        {
            return Err(invalid("redriveFilter and PENDING_REDRIVE are only for a mapRunArn"));
        }
        (Some(arn), None) if app.engine.machine(&arn).await?.machine.express => {
            return Err(Error::wrong_type());
        }
        (Some(arn), None) => Scope::Machine(arn),
        (None, Some(arn)) => {
            Arn::parse(&arn, &["mapRun"])?;
            Scope::MapRun(app.engine.map_run(&arn).await?.arn)
        }
        _ => return Err(invalid("Must provide a StateMachine ARN or a MapRun ARN, but not both")),
    };
    let page = app.engine.executions(query).await?;
    let executions = page.items.iter().map(Listed).collect();
    answer(&Executions { executions, next_token: page.next })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryRequest {
    execution_arn: Option<String>,
    reverse_order: Option<bool>,
    include_execution_data: Option<bool>,
    #[serde(flatten)]
    paging: Paging,
}

/// The token is the id of the last event given.
pub async fn history(app: &App, request: HistoryRequest) -> Answer {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Events<E> {
        events: Vec<E>,
        #[serde(skip_serializing_if = "Option::is_none")]
        next_token: Option<String>,
    }

    let mut check = Check::default();
    let arn = check.required("executionArn", request.execution_arn, ARN);
    let page = check.page(request.paging, PAGE_TOKEN);
    check.finish()?;
    Arn::parse(&arn, &["execution"])?;
    // Only here does AWS's message have no subject.
    let invalid_token = |_| Error::refused(Code::InvalidToken, "Invalid Token");
    let after = page.cursor.map(|cursor| cursor.parse().map_err(invalid_token));
    let query = HistoryQuery {
        after: after.transpose()?,
        reverse: request.reverse_order.unwrap_or(false),
        limit: page.size.or(Some(100)),
    };
    let history = app.engine.history_page(&arn, query).await?;
    let with_data = request.include_execution_data.unwrap_or(true);
    answer(&Events {
        events: history.events.iter().map(|event| event.to_aws(with_data)).collect(),
        next_token: history.events.last().filter(|_| history.more).map(|last| last.id.to_string()),
    })
}
