//! What the engine needs from the outside world. The `tasks` crate provides it.

use std::time::Duration;

use async_trait::async_trait;
use dandori_asl::{Failure, Payload, ResourceKind};
use dandori_interpreter::{Attempt, Call, Identity, Item, ItemReader};
use dandori_store::ExecutionId;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::access::AccessScope;
use crate::stored::attempt_key;
use crate::{FunctionStatus, JobStatus, QueueSummary, function_name, names};

/// Everything that a Task state can call, bar activities and nested executions, which the engine
/// serves itself unless they are mocked.
#[async_trait]
pub trait Tasks: Send + Sync + 'static {
    /// Whether a mock answers this call. Asked only of executions started with a test case.
    fn is_mocked(&self, _task: &Task) -> bool {
        false
    }

    /// Whether sending the call a second time after a crash is harmless.
    fn is_repeatable(&self, _task: &Task) -> bool {
        false
    }

    /// The error name, such as `Lambda.SdkClientException`, for a call that was sent before a crash
    /// and has no result.
    fn lost_error(&self, _task: &Task) -> String {
        "States.TaskFailed".to_owned()
    }

    /// The pool of slots that the call waits for. Until it has one it is only a row in the store,
    /// and machines take turns.
    fn slots(&self, _task: &Task) -> Slots {
        Slots::default()
    }

    /// The functions that this node has. [`crate::Engine::review_functions`] must follow any change
    /// in their names or slots.
    fn functions(&self) -> Vec<FunctionStatus> {
        Vec::new()
    }

    /// Makes the call, which is already stored as sent. The future is dropped when the attempt is
    /// abandoned, which must stop its local work.
    async fn call(&self, task: &Task, log: &CallLog) -> Result<Reply, Failure>;

    /// [`Tasks::call`] for TestState, which also notes an HTTP Task's `request` and `response`.
    async fn trace(&self, task: &Task, _notes: &mut Map<String, Value>) -> Result<Reply, Failure> {
        self.call(task, &CallLog::default()).await
    }

    /// Follows a `.sync` job to its end, given what [`Tasks::call`] returned; also after a restart.
    /// When `abandoned` fires it cancels the job and returns. At shutdown it is just dropped.
    async fn follow(
        &self,
        task: &Task,
        _submitted: &Payload,
        _journal: &dyn Journal,
        _abandoned: CancellationToken,
    ) -> Result<Payload, Failure> {
        Err(Failure::new("States.Runtime", format!("{} has no .sync form", task.call.resource.arn)))
    }

    /// The queues on which `batch:submitJob` runs jobs without AWS. Their jobs are not counted.
    fn queues(&self) -> Vec<QueueSummary> {
        Vec::new()
    }

    /// The end of what a job on one of those queues has printed so far.
    async fn job_log(&self, _job: &JobStatus) -> String {
        String::new()
    }
}

/// Where the follower of a job keeps what must outlast it.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Commits the job's status and log, and `submitted`, which the next follower is given in place
    /// of the call's response. Returns false if the attempt is no longer this follower's.
    async fn keep(&self, submitted: Payload, job: JobStatus, log: String) -> bool;
}

/// Tells an attempt from all others in its store, and is the same on every node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttemptId(pub u128);

impl AttemptId {
    pub(crate) fn new(execution: ExecutionId, attempt: Attempt) -> Self {
        let [high, low] = [execution.0, attempt_key(attempt).0].map(i64::cast_unsigned);
        Self((u128::from(high) << 64) | u128::from(low))
    }
}

/// A call and the execution that makes it.
#[derive(Clone, Debug)]
pub struct Task {
    pub call: Call,
    pub id: AttemptId,
    /// It finishes what the attempt `id` began and does not wait for. See [`Reply::Accepted`].
    pub is_detached: bool,
    pub caller: Caller,
    pub execution_arn: String,
    /// For a Map Run's child, the name of the machine that holds the Map state.
    pub machine_name: String,
    pub test_case: Option<String>,
    /// The token that answers a `.waitForTaskToken` call, to be kept out of logs.
    pub token: Option<String>,
    /// What it may touch if it calls this server.
    pub scope: AccessScope,
}

impl Task {
    /// The name of the function that it calls, if it is a Lambda task.
    pub fn function_name(&self) -> Option<&str> {
        let Call { resource, parameters, .. } = &self.call;
        let name_or_arn = match resource.kind {
            ResourceKind::Function { .. } => &*resource.arn,
            _ if resource.is_lambda() => parameters.value().get("FunctionName")?.as_str()?,
            _ => return None,
        };
        Some(function_name(name_or_arn))
    }
}

/// The machine in whose name something outside is called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    /// Without a version, an alias or a Map state's label.
    pub machine_arn: String,
    pub role_arn: String,
}

impl Caller {
    pub(crate) fn of(execution: &Identity) -> Self {
        let machine_arn = names::without_label(&execution.machine_arn).to_owned();
        Self { machine_arn, role_arn: execution.role_arn.to_string() }
    }
}

/// What a call came back with.
#[derive(Debug)]
pub enum Reply {
    /// The service's response. A `.sync` job is then followed; a token is then waited for.
    Returned(Payload),
    /// The same, for a Lambda call of the type `Event`. The engine keeps `event`, the parameters of
    /// a plain `lambda:invoke`, and makes that call itself with Lambda's retries. For
    /// `batch:submitJob`, it makes the `.sync` form of the call with them.
    Accepted { response: Payload, event: Payload },
    /// The whole attempt's result, as a mock gives it, whatever the resource's pattern.
    Completed(Result<Payload, Failure>),
    /// The same, once this much time has passed on the engine's clock, which may jump meanwhile.
    Delayed(Duration, Result<Payload, Failure>),
    /// The call was not made, or is harmless to make again, and goes back to its queue.
    Requeue,
}

/// A bound on how many calls of one kind a node has in flight.
#[derive(Clone, Debug)]
pub struct Slots {
    /// Calls that name the same pool share its slots.
    pub pool: String,
    pub limit: usize,
}

impl Slots {
    /// For the calls of one of [`Tasks::functions`]. With a limit of zero they wait.
    pub fn of_function(name: &str, limit: usize) -> Self {
        Self { pool: [names::FUNCTION, name].concat(), limit }
    }

    /// For calls that take up nothing while they last, such as mocks.
    pub fn unlimited() -> Self {
        Self { pool: "unlimited".to_owned(), limit: usize::MAX }
    }
}

impl Default for Slots {
    fn default() -> Self {
        Self { pool: "other".to_owned(), limit: 256 }
    }
}

/// What a function printed during one attempt, which is kept for the console.
#[derive(Default)]
pub struct CallLog(pub(crate) Mutex<String>);

impl CallLog {
    pub fn replace(&self, text: &str) {
        text.clone_into(&mut self.0.lock());
    }

    pub fn text(&self) -> String {
        self.0.lock().clone()
    }
}

/// Where Map Runs read their items and write their results.
#[async_trait]
pub trait Items: Send + Sync + 'static {
    /// Opens a reader. With `resume`, it reads the source as it was pinned, or fails if that is
    /// gone, and starts after the items already taken.
    async fn read(
        &self,
        caller: &Caller,
        execution_arn: &str,
        reader: &ItemReader,
        resume: Option<Resume>,
    ) -> Result<ItemStream, Failure>;

    /// Streams one object to a bucket, replacing any of that name.
    async fn write(
        &self,
        caller: &Caller,
        bucket: &str,
        key: &str,
        body: BoxStream<'static, Result<Vec<u8>, Failure>>,
    ) -> Result<(), Failure>;
}

/// How far an earlier reader got.
#[derive(Clone, Debug)]
pub struct Resume {
    pub pin: String,
    pub taken: u64,
    /// The last item taken, so that a listing can go on from its key.
    pub last: Option<Payload>,
}

/// A source's items, in an order that repeats.
pub struct ItemStream {
    /// Names this version of the source: an ETag, a version or a snapshot.
    pub pin: String,
    /// Chunks of about a thousand items or a megabyte.
    pub chunks: BoxStream<'static, Result<Vec<Item>, Failure>>,
}
