//! The folder that is filled: its records and locks, and the way to the files in it.
//!
//! Paths below it are opened a name at a time and never through a link, so no key can leave it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dandori_storage::{DRAFT_PREFIX, RECORDS_FOLDER};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::{Shard, mark};
use crate::questions::ErrorKind::{Failed, Invalid};
use crate::questions::quota::{Room, Space};
use crate::questions::{Caller, Error, Result, Size};

const OWNER_FILE: &str = "sync.json";
const OWNER_VERSION: u32 = 1;
const DRAFTS: &str = "drafts";
const MAX_NAME_BYTES: usize = 255;
const LOCK_POLL: Duration = Duration::from_millis(50);

pub(super) struct Target {
    pub path: PathBuf,
    /// `None` in a dry run on a folder that does not exist.
    top: Option<Arc<File>>,
    /// What the file system rounds a file's size up to.
    pub block_bytes: u64,
    occupancy: Option<Occupancy>,
}

/// What a run holds while it may write. Its drafts go before its locks do.
struct Occupancy {
    drafts: tempfile::TempDir,
    missing_list: PathBuf,
    _locks: Vec<File>,
}

/// The dataset that all of a folder's files came from.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Owner {
    version: u32,
    source: String,
    prefix: String,
}

/// Opens folders below the top, and keeps the last one open, since keys come in order.
pub(super) struct Cursor {
    top: Option<Arc<File>>,
    last: Option<(String, Result<OwnedFd, Errno>)>,
    /// How many folders on the way to the last could not be opened.
    unreached: usize,
}

impl Owner {
    pub fn new(source: &str, prefix: &str) -> Self {
        Self { version: OWNER_VERSION, source: source.to_owned(), prefix: prefix.to_owned() }
    }
}

impl Target {
    /// Changes nothing.
    pub fn open(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(Invalid.because(format!("{} is not a folder", path.display())));
        }
        let top = path.exists().then(|| File::open(path).map(Arc::new)).transpose();
        let top = top.map_err(|error| unreadable(path, error))?;
        let block_bytes = file_system(path)?.f_frsize.max(1);
        Ok(Self { path: path.to_owned(), top, block_bytes, occupancy: None })
    }

    /// Makes the folder, waits until no other run does the same work in it, and clears the drafts
    /// that a killed one left. Shards run side by side, but none beside a whole run.
    pub fn occupy(&mut self, shard: Option<Shard>, caller: &Caller) -> Result<()> {
        let records = self.path.join(RECORDS_FOLDER);
        let suffix = shard.map(|it| format!("-{}-of-{}", it.number, it.count)).unwrap_or_default();
        let occupy = || {
            fs::create_dir_all(&records)?;
            if !fs::symlink_metadata(&records)?.is_dir() {
                return Err(io::Error::other("it is a link"));
            }
            let mut locks = vec![lock(&records.join("lock"), shard.is_some(), caller)?];
            if shard.is_some() {
                locks.push(lock(&records.join(format!("lock{suffix}")), false, caller)?);
            }
            let own_drafts = format!("{DRAFTS}{suffix}.");
            let (drafts, lists) =
                (if shard.is_some() { &own_drafts } else { DRAFTS }, format!("missing{suffix}"));
            let missing_list = records.join(format!("{lists}.jsonl"));
            for entry in fs::read_dir(&records)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.starts_with(drafts) {
                    fs::remove_dir_all(entry.path())?;
                } else if entry.path() == missing_list
                    || shard.is_none() && name.starts_with(&lists)
                {
                    fs::remove_file(entry.path())?;
                }
            }
            // A name of its own, so that even where locks do not reach, no run publishes another's.
            let drafts = tempfile::Builder::new().prefix(&own_drafts).tempdir_in(&records)?;
            Ok((File::open(&self.path)?, Occupancy { drafts, missing_list, _locks: locks }))
        };
        let (top, occupancy) = occupy().map_err(|error| unwritable(&records, error))?;
        (self.top, self.occupancy) = (Some(top.into()), Some(occupancy));
        Ok(())
    }

    pub fn missing_list(&self) -> Option<PathBuf> {
        self.occupancy.as_ref().map(|it| it.missing_list.clone())
    }

    /// The folder for this run's unfinished files.
    pub fn open_drafts(&self) -> Result<File> {
        let drafts =
            self.occupancy.as_ref().ok_or_else(|| Failed.because("a dry run cannot write"))?;
        File::open(drafts.drafts.path()).map_err(|error| unwritable(&self.path, error))
    }

    /// Whether the folder is empty, or holds only what was synced from `owner`.
    pub fn belongs_to(&self, owner: &Owner) -> Result<bool> {
        let is_empty = match fs::read_dir(&self.path) {
            Ok(entries) => entries.flatten().all(|entry| entry.file_name() == RECORDS_FOLDER),
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) => return Err(unreadable(&self.path, error)),
        };
        // Read second: another shard writes the record before its first file.
        Ok(is_empty || self.owner().as_ref() == Some(owner))
    }

    /// A record that cannot be read counts as none, which only makes `--delete` ask first.
    fn owner(&self) -> Option<Owner> {
        serde_json::from_slice(&fs::read(self.owner_file()).ok()?).ok()
    }

    pub fn record_owner(&self, owner: Option<&Owner>) -> Result<()> {
        if self.owner().as_ref() == owner {
            return Ok(());
        }
        let file = dandori_storage::Stores::default().locate(&self.path.to_string_lossy())?;
        let file = file.join(RECORDS_FOLDER).join(OWNER_FILE);
        Ok(match owner {
            Some(owner) => file.put(serde_json::json!(owner).to_string().into()),
            None => file.delete(),
        }?)
    }

    fn owner_file(&self) -> PathBuf {
        self.path.join(RECORDS_FOLDER).join(OWNER_FILE)
    }

    pub fn free(&self, capacity: Option<Size>) -> Result<Room> {
        let Room { free, unread_quota } = Room::measure(&self.path, &file_system(&self.path)?);
        Ok(Room {
            free: Space { bytes: capacity.map_or(free.bytes, |size| size.0), ..free },
            unread_quota: unread_quota.filter(|_| capacity.is_none()),
        })
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { top: self.top.clone(), last: None, unreached: 0 }
    }

    /// Makes durable all that has been written and renamed so far, in one go.
    pub fn flush(&self) -> Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(top) = &self.top {
            rustix::fs::syncfs(top).map_err(|error| unwritable(&self.path, error.into()))?;
        }
        #[cfg(not(target_os = "linux"))]
        rustix::fs::sync();
        Ok(())
    }
}

impl Cursor {
    /// The folder that `name` is in, and its last part, which for a folder's marker is empty.
    pub fn find<'n>(
        &mut self,
        name: &'n str,
        create: bool,
    ) -> Result<(BorrowedFd<'_>, &'n str), Errno> {
        let Some((path, last_part)) = name.rsplit_once('/') else {
            self.unreached = 0;
            self.last = None;
            return Ok((self.top.as_ref().ok_or(Errno::NOENT)?.as_fd(), name));
        };
        let is_known =
            |(last, folder): &(String, Result<_, _>)| last == path && (folder.is_ok() || !create);
        let last = match self.last.take().filter(is_known) {
            Some(last) => last,
            None => (path.to_owned(), self.walk(path, create)),
        };
        let folder = self.last.insert(last).1.as_ref().map_err(|error| *error)?;
        Ok((folder.as_fd(), last_part))
    }

    /// How many folders on the way to the name that was last looked for are not there.
    pub fn unreached(&self) -> usize {
        self.unreached
    }

    fn walk(&mut self, path: &str, create: bool) -> Result<OwnedFd, Errno> {
        self.unreached = path.split('/').count();
        let mut folder = open_folder(self.top.as_ref().ok_or(Errno::NOENT)?.as_fd(), ".", false)?;
        for part in path.split('/') {
            folder = open_folder(folder.as_fd(), part, create)?;
            self.unreached -= 1;
        }
        Ok(folder)
    }
}

fn open_folder(parent: BorrowedFd<'_>, name: &str, create: bool) -> Result<OwnedFd, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let open = || rustix::fs::openat(parent, name, flags, Mode::empty());
    let is_taken = match open() {
        Err(Errno::NOENT) => false,
        Err(Errno::NOTDIR) if is_placeholder(parent, name) => true,
        opened => return opened,
    };
    if !create {
        return Err(Errno::NOENT);
    }
    if is_taken {
        // Another shard may have been quicker, and the folder is then there.
        let _replaced = rustix::fs::unlinkat(parent, name, AtFlags::empty());
    }
    match rustix::fs::mkdirat(parent, name, 0o777.into()) {
        Ok(()) | Err(Errno::EXIST) => open(),
        Err(error) => Err(error),
    }
}

/// Whether `name` is an empty file that sync wrote. Its object only marked a folder of that name,
/// which is not known until the folder is needed.
fn is_placeholder(parent: BorrowedFd<'_>, name: &str) -> bool {
    open_file(parent, name).is_ok_and(|file| {
        file.metadata().is_ok_and(|it| it.is_file() && it.len() == 0)
            && mark::is_replaceable(&file, true)
    })
}

/// Opens a file for reading. It follows no link, and waits for no pipe.
pub(super) fn open_file(folder: BorrowedFd<'_>, name: &str) -> Result<File, Errno> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::openat(folder, name, flags, Mode::empty()).map(File::from)
}

/// Why no file or folder below the top can be called `name`, if none can.
pub(super) fn flaw_in(name: &str) -> Option<&'static str> {
    name.split_terminator('/').find_map(|part| match part {
        "" | "." | ".." => Some("it has an empty, `.` or `..` segment"),
        _ if part.len() > MAX_NAME_BYTES => Some("a segment is over 255 bytes"),
        _ if part.contains('\0') => Some("it has a NUL"),
        _ if part == RECORDS_FOLDER || part.starts_with(DRAFT_PREFIX) => {
            Some("such names are kept for Dandori's own files")
        }
        _ => None,
    })
}

fn lock(path: &Path, is_shared: bool, caller: &Caller) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, 0o666.into())?);
    let mut has_warned = false;
    while caller.is_waiting() {
        match if is_shared { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(lock = %path.display(), "waiting for another sync of this folder");
                }
                std::thread::sleep(LOCK_POLL);
            }
            Err(TryLockError::Error(error)) => {
                tracing::warn!(%error, "this file system has no locks: run one sync at a time");
                return Ok(file);
            }
        }
    }
    Err(ErrorKind::Interrupted.into())
}

/// The file system that holds `path`, or will.
fn file_system(path: &Path) -> Result<rustix::fs::StatVfs> {
    let existing = path.ancestors().find(|path| path.exists()).unwrap_or(path);
    rustix::fs::statvfs(existing).map_err(|error| unreadable(existing, error.into()))
}

pub(super) fn unreadable(path: &Path, error: io::Error) -> Error {
    Failed.because(format!("cannot read {}: {error}", path.display()))
}

pub(super) fn unwritable(path: &Path, error: io::Error) -> Error {
    Failed.because(format!("cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_name_without_flaw_is_one_path_below_the_top(name in "(a|\\.|/|\\.dandori){1,6}") {
            if flaw_in(&name).is_none() {
                let parts = Path::new(&name).components().map(|part| match part {
                    std::path::Component::Normal(part) if part != RECORDS_FOLDER => part.to_str(),
                    _ => None,
                });
                let parts: Option<Vec<_>> = parts.collect();
                prop_assert_eq!(parts.map(|it| it.join("/")), Some(name.trim_end_matches('/').to_owned()));
            }
        }
    }
}
