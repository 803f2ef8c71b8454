//! `batch:submitJob` on queues of this server's own: this machine, Slurm or Kubernetes.
//!
//! The call itself only checks the `request` against the job's entry in `config`, and names the
//! job. Once that answer is committed, a `follower` submits the job and keeps its `record`. So a
//! crash can never leave a job that nothing names. A `queue` paces the followers' commands, and
//! `runners` has the three schedulers behind one trait.

mod config;
mod description;
mod follower;
mod indexes;
mod job;
mod outcome;
mod queue;
mod record;
mod request;
mod runners;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::Utc;
use dandori_asl::{Failure, Family, Pattern, Payload, sdk};
use dandori_engine::{CallLog, JobStatus, Journal, QueueSummary, Reply, Task, Tasks};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::config::Definition;
pub use self::config::{JobConfig, QueueConfig, RunnerKind};
use self::follower::{Follower, Parting};
use self::job::Job;
use self::queue::Queue;
use self::record::{Record, Submission};
use self::request::Request;
use crate::ConfigError;

/// Where the queues of one Dandori are.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub region: String,
    pub account: String,
    /// The configuration's folder, which its relative paths start from.
    pub base: PathBuf,
    /// Where local jobs leave their logs, unless their queue names a folder.
    pub local_folder: PathBuf,
}

/// The configured queues and kinds of job. Cheap to clone.
#[derive(Clone, Default)]
pub struct Queues {
    by_name: Arc<BTreeMap<String, Arc<Queue>>>,
    definitions: Arc<BTreeMap<String, Arc<Definition>>>,
    arn_prefix: String,
    /// The followers of jobs that a task waits for, and what tells them all to cancel.
    awaited: TaskTracker,
    closing: CancellationToken,
}

impl Queues {
    /// Those of a configuration. A queue that is among these, unchanged, stays the same one.
    pub fn renewed(
        &self,
        queues: &BTreeMap<String, QueueConfig>,
        jobs: &BTreeMap<String, JobConfig>,
        site: &Site,
    ) -> Result<Self, ConfigError> {
        let mut by_name = BTreeMap::new();
        for (name, config) in queues {
            config.check(name).map_err(|it| ConfigError::new(format!("[queues.{name}]"), it))?;
            let same = self.by_name.get(name).filter(|queue| queue.config == *config).cloned();
            let new = || Queue::new(name, config, runners::of(name, config, site));
            by_name.insert(name.clone(), same.unwrap_or_else(new));
        }
        let mut definitions = BTreeMap::new();
        for (name, config) in jobs {
            let definition = Definition::new(name, config, &site.base)
                .map_err(|problem| ConfigError::new(format!("[jobs.{name}]"), problem))?;
            definitions.insert(name.clone(), Arc::new(definition));
        }
        Ok(Self {
            by_name: Arc::new(by_name),
            definitions: Arc::new(definitions),
            arn_prefix: format!("arn:aws:batch:{}:{}", site.region, site.account),
            ..self.clone()
        })
    }

    /// Cancels every job that a task waits for. A store in memory is about to forget them.
    pub async fn cancel_awaited_jobs(&self) {
        self.closing.cancel();
        self.awaited.close();
        self.awaited.wait().await;
    }

    /// Whether the task is `batch:submitJob`, to any queue.
    pub(crate) fn is_submission(task: &Task) -> bool {
        let names =
            task.call.resource.integration().map(|it| (it.family, &*it.service, &*it.action));
        names == Some((Family::Optimized, "batch", "submitJob"))
    }

    /// Whether the task submits a job to one of these queues.
    pub(crate) fn serves(&self, task: &Task) -> bool {
        let queue = || task.call.parameters.value().get("JobQueue")?.as_str();
        Self::is_submission(task)
            && queue().is_some_and(|it| self.by_name.contains_key(request::queue_name(it)))
    }

    /// Whether the job that `submitted` names was named here, and not by AWS.
    pub(crate) fn has_named(task: &Task, submitted: &Payload) -> bool {
        submitted.value()["JobId"] == job::id_for(task)
    }

    fn job(&self, task: &Task) -> Result<(Job, Arc<Queue>), String> {
        let request = Request::parse(&task.call.parameters)?;
        let queue =
            self.by_name.get(&request.queue).cloned().ok_or_else(|| {
                format!("The configuration no longer has [queues.{}]", request.queue)
            })?;
        let definition = self.definitions.get(&request.definition).cloned();
        let (id, arn_prefix) = (job::id_for(task), self.arn_prefix.clone());
        Ok((Job { id, request, definition, arn_prefix }, queue))
    }

    /// The job, if it could be submitted as it is.
    fn admit(&self, task: &Task) -> Result<Job, String> {
        let (job, queue) = self.job(task)?;
        queue.runner.check(&job.spec(Submission { first: 0, count: 1, attempt: 1 })?)?;
        Ok(job)
    }
}

#[async_trait]
impl Tasks for Queues {
    fn is_repeatable(&self, _task: &Task) -> bool {
        true
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        let request_id = uuid::Uuid::new_v4().to_string();
        let job = self.admit(task).map_err(|message| refusal(&message, &request_id))?;
        let mut response =
            json!({"JobArn": job.arn(), "JobId": job.id, "JobName": job.request.name});
        let headers = [("Content-Type", "application/json"), ("x-amzn-RequestId", &request_id)];
        let headers = headers.into_iter().map(|(name, it)| (name.to_owned(), json!([it])));
        sdk::add_metadata(&mut response, 200, Some(&request_id), headers.collect());
        let response = response.into();
        Ok(match task.call.resource.pattern() {
            Pattern::Sync | Pattern::SyncJson => Reply::Returned(response),
            _ => Reply::Accepted { response, event: task.call.parameters.clone() },
        })
    }

    /// TestState has no execution to keep the job, so that is followed in memory.
    async fn trace(&self, task: &Task, _: &mut Map<String, Value>) -> Result<Reply, Failure> {
        struct Unkept;

        #[async_trait]
        impl Journal for Unkept {
            async fn keep(&self, _: Payload, _: JobStatus, _: String) -> bool {
                true
            }
        }

        let reply = self.call(task, &CallLog::default()).await?;
        if let Reply::Accepted { response, .. } = &reply {
            let (queues, task, response) = (self.clone(), task.clone(), response.clone());
            let never = CancellationToken::new();
            tokio::spawn(async move { queues.follow(&task, &response, &Unkept, never).await });
        }
        Ok(reply)
    }

    async fn follow(
        &self,
        task: &Task,
        submitted: &Payload,
        journal: &dyn Journal,
        abandoned: CancellationToken,
    ) -> Result<Payload, Failure> {
        let failed = |cause: String| Failure::new("States.TaskFailed", cause);
        let lost = |why: String| failed(format!("{why}. Its job may still be running."));
        let (job, queue) = self.job(task).map_err(lost)?;
        let record = read_record(&job, submitted.value()).map_err(lost)?;

        let is_awaited = !task.is_detached;
        let unwanted =
            if is_awaited { self.closing.child_token() } else { CancellationToken::new() };
        if abandoned.is_cancelled() {
            unwanted.cancel();
        }
        let pass_on = async {
            abandoned.cancelled().await;
            unwanted.cancel();
            std::future::pending().await
        };
        let following = is_awaited.then(|| self.awaited.token());
        let parting = tokio::select! {
            parting = Follower::new(job, queue, record, journal).run(&unwanted) => parting,
            never = pass_on => never,
        };
        drop(following);
        match parting {
            Parting::Succeeded(description) => Ok(description.into()),
            Parting::Failed(description) => Err(failed(description.to_string())),
            Parting::Replaced => Err(failed("Another node follows the job.".to_owned())),
            Parting::Cancelled => {
                // When the process is closing, no Retry or Catch should begin more work.
                abandoned.cancelled().await;
                Err(failed("The job was cancelled.".to_owned()))
            }
        }
    }

    fn queues(&self) -> Vec<QueueSummary> {
        self.by_name.values().map(|queue| queue.summary()).collect()
    }

    async fn job_log(&self, job: &JobStatus) -> String {
        let log = job.log_name.clone().and_then(|name| name.try_into().ok());
        let definition = self.definitions.get(&job.definition).map(Arc::as_ref);
        match (self.by_name.get(&job.queue), log) {
            (Some(queue), Some(log)) => queue.recent_log(&log, definition).await,
            _ => String::new(),
        }
    }
}

/// `submitted` is the call's response until a follower has put its record there.
fn read_record(job: &Job, submitted: &Value) -> Result<Record, String> {
    match submitted.get("format") {
        None => Ok(Record::new(job.id.clone(), job.request.array_size.unwrap_or(1), Utc::now())),
        Some(format) if *format == record::FORMAT => Record::deserialize(submitted)
            .map_err(|error| format!("The attempt's record cannot be read: {error}")),
        Some(_) => Err("A later release of Dandori began this attempt".to_owned()),
    }
}

/// As Batch refuses a request.
fn refusal(message: &str, request_id: &str) -> Failure {
    let (code, request_id) = ("ClientException", Some(request_id));
    let refusal = sdk::Refusal { message, status: 400, code, request_id, ..Default::default() };
    crate::bounded_failure("Batch.ClientException", &refusal.optimized_cause("AWSBatch"))
}
