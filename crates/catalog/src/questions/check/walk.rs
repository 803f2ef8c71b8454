//! Goes through the folders below datasets, one depth at a time, for those that stand out.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::layouts::Layouts;
use super::siblings::Siblings;
use crate::questions::memo::Memo;
use crate::questions::view::last_part;
use crate::questions::{Result, Service};
use crate::storage::{Folder, FolderIndex, Snapshot};

/// Entering the index at one more place costs about as much as reading this many folders.
const FOLDERS_PER_SEEK: u64 = 1000;

/// A folder that stands out, and why.
#[derive(Clone)]
pub(in crate::questions) struct Odd {
    pub path: String,
    pub message: String,
}

/// What walks found, by snapshot, folder and the bits of the deviation that was allowed.
pub(in crate::questions) type Walks = Memo<(String, String, Option<u64>), Vec<Odd>>;

/// For each of `roots`, the odd folders below it, by depth and then path.
pub(super) fn odd_folders(
    service: &Service,
    snapshot: &Snapshot,
    roots: &[&Folder],
    max_deviation: Option<f64>,
) -> Result<Vec<Arc<Vec<Odd>>>> {
    let key =
        |root: &Folder| (snapshot.id.clone(), root.path.clone(), max_deviation.map(f64::to_bits));
    let mut found = roots.iter().map(|root| service.walks.get(&key(root))).collect_vec();
    let index = service.catalog.index(snapshot)?;
    let unknown = (0..roots.len()).filter(|&at| found[at].is_none());

    // Roots of one depth hold none of each other, so one pass can serve them all.
    let mut passes = Vec::new();
    for mut places in unknown.into_group_map_by(|&at| roots[at].depth).into_values() {
        places.sort_by_key(|&at| &roots[at].path);
        let wanted: u64 = places.iter().map(|&at| roots[at].folders + FOLDERS_PER_SEEK).sum();
        let at_once = if wanted > snapshot.folders { places.len() } else { 1 };
        passes.extend(places.chunks(at_once).map(<[_]>::to_vec));
    }
    let pass = |places: &Vec<usize>| {
        walk(&index, &places.iter().map(|&at| roots[at]).collect_vec(), max_deviation)
    };
    let walked: Vec<_> = passes.par_iter().map(pass).collect::<Result<_>>()?;
    for (at, odd) in passes.into_iter().flatten().zip(walked.into_iter().flatten()) {
        found[at] = Some(service.walks.keep(key(roots[at]), odd.len(), odd));
    }
    Ok(found.into_iter().map(Option::unwrap_or_default).collect())
}

/// The same for roots that are of one depth and in order.
fn walk(index: &FolderIndex, roots: &[&Folder], deviation: Option<f64>) -> Result<Vec<Vec<Odd>>> {
    let (Some(first), Some(last)) = (roots.first(), roots.last()) else { return Ok(Vec::new()) };
    let mut ends = first.path.rmatch_indices('/').map(|(end, _)| &first.path[..=end]);
    let common = ends.find(|it| last.path.starts_with(it)).unwrap_or_default();
    let root_of = |path: &str| {
        let at = roots.partition_point(|root| root.path.as_str() <= path).checked_sub(1)?;
        path.starts_with(&roots[at].path).then_some(at)
    };
    let mut found = vec![Vec::new(); roots.len()];
    for depth in first.depth + 1.. {
        let mut goes_on = false;
        index.level(common, depth).process_results(|folders| {
            for (root, folders) in &folders.chunk_by(|folder| root_of(&folder.path)) {
                let Some(root) = root else { continue };
                let folders = folders.inspect(|folder| goes_on |= folder.children > 0);
                let counts = folders.map(|folder| (folder.totals.objects(), folder.path));
                found[root].extend(judge(counts, deviation));
            }
        })?;
        if !goes_on {
            break;
        }
    }
    Ok(found)
}

/// Takes the counts and paths of one root's folders at one depth, in order.
pub(super) fn judge(
    folders: impl Iterator<Item = (u64, String)>,
    max_deviation: Option<f64>,
) -> Vec<Odd> {
    let (mut siblings, mut layouts) = (Siblings::new(max_deviation), Layouts::default());
    let mut folders = folders.peekable();
    while let Some((_, first)) = folders.peek() {
        let parent = first[..first.len().saturating_sub(name(first).len() + 1)].to_owned();
        let group = folders.peeking_take_while(|(_, path)| path.starts_with(&parent)).collect_vec();
        siblings.push(&group);
        // A folder that holds only old versions and delete markers is absent too.
        let present = group.iter().filter(|(objects, _)| *objects > 0);
        layouts.push(&parent, present.map(|(_, path)| name(path)));
    }
    let mut odd = siblings.finish();
    odd.extend(layouts.finish());
    odd.sort_by(|a, b| a.path.cmp(&b.path));
    odd
}

pub(super) fn name(path: &str) -> &str {
    last_part(path.strip_suffix('/').unwrap_or(path))
}

/// The letters that a name starts with.
pub(super) fn stem(name: &str) -> &str {
    name.split(|c: char| !c.is_alphabetic()).next().unwrap_or(name)
}
