//! Pins: the objects of one folder, copied out of a report so that they outlive it.
//!
//! A pin is a snapshot like any other, whose report the catalog wrote itself. So every question can
//! be asked of it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use dandori_inventory::{Batch, Columns, Format, ListWriter, Report};
use itertools::Itertools;

use super::contents::Pin;
use super::{Catalog, Contents, Error, Observer, Result, Selected, Snapshot, Source, sweep};

/// What a pin keeps of each object, as far as the report has it.
const COLUMNS: [&str; 7] = [
    "key",
    "version_id",
    "size",
    "last_modified_date",
    "e_tag",
    "storage_class",
    "intelligent_tiering_access_tier",
];

impl Contents {
    /// The pin of exactly this name.
    pub fn pin(&self, name: &str) -> Option<&Pin> {
        self.pins.iter().find(|pin| pin.name == name)
    }
}

impl Catalog {
    /// Pins the folder `prefix` of `snapshot` as `name`. Pinning the same again changes nothing, and
    /// the name of any other pin is refused.
    pub fn pin(
        &self,
        name: &str,
        (source, snapshot): (&Source, &Snapshot),
        prefix: &str,
        observer: &dyn Observer,
    ) -> Result<Pin> {
        let existing = |contents: &Contents| {
            let Some(pin) = contents.pin(name) else { return Ok(None) };
            let is_origin = |pinned: &Snapshot| {
                (&pinned.source, &pinned.digest) == (&snapshot.source, &snapshot.digest)
            };
            if pin.prefix == prefix && pin.source.snapshots.iter().all(is_origin) {
                return Ok(Some(pin.clone()));
            }
            Err(Error::Refused(format!(
                "a pin named {name:?} exists and holds something else: choose another name, or unpin it"
            )))
        };
        if let Some(pin) = existing(&*self.contents()?)? {
            return Ok(pin);
        }

        let (id, new) = self.with_new_id(|id| {
            let report = self.copy_objects(id, snapshot, prefix, observer)?;
            let has_version_ids = report.has_column("version_id");
            let stored_bytes = report.files.iter().map(|file| file.size).sum();
            let mut source = Source {
                patterns: snapshot.patterns.clone(),
                snapshots: Vec::new(),
                history: Vec::new(),
                ..source.clone()
            };
            source.snapshots = vec![self.build(id, &source, report, observer)?];
            let (name, prefix) = (name.to_owned(), prefix.to_owned());
            Ok((id.to_owned(), Pin { name, prefix, has_version_ids, stored_bytes, source }))
        })?;
        let kept = self.update(|contents| {
            sweep::check_in_time(&id)?;
            let earlier = existing(contents);
            if matches!(earlier, Ok(None)) {
                let place = contents.pins.partition_point(|pin| pin.name < new.name);
                contents.pins.insert(place, new.clone());
            }
            Ok(earlier.map(|earlier| earlier.unwrap_or_else(|| new.clone())))
        })?;
        if !kept.as_ref().is_ok_and(|kept| *kept == new) {
            self.discard(&id);
        }
        kept
    }

    /// Removes the pin `name`. Returns what upkeep could not do.
    pub fn unpin(&self, name: &str) -> Result<Vec<String>> {
        self.update(|contents| {
            contents.pins.retain(|pin| pin.name != name);
            Ok(())
        })?;
        Ok(self.upkeep())
    }

    /// Writes the current objects under `prefix` as the report of the new snapshot `id`.
    fn copy_objects(
        &self,
        id: &str,
        snapshot: &Snapshot,
        prefix: &str,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let origin = self.report(snapshot)?;
        let columns = COLUMNS.into_iter().filter(|name| origin.has_column(name)).collect_vec();
        let schema = list_schema(&columns);
        let prefixes = [prefix.to_owned()];
        let files =
            self.in_shares(snapshot, &prefixes, Columns::ALL, observer, |number, share| {
                let mut writer = self.list_writer(id, number, &schema);
                for selected in share {
                    let Selected { batch, wanted } = selected?;
                    let columns = schema.fields().iter().map(|field| batch.column(field));
                    let rows = RecordBatch::try_new(schema.clone(), columns.try_collect()?)
                        .and_then(|rows| filter_record_batch(&rows, &wanted.into()));
                    writer.write(&rows.map_err(|error| Error::stored("new pin", error))?)?;
                }
                Ok(writer.finish()?)
            })?;
        Ok(Report {
            manifest: String::new(),
            format: Format::Parquet,
            columns: columns.into_iter().map(String::from).collect(),
            files: files.concat(),
            ..origin
        })
    }

    /// The writer of one numbered share of the objects that the snapshot `id` keeps itself.
    pub(super) fn list_writer(&self, id: &str, number: usize, schema: &SchemaRef) -> ListWriter {
        let stem = self.snapshot_folder(id).join(&format!("objects/{number:05}"));
        ListWriter::new(stem, schema.clone())
    }
}

/// The fields of a report's rows that have these names.
pub(super) fn list_schema(columns: &[&str]) -> SchemaRef {
    let all = Batch::schema();
    let fields = columns.iter().filter_map(|name| all.fields().find(name));
    Arc::new(Schema::new(fields.map(|(_, field)| field.clone()).collect_vec()))
}
