//! Fetches what a plan wants.
//!
//! Threads take [`jobs`](super::jobs) from one queue and write parts of objects into drafts.
//! Whichever ends an object's last part checks the draft and hands it on to be [`publish`]ed.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use dandori_storage::{Checksum, Download};
use itertools::Itertools;
use parking_lot::Mutex;
use rustix::fs::{AtFlags, OFlags};

use super::jobs::{Job, Jobs, Load, Part};
use super::plan::{Plan, stamp};
use super::publish::{Finished, publish};
use super::target::unwritable;
use super::transfer::{PART_BYTES, Setback, Transfer, parts_of, size_of};
use super::{Amount, Outcome, Run, mark};
use crate::questions::ErrorKind::Failed;
use crate::questions::{FoundObject, Result};
use crate::storage::{Meter, Stage, share};

const REMOTE_CONCURRENCY: usize = 256;
const LOCAL_CONCURRENCY: usize = 16;
/// Threads that store small objects. On a network file system, each mostly waits.
const STORING_THREADS: usize = 16;
/// Under a cap, each connection gets about this much a second, so that none sits idle for long.
const BYTES_PER_CONNECTION: u64 = 128 << 10;
/// How many jobs may end while a batch is being published.
const JOBS_AHEAD: usize = 4096;
/// How often an object that arrives damaged is fetched, and how many may wait for another try.
const ROUNDS: u32 = 3;
const MAX_DAMAGED: usize = 10_000;
/// So many failures with no success between them are an outage, not those objects' fault.
const MAX_FAILURES_IN_A_ROW: u64 = 500;
const PAUSE_SLICE: Duration = Duration::from_millis(100);

struct Copier<'a> {
    run: &'a Run<'a>,
    meter: Meter<'a>,
    drafts: &'a File,
    drafts_made: AtomicU64,
    finished: SyncSender<Finished>,
    damaged: Mutex<Vec<Wanted>>,
    failures_in_a_row: AtomicU64,
    /// Under a cap, when the bytes that have come so far will have been paid for.
    paid_until: Mutex<Instant>,
}

/// An object to fetch, and whether it is to replace a file.
type Wanted = (FoundObject, bool);

/// A part has been written into this draft. The object's checksum may have come along.
type Received = (File, Option<Checksum>);

/// Gives what has been put in place. What was whole before an error is kept.
pub(super) fn fetch(run: &Run, plan: &Plan) -> Result<Amount> {
    if plan.wanted.objects == 0 {
        return Ok(Amount::default());
    }
    let wanted = (run.objects()?.enumerate())
        .filter(|(index, object)| object.is_err() || plan.wants(*index))
        .map(|(index, object)| Ok((object?, plan.replaces(index))))
        .take(plan.wanted.objects as usize);
    let (drafts, (finished, to_publish)) = (&run.target.open_drafts()?, sync_channel(JOBS_AHEAD));
    let copier = Copier {
        run,
        meter: Meter::start(&*run.service.observer, Stage::Copying, Some(plan.wanted.bytes)),
        drafts,
        drafts_made: AtomicU64::new(0),
        finished,
        damaged: Mutex::default(),
        failures_in_a_row: AtomicU64::new(0),
        paid_until: Mutex::new(Instant::now()),
    };
    std::thread::scope(|scope| {
        let publisher = scope.spawn(move || publish(run, drafts, to_publish));
        let threads = (plan.large_requests + plan.requests.min(STORING_THREADS as u64)) as usize;
        let copied = copier.copy_all(wanted, threads.min(concurrency(run)));
        let published =
            publisher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        copied.map(|()| published)
    })
}

fn concurrency(run: &Run) -> usize {
    let usual = if run.origin.is_remote() { REMOTE_CONCURRENCY } else { LOCAL_CONCURRENCY };
    let capped = run.request.bandwidth.map(|rate| (rate.0 / BYTES_PER_CONNECTION).max(4) as usize);
    run.request.concurrency.unwrap_or(usual.min(capped.unwrap_or(usual)))
}

impl Copier<'_> {
    fn copy_all(
        self,
        wanted: impl Iterator<Item = Result<Wanted>> + Send,
        threads: usize,
    ) -> Result<()> {
        self.round(wanted, threads, true)?;
        for round in 2..=ROUNDS {
            let again = std::mem::take(&mut *self.damaged.lock());
            if !again.is_empty() {
                self.round(again.into_iter().map(Ok), threads, round < ROUNDS)?;
            }
        }
        Ok(())
    }

    fn round(
        &self,
        objects: impl Iterator<Item = Result<Wanted>> + Send,
        threads: usize,
        may_retry: bool,
    ) -> Result<()> {
        let parts = objects.map_ok(|(object, replaces)| {
            let (count, number) =
                (parts_of(&object), self.drafts_made.fetch_add(1, Ordering::Relaxed));
            let (draft, parts_left, setback) = (number.to_string(), count.into(), Mutex::default());
            let transfer = Arc::new(Transfer { object, replaces, draft, parts_left, setback });
            (0..count).map(move |part| (transfer.clone(), part))
        });
        let load = Load::default();
        let jobs = Jobs::new(self.run, parts.flatten_ok().fuse(), &load, concurrency(self.run));
        let ended = share(threads, jobs, |jobs| {
            for next in jobs {
                let ((job, _busy), mut finished) = (next?, Finished::new());
                let worked = self.work(job, may_retry, &mut finished);
                // If the publisher has stopped, its own error is the one that is reported.
                if !finished.is_empty() && self.finished.send(finished).is_err() {
                    return Err(Failed.because("stopped"));
                }
                worked?;
            }
            Ok(())
        });
        ended.map(drop)
    }

    fn work(&self, job: Job, may_retry: bool, finished: &mut Finished) -> Result<()> {
        let parts = match job {
            Job::Fetch(part) => vec![(part, None)],
            Job::Store(lot) => lot.into_iter().map(|(part, it)| (part, Some(it))).collect(),
        };
        for (part, arrived) in parts {
            self.run.go_on()?;
            if self.take(&part, arrived, may_retry)? {
                finished.push(part.0);
            }
        }
        Ok(())
    }

    /// Fetches one part, unless it has `arrived`. The last to end settles the whole object, and
    /// tells whether it is ready to be published.
    fn take(
        &self,
        (transfer, part): &Part,
        arrived: Option<dandori_storage::Result<Download>>,
        may_retry: bool,
    ) -> Result<bool> {
        let Transfer { object, draft, parts_left, setback, .. } = &**transfer;
        if object.key.ends_with('/') {
            return Ok(true);
        }
        let mut received = None;
        if setback.lock().is_none() {
            match self.receive(transfer, *part, arrived) {
                Ok(draft) => received = Some(draft),
                Err(Setback::Fatal(error)) => return Err(error),
                Err(other) => *setback.lock() = Some(other),
            }
        }
        if parts_left.fetch_sub(1, Ordering::AcqRel) > 1 {
            return Ok(false);
        }
        let received = received.filter(|_| setback.lock().is_none());
        let checked = received.map(|received| self.check(object, received).err());
        match checked.unwrap_or_else(|| setback.lock().take()) {
            None => {
                self.failures_in_a_row.store(0, Ordering::Relaxed);
                Ok(true)
            }
            Some(Setback::Fatal(error)) => Err(error),
            Some(Setback::Missing(outcome, reason)) => {
                let _never_made = rustix::fs::unlinkat(self.drafts, draft, AtFlags::empty());
                self.give_up(transfer, outcome, reason, may_retry).map(|()| false)
            }
        }
    }

    /// Writes one part into the draft.
    fn receive(
        &self,
        transfer: &Transfer,
        part: u64,
        arrived: Option<dandori_storage::Result<Download>>,
    ) -> Result<Received, Setback> {
        let (object, size) = (&transfer.object, size_of(&transfer.object));
        let mut offset = part * PART_BYTES;
        let end = size.min(offset + PART_BYTES);
        let mut download = match arrived {
            Some(download) => download,
            None if size > PART_BYTES => self.run.locate(object).get_range(offset..end).wait(),
            None => self.run.locate(object).get().wait(),
        }?;
        if !is_as_listed(&download, object) {
            return Err(Setback::Missing(Outcome::Changed, None));
        }
        let file = self.open(&transfer.draft)?;
        while offset <= end
            && let Some(block) = download.content.next_block()?
        {
            file.write_all_at(&block, offset).map_err(|error| self.unwritable(error))?;
            offset += block.len() as u64;
            self.meter.add(block.len() as u64);
            self.pace(block.len() as u64).map_err(Setback::Fatal)?;
        }
        if offset != end {
            return Err(Setback::Missing(
                Outcome::Corrupt,
                Some("it came in another size".to_owned()),
            ));
        }
        Ok((file, download.checksum))
    }

    /// Holds a whole draft against its checksum, and stamps it.
    fn check(&self, object: &FoundObject, (file, stated): Received) -> Result<(), Setback> {
        let (location, size) = (self.run.locate(object), size_of(object));
        // What is read from a folder has crossed no network.
        if location.is_remote() {
            let checksum = match stated {
                _ if self.run.request.skip_checksums => None,
                None if size > PART_BYTES => location.checksum()?,
                stated => stated,
            };
            match checksum.map(|it| it.matches(&file, size, &location)).transpose()?.flatten() {
                Some(true) => {}
                Some(false) => return Err(Setback::Missing(Outcome::Corrupt, None)),
                None => self.run.ledger.count_unchecked(),
            }
        }
        mark::written(&file);
        file.set_modified(SystemTime::from(stamp(object))).map_err(|error| self.unwritable(error))
    }

    fn give_up(
        &self,
        Transfer { object, replaces, .. }: &Transfer,
        outcome: Outcome,
        reason: Option<String>,
        may_retry: bool,
    ) -> Result<()> {
        if outcome == Outcome::Corrupt && may_retry {
            let mut damaged = self.damaged.lock();
            if damaged.len() < MAX_DAMAGED {
                damaged.push((object.clone(), *replaces));
                return Ok(());
            }
        }
        if outcome == Outcome::Failed
            && self.failures_in_a_row.fetch_add(1, Ordering::Relaxed) >= MAX_FAILURES_IN_A_ROW
        {
            let reason = reason.unwrap_or_default();
            return Err(Failed
                .because(format!("{MAX_FAILURES_IN_A_ROW} objects in a row failed: {reason}")));
        }
        self.run.ledger.miss(object, outcome, reason)
    }

    fn open(&self, draft: &str) -> Result<File, Setback> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::CLOEXEC;
        let file = rustix::fs::openat(self.drafts, draft, flags, 0o666.into());
        file.map(File::from).map_err(|error| self.unwritable(error.into()))
    }

    fn unwritable(&self, error: io::Error) -> Setback {
        match error.kind() {
            ErrorKind::FileTooLarge => Setback::Missing(Outcome::Failed, Some(error.to_string())),
            _ => Setback::Fatal(unwritable(&self.run.target.path, error)),
        }
    }

    /// Waits for as long as `bytes` take at the capped rate, after all that came before them.
    fn pace(&self, bytes: u64) -> Result<()> {
        let Some(rate) = self.run.request.bandwidth else { return self.run.go_on() };
        let until = {
            let mut paid_until = self.paid_until.lock();
            let cost = Duration::from_secs_f64(bytes as f64 / rate.0 as f64);
            *paid_until = Instant::now().max(*paid_until) + cost;
            *paid_until
        };
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            self.run.go_on()?;
            std::thread::sleep(left.min(PAUSE_SLICE));
        }
        Ok(())
    }
}

/// An ETag has been checked by the store. Without one, the time tells versions apart: on S3 to the
/// second, and in a scan of a folder to the millisecond.
fn is_as_listed(download: &Download, object: &FoundObject) -> bool {
    let unit = if download.location.is_remote() { 1000 } else { 1 };
    let times = download.modified.zip(object.last_modified).filter(|_| object.etag.is_none());
    download.size.is_none_or(|size| size == size_of(object))
        && times.is_none_or(|(now, then)| {
            now.timestamp_millis() / unit == then.timestamp_millis() / unit
        })
}
