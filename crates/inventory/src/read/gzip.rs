//! Gzip files, which may be several streams one after another.

use std::io::{BufRead, Read, Result};

use sirocco::Format;
use sirocco::inflate::Reader;

/// Decompresses a gzip file, checking each member's CRC. Sirocco is quicker than zlib's ports.
pub struct Gunzip<R>(Option<Reader<R>>);

impl<R: BufRead> Gunzip<R> {
    /// Reads the whole of `stored`.
    pub fn new(stored: R) -> Self {
        Self(Some(Reader::new(Format::Gzip, stored)))
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(into)?;
            if read > 0 || into.is_empty() || member.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
            self.0 = self.0.take().map(|ended| Reader::new(Format::Gzip, ended.into_inner()));
        }
        Ok(0)
    }
}
