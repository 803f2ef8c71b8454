//! The Step Functions API: AWS's JSON 1.0 protocol and its 37 operations.
//!
//! Each operation checks its parameters as AWS's front end does, asks the engine, and spells the
//! answer as AWS does. The rules themselves are the engine's.

mod activities;
mod check;
mod definitions;
mod executions;
mod machines;
mod map_runs;
mod tags;
mod versions;
mod wire;

use dandori_engine::access::Actor;
use dandori_engine::{Code, Error, Result, Task};
use serde::de::DeserializeOwned;

pub(crate) use self::check::payload;
use crate::App;

/// An answer's JSON.
type Answer = Result<Vec<u8>>;

macro_rules! operations {
    ($($name:ident => $handler:path,)*) => {
        /// Carries out one operation, with JSON in and out.
        pub async fn call(app: &App, operation: &str, body: &[u8]) -> Result<Vec<u8>> {
            match operation {
                $(stringify!($name) => $handler(app, parse(body)?).await,)*
                _ => Err(unknown(operation)),
            }
        }

        /// The name of every operation.
        pub const OPERATIONS: [&str; 37] = [$(stringify!($name)),*];
    };
}

operations! {
    StartExecution => executions::start,
    StartSyncExecution => executions::start_sync,
    DescribeExecution => executions::describe,
    GetActivityTask => activities::poll,
    SendTaskSuccess => activities::succeed,
    SendTaskFailure => activities::fail,
    SendTaskHeartbeat => activities::heartbeat,
    StopExecution => executions::stop,
    RedriveExecution => executions::redrive,
    ListExecutions => executions::list,
    GetExecutionHistory => executions::history,
    CreateStateMachine => machines::create,
    UpdateStateMachine => machines::update,
    DeleteStateMachine => machines::delete,
    DescribeStateMachine => machines::describe,
    DescribeStateMachineForExecution => machines::describe_for_execution,
    ListStateMachines => machines::list,
    ValidateStateMachineDefinition => definitions::validate,
    TestState => definitions::test_state,
    PublishStateMachineVersion => versions::publish,
    DeleteStateMachineVersion => versions::delete,
    ListStateMachineVersions => versions::list,
    CreateStateMachineAlias => versions::create_alias,
    UpdateStateMachineAlias => versions::update_alias,
    DeleteStateMachineAlias => versions::delete_alias,
    DescribeStateMachineAlias => versions::describe_alias,
    ListStateMachineAliases => versions::list_aliases,
    CreateActivity => activities::create,
    DeleteActivity => activities::delete,
    DescribeActivity => activities::describe,
    ListActivities => activities::list,
    DescribeMapRun => map_runs::describe,
    ListMapRuns => map_runs::list,
    UpdateMapRun => map_runs::update,
    TagResource => tags::add,
    UntagResource => tags::remove,
    ListTagsForResource => tags::list,
}

/// The same for a workflow's own call, which has the scope of whoever deployed the workflow.
pub async fn call_for_task(
    app: &App,
    task: &Task,
    operation: &str,
    body: &[u8],
) -> Result<Vec<u8>> {
    let rule = crate::auth::Rule::of_operation(operation).ok_or_else(|| unknown(operation))?;
    let actor = Actor {
        who: format!("workflow:{}", task.machine_name).into(),
        address: None,
        action: rule.action,
        scope: task.scope.clone(),
        is_worker: false,
    };
    let answer = call(&app.acting_for(actor.clone()), operation, body).await;
    if let Err(Error::Refused { code: Code::AccessDeniedException, message }) = &answer {
        app.engine.record_refusal(&actor, &task.execution_arn, message).await;
    }
    answer
}

/// The operation that an `X-Amz-Target` header names.
pub(crate) fn operation(target: &str) -> Result<&'static str> {
    let name = target.strip_prefix("AWSStepFunctions.");
    OPERATIONS.into_iter().find(|known| Some(*known) == name).ok_or_else(|| unknown(target))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    crate::bodies::parse(body)
        .map_err(|problem| Error::refused(Code::SerializationException, problem))
}

fn unknown(operation: &str) -> Error {
    let message =
        format!("X-Amz-Target must name an operation of Step Functions, not '{operation}'");
    Error::refused(Code::UnknownOperationException, message)
}
