//! Builds the catalog, the tasks and the engine from the flags and the configuration.

mod calls;
pub mod catalog;
mod flags;
mod functions;
pub mod jsonata;
mod site;
mod workers;

use std::path::{self, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use dandori_engine::{ClockKind, Engine, Error, StateTester};
use dandori_interpreter::FieldValidation;
use dandori_server::{Access, App, Server, Shared, protocol};
use dandori_store::Store;
use dandori_tasks::aws::Models;
use dandori_tasks::functions::Functions;
use dandori_tasks::jobs::Queues;
use dandori_tasks::markers::Markers;
use dandori_tasks::objects::parse_items;
use dandori_tasks::{ItemRouter, Live, OwnApi, Router};
use tempfile::TempDir;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

pub use self::calls::Calls;
use self::calls::Fixtures;
pub use self::flags::{Flags, with_double_dashes};
pub use self::site::{Purpose, Site};
pub use self::workers::WorkerFunction;
use crate::config::Config;
use crate::context::Context;
use crate::workload::Workload;

/// The folder of the data folder that holds functions' homes.
const FUNCTIONS_FOLDER: &str = ".functions";

/// The folder of the data folder that holds local jobs' logs.
const JOBS_FOLDER: &str = "jobs";

/// Where executions are kept.
#[derive(Clone, Default)]
pub enum StoreChoice {
    #[default]
    Memory,
    /// SQLite, in this folder.
    Folder(PathBuf),
    /// A PostgreSQL URL.
    Database(String),
}

impl StoreChoice {
    /// Blocks, so keep it out of asynchronous code.
    pub fn open(&self) -> anyhow::Result<Store> {
        Ok(match self {
            Self::Memory => Store::memory()?,
            Self::Folder(folder) => Store::sqlite(folder)?,
            Self::Database(url) if url.starts_with("postgres") => Store::postgres(url)?,
            // The URL may hold a password, so it is not repeated.
            Self::Database(_) => bail!("a database URL looks like postgres://USER@HOST/NAME"),
        })
    }
}

/// What a command wants built.
#[derive(Default)]
pub struct Options {
    pub store: StoreChoice,
    /// By default real time.
    pub clock: Option<ClockKind>,
    /// Never load credentials, whatever the flags say.
    pub offline: bool,
    /// The keys of the server that is in front, if one is.
    pub access: Option<Access>,
}

/// A running engine and all that it calls.
pub struct Parts {
    pub engine: Engine,
    pub app: App,
    pub site: Site,
    pub router: Arc<Live<Router>>,
    /// Whether all is forgotten at the end.
    pub is_in_memory: bool,
    items: Arc<Live<ItemRouter>>,
    fixtures: Fixtures,
    _temporary: Option<TempDir>,
}

impl Parts {
    /// Opens the store, whose executions go on at once and may call `workload`'s functions.
    pub async fn build(
        context: &Context,
        site: Site,
        workload: &Workload,
        options: Options,
    ) -> anyhow::Result<Self> {
        let (config, Options { store, clock, offline, access }) = (context.config()?, options);
        let mut settings = site.settings.clone();
        settings.clock = clock.unwrap_or(settings.clock);

        let is_in_memory = matches!(store, StoreChoice::Memory);
        let temporary = is_in_memory.then(|| TempDir::with_prefix("dandori-")).transpose()?;
        let scratch = match &temporary {
            Some(folder) => folder.path().to_owned(),
            None => path::absolute(context.data_dir()?)?.join(FUNCTIONS_FOLDER),
        };
        let has_functions =
            !config.functions.is_empty() || workload.apps().any(|app| !app.functions.is_empty());
        let takes_workers = access.is_some();
        let endpoint = match takes_workers || has_functions {
            true => Some(Server::for_functions(access)?),
            false => None,
        };
        let catalog = catalog::service(context, calls::stores(config, &site, offline))?;
        let fixtures = Fixtures {
            offline,
            takes_workers,
            scratch,
            jobs_folder: path::absolute(context.data_dir()?)?.join(JOBS_FOLDER),
            own_endpoint: endpoint.as_ref().map(Server::url),
            own_api: OwnApi::default(),
            markers: Markers::new(catalog.clone()),
            catalog,
        };
        let Calls { router, items, aws, .. } = Calls::new(
            config,
            workload,
            &site,
            &fixtures,
            &Functions::default(),
            &Queues::default(),
        )?;
        let (router, items) = (Live::new(router), Live::new(items));

        let (calls, readers) = (router.clone(), items.clone());
        let open = move || anyhow::Ok(Engine::open(store.open()?, calls, readers, settings)?);
        let engine = tokio::task::spawn_blocking(open).await?.context("cannot open the store")?;
        fixtures.markers.connect(engine.clone());
        let tester = StateTester {
            tasks: router.clone(),
            check_mock: Box::new(move |resource, result, mode| {
                aws.check_mock(resource, result, mode == FieldValidation::Strict)
            }),
            parse_items,
        };
        let app = App::new(
            engine.clone(),
            Shared {
                catalog: fixtures.catalog.clone(),
                tester,
                services: Arc::new(Models::new(config.aws.models.clone())),
                owned: Default::default(),
                employ: workers::employer(router.clone(), engine.clone()),
                latest_check: Default::default(),
                in_flight: TaskTracker::new(),
            },
        );
        connect(&fixtures.own_api, app.clone());
        if let Some(endpoint) = endpoint {
            // It answers to the very end, since a function that is being waited for may need it.
            tokio::spawn(endpoint.run(app.clone(), std::future::pending()));
        }
        Ok(Self { engine, app, site, router, is_in_memory, items, fixtures, _temporary: temporary })
    }

    /// What tasks would call under this configuration. Nothing changes until [`Self::install`].
    pub fn prepare_calls(&self, config: &Config, workload: &Workload) -> anyhow::Result<Calls> {
        let Router { functions, queues, .. } = &*self.router.current();
        Calls::new(config, workload, &self.site, &self.fixtures, functions, queues)
    }

    pub fn install(&self, calls: Calls) {
        self.router.replace(calls.router);
        self.items.replace(calls.items);
        self.engine.review_functions();
    }

    /// Gives what is in flight up to `grace` to finish, and stops the engine.
    pub async fn shutdown(&self, grace: Duration) {
        let began = Instant::now();
        let left = || grace.saturating_sub(began.elapsed());
        self.app.in_flight.close();
        let _cut_short = timeout(grace, self.app.in_flight.wait()).await;
        if self.is_in_memory {
            let router = self.router.current();
            let _cut_short = timeout(left(), router.queues.cancel_awaited_jobs()).await;
            let _cut_short = timeout(left(), self.engine.finish_event_calls()).await;
        }
        self.fixtures.markers.finish().await;
        self.engine.shutdown(left()).await;
    }
}

/// Lets workflows call this server's own API.
fn connect(own_api: &OwnApi, app: App) {
    own_api.connect(move |task, operation, request| {
        let app = app.clone();
        async move {
            let body = request.to_string();
            let answer = protocol::call_for_task(&app, &task, &operation, body.as_bytes()).await?;
            serde_json::from_slice(&answer).map_err(|error| Error::Fault(error.to_string()))
        }
    });
}
