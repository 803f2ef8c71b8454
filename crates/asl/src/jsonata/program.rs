//! An expression's tree, and one evaluation of it by the library.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use jsonata_core::ast::AstNode;
use jsonata_core::evaluator::{Context, Evaluator, EvaluatorOptions};
use jsonata_core::value::JValue;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::convert::Converter;
use super::reads::Reads;
use super::{NoValue, corrections, functions, wording};
use crate::Edition;

/// AWS lets evaluation nest 100 levels. The library does not count the innermost, a leaf.
const MAX_DEPTH: usize = 99;
const MAX_DEPTH_AT_FIRST: usize = 3000;
/// AWS runs out of memory between 800,000 and 900,000 numbers.
const MAX_SEQUENCE_LENGTH: usize = 850_000;

#[derive(Debug)]
pub(super) struct Program {
    pub tree: AstNode,
    pub reads: Reads,
    pub needs_seed: bool,
    /// Whether it mentions any function that is ours, and not the library's.
    needs_host: bool,
}

/// All that an evaluation depends on besides its expression.
#[derive(Serialize, Deserialize)]
pub(super) struct Inputs {
    /// `$states` and the workflow's variables, as far as they are read.
    pub variables: Vec<(String, JValue)>,
    /// What converted them.
    pub converter: Converter,
    pub edition: Edition,
    pub now_millis: i64,
    pub seed: u64,
}

impl Program {
    pub fn parse(text: &str) -> Result<Self, String> {
        jsonata_core::parser::parse(text).map(Self::of).map_err(|error| error.display_message())
    }

    pub fn of(mut tree: AstNode) -> Self {
        let reads = Reads::of(&mut tree);
        corrections::redirect_calls(&mut tree, &reads);
        let needs_host = functions::are_needed(&reads) || corrections::are_needed(&reads);
        Self { tree, needs_seed: functions::needs_seed(&reads), needs_host, reads }
    }

    /// `data` is the value of `$` at the top level, which a workflow never has.
    pub fn run(&self, inputs: Inputs, data: &JValue) -> Result<Value, NoValue> {
        let Inputs { variables, converter, edition, now_millis, seed } = inputs;
        let mut context = Context::new();
        for (name, value) in variables {
            context.bind(name, value);
        }
        let depth = if edition == Edition::First { MAX_DEPTH_AT_FIRST } else { MAX_DEPTH };
        let options = EvaluatorOptions {
            max_stack_depth: Some(depth),
            max_sequence_length: Some(MAX_SEQUENCE_LENGTH),
            ..EvaluatorOptions::default()
        };
        let mut evaluator = Evaluator::with_options(context, options);
        let host = Rc::new(functions::Host::new(converter, edition, now_millis, seed));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if self.needs_host {
                functions::register(&mut evaluator, &self.reads, &host)?;
                corrections::register(&mut evaluator, &self.reads, &host)?;
            }
            evaluator.evaluate(&self.tree, data)
        }));
        match outcome {
            Ok(Ok(JValue::Undefined)) => Err(NoValue::Undefined),
            Ok(Ok(value)) => host.converter.to_json(&value),
            Ok(Err(error)) => Err(NoValue::Threw(wording::failure(error.message(), &self.reads))),
            // Odd arguments can make the library panic.
            Err(_) => Err(NoValue::Threw("A function could not handle its arguments.".to_owned())),
        }
    }
}
