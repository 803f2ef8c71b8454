//! Objects on S3.
//!
//! The client is our own because `object_store` cannot name or list keys with `//`, a final slash
//! or a control character, and real buckets have all three.

mod get;
mod list;
mod put;

use std::ops::Range;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, Method, Response};
use percent_encoding::{AsciiSet, percent_decode, utf8_percent_encode};
use serde::de::DeserializeOwned;

pub(crate) use self::get::{BLOCK_BYTES, download};
pub(crate) use self::put::check_exclusive_writes;
use crate::aws::{IN_QUERY, Request, Target, encode_pairs, header};
use crate::backend::{Backend, Blocks, Sink, Visitor};
use crate::runtime::start;
use crate::{Checksum, Entry, Error, Location, Opening, Query, Result};

const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
const PARTS_ASKED_AT_ONCE: usize = 32;

pub(crate) struct S3;

impl Backend for S3 {
    fn stat(&self, object: &Location) -> Result<Entry> {
        if object.key().is_empty() || object.key().ends_with('/') {
            return Err(Error::NotFound { location: object.to_string() });
        }
        let response = start(send(object.clone(), reading(Method::HEAD, object, None)?)).wait()?;
        let size = size_in(response.headers());
        Ok(Entry {
            key: object.key().to_owned(),
            size: size.ok_or_else(|| Error::access(object, "the server gave no size"))?,
            modified: modified_in(response.headers()),
            e_tag: e_tag_in(response.headers()),
            storage_class: header(response.headers(), "x-amz-storage-class").map(str::to_owned),
        })
    }

    fn checksum(&self, object: &Location) -> Result<Option<Checksum>> {
        let mut request = reading(Method::HEAD, object, None)?;
        request.headers.push(with_checksum());
        Ok(Checksum::in_headers(start(send(object.clone(), request)).wait()?.headers()))
    }

    fn get(&self, object: &Location, range: Option<Range<u64>>) -> Opening {
        let pending = start(download(object.clone(), range));
        Opening::new(move || pending.wait())
    }

    fn put(&self, object: &Location, content: Blocks<'_>, replace: bool) -> Result<Option<String>> {
        put::put(object, content, replace)
    }

    fn delete(&self, object: &Location) -> Result<()> {
        start(send(object.clone(), request(Method::DELETE, object, &[])?)).wait().map(drop)
    }

    fn names(&self, folder: &Location, wanted_file: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        list::names(&folder.join(""), wanted_file)
    }

    fn list(&self, top: &Location, prefix: &str, sink: Sink<'_>) -> Result<()> {
        list::by_folder(&top.with_key(prefix.to_owned()), sink)
    }

    fn list_in_order(&self, prefix: &Location, query: &Query, visit: Visitor<'_>) -> Result<bool> {
        list::by_span(prefix, query, visit)
    }
}

pub(crate) fn check_bucket_name(name: &str) -> Result<(), &'static str> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    if name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(allowed) {
        Ok(())
    } else {
        Err("a bucket's name has only letters, digits, dots, hyphens and underscores")
    }
}

/// Decodes a key as S3 spells it in listings and reports: `%XX`, and `+` for a space.
pub fn decode_key(encoded: &str) -> String {
    String::from_utf8_lossy(&decode_key_bytes(encoded.as_bytes())).into_owned()
}

/// [`decode_key`] for bytes, which it does not check for UTF-8.
pub fn decode_key_bytes(encoded: &[u8]) -> Vec<u8> {
    let spaced: Vec<u8> =
        encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}

/// A request to the bucket of `location`, on the terms of its stores.
fn bucket_request(
    method: Method,
    location: &Location,
    path: String,
    query: &[(&str, &str)],
) -> Result<Request> {
    let (name, stores) = (location.bucket().unwrap_or_default(), location.stores());
    check_bucket_name(name).map_err(|reason| Error::unusable(location, reason))?;
    let mark = if query.is_empty() { "" } else { "?" };
    let rest = format!("{path}{mark}{}", encode_pairs(query));
    let target = Target::Bucket { name: name.to_owned(), rest };
    let mut request = Request::new(method, location.to_string(), target);
    if stores.requester_pays {
        request.headers.push(("x-amz-request-payer", "requester".to_owned()));
    }
    if let Some(account) = &stores.expected_owner {
        request.headers.push(("x-amz-expected-bucket-owner", account.to_string()));
    }
    Ok(request)
}

fn request(method: Method, object: &Location, query: &[(&str, &str)]) -> Result<Request> {
    // A URL resolves dots, and without a key the request would be about the bucket itself.
    if object.key().is_empty() || object.key().split('/').any(|part| matches!(part, "." | "..")) {
        return Err(Error::unusable(object, "its key is empty, or has a `.` or `..` segment"));
    }
    let path = format!("/{}", utf8_percent_encode(object.key(), IN_PATH));
    bucket_request(method, object, path, query)
}

/// The sizes of the first `count` parts in which `object` was uploaded, if the server tells them.
pub(crate) fn part_sizes(object: &Location, count: u32) -> Result<Option<Vec<u64>>> {
    let object = object.clone();
    let ask = move |number: u32| {
        let (request, object) = (reading(Method::HEAD, &object, Some(number)), object.clone());
        async move { Ok(size_in(send(object, request?).await?.headers())) }
    };
    let sizes = futures::stream::iter(1..=count).map(ask).buffered(PARTS_ASKED_AT_ONCE);
    match start(sizes.try_collect::<Vec<_>>()).wait() {
        Err(error) if matches!(error.status(), Some(400 | 416 | 501)) => Ok(None),
        sizes => Ok(sizes?.into_iter().collect()),
    }
}

/// A request for the version that `object` is pinned to, or for one of its parts.
fn reading(method: Method, object: &Location, part: Option<u32>) -> Result<Request> {
    let (version, part) = (object.version(), part.map(|number| number.to_string()));
    let mut query = Vec::from_iter(version.id.as_deref().map(|id| ("versionId", id)));
    query.extend(part.as_deref().map(|number| ("partNumber", number)));
    let mut request = request(method, object, &query)?;
    request.headers.extend(version.e_tag.as_ref().map(|tag| ("if-match", format!("\"{tag}\""))));
    Ok(request)
}

async fn send(location: Location, request: Request) -> Result<Response<Bytes>> {
    location.stores().aws().fetch(&request).await.map_err(classify)
}

/// Gives S3's refusals the kinds that a folder's have.
fn classify(error: Error) -> Error {
    let Error::Refused { location, refusal } = error else { return error };
    match (refusal.status, refusal.code.as_str()) {
        (404, "NoSuchBucket") => {
            Error::NoBucket { location, reason: "there is no such bucket".to_owned() }
        }
        (404, code) if code != "NoSuchUpload" => Error::NotFound { location },
        (412, _) => Error::Changed { location },
        _ => Error::Refused { location, refusal },
    }
}

fn parse<T: DeserializeOwned>(location: &Location, xml: &[u8]) -> Result<T> {
    quick_xml::de::from_reader(xml)
        .map_err(|error| Error::access(location, format!("the answer is malformed: {error}")))
}

fn with_checksum() -> (&'static str, String) {
    ("x-amz-checksum-mode", "ENABLED".to_owned())
}

fn size_in(headers: &HeaderMap) -> Option<u64> {
    header(headers, "content-length")?.parse().ok()
}

fn modified_in(headers: &HeaderMap) -> Option<DateTime<Utc>> {
    DateTime::parse_from_rfc2822(header(headers, "last-modified")?).ok().map(Into::into)
}

fn e_tag_in(headers: &HeaderMap) -> Option<String> {
    header(headers, "etag").map(unquoted)
}

fn unquoted(e_tag: &str) -> String {
    e_tag.trim_matches('"').to_owned()
}
