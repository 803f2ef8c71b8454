//! All that tasks and item readers call, which a reload builds anew.

use std::path::PathBuf;
use std::sync::Arc;

use dandori_catalog::questions::Service;
use dandori_storage::aws::{Emulator, Settings};
use dandori_storage::{StoreSettings, Stores};
use dandori_tasks::aws::Aws;
use dandori_tasks::catalog::CatalogTasks;
use dandori_tasks::functions::{Functions, Host};
use dandori_tasks::http::Connections;
use dandori_tasks::jobs::{self, Queues};
use dandori_tasks::markers::Markers;
use dandori_tasks::objects::Objects;
use dandori_tasks::{ItemRouter, Mocks, OwnApi, Router};

use super::{Purpose, Site, functions};
use crate::config::Config;
use crate::report::Report;
use crate::workload::Workload;

/// What every [`Calls`] of one process is built on.
pub(super) struct Fixtures {
    pub offline: bool,
    pub takes_workers: bool,
    pub scratch: PathBuf,
    /// Where local jobs leave their logs.
    pub jobs_folder: PathBuf,
    /// Where functions reach this process.
    pub own_endpoint: Option<String>,
    pub own_api: OwnApi,
    pub catalog: Service,
    pub markers: Markers,
}

pub struct Calls {
    pub(super) router: Router,
    pub(super) items: ItemRouter,
    pub aws: Aws,
    /// What became of each of the apps' functions.
    pub notes: Report,
}

impl Calls {
    /// Those of `running` and of `queues` that have not changed are kept.
    pub(super) fn new(
        config: &Config,
        workload: &Workload,
        site: &Site,
        fixtures: &Fixtures,
        running: &Functions,
        queues: &Queues,
    ) -> anyhow::Result<Self> {
        let (aws_config, stores) =
            (site.flags.aws_config(config.aws.clone()), stores(config, site, fixtures.offline));
        let mut notes = Report::default();
        let configs = functions::configs(config, workload, site, &fixtures.scratch, &mut notes)?;
        let has_app_functions = workload.apps().any(|app| !app.functions.is_empty());
        let own_endpoint = fixtures.own_endpoint.as_deref();
        let host = Host {
            region: site.settings.region.clone(),
            account: site.settings.account.clone(),
            scratch: fixtures.scratch.clone(),
            takes_workers: fixtures.takes_workers,
            keeps_last_good: site.purpose == Purpose::Develop,
            variables: functions::variables(site, &aws_config, has_app_functions, own_endpoint),
        };
        let aws = Aws::new(aws_config, &stores, site.settings.limits.payload_bytes)?;
        let catalog = Arc::new(CatalogTasks::new(
            fixtures.catalog.clone(),
            aws.clone(),
            fixtures.markers.clone(),
        ));
        let mock_file =
            site.flags.mock_config.as_deref().or(config.workflows.mock_config.as_deref());
        let job_site = jobs::Site {
            region: site.settings.region.clone(),
            account: site.settings.account.clone(),
            base: config.folder.clone(),
            local_folder: fixtures.jobs_folder.clone(),
        };
        let router = Router {
            mocks: mock_file.map(Mocks::load).transpose()?.unwrap_or_default(),
            functions: running.renewed(&configs, &config.folder, &host)?,
            http: Connections::new(&config.connections, site.settings.limits.payload_bytes)?,
            queues: queues.renewed(&config.queues, &config.jobs, &job_site)?,
            own_api: fixtures.own_api.clone(),
            catalog: catalog.clone(),
            aws: Arc::new(aws.clone()),
        };
        let items = ItemRouter { catalog, objects: Arc::new(Objects::new(aws.clone())) };
        Ok(Self { router, items, aws, notes })
    }
}

/// The configuration's folders, and AWS or the emulator.
pub(super) fn stores(config: &Config, site: &Site, offline: bool) -> Stores {
    let mut aws = Settings { offline, ..site.flags.aws_config(config.aws.clone()).settings() };
    if let Some(emulator) = &site.emulator {
        let (url, access_key) = (emulator.url().to_owned(), site.settings.account.clone());
        aws.emulator = Some(Emulator { url, access_key });
        aws.region = Some(site.settings.region.clone());
    }
    Stores::from_settings(StoreSettings {
        aws,
        folders: config.buckets.clone(),
        ..StoreSettings::default()
    })
}
