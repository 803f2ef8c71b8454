//! What Jobs and their pods say of each child.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;

use super::{CONTAINER, POSITION, SUBMISSION};
use crate::jobs::indexes::Indexes;
use crate::jobs::outcome::{Cause, Outcome};
use crate::jobs::runners::{Sighting, SubmissionName, Wanted};

/// How long an image that cannot be pulled is waited for, in case its registry is only away.
const PULL_PATIENCE: TimeDelta = TimeDelta::minutes(5);

/// The reasons for a disruption that mean the node has gone. Any other took the pod's place back.
const NODE_LOSSES: [&str; 2] = ["DeletionByTaintManager", "DeletionByPodGC"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Events {
    items: Vec<Object>,
}

#[derive(Deserialize)]
struct Objects {
    items: Vec<Object>,
}

/// The few fields of a Job, a pod or an event that matter here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    kind: String,
    metadata: Metadata,
    spec: ObjectSpec,
    status: Status,
    involved_object: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    labels: HashMap<String, String>,
    annotations: HashMap<String, String>,
    deletion_timestamp: Option<DateTime<Utc>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectSpec {
    node_name: Option<String>,
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    completed_indexes: Indexes,
    failed_indexes: Indexes,
    phase: String,
    reason: String,
    message: String,
    start_time: Option<DateTime<Utc>>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    /// One entry: `waiting`, `running` or `terminated`.
    state: HashMap<String, ContainerState>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerState {
    reason: String,
    message: String,
    exit_code: Option<i32>,
    started_at: Option<DateTime<Utc>>,
    finished_at: Option<DateTime<Utc>>,
}

impl Object {
    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.r#type == kind && it.status == status)
    }

    fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Why the cluster is taking a pod away, if it is.
    fn disruption(&self) -> Option<&str> {
        self.condition("DisruptionTarget", "True").map(|it| it.reason.as_str())
    }

    /// The details of the job's container, if it is in this state.
    fn container(&self, state: &str) -> Option<&ContainerState> {
        self.status.container_statuses.iter().find(|it| it.name == CONTAINER)?.state.get(state)
    }
}

/// A Job, and its pods by position.
struct Submitted {
    job: Object,
    pods: HashMap<u32, Object>,
    /// Whether any of them has got as far as running.
    has_started: bool,
}

impl Submitted {
    /// Whether the child at this position has failed, and its pod is gone with the reason.
    fn has_lost(&self, position: u32) -> bool {
        let status = &self.job.status;
        !self.pods.contains_key(&position)
            && !status.completed_indexes.0.contains(&position)
            && (status.failed_indexes.0.contains(&position)
                || self.job.condition("Failed", "True").is_some())
    }
}

#[derive(Deserialize)]
#[serde(from = "Objects")]
pub(super) struct Listing {
    by_name: HashMap<String, Submitted>,
    /// Events outlast the pods that were preempted.
    pub preempted: Events,
}

impl From<Objects> for Listing {
    fn from(Objects { items }: Objects) -> Self {
        let (jobs, pods): (Vec<_>, Vec<_>) = items.into_iter().partition(|it| it.kind == "Job");
        let mut by_name = HashMap::new();
        for job in jobs {
            let has_started = !job.status.completed_indexes.0.is_empty();
            let name = job.metadata.name.clone();
            by_name.insert(name, Submitted { job, pods: HashMap::new(), has_started });
        }
        for pod in pods {
            let Metadata { labels, annotations, .. } = &pod.metadata;
            let submitted = labels.get(SUBMISSION).and_then(|name| by_name.get_mut(name));
            let position = annotations.get(POSITION).and_then(|it| it.parse().ok());
            if let (Some(submitted), Some(position)) = (submitted, position) {
                submitted.has_started |= pod.status.phase != "Pending";
                submitted.pods.insert(position, pod);
            }
        }
        Self { by_name, preempted: Events::default() }
    }
}

impl Listing {
    pub fn has_lost_pods(&self, wanted: &[Wanted]) -> bool {
        wanted.iter().any(|Wanted { name, positions }| {
            let submitted = self.by_name.get(&name.0);
            submitted.is_some_and(|it| positions.0.iter().any(|position| it.has_lost(*position)))
        })
    }

    pub fn sight(&self, name: &SubmissionName, position: u32, now: DateTime<Utc>) -> Sighting {
        let Some(submitted) = self.by_name.get(&name.0) else {
            return Sighting::Ended(Cause::Cancelled.into());
        };
        let job = &submitted.job;
        match submitted.pods.get(&position) {
            // A queueing system such as Kueue holds a Job back this way, and takes its pods away.
            _ if job.spec.suspend => Sighting::Waiting(Some("The Job is suspended".to_owned())),
            Some(pod) => sight_pod(pod, submitted.has_started, now),
            None if job.status.completed_indexes.0.contains(&position) => {
                Sighting::Ended(Outcome { exit_code: Some(0), ..Cause::Exited.into() })
            }
            None if submitted.has_lost(position) => {
                let start = format!("{}-{position}-", name.0);
                let mut events = self.preempted.items.iter();
                let was_preempted = events.any(|it| it.involved_object.name.starts_with(&start));
                Sighting::Ended(
                    if was_preempted { Cause::Preempted } else { Cause::NodeLost }.into(),
                )
            }
            None => Sighting::Waiting(Some("The Job has no pod yet".to_owned())),
        }
    }
}

fn sight_pod(pod: &Object, has_any_started: bool, now: DateTime<Utc>) -> Sighting {
    let (status, terminated) = (&pod.status, pod.container("terminated"));
    let started = terminated.or(pod.container("running")).and_then(|it| it.started_at);
    let exit_code = terminated.and_then(|it| it.exit_code);
    let exit_code = exit_code.or((status.phase == "Succeeded").then_some(0));
    // A container ends a moment before its pod says why, so the pod's end is waited for. But a
    // second container could keep the pod running for ever.
    let is_over = ["Succeeded", "Failed"].contains(&status.phase.as_str())
        || (terminated.is_some() && status.container_statuses.len() > 1);
    // No kubelet is left to say that such a pod has ended.
    let is_lost = pod.is_deleted() && pod.disruption().is_some_and(|it| NODE_LOSSES.contains(&it));
    let cause = if is_lost {
        if exit_code == Some(0) { Cause::Exited } else { Cause::NodeLost }
    } else if is_over {
        cause_of_end(pod, exit_code)
    } else if status.phase == "Running" {
        return Sighting::Running(started);
    } else {
        return sight_pending(pod, has_any_started, now);
    };
    let (stopped, node) = (terminated.and_then(|it| it.finished_at), pod.spec.node_name.clone());
    Sighting::Ended(Outcome { cause, exit_code, started, stopped, node })
}

fn cause_of_end(pod: &Object, exit_code: Option<i32>) -> Cause {
    let (status, terminated) = (&pod.status, pod.container("terminated"));
    let is_preempted = pod.disruption().is_some_and(|it| !NODE_LOSSES.contains(&it));
    match (status.reason.as_str(), terminated.map(|it| (it.reason.as_str(), &it.message))) {
        ("DeadlineExceeded", _) => Cause::TimedOut,
        (_, Some(("OOMKilled", _))) => Cause::OutOfMemory,
        ("Evicted", _) if status.message.contains("memory") => Cause::OutOfMemory,
        ("Evicted", _) => Cause::Preempted,
        ("NodeLost", _) => Cause::NodeLost,
        _ if is_preempted => Cause::Preempted,
        _ if pod.is_deleted() && exit_code != Some(0) => Cause::Cancelled,
        (_, Some(("StartError" | "ContainerCannotRun", message))) => {
            Cause::NotStarted(format!("CannotStartContainerError: {message}"))
        }
        ("", _) | (_, Some(_)) => Cause::Exited,
        // The kubelet turned the pod away.
        (reason, None) => Cause::NotStarted(format!("{reason}: {}", status.message)),
    }
}

fn sight_pending(pod: &Object, has_any_started: bool, now: DateTime<Utc>) -> Sighting {
    let Some(ContainerState { reason, message, .. }) = pod.container("waiting") else {
        return Sighting::Waiting(
            pod.condition("PodScheduled", "False").map(|it| it.message.clone()),
        );
    };
    let is_hopeless = match reason.as_str() {
        "InvalidImageName" | "ErrImageNeverPull" => true,
        "ImagePullBackOff" => pod.status.start_time.is_some_and(|at| now - at > PULL_PATIENCE),
        _ => false,
    };
    // An image that another child runs is only slow to come.
    if is_hopeless && !has_any_started {
        let why = format!("CannotPullContainerError: {message}");
        return Sighting::Ended(Cause::NotStarted(why).into());
    }
    Sighting::Waiting(Some([reason.as_str(), message].join(": ").trim_end_matches(": ").to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sight(job_status: Value, pod_status: Option<Value>, is_deleted: bool) -> String {
        let metadata = json!({
            "labels": {SUBMISSION: "j"},
            "annotations": {POSITION: "0"},
            "deletionTimestamp": is_deleted.then_some("2027-01-01T00:00:00Z"),
        });
        let mut items =
            vec![json!({"kind": "Job", "metadata": {"name": "j"}, "status": job_status})];
        items.extend(
            pod_status.map(|it| json!({"kind": "Pod", "metadata": metadata, "status": it})),
        );
        let listing = Listing::deserialize(json!({"items": items})).unwrap();
        let now = "2027-01-01T00:10:00Z".parse().unwrap();
        match listing.sight(&SubmissionName("j".into()), 0, now) {
            Sighting::Ended(it) => format!("{:?} {:?}", it.cause, it.exit_code),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_pod_tells_why_it_waits_or_ended() {
        let state = |state: Value| json!([{"name": "job", "state": state}]);
        let ended = |code: i32, reason: &str| {
            state(json!({"terminated": {"exitCode": code, "reason": reason}}))
        };
        let disrupted = |reason: &str| json!([{"type": "DisruptionTarget", "status": "True", "reason": reason}]);
        let pulling =
            state(json!({"waiting": {"reason": "ImagePullBackOff", "message": "no such tag"}}));
        let unplaced = json!([{"type": "PodScheduled", "status": "False", "message": "no GPU"}]);
        for (status, is_deleted, expected) in [
            (
                json!({"phase": "Pending", "conditions": unplaced}),
                false,
                r#"Waiting(Some("no GPU"))"#,
            ),
            (
                json!({"phase": "Pending", "startTime": "2027-01-01T00:09:00Z", "containerStatuses": pulling}),
                false,
                r#"Waiting(Some("ImagePullBackOff: no such tag"))"#,
            ),
            (
                json!({"phase": "Pending", "startTime": "2027-01-01T00:00:00Z", "containerStatuses": pulling}),
                false,
                r#"NotStarted("CannotPullContainerError: no such tag") None"#,
            ),
            (
                json!({"phase": "Running", "containerStatuses": ended(143, "Error")}),
                false,
                "Running(None)",
            ),
            (json!({"phase": "Succeeded"}), false, "Exited Some(0)"),
            (json!({"phase": "Failed"}), false, "Exited None"),
            (
                json!({"phase": "Failed", "containerStatuses": ended(137, "OOMKilled")}),
                false,
                "OutOfMemory Some(137)",
            ),
            (
                json!({"phase": "Failed", "containerStatuses": ended(143, "Error")}),
                true,
                "Cancelled Some(143)",
            ),
            (json!({"phase": "Failed", "reason": "DeadlineExceeded"}), false, "TimedOut None"),
            (
                json!({"phase": "Succeeded", "conditions": disrupted("PreemptionByScheduler")}),
                true,
                "Preempted Some(0)",
            ),
            (
                json!({"phase": "Running", "conditions": disrupted("PreemptionByScheduler")}),
                true,
                "Running(None)",
            ),
            (
                json!({"phase": "Running", "conditions": disrupted("DeletionByTaintManager")}),
                true,
                "NodeLost None",
            ),
        ] {
            assert_eq!(sight(json!({}), Some(status), is_deleted), expected);
        }
    }

    #[test]
    fn a_job_remembers_the_pods_that_have_gone() {
        assert_eq!(sight(json!({"completedIndexes": "0-2"}), None, false), "Exited Some(0)");
        assert_eq!(sight(json!({"failedIndexes": "0,4"}), None, false), "NodeLost None");
        assert!(sight(json!({"failedIndexes": "1"}), None, false).starts_with("Waiting"));
    }
}
