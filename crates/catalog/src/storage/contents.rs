//! The catalog's records of its sources and snapshots.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use dandori_inventory::{Format, Location, Report};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::{IndexPart, Retired, Segment, TableFile};
use super::{Catalog, Class, Error, Result, SNAPSHOTS};

/// The version of the catalog's JSON files, and of the `detail` columns that they describe.
/// Format 2 only added fields, so the same types read format 1.
const FORMAT_VERSION: u32 = 2;

/// All that a catalog holds, as of one commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    /// In order of name. Each has a snapshot.
    pub sources: Vec<Source>,
    /// In order of name.
    #[serde(default)]
    pub pins: Vec<Pin>,
    /// What users have told the catalog, by kind. See [`Self::document`].
    #[serde(default)]
    pub documents: BTreeMap<String, serde_json::Value>,
    /// The name of the source that was made the default.
    pub(super) chosen_source: Option<String>,
    #[serde(default)]
    pub(super) retired: Vec<Retired>,
}

/// A bucket or folder that the catalog follows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// By default its bucket's name, or the location that is scanned.
    pub name: String,
    /// The bucket that it describes, unless it is a plain folder.
    pub bucket: Option<String>,
    /// The inventory configuration whose reports it follows, or the id of its live table.
    pub configuration: Option<String>,
    /// Where a refresh looks for reports, a table's ARN or metadata file, or what a scan lists.
    pub location: String,
    /// How it is refreshed.
    pub kind: SourceKind,
    /// The role that it was given. See [`Contents::role`].
    pub(super) role: Option<Role>,
    /// Which folders are datasets.
    pub patterns: Vec<String>,
    /// How many of the newest snapshots keep their folder index.
    pub keep: usize,
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    #[serde(default)]
    pub(super) history: Vec<Segment>,
}

/// Where a source's rows come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    /// S3 Inventory reports.
    Report,
    /// Listing it.
    Scan,
    /// An S3 Metadata live inventory table.
    Table,
}

/// A source at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Names its files. It is never used again, even if the same report is refreshed anew.
    pub id: String,
    /// The name of its source.
    pub source: String,
    /// When the listing began.
    pub time: DateTime<Utc>,
    /// When the catalog read it.
    pub refreshed: DateTime<Utc>,
    /// Where its report's manifest is, or the id of its live table.
    pub manifest: String,
    /// Its report's format.
    pub format: Format,
    /// Whether the report gives sizes.
    pub has_sizes: bool,
    /// Whether the report gives storage classes.
    pub has_classes: bool,
    /// Whether the report lists old versions.
    pub has_versions: bool,
    /// Whether [`Catalog::objects`] yields its rows in order of key. Their order never changes.
    pub sorted: bool,
    /// The report's rows of any kind.
    pub rows: u64,
    /// Current objects.
    pub objects: u64,
    /// Their bytes, unless the report has no sizes.
    pub bytes: Option<u64>,
    /// Folders, the root among them.
    pub folders: u64,
    /// Datasets.
    pub datasets: u64,
    /// Whether its folder index is still kept. Its datasets always are.
    pub indexed: bool,
    pub(super) digest: String,
    pub(super) patterns: Vec<String>,
    pub(super) classes: Vec<Class>,
    pub(super) table_files: Vec<TableFile>,
}

/// The long lists of a snapshot, which are read only for questions about it.
#[derive(Serialize, Deserialize)]
pub(super) struct SnapshotFiles {
    pub report: Report,
    pub index: Vec<IndexPart>,
}

impl Source {
    /// Its newest snapshot.
    pub fn latest(&self) -> Option<&Snapshot> {
        self.snapshots.last()
    }
}

impl Snapshot {
    /// The storage classes, access tiers and states that occur in it.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    /// The patterns that picked its datasets.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

impl Contents {
    /// Contents that hold only `source`.
    pub fn of(source: Source) -> Self {
        Self { sources: vec![source], ..Self::default() }
    }

    /// The source of exactly this name.
    pub fn source(&self, name: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.name == name)
    }

    /// The document `name`, or its type's default if it was never written.
    pub fn document<T: Default + DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Some(stored) = self.documents.get(name) else { return Ok(T::default()) };
        T::deserialize(stored).map_err(|error| Error::stored(format!("document {name}"), error))
    }

    pub(super) fn source_mut(&mut self, name: &str) -> Option<&mut Source> {
        self.sources.iter_mut().find(|source| source.name == name)
    }

    /// Those of every source.
    pub(super) fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.sources.iter().flat_map(|source| &source.snapshots)
    }
}

impl Catalog {
    pub(super) fn files_of(&self, snapshot: &Snapshot) -> Result<Arc<SnapshotFiles>> {
        if !snapshot.indexed {
            return Err(Error::NotIndexed { time: snapshot.time });
        }
        if let Some(known) = self.known_files.get(&snapshot.id) {
            return Ok(known);
        }
        let mut files: SnapshotFiles = read_record(&self.files_record(&snapshot.id))?;
        // Files that the catalog wrote itself are wherever the catalog is now.
        let own_folder = format!("{SNAPSHOTS}/{}/", snapshot.id);
        for file in &mut files.report.files {
            if let Some(start) = file.location.rfind(&own_folder) {
                file.location = self.root.join(&file.location[start..]).to_string();
            }
        }
        let rows = files.report.files.len() + files.index.len();
        Ok(self.known_files.keep(snapshot.id.clone(), rows, files))
    }

    pub(super) fn files_record(&self, id: &str) -> Location {
        self.snapshot_folder(id).join("snapshot.json")
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

pub(super) fn write_record(location: &Location, record: &impl Serialize) -> Result<()> {
    Ok(location.put(encode_record(location, record)?)?)
}

pub(super) fn encode_record(location: &Location, record: &impl Serialize) -> Result<Bytes> {
    let text = serde_json::to_vec(&Versioned { version: FORMAT_VERSION, record });
    text.map(Bytes::from).map_err(|error| Error::stored(location, error))
}

pub(super) fn read_record<T: DeserializeOwned>(location: &Location) -> Result<T> {
    let unusable = |reason: String| Error::stored(format!("file {location}"), reason);
    let text = location.read()?;
    let Versioned::<&serde_json::value::RawValue> { version, record } =
        serde_json::from_slice(&text).map_err(|error| unusable(error.to_string()))?;
    if !(1..=FORMAT_VERSION).contains(&version) {
        return Err(unusable(format!(
            "it has format {version}, and this version of Dandori reads up to {FORMAT_VERSION}"
        )));
    }
    serde_json::from_str(record.get()).map_err(|error| unusable(error.to_string()))
}

/// The current objects of one folder in one snapshot, kept until the pin is removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// What users call it.
    pub name: String,
    /// The folder.
    pub prefix: String,
    /// Whether it has the objects' version ids.
    pub has_version_ids: bool,
    /// What its list of objects takes in the catalog.
    pub stored_bytes: u64,
    /// The source as it was, with one snapshot that holds only the pinned objects.
    pub source: Source,
}

/// Whether a source's data counts in the catalog's totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It counts.
    Original,
    /// It repeats another source, so questions cover it only when they name it.
    Copy,
}
