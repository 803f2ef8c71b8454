//! Reads one version of an object, however long that takes.

use std::fs::File;
use std::io::{self, BufReader, Read};

use bytes::Bytes;
use serde_json::json;

use super::local::not_implemented;
use super::{ATTEMPTS, Blocking, Pending, Source, changed, folder, persevere};
use crate::aws::names::Dialect;
use crate::aws::{Aws, Error, headers, wire};

/// How much is received while the bytes before it are being parsed.
const BLOCK_BYTES: usize = 256 << 10;

/// An object's contents. Reading fails if the object is changed on the way.
pub struct Download {
    pub e_tag: String,
    body: Body,
}

/// An object that has been asked for. Dropping it withdraws the request.
pub struct Opening(Box<dyn FnOnce() -> Result<Download, Error>>);

enum Body {
    File(File),
    Remote(Box<Blocks>),
}

/// The block being read, and the request for the one after it.
struct Blocks {
    objects: Blocking,
    unread: Bytes,
    is_last: bool,
    next: Option<Pending<(Transfer, Bytes)>>,
}

/// S3 closes a connection that a slow Map Run leaves idle, so this one reconnects where it left off.
struct Transfer {
    source: Source,
    response: Option<reqwest::Response>,
    size: Option<u64>,
    received: u64,
}

impl Blocking {
    /// Asks for an object without waiting for the answer.
    pub fn request(&self, source: Source) -> Opening {
        if let Some(folder) = self.aws.folder(&source.bucket) {
            return Opening(Box::new(move || {
                if source.version_id.is_some() {
                    return Err(not_implemented("VersionId"));
                }
                let (file, entry) = folder.open(&source.key, source.if_match.as_deref())?;
                Ok(Download { e_tag: entry.e_tag, body: Body::File(file) })
            }));
        }
        let (objects, first) = (self.clone(), self.start(|aws| Transfer::begin(aws, source)));
        Opening(Box::new(move || {
            let (transfer, block) = first.wait()?;
            let e_tag = transfer.source.if_match.clone().unwrap_or_default();
            let blocks = Blocks::new(objects, transfer, block);
            Ok(Download { e_tag, body: Body::Remote(Box::new(blocks)) })
        }))
    }
}

impl Opening {
    pub fn wait(self) -> Result<Download, Error> {
        self.0()
    }
}

impl Download {
    /// A file that holds the whole object, for formats that are not read from start to end.
    pub fn into_file(self) -> io::Result<File> {
        if let Body::File(file) = self.body {
            return Ok(file);
        }
        let mut file = tempfile::tempfile()?;
        io::copy(&mut BufReader::with_capacity(BLOCK_BYTES, self), &mut file)?;
        Ok(file)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.body {
            Body::File(file) => {
                let count = file.read(buffer)?;
                if folder::e_tag(&file.metadata()?) != self.e_tag {
                    return Err(io::Error::other(changed()));
                }
                Ok(count)
            }
            Body::Remote(blocks) => {
                let chunk = blocks.take(buffer.len()).map_err(io::Error::other)?;
                buffer[..chunk.len()].copy_from_slice(&chunk);
                Ok(chunk.len())
            }
        }
    }
}

impl Blocks {
    fn new(objects: Blocking, transfer: Transfer, unread: Bytes) -> Self {
        let is_last = transfer.is_complete();
        let next = (!is_last).then(|| objects.start(|aws| transfer.next_block(aws)));
        Self { objects, unread, is_last, next }
    }

    /// Up to `count` bytes; none at the end of the object.
    fn take(&mut self, count: usize) -> Result<Bytes, Error> {
        if self.unread.is_empty() && !self.is_last {
            let broken = || Error::Client("the download has already failed".to_owned());
            let (transfer, block) = self.next.take().ok_or_else(broken)?.wait()?;
            *self = Self::new(self.objects.clone(), transfer, block);
        }
        Ok(self.unread.split_to(count.min(self.unread.len())))
    }
}

impl Transfer {
    async fn begin(aws: Aws, mut source: Source) -> Result<(Self, Bytes), Error> {
        let response = get(&aws, &source, 0).await?;
        source.if_match = headers::text(response.headers(), "etag");
        let size = response.content_length();
        Self { source, response: Some(response), size, received: 0 }.next_block(aws).await
    }

    fn is_complete(&self) -> bool {
        self.size == Some(self.received)
    }

    /// Only the last block is short.
    async fn next_block(mut self, aws: Aws) -> Result<(Self, Bytes), Error> {
        let (mut block, mut attempt) = (Vec::new(), 1);
        while block.len() < BLOCK_BYTES && !self.is_complete() {
            let mut response = match self.response.take() {
                Some(response) => response,
                None => get(&aws, &self.source, self.received).await?,
            };
            match aws.next_chunk("s3", &mut response).await {
                Ok(Some(chunk)) => {
                    block.extend_from_slice(&chunk);
                    self.received += chunk.len() as u64;
                    (self.response, attempt) = (Some(response), 1);
                }
                Ok(None) => self.size = Some(self.received),
                Err(_) if attempt < ATTEMPTS => attempt += 1,
                Err(error) => return Err(error),
            }
        }
        Ok((self, block.into()))
    }
}

async fn get(aws: &Aws, source: &Source, offset: u64) -> Result<reqwest::Response, Error> {
    let mut parameters = json!(source);
    if offset > 0 {
        parameters["Range"] = format!("bytes={offset}-").into();
    }
    let action = aws.s3_action("getObject")?;
    let request = wire::encode(action, Dialect::Sdk, &parameters, None)?;
    let response = persevere(|| aws.send(action, &parameters, &request)).await?;
    if offset > 0 && response.status() != http::StatusCode::PARTIAL_CONTENT {
        return Err(Error::Unsupported(
            "the connection broke, and the endpoint cannot resume a download".to_owned(),
        ));
    }
    Ok(response)
}
