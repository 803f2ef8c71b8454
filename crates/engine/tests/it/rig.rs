//! An engine whose tasks and buckets are under the test's control.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dandori_asl::{Failure, Payload};
use dandori_engine::*;
use dandori_interpreter::{Item, ItemReader, Timestamp};
use dandori_store::Store;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub const FUNCTION: &str = "arn:aws:lambda:us-east-1:123456789012:function:f";

/// A function that echoes its input, and a bucket whose one object holds the numbers up to its key.
pub struct Outside {
    pub sent: Mutex<Vec<Value>>,
    /// Inputs that make the function fail.
    pub failing: Mutex<Vec<Value>>,
    pub slots: usize,
    /// Each result takes a permit.
    pub results: Semaphore,
    /// The jobs that were cancelled. No job ends by itself, and each cancellation takes a permit.
    pub cancelled: Mutex<Vec<Value>>,
    pub cancellations: Semaphore,
    pub objects: Mutex<BTreeMap<String, String>>,
}

impl Outside {
    pub fn new(slots: usize, results: usize) -> Arc<Self> {
        let results = Semaphore::new(results);
        Arc::new(Self {
            sent: Mutex::default(),
            failing: Mutex::default(),
            slots,
            results,
            cancelled: Mutex::default(),
            cancellations: Semaphore::new(0),
            objects: Mutex::default(),
        })
    }
}

#[async_trait]
impl Tasks for Outside {
    fn slots(&self, task: &Task) -> Slots {
        let limit = if task.call.parameters.value()["InvocationType"] == "Event" {
            100
        } else {
            self.slots
        };
        Slots { pool: limit.to_string(), limit }
    }

    fn lost_error(&self, task: &Task) -> String {
        let is_lambda = task.call.resource.integration().is_some();
        if is_lambda { "Lambda.SdkClientException" } else { "States.TaskFailed" }.to_owned()
    }

    async fn follow(
        &self,
        _: &Task,
        job: &Payload,
        _: &dyn dandori_engine::Journal,
        abandoned: CancellationToken,
    ) -> Result<Payload, Failure> {
        abandoned.cancelled().await;
        self.cancellations.acquire().await.unwrap().forget();
        self.cancelled.lock().push(job.value().clone());
        Err(Failure::default())
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        let input = task.call.parameters.value();
        if input["InvocationType"] == "Event" {
            return Ok(Reply::Accepted {
                response: Payload::empty(),
                event: input["Payload"].clone().into(),
            });
        }
        self.sent.lock().push(input.clone());
        self.results.acquire().await.unwrap().forget();
        assert_ne!(input, "panic");
        if self.failing.lock().contains(input) {
            return Err(Failure::new("Broken", "on purpose"));
        }
        Ok(Reply::Returned(task.call.parameters.clone()))
    }
}

#[async_trait]
impl Items for Outside {
    async fn read(
        &self,
        _: &Caller,
        _: &str,
        reader: &ItemReader,
        resume: Option<Resume>,
    ) -> Result<ItemStream, Failure> {
        let count: u64 = reader.parameters.value()["Key"].as_str().unwrap().parse().unwrap();
        let item = |n: u64| Item { value: json!(n).into(), key: None, source: "s3://b".into() };
        let items = (resume.map_or(0, |resume| resume.taken)..count).map(item);
        Ok(ItemStream {
            pin: "v1".to_owned(),
            chunks: stream::iter(items).chunks(7).map(Ok).boxed(),
        })
    }

    async fn write(
        &self,
        _: &Caller,
        _: &str,
        key: &str,
        body: BoxStream<'static, Result<Vec<u8>, Failure>>,
    ) -> Result<(), Failure> {
        let text = String::from_utf8(body.try_concat().await?).unwrap();
        self.objects.lock().insert(key.to_owned(), text);
        Ok(())
    }
}

pub struct Rig {
    pub engine: Engine,
    pub outside: Arc<Outside>,
}

impl Rig {
    pub fn open(store: Store, outside: Arc<Outside>, options: Options) -> Self {
        Self {
            engine: Engine::open(store, outside.clone(), outside.clone(), options).unwrap(),
            outside,
        }
    }

    pub fn real() -> Self {
        Self::open(Store::memory().unwrap(), Outside::new(100, 1 << 20), Options::default())
    }

    /// Waits take no time.
    pub fn instant() -> Self {
        let options = Options {
            clock: ClockKind::Virtual(Timestamp(1_800_000_000_000)),
            ..Options::default()
        };
        Self::open(Store::memory().unwrap(), Outside::new(100, 1 << 20), options)
    }

    pub async fn deploy(&self, name: &str, states: Value) -> String {
        self.engine.deploy(name, &machine(states).to_string(), false).await.unwrap()
    }

    pub async fn start(&self, machine: &str, input: Value) -> String {
        self.engine.start(Start::new(machine, input.into())).await.unwrap().arn
    }

    pub async fn run(&self, states: Value, input: Value) -> ExecutionDetail {
        self.run_named("main", states, input).await
    }

    pub async fn run_named(&self, name: &str, states: Value, input: Value) -> ExecutionDetail {
        let machine = self.deploy(name, states).await;
        self.wait(&self.start(&machine, input).await).await
    }

    pub async fn wait(&self, arn: &str) -> ExecutionDetail {
        tokio::time::timeout(Duration::from_secs(60), self.engine.wait(arn)).await.unwrap().unwrap()
    }

    pub async fn list(&self, scope: Scope) -> Vec<ExecutionSummary> {
        let page = PageRequest { size: Some(10_000), cursor: None };
        self.engine
            .executions(ExecutionQuery { scope, page, ..Default::default() })
            .await
            .unwrap()
            .items
    }
}

/// Chains one state or a list of them.
pub fn machine(states: Value) -> Value {
    let states = states.as_array().cloned().unwrap_or_else(|| vec![states]);
    let count = states.len();
    let named = states.into_iter().enumerate().map(|(index, mut state)| {
        match index + 1 == count {
            true => state["End"] = true.into(),
            false => state["Next"] = format!("S{}", index + 1).into(),
        }
        (format!("S{index}"), state)
    });
    json!({"StartAt": "S0", "States": named.collect::<serde_json::Map<_, _>>()})
}

pub fn call() -> Value {
    json!({"Type": "Task", "Resource": FUNCTION})
}

pub fn output(execution: &ExecutionDetail) -> &Value {
    execution.output.as_ref().map_or_else(|| panic!("{:?}", execution.failure), Payload::value)
}

pub fn error(execution: &ExecutionDetail) -> &str {
    execution.failure.as_ref().and_then(|failure| failure.error.as_deref()).unwrap_or_default()
}

pub fn code<T: std::fmt::Debug>(result: Result<T>) -> &'static str {
    match result {
        Err(Error::Refused { code, .. }) => code.as_str(),
        other => panic!("not refused: {other:?}"),
    }
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("it never came true");
}
