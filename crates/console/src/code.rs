//! JSON, errors and logs on a page.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use crate::json::{indented, leading_string};

/// More than this of one payload would slow the page and tell nobody anything.
const MAX_SHOWN_BYTES: usize = 96 * 1024;
const MAX_EXCERPT_BYTES: usize = 4 * 1024;
/// Indenting can make a definition longer than the largest that the API takes.
const MAX_DEFINITION_BYTES: usize = 8 << 20;

/// A value, indented and coloured.
pub(crate) fn json(value: &Value) -> Markup {
    payload(&value.to_string())
}

/// JSON text, indented and coloured, with its numbers as they were written.
pub(crate) fn payload(text: &str) -> Markup {
    block(&indented(text, MAX_SHOWN_BYTES), MAX_SHOWN_BYTES, coloured)
}

/// The same for one of many on a page.
pub(crate) fn excerpt(text: &str) -> Markup {
    block(&indented(text, MAX_EXCERPT_BYTES), MAX_EXCERPT_BYTES, coloured)
}

/// The same for a whole definition.
pub(crate) fn definition(text: &str) -> Markup {
    block(&indented(text, MAX_DEFINITION_BYTES), MAX_DEFINITION_BYTES, coloured)
}

/// Text as it is.
pub(crate) fn plain(text: &str) -> Markup {
    block(text, MAX_SHOWN_BYTES, |text| html! { (text) })
}

/// A unified diff.
pub(crate) fn difference(diff: &str) -> Markup {
    block(diff, MAX_SHOWN_BYTES, |diff| {
        html! {
            @for line in diff.split_inclusive('\n') {
                @match line.chars().next() {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    Some('@') => span.soft { (line) },
                    _ => (line),
                }
            }
        }
    })
}

/// What Lambda's runtimes make of an exception.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exception {
    error_message: String,
    #[serde(default, alias = "trace")]
    stack_trace: Vec<String>,
}

/// The cause of an error as people read it. A function's is its message over its stack trace.
pub(crate) fn cause_text(cause: &str) -> String {
    match serde_json::from_str(cause) {
        Ok(Exception { error_message, stack_trace }) if cause.starts_with('{') => {
            let lines = stack_trace.iter().map(|line| line.trim_end());
            Vec::from_iter([error_message.as_str()].into_iter().chain(lines)).join("\n")
        }
        _ if serde_json::from_str::<Value>(cause).is_ok_and(|value| value.is_object()) => {
            indented(cause, MAX_SHOWN_BYTES)
        }
        _ => cause.to_owned(),
    }
}

pub(crate) fn cause(cause: &str) -> Markup {
    plain(&cause_text(cause))
}

pub(crate) fn titled(title: &str, block: Markup) -> Markup {
    html! { div { h3 { (title) } (block) } }
}

fn block(text: &str, max_bytes: usize, mark_up: impl Fn(&str) -> Markup) -> Markup {
    let shown = &text[..text.floor_char_boundary(max_bytes)];
    html! { pre.code tabindex="0" { (mark_up(shown)) @if shown.len() < text.len() { "\n… This is cut short. The REST API and the command line give the rest." } } }
}

/// Marks names (`b`), strings (`i`) and other scalars (`u`) in indented JSON, which has at most a name and a value a line.
fn coloured(text: &str) -> Markup {
    html! {
        @for line in text.split_inclusive('\n') {
            @let content = line.trim_start();
            @let (name, rest) = content.split_at(name_length(content));
            @let rest = if name.is_empty() { rest } else { &rest[2..] };
            @let value = rest.trim_end_matches([',', '\n']);
            (line[..line.len() - content.len()])
            @if !name.is_empty() { b { (name) } ": " }
            @if value.starts_with('"') { i { (value) } } @else if value.starts_with(['{', '[', '}', ']']) { (value) } @else { u { (value) } }
            (rest[value.len()..])
        }
    }
}

/// The length of the member's name with which `line` starts, or zero.
fn name_length(line: &str) -> usize {
    let end = leading_string(line).map_or(0, |(_, length)| length);
    if line[end..].starts_with(": ") { end } else { 0 }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn colours_and_escapes() {
        let page = json(&json!({"a\": <": ["x\": y,", 1]})).into_string();
        assert!(page.contains(r"<b>&quot;a\&quot;: &lt;&quot;</b>: ["), "{page}");
        assert!(page.contains("<i>&quot;x\\&quot;: y,&quot;</i>,\n    <u>1</u>"), "{page}");
    }

    #[test]
    fn cuts_long_values_short() {
        let page = json(&json!("段".repeat(MAX_SHOWN_BYTES))).into_string();
        assert!(page.len() < MAX_SHOWN_BYTES + 200 && page.contains("the rest"));
    }

    #[test]
    fn an_exception_reads_as_its_stack_trace() {
        let cause =
            json!({"errorMessage": "no", "stackTrace": ["  File a\n    x()\n", "  File b\n"]});
        assert_eq!(cause_text(&cause.to_string()), "no\n  File a\n    x()\n  File b");
        assert_eq!(cause_text(r#"{"n":1.10}"#), "{\n  \"n\": 1.10\n}");
    }
}
