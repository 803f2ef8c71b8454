//! One thread's sums of the rows that lie directly in each folder.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::Array;
use dandori_inventory::{Batch, State};
use hashbrown::HashTable;

use super::backlog::{Backlog, GROUP_FILES, Group};
use super::classes::{BatchClasses, Classes};
use super::stencils::{Files, Stencils};
use super::stretches::{Cuts, Stretch};
use crate::storage::listing::{Listing, MAX_FILES};
use crate::storage::spill::{Run, RunWriter, Spill};
use crate::storage::summary::{ClassId, MAX_SPANS, Span, Summary, depth_of};
use crate::storage::{Counts, Error, Result};

/// S3's keys have at most 1,024 bytes, and Linux's paths 4,096.
const MAX_FOLDER_BYTES: usize = 4096;
/// Sorted rows never return to a finished folder, so their table may as well stay in the processor's cache.
const SORTED_TABLE_BYTES: usize = 512 << 10;
/// What this many shuffled rows need fits in the processor's cache.
const LOOKAHEAD: usize = 256;
const NO_CELL: u32 = u32::MAX;

/// Folders and their cells lie in flat arrays, so that a new folder allocates nothing.
pub(super) struct Table<'a> {
    paths: Vec<u8>,
    folders: Vec<Slot>,
    cells: Vec<Cell>,
    /// Each folder's number, beside its place in `paths` so that finding it reads no [`Slot`].
    lookup: HashTable<(u32, Range<u32>)>,
    hasher: foldhash::fast::RandomState,
    classes: BatchClasses<'a>,
    stencils: Stencils,
    backlog: Backlog,
    /// The files that were last taken from the backlog.
    group: Group,
    /// What the folders' open listings weigh.
    listing_bytes: usize,
    /// The encoded listings of folders that sorted rows have left.
    closed: Vec<u8>,
    max_bytes: usize,
    writer: RunWriter,
    runs: Vec<(u32, Run)>,
    /// For each depth, its latest run and that run's last path.
    run_ends: HashMap<u32, (usize, Vec<u8>)>,
    /// For each stretch of the current batch.
    stretch_folders: Vec<u32>,
    /// The sizes of a stretch that has several classes, while they are being counted.
    sizes_by_code: Vec<Vec<i64>>,
}

struct Slot {
    path: Range<u32>,
    depth: u32,
    first_cell: u32,
    spans: Vec<Span>,
    /// Empty while it is closed.
    listing: Listing,
    /// Its place in [`Table::closed`], or else empty.
    closed: Range<usize>,
}

/// The rows of one class in one folder.
struct Cell {
    class: ClassId,
    state: State,
    next: u32,
    counts: Counts,
}

impl Slot {
    #[inline]
    fn path<'a>(&self, paths: &'a [u8]) -> &'a [u8] {
        part(paths, &self.path)
    }

    /// Its listing, taken back from `closed` if it is there.
    fn open(&mut self, closed: &[u8]) -> Result<&mut Listing> {
        if !self.closed.is_empty() {
            self.listing = Listing::decode(&closed[std::mem::take(&mut self.closed)])?;
        }
        Ok(&mut self.listing)
    }
}

#[inline]
fn part<'a>(paths: &'a [u8], range: &Range<u32>) -> &'a [u8] {
    &paths[range.start as usize..range.end as usize]
}

impl<'a> Table<'a> {
    pub fn new(spill: &Arc<Spill>, classes: &'a Classes, max_bytes: usize) -> Self {
        let (paths, folders, cells, lookup, hasher, runs, run_ends, stretch_folders, sizes_by_code) =
            Default::default();
        let (classes, writer) = (BatchClasses::new(classes), spill.writer());
        Self {
            paths,
            folders,
            cells,
            lookup,
            hasher,
            classes,
            stencils: Stencils::default(),
            backlog: Backlog::default(),
            group: Group::default(),
            listing_bytes: 0,
            closed: Vec::new(),
            max_bytes,
            writer,
            runs,
            run_ends,
            stretch_folders,
            sizes_by_code,
        }
    }

    /// A folder is looked up once for each stretch, so sorted rows are seldom hashed.
    pub fn add(&mut self, batch: &Batch, cuts: &mut Cuts) -> Result<()> {
        self.stretch_folders.clear();
        let mut paths = Vec::with_capacity(LOOKAHEAD);
        for some in cuts.stretches.chunks(LOOKAHEAD) {
            for stretch in some {
                let path = &batch.keys.value(stretch.rows.start)[..stretch.folder];
                paths.push((path, self.hasher.hash_one(path)));
            }
            if !cuts.is_sorted {
                self.preload(&paths);
            }
            for (path, hash) in paths.drain(..) {
                let folder = self.folder(path, hash)?;
                self.stretch_folders.push(folder);
            }
        }
        self.classes.start(batch)?;
        if cuts.is_sorted {
            self.note_spans(batch, &cuts.stretches);
        } else {
            self.postpone(batch, &mut cuts.stretches)?;
        }
        self.count(batch, &cuts.stretches)?;
        self.list(batch, cuts)?;

        let max_bytes =
            if cuts.is_sorted { self.max_bytes.min(SORTED_TABLE_BYTES) } else { self.max_bytes };
        if self.weight() > max_bytes {
            self.clear_backlog()?;
            // With less room than this, files would not wait long enough to make groups.
            if self.weight() > max_bytes / 4 * 3 {
                self.spill()?;
            }
        }
        Ok(())
    }

    /// The runs, each with the depth of its folders.
    pub fn finish(mut self) -> Result<Vec<(u32, Run)>> {
        self.clear_backlog()?;
        self.spill()?;
        Ok(self.runs)
    }

    fn weight(&self) -> usize {
        self.paths.len()
            + size_of_val(&self.folders[..])
            + size_of_val(&self.cells[..])
            + self.listing_bytes
            + self.closed.len()
            + self.backlog.weight()
    }

    /// Moves the short stretches of current files from `stretches` to the backlog.
    fn postpone(&mut self, batch: &Batch, stretches: &mut Vec<Stretch>) -> Result<()> {
        let mut kept = 0;
        for index in 0..stretches.len() {
            if index % LOOKAHEAD == 0 {
                let end = stretches.len().min(index + LOOKAHEAD);
                self.backlog.preload(&self.stretch_folders[index..end]);
            }
            let (stretch, folder) = (&stretches[index], self.stretch_folders[index]);
            let is_current = |row| batch.state(row) == State::Current;
            if stretch.rows.len() >= GROUP_FILES
                || stretch.is_marker
                || batch.has_versions() && !stretch.rows.clone().all(is_current)
            {
                stretches.swap(kept, index);
                self.stretch_folders[kept] = folder;
                kept += 1;
                continue;
            }
            for row in stretch.rows.clone() {
                let (class, _) = self.classes.of_row(batch, row)?;
                let name = &batch.keys.value(row)[stretch.folder..];
                if self.backlog.push(folder, name, batch.size(row), class) {
                    self.catch_up(folder)?;
                }
            }
        }
        stretches.truncate(kept);
        Ok(())
    }

    fn clear_backlog(&mut self) -> Result<()> {
        for folder in 0..self.backlog.folders() {
            self.catch_up(folder)?;
        }
        self.backlog = Backlog::default();
        Ok(())
    }

    /// Counts and lists the files that wait in `folder`.
    #[inline(never)]
    fn catch_up(&mut self, folder: u32) -> Result<()> {
        let mut group = std::mem::take(&mut self.group);
        self.backlog.take(folder, &mut group);
        let mut start = 0;
        for alike in group.kinds.chunk_by(|a, b| a == b) {
            let ((class, is_sized), end) = (alike[0], start + alike.len());
            let counts = self.cell(folder, (class, State::Current));
            match is_sized {
                true => counts.add(&Counts::of_files(&group.sizes[start..end])),
                false => (start..end).for_each(|_| counts.add(&Counts::of(None, false))),
            }
            start = end;
        }
        if !group.sizes.is_empty() {
            let slot = &mut self.folders[folder as usize];
            self.listing_bytes -= slot.listing.weight();
            let files = Files {
                key: |file| group.key(file),
                sizes: &group.sizes,
                renumbered: &[false; GROUP_FILES],
                is_sorted: false,
            };
            self.stencils.list(slot.open(&self.closed)?, files, 0..group.sizes.len());
            self.listing_bytes += slot.listing.weight();
        }
        self.group = group;
        Ok(())
    }

    /// Notes the stretches that may lie among subfolders. Other folders' rows are all in one place anyway.
    fn note_spans(&mut self, batch: &Batch, stretches: &[Stretch]) {
        for (index, stretch) in stretches.iter().enumerate() {
            let (path, first) = batch.keys.value(stretch.rows.start).split_at(stretch.folder);
            let may_be_below = |neighbour: usize| {
                stretches.get(neighbour).is_none_or(|other| {
                    other.folder > path.len()
                        && batch.keys.value(other.rows.start).starts_with(path)
                })
            };
            let spans = &mut self.folders[self.stretch_folders[index] as usize].spans;
            if spans.len() < MAX_SPANS
                && (stretch.is_marker
                    || may_be_below(index.wrapping_sub(1))
                    || may_be_below(index + 1))
            {
                let last = batch.keys.value(stretch.rows.end - 1)[path.len()..].to_vec();
                spans.push(Span { first: first.to_vec(), last, rows: stretch.rows.len() as u64 });
            }
        }
    }

    /// Adds the current files to their folders' listings.
    fn list(&mut self, batch: &Batch, cuts: &Cuts) -> Result<()> {
        let sizes: Cow<[i64]> = match &batch.sizes {
            Some(sizes) if sizes.null_count() == 0 => sizes.values()[..].into(),
            _ => (0..batch.len()).map(|row| batch.size(row).unwrap_or(0) as i64).collect(),
        };
        let Cuts { stretches, renumbered, is_sorted } = cuts;
        for (index, stretch) in stretches.iter().enumerate() {
            let slot = &mut self.folders[self.stretch_folders[index] as usize];
            // Closed at once, a listing is still in the processor's cache, and the next one reuses its memory.
            let is_elsewhere = |next: &Stretch| {
                !batch.keys.value(next.rows.start).starts_with(slot.path(&self.paths))
            };
            let closes = *is_sorted && stretches.get(index + 1).is_some_and(is_elsewhere);
            let start = self.closed.len();
            let is_all = closes && slot.closed.is_empty() && slot.listing.is_empty();
            if is_all && stretch.rows.len() <= MAX_FILES {
                let file = |row| (&batch.keys.value(row)[stretch.folder..], sizes[row] as u64);
                let files = || current_files(batch, stretch).flatten().map(file);
                Listing::encode_few(files().count(), files(), &mut self.closed)?;
                slot.closed = start..self.closed.len();
                continue;
            }
            self.listing_bytes -= slot.listing.weight();
            for rows in current_files(batch, stretch) {
                let key = |row| (batch.keys.value(row), stretch.folder);
                let files = Files { key, sizes: &sizes, renumbered, is_sorted: *is_sorted };
                self.stencils.list(slot.open(&self.closed)?, files, rows);
            }
            if closes && !slot.listing.is_empty() {
                std::mem::take(&mut slot.listing).encode(&mut self.closed)?;
                slot.closed = start..self.closed.len();
            }
            self.listing_bytes += slot.listing.weight();
        }
        Ok(())
    }

    fn count(&mut self, batch: &Batch, stretches: &[Stretch]) -> Result<()> {
        let mut by_code = std::mem::take(&mut self.sizes_by_code);
        by_code.resize_with(by_code.len().max(self.classes.limit()), Vec::new);
        let known = batch.sizes.as_ref().filter(|sizes| sizes.null_count() == 0);
        let (sizes, mut first_rows) = (known.map(|sizes| &sizes.values()[..]), Vec::new());
        for (index, stretch) in stretches.iter().enumerate() {
            let (folder, rows) = (self.stretch_folders[index], stretch.rows.clone());
            if stretch.is_marker {
                let counts = Counts::of(batch.size(rows.start), true);
                self.add_counts(folder, batch, rows.start, &counts)?;
                continue;
            }
            let codes = &self.classes.codes[rows.clone()];
            let is_one_class = codes.iter().fold(0, |bits, code| bits | (code ^ codes[0])) == 0;
            if let Some(sizes) = sizes.filter(|_| is_one_class) {
                self.add_counts(folder, batch, rows.start, &Counts::of_files(&sizes[rows]))?;
                continue;
            }
            // Sorting the sizes by class first is quicker than adding each to ten sums in memory.
            for row in rows {
                let size = sizes.map_or_else(|| batch.size(row), |sizes| Some(sizes[row] as u64));
                let Some(size) = size else {
                    self.add_counts(folder, batch, row, &Counts::of(None, false))?;
                    continue;
                };
                let alike = &mut by_code[self.classes.codes[row] as usize];
                if alike.is_empty() {
                    first_rows.push(row);
                }
                alike.push(size as i64);
            }
            for row in first_rows.drain(..) {
                let alike = &mut by_code[self.classes.codes[row] as usize];
                self.add_counts(folder, batch, row, &Counts::of_files(alike))?;
                alike.clear();
            }
        }
        self.sizes_by_code = by_code;
        Ok(())
    }

    /// Adds to the cell in `folder` for the class of `row`.
    #[inline]
    fn add_counts(
        &mut self,
        folder: u32,
        batch: &Batch,
        row: usize,
        counts: &Counts,
    ) -> Result<()> {
        let class = self.classes.of_row(batch, row)?;
        self.cell(folder, class).add(counts);
        Ok(())
    }

    /// Brings into the processor's cache what finding these paths will read. In loops this short it
    /// waits for many loads at once, where each lookup would wait for its own in turn.
    fn preload(&self, paths: &[(&[u8], u64)]) {
        let mut places = [const { 0..0 }; LOOKAHEAD];
        for (place, (_, hash)) in places.iter_mut().zip(paths) {
            if let Some((_, range)) = self.lookup.find(*hash, |_| true) {
                *place = range.clone();
            }
        }
        let mut bits = 0;
        for Range { start, end } in places {
            for at in [start, start.midpoint(end), end.wrapping_sub(1)] {
                bits |= self.paths.get(at as usize).unwrap_or(&0);
            }
        }
        std::hint::black_box(bits);
    }

    #[inline]
    fn folder(&mut self, path: &[u8], hash: u64) -> Result<u32> {
        match self.lookup.find(hash, |(_, range)| part(&self.paths, range) == path) {
            Some((known, _)) => Ok(*known),
            None => self.new_folder(path, hash),
        }
    }

    fn new_folder(&mut self, path: &[u8], hash: u64) -> Result<u32> {
        if path.len() > MAX_FOLDER_BYTES {
            return Err(Error::Refused(format!(
                "the report has a folder whose path is over {MAX_FOLDER_BYTES} bytes long"
            )));
        }
        let (number, start) = (self.folders.len() as u32, self.paths.len() as u32);
        self.paths.extend_from_slice(path);
        let range = start..self.paths.len() as u32;
        let rehash = |(_, range): &(u32, _)| self.hasher.hash_one(part(&self.paths, range));
        self.lookup.insert_unique(hash, (number, range.clone()), rehash);
        self.folders.push(Slot {
            path: range,
            depth: depth_of(path),
            first_cell: NO_CELL,
            spans: Vec::new(),
            listing: Listing::default(),
            closed: 0..0,
        });
        Ok(number)
    }

    /// The sums in `folder` for a class.
    #[inline]
    fn cell(&mut self, folder: u32, (class, state): (ClassId, State)) -> &mut Counts {
        let first = &mut self.folders[folder as usize].first_cell;
        let mut index = *first;
        while let Some(cell) = self.cells.get(index as usize).filter(|cell| cell.class != class) {
            index = cell.next;
        }
        if index == NO_CELL {
            index = self.cells.len() as u32;
            self.cells.push(Cell {
                class,
                state,
                next: std::mem::replace(first, index),
                counts: Counts::default(),
            });
        }
        &mut self.cells[index as usize].counts
    }

    /// The backlog must be clear.
    fn spill(&mut self) -> Result<()> {
        // Sorted rows leave each depth in order, which the second sort then only has to confirm.
        self.folders.sort_by_key(|slot| slot.depth);
        let (mut summary, mut encoded) = (Summary::default(), Vec::new());
        for level in self.folders.chunk_by_mut(|a, b| a.depth == b.depth) {
            level.sort_by_key(|slot| slot.path(&self.paths));
            for slot in level.iter_mut() {
                summary.clear();
                summary.spans.clone_from(&slot.spans);
                let cell = |index: u32| self.cells.get(index as usize);
                for cell in std::iter::successors(cell(slot.first_cell), |last| cell(last.next)) {
                    summary.direct_rows += cell.counts.objects;
                    if cell.state == State::Current {
                        summary.direct_objects += cell.counts.objects;
                        summary.direct_bytes =
                            summary.direct_bytes.saturating_add(cell.counts.bytes);
                    }
                    summary.usage.push((cell.class, cell.counts));
                }
                summary.encode(&mut encoded)?;
                slot.listing.encode(&mut encoded)?;
                encoded.extend_from_slice(&self.closed[slot.closed.clone()]);
                self.writer.push(slot.path(&self.paths), &encoded)?;
            }
            // A merge needs memory for each run, so one that can go on from the last does.
            let (depth, run) = (level[0].depth, self.writer.finish()?);
            let place = match self.run_ends.get(&depth) {
                Some((place, end)) if end.as_slice() <= level[0].path(&self.paths) => *place,
                _ => {
                    self.runs.push((depth, Run::default()));
                    self.runs.len() - 1
                }
            };
            self.runs[place].1.append(run);
            self.run_ends.insert(depth, (place, level[level.len() - 1].path(&self.paths).to_vec()));
        }
        self.paths.clear();
        self.folders.clear();
        self.cells.clear();
        self.lookup.clear();
        self.listing_bytes = 0;
        self.closed.clear();
        Ok(())
    }
}

/// The rows of `stretch` without old versions and markers, in unbroken ranges.
fn current_files(batch: &Batch, stretch: &Stretch) -> impl Iterator<Item = Range<usize>> {
    let mut rest = if stretch.is_marker { 0..0 } else { stretch.rows.clone() };
    std::iter::from_fn(move || {
        if !batch.has_versions() {
            return Some(std::mem::take(&mut rest)).filter(|rows| !rows.is_empty());
        }
        let (is_current, end) = (|row: &usize| batch.state(*row) == State::Current, rest.end);
        let start = rest.find(is_current)?;
        Some(start..rest.find(|row| !is_current(row)).unwrap_or(end))
    })
}
