//! What the target of a rule is given, by EventBridge's `Input`, `InputPath` and
//! `InputTransformer`.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use dandori_apps::Input;
use dandori_asl::{Document, Environment, Path, Scope, as_text};
use serde_json::Value;

pub(super) fn shape(input: &Input, event: Value) -> Value {
    let select = |path: &str| {
        let (path, scope) = (path.parse::<Path>().ok()?, Scope::new(&event, &NoExecution));
        path.select(&scope).ok().map(Cow::into_owned)
    };
    match input {
        Input::Event => event,
        Input::Constant(constant) => constant.clone(),
        Input::Path(path) => select(path).unwrap_or_default(),
        Input::Template { paths, template } => {
            let text = fill(template, |name| match name {
                "aws.events.event" | "aws.events.event.json" => Some(event.clone()),
                _ => Some(select(paths.get(name)?).unwrap_or_default()),
            });
            serde_json::from_str(&text).unwrap_or_else(|_| text.into())
        }
    }
}

/// A rule's paths see the event and nothing else.
struct NoExecution;

impl Environment for NoExecution {
    fn context(&self, _with_input: bool) -> Value {
        Value::Null
    }

    fn variable(&self, _name: &str) -> Option<Document<'_>> {
        None
    }

    fn now(&self) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH
    }

    fn random(&self) -> u64 {
        0
    }
}

/// Replaces each `<name>` that has a value: by its JSON, or inside a string by its text.
fn fill(template: &str, value: impl Fn(&str) -> Option<Value>) -> String {
    let (mut filled, mut rest, mut is_in_string) = (String::new(), template, false);
    while let Some(character) = rest.chars().next() {
        let variable = rest.strip_prefix('<').and_then(|it| it.split_once('>'));
        if let Some((found, after)) = variable.and_then(|(name, after)| Some((value(name)?, after)))
        {
            if !is_in_string {
                filled += &found.to_string();
            } else if !found.is_null() {
                let quoted = Value::from(as_text(&found)).to_string();
                filled += &quoted[1..quoted.len() - 1];
            }
            rest = after;
            continue;
        }
        is_in_string ^= character == '"';
        let length =
            if character == '\\' { rest.ceil_char_boundary(2) } else { character.len_utf8() };
        filled += &rest[..length];
        rest = &rest[length..];
    }
    filled
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_json_outside_a_string_and_text_inside_one() {
        let paths = [("id", "$.detail.id"), ("all", "$.detail"), ("none", "$.x")];
        let input = Input::Template {
            paths: paths.map(|(name, path)| (name.to_owned(), path.to_owned())).into(),
            template: r#"{"id": <id>, "note": "\"<id>\" <b><none>", "all": <all>}"#.to_owned(),
        };
        let shaped = shape(&input, json!({"detail": {"id": "a\"1"}}));
        assert_eq!(shaped, json!({"id": "a\"1", "note": "\"a\"1\" <b>", "all": {"id": "a\"1"}}));
    }
}
