//! `du`: the total under a prefix.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::measure::Measure;
use super::request::snapshot_request;
use super::view::View;
use super::{Answer, Cell, Change, Question, Result, Service, Table, Usage, When};
use crate::storage::{Snapshot, Totals};

snapshot_request! {
    /// Total the objects and bytes under a prefix
    pub struct DuRequest {
        /// A key prefix, or s3://bucket/prefix [default: everything]
        pub prefix: Option<String>,
        /// Also list the prefix now, and show the drift since the snapshot
        #[arg(long)]
        pub live: bool,
    }
}

/// The total of every key that starts with the prefix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DuAnswer {
    pub snapshot: DateTime<Utc>,
    pub prefix: String,
    #[serde(flatten)]
    pub usage: Usage,
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<Live>,
}

/// What a listing found just now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Live {
    pub objects: u64,
    pub bytes: u64,
    /// Since the snapshot.
    pub drift: Change,
}

impl Question for DuRequest {
    const NAME: &'static str = "du";
    type Answer = DuAnswer;

    fn answer(self, service: &Service) -> Result<DuAnswer> {
        let view = View::open(service)?;
        let (source, prefix) = view.place(self.prefix.as_deref(), self.source.as_deref())?;
        let snapshot = view.moment(source, self.at)?.snapshot;
        let totals = totals(&view, snapshot, &prefix)?;
        let listed = self.live.then(|| view.catalog.live(source, &prefix, &*service.observer));
        Ok(DuAnswer {
            snapshot: snapshot.time,
            usage: Usage::of(&totals, snapshot.has_sizes),
            source: source.name.clone(),
            live: listed.transpose()?.map(|listed| Live::of(&listed, &totals)),
            prefix,
        })
    }
}

/// A dataset's totals outlive the folder index.
fn totals(view: &View, snapshot: &Snapshot, prefix: &str) -> Result<Totals> {
    let datasets = if snapshot.indexed { Vec::new() } else { view.catalog.datasets(snapshot)? };
    match datasets.into_iter().find(|dataset| dataset.folder.path == prefix) {
        Some(dataset) => Ok(dataset.folder.totals),
        None => Ok(view.catalog.totals(snapshot, prefix)?),
    }
}

impl Live {
    pub(super) fn of(listed: &Totals, reported: &Totals) -> Self {
        let [now, then] =
            [listed, reported].map(|it| Measure { objects: it.objects(), bytes: it.bytes() });
        Self { objects: now.objects, bytes: now.bytes.unwrap_or(0), drift: now.since(then) }
    }
}

impl Answer for DuAnswer {
    fn table(&self) -> Table {
        let columns = [
            "source",
            "prefix",
            "objects",
            "bytes",
            "old_versions",
            "old_version_bytes",
            "delete_markers",
            "live_objects",
            "live_bytes",
            "snapshot",
        ];
        Table::of(columns, [self], |Self { usage, live, .. }| {
            [
                Cell::text(&self.source),
                Cell::text(&self.prefix),
                Cell::Count(usage.objects),
                Cell::maybe(usage.bytes, Cell::Bytes),
                Cell::Count(usage.old_versions),
                Cell::maybe(usage.old_version_bytes, Cell::Bytes),
                Cell::Count(usage.delete_markers),
                Cell::maybe(live.as_ref(), |live| Cell::Count(live.objects)),
                Cell::maybe(live.as_ref(), |live| Cell::Bytes(live.bytes)),
                Cell::Time(self.snapshot),
            ]
        })
    }
}
