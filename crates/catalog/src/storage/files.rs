//! How the table of contents names the catalog's own files.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// A file of a snapshot's datasets. The Delta table gets a copy under the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TableFile {
    pub name: String,
    pub size: u64,
    pub rows: u64,
    /// False in format 1, where the Delta table had the only copy.
    #[serde(default)]
    pub is_own: bool,
}

/// A file with the datasets of several snapshots.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Segment {
    pub name: String,
    pub size: u64,
    pub points: u64,
    /// Their ids. A row is a run of (place in this list, [`super::Figures`]) in Postcard.
    pub snapshots: Vec<String>,
}

/// A file that the catalog has dropped, or a folder if it ends in a slash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Retired {
    /// Below the catalog's root.
    pub path: String,
    pub since: DateTime<Utc>,
}

/// One file of an index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct IndexPart {
    /// Relative to the snapshot's folder.
    pub name: String,
    pub size: u64,
    pub depth: u32,
    pub first: String,
    pub last: String,
    /// Whether it has the column of listings.
    #[serde(default)]
    pub listed: bool,
}
