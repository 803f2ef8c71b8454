//! A job as workflows see it, in the shape of Batch's answers, and as people see it.

use chrono::{DateTime, Utc};
use dandori_asl::sdk::drop_nulls;
use dandori_engine::{ArrayProgress, JobPhase, JobStatus};
use serde_json::{Value, json};

use super::job::Job;
use super::outcome::Outcome;
use super::record::{Ended, Record};
use super::runners::Runner;

/// What `DescribeJobs` would say of a job that is over. The entry's own `env` stays out, since it
/// may hold secrets.
pub(super) fn describe(job: &Job, record: &Record, runner: &dyn Runner) -> Value {
    let request = &job.request;
    let variables = request.variables.iter();
    let mut description = json!({
        "Attempts": [],
        "Container": {
            "Command": job.command().ok(),
            "Environment": Value::from_iter(variables.map(|(name, it)| json!({"Name": name, "Value": it}))),
            "Image": job.definition.as_ref().and_then(|it| it.config.image.as_ref()),
            "ResourceRequirements": requirements(job),
        },
        "CreatedAt": record.created.timestamp_millis(),
        "DependsOn": [],
        "JobArn": job.arn(),
        "JobDefinition": format!("{}:job-definition/{}:1", job.arn_prefix, request.definition),
        "JobId": job.id,
        "JobName": request.name,
        "JobQueue": format!("{}:job-queue/{}", job.arn_prefix, request.queue),
        "Parameters": job.parameters(),
        "RetryStrategy": job.retry(),
        "StartedAt": milliseconds(record.started),
        "Status": record.phase().as_str(),
        "StoppedAt": milliseconds(record.stopped),
        "Tags": request.tags,
        "Timeout": job.timeout().map(|it| json!({"AttemptDurationSeconds": it.as_secs()})),
    });
    if let Some(size) = request.array_size {
        let summary = json!({
            "FAILED": record.failed, "PENDING": 0, "RUNNABLE": 0, "RUNNING": 0, "STARTING": 0,
            "SUBMITTED": 0, "SUCCEEDED": record.succeeded,
        });
        description["ArrayProperties"] = json!({"Size": size, "StatusSummary": summary});
        description["StatusReason"] =
            json!((record.failed > 0).then_some("Array Child Job failed"));
    } else if let Some(last) = record.ended.last() {
        description["Attempts"] = record.ended.iter().map(|it| attempt(it, runner)).collect();
        description["StatusReason"] = last.outcome.status_reason().into();
        let last = attempt(last, runner);
        for field in ["ExitCode", "LogStreamName", "Reason"] {
            description["Container"][field] = last["Container"][field].clone();
        }
    }
    drop_nulls(&mut description);
    description.sort_all_objects();
    description
}

fn attempt(Ended { outcome, log, .. }: &Ended, runner: &dyn Runner) -> Value {
    let Outcome { exit_code, started, stopped, .. } = outcome;
    let log = started.map(|_| runner.locate(log));
    json!({
        "Container": {"ExitCode": exit_code, "LogStreamName": log, "Reason": outcome.reason()},
        "StartedAt": milliseconds(*started),
        "StatusReason": outcome.status_reason(),
        "StoppedAt": milliseconds(*stopped),
    })
}

fn requirements(job: &Job) -> Value {
    let resources = job.resources();
    let amounts = [
        ("VCPU", resources.vcpus),
        ("MEMORY", resources.memory_mib.map(f64::from)),
        ("GPU", resources.gpus.map(f64::from)),
    ];
    let mut requirements = Vec::new();
    for (kind, amount) in amounts {
        requirements.extend(amount.map(|it| json!({"Type": kind, "Value": it.to_string()})));
    }
    requirements.into()
}

fn milliseconds(time: Option<DateTime<Utc>>) -> Option<i64> {
    time.map(|time| time.timestamp_millis())
}

/// What the console, REST and the command line show.
pub(super) fn status(job: &Job, record: &Record) -> JobStatus {
    let request = &job.request;
    let reason = match (record.phase(), record.ended.last()) {
        (JobPhase::Failed, Some(Ended { index, outcome, .. })) if request.array_size.is_some() => {
            Some(format!("Child {index}: {}", outcome.explanation()))
        }
        (JobPhase::Failed, Some(Ended { outcome, .. })) => Some(outcome.explanation()),
        (JobPhase::Runnable, _) => record.sent.iter().find_map(|sent| sent.reason.clone()),
        _ => None,
    };
    let Record { succeeded, failed, .. } = *record;
    JobStatus {
        id: job.id.clone(),
        name: request.name.clone(),
        queue: request.queue.clone(),
        definition: request.definition.clone(),
        status: record.phase(),
        reason,
        scheduler_id: record.scheduler_id.clone(),
        attempt: record.latest_attempt,
        array: request.array_size.map(|size| ArrayProgress { size, succeeded, failed }),
        created: record.created,
        started: record.started,
        stopped: record.stopped,
        log_name: record.telling_log().map(String::from),
    }
}
