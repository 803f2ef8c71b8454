//! A record: its format's number, a check, its payloads, and then its body.
//!
//! A small payload is in the record, once. A large one is in the store once for each execution,
//! and records name it by its digest, which is also its check. A large object that is in pieces is
//! listed piece by piece, so that the pieces which many payloads share are stored once too.

use dandori_asl::{MAX_DEPTH, Payload, Piece};
use minicbor::data::Type;
use minicbor::{Decoder, Encoder};
use serde::Deserialize;

use super::codec::{Encoding, Reader, Stored, Unknown, Writer, in_memory};
use crate::{Error, Result};

/// The format that is written. It changes only when numbered fields cannot express a change.
const FORMAT: u8 = 2;

/// Where the checked bytes begin: after the format's number and a CRC-32.
const CHECKED_FROM: usize = 5;

/// A record holds at most this much of one payload.
pub(crate) const INLINE_BYTES: usize = 2048;

/// The SHA-256 of a payload's text.
pub(crate) type Digest = [u8; 32];

/// One of a record's payloads.
#[derive(Deserialize)]
pub(super) enum Listed<'a> {
    Inline(&'a str),
    Apart(Digest),
    /// Format 1 has none.
    #[serde(skip)]
    Pieces {
        /// The list as it is stored, which is the same wherever this payload is named.
        stored: &'a [u8],
        pieces: Vec<(Option<&'a str>, Self)>,
    },
}

impl<'a> Listed<'a> {
    fn read(from: &mut Decoder<'a>, levels: usize) -> Result<Self, minicbor::decode::Error> {
        match from.datatype()? {
            Type::String => Ok(Self::Inline(from.str()?)),
            Type::Map if levels > 0 => {
                let (start, mut pieces) = (from.position(), Vec::new());
                for _ in 0..from.map()?.unwrap_or(0) {
                    pieces.push((from.decode()?, Self::read(from, levels - 1)?));
                }
                Ok(Self::Pieces { stored: &from.input()[start..from.position()], pieces })
            }
            _ => Ok(Self::Apart(from.decode::<minicbor::bytes::ByteArray<32>>()?.into())),
        }
    }

    /// Lists a payload. As much of it as there is `room` for goes into the record.
    fn write(
        to: &mut Encoder<Vec<u8>>,
        payload: &Payload,
        room: &mut usize,
        store_apart: &mut impl FnMut(&Payload),
    ) {
        if payload.size() <= *room {
            *room -= payload.size();
            in_memory(to.str(payload.text()));
        } else if let Some(pieces) = payload.pieces() {
            in_memory(to.map(pieces.len() as u64));
            for piece in pieces {
                in_memory(to.encode(piece.key.as_deref()));
                Self::write(to, &piece.payload, room, store_apart);
            }
        } else {
            store_apart(payload);
            in_memory(to.bytes(payload.digest()));
        }
    }

    fn add_digests(&self, digests: &mut Vec<Digest>) {
        match self {
            Self::Inline(_) => {}
            Self::Apart(digest) => digests.push(*digest),
            Self::Pieces { pieces, .. } => {
                pieces.iter().for_each(|(_, it)| it.add_digests(digests))
            }
        }
    }

    /// `find` gives the payloads that are apart.
    pub(super) fn payload(&self, find: &impl Fn(&Digest) -> Result<Payload>) -> Result<Payload> {
        match self {
            Self::Inline(text) => Ok(Payload::trusted(*text)),
            Self::Apart(digest) => find(digest),
            Self::Pieces { pieces, .. } => {
                let mut list = Vec::with_capacity(pieces.len());
                for (key, listed) in pieces {
                    list.push(Piece { key: key.map(Into::into), payload: listed.payload(find)? });
                }
                Ok(Payload::of_pieces(list))
            }
        }
    }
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
        let mut digests = Vec::new();
        self.payloads.iter().for_each(|listed| listed.add_digests(&mut digests));
        digests.into_iter()
    }

    /// The texts of the payloads that are in it.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.payloads.iter().filter_map(|listed| match listed {
            Listed::Inline(text) => Some(*text),
            Listed::Apart(_) | Listed::Pieces { .. } => None,
        })
    }

    pub(crate) fn has_pieces(&self) -> bool {
        self.payloads.iter().any(|listed| matches!(listed, Listed::Pieces { .. }))
    }

    pub(super) fn listed(&self) -> &[Listed<'a>] {
        &self.payloads
    }

    /// The value, and what a later release added to it. `find` gives the payloads that are apart.
    pub(crate) fn decode<T: Stored>(
        &self,
        find: impl Fn(&Digest) -> Result<Payload>,
    ) -> Result<(T, Unknown)> {
        self.decode_with(|listed| listed.payload(&find))
    }

    pub(super) fn decode_with<T: Stored>(
        &self,
        payload: impl Fn(&Listed<'_>) -> Result<Payload>,
    ) -> Result<(T, Unknown)> {
        let payloads = self.payloads.iter().map(payload).collect::<Result<_>>()?;
        let mut reader = Reader::new(self.encoding, self.body, payloads);
        Ok((T::read(&mut reader)?, reader.finish()?))
    }
}

fn read_payloads<'a>(from: &mut Decoder<'a>) -> Result<Vec<Listed<'a>>, minicbor::decode::Error> {
    (0..from.array()?.unwrap_or(0)).map(|_| Listed::read(from, MAX_DEPTH)).collect()
}

/// Makes a record that holds at most `room` bytes of each payload, and has the rest stored apart.
pub(super) fn encode_within(
    value: &impl Stored,
    unknown: &Unknown,
    room: usize,
    mut store_apart: impl FnMut(&Payload),
) -> Vec<u8> {
    let mut writer = Writer::new(unknown);
    value.write(&mut writer);
    let (body, payloads) = writer.finish();

    let inline: usize = payloads.iter().map(Payload::size).filter(|size| *size <= room).sum();
    let mut head = Encoder::new(Vec::with_capacity(body.len() + inline + 64));
    head.writer_mut().resize(CHECKED_FROM, FORMAT);
    in_memory(head.array(payloads.len() as u64));
    for payload in &payloads {
        Listed::write(&mut head, payload, &mut { room }, &mut store_apart);
    }
    let mut record = head.into_writer();
    record.extend(body);
    let check = crc32fast::hash(&record[CHECKED_FROM..]);
    record[1..CHECKED_FROM].copy_from_slice(&check.to_le_bytes());
    record
}

/// Works out the digests that storing a payload will need, to spare the thread that stores it.
pub(crate) fn hash_ahead(payload: &Payload) {
    if payload.size() > INLINE_BYTES {
        match payload.pieces() {
            Some(pieces) => pieces.iter().for_each(|piece| hash_ahead(&piece.payload)),
            None => _ = payload.digest(),
        }
    }
}

/// Makes a record that holds all its payloads, and the fields that a later release had added.
pub(crate) fn encode_with(value: &impl Stored, unknown: &Unknown) -> Vec<u8> {
    encode_within(value, unknown, usize::MAX, |_| {})
}

/// Makes a record that holds all its payloads.
pub(crate) fn encode(value: &impl Stored) -> Vec<u8> {
    encode_with(value, Unknown::NONE)
}

/// Reads a record without its large payloads, which read as null.
pub(crate) fn skim<T: Stored>(record: &[u8]) -> Result<T> {
    let inline = |listed: &Listed<'_>| {
        Ok(Payload::trusted(if let Listed::Inline(text) = listed { *text } else { "null" }))
    };
    Ok(Record::open(record)?.decode_with(inline)?.0)
}

/// The size of the payloads in `value`.
pub(crate) fn payload_bytes(value: &impl Stored) -> usize {
    let mut writer = Writer::new(Unknown::NONE);
    value.write(&mut writer);
    writer.finish().1.iter().map(Payload::size).sum()
}
