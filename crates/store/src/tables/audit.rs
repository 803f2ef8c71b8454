//! The audit trail. Its rows never change, and go only when they are old.

use crate::changes::Table;
use crate::{
    AuditKind, Changes, ExecutionId, ExecutionRow, Insert, Kind, Query, Result, Row, Session, Time,
    Value,
};

const AUDIT: Table = Table {
    name: "audit",
    put: &Insert {
        into: "audit (kind, at, serial, execution, who, address, action, target, detail)",
        on_conflict: "DO NOTHING",
    },
    delete: "",
};
const SELECT: &str =
    "SELECT kind, at, serial, execution, who, address, action, target, detail FROM audit";

/// One entry of the trail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditRow {
    pub kind: AuditKind,
    pub at: Time,
    /// Tells the entries of one millisecond apart.
    pub serial: i64,
    /// A start has none, which spares the commonest entry an index. Its time and target find it.
    pub execution: Option<ExecutionId>,
    pub who: String,
    pub address: String,
    pub action: String,
    pub target: String,
    pub detail: String,
}

/// A page of the trail, newest first.
#[derive(Clone, Copy, Debug)]
pub struct AuditListing<'a> {
    pub kinds: &'a [AuditKind],
    pub since: Time,
    /// Only rows whose time and serial come before these.
    pub before: (Time, i64),
    /// Each of these, unless it is empty, must be part of its column, in either case.
    pub who: &'a str,
    pub action: &'a str,
    pub target: &'a str,
    pub limit: usize,
}

impl AuditRow {
    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            kind: row.next()?,
            at: row.next()?,
            serial: row.next()?,
            execution: row.next()?,
            who: row.next()?,
            address: row.next()?,
            action: row.next()?,
            target: row.next()?,
            detail: row.next()?,
        })
    }

    fn into_values(self) -> Vec<Value> {
        let Self { kind, at, serial, execution, who, address, action, target, detail } = self;
        values![kind, at, serial, execution, who, address, action, target, detail]
    }
}

impl Changes {
    pub fn append_audit(&mut self, row: AuditRow) {
        self.put(AUDIT, (row.at.0, row.serial), row.into_values());
    }
}

impl Session {
    /// Adds an entry to this transaction.
    pub fn append_audit(&mut self, row: AuditRow) -> Result<()> {
        self.connection()?.insert(AUDIT.put, vec![row.into_values()])
    }

    /// Reads one range for each kind, and merges them.
    pub fn audit(&mut self, listing: &AuditListing<'_>) -> Result<Vec<AuditRow>> {
        let AuditListing { kinds, since, before: (at, serial), who, action, target, limit } =
            *listing;
        // The two databases have no function in common for finding a text, but both can remove one.
        let has = |column, place| {
            format!(
                "(?{place} = '' OR replace(lower({column}), lower(?{place}), '') <> lower({column}))"
            )
        };
        let sql = format!(
            "{SELECT} WHERE kind = ?1 AND at >= ?2 AND at <= ?3 AND (at < ?3 OR serial < ?4)
             AND {} AND {} AND {} ORDER BY at DESC, serial DESC LIMIT ?8",
            has("who", 5),
            has("action", 6),
            has("target", 7),
        );
        let query = |&kind: &AuditKind| {
            Query::new(sql.clone(), values![kind, since, at, serial, who, action, target, limit])
        };
        let mut rows =
            self.each(&Vec::from_iter(kinds.iter().map(query)), AuditRow::read)?.concat();
        rows.sort_by_key(|row| std::cmp::Reverse((row.at, row.serial)));
        rows.truncate(limit);
        Ok(rows)
    }

    /// An execution's start, and the last `limit` of its other entries, newest first.
    pub fn audit_of(
        &mut self,
        execution: &ExecutionRow,
        arn: &str,
        limit: usize,
    ) -> Result<Vec<AuditRow>> {
        let kind =
            if execution.kind == Kind::Express { AuditKind::Express } else { AuditKind::Change };
        let start =
            format!("{SELECT} WHERE kind = ?1 AND at = ?2 AND target = ?3 AND execution = 0");
        let rest = format!(
            "{SELECT} WHERE execution <> 0 AND execution = ?1 ORDER BY at DESC, serial DESC LIMIT ?2"
        );
        let queries = [
            Query::new(rest, values![execution.id, limit]),
            Query::new(start, values![kind, execution.started, arn]),
        ];
        Ok(self.each(&queries, AuditRow::read)?.concat())
    }

    /// The time of the entry of this kind that has `newer` entries after it.
    pub fn audit_time_from_end(&mut self, kind: AuditKind, newer: usize) -> Result<Option<Time>> {
        let sql = "SELECT at FROM audit WHERE kind = ?1 ORDER BY at DESC LIMIT 1 OFFSET ?2";
        self.one(sql, values![kind, newer], Row::next)
    }

    /// The time of the last of the `count` oldest entries of this kind that are not after `until`.
    pub fn audit_time_from_start(
        &mut self,
        kind: AuditKind,
        until: Time,
        count: usize,
    ) -> Result<Option<Time>> {
        let sql = "SELECT coalesce(max(at), 0) FROM
                   (SELECT at FROM audit WHERE kind = ?1 AND at <= ?2 ORDER BY at LIMIT ?3) oldest";
        Ok(self.one(sql, values![kind, until, count], Row::next)?.flatten())
    }

    /// Deletes the entries of this kind that are not after `until`.
    pub fn delete_audit(&mut self, kind: AuditKind, until: Time) -> Result<()> {
        self.execute("DELETE FROM audit WHERE kind = ?1 AND at <= ?2", &[kind.into(), until.into()])
    }
}
