//! An upper bound on what an expression can do, from its syntax and the size of what it reads.
//!
//! The walk follows the tree as evaluation would, with sizes in place of values. Whatever it does
//! not know to be safe has no bound: recursion, joins, ranges of any length.
//! Sizes are in bytes of memory, and a unit of work is about one such byte copied.

mod builtins;
mod regex;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use jsonata_core::ast::{AstNode, BinaryOp, PathStep, Stage};
use jsonata_core::value::JValue;

use super::convert::BYTES_PER_VALUE;
use super::reads::leading_names;
use super::{Expression, corrections};

/// The most work that is done in the caller's own process. It bounds the memory too.
pub(crate) const MAX_WORK: f64 = (96 << 20) as f64;

/// The size of a number, and the least that any value takes.
const SCALAR: f64 = BYTES_PER_VALUE as f64;
/// The size of `$` at the top level, where there is none.
const NO_CONTEXT: f64 = 0.0;
/// About what 10 KB of JSON takes.
const ORDINARY_SIZE: f64 = (64 << 10) as f64;
/// How much longer a value can get when it is written as JSON, with every character escaped.
const ESCAPING: f64 = 6.0;
/// How many times a sort may look at each item.
const SORTING: f64 = 24.0;
/// The walk gives up past these, so that it is cheap itself.
const VISITS_PER_BYTE: usize = 12;
const MAX_DEPTH: usize = 100;
const MAX_LOCALS: usize = 100;

/// The work, if every variable and field that is named has an ordinary size.
pub(super) fn for_ordinary_data(expression: &Expression) -> f64 {
    Walk::default().work(expression)
}

/// The work, given the values of `$states` and the workflow's variables.
pub(super) fn for_data(expression: &Expression, variables: &[(String, JValue)]) -> f64 {
    Walk { variables: Some(variables), ..Walk::default() }.work(expression)
}

/// Bounds on one evaluation of a node.
#[derive(Clone, Copy)]
struct Cost {
    /// Of its result, as if no part were shared.
    size: f64,
    work: f64,
}

impl Cost {
    /// A value that is there already.
    fn given(size: f64) -> Self {
        Self { size, work: SCALAR }
    }

    /// Both results, side by side.
    fn and(self, other: Self) -> Self {
        Self { size: self.size + other.size, work: self.work + other.work }
    }

    /// Goes over this result to make one of `size`.
    fn into_size(self, size: f64) -> Self {
        Self { size, work: self.work + self.size + size }
    }
}

/// `None` stands for a cost without a bound.
type Bound = Option<Cost>;

#[derive(Default)]
struct Walk<'a> {
    variables: Option<&'a [(String, JValue)]>,
    /// The sizes of those of their parts that have been measured.
    measured: HashMap<*const JValue, f64>,
    /// The expression's own variables that are in scope, with their sizes, innermost last.
    locals: Vec<(&'a str, f64)>,
    visits_left: usize,
    depth: usize,
}

impl<'a> Walk<'a> {
    fn work(mut self, expression: &'a Expression) -> f64 {
        self.visits_left = expression.text.len() * VISITS_PER_BYTE;
        self.node(&expression.program.tree, NO_CONTEXT).map_or(f64::INFINITY, |cost| cost.work)
    }

    /// `context` is the size of `$`.
    fn node(&mut self, node: &'a AstNode, context: f64) -> Bound {
        self.visits_left = self.visits_left.checked_sub(1)?;
        if self.depth == MAX_DEPTH || self.locals.len() > MAX_LOCALS {
            return None;
        }
        self.depth += 1;
        let cost = self.by_kind(node, context);
        self.depth -= 1;
        cost.filter(|cost| cost.work.is_finite())
    }

    fn by_kind(&mut self, node: &'a AstNode, context: f64) -> Bound {
        match node {
            AstNode::Number(_) | AstNode::Boolean(_) | AstNode::Null | AstNode::Undefined => {
                Some(Cost::given(SCALAR))
            }
            AstNode::String(text) => Some(Cost::given(0.0).into_size(SCALAR + text.len() as f64)),
            AstNode::Variable(name) => Some(Cost::given(self.size_at(&[name], context))),
            AstNode::Name(name) => {
                let lookups = context / SCALAR;
                Some(Cost { size: context, work: context + lookups * name.len() as f64 })
            }
            AstNode::Wildcard => Some(Cost { size: context, work: context }),
            AstNode::Path { steps } => self.path(node, steps, context),
            AstNode::FunctionApplication(inner) => self.node(inner, context),
            AstNode::Unary { operand, .. } => Some(self.node(operand, context)?.into_size(SCALAR)),
            AstNode::Binary { op, lhs, rhs } => self.binary(*op, lhs, rhs, context),
            AstNode::Conditional { condition, then_branch, else_branch } => {
                let test = self.node(condition, context)?.into_size(SCALAR);
                let then = self.node(then_branch, context)?;
                let otherwise =
                    else_branch.as_ref().map_or(Some(then), |it| self.node(it, context))?;
                let size = then.size.max(otherwise.size);
                Some(Cost { size, work: test.work + then.work.max(otherwise.work) })
            }
            AstNode::Block(expressions) => self.block(expressions, context),
            AstNode::Array(items) | AstNode::ArrayGroup(items) => self.all(items, context),
            AstNode::Object(pairs) => self.group(pairs, context),
            AstNode::ObjectTransform { input, pattern } => {
                let input = self.node(input, context)?;
                let groups = self.group(pattern, input.size)?;
                Some(Cost { work: input.work + groups.work, ..groups })
            }
            AstNode::Sort { input, terms } => {
                let input = self.node(input, context)?;
                let keys = self.for_each(input.size, |walk, item| {
                    walk.all(terms.iter().map(|(term, _)| term), item)
                })?;
                Some(Cost { work: input.work + SORTING * keys.work, ..input })
            }
            AstNode::Function { .. } => self.call(node, None, context),
            _ => None,
        }
    }

    /// The sum over the items of a value of this size, however it is divided.
    ///
    /// No cost shrinks in proportion as its item grows, beyond a fixed part. So the worst case is
    /// either one item of the whole size, or as many of the smallest as fit.
    fn for_each(&mut self, size: f64, cost: impl Fn(&mut Self, f64) -> Bound) -> Bound {
        let whole = cost(self, size)?;
        if size <= SCALAR {
            return Some(whole);
        }
        let (smallest, count) = (cost(self, SCALAR)?, size / SCALAR);
        Some(Cost {
            size: whole.size.max(smallest.size * count),
            work: whole.work.max(smallest.work * count),
        })
    }

    /// The results of several nodes, put in one container.
    fn all(&mut self, nodes: impl IntoIterator<Item = &'a AstNode>, context: f64) -> Bound {
        let mut total = Cost::given(SCALAR);
        for node in nodes {
            total = total.and(self.node(node, context)?);
        }
        Some(total.into_size(total.size))
    }

    /// An object constructor, which groups the items of its context by key.
    fn group(&mut self, pairs: &'a [(AstNode, AstNode)], context: f64) -> Bound {
        self.for_each(context, |walk, item| {
            walk.all(pairs.iter().flat_map(|(key, value)| [key, value]), item)
        })
    }

    /// Only here may a variable be bound. Elsewhere it could feed on itself from item to item.
    fn block(&mut self, expressions: &'a [AstNode], context: f64) -> Bound {
        let (outer, mut total) = (self.locals.len(), Cost::given(SCALAR));
        for expression in expressions {
            let cost = match expression {
                AstNode::Binary { op: BinaryOp::ColonEqual, lhs, rhs }
                    if let AstNode::Variable(name) = &**lhs
                        && !name.is_empty() =>
                {
                    let value = self.node(rhs, context)?;
                    self.locals.push((name, value.size));
                    value
                }
                _ => self.node(expression, context)?,
            };
            total = Cost { size: cost.size, work: total.work + cost.work };
        }
        self.locals.truncate(outer);
        Some(total)
    }

    fn path(&mut self, path: &'a AstNode, steps: &'a [PathStep], context: f64) -> Bound {
        let mut total = Cost::given(context);
        for (index, step) in steps.iter().enumerate() {
            if step.is_tuple || step.focus.is_some() || step.index_var.is_some() {
                return None;
            }
            let cost = match leading_names(path).filter(|_| index == 0) {
                Some((names, _)) => Cost::given(self.size_at(&names, context)),
                None => self.for_each(total.size, |walk, item| walk.node(&step.node, item))?,
            };
            total = Cost { size: cost.size, work: total.work + cost.work + cost.size };
            for stage in &step.stages {
                let kept = match stage {
                    Stage::Filter(predicate) => self.filter(predicate, total.size)?,
                    Stage::KeepArray => continue,
                    Stage::Index(_) => return None,
                };
                total = Cost { size: kept.size, work: total.work + kept.work };
            }
        }
        Some(total)
    }

    /// A predicate that gives an array of indexes keeps an item once for each.
    fn filter(&mut self, predicate: &'a AstNode, size: f64) -> Bound {
        self.for_each(size, |walk, item| {
            let verdict = walk.node(predicate, item)?;
            Some(verdict.into_size(item * verdict.size / SCALAR))
        })
    }

    fn binary(&mut self, op: BinaryOp, lhs: &'a AstNode, rhs: &'a AstNode, context: f64) -> Bound {
        use BinaryOp as Op;
        let left = self.node(lhs, context)?;
        if op == Op::ChainPipe {
            return self.call(rhs, Some(left), context);
        }
        let right = self.node(rhs, context)?;
        let both = left.and(right);
        match op {
            Op::Concatenate => Some(both.into_size(as_text(lhs, left) + as_text(rhs, right))),
            Op::Range => {
                let length = (literal(rhs)? - literal(lhs)?).max(0.0) + 1.0;
                Some(both.into_size(length * SCALAR))
            }
            Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Modulo => {
                Some(both.into_size(SCALAR))
            }
            Op::Equal | Op::NotEqual | Op::In | Op::And | Op::Or => Some(both.into_size(SCALAR)),
            Op::LessThan | Op::LessThanOrEqual | Op::GreaterThan | Op::GreaterThanOrEqual => {
                Some(both.into_size(SCALAR))
            }
            _ => None,
        }
    }

    /// A call to a built-in, whose first argument may be `piped` in by `~>`.
    fn call(&mut self, call: &'a AstNode, piped: Option<Cost>, context: f64) -> Bound {
        let AstNode::Function { name, args, is_builtin: true } = call else { return None };
        let (name, arguments) = corrections::as_written(name, args);
        if self.local(name).is_some() {
            return None;
        }
        if name == "reduce" {
            return self.reduce(arguments, piped, context);
        }
        if let [others @ .., AstNode::Lambda { params, body, signature: None, .. }] = arguments {
            let items = match (others, piped) {
                ([items], None) => self.node(items, context)?,
                ([], Some(items)) => items,
                _ => return None,
            };
            let results = self.callback(params, body, items.size, context)?;
            return builtins::with_callback(name, items, results);
        }
        let mut costs = Vec::from_iter(piped);
        let mut pattern = None;
        for argument in arguments {
            match argument {
                // Matching can be quadratic, so only a text of known length is cheap.
                AstNode::Regex { pattern: text, flags } if self.variables.is_some() => {
                    pattern = Some((text, flags));
                }
                _ => costs.push(self.node(argument, context)?),
            }
        }
        let Some((pattern, flags)) = pattern else {
            return builtins::plain(name, arguments, &costs, context);
        };
        let given = costs.into_iter().fold(Cost::given(context), Cost::and);
        regex::call(name, pattern, flags, arguments, given)
    }

    /// A `$reduce` whose function gives nothing larger than the accumulator can be at the start.
    fn reduce(&mut self, arguments: &'a [AstNode], piped: Option<Cost>, context: f64) -> Bound {
        let (items, rest) = match piped {
            Some(items) => (items, arguments),
            None => (self.node(arguments.first()?, context)?, &arguments[1..]),
        };
        let [AstNode::Lambda { params, body, signature: None, .. }, initial @ ..] = rest else {
            return None;
        };
        let given = items.and(self.all(initial, context)?);
        let outer = self.locals.len();
        self.locals.extend(params.iter().map(|name| (name.as_str(), given.size)));
        let step = self.node(body, context).filter(|step| step.size <= given.size)?;
        self.locals.truncate(outer);
        let steps = items.size / SCALAR * (step.work + builtins::CALL);
        Some(Cost { work: given.work + steps, ..given })
    }

    /// All the calls to a function that gets each item, its index or key, and the whole.
    fn callback(
        &mut self,
        names: &'a [String],
        body: &'a AstNode,
        whole: f64,
        context: f64,
    ) -> Bound {
        self.for_each(whole, |walk, item| {
            let outer = walk.locals.len();
            let sizes = [item, item].into_iter().chain(std::iter::repeat(whole));
            walk.locals.extend(names.iter().map(String::as_str).zip(sizes));
            let result = walk.node(body, context)?;
            walk.locals.truncate(outer);
            Some(Cost { work: result.work + builtins::CALL, ..result })
        })
    }

    fn local(&self, name: &str) -> Option<f64> {
        self.locals.iter().rev().find(|(local, _)| *local == name).map(|&(_, size)| size)
    }

    /// The size of a variable, or of what its fields lead to as far as they pass through objects.
    fn size_at(&mut self, names: &[&str], context: f64) -> f64 {
        let Some((&name, fields)) = names.split_first().filter(|(name, _)| !name.is_empty()) else {
            return context;
        };
        if let Some(size) = self.local(name) {
            return size;
        }
        let Some(variables) = self.variables else { return ORDINARY_SIZE };
        let Some((_, root)) = variables.iter().find(|(known, _)| known == name) else {
            return SCALAR;
        };
        let mut value = root;
        for field in fields {
            let JValue::Object(object) = value else { break };
            let Some(inner) = object.get(*field) else { return SCALAR };
            value = inner;
        }
        *self.measured.entry(value).or_insert_with(|| size_of(value) as f64)
    }
}

/// The size of an operand of `&` once it is text.
fn as_text(node: &AstNode, cost: Cost) -> f64 {
    match node {
        AstNode::String(_) | AstNode::Binary { op: BinaryOp::Concatenate, .. } => cost.size,
        _ => cost.size * ESCAPING,
    }
}

fn literal(node: &AstNode) -> Option<f64> {
    match node {
        AstNode::Number(number) => Some(*number),
        _ => None,
    }
}

fn size_of(value: &JValue) -> usize {
    let contents = match value {
        JValue::String(text) => text.len(),
        JValue::Array(items) => items.iter().map(size_of).sum(),
        JValue::Object(fields) => fields.iter().map(|(key, it)| key.len() + size_of(it)).sum(),
        _ => 0,
    };
    BYTES_PER_VALUE + contents
}
