//! The attempts that wait for their task token to be answered, by machine.

use super::attempts::SELECT;
use crate::{AttemptRow, Result, Row, Session};

impl Session {
    /// The machines that have such attempts. The one with the oldest execution comes first.
    pub fn machines_with_callbacks(&mut self) -> Result<Vec<String>> {
        // Each step seeks past all of one machine's, so a million cost no more than one.
        let sql = "WITH RECURSIVE names (machine) AS (
                SELECT min(callback_of) FROM attempts WHERE callback_of <> ''
                UNION ALL
                SELECT (SELECT min(callback_of) FROM attempts
                        WHERE callback_of <> '' AND callback_of > names.machine)
                FROM names WHERE names.machine IS NOT NULL
            ) SELECT machine FROM names WHERE machine IS NOT NULL ORDER BY
            (SELECT min(execution) FROM attempts WHERE callback_of <> '' AND callback_of = machine)";
        self.readable(sql, values![], Row::next)
    }

    /// Those of a machine's oldest executions.
    pub fn callbacks(&mut self, machine: &str, limit: usize) -> Result<Vec<AttemptRow>> {
        let sql = format!(
            "{SELECT} WHERE callback_of <> '' AND callback_of = ?1
             ORDER BY execution, attempt LIMIT ?2"
        );
        self.readable(sql, values![machine, limit], AttemptRow::read)
    }

    /// How many a machine has, up to `most`.
    pub fn count_callbacks(&mut self, machine: &str, most: u64) -> Result<u64> {
        let sql = "SELECT count(*) FROM (SELECT execution FROM attempts
                   WHERE callback_of <> '' AND callback_of = ?1 LIMIT ?2) callbacks";
        Ok(self.one(sql, values![machine, most], Row::next)?.unwrap_or(0))
    }
}
