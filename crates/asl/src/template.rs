//! The fields of a state that compute values, in either query language.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::intrinsic::Intrinsic;
use crate::jsonata::Expression;
use crate::path::{Absence, Miss, Reason};
use crate::place::Place;
use crate::{Data, Edition, EvalError, Path, Payload, Scope, json, pieces};

/// JSON with expressions inside: a payload template, or a JSONata field.
#[derive(Debug)]
pub struct Template(pub(crate) Node);

#[derive(Debug)]
pub(crate) enum Node {
    Constant(Value),
    Object(Vec<(String, Node)>),
    Array(Vec<Node>),
    Computed(Box<Computed>),
}

impl Template {
    /// The template with each expression replaced by its value.
    pub fn render(&self, scope: &Scope) -> Result<Data, EvalError> {
        self.0.render(scope)
    }

    /// The value, if the template holds no expression.
    pub fn as_constant(&self) -> Option<&Value> {
        self.0.as_constant()
    }

    /// The value of a top-level field, if it holds no expression.
    pub fn constant_field(&self, name: &str) -> Option<&Value> {
        match &self.0 {
            Node::Constant(value) => value.get(name),
            Node::Object(fields) => fields.iter().find(|(key, _)| key == name)?.1.as_constant(),
            _ => None,
        }
    }

    /// The expression, if it is the whole template.
    pub fn as_computed(&self) -> Option<&Computed> {
        match &self.0 {
            Node::Computed(computed) => Some(computed),
            _ => None,
        }
    }

    /// Whether this is `{% $states.input %}`, for which the payload can be reused as it is.
    pub fn is_input(&self) -> bool {
        self.is_member("input")
    }

    /// Whether this is `{% $states.result %}`.
    pub fn is_result(&self) -> bool {
        self.is_member("result")
    }

    fn is_member(&self, member: &str) -> bool {
        self.as_computed().is_some_and(|computed| {
            matches!(&computed.formula, Formula::Jsonata(expression) if expression.is_member(member))
        })
    }
}

impl Node {
    pub fn as_constant(&self) -> Option<&Value> {
        match self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    fn render(&self, scope: &Scope) -> Result<Data, EvalError> {
        match self {
            Self::Constant(value) => Ok(Data::Built(value.clone())),
            Self::Computed(computed) => computed.render(scope),
            Self::Array(items) => {
                let items = items.iter().map(|item| Ok(item.render(scope)?.into_value()));
                items.collect::<Result<Value, EvalError>>().map(Data::Built)
            }
            Self::Object(fields) => render_object(fields, scope),
        }
    }
}

/// An object with a shared field is in pieces.
fn render_object(fields: &[(String, Node)], scope: &Scope) -> Result<Data, EvalError> {
    let mut object = Map::with_capacity(fields.len());
    let mut shared: BTreeMap<&str, Payload> = BTreeMap::new();
    for (key, node) in fields {
        // A repeated key keeps its first place and its last value.
        let value = match node.render(scope)? {
            Data::Built(value) => {
                shared.remove(key.as_str());
                value
            }
            Data::Shared(payload) => {
                shared.insert(key, payload);
                Value::Null
            }
        };
        object.insert(key.clone(), value);
    }
    if shared.is_empty() {
        return Ok(Data::Built(object.into()));
    }
    Ok(Data::Shared(pieces::assemble(object.into_iter().map(|(key, value)| {
        let data = shared.remove(key.as_str()).map_or(Data::Built(value), Data::Shared);
        (key, data)
    }))))
}

/// An `Assign` field.
#[derive(Debug)]
pub struct Assign(pub(crate) Vec<(Arc<str>, Node)>);

impl Assign {
    /// Every new value, each computed from the old ones.
    pub fn render(&self, scope: &Scope) -> Result<Vec<(Arc<str>, Data)>, EvalError> {
        self.0.iter().map(|(name, node)| Ok((name.clone(), node.render(scope)?))).collect()
    }

    /// The variables that it sets.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name)
    }
}

/// A field given as a constant, or by its `…Path` twin or a JSONata expression.
#[derive(Debug)]
pub enum Setting<T> {
    Fixed(T),
    Computed(Computed),
}

/// One expression, and the field that holds it.
#[derive(Debug)]
pub struct Computed {
    pub(crate) formula: Formula,
    /// The innermost key, or for a JSONata setting its whole place in the state.
    pub(crate) key: Box<str>,
    pub(crate) place: Place,
}

#[derive(Debug)]
pub(crate) enum Formula {
    Path(Path),
    Intrinsic(Intrinsic),
    Jsonata(Expression),
}

impl Formula {
    /// The paths that it is, or has among its arguments.
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Path(path) => vec![path],
            Self::Intrinsic(intrinsic) => intrinsic.paths(),
            Self::Jsonata(_) => Vec::new(),
        }
    }
}

impl Computed {
    /// The expression's value, of whatever type.
    pub fn evaluate(&self, scope: &Scope) -> Result<Value, EvalError> {
        match &self.formula {
            Formula::Intrinsic(intrinsic) => intrinsic.evaluate(scope),
            Formula::Path(path) => match path.find(scope) {
                Ok(Cow::Borrowed(value)) => scope.copy(value),
                Ok(Cow::Owned(value)) => Ok(value),
                // Only a payload template forgives this.
                Err(Miss::Absent(Absence { reason: Reason::PastTheEnd, .. }))
                    if self.key.ends_with(".$")
                        && scope.environment.edition() != Edition::First =>
                {
                    Ok(Value::Null)
                }
                Err(miss) => Err(miss.into_error(|absence| self.absence(path, absence, scope))),
            },
            Formula::Jsonata(expression) => {
                let value =
                    expression.evaluate(scope).map_err(|why| self.invalid(&why.to_string()))?;
                scope.spend(json::weight(&value))?;
                Ok(value)
            }
        }
    }

    /// The same, sharing a large value where it only passes through.
    fn render(&self, scope: &Scope) -> Result<Data, EvalError> {
        let shared = match &self.formula {
            Formula::Path(path) => path.shareable(scope).cloned(),
            Formula::Intrinsic(intrinsic) => intrinsic.shareable(scope),
            Formula::Jsonata(expression) => expression.shareable(scope),
        };
        match shared {
            Some(payload) => scope.share(payload),
            None => self.evaluate(scope).map(Data::Built),
        }
    }

    fn absence(&self, path: &Path, absence: &Absence, scope: &Scope) -> String {
        match &*self.key {
            key @ ("SecondsPath" | "TimestampPath") => {
                format!("The {key} parameter does not reference an input value: {path}")
            }
            key if key.ends_with(".$") || key == "ErrorPath" || key == "CausePath" => format!(
                "The JSONPath '{path}' specified for the field '{key}' could not be found in the input '{}'",
                path.quote_document(scope)
            ),
            _ => path.invalid(absence),
        }
    }

    /// The field as AWS's causes name it: `SecondsPath`, or in JSONata `ItemReader/ReaderConfig/MaxItems`.
    pub fn field(&self) -> &str {
        &self.key
    }

    /// The path, call or expression, without `{% %}`.
    pub fn source(&self) -> &str {
        match &self.formula {
            Formula::Path(path) => path.text(),
            Formula::Intrinsic(intrinsic) => intrinsic.text(),
            Formula::Jsonata(expression) => expression.text(),
        }
    }

    /// Whether a wrong value is a `States.QueryEvaluationError`, not a `States.Runtime`.
    pub fn is_jsonata(&self) -> bool {
        matches!(self.formula, Formula::Jsonata(_))
    }

    /// The failure for a value that is not of the `expected` type.
    pub fn unexpected_type(&self, expected: &str, value: &Value) -> EvalError {
        let actual = json::type_name(value);
        self.invalid(&format!(
            "returned an unexpected result type. Expected '{expected}', but was '{actual}' for value: {value}"
        ))
    }

    /// The failure whose cause names this expression and goes on with `detail`.
    pub fn invalid(&self, detail: &str) -> EvalError {
        let source = self.source();
        if self.is_jsonata() {
            let field = self.place.field();
            let cause = format!(
                "The JSONata expression '{source}' specified for the field '{field}' {detail}"
            );
            EvalError::query(&field, cause)
        } else {
            EvalError::runtime(format!(
                "The JSONPath '{source}' specified for the field '{}' {detail}",
                self.key
            ))
        }
    }
}

/// `InputPath`, `OutputPath` or `ItemsPath`.
#[derive(Debug, Default)]
pub enum PathFilter {
    /// Absent, or `$`.
    #[default]
    Whole,
    /// `null`, which gives `{}`.
    Discard,
    Path(Path),
}

impl PathFilter {
    /// The part of the scope's input that passes.
    pub fn apply(&self, scope: &Scope) -> Result<Data, EvalError> {
        match self {
            Self::Whole => Ok(scope.input.to_data()),
            Self::Discard => Ok(Data::Built(Map::new().into())),
            Self::Path(path) => match path.shareable(scope) {
                Some(payload) => Ok(payload.into()),
                None => Ok(Data::Built(path.select(scope)?.into_owned())),
            },
        }
    }

    /// The same for `ItemsPath`, which is a reference path and fails as one.
    pub fn apply_as_reference(&self, scope: &Scope) -> Result<Data, EvalError> {
        self.apply(scope).map_err(|error| match self {
            Self::Path(path) if scope.environment.edition() != Edition::First => {
                path.conflict(scope).unwrap_or(error)
            }
            _ => error,
        })
    }
}

/// Where a result goes in the state's input.
#[derive(Debug, Default)]
pub enum ResultPath {
    /// Absent, or `$`.
    #[default]
    Replace,
    /// `null`, which keeps the input.
    Discard,
    At(Path),
}

impl ResultPath {
    /// Combines the state's raw input with its result.
    pub fn apply(&self, input: Data, result: Data, edition: Edition) -> Result<Data, EvalError> {
        match self {
            Self::Replace => Ok(result),
            Self::Discard => Ok(input),
            Self::At(path) => path.put(input, result).map_err(|conflict| match edition {
                Edition::First => EvalError { error: "States.ResultPathMatchFailure", ..conflict },
                _ => conflict,
            }),
        }
    }
}
