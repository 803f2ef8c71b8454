//! Feeds Arrow's decoders with pages.
//!
//! Left to itself, the library zeroes a new buffer for each Snappy page, which costs a fifth as
//! much as decompressing it. So it only checks the pages here, and they are decompressed into buffers that are used again.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Compression, Type};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::ParquetFile;
use super::snappy::{Block, NARROW, WIDE};
use dandori_storage::RangedFile;

/// Batches keep their pages alive, and a reader has about this many in use at once.
const BUFFERS: usize = 4;
/// Snappy cannot shrink anything further than this.
const MAX_RATIO: usize = 32;

/// Some row groups and columns of a file.
pub(super) struct Chunks<'a> {
    pub file: &'a ParquetFile,
    pub groups: Vec<usize>,
    /// The file's column for each one that is read.
    pub leaves: Vec<usize>,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.groups.iter().map(|&group| self.file.rows_in(group)).sum()
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        let (file, leaf) = (self.file.clone(), self.leaves[column]);
        Ok(Box::new(Readers(
            self.groups.clone().into_iter().map(move |group| open(&file, group, leaf)),
        )))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.groups.iter().map(|&group| self.file.footer.row_group(group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.footer
    }
}

struct Readers<I>(I);

impl<I: Iterator> Iterator for Readers<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

impl<I: Iterator<Item = Result<Box<dyn PageReader>>> + Send> PageIterator for Readers<I> {}

fn open(file: &ParquetFile, group: usize, leaf: usize) -> Result<Box<dyn PageReader>> {
    let reader = |chunk| {
        let locations = file.pages(group, leaf).map(<[_]>::to_vec);
        SerializedPageReader::new(
            Arc::new(file.content.clone()),
            chunk,
            file.rows_in(group),
            locations,
        )
    };
    let chunk = file.footer.row_group(group).column(leaf);
    if chunk.compression() != Compression::SNAPPY {
        return Ok(Box::new(reader(chunk)?));
    }
    let as_stored =
        chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
    let is_text = chunk.column_type() == Type::BYTE_ARRAY;
    Ok(Box::new(SnappyPages { stored: reader(&as_stored)?, is_text, buffers: Vec::new() }))
}

struct SnappyPages {
    stored: SerializedPageReader<RangedFile>,
    is_text: bool,
    buffers: Vec<Bytes>,
}

impl SnappyPages {
    /// Decompresses `page`, whose first `plain` bytes are stored as they are.
    fn decompress(&mut self, page: &[u8], plain: usize) -> Result<Bytes> {
        let malformed = || ParquetError::General("a page cannot be decompressed".into());
        let (levels, compressed) = page.split_at_checked(plain).ok_or_else(malformed)?;
        let block = Block::new(compressed).ok_or_else(malformed)?;
        let (length, room) = (plain + block.length, plain + block.room());
        if length / MAX_RATIO > page.len() {
            return Err(malformed());
        }
        let free = self.buffers.iter().rposition(Bytes::is_unique);
        let mut buffer =
            free.map(|place| BytesMut::from(self.buffers.remove(place))).unwrap_or_default();
        if buffer.len() < room {
            // Pages differ a little in length.
            buffer = BytesMut::zeroed(room + room / 8);
        }
        buffer[..plain].copy_from_slice(levels);
        let decompress =
            if self.is_text { Block::decompress::<WIDE> } else { Block::decompress::<NARROW> };
        decompress(&block, &mut buffer[plain..]).ok_or_else(malformed)?;
        let buffer = buffer.freeze();
        if self.buffers.len() == BUFFERS {
            self.buffers.remove(0);
        }
        self.buffers.push(buffer.clone());
        Ok(buffer.slice(..length))
    }
}

impl PageReader for SnappyPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.stored.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => {
                *buf = self.decompress(buf, 0)?
            }
            Some(Page::DataPageV2 {
                buf,
                is_compressed: true,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => {
                *buf = self.decompress(
                    buf,
                    *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
                )?;
            }
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.stored.at_record_boundary()
    }
}

impl Iterator for SnappyPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
