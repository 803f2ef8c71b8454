//! Arithmetic, comparisons and `&` on a few numbers, booleans or short strings, as in most
//! conditions and counters.
//!
//! Building `$states` for the library takes longer than such an expression does. So each path is
//! looked up here, and the library gets its value as a variable of its own.

use jsonata_core::ast::{AstNode, BinaryOp as Op};
use jsonata_core::value::JValue;
use serde_json::Value;

use super::convert::Converter;
use super::program::{Inputs, Program};
use super::reads::{leading_names, look_up};
use super::tree;
use crate::Scope;

/// Within these bounds, an evaluation is cheap whatever it does.
const MOST_LEVELS: usize = 12;
const MOST_PATHS: usize = 16;
const MOST_STRING_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct OnScalars {
    /// The expression, with a variable in the place of each path.
    program: Program,
    /// Each such variable, and its path.
    paths: Vec<(String, Vec<String>)>,
}

impl OnScalars {
    /// Recognises an expression that has only operators, literals and plain paths.
    pub fn of(program: &Program) -> Option<Self> {
        let (mut tree, mut paths) = (program.tree.clone(), Vec::new());
        let fits = replace_paths(&mut tree, &mut paths, MOST_LEVELS) && paths.len() <= MOST_PATHS;
        fits.then(|| Self { program: Program::of(tree), paths })
    }

    /// The expression's value, if each path leads to a scalar and all goes well.
    pub fn evaluate(&self, scope: &Scope) -> Option<Value> {
        let edition = scope.environment.edition();
        let converter = Converter::new(edition);
        let mut variables = Vec::with_capacity(self.paths.len());
        for (variable, path) in &self.paths {
            let found = look_up(path, scope).filter(|found| found.pieces().is_none())?;
            let is_short = |text: &str| text.len() <= MOST_STRING_BYTES;
            let value = found.value();
            if !(value.is_number() || value.is_boolean() || value.as_str().is_some_and(is_short)) {
                return None;
            }
            variables.push((variable.clone(), converter.to_library(found, None)));
        }
        // It calls no function, so it needs neither the time nor a seed.
        let inputs = Inputs { variables, converter, edition, now_millis: 0, seed: 0 };
        self.program.run(inputs, &JValue::Undefined).ok()
    }
}

/// Returns whether the tree has nothing but operators and literals besides.
fn replace_paths(
    node: &mut AstNode,
    paths: &mut Vec<(String, Vec<String>)>,
    levels: usize,
) -> bool {
    if let Some((names, true)) = leading_names(node) {
        let variable = format!("path{}", paths.len());
        paths.push((variable.clone(), names.into_iter().map(str::to_owned).collect()));
        *node = AstNode::Variable(variable);
        return true;
    }
    let mut is_simple = levels > 0 && is_operator_or_literal(node);
    tree::children(node, &mut |child, _| {
        is_simple = is_simple && replace_paths(child, paths, levels - 1);
    });
    is_simple
}

fn is_operator_or_literal(node: &AstNode) -> bool {
    match node {
        AstNode::Number(_) | AstNode::String(_) | AstNode::Boolean(_) => true,
        AstNode::Unary { .. } | AstNode::Conditional { .. } | AstNode::Block(_) => true,
        AstNode::Binary { op, .. } => matches!(
            op,
            Op::Add
                | Op::Subtract
                | Op::Multiply
                | Op::Divide
                | Op::Modulo
                | Op::Concatenate
                | Op::Equal
                | Op::NotEqual
                | Op::LessThan
                | Op::LessThanOrEqual
                | Op::GreaterThan
                | Op::GreaterThanOrEqual
                | Op::And
                | Op::Or
        ),
        _ => false,
    }
}
