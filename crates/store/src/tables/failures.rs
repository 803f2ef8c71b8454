//! Unsuccessful executions, counted by where and why they ended.

use super::executions::SELECT;
use super::listings::Conditions;
use crate::{Changes, ExecutionRow, Filter, Group, Query, Result, Row, Session, Status, Time};

/// How many executions ended in the same way.
#[derive(Debug, PartialEq, Eq)]
pub struct FailureCount {
    pub machine: String,
    pub ended_in: Option<String>,
    pub error: Option<String>,
    pub status: Status,
    pub count: u64,
    /// The highest `listed` among them.
    pub last: Option<Time>,
}

impl FailureCount {
    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            machine: row.next()?,
            ended_in: row.next()?,
            error: row.next()?,
            status: row.next()?,
            count: row.next()?,
            last: row.next()?,
        })
    }
}

impl Changes {
    /// Stores a row's `ended_in` and `error`, unless it has been redriven since it was read.
    pub fn explain_failure(&mut self, row: ExecutionRow) {
        let sql = "UPDATE executions SET ended_in = ?3, error = ?4
                   WHERE number = ?1 AND redrives = ?2";
        let (ended_in, error) = (row.ended_in.unwrap_or_default(), row.error.unwrap_or_default());
        self.execute(Query::new(sql, values![row.id, row.redrives, ended_in, error]));
    }
}

impl Session {
    /// Counts the unsuccessful executions in a group or, with `None`, those of every machine.
    /// Unless the filter needs more, only an index of failures is read, so successes cost nothing.
    pub fn count_failures(
        &mut self,
        group: Option<Group<'_>>,
        filter: &Filter<'_>,
    ) -> Result<Vec<FailureCount>> {
        let mut conditions = match group {
            Some(group) => Conditions::of_group(group, false),
            None => Conditions::new("run = 0"),
        };
        conditions.sql += " AND status >= 2 AND express < 2";
        conditions.narrow(filter, false);
        let (columns, Conditions { sql, params }) =
            ("machine, ended_in, error, status", conditions);
        let sql = format!(
            "SELECT {columns}, count(*), max(listed) FROM executions WHERE {sql} GROUP BY {columns}"
        );
        self.readable(sql, params, FailureCount::read)
    }

    /// The newest unsuccessful executions that have no `ended_in` yet.
    pub fn unexplained_failures(&mut self, limit: usize) -> Result<Vec<ExecutionRow>> {
        let sql =
            format!("{SELECT} WHERE status >= 2 AND ended_in = '' ORDER BY number DESC LIMIT ?1");
        self.all(sql, values![limit], ExecutionRow::read)
    }
}
