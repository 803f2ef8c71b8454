//! An object's text: decompressed, without a byte order mark, and with a bound on each record.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::rc::Rc;

use dandori_inventory::Gunzip;

/// The largest payload under any limits. A longer record is refused rather than held in memory.
const MAX_RECORD_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// The buffer reads on past a record's end.
const ALLOWANCE_BYTES: usize = MAX_RECORD_BYTES + BUFFER_BYTES;

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Text {
    pub reader: BufReader<Bounded>,
    pub record: Record,
}

/// How many more bytes may be read before the current record has to end.
#[derive(Clone)]
pub struct Record(Rc<Cell<usize>>);

pub struct Bounded {
    inner: Box<dyn Read>,
    record: Record,
}

impl Text {
    pub fn new(object: impl Read + 'static) -> io::Result<Self> {
        let (start, object) = peek(object, ZSTD.len())?;
        let plain: Box<dyn Read> = if start.starts_with(GZIP) {
            Box::new(Gunzip::new(BufReader::with_capacity(BUFFER_BYTES, object)))
        } else if start == ZSTD {
            Box::new(zstd::Decoder::new(object)?)
        } else {
            Box::new(object)
        };
        let (start, inner) = peek(plain, BYTE_ORDER_MARK.len())?;
        let record = Record(Rc::new(Cell::new(ALLOWANCE_BYTES)));
        let mut reader = BufReader::with_capacity(
            BUFFER_BYTES,
            Bounded { inner: Box::new(inner), record: record.clone() },
        );
        if start == BYTE_ORDER_MARK {
            reader.read_exact(&mut [0; BYTE_ORDER_MARK.len()])?;
        }
        Ok(Self { reader, record })
    }

    /// The lines that are not blank, each with its number.
    pub fn lines(self) -> impl Iterator<Item = (usize, io::Result<String>)> {
        let lines = (1..).zip(self.reader.lines()).inspect(move |_| self.record.end());
        lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()))
    }
}

impl Record {
    pub fn end(&self) {
        self.0.set(ALLOWANCE_BYTES);
    }

    /// Lifts the bound from the current record, which is passed over and not kept.
    pub fn exempt(&self) {
        self.0.set(usize::MAX);
    }
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.record.0.get();
        if left == 0 {
            return Err(io::Error::other(format!(
                "a record is over {} MiB",
                MAX_RECORD_BYTES >> 20
            )));
        }
        let count = self.inner.read(buffer)?;
        self.record.0.set(left.saturating_sub(count));
        Ok(count)
    }
}

/// The first bytes, and a reader that still has them.
fn peek(mut reader: impl Read, count: usize) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    reader.by_ref().take(count as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(reader)))
}
