//! One attempt of a Task state: queued, sent, perhaps submitted, and over.

use dandori_asl::{
    Failure, Family, Kind, Pattern, Payload, Resource, ResourceKind, data_limit_exceeded,
};

use super::{Progress, Stepper};
use crate::frame::{OpenCall, Phase, Stage, Step};
use crate::thrown::{Origin, TIMEOUT, Thrown};
use crate::tree::Node;
use crate::visit::TaskPlan;
use crate::{Attempt, Call, Detail, Effect, Scheduled, Signal, TaskStep, Timestamp};

impl<'a> Stepper<'a> {
    pub(super) fn schedule(
        &mut self,
        node: &mut Node,
        attempt: Attempt,
        resource: &Resource,
        plan: TaskPlan,
    ) -> Progress {
        let under_test = self.identity.test_case.is_some();
        if is_activity(resource) && !under_test && !(self.world.activity_exists)(&resource.arn) {
            let message = format!("The activity {} does not exist.", resource.arn);
            return Err(self.visit(node).throw_runtime(message));
        }
        let TaskPlan { parameters, timeout_seconds, heartbeat_seconds, role_arn } = plan;
        let scheduled = Scheduled {
            parameters: parameters.clone(),
            region: self.identity.region().to_owned(),
            timeout_seconds,
            heartbeat_seconds,
            role_arn: role_arn.clone(),
            serial: Some(attempt.serial),
        };
        self.record_task(node, resource, TaskStep::Scheduled(Box::new(scheduled)));
        node.phase = Phase::Calling(Box::new(OpenCall {
            serial: attempt.serial,
            stage: Stage::Queued,
            timeout_seconds,
            heartbeat_seconds,
            timeout_at: None,
            heartbeat_at: None,
            early_answer: None,
        }));
        let mut invocation = 0;
        if under_test {
            let count = self.ledger.invocations.entry(node.state.clone()).or_default();
            invocation = std::mem::replace(count, *count + 1);
        }
        let (state, resource) = (node.state.to_string(), resource.clone());
        let call = Call { attempt, state, resource, parameters, role_arn, invocation };
        self.launch(attempt, Effect::Call(call));
        Ok(())
    }

    /// Applies a signal about an attempt, or finds it stale.
    pub(super) fn report(&mut self, signal: Signal) {
        let Some(attempt) = self.awaiting(&signal) else {
            self.burst.stale = true;
            return;
        };
        self.drive(attempt.frame, |stepper, node| match (stepper.resource(node), signal) {
            (Some(resource), signal) => stepper.advance_call(node, resource, signal),
            (None, Signal::Returned { result, .. } | Signal::Completed { result, .. }) => {
                stepper.end_map_run(node, result)
            }
            (None, _) => Ok(()),
        });
    }

    /// The attempt that a signal is about, if it is open and can take the signal.
    fn awaiting(&self, signal: &Signal) -> Option<Attempt> {
        use Signal::{Completed, Heartbeat, Returned, Sent};
        let (Sent { attempt, .. }
        | Returned { attempt, .. }
        | Completed { attempt, .. }
        | Heartbeat { attempt }) = signal
        else {
            return None;
        };
        let node = self.tree.get(attempt.frame)?;
        let accepted = match (&node.phase, signal) {
            (Phase::InMapRun { serial, .. }, Returned { .. } | Completed { .. }) => {
                *serial == attempt.serial
            }
            (Phase::Calling(call), _) if call.serial == attempt.serial => match signal {
                // A repeatable call is sent again after a crash, but an activity has one worker.
                Sent { .. } if is_activity(self.resource(node)?) => call.stage == Stage::Queued,
                Sent { .. } | Returned { .. } => call.stage != Stage::Submitted,
                _ => call.early_answer.is_none(),
            },
            _ => false,
        };
        accepted.then_some(*attempt)
    }

    fn resource(&self, node: &Node) -> Option<&'a Resource> {
        match &self.state(node).kind {
            Kind::Task(task) => Some(&task.resource),
            _ => None,
        }
    }

    fn advance_call(
        &mut self,
        node: &mut Node,
        resource: &Resource,
        mut signal: Signal,
    ) -> Progress {
        let worker =
            if let Signal::Sent { worker, .. } = &mut signal { worker.take() } else { None };
        self.mark_sent(node, resource, worker);
        let Phase::Calling(call) = &mut node.phase else { return Ok(()) };
        let has_job = resource.pattern() != Pattern::RequestResponse;
        let is_function_running = is_lambda_callback(resource) && call.stage != Stage::Submitted;
        match signal {
            Signal::Heartbeat { .. } if is_function_running => call.heartbeat_at = None,
            Signal::Heartbeat { .. } => call.heartbeat_at = self.after(call.heartbeat_seconds),
            Signal::Completed { result, .. } if has_job && call.stage != Stage::Submitted => {
                call.early_answer = Some(result);
            }
            Signal::Returned { result, .. } if has_job => {
                call.stage = Stage::Submitted;
                if is_function_running {
                    call.heartbeat_at = self.after(call.heartbeat_seconds);
                }
                let answer = call.early_answer.take();
                return self.submit(node, resource, result, answer);
            }
            Signal::Returned { result, .. } | Signal::Completed { result, .. } => {
                return self.settle(node, resource, result);
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts the timeouts. Every history shows a start, even of a call that never left.
    fn mark_sent(&mut self, node: &mut Node, resource: &Resource, worker: Option<String>) {
        if let Phase::Calling(call) = &mut node.phase
            && call.stage == Stage::Queued
        {
            call.stage = Stage::Sent;
            call.timeout_at = self.after(call.timeout_seconds);
            if !is_lambda_callback(resource) {
                call.heartbeat_at = self.after(call.heartbeat_seconds);
            }
            self.record_task(node, resource, TaskStep::Started { worker });
        }
    }

    fn after(&self, seconds: Option<u64>) -> Option<Timestamp> {
        seconds.map(|seconds| self.world.now.plus_seconds(seconds as f64))
    }

    /// The call that starts a job, or hands out a token, has returned.
    fn submit(
        &mut self,
        node: &mut Node,
        resource: &Resource,
        returned: Result<Payload, Failure>,
        early_answer: Option<Result<Payload, Failure>>,
    ) -> Progress {
        match returned {
            Ok(response) => self.record_task(node, resource, TaskStep::Submitted(response)),
            Err(_) if early_answer.is_some() => {}
            Err(failure) if resource.pattern() == Pattern::WaitForTaskToken => {
                return self.settle(node, resource, Err(failure));
            }
            Err(failure) => {
                self.end_call(node, resource, TaskStep::SubmitFailed(failure.clone()));
                return Err(failure.into());
            }
        }
        early_answer.map_or(Ok(()), |answer| self.settle(node, resource, answer))
    }

    fn settle(
        &mut self,
        node: &mut Node,
        resource: &Resource,
        result: Result<Payload, Failure>,
    ) -> Progress {
        let failure = match result {
            Ok(output) if output.size() <= self.world.limits.payload_bytes => {
                self.end_call(node, resource, TaskStep::Succeeded(output.clone()));
                let exit = self.visit(node).finish((&output).into())?;
                return self.exit(node, exit);
            }
            Ok(_) => {
                data_limit_exceeded(resource.integration().map_or(&resource.arn, |it| &it.service))
            }
            Err(failure) => failure,
        };
        self.end_call(node, resource, TaskStep::Failed(failure.clone()));
        Err(failure.into())
    }

    pub(super) fn time_out_call(&mut self, node: &mut Node) -> Progress {
        let (Some(resource), deadline) = (self.resource(node), node.phase.deadline()) else {
            return Err(self.visit(node).throw_runtime("Only a Task state can make a call."));
        };
        let mut origin = Origin::Reported;
        if let Phase::Calling(call) = &mut node.phase {
            if let Some(answer) = call.early_answer.take() {
                return self.settle(node, resource, answer);
            }
            if call.timeout_at != deadline {
                origin = Origin::Heartbeat;
            }
        }
        let failure = Failure { error: Some(TIMEOUT.into()), cause: None };
        self.end_call(node, resource, TaskStep::TimedOut(failure.clone()));
        Err(Thrown { failure, origin })
    }

    fn end_call(&mut self, node: &mut Node, resource: &Resource, step: TaskStep) {
        if let Phase::Calling(call) = std::mem::replace(&mut node.phase, Phase::Ready(Step::Begin))
        {
            self.release(node.id, call.serial, matches!(step, TaskStep::TimedOut(_)));
        }
        self.record_task(node, resource, step);
    }

    fn record_task(&mut self, node: &mut Node, resource: &Resource, step: TaskStep) {
        self.record(node, Detail::Task { resource: resource.arn.clone(), step });
    }
}

/// The heartbeat clock of such a task starts only when its function has returned.
fn is_lambda_callback(resource: &Resource) -> bool {
    resource.integration().is_some_and(|it| {
        it.family == Family::Optimized
            && &*it.service == "lambda"
            && it.pattern == Pattern::WaitForTaskToken
    })
}

fn is_activity(resource: &Resource) -> bool {
    matches!(resource.kind, ResourceKind::Activity { .. })
}
