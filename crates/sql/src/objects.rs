//! The rows of `objects` and `versions`: a report's columns, and those that follow from the key.

use std::collections::HashSet;
use std::sync::Arc;

use dandori_catalog::questions;
use dandori_catalog::questions::sql::Scope;
use dandori_inventory::{Batch, Columns, KeyRange, State, extension, file_name};
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringViewBuilder};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use itertools::Itertools;

use crate::columns::{DATASET, SOURCE, failed, texts};
use crate::scan::{Piece, Planner};

const NAME: &str = "name";
const EXTENSION: &str = "extension";
const BUCKET: &str = "bucket";

/// What all rows of one snapshot share.
struct Origin {
    source: String,
    bucket: Option<String>,
    /// The names of its datasets, if the query wants them.
    datasets: HashSet<Vec<u8>>,
    drops_old_versions: bool,
}

pub fn schema() -> SchemaRef {
    let text = |name| Arc::new(Field::new(name, DataType::Utf8View, true));
    let reported = Batch::schema();
    let reported = reported.fields().iter().map(|it| Arc::new((**it).clone().with_nullable(true)));
    let fields = [text(SOURCE)].into_iter().chain(reported);
    Arc::new(Schema::new(fields.chain([DATASET, NAME, EXTENSION].map(text)).collect_vec()))
}

/// A piece for each of the report's files that the range touches.
pub fn planner(Scope { catalog, sources }: Scope, current_only: bool) -> Planner {
    Box::new(move |range: &KeyRange, wanted: &SchemaRef| {
        let wants = |name: &str| wanted.column_with_name(name).is_some();
        let columns = Columns::named(|name| match name {
            "key" => [name, DATASET, NAME, EXTENSION].into_iter().any(wants),
            BUCKET => false,
            _ => wants(name),
        });
        let mut pieces = Vec::<Piece>::new();
        for (source, snapshot) in &sources {
            let report = Arc::new(catalog.report(snapshot)?);
            let datasets = if wants(DATASET) { catalog.datasets(snapshot)? } else { Vec::new() };
            let origin = Arc::new(Origin {
                source: source.name.clone(),
                bucket: source.bucket.clone(),
                datasets: datasets.into_iter().map(|dataset| dataset.name.into_bytes()).collect(),
                drops_old_versions: current_only && snapshot.has_versions,
            });
            for file in report.files_in(range) {
                let (report, file, stores) =
                    (report.clone(), file.clone(), catalog.stores().clone());
                let (origin, range, wanted) = (origin.clone(), range.clone(), wanted.clone());
                pieces.push(Box::new(move || {
                    let batches = report.read(&stores, &file, columns, &range)?;
                    let (origin, wanted) = (origin.clone(), wanted.clone());
                    Ok(Box::new(batches.map(move |batch| origin.rows(&batch?, &wanted))))
                }));
            }
        }
        Ok(pieces)
    })
}

impl Origin {
    /// Only the wanted columns are built, since there is a row for each object.
    fn rows(&self, batch: &Batch, wanted: &SchemaRef) -> questions::Result<RecordBatch> {
        let repeated = |text| texts(std::iter::repeat_n(text, batch.len()));
        let columns =
            wanted.fields().iter().map(|field| match (field.name().as_str(), &self.bucket) {
                (SOURCE, _) => Ok(repeated(&self.source)),
                (BUCKET, Some(bucket)) => Ok(repeated(bucket)),
                (DATASET, _) => Ok(self.datasets_of(batch)),
                (NAME, _) => Ok(parts_of_keys(batch, false, |key| Some(file_name(key)))),
                (EXTENSION, _) => Ok(parts_of_keys(batch, true, extension)),
                _ => batch.column(field),
            });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.len()));
        let rows =
            RecordBatch::try_new_with_options(wanted.clone(), columns.try_collect()?, &options)
                .map_err(failed)?;
        if !self.drops_old_versions {
            return Ok(rows);
        }
        let is_current =
            BooleanBuffer::collect_bool(batch.len(), |row| batch.state(row) == State::Current);
        filter_record_batch(&rows, &is_current.into()).map_err(failed)
    }

    /// The innermost dataset that holds each key.
    fn datasets_of(&self, batch: &Batch) -> ArrayRef {
        // Neighbouring keys are mostly in one folder.
        let (mut last_folder, mut last_dataset): (&[u8], _) = (&[], None);
        parts_of_keys(batch, false, |key| {
            let folder = &key[..key.len() - file_name(key).len()];
            if folder != last_folder {
                let slashes = (0..folder.len()).rev().filter(|place| folder[*place] == b'/');
                let mut names = slashes.map(|slash| &folder[..slash]);
                (last_folder, last_dataset) =
                    (folder, names.find(|it| self.datasets.contains(*it)));
            }
            last_dataset
        })
    }
}

/// A column with the `part` of each key, in lower case if so asked.
fn parts_of_keys<'b>(
    batch: &'b Batch,
    in_lower_case: bool,
    mut part: impl FnMut(&'b [u8]) -> Option<&'b [u8]>,
) -> ArrayRef {
    let mut column = StringViewBuilder::with_capacity(batch.len());
    for key in batch.keys.bytes_iter() {
        let mut text = part(key).map(String::from_utf8_lossy);
        if let Some(text) = &mut text
            && in_lower_case
            && text.bytes().any(|byte| byte.is_ascii_uppercase())
        {
            text.to_mut().make_ascii_lowercase();
        }
        column.append_option(text);
    }
    Arc::new(column.finish())
}
