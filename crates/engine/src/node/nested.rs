//! Tasks that start another execution. No call leaves the engine, so a child starts exactly once.

use dandori_asl::{Failure, Family, Pattern, Payload, ResourceKind};
use dandori_interpreter::{Attempt, Call, Signal};
use dandori_store::ExecutionId;
use serde_json::Value;

use super::executions::Decision;
use super::live::Step;
use super::{Live, Node};
use crate::message::{Launch, Order, Request};
use crate::stored::{Entry, Nesting, OpenAttempt, Parent};
use crate::{Code, Error, Result, descriptions};

/// How a resource starts an execution, if it does.
pub(crate) fn nesting(kind: &ResourceKind) -> Option<Nesting> {
    let ResourceKind::Integration(it) = kind else { return None };
    Some(match (it.family, &*it.service, &*it.action, it.pattern) {
        (Family::Optimized, "states", "startExecution", Pattern::Sync) => Nesting::Sync,
        (Family::Optimized, "states", "startExecution", Pattern::SyncJson) => Nesting::SyncJson,
        (Family::Optimized, "states", "startExecution", _) => Nesting::Start,
        (Family::AwsSdk, "sfn", "startExecution", _) => Nesting::SdkStart,
        (Family::AwsSdk, "sfn", "startSyncExecution", _) => Nesting::SdkStartSync,
        _ => return None,
    })
}

/// Reads a Task's parameters as a start.
fn launch(parameters: &Value, parent: Parent) -> Result<Launch> {
    let text = |field: &str| match parameters.get(field) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone())),
        Some(_) => Err(Error::refused(
            Code::ValidationException,
            format!("The field '{field}' must be a string"),
        )),
    };
    let input = match parameters.get("Input") {
        None | Some(Value::Null) => Payload::empty(),
        Some(Value::String(text)) => dandori_asl::parse_execution_input(text)
            .map_err(|message| Error::refused(Code::InvalidExecutionInput, message))?,
        Some(value) => value.clone().into(),
    };
    let missing =
        || Error::refused(Code::ValidationException, "The field 'StateMachineArn' is required");
    Ok(Launch {
        machine_arn: text("StateMachineArn")?.ok_or_else(missing)?,
        name: text("Name")?,
        input,
        trace_header: text("TraceHeader")?,
        synchronous: parent.nesting == Nesting::SdkStartSync,
        parent: Some(parent),
    })
}

fn parent(live: &Live, attempt: Attempt, nesting: Nesting) -> Parent {
    Parent { execution: live.id(), arn: live.entry.arn(), attempt, nesting }
}

/// The start of the execution that does, with these parameters, what `call` does not wait for.
pub(super) fn event_call(live: &Live, call: &Call, parameters: Payload) -> Request {
    let is_job = call.resource.integration().is_some_and(|it| &*it.service == "batch");
    let nesting = if is_job { Nesting::DetachedJob } else { Nesting::EventCall };
    Request::Start(Box::new(Launch {
        machine_arn: live.entry.origin.machine_arn.clone(),
        name: None,
        input: parameters,
        trace_header: None,
        synchronous: false,
        parent: Some(parent(live, call.attempt, nesting)),
    }))
}

impl Node {
    pub(super) fn start_child(&mut self, live: &mut Live, open: OpenAttempt, nesting: Nesting) {
        let (attempt, parameters) =
            (open.outgoing.call.attempt, open.outgoing.call.parameters.clone());
        self.save_attempt(live, open);
        self.send_signal(live.id(), Signal::Sent { attempt, worker: None });
        let parent = parent(live, attempt, nesting);
        let allow = |launch: Launch| live.program.scope.check(&launch.machine_arn).map(|()| launch);
        match launch(parameters.value(), parent.clone()).and_then(allow) {
            Ok(launch) => self.send(Request::Start(Box::new(launch))),
            Err(refusal) => self.tell_parent_of_start(&parent, Err(&refusal)),
        }
    }

    pub(super) fn tell_parent_of_start(&mut self, parent: &Parent, child: Result<&Entry, &Error>) {
        let Parent { execution, attempt, nesting, .. } = *parent;
        let request_id = self.ids.uuid(self.turn.now);
        let child = match child {
            Ok(child) => child,
            Err(refusal) => {
                let result = Err(descriptions::refused(nesting, refusal, &request_id));
                return self.send_signal(execution, Signal::Returned { attempt, result });
            }
        };
        let response = descriptions::started(nesting, &child.arn(), child.started(), &request_id);
        if nesting.awaits_end() {
            let order = Order::ChildStarted { attempt, child: child.id(), response };
            self.send(Request::Execution(execution, order));
        } else if let Some(response) = response {
            self.send_signal(execution, Signal::Returned { attempt, result: Ok(response) });
        }
    }

    /// Takes word of the child that an attempt waits for, which must stop if the attempt is over.
    pub(super) fn note_child(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        child: ExecutionId,
        response: Option<Payload>,
    ) -> Decision {
        let Some(open) = live.attempts.get_mut(&attempt) else {
            self.stop_child(child, &live.entry.arn());
            return Decision::STALE;
        };
        open.child = Some(child);
        let returned = |response| Step::of(Signal::Returned { attempt, result: Ok(response) });
        response.map(returned).map_or(Decision::STALE, Decision::Evaluate)
    }

    pub(super) fn tell_parent_of_end(&mut self, child: &Entry) {
        let Some(Parent { execution, attempt, nesting, .. }) = child.origin.parent else { return };
        let Ok(detail) = child.detail(self.turn.now, &self.context.options) else { return };
        let signal = match descriptions::closed(nesting, &detail) {
            None => return,
            Some(result) if nesting == Nesting::SdkStartSync => {
                Signal::Returned { attempt, result }
            }
            Some(result) => Signal::Completed { attempt, result },
        };
        self.send_signal(execution, signal);
    }

    pub(super) fn stop_child(&mut self, child: ExecutionId, parent_arn: &str) {
        let cause = Some(format!(
            "The Task state in AWS Step Functions execution [{parent_arn}] which was managing this resource was aborted"
        ));
        self.send_signal(child, Signal::Stop(Failure { error: None, cause }));
    }
}
