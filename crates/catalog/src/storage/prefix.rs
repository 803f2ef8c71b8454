//! The totals of any key prefix, in a snapshot or right now.

use dandori_inventory::{Batch, Columns, DataFile, Format, KeyRange, Report};
use parking_lot::Mutex;

use super::progress::Meter;
use super::summary::folder_of;
use super::{
    Catalog, Counts, Folder, FolderIndex, Objects, Observer, Result, Snapshot, Source, SourceKind,
    Stage, Totals, workers,
};

/// Going round a folder costs about as much as reading this many rows.
const WORTH_SKIPPING_ROWS: u64 = 50_000;

impl Catalog {
    /// The totals of the keys that start with `prefix`.
    ///
    /// Whole folders come from the index. If the prefix ends within a name, files whose names start
    /// so are read from the report, which must then still exist.
    pub fn totals(&self, snapshot: &Snapshot, prefix: &str) -> Result<Totals> {
        let index = self.index(snapshot)?;
        let (path, name) = prefix.split_at(folder_of(prefix.as_bytes()).len());
        let Some(folder) = index.get(path)? else { return Ok(Totals::default()) };
        if name.is_empty() {
            return Ok(folder.totals);
        }

        let mut totals = Totals::default();
        for child in index.children(prefix, None) {
            totals.add(&child?.totals);
        }
        let ranges = own_ranges(&index, &folder, prefix)?;
        if !ranges.is_empty() {
            let report = self.report(snapshot)?;
            let threads = workers::readers(&self.stores, &report);
            let passes = passes(&report, &ranges).into_iter();
            let sums = workers::map(threads, passes, |(file, range)| {
                self.sum_files(&report, &file, &range, path)
            })?;
            sums.iter().for_each(|sum| totals.add(sum));
        }
        Ok(totals)
    }

    /// Whether any key starts with `prefix`. Like [`Self::totals`], it may need the report.
    pub fn has_keys(&self, snapshot: &Snapshot, prefix: &str) -> Result<bool> {
        let folder = self.index(snapshot)?.children(prefix, None).next().transpose()?;
        Ok(folder.is_some() || self.totals(snapshot, prefix)?.rows() > 0)
    }

    /// Every version of the keys that lie directly in `folder`, in the order of [`Self::objects`].
    pub fn direct_objects(&self, snapshot: &Snapshot, folder: &str) -> Result<Objects> {
        let index = self.index(snapshot)?;
        let Some(found) = index.get(folder)? else { return Ok(Box::new(std::iter::empty())) };
        let (report, length) = (self.report(snapshot)?, folder.len());
        let passes = passes(&report, &own_ranges(&index, &found, folder)?);
        let is_direct = move |batch: &Batch, rows: &mut Vec<usize>| {
            rows.retain(|&row| folder_of(batch.keys.value(row)).len() == length);
        };
        Ok(self.sift(report, passes, Columns::ALL, is_direct))
    }

    /// Lists the keys of `source` that start with `prefix`, as they are now. A listing has only current objects.
    pub fn live(&self, source: &Source, prefix: &str, observer: &dyn Observer) -> Result<Totals> {
        self.list_live(source, prefix, observer, |_, _| {})
    }

    /// The same for a folder, with the number of folders at any depth below it. `visit` is shown
    /// each key and size.
    pub fn live_folder(
        &self,
        source: &Source,
        folder: &str,
        observer: &dyn Observer,
        mut visit: impl FnMut(&str, u64) + Send,
    ) -> Result<(Totals, u64)> {
        let mut below = std::collections::HashSet::<Box<str>>::new();
        let totals = self.list_live(source, folder, observer, |key, size| {
            visit(key, size);
            let parents = key.rmatch_indices('/').map(|(end, _)| &key[..=end]);
            for parent in parents.take_while(|parent| parent.len() > folder.len()) {
                if !below.insert(parent.into()) {
                    break;
                }
            }
        })?;
        Ok((totals, below.len() as u64))
    }

    fn list_live(
        &self,
        source: &Source,
        prefix: &str,
        observer: &dyn Observer,
        visit: impl FnMut(&str, u64) + Send,
    ) -> Result<Totals> {
        let listed = match (source.kind, &source.bucket) {
            (SourceKind::Report | SourceKind::Table, Some(bucket)) => {
                self.stores.object(bucket, "")
            }
            _ => self.stores.locate(&source.location)?,
        };
        let shared = Mutex::new((Totals::default(), visit));
        let meter = Meter::start(observer, Stage::Listing, None);
        listed.list_below(prefix, &|objects| {
            let (totals, visit) = &mut *shared.lock();
            meter.add(objects.len() as u64);
            for object in objects {
                visit(&object.key, object.size);
                totals.add_object(&object.into());
            }
            Ok(())
        })?;
        Ok(shared.into_inner().0)
    }

    /// Sums the rows of `file` that are in `range` and directly in `folder`.
    fn sum_files(
        &self,
        report: &Report,
        file: &DataFile,
        range: &KeyRange,
        folder: &str,
    ) -> Result<Totals> {
        let mut totals = Totals::default();
        for batch in report.read(&self.stores, file, Columns::TOTALS, range)? {
            let batch = batch?;
            for (row, key) in batch.keys.iter().flatten().enumerate() {
                if range.contains(key) && folder_of(key).len() == folder.len() {
                    totals
                        .of_class(batch.class(row), batch.state(row))
                        .add(&Counts::of(batch.size(row), false));
                }
            }
        }
        Ok(totals)
    }
}

/// Ranges that hold the rows directly in `folder` that start with `prefix`, and as few others as is known.
fn own_ranges(index: &FolderIndex, folder: &Folder, prefix: &str) -> Result<Vec<KeyRange>> {
    if let Some(ranges) = &folder.own_keys {
        let wanted = KeyRange::prefix(prefix);
        return Ok(ranges
            .iter()
            .filter(|range| range.overlaps(&wanted))
            .map(|range| range.intersect(&wanted))
            .collect());
    }
    let (mut gaps, mut rest) = (Vec::new(), KeyRange::prefix(prefix));
    for child in index.children(prefix, None) {
        let child = child?;

        if child.totals.rows() >= WORTH_SKIPPING_ROWS {
            let KeyRange { start, end } = KeyRange::prefix(&child.path);
            gaps.push(KeyRange {
                start: std::mem::replace(&mut rest.start, end.unwrap_or_default()),
                end: Some(start),
            });
        }
    }
    gaps.push(rest);
    Ok(gaps)
}

/// How to read `ranges`: each on its own where a file can seek, or else all that a file has at once.
fn passes(report: &Report, ranges: &[KeyRange]) -> Vec<(DataFile, KeyRange)> {
    let mut passes = Vec::new();
    for file in report.files_in(&KeyRange::all()) {
        let touched = ranges
            .iter()
            .filter(|range| file.keys.as_ref().is_none_or(|keys| keys.overlaps(range)))
            .cloned();
        let pass = |range| (file.clone(), range);
        match report.format {
            Format::Parquet => passes.extend(touched.map(pass)),
            Format::Csv | Format::Orc => {
                passes.extend(touched.reduce(|all, range| all.cover(&range)).map(pass))
            }
        }
    }
    passes
}
