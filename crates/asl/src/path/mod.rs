//! JSONPath in Jayway's dialect, which is the one Step Functions speaks.

mod filter;
mod miss;
mod parse;
mod pattern;
mod select;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use self::filter::Filter;
pub(crate) use self::miss::{Absence, Miss, Reason};
pub(crate) use self::parse::{embedded_path, is_variable_name};
use self::select::Selector;
use crate::cursor::Cursor;
use crate::scope::EXECUTION_INPUT;
use crate::{Data, Document, Edition, EvalError, Payload, Scope, SyntaxError, pieces};

static NO_FIELDS: LazyLock<Value> = LazyLock::new(|| Map::new().into());

/// A compiled path. Displays as it was written.
#[derive(Debug)]
pub struct Path {
    text: Box<str>,
    root: Root,
    steps: Vec<Step>,
    function: Option<Function>,
}

#[derive(Debug, PartialEq, Eq)]
enum Root {
    Input,
    Context,
    Variable(String),
    /// `@`, inside a filter.
    Current,
}

#[derive(Debug)]
enum Step {
    Field(String),
    Fields(Vec<String>),
    Index(i64),
    Indexes(Vec<i64>),
    Slice(Option<i64>, Option<i64>),
    Wildcard,
    /// `..`: the next step applies to the value and to everything inside it.
    Descend,
    Filter(Filter),
}

#[derive(Clone, Copy, Debug)]
enum Function {
    Length,
    Min,
    Max,
    Sum,
    Average,
    Keys,
    First,
    Last,
}

impl Path {
    /// The value that the path names. A path that can match many values gives an array of them.
    pub fn select<'a>(&self, scope: &'a Scope<'_>) -> Result<Cow<'a, Value>, EvalError> {
        self.find(scope).map_err(|miss| miss.into_error(|absence| self.invalid(absence)))
    }

    /// What a `ResultPath` of this path has put into `document`.
    pub fn take_from(&self, mut document: Value) -> Option<Value> {
        self.place(&self.steps, &mut document).ok().map(Value::take)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The path as AWS's causes spell it, from the root of the document that it reads. The first
    /// `$` of `$$` only chooses that document.
    pub fn within_document(&self) -> &str {
        if self.root == Root::Context { &self.text[1..] } else { &self.text }
    }

    pub(crate) fn invalid(&self, absence: &Absence) -> String {
        format!("Invalid path '{}' : {}", self.within_document(), absence.why)
    }

    pub(crate) fn find<'a>(&self, scope: &'a Scope<'_>) -> Result<Cow<'a, Value>, Miss> {
        let is_first_edition = scope.environment.edition() == Edition::First;
        if self.has_function() && !is_first_edition {
            return Err(Miss::absent("AWS has no functions in paths"));
        }
        let (root, mut taken) = self.origin(scope).ok_or_else(|| {
            let name = self.variable().unwrap_or_default();
            Miss::absent(format!("The variable '{name}' has not been assigned"))
        })?;
        // Going straight to the right piece of a large object saves putting it together.
        let mut start = root;
        while let (Some(_), Some(Step::Field(name))) = (start.pieces(), self.steps.get(taken)) {
            (start, taken) = match start.field(name) {
                Some(field) => (field, taken + 1),
                None => (Document::Value(&NO_FIELDS), taken),
            };
        }
        let start = start.value();
        // Anywhere later in a path, a slice of what is no array just matches nothing.
        if matches!(self.steps[..], [Step::Slice(..), ..]) && !start.is_array() && !is_first_edition
        {
            return Err(Miss::at_step(&self.steps, 0, start));
        }
        Selector { scope, whole: self, root }.select_from(self, taken, start)
    }

    /// What [`Path::find`] would give, if that is large and need not be copied.
    pub(crate) fn shareable<'a>(&self, scope: &'a Scope<'_>) -> Option<&'a Payload> {
        let (root, taken) = self.origin(scope).filter(|_| self.is_only_fields())?;
        root.shareable_at(self.leading_fields().skip(taken)).filter(|_| !self.has_function())
    }

    fn is_only_fields(&self) -> bool {
        self.leading_fields().count() == self.steps.len()
    }

    fn leading_fields(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map_while(|step| match step {
            Step::Field(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Where a search begins, and how many steps that saves: the execution's input can be read
    /// without the context object.
    fn origin<'a>(&self, scope: &'a Scope<'_>) -> Option<(Document<'a>, usize)> {
        if self.root == Root::Context
            && self.leading_fields().take(EXECUTION_INPUT.len()).eq(EXECUTION_INPUT)
            && !self.steps.iter().any(|step| matches!(step, Step::Filter(_)))
            && let Some(input) = scope.environment.execution_input()
        {
            return Some((input, EXECUTION_INPUT.len()));
        }
        Some((self.document(scope)?, 0))
    }

    /// The document that the path starts from.
    fn document<'a>(&self, scope: &'a Scope<'_>) -> Option<Document<'a>> {
        match &self.root {
            Root::Input | Root::Current => Some(scope.input),
            Root::Variable(name) => scope.environment.variable(name),
            Root::Context => Some(scope.context_at(self.leading_fields()).into()),
        }
    }

    /// That document for a cause to quote: the input keeps the spacing that it was sent with.
    pub(crate) fn quote_document<'a>(&self, scope: &'a Scope<'_>) -> Cow<'a, str> {
        match self.document(scope).filter(|_| self.root != Root::Input) {
            Some(document) => document.value().to_string().into(),
            None => scope.input.text(),
        }
    }

    /// The failure of a path of fields alone, if one of them is not there.
    pub(crate) fn conflict(&self, scope: &Scope<'_>) -> Option<EvalError> {
        let mut document = self.document(scope).filter(|_| self.is_only_fields())?;
        for name in self.leading_fields() {
            match document.field(name) {
                Some(inner) => document = inner,
                None => return Some(step_conflict(name, document.value())),
            }
        }
        None
    }

    pub(crate) fn reads_input(&self) -> bool {
        self.root == Root::Input
    }

    /// Whether it ends in a function such as `length()`.
    pub(crate) fn has_function(&self) -> bool {
        self.function.is_some()
    }

    /// The variable that the path reads.
    pub(crate) fn variable(&self) -> Option<&str> {
        match &self.root {
            Root::Variable(name) => Some(name),
            _ => None,
        }
    }

    /// Whether this is `$` alone.
    pub(crate) fn is_whole_input(&self) -> bool {
        self.root == Root::Input && self.steps.is_empty() && self.function.is_none()
    }

    /// Whether this names one place in the input, so that it can be written to.
    pub(crate) fn is_writable(&self) -> bool {
        let single = |step: &Step| matches!(step, Step::Field(_) | Step::Index(_));
        self.root == Root::Input && self.function.is_none() && self.steps.iter().all(single)
    }

    /// The document with `result` in the place that a writable path names.
    pub(crate) fn put(&self, document: Data, result: Data) -> Result<Data, EvalError> {
        self.put_at(&self.steps, document, result)
    }

    fn put_at(&self, steps: &[Step], document: Data, result: Data) -> Result<Data, EvalError> {
        let whole = Document::from(&document);
        match (steps, whole.pieces()) {
            ([], _) => Ok(result),
            ([Step::Field(name), rest @ ..], Some(pieces)) => {
                let old = whole.field(name).unwrap_or(Document::Value(&NO_FIELDS));
                let new = self.put_at(rest, old.to_data(), result)?;
                Ok(Data::Shared(pieces::change(pieces, [(name.clone(), new)])))
            }
            _ => {
                let mut value = document.into_value();
                *self.place(steps, &mut value)? = result.into_value();
                Ok(Data::Built(value))
            }
        }
    }

    /// Where these of its steps lead, with any missing objects on the way created.
    fn place<'a>(&self, steps: &[Step], start: &'a mut Value) -> Result<&'a mut Value, EvalError> {
        let mut parent = start;
        for step in steps {
            let position = match (step, &*parent) {
                (Step::Index(index), Value::Array(items)) => {
                    select::position(*index, items.len()).filter(|&it| it < items.len())
                }
                _ => None,
            };
            parent = match (step, parent, position) {
                (Step::Field(name), Value::Object(fields), _) => {
                    fields.entry(name).or_insert_with(|| Map::new().into())
                }
                (_, Value::Array(items), Some(position)) => &mut items[position],
                (Step::Field(name), array @ Value::Array(_), _) => {
                    return Err(step_conflict(name, array));
                }
                (_, other, _) => {
                    let message = format!("Unable to apply ReferencePath {self} to input {other}");
                    return Err(EvalError::conflict(message));
                }
            };
        }
        Ok(parent)
    }
}

fn step_conflict(name: &str, value: &Value) -> EvalError {
    EvalError::conflict(format!("Unable to apply step \"{name}\" to input {value}"))
}

impl FromStr for Path {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Cursor::whole(text, parse::standalone_path)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
