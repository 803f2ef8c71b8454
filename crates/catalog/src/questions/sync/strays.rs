//! Finds and removes what the folder holds and the dataset does not.
//!
//! The dataset's names are sorted on disk and walked in step with the folder, so memory does not
//! grow with either.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dandori_storage::{Folder, Node, NodeKind, RECORDS_FOLDER};
use itertools::Itertools;

use super::target::{Target, unreadable, unwritable};
use super::{Amount, Outcome, Run};
use crate::questions::Result;
use crate::storage::{Merge, Run as SortedRun, Spill};

const NAMES_AT_ONCE: usize = 200_000;

#[derive(Default)]
pub(super) struct Strays {
    pub files: Amount,
    /// Their names, each with its size.
    listed: Option<(Arc<Spill>, SortedRun)>,
    /// Folders that no key is in, the outer before the inner.
    folders: Vec<PathBuf>,
}

impl Strays {
    /// Objects that the request's filters leave out are still the dataset's, so their files stay.
    pub fn find(run: &Run) -> Result<Self> {
        let (mut strays, top) = (Self::default(), &run.target.path);
        if !top.exists() {
            return Ok(strays);
        }
        let (mut names, spill) = (sorted_names(run)?, Spill::new()?);
        let (mut listed, mut waiting) = (spill.writer(), descending(top, "")?);
        while let Some(node) = waiting.pop() {
            let key = node.key.as_bytes();
            while names.peek().is_some_and(|(name, _)| name < key) {
                names.advance()?;
            }
            let next = names.peek().map_or(&[][..], |(name, _)| name);
            if node.kind == NodeKind::Folder {
                run.go_on()?;
                if !next.starts_with(key) {
                    // Another sync's copy, which answers to its own dataset.
                    if node.path().join(RECORDS_FOLDER).exists() {
                        continue;
                    }
                    strays.folders.push(node.path());
                }
                waiting.extend(descending(&node.path(), &node.key)?);
            } else if next != key && run.is_in_shard(&node.key) {
                let size = node.path().symlink_metadata().map_or(0, |metadata| metadata.len());
                let path = node.path().into_os_string().into_encoded_bytes();
                listed.push(key, &[&size.to_ne_bytes(), &path[..]].concat())?;
                strays.files.add(size);
                if run.request.dry_run {
                    run.ledger.propose(Outcome::Remove, &node.key, size);
                }
            }
        }
        strays.listed = Some((spill, listed.finish()?));
        Ok(strays)
    }

    pub fn remove(&self, target: &Target) -> Result<Amount> {
        use std::os::unix::ffi::OsStrExt;

        let Some((spill, listed)) = &self.listed else { return Ok(Amount::default()) };
        let (mut files, mut removed) = (spill.merge([listed.clone()])?, Amount::default());
        while let Some((size, path)) = files.peek().and_then(|(_, value)| value.split_first_chunk())
        {
            let path = Path::new(std::ffi::OsStr::from_bytes(path));
            match std::fs::remove_file(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(unwritable(path, error));
                }
                _ => removed.add(u64::from_ne_bytes(*size)),
            }
            files.advance()?;
        }
        for folder in self.folders.iter().rev() {
            // It may still hold another shard's strays, and then goes with the last of them.
            let _not_empty = std::fs::remove_dir(folder);
        }
        if removed.objects > 0 {
            target.flush()?;
        }
        Ok(removed)
    }
}

/// The names of all shards, since a folder that is empty of this one's may hold theirs.
fn sorted_names(run: &Run) -> Result<Merge> {
    let objects = run.request.dataset().select(run.service, Some(&run.start))?.objects;
    let spill = Spill::new()?;
    let (mut writer, mut runs) = (spill.writer(), Vec::new());
    for chunk in &objects.map_ok(|object| run.name(&object).to_owned()).chunks(NAMES_AT_ONCE) {
        run.go_on()?;
        let mut names: Vec<String> = chunk.try_collect()?;
        names.sort_unstable();
        for name in names {
            writer.push(name.as_bytes(), &[])?;
        }
        runs.push(writer.finish()?);
    }
    Ok(spill.merge(runs)?)
}

/// What is in a folder, with the first in order at the end. Another shard may have removed it.
fn descending(path: &Path, base: &str) -> Result<Vec<Node>> {
    let mut nodes =
        match Folder::nodes(path, base).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            nodes => nodes.map_err(|error| unreadable(path, error))?,
        };
    nodes.sort_unstable_by(|a, b| b.key.cmp(&a.key));
    Ok(nodes)
}
