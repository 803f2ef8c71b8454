//! What an execution accumulates as it runs: history, frames, payloads, its timer and logs.

use super::cluster::in_partitions;
use super::count;
use crate::{Partitions, Result, Row, Session};

impl Session {
    /// Adds a burst's events.
    pub fn append_history(&mut self, execution: i64, last_event: i64, record: &[u8]) -> Result<()> {
        let sql = "INSERT INTO history VALUES (?1, ?2, ?3)";
        self.execute(sql, &[execution.into(), last_event.into(), record.into()])
    }

    /// The first bursts whose last event comes after `event`.
    pub fn history_after(
        &mut self,
        execution: i64,
        event: i64,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT record FROM history WHERE execution = ?1 AND last_event > ?2 ORDER BY last_event LIMIT ?3";
        self.all(sql, &[execution.into(), event.into(), count(limit)], Row::bytes)
    }

    /// The id of the last event that ends a burst and is not after `until`, or zero.
    pub fn last_event(&mut self, execution: i64, until: i64) -> Result<i64> {
        let sql = "SELECT coalesce(max(last_event), 0) FROM history WHERE execution = ?1 AND last_event <= ?2";
        Ok(self.one(sql, &[execution.into(), until.into()], Row::int)?.unwrap_or(0))
    }

    /// Deletes an execution's events and logs.
    pub fn delete_history(&mut self, execution: i64) -> Result<()> {
        self.execute("DELETE FROM history WHERE execution = ?1", &[execution.into()])?;
        self.execute("DELETE FROM logs WHERE execution = ?1", &[execution.into()])
    }

    /// Stores a frame, or with `None` deletes it.
    pub fn set_frame(&mut self, execution: i64, frame: i64, record: Option<&[u8]>) -> Result<()> {
        let Some(record) = record else {
            let sql = "DELETE FROM frames WHERE execution = ?1 AND frame = ?2";
            return self.execute(sql, &[execution.into(), frame.into()]);
        };
        let sql = "INSERT INTO frames VALUES (?1, ?2, ?3) ON CONFLICT (execution, frame) DO UPDATE SET record = excluded.record";
        self.execute(sql, &[execution.into(), frame.into(), record.into()])
    }

    /// All of an execution's frames, by id.
    pub fn frames(&mut self, execution: i64) -> Result<Vec<(i64, Vec<u8>)>> {
        let sql = "SELECT frame, record FROM frames WHERE execution = ?1 ORDER BY frame";
        self.all(sql, &[execution.into()], |row| Ok((row.int()?, row.bytes()?)))
    }

    /// Deletes all of an execution's frames.
    pub fn delete_frames(&mut self, execution: i64) -> Result<()> {
        self.execute("DELETE FROM frames WHERE execution = ?1", &[execution.into()])
    }

    /// Keeps a payload for as long as its execution, unless it is there already.
    pub fn put_payload(&mut self, execution: i64, digest: &[u8], body: &str) -> Result<()> {
        let sql = "INSERT INTO payloads VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.execute(sql, &[execution.into(), digest.into(), body.into()])
    }

    /// The payload with this digest.
    pub fn payload(&mut self, execution: i64, digest: &[u8]) -> Result<Option<String>> {
        let sql = "SELECT body FROM payloads WHERE execution = ?1 AND digest = ?2";
        self.one(sql, &[execution.into(), digest.into()], Row::text)
    }

    /// Sets an execution's one timer, or with `None` clears it.
    pub fn set_timer(&mut self, execution: i64, due: Option<i64>) -> Result<()> {
        let Some(due) = due else {
            return self.execute("DELETE FROM timers WHERE execution = ?1", &[execution.into()]);
        };
        let sql = "INSERT INTO timers VALUES (?1, ?2) ON CONFLICT (execution) DO UPDATE SET due = excluded.due";
        self.execute(sql, &[execution.into(), due.into()])
    }

    /// When an execution's timer is due.
    pub fn timer(&mut self, execution: i64) -> Result<Option<i64>> {
        self.one("SELECT due FROM timers WHERE execution = ?1", &[execution.into()], Row::int)
    }

    /// The earliest timers in `partitions`, as executions and their due times.
    pub fn earliest_timers(
        &mut self,
        partitions: Partitions,
        limit: usize,
    ) -> Result<Vec<(i64, i64)>> {
        let sql = format!(
            "SELECT execution, due FROM timers WHERE {} ORDER BY due LIMIT ?2",
            in_partitions("execution")
        );
        self.all(&sql, &[partitions.into(), count(limit)], |row| Ok((row.int()?, row.int()?)))
    }

    /// Keeps an attempt's log.
    pub fn put_log(&mut self, execution: i64, attempt: i64, record: &[u8]) -> Result<()> {
        let sql = "INSERT INTO logs VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.execute(sql, &[execution.into(), attempt.into(), record.into()])
    }

    /// An execution's latest logs, newest first.
    pub fn logs(&mut self, execution: i64, limit: usize) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT record FROM logs WHERE execution = ?1 ORDER BY attempt DESC LIMIT ?2";
        self.all(sql, &[execution.into(), count(limit)], Row::bytes)
    }
}
