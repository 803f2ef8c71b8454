//! The Job that stands for a submission.

use serde_json::{Map, Value, json};

use super::{CONTAINER, FOLLOWED, POSITION, SUBMISSION};
use crate::jobs::config::QueueConfig;
use crate::jobs::runners::Spec;

const JOB_ID: &str = "AWS_BATCH_JOB_ID";
const ARRAY_INDEX: &str = "AWS_BATCH_JOB_ARRAY_INDEX";

/// Each position gets one pod, which is never replaced: retries are Dandori's to make.
pub(super) fn job(spec: &Spec, queue: &QueueConfig) -> Value {
    let labels = json!({
        "app.kubernetes.io/managed-by": "dandori", FOLLOWED: "true", SUBMISSION: spec.name.0,
    });
    // With one limit for all, a child that failed would end the others.
    let limit = if spec.count > 1 { "backoffLimitPerIndex" } else { "backoffLimit" };
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": spec.name.0, "labels": labels, "annotations": {"dandori/job-name": spec.job_name},
        },
        "spec": {
            "completionMode": "Indexed",
            "completions": spec.count,
            "parallelism": spec.count,
            limit: 0,
            "ttlSecondsAfterFinished": queue.keep.as_secs(),
            "template": {"metadata": {"labels": labels}, "spec": pod(spec, queue)},
        },
    })
}

fn pod(spec: &Spec, queue: &QueueConfig) -> Value {
    let mut pod = json!({
        "containers": [container(spec, queue)],
        // They would add variables for every Service of the namespace.
        "enableServiceLinks": false,
    });
    merge(&mut pod, queue.pod.clone().into());
    merge(&mut pod, spec.definition.config.pod.clone().into());
    pod["restartPolicy"] = "Never".into();
    // The pod's deadline counts from its start. The Job's would count its time in the queue too.
    if let Some(seconds) = spec.timeout_seconds {
        pod["activeDeadlineSeconds"] = seconds.into();
    }
    pod
}

fn container(spec: &Spec, queue: &QueueConfig) -> Value {
    let mut container = Value::from(queue.container.clone());
    merge(&mut container, spec.definition.config.container.clone().into());
    let (resources, mut requests, mut limits) = (spec.resources, Map::new(), Map::new());
    requests.extend(resources.vcpus.map(|it| ("cpu".into(), it.to_string().into())));
    limits.extend(resources.memory_mib.map(|it| ("memory".into(), format!("{it}Mi").into())));
    limits.extend(resources.gpus.map(|it| ("nvidia.com/gpu".into(), it.to_string().into())));
    let own = json!({
        "name": CONTAINER,
        "env": variables(spec),
        "resources": {"requests": requests, "limits": limits},
    });
    merge(&mut container, own);
    if let Some(image) = &spec.definition.config.image {
        container["image"] = image.as_str().into();
    }
    // As on Batch, the command takes the place of the image's CMD, and follows its ENTRYPOINT.
    if !spec.command.is_empty() {
        container["args"] = spec.command.iter().map(|word| literal(word)).collect();
    }
    container
}

fn variables(spec: &Spec) -> Vec<Value> {
    let mut variables = Vec::new();
    match spec.first_index {
        Some(_) if spec.count > 1 => {
            let field = json!({"fieldPath": format!("metadata.annotations['{POSITION}']")});
            variables.push(json!({"name": ARRAY_INDEX, "valueFrom": {"fieldRef": field}}));
        }
        Some(index) => variables.push(json!({"name": ARRAY_INDEX, "value": index.to_string()})),
        None => {}
    }
    for (name, value) in &spec.variables {
        let value = match spec.first_index {
            Some(_) if name == JOB_ID => format!("{value}:$({ARRAY_INDEX})"),
            _ => literal(value),
        };
        variables.push(json!({"name": name, "value": value}));
    }
    variables
}

/// Kubernetes would put a variable's value in place of `$(NAME)`, and that may be a secret.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// Tables are merged and lists are joined. Any other value is replaced.
fn merge(base: &mut Value, more: Value) {
    match (base, more) {
        (Value::Object(base), Value::Object(more)) => {
            for (name, value) in more {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(more)) => base.extend(more),
        (base, more) => *base = more,
    }
}
