//! Pages of executions, by keyset.

use std::fmt::Write;

use super::executions::SELECT;
use super::{in_partitions, past};
use crate::{
    ExecutionId, ExecutionRow, Kind, MapRunId, Partitions, Query, Result, Row, Session, Status,
    Time, Value,
};

/// Up to this many names with a prefix, sorting them beats walking the listing in order.
const FEW_NAMES: usize = 20_000;
/// How many ranges are read in one round trip.
const RANGES_AT_ONCE: usize = 24;

/// A set of executions that has an index of its own.
#[derive(Clone, Copy, Debug)]
pub enum Group<'a> {
    /// A machine's, without Map Runs' children.
    Machine(&'a str),
    /// All of one kind, without Map Runs' children.
    Kind(Kind),
    Run(MapRunId),
    Parent(ExecutionId),
    /// Those of a parent's children that are of one machine.
    ParentIn(ExecutionId, &'a str),
}

/// Conditions that narrow a listing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    pub version: Option<&'a str>,
    pub alias: Option<&'a str>,
    pub name_prefix: Option<&'a str>,
    pub started_since: Option<Time>,
    pub started_until: Option<Time>,
    pub listed_since: Option<Time>,
    pub listed_until: Option<Time>,
    pub partitions: Option<Partitions>,
    pub redriven: Option<bool>,
    pub ended_in: Option<&'a str>,
    pub error: Option<&'a str>,
}

/// A page of the executions in any of `groups` with any of `statuses`, ordered by `listed` and
/// then by id.
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub groups: &'a [Group<'a>],
    pub statuses: &'a [Status],
    pub filter: Filter<'a>,
    pub oldest_first: bool,
    /// The `listed` and id of the last row of the page before.
    pub after: Option<(Time, ExecutionId)>,
    pub limit: usize,
}

impl<'a> Listing<'a> {
    /// The first rows, oldest first, with no filter.
    pub fn oldest(groups: &'a [Group<'a>], statuses: &'a [Status], limit: usize) -> Self {
        Self { groups, statuses, filter: Filter::default(), oldest_first: true, after: None, limit }
    }
}

/// All that a search looks at in an execution's row.
pub struct Records {
    pub id: ExecutionId,
    pub listed: Time,
    pub origin: Vec<u8>,
    pub ending: Vec<u8>,
}

/// A `WHERE` clause being put together. Values only ever travel as parameters.
#[derive(Clone)]
pub(super) struct Conditions {
    pub sql: String,
    pub params: Vec<Value>,
}

impl Conditions {
    pub(super) fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), params: Vec::new() }
    }

    pub(super) fn and(&mut self, test: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.params.push(value.into());
            let _infallible = write!(self.sql, " AND {test} ?{}", self.params.len());
        }
    }

    /// Each index is partial. Adding zero hides its condition from the planner, which leaves the
    /// index of names.
    pub(super) fn of_group(group: Group<'_>, by_name: bool) -> Self {
        let (index, test, column, value) = match group {
            Group::Machine(name) => ("run", "=", "machine =", name.into()),
            Group::Kind(kind) => ("run", "=", "express =", kind.into()),
            Group::Run(run) => ("run", "<>", "run =", run.into()),
            Group::Parent(parent) | Group::ParentIn(parent, _) => {
                ("parent", "<>", "parent =", Value::from(parent))
            }
        };
        let hide = if by_name { " + 0" } else { "" };
        let mut conditions = Self::new(format!("{index}{hide} {test} 0"));
        conditions.and(column, Some(value));
        if let Group::ParentIn(_, machine) = group {
            conditions.and("machine || '' =", Some(machine));
        }
        conditions
    }

    /// Joining the empty text to the name hides the index of names from the planner.
    pub(super) fn narrow(&mut self, filter: &Filter<'_>, by_name: bool) {
        let name = if by_name { "name" } else { "name || ''" };
        self.and("version =", filter.version);
        self.and("alias =", filter.alias);
        self.and(&format!("{name} >="), filter.name_prefix);
        self.and(&format!("{name} <"), filter.name_prefix.map(past));
        self.and("started >=", filter.started_since);
        self.and("started <=", filter.started_until);
        self.and(
            if filter.redriven == Some(true) { "redrives >" } else { "redrives =" },
            filter.redriven.map(|_| 0_i64),
        );
        self.and("listed >=", filter.listed_since);
        self.and("listed <=", filter.listed_until);
        self.and("ended_in =", filter.ended_in);
        self.and("error =", filter.error);
        if let Some(partitions) = filter.partitions {
            self.params.push(partitions.into());
            self.sql += &format!(" AND {}", in_partitions("number", self.params.len()));
        }
    }

    fn first_rows(mut self, select: &str, order: &str, limit: usize) -> Query {
        self.params.push(limit.into());
        let (sql, last) = (self.sql, self.params.len());
        Query::new(format!("{select} WHERE {sql} ORDER BY {order} LIMIT ?{last}"), self.params)
    }
}

impl Listing<'_> {
    /// The queries for the first rows in one range of an index.
    fn range(&self, select: &str, group: Group<'_>, status: Status, by_name: bool) -> Vec<Query> {
        let Self { mut filter, oldest_first, after, limit, .. } = *self;
        if !matches!(group, Group::Run(_)) {
            filter.listed_since = filter.listed_since.max(filter.started_since);
        }
        let (beyond, order) = if oldest_first { (">", "ASC") } else { ("<", "DESC") };
        let narrowed = |filter: &Filter<'_>| {
            let mut conditions = Conditions::of_group(group, by_name);
            conditions.and("status =", Some(status));
            conditions.narrow(filter, by_name);
            conditions
        };
        let mut queries = Vec::new();
        // SQLite would seek to `(listed, number)` by `listed` alone, which all of a Map Run's
        // children share. So the rows that tie with the last one are a range of their own.
        if let Some((listed, number)) = after {
            let mut ties = narrowed(&filter);
            ties.and("listed =", Some(listed));
            ties.and(&format!("number {beyond}"), Some(number));
            queries.push(ties.first_rows(select, &format!("number {order}"), limit));
            // It also seeks by only one bound on each side, so that must be the tighter.
            if oldest_first {
                filter.listed_since =
                    filter.listed_since.max(Some(Time(listed.0.saturating_add(1))));
            } else {
                filter.end_by(Time(listed.0.saturating_sub(1)));
            }
        }
        let order = format!("listed {order}, number {order}");
        queries.push(narrowed(&filter).first_rows(select, &order, limit));
        queries
    }

    /// Each group with each status.
    pub fn ranges(&self) -> Vec<(Group<'_>, Status)> {
        let mut ranges = Vec::new();
        for group in self.groups {
            ranges.extend(self.statuses.iter().map(|status| (*group, *status)));
        }
        ranges
    }
}

impl Filter<'_> {
    fn end_by(&mut self, time: Time) {
        self.listed_until = Some(self.listed_until.map_or(time, |until| until.min(time)));
    }
}

impl Session {
    /// Reads one range of an index per group and status, and merges them.
    pub fn list_executions(&mut self, listing: &Listing<'_>) -> Result<Vec<ExecutionRow>> {
        let by_name = self.has_few_names(&listing.filter)?;
        let (mut rest, mut rows) = (*listing, Vec::new());
        for ranges in listing.ranges().chunks(RANGES_AT_ONCE) {
            let mut queries = Vec::new();
            for &(group, status) in ranges {
                queries.extend(rest.range(SELECT, group, status, by_name));
            }
            rows.extend(self.each(&queries, ExecutionRow::read)?.into_iter().flatten());
            rows.sort_by_key(|row| (row.listed, row.id));
            if !listing.oldest_first {
                rows.reverse();
            }
            rows.truncate(listing.limit);
            // Once the page is full, the other ranges need only what comes before its end.
            match rows.last().filter(|_| rows.len() == listing.limit) {
                Some(last) if listing.oldest_first => rest.filter.end_by(last.listed),
                Some(last) => rest.filter.listed_since = Some(last.listed),
                None => {}
            }
        }
        Ok(rows)
    }

    /// The first rows of just one of a listing's ranges.
    pub fn list_records(
        &mut self,
        listing: &Listing<'_>,
        (group, status): (Group<'_>, Status),
    ) -> Result<Vec<Records>> {
        // Sorting by name again for each part of a long search would cost more than it saves.
        let select = "SELECT number, listed, origin, ending FROM executions";
        let found = self.each(&listing.range(select, group, status, false), |row| {
            let (id, listed) = (row.next()?, row.next().unwrap_or_default());
            Ok(Records { id, listed, origin: row.next()?, ending: row.next()? })
        })?;
        Ok(found.into_iter().flatten().take(listing.limit).collect())
    }

    fn has_few_names(&mut self, filter: &Filter<'_>) -> Result<bool> {
        let Some(prefix) = filter.name_prefix else { return Ok(false) };
        let sql = "SELECT number FROM executions WHERE name >= ?1 AND name < ?2 LIMIT 1 OFFSET ?3";
        Ok(self.one(sql, values![prefix, past(prefix), FEW_NAMES], Row::next::<i64>)?.is_none())
    }
}
