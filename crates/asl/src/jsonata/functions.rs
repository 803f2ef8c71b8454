//! The functions that AWS adds or removes, and those that must follow the execution's seed and time.

use std::cell::RefCell;
use std::rc::Rc;

use jsonata_core::evaluator::{Evaluator, EvaluatorError, HostFnResult};
use jsonata_core::value::JValue;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};

use super::convert::Converter;
use super::reads::Reads;
use super::wording::{NOT_A_FUNCTION, TOO_LARGE, error, mismatch};
use crate::{Edition, java, json};

/// Past this many numbers from `$range`, AWS runs out of memory.
const MAX_RANGE_LENGTH: f64 = 360_145.0;
const MAX_RANGE_LENGTH_AT_FIRST: f64 = 500_000.0;

/// What our functions share during one evaluation.
pub(super) struct Host {
    pub converter: Converter,
    pub now_millis: i64,
    edition: Edition,
    generator: RefCell<Xoshiro256PlusPlus>,
}

type Function = fn(&Host, &[JValue]) -> HostFnResult;

const FUNCTIONS: [(&str, Function); 9] = [
    ("partition", Host::partition),
    ("range", Host::range),
    ("hash", Host::hash),
    ("parse", Host::parse),
    ("random", Host::random),
    ("shuffle", Host::shuffle),
    ("uuid", |host, _| Ok(json::uuid(|| host.generator.borrow_mut().next_u64()).into())),
    ("millis", |host, _| Ok(host.now_millis.into())),
    ("eval", |_, _| Err(error(NOT_A_FUNCTION))),
];

/// Whether `$name`, though not called, is likelier a built-in passed as a value than a variable.
pub(super) fn is_usual_callback(name: &str) -> bool {
    matches!(
        name,
        "string" | "number" | "boolean" | "uppercase" | "lowercase" | "trim" | "append" | "parse"
    )
}

pub(super) fn needs_seed(reads: &Reads) -> bool {
    ["random", "shuffle", "uuid"].into_iter().any(|name| reads.mentions(name))
}

pub(super) fn are_needed(reads: &Reads) -> bool {
    FUNCTIONS.iter().any(|(name, _)| reads.mentions(name))
}

/// Adds the functions that the expression mentions.
pub(super) fn register(
    evaluator: &mut Evaluator,
    reads: &Reads,
    host: &Rc<Host>,
) -> Result<(), EvaluatorError> {
    for (name, function) in FUNCTIONS.into_iter().filter(|(name, _)| reads.mentions(name)) {
        let host = host.clone();
        evaluator.register_fn_override(name, move |given: &[JValue]| function(&host, given))?;
    }
    Ok(())
}

fn items(value: &JValue) -> &[JValue] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Host {
    pub fn new(converter: Converter, edition: Edition, now_millis: i64, seed: u64) -> Self {
        let generator = Xoshiro256PlusPlus::seed_from_u64(seed).into();
        Self { converter, now_millis, edition, generator }
    }

    /// Whether the function gives nothing, as it does if it lacks one of its `count` arguments.
    fn lacks_arguments(&self, arguments: &[JValue], count: usize) -> bool {
        arguments.len() < count && self.edition != Edition::First
    }

    /// The argument at a position counted from 1, without its fraction.
    fn whole(
        &self,
        name: &str,
        arguments: &[JValue],
        position: usize,
    ) -> Result<f64, EvaluatorError> {
        let number = arguments.get(position - 1).and_then(JValue::as_f64);
        let number = number.filter(|it| it.is_finite()).ok_or_else(|| mismatch(name, position))?;
        Ok(if self.edition == Edition::First { number.floor() } else { number.trunc() })
    }

    fn partition(&self, arguments: &[JValue]) -> HostFnResult {
        let items = match arguments.first().map(items) {
            None | Some([] | [JValue::Undefined]) => return Ok(JValue::Undefined),
            Some(items) => items,
        };
        match self.whole("partition", arguments, 2)? {
            0.0 => Ok(JValue::Undefined),
            ..0.0 => Err(error("D3137: Second argument must be zero or greater")),
            size => Ok(JValue::array(
                items.chunks(size as usize).map(|it| JValue::array(it.to_vec())).collect(),
            )),
        }
    }

    fn range(&self, arguments: &[JValue]) -> HostFnResult {
        if arguments.iter().any(JValue::is_undefined) || self.lacks_arguments(arguments, 3) {
            return Ok(JValue::Undefined);
        }
        let number = |position| self.whole("range", arguments, position);
        let (first, last, step) = (number(1)?, number(2)?, number(3)?);
        let steps = ((last - first) / step).floor();
        if step == 0.0 || steps < 0.0 {
            return Ok(JValue::Undefined);
        }
        let is_first = self.edition == Edition::First;
        if steps >= if is_first { MAX_RANGE_LENGTH_AT_FIRST } else { MAX_RANGE_LENGTH } {
            return Err(error(TOO_LARGE));
        }
        let numbers = (0..=steps as usize).map(|index| JValue::Number(first + index as f64 * step));
        Ok(JValue::sequence(numbers.collect()).unwrap_sequence())
    }

    fn hash(&self, arguments: &[JValue]) -> HostFnResult {
        match arguments {
            [JValue::Undefined, ..] => Ok(JValue::Undefined),
            [JValue::String(text), JValue::String(algorithm)] => {
                json::hash(text, algorithm).map(JValue::from).ok_or_else(|| {
                    error("D3137: Hash algorithm must be one of MD5, SHA-1, SHA-256, SHA-384, SHA-512")
                })
            }
            [JValue::String(_)] if self.lacks_arguments(arguments, 2) => Ok(JValue::Undefined),
            [JValue::String(_), ..] => Err(mismatch("hash", 2)),
            _ => Err(mismatch("hash", 1)),
        }
    }

    fn parse(&self, arguments: &[JValue]) -> HostFnResult {
        let text = match arguments {
            [JValue::Undefined, ..] => return Ok(JValue::Undefined),
            [JValue::String(text), ..] => text,
            _ => return Err(mismatch("parse", 1)),
        };
        let value = serde_json::from_str(text)
            .map_err(|why| error(format!("D3137: Invalid JSON: {why}")))?;
        if self.edition != Edition::First && json::repeats_a_key(text, &value) {
            return Err(error("D3137: Invalid JSON: an object has the same key twice"));
        }
        Ok(self.converter.to_library((&value).into(), None))
    }

    fn random(&self, arguments: &[JValue]) -> HostFnResult {
        Ok(JValue::Number(match arguments {
            [] | [JValue::Undefined] => self.generator.borrow_mut().random(),
            [JValue::Number(seed)] if self.edition == Edition::First => {
                Xoshiro256PlusPlus::seed_from_u64(seed.to_bits()).random()
            }
            [JValue::Number(seed)] => java::Random::new(*seed as i64).fraction(),
            _ => return Err(mismatch("random", 1)),
        }))
    }

    fn shuffle(&self, arguments: &[JValue]) -> HostFnResult {
        let Some(value) = arguments.first().filter(|value| !value.is_undefined()) else {
            return Ok(JValue::Undefined);
        };
        let mut items = items(value).to_vec();
        items.shuffle(&mut *self.generator.borrow_mut());
        Ok(JValue::array(items))
    }
}
