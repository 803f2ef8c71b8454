//! Events as `GetExecutionHistory` returns them.

use dandori_asl::{Integration, Resource, ResourceKind};
use serde_json::{Map, Value, json};

use super::{Detail, Event, MapRunStep, TaskStep};
use crate::Outcome;

impl Event {
    /// AWS's event type, such as `TaskStateEntered`.
    pub fn type_name(&self) -> String {
        match &self.detail {
            Detail::ExecutionStarted { .. } => "ExecutionStarted".into(),
            Detail::ExecutionRedriven { .. } => "ExecutionRedriven".into(),
            Detail::ExecutionEnded(Outcome::Succeeded(_)) => "ExecutionSucceeded".into(),
            Detail::ExecutionEnded(Outcome::Failed(_)) => "ExecutionFailed".into(),
            Detail::ExecutionEnded(Outcome::TimedOut(_)) => "ExecutionTimedOut".into(),
            Detail::ExecutionEnded(Outcome::Aborted(_)) => "ExecutionAborted".into(),
            Detail::StateEntered { kind, .. } => format!("{kind:?}StateEntered"),
            Detail::StateExited { kind, .. } => format!("{kind:?}StateExited"),
            Detail::StateAborted(kind) => format!("{kind:?}StateAborted"),
            Detail::EvaluationFailed { .. } => "EvaluationFailed".into(),
            Detail::Task { resource, step } => [Callee::of(resource).name(), step.name()].concat(),
            Detail::ParallelStarted => "ParallelStateStarted".into(),
            Detail::ParallelSucceeded => "ParallelStateSucceeded".into(),
            Detail::ParallelFailed => "ParallelStateFailed".into(),
            Detail::MapStarted { .. } => "MapStateStarted".into(),
            Detail::MapSucceeded => "MapStateSucceeded".into(),
            Detail::MapFailed => "MapStateFailed".into(),
            Detail::Iteration { step, .. } => format!("MapIteration{step:?}"),
            Detail::MapRun(MapRunStep::Started { .. }) => "MapRunStarted".into(),
            Detail::MapRun(MapRunStep::Redriven { .. }) => "MapRunRedriven".into(),
            Detail::MapRun(MapRunStep::Succeeded) => "MapRunSucceeded".into(),
            Detail::MapRun(MapRunStep::Failed(_)) => "MapRunFailed".into(),
            Detail::MapRun(MapRunStep::Aborted) => "MapRunAborted".into(),
        }
    }

    /// The event as AWS's JSON. `with_data` is the request's `includeExecutionData`.
    pub fn to_aws(&self, with_data: bool) -> Value {
        let type_name = self.type_name();
        let mut event = Fields::default();
        event.set("timestamp", self.at.0 as f64 / 1000.0);
        event.set("type", type_name.as_str());
        event.set("id", self.id);
        event.set("previousEventId", self.previous_id);
        if let Some(mut details) = self.details() {
            if let Some(failure) = self.failure() {
                details.set("error", failure.error.as_deref());
                details.set("cause", failure.cause.as_deref());
            }
            if with_data {
                self.add_data(&mut details);
            }
            event.set(&self.details_key(&type_name), details.0);
        }
        event.0.into()
    }

    fn details_key(&self, type_name: &str) -> String {
        match self.detail {
            Detail::StateEntered { .. } => "stateEnteredEventDetails".into(),
            Detail::StateExited { .. } => "stateExitedEventDetails".into(),
            _ => format!("{}{}EventDetails", type_name[..1].to_lowercase(), &type_name[1..]),
        }
    }

    /// The details other than failure and data, or `None` for a type that has no details.
    fn details(&self) -> Option<Fields> {
        let mut fields = Fields::default();
        match &self.detail {
            Detail::ExecutionStarted { role_arn, version_arn, alias_arn, .. } => {
                fields.set("roleArn", &**role_arn);
                fields.set("stateMachineAliasArn", alias_arn.as_deref());
                fields.set("stateMachineVersionArn", version_arn.as_deref());
            }
            Detail::ExecutionRedriven { count, revised } => {
                fields.set("redriveCount", *count);
                // AWS's clients skip a member that they do not know, but may fail on a new type of event.
                fields.set("revisionId", revised.as_ref().map(|it| it.to.as_str()));
                fields.set("previousRevisionId", revised.as_ref().map(|it| it.from.as_str()));
            }
            Detail::ExecutionEnded(_) | Detail::MapRun(MapRunStep::Failed(_)) => {}
            Detail::StateEntered { name, .. } | Detail::StateExited { name, .. } => {
                fields.set("name", &**name);
            }
            Detail::EvaluationFailed { state, location, .. } => {
                fields.set("location", location.as_deref());
                fields.set("state", &**state);
            }
            Detail::Task { resource, step } => return task_details(resource, step),
            Detail::MapStarted { length } => fields.set("length", *length),
            Detail::Iteration { name, index, .. } => {
                fields.set("name", &**name);
                fields.set("index", *index);
            }
            Detail::MapRun(MapRunStep::Started { arn }) => fields.set("mapRunArn", arn.as_str()),
            Detail::MapRun(MapRunStep::Redriven { arn, count }) => {
                fields.set("mapRunArn", arn.as_str());
                fields.set("redriveCount", *count);
            }
            Detail::StateAborted(_)
            | Detail::ParallelStarted
            | Detail::ParallelSucceeded
            | Detail::ParallelFailed
            | Detail::MapSucceeded
            | Detail::MapFailed
            | Detail::MapRun(MapRunStep::Succeeded | MapRunStep::Aborted) => return None,
        }
        Some(fields)
    }

    fn add_data(&self, fields: &mut Fields) {
        let Some(payload) = self.payload() else { return };
        match &self.detail {
            Detail::Task { resource, step: TaskStep::Scheduled(_) } => match Callee::of(resource) {
                Callee::Service(_) => fields.set("parameters", payload.text()),
                _ => fields.set_whole("input", payload.text()),
            },
            Detail::ExecutionStarted { .. } | Detail::StateEntered { .. } => {
                fields.set_whole("input", payload.text());
            }
            _ => fields.set_whole("output", payload.text()),
        }
        if let Detail::StateExited { assigned, .. } = &self.detail
            && !assigned.is_empty()
        {
            let texts = assigned.iter().map(|(name, value)| (&**name, value.text()));
            fields.set_whole("assignedVariables", texts.collect::<Value>());
        }
    }
}

fn task_details(resource: &str, step: &TaskStep) -> Option<Fields> {
    let callee = Callee::of(resource);
    let mut fields = Fields::default();
    match (&callee, step) {
        (Callee::Service(integration), _) => {
            fields.set("resourceType", integration.resource_type());
            fields.set("resource", integration.resource());
        }
        (_, TaskStep::Scheduled(_)) => fields.set("resource", resource),
        (Callee::Function, TaskStep::Started { .. }) => return None,
        (_, TaskStep::Started { worker }) => fields.set("workerName", worker.as_deref()),
        _ => {}
    }
    if let TaskStep::Scheduled(scheduled) = step {
        fields.set("timeoutInSeconds", scheduled.timeout_seconds);
        if matches!(callee, Callee::Service(_)) {
            fields.set("region", scheduled.region.as_str());
        }
        if !matches!(callee, Callee::Function) {
            fields.set("heartbeatInSeconds", scheduled.heartbeat_seconds);
        }
        let credentials = scheduled.role_arn.as_ref().map(|arn| json!({ "roleArn": arn }));
        fields.set("taskCredentials", credentials);
    }
    Some(fields)
}

/// AWS has a family of event types for each of these.
enum Callee {
    Activity,
    Function,
    Service(Integration),
}

impl Callee {
    fn of(resource: &str) -> Self {
        match resource.parse().map(|resource: Resource| resource.kind) {
            Ok(ResourceKind::Integration(integration)) => Self::Service(integration),
            Ok(ResourceKind::Activity { .. }) => Self::Activity,
            Ok(ResourceKind::Function { .. }) | Err(_) => Self::Function,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Activity => "Activity",
            Self::Function => "LambdaFunction",
            Self::Service(_) => "Task",
        }
    }
}

impl TaskStep {
    fn name(&self) -> &'static str {
        match self {
            Self::Scheduled(_) => "Scheduled",
            Self::Started { .. } => "Started",
            Self::Submitted(_) => "Submitted",
            Self::SubmitFailed(_) => "SubmitFailed",
            Self::Succeeded(_) => "Succeeded",
            Self::Failed(_) => "Failed",
            Self::TimedOut(_) => "TimedOut",
        }
    }
}

/// A JSON object that leaves out absent members, as AWS does.
#[derive(Default)]
pub(crate) struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.0.insert(key.to_owned(), value);
        }
    }

    /// Sets data, with the member beside it that says none was cut off.
    fn set_whole(&mut self, key: &str, value: impl Into<Value>) {
        self.set(key, value);
        self.set(&format!("{key}Details"), json!({ "truncated": false }));
    }
}
