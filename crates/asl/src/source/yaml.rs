//! YAML 1.2, in which `Yes` and `No` are strings.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

use super::advice::likely_cause;
use super::syntax::{Outline, Span, Syntax};
use crate::MAX_DEPTH;

fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        local_tags_as_maps: true,
        with_snippet: false,
        // One anchor may well serve hundreds of states, and what aliases expand to has its own bound.
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, enforce_alias_anchor_ratio: false },
    }
}

/// Reads YAML (or JSON) by the rules that definitions follow. The error names the line.
pub fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| match likely_cause(text) {
        Some(cause) => format!("{error}; {cause}"),
        None => error.to_string(),
    })
}

/// A tag such as `!Ref X` becomes `{"Ref": "X"}`. An error comes with its offset.
pub(super) fn parse(text: &str, syntax: Syntax) -> Result<Value, (usize, String)> {
    let mut options = options();
    if syntax == Syntax::Lenient {
        options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
        options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    }
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        // A syntax error is placed in characters only.
        let characters = error.location().map_or(0, |location| location.span().offset());
        let offset = text.char_indices().nth(characters as usize).map_or(text.len(), |(at, _)| at);
        let reason = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let reason = reason.rsplit_once(" at line").map_or(&*reason, |(reason, _)| reason);
        // The parser blames a tab on the value before it.
        let to_tab = text[offset..].find('\t').filter(|_| reason.contains("tab"));
        (offset + to_tab.unwrap_or(0), format!("Invalid YAML: {reason}"))
    })
}

/// A mapping or sequence whose end has not come yet.
struct Open {
    outline: Outline,
    is_mapping: bool,
    /// The key that awaits its value.
    key: Option<(String, Span)>,
}

pub(super) fn outline(text: &str) -> Outline {
    let mut open: Vec<Open> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let outline =
            Outline { value: span.byte_range().unwrap_or_default(), ..Outline::default() };
        let (mut finished, name) = match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                open.push(Open {
                    outline,
                    is_mapping: matches!(event, Event::MappingStart { .. }),
                    key: None,
                });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                (open.pop().map(|it| it.outline).unwrap_or_default(), String::new())
            }
            Event::Scalar { value, .. } => (outline, value.into_owned()),
            Event::Alias { .. } => (outline, String::new()),
            _ => continue,
        };
        let Some(parent) = open.last_mut() else { return finished };
        let step = match parent.key.take() {
            Some((name, span)) => {
                finished.key = Some(span);
                name
            }
            None if parent.is_mapping => {
                parent.key = Some((name, finished.value));
                continue;
            }
            None => parent.outline.children.len().to_string(),
        };
        parent.outline.children.insert(step, finished);
    }
    Outline::default()
}
