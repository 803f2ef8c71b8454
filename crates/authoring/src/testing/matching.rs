//! Whether a value is the one that a case expects.

use dandori_asl::json_equal;
use serde_json::Value;

/// Whether `actual` is `expected` but for extra fields, at any depth.
pub(super) fn includes(actual: &Value, expected: &Value) -> bool {
    fits(actual, expected, true)
}

pub(super) fn fits(actual: &Value, expected: &Value, partial: bool) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            (partial || actual.len() == expected.len())
                && expected.iter().all(|(key, expected)| {
                    actual.get(key).is_some_and(|it| fits(it, expected, partial))
                })
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, e)| fits(a, e, partial))
        }
        _ => json_equal(actual, expected),
    }
}
