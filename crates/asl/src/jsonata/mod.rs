//! JSONata as Step Functions has it. No other module names the library.
//!
//! The library checks its deadline only between steps, and has no bound on memory. Three things
//! close the gap: [`meter`] cancels an evaluation that holds too much, [`guard`] measures each
//! value before it can be doubled, and [`functions`] prices the built-ins whose one call can
//! explode.

mod contain;
mod convert;
mod functions;
mod guard;
mod meter;
mod numbers;
mod reads;
mod rewrite;
#[cfg(test)]
mod suite;
mod tree;
mod url;

use jsonata_core::ast::AstNode;
use jsonata_core::evaluator::{CancelToken, Context, Evaluator, EvaluatorOptions};
use jsonata_core::value::JValue;
use serde_json::Value;

pub use self::meter::Metered;
use self::reads::Reads;
use crate::{Environment, Scope};

/// AWS's limit on one expression.
const TIMEOUT_MS: u64 = 1000;
const MAX_HELD_BYTES: isize = 96 << 20;
/// About a thousand calls that are not tail calls.
const MAX_STACK_DEPTH: usize = 3000;
const MAX_SEQUENCE_LENGTH: usize = 500_000;

/// Why an expression gave no value. Displays as the end of AWS's cause.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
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
    tree: Box<AstNode>,
    reads: Box<Reads>,
}

/// The expression inside `{% … %}`, if `text` is one.
pub(crate) fn unwrap(text: &str) -> Option<&str> {
    text.strip_prefix("{%")?.strip_suffix("%}").map(str::trim)
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut tree =
            jsonata_core::parser::parse(text).map_err(|error| error.display_message())?;
        let reads = Reads::of(&mut tree);
        rewrite::insert_guards(&mut tree);
        let tree = functions::with_prelude(tree, &reads)?;
        Ok(Self { text: text.into(), tree: Box::new(tree), reads: Box::new(reads) })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What AWS refuses in this expression, where `$states` has only these members.
    pub fn unsupported(&self, members: &[&str]) -> Option<String> {
        self.reads.unsupported.clone().or_else(|| {
            let missing = self.reads.members().find(|member| !members.contains(member))?;
            Some(format!("Field '$states.{missing}' does not exist."))
        })
    }

    /// The workflow variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.reads.variables()
    }

    /// Whether it is this member of `$states` and nothing more.
    pub fn is_member(&self, member: &str) -> bool {
        self.reads.plain_path.as_ref().is_some_and(|path| *path == ["states", member])
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Value, Fault> {
        // Skipping the conversion to doubles also keeps large integers exact.
        if let Some(value) = self.reads.look_up(scope) {
            return Ok(value.clone());
        }
        self.run(self.reads.bind(scope), &JValue::Undefined, scope.environment)
    }

    fn run(
        &self,
        mut context: Context,
        data: &JValue,
        environment: &dyn Environment,
    ) -> Result<Value, Fault> {
        let cancel = CancelToken::new();
        let options = EvaluatorOptions {
            timeout_ms: Some(TIMEOUT_MS),
            cancel: Some(cancel.clone()),
            max_stack_depth: Some(MAX_STACK_DEPTH),
            max_sequence_length: Some(MAX_SEQUENCE_LENGTH),
        };
        functions::bind_originals(&mut context, &self.reads);
        let mut evaluator = Evaluator::with_options(context, options);
        let limit = meter::Limit::start(MAX_HELD_BYTES, cancel.clone());
        let result = guard::register(&mut evaluator)
            .and_then(|()| functions::register(&mut evaluator, &self.reads, environment))
            .and_then(|()| {
                contain::quietly(|| evaluator.evaluate(&self.tree, data)).unwrap_or_else(|| {
                    Err(guard::error("A function could not handle its arguments."))
                })
            });
        drop(limit);
        match result {
            _ if cancel.is_cancelled() => Err(Fault::Threw(guard::TOO_LARGE.to_owned())),
            Ok(value) => convert::to_json(&value),
            Err(error) => Err(Fault::Threw(error.message().to_owned())),
        }
    }
}
