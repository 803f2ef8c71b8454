//! The eighteen intrinsic functions.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use indexmap::IndexSet;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use crate::{Edition, Environment, java, json};

const MAX_RANGE_ITEMS: i64 = 1000;
const MAX_ENCODED_CHARACTERS: usize = 10_000;

#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    pub apply: fn(&[&Value], &dyn Environment) -> Result<Value, Complaint>,
}

/// Why AWS refuses a function's arguments.
pub(super) enum Complaint {
    Arguments,
    PlaceholderCount,
    OpenBrace,
    NotJson(String),
    DeepMerge,
}

impl Complaint {
    pub fn about(&self, function: &str) -> String {
        match self {
            Self::Arguments => format!("Invalid arguments in {function}"),
            Self::PlaceholderCount => format!(
                "Invalid arguments in {function}: number of arguments do not match the occurrences of {{}}."
            ),
            Self::OpenBrace => {
                format!("Invalid template in {function}: matching '}}' not found for '{{'.")
            }
            Self::NotJson(why) => {
                format!("Cannot convert String to Json in {function}, caused by: {why}")
            }
            Self::DeepMerge => format!("Deep merge not supported in {function}"),
        }
    }
}

/// For the functions that have only one complaint.
fn valid(result: Option<Value>) -> Result<Value, Complaint> {
    result.ok_or(Complaint::Arguments)
}

#[rustfmt::skip]
pub(super) static FUNCTIONS: [Function; 18] = [
    Function { name: "States.Format", apply: |given, it| format(given, it.edition()) },
    Function { name: "States.StringToJson", apply: |given, it| string_to_json(given, it.edition()) },
    Function { name: "States.JsonToString", apply: |given, it| valid(json_to_string(given, it.edition())) },
    Function { name: "States.Array", apply: |given, _| Ok(given.iter().copied().cloned().collect()) },
    Function { name: "States.ArrayPartition", apply: |given, _| valid(partition(given)) },
    Function { name: "States.ArrayContains", apply: |given, it| valid(contains(given, it.edition())) },
    Function { name: "States.ArrayRange", apply: |given, _| valid(range(given)) },
    Function { name: "States.ArrayGetItem", apply: |given, it| valid(get_item(given, it.edition())) },
    Function { name: "States.ArrayLength", apply: |given, _| valid(length(given)) },
    Function { name: "States.ArrayUnique", apply: |given, _| valid(unique(given)) },
    Function { name: "States.Base64Encode", apply: |given, _| valid(encode(given)) },
    Function { name: "States.Base64Decode", apply: |given, it| valid(decode(given, it.edition())) },
    Function { name: "States.Hash", apply: |given, _| valid(hash(given)) },
    Function { name: "States.JsonMerge", apply: |given, _| merge(given) },
    Function { name: "States.MathRandom", apply: |given, it| valid(random(given, it)) },
    Function { name: "States.MathAdd", apply: |given, _| valid(add(given)) },
    Function { name: "States.StringSplit", apply: |given, _| valid(split(given)) },
    Function { name: "States.UUID", apply: |given, it| valid(uuid(given, it)) },
];

fn format(arguments: &[&Value], edition: Edition) -> Result<Value, Complaint> {
    let [Value::String(template), values @ ..] = arguments else {
        return Err(Complaint::Arguments);
    };
    let (mut template, mut values) = (template.chars().peekable(), values.iter());
    let mut text = String::new();
    while let Some(c) = template.next() {
        match c {
            '\\' => text.push(template.next_if(|c| "'{}\\".contains(*c)).unwrap_or(c)),
            '{' if template.next_if_eq(&'}').is_some() => {
                java::append(&mut text, values.next().ok_or(Complaint::PlaceholderCount)?, edition);
            }
            '{' if edition != Edition::First => return Err(Complaint::OpenBrace),
            _ => text.push(c),
        }
    }
    if values.next().is_some() { Err(Complaint::PlaceholderCount) } else { Ok(text.into()) }
}

fn string_to_json(arguments: &[&Value], edition: Edition) -> Result<Value, Complaint> {
    let [Value::String(text)] = arguments else { return Err(Complaint::Arguments) };
    let parsed = match text.trim() {
        "" => Ok(Value::Null),
        text if edition == Edition::First && text.starts_with(['[', '{']) => {
            serde_json::from_str(text)
        }
        text => json::parse_as_aws(text),
    };
    parsed.map_err(|error| Complaint::NotJson(json::describe_json_error(text.trim(), &error)))
}

fn json_to_string(arguments: &[&Value], edition: Edition) -> Option<Value> {
    let [value] = arguments else { return None };
    java::to_json(value, edition).map(Value::from)
}

fn partition(arguments: &[&Value]) -> Option<Value> {
    let [Value::Array(items), size] = arguments else { return None };
    let size = usize::try_from(rounded(size)?).ok().filter(|&size| size > 0)?;
    Some(items.chunks(size).collect())
}

fn contains(arguments: &[&Value], edition: Edition) -> Option<Value> {
    let [Value::Array(items), wanted] = arguments else { return None };
    let equal = if edition == Edition::First { Value::eq } else { json::equal };
    Some(items.iter().any(|item| equal(item, wanted)).into())
}

fn range(arguments: &[&Value]) -> Option<Value> {
    let [first, last, step] = arguments else { return None };
    let (first, last, step) = (rounded(first)?, rounded(last)?, rounded(step)?);
    let steps = (last - first).checked_div(step).filter(|&steps| steps < MAX_RANGE_ITEMS)?;
    let count = if (last - first).signum() == -step.signum() { 0 } else { steps + 1 };
    Some((0..count).map(|index| first + index * step).collect())
}

fn get_item(arguments: &[&Value], edition: Edition) -> Option<Value> {
    let [Value::Array(items), index] = arguments else { return None };
    let item = items.get(usize::try_from(rounded(index)?).ok()?).cloned();
    item.or((edition != Edition::First).then_some(Value::Null))
}

fn length(arguments: &[&Value]) -> Option<Value> {
    let [Value::Array(items)] = arguments else { return None };
    Some(items.len().into())
}

fn unique(arguments: &[&Value]) -> Option<Value> {
    let [Value::Array(items)] = arguments else { return None };
    Some(items.iter().collect::<IndexSet<_>>().into_iter().cloned().collect())
}

fn encode(arguments: &[&Value]) -> Option<Value> {
    let [Value::String(text)] = arguments else { return None };
    Some(STANDARD.encode(short(text)?).into())
}

/// As in MIME, whatever is not of the alphabet is passed over.
fn decode(arguments: &[&Value], edition: Edition) -> Option<Value> {
    let [Value::String(text)] = arguments else { return None };
    let mut digits = short(text)?.trim_end_matches('=').to_owned();
    if edition != Edition::First {
        // Dropping the two digits of the URL alphabet would give wrong bytes, so they are refused.
        digits.retain(|c| c.is_ascii_alphanumeric() || "+/-_".contains(c));
    }
    Some(String::from_utf8_lossy(&STANDARD_NO_PAD.decode(digits).ok()?).into())
}

fn hash(arguments: &[&Value]) -> Option<Value> {
    let [data, Value::String(algorithm)] = arguments else { return None };
    let text = json::as_text(data);
    json::hash(short(&text)?, algorithm).map(Value::from)
}

fn merge(arguments: &[&Value]) -> Result<Value, Complaint> {
    match arguments {
        [Value::Object(base), Value::Object(overrides), Value::Bool(false)] => {
            let mut merged = base.clone();
            merged.extend(overrides.clone());
            Ok(merged.into())
        }
        [_, _, Value::Bool(true)] => Err(Complaint::DeepMerge),
        _ => Err(Complaint::Arguments),
    }
}

fn random(arguments: &[&Value], environment: &dyn Environment) -> Option<Value> {
    let [start, end, seed @ ..] = arguments else { return None };
    let start = rounded(start)?;
    let span = u64::try_from(rounded(end)? - start).ok().filter(|&span| span > 0)?;
    let offset = match seed {
        [] => environment.random() % span,
        [seed] if environment.edition() == Edition::First => {
            Xoshiro256PlusPlus::seed_from_u64(seed.as_f64()?.round().to_bits()).next_u64() % span
        }
        [seed] => java::Random::new(seed.as_i64().or_else(|| nearest(seed))?).below(span)?,
        _ => return None,
    };
    Some((start + offset.cast_signed()).into())
}

fn add(arguments: &[&Value]) -> Option<Value> {
    let [a, b] = arguments else { return None };
    i32::try_from(rounded(a)? + rounded(b)?).ok().map(Value::from)
}

fn split(arguments: &[&Value]) -> Option<Value> {
    let [Value::String(text), Value::String(separators)] = arguments else { return None };
    let separators: IndexSet<char> = separators.chars().collect();
    Some(text.split(|c| separators.contains(&c)).filter(|part| !part.is_empty()).collect())
}

fn uuid(arguments: &[&Value], environment: &dyn Environment) -> Option<Value> {
    arguments.is_empty().then(|| json::uuid(|| environment.random()).into())
}

/// The nearest integer; halves round up, as in Java.
fn nearest(value: &Value) -> Option<i64> {
    Some((value.as_f64()? + 0.5).floor() as i64)
}

/// The same, if 32 bits hold it.
fn rounded(value: &Value) -> Option<i64> {
    nearest(value).filter(|&integer| i32::try_from(integer).is_ok())
}

fn short(text: &str) -> Option<&str> {
    text.chars().nth(MAX_ENCODED_CHARACTERS).is_none().then_some(text)
}
