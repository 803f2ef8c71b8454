//! What a function's process is handed for one call.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use http::HeaderValue;
use serde_json::Value;

#[derive(Clone)]
pub(super) struct Invocation {
    pub request_id: String,
    pub arn: Arc<str>,
    pub event: Bytes,
    pub client_context: Option<HeaderValue>,
    pub timeout: Duration,
}

impl Invocation {
    /// When the call times out if it begins now, in milliseconds since 1970.
    pub fn deadline_ms(&self) -> u64 {
        (since_1970() + self.timeout).as_millis() as u64
    }
}

/// A UUID that, unlike `Uuid::new_v4`, takes no system call.
pub(super) fn request_id() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

/// The header for a caller's `ClientContext`, if that is a JSON object in Base64.
pub(super) fn client_context_header(encoded: &str) -> Option<HeaderValue> {
    let context: Value = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    context.is_object().then(|| context.to_string().parse().ok())?
}

/// Lambda gives every call an X-Ray trace, sampled or not, and X-Ray's SDKs complain without one.
/// A process has one for all its calls: runtimes put it in their environment, where glibc never
/// frees a value.
pub(super) fn trace_id() -> String {
    let (trace, parent) = (rand::random::<u128>() >> 32, rand::random::<u64>());
    format!("Root=1-{:08x}-{trace:024x};Parent={parent:016x};Sampled=0", since_1970().as_secs())
}

fn since_1970() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
