//! The handle that questions are put to, and what it may reach.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use dandori_inventory::Stores;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::check::Reviews;
use super::measure::Past;
use super::sql::SqlEngine;
use super::syncs::Syncs;
use super::{Caller, ErrorKind, Question, Result, Size, Tables};
use crate::storage::{Catalog, Observer, Progress};

/// Each refresh takes every core and hundreds of megabytes; others wait their turn.
const WRITERS_AT_ONCE: usize = 2;
/// Each sync takes hundreds of threads and connections.
const COPIERS_AT_ONCE: usize = 4;

/// The `[catalog]` table of the configuration file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The folder or `s3://` prefix that holds the catalog.
    pub location: Option<String>,
    /// Folders in and below which API calls and workflows may name a path.
    pub folders: Vec<PathBuf>,
    /// Folders in and below which API calls and workflows may have `sync` write and remove files.
    pub sync_folders: Vec<PathBuf>,
    /// When a server refreshes the known sources: a schedule expression, or `off`.
    pub refresh: Option<String>,
    /// Whether to pay for reading reports and buckets whose owner asks that.
    pub requester_pays: bool,
    /// A price list that replaces the built-in one.
    pub prices: Option<PathBuf>,
    /// The memory that all running queries share.
    pub sql_memory: Option<Size>,
    /// How long one query may run.
    pub sql_timeout_seconds: Option<u64>,
}

impl Settings {
    fn reach(&self, stores: Stores) -> Stores {
        if self.requester_pays { stores.with_requester_pays() } else { stores }
    }
}

/// Answers questions about one catalog. Clones are cheap.
#[derive(Clone)]
pub struct Service {
    pub(super) catalog: Catalog,
    pub(super) settings: Arc<Settings>,
    pub(super) sql: Option<Arc<dyn SqlEngine>>,
    pub(super) observer: Arc<dyn Observer + Send>,
    pub(super) past: Arc<Past>,
    pub(super) reviews: Arc<Reviews>,
    pub(super) syncs: Arc<Syncs>,
    pub(super) caller: Caller,
    any_folder: bool,
    writers: Arc<Semaphore>,
    copiers: Arc<Semaphore>,
}

impl Service {
    /// A service fit for API calls and workflows: requests may name only the configured folders.
    pub fn new(catalog: Catalog, settings: Settings) -> Self {
        let (observer, writers) = (Arc::new(|_| {}), Arc::new(Semaphore::new(WRITERS_AT_ONCE)));
        let stores = settings.reach(catalog.stores().clone());
        Self {
            catalog: catalog.with_stores(stores),
            settings: Arc::new(settings),
            sql: None,
            observer,
            past: Arc::default(),
            reviews: Arc::default(),
            syncs: Arc::default(),
            caller: Caller::default(),
            any_folder: false,
            writers,
            copiers: Arc::new(Semaphore::new(COPIERS_AT_ONCE)),
        }
    }

    /// Lets requests name any folder, because they come from this process's own user.
    pub fn with_any_folder(self) -> Self {
        Self { any_folder: true, ..self }
    }

    /// Answers `sql` with this engine.
    pub fn with_sql(self, engine: Arc<dyn SqlEngine>) -> Self {
        Self { sql: Some(engine), ..self }
    }

    /// Reports the progress of long work.
    pub fn with_observer(self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Reaches reports and buckets through `stores`. The catalog itself stays where it is.
    pub fn with_stores(self, stores: Stores) -> Self {
        Self { catalog: self.catalog.with_stores(self.settings.reach(stores)), ..self }
    }

    /// The catalog.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Answers on a thread where blocking is allowed.
    pub async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer> {
        self.aside(question, Q::answer).await
    }

    /// The same for an export, whose parts still block.
    pub async fn export<Q: Question>(&self, question: Q) -> Result<Tables> {
        self.aside(question, Q::export).await
    }

    async fn aside<Q: Question, T: Send + 'static>(
        &self,
        question: Q,
        work: fn(Q, &Self) -> Result<T>,
    ) -> Result<T> {
        let (caller, _presence) = Caller::with_presence();
        let service = Self { caller, ..self.clone() };
        let queue = if Q::COPIES { &self.copiers } else { &self.writers };
        let turn = if Q::WRITES { queue.clone().acquire_owned().await.ok() } else { None };
        let answer = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(question, &service)
        });
        answer.await.map_err(|error| ErrorKind::Failed.because(error))?
    }

    /// Refuses a path on this machine that the configuration does not give away.
    pub(super) fn admit_folder(&self, path: &Path) -> Result<()> {
        self.admit(path, &self.settings.folders, "name", "folders")
    }

    /// The same for a folder that will be written in.
    pub(super) fn admit_for_writing(&self, path: &Path) -> Result<()> {
        self.admit(path, &self.settings.sync_folders, "write in", "sync_folders")
    }

    fn admit(&self, path: &Path, folders: &[PathBuf], verb: &str, key: &str) -> Result<()> {
        if self.any_folder || folders.iter().any(|folder| contains(folder, path)) {
            return Ok(());
        }
        Err(ErrorKind::Forbidden.because(format!(
            "{} is not a folder that API calls and workflows may {verb}: \
             add it to `{key}` under [catalog] in the configuration file",
            path.display()
        )))
    }
}

/// Whether `path` is in `folder` once links are followed.
pub(super) fn contains(folder: &Path, path: &Path) -> bool {
    resolve(path).zip(resolve(folder)).is_some_and(|(path, folder)| path.starts_with(folder))
}

/// `path` without links. Its last parts need not exist, but must then be plain names.
pub(super) fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let is_plain = rest.components().all(|part| part != Component::ParentDir);
    Some(existing.canonicalize().ok()?.join(rest)).filter(|_| is_plain)
}
