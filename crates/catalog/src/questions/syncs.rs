//! `syncs` and `stop-sync`: the copies that a server is making, whoever asked for them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::sync::{SyncAnswer, SyncRequest};
use super::{Answer, Caller, Cell, ErrorKind, Question, Result, Service, Table};
use crate::storage::{Progress, Stage};

/// How many syncs that have ended are remembered.
const MAX_ENDED: usize = 50;
/// How many of the keys in its answer each of those keeps.
const MAX_KEYS: usize = 100;

/// List the syncs that a server is running, and the last that ended there
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct SyncsRequest {}

/// Stop a sync that a server is running; the files that it has finished stay
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct StopSyncRequest {
    /// Its id, as `syncs` gives it
    pub id: String,
}

/// The newest come first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SyncsAnswer {
    pub syncs: Vec<WatchedSync>,
}

/// One sync, and how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WatchedSync {
    pub id: String,
    pub dataset: String,
    pub path: String,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    pub state: SyncState,
    /// When the plan was made and fetching began.
    pub copying_since: Option<DateTime<Utc>>,
    pub fetched_bytes: u64,
    /// What the folder lacked; null until the plan is made.
    pub planned_bytes: Option<u64>,
    /// Once it has run to its end.
    pub answer: Option<SyncAnswer>,
    /// Why it did not.
    pub error: Option<String>,
}

/// Where a sync stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SyncState {
    Planning,
    Copying,
    /// The folder holds every object that was asked for.
    Whole,
    /// It ran to its end, and objects are missing or did not fit.
    NotWhole,
    Stopped,
    Failed,
}

/// The syncs of one process, oldest first.
#[derive(Default)]
pub(super) struct Syncs(Mutex<Vec<Entry>>);

struct Entry {
    sync: Arc<Mutex<WatchedSync>>,
    caller: Caller,
}

impl Syncs {
    /// Has `run` carry out the request, and keeps its progress and its outcome in the list.
    pub fn watch(
        &self,
        request: &SyncRequest,
        service: &Service,
        run: impl FnOnce(&Service) -> Result<SyncAnswer>,
    ) -> Result<SyncAnswer> {
        if request.dry_run {
            return run(service);
        }
        let sync = Arc::new(Mutex::new(WatchedSync::of(request)));
        let caller = service.caller.clone();
        self.add(Entry { sync: sync.clone(), caller: caller.clone() });
        let (followed, observer) = (sync.clone(), service.observer.clone());
        let outcome = run(&service.clone().with_observer(move |step| {
            followed.lock().advance(step);
            observer(step);
        }));
        sync.lock().end(&outcome, caller.is_waiting());
        outcome
    }

    fn add(&self, entry: Entry) {
        let mut entries = self.0.lock();
        let has_ended = |entry: &Entry| entry.sync.lock().ended.is_some();
        while entries.iter().filter(|entry| has_ended(entry)).count() > MAX_ENDED
            && let Some(oldest) = entries.iter().position(has_ended)
        {
            entries.remove(oldest);
        }
        entries.push(entry);
    }
}

impl WatchedSync {
    fn of(request: &SyncRequest) -> Self {
        Self {
            id: format!("{:08x}", rand::random::<u32>()),
            dataset: request.dataset.clone(),
            path: request.path.clone(),
            started: Utc::now(),
            ended: None,
            state: SyncState::Planning,
            copying_since: None,
            fetched_bytes: 0,
            planned_bytes: None,
            answer: None,
            error: None,
        }
    }

    fn advance(&mut self, step: Progress) {
        if step.stage == Stage::Copying {
            self.state = SyncState::Copying;
            self.copying_since.get_or_insert_with(Utc::now);
            // Threads report in any order.
            self.fetched_bytes = self.fetched_bytes.max(step.done);
            self.planned_bytes = step.total;
        }
    }

    fn end(&mut self, outcome: &Result<SyncAnswer>, is_wanted: bool) {
        self.ended = Some(Utc::now());
        self.state = match outcome {
            Ok(answer) if answer.whole => SyncState::Whole,
            _ if !is_wanted => SyncState::Stopped,
            Ok(_) => SyncState::NotWhole,
            Err(_) => SyncState::Failed,
        };
        match outcome {
            Ok(answer) => {
                self.fetched_bytes = answer.fetched.bytes;
                self.planned_bytes = Some(answer.planned.bytes);
                let kept = self.answer.insert(answer.clone());
                kept.objects.truncate(MAX_KEYS);
                kept.objects.shrink_to_fit();
            }
            Err(error) => self.error = is_wanted.then(|| error.to_string()),
        }
    }
}

impl Question for SyncsRequest {
    const NAME: &'static str = "syncs";
    type Answer = SyncsAnswer;

    fn answer(self, service: &Service) -> Result<SyncsAnswer> {
        let entries = service.syncs.0.lock();
        Ok(SyncsAnswer { syncs: entries.iter().rev().map(|it| it.sync.lock().clone()).collect() })
    }
}

impl Question for StopSyncRequest {
    const NAME: &'static str = "stop-sync";
    const WRITES: bool = true;
    type Answer = SyncsAnswer;

    fn answer(self, service: &Service) -> Result<SyncsAnswer> {
        let entries = service.syncs.0.lock();
        let entry =
            entries.iter().find(|entry| entry.sync.lock().id == self.id).ok_or_else(|| {
                ErrorKind::NotFound.because(format!("this server has no sync {:?}", self.id))
            })?;
        entry.caller.dismiss();
        Ok(SyncsAnswer { syncs: vec![entry.sync.lock().clone()] })
    }
}

impl Answer for SyncsAnswer {
    fn table(&self) -> Table {
        let columns = [
            "id",
            "dataset",
            "path",
            "started",
            "state",
            "fetched_bytes",
            "planned_bytes",
            "error",
        ];
        Table::of(columns, &self.syncs, |sync| {
            [
                Cell::text(&sync.id),
                Cell::text(&sync.dataset),
                Cell::text(&sync.path),
                Cell::Time(sync.started),
                Cell::name(sync.state),
                Cell::Bytes(sync.fetched_bytes),
                Cell::maybe(sync.planned_bytes, Cell::Bytes),
                Cell::maybe(sync.error.as_ref(), Cell::text),
            ]
        })
    }
}
