//! `sql`: any other question. The engine that answers it is plugged in from outside.

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::page::Page;
use super::request::snapshot_request;
use super::view::View;
use super::{Answer, Caller, Cell, ErrorKind, Question, Result, Service, Table, When};
use crate::storage::{Catalog, Snapshot, Source};

const DEFAULT_LIMIT: usize = 10_000;

snapshot_request! {
    /// Query the tables objects, folders and datasets, or print their DDL
    pub struct SqlRequest {
        /// One SELECT statement
        #[arg(required_unless_present = "ddl")]
        pub query: Option<String>,
        /// Ask about this pin instead of a snapshot
        #[arg(long, value_name = "NAME")]
        pub pin: Option<String>,
        /// Return at most this many rows [default: 10000; all in CSV]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
        /// Print the statements that register the same tables in another engine
        #[arg(long, value_name = "ENGINE")]
        pub ddl: Option<Dialect>,
    }
}

/// An engine that can read the catalog's tables where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Databricks,
    Spark,
    Athena,
}

/// A query's result.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SqlAnswer {
    pub snapshot: DateTime<Utc>,
    #[schema(value_type = Vec<std::collections::HashMap<String, serde_json::Value>>)]
    pub rows: Vec<Row>,
    /// The columns' names, in order.
    pub columns: Vec<String>,
    /// Whether the limit cut rows off.
    pub truncated: bool,
    /// The statements, when DDL was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ddl: Option<String>,
}

/// A JSON object, kept as text since a million parsed ones would take a gigabyte.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Row(Box<RawValue>);

impl Row {
    /// Its values in these columns. A number keeps its digits, since a decimal may not fit a double.
    pub fn cells(&self, columns: &[String]) -> Vec<Cell> {
        let values: HashMap<String, &RawValue> =
            serde_json::from_str(self.0.get()).unwrap_or_default();
        let cell = |json: &str| match json.as_bytes().first() {
            Some(b'n') | None => Cell::Empty,
            Some(b'"') => Cell::Text(serde_json::from_str(json).unwrap_or_default()),
            Some(b'-' | b'0'..=b'9') => Cell::Number(json.to_owned()),
            Some(_) => Cell::text(json),
        };
        columns
            .iter()
            .map(|name| values.get(name).map_or(Cell::Empty, |it| cell(it.get())))
            .collect()
    }
}

/// Whatever runs SQL. It is a trait so that only the binary has to link a query engine.
pub trait SqlEngine: Send + Sync {
    /// Blocks until a read-only query has given `limit` rows, or all that it has.
    fn query(&self, scope: Scope, query: &str, limit: usize, caller: &Caller) -> Result<Rows>;

    /// The statements that register the same tables elsewhere.
    fn ddl(&self, scope: Scope, dialect: Dialect) -> Result<String>;
}

/// What the tables hold.
#[derive(Clone)]
pub struct Scope {
    pub catalog: Catalog,
    /// Each source, and its chosen snapshot.
    pub sources: Vec<(Source, Snapshot)>,
}

/// What a query gave.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

impl Question for SqlRequest {
    const NAME: &'static str = "sql";
    type Answer = SqlAnswer;

    fn unlimited(&self) -> Option<Self> {
        self.limit.is_none().then(|| Self { limit: Page::most(None), ..self.clone() })
    }

    fn answer(self, service: &Service) -> Result<SqlAnswer> {
        let engine = service.sql.as_ref().ok_or_else(|| {
            ErrorKind::Invalid.because("this build has no SQL: build it with the feature `sql`")
        })?;
        let page = Page::new(None, self.limit.or(Some(DEFAULT_LIMIT)))?;
        let view = View::open_at(service, self.pin.as_deref(), self.at)?;
        let moments = view.all_moments(self.source.as_deref(), self.at)?;
        let sources = moments.iter().map(|it| (it.source.clone(), it.snapshot.clone())).collect();
        let scope = Scope { catalog: service.catalog.clone(), sources };
        let (Rows { columns, rows }, ddl) = match (&self.query, self.ddl) {
            (Some(query), None) => {
                (engine.query(scope, query, page.reach(), &service.caller)?, None)
            }
            (None, Some(dialect)) => (Rows::default(), Some(engine.ddl(scope, dialect)?)),
            _ => return Err(ErrorKind::Invalid.because("give either a query or an engine for DDL")),
        };
        let (rows, truncated) = page.cut(rows);
        Ok(SqlAnswer { snapshot: view.oldest(&moments), rows, columns, truncated, ddl })
    }
}

impl Answer for SqlAnswer {
    fn has_more(&self) -> bool {
        self.truncated
    }

    fn table(&self) -> Table {
        if let Some(ddl) = &self.ddl {
            return Table::of(["ddl"], [ddl], |ddl| [Cell::text(ddl)]);
        }
        let rows = self.rows.iter().map(|row| row.cells(&self.columns));
        Table { columns: self.columns.clone(), rows: rows.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_every_digit() {
        let json =
            r#"{"sum": -12345678901234567890123.10, "key": "a\"b", "none": null, "yes": true}"#;
        let row: Row = serde_json::from_str(json).unwrap();
        let sum = Cell::Number("-12345678901234567890123.10".into());
        assert_eq!(
            row.cells(&["key", "sum", "none", "absent", "yes"].map(String::from)),
            [Cell::text("a\"b"), sum, Cell::Empty, Cell::Empty, Cell::text("true")]
        );
    }
}
