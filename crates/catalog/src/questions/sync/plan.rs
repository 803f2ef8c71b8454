//! Holds each of a snapshot's rows against the folder.
//!
//! A file that sync wrote has its object's size and time of modification, with a digest of the ETag
//! as the fraction of the second. So the files themselves say what they are, and no record can
//! be lost or go stale.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use chrono::{DateTime, Timelike, Utc};
use dandori_storage::Checksum;
use itertools::Itertools;
use parking_lot::Mutex;
use rustix::fs::{AtFlags, FileType, Stat};
use rustix::io::Errno;

use super::strays::Strays;
use super::target::{Cursor, flaw_in, open_file};
use super::transfer::{self, PART_BYTES, Setback};
use super::{Amount, Outcome, Run, jobs, mark};
use crate::questions::ErrorKind::Invalid;
use crate::questions::quota::Space;
use crate::questions::{FoundObject, Result};
use crate::storage::{Class, Meter, Stage, share};

/// A look at a file waits on the disk, a network file system or S3, so there are more than cores.
const THREADS: usize = 32;
const CHUNK_OBJECTS: usize = 256;
/// Files may have to be read, so a chunk also ends at this size.
const CHUNK_BYTES: u64 = 256 << 20;

/// The difference between a selection and the folder.
#[derive(Default)]
pub(super) struct Plan {
    pub present: Amount,
    pub wanted: Amount,
    /// Whether someone else's file has an object's name.
    pub has_conflicts: bool,
    /// How many requests it takes to fetch what is wanted.
    pub requests: u64,
    /// Those of them that keep a thread.
    pub large_requests: u64,
    /// The bytes that are wanted, by storage class.
    pub by_class: BTreeMap<String, u64>,
    to_fetch: Places,
    /// Those of them whose name is taken.
    to_replace: Places,
    /// Files and folders.
    new_inodes: u64,
    /// These three are in whole blocks.
    new_bytes: u64,
    replaced_bytes: u64,
    largest_replaced: u64,
}

/// Some objects, by their places in the selection. A bit for each is 6 MB for 50 million.
#[derive(Default)]
struct Places(Vec<u64>);

enum Finding {
    Present,
    /// With the size of the file that it replaces.
    Wanted(Option<u64>),
    Missing(Outcome, Option<String>),
}

/// An object of the selection.
struct Row {
    index: usize,
    object: FoundObject,
    /// How many of the folders that it is in have had no object before it.
    entered: usize,
}

impl Places {
    fn insert(&mut self, index: usize) {
        self.0.resize(self.0.len().max(index / 64 + 1), 0);
        self.0[index / 64] |= 1 << (index % 64);
    }

    fn contains(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word & (1 << (index % 64)) != 0)
    }
}

/// How many folders of `name` no earlier name was in, if `highest` is the highest of those. Of names
/// out of order it counts none, since telling would take memory for every folder.
fn enter(highest: &mut String, name: &str) -> usize {
    if name <= highest.as_str() {
        return 0;
    }
    let shared = highest.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
    name.clone_into(highest);
    memchr::memchr_iter(b'/', &name.as_bytes()[shared..]).count()
}

impl Plan {
    pub fn make(run: &Run) -> Result<Self> {
        let (plan, meter) = (
            Mutex::new(Self::default()),
            Meter::start(&*run.service.observer, Stage::Planning, None),
        );
        let mut highest = String::new();
        let rows = run.objects()?.enumerate().map(|(index, object)| {
            object.map(|object| Row {
                index,
                entered: enter(&mut highest, run.name(&object)),
                object,
            })
        });
        let chunks = rows.batching(|rows| {
            let (mut chunk, mut bytes) = (Vec::new(), 0u64);
            while chunk.len() < CHUNK_OBJECTS
                && bytes < CHUNK_BYTES
                && let Some(next) = rows.next()
            {
                bytes = bytes
                    .saturating_add(next.as_ref().map_or(0, |row| transfer::size_of(&row.object)));
                chunk.push(next);
            }
            (!chunk.is_empty()).then_some(chunk)
        });
        share(THREADS, chunks, |chunks| {
            let mut cursor = run.target.cursor();
            for chunk in chunks {
                run.go_on()?;
                meter.add(chunk.len() as u64);
                let mut findings = Vec::with_capacity(chunk.len());
                for row in chunk {
                    let row = row?;
                    let finding = examine(run, &mut cursor, &row.object)?;
                    findings.push((finding, row.entered.min(cursor.unreached()) as u64, row));
                }
                let mut plan = plan.lock();
                for (finding, new_folders, row) in &findings {
                    plan.note(run, row, finding, *new_folders)?;
                }
            }
            Result::<()>::Ok(())
        })?;
        Ok(plan.into_inner())
    }

    fn note(
        &mut self,
        run: &Run,
        Row { index, object, .. }: &Row,
        finding: &Finding,
        new_folders: u64,
    ) -> Result<()> {
        let size = transfer::size_of(object);
        let is_archived = || Class::is_archive(object.storage_class.as_deref(), None);
        let replaced = match finding {
            // A real run asks all the same, since a report does not say what has been restored.
            Finding::Wanted(_) if run.request.dry_run && is_archived() => {
                let reason = "unless it has been restored".to_owned();
                return run.ledger.miss(object, Outcome::Archived, Some(reason));
            }
            Finding::Wanted(replaced) => replaced,
            Finding::Missing(outcome, reason) => {
                self.has_conflicts |= *outcome == Outcome::Conflict;
                return run.ledger.miss(object, *outcome, reason.clone());
            }
            Finding::Present => {
                self.present.add(size);
                return Ok(());
            }
        };
        if run.request.dry_run {
            run.ledger.propose(Outcome::Fetch, &object.key, size);
        }
        self.to_fetch.insert(*index);
        self.wanted.add(size);
        self.requests += transfer::parts_of(object);
        if !jobs::is_small(run, object) {
            self.large_requests += transfer::parts_of(object);
        }
        let class =
            self.by_class.entry(object.storage_class.clone().unwrap_or_default()).or_default();
        *class = class.saturating_add(size);

        let in_blocks = |bytes: u64| {
            bytes.div_ceil(run.target.block_bytes).saturating_mul(run.target.block_bytes)
        };
        let folder_bytes = new_folders * run.target.block_bytes;
        self.new_bytes =
            self.new_bytes.saturating_add(in_blocks(size)).saturating_add(folder_bytes);
        self.new_inodes += new_folders;
        match replaced.map(in_blocks) {
            Some(bytes) => {
                self.to_replace.insert(*index);
                self.replaced_bytes += bytes;
                self.largest_replaced = self.largest_replaced.max(bytes);
            }
            None => self.new_inodes += u64::from(!object.key.ends_with('/')),
        }
        Ok(())
    }

    /// Whether the object at this place in the selection is to be fetched.
    pub fn wants(&self, index: usize) -> bool {
        self.to_fetch.contains(index)
    }

    /// Whether it is to take the place of a file.
    pub fn replaces(&self, index: usize) -> bool {
        self.to_replace.contains(index)
    }

    /// The room that the copy takes. A file that is replaced stays until its successor is whole.
    pub fn needed(&self, strays: &Strays) -> Space {
        let freed =
            (self.replaced_bytes - self.largest_replaced).saturating_add(strays.files.bytes);
        let inodes = self.new_inodes.saturating_sub(strays.files.objects);
        Space { bytes: self.new_bytes.saturating_sub(freed), inodes: Some(inodes) }
    }
}

/// The time of modification that the file of `object` is given.
pub(super) fn stamp(object: &FoundObject) -> DateTime<Utc> {
    let modified = object.last_modified.unwrap_or_default();
    // In microseconds, which more file systems keep, and never none.
    let micros = object.etag.as_ref().map(|tag| crc32fast::hash(tag.as_bytes()) % 999_999 + 1);
    micros.and_then(|micros| modified.with_nanosecond(micros * 1000)).unwrap_or(modified)
}

/// Whether a file has the size and the time that sync gives that of `object`.
pub(super) fn is_stamped(stat: &Stat, object: &FoundObject) -> bool {
    let stamp = stamp(object);
    // Some file systems, such as Lustre, keep only whole seconds.
    stat.st_size as u64 == transfer::size_of(object)
        && stat.st_mtime == stamp.timestamp()
        && [0, stamp.nanosecond()].contains(&(stat.st_mtime_nsec as u32))
}

/// Why someone else's file keeps `object` out.
pub(super) fn conflict(run: &Run, object: &FoundObject) -> String {
    let path = run.target.path.join(run.name(object));
    format!("sync did not write {}, which differs: move it, or give --force", path.display())
}

fn examine(run: &Run, cursor: &mut Cursor, object: &FoundObject) -> Result<Finding> {
    let (Some(size), Some(_)) = (object.size, object.last_modified) else {
        return Err(Invalid.because(
            "the report must have the fields Size and LastModifiedDate: add them to the \
             inventory's configuration",
        ));
    };
    let name = run.name(object);
    let is_folder = name.ends_with('/');
    let has_content = (is_folder && size > 0).then_some("it ends in a slash, and is not empty");
    if let Some(flaw) = flaw_in(name).or(has_content) {
        return Ok(Finding::Missing(Outcome::BadName, Some(flaw.to_owned())));
    }
    let found = cursor.find(name, false).and_then(|(folder, name)| {
        let stat =
            (!is_folder).then(|| rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW));
        Ok((folder, name, stat.transpose()?))
    });
    // What is in the way may yet be removed.
    let blocked = |reason: &str| match run.request.delete {
        true => Finding::Wanted(None),
        false => Finding::Missing(Outcome::Blocked, Some(reason.to_owned())),
    };
    let (folder, name, stat) = match found {
        Ok((folder, name, Some(stat))) => (folder, name, stat),
        Ok((.., None)) => return Ok(Finding::Present),
        Err(Errno::NOENT) => return Ok(Finding::Wanted(None)),
        Err(Errno::NOTDIR | Errno::LOOP) => {
            return Ok(blocked("a file or a link is where its folder must be"));
        }
        Err(error) => return Ok(Finding::Missing(Outcome::Failed, Some(error.to_string()))),
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory if run.stands_for_folder(object)? => Ok(Finding::Present),
        FileType::Directory => Ok(blocked("a folder has its name")),
        FileType::RegularFile => compare(run, (folder, name), &stat, object),
        _ => Ok(replacement(run, &stat, object, false)),
    }
}

/// Looks at a file that has an object's name. One that another tool wrote is kept if its content
/// is right.
fn compare(
    run: &Run,
    (folder, name): (BorrowedFd, &str),
    stat: &Stat,
    object: &FoundObject,
) -> Result<Finding> {
    let (is_stamped, size) = (is_stamped(stat, object), transfer::size_of(object));
    if is_stamped && !run.request.verify {
        return Ok(Finding::Present);
    }
    run.go_on()?;
    let Ok(file) = open_file(folder, name) else {
        return Ok(replacement(run, stat, object, is_stamped));
    };
    let is_ours = is_stamped || mark::is_replaceable(&file, run.is_ours);
    if stat.st_size as u64 != size {
        return Ok(replacement(run, stat, object, is_ours));
    }
    // Asking S3 for a checksum costs about as much as fetching a small object.
    let may_ask = run.request.verify || size > PART_BYTES;
    let is_kept = !(is_ours || run.request.force);
    let is_same = match has_content_of(run, &file, object, may_ask) {
        Ok(None) if is_kept => has_bytes_of(run, &file, object).map(Some),
        answer => answer,
    };
    match is_same {
        Ok(Some(true)) => {
            if !is_stamped && !run.request.dry_run {
                // Without the stamp the file is only read again next time.
                let _not_ours = file.set_modified(SystemTime::from(stamp(object)));
                mark::adopted(&file);
            }
            Ok(Finding::Present)
        }
        Ok(None) if is_stamped => {
            run.ledger.count_unchecked();
            Ok(Finding::Present)
        }
        Err(error) if is_kept => match Setback::from(error) {
            Setback::Missing(outcome, reason) => Ok(Finding::Missing(outcome, reason)),
            Setback::Fatal(error) => Err(error),
        },
        // If the object cannot be asked about, the attempt to fetch it will say why.
        Ok(_) | Err(_) => Ok(replacement(run, stat, object, is_ours)),
    }
}

/// What becomes of an object whose name is taken by something else.
fn replacement(run: &Run, stat: &Stat, object: &FoundObject, is_ours: bool) -> Finding {
    if is_ours || run.request.force {
        return Finding::Wanted(Some(stat.st_size as u64));
    }
    Finding::Missing(Outcome::Conflict, Some(conflict(run, object)))
}

/// Reads the object itself, for a file of its size that no checksum vouches for.
fn has_bytes_of(run: &Run, file: &File, object: &FoundObject) -> dandori_storage::Result<bool> {
    let mut download = run.locate(object).get().wait()?;
    let (mut offset, mut ours) = (0, Vec::new());
    while let Some(block) = download.content.next_block()? {
        ours.resize(block.len(), 0);
        if file.read_exact_at(&mut ours, offset).is_err() || ours[..] != block[..] {
            return Ok(false);
        }
        offset += block.len() as u64;
    }
    Ok(offset == transfer::size_of(object))
}

/// `None` if there is no checksum to tell by.
fn has_content_of(
    run: &Run,
    file: &File,
    object: &FoundObject,
    may_ask: bool,
) -> dandori_storage::Result<Option<bool>> {
    let (location, size) = (run.locate(object), transfer::size_of(object));
    let listed = object.etag.as_deref().and_then(Checksum::in_e_tag).filter(|it| !it.has_parts());
    if let Some(listed) = &listed
        && listed.matches(file, size, &location)? == Some(true)
    {
        return Ok(Some(true));
    }
    if !may_ask || run.request.skip_checksums {
        return Ok(None);
    }
    match location.checksum()? {
        stated if stated.is_some() && stated == listed => Ok(Some(false)),
        Some(stated) => stated.matches(file, size, &location),
        None => Ok(None),
    }
}
