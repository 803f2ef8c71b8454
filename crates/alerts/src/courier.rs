//! Takes one receiver's notices from the store to the receiver.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dandori_engine::Engine;
use dandori_engine::notices::{Notice, NoticeId};
use futures::future::join_all;
use metrics::{Counter, Gauge, counter, gauge};
use serde_json::json;

use crate::allowance::Allowance;
use crate::receivers::{Receiver, Target};
use crate::summary::Summary;
use crate::webhook::Refusal;
use crate::{Receivers, event, machine};

/// How often the store is asked for notices, which any node may have left.
const POLL: Duration = Duration::from_millis(250);
/// The pause after a failure doubles from `POLL` up to this.
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Notices that are read at once.
const PAGE: usize = 128;
/// The most events in one summary. If more wait, the next summary follows at once.
const MOST_FOLDED: usize = 100_000;
/// How long notices are kept for a receiver that the configuration no longer names.
const UNCLAIMED_MS: i64 = 14 * 86_400_000;

pub(crate) struct Courier {
    engine: Engine,
    receiver: Arc<Receiver>,
    all: Arc<Receivers>,
    console: String,
    allowance: Option<Allowance>,
    sent: Counter,
    failures: Counter,
    delay: Gauge,
}

/// What a courier does after a round.
enum Next {
    GoOn,
    Rest,
}

impl Courier {
    pub fn new(
        engine: &Engine,
        receiver: &Arc<Receiver>,
        all: &Arc<Receivers>,
        console: &str,
    ) -> Self {
        let labels = [("receiver", receiver.name.clone())];
        Self {
            engine: engine.clone(),
            receiver: receiver.clone(),
            all: all.clone(),
            console: receiver.console.as_deref().unwrap_or(console).to_owned(),
            allowance: receiver.pace.map(|pace| Allowance::new(pace, Instant::now())),
            sent: counter!("dandori_notifications_sent_total", &labels),
            failures: counter!("dandori_notification_failures_total", &labels),
            delay: gauge!("dandori_notification_delay_seconds", &labels),
        }
    }

    /// Never returns, and never gives a notice up.
    pub async fn run(mut self) {
        let mut pause = POLL;
        loop {
            match self.round().await {
                Ok(Next::GoOn) => {
                    pause = POLL;
                    continue;
                }
                Ok(Next::Rest) => pause = POLL,
                Err(error) => {
                    let receiver = &self.receiver.name;
                    tracing::warn!(receiver, %error, "cannot deliver a notification yet");
                    self.failures.increment(1);
                    let asked = error.downcast_ref::<Refusal>().and_then(|it| it.retry_after);
                    pause = (2 * pause).min(LONGEST_RETRY).max(asked.unwrap_or_default());
                }
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// Sends the oldest events one by one if the allowance covers all that wait, or else a summary.
    async fn round(&mut self) -> anyhow::Result<Next> {
        let allowed = self.allowance.as_mut().map_or(usize::MAX, |it| it.left(Instant::now()));
        // One node delivers for all, so that a storm is folded as a whole.
        let mut page = match self.engine.is_leader() {
            true => self.read(NoticeId::default(), allowed.saturating_add(1).min(PAGE)).await?,
            false => Vec::new(),
        };
        let waited = page.first().map_or(0, |oldest| self.engine.now().0 - oldest.created.0);
        self.delay.set(waited.max(0) as f64 / 1000.0);
        if page.is_empty() || allowed == 0 {
            return Ok(Next::Rest);
        }
        if page.len() > allowed {
            self.send_summary().await?;
        } else {
            self.sift(&mut page).await?;
            self.send_each(&page).await?;
        }
        Ok(Next::GoOn)
    }

    async fn read(&self, after: NoticeId, limit: usize) -> dandori_engine::Result<Vec<Notice>> {
        self.engine.notices(&self.receiver.name, after, limit).await
    }

    /// Deletes the notices that must not be sent, and leaves the others.
    async fn sift(&self, page: &mut Vec<Notice>) -> anyhow::Result<()> {
        let (receiver, mut dropped) = (&self.receiver.name, Vec::new());
        for Notice { id, event, .. } in page.iter_mut() {
            if event.is_null() {
                tracing::error!(receiver, "a stored notification is damaged, and cannot be sent");
                dropped.push(*id);
            } else if let Target::Machine(target) = &self.receiver.target {
                let causes = machine::causes(&self.engine, &self.all, event).await?;
                if causes.contains(target) {
                    dropped.push(*id);
                } else if !causes.is_empty() {
                    event[machine::CAUSED_BY] = json!(causes);
                }
            }
        }
        page.retain(|notice| !dropped.contains(&notice.id));
        Ok(self.engine.delete_notices(&dropped).await?)
    }

    async fn send_each(&mut self, page: &[Notice]) -> anyhow::Result<()> {
        // People read a webhook's messages in order, whereas starts can share a commit.
        let at_once = if matches!(self.receiver.target, Target::Machine(_)) { PAGE } else { 1 };
        for notices in page.chunks(at_once) {
            let outcomes = join_all(notices.iter().map(|notice| self.send(&notice.event))).await;
            let mut delivered = Vec::new();
            for (notice, _) in notices.iter().zip(&outcomes).filter(|(_, it)| it.is_ok()) {
                delivered.push(notice.id);
                self.allowance.iter_mut().for_each(Allowance::spend_one);
            }
            self.engine.delete_notices(&delivered).await?;
            outcomes.into_iter().collect::<anyhow::Result<()>>()?;
        }
        Ok(())
    }

    async fn send_summary(&mut self) -> anyhow::Result<()> {
        let (mut summary, mut folded, mut after) =
            (Summary::default(), Vec::new(), NoticeId::default());
        while folded.len() < MOST_FOLDED {
            let mut page = self.read(after, PAGE).await?;
            let (is_last, last) = (page.len() < PAGE, page.last().map(|notice| notice.id));
            self.sift(&mut page).await?;
            page.iter().for_each(|notice| summary.add(&notice.event));
            folded.extend(page.iter().map(|notice| notice.id));
            match last {
                Some(last) if !is_last => after = last,
                _ => break,
            }
        }
        if summary.is_empty() {
            return Ok(());
        }
        self.send(&summary.into_event(&self.engine)).await?;
        if let Some(allowance) = self.allowance.as_mut().filter(|_| folded.len() < MOST_FOLDED) {
            allowance.spend_all(Instant::now());
        }
        Ok(self.engine.delete_notices(&folded).await?)
    }

    async fn send(&self, event: &serde_json::Value) -> anyhow::Result<()> {
        let event = event::with_payloads(&self.engine, event).await?;
        match &self.receiver.target {
            Target::Webhook(webhook) => webhook.send(event, &self.console).await?,
            Target::Machine(name) => machine::start(&self.engine, name, event).await?,
        }
        self.sent.increment(1);
        Ok(())
    }
}

/// Warns of notices whose receiver the configuration does not name, and deletes the old ones.
pub(crate) async fn clear_unclaimed(engine: Engine, receivers: Arc<Receivers>) {
    let clear = async {
        for (receiver, _) in engine.receivers().await? {
            if receivers.0.iter().any(|known| known.name == receiver) {
                continue;
            }
            tracing::warn!(
                receiver,
                "notifications wait for a receiver that is not configured; \
                 an entry of [[notifications]] with that `name` would get them"
            );
            loop {
                let mut page = engine.notices(&receiver, NoticeId::default(), PAGE).await?;
                page.retain(|notice| notice.created.0 < engine.now().0 - UNCLAIMED_MS);
                if page.is_empty() {
                    break;
                }
                engine.delete_notices(&Vec::from_iter(page.iter().map(|it| it.id))).await?;
            }
        }
        anyhow::Ok(())
    };
    if let Err(error) = clear.await {
        tracing::warn!(%error, "cannot look for notifications that have no receiver");
    }
}
