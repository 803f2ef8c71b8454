//! What expressions can see.

use std::cell::{Cell, OnceCell};

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{Data, Document, Edition, EvalError, Path, Payload, json};

/// How much work one field, or all the rules of one Choice, may take. The unit is a byte copied or
/// scanned, so the same data always gives the same verdict. Far above any payload's limit, it
/// stops a small definition from multiplying its input until time or memory runs out.
const ALLOWANCE: usize = 192 << 20;
/// The environment hears of work in lots, since a filter pays several times for each item.
const REPORTED_AT_ONCE: usize = 4096;

/// Where the context object has the execution's input.
pub(crate) const EXECUTION_INPUT: [&str; 2] = ["Execution", "Input"];

/// The parts of an execution that expressions read on demand.
pub trait Environment {
    /// Builds the context object. `Execution.Input`, which can be large, may be left out unless
    /// `with_input` is set.
    fn context(&self, with_input: bool) -> Value;

    /// `Execution.Input` of the context object, if it can be read without building that.
    fn execution_input(&self) -> Option<Document<'_>> {
        None
    }

    /// A variable's value as it was when the state was entered.
    fn variable(&self, name: &str) -> Option<Document<'_>>;

    /// The time, for `$now` and `$millis`.
    fn now(&self) -> DateTime<Utc>;

    /// The next 64 bits of the execution's seeded generator.
    fn random(&self) -> u64;

    /// The rules to evaluate by.
    fn edition(&self) -> Edition {
        Edition::Current
    }

    /// Is told of work as it is done, in units of about one byte copied.
    fn count_work(&self, _units: usize) {}
}

/// The data that one field of a state evaluates against, and its allowance of work. Cheap to make.
pub struct Scope<'a> {
    pub(crate) input: Document<'a>,
    pub(crate) result: Option<Document<'a>>,
    pub(crate) error_output: Option<Document<'a>>,
    pub(crate) environment: &'a dyn Environment,
    contexts: [OnceCell<Value>; 2],
    spent: Cell<usize>,
}

impl<'a> Scope<'a> {
    /// `input` is `$` in JSONPath and `$states.input` in JSONata.
    pub fn new(input: impl Into<Document<'a>>, environment: &'a dyn Environment) -> Self {
        let (contexts, spent) = Default::default();
        Self { input: input.into(), result: None, error_output: None, environment, contexts, spent }
    }

    /// Adds `$states.result`.
    pub fn with_result(self, result: impl Into<Document<'a>>) -> Self {
        Self { result: Some(result.into()), ..self }
    }

    /// Adds `$states.errorOutput`.
    pub fn with_error_output(self, error_output: impl Into<Document<'a>>) -> Self {
        Self { error_output: Some(error_output.into()), ..self }
    }

    /// The context object, with at least what lies at and below these leading fields.
    pub(crate) fn context_at<'f>(&self, fields: impl IntoIterator<Item = &'f str>) -> &Value {
        let with_input = fields.into_iter().zip(EXECUTION_INPUT).all(|(a, b)| a == b);
        self.contexts[usize::from(with_input)].get_or_init(|| self.environment.context(with_input))
    }

    /// Takes from the allowance, unless too little is left.
    #[inline]
    fn afford(&self, units: usize) -> bool {
        let before = self.spent.get();
        if units > ALLOWANCE - before {
            return false;
        }
        self.spent.set(before + units);
        let lots = (before + units) / REPORTED_AT_ONCE - before / REPORTED_AT_ONCE;
        if lots > 0 {
            self.environment.count_work(lots * REPORTED_AT_ONCE);
        }
        true
    }

    /// Pays for data that is about to be made.
    pub(crate) fn spend(&self, bytes: usize) -> Result<(), EvalError> {
        if self.afford(bytes) {
            return Ok(());
        }
        Err(too_much_data())
    }

    /// Pays for a search or a comparison that `path` is about to make.
    #[inline]
    pub(crate) fn search(&self, path: &Path, units: usize) -> Result<(), EvalError> {
        if self.afford(units) { Ok(()) } else { Err(too_much_work(path)) }
    }

    pub(crate) fn copy(&self, value: &Value) -> Result<Value, EvalError> {
        self.spend(json::weight(value))?;
        Ok(value.clone())
    }

    /// Sharing is no work, but takes from the allowance, since a later step may make the copy.
    pub(crate) fn share(&self, payload: Payload) -> Result<Data, EvalError> {
        let spent = self.spent.get().saturating_add(payload.measure().weight);
        if spent > ALLOWANCE {
            return Err(too_much_data());
        }
        self.spent.set(spent);
        Ok(Data::Shared(payload))
    }
}

#[cold]
fn too_much_data() -> EvalError {
    EvalError {
        error: crate::DATA_LIMIT_EXCEEDED,
        message: "The field's value exceeds the maximum number of bytes service limit.".into(),
        location: None,
    }
}

#[cold]
fn too_much_work(path: &Path) -> EvalError {
    EvalError::runtime(format!(
        "The JSONPath '{path}' takes too much work: it goes over the same data again and again."
    ))
}
