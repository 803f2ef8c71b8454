//! JSONata as Step Functions has it. No other module names the library.
//!
//! The library has no bound on memory and cannot be stopped within a step. So an expression runs in
//! this process only if [`cost`] proves it cheap for the data at hand, as it does for most. Any
//! other runs in the [`sandbox`]. Both places call the same [`Program::run`], and give the same.

mod convert;
mod corrections;
mod cost;
mod functions;
mod merge;
mod program;
mod reads;
pub mod sandbox;
mod scalars;
#[cfg(test)]
mod suite;
mod tree;
mod url;
mod wording;

use jsonata_core::value::JValue;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::convert::Converter;
pub(crate) use self::cost::MAX_WORK;
use self::merge::Merge;
use self::program::{Inputs, Program};
use self::scalars::OnScalars;
pub(crate) use self::wording::syntax_error;
use crate::{Payload, Scope};

/// The bound on an expression's work is for the worst case, which real data is far from.
const PESSIMISM: f64 = 8.0;
/// What it takes to prepare the library for any evaluation.
const SETUP_WORK: usize = 8 << 10;
/// What a trip to the sandbox counts for. The time that it took would differ from run to run.
const SANDBOX_WORK: usize = 512 << 10;

/// Why an expression gave no value. Displays as the end of AWS's cause.
#[derive(Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum NoValue {
    #[error("returned nothing (undefined).")]
    Undefined,
    #[error("returned an unsupported result type.")]
    Unsupported,
    #[error("threw an error during evaluation. {0}")]
    Threw(String),
}

#[derive(Debug)]
pub(crate) struct Expression {
    text: Box<str>,
    program: Box<Program>,
    merge: Option<Box<Merge>>,
    on_scalars: Option<Box<OnScalars>>,
}

/// The expression inside `{% … %}`, if `text` is one.
pub(crate) fn unwrap(text: &str) -> Option<&str> {
    text.strip_prefix("{%")?.strip_suffix("%}").map(str::trim)
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let expression = Self::parse_alone(text)?;
        Ok(Self { merge: Merge::of(text, &expression.program).map(Box::new), ..expression })
    }

    fn parse_alone(text: &str) -> Result<Self, String> {
        let program = Box::new(Program::parse(text)?);
        let on_scalars = OnScalars::of(&program).map(Box::new);
        Ok(Self { text: text.into(), program, merge: None, on_scalars })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What AWS refuses in this expression, where `$states` has only these members.
    pub fn unsupported(&self, members: &[&str]) -> Option<String> {
        let reads = &self.program.reads;
        reads.unsupported.clone().or_else(|| {
            let missing = reads.members().find(|member| !members.contains(member))?;
            Some(format!("Field '$states.{missing}' does not exist."))
        })
    }

    /// The workflow variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.program.reads.variables()
    }

    /// Whether it is this member of `$states` and nothing more.
    pub fn is_member(&self, member: &str) -> bool {
        self.program.reads.plain_path.as_ref().is_some_and(|path| *path == ["states", member])
    }

    /// A bound on its work for data of an ordinary size, to be held against [`MAX_WORK`].
    pub fn ordinary_work(&self) -> f64 {
        cost::for_ordinary_data(self)
    }

    /// What [`Expression::evaluate`] would give, if that is large and need not be copied.
    pub fn shareable(&self, scope: &Scope) -> Option<Payload> {
        if let Some(merge) = &self.merge {
            return merge.evaluate(scope);
        }
        let (root, fields) = reads::root_of(self.program.reads.plain_path.as_deref()?, scope)?;
        root.shareable_at(fields.iter().map(String::as_str)).cloned()
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Value, NoValue> {
        let (reads, environment) = (&self.program.reads, scope.environment);
        if let Some(found) = reads.plain_path.as_ref().and_then(|it| reads::look_up(it, scope)) {
            return Ok(found.to_data().into_value());
        }
        if let Some(value) = self.on_scalars.as_ref().and_then(|it| it.evaluate(scope)) {
            environment.count_work(SETUP_WORK + self.text.len());
            return Ok(value);
        }
        let converter = Converter::new(environment.edition());
        let inputs = Inputs {
            variables: reads.gather(scope, &converter),
            converter,
            edition: environment.edition(),
            now_millis: environment.now().timestamp_millis(),
            seed: if self.program.needs_seed { environment.random() } else { 0 },
        };
        let work = cost::for_data(self, &inputs.variables);
        if work > MAX_WORK
            && let Some(sandbox) = sandbox::installed()
        {
            environment.count_work(SANDBOX_WORK);
            return sandbox::evaluate(sandbox, &self.text, inputs);
        }
        environment.count_work(SETUP_WORK + (work.min(MAX_WORK) / PESSIMISM) as usize);
        self.program.run(inputs, &JValue::Undefined)
    }
}
