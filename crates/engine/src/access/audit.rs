//! Writes the audit trail.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use dandori_interpreter::Timestamp;
use dandori_store::{AuditKind, AuditRow, ExecutionId, Time};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::Actor;
use crate::message::{Answer, Command, Request};
use crate::{Engine, Result};

/// Whom the trail names for a request that did not get in.
const STRANGER: &str = "unknown";
/// So many of one caller's refusals are recorded in each round of upkeep. The rest are counted.
const REFUSALS_PER_ROUND: u64 = 20;
/// A target or a detail is cut to this length, since callers choose both.
const MOST_TEXT_BYTES: usize = 1000;

/// An entry on its way to the transaction that makes its change.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub who: String,
    pub address: String,
    pub action: String,
    pub target: String,
    pub detail: String,
    pub execution: Option<ExecutionId>,
    pub is_express: bool,
}

impl Note {
    pub(crate) fn of(actor: &Actor, target: &str, detail: &str) -> Self {
        let cut = |text: &str| text[..text.floor_char_boundary(MOST_TEXT_BYTES)].to_owned();
        Self {
            who: actor.who.to_string(),
            address: actor.address.map(|address| address.to_string()).unwrap_or_default(),
            action: actor.action.to_owned(),
            target: cut(target),
            detail: cut(detail),
            execution: None,
            is_express: false,
        }
    }
}

/// What a process keeps in memory for the trail.
pub(crate) struct Auditor {
    /// Begins at random, so that no two nodes give the same number in the same millisecond.
    next_serial: AtomicI64,
    /// How often each caller has been refused in this round.
    refusals: Mutex<HashMap<Arc<str>, u64>>,
}

impl Default for Auditor {
    fn default() -> Self {
        let next_serial = AtomicI64::new(rand::random_range(0..i64::MAX / 2));
        Self { next_serial, refusals: Mutex::default() }
    }
}

impl Auditor {
    /// The row that records a change.
    pub(crate) fn change(&self, note: Note, now: Timestamp) -> AuditRow {
        let kind = if note.is_express { AuditKind::Express } else { AuditKind::Change };
        self.row(kind, note, now)
    }

    fn refusal(&self, note: Note, now: Timestamp) -> AuditRow {
        let kind = if note.who == STRANGER { AuditKind::Stranger } else { AuditKind::Refusal };
        self.row(kind, note, now)
    }

    fn row(&self, kind: AuditKind, note: Note, now: Timestamp) -> AuditRow {
        let Note { who, address, action, target, detail, execution, .. } = note;
        let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);
        AuditRow { kind, at: Time(now.0), serial, execution, who, address, action, target, detail }
    }

    /// Counts a refusal, and says whether it gets an entry of its own.
    fn has_room_for_refusal(&self, who: &Arc<str>) -> bool {
        let mut refusals = self.refusals.lock();
        let count = refusals.entry(who.clone()).or_default();
        *count += 1;
        *count <= REFUSALS_PER_ROUND
    }

    /// Begins a new round, and gives one row for each caller whose refusals were only counted.
    pub(super) fn end_round(&self, now: Timestamp) -> Vec<AuditRow> {
        let mut rows = Vec::new();
        for (who, count) in std::mem::take(&mut *self.refusals.lock()) {
            if count > REFUSALS_PER_ROUND {
                let detail = format!("{} more requests were refused", count - REFUSALS_PER_ROUND);
                let actor = Actor { who, ..Actor::stranger("Flood") };
                rows.push(self.refusal(Note::of(&actor, "", &detail), now));
            }
        }
        rows
    }
}

impl Actor {
    /// Someone whose request did not get in, for [`Engine::record_refusal`].
    pub fn stranger(action: &'static str) -> Self {
        let scope = super::AccessScope::default();
        Self { who: STRANGER.into(), address: None, action, scope, is_worker: false }
    }
}

impl Engine {
    /// Has the node carry out a request, and commit its entry with it. The node names the execution
    /// that it concerns; `target` is for a request that concerns something else.
    pub(crate) async fn request(&self, request: Request, target: &str) -> Result<Answer> {
        let Some(actor) = &self.actor else { return self.shared().request(request).await };
        let note = Box::new(Note::of(actor, target, ""));
        self.shared().ask_owner(|responder| Command::Audited(request, note, responder)).await
    }

    /// Records a change that is kept outside the store. Call it first, so that none goes unrecorded.
    pub async fn record(&self, target: &str, detail: &str) -> Result<()> {
        let Some(actor) = &self.actor else { return Ok(()) };
        let auditor = &self.shared().context.auditor;
        let row = auditor.change(Note::of(actor, target, detail), self.now());
        self.append_audit(vec![row]).await?;
        self.log_change(target);
        Ok(())
    }

    /// Records that `actor` was refused, unless that has happened often just now.
    pub async fn record_refusal(&self, actor: &Actor, target: &str, reason: &str) {
        let auditor = &self.shared().context.auditor;
        if !auditor.has_room_for_refusal(&actor.who) {
            return;
        }
        let row = auditor.refusal(Note::of(actor, target, reason), self.now());
        tracing::warn!(who = row.who, action = row.action, subject = row.target, "refused");
        if let Err(error) = self.append_audit(vec![row]).await {
            tracing::warn!(%error, "cannot record a refusal");
        }
    }

    /// Tells the log of a change as well. Starts and answers are too many for that.
    pub(crate) fn log_change(&self, target: &str) {
        if let Some(actor) = &self.actor {
            tracing::info!(who = &*actor.who, action = actor.action, subject = target, "changed");
        }
    }

    pub(super) async fn append_audit(&self, rows: Vec<AuditRow>) -> Result<()> {
        let store = self.shared().store.clone();
        let append = move || -> Result<()> {
            let mut db = store.write()?;
            rows.into_iter().try_for_each(|row| db.append_audit(row))?;
            Ok(db.commit()?)
        };
        tokio::task::spawn_blocking(append).await?
    }
}
