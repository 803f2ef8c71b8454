//! Answers S3's operations from a `[buckets]` folder, in S3's words.

use bytes::Bytes;
use chrono::SecondsFormat;
use dandori_storage::{Listed, Location, OpenFile, Query};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{Entry, Source, quoted, upload, version};
use crate::aws::address::{field, text};
use crate::aws::model::Action;
use crate::aws::names::Dialect;
use crate::aws::{Aws, Error, blocking, wire};

const MAX_KEYS: u64 = 1000;

/// Starts of the names of parameters that change what an operation does, so cannot be ignored.
const DECISIVE: [&str; 9] = [
    "copysourceif",
    "encodingtype",
    "if",
    "objectlock",
    "partnumber",
    "range",
    "ssecustomer",
    "versionid",
    "writeoffset",
];

/// The operations on a folder, each with the decisive parameters that it honours.
const OPERATIONS: [(&str, &[&str]); 7] = [
    ("CopyObject", &["copysourceifmatch"]),
    ("DeleteObject", &[]),
    ("GetObject", &["ifmatch", "range"]),
    ("HeadBucket", &[]),
    ("HeadObject", &["ifmatch"]),
    ("ListObjectsV2", &[]),
    ("PutObject", &["ifnonematch"]),
];

impl Aws {
    pub(in crate::aws) fn touches_folder(&self, parameters: &Value) -> bool {
        let source = copy_source(parameters).map(|source| source.bucket);
        text(parameters, "Bucket")
            .into_iter()
            .chain(source.as_deref())
            .any(|bucket| self.stores.folder(bucket).is_some())
    }

    pub(in crate::aws) async fn call_folder(
        &self,
        action: Action,
        parameters: &Value,
    ) -> Result<Value, Error> {
        // Encoding checks the parameters just as for a real bucket, and yields the body.
        let request = wire::encode(action, Dialect::Sdk, parameters, None)?;
        check_supported(action, parameters)?;
        let [bucket, key] =
            ["Bucket", "Key"].map(|name| as_text(parameters, name).unwrap_or_default());
        let object = self.stores.object(&bucket, &key);
        if let Some(source) = copy_source(parameters) {
            let terms = Source {
                bucket,
                key,
                expected_bucket_owner: as_text(parameters, "ExpectedBucketOwner"),
                request_payer: source.request_payer.clone(),
                ..Source::default()
            };
            return copy(source.locate(&self.stores), terms.locate(&self.stores)).await;
        }
        if object.is_remote() {
            return Err(not_implemented(action.name));
        }
        let object = object.with_version(version(None, text(parameters, "IfMatch")));
        let (parameters, limit) = (parameters.clone(), self.shared.payload_bytes as u64);
        blocking(move || match action.name {
            "GetObject" => get(&object, &parameters, limit),
            "HeadObject" => Ok(describe(&object.stat()?.into())),
            "PutObject" => put(&object, &parameters, request.into_body()),
            "DeleteObject" => Ok(object.delete().map(|()| json!({}))?),
            "ListObjectsV2" => list(&object, &parameters),
            "HeadBucket" => Ok(object.local_path().map(|_| json!({}))?),
            _ => Err(Error::Parameters("CopySource must have the form BUCKET/KEY".to_owned())),
        })
        .await
    }
}

/// Copies when at least one side is a folder, so the bytes pass through this process.
async fn copy(source: Location, target: Location) -> Result<Value, Error> {
    let content = blocking(move || Ok(source.get().wait()?.content)).await?;
    let blocks = futures::stream::try_unfold(content, |mut content| {
        blocking(move || Ok(content.next_block()?.map(|block| (block, content))))
    });
    let e_tag = quoted(Some(&upload(target, blocks).await??));
    let now = chrono::Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    Ok(json!({"CopyObjectResult": {"ETag": e_tag, "LastModified": now}}))
}

fn check_supported(action: Action, parameters: &Value) -> Result<(), Error> {
    let (_, honoured) = OPERATIONS
        .iter()
        .find(|it| it.0 == action.name)
        .ok_or_else(|| not_implemented(action.name))?;
    for (name, value) in parameters.as_object().into_iter().flatten() {
        let lower = name.to_ascii_lowercase();
        let is_decisive = DECISIVE.iter().any(|start| lower.starts_with(start));
        if is_decisive && !value.is_null() && !honoured.contains(&lower.as_str()) {
            return Err(not_implemented(&format!("{name} in {}", action.name)));
        }
    }
    Ok(())
}

fn not_implemented(what: &str) -> Error {
    Error::refused(
        501,
        "NotImplemented",
        format!("{what} is not supported on a bucket that is a folder"),
    )
}

/// A parameter as it would be sent, so that a number can serve as a key.
fn as_text(parameters: &Value, name: &str) -> Option<String> {
    field(parameters, name).map(dandori_asl::as_text)
}

fn copy_source(parameters: &Value) -> Option<Source> {
    let source = text(parameters, "CopySource")?;
    let (path, version) =
        source.split_once("?versionId=").map_or((source, None), |it| (it.0, Some(it.1)));
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let (bucket, key) = path.trim_start_matches('/').split_once('/')?;
    Some(Source {
        bucket: bucket.to_owned(),
        key: key.to_owned(),
        version_id: version.map(str::to_owned),
        expected_bucket_owner: as_text(parameters, "ExpectedSourceBucketOwner"),
        request_payer: as_text(parameters, "RequestPayer"),
        if_match: as_text(parameters, "CopySourceIfMatch"),
    })
}

fn describe(entry: &Entry) -> Value {
    json!({
        "AcceptRanges": "bytes",
        "ContentLength": entry.size,
        "ContentType": "binary/octet-stream",
        "ETag": entry.e_tag,
        "LastModified": modified(entry),
        "Metadata": {},
    })
}

fn modified(entry: &Entry) -> String {
    entry.last_modified.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn get(object: &Location, parameters: &Value, limit: u64) -> Result<Value, Error> {
    let file = OpenFile::open(object)?;
    let entry = Entry::from(file.entry.clone());
    let mut result = describe(&entry);
    let mut span = 0..entry.size;
    if let Some(range) = text(parameters, "Range") {
        span = byte_range(range, entry.size).ok_or_else(|| {
            Error::refused(416, "InvalidRange", "The requested range is not satisfiable")
        })?;
        result["ContentRange"] =
            format!("bytes {}-{}/{}", span.start, span.end - 1, entry.size).into();
    }
    let length = span.end - span.start;
    if length > limit {
        return Err(Error::TooLarge);
    }
    result["ContentLength"] = length.into();
    result["Body"] = wire::blob(file.stream(span).into_bytes()?.into());
    Ok(result)
}

fn byte_range(header: &str, size: u64) -> Option<std::ops::Range<u64>> {
    let span = match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", count) => size.saturating_sub(count.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => first.parse().ok()?..size.min(last.parse::<u64>().ok()?.saturating_add(1)),
    };
    Some(span).filter(|span| !span.is_empty())
}

fn put(object: &Location, parameters: &Value, body: Bytes) -> Result<Value, Error> {
    let e_tag = match field(parameters, "IfNoneMatch") {
        Some(_) => object.create(body)?.ok_or_else(Error::precondition_failed)?,
        None => object.put_blocks([Ok(body)])?,
    };
    Ok(if e_tag.is_empty() { json!({}) } else { json!({"ETag": quoted(Some(&e_tag))}) })
}

fn list(bucket: &Location, parameters: &Value) -> Result<Value, Error> {
    let [prefix, delimiter, token, after, max_keys] =
        ["Prefix", "Delimiter", "ContinuationToken", "StartAfter", "MaxKeys"]
            .map(|name| as_text(parameters, name));
    let max_keys = max_keys.and_then(|count| count.parse().ok()).unwrap_or(MAX_KEYS).min(MAX_KEYS);
    let prefix = bucket.with_key(prefix.unwrap_or_default());
    let query = Query { after: token.clone().or(after.clone()), delimiter, split: false };
    let (mut objects, mut prefixes, mut count) = (Vec::new(), Vec::new(), 0);
    let (mut last, mut is_truncated) = (None, false);
    prefix.list_in_order(&query, &mut |_, line| {
        if count == max_keys {
            is_truncated = count > 0;
            return Ok(false);
        }
        count += 1;
        last = Some(match line {
            Listed::Object(entry) => {
                let entry = Entry::from(entry);
                let mut object = json!(entry);
                object["LastModified"] = modified(&entry).into();
                objects.push(object);
                entry.key
            }
            Listed::Prefix(prefix) => {
                prefixes.push(json!({"Prefix": prefix}));
                prefix
            }
        });
        Ok(true)
    })?;
    let mut result = json!({
        "CommonPrefixes": (!prefixes.is_empty()).then_some(prefixes),
        "Contents": (!objects.is_empty()).then_some(objects),
        "ContinuationToken": token,
        "Delimiter": query.delimiter,
        "IsTruncated": is_truncated,
        "KeyCount": count,
        "MaxKeys": max_keys,
        "Name": bucket.bucket(),
        "NextContinuationToken": last.filter(|_| is_truncated),
        "Prefix": prefix.key(),
        "StartAfter": after,
    });
    if let Value::Object(fields) = &mut result {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(result)
}
