//! JSON handled as text. Parsing it into values would pass its numbers through a double.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

/// The most characters in a [`gist`].
const GIST_CHARS: usize = 100;
/// How the names of members that tell one item from another tend to end.
const NAMING: [&str; 4] = ["id", "key", "name", "path"];

/// The text with a member or element on each line. It ends early once it is over `max_bytes`.
pub fn indented(json: &str, max_bytes: usize) -> String {
    let (mut text, mut rest, mut depth) = (String::new(), json, 0_usize);
    let break_line = |text: &mut String, depth| text.extend(["\n", &"  ".repeat(depth)]);
    while let Some(first) = rest.chars().next().filter(|_| text.len() <= max_bytes) {
        let mut after = &rest[first.len_utf8()..];
        match first {
            '"' => {
                // Written anew, so that an escape such as `\u6bb5` reads as its letter.
                let Some((string, length)) = leading_string(rest) else { return text + rest };
                text += &Value::from(string).to_string();
                after = &rest[length..];
            }
            '{' | '[' if after.trim_start().starts_with(['}', ']']) => {
                text += if first == '{' { "{}" } else { "[]" };
                after = &after.trim_start()[1..];
            }
            '{' | '[' | ',' => {
                depth += usize::from(first != ',');
                text.push(first);
                break_line(&mut text, depth);
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                break_line(&mut text, depth);
                text.push(first);
            }
            ':' => text += ": ",
            _ if first.is_whitespace() => {}
            _ => text.push(first),
        }
        rest = after;
    }
    text
}

/// The string with which `json` starts, and how many bytes it takes there.
pub(crate) fn leading_string(json: &str) -> Option<(String, usize)> {
    let mut strings = Deserializer::from_str(json).into_iter();
    Some((strings.next()?.ok()?, strings.byte_offset()))
}

/// One short line by which to know an item: an object's naming members come first.
pub(crate) fn gist(json: &str) -> String {
    let flat = |json: &str| {
        let text = indented(json, GIST_CHARS * 8);
        text.lines().map(str::trim_start).collect::<Vec<_>>().join(" ")
    };
    let mut members: IndexMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    members.sort_by_key(|name, _| !NAMING.iter().any(|end| name.to_lowercase().ends_with(end)));
    let mut line = if members.is_empty() { flat(json) } else { String::new() };
    for (place, (name, value)) in members.iter().enumerate() {
        if line.len() <= GIST_CHARS * 4 {
            line.extend([if place > 0 { ", " } else { "" }, name, ": ", &flat(value.get())]);
        }
    }
    crate::format::cut(&line, GIST_CHARS)
}

/// A definition, or a branch or a processor in one.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Scope<'a> {
    #[serde(borrow)]
    states: IndexMap<String, &'a RawValue>,
}

/// The scopes inside a state.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inside<'a> {
    #[serde(borrow, default)]
    branches: Vec<&'a RawValue>,
    #[serde(borrow, alias = "Iterator")]
    item_processor: Option<&'a RawValue>,
}

/// The text of the state with this name, wherever in `definition` it is.
pub(crate) fn state<'a>(definition: &'a str, name: &str) -> Option<&'a str> {
    let Scope { states } = serde_json::from_str(definition).ok()?;
    if let Some(found) = states.get(name) {
        return Some(found.get());
    }
    let insides = states.values().filter_map(|it| serde_json::from_str::<Inside>(it.get()).ok());
    let mut scopes = insides.flat_map(|it| it.branches.into_iter().chain(it.item_processor));
    scopes.find_map(|scope| state(scope.get(), name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"[a\\"{}\[\],: 段\n]{0,6}"#;
        let scalar = prop_oneof![any::<i64>().prop_map(Value::from), text.prop_map(Value::from)];
        scalar.prop_recursive(4, 32, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn indents_as_serde_does(value in values()) {
            let pretty = format!("{value:#}");
            prop_assert_eq!(&indented(&value.to_string(), usize::MAX), &pretty);
            prop_assert_eq!(&indented(&pretty, usize::MAX), &pretty);
        }

        #[test]
        fn takes_any_text(text in r#"[a\\"{}\[\],: 段]{0,12}"#) {
            prop_assert!(gist(&text).chars().count() <= GIST_CHARS + 1);
        }
    }

    #[test]
    fn keeps_numbers_as_they_were_written() {
        let numbers = "[\n  12345678901234567890123,\n  1.10,\n  \"段\"\n]";
        assert_eq!(indented(r#"[12345678901234567890123,1.10,"\u6bb5"]"#, 100), numbers);
        let nested = r#"{"States":{"M":{"Iterator":{"States":{"A":{"Result":1.10}}}}}}"#;
        assert_eq!(state(nested, "A"), Some(r#"{"Result":1.10}"#));
    }

    #[test]
    fn a_gist_starts_with_what_names_the_item() {
        assert_eq!(gist(r#"{"size":1.10,"Key":"a/b"}"#), r#"Key: "a/b", size: 1.10"#);
        assert_eq!(gist("[1,2]"), "[ 1, 2 ]");
    }
}
