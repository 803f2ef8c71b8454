//! The writes of one transaction, gathered in memory and sent together.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Connection, Insert, NodeId, Query, Result, Session, Value};

const PAYLOADS: &Insert =
    &Insert { into: "payloads (execution, digest, body, compressed)", on_conflict: "DO NOTHING" };

/// A table whose rows are put and deleted by a key of one or two numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Table {
    /// Tells it from the other tables.
    pub name: &'static str,
    pub put: &'static Insert,
    /// Deletes one row. It takes as many parameters as the key has numbers.
    pub delete: &'static str,
}

/// The second number is zero where the key has only one.
pub(crate) type Key = (i64, i64);

/// Writes that have yet to be made. A later write to a row replaces an earlier one, and the cost
/// of sending them is a few round trips however many they are.
#[derive(Debug, Default)]
pub struct Changes {
    /// Statements that concern no single row. They run first.
    statements: Vec<Query>,
    tables: BTreeMap<&'static str, (Table, Rows)>,
    /// The keys that `statements` delete, for [`Changes::append`].
    deleted: Vec<(Table, RangeInclusive<Key>)>,
    /// Their keys are digests, and none is ever replaced.
    pub(crate) payloads: Vec<Vec<Value>>,
    bytes: usize,
    pub(crate) has_mail: bool,
    pub(crate) frees_space: bool,
}

/// `None` deletes the row.
type Rows = BTreeMap<Key, Option<Vec<Value>>>;

/// What a row counts for besides its texts and records.
const ROW_BYTES: usize = 128;

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Roughly how much there is to write.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds later changes to these.
    pub fn append(&mut self, later: Self) {
        self.statements.extend(later.statements);
        self.payloads.extend(later.payloads);
        for (table, keys) in later.deleted {
            self.forget(table, keys);
        }
        for (table, rows) in later.tables.into_values() {
            self.rows(table).extend(rows);
        }
        self.bytes += later.bytes;
        self.has_mail |= later.has_mail;
        self.frees_space |= later.frees_space;
    }

    fn rows(&mut self, table: Table) -> &mut Rows {
        &mut self.tables.entry(table.name).or_insert_with(|| (table, Rows::new())).1
    }

    fn forget(&mut self, table: Table, keys: RangeInclusive<Key>) {
        self.rows(table).extract_if(keys.clone(), |_, _| true).for_each(drop);
        self.deleted.push((table, keys));
    }

    /// Counts a row whose texts and records have this size.
    pub(crate) fn count_bytes(&mut self, bytes: usize) {
        self.bytes += ROW_BYTES + bytes;
    }

    pub(crate) fn count(&mut self, row: &[Value]) {
        let size = |value: &Value| match value {
            Value::Int(_) => 0,
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
        };
        self.count_bytes(row.iter().map(size).sum());
    }

    pub(crate) fn put(&mut self, table: Table, key: Key, row: Vec<Value>) {
        self.count(&row);
        self.rows(table).insert(key, Some(row));
    }

    pub(crate) fn delete(&mut self, table: Table, key: Key) {
        self.bytes += ROW_BYTES;
        self.rows(table).insert(key, None);
    }

    /// Deletes by a statement of its own the rows that have these keys.
    pub(crate) fn delete_range(&mut self, table: Table, keys: RangeInclusive<Key>, delete: Query) {
        self.forget(table, keys);
        self.execute(delete);
    }

    pub(crate) fn execute(&mut self, statement: Query) {
        self.bytes += ROW_BYTES;
        self.statements.push(statement);
    }

    fn send(self, connection: &mut dyn Connection) -> Result<()> {
        for Query { sql, params } in &self.statements {
            connection.execute(sql, params)?;
        }
        for (table, rows) in self.tables.into_values() {
            let width = table.delete.matches('?').count();
            let mut puts = Vec::with_capacity(rows.len());
            for ((first, second), row) in rows {
                match row {
                    Some(row) => puts.push(row),
                    None => {
                        connection.execute(table.delete, &[first.into(), second.into()][..width])?
                    }
                }
            }
            insert(connection, table.put, puts)?;
        }
        insert(connection, PAYLOADS, self.payloads)?;
        if self.frees_space {
            connection.reclaim()?;
        }
        if self.has_mail { connection.announce() } else { Ok(()) }
    }
}

fn insert(connection: &mut dyn Connection, insert: &Insert, rows: Vec<Vec<Value>>) -> Result<()> {
    if rows.is_empty() { Ok(()) } else { connection.insert(insert, rows) }
}

impl Session {
    /// Makes the changes and commits. With a node, it fails if that node has been removed.
    pub fn commit_changes(&mut self, changes: Changes, node: Option<NodeId>) -> Result<()> {
        let connection = self.connection()?;
        if let Some(node) = node {
            connection.fence(node)?;
        }
        changes.send(connection)?;
        connection.commit()
    }
}
