//! The two things that states hand to each other: JSON documents and failures.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::measure::Measure;
use crate::pieces::{self, Piece};

/// A JSON document that is cheap to clone, keeps its exact text, and is parsed at most once.
#[derive(Clone)]
pub struct Payload(Arc<Inner>);

struct Inner {
    body: Body,
    is_compact: AtomicBool,
    value: OnceLock<Value>,
    measure: OnceLock<Measure>,
    digest: OnceLock<[u8; 32]>,
}

enum Body {
    Text(String),
    Pieces(Box<Pieces>),
}

/// A large object, whose text is put together only if it is asked for.
struct Pieces {
    list: Vec<Piece>,
    size: usize,
    text: OnceLock<String>,
}

impl Payload {
    /// Checks that `text` is JSON nested no deeper than `serde_json` allows (128 levels).
    pub fn parse(text: impl Into<String>) -> Result<Self, serde_json::Error> {
        let text = text.into();
        let value = serde_json::from_str::<Value>(&text)?;
        Ok(Self(Arc::new(Inner { value: value.into(), ..Inner::new(Body::Text(text)) })))
    }

    /// Takes text that was checked before, such as a stored payload.
    pub fn trusted(text: impl Into<String>) -> Self {
        Self(Arc::new(Inner::new(Body::Text(text.into()))))
    }

    /// The same for text that is just what `serde_json` would write: no spacing, and no key twice.
    pub fn compact(text: String) -> Self {
        Self(Arc::new(Inner { is_compact: true.into(), ..Inner::new(Body::Text(text)) }))
    }

    /// The empty object.
    pub fn empty() -> Self {
        Self::trusted("{}")
    }

    /// Takes what [`Payload::pieces`] gave, such as pieces that were stored.
    pub fn of_pieces(list: Vec<Piece>) -> Self {
        for piece in &list {
            // Only what is compact becomes a piece, though a payload that was stored has forgotten.
            piece.payload.0.is_compact.store(true, Relaxed);
        }
        let pieces = Pieces { size: pieces::size(&list), list, text: OnceLock::new() };
        Self(Arc::new(Inner { is_compact: true.into(), ..Inner::new(Body::Pieces(pieces.into())) }))
    }

    /// `measure` is the value's own.
    pub(crate) fn measured(value: Value, measure: Measure) -> Self {
        Self(Arc::new(Inner { measure: measure.into(), ..Inner::written(value) }))
    }

    /// The document as it was given, spacing included.
    pub fn text(&self) -> &str {
        match &self.0.body {
            Body::Text(text) => text,
            Body::Pieces(pieces) => pieces.text.get_or_init(|| {
                let mut text = String::with_capacity(pieces.size);
                pieces::write(&pieces.list, &mut text);
                text
            }),
        }
    }

    /// The length of the text in bytes, which is what AWS's limits count.
    pub fn size(&self) -> usize {
        match &self.0.body {
            Body::Text(text) => text.len(),
            Body::Pieces(pieces) => pieces.size,
        }
    }

    /// The parsed document. Whoever builds a payload from parts must keep it within the nesting
    /// limit of [`Payload::parse`], or it reads as null once stored.
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| self.to_value())
    }

    /// A copy of the parsed document.
    pub(crate) fn to_value(&self) -> Value {
        match (self.0.value.get(), &self.0.body) {
            (Some(value), _) => value.clone(),
            (None, Body::Text(text)) => serde_json::from_str(text).unwrap_or_default(),
            (None, Body::Pieces(pieces)) => pieces::to_value(&pieces.list),
        }
    }

    /// The parts of a large object that a state built, which other payloads may share.
    pub fn pieces(&self) -> Option<&[Piece]> {
        match &self.0.body {
            Body::Text(_) => None,
            Body::Pieces(pieces) => Some(&pieces.list),
        }
    }

    /// Whether the text is known to be just what its value would be written as.
    pub fn is_compact(&self) -> bool {
        self.0.is_compact.load(Relaxed)
    }

    pub(crate) fn measure(&self) -> Measure {
        *self.0.measure.get_or_init(|| match (&self.0.body, self.0.value.get()) {
            (Body::Pieces(pieces), _) => pieces::measure(&pieces.list),
            (Body::Text(_), Some(value)) => Measure::of(value),
            (Body::Text(text), None) => Measure::of_text(text),
        })
    }

    /// The same for all clones of one payload, and for no other while any of them lives.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The SHA-256 of the text.
    pub fn digest(&self) -> &[u8; 32] {
        self.0.digest.get_or_init(|| Sha256::digest(self.text()).into())
    }
}

impl Inner {
    fn new(body: Body) -> Self {
        let (is_compact, value, measure, digest) = Default::default();
        Self { body, is_compact, value, measure, digest }
    }

    fn written(value: Value) -> Self {
        // This is quicker than `Display`, and a `Value` cannot fail it.
        let text = serde_json::to_string(&value).unwrap_or_default();
        Self { is_compact: true.into(), value: value.into(), ..Self::new(Body::Text(text)) }
    }
}

impl From<Value> for Payload {
    fn from(value: Value) -> Self {
        Self(Arc::new(Inner::written(value)))
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

impl Eq for Payload {}

impl fmt::Debug for Payload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

/// A payload is written as the document itself.
impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

/// A workflow's own failure: data that `Retry` and `Catch` see, not a fault of ours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub error: Option<String>,
    pub cause: Option<String>,
}

impl Failure {
    /// A failure with both a name and a cause.
    pub fn new(error: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { error: Some(error.into()), cause: Some(cause.into()) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.error.as_deref().unwrap_or("failed"))?;
        self.cause.iter().try_for_each(|cause| write!(formatter, ": {cause}"))
    }
}

impl std::error::Error for Failure {}
