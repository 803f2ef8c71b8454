//! Hands each call to the one provider that serves its resource.

use std::sync::Arc;

use async_trait::async_trait;
use dandori_asl::{Failure, Family, Payload};
use dandori_engine::{
    CallLog, Caller, FunctionStatus, ItemStream, Items, JobStatus, Journal, QueueSummary, Reply,
    Resume, Slots, Task, Tasks,
};
use dandori_interpreter::ItemReader;
use futures::stream::BoxStream;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::functions::Functions;
use crate::http::Connections;
use crate::jobs::Queues;
use crate::{Mocks, OwnApi};

/// Everything that a Task state can call. A mock comes first, and AWS takes what is left.
pub struct Router {
    pub mocks: Mocks,
    pub functions: Functions,
    pub http: Connections,
    pub queues: Queues,
    /// `aws-sdk:sfn:*`.
    pub own_api: OwnApi,
    /// `arn:dandori:states:::*`.
    pub catalog: Arc<dyn Tasks>,
    pub aws: Arc<dyn Tasks>,
}

impl Router {
    fn provider(&self, task: &Task) -> &dyn Tasks {
        if self.mocks.is_mocked(task) {
            return &self.mocks;
        }
        let resource = &task.call.resource;
        match resource.integration().map(|it| (it.family, &*it.service, &*it.action)) {
            Some((Family::Dandori, ..)) => &*self.catalog,
            Some((Family::Optimized, "http", "invoke")) => &self.http,
            // The engine starts an execution's nested ones itself, so only TestState's come here.
            Some((Family::AwsSdk, "sfn", _) | (Family::Optimized, "states", _)) => &self.own_api,
            _ if resource.is_lambda() && self.functions.of(task).is_some() => &self.functions,
            _ if self.queues.serves(task) => &self.queues,
            _ => &*self.aws,
        }
    }

    /// A call that was kept from AWS was most likely meant for a local function or queue.
    fn advise(&self, task: &Task, mut failure: Failure) -> Failure {
        let advice = if Queues::is_submission(task) {
            " To run the job without AWS, name its queue under [queues]."
        } else if task.call.resource.is_lambda() && self.functions.of(task).is_none() {
            " To run the function on this machine, name it under [functions]."
        } else {
            return failure;
        };
        if failure.error.as_deref() == Some("States.Permissions")
            && let Some(cause) = &mut failure.cause
        {
            cause.push_str(advice);
        }
        failure
    }
}

#[async_trait]
impl Tasks for Router {
    fn is_mocked(&self, task: &Task) -> bool {
        self.mocks.is_mocked(task)
    }

    fn is_repeatable(&self, task: &Task) -> bool {
        self.provider(task).is_repeatable(task)
    }

    fn lost_error(&self, task: &Task) -> String {
        self.provider(task).lost_error(task)
    }

    fn slots(&self, task: &Task) -> Slots {
        self.provider(task).slots(task)
    }

    fn functions(&self) -> Vec<FunctionStatus> {
        self.functions.functions()
    }

    async fn call(&self, task: &Task, log: &CallLog) -> Result<Reply, Failure> {
        self.provider(task).call(task, log).await.map_err(|failure| self.advise(task, failure))
    }

    async fn trace(&self, task: &Task, notes: &mut Map<String, Value>) -> Result<Reply, Failure> {
        self.provider(task).trace(task, notes).await
    }

    async fn follow(
        &self,
        task: &Task,
        submitted: &Payload,
        journal: &dyn Journal,
        abandoned: CancellationToken,
    ) -> Result<Payload, Failure> {
        // A job stays where it was submitted, whatever queues the configuration has by now.
        let provider: &dyn Tasks = match Queues::is_submission(task) {
            true if Queues::has_named(task, submitted) => &self.queues,
            true => &*self.aws,
            false => self.provider(task),
        };
        provider.follow(task, submitted, journal, abandoned).await
    }

    fn queues(&self) -> Vec<QueueSummary> {
        self.queues.queues()
    }

    async fn job_log(&self, job: &JobStatus) -> String {
        self.queues.job_log(job).await
    }
}

/// Everything that a Map Run can read from and write to.
pub struct ItemRouter {
    pub catalog: Arc<dyn Items>,
    pub objects: Arc<dyn Items>,
}

#[async_trait]
impl Items for ItemRouter {
    async fn read(
        &self,
        caller: &Caller,
        execution_arn: &str,
        reader: &ItemReader,
        resume: Option<Resume>,
    ) -> Result<ItemStream, Failure> {
        let is_ours = reader.resource.integration().is_some_and(|it| it.family == Family::Dandori);
        if is_ours { &self.catalog } else { &self.objects }
            .read(caller, execution_arn, reader, resume)
            .await
    }

    async fn write(
        &self,
        caller: &Caller,
        bucket: &str,
        key: &str,
        body: BoxStream<'static, Result<Vec<u8>, Failure>>,
    ) -> Result<(), Failure> {
        self.objects.write(caller, bucket, key, body).await
    }
}
