//! A router that a reload can replace while the engine runs.

use std::sync::Arc;

use async_trait::async_trait;
use dandori_asl::{Failure, Payload};
use dandori_engine::{
    CallLog, Caller, FunctionStatus, ItemStream, Items, JobStatus, Journal, QueueSummary, Reply,
    Resume, Slots, Task, Tasks,
};
use dandori_interpreter::ItemReader;
use futures::stream::BoxStream;
use parking_lot::RwLock;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

/// Hands each call to the latest `T`. A call in flight ends with the one that it began with.
pub struct Live<T>(RwLock<Arc<T>>);

impl<T> Live<T> {
    pub fn new(first: T) -> Arc<Self> {
        Arc::new(Self(RwLock::new(Arc::new(first))))
    }

    pub fn current(&self) -> Arc<T> {
        self.0.read().clone()
    }

    pub fn replace(&self, next: T) {
        *self.0.write() = Arc::new(next);
    }
}

#[warn(clippy::missing_trait_methods)]
#[async_trait]
impl<T: Tasks> Tasks for Live<T> {
    fn is_mocked(&self, task: &Task) -> bool {
        self.current().is_mocked(task)
    }

    fn is_repeatable(&self, task: &Task) -> bool {
        self.current().is_repeatable(task)
    }

    fn lost_error(&self, task: &Task) -> String {
        self.current().lost_error(task)
    }

    fn slots(&self, task: &Task) -> Slots {
        self.current().slots(task)
    }

    fn functions(&self) -> Vec<FunctionStatus> {
        self.current().functions()
    }

    async fn call(&self, task: &Task, log: &CallLog) -> Result<Reply, Failure> {
        self.current().call(task, log).await
    }

    async fn trace(&self, task: &Task, notes: &mut Map<String, Value>) -> Result<Reply, Failure> {
        self.current().trace(task, notes).await
    }

    async fn follow(
        &self,
        task: &Task,
        submitted: &Payload,
        journal: &dyn Journal,
        abandoned: CancellationToken,
    ) -> Result<Payload, Failure> {
        self.current().follow(task, submitted, journal, abandoned).await
    }

    fn queues(&self) -> Vec<QueueSummary> {
        self.current().queues()
    }

    async fn job_log(&self, job: &JobStatus) -> String {
        self.current().job_log(job).await
    }
}

#[warn(clippy::missing_trait_methods)]
#[async_trait]
impl<T: Items> Items for Live<T> {
    async fn read(
        &self,
        caller: &Caller,
        execution_arn: &str,
        reader: &ItemReader,
        resume: Option<Resume>,
    ) -> Result<ItemStream, Failure> {
        self.current().read(caller, execution_arn, reader, resume).await
    }

    async fn write(
        &self,
        caller: &Caller,
        bucket: &str,
        key: &str,
        body: BoxStream<'static, Result<Vec<u8>, Failure>>,
    ) -> Result<(), Failure> {
        self.current().write(caller, bucket, key, body).await
    }
}
