//! A record: its format's number, a check, its payloads, and then its body.
//!
//! A small payload is in the record, once. A large one is in the store once for each execution,
//! and records name it by its digest, which is also its check.

use dandori_asl::Payload;
use minicbor::data::Type;
use minicbor::{Decoder, Encoder};
use serde::Deserialize;

use super::codec::{Encoding, Reader, Stored, Unknown, Writer, in_memory};
use crate::{Error, Result};

/// The format that is written. It changes only when numbered fields cannot express a change.
const FORMAT: u8 = 2;

/// Where the checked bytes begin: after the format's number and a CRC-32.
const CHECKED_FROM: usize = 5;

/// The SHA-256 of a payload's text.
pub(crate) type Digest = [u8; 32];

/// One of a record's payloads.
#[derive(Deserialize)]
enum Listed<'a> {
    Inline(&'a str),
    Apart(Digest),
}

/// A record that has passed its check.
pub(crate) struct Record<'a> {
    encoding: Encoding,
    payloads: Vec<Listed<'a>>,
    body: &'a [u8],
}

impl<'a> Record<'a> {
    pub(crate) fn open(bytes: &'a [u8]) -> Result<Self> {
        match bytes {
            [1, rest @ ..] => {
                let (payloads, body) = postcard::take_from_bytes(rest).map_err(Error::damaged)?;
                Ok(Self { encoding: Encoding::Positional, payloads, body })
            }
            [FORMAT, a, b, c, d, rest @ ..] => {
                if crc32fast::hash(rest) != u32::from_le_bytes([*a, *b, *c, *d]) {
                    return Err(Error::damaged("it fails its check"));
                }
                let mut decoder = Decoder::new(rest);
                let payloads = read_payloads(&mut decoder).map_err(Error::damaged)?;
                Ok(Self { encoding: Encoding::Tagged, payloads, body: &rest[decoder.position()..] })
            }
            _ => Err(Error::damaged("its format is unknown")),
        }
    }

    /// The payloads that are stored apart from it.
    pub(crate) fn digests(&self) -> impl Iterator<Item = Digest> {
        self.payloads.iter().filter_map(|listed| match listed {
            Listed::Apart(digest) => Some(*digest),
            Listed::Inline(_) => None,
        })
    }

    /// The texts of the payloads that are in it.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.payloads.iter().filter_map(|listed| match listed {
            Listed::Inline(text) => Some(*text),
            Listed::Apart(_) => None,
        })
    }

    /// The value, and what a later release added to it. `find` gives the payloads that are apart.
    pub(crate) fn decode<T: Stored>(
        &self,
        find: impl Fn(&Digest) -> Result<Payload>,
    ) -> Result<(T, Unknown)> {
        let payloads = self.payloads.iter().map(|listed| match listed {
            Listed::Inline(text) => Ok(Payload::trusted(*text)),
            Listed::Apart(digest) => find(digest),
        });
        let mut reader = Reader::new(self.encoding, self.body, payloads.collect::<Result<_>>()?);
        Ok((T::read(&mut reader)?, reader.finish()?))
    }
}

fn read_payloads<'a>(from: &mut Decoder<'a>) -> Result<Vec<Listed<'a>>, minicbor::decode::Error> {
    let mut payloads = Vec::new();
    for _ in 0..from.array()?.unwrap_or(0) {
        payloads.push(match from.datatype()? {
            Type::String => Listed::Inline(from.str()?),
            _ => Listed::Apart(from.decode::<minicbor::bytes::ByteArray<32>>()?.into()),
        });
    }
    Ok(payloads)
}

/// Makes a record. `store_apart` says of each payload whether it has stored it elsewhere.
pub(crate) fn encode_with(
    value: &impl Stored,
    unknown: &Unknown,
    mut store_apart: impl FnMut(&Payload) -> bool,
) -> Vec<u8> {
    let mut writer = Writer::new(unknown);
    value.write(&mut writer);
    let (body, payloads) = writer.finish();

    let mut head = Encoder::new(Vec::with_capacity(body.len() + 256));
    head.writer_mut().resize(CHECKED_FROM, FORMAT);
    in_memory(head.array(payloads.len() as u64));
    for payload in &payloads {
        let is_apart = store_apart(payload);
        in_memory(if is_apart { head.bytes(payload.digest()) } else { head.str(payload.text()) });
    }
    let mut record = head.into_writer();
    record.extend(body);
    let check = crc32fast::hash(&record[CHECKED_FROM..]);
    record[1..CHECKED_FROM].copy_from_slice(&check.to_le_bytes());
    record
}

/// Makes a record that holds all its payloads.
pub(crate) fn encode(value: &impl Stored) -> Vec<u8> {
    encode_with(value, Unknown::NONE, |_| false)
}

/// Reads a record without its large payloads, which read as null.
pub(crate) fn skim<T: Stored>(record: &[u8]) -> Result<T> {
    Ok(Record::open(record)?.decode(|_| Ok(Payload::trusted("null")))?.0)
}

/// The size of the payloads in `value`.
pub(crate) fn payload_bytes(value: &impl Stored) -> usize {
    let mut writer = Writer::new(Unknown::NONE);
    value.write(&mut writer);
    writer.finish().1.iter().map(Payload::size).sum()
}
