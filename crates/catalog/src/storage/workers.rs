//! Sharing a queue of work among threads.
//!
//! Jobs here wait on disks and S3 and must start in a chosen order, neither of which suits a work-stealing pool.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use dandori_inventory::{DataFile, Format, Part, Report, Stores};
use parking_lot::Mutex;

use super::{Catalog, Error, Result};

/// Beyond this the disk or the network is the limit, and each thread has buffers of its own.
const MAX_THREADS: usize = 32;

/// A Parquet file is shared among threads in parts of about this size, so that they finish together.
const PART_BYTES: u64 = 16 << 20;
/// On S3, each part costs some round trips before it flows.
const REMOTE_PART_BYTES: u64 = 128 << 20;
const MAX_PARTS: u64 = 256;

/// How many lots of results a job that runs ahead may hold.
const LOTS_AHEAD: usize = 4;

impl Catalog {
    /// Runs `work` on each job, and returns the results in order. Each job should read or write a
    /// few of the catalog's files: in a bucket, many then wait at once.
    pub(crate) fn in_parallel<J, T: Send, E: From<Error> + Send>(
        &self,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let most = if self.root.is_remote() { MAX_THREADS } else { cores() };
        let threads = most.min(jobs.size_hint().1.unwrap_or(most));
        let mut results = map(threads, jobs.enumerate(), |(place, job)| Ok((place, work(job))))?;
        results.sort_unstable_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
}

/// Whether `report`'s files come over the network.
pub(super) fn is_remote(stores: &Stores, report: &Report) -> bool {
    report
        .files
        .first()
        .is_some_and(|file| stores.locate(&file.location).is_ok_and(|file| file.is_remote()))
}

/// How many threads keep the cores busy reading `report`. On S3, each mostly waits.
pub(super) fn readers(stores: &Stores, report: &Report) -> usize {
    if is_remote(stores, report) { (cores() * 4).min(MAX_THREADS) } else { cores() }
}

/// Gives the parts in which threads read a file of `report`.
pub(super) fn divider(stores: &Stores, report: &Report) -> impl Fn(&DataFile) -> Vec<Part> + use<> {
    let part_bytes = match report.format {
        Format::Parquet if is_remote(stores, report) => REMOTE_PART_BYTES,
        Format::Parquet => PART_BYTES,
        Format::Csv | Format::Orc => u64::MAX,
    };
    move |file| {
        let of = file.size.div_ceil(part_bytes).clamp(1, MAX_PARTS) as usize;
        (0..of).map(|index| Part { index, of }).collect()
    }
}

/// Runs `work` on each of `threads` threads. They share `jobs`, which run dry at the first error.
pub(crate) fn share<J, T: Send, E: Send>(
    threads: usize,
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(&mut dyn Iterator<Item = J>) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let queue = Mutex::new(Some(jobs.fuse()));
    let run = || {
        work(&mut std::iter::from_fn(|| queue.lock().as_mut()?.next()))
            .inspect_err(|_| *queue.lock() = None)
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(run)).collect();
        let own = run();
        let others = others
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(own).chain(others).collect()
    })
}

/// Runs `work` on each job, and returns the results in no order.
pub(super) fn map<J, T: Send>(
    threads: usize,
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = share(threads, jobs, |jobs| jobs.map(&work).collect::<Result<Vec<T>>>())?;
    Ok(results.into_iter().flatten().collect())
}

/// Runs jobs ahead of need, and yields their results in order. `work` hands lots to a sink, which
/// says whether more are wanted. The first job runs alone, since it may be all that is asked for.
pub(super) fn in_order<J: Send + 'static, T: Send + 'static>(
    threads: usize,
    jobs: Vec<J>,
    work: impl Fn(J, &dyn Fn(Vec<T>) -> bool) -> Result<()> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<Vec<T>>> + Send {
    let (work, mut jobs) = (Arc::new(work), jobs.into_iter());
    let (mut running, mut at_once) = (VecDeque::new(), 1);
    // Dropped with the iterator, which a job that finds nothing would not otherwise notice.
    let interest = Arc::new(());
    std::iter::from_fn(move || {
        loop {
            for job in jobs.by_ref().take(at_once - running.len()) {
                let (work, interest) = (work.clone(), Arc::downgrade(&interest));
                let (sender, lots) = sync_channel(LOTS_AHEAD);
                let sink = move |lot: Vec<T>| {
                    if lot.is_empty() {
                        interest.strong_count() > 0
                    } else {
                        sender.send(lot).is_ok()
                    }
                };
                running.push_back((lots, std::thread::spawn(move || work(job, &sink))));
            }
            if let Ok(lot) = running.front()?.0.recv() {
                return Some(Ok(lot));
            }
            // One to spare, since a job that ends early is not replaced until those before it end.
            at_once = threads + 1;
            let ending = running.pop_front()?.1.join();
            if let Err(error) = ending.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                return Some(Err(error));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Error;

    #[test]
    fn results_and_errors_come_in_the_order_of_their_jobs() {
        let work = |job: usize, sink: &dyn Fn(Vec<usize>) -> bool| {
            assert!((0..job * 3).all(|_| sink(vec![job]) && sink(Vec::new())));
            if job == 2 { Err(Error::Refused("two".into())) } else { Ok(()) }
        };
        let seen = in_order(3, vec![4, 0, 2, 5, 1], work).map(|lot| lot.map_or(9, |lot| lot[0]));
        assert_eq!(
            seen.collect::<Vec<_>>(),
            [&[4; 12][..], &[2; 6], &[9], &[5; 15], &[1; 3]].concat()
        );
    }
}
