//! What an execution accumulates as it runs: its events, large payloads and logs.

use crate::changes::Table;
use crate::{AttemptKey, Changes, ExecutionId, Insert, Query, Result, Row, Session};

/// These rows are only deleted all together.
const fn added_to(name: &'static str, put: &'static Insert) -> Table {
    Table { name, put, delete: "" }
}

const HISTORY: Table = added_to(
    "history",
    &Insert { into: "history (execution, last_event, record)", on_conflict: "DO NOTHING" },
);
const LOGS: Table = added_to(
    "logs",
    &Insert {
        into: "logs (execution, attempt, record)",
        on_conflict: "(execution, attempt) DO UPDATE SET record = excluded.record",
    },
);

/// Snappy makes at most 64 bytes of 3.
const BEST_COMPRESSION: usize = 22;

impl Changes {
    /// Adds a burst's events.
    pub fn append_history(&mut self, execution: ExecutionId, last_event: u64, record: Vec<u8>) {
        let key = (execution.0, last_event.cast_signed());
        self.put(HISTORY, key, values![execution, last_event, record]);
    }

    /// Keeps an attempt's log, in place of any earlier one.
    pub fn put_log(&mut self, execution: ExecutionId, attempt: AttemptKey, record: Vec<u8>) {
        self.put(LOGS, (execution.0, attempt.0), values![execution, attempt, record]);
    }

    /// Keeps a payload for as long as its execution, unless it is there already.
    pub fn put_payload(&mut self, execution: ExecutionId, digest: &[u8; 32], body: &str) {
        // Compressing JSON takes less time than writing the bytes that it saves.
        let row = match snap::raw::Encoder::new().compress_vec(body.as_bytes()) {
            Ok(compressed) => values![execution, digest.to_vec(), "", compressed],
            Err(_too_long) => values![execution, digest.to_vec(), body, Vec::<u8>::new()],
        };
        self.count_bytes(body.len());
        self.payloads.push(row);
    }

    /// Deletes an execution's events and logs.
    pub fn delete_history(&mut self, execution: ExecutionId) {
        self.delete_rows_of(HISTORY, execution);
        self.delete_rows_of(LOGS, execution);
    }

    pub(super) fn delete_payloads(&mut self, execution: ExecutionId) {
        self.payloads.retain(|row| row.first() != Some(&execution.into()));
        self.execute(Query::new("DELETE FROM payloads WHERE execution = ?1", values![execution]));
    }

    /// Deletes what a table whose key begins with the execution has of one.
    pub(super) fn delete_rows_of(&mut self, table: Table, execution: ExecutionId) {
        let sql = format!("DELETE FROM {} WHERE execution = ?1", table.name);
        let keys = (execution.0, i64::MIN)..=(execution.0, i64::MAX);
        self.delete_range(table, keys, Query::new(sql, values![execution]));
    }
}

fn decompress(compressed: &[u8]) -> Option<Vec<u8>> {
    // A damaged length must not ask for gigabytes.
    let length = snap::raw::decompress_len(compressed).ok()?;
    let is_possible = length <= compressed.len() * BEST_COMPRESSION;
    is_possible.then(|| snap::raw::Decoder::new().decompress_vec(compressed).ok()).flatten()
}

impl Session {
    /// The first bursts whose last event comes after `event`.
    pub fn history_after(
        &mut self,
        execution: ExecutionId,
        event: u64,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT record FROM history WHERE execution = ?1 AND last_event > ?2
                   ORDER BY last_event LIMIT ?3";
        self.all(sql, values![execution, event, limit], Row::next)
    }

    /// The id of the last event that ends a burst and is not after `until`, or zero.
    pub fn last_event(&mut self, execution: ExecutionId, until: u64) -> Result<u64> {
        let sql = "SELECT coalesce(max(last_event), 0) FROM history
                   WHERE execution = ?1 AND last_event <= ?2";
        Ok(self.one(sql, values![execution, until], Row::next)?.unwrap_or(0))
    }

    /// The text of each of these payloads, if it is there.
    pub fn payloads(&mut self, wanted: &[(ExecutionId, [u8; 32])]) -> Result<Vec<Option<Vec<u8>>>> {
        let sql = "SELECT body, compressed FROM payloads WHERE execution = ?1 AND digest = ?2";
        let query = |(execution, digest): &(ExecutionId, [u8; 32])| {
            Query::new(sql, values![*execution, digest.to_vec()])
        };
        let found = self.each(&Vec::from_iter(wanted.iter().map(query)), Row::pair)?;
        let text = |(body, compressed): (Vec<u8>, Vec<u8>)| {
            if body.is_empty() { decompress(&compressed) } else { Some(body) }
        };
        Ok(found.into_iter().map(|mut rows| rows.pop().and_then(text)).collect())
    }

    /// An attempt's log, if it has one.
    pub fn log(&mut self, execution: ExecutionId, attempt: AttemptKey) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT record FROM logs WHERE execution = ?1 AND attempt = ?2";
        self.one(sql, values![execution, attempt], Row::next)
    }
}
