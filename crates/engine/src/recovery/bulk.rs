//! Stops or redrives all the executions that pass a filter.
//!
//! A count gives a time, and the action takes only what has not changed since then. So what an
//! interrupted action has done drops out of its repeat. Only an action with a limit stores anything
//! about the whole: how far back it reaches, or its repeat would take the next so many.

use std::time::Instant;

use dandori_asl::Failure;
use dandori_interpreter::{Signal, Timestamp};
use dandori_store::Session;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Under, revise};
use crate::error::{invalid, unless_fault};
use crate::listing::Selection;
use crate::message::Order;
use crate::stored::Entry;
use crate::{Code, Engine, Error, ExecutionQuery, PageRequest, Result, Status};

/// How many executions are listed at a time.
const PAGE: usize = 1024;
/// How many orders are under way at once. They share a commit, which other starts then wait for.
const ORDERS: usize = 32;
/// How far the clock of the node that counted may be ahead of this one's.
const CLOCK_SKEW_MS: i64 = 5000;
/// The kind of the documents that hold a [`Reach`], and how long after its count one is kept.
const REACH: &str = "reach";
const REACH_KEPT_MS: i64 = 14 * 86_400_000;

/// A request about many executions.
#[derive(Clone, Debug)]
pub struct Bulk {
    pub query: ExecutionQuery,
    pub remedy: Remedy,
    /// Takes only this many, newest first.
    pub limit: Option<u64>,
    /// From the answer to the same request without it, which only counts.
    pub as_of: Option<Timestamp>,
}

/// What to do to each execution.
#[derive(Clone, Debug)]
pub enum Remedy {
    Stop(Failure),
    Redrive(Under),
}

/// What a [`Bulk`] did, or would do.
#[derive(Clone, Debug)]
pub struct Tally {
    pub as_of: Timestamp,
    pub count: u64,
    /// Most common first.
    pub skipped: Vec<Skipped>,
}

/// Executions that pass the filter, and are left as they are for the same reason.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub reason: String,
    pub count: u64,
    /// The ARN of one of them.
    pub example: String,
}

/// The oldest execution that a request takes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Reach {
    /// Its place in the listing, or `None` if the limit leaves none out.
    oldest: Option<(i64, i64)>,
}

fn place(entry: &Entry) -> (i64, i64) {
    (entry.row.listed.0, entry.id().0)
}

impl Tally {
    fn add(&mut self, entry: &Entry, outcome: Result<()>) -> Result<()> {
        let Err(refusal) = unless_fault(outcome)? else {
            self.count += 1;
            return Ok(());
        };
        let reason = refusal.to_string();
        match self.skipped.iter_mut().find(|skipped| skipped.reason == reason) {
            Some(skipped) => skipped.count += 1,
            None => self.skipped.push(Skipped { reason, count: 1, example: entry.arn() }),
        }
        Ok(())
    }
}

impl Bulk {
    fn selection(&self, as_of: Timestamp) -> Result<Selection> {
        let page = PageRequest { size: Some(PAGE), cursor: None };
        let query = ExecutionQuery { page, ..self.query.clone() };
        let selection = match self.remedy {
            Remedy::Redrive(_) => Selection::of_failures(query)?,
            Remedy::Stop(_) => {
                let ExecutionQuery { status, state, error, ended_since, .. } = &query;
                let is_about_ends = state.is_some() || error.is_some() || ended_since.is_some();
                if is_about_ends || status.is_some_and(|status| status != Status::Running) {
                    return Err(invalid(
                        "only running executions can be stopped, and this filter is for ones that have ended",
                    ));
                }
                Selection { query, usual_statuses: &[Status::Running], as_of: None }
            }
        };
        Ok(Selection { as_of: Some(as_of), ..selection })
    }
}

impl Engine {
    /// Counts the executions that a request is about or, given the `as_of` of such a count, acts
    /// on them. No repeat with the same `as_of` redrives an execution twice, or takes one that the
    /// count left out.
    pub async fn bulk(&self, bulk: Bulk) -> Result<Tally> {
        let Some(as_of) = bulk.as_of else {
            return Ok(self.walk(&bulk, self.now(), Reach::default()).await?.0);
        };
        if as_of.0 > self.now().0 + CLOCK_SKEW_MS {
            return Err(invalid(
                "as_of is in the future: leave it out to count, and send back the time of that count",
            ));
        }
        let reach = self.settle_reach(&bulk, as_of).await?;
        let (tally, _) = self.walk(&bulk, as_of, reach).await?;
        self.log_change(&format!("{} executions, by a filter", tally.count));
        Ok(tally)
    }

    /// How far a request reaches. The first of its repeats stores that before it changes anything.
    async fn settle_reach(&self, bulk: &Bulk, as_of: Timestamp) -> Result<Reach> {
        let Some(limit) = bulk.limit else { return Ok(Reach::default()) };
        let count = Bulk { as_of: None, ..bulk.clone() };
        let (_, counted) = self.walk(&count, as_of, Reach::default()).await?;
        let is_stop = matches!(bulk.remedy, Remedy::Stop(_));
        let request = format!("{:?}", (&bulk.query, is_stop, limit, self.scope().machines.texts()));
        // The time comes first, so that keys sort by age.
        let key = format!("{:020} {}", as_of.0, hex::encode(Sha256::digest(request)));
        let settled = self.edit_outside_registry(move |documents| {
            if let Some(earlier) = documents.get::<Reach>(REACH, &key)? {
                return Ok(earlier);
            }
            let expired = format!("{:020}", (documents.now().0 - REACH_KEPT_MS).max(0));
            for old in documents.keys(REACH, "")?.iter().filter(|old| **old < expired) {
                documents.delete(REACH, old)?;
            }
            documents.put(REACH, &key, &counted)?;
            Ok(counted)
        });
        settled.await
    }

    /// Goes through the executions within `reach`, newest first, and says where the limit ended it.
    async fn walk(&self, bulk: &Bulk, as_of: Timestamp, reach: Reach) -> Result<(Tally, Reach)> {
        let (mut selection, limit) = (bulk.selection(as_of)?, bulk.limit.unwrap_or(u64::MAX));
        let mut tally = Tally { as_of, count: 0, skipped: Vec::new() };
        let mut last = None;
        loop {
            let mut page = self.entries(selection.clone()).await?;
            let listed = page.items.len();
            page.items.retain(|entry| reach.oldest.is_none_or(|oldest| place(entry) >= oldest));
            let is_last = page.next.is_none() || page.items.len() < listed;
            let mut entries = page.items.into_iter();
            while entries.len() > 0 && tally.count < limit {
                let room = (limit - tally.count).min(ORDERS as u64) as usize;
                let some = Vec::from_iter(entries.by_ref().take(room));
                last = some.last().map(place);
                self.treat(some, bulk, &mut tally).await?;
            }
            if is_last || tally.count == limit {
                tally.skipped.sort_by_key(|skipped| std::cmp::Reverse(skipped.count));
                let oldest = last.filter(|_| tally.count == limit);
                return Ok((tally, Reach { oldest }));
            }
            selection.query.page.cursor = page.next;
        }
    }

    async fn treat(&self, entries: Vec<Entry>, bulk: &Bulk, tally: &mut Tally) -> Result<()> {
        if self.shared().draining.is_cancelled() {
            let message = "the server is shutting down: repeat the request to do the rest";
            return Err(Error::refused(Code::ServiceUnavailable, message));
        }
        let (engine, remedy, as_of) = (self.clone(), bulk.remedy.clone(), tally.as_of);
        let prepare = move |db: &mut Session| match remedy {
            Remedy::Stop(failure) => {
                let stop = Order::Signal(Signal::Stop(failure));
                Ok((vec![Ok(stop); entries.len()], entries))
            }
            Remedy::Redrive(under) => Ok((engine.redrives(db, &entries, under, as_of)?, entries)),
        };
        let (orders, entries) = self.shared().read(prepare).await?;
        let (only_counts, mut outcomes) = (bulk.as_of.is_none(), Vec::new());
        for (entry, order) in entries.iter().zip(orders) {
            outcomes.push(self.carry_out(entry, order, only_counts));
        }
        let began = Instant::now();
        for (entry, outcome) in entries.iter().zip(futures::future::join_all(outcomes).await) {
            tally.add(entry, outcome)?;
        }
        if !only_counts {
            // This leaves the node to other machines for half of the time.
            tokio::time::sleep(began.elapsed()).await;
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        entry: &Entry,
        order: Result<Order>,
        only_counts: bool,
    ) -> Result<()> {
        let order = order?;
        if only_counts || self.order(entry.id(), order).await?.is_some() {
            return Ok(());
        }
        Err(Error::refused(Code::ConflictException, "it ended or was deleted meanwhile"))
    }

    /// For each execution, the order that redrives it, or why it is left alone.
    fn redrives(
        &self,
        db: &mut Session,
        entries: &[Entry],
        under: Under,
        as_of: Timestamp,
    ) -> Result<Vec<Result<Order>>> {
        // The time alone would not stop two repeats that run at once.
        let token = format!("filter as of {}", as_of.0);
        let mut orders = match under {
            Under::Own => vec![Ok(Order::Redrive { client_token: Some(token) }); entries.len()],
            Under::Current => {
                let ids = Vec::from_iter(entries.iter().map(Entry::id));
                revise::orders(db, &self.shared().context, &ids, Some(&token))?
            }
        };
        let awaiting = |entry: &Entry| {
            entry.origin.parent.as_ref().filter(|it| it.nesting.awaits_end()).map(|it| it.execution)
        };
        let parents = db.executions(&Vec::from_iter(entries.iter().filter_map(awaiting)))?;
        let parents = parents.into_iter().map(|row| (row.id, Entry::skim(row, self.options())));
        let parents = HashMap::from_iter(parents);
        for (entry, order) in entries.iter().zip(&mut orders) {
            let parent = awaiting(entry).and_then(|id| parents.get(&id));
            if let Some(reason) = entry.not_redrivable(self.now(), self.options()) {
                *order = Err(Error::not_redrivable(reason));
            } else if parent.is_some_and(|parent| replaces(parent, entry)) {
                let reason =
                    "its parent did not succeed either, and a redrive of that starts a new child";
                *order = Err(Error::refused(Code::ExecutionNotRedrivable, reason));
            }
        }
        Ok(orders)
    }
}

/// Whether a parent would start, or has started, another child in place of this one. Redriving both
/// would then do the child's work twice.
fn replaces(parent: &Entry, child: &Entry) -> bool {
    let was_redriven = parent.ending.redriven.is_some_and(|at| at.0 >= child.row.listed.0);
    was_redriven || Status::UNSUCCESSFUL.contains(&parent.row.status)
}
