//! Keeps the audit trail within its bounds.

use std::sync::Weak;
use std::time::{Duration, Instant};

use dandori_store::{AuditKind, Store, Time};

use crate::handle::Owner;
use crate::{ClockKind, Engine, Result};

const ROUND: Duration = Duration::from_secs(10);
/// The newest so many refusals are kept, of strangers and of known callers each.
const MOST_REFUSALS: usize = 100_000;
/// About how many entries one transaction deletes.
const PAGE: usize = 2000;

/// Runs for as long as the engine lasts.
pub(crate) async fn tend_audit(owner: Weak<Owner>) {
    loop {
        tokio::time::sleep(ROUND).await;
        let Some(engine) = Engine::of(&owner) else { return };
        if engine.shared().draining.is_cancelled() {
            return;
        }
        let counted = engine.shared().context.auditor.end_round(engine.now());
        let tended = async {
            if !counted.is_empty() {
                engine.append_audit(counted).await?;
            }
            engine.prune_audit().await
        };
        if let Err(error) = tended.await {
            tracing::warn!(%error, "cannot tend the audit trail now");
        }
    }
}

impl Engine {
    /// Deletes the entries whose time is up, for at most half a round.
    async fn prune_audit(&self) -> Result<()> {
        let options = self.options();
        if options.clock != ClockKind::Real {
            return Ok(());
        }
        let began = Instant::now();
        for kind in AuditKind::ALL {
            let retention = match kind {
                AuditKind::Express => options.express_retention.min(options.audit_retention),
                _ => options.audit_retention,
            };
            let retention = retention.as_millis().try_into().unwrap_or(i64::MAX);
            let mut until = Time(self.now().0.saturating_sub(retention));
            if AuditKind::REFUSALS.contains(&kind) {
                let surplus =
                    self.shared().read(move |db| Ok(db.audit_time_from_end(kind, MOST_REFUSALS)?));
                until = until.max(surplus.await?.unwrap_or(until));
            }
            loop {
                let (store, page_began) = (self.shared().store.clone(), Instant::now());
                let has_deleted =
                    tokio::task::spawn_blocking(move || delete_page(&store, kind, until));
                if !has_deleted.await?? || began.elapsed() > ROUND / 2 {
                    break;
                }
                // This leaves the store to executions for half of the time.
                tokio::time::sleep(page_began.elapsed()).await;
            }
        }
        Ok(())
    }
}

/// Returns whether there was anything to delete.
fn delete_page(store: &Store, kind: AuditKind, until: Time) -> Result<bool> {
    let last = store.read()?.audit_time_from_start(kind, until, PAGE)?;
    let Some(last) = last else { return Ok(false) };
    let mut db = store.write()?;
    db.delete_audit(kind, last)?;
    db.commit()?;
    Ok(true)
}
