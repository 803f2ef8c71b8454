//! Definitions as people keep them: JSON or YAML files with `${Name}` placeholders. Problems come
//! back with their line and column.

mod advice;
mod document;
mod json;
pub mod placeholder;
mod problem;
mod stray;
mod substitute;
mod syntax;
mod yaml;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

pub use self::advice::likely_cause;
pub use self::document::Document;
pub use self::problem::Problem;
use self::substitute::Substitution;
pub use self::syntax::Syntax;
pub use self::yaml::from_yaml;
pub use crate::compile::MAX_DEFINITION_BYTES;
use crate::json_tree::repeated_states;
use crate::{Code, Definition, Services, Severity};

/// Larger files are refused before they are parsed.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// How to read a definition.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Values for `${Name}`.
    pub values: BTreeMap<String, Value>,
    /// Names that are placeholders for certain and have no value, here or inside one of `values`.
    pub lacking: BTreeMap<String, Lack>,
    pub unset: Unset,
    pub syntax: Syntax,
    /// Judges it as an Express workflow.
    pub express: bool,
    /// Also holds its Tasks against these.
    pub services: Option<Arc<dyn Services>>,
}

/// Why a placeholder has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// Deploying its template would give it one.
    UntilDeployed,
    /// Nothing would, so it may be a misspelling.
    Undeclared,
}

/// What becomes of a placeholder that has no value. One that passes gets a stand-in where its text
/// would be invalid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unset {
    /// It is an error.
    #[default]
    Refused,
    /// It is a warning if deploying its template would give it a value, and otherwise an error.
    LeftToDeployment,
    /// It passes, for work that calls no resource.
    Allowed,
    /// It stays as text, as in a definition that the API is given, with a warning and no stand-in.
    Kept,
}

/// A state machine's definition, and what is wrong with it.
#[derive(Debug, Default)]
pub struct Machine {
    /// The definition as the API takes it: JSON, with substitutions made.
    pub text: String,
    /// Present unless one of the problems is an error.
    pub definition: Option<Arc<Definition>>,
    /// Errors and warnings, in source order.
    pub problems: Vec<Problem>,
}

impl From<Problem> for Machine {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }
}

/// The definition in a file's text.
pub fn load(file: &str, text: &str, options: &Options) -> Machine {
    let mut options = options.clone();
    let text = match document::is_json(file, text) {
        true => substitute::outside_strings(text, &mut options),
        false => text.to_owned(),
    };
    match Document::parse(file, &text, options.syntax) {
        Ok(document) if document.value.is_null() => {
            document.problem("", Code::SchemaValidationFailed, "The file is empty").into()
        }
        Ok(document) if document.is_template() => {
            let message = "This is a template, where one definition is wanted";
            document.problem("/Resources", Code::SchemaValidationFailed, message).into()
        }
        Ok(document) => compile(&document, "", &document.value, &options),
        Err(problem) => (*problem).into(),
    }
}

/// Compiles `value`, which was made from what stands at `pointer` in the document.
pub fn compile(document: &Document, pointer: &str, value: &Value, options: &Options) -> Machine {
    let mut substitution = Substitution::new(options);
    let value = substitution.apply(value);
    let is_verbatim = document.is_json && value == document.value;
    let text = match is_verbatim {
        true => document.text.clone(),
        // Our own indentation must not take a definition over AWS's limit.
        false => Some(format!("{value:#}"))
            .filter(|indented| indented.len() <= MAX_DEFINITION_BYTES)
            .unwrap_or_else(|| value.to_string()),
    };
    let (definition, mut diagnostics) = match Definition::compile(&text) {
        Ok(definition) => {
            let mut diagnostics = definition.warnings();
            if let Some(services) = &options.services {
                diagnostics.extend(definition.service_problems(&**services));
            }
            if options.express {
                diagnostics.retain(|it| it.code != Code::HistoryLimit);
                diagnostics.extend(definition.express_problems());
            }
            (Some(Arc::new(definition)), diagnostics)
        }
        Err(errors) => (None, errors.into_iter().filter(|it| !it.is_consequence).collect()),
    };
    if document.is_json && !is_verbatim {
        diagnostics.extend(repeated_states(&document.text));
    }
    let unset = substitution.unset();
    let errors = unset.iter().filter(|it| it.severity() == Severity::Error);
    let explained: HashSet<&str> = errors.map(|it| it.pointer.as_str()).collect();
    diagnostics.retain(|it| !explained.contains(it.pointer.as_str()));
    diagnostics.extend(unset);
    let is_valid = diagnostics.iter().all(|it| it.severity() == Severity::Warning);
    let problems = document.problems(pointer, diagnostics);
    Machine { text, definition: definition.filter(|_| is_valid), problems }
}
