//! Task attempts that are not over, and the queues among them.

use super::{in_partitions, past};
use crate::changes::Table;
use crate::{
    AttemptKey, Changes, ExecutionId, Insert, NodeId, Partitions, Query, Result, Row, Session,
    Stage, Ticket,
};

pub(super) const ATTEMPTS: Table = Table {
    name: "attempts",
    put: &Insert {
        into: "attempts (execution, attempt, stage, holder, ticket, queue, record, callback_of)",
        on_conflict: "(execution, attempt) DO UPDATE SET stage = excluded.stage,
            holder = excluded.holder, ticket = excluded.ticket, queue = excluded.queue,
            record = excluded.record, callback_of = excluded.callback_of",
    },
    delete: "DELETE FROM attempts WHERE execution = ?1 AND attempt = ?2",
};

pub(super) const SELECT: &str =
    "SELECT execution, attempt, stage, holder, ticket, queue, record, callback_of FROM attempts";

/// An open attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttemptRow {
    pub execution: ExecutionId,
    pub attempt: AttemptKey,
    pub stage: Stage,
    /// The node that is working on it.
    pub holder: Option<NodeId>,
    /// Tells one holding from the next, and orders a queue.
    pub ticket: Ticket,
    /// The queue in which it waits for a slot or a worker.
    pub queue: Option<String>,
    pub record: Vec<u8>,
    /// Its execution's machine, if it waits for its task token to be answered.
    pub callback_of: Option<String>,
}

/// An attempt's place in its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queued {
    pub ticket: Ticket,
    pub execution: ExecutionId,
    pub attempt: AttemptKey,
}

/// An attempt that a node is working on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held {
    pub holder: NodeId,
    pub stage: Stage,
    pub ticket: Ticket,
    pub execution: ExecutionId,
    pub attempt: AttemptKey,
}

impl AttemptRow {
    pub(super) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            execution: row.next()?,
            attempt: row.next()?,
            // Of an attempt whose stage is damaged, the safe guess is that it may have left.
            stage: row.next().unwrap_or(Stage::Sent),
            holder: row.next()?,
            ticket: row.next()?,
            queue: row.next()?,
            record: row.next()?,
            callback_of: row.next().unwrap_or_default(),
        })
    }

    /// Its place in its queue, if it is in one.
    pub fn place(&self) -> Queued {
        Queued { ticket: self.ticket, execution: self.execution, attempt: self.attempt }
    }
}

impl Queued {
    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self { ticket: row.next()?, execution: row.next()?, attempt: row.next()? })
    }
}

pub(super) fn attempts_of(execution: ExecutionId) -> Query {
    Query::new(format!("{SELECT} WHERE execution = ?1 ORDER BY attempt"), values![execution])
}

impl Changes {
    /// Adds or replaces an attempt.
    pub fn put_attempt(&mut self, row: AttemptRow) {
        let AttemptRow { execution, attempt, stage, holder, ticket, queue, record, callback_of } =
            row;
        let (queue, callback_of) = (queue.unwrap_or_default(), callback_of.unwrap_or_default());
        let row = values![execution, attempt, stage, holder, ticket, queue, record, callback_of];
        self.put(ATTEMPTS, (execution.0, attempt.0), row);
    }

    pub fn delete_attempt(&mut self, execution: ExecutionId, attempt: AttemptKey) {
        self.delete(ATTEMPTS, (execution.0, attempt.0));
    }
}

impl Session {
    /// An execution's open attempts.
    pub fn attempts_of(&mut self, execution: ExecutionId) -> Result<Vec<AttemptRow>> {
        let Query { sql, params } = attempts_of(execution);
        self.all(sql, params, AttemptRow::read)
    }

    /// One open attempt.
    pub fn attempt(
        &mut self,
        execution: ExecutionId,
        key: AttemptKey,
    ) -> Result<Option<AttemptRow>> {
        let sql = format!("{SELECT} WHERE execution = ?1 AND attempt = ?2");
        self.one(sql, values![execution, key], AttemptRow::read)
    }

    /// The attempts that `node` holds, and those in `partitions` whose holder is gone.
    pub fn attempts_to_adopt(&mut self, node: NodeId, partitions: Partitions) -> Result<Vec<Held>> {
        let sql = format!(
            "SELECT holder, stage, ticket, execution, attempt FROM attempts WHERE holder <> 0
             AND (holder = ?1 OR {} AND holder NOT IN (SELECT id FROM nodes))
             ORDER BY holder, ticket",
            in_partitions("execution", 2)
        );
        self.readable(sql, values![node, partitions], |row| {
            let (holder, stage) = (row.next()?, row.next().unwrap_or(Stage::Sent));
            let Queued { ticket, execution, attempt } = Queued::read(row)?;
            Ok(Held { holder, stage, ticket, execution, attempt })
        })
    }

    /// The names of the queues that are not empty, of those that start with `prefix`.
    pub fn queues(&mut self, prefix: &str) -> Result<Vec<String>> {
        // Each step seeks past a whole queue, so long queues cost no more than short ones.
        let sql = "WITH RECURSIVE names (queue) AS (
                SELECT min(queue) FROM attempts WHERE queue <> '' AND queue >= ?1
                UNION ALL
                SELECT (SELECT min(queue) FROM attempts WHERE queue <> '' AND queue > names.queue)
                FROM names WHERE names.queue < ?2
            ) SELECT queue FROM names WHERE queue < ?2";
        self.readable(sql, values![prefix, past(prefix)], Row::next)
    }

    /// The first attempts in `queue` and in `partitions` that come after `after`.
    pub fn queued_attempts(
        &mut self,
        partitions: Partitions,
        queue: &str,
        after: Option<Queued>,
        limit: usize,
    ) -> Result<Vec<Queued>> {
        let sql = format!(
            "SELECT ticket, execution, attempt FROM attempts WHERE queue <> '' AND queue = ?2
             AND ticket >= ?3 AND (ticket, execution, attempt) > (?3, ?4, ?5) AND {}
             ORDER BY ticket, execution, attempt LIMIT ?6",
            in_partitions("execution", 1)
        );
        let (ticket, execution, attempt) =
            after.map(|it| (it.ticket, it.execution, it.attempt)).unwrap_or_default();
        self.readable(
            sql,
            values![partitions, queue, ticket, execution, attempt, limit],
            Queued::read,
        )
    }
}
