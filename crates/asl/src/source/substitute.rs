//! Fills a definition's placeholders, and tells one that has no value from a shell's variable.

use std::ops::Range;

use serde_json::Value;

use super::placeholder::{self, MAX_GROWTH_BYTES, fill};
use super::{Lack, Options, Unset};
use crate::json::as_text;
use crate::place::Place;
use crate::{Code, Diagnostic};

const MAX_UNSET: usize = 1000;
/// How far from a placeholder its word is followed, in bytes.
const WORD_REACH: usize = 200;

/// Parts of the names of the fields in which services take commands and scripts.
const SCRIPT_FIELDS: [&str; 5] = ["command", "script", "entrypoint", "buildspec", "userdata"];

/// Follows a text from its start, to tell which places are inside its quoted strings.
struct Quotes<'a> {
    text: &'a str,
    marks: &'static [u8],
    scanned: usize,
    open: Option<u8>,
    escaped: bool,
}

impl<'a> Quotes<'a> {
    fn new(text: &'a str, marks: &'static [u8]) -> Self {
        Self { text, marks, scanned: 0, open: None, escaped: false }
    }

    /// Places must be asked about in order.
    fn enclose(&mut self, place: usize) -> bool {
        for byte in self.text[self.scanned..place].bytes() {
            match self.open {
                Some(mark) if mark == byte && !self.escaped => self.open = None,
                None if self.marks.contains(&byte) => self.open = Some(byte),
                _ => {}
            }
            self.escaped = byte == b'\\' && !self.escaped;
        }
        self.scanned = place;
        self.open.is_some()
    }
}

/// Fills the placeholders that stand outside JSON's strings, as in `"Seconds": ${Delay}`, which
/// must happen before parsing. One with no value is put in quotes, to be reported like the others.
pub(super) fn outside_strings(text: &str, options: &mut Options) -> String {
    let mut quotes = Quotes::new(text, b"\"");
    fill(text, |name, span| {
        if quotes.enclose(span.start) {
            return None;
        }
        let value = options.values.get(name).map(as_text).unwrap_or_else(|| {
            options.lacking.entry(name.to_owned()).or_insert(Lack::Undeclared);
            text[span].to_owned()
        });
        Some(if placeholder::alone(&value).is_some() { format!("\"{value}\"") } else { value })
    })
}

/// Where a text stands in a definition.
#[derive(Clone, Copy, Default)]
struct Field<'a> {
    key: &'a str,
    /// It is, or is inside, a field that holds a command or a script.
    is_script: bool,
}

/// Fills the placeholders in a parsed definition, so that no value can break its syntax.
pub(super) struct Substitution<'a> {
    options: &'a Options,
    growth: usize,
    unset: Vec<(String, Place)>,
}

impl<'a> Substitution<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, growth: 0, unset: Vec::new() }
    }

    /// What there is to say about the placeholders that had no value.
    pub fn unset(&self) -> Vec<Diagnostic> {
        let report = |(name, place): &(String, Place)| {
            let (code, when, help) = match (self.options.unset, self.options.lacking.get(name)) {
                (Unset::Allowed, _) => return None,
                (Unset::Kept, _) => {
                    let message = format!("${{{name}}} has no value, and stays as text");
                    let found = Diagnostic::new(Code::UnknownUntilDeployed, place, message);
                    return Some(found.with_help("write its value in its place"));
                }
                (Unset::LeftToDeployment, Some(Lack::UntilDeployed)) => (
                    Code::UnknownUntilDeployed,
                    " until the template is deployed",
                    "to run it here, add",
                ),
                _ => (Code::UnresolvedSubstitution, "", "give it one with"),
            };
            let found = Diagnostic::new(code, place, format!("${{{name}}} has no value{when}"));
            Some(found.with_help(format!("{help} --set {name}=VALUE")))
        };
        self.unset.iter().filter_map(report).collect()
    }

    pub fn apply(&mut self, definition: &Value) -> Value {
        self.value(Field::default(), definition, &Place::default())
    }

    fn value(&mut self, field: Field, value: &Value, place: &Place) -> Value {
        match value {
            Value::String(text) => self.string(field, text, place),
            Value::Array(items) => {
                let field = Field { key: "", ..field };
                let items = items.iter().enumerate();
                items.map(|(index, item)| self.value(field, item, &place.index(index))).collect()
            }
            Value::Object(members) => {
                let mut filled = serde_json::Map::new();
                for (key, value) in members {
                    let place = place.key(key);
                    // The keys of `States` are names that users chose.
                    let is_script = field.is_script || (field.key != "States" && names_script(key));
                    let value = self.value(Field { key, is_script }, value, &place);
                    filled.insert(self.text(Field { key: "", ..field }, key, &place), value);
                }
                filled.into()
            }
            other => other.clone(),
        }
    }

    fn string(&mut self, field: Field, text: &str, place: &Place) -> Value {
        let filled = self.text(field, text, place);
        if self.options.unset == Unset::Kept {
            return filled.into();
        }
        let Some(name) = placeholder::alone(text) else {
            return with_stand_ins(filled).into();
        };
        match self.options.values.get(name) {
            Some(given) if !given.is_string() && self.growth < MAX_GROWTH_BYTES => given.clone(),
            _ if !filled.starts_with("${") => placeholder::typed(field.key, filled),
            _ if field.key == "Resource" => {
                let name = name.split('.').next().unwrap_or(name);
                format!("arn:aws:lambda:us-east-1:123456789012:function:{name}").into()
            }
            _ => placeholder::example(field.key).unwrap_or_else(|| filled.into()),
        }
    }

    fn text(&mut self, field: Field, text: &str, place: &Place) -> String {
        let Options { values, lacking, .. } = self.options;
        let mut quotes = Quotes::new(text, b"\"'");
        fill(text, |name, span| {
            let value = values.get(name).filter(|_| self.growth < MAX_GROWTH_BYTES).map(as_text);
            self.growth += value.as_ref().map_or(0, String::len);
            let is_code = text.starts_with("{%") && !quotes.enclose(span.start);
            let missing: Vec<&str> = match &value {
                // A template leaves what it cannot resolve as a placeholder inside the value.
                Some(value) => placeholder::all(value)
                    .map(|(inner, _)| inner)
                    .filter(|inner| lacking.contains_key(*inner))
                    .collect(),
                None if values.contains_key(name) => Vec::new(),
                None if lacking.contains_key(name) => vec![name],
                None if has_modifier(name) => Vec::new(),
                None if is_code || !is_variable(name, field, text, span) => vec![name],
                None => Vec::new(),
            };
            let room = if field.key == "Comment" { 0 } else { MAX_UNSET - self.unset.len() };
            let missing = missing.into_iter().take(room);
            self.unset.extend(missing.map(|name| (name.to_owned(), place.clone())));
            value
        })
    }
}

fn names_script(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    SCRIPT_FIELDS.iter().any(|part| key.contains(part)) && !key.contains("cription")
}

/// A shell's `${NAME:-default}` or `${NAME:0:8}`, as against CloudFormation's `${AWS::Region}`.
fn has_modifier(name: &str) -> bool {
    name.contains(':') && !name.starts_with("AWS::")
}

/// Whether a `${name}` that nobody gave a value reads as a shell's variable. It does in a script,
/// and in capitals among other words, unless it is part of an ARN or a URL there.
fn is_variable(name: &str, field: Field, text: &str, span: Range<usize>) -> bool {
    if !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
        return false;
    }
    let has_lower_case = name.contains(|character: char| character.is_ascii_lowercase());
    let is_camel_case = has_lower_case && name.contains(|it: char| it.is_ascii_uppercase());
    if field.is_script {
        return !is_camel_case;
    }
    let before = &text[text.floor_char_boundary(span.start.saturating_sub(WORD_REACH))..span.start];
    let after = &text[span.end..text.floor_char_boundary(span.end + WORD_REACH)];
    let word = before.rsplit(char::is_whitespace).next().unwrap_or(before);
    let is_among_words = word.len() < before.len() || after.contains(char::is_whitespace);
    let is_expression = text.starts_with("{%") || field.key.ends_with(".$");
    let is_address = word.contains("arn:") || word.contains("://");
    !has_lower_case && is_among_words && !is_expression && !is_address
}

/// Makes a JSONata expression parse although placeholders are left outside its strings.
fn with_stand_ins(text: String) -> String {
    if !text.starts_with("{%") {
        return text;
    }
    let mut quotes = Quotes::new(&text, b"\"'");
    fill(&text, |name, span| {
        let continues_name = |it: char| it.is_alphanumeric() || "._$".contains(it);
        let stand_in = if text[..span.start].ends_with(continues_name) { "unset" } else { "(1)" };
        // `${key: value}` is JSONata's own way to group.
        let is_grouping = name.contains(':') && !name.contains("::");
        (!quotes.enclose(span.start) && !is_grouping).then(|| stand_in.to_owned())
    })
}
