//! One row per execution, which changes only when it closes or is redriven.

use super::attempts::ATTEMPTS;
use super::in_partitions;
use crate::changes::Table;
use crate::{
    Changes, ExecutionId, Insert, Kind, MapRunId, Partitions, Query, Result, Row, Session, Status,
    Time,
};

const EXECUTIONS: Table = Table {
    name: "executions",
    put: &Insert {
        into: "executions (number, name, machine, version, alias, express, run, parent, started,
            status, listed, redrives, origin, ending, ended_in, error)",
        on_conflict: "(number) DO UPDATE SET status = excluded.status, listed = excluded.listed,
            redrives = excluded.redrives, ending = excluded.ending,
            ended_in = excluded.ended_in, error = excluded.error",
    },
    delete: "DELETE FROM executions WHERE number = ?1",
};

const DAMAGE: Table = Table {
    name: "damage",
    put: &Insert {
        into: "damage (execution, cause)",
        on_conflict: "(execution) DO UPDATE SET cause = excluded.cause",
    },
    delete: "DELETE FROM damage WHERE execution = ?1",
};

pub(super) const SELECT: &str =
    "SELECT number, name, machine, version, alias, express, run, parent,
    started, status, listed, redrives, origin, ending, ended_in, error,
    coalesce((SELECT cause FROM damage WHERE execution = number), '') FROM executions";

/// An execution's row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutionRow {
    pub id: ExecutionId,
    /// Unique together with `machine`.
    pub name: String,
    pub machine: String,
    pub version: Option<String>,
    pub alias: Option<String>,
    pub kind: Kind,
    /// The Map Run that it is a child of.
    pub run: Option<MapRunId>,
    /// The execution whose task started it.
    pub parent: Option<ExecutionId>,
    pub started: Time,
    pub status: Status,
    /// Its place in listings. Zero for a Map Run's children, which go by their ids.
    pub listed: Time,
    pub redrives: u64,
    /// What it was started with.
    pub origin: Vec<u8>,
    /// How it ended.
    pub ending: Vec<u8>,
    /// The state that it ended in without success, and the error. Failures are grouped by these.
    pub ended_in: Option<String>,
    pub error: Option<String>,
    /// Why it was set aside. Only [`Changes::set_damage`] stores this.
    pub damage: Option<String>,
}

impl ExecutionRow {
    /// A running execution that nothing else started, with empty records.
    pub fn new(id: ExecutionId, machine: String, name: String, kind: Kind, started: Time) -> Self {
        Self {
            id,
            name,
            machine,
            version: None,
            alias: None,
            kind,
            run: None,
            parent: None,
            started,
            status: Status::Running,
            listed: started,
            redrives: 0,
            origin: Vec::new(),
            ending: Vec::new(),
            ended_in: None,
            error: None,
            damage: None,
        }
    }

    /// A column that holds nonsense makes the row damaged, and harms no listing that it is in.
    pub(super) fn read(row: &mut Row) -> Result<Self> {
        let mut found = None;
        macro_rules! next {
            ($instead:expr) => {
                row.next().map_err(|error| found = Some(error.to_string())).unwrap_or($instead)
            };
        }
        Ok(Self {
            id: row.next()?,
            name: next!(String::new()),
            machine: next!(String::new()),
            version: next!(None),
            alias: next!(None),
            kind: next!(Kind::Standard),
            run: next!(None),
            parent: next!(None),
            started: next!(Time(0)),
            status: next!(Status::Running),
            listed: next!(Time(0)),
            redrives: next!(0),
            origin: row.next()?,
            // Whoever reads the records then finds the damage too.
            ending: row.next().map(|ending| if found.is_some() { Vec::new() } else { ending })?,
            ended_in: row.next().unwrap_or_default(),
            error: row.next().unwrap_or_default(),
            damage: row.next::<Option<String>>()?.or(found),
        })
    }
}

pub(super) fn execution(id: ExecutionId) -> Query {
    Query::new(format!("{SELECT} WHERE number = ?1"), values![id])
}

impl Changes {
    /// Adds an execution, or stores what closing or redriving one changes.
    pub fn put_execution(&mut self, row: ExecutionRow) {
        let (version, alias) = (row.version.unwrap_or_default(), row.alias.unwrap_or_default());
        let values = values![
            row.id,
            row.name,
            row.machine,
            version,
            alias,
            row.kind,
            row.run,
            row.parent,
            row.started,
            row.status,
            row.listed,
            row.redrives,
            row.origin,
            row.ending,
            row.ended_in.unwrap_or_default(),
            row.error.unwrap_or_default()
        ];
        self.put(EXECUTIONS, (row.id.0, 0), values);
    }

    /// Stores the `version` and `origin` of an execution that has changed its definition.
    pub fn revise_execution(&mut self, row: &ExecutionRow) {
        let sql = "UPDATE executions SET version = ?2, origin = ?3 WHERE number = ?1";
        let version = row.version.clone().unwrap_or_default();
        self.execute(Query::new(sql, values![row.id, version, row.origin.clone()]));
    }

    /// Notes why an execution is set aside, or with `None` that it no longer is.
    pub fn set_damage(&mut self, execution: ExecutionId, cause: Option<&str>) {
        match cause {
            Some(cause) => self.put(DAMAGE, (execution.0, 0), values![execution, cause]),
            None => self.delete(DAMAGE, (execution.0, 0)),
        }
    }

    /// Deletes a closed execution with all that is kept of it, but not its Map Runs' children.
    pub fn delete_execution(&mut self, id: ExecutionId) {
        self.delete_history(id);
        self.delete_frames(id);
        self.delete_payloads(id);
        self.delete_rows_of(ATTEMPTS, id);
        self.execute(Query::new("DELETE FROM map_runs WHERE execution = ?1", values![id]));
        self.delete(EXECUTIONS, (id.0, 0));
        self.frees_space = true;
    }
}

impl Session {
    pub fn execution(&mut self, id: ExecutionId) -> Result<Option<ExecutionRow>> {
        let Query { sql, params } = execution(id);
        self.one(sql, params, ExecutionRow::read)
    }

    /// Those of these executions that exist, in the same order.
    pub fn executions(&mut self, ids: &[ExecutionId]) -> Result<Vec<ExecutionRow>> {
        let queries = Vec::from_iter(ids.iter().copied().map(execution));
        Ok(self.each(&queries, ExecutionRow::read)?.into_iter().flatten().collect())
    }

    /// The execution of each of these machines and names, if there is one.
    pub fn executions_named(
        &mut self,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<ExecutionRow>>> {
        static SQL: std::sync::LazyLock<String> =
            std::sync::LazyLock::new(|| format!("{SELECT} WHERE name = ?1 AND machine = ?2"));
        let query = |&(machine, name): &(&str, &str)| Query::new(&**SQL, values![name, machine]);
        let found = self.each(&Vec::from_iter(names.iter().map(query)), ExecutionRow::read)?;
        Ok(found.into_iter().map(|mut rows| rows.pop()).collect())
    }

    /// The highest id of any execution or Map Run, or zero.
    pub fn highest_id(&mut self) -> Result<i64> {
        let sql = "SELECT coalesce(max(number), 0) FROM executions
                   UNION ALL SELECT coalesce(max(number), 0) FROM map_runs";
        Ok(self.all(sql, values![], Row::next)?.into_iter().max().unwrap_or(0))
    }

    /// The executions in `partitions` that are set aside.
    pub fn damaged_executions(&mut self, partitions: Partitions) -> Result<Vec<ExecutionId>> {
        let sql = format!("SELECT execution FROM damage WHERE {}", in_partitions("execution", 1));
        self.all(sql, values![partitions], Row::next)
    }

    /// Whether a machine has more than `count` executions.
    pub fn has_more_executions(&mut self, machine: &str, count: usize) -> Result<bool> {
        let sql = "SELECT number FROM executions WHERE run = 0 AND machine = ?1 LIMIT 1 OFFSET ?2";
        Ok(self.one(sql, values![machine, count], Row::next::<i64>)?.is_some())
    }

    /// Frees the names of up to `limit` executions of a machine, and makes them forgotten.
    pub fn forget_executions(&mut self, machine: &str, limit: usize) -> Result<()> {
        let sql = "UPDATE executions SET machine = ' ' || number, express = ?3 WHERE number IN
                   (SELECT number FROM executions WHERE run = 0 AND machine = ?1 LIMIT ?2)";
        self.execute(sql, &[machine.into(), limit.into(), Kind::Forgotten.into()])
    }
}
