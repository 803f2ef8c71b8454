//! Gives checked drafts their names.
//!
//! The file system is flushed once for a whole batch, and only then are its drafts renamed. So a
//! file is whole or absent, even after a power cut.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, FileType, RenameFlags};
use rustix::io::Errno;

use super::plan::{conflict, is_stamped};
use super::target::unwritable;
use super::transfer::{Transfer, size_of};
use super::{Amount, Outcome, Run};
use crate::questions::Result;

const BATCH_FILES: usize = 16_384;
const BATCH_TIME: Duration = Duration::from_secs(1);

/// Objects whose drafts have been checked. A folder's marker has no draft.
pub(super) type Finished = Vec<Arc<Transfer>>;

/// Gives what has been put in place.
pub(super) fn publish(run: &Run, drafts: &File, finished: Receiver<Finished>) -> Result<Amount> {
    let (mut published, mut cursor) = (Amount::default(), run.target.cursor());
    while let Ok(mut batch) = finished.recv() {
        let due = Instant::now() + BATCH_TIME;
        while batch.len() < BATCH_FILES
            && let Ok(more) = finished.recv_timeout(due.saturating_duration_since(Instant::now()))
        {
            batch.extend(more);
        }
        run.target.flush()?;
        batch.sort_unstable_by(|a, b| a.object.key.cmp(&b.object.key));
        for transfer in batch {
            let object = &transfer.object;
            let named = match cursor.find(run.name(object), true) {
                Ok((_, "")) => Ok(()),
                place => match place.and_then(|place| rename(run, drafts, &transfer, place)) {
                    Err(Errno::ISDIR) if run.stands_for_folder(object)? => Ok(()),
                    renamed => renamed,
                },
            };
            let Err(error) = named else {
                published.add(size_of(object));
                continue;
            };
            let (outcome, reason) = match error {
                Errno::NOSPC | Errno::DQUOT | Errno::ROFS | Errno::IO => {
                    return Err(unwritable(&run.target.path, error.into()));
                }
                Errno::EXIST => (Outcome::Conflict, conflict(run, object)),
                Errno::NOTDIR | Errno::ISDIR | Errno::LOOP => (Outcome::Blocked, error.to_string()),
                Errno::NAMETOOLONG | Errno::INVAL | Errno::ILSEQ => {
                    (Outcome::BadName, error.to_string())
                }
                _ => (Outcome::Failed, error.to_string()),
            };
            run.ledger.miss(object, outcome, Some(reason))?;
        }
    }
    run.target.flush()?;
    Ok(published)
}

/// Hours may have passed since the plan found the name free. It may since have gone to someone's
/// file or, where names have no case, to another object.
fn rename(
    run: &Run,
    drafts: &File,
    Transfer { object, replaces, draft, .. }: &Transfer,
    (folder, name): (BorrowedFd, &str),
) -> Result<(), Errno> {
    if !(*replaces || run.request.force) {
        match rustix::fs::renameat_with(drafts, draft, folder, name, RenameFlags::NOREPLACE) {
            // NFS and Lustre do not know the flag.
            Err(Errno::EXIST | Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            renamed => return renamed,
        }
        match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) if FileType::from_raw_mode(stat.st_mode).is_dir() => return Err(Errno::ISDIR),
            // A file with the stamp is this very object, which another run has fetched too.
            Ok(stat) if !is_stamped(&stat, object) => return Err(Errno::EXIST),
            _ => {}
        }
    }
    rustix::fs::renameat(drafts, draft, folder, name)
}
