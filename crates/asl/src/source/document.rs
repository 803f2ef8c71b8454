//! A parsed file that can tell where its values are.

use std::cell::OnceCell;

use serde_json::Value;

use super::stray::StraySpace;
use super::syntax::{Outline, Span, Syntax};
use super::{Problem, advice, json, yaml};
use crate::place::Place;
use crate::{Code, Diagnostic};

/// A JSON or YAML file. A YAML tag such as `!Ref X` reads as `{"Ref": "X"}`.
pub struct Document {
    pub name: String,
    /// Without a byte order mark or carriage returns.
    pub(super) text: String,
    pub is_json: bool,
    pub value: Value,
    outline: OnceCell<Outline>,
}

pub(super) fn is_json(name: &str, text: &str) -> bool {
    let has_ending = |ending| name.to_lowercase().ends_with(ending);
    let is_braced = text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
    has_ending(".json") || (is_braced && !has_ending(".yaml") && !has_ending(".yml"))
}

impl Document {
    /// Parses the text of the file `name`, whose ending tells the language.
    pub fn parse(name: &str, text: &str, syntax: Syntax) -> Result<Self, Box<Problem>> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut is_json = is_json(name, &text);
        let mut parsed = if is_json { parse_json(&text) } else { yaml::parse(&text, syntax) };
        if is_json
            && parsed.is_err()
            && syntax == Syntax::Lenient
            && let Ok(value) = yaml::parse(&text, syntax)
        {
            (is_json, parsed) = (false, Ok(value));
        }
        match parsed {
            Ok(value) => {
                Ok(Self { name: name.to_owned(), text, is_json, value, outline: OnceCell::new() })
            }
            Err((offset, message)) => {
                let mut diagnostic =
                    Diagnostic::new(Code::InvalidJsonDescription, &Place::default(), message);
                let offset = StraySpace::find(&text).map_or(offset, |it| it.offset.min(offset));
                let on_line = || advice::for_line(&text, offset, is_json).map(str::to_owned);
                diagnostic.help = advice::likely_cause(&text).or_else(on_line);
                Err(Problem::all(name, &text, vec![(offset..offset + 1, diagnostic)])
                    .remove(0)
                    .into())
            }
        }
    }

    /// Whether it is a CloudFormation template rather than a definition.
    pub fn is_template(&self) -> bool {
        self.value["Resources"].is_object() && self.value.get("States").is_none()
    }

    /// A problem with what a JSON Pointer names, or with the nearest thing that the file has.
    pub fn problem(&self, pointer: &str, code: Code, message: impl Into<String>) -> Problem {
        self.problems(pointer, vec![Diagnostic::new(code, &Place::default(), message)]).remove(0)
    }

    /// Places diagnostics whose pointers start from `prefix`.
    pub(super) fn problems(&self, prefix: &str, diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
        let mut stray = StraySpace::find(&self.text);
        let found = diagnostics.into_iter().map(|mut diagnostic| {
            diagnostic.pointer.insert_str(0, prefix);
            // In YAML it joins the key or the value beside it, which is then not understood.
            if !self.is_json
                && diagnostic.code == Code::SchemaValidationFailed
                && let Some(stray) = stray.take()
            {
                diagnostic.help = Some(stray.to_string());
            }
            (self.span(&diagnostic), diagnostic)
        });
        Problem::all(&self.name, &self.text, found.collect())
    }

    /// What a diagnostic's pointer names, or as near as the document goes.
    fn span(&self, diagnostic: &Diagnostic) -> Span {
        let outline = |text| if self.is_json { json::outline(text) } else { yaml::outline(text) };
        let mut node = self.outline.get_or_init(|| outline(&self.text));
        for step in diagnostic.pointer.split('/').skip(1) {
            match node.children.get(&step.replace("~1", "/").replace("~0", "~")) {
                Some(child) => node = child,
                None => break,
            }
        }
        let key =
            node.key.as_ref().filter(|_| diagnostic.is_about_key || !node.children.is_empty());
        key.unwrap_or(&node.value).clone()
    }
}

fn parse_json(text: &str) -> Result<Value, (usize, String)> {
    serde_json::from_str(text).map_err(|error| {
        let line_start: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let reason = error.to_string();
        let reason = reason.split(" at line").next().unwrap_or_default();
        // Column 0 means the newline before, as when a string is left open.
        ((line_start + error.column()).saturating_sub(1), format!("Invalid JSON: {reason}"))
    })
}
