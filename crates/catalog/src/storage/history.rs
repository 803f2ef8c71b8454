//! Datasets over time, in a few files however many snapshots there are.
//!
//! Each snapshot has its own file of datasets. A *segment* repeats the figures of many snapshots with
//! one row for each dataset, so that a dataset's past is a lookup. Segments of like size are merged,
//! so their number grows with the logarithm of the snapshots'.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringArray};
use dandori_inventory::KeyRange;
use itertools::Itertools;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use serde::{Deserialize, Serialize};

use super::datasets::PREFIX;
use super::files::Segment;
use super::index::{DETAIL, encode_parquet, read_details};
use super::sweep::new_id;
use super::{Catalog, Error, Folder, HISTORY, Result, Snapshot, Source};

/// So many snapshots that no segment covers make a new one.
const SNAPSHOTS_IN_A_NEW_SEGMENT: usize = 4;
/// A segment is built in memory, at about 20 bytes for each dataset and snapshot.
const MAX_POINTS: u64 = 1 << 20;
/// How many files are fetched together, which bounds what is held before it is needed.
const FILES_AT_ONCE: usize = 32;
const PAGE_BYTES: usize = 256 << 10;

/// A folder's main totals. The order of the fields is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    /// Current objects.
    pub objects: u64,
    /// Their bytes, unless the report has no sizes.
    pub bytes: Option<u64>,
    /// Old versions.
    pub noncurrent_objects: u64,
    /// Their bytes, unless the report has no sizes.
    pub noncurrent_bytes: Option<u64>,
    /// Delete markers.
    pub delete_markers: u64,
    /// Current objects of no bytes, folder markers aside.
    pub empty_files: u64,
    /// Folders at any depth below it.
    pub folders: u64,
}

/// One dataset in some snapshots.
#[derive(Clone, Debug)]
pub struct Series {
    /// The dataset's folder.
    pub prefix: String,
    /// Each snapshot's place among those that were asked about, and the figures in it.
    pub points: Vec<(usize, Figures)>,
}

/// A file to read for some of the snapshots that were asked about.
enum Part {
    /// With the place in the question of each of its snapshots.
    Segment(Segment, Arc<[Option<usize>]>),
    Snapshot(Box<Snapshot>, usize),
}

/// A dataset's prefix and its encoded points.
type Row = (String, Vec<u8>);

impl Figures {
    /// Those of `folder`.
    pub fn of(folder: &Folder) -> Self {
        let totals = &folder.totals;
        Self {
            objects: totals.objects(),
            bytes: totals.bytes(),
            noncurrent_objects: totals.noncurrent_objects(),
            noncurrent_bytes: totals.noncurrent_bytes(),
            delete_markers: totals.delete_markers(),
            empty_files: totals.empty_files(),
            folders: folder.folders,
        }
    }
}

impl Catalog {
    /// The datasets in `range` as `snapshots` of `source` had them, in no order. One dataset may
    /// come in several series.
    pub fn history(
        &self,
        source: &Source,
        snapshots: &[Snapshot],
        range: &KeyRange,
    ) -> impl Iterator<Item = Result<Series>> + Send + use<> {
        let (catalog, range) = (self.clone(), range.clone());
        let lots = parts(source, snapshots).into_iter().batching(move |parts| {
            let lot = parts.take(FILES_AT_ONCE).collect_vec();
            let read = |part: &Part| catalog.rows(part, &range).map(|rows| (rows, part.places()));
            (!lot.is_empty()).then(|| catalog.in_parallel(lot.iter(), read))
        });
        let series = lots.flatten_ok().map_ok(|(rows, places)| {
            rows.into_iter().map(move |row: Row| decode_series(row, &places))
        });
        series.flatten_ok().map(Result::flatten)
    }

    /// Puts the snapshots of `source` that no segment covers into one, if there are enough of them.
    pub(super) fn merge_history(&self, source: &Source) -> Result<()> {
        let loose = uncovered(source, &source.history);
        if loose.len() < SNAPSHOTS_IN_A_NEW_SEGMENT {
            return Ok(());
        }
        let mut segments = source.history.clone();
        let mut points: u64 = loose.iter().map(|snapshot| snapshot.datasets).sum();
        while let Some(merged) =
            segments.pop_if(|last| last.points < 2 * points && last.points + points <= MAX_POINTS)
        {
            points += merged.points;
        }
        let (kept, mut group, mut points) = (segments.len(), Vec::new(), 0);
        for snapshot in uncovered(source, &segments) {
            if !group.is_empty() && points + snapshot.datasets > MAX_POINTS {
                segments.push(self.write_segment(&std::mem::take(&mut group))?);
                points = 0;
            }
            points += snapshot.datasets;
            group.push(snapshot);
        }
        segments.push(self.write_segment(&group)?);

        let is_published = self.update(|contents| {
            let Some(current) = contents.source_mut(&source.name) else { return Ok(false) };
            if current.history == source.history {
                current.history.clone_from(&segments);
            }
            Ok(current.history.last() == segments.last())
        })?;
        // Another refresh merged first. Nobody has seen these files, so they can go at once.
        if !is_published {
            for segment in &segments[kept..] {
                self.root.join(HISTORY).join(&segment.name).delete()?;
            }
        }
        Ok(())
    }

    fn write_segment(&self, snapshots: &[&Snapshot]) -> Result<Segment> {
        let mut rows = BTreeMap::<String, Vec<u8>>::new();
        for lot in snapshots.iter().enumerate().collect_vec().chunks(FILES_AT_ONCE) {
            let read = |(place, snapshot): &(usize, &&Snapshot)| {
                self.snapshot_rows(snapshot, *place, &KeyRange::all())
            };
            for (prefix, point) in self.in_parallel(lot.iter(), read)?.into_iter().flatten() {
                rows.entry(prefix).or_default().extend(point);
            }
        }
        let columns: Vec<(&str, ArrayRef)> = vec![
            (PREFIX, Arc::new(StringArray::from_iter_values(rows.keys()))),
            (DETAIL, Arc::new(BinaryArray::from_iter_values(rows.values()))),
        ];
        // Rows are long, and the writer ends a page only between batches.
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_write_batch_size(4)
            .set_data_page_size_limit(PAGE_BYTES);
        let content = encode_parquet(columns, PREFIX, properties)?;
        let segment = Segment {
            name: format!("{}.parquet", new_id()),
            size: content.len() as u64,
            points: snapshots.iter().map(|snapshot| snapshot.datasets).sum(),
            snapshots: snapshots.iter().map(|snapshot| snapshot.id.clone()).collect(),
        };
        self.root.join(HISTORY).join(&segment.name).put(content)?;
        Ok(segment)
    }

    fn rows(&self, part: &Part, range: &KeyRange) -> Result<Vec<Row>> {
        match part {
            Part::Snapshot(snapshot, _) => self.snapshot_rows(snapshot, 0, range),
            Part::Segment(Segment { name, size, .. }, _) => {
                let files = vec![(self.root.join(HISTORY).join(name), *size)];
                let row = |prefix: &str, points: &[u8]| Ok((prefix.to_owned(), points.to_vec()));
                read_details(files, PREFIX, range.clone(), row).collect()
            }
        }
    }

    /// The rows that `snapshot` gives a segment in which it has this `place`.
    fn snapshot_rows(
        &self,
        snapshot: &Snapshot,
        place: usize,
        range: &KeyRange,
    ) -> Result<Vec<Row>> {
        let row = |folder: Result<Folder>| {
            let folder = folder?;
            let point = postcard::to_stdvec(&(place, Figures::of(&folder))).map_err(unusable)?;
            Ok((folder.path, point))
        };
        self.dataset_folders(snapshot, range).map(row).collect()
    }
}

impl Part {
    fn places(&self) -> Arc<[Option<usize>]> {
        match self {
            Self::Segment(_, places) => places.clone(),
            Self::Snapshot(_, place) => Arc::new([Some(*place)]),
        }
    }
}

/// The fewest files that hold the datasets of `snapshots`, each snapshot once.
fn parts(source: &Source, snapshots: &[Snapshot]) -> Vec<Part> {
    let mut left: HashMap<&str, usize> = snapshots.iter().map(|it| &*it.id).zip(0..).collect();
    let mut parts = Vec::new();
    for segment in &source.history {
        // For a single snapshot, its own file is the smaller.
        if segment.snapshots.iter().filter(|id| left.contains_key(id.as_str())).count() > 1 {
            let places = segment.snapshots.iter().map(|id| left.remove(id.as_str()));
            parts.push(Part::Segment(segment.clone(), places.collect()));
        }
    }
    let own_files = left.into_values().filter(|place| snapshots[*place].datasets > 0).sorted();
    parts.extend(own_files.map(|place| Part::Snapshot(snapshots[place].clone().into(), place)));
    parts
}

fn uncovered<'a>(source: &'a Source, segments: &[Segment]) -> Vec<&'a Snapshot> {
    let covered: HashSet<&String> = segments.iter().flat_map(|it| &it.snapshots).collect();
    source.snapshots.iter().filter(|it| it.datasets > 0 && !covered.contains(&it.id)).collect()
}

fn decode_series((prefix, encoded): Row, places: &[Option<usize>]) -> Result<Series> {
    let (mut points, mut rest) = (Vec::new(), &encoded[..]);
    while !rest.is_empty() {
        let ((in_file, figures), after): ((usize, Figures), _) =
            postcard::take_from_bytes(rest).map_err(unusable)?;
        let place = places.get(in_file).ok_or_else(|| unusable("it names an unknown snapshot"))?;
        points.extend(place.map(|place| (place, figures)));
        rest = after;
    }
    Ok(Series { prefix, points })
}

fn unusable(reason: impl std::fmt::Display) -> Error {
    Error::stored("history of a dataset", reason)
}
