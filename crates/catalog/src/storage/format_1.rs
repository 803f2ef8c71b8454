//! Catalogs of format 1, which are read as they are and migrated by their first change.
//!
//! Format 1 had no head. Each commit of the Delta table named a file in `contents/`, and the
//! table's own files were the only record of the datasets.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use arrow::error::ArrowError;
use dandori_inventory::Location;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use serde_json::Value;

use super::contents::{read_record, write_record};
use super::datasets::PREFIX;
use super::delta::Log;
use super::files::TableFile;
use super::index::encode_parquet;
use super::{Catalog, Contents, Error, Result, Snapshot};

impl Catalog {
    pub(super) fn read_format_1(&self) -> Result<Contents> {
        let files = self.contents_files()?;
        // There is more than one only if a refresh was killed as it committed.
        if files.len() > 1
            && let Some(committed) = self.committed_contents_file()?
        {
            return read_record(&committed);
        }
        let candidates = files.iter().map(read_record).collect::<Result<Vec<Contents>>>()?;
        let last_refresh = |contents: &Contents| contents.snapshots().map(|it| it.refreshed).max();
        Ok(candidates.into_iter().max_by_key(last_refresh).unwrap_or_default())
    }

    /// Copies the datasets' files out of the Delta table, where other programs may replace them.
    pub(super) fn take_over_table_files(&self, contents: &mut Contents) -> Result<()> {
        let snapshots = contents.sources.iter_mut().flat_map(|source| &mut source.snapshots);
        let vacuumed = self.in_parallel(snapshots, |snapshot| -> Result<_> {
            for file in snapshot.table_files.iter_mut().filter(|file| !file.is_own) {
                let content = match self.table_file(file).read() {
                    Err(error) if error.is_not_found() => return Ok(Some(snapshot)),
                    content => content?,
                };
                file.is_own = true;
                self.table_file(file).put(content)?;
            }
            Ok(None)
        })?;
        self.recover(vacuumed.into_iter().flatten().collect())
    }

    /// Finds the datasets of `snapshots` in the files that another program compacted theirs into.
    fn recover(&self, mut snapshots: Vec<&mut Snapshot>) -> Result<()> {
        if snapshots.is_empty() {
            return Ok(());
        }
        let mut compacted = Vec::new();
        for path in self.files_of_others()? {
            let file = self.table().join(&path);
            let rows = ParquetRecordBatchReaderBuilder::try_new(file.read()?)
                .and_then(|reader| Ok(reader.build()?.collect::<Result<Vec<_>, _>>()?));
            compacted.extend(rows.map_err(|error| Error::stored(format!("file {file}"), error))?);
        }
        for snapshot in &mut snapshots {
            let lost = |reason: &dyn Display| {
                Error::stored(format!("record of the datasets of {}", snapshot.time), reason)
            };
            let rows = rows_of(snapshot, &compacted).map_err(|error| lost(&error))?;
            let Some(rows) = rows.filter(|rows| rows.num_rows() as u64 == snapshot.datasets) else {
                return Err(lost(&"another program has removed it from the Delta table"));
            };
            let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str());
            let columns = names.zip(rows.columns().to_vec()).collect();
            let content = encode_parquet(columns, PREFIX, WriterProperties::builder())?;
            let (name, size) = (format!("{}-recovered.parquet", snapshot.id), content.len() as u64);
            let file = TableFile { name, size, rows: snapshot.datasets, is_own: true };
            self.table_file(&file).put(content)?;
            snapshot.table_files = vec![file];
        }
        Ok(())
    }

    /// Makes a release that knows only format 1 refuse the catalog, rather than answer from its past.
    pub(super) fn close_format_1(&self) -> Result<()> {
        self.contents_files()?.iter().try_for_each(|file| write_record(file, &"see head/"))
    }

    fn contents_files(&self) -> Result<Vec<Location>> {
        let folder = self.root.join("contents");
        let names = folder.names()?;
        Ok(names.iter().filter(|name| name.ends_with(".json")).map(|it| folder.join(it)).collect())
    }

    /// The file that the newest commit names, unless the log has been cleaned of all such commits.
    fn committed_contents_file(&self) -> Result<Option<Location>> {
        let log = Log::list(self.table())?;
        for &version in log.commits.iter().rev() {
            let names_contents = |action: &Value| {
                action["commitInfo"]["dandoriContents"].as_str()?.parse::<uuid::Uuid>().ok()
            };
            if let Some(id) = log.read_commit(version)?.iter().find_map(names_contents) {
                return Ok(Some(self.root.join(&format!("contents/{id}.json"))));
            }
        }
        Ok(None)
    }
}

/// The rows of the table that are about `snapshot`, if any batch has some.
fn rows_of(snapshot: &Snapshot, table: &[RecordBatch]) -> Result<Option<RecordBatch>, ArrowError> {
    let mut found = Vec::new();
    for rows in table {
        let column = |name| rows.schema_ref().index_of(name).map(|place| rows.column(place));
        let sources = cast(column("source")?, &DataType::Utf8)?;
        // Writers differ in the unit of time, and in how they spell UTC.
        let times = cast(column("snapshot")?, &DataType::Timestamp(TimeUnit::Microsecond, None))?;
        let times = times.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_utc();
        let is_its = |(source, time): (Option<&str>, Option<i64>)| {
            Some(source? == snapshot.source && time? == snapshot.time.timestamp_micros())
        };
        let wanted = sources.as_string::<i32>().iter().zip(&times).map(is_its).collect();
        let columns = rows.schema_ref().fields().iter().zip(rows.columns());
        let columns = columns.map(|(field, column)| match field.name().as_str() {
            "snapshot" => (field.name(), Arc::new(times.clone()) as ArrayRef, true),
            _ => (field.name(), column.clone(), true),
        });
        found.push(filter_record_batch(
            &RecordBatch::try_from_iter_with_nullable(columns)?,
            &wanted,
        )?);
    }
    found.retain(|rows| rows.num_rows() > 0);
    found.first().map(|first| concat_batches(first.schema_ref(), &found)).transpose()
}
