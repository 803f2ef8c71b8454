//! Rewrites a tree to pass values through [`super::guard`] before they can multiply: when they are
//! bound, passed, joined, put in a container, or made once for each item of a path.

use std::mem;

use jsonata_core::ast::{AstNode, BinaryOp, PathStep, Stage};

use super::guard::{COLLECT, JOIN, MEASURE};
use super::numbers::RANGE_END;
use super::reads::leading_names;
use super::tree;

/// So many values of the largest size can be flattened or zipped within the limit on memory.
const FEW_OPERANDS: usize = 3;

pub(super) fn insert_guards(node: &mut AstNode) {
    guard_tree(node, false);
}

/// A call that `~>` feeds must stay at the start of what `is_piped`.
fn guard_tree(node: &mut AstNode, is_piped: bool) {
    let piped_child = match node {
        AstNode::Binary { op: BinaryOp::ChainPipe, .. } => Some(1),
        _ => is_piped.then_some(0).filter(|_| source(node).is_some()),
    };
    let mut positions = 0..;
    tree::children(node, &mut |child, _| guard_tree(child, positions.next() == piped_child));
    match node {
        _ if is_piped => {}
        AstNode::Path { steps } => measure_head(steps),
        _ => source(node).into_iter().for_each(measure_source),
    }
    match node {
        AstNode::Function { args: items, .. }
        | AstNode::Call { args: items, .. }
        | AstNode::Array(items)
        | AstNode::ArrayGroup(items) => {
            let guard = if items.len() > FEW_OPERANDS { collect } else { measure_item };
            items.iter_mut().for_each(guard);
        }
        AstNode::Object(pairs) => pairs.iter_mut().for_each(|(_, value)| measure_item(value)),
        AstNode::ObjectTransform { pattern, .. } => {
            pattern.iter_mut().for_each(|(_, value)| collect(value));
        }
        AstNode::Binary { op, lhs, rhs } => match op {
            BinaryOp::ColonEqual => measure(rhs),
            BinaryOp::ChainPipe => measure(lhs),
            BinaryOp::Range => {
                for end in [lhs, rhs] {
                    **end = call(RANGE_END, vec![mem::replace(end, AstNode::Null)]);
                }
            }
            BinaryOp::Equal | BinaryOp::NotEqual | BinaryOp::In
                if is_small(lhs) || is_small(rhs) => {}
            BinaryOp::Concatenate | BinaryOp::Equal | BinaryOp::NotEqual | BinaryOp::In => {
                measure(lhs);
                measure(rhs);
            }
            _ => {}
        },
        AstNode::Lambda { params, body, .. } if !params.is_empty() => {
            let check = call(MEASURE, params.iter().cloned().map(AstNode::Variable).collect());
            **body = AstNode::Block(vec![check, mem::replace(body, AstNode::Null)]);
        }
        AstNode::Path { steps } => guard_steps(steps),
        _ => {}
    }
}

fn guard_steps(steps: &mut [PathStep]) {
    let [first, rest @ ..] = steps else { return };
    let (mut is_join, mut has_tuples) = (first.focus.is_some(), first.is_tuple);
    for step in rest {
        is_join |= step.focus.is_some();
        has_tuples |= step.is_tuple;
        let applied = |node| AstNode::FunctionApplication(Box::new(node));
        match &mut step.node {
            node @ (AstNode::Name(_) | AstNode::Variable(_)) if is_join => {
                *node = applied(call(JOIN, vec![mem::replace(node, AstNode::Null)]));
            }
            AstNode::Variable(name) if !name.is_empty() => {
                // What counts is what passes the step's filters.
                let mut inner = PathStep::new(mem::replace(&mut step.node, AstNode::Null));
                if !has_tuples {
                    inner.stages = mem::take(&mut step.stages);
                    step.stages
                        .extend(inner.stages.iter().filter(|it| **it == Stage::KeepArray).cloned());
                }
                step.node = applied(call(COLLECT, vec![AstNode::Path { steps: vec![inner] }]));
            }
            AstNode::FunctionApplication(inner) if !keeps_parents(inner) => {
                let guard = if is_join { JOIN } else { COLLECT };
                **inner =
                    call(guard, vec![call(MEASURE, vec![mem::replace(inner, AstNode::Null)])]);
            }
            AstNode::Object(pairs) => pairs.iter_mut().for_each(|(_, value)| collect(value)),
            AstNode::ArrayGroup(items) => items.iter_mut().for_each(collect),
            _ => {}
        }
    }
}

/// What a path, a sort or a grouping starts from.
fn source(node: &mut AstNode) -> Option<&mut AstNode> {
    match node {
        AstNode::Path { steps } => steps.first_mut().map(|step| &mut step.node),
        AstNode::Sort { input, .. } | AstNode::ObjectTransform { input, .. } => Some(input),
        _ => None,
    }
}

/// A call unwraps a sequence of one, so it has to go around the first step's filters too.
fn measure_head(steps: &mut [PathStep]) {
    let [first, _, ..] = steps else { return };
    if first.stages.is_empty() {
        measure_source(&mut first.node);
    } else if is_filtered_call(first) {
        let head = mem::replace(first, PathStep::new(AstNode::Null));
        first.node = call(MEASURE, vec![AstNode::Path { steps: vec![head] }]);
    }
}

fn is_filtered_call(step: &PathStep) -> bool {
    matches!(step.node, AstNode::Function { .. } | AstNode::Call { .. } | AstNode::Block(_))
        && !(step.is_tuple || keeps_parents(&step.node))
        && step.stages.iter().all(|stage| matches!(stage, Stage::Filter(_)))
}

fn measure_source(node: &mut AstNode) {
    match node {
        _ if keeps_parents(node) => {}
        AstNode::Block(expressions) => expressions.last_mut().into_iter().for_each(measure_item),
        AstNode::Function { .. } | AstNode::Call { .. } => measure(node),
        AstNode::Path { steps } if matches!(&steps[..], [only] if is_filtered_call(only)) => {
            measure(node)
        }
        _ => {}
    }
}

/// Whether the node hands on its items' parents for a later `%`, which a call would drop.
fn keeps_parents(node: &AstNode) -> bool {
    match node {
        AstNode::Block(expressions) => expressions.last().is_some_and(keeps_parents),
        AstNode::FunctionApplication(inner) => keeps_parents(inner),
        AstNode::Path { steps } => {
            steps.iter().any(|step| step.ancestor_label.is_some() || keeps_parents(&step.node))
        }
        _ => false,
    }
}

fn call(name: &str, args: Vec<AstNode>) -> AstNode {
    AstNode::Function { name: name.to_owned(), args, is_builtin: true }
}

fn is_small(node: &AstNode) -> bool {
    match node {
        AstNode::Binary { op, .. } => {
            !matches!(op, BinaryOp::Concatenate | BinaryOp::ChainPipe | BinaryOp::ColonEqual)
        }
        AstNode::String(_)
        | AstNode::Number(_)
        | AstNode::Boolean(_)
        | AstNode::Null
        | AstNode::Lambda { .. }
        | AstNode::Placeholder
        | AstNode::Regex { .. }
        | AstNode::Unary { .. } => true,
        _ => false,
    }
}

/// The items of an array constructor, which must stay one because its parent flattens anything else.
fn constructed(node: &mut AstNode) -> Option<&mut Vec<AstNode>> {
    match node {
        AstNode::Array(items) | AstNode::ArrayGroup(items) => Some(items),
        AstNode::Path { steps } if steps.len() == 1 => constructed(&mut steps[0].node),
        _ => None,
    }
}

fn measure(node: &mut AstNode) {
    // A variable was measured when it was bound.
    let is_variable =
        leading_names(node).is_some_and(|(names, complete)| complete && !names[0].is_empty());
    if !is_small(node) && !is_variable {
        *node = call(MEASURE, vec![mem::replace(node, AstNode::Null)]);
    }
}

fn measure_item(node: &mut AstNode) {
    if constructed(node).is_none() {
        measure(node);
    }
}

fn collect(node: &mut AstNode) {
    if let Some(items) = constructed(node) {
        return items.iter_mut().for_each(collect);
    }
    match node {
        AstNode::Function { name, .. } if name == MEASURE || name == COLLECT => {
            COLLECT.clone_into(name)
        }
        // A range, which may only stand in a constructor.
        AstNode::Binary { op: BinaryOp::Range, .. } => {
            *node = call(COLLECT, vec![AstNode::Array(vec![mem::replace(node, AstNode::Null)])]);
        }
        _ if is_small(node) => {}
        _ => *node = call(COLLECT, vec![mem::replace(node, AstNode::Null)]),
    }
}
