//! The catalog's health, as the front page shows it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dandori_catalog::questions::check::CheckRequest;
use dandori_catalog::questions::{ErrorKind, Service};
use dandori_console::workflows::CatalogHealth;
use tokio::sync::watch;

/// How long the page waits for the catalog's check.
const PATIENCE: Duration = Duration::from_millis(50);

/// An earlier answer may stand in for a slow one, if it is no older than this.
const FRESH: Duration = Duration::from_secs(30);

/// Enough for the longest card, after the stale sources, which come first.
const FINDINGS: usize = 200;

/// The catalog's check, which may take long after a refresh or on S3. One runs at a time however
/// many pages are open, and no page waits long for it.
#[derive(Default)]
pub struct LatestCheck(watch::Sender<Checks>);

impl LatestCheck {
    pub(crate) async fn health(&self, catalog: &Service) -> CatalogHealth {
        let mut checks = self.0.subscribe();
        if self.0.send_if_modified(|checks| !std::mem::replace(&mut checks.is_running, true)) {
            let (sender, catalog) = (self.0.clone(), catalog.clone());
            tokio::spawn(async move {
                let health = check(&catalog).await;
                let last = Some((Instant::now(), health));
                sender.send_replace(Checks { is_running: false, last });
            });
        }
        let finished = async { checks.wait_for(|checks| !checks.is_running).await.is_ok() };
        let _still_running = tokio::time::timeout(PATIENCE, finished).await;
        match &self.0.borrow().last {
            Some((at, health)) if at.elapsed() < FRESH => health.clone(),
            _ => CatalogHealth::Checking,
        }
    }
}

#[derive(Default)]
struct Checks {
    is_running: bool,
    last: Option<(Instant, CatalogHealth)>,
}

async fn check(catalog: &Service) -> CatalogHealth {
    match catalog.ask(CheckRequest { limit: Some(FINDINGS), ..CheckRequest::default() }).await {
        Ok(answer) => CatalogHealth::Checked(Arc::new(answer)),
        Err(error) if error.kind() == ErrorKind::Empty => CatalogHealth::Empty,
        Err(error) => CatalogHealth::Unreadable(error.to_string()),
    }
}
