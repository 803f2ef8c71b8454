//! `$merge([$states.input, {…}])`, which is how JSONata changes some fields of an object.
//!
//! The library would convert all of a large object, there and back. Here it sees only the changes.

use jsonata_core::ast::AstNode;
use serde_json::Value;

use super::Expression;
use super::convert::MAX_RESULT_BYTES;
use super::program::Program;
use super::reads::{leading_names, root_of};
use crate::{Data, Payload, Scope, pieces};

#[derive(Debug)]
pub(super) struct Merge {
    /// The variable and the fields that lead to the first object.
    base: Vec<String>,
    /// The same call without that object.
    changes: Expression,
}

impl Merge {
    /// Recognises the expression with this text and program.
    pub fn of(text: &str, program: &Program) -> Option<Self> {
        let [base, others @ ..] = merged(&program.tree)? else { return None };
        let (base, _) = leading_names(base).filter(|&(_, is_plain)| is_plain)?;
        // The sandbox takes text, so the text is cut, and the trees show if that was done right.
        let changes = Expression::parse_alone(&format!("$merge([{}", text.split_once(',')?.1));
        let changes = changes.ok().filter(|it| merged(&it.program.tree) == Some(others))?;
        let is_usual = !program.reads.binds("merge") && !program.reads.binds(base.first()?);
        is_usual.then(|| Self { base: base.into_iter().map(str::to_owned).collect(), changes })
    }

    /// What the library would give, if the first object is in pieces and all goes well.
    pub fn evaluate(&self, scope: &Scope) -> Option<Payload> {
        let (root, fields) = root_of(&self.base, scope)?;
        let base = root.shareable_at(fields.iter().map(String::as_str))?;
        let (pieces, measure) = (base.pieces()?, base.measure());
        let is_changed_by_library = !measure.has_plain_numbers || measure.weight > MAX_RESULT_BYTES;
        let is_shadowed = scope.environment.variable("merge").is_some();
        if is_changed_by_library || is_shadowed {
            return None;
        }
        let Value::Object(changes) = self.changes.evaluate(scope).ok()? else { return None };
        let changes = changes.into_iter().map(|(key, value)| (key, Data::Built(value)));
        Some(pieces::change(pieces, changes))
    }
}

/// The items of `$merge([…])`.
fn merged(tree: &AstNode) -> Option<&[AstNode]> {
    match tree {
        AstNode::Function { name, args, is_builtin: true } if name == "merge" => match &args[..] {
            [AstNode::Array(items)] => Some(items),
            _ => None,
        },
        _ => None,
    }
}
