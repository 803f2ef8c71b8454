//! Groups unsuccessful executions by machine, state and error.

use std::cmp::Reverse;

use dandori_interpreter::Timestamp;
use dandori_store::{FailureCount, Group, Session};
use foldhash::HashMap;

use super::{Owners, Selection};
use crate::{Engine, ExecutionQuery, FailureGroup, PageRequest, Result};

/// Stands for the state and error of executions whose histories have yet to be read after an upgrade.
const NOT_KNOWN_YET: &str = "(not known yet)";

impl Engine {
    /// How the executions that pass a query failed, largest group first. Those that were stopped
    /// count only if the query asks for them, and one that was redriven no longer does.
    pub async fn failures(&self, query: ExecutionQuery) -> Result<Vec<FailureGroup>> {
        let selection = Selection::of_failures(query)?.checked()?;
        let counts = if selection.query.search.is_some() {
            self.count_by_searching(selection).await?
        } else {
            let engine = self.clone();
            self.shared().read(move |db| engine.count_in_store(db, &selection)).await?
        };
        let mut groups = Vec::from_iter(counts.into_iter().map(FailureGroup::from));
        groups.sort_by_cached_key(|it| {
            (Reverse((it.count, it.last)), it.machine.clone(), it.state.clone(), it.error.clone())
        });
        Ok(groups)
    }

    fn count_in_store(&self, db: &mut Session, selection: &Selection) -> Result<Vec<FailureCount>> {
        let (group, machines) = match self.owners(db, &selection.query.scope)? {
            Owners::All => (None, None),
            // The index of all failures is in the order of the groups already, and a machine's is not.
            Owners::Machines(names) => (None, Some(names)),
            Owners::Children(group) => (Some(group), None),
            Owners::ChildrenIn(parent, names) => (Some(Group::Parent(parent)), Some(names)),
        };
        let mut counts = db.count_failures(group, &selection.filter()?)?;
        if let Some(names) = machines {
            counts.retain(|count| names.contains(&count.machine));
        }
        let statuses = selection.statuses();
        counts.retain(|count| statuses.contains(&count.status));
        Ok(counts)
    }

    async fn count_by_searching(&self, mut selection: Selection) -> Result<Vec<FailureCount>> {
        let mut tallies = HashMap::<_, (u64, _)>::default();
        selection.query.page = PageRequest { size: Some(1000), cursor: None };
        loop {
            let page = self.entries(selection.clone()).await?;
            for row in page.items.into_iter().map(|entry| entry.row) {
                let last = Some(row.listed).filter(|_| row.run.is_none());
                let key = (row.machine, row.ended_in, row.error, row.status);
                // The newest comes first.
                tallies.entry(key).or_insert((0, last)).0 += 1;
            }
            if page.next.is_none() {
                break;
            }
            selection.query.page.cursor = page.next;
        }
        let counts =
            tallies.into_iter().map(|((machine, ended_in, error, status), (count, last))| {
                FailureCount { machine, ended_in, error, status, count, last }
            });
        Ok(counts.collect())
    }
}

impl From<FailureCount> for FailureGroup {
    fn from(FailureCount { machine, ended_in, error, status, count, last }: FailureCount) -> Self {
        let [state, error] =
            [ended_in, error].map(|label| label.unwrap_or_else(|| NOT_KNOWN_YET.to_owned()));
        Self { machine, state, error, status, count, last: last.map(|time| Timestamp(time.0)) }
    }
}
