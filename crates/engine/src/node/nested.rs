//! Tasks that start another execution. No call leaves the engine, so a child starts exactly once.

use dandori_asl::{Failure, Family, Pattern, Payload, ResourceKind};
use dandori_interpreter::{Attempt, Call, Signal, Timestamp};
use dandori_store::{AttemptRow, Group, Listing};
use foldhash::HashSet;
use serde_json::Value;

use super::Turn;
use super::cache::Live;
use super::mail::Caller;
use crate::message::{Launch, Order, Request};
use crate::stored::{Entry, Nesting, Parent, attempt_key};
use crate::{Error, Result, Status, report};

/// How a resource starts an execution, if it does.
pub(super) fn nesting(kind: &ResourceKind) -> Option<Nesting> {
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

impl Parent {
    pub(super) fn awaits_end(&self) -> bool {
        matches!(self.nesting, Nesting::Sync | Nesting::SyncJson | Nesting::SdkStartSync)
    }
}

/// Reads a Task's parameters as a start.
fn launch(parameters: &Value, parent: Parent) -> Result<Launch> {
    let text = |field: &str| match parameters.get(field) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone())),
        Some(_) => Err(Error::refused(
            "ValidationException",
            format!("The field '{field}' must be a string"),
        )),
    };
    let input = match parameters.get("Input") {
        None | Some(Value::Null) => Payload::empty(),
        Some(Value::String(text)) => Payload::parse(text).map_err(|error| {
            Error::refused(
                "InvalidExecutionInput",
                format!("Invalid State Machine Execution Input: '{error}'"),
            )
        })?,
        Some(value) => value.clone().into(),
    };
    let missing =
        || Error::refused("ValidationException", "The field 'StateMachineArn' is required");
    Ok(Launch {
        machine_arn: text("StateMachineArn")?.ok_or_else(missing)?,
        name: text("Name")?,
        input,
        trace_header: text("TraceHeader")?,
        synchronous: parent.nesting == Nesting::SdkStartSync,
        parent: Some(parent),
    })
}

impl Turn<'_> {
    pub(super) fn start_child(
        &mut self,
        live: &Live,
        row: &AttemptRow,
        call: &Call,
        nesting: Nesting,
    ) -> Result<()> {
        self.db.put_attempt(row)?;
        let parent = Parent {
            execution: live.number(),
            arn: live.entry.arn(),
            attempt: call.attempt,
            nesting,
        };
        self.send(
            parent.execution,
            Order::Signal(Signal::Sent { attempt: call.attempt, worker: None }),
        );
        match launch(call.parameters.value(), parent.clone()) {
            Ok(launch) => self.send_for(Request::Start(Box::new(launch)), Caller::Nobody, None),
            Err(refusal) => self.tell_parent_of_start(&parent, Err(&refusal)),
        }
        Ok(())
    }

    /// Whether a Task that was to wait for its child has ended first, so that nothing would stop it.
    pub(super) fn has_given_up(&mut self, parent: &Parent) -> Result<bool> {
        let key = attempt_key(parent.attempt);
        Ok(parent.awaits_end() && self.db.attempt(parent.execution, key)?.is_none())
    }

    pub(super) fn tell_parent_of_start(&mut self, parent: &Parent, child: Result<&Entry, &Error>) {
        let request_id = self.next_uuid();
        let result = match child {
            Ok(child) => report::started(
                parent.nesting,
                &child.arn(),
                Timestamp(child.row.started),
                &request_id,
            )
            .map(Ok),
            Err(refusal) => Some(Err(report::refused(parent.nesting, refusal, &request_id))),
        };
        if let Some(result) = result {
            self.send(
                parent.execution,
                Order::Signal(Signal::Returned { attempt: parent.attempt, result }),
            );
        }
    }

    pub(super) fn tell_parent_of_end(&mut self, child: &Entry) {
        let Some(Parent { execution, attempt, nesting, .. }) = child.origin.parent else { return };
        let detail = child.detail(self.now, self.node.options.limits.history_events);
        let signal = match report::closed(nesting, &detail) {
            None => return,
            Some(result) if nesting == Nesting::SdkStartSync => {
                Signal::Returned { attempt, result }
            }
            Some(result) => Signal::Completed { attempt, result },
        };
        self.send(execution, Order::Signal(signal));
    }

    /// Stops the executions that abandoned attempts waited for, if there are any.
    pub(super) fn stop_children(
        &mut self,
        execution: i64,
        attempts: &HashSet<Attempt>,
    ) -> Result<()> {
        let groups = [Group::Parent(execution)];
        for row in self.db.list_executions(&Listing::oldest(
            &groups,
            &[Status::Running as i64],
            usize::MAX,
        ))? {
            let number = row.number;
            let parent = Entry::skim(row).ok().and_then(|child| child.origin.parent);
            if parent
                .is_some_and(|parent| attempts.contains(&parent.attempt) && parent.awaits_end())
            {
                let cause =
                    Some("The Task state that started this execution was stopped.".to_owned());
                self.send(number, Order::Signal(Signal::Stop(Failure { error: None, cause })));
            }
        }
        Ok(())
    }
}
