//! The syntax of `${Name}`, and what its text becomes in each field of a definition.

use std::ops::Range;

use serde_json::{Value, json};

/// Filling stops growing a text here; a definition is then over its limit anyway.
pub const MAX_GROWTH_BYTES: usize = 2 << 20;
const LONGEST_NAME: usize = 256;

#[rustfmt::skip]
const NUMERIC_FIELDS: [&str; 18] = [
    "Seconds", "TimeoutSeconds", "HeartbeatSeconds", "IntervalSeconds", "MaxDelaySeconds", "MaxAttempts", "BackoffRate",
    "MaxConcurrency", "MaxItems", "MaxItemsPerBatch", "MaxInputBytesPerBatch", "ToleratedFailureCount",
    "ToleratedFailurePercentage", "NumericEquals", "NumericLessThan", "NumericLessThanEquals", "NumericGreaterThan",
    "NumericGreaterThanEquals",
];

/// Each placeholder in `text`: its name, and its bytes from `$` to `}`. Spaces may pad the name.
pub fn all(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.match_indices("${").filter_map(|(start, opening)| {
        let inside = start + opening.len();
        let length = text[inside..].bytes().take(LONGEST_NAME + 1).position(|byte| byte == b'}')?;
        let name = text[inside..inside + length].trim_matches(' ');
        let is_name = !name.is_empty() && name.chars().all(is_name_character);
        is_name.then_some((name, start..inside + length + 1))
    })
}

/// Whether a placeholder's name may hold this character.
pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.:".contains(character)
}

/// The name of the placeholder that is the whole of `text`.
pub fn alone(text: &str) -> Option<&str> {
    all(text).next().filter(|(_, span)| span.len() == text.len()).map(|(name, _)| name)
}

/// Replaces each placeholder for which `value` has a text. Replacements are not read again.
pub fn fill(text: &str, mut value: impl FnMut(&str, Range<usize>) -> Option<String>) -> String {
    let (mut filled, mut done) = (String::new(), 0);
    for (name, span) in all(text) {
        if filled.len() < text.len() + MAX_GROWTH_BYTES
            && let Some(value) = value(name, span.clone())
        {
            filled.extend([&text[done..span.start], &value]);
            done = span.end;
        }
    }
    filled + &text[done..]
}

/// The value of the field `key`, given as text: JSON, if the field takes no text.
pub fn typed(key: &str, text: String) -> Value {
    let fits = |value: &Value| {
        let example = example(key);
        example.is_some_and(|it| std::mem::discriminant(&it) == std::mem::discriminant(value))
    };
    let parsed = example(key).and_then(|_| serde_json::from_str(&text).ok());
    parsed.filter(fits).unwrap_or_else(|| text.into())
}

/// A valid value for a field that takes no text.
pub(super) fn example(key: &str) -> Option<Value> {
    Some(match key {
        "Retry" | "Catch" => json!([]),
        "ErrorEquals" => json!(["States.TaskFailed"]),
        "Parameters" | "Arguments" | "ItemSelector" | "ResultSelector" | "Assign" => json!({}),
        "End" | "BooleanEquals" | "IsPresent" | "IsNull" => json!(true),
        _ if NUMERIC_FIELDS.contains(&key) => json!(1),
        _ => return None,
    })
}
