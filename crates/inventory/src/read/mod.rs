//! A report's rows, checked as they are read.
//!
//! Every file's size is compared with the manifest. Its content is guarded by the gzip CRC or by
//! Parquet's page CRCs, and failing those by the manifest's MD5 or our own CRC.

mod batch;
mod csv;
mod csv_records;
mod gzip;
mod labels;
mod orc;
mod parquet;
mod text;

use std::io::BufRead;

use arrow::array::RecordBatch;
use md5::{Digest, Md5};

pub use self::batch::{Batch, Columns};
pub use self::gzip::Gunzip;
pub use self::labels::Labels;
pub use self::parquet::ParquetFile;
pub use self::text::TextBatch;
use crate::{DataFile, Error, Format, KeyRange, Report, Result, Stores};
use dandori_storage::RangedFile;

/// Small enough for a batch's columns to stay in the processor's cache.
const BATCH_ROWS: usize = 4096;

/// A data file's rows, some thousands at a time.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;
/// Rows as their file stores them.
pub type RecordBatches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;
/// Rows as text, some hundreds or thousands at a time.
pub type TextBatches = Box<dyn Iterator<Item = Result<TextBatch>> + Send>;

/// One of `of` shares of a file, which together hold each of its rows once.
/// A file that cannot be divided is all in its first share.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Which share, from 0.
    pub index: usize,
    /// How many shares there are.
    pub of: usize,
}

impl Part {
    /// The whole file.
    pub const WHOLE: Self = Self { index: 0, of: 1 };
}

impl Report {
    /// The rows of `file` whose keys are in `range`, and others that are stored near them.
    pub fn read(
        &self,
        stores: &Stores,
        file: &DataFile,
        columns: Columns,
        range: &KeyRange,
    ) -> Result<Batches> {
        self.read_part(stores, file, columns, range, Part::WHOLE)
    }

    /// Like [`Self::read`], for one share of the file.
    pub fn read_part(
        &self,
        stores: &Stores,
        file: &DataFile,
        columns: Columns,
        range: &KeyRange,
        part: Part,
    ) -> Result<Batches> {
        let mut names: Vec<&str> = columns.names().filter(|name| self.has_column(name)).collect();
        // Some column has to be read for the rows to be counted.
        if columns.without_keys && self.format == Format::Parquet && names.len() > 1 {
            names.retain(|name| *name != batch::KEY);
        }
        let content = open(stores, file)?;
        if self.format == Format::Csv && part.index == 0 {
            let records = csv_records(&content, file, self.columns.len())?;
            let mut reader = csv::Reader::new(records, &self.columns, &names);
            return Ok(Box::new(until_error(move || reader.next_batch().map_err(missing))));
        }
        let batches = self.record_batches(&content, file, &names, range, part).map_err(missing)?;
        Ok(Box::new(batches.map(move |batch| {
            Batch::from_arrow(&batch.map_err(missing)?).map_err(|reason| content.blame(reason))
        })))
    }

    /// The rows of `file` with every column, written as a CSV report writes them.
    /// A CSV report's keys stay encoded: see [`decode_key`](crate::decode_key).
    pub fn text_rows(&self, stores: &Stores, file: &DataFile) -> Result<TextBatches> {
        let content = open(stores, file)?;
        if self.format == Format::Csv {
            let width = self.columns.len();
            return Ok(text::from_csv(csv_records(&content, file, width)?, width));
        }
        let names: Vec<&str> = self.columns.iter().map(String::as_str).collect();
        let batches = self
            .record_batches(&content, file, &names, &KeyRange::all(), Part::WHOLE)
            .map_err(missing)?;
        Ok(text::from_batches(batches, content, self.columns.clone()))
    }

    fn record_batches(
        &self,
        content: &RangedFile,
        file: &DataFile,
        names: &[&str],
        range: &KeyRange,
        part: Part,
    ) -> Result<RecordBatches> {
        let parquet = (self.format == Format::Parquet)
            .then(|| ParquetFile::new(content.clone()))
            .transpose()?;
        if let Some(parquet) = &parquet
            && parquet.has_page_checksums()?
        {
            return parquet.read_part(names, "key", range, part);
        }
        if part.index > 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        check_sum(content, file)?;
        match parquet {
            Some(parquet) => parquet.read(names, "key", range),
            None => orc::read(content, names),
        }
    }
}

impl DataFile {
    /// Reads the whole file and compares it with the manifest's MD5.
    pub fn verify(&self, stores: &Stores) -> Result<()> {
        check_sum(&open(stores, self)?, self)
    }
}

fn open(stores: &Stores, file: &DataFile) -> Result<RangedFile> {
    let location = stores.locate(&file.location)?;
    if file.size == 0 {
        return Err(Error::damaged(location, "the manifest gives it a size of 0 bytes"));
    }
    RangedFile::open(&location, file.size).map_err(missing)
}

fn csv_records(
    content: &RangedFile,
    file: &DataFile,
    width: usize,
) -> Result<csv_records::Records> {
    let is_gzip = file.location.ends_with(".gz");
    if !is_gzip {
        check_sum(content, file)?;
    }
    Ok(csv_records::Records::new(content, is_gzip, width))
}

/// Reads the whole file, and compares it with whichever checksum is known.
fn check_sum(content: &RangedFile, file: &DataFile) -> Result<()> {
    if let Some(expected) = file.crc32 {
        let mut crc32 = crc32fast::Hasher::new();
        read_through(content, |bytes| crc32.update(bytes))?;
        if crc32.finalize() != expected {
            return Err(content.blame("its CRC is not the one that it was written with"));
        }
    }
    if let Some(expected) = &file.md5 {
        let mut md5 = Md5::new();
        read_through(content, |bytes| md5.update(bytes))?;
        let actual = hex::encode(md5.finalize());
        if !actual.eq_ignore_ascii_case(expected) {
            let reason = format!("its MD5 is {actual}, but the manifest says {expected}");
            return Err(content.blame(reason));
        }
    }
    Ok(())
}

fn read_through(content: &RangedFile, mut take: impl FnMut(&[u8])) -> Result<()> {
    let mut stream = content.stream(0);
    loop {
        let bytes = stream.fill_buf().map_err(|error| missing(content.blame(error)))?;
        if bytes.is_empty() {
            return Ok(());
        }
        take(bytes);
        let length = bytes.len();
        stream.consume(length);
    }
}

fn missing(error: Error) -> Error {
    match error {
        Error::NotFound { location } => Error::MissingFile { location },
        other => other,
    }
}

/// Calls `step` until it returns nothing or fails. Decoders cannot go on after an error.
fn until_error<T>(mut step: impl FnMut() -> Result<Option<T>>) -> impl Iterator<Item = Result<T>> {
    let mut failed = false;
    std::iter::from_fn(move || {
        let next = if failed { None } else { step().transpose() };
        failed = !matches!(next, Some(Ok(_)));
        next
    })
}

/// Runs a decoder. They assert what a sound file guarantees, so a panic in one is damage too.
fn decode<T, E: std::fmt::Display>(
    file: &RangedFile,
    step: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|error| file.blame(error)),
        Err(_) => Err(file.blame("its structure is inconsistent")),
    }
}
