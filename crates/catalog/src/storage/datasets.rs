//! Datasets: the folders that a source's patterns match, kept for every snapshot.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Int64Array, ListArray, StringArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::filter;
use arrow::datatypes::Field;
use arrow::error::ArrowError;
use dandori_inventory::{KeyRange, Location, State};
use globset::{GlobBuilder, GlobSet};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use super::files::TableFile;
use super::index::{DETAIL, encode_parquet, read_folders};
use super::rollup::Chunk;
use super::summary::{Summary, depth_of, signed};
use super::{Catalog, Error, Folder, Folders, Result, Snapshot, TOTALS, Usage};

pub(super) const PREFIX: &str = "prefix";

/// A dataset in one snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dataset {
    /// Its folder's path without the last slash.
    pub name: String,
    /// Its folder.
    pub folder: Folder,
}

/// Globs over folders' paths, in which `*` stays within one name.
pub struct Patterns {
    globs: GlobSet,
    /// The depths at which they can match, if those are fixed.
    depths: Option<Vec<u32>>,
}

impl Patterns {
    /// Compiles a source's patterns.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let invalid = |error| Error::Refused(format!("invalid dataset pattern: {error}"));
        let names = patterns.iter().map(|pattern| name_of(pattern));
        let globs =
            names.clone().map(|name| GlobBuilder::new(name).literal_separator(true).build());
        let globs = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).map_err(invalid)?;
        let depth = |name: &str| {
            (!name.contains("**") && !name.contains('{')).then(|| depth_of(name.as_bytes()) + 1)
        };
        Ok(Self { globs, depths: names.map(depth).collect() })
    }

    /// Whether the folder `path` is a dataset if it exists.
    pub fn matches(&self, path: &str) -> bool {
        !path.is_empty() && self.globs.is_match(name_of(path))
    }

    /// Which of `chunk`'s folders are datasets, if any is.
    fn select(&self, chunk: &Chunk) -> Option<BooleanArray> {
        if chunk.depth == 0
            || self.depths.as_ref().is_some_and(|depths| !depths.contains(&chunk.depth))
        {
            return None;
        }
        Some(BooleanArray::from_unary(&chunk.paths, |path| self.matches(path)))
            .filter(|selected| selected.true_count() > 0)
    }
}

/// The name that a folder has as a dataset.
pub(crate) fn name_of(path: &str) -> &str {
    path.strip_suffix('/').unwrap_or(path)
}

impl Catalog {
    /// The datasets of `snapshot`, in order of prefix. They outlive its report and its folder index.
    pub fn datasets(&self, snapshot: &Snapshot) -> Result<Vec<Dataset>> {
        let mut folders: Vec<Folder> =
            self.dataset_folders(snapshot, &KeyRange::all()).collect::<Result<_>>()?;
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(folders
            .into_iter()
            .map(|folder| Dataset { name: name_of(&folder.path).to_owned(), folder })
            .collect())
    }

    /// The dataset whose folder is `path`, if `snapshot` has it.
    pub fn dataset(&self, snapshot: &Snapshot, path: &str) -> Result<Option<Folder>> {
        if !Patterns::new(&snapshot.patterns)?.matches(path) {
            return Ok(None);
        }
        let range = KeyRange::between(path.as_bytes(), path.as_bytes());
        self.dataset_folders(snapshot, &range).next().transpose()
    }

    /// The folders of the datasets in `range`, in no order.
    pub(super) fn dataset_folders(&self, snapshot: &Snapshot, range: &KeyRange) -> Folders {
        let files = snapshot.table_files.iter().map(|file| (self.table_file(file), file.size));
        read_folders(files.collect(), PREFIX, range.clone(), snapshot.classes.clone().into())
    }

    pub(super) fn table_file(&self, file: &TableFile) -> Location {
        let folder = if file.is_own { self.root.join(TOTALS) } else { self.table() };
        folder.join(&file.name)
    }

    /// Writes the datasets among `chunk`'s folders as a file for the table, if there are any.
    pub(super) fn write_datasets(
        &self,
        snapshot: &Snapshot,
        patterns: &Patterns,
        number: usize,
        chunk: &Chunk,
    ) -> Result<Option<TableFile>> {
        let Some(selected) = patterns.select(chunk) else { return Ok(None) };
        let folder = |row| {
            Summary::decode(chunk.details.value(row))?
                .into_folder(chunk.paths.value(row), &snapshot.classes)
        };
        let folders = selected.values().set_indices().map(folder).collect::<Result<Vec<_>>>()?;
        let columns = columns(snapshot, chunk, &selected, &folders)
            .map_err(|error| Error::stored("new rows of datasets", error))?;
        let content = encode_parquet(
            columns,
            PREFIX,
            WriterProperties::builder().set_compression(Compression::SNAPPY),
        )?;
        let name = format!("{}-{number:05}.parquet", snapshot.id);
        let (size, rows) = (content.len() as u64, folders.len() as u64);
        let file = TableFile { name, size, rows, is_own: true };
        self.table_file(&file).put(content)?;
        Ok(Some(file))
    }
}

/// The table's schema as Delta states it. It describes [`columns`].
pub(super) fn delta_schema() -> Value {
    let record = |fields: Vec<(&str, Value)>| {
        let field =
            |(name, kind)| json!({"name": name, "type": kind, "nullable": true, "metadata": {}});
        json!({"type": "struct", "fields": fields.into_iter().map(field).collect::<Vec<_>>()})
    };
    let (text, number) = (|name| (name, json!("string")), |name| (name, json!("long")));
    let usage = record(vec![
        text("storage_class"),
        text("access_tier"),
        text("state"),
        number("objects"),
        number("bytes"),
    ]);
    let mut fields =
        vec![text("source"), ("snapshot", json!("timestamp")), text("name"), text(PREFIX)];
    fields.extend(Chunk::FIGURES.map(number));
    fields.push((
        "storage_classes",
        json!({"type": "array", "elementType": usage, "containsNull": true}),
    ));
    fields.push((DETAIL, json!("binary")));
    record(fields)
}

fn columns(
    snapshot: &Snapshot,
    chunk: &Chunk,
    selected: &BooleanArray,
    folders: &[Folder],
) -> Result<Vec<(&'static str, ArrayRef)>, ArrowError> {
    let time =
        TimestampMicrosecondArray::from_value(snapshot.time.timestamp_micros(), folders.len());
    let mut columns: Vec<(&str, ArrayRef)> = vec![
        ("source", Arc::new(StringArray::new_repeated(&snapshot.source, folders.len()))),
        ("snapshot", Arc::new(time.with_timezone_utc())),
        (
            "name",
            Arc::new(StringArray::from_iter_values(
                folders.iter().map(|folder| name_of(&folder.path)),
            )),
        ),
        (PREFIX, filter(&chunk.paths, selected)?),
    ];
    for (name, figure) in Chunk::FIGURES.into_iter().zip(&chunk.figures) {
        columns.push((name, filter(figure, selected)?));
    }
    columns.push(("storage_classes", Arc::new(storage_classes(folders)?)));
    columns.push((DETAIL, filter(&chunk.details, selected)?));
    Ok(columns)
}

fn storage_classes(folders: &[Folder]) -> Result<ListArray, ArrowError> {
    let all = || folders.iter().flat_map(|folder| &folder.totals.usage);
    let text = |get: fn(&Usage) -> Option<&str>| -> ArrayRef {
        Arc::new(StringArray::from_iter(all().map(get)))
    };
    let number = |get: fn(&Usage) -> Option<u64>| -> ArrayRef {
        Arc::new(Int64Array::from_iter(all().map(|usage| get(usage).map(signed))))
    };
    let fields = [
        ("storage_class", text(|usage| usage.class.name.as_deref())),
        ("access_tier", text(|usage| usage.class.tier.as_deref())),
        ("state", text(|usage| Some(state_name(usage.class.state)))),
        ("objects", number(|usage| Some(usage.counts.objects))),
        ("bytes", number(|usage| usage.counts.known_bytes())),
    ];
    let nullable =
        |name, values: &dyn Array| Arc::new(Field::new(name, values.data_type().clone(), true));
    let usage =
        StructArray::from(fields.map(|(name, values)| (nullable(name, &values), values)).to_vec());
    let offsets =
        OffsetBuffer::from_lengths(folders.iter().map(|folder| folder.totals.usage.len()));
    ListArray::try_new(nullable("element", &usage), offsets, Arc::new(usage), None)
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Current => "current",
        State::Noncurrent => "noncurrent",
        State::DeleteMarker => "delete_marker",
    }
}
