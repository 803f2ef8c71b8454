//! Turns JSON into the model, validating as it goes.
//!
//! A field with a problem is reported and replaced by a stand-in, so that one pass finds every
//! problem. The model is handed out only if there was none.
//!
//! A problem that leaves no model is passed to [`Compiler::report`]. A rule of admission, which
//! refuses something that could run, uses [`Compiler::disallow`], and does not bind a definition
//! that was stored before the rule was made.

mod choice;
mod expressions;
mod fields;
mod flow;
mod integrations;
mod map;
mod state;
mod task;
mod variables;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use self::fields::{Field, Object};
pub use self::integrations::optimized_integrations;
pub(crate) use self::integrations::unrecognized;
use crate::json::syntax_error;
use crate::json_tree::repeated_states;
use crate::place::Place;
use crate::{Code, Definition, Diagnostic, Edition, QueryLanguage, Severity, State, StateId};

/// AWS's limit on a definition's text.
pub const MAX_DEFINITION_BYTES: usize = 1 << 20;
/// Further problems of the same severity are dropped.
const MAX_DIAGNOSTICS: usize = 1000;
/// AWS's limit on the names of states and variables.
const MAX_NAME_CHARACTERS: usize = 80;
const MAX_SECONDS: u64 = 99_999_999;

#[derive(Default)]
struct Compiler {
    edition: Edition,
    /// The definition has been accepted before.
    is_stored: bool,
    /// The definition is for TestState, whose request may supply any variable.
    is_tested: bool,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    /// Indexed by id; a slot is empty until its state compiles.
    states: Vec<Option<State>>,
    by_name: HashMap<Arc<str>, StateId>,
    labels: HashSet<String>,
    regexes: usize,
    machine_language: QueryLanguage,
    /// The flows being compiled, innermost last.
    flows: Vec<flow::OpenFlow>,
    /// The language of the state being compiled.
    language: QueryLanguage,
    /// The variables that it has read so far.
    references: IndexSet<String>,
    /// A bound on the work of its JSONata expressions so far, on data of an ordinary size.
    jsonata_work: f64,
}

pub(crate) fn machine(text: &str, is_tested: bool) -> Result<Definition, Vec<Diagnostic>> {
    let mut compiler = Compiler { is_tested, ..Compiler::default() };
    let value = parse(text)?;
    repeated_states(text).into_iter().for_each(|problem| compiler.report(problem));
    compiler.finish(&value)
}

pub(crate) fn stored_machine(text: &str, edition: Edition) -> Result<Definition, Vec<Diagnostic>> {
    Compiler { edition, is_stored: true, ..Compiler::default() }.finish(&parse(text)?)
}

pub(crate) fn lone_state(name: &str, text: &str) -> Result<Definition, Vec<Diagnostic>> {
    let state = parse(text)?;
    let mut machine = json!({ "StartAt": name, "States": { name: state } });
    let branches =
        ["Choices", "Catch"].into_iter().filter_map(|key| state[key].as_array()).flatten();
    let targets = branches.chain([&state]).map(|it| &it["Next"]).chain([&state["Default"]]);
    for target in targets.filter_map(Value::as_str).filter(|&target| target != name) {
        machine["States"][target] = json!({ "Type": "Succeed" });
    }
    Compiler { is_tested: true, ..Compiler::default() }.finish(&machine)
}

fn parse(text: &str) -> Result<Value, Vec<Diagnostic>> {
    let refuse = |code, message: String, location| {
        vec![Diagnostic { location, ..Diagnostic::new(code, &Place::default(), message) }]
    };
    if text.len() > MAX_DEFINITION_BYTES {
        let message = format!("Definition must be at most {MAX_DEFINITION_BYTES} bytes");
        return Err(refuse(Code::SchemaValidationFailed, message, String::new()));
    }
    match serde_json::from_str(text) {
        Ok(value @ Value::Object(_)) => Ok(value),
        Err(error) if !text.trim().is_empty() => {
            let (problem, column) = syntax_error(text, &error);
            let line = error.line();
            let location =
                format!("[Source: (String)\"{text:.500}\"; line: {line}, column: {column}]");
            let message = format!("{problem}\n at {location}");
            Err(refuse(Code::InvalidJsonDescription, message, location))
        }
        _ => {
            let message = "Definition must be a valid JSON object".to_owned();
            Err(refuse(Code::SchemaValidationFailed, message, String::new()))
        }
    }
}

impl Compiler {
    fn finish(mut self, value: &Value) -> Result<Definition, Vec<Diagnostic>> {
        let root = Field { key: "", value, place: Place::default() };
        let definition = self.object(&root).and_then(|object| self.definition(object));
        // AWS checks the fields first, then the transitions, then that there is an end.
        self.errors.sort_by_key(|error| match error.code {
            Code::MissingTransitionTarget => 1,
            Code::MissingEndState => 2,
            _ => 0,
        });
        definition.filter(|_| self.errors.is_empty()).ok_or(self.errors)
    }

    fn definition(&mut self, mut object: Object) -> Option<Definition> {
        self.machine_language = self.query_language(&mut object).unwrap_or_default();
        self.comment(&mut object);
        object.get("Version").and_then(|version| self.string(&version));
        let timeout_seconds =
            object.get("TimeoutSeconds").and_then(|it| self.integer(&it, 0..=MAX_SECONDS));
        let root = self.flow(&mut object, None, true);
        self.close(object);
        let states: Vec<State> = self.states.drain(..).collect::<Option<_>>()?;
        Some(Definition {
            root: root?,
            language: self.machine_language,
            timeout_seconds,
            may_block: states.iter().any(|state| state.may_block),
            states,
            by_name: std::mem::take(&mut self.by_name),
            remarks: std::mem::take(&mut self.warnings),
        })
    }

    fn query_language(&mut self, object: &mut Object) -> Option<QueryLanguage> {
        let languages =
            [("JSONPath", QueryLanguage::JsonPath), ("JSONata", QueryLanguage::Jsonata)];
        self.keyword(&object.get("QueryLanguage")?, &languages)
    }

    fn is_jsonata(&self) -> bool {
        self.language == QueryLanguage::Jsonata
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        let list = match diagnostic.severity() {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        if list.len() < MAX_DIAGNOSTICS {
            list.push(diagnostic);
        }
    }

    /// Reports that a rule of admission is broken.
    fn disallow(&mut self, diagnostic: Diagnostic) {
        if !self.is_stored {
            self.report(diagnostic);
        }
    }

    /// Reports a schema error, and gives the `None` that stands for the field.
    fn refuse<T>(&mut self, place: &Place, message: impl Into<String>) -> Option<T> {
        self.report(schema(place, message));
        None
    }

    /// Reports that `word` is unknown, with the candidate that was probably meant.
    fn report_unknown<'a>(
        &mut self,
        mut diagnostic: Diagnostic,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) {
        if self.errors.len() < MAX_DIAGNOSTICS {
            let meant = crate::closest(word, known).map(|meant| format!("did you mean '{meant}'?"));
            diagnostic.help = meant.or(diagnostic.help);
            self.report(diagnostic);
        }
    }
}

fn schema(place: &Place, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Code::SchemaValidationFailed, place, message)
}
