//! Rules about JSON values that the expression languages share.

use std::cmp::Ordering;

use md5::Md5;
use serde_json::{Number, Value};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::measure::{EXACT_DOUBLES, Measure};

/// The deepest nesting that `serde_json` reads back.
pub const MAX_DEPTH: usize = 127;

/// A whole number is written as an integer while 64 bits hold it; infinity and NaN become null.
pub(crate) fn number(value: f64) -> Value {
    if value.fract() != 0.0 {
        return value.into();
    }
    if value.abs() <= EXACT_DOUBLES {
        return (value as i64).into();
    }
    // As in JavaScript, the shortest digits that name the double are padded with zeros.
    let digits = value.to_string().parse().ok().and_then(Number::from_i128);
    digits.map_or_else(|| value.into(), Value::Number)
}

/// Compares integers exactly, however large.
pub(crate) fn compare_numbers(a: &Number, b: &Number) -> Option<Ordering> {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

/// Equality in which `1` and `1.0` are the same number.
pub fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => compare_numbers(a, b) == Some(Ordering::Equal),
        _ => a == b,
    }
}

/// The bytes of JSON text that are outside its strings, with their offsets.
fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut is_inside, mut is_escaped) = (false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        is_inside ^= byte == b'"' && !is_escaped;
        is_escaped = is_inside && byte == b'\\' && !is_escaped;
        !is_inside
    })
}

/// Whether `text`, which was parsed into `value`, gave an object the same key twice.
pub(crate) fn repeats_a_key(text: &str, value: &Value) -> bool {
    fn count_keys(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(count_keys).sum(),
            Value::Object(fields) => fields.values().map(|it| 1 + count_keys(it)).sum(),
            _ => 0,
        }
    }
    outside_strings(text).filter(|&(_, byte)| byte == b':').count() > count_keys(value)
}

/// Parses JSON as AWS does, to which `-0` is the integer zero, where `serde_json` sees `-0.0`.
pub(crate) fn parse_as_aws(text: &str) -> Result<Value, serde_json::Error> {
    let mut bytes = text.as_bytes().to_vec();
    for (offset, _) in outside_strings(text).filter(|&(_, byte)| byte == b'-') {
        let (before, after) = (&text[..offset], &text[offset + 1..]);
        let is_zero = after.strip_prefix('0').is_some_and(|it| !it.starts_with(['.', 'e', 'E']));
        if is_zero && !before.ends_with(['e', 'E', '-']) {
            bytes[offset] = b' ';
        }
    }
    serde_json::from_slice(&bytes)
}

pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Roughly the memory that a copy takes, in bytes.
pub(crate) fn weight(value: &Value) -> usize {
    Measure::of(value).weight
}

/// The work of comparing a value with another, which goes through text many bytes at a time.
pub(crate) fn cost_of_reading(value: &Value) -> usize {
    const BYTES_AT_ONCE: usize = 16;
    let contents = match value {
        Value::String(text) => text.len() / BYTES_AT_ONCE,
        Value::Array(items) => items.iter().map(cost_of_reading).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| key.len() + cost_of_reading(value)).sum()
        }
        _ => 0,
    };
    1 + contents
}

/// The hexadecimal digest of `States.Hash` and `$hash`, unless the algorithm is unknown.
pub(crate) fn hash(text: &str, algorithm: &str) -> Option<String> {
    Some(match algorithm {
        "MD5" => hex::encode(Md5::digest(text)),
        "SHA-1" => hex::encode(Sha1::digest(text)),
        "SHA-256" => hex::encode(Sha256::digest(text)),
        "SHA-384" => hex::encode(Sha384::digest(text)),
        "SHA-512" => hex::encode(Sha512::digest(text)),
        _ => return None,
    })
}

/// A version 4 UUID from two draws of a generator.
pub(crate) fn uuid(mut random: impl FnMut() -> u64) -> String {
    let bits = u128::from(random()) << 64 | u128::from(random());
    uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string()
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 128;
    const MOST_CANDIDATES: usize = 500;
    if word.len() > LONGEST_NAME {
        return None;
    }
    let word = word.to_lowercase();
    let tolerance = (word.len() / 3).max(1);
    candidates
        .into_iter()
        .take(MOST_CANDIDATES)
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// A syntax error in `text`, in the words of AWS's JSON parser where they are known.
pub fn describe_json_error(text: &str, error: &serde_json::Error) -> String {
    syntax_error(text, error).0
}

/// The description, and the column that AWS gives.
pub(crate) fn syntax_error(text: &str, error: &serde_json::Error) -> (String, usize) {
    const VALUES: &str = "(JSON String, Number, Array, Object or token 'null', 'true' or 'false')";
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let (before, after) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    let end = line.len() - after.trim_start_matches(char::is_alphanumeric).len();
    let word = &line[before.trim_end_matches(char::is_alphanumeric).len()..end];
    let reason = error.to_string();
    let expectation = match reason.split(" at line").next().unwrap_or_default() {
        "expected ident" | "expected value" if !word.is_empty() => {
            return (format!("Unrecognized token '{word:.256}': was expecting {VALUES}"), end + 1);
        }
        "expected value" => format!("expected a valid value {VALUES}"),
        "key must be a string" => "was expecting double-quote to start field name".to_owned(),
        "expected `:`" => "was expecting a colon to separate field name and value".to_owned(),
        "expected `,` or `}`" => "was expecting comma to separate Object entries".to_owned(),
        "expected `,` or `]`" => "was expecting comma to separate Array entries".to_owned(),
        _ => return (reason, error.column()),
    };
    let found = after.chars().next().unwrap_or(' ');
    let code = u32::from(found);
    (format!("Unexpected character ('{found}' (code {code})): {expectation}"), error.column() + 1)
}

/// A value where text is wanted: a string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
