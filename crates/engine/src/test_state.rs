//! Runs one state by itself, for TestState. Nothing is stored.

use std::sync::Arc;
use std::time::Duration;

use dandori_asl::{Failure, Payload, Resource};
use dandori_interpreter::{
    FieldValidation, Item, ItemReader, TestCall, TestHost, TestState, Tested,
};
use serde_json::{Map, Value};
use tokio::task::block_in_place;

use crate::{AttemptId, Caller, Code, Engine, Error, Reply, Result, Task, Tasks};

/// How long AWS lets a tested state run.
const TIMEOUT: Duration = Duration::from_secs(300);
const MACHINE_NAME: &str = "TestState";

type CheckMock =
    Box<dyn Fn(&Resource, &Value, FieldValidation) -> Result<(), String> + Send + Sync>;

/// What a tested state needs from outside the engine.
pub struct StateTester {
    pub tasks: Arc<dyn Tasks>,
    /// Says what is wrong with a result that is mocked for a resource.
    pub check_mock: CheckMock,
    /// Reads the data that is given in place of an `ItemReader`'s source.
    pub parse_items: fn(&ItemReader, &str) -> Result<Vec<Item>, Failure>,
}

impl StateTester {
    /// TestState's response, under the clock and the limits of `engine`.
    pub async fn test(&self, engine: &Engine, request: &TestState) -> Result<Value> {
        let options = engine.options();
        // The state runs again once its call is answered, and must come to the same call.
        let (now, seed) = (engine.now(), rand::random());
        let run = |reply| {
            let host = TestHost {
                now,
                seed,
                limits: options.limits,
                region: &options.region,
                account: &options.account,
                check_mock: &self.check_mock,
                parse_items: &self.parse_items,
            };
            // Expressions may take a second each, during which other requests must go on.
            block_in_place(|| request.run(&host, reply)).map_err(|refusal| {
                Error::refused(
                    Code::parse(refusal.code).unwrap_or(Code::ValidationException),
                    refusal.message,
                )
            })
        };
        let call = match run(None)? {
            Tested::Done(response) => return Ok(response),
            Tested::Call(call) => call,
        };
        // The call is a real one, and leaves no history that would tell of it.
        engine.record(&format!("state {}", call.call.state), &call.call.resource.arn).await?;
        let (is_traced, mut trace) = (call.is_traced, Map::new());
        let reply = self.call(engine, request, call, &mut trace).await;
        let Tested::Done(mut response) = run(Some(reply))? else {
            return Err(Error::Fault("the tested state asked for a second call".to_owned()));
        };
        if is_traced && let Some(notes) = response["inspectionData"].as_object_mut() {
            notes.extend(trace);
        }
        Ok(response)
    }

    async fn call(
        &self,
        engine: &Engine,
        request: &TestState,
        TestCall { call, timeout_seconds, .. }: TestCall,
        trace: &mut Map<String, Value>,
    ) -> Result<Payload, Failure> {
        let name = format!("{MACHINE_NAME}:{}", uuid::Uuid::new_v4());
        let task = Task {
            call,
            id: AttemptId::default(),
            is_detached: false,
            execution_arn: engine.arn("express", &name),
            caller: Caller {
                machine_arn: engine.arn("stateMachine", MACHINE_NAME),
                role_arn: request.role_arn.clone().unwrap_or_default(),
            },
            machine_name: MACHINE_NAME.to_owned(),
            test_case: None,
            token: None,
            scope: engine.scope().clone(),
        };
        let limit = timeout_seconds.map_or(TIMEOUT, Duration::from_secs).min(TIMEOUT);
        match tokio::time::timeout(limit, self.tasks.trace(&task, trace)).await {
            Ok(reply) => match reply? {
                Reply::Returned(result) | Reply::Accepted { response: result, .. } => Ok(result),
                Reply::Completed(result) | Reply::Delayed(_, result) => result,
                Reply::Requeue => Err(Failure::new(
                    self.tasks.lost_error(&task),
                    "No worker of this node is there to finish the call, and TestState does not wait.",
                )),
            },
            Err(_) => Err(Failure { error: Some("States.Timeout".to_owned()), cause: None }),
        }
    }
}
