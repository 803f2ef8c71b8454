//! A parsed file that can tell where its values are.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::{Options, Problem, Unset, json, substitute, yaml};
use crate::place::Place;
use crate::{Code, Diagnostic};

/// A range of bytes.
pub(super) type Span = Range<usize>;

/// Where a value and its parts are.
#[derive(Default)]
pub(super) struct Outline {
    pub key: Option<Span>,
    pub value: Span,
    pub children: HashMap<String, Outline>,
}

pub(super) struct Document {
    pub name: String,
    /// Without a byte order mark or carriage returns.
    pub text: String,
    pub is_json: bool,
    pub value: Value,
    outline: OnceCell<Outline>,
}

impl Document {
    pub fn parse(
        name: &str,
        text: &str,
        values: &substitute::Values,
        options: &Options,
    ) -> Result<Self, Vec<Problem>> {
        let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let has_ending = |ending| name.to_lowercase().ends_with(ending);
        let is_json = has_ending(".json")
            || (text.trim_start().starts_with('{') && !has_ending(".yaml") && !has_ending(".yml"));
        if is_json {
            let (filled, unset) = substitute::outside_strings(&text, values);
            if !unset.is_empty() && options.unset != Unset::Allowed {
                return Err(Problem::all(name, &text, unset));
            }
            text = filled;
        }
        let parsed = if is_json { parse_json(&text) } else { yaml::parse(&text) };
        match parsed {
            Ok(value) => {
                Ok(Self { name: name.to_owned(), text, is_json, value, outline: OnceCell::new() })
            }
            Err((offset, message)) => {
                let diagnostic =
                    Diagnostic::new(Code::InvalidJsonDescription, &Place::default(), message);
                Err(Problem::all(name, &text, vec![(offset..offset + 1, diagnostic)]))
            }
        }
    }

    /// Places diagnostics whose pointers start from `prefix`.
    pub fn problems(&self, prefix: &str, diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
        let found = diagnostics.into_iter().map(|mut diagnostic| {
            diagnostic.pointer.insert_str(0, prefix);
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
        (line_start + error.column().saturating_sub(1), format!("Invalid JSON: {reason}"))
    })
}
