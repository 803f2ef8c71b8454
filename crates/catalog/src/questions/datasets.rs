//! `datasets`: the table of datasets, searched, filtered, sorted and paged.

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::classes::Mix;
use super::history::{self, Point};
use super::measure::Measure;
use super::request::snapshot_request;
use super::spelling::tails;
use super::view::{Moment, Target, View, glob, is_glob, outermost, require, within};
use super::{
    Answer, Cell, Change, Move, Order, Question, Result, Service, Size, Table, Usage, When,
};

snapshot_request! {
    /// List datasets with their size, count, storage classes and change
    pub struct DatasetsRequest {
        /// Words that the name or prefix must contain, in any case, or a glob
        pub search: Option<String>,
        /// At least this large
        #[arg(long, value_name = "SIZE")]
        pub min_size: Option<Size>,
        /// At most this large
        #[arg(long, value_name = "SIZE")]
        pub max_size: Option<Size>,
        /// With at least this many objects
        #[arg(long, value_name = "N")]
        pub min_objects: Option<u64>,
        /// With at most this many objects
        #[arg(long, value_name = "N")]
        pub max_objects: Option<u64>,
        /// With objects in any of these storage classes; may be repeated, or a list with commas
        #[arg(long)]
        #[serde(deserialize_with = "super::request::one_or_many")]
        pub class: Vec<String>,
        /// Only those whose count, size or storage classes changed since the snapshot before
        #[arg(long)]
        pub changed: bool,
        /// The column to sort by [default: bytes]
        #[arg(long, value_name = "COLUMN")]
        pub sort: Option<DatasetColumn>,
        /// [default: asc for text, desc for numbers]
        #[arg(long)]
        pub order: Option<Order>,
        /// Skip this many
        #[arg(long, value_name = "N")]
        pub offset: Option<usize>,
        /// Show at most this many [default: all]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
        /// Add each dataset's totals in this many recent snapshots
        #[arg(long, value_name = "N")]
        pub trend: Option<usize>,
    }
}

/// What datasets can be sorted by.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum DatasetColumn {
    Name,
    Source,
    Prefix,
    Objects,
    #[default]
    #[value(alias = "size")]
    Bytes,
    /// The class that holds the most bytes
    Class,
    /// Bytes gained since the snapshot before
    Change,
    /// Objects gained since the snapshot before
    ObjectsChange,
    /// Bytes in old versions
    OldVersions,
}

/// A page of datasets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatasetsAnswer {
    /// With several sources, the oldest of their snapshots.
    pub snapshot: DateTime<Utc>,
    pub datasets: Vec<Dataset>,
    /// How many match, on all pages.
    pub matched: usize,
    /// The objects and bytes of all that match.
    pub objects: u64,
    pub bytes: Option<u64>,
    /// The sources that are left out because they are copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
}

/// One dataset in one snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Dataset {
    pub name: String,
    pub prefix: String,
    #[serde(flatten)]
    pub usage: Usage,
    pub source: String,
    pub snapshot: DateTime<Utc>,
    /// Since the source's snapshot before; null in its first.
    pub change: Option<Change>,
    /// The main move between storage classes; only when asked for what changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<Move>,
    /// Oldest first; only when asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trend: Vec<Point>,
}

impl Question for DatasetsRequest {
    const NAME: &'static str = "datasets";
    type Answer = DatasetsAnswer;

    fn answer(mut self, service: &Service) -> Result<DatasetsAnswer> {
        let view = View::open(service)?;
        self.class = view.classes(&self.class)?;
        let moments = view.moments(self.source.as_deref(), self.at)?;
        let mut datasets = Vec::new();
        for &moment in &moments {
            datasets.append(&mut self.matches(&view, moment)?);
        }
        let marks = outermost(datasets.iter().map(|it| (it.source.as_str(), it.prefix.as_str())));
        let outer = datasets.iter().zip(marks).filter_map(|(it, outer)| outer.then_some(&it.usage));
        let Measure { objects, bytes } =
            Measure::sum(outer.map(|it| Measure { objects: it.objects, bytes: it.bytes }));

        let matched = datasets.len();
        let column = self.sort.unwrap_or_default();
        let order = self.order.unwrap_or(column.natural_order());
        // Rows are large, so it is their places that are sorted.
        let keys = datasets.iter().map(|it| (column.key(it), &it.name)).collect_vec();
        let places = (0..matched).sorted_by(|&a, &b| {
            order.apply(keys[a].0.cmp(&keys[b].0)).then_with(|| keys[a].1.cmp(keys[b].1))
        });
        let mut rows = datasets.into_iter().map(Some).collect_vec();
        let datasets = places.filter_map(|place| rows[place].take());
        let page = datasets.skip(self.offset.unwrap_or(0));
        let mut datasets: Vec<_> = page.take(self.limit.unwrap_or(usize::MAX)).collect();
        if let Some(length) = self.trend {
            moments
                .iter()
                .try_for_each(|&moment| add_trends(&view, moment, length, &mut datasets))?;
        }
        let copies = if self.source.is_none() { view.copies() } else { Vec::new() };
        Ok(DatasetsAnswer {
            snapshot: view.oldest(&moments),
            datasets,
            matched,
            objects,
            bytes,
            copies,
        })
    }
}

impl DatasetsRequest {
    /// The snapshot's datasets that pass the search and the filters.
    fn matches(&self, view: &View, moment: Moment) -> Result<Vec<Dataset>> {
        let snapshot = moment.snapshot;
        require(snapshot.has_sizes || self.min_size.or(self.max_size).is_none(), snapshot, "Size")?;
        // Files on disk are known to be in no storage class.
        let knows_classes = snapshot.has_classes || moment.source.bucket.is_none();
        require(knows_classes || self.class.is_empty(), snapshot, "StorageClass")?;
        let search = self.search.as_deref().unwrap_or_default().trim().to_lowercase();
        // Names may hold brackets, so what looks like a glob is also tried as words.
        let glob = is_glob(&search).then(|| glob(&search, true).ok()).flatten();
        let read_ahead = || moment.earlier.last().map(|earlier| view.measures(earlier)).transpose();
        let (targets, earlier) = rayon::join(|| view.datasets(&[moment]), read_ahead);
        let mut targets = earlier.and(targets)?;
        targets.retain(|Target { name, folder, .. }| {
            search.split_whitespace().all(|word| folder.path.to_lowercase().contains(word))
                || glob.as_ref().is_some_and(|glob| tails(name).any(|tail| glob.is_match(tail)))
        });

        let paths: Vec<_> = targets.iter().map(|target| target.folder.path.as_str()).collect();
        let before = match moment.earlier.last() {
            Some(earlier) => view.measure(earlier, &paths)?,
            None => vec![None; paths.len()],
        };
        let mut mixes = HashMap::default();
        if let Some(earlier) = moment.earlier.last().filter(|_| self.changed) {
            let folders = view.catalog.datasets(earlier)?.into_iter().map(|it| it.folder);
            mixes.extend(folders.map(|folder| (folder.path, Mix::of(&folder.totals))));
        }
        let rows =
            targets.into_iter().zip(before).map(|(Target { name, folder, .. }, before)| Dataset {
                name,
                usage: Usage::of(&folder.totals, snapshot.has_sizes),
                source: moment.source.name.clone(),
                snapshot: snapshot.time,
                change: before.map(|before| Measure::of(&folder).since(before)),
                moved: mixes.get(&folder.path).and_then(|it| it.moved_to(&Mix::of(&folder.totals))),
                prefix: folder.path,
                trend: Vec::new(),
            });
        Ok(rows.filter(|dataset| self.admits(dataset)).collect())
    }

    fn admits(&self, Dataset { usage, change, moved, .. }: &Dataset) -> bool {
        let has_class = |class: &String| usage.storage_classes.contains_key(class);
        within(Size(usage.bytes.unwrap_or(0)), self.min_size, self.max_size)
            && within(usage.objects, self.min_objects, self.max_objects)
            && (self.class.is_empty() || self.class.iter().any(has_class))
            && (!self.changed
                || moved.is_some()
                || change.is_some_and(|it| it.objects != 0 || it.bytes.unwrap_or(0) != 0))
    }
}

fn add_trends(view: &View, moment: Moment, length: usize, page: &mut [Dataset]) -> Result<()> {
    let mut own: Vec<_> = page.iter_mut().filter(|it| it.source == moment.source.name).collect();
    let paths: Vec<_> = own.iter().map(|dataset| dataset.prefix.as_str()).collect();
    let end = moment.earlier.len() + 1;
    let recent = &moment.source.snapshots[end.saturating_sub(length)..end];
    let trends = history::points(view, recent, &paths)?;
    own.iter_mut().zip(trends).for_each(|(dataset, trend)| dataset.trend = trend);
    Ok(())
}

impl DatasetColumn {
    /// Text reads best from A, numbers from the largest.
    pub fn natural_order(self) -> Order {
        match self {
            Self::Name | Self::Source | Self::Prefix | Self::Class => Order::Asc,
            _ => Order::Desc,
        }
    }

    fn key(self, dataset: &Dataset) -> SortKey<'_> {
        let (Dataset { usage, .. }, change) = (dataset, dataset.change.unwrap_or_default());
        match self {
            Self::Name => SortKey::Text(&dataset.name),
            Self::Source => SortKey::Text(&dataset.source),
            Self::Prefix => SortKey::Text(&dataset.prefix),
            Self::Objects => SortKey::Amount(Some(usage.objects)),
            Self::Bytes => SortKey::Amount(usage.bytes),
            Self::Class => SortKey::Classes(usage.classes_by_size()),
            Self::Change => SortKey::Change(change.bytes.unwrap_or(0)),
            Self::ObjectsChange => SortKey::Change(change.objects),
            Self::OldVersions => SortKey::Amount(usage.old_version_bytes),
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortKey<'a> {
    Text(&'a str),
    Classes(Vec<&'a str>),
    Amount(Option<u64>),
    Change(i64),
}

impl Answer for DatasetsAnswer {
    fn table(&self) -> Table {
        let columns = [
            "source",
            "name",
            "prefix",
            "objects",
            "bytes",
            "objects_change",
            "bytes_change",
            "old_versions",
            "old_version_bytes",
            "delete_markers",
            "storage_classes",
            "snapshot",
            "moved",
        ];
        Table::of(columns, &self.datasets, |dataset| {
            let Dataset { usage, change, .. } = dataset;
            [
                Cell::text(&dataset.source),
                Cell::text(&dataset.name),
                Cell::text(&dataset.prefix),
                Cell::Count(usage.objects),
                Cell::maybe(usage.bytes, Cell::Bytes),
                Cell::maybe(change.map(|change| change.objects), Cell::CountChange),
                Cell::maybe(change.and_then(|change| change.bytes), Cell::BytesChange),
                Cell::Count(usage.old_versions),
                Cell::maybe(usage.old_version_bytes, Cell::Bytes),
                Cell::Count(usage.delete_markers),
                Cell::text(usage.classes_by_size().join(" ")),
                Cell::Time(dataset.snapshot),
                Cell::maybe(dataset.moved.as_ref(), Cell::text),
            ]
        })
    }
}
