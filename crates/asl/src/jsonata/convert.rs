//! Between `serde_json`'s values and the library's, whose only numbers are doubles.

use std::cell::RefCell;
use std::collections::BTreeMap;

use jsonata_core::value::JValue;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::NoValue;
use super::wording::TOO_LARGE;
use crate::measure::EXACT_DOUBLES;
use crate::{Document, Edition, Piece, json};

/// What any value weighs, besides its text and its contents.
pub(super) const BYTES_PER_VALUE: usize = 32;
/// Values share their parts, so one that is small in memory can be vast when it is written out.
pub(super) const MAX_RESULT_BYTES: usize = 16 << 20;

/// Converts the inputs and the result of one evaluation.
#[derive(Serialize, Deserialize)]
pub(super) struct Converter {
    edition: Edition,
    /// The integers that came in with more digits than a double holds, by the bits of that double,
    /// so that an id which is only moved comes out whole. `None` marks a double that two share.
    long_integers: RefCell<BTreeMap<u64, Option<Number>>>,
}

impl Converter {
    pub fn new(edition: Edition) -> Self {
        Self { edition, long_integers: RefCell::default() }
    }

    /// Converts the `part` of a document that is read, or all of it.
    pub fn to_library(&self, document: Document<'_>, part: Option<&Part>) -> JValue {
        if let Some(pieces) = document.pieces() {
            return self.object_to_library(document, pieces.iter().flat_map(Piece::fields), part);
        }
        match document.value() {
            Value::Null => JValue::Null,
            Value::Bool(boolean) => JValue::Bool(*boolean),
            Value::Number(number) => self.number_to_library(number),
            Value::String(text) => JValue::string(text.as_str()),
            Value::Array(items) => {
                JValue::array(items.iter().map(|item| self.to_library(item.into(), part)).collect())
            }
            Value::Object(fields) => {
                let fields = fields.iter().map(|(name, value)| (name.as_str(), value.into()));
                self.object_to_library(document, fields, part)
            }
        }
    }

    fn object_to_library<'a>(
        &self,
        object: Document<'a>,
        fields: impl Iterator<Item = (&'a str, Document<'a>)>,
        part: Option<&Part>,
    ) -> JValue {
        let Some(part) = part.filter(|part| !part.whole) else {
            let all = fields.map(|(name, field)| (name.to_owned(), self.to_library(field, None)));
            return JValue::object(all.collect());
        };
        let read = part.fields.iter().filter_map(|(name, part)| {
            Some((name.clone(), self.to_library(object.field(name)?, Some(part))))
        });
        JValue::object(read.collect())
    }

    fn number_to_library(&self, number: &Number) -> JValue {
        let Some(double) = number.as_f64() else { return JValue::Null };
        if double.abs() >= EXACT_DOUBLES && self.edition != Edition::First {
            let mut known = self.long_integers.borrow_mut();
            let integer = Some(number.clone()).filter(|number| !number.is_f64());
            let entry = known.entry(double.to_bits()).or_insert(integer.clone());
            if *entry != integer {
                *entry = None;
            }
        }
        JValue::Number(double)
    }

    pub fn to_json(&self, value: &JValue) -> Result<Value, NoValue> {
        self.to_json_within(value, json::MAX_DEPTH, &mut { MAX_RESULT_BYTES })
    }

    fn to_json_within(
        &self,
        value: &JValue,
        levels: usize,
        room: &mut usize,
    ) -> Result<Value, NoValue> {
        take(room, BYTES_PER_VALUE + value.as_str().map_or(0, str::len))?;
        match value {
            JValue::Null | JValue::Undefined => Ok(Value::Null),
            JValue::Bool(boolean) => Ok(Value::Bool(*boolean)),
            JValue::Number(number) => Ok(self.number_to_json(*number)),
            JValue::String(text) => Ok(Value::from(&**text)),
            JValue::Array(_) | JValue::Object(_) if levels == 0 => Err(too_deep()),
            JValue::Array(items) => {
                items.iter().map(|item| self.to_json_within(item, levels - 1, room)).collect()
            }
            JValue::Object(fields) => {
                let mut object = Map::with_capacity(fields.len());
                for (name, value) in fields.iter() {
                    take(room, name.len())?;
                    object.insert(name.clone(), self.to_json_within(value, levels - 1, room)?);
                }
                Ok(object.into())
            }
            _ => Err(NoValue::Unsupported),
        }
    }

    fn number_to_json(&self, number: f64) -> Value {
        if number.is_finite() {
            let exact = self.long_integers.borrow().get(&number.to_bits()).cloned().flatten();
            return exact.map_or_else(|| json::number(number), Value::Number);
        }
        match number {
            _ if self.edition == Edition::First => Value::Null,
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            _ => "NaN".into(),
        }
    }
}

fn take(room: &mut usize, bytes: usize) -> Result<(), NoValue> {
    *room = room.checked_sub(bytes).ok_or_else(|| NoValue::Threw(TOO_LARGE.to_owned()))?;
    Ok(())
}

pub(super) fn too_deep() -> NoValue {
    NoValue::Threw(format!("A value is nested more than {} levels deep.", json::MAX_DEPTH))
}

/// The parts of a value that are read.
#[derive(Debug, Default)]
pub(super) struct Part {
    pub whole: bool,
    pub fields: BTreeMap<String, Part>,
}
