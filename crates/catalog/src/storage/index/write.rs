use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, RecordBatch};
use bytes::Bytes;
use dandori_inventory::Location;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use super::{DETAIL, LISTING, PATH};
use crate::storage::files::IndexPart;
use crate::storage::rollup::Chunk;
use crate::storage::{Error, Result};

const DEPTH: &str = "depth";
/// A lookup decodes one page of paths and one of details.
const PAGE_ROWS: usize = 2048;

/// Writes `chunk` as the index's file of this `number`, under the snapshot's `folder`.
pub fn write_part(folder: &Location, number: usize, chunk: &Chunk) -> Result<IndexPart> {
    let rows = chunk.paths.len();
    let figures = Chunk::FIGURES
        .into_iter()
        .zip(&chunk.figures)
        .map(|(name, column)| (name, Arc::new(column.clone()) as ArrayRef));
    let mut columns: Vec<(&str, ArrayRef)> = vec![
        (PATH, Arc::new(chunk.paths.clone())),
        (DEPTH, Arc::new(Int32Array::from_value(chunk.depth as i32, rows))),
    ];
    columns.extend(figures);
    columns.push((DETAIL, Arc::new(chunk.details.clone())));
    columns.push((LISTING, Arc::new(chunk.listings.clone())));

    let name = format!("folders/part-{number:05}.parquet");
    // Neighbouring paths differ only at their ends and most figures are tiny, so these encodings
    // shrink them as much as a compressor would, in a fraction of the time.
    let mut properties =
        WriterProperties::builder().set_column_encoding(PATH.into(), Encoding::DELTA_BYTE_ARRAY);
    for name in Chunk::FIGURES.into_iter().chain([DEPTH]) {
        properties = properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    let content = encode_parquet(columns, PATH, properties)?;
    let size = content.len() as u64;
    folder.join(&name).put(content)?;
    let [first, last] = [0, rows - 1].map(|row| chunk.paths.value(row).to_owned());
    Ok(IndexPart { name, size, depth: chunk.depth, first, last, listed: true })
}

/// A Parquet file whose pages are indexed by the column `sorted`.
pub fn encode_parquet(
    columns: Vec<(&str, ArrayRef)>,
    sorted: &str,
    properties: WriterPropertiesBuilder,
) -> Result<Bytes> {
    let properties = properties
        .set_dictionary_enabled(false)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled(sorted.into(), EnabledStatistics::Page)
        .set_column_index_truncate_length(None);
    let encode = || {
        // Only sizes can be unknown.
        let columns =
            columns.into_iter().map(|(name, column)| (name, column, name.ends_with("bytes")));
        let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let content = Vec::with_capacity(batch.get_array_memory_size());
        let mut writer = ArrowWriter::try_new_with_options(content, batch.schema(), options)?;
        writer.write(&batch)?;
        writer.into_inner()
    };
    encode().map(Bytes::from).map_err(|error| Error::stored("new Parquet file", error))
}
