//! Objects and bytes, the two figures that are followed from snapshot to snapshot.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::memo::Memo;
use super::view::View;
use super::{Change, Result};
use crate::storage::{Folder, FolderIndex, Snapshot};

/// Up to this many folders, looking each one up beats reading them all.
const FEW: usize = 8;

/// How much a folder holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Measure {
    pub objects: u64,
    pub bytes: Option<u64>,
}

/// Measures by folder.
pub(super) type Measures = HashMap<String, Measure>;

/// The datasets of snapshots, by id, since every trend and check on a server goes over the same ones.
pub(super) type Past = Memo<String, Measures>;

impl Measure {
    pub fn of(folder: &Folder) -> Self {
        Self { objects: folder.totals.objects(), bytes: folder.totals.bytes() }
    }

    /// Of several together; the size is unknown if any is.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self { objects: 0, bytes: Some(0) }, |sum, part| Self {
            objects: sum.objects + part.objects,
            bytes: sum.bytes.zip(part.bytes).map(|(a, b)| a.saturating_add(b)),
        })
    }

    pub fn since(self, before: Self) -> Change {
        let bytes = self.bytes.zip(before.bytes).map(|(now, before)| minus(now, before));
        Change { objects: minus(self.objects, before.objects), bytes }
    }
}

impl View<'_> {
    /// The snapshot's datasets, by prefix.
    pub fn measures(&self, snapshot: &Snapshot) -> Result<Arc<Measures>> {
        if let Some(known) = self.service.past.get(&snapshot.id) {
            return Ok(known);
        }
        let datasets = self.catalog.datasets(snapshot)?.into_iter();
        let measures: Measures = datasets.map(|dataset| entry(dataset.folder)).collect();
        Ok(self.service.past.keep(snapshot.id.clone(), measures.len(), measures))
    }

    /// What these folders held: zero for one that did not exist, and `None` for one that was no
    /// dataset in a snapshot whose folder index is gone.
    pub fn measure(&self, snapshot: &Snapshot, paths: &[&str]) -> Result<Vec<Option<Measure>>> {
        let from_index_alone = snapshot.indexed && paths.len() <= FEW;
        let datasets = if from_index_alone { Arc::default() } else { self.measures(snapshot)? };
        let whole = Measure { objects: snapshot.objects, bytes: snapshot.bytes };
        let summary =
            |path: &str| if path.is_empty() { Some(whole) } else { datasets.get(path).copied() };

        let others = paths.iter().copied().filter(|path| summary(path).is_none()).collect_vec();
        let index = (snapshot.indexed && !others.is_empty()).then(|| self.catalog.index(snapshot));
        let folders = index.transpose()?.map(|index| look_up(&index, others)).transpose()?;
        let absent = Measure { objects: 0, bytes: snapshot.has_sizes.then_some(0) };
        let indexed = |path: &str| Some(folders.as_ref()?.get(path).copied().unwrap_or(absent));
        Ok(paths.iter().map(|path| summary(path).or_else(|| indexed(path))).collect())
    }
}

/// Those of the folders that exist. Many of one depth are found in one pass over it.
fn look_up(index: &FolderIndex, paths: Vec<&str>) -> Result<Measures> {
    let mut found = Measures::default();
    for (depth, mut paths) in paths.into_iter().into_group_map_by(|path| path.matches('/').count())
    {
        if paths.len() <= FEW {
            for path in paths {
                found.extend(index.get(path)?.map(entry));
            }
            continue;
        }
        paths.sort_unstable();
        for folder in index.level("", depth as u32) {
            let folder = folder?;
            match paths.binary_search(&&*folder.path) {
                Ok(_) => found.extend([entry(folder)]),
                Err(place) if place == paths.len() => break,
                Err(_) => {}
            }
        }
    }
    Ok(found)
}

fn entry(folder: Folder) -> (String, Measure) {
    let measure = Measure::of(&folder);
    (folder.path, measure)
}

/// `a - b`, held within what an `i64` can say.
pub(super) fn minus(a: u64, b: u64) -> i64 {
    a.checked_signed_diff(b).unwrap_or(if a > b { i64::MAX } else { i64::MIN })
}
