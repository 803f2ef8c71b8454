//! JSON on its way through a state: what an expression reads, and what it gives.

use std::borrow::Cow;

use serde_json::Value;

use crate::json::MAX_DEPTH;
use crate::measure::Measure;
use crate::{Payload, pieces};

/// What one step of a state hands to the next. A document that no step has touched stays shared,
/// and one that a step built is written out only if it is kept.
#[derive(Clone, Debug)]
pub enum Data {
    Shared(Payload),
    Built(Value),
}

impl Data {
    pub fn value(&self) -> &Value {
        Document::from(self).value()
    }

    pub fn text(&self) -> Cow<'_, str> {
        Document::from(self).text()
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Shared(payload) => payload.to_value(),
            Self::Built(value) => value,
        }
    }

    /// Writes it out, unless it is nested more than [`MAX_DEPTH`] levels deep.
    pub fn into_payload(self) -> Option<Payload> {
        match self {
            Self::Shared(payload) if payload.pieces().is_none() => Some(payload),
            data => {
                let measure = data.measure();
                (measure.depth <= MAX_DEPTH).then(|| data.write_out(measure))
            }
        }
    }

    pub(crate) fn measure(&self) -> Measure {
        match self {
            Self::Shared(payload) => payload.measure(),
            Self::Built(value) => Measure::of(value),
        }
    }

    /// `measure` is its own.
    pub(crate) fn write_out(self, measure: Measure) -> Payload {
        match self {
            Self::Shared(payload) => payload,
            Self::Built(Value::Object(fields)) if pieces::is_large(measure) => {
                pieces::assemble(fields.into_iter().map(|(key, value)| (key, Self::Built(value))))
            }
            Self::Built(value) => Payload::measured(value, measure),
        }
    }
}

impl From<&Payload> for Data {
    fn from(payload: &Payload) -> Self {
        Self::Shared(payload.clone())
    }
}

/// JSON that an expression reads. A payload is parsed only as far as the expression needs.
#[derive(Clone, Copy, Debug)]
pub enum Document<'a> {
    Payload(&'a Payload),
    Value(&'a Value),
}

impl<'a> Document<'a> {
    /// All of it, for which a payload in pieces has to be put together.
    pub fn value(self) -> &'a Value {
        match self {
            Self::Payload(payload) => payload.value(),
            Self::Value(value) => value,
        }
    }

    /// A payload keeps the spacing that it was sent with.
    pub(crate) fn text(self) -> Cow<'a, str> {
        match self {
            Self::Payload(payload) => payload.text().into(),
            Self::Value(value) => value.to_string().into(),
        }
    }

    pub(crate) fn pieces(self) -> Option<&'a [pieces::Piece]> {
        match self {
            Self::Payload(payload) => payload.pieces(),
            Self::Value(_) => None,
        }
    }

    pub(crate) fn is_null(self) -> bool {
        self.pieces().is_none() && self.value().is_null()
    }

    /// A field, if this is an object that has it.
    pub(crate) fn field(self, name: &str) -> Option<Self> {
        match self.pieces() {
            Some(pieces) => pieces.iter().find_map(|piece| piece.field(name)),
            None => self.value().as_object()?.get(name).map(Self::Value),
        }
    }

    /// What these fields lead to, if that is a payload which a result can share, and not copy.
    pub(crate) fn shareable_at<'f>(
        mut self,
        fields: impl IntoIterator<Item = &'f str>,
    ) -> Option<&'a Payload> {
        for name in fields {
            self.pieces()?;
            self = self.field(name)?;
        }
        match self {
            Self::Payload(payload) if pieces::is_shareable(payload) => Some(payload),
            _ => None,
        }
    }

    pub(crate) fn to_data(self) -> Data {
        match self {
            Self::Payload(payload) => payload.into(),
            Self::Value(value) => Data::Built(value.clone()),
        }
    }
}

impl<'a> From<&'a Value> for Document<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Value(value)
    }
}

impl<'a> From<&'a Payload> for Document<'a> {
    fn from(payload: &'a Payload) -> Self {
        Self::Payload(payload)
    }
}

impl<'a> From<&'a Data> for Document<'a> {
    fn from(data: &'a Data) -> Self {
        match data {
            Data::Shared(payload) => Self::Payload(payload),
            Data::Built(value) => Self::Value(value),
        }
    }
}
