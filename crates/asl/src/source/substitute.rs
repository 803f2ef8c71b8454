//! `${Name}` placeholders.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::document::Span;
use super::{Options, Unset};
use crate::place::Place;
use crate::{Code, Diagnostic};

/// A string stays text; a template can also give a number or a boolean.
pub(super) type Values = BTreeMap<String, Value>;

/// What CloudFormation's pseudo parameters are unless set.
const PSEUDO_PARAMETERS: [(&str, &str); 4] = [
    ("AWS::Partition", "aws"),
    ("AWS::Region", "us-east-1"),
    ("AWS::AccountId", "123456789012"),
    ("AWS::URLSuffix", "amazonaws.com"),
];

/// Fields in which a placeholder that stands alone gives a number.
#[rustfmt::skip]
const NUMERIC_FIELDS: [&str; 18] = [
    "Seconds", "TimeoutSeconds", "HeartbeatSeconds", "IntervalSeconds", "MaxDelaySeconds", "MaxAttempts", "BackoffRate",
    "MaxConcurrency", "MaxItems", "MaxItemsPerBatch", "MaxInputBytesPerBatch", "ToleratedFailureCount",
    "ToleratedFailurePercentage", "NumericEquals", "NumericLessThan", "NumericLessThanEquals", "NumericGreaterThan",
    "NumericGreaterThanEquals",
];

/// The value of the field `key`, given its placeholder's or its function's text.
pub(super) fn typed(key: &str, text: String) -> Value {
    let number = text.parse().ok().filter(|_| NUMERIC_FIELDS.contains(&key));
    number.map_or_else(|| text.into(), Value::Number)
}

/// Substitution stops growing a text here; the definition is then over its limit anyway.
pub(super) const MAX_GROWTH_BYTES: usize = 2 << 20;
const MAX_UNSET: usize = 1000;
const LONGEST_NAME: usize = 256;

pub(super) fn values(options: &Options) -> Values {
    let given = options.values.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    PSEUDO_PARAMETERS
        .into_iter()
        .chain(given)
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect()
}

/// The name of the placeholder that `text` starts with.
fn leading_name(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    let length = rest.find(|c: char| !(c.is_ascii_alphanumeric() || "_-.:".contains(c)))?;
    ((1..=LONGEST_NAME).contains(&length) && rest[length..].starts_with('}'))
        .then(|| &rest[..length])
}

/// The name of the first placeholder in `text`.
pub(super) fn first_name(text: &str) -> Option<&str> {
    text.match_indices("${").find_map(|(start, _)| leading_name(&text[start..]))
}

/// Replaces each placeholder for which `value` has a text. Replacements are not read again.
pub(super) fn fill(text: &str, mut value: impl FnMut(&str, usize) -> Option<String>) -> String {
    let (mut filled, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices("${") {
        if let Some(name) = leading_name(&text[start..])
            && filled.len() < text.len() + MAX_GROWTH_BYTES
            && let Some(value) = value(name, start)
        {
            filled.extend([&text[done..start], &value]);
            done = start + name.len() + "${}".len();
        }
    }
    filled + &text[done..]
}

pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn unset(name: &str, place: &Place) -> Diagnostic {
    Diagnostic::new(Code::UnresolvedSubstitution, place, format!("${{{name}}} has no value"))
        .with_help(format!("give it one with --set {name}=VALUE"))
}

/// Fills the placeholders that stand outside JSON's strings, as in `"Seconds": ${Delay}`, which
/// must happen before parsing. An unset one is listed, and becomes 1.
pub(super) fn outside_strings(text: &str, values: &Values) -> (String, Vec<(Span, Diagnostic)>) {
    let (mut scanned, mut in_string, mut escaped) = (0, false, false);
    let mut missing = Vec::new();
    let filled = fill(text, |name, start| {
        for byte in text[scanned..start].bytes() {
            in_string ^= byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
        }
        scanned = start;
        if !in_string && !values.contains_key(name) && missing.len() < MAX_UNSET {
            missing.push((start..start + name.len() + "${}".len(), unset(name, &Place::default())));
        }
        (!in_string).then(|| values.get(name).map_or_else(|| "1".to_owned(), as_text))
    });
    (filled, missing)
}

/// Fills the placeholders in a parsed definition, so that no value can break its syntax.
pub(super) struct Substitution<'a> {
    values: &'a Values,
    /// The names that a template's deployment would give a value.
    deferred: &'a HashSet<String>,
    growth: usize,
    unset: Vec<(String, Place)>,
}

impl<'a> Substitution<'a> {
    pub fn new(values: &'a Values, deferred: &'a HashSet<String>) -> Self {
        Self { values, deferred, growth: 0, unset: Vec::new() }
    }

    /// What there is to say about the placeholders that had no value.
    pub fn unset(&self, policy: Unset) -> Vec<Diagnostic> {
        let report = |(name, place): &(String, Place)| match policy {
            Unset::Allowed => None,
            Unset::LeftToDeployment if self.deferred.contains(name) => Some(Diagnostic {
                code: Code::UnknownUntilDeployed,
                message: format!("${{{name}}} has no value until the template is deployed"),
                ..unset(name, place).with_help(format!("to run it here, add --set {name}=VALUE"))
            }),
            _ => Some(unset(name, place)),
        };
        self.unset.iter().filter_map(report).collect()
    }

    pub fn apply(&mut self, definition: &Value) -> Value {
        self.value("", definition, &Place::default())
    }

    fn value(&mut self, key: &str, value: &Value, place: &Place) -> Value {
        match value {
            Value::String(text) => self.string(key, text, place),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.value("", item, &place.index(index)))
                .collect(),
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| {
                    let place = place.key(key);
                    (self.text("", key, &place), self.value(key, value, &place))
                });
                fields.collect()
            }
            other => other.clone(),
        }
    }

    fn string(&mut self, key: &str, text: &str, place: &Place) -> Value {
        let filled = self.text(key, text, place);
        let Some(name) = leading_name(text).filter(|name| name.len() + "${}".len() == text.len())
        else {
            return filled.into();
        };
        match (self.values.get(name), NUMERIC_FIELDS.contains(&key)) {
            (Some(given @ (Value::Number(_) | Value::Bool(_))), _) => given.clone(),
            _ if filled.starts_with("${") && key == "Resource" => {
                let name = name.split('.').next().unwrap_or(name);
                format!("arn:aws:lambda:us-east-1:123456789012:function:{name}").into()
            }
            (_, true) if filled.starts_with("${") => 1.into(),
            _ => typed(key, filled),
        }
    }

    fn text(&mut self, key: &str, text: &str, place: &Place) -> String {
        fill(text, |name, _| {
            let value =
                self.values.get(name).filter(|_| self.growth < MAX_GROWTH_BYTES).map(as_text);
            self.growth += value.as_ref().map_or(0, String::len);
            // A template leaves what it cannot resolve as a placeholder inside the value.
            let mut missing =
                Vec::from_iter((!self.values.contains_key(name)).then(|| name.to_owned()));
            fill(value.as_deref().unwrap_or_default(), |inner, _| {
                let is_unset = inner != name || self.deferred.contains(inner);
                missing.extend(is_unset.then(|| inner.to_owned()));
                None
            });
            let room = if key == "Comment" { 0 } else { MAX_UNSET - self.unset.len() };
            self.unset.extend(missing.into_iter().take(room).map(|name| (name, place.clone())));
            value
        })
    }
}
