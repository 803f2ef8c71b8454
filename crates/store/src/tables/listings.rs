//! Pages of executions, by keyset.

use std::fmt::Write;

use super::executions::{COLUMNS, FORGOTTEN};
use super::{count, past};
use crate::{ExecutionRow, Param, Result, Row, Session};

/// Up to this many names with a prefix, sorting them beats walking the listing in order.
const FEW_NAMES: usize = 20_000;

/// A set of executions that has an index of its own.
#[derive(Clone, Copy, Debug)]
pub enum Group<'a> {
    /// A machine's, without Map Runs' children.
    Machine(&'a str),
    /// All of one type, without Map Runs' children.
    Type {
        express: bool,
    },
    /// Those of deleted machines.
    Forgotten,
    Run(i64),
    Parent(i64),
}

/// Conditions that narrow a listing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    pub version: Option<&'a str>,
    pub alias: Option<&'a str>,
    pub name_prefix: Option<&'a str>,
    pub started_since: Option<i64>,
    pub started_until: Option<i64>,
    pub redriven: Option<bool>,
}

/// A page of the executions in any of `groups` with any of `statuses`, ordered by `listed` and
/// then by number.
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub groups: &'a [Group<'a>],
    pub statuses: &'a [i64],
    pub filter: Filter<'a>,
    pub oldest_first: bool,
    /// The `listed` and number of the last row of the page before.
    pub after: Option<(i64, i64)>,
    pub limit: usize,
}

impl<'a> Listing<'a> {
    /// The first rows, oldest first, with no filter.
    pub fn oldest(groups: &'a [Group<'a>], statuses: &'a [i64], limit: usize) -> Self {
        Self { groups, statuses, filter: Filter::default(), oldest_first: true, after: None, limit }
    }
}

/// A `WHERE` clause being put together. Values only ever travel as parameters.
#[derive(Clone)]
struct Conditions<'a> {
    sql: String,
    params: Vec<Param<'a>>,
}

impl<'a> Conditions<'a> {
    fn and(&mut self, test: &str, value: Option<impl Into<Param<'a>>>) {
        if let Some(value) = value {
            self.params.push(value.into());
            let _infallible = write!(self.sql, " AND {test} ?{}", self.params.len());
        }
    }
}

impl Session {
    /// Reads one range of an index per group and status, and merges them.
    pub fn list_executions(&mut self, listing: &Listing<'_>) -> Result<Vec<ExecutionRow>> {
        let by_name = match listing.filter.name_prefix {
            Some(prefix) => self.has_few_names(prefix)?,
            None => false,
        };
        let mut rows = Vec::new();
        for group in listing.groups {
            for status in listing.statuses {
                rows.extend(self.list_range(listing, *group, *status, by_name)?);
            }
        }
        rows.sort_by_key(|row| (row.listed, row.number));
        if !listing.oldest_first {
            rows.reverse();
        }
        rows.truncate(listing.limit);
        Ok(rows)
    }

    fn has_few_names(&mut self, prefix: &str) -> Result<bool> {
        let sql = "SELECT number FROM executions WHERE name >= ?1 AND name < ?2 LIMIT 1 OFFSET ?3";
        let params = [prefix.into(), Param::Text(&past(prefix)), count(FEW_NAMES)];
        Ok(self.one(sql, &params, Row::int)?.is_none())
    }

    fn list_range(
        &mut self,
        listing: &Listing<'_>,
        group: Group<'_>,
        status: i64,
        by_name: bool,
    ) -> Result<Vec<ExecutionRow>> {
        let Listing { filter, oldest_first, after, limit, .. } = *listing;
        let (column, value) = match group {
            Group::Machine(name) => ("machine =", name.into()),
            Group::Type { express } => ("express =", i64::from(express).into()),
            Group::Forgotten => ("express =", FORGOTTEN.into()),
            Group::Run(run) => ("run =", run.into()),
            Group::Parent(parent) => ("parent =", Param::Int(parent)),
        };
        // Each index is partial. Adding zero hides its condition from the planner, which leaves
        // the index of names; joining the empty text hides that one.
        let (hide, name) = if by_name { (" + 0", "name") } else { ("", "name || ''") };
        let index = match group {
            Group::Machine(_) | Group::Type { .. } | Group::Forgotten => format!("run{hide} = 0"),
            Group::Run(_) => format!("run{hide} <> 0"),
            Group::Parent(_) => format!("parent{hide} <> 0"),
        };
        let names_end = filter.name_prefix.map(past);
        let mut conditions = Conditions { sql: index, params: Vec::new() };
        conditions.and(column, Some(value));
        conditions.and("status =", Some(status));
        conditions.and("version =", filter.version);
        conditions.and("alias =", filter.alias);
        conditions.and(&format!("{name} >="), filter.name_prefix);
        conditions.and(&format!("{name} <"), names_end.as_deref());
        conditions.and("started >=", filter.started_since);
        conditions.and("started <=", filter.started_until);
        conditions.and(
            if filter.redriven == Some(true) { "redrives >" } else { "redrives =" },
            filter.redriven.map(|_| 0),
        );
        if !matches!(group, Group::Run(_)) {
            conditions.and("listed >=", filter.started_since);
        }
        let (beyond, order) = if oldest_first { (">", "ASC") } else { ("<", "DESC") };
        let mut rows = Vec::new();
        // SQLite would seek to `(listed, number)` by `listed` alone, which all of a Map Run's
        // children share. So the rows that tie with the last one are a range of their own.
        if let Some((listed, number)) = after {
            let mut ties = conditions.clone();
            ties.and("listed =", Some(listed));
            ties.and(&format!("number {beyond}"), Some(number));
            rows = self.first_rows(ties, &format!("number {order}"), limit)?;
            conditions.and(&format!("listed {beyond}"), Some(listed));
        }
        if rows.len() < limit {
            let order = format!("listed {order}, number {order}");
            rows.extend(self.first_rows(conditions, &order, limit - rows.len())?);
        }
        Ok(rows)
    }

    fn first_rows(
        &mut self,
        Conditions { sql, mut params }: Conditions<'_>,
        order: &str,
        limit: usize,
    ) -> Result<Vec<ExecutionRow>> {
        params.push(count(limit));
        let last = params.len();
        let sql =
            format!("SELECT {COLUMNS} FROM executions WHERE {sql} ORDER BY {order} LIMIT ?{last}");
        self.all(&sql, &params, ExecutionRow::read)
    }
}
