//! Hands out the work of a copy, and bounds how much of it is under way.
//!
//! A part of a large object keeps a thread while it flows. Small objects are asked for ahead of
//! need, and a thread takes a lot of them once they have arrived.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dandori_storage::{Arrivals, Download};

use super::Run;
use super::transfer::{Transfer, size_of};
use crate::questions::{FoundObject, Result};

/// One part of an object, by its number.
pub(super) type Part = (Arc<Transfer>, u64);

pub(super) enum Job {
    Fetch(Part),
    Store(Vec<(Part, dandori_storage::Result<Download>)>),
}

/// Counts work as under way until it is dropped.
pub(super) struct Busy<'a>(&'a AtomicUsize, usize);

/// What threads have taken and not yet finished.
#[derive(Default)]
pub(super) struct Load {
    fetching: AtomicUsize,
    storing: AtomicUsize,
}

pub(super) struct Jobs<'a, I> {
    run: &'a Run<'a>,
    parts: I,
    arrivals: Arrivals<Part>,
    load: &'a Load,
    /// Of requests in flight. No more threads than this may take jobs.
    limit: usize,
}

/// Whether `object` needs no thread until it has arrived. A folder's marker is never asked for.
pub(super) fn is_small(run: &Run, object: &FoundObject) -> bool {
    Arrivals::<Part>::suits(&run.origin, size_of(object)) && !object.key.ends_with('/')
}

impl<'a, I: Iterator<Item = Result<Part>>> Jobs<'a, I> {
    pub fn new(run: &'a Run<'a>, parts: I, load: &'a Load, limit: usize) -> Self {
        Self { run, parts, arrivals: Arrivals::default(), load, limit }
    }

    fn next_job(&mut self) -> Result<Option<(Job, Busy<'a>)>> {
        while self.has_room()
            && let Some(part) = self.parts.next().transpose()?
        {
            let object = &part.0.object;
            if !is_small(self.run, object) {
                return Ok(Some((Job::Fetch(part), Busy::new(&self.load.fetching, 1))));
            }
            self.arrivals.request(self.run.locate(object), part)?;
        }
        let lot = self.arrivals.next_lot()?;
        let busy = Busy::new(&self.load.storing, lot.len());
        Ok((!lot.is_empty()).then_some((Job::Store(lot), busy)))
    }

    /// Objects that wait for a slow disk hold memory, so they too hold requests back.
    fn has_room(&self) -> bool {
        let in_flight = self.arrivals.pending() + self.load.fetching.load(Relaxed);
        let held = in_flight + self.load.storing.load(Relaxed);
        self.arrivals.pending() == 0 || in_flight < self.limit && held < 2 * self.limit
    }
}

impl<'a, I: Iterator<Item = Result<Part>>> Iterator for Jobs<'a, I> {
    type Item = Result<(Job, Busy<'a>)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_job().transpose()
    }
}

impl<'a> Busy<'a> {
    fn new(count: &'a AtomicUsize, amount: usize) -> Self {
        count.fetch_add(amount, Relaxed);
        Self(count, amount)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}
