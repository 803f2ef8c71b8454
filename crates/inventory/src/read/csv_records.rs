//! Finds the fields of CSV text where it was decompressed.
//!
//! A general CSV reader copies each byte through a state machine, which costs more than the gzip.
//! Reports use little of CSV, and most of their text is in fields that nobody asked for.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;

use wide::u8x32;

use super::Gunzip;
use crate::{Error, Result};
use dandori_storage::RangedFile;

/// How much text is held, and so the longest row. A key has at most 1,024 bytes.
const BUFFER_BYTES: usize = 256 << 10;
const WINDOW_BYTES: usize = u64::BITS as usize;

/// The rows of one file.
pub(super) struct Records {
    file: RangedFile,
    input: Box<dyn Read + Send>,
    width: usize,
    buffer: Box<[u8]>,
    /// The part of `buffer` that is yet to be split.
    unread: Range<usize>,
    at_end: bool,
    fields: Vec<Range<usize>>,
    rows: u64,
}

impl Records {
    /// Each row must have `width` fields.
    pub fn new(file: &RangedFile, is_gzip: bool, width: usize) -> Self {
        let stored = file.stream(0);
        let input: Box<dyn Read + Send> =
            if is_gzip { Box::new(Gunzip::new(stored)) } else { Box::new(stored) };
        let buffer = vec![0; BUFFER_BYTES].into();
        Self {
            file: file.clone(),
            input,
            width,
            buffer,
            unread: 0..0,
            at_end: false,
            fields: Vec::new(),
            rows: 0,
        }
    }

    /// Moves to the next row that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let start = self.unread.start;
            match split(&self.buffer[..self.unread.end], start, &mut self.fields) {
                Split::Row { next } => {
                    self.unread.start = next;
                    if self.buffer[start..next].trim_ascii_start().is_empty() {
                        continue;
                    }
                    self.rows += 1;
                    if self.fields.len() == self.width {
                        return Ok(true);
                    }
                    let found = self.fields.len();
                    return Err(self.fault(format!(
                        "has {found} fields, but the manifest names {}",
                        self.width
                    )));
                }
                Split::Partial if !self.at_end => self.refill()?,
                Split::Partial if self.unread.is_empty() => return Ok(false),
                Split::Partial | Split::Malformed => {
                    self.rows += 1;
                    return Err(self.fault("has a stray or missing quote mark"));
                }
            }
        }
    }

    /// A field of the current row, with any quote marks in it still doubled.
    #[inline]
    pub fn field(&self, index: usize) -> &[u8] {
        &self.buffer[self.fields[index].clone()]
    }

    /// The error for something wrong with the current row.
    pub fn fault(&mut self, problem: impl Display) -> Error {
        // Damaged gzip yields nonsense before its CRC fails, and the CRC is the better explanation.
        match std::io::copy(&mut self.input, &mut std::io::sink()) {
            Ok(_) => self.file.blame(format!("row {} {problem}", self.rows)),
            Err(error) => self.file.blame(error),
        }
    }

    fn refill(&mut self) -> Result<()> {
        let is_first = self.unread.end == 0;
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        if self.unread.end == BUFFER_BYTES {
            self.rows += 1;
            return Err(self.fault(format!("is longer than {} KiB", BUFFER_BYTES >> 10)));
        }
        let read = self
            .input
            .read(&mut self.buffer[self.unread.end..])
            .map_err(|error| self.file.blame(error))?;
        if read == 0 {
            // The last row need not end its line.
            self.at_end = true;
            self.buffer[self.unread.end] = b'\n';
        }
        self.unread.end += read.max(1);
        if is_first && self.buffer[..self.unread.end].starts_with("\u{feff}".as_bytes()) {
            self.unread.start = '\u{feff}'.len_utf8();
        }
        Ok(())
    }
}

/// Undoes the doubling of quote marks in a field.
pub(super) fn unescape(field: &[u8]) -> Cow<'_, str> {
    let text = str::from_utf8(field).map_or_else(|_| String::from_utf8_lossy(field), Cow::from);
    if field.contains(&b'"') { text.replace("\"\"", "\"").into() } else { text }
}

#[derive(Debug, PartialEq)]
enum Split {
    Row { next: usize },
    Partial,
    Malformed,
}

/// Finds the fields of the row that starts at `at`.
#[inline]
fn split(text: &[u8], mut at: usize, fields: &mut Vec<Range<usize>>) -> Split {
    fields.clear();
    let mut quotes = Quotes::at(text, at);
    loop {
        if text.get(at) == Some(&b'"') {
            let start = at + 1;
            // A second quote mark after the one found means that it was a doubled one.
            while text.get(at) == Some(&b'"') {
                let Some(closing) = quotes.first_from(at + 1) else { return Split::Partial };
                at = closing + 1;
            }
            fields.push(start..at - 1);
        } else {
            let Some(length) = memchr::memchr3(b',', b'\n', b'\r', &text[at..]) else {
                return Split::Partial;
            };
            fields.push(at..at + length);
            at += length;
        }
        match text.get(at) {
            Some(b',') => at += 1,
            // The second half of a CRLF is then a blank row.
            Some(b'\n' | b'\r') => return Split::Row { next: at + 1 },
            Some(_) => return Split::Malformed,
            None => return Split::Partial,
        }
    }
}

/// The quote marks in a window of text. Fields are too short for a call to `memchr` each.
struct Quotes<'a> {
    text: &'a [u8],
    start: usize,
    /// One bit for each byte from `start` on.
    marks: u64,
}

impl<'a> Quotes<'a> {
    #[inline(always)]
    fn at(text: &'a [u8], start: usize) -> Self {
        let rest = text.get(start..).unwrap_or_default();
        let marks = match rest.first_chunk::<WINDOW_BYTES>() {
            Some(window) => window.as_chunks().0.iter().rfold(0, |marks, &half| {
                marks << 32
                    | u64::from(u8x32::from_array(half).simd_eq(u8x32::splat(b'"')).to_bitmask())
            }),
            None => rest.iter().rfold(0, |marks, &byte| marks << 1 | u64::from(byte == b'"')),
        };
        Self { text, start, marks }
    }

    #[inline(always)]
    fn first_from(&mut self, mut from: usize) -> Option<usize> {
        while from < self.text.len() {
            let passed = from - self.start;
            if passed < WINDOW_BYTES && self.marks >> passed != 0 {
                return Some(from + (self.marks >> passed).trailing_zeros() as usize);
            }
            *self = Self::at(self.text, self.start + WINDOW_BYTES);
            from = from.max(self.start);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn splits_what_a_csv_writer_wrote(row in prop::collection::vec("[a,\"\n\ré ]{0,90}", 2..6), quote_all: bool) {
            let style = if quote_all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
            let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new());
            writer.write_record(&row).unwrap();
            let text = writer.into_inner().unwrap();

            let mut fields = Vec::new();
            for cut in 0..text.len() {
                prop_assert_eq!(split(&text[..cut], 0, &mut fields), Split::Partial);
            }
            prop_assert_eq!(split(&text, 0, &mut fields), Split::Row { next: text.len() });
            prop_assert_eq!(fields.into_iter().map(|field| unescape(&text[field])).collect::<Vec<_>>(), row);
        }
    }
}
