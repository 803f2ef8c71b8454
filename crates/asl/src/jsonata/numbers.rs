//! Keeps huge and infinite numbers from built-ins that would overflow, or loop for ever, on them.

use jsonata_core::evaluator::{EvaluatorError, HostFnResult};
use jsonata_core::functions::numeric;
use jsonata_core::value::JValue;

use super::guard::error;

/// The host function that passes on a range's end. No expression can spell its name.
pub(super) const RANGE_END: &str = " range_end";

/// Two of these still add up within the library's 64-bit integers.
const MAX_WHOLE: f64 = 4e18;
/// Leaves room for the shift by a picture's decimal places.
const MAX_FORMATTED: f64 = 1e290;
/// The time furthest from 1970 that JavaScript has a date for.
const MAX_MILLIS: f64 = 8.64e15;

fn first(arguments: &[JValue]) -> JValue {
    arguments.first().cloned().unwrap_or(JValue::Undefined)
}

fn check(number: &JValue, limit: f64, code: &str) -> Result<(), EvaluatorError> {
    match number.as_f64() {
        Some(number) if number.is_nan() || number.abs() > limit => {
            Err(error(format!("{code}: Number out of range: {number:e}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn range_end(arguments: &[JValue]) -> HostFnResult {
    let end = first(arguments);
    check(&end, MAX_WHOLE, "D2014").map(|()| end)
}

/// Passes on the number that is to be written out, given the built-in's name and picture.
pub(super) fn printable(arguments: &[JValue]) -> HostFnResult {
    let text = |index: usize| arguments.get(index).and_then(JValue::as_str).unwrap_or_default();
    let limit = match text(1) {
        "fromMillis" => MAX_MILLIS,
        "formatNumber" => MAX_FORMATTED,
        "formatInteger" if text(2).starts_with(['w', 'W']) => MAX_FORMATTED,
        _ => i64::MAX as f64,
    };
    let number = first(arguments);
    check(&number, limit, "D1001").map(|()| number)
}

/// A position or a length in a string, past whose end all are alike.
pub(super) fn position(arguments: &[JValue]) -> HostFnResult {
    Ok(match first(arguments) {
        JValue::Number(number) => JValue::Number(number.clamp(-MAX_WHOLE, MAX_WHOLE)),
        other => other,
    })
}

/// `$round`, to any number of places.
pub(super) fn round(arguments: &[JValue]) -> HostFnResult {
    let Some(&JValue::Number(number)) = arguments.first() else { return Ok(JValue::Undefined) };
    let places = arguments.get(1).and_then(JValue::as_f64).unwrap_or(0.0) as i32;
    Ok(match numeric::round(number, Some(places))? {
        JValue::Number(rounded) if !rounded.is_finite() && number.is_finite() => {
            JValue::Number(if places > 0 { number } else { 0.0 })
        }
        rounded => rounded,
    })
}
