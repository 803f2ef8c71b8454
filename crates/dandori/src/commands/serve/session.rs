//! A running server's hold on its files: what it read last, and how to read them again.

use std::path::PathBuf;

use dandori_alerts::{Notifier, Receivers};
use dandori_engine::Engine;

use super::listen::Door;
use crate::config::Config;
use crate::deployment::Deployment;
use crate::report::Report;
use crate::wiring::{Parts, Site};
use crate::workload::{Entry, Workload};

/// Dropping this stops the triggers and the notifications.
pub struct Session<'a> {
    parts: &'a Parts,
    deployment: Deployment<'a>,
    door: Door,
    notifier: Notifier,
    options: &'a super::Options,
    /// The configuration that the server started with.
    first: &'a Config,
    /// The app that the command line names.
    app: Option<Entry>,
    files: Vec<PathBuf>,
    /// What the last deployment did.
    pub report: Report,
}

/// The app that the command line names, and whatever else the configuration does.
pub fn read_workload(
    config: &Config,
    app: Option<&Entry>,
    site: &Site,
) -> anyhow::Result<Workload> {
    let mut entries = Entry::all_of(config);
    if let Some(app) = app {
        let app = app.in_place_of(&mut entries);
        entries.push(app);
    }
    Workload::read(entries, site.place())
}

impl<'a> Session<'a> {
    pub async fn start(
        parts: &'a Parts,
        door: Door,
        options: &'a super::Options,
        config: &'a Config,
        (app, workload): (Option<Entry>, Workload),
        mut notifier: Notifier,
    ) -> anyhow::Result<Self> {
        let mut deployment = Deployment::new(parts);
        let report = deployment.apply(config, &workload).await?;
        let (refresh, catalog) = (config.catalog.refresh.as_deref(), parts.app.catalog.clone());
        deployment.triggers.refresh_catalog(refresh, parts.engine.clone(), catalog)?;
        let console = door.public_url(&options.settings(config));
        notifier.deliver(&parts.engine, &parts.app.catalog, &console);
        let files = files_of(config, &workload);
        Ok(Self { parts, deployment, door, notifier, options, first: config, app, files, report })
    }

    /// Reads everything again, and tells what is new. After an error all goes on as it was.
    pub async fn reload(&mut self) -> anyhow::Result<Report> {
        let (first, site) = (self.first, &self.parts.site);
        let (config, workload) = tokio::task::block_in_place(|| {
            let config = first.read_again()?;
            let workload = read_workload(&config, self.app.as_ref(), site)?;
            anyhow::Ok((config, workload))
        })?;
        let settings = self.options.settings(&config);
        let locks = self.door.prepare(&settings)?;
        let receivers = Receivers::new(&config.notifications)?;
        let report = self.deployment.apply(&config, &workload).await?;
        self.door.change_locks(locks)?;
        self.notifier.replace(receivers);
        let console = self.door.public_url(&settings);
        self.notifier.deliver(&self.parts.engine, &self.parts.app.catalog, &console);
        for key in config.needs_restart_after(first) {
            tracing::warn!("the change to {key} takes effect at the next start");
        }
        self.files = files_of(&config, &workload);
        let news = report.since(&self.report);
        self.report = report;
        Ok(news)
    }

    pub fn engine(&self) -> Engine {
        self.parts.engine.clone()
    }

    /// The files that the last deployment came from, but for functions' code.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

fn files_of(config: &Config, workload: &Workload) -> Vec<PathBuf> {
    let own = [&config.file].into_iter().chain(&config.workflows.mock_config);
    own.chain(workload.apps().flat_map(|app| &app.files)).cloned().collect()
}
