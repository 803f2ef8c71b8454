//! What must be true once a simulation has come to rest.

use std::collections::BTreeMap;

use dandori_interpreter::{Detail, Outcome as Ending};
use dandori_store::{Group, Listing, Status};

use super::machines;
use super::meddling::EXECUTIONS;
use super::world::Simulation;
use crate::stored::Entry;

/// By ARN, for the executions that clients started and that were not deleted.
pub type Outcomes = BTreeMap<String, Outcome>;

#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// `None` if it was stopped while it was damaged, which is final.
    output: Option<String>,
    transitions: usize,
    descendants: usize,
}

impl Outcome {
    pub fn assert_as(&self, peaceful: &Self, arn: &str) {
        if !arn.ends_with(":stopped") {
            assert_eq!(self, peaceful, "{arn}");
        } else if self.output.is_some() {
            assert_eq!(self.output, peaceful.output, "{arn}");
        }
    }
}

pub fn output(entry: &Entry) -> Option<String> {
    match &entry.ending.closed.as_ref()?.outcome {
        Ending::Succeeded(output) => Some(output.text().to_owned()),
        _ => None,
    }
}

impl Simulation {
    pub fn entries(&self, group: Group<'_>) -> Vec<Entry> {
        let (mut db, options) = (self.store.read().unwrap(), &self.processes[0].context.options);
        let rows =
            db.list_executions(&Listing::oldest(&[group], &Status::ALL, usize::MAX)).unwrap();
        rows.into_iter().map(|row| Entry::read(&mut db, row, options).unwrap()).collect()
    }

    pub fn is_at_rest(&self) -> bool {
        let busy = [
            "executions WHERE status = 0 OR express = 2",
            "map_runs WHERE status = 0",
            "attempts",
            "inbox",
        ];
        busy.into_iter().all(|table| self.database.count(table) == 0)
    }

    pub fn outcomes(&self) -> Outcomes {
        let ownerless =
            |table| format!("{table} WHERE execution NOT IN (SELECT number FROM executions)");
        for table in [
            "timers".to_owned(),
            "damage".to_owned(),
            "frames WHERE execution IN (SELECT number FROM executions WHERE status = 1)".to_owned(),
            "executions WHERE machine LIKE 'doomed%'".to_owned(),
            ownerless("frames"),
            ownerless("history"),
            ownerless("map_runs"),
        ] {
            assert_eq!(self.database.count(&table), 0, "rows are left in {table}");
        }
        let mut left =
            self.open_jobs.iter().filter(|(execution, _)| !self.meddling.has_damaged(*execution));
        assert_eq!(left.next(), None, "a job was neither followed to its end nor cancelled");

        let kept = EXECUTIONS.into_iter().filter(|execution| !execution.starts_with("doomed"));
        let arns = kept.map(|execution| machines::arn("execution", execution));
        arns.map(|arn| (arn.clone(), self.outcome(&self.find(&arn).unwrap()))).collect()
    }

    fn outcome(&self, entry: &Entry) -> Outcome {
        let history =
            crate::history::read(&mut self.store.read().unwrap(), entry, &Default::default(), None);
        let events = history.unwrap().events;
        let output = output(entry);
        assert!(output.is_some() || self.meddling.has_damaged(entry.id()), "{:?}", entry.ending);
        let is_whole = events.iter().map(|event| event.id).eq(1..=entry.ending.events);
        assert!(is_whole || output.is_none(), "an event is lost or repeated");
        let revised = events.iter().rev().find_map(|event| match &event.detail {
            Detail::ExecutionRedriven { revised, .. } => revised.as_ref(),
            _ => None,
        });
        assert!(
            output.is_none() || revised == entry.ending.revised.as_ref(),
            "a change of definition is not in the history"
        );
        let transitions =
            events.iter().filter(|event| event.type_name().ends_with("StateEntered")).count();
        Outcome { output, transitions, descendants: self.descendants(entry) }
    }

    fn descendants(&self, entry: &Entry) -> usize {
        let mut children = self.entries(Group::Parent(entry.id()));
        let runs = self.store.read().unwrap().map_runs_of(entry.id()).unwrap();
        runs.iter().for_each(|run| children.extend(self.entries(Group::Run(run.id))));
        children.iter().map(|child| 1 + self.descendants(child)).sum()
    }
}
