//! Turns the problems that the catalog's check finds into notices.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dandori_catalog::questions::check::{CheckRequest, Finding};
use dandori_catalog::questions::{ErrorKind, Question, Service};
use dandori_engine::Engine;
use dandori_engine::triggers::Event;
use serde_json::json;

use crate::{Receivers, event};

/// Any process may refresh the catalog, and a source goes stale by itself, so the check is repeated.
/// It rests a hundred times as long as it took, within these bounds.
const REST_FACTOR: u32 = 100;
const SHORTEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(60);

/// Never returns.
pub(crate) async fn watch(engine: Engine, catalog: Service, receivers: Arc<Receivers>) {
    loop {
        let began = Instant::now();
        let mut rest = SHORTEST_REST;
        if engine.is_leader() {
            rest = match announce(&engine, &catalog, &receivers).await {
                Ok(()) => (began.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST),
                Err(error) => {
                    tracing::warn!(%error, "cannot check the catalog for notifications");
                    LONGEST_REST
                }
            };
        }
        tokio::time::sleep(rest).await;
    }
}

async fn announce(engine: &Engine, catalog: &Service, receivers: &Receivers) -> anyhow::Result<()> {
    let check = CheckRequest::default().unlimited().unwrap_or_default();
    let mut findings = match catalog.ask(check).await {
        Err(error) if error.kind() == ErrorKind::Empty => return Ok(()),
        answer => answer?.findings,
    };
    findings.retain(Finding::is_open_problem);
    let event = |finding: &Finding| Event {
        identity: finding.id.clone(),
        source: "dandori.catalog",
        detail_type: event::FINDING,
        time: engine.now().to_datetime(),
        resource: finding.id.clone(),
        detail: json!(finding),
    };
    for receiver in receivers.0.iter().filter(|receiver| receiver.wants_findings()) {
        let wanted = findings.iter().filter(|it| receiver.wants_finding(it.dataset.as_deref()));
        engine.announce_new(&receiver.name, wanted.map(event).collect()).await?;
    }
    Ok(())
}
