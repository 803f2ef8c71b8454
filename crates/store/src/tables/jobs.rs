//! The logs in which jobs' statuses are kept.

use crate::{AttemptKey, ExecutionId, Result, Row, Session};

/// An attempt's log, and whose it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRow {
    pub execution: ExecutionId,
    /// The execution's machine, with its Map state's label if it has one.
    pub machine: String,
    pub attempt: AttemptKey,
    pub record: Vec<u8>,
}

impl LogRow {
    fn read(row: &mut Row) -> Result<Self> {
        let (execution, machine) = (row.next()?, row.next()?);
        Ok(Self { execution, machine, attempt: row.next()?, record: row.next()? })
    }
}

impl Session {
    /// The logs of the attempts that some node is working on.
    pub fn logs_of_held_attempts(&mut self) -> Result<Vec<LogRow>> {
        // SQLite takes CROSS JOIN as an order to begin with the few attempts, not the many logs.
        let sql = "SELECT number, machine, logs.attempt, logs.record
                   FROM attempts CROSS JOIN logs CROSS JOIN executions
                   WHERE attempts.holder <> 0 AND logs.execution = attempts.execution
                   AND logs.attempt = attempts.attempt AND number = attempts.execution";
        self.readable(sql, Vec::new(), LogRow::read)
    }

    /// An execution's latest logs, newest first.
    pub fn latest_logs(&mut self, execution: ExecutionId, limit: usize) -> Result<Vec<LogRow>> {
        let sql = "SELECT number, machine, attempt, record FROM executions CROSS JOIN logs
                   WHERE number = ?1 AND execution = ?1 ORDER BY attempt DESC LIMIT ?2";
        self.readable(sql, values![execution, limit], LogRow::read)
    }
}
