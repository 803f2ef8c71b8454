//! Both ends of a worker: the function that it runs, and the server's welcome for it.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use dandori_engine::Engine;
use dandori_server::rest::workers::{Employ, Join};
use dandori_tasks::functions::{Function, FunctionConfig, Functions, Host, Newcomer};
use dandori_tasks::{Live, Router};
use futures::FutureExt;

use super::{Flags, Purpose, Site, functions};
use crate::config::Config;
use crate::report::Report;
use crate::workload::{Entry, Workload};

/// The function that a worker runs, from `[functions]` or from one of `[[apps]]`.
pub struct WorkerFunction {
    /// As the server knows it.
    pub name: String,
    config: FunctionConfig,
    folder: PathBuf,
    scratch: PathBuf,
}

impl WorkerFunction {
    /// Fails if it could not run here, so that such a worker never joins.
    pub fn read(config: &Config, wanted: &str, scratch: &Path) -> anyhow::Result<Self> {
        let site = Site::new(Purpose::Serve, Flags::default(), config, None)?;
        let apps = Entry::all_of(config).into_iter().filter(|entry| !entry.machines_only);
        let workload = Workload::read(apps.collect(), site.place())?;
        let mut all =
            functions::configs(config, &workload, &site, scratch, &mut Report::default())?;
        let name = functions::full_name(&workload, wanted).to_owned();
        let mut own = (all.remove(&name))
            .with_context(|| format!("the configuration file has no [functions.{wanted}]"))?;
        if let Some(obstacle) = own.obstacle() {
            anyhow::bail!("{name} cannot run on this machine: {obstacle}");
        }
        own.only_on_workers = false;
        let (folder, scratch) = (config.folder.clone(), scratch.to_owned());
        let function = Self { name, config: own.allowing_for_debugger(), folder, scratch };
        function.start(Host::default(), &mut Functions::default())?;
        Ok(function)
    }

    pub fn slots(&self) -> NonZeroU16 {
        self.config.concurrency
    }

    /// The function, ready for calls. It is kept in `running`, and what that had stays warm.
    pub fn start(&self, host: Host, running: &mut Functions) -> anyhow::Result<Arc<Function>> {
        let configs = BTreeMap::from([(self.name.clone(), self.config.clone())]);
        let host = Host { scratch: self.scratch.clone(), ..host };
        *running = running.renewed(&configs, &self.folder, &host)?;
        running.get(&self.name).cloned().context("the function was not set up")
    }
}

/// Adds each worker that joins to its function.
pub(super) fn employer(router: Arc<Live<Router>>, engine: Engine) -> Employ {
    Box::new(move |Join { function, name, slots }, connection| {
        let engine = engine.clone();
        let on_change = Box::new(move || engine.review_functions());
        let newcomer = Newcomer { name: name.clone(), slots: slots.get().into(), on_change };
        // A reload may just have removed the function. The worker is told so when it asks again.
        let work =
            router.current().functions.get(&function).map(|it| it.admit(newcomer, connection));
        async move {
            let Some(work) = work else { return };
            tracing::info!(function, worker = name, slots, "a worker has joined");
            let cause = work.await.err().map(|error| error.to_string());
            tracing::info!(function, worker = name, cause, "a worker has gone");
        }
        .boxed()
    })
}
