//! The four tables, and where their rows come from.

use std::sync::Arc;

use dandori_catalog::questions;
use dandori_catalog::questions::sql::Scope;
use dandori_catalog::storage::{self, Figures, Folder, Series, Snapshot, Source};
use dandori_inventory::KeyRange;
use datafusion::arrow::array::{
    ArrayRef, Int32Array, Int64Array, RecordBatch, TimestampMicrosecondArray,
};
use datafusion::arrow::error::ArrowError;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use itertools::Itertools;

use crate::columns::{SOURCE, failed, texts};
use crate::objects;
use crate::scan::{Batches, Piece, Planner, Table};

const ROWS_PER_BATCH: usize = 4096;

/// One of a folder's totals, or `None` when the report has no sizes.
type Figure = fn(&Figures) -> Option<u64>;

/// The columns that `folders` and `datasets` share with the files that other engines read.
pub const FIGURES: [(&str, Figure); 7] = [
    ("objects", |it| Some(it.objects)),
    ("bytes", |it| it.bytes),
    ("noncurrent_objects", |it| Some(it.noncurrent_objects)),
    ("noncurrent_bytes", |it| it.noncurrent_bytes),
    ("delete_markers", |it| Some(it.delete_markers)),
    ("empty_files", |it| Some(it.empty_files)),
    ("folders", |it| Some(it.folders)),
];

pub fn register(session: &SessionContext, scope: &Scope) -> Result<()> {
    let objects = objects::schema();
    let tables = [
        ("objects", objects.clone(), "key", objects::planner(scope.clone(), true)),
        ("versions", objects, "key", objects::planner(scope.clone(), false)),
        ("folders", folder_batch("", &[])?.schema(), "path", folders(scope.clone())),
        ("datasets", dataset_batch("", &[], &[])?.schema(), "prefix", datasets(scope.clone())),
    ];
    for (name, schema, key, planner) in tables {
        session.register_table(name, Arc::new(Table { schema, key, planner }))?;
    }
    Ok(())
}

fn folders(Scope { catalog, sources }: Scope) -> Planner {
    Box::new(move |range, _| {
        let piece = |(_, snapshot): &(_, Snapshot)| -> questions::Result<Piece> {
            let (index, source, prefix) =
                (catalog.index(snapshot)?, snapshot.source.clone(), common_prefix(range));
            Ok(Box::new(move || {
                let source = source.clone();
                Ok(in_batches(
                    index.below(&prefix),
                    |_| 1,
                    move |folders| folder_batch(&source, folders),
                ))
            }))
        };
        sources.iter().map(piece).collect()
    })
}

/// Like the Delta table, it holds every snapshot up to the chosen one.
fn datasets(Scope { catalog, sources }: Scope) -> Planner {
    Box::new(move |range, _| {
        let piece = |(source, chosen): &(Source, Snapshot)| -> Piece {
            let (catalog, source, range) = (catalog.clone(), source.clone(), range.clone());
            let count = source.snapshots.partition_point(|snapshot| snapshot.time <= chosen.time);
            Box::new(move || {
                let (name, snapshots) = (source.name.clone(), &source.snapshots[..count]);
                let times = snapshots.iter().map(|it| it.time.timestamp_micros()).collect_vec();
                let all = catalog.history(&source, snapshots, &range);
                let rows = |series: &Series| series.points.len();
                Ok(in_batches(all, rows, move |series| dataset_batch(&name, &times, series)))
            })
        };
        Ok(sources.iter().map(piece).collect())
    })
}

/// Makes batches of `items`, each of which gives a number of `rows`.
fn in_batches<T: 'static>(
    items: impl Iterator<Item = storage::Result<T>> + 'static,
    rows: fn(&T) -> usize,
    batch: impl Fn(&[T]) -> Result<RecordBatch, ArrowError> + 'static,
) -> Batches {
    Box::new(items.batching(move |items| {
        let (mut taken, mut count) = (Vec::new(), 0);
        while count < ROWS_PER_BATCH {
            match items.next() {
                Some(Ok(item)) => {
                    count += rows(&item);
                    taken.push(item);
                }
                Some(Err(error)) => return Some(Err(error.into())),
                None => break,
            }
        }
        (count > 0).then(|| batch(&taken).map_err(failed))
    }))
}

fn folder_batch(source: &str, folders: &[Folder]) -> Result<RecordBatch, ArrowError> {
    let depths =
        Int32Array::from_iter_values(folders.iter().map(|folder| folder.depth.cast_signed()));
    let own =
        [("path", texts(folders.iter().map(|folder| &*folder.path))), ("depth", Arc::new(depths))];
    with_figures(source, own, &folders.iter().map(Figures::of).collect_vec())
}

/// `times` are those of the snapshots that the series refer to, in microseconds.
fn dataset_batch(
    source: &str,
    times: &[i64],
    series: &[Series],
) -> Result<RecordBatch, ArrowError> {
    let points = series.iter().flat_map(|series| &series.points);
    let times = points.clone().map(|(snapshot, _)| times[*snapshot]).collect_vec();
    let times = TimestampMicrosecondArray::from(times).with_timezone_utc();
    let paths = series.iter().flat_map(|it| std::iter::repeat_n(&*it.prefix, it.points.len()));
    let names = paths.clone().map(|path| path.strip_suffix('/').unwrap_or(path));
    let own = [
        ("snapshot", Arc::new(times) as ArrayRef),
        ("name", texts(names)),
        ("prefix", texts(paths)),
    ];
    with_figures(source, own, &points.map(|(_, figures)| *figures).collect_vec())
}

fn with_figures<const N: usize>(
    source: &str,
    own: [(&str, ArrayRef); N],
    rows: &[Figures],
) -> Result<RecordBatch, ArrowError> {
    let figures = FIGURES.map(|(name, figure)| {
        let values = rows.iter().map(|row| figure(row).and_then(|n| i64::try_from(n).ok()));
        (name, Arc::new(Int64Array::from_iter(values)) as ArrayRef)
    });
    with_source(&RecordBatch::try_from_iter(own.into_iter().chain(figures))?, source)
}

fn with_source(rows: &RecordBatch, source: &str) -> Result<RecordBatch, ArrowError> {
    let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str());
    let source = (SOURCE, texts(std::iter::repeat_n(source, rows.num_rows())));
    let columns = std::iter::once(source).chain(names.zip(rows.columns().to_vec()));
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
}

/// What every key in the range starts with.
fn common_prefix(range: &KeyRange) -> String {
    let shared =
        range.start.iter().zip(range.end.iter().flatten()).take_while(|(a, b)| a == b).count();
    range.start[..shared].utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned()
}
