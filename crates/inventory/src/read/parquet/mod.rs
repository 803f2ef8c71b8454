//! Parquet files, read by column and by range of a key.

mod pages;
mod snappy;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::arrow::{
    FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema,
};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::schema::types::{SchemaDescriptor, Type};

use self::pages::Chunks;
use super::batch::{CLASS, TIER};
use super::labels::labels_type;
use super::{BATCH_ROWS, Part, RecordBatches, decode, until_error};
use crate::{KeyRange, Location, Result};
use dandori_storage::RangedFile;

/// The end of a file is fetched in one request, which usually holds the footer and the page index.
const TAIL_BYTES: u64 = 128 << 10;
/// Fetching this much takes about as long as one more round trip to S3.
const SMALL_FILE_BYTES: u64 = 2 << 20;

/// A Parquet file whose footer has been read.
///
/// Text comes as `BinaryView`, which points into the decompressed pages and is not checked for UTF-8.
#[derive(Clone)]
pub struct ParquetFile {
    content: RangedFile,
    footer: Arc<ParquetMetaData>,
}

/// Rows of one row group, and the bounds of the key in them.
struct Stretch<'a> {
    group: usize,
    rows: Range<usize>,
    bounds: Option<(&'a [u8], &'a [u8])>,
}

impl ParquetFile {
    /// Opens a file that must have `size` bytes. A small one is fetched whole, in one request.
    pub fn open(location: &Location, size: u64) -> Result<Self> {
        let tail = if size <= SMALL_FILE_BYTES { size } else { TAIL_BYTES };
        Self::with_tail(RangedFile::open(location, size)?, tail)
    }

    pub(super) fn new(file: RangedFile) -> Result<Self> {
        Self::with_tail(file, TAIL_BYTES)
    }

    fn with_tail(file: RangedFile, tail: u64) -> Result<Self> {
        file.announce(std::iter::once(file.size().saturating_sub(tail)..file.size()));
        let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
        let footer = decode(&file, || reader.parse_and_finish(&file))?;
        if !is_sound(&footer, file.size()) {
            return Err(file.blame("its footer contradicts itself"));
        }
        Ok(Self { content: file, footer: Arc::new(footer) })
    }

    /// How many rows its footer says that it has.
    pub fn rows(&self) -> u64 {
        self.footer.file_metadata().num_rows().unsigned_abs()
    }

    /// Whether it has a column of single values with this name.
    pub fn has_column(&self, name: &str) -> bool {
        self.leaf(name).is_ok()
    }

    /// The columns `names` of the rows whose `key` is in `range`, and of others on the same pages.
    pub fn read(&self, names: &[&str], key: &str, range: &KeyRange) -> Result<RecordBatches> {
        self.read_part(names, key, range, Part::WHOLE)
    }

    pub(super) fn read_part(
        &self,
        names: &[&str],
        key: &str,
        range: &KeyRange,
        part: Part,
    ) -> Result<RecordBatches> {
        let leaves = names.iter().map(|name| self.leaf(name)).collect::<Result<Vec<_>>>()?;
        let mut stretches = self.stretches(self.leaf(key)?);
        let count = stretches.len();
        stretches.truncate(count * (part.index + 1) / part.of);
        stretches.drain(..count * part.index / part.of);
        stretches.retain(|stretch| {
            stretch.bounds.is_none_or(|(first, last)| range.touches(first, last))
        });

        let (mut groups, mut selectors) = (Vec::new(), Vec::new());
        let mut lanes = vec![Vec::new(); leaves.len()];
        for in_group in stretches.chunk_by(|a, b| a.group == b.group) {
            let group = in_group[0].group;
            let rows = in_group.iter().map(|stretch| stretch.rows.clone());
            let selection = RowSelection::from_consecutive_ranges(rows, self.rows_in(group));
            for (lane, &leaf) in lanes.iter_mut().zip(&leaves) {
                lane.extend(self.byte_ranges(group, leaf, &selection));
            }
            groups.push(group);
            selectors.extend(selection.iter().copied());
        }
        lanes.into_iter().for_each(|lane| self.content.announce(lane));

        let mut reader = decode(&self.content, || {
            let (levels, selection) = (self.levels(&leaves)?, Some(selectors.into()));
            ParquetRecordBatchReader::try_new_with_row_groups(
                &levels,
                &Chunks { file: self, groups, leaves },
                BATCH_ROWS,
                selection,
            )
        })?;
        let (file, mut rows_left) = (
            self.content.clone(),
            stretches.iter().map(|stretch| stretch.rows.len()).sum::<usize>(),
        );
        Ok(Box::new(until_error(move || {
            let batch = decode(&file, || reader.next().transpose())?;
            match &batch {
                Some(batch) => rows_left = rows_left.saturating_sub(batch.num_rows()),
                None if rows_left > 0 => {
                    return Err(file.blame("it has fewer rows than its footer says"));
                }
                None => {}
            }
            Ok(batch)
        })))
    }

    /// Whether the writer gave its pages CRCs, which the decoder checks but does not disclose.
    pub(super) fn has_page_checksums(&self) -> Result<bool> {
        let Some(column) =
            self.footer.row_groups().first().and_then(|group| group.columns().first())
        else {
            return Ok(false);
        };
        let start = column.byte_range().0;
        let header = decode(&self.content, || {
            self.content.read(start, 32.min(self.content.size() - start))
        })?;
        // A page's header starts with three integers, and the CRC is the fourth. In Thrift each is
        // a tag for "next field, 32 bits" and then a varint.
        const NEXT_INTEGER: u8 = 0x15;
        let mut bytes = header.iter();
        Ok((0..4).all(|_| bytes.next() == Some(&NEXT_INTEGER) && bytes.any(|byte| *byte < 0x80)))
    }

    /// How Arrow is to decode the columns `leaves`.
    fn levels(&self, leaves: &[usize]) -> Result<FieldLevels, ParquetError> {
        let schema_of = |columns| {
            Ok::<_, ParquetError>(SchemaDescriptor::new(Arc::new(
                Type::group_type_builder("rows").with_fields(columns).build()?,
            )))
        };
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        for &leaf in leaves {
            let stored = self.footer.file_metadata().schema_descr().column(leaf).self_type_ptr();
            let mut field: Field =
                parquet_to_arrow_schema(&schema_of(vec![stored.clone()])?, None)?.field(0).clone();
            let has_dictionaries = self
                .footer
                .row_groups()
                .iter()
                .all(|group| group.column(leaf).dictionary_page_offset().is_some());
            columns.push(match field.data_type() {
                DataType::Utf8 if has_dictionaries && [CLASS, TIER].contains(&stored.name()) => {
                    field.set_data_type(labels_type());
                    stored
                }
                DataType::Utf8 | DataType::Binary => {
                    field.set_data_type(DataType::BinaryView);
                    let bytes =
                        Type::primitive_type_builder(stored.name(), PhysicalType::BYTE_ARRAY);
                    Arc::new(bytes.with_repetition(stored.get_basic_info().repetition()).build()?)
                }
                _ => stored,
            });
            fields.push(field);
        }
        parquet_to_arrow_field_levels(
            &schema_of(columns)?,
            ProjectionMask::all(),
            Some(&Fields::from(fields)),
        )
    }

    fn rows_in(&self, group: usize) -> usize {
        self.footer.row_group(group).num_rows() as usize
    }

    fn leaf(&self, name: &str) -> Result<usize> {
        let found = self
            .footer
            .file_metadata()
            .schema_descr()
            .columns()
            .iter()
            .position(|column| column.path().parts() == [name]);
        found.ok_or_else(|| self.content.blame(format!("it has no column {name}")))
    }

    fn pages(&self, group: usize, leaf: usize) -> Option<&[PageLocation]> {
        let pages = self.footer.offset_index()?.get(group)?.get(leaf)?.page_locations();
        (!pages.is_empty()).then_some(pages)
    }

    /// The pages of a text column, or its row groups where pages are not indexed.
    fn stretches(&self, leaf: usize) -> Vec<Stretch<'_>> {
        let mut stretches = Vec::new();
        for (group, metadata) in self.footer.row_groups().iter().enumerate() {
            let statistics =
                metadata.column(leaf).statistics().filter(|stats| !stats.is_min_max_deprecated());
            let of_group =
                statistics.and_then(|stats| stats.min_bytes_opt().zip(stats.max_bytes_opt()));
            let Some(pages) = self.pages(group, leaf) else {
                stretches.push(Stretch { group, rows: 0..self.rows_in(group), bounds: of_group });
                continue;
            };
            let index =
                match self.footer.column_index().and_then(|index| index.get(group)?.get(leaf)) {
                    Some(ColumnIndexMetaData::BYTE_ARRAY(index))
                        if index.num_pages() == pages.len() as u64 =>
                    {
                        Some(index)
                    }
                    _ => None,
                };
            for (page, location) in pages.iter().enumerate() {
                let end = pages
                    .get(page + 1)
                    .map_or(self.rows_in(group), |next| next.first_row_index as usize);
                let bounds = index
                    .and_then(|index| index.min_value(page).zip(index.max_value(page)))
                    .or(of_group);
                stretches.push(Stretch {
                    group,
                    rows: location.first_row_index as usize..end,
                    bounds,
                });
            }
        }
        stretches
    }

    /// The bytes that reading `selection` takes from a column chunk.
    fn byte_ranges(&self, group: usize, leaf: usize, selection: &RowSelection) -> Vec<Range<u64>> {
        let (start, length) = self.footer.row_group(group).column(leaf).byte_range();
        match self.pages(group, leaf) {
            Some(pages) => {
                let dictionary = start..pages[0].offset as u64;
                std::iter::once(dictionary).chain(selection.scan_ranges(pages)).collect()
            }
            None => std::iter::once(start..start + length).collect(),
        }
    }
}

/// No checksum covers the footer, so what the reading depends on is checked for consistency.
fn is_sound(footer: &ParquetMetaData, size: u64) -> bool {
    let inside =
        |start: i64, length: i64| start >= 0 && length >= 0 && start as u64 + length as u64 <= size;
    let mut rows = 0;
    let mut is_sound = true;
    for (index, group) in footer.row_groups().iter().enumerate() {
        rows += i128::from(group.num_rows());
        is_sound &= group.num_rows() >= 0;
        for column in group.columns() {
            let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset());
            is_sound &= inside(start, column.compressed_size());
        }
        for column in
            footer.offset_index().and_then(|groups| groups.get(index)).into_iter().flatten()
        {
            let pages = column.page_locations();
            is_sound &= pages.first().is_none_or(|page| page.first_row_index == 0)
                && pages.last().is_none_or(|page| page.first_row_index <= group.num_rows())
                && pages.is_sorted_by_key(|page| page.first_row_index)
                && pages.iter().all(|page| inside(page.offset, page.compressed_page_size.into()));
        }
    }
    is_sound && rows == footer.file_metadata().num_rows().into()
}
