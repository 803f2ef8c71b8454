//! Reads one version of an object, however long that takes.

use std::ops::Range;

use bytes::{Buf, Bytes};
use chrono::{DateTime, Utc};
use http::{Method, StatusCode};
use tokio::sync::Semaphore;

use super::{classify, e_tag_in, modified_in, reading, with_checksum};
use crate::aws::{Tries, header};
use crate::download::join;
use crate::error::with_causes;
use crate::runtime::start;
use crate::{Checksum, Download, Error, Location, Result, Stream};

/// How much of an object is received while the bytes before it are being parsed.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;
/// A range up to this size is received in one piece, without waiting for its reader.
const SMALL_RANGE_BYTES: u64 = 4 << 20;

/// Bounds the connections of ranges that are fetched ahead, however many columns and files ask.
static RANGES_AT_ONCE: Semaphore = Semaphore::const_new(256);

/// S3 closes a connection that a slow reader leaves idle, so this one reconnects where it left off.
struct Transfer {
    object: Location,
    /// Of the next byte that is wanted.
    offset: u64,
    /// Of the range that was asked for, if one was.
    end: Option<u64>,
    size: Option<u64>,
    modified: Option<DateTime<Utc>>,
    checksum: Option<Checksum>,
    response: Option<reqwest::Response>,
    /// What must be passed over in a response that ignored the range.
    unwanted: u64,
    is_drained: bool,
}

/// Ends once the first block is there.
pub(crate) async fn download(object: Location, range: Option<Range<u64>>) -> Result<Download> {
    let (offset, end) = range.map_or((0, None), |range| (range.start, Some(range.end)));
    let is_small = end.is_some_and(|end| end - offset <= SMALL_RANGE_BYTES);
    let _turn = if is_small { RANGES_AT_ONCE.acquire().await.ok() } else { None };
    let (size, modified, checksum, response, unwanted, is_drained) = Default::default();
    let transfer =
        Transfer { object, offset, end, size, modified, checksum, response, unwanted, is_drained };
    let (transfer, block) =
        transfer.next_block(if is_small { usize::MAX } else { BLOCK_BYTES }).await?;

    let (location, size) = (transfer.object.clone(), transfer.size);
    let (modified, checksum) = (transfer.modified, transfer.checksum.clone());
    let go_on =
        |transfer: Transfer| (!transfer.is_done()).then(|| start(transfer.next_block(BLOCK_BYTES)));
    let (mut first, mut next) = (Some(block), go_on(transfer));
    let content = Stream::new(move || {
        if let Some(block) = first.take() {
            return Ok(block);
        }
        let Some(pending) = next.take() else { return Ok(Bytes::new()) };
        let (transfer, block) = pending.wait()?;
        next = go_on(transfer);
        Ok(block)
    });
    Ok(Download { location, size, modified, checksum, content })
}

impl Transfer {
    /// How many more bytes are wanted, once that is known.
    fn left(&self) -> Option<u64> {
        let end = self.end.into_iter().chain(self.size).min()?;
        Some(end.saturating_sub(self.offset))
    }

    fn is_done(&self) -> bool {
        self.is_drained || self.left() == Some(0)
    }

    /// At least `bytes`, or all that is left.
    async fn next_block(mut self, bytes: usize) -> Result<(Self, Bytes)> {
        let (mut chunks, mut length, mut tries) = (Vec::new(), 0, Tries::default());
        while !self.is_done() && length < bytes {
            let Some(response) = &mut self.response else {
                self.connect(&mut tries).await?;
                continue;
            };
            let fault = match response.chunk().await {
                Ok(Some(chunk)) => {
                    let chunk = self.wanted_part(chunk);
                    length += chunk.len();
                    chunks.push(chunk);
                    continue;
                }
                Ok(None) if self.size.is_none() => {
                    self.is_drained = true;
                    continue;
                }
                Ok(None) => "the answer ended early".to_owned(),
                Err(error) => with_causes(&error),
            };
            self.response = None;
            tries.pause(Error::access(&self.object, fault)).await?;
        }
        Ok((self, join(chunks)))
    }

    fn wanted_part(&mut self, mut chunk: Bytes) -> Bytes {
        let passed = self.unwanted.min(chunk.len() as u64);
        self.unwanted -= passed;
        chunk.advance(passed as usize);
        chunk.truncate(self.left().map_or(usize::MAX, |left| left as usize));
        self.offset += chunk.len() as u64;
        chunk
    }

    async fn connect(&mut self, tries: &mut Tries) -> Result<()> {
        let mut request = reading(Method::GET, &self.object, None)?;
        let is_whole = self.offset == 0 && self.end.is_none();
        if is_whole {
            request.headers.push(with_checksum());
        } else {
            let last = self.end.map(|end| (end - 1).to_string()).unwrap_or_default();
            request.headers.push(("range", format!("bytes={}-{last}", self.offset)));
        }
        let response = match self.object.stores().aws().open(&request, tries).await {
            // The range starts past the end, so the object has none of it.
            Err(error) if error.status() == Some(416) && self.size.is_none() => {
                self.is_drained = true;
                return Ok(());
            }
            other => other.map_err(classify)?,
        };
        let is_partial = response.status() == StatusCode::PARTIAL_CONTENT;
        let size = match header(response.headers(), "content-range") {
            _ if !is_partial => response.content_length(),
            range => range.and_then(|range| range.rsplit_once('/')?.1.parse().ok()),
        };
        // Not every imitator of S3 honours `If-Match`.
        let e_tag = e_tag_in(response.headers());
        if differ(&e_tag, &self.object.version().e_tag) || differ(&size, &self.size) {
            return Err(Error::Changed { location: self.object.to_string() });
        }
        self.object = self.object.clone().with_e_tag(e_tag);
        self.size = self.size.or(size);
        self.modified = modified_in(response.headers());
        if is_whole {
            self.checksum = Checksum::in_headers(response.headers());
        }
        self.unwanted = if is_partial { 0 } else { self.offset };
        self.response = Some(response);
        Ok(())
    }
}

fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && other.is_some() && one != other
}
