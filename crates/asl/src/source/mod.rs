//! Definitions as people keep them: JSON or YAML files with `${Name}` placeholders, alone or
//! inside SAM and CloudFormation templates. Problems come back with their line and column.

mod cloudformation;
mod document;
mod json;
mod problem;
mod substitute;
mod yaml;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;

use serde_json::Value;

use self::cloudformation::{Body, Stack};
use self::document::Document;
pub(crate) use self::json::repeated_states;
pub use self::problem::Problem;
use self::substitute::Substitution;
pub use self::yaml::from_yaml;
use crate::compile::MAX_DEFINITION_BYTES;
use crate::place::Place;
use crate::{Code, Definition, Diagnostic, Severity};

/// Larger files are refused before they are parsed.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// How to read a file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Values for `${Name}`, which override a template's own.
    pub values: BTreeMap<String, String>,
    pub unset: Unset,
    /// Judges every machine as an Express one.
    pub express: bool,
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
}

/// One state machine of a file.
#[derive(Debug)]
pub struct Machine {
    /// The template's name for it, or else the file's name without its endings, with `-` for each
    /// character that a name cannot have.
    pub name: String,
    /// Its key in a template's `Resources`.
    pub logical_id: Option<String>,
    pub express: bool,
    /// The definition as the API takes it: JSON, with substitutions made.
    pub text: String,
    /// Present unless one of the problems is an error.
    pub definition: Option<Arc<Definition>>,
    /// Errors and warnings, in source order.
    pub problems: Vec<Problem>,
}

/// Reads a file that a template names, relative to the template, giving its path and its text.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> io::Result<(String, String)>;

/// Every state machine in a file's text. A file that cannot be parsed counts as one invalid machine.
pub fn load(file: &str, text: &str, options: &Options, read: ReadFile) -> Vec<Machine> {
    let base = file.rsplit(['/', '\\']).next().unwrap_or(file);
    let name = base.split('.').find(|part| !part.is_empty()).unwrap_or(base);
    // A file's name may hold what a machine's may not.
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"-_+@=!()'".contains(c), "-");
    let machine = Machine::named(&format!("{name:.80}"), None, options.express);
    let values = substitute::values(options);
    match Document::parse(file, text, &values, options) {
        Err(problems) => vec![Machine { problems, ..machine }],
        Ok(document) => match Stack::new(&document, &values) {
            Some(stack) => machines_of(&stack, &document, options, read),
            None => {
                let deferred = HashSet::new();
                let substitution = Substitution::new(&values, &deferred);
                vec![machine.compile(&document, "", &document.value, substitution, options)]
            }
        },
    }
}

fn machines_of(
    stack: &Stack,
    template: &Document,
    options: &Options,
    read: ReadFile,
) -> Vec<Machine> {
    let machines = stack.machines().map(|declared| {
        let machine = Machine::named(
            &declared.name,
            Some(declared.logical_id),
            declared.express || options.express,
        );
        let (pointer, values) = (&declared.pointer, &declared.substitutions);
        let substitution = Substitution::new(values, &declared.deferred);
        let refuse = |message| {
            let problem = Diagnostic::new(Code::UnresolvedSubstitution, &Place::default(), message);
            template.problems(pointer, vec![problem])
        };
        let found = match declared.body {
            Body::Inline(value) => {
                return machine.compile(template, pointer, &value, substitution, options);
            }
            Body::Text(text) => Ok((format!("{}#{}", template.name, declared.logical_id), text)),
            Body::File(path) => {
                read(&path).map_err(|error| refuse(format!("cannot read {path}: {error}")))
            }
            Body::Unavailable(why) => Err(refuse(why)),
        };
        match found.and_then(|(file, text)| Document::parse(&file, &text, values, options)) {
            Ok(document) => machine.compile(&document, "", &document.value, substitution, options),
            Err(problems) => Machine { problems, ..machine },
        }
    });
    machines.collect()
}

impl Machine {
    fn named(name: &str, logical_id: Option<&str>, express: bool) -> Self {
        Self {
            name: name.to_owned(),
            logical_id: logical_id.map(str::to_owned),
            express,
            text: String::new(),
            definition: None,
            problems: Vec::new(),
        }
    }

    /// Compiles `value`, which stands at `prefix` in the document.
    fn compile(
        self,
        document: &Document,
        prefix: &str,
        value: &Value,
        mut substitution: Substitution,
        options: &Options,
    ) -> Self {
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
                if self.express {
                    diagnostics.retain(|it| it.code != Code::HistoryLimit);
                    diagnostics.extend(definition.express_problems());
                }
                (Some(Arc::new(definition)), diagnostics)
            }
            Err(errors) => (None, errors),
        };
        if document.is_json && !is_verbatim {
            diagnostics.extend(repeated_states(&document.text));
        }
        let unset = substitution.unset(options.unset);
        let errors = unset.iter().filter(|it| it.severity() == Severity::Error);
        let explained: HashSet<&str> = errors.map(|it| it.pointer.as_str()).collect();
        diagnostics.retain(|it| !explained.contains(it.pointer.as_str()));
        diagnostics.extend(unset);
        let is_valid = diagnostics.iter().all(|it| it.severity() == Severity::Warning);
        let problems = document.problems(prefix, diagnostics);
        Self { text, definition: definition.filter(|_| is_valid), problems, ..self }
    }
}
