//! Runs one case on an engine of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dandori_asl::{Payload, parse_timestamp};
use dandori_engine::{
    ClockKind, Engine, ExecutionDetail, ExecutionQuery, HistoryQuery, Options, PageRequest, Scope,
    Start,
};
use dandori_interpreter::{Event, Timestamp};
use dandori_store::Store;

use super::mocks::World;
use super::stage::Subject;
use super::{Case, Fallback, stage};

/// 2030-01-01T00:00:00Z, when a case starts unless it says otherwise.
const DEFAULT_START: Timestamp = Timestamp(1_893_456_000_000);

/// Real time that a case may take. Only a busy loop with no limit on its history comes near it.
const PATIENCE: Duration = Duration::from_secs(60);

/// What happened in a case.
pub struct Run {
    pub execution: ExecutionDetail,
    pub events: Vec<Event>,
    /// Every child of a Map Run, at any depth: the Map state, and the child's history.
    pub children: Vec<(String, Vec<Event>)>,
    pub(super) calls: HashMap<String, Vec<Payload>>,
    pub(super) unanswered: Option<(String, Payload)>,
}

impl Run {
    /// The run, unless a call that had no mock cut it short.
    pub fn answered(self) -> Result<Self, String> {
        match &self.unanswered {
            Some((state, _)) => Err(format!("no mock answers a call of {state:?}")),
            None => Ok(self),
        }
    }

    /// The events of the execution and of its children.
    pub(super) fn all_events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().chain(self.children.iter().flat_map(|(_, events)| events))
    }
}

/// Runs the case in memory, in virtual time, calling nothing. An error is a fault in the case.
pub async fn run(
    subject: &Subject,
    case: &Case,
    fallback: Option<Fallback>,
) -> Result<Run, String> {
    case.validate(&subject.definition)?;
    let definition = subject.definition.clone();
    let world = Arc::new(World {
        definition,
        mocks: case.mocks.clone(),
        fallback,
        task_time: case.task_time,
        record: Default::default(),
    });
    let start = case.start_time.as_deref().and_then(parse_timestamp);
    let options = Options {
        clock: ClockKind::Virtual(
            start.map_or(DEFAULT_START, |time| Timestamp(time.timestamp_millis())),
        ),
        seed: Some(case.seed),
        // Children must outlast a year's wait in their parent.
        standard_retention: Duration::from_secs(u32::MAX.into()),
        express_retention: Duration::from_secs(u32::MAX.into()),
        ..Options::default()
    };
    let store = Store::memory().map_err(|error| error.to_string())?;
    let engine = Engine::open(store, world.clone(), world.clone(), options)
        .map_err(|error| error.to_string())?;
    let result = tokio::time::timeout(PATIENCE, execute(&engine, subject, case, &world)).await;
    engine.shutdown(Duration::from_secs(1)).await;
    let result = result
        .map_err(|_| format!("it was still running after {} s of real time", PATIENCE.as_secs()))?;
    result.map_err(|error| error.to_string())
}

async fn execute(
    engine: &Engine,
    subject: &Subject,
    case: &Case,
    world: &World,
) -> dandori_engine::Result<Run> {
    let (text, express) = stage::machine(subject, case)
        .map_err(|error| dandori_engine::Error::Fault(error.to_string()))?;
    let machine = engine.deploy(&subject.name, &text, express).await?;
    let input = case.input.clone().map_or_else(Payload::empty, Payload::from);
    let name = Some(case.execution_name.clone().unwrap_or_else(|| "test".to_owned()));
    let execution =
        engine.run(Start { name, ..Start::new(format!("{machine}#test"), input) }).await?;

    let history =
        async |arn: &str| engine.history(arn, HistoryQuery::default()).await.map(|it| it.events);
    let (mut children, mut parents) = (Vec::new(), vec![execution.summary.arn.clone()]);
    while let Some(parent) = parents.pop() {
        for map_run in engine.map_runs(&parent).await? {
            let mut cursor = None;
            loop {
                let (scope, page) =
                    (Scope::MapRun(map_run.arn.clone()), PageRequest { size: None, cursor });
                let page = engine
                    .executions(ExecutionQuery { scope, page, ..ExecutionQuery::default() })
                    .await?;
                for child in page.items {
                    children.push((map_run.state.clone(), history(&child.arn).await?));
                    parents.push(child.arn);
                }
                let Some(next) = page.next else { break };
                cursor = Some(next);
            }
        }
    }
    let events = history(&execution.summary.arn).await?;
    let record = std::mem::take(&mut *world.record.lock());
    Ok(Run { execution, events, children, calls: record.calls, unanswered: record.unanswered })
}
