//! What one pass over a JSON document finds, whether that is parsed or still text.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Integers below this magnitude are exact in a double.
pub(crate) const EXACT_DOUBLES: f64 = 9_007_199_254_740_992.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Measure {
    /// Roughly the memory that a parsed copy takes, in bytes.
    pub weight: usize,
    /// How many arrays and objects lie within each other.
    pub depth: usize,
    /// How many items it has, if it is an array.
    pub length: Option<usize>,
    /// Whether each number would be written as before after it had been a double, unlike `1.0`.
    pub has_plain_numbers: bool,
}

impl Measure {
    const SCALAR: Self =
        Self { weight: size_of::<Value>(), depth: 0, length: None, has_plain_numbers: true };
    pub const EMPTY_OBJECT: Self = Self { depth: 1, ..Self::SCALAR };

    pub fn of(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or(Self::SCALAR)
    }

    pub fn of_text(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or(Self::SCALAR)
    }

    pub fn add_member(&mut self, key_bytes: usize, member: Self) {
        self.weight += key_bytes + member.weight;
        self.depth = self.depth.max(member.depth + 1);
        self.has_plain_numbers &= member.has_plain_numbers;
    }

    pub fn add_members_of(&mut self, other: Self) {
        self.weight += other.weight - Self::EMPTY_OBJECT.weight;
        self.depth = self.depth.max(other.depth);
        self.has_plain_numbers &= other.has_plain_numbers;
    }

    fn of_number(double: f64, is_written_plainly: bool) -> Self {
        Self {
            has_plain_numbers: is_written_plainly && double.abs() < EXACT_DOUBLES,
            ..Self::SCALAR
        }
    }
}

impl<'de> Deserialize<'de> for Measure {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Measuring)
    }
}

struct Measuring;

impl<'de> Visitor<'de> for Measuring {
    type Value = Measure;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Measure, E> {
        Ok(Measure::SCALAR)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Measure, E> {
        Ok(Measure::SCALAR)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Measure, E> {
        Ok(Measure::of_number(number as f64, true))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Measure, E> {
        Ok(Measure::of_number(number as f64, true))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Measure, E> {
        Ok(Measure::of_number(number, number.fract() != 0.0))
    }

    fn visit_str<E>(self, text: &str) -> Result<Measure, E> {
        Ok(Measure { weight: Measure::SCALAR.weight + text.len(), ..Measure::SCALAR })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Measure, A::Error> {
        let (mut array, mut length) = (Measure::EMPTY_OBJECT, 0);
        while let Some(item) = items.next_element()? {
            array.add_member(0, item);
            length += 1;
        }
        Ok(Measure { length: Some(length), ..array })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Measure, A::Error> {
        let mut object = Measure::EMPTY_OBJECT;
        while let Some((key, value)) = fields.next_entry::<Measure, Measure>()? {
            object.add_member(key.weight - Measure::SCALAR.weight, value);
        }
        Ok(object)
    }
}
