//! `history`: a dataset or folder, snapshot by snapshot.

use chrono::{DateTime, Utc};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::view::{View, as_folder};
use super::{Answer, Cell, Change, ErrorKind, Question, Result, Service, Table, When};
use crate::storage::Snapshot;

/// Show how a dataset or folder has grown
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryRequest {
    /// A dataset's name, a folder, or s3://bucket/folder [default: the whole source]
    #[arg(value_name = "DATASET|FOLDER")]
    pub prefix: Option<String>,
    /// The source to ask, when several are known
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Leave out snapshots before this date, time or age
    #[arg(long, value_name = "WHEN")]
    pub since: Option<When>,
}

/// Totals over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HistoryAnswer {
    /// The newest snapshot.
    pub snapshot: DateTime<Utc>,
    pub source: String,
    pub prefix: String,
    /// Oldest first.
    pub history: Vec<Point>,
}

/// Totals in one snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub snapshot: DateTime<Utc>,
    pub objects: u64,
    pub bytes: Option<u64>,
    /// Since the point before.
    pub change: Option<Change>,
}

impl Question for HistoryRequest {
    const NAME: &'static str = "history";
    type Answer = HistoryAnswer;

    fn answer(self, service: &Service) -> Result<HistoryAnswer> {
        let view = View::open(service)?;
        let moments = view.moments(self.source.as_deref(), None)?;
        let named = view.select(self.prefix.as_slice(), &moments, &view.datasets(&moments)?);
        // What has been deleted has a history too, under its full path.
        let (source, prefix) = match named.as_deref() {
            Ok([target]) => (target.moment.source, target.folder.path.clone()),
            Ok([_, _, ..]) => return Err(ErrorKind::Invalid.because("a history is of one dataset")),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error.kind().because(error));
            }
            _ => view.place(self.prefix.as_deref(), self.source.as_deref())?,
        };
        let prefix = as_folder(&prefix);

        let since = match self.since.map(|since| since.start(view.now)) {
            Some(Some(time)) => time,
            Some(None) => view.moment(source, self.since)?.snapshot.time,
            None => DateTime::<Utc>::MIN_UTC,
        };
        let first = source.snapshots.partition_point(|snapshot| snapshot.time < since);
        let history = points(&view, &source.snapshots[first..], &[&prefix])?.concat();
        if history.iter().all(|point| point.objects == 0) {
            named?;
        }
        let snapshot = view.moment(source, None)?.snapshot.time;
        Ok(HistoryAnswer { snapshot, source: source.name.clone(), prefix, history })
    }
}

/// For each folder, its totals in those of the snapshots that still have them.
pub(super) fn points(
    view: &View,
    snapshots: &[Snapshot],
    paths: &[&str],
) -> Result<Vec<Vec<Point>>> {
    let measured = snapshots.par_iter().map(|snapshot| view.measure(snapshot, paths));
    let measured = measured.collect::<Result<Vec<_>>>()?;
    let series = |at: usize| {
        let mut before = None;
        let points = snapshots.iter().zip(&measured).filter_map(|(snapshot, measures)| {
            let now = measures[at]?;
            let change = before.replace(now).map(|before| now.since(before));
            Some(Point { snapshot: snapshot.time, objects: now.objects, bytes: now.bytes, change })
        });
        points.collect()
    };
    Ok((0..paths.len()).map(series).collect())
}

impl Answer for HistoryAnswer {
    fn table(&self) -> Table {
        let columns = ["snapshot", "objects", "bytes", "objects_change", "bytes_change"];
        Table::of(columns, &self.history, |point| {
            [
                Cell::Time(point.snapshot),
                Cell::Count(point.objects),
                Cell::maybe(point.bytes, Cell::Bytes),
                Cell::maybe(point.change.map(|change| change.objects), Cell::CountChange),
                Cell::maybe(point.change.and_then(|change| change.bytes), Cell::BytesChange),
            ]
        })
    }
}
