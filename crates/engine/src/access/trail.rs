//! Reads the audit trail.

use dandori_interpreter::Timestamp;
use dandori_store::{AuditKind, AuditListing, AuditRow, Session, Time};

use super::AccessScope;
use super::scope::Named;
use crate::{Engine, Error, Page, PageRequest, Result};

const DEFAULT_PAGE: usize = 100;
/// How many rows are read at a time when some may be passed over.
const BATCH: usize = 1000;
/// How many of an execution's latest entries are shown with it, besides its start.
const MOST_PER_EXECUTION: usize = 100;

/// A change that someone asked for, or a request that was refused.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub at: Timestamp,
    pub who: String,
    /// Empty for a workflow's own call.
    pub address: String,
    pub action: String,
    /// Mostly an ARN.
    pub target: String,
    /// Why it was refused, or what else there is to say.
    pub detail: String,
    pub is_refusal: bool,
}

impl AuditEntry {
    /// What was done to an execution, as the start of "Stopped by …".
    pub fn deed(action: &str) -> &str {
        const DEEDS: [(&str, &str); 6] = [
            ("Start", "Started"),
            ("Stop", "Stopped"),
            ("Redrive", "Redriven"),
            ("Rerun", "Failed items run again"),
            ("SendTask", "Answered"),
            ("Answer", "Answered"),
        ];
        DEEDS.iter().find(|(verb, _)| action.starts_with(verb)).map_or(action, |(_, deed)| deed)
    }

    /// A target as people write it: `orders` for a machine, and `orders:4711` for an execution.
    pub fn short(target: &str) -> &str {
        Named::by(target).and_then(|_| target.splitn(7, ':').nth(6)).unwrap_or(target)
    }
}

/// Which entries to list, newest first. `who`, `action` and `target` match any part of theirs.
#[derive(Clone, Debug, Default)]
pub struct AuditQuery {
    pub who: Option<String>,
    pub action: Option<String>,
    pub target: Option<String>,
    /// The name of a machine, whose executions count too.
    pub machine: Option<String>,
    pub only_refusals: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub page: PageRequest,
}

impl From<AuditRow> for AuditEntry {
    fn from(row: AuditRow) -> Self {
        let AuditRow { kind, at, who, address, action, target, detail, .. } = row;
        let is_refusal = AuditKind::REFUSALS.contains(&kind);
        Self { at: Timestamp(at.0), who, address, action, target, detail, is_refusal }
    }
}

impl Engine {
    /// A page of the trail. A limited scope shows only what concerns its own machines and activities.
    pub async fn audit(&self, query: AuditQuery) -> Result<Page<AuditEntry>> {
        let scope = self.scope().clone();
        query.machine.as_deref().map_or(Ok(()), |name| scope.check_machine(name))?;
        self.shared().read(move |db| list(db, &query, &scope)).await
    }

    /// Who started, stopped, answered or redrove an execution, oldest first, and whether there is more.
    /// It is for anyone who may see the execution, and so leaves out where they were.
    pub async fn audit_of(&self, arn: &str) -> Result<(Vec<AuditEntry>, bool)> {
        let entry = self.find(arn).await?;
        let read = move |db: &mut Session| {
            Ok(db.audit_of(&entry.row, &entry.arn(), MOST_PER_EXECUTION + 1)?)
        };
        let mut rows = self.shared().read(read).await?;
        let has_more = rows.get(MOST_PER_EXECUTION).is_some_and(|row| row.execution.is_some());
        if has_more {
            rows.remove(MOST_PER_EXECUTION);
        }
        let without_address = |row: AuditRow| AuditEntry { address: String::new(), ..row.into() };
        Ok((rows.into_iter().rev().map(without_address).collect(), has_more))
    }
}

fn list(db: &mut Session, query: &AuditQuery, scope: &AccessScope) -> Result<Page<AuditEntry>> {
    let size = query.page.size.filter(|size| *size > 0).unwrap_or(DEFAULT_PAGE);
    let end = (query.until.map_or(Time(i64::MAX), |until| Time(until.0)), i64::MAX);
    let takes_all = scope.is_everything() && query.machine.is_none();
    let mut listing = AuditListing {
        kinds: if query.only_refusals { &AuditKind::REFUSALS } else { &AuditKind::ALL },
        since: Time(query.since.map_or(0, |since| since.0)),
        before: query.page.cursor.as_deref().map_or(Ok(end), read_cursor)?,
        who: query.who.as_deref().unwrap_or_default(),
        action: query.action.as_deref().unwrap_or_default(),
        target: query.target.as_deref().or(query.machine.as_deref()).unwrap_or_default(),
        limit: if takes_all { size + 1 } else { BATCH },
    };
    let is_wanted = |row: &AuditRow| match (Named::by(&row.target), &query.machine) {
        (named, Some(machine)) => named == Some(Named::Machine(machine)),
        (Some(_), None) => scope.owns(&row.target),
        (None, None) => takes_all,
    };
    let mut found = Vec::new();
    loop {
        let rows = db.audit(&listing)?;
        let last = rows.get(listing.limit - 1).map(|row| (row.at, row.serial));
        found.extend(rows.into_iter().filter(is_wanted));
        match last {
            Some(last) if found.len() <= size => listing.before = last,
            _ => break,
        }
    }
    let last = found.get(size).and(found.get(size - 1));
    let next = last.map(|row| format!("{}.{}", row.at, row.serial));
    Ok(Page { items: found.into_iter().take(size).map(Into::into).collect(), next })
}

fn read_cursor(cursor: &str) -> Result<(Time, i64)> {
    let position = cursor
        .split_once('.')
        .and_then(|(at, serial)| Some((Time(at.parse().ok()?), serial.parse().ok()?)));
    position.ok_or_else(Error::invalid_token)
}
