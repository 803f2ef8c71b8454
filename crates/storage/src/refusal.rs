//! A service's error response, and what it says of trying again.

use std::fmt;

use http::{HeaderMap, StatusCode};
use quick_xml::events::Event;
use serde::Deserialize;

/// Codes with which services turn a request away unread.
const THROTTLED: [&str; 8] = [
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "SlowDown",
    "Throttled",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
];

/// Codes of faults that pass, whatever status they come with. S3 sends some inside a 200.
const PASSING: [&str; 5] = [
    "ConditionalRequestConflict",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
];

/// Codes for credentials that have expired, or been replaced.
const BAD_KEYS: [&str; 10] = [
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "InvalidToken",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

/// How much is quoted of a response that is not in S3's or STS's form.
const QUOTED_BYTES: usize = 500;

/// A service's error response.
#[derive(Clone, Debug, Default)]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    /// The service's name for the error, or else the status again.
    pub code: String,
    /// The code that a service gave before it moved from the query protocol to JSON.
    pub query_code: Option<String>,
    /// The service's words.
    pub message: String,
    /// What AWS's support asks for.
    pub request_id: Option<String>,
    /// S3's second id.
    pub extended_request_id: Option<String>,
    /// Where S3 says that the bucket is.
    pub bucket_region: Option<String>,
}

/// S3's form of an error, which STS wraps in one more element.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct XmlError {
    code: Option<String>,
    message: Option<String>,
    error: Option<Box<XmlError>>,
}

impl Refusal {
    /// A refusal made here, on behalf of a service.
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into(), ..Self::default() }
    }

    /// What a response says without its body.
    pub fn from_head(status: StatusCode, headers: &HeaderMap) -> Self {
        let text = |name| header(headers, name).map(str::to_owned);
        let before = |name, mark| Some(header(headers, name)?.split(mark).next()?.to_owned());
        Self {
            status: status.as_u16(),
            code: before("x-amzn-errortype", ':').unwrap_or_else(|| status.as_str().to_owned()),
            query_code: before("x-amzn-query-error", ';'),
            message: status.canonical_reason().unwrap_or("null").to_owned(),
            request_id: text("x-amzn-requestid").or_else(|| text("x-amz-request-id")),
            extended_request_id: text("x-amz-id-2"),
            bucket_region: text("x-amz-bucket-region"),
        }
    }

    pub(crate) fn read(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let head = Self::from_head(status, headers);
        let mut error: XmlError = quick_xml::de::from_reader(body).unwrap_or_default();
        let XmlError { code, message, .. } = error.error.take().map_or(error, |inner| *inner);
        let json = body.starts_with(b"{").then(|| &body[..body.len().min(QUOTED_BYTES)]);
        let message = message.or(json.map(|json| String::from_utf8_lossy(json).into_owned()));
        Self { code: code.unwrap_or(head.code), message: message.unwrap_or(head.message), ..head }
    }

    /// Whether the request was turned away unread, because there are too many.
    pub fn is_throttling(&self) -> bool {
        self.status == 429 || THROTTLED.contains(&self.code.as_str())
    }

    /// Whether the same request might succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 500 | 502..)
            || self.is_throttling()
            || PASSING.contains(&self.code.as_str())
    }

    /// Whether other credentials might be accepted. An answer to a HEAD has no code to rule that out.
    pub(crate) fn may_blame_keys(&self) -> bool {
        BAD_KEYS.contains(&self.code.as_str()) || matches!(self.code.as_str(), "400" | "403")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}, status {})", self.message, self.code, self.status)
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Whether `body` is XML whose outermost element has one of these names.
pub(crate) fn has_root(body: &[u8], names: &[&str]) -> bool {
    let mut reader = quick_xml::Reader::from_reader(body);
    loop {
        match reader.read_event() {
            Ok(Event::Start(root) | Event::Empty(root)) => {
                return names.iter().any(|name| root.local_name().as_ref() == name.as_bytes());
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}
