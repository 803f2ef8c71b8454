//! What an expression reads, so that only that much is converted for it.

use std::collections::BTreeSet;

use jsonata_core::ast::{AstNode, BinaryOp, PathStep, Stage};
use jsonata_core::value::JValue;

use super::convert::{Converter, Part};
use super::{functions, tree};
use crate::scope::EXECUTION_INPUT;
use crate::{Document, Scope};

const STATES: &str = "states";
const MEMBERS: [&str; 4] = ["input", "context", "result", "errorOutput"];
/// Deeper fields are read with their ancestor.
const MAX_TRACKED_FIELDS: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Reads {
    /// A field for each name after a `$`.
    names: Part,
    called: BTreeSet<String>,
    bound: BTreeSet<String>,
    /// `%` can reach what no path names.
    climbs: bool,
    pub has_range: bool,
    /// The variable and its fields, if the expression is nothing else.
    pub plain_path: Option<Vec<String>>,
    pub unsupported: Option<String>,
}

/// A path's variable and the fields that directly follow, and whether those are all of the path.
pub(super) fn leading_names(node: &AstNode) -> Option<(Vec<&str>, bool)> {
    let steps = match node {
        AstNode::Variable(name) => return Some((vec![name], true)),
        AstNode::Path { steps } => steps,
        _ => return None,
    };
    let is_bare = |step: &PathStep| {
        step.stages.is_empty() && step.focus.is_none() && step.index_var.is_none() && !step.is_tuple
    };
    let mut names = Vec::new();
    for step in steps.iter().take(MAX_TRACKED_FIELDS) {
        // After `@`, the following steps read from this one's parent.
        if step.focus.is_some() && !names.is_empty() {
            break;
        }
        match (&step.node, names.is_empty()) {
            (AstNode::Variable(name), true) | (AstNode::Name(name), false) => {
                names.push(name.as_str())
            }
            _ => break,
        }
        if !is_bare(step) {
            return Some((names, false));
        }
    }
    let complete = names.len() == steps.len();
    (!names.is_empty()).then_some((names, complete))
}

impl Reads {
    pub fn of(root: &mut AstNode) -> Self {
        let plain = leading_names(root).filter(|&(_, complete)| complete);
        let plain_path = plain.map(|(names, _)| names.into_iter().map(str::to_owned).collect());
        let mut reads = Self { plain_path, ..Self::default() };
        reads.visit(root, true, false);
        reads
    }

    /// `top` says that the context value is the expression's own, which AWS does not provide.
    fn visit(&mut self, node: &mut AstNode, top: bool, recorded: bool) {
        let names = leading_names(node).map(|(names, _)| names);
        let mut heads_path = names.is_some();
        if let Some(names) = names.filter(|_| !recorded) {
            self.record(names);
        }
        let refusal = match &*node {
            AstNode::Variable(name) if name == "$" => {
                Some("Reference to '$$' is not supported.".to_owned())
            }
            AstNode::ParentVariable(_) => Some("Reference to '$$' is not supported.".to_owned()),
            AstNode::Variable(name) if top && name.is_empty() => Some(top_level("$")),
            AstNode::Name(name) if top => Some(top_level(name)),
            AstNode::Binary { op: BinaryOp::Coalesce | BinaryOp::Default, .. } => {
                Some("The operators '??' and '?:' are newer than JSONata 2.0.6.".to_owned())
            }
            other => {
                self.note(other);
                None
            }
        };
        self.unsupported = self.unsupported.take().or(refusal);
        tree::children(node, &mut |child, same| {
            self.visit(child, top && same, std::mem::take(&mut heads_path));
        });
    }

    fn note(&mut self, node: &AstNode) {
        match node {
            AstNode::Function { name, is_builtin: true, .. } => {
                self.record([name.as_str()]);
                self.called.insert(name.clone());
            }
            AstNode::Lambda { params, .. } => self.bound.extend(params.iter().cloned()),
            AstNode::Binary { op: BinaryOp::ColonEqual, lhs, .. } => {
                if let AstNode::Variable(name) = &**lhs {
                    self.bound.insert(name.clone());
                }
            }
            AstNode::Path { steps } => {
                for step in steps {
                    let indexes = step.stages.iter().filter_map(|stage| match stage {
                        Stage::Index(name) => Some(name),
                        _ => None,
                    });
                    self.bound
                        .extend(step.focus.iter().chain(&step.index_var).chain(indexes).cloned());
                }
            }
            AstNode::Binary { op: BinaryOp::Range, .. } => self.has_range = true,
            AstNode::Parent(_) => self.climbs = true,
            _ => {}
        }
    }

    fn record<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        let mut part = &mut self.names;
        for name in names {
            part = part.fields.entry(name.to_owned()).or_default();
        }
        part.whole = true;
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.names.fields.contains_key(name)
    }

    /// Whether the expression gives `$name` a value of its own somewhere.
    pub fn binds(&self, name: &str) -> bool {
        self.bound.contains(name)
    }

    pub fn called(&self) -> impl Iterator<Item = &str> {
        self.called.iter().map(String::as_str)
    }

    /// The members of `$states` that are named.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        let states = self.names.fields.get(STATES).filter(|_| !self.bound.contains(STATES));
        states.into_iter().flat_map(|states| states.fields.keys()).map(String::as_str)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.names.fields.keys().map(String::as_str).filter(|&name| {
            !matches!(name, "" | "$" | STATES)
                && !self.bound.contains(name)
                && !self.called.contains(name)
                && !functions::is_usual_callback(name)
        })
    }

    /// `$states` and the workflow's variables, as far as they are read.
    pub fn gather(&self, scope: &Scope, converter: &Converter) -> Vec<(String, JValue)> {
        let mut variables = Vec::new();
        for (name, part) in &self.names.fields {
            let part = Some(part).filter(|part| !part.whole && !self.climbs);
            if name == STATES {
                variables.push((name.clone(), states(scope, part, converter)));
            } else if let Some(value) = scope.environment.variable(name) {
                variables.push((name.clone(), converter.to_library(value, part)));
            }
        }
        variables
    }
}

/// The value of a plain path that passes through objects only.
pub(super) fn look_up<'a>(path: &[String], scope: &'a Scope) -> Option<Document<'a>> {
    let (root, fields) = root_of(path, scope)?;
    fields.iter().try_fold(root, |document, name| document.field(name))
}

/// The document that a plain path reads, and the fields that it takes from there.
pub(super) fn root_of<'a, 'p>(
    path: &'p [String],
    scope: &'a Scope,
) -> Option<(Document<'a>, &'p [String])> {
    Some(match path {
        [states, context, first, second, fields @ ..]
            if [states, context] == [STATES, "context"]
                && [first, second] == EXECUTION_INPUT
                && let Some(input) = scope.environment.execution_input() =>
        {
            (input, fields)
        }
        [states, name, fields @ ..] if states == STATES => {
            (member(scope, name, fields.iter().map(String::as_str))?, fields)
        }
        [name, fields @ ..] => (scope.environment.variable(name)?, fields),
        [] => return None,
    })
}

fn top_level(name: &str) -> String {
    format!("Reference to '{name}' at the top level is not supported.")
}

fn member<'a, 'f>(
    scope: &'a Scope,
    name: &str,
    fields: impl IntoIterator<Item = &'f str>,
) -> Option<Document<'a>> {
    match name {
        "input" => Some(scope.input),
        "context" => Some(scope.context_at(fields).into()),
        "result" => scope.result,
        "errorOutput" => scope.error_output,
        _ => None,
    }
}

/// `$states`; all of it if `read` is `None`.
fn states(scope: &Scope, read: Option<&Part>, converter: &Converter) -> JValue {
    let members = MEMBERS.into_iter().filter_map(|name| {
        let part = match read {
            Some(read) => Some(read.fields.get(name)?),
            None => None,
        };
        let value = match part
            .filter(|_| name == "context")
            .and_then(|part| context(scope, part, converter))
        {
            Some(value) => value,
            None => converter.to_library(member(scope, name, [])?, part),
        };
        Some((name.to_owned(), value))
    });
    JValue::object(members.collect())
}

/// The `part` of the context object, if that can be had without copying the execution's input.
fn context(scope: &Scope, part: &Part, converter: &Converter) -> Option<JValue> {
    let [execution, input] = EXECUTION_INPUT;
    let of_execution = part.fields.get(execution);
    if part.whole || of_execution.is_some_and(|part| part.whole) {
        return None;
    }
    let mut context = converter.to_library(scope.context_at(["State"]).into(), Some(part));
    if let Some(part) = of_execution.and_then(|part| part.fields.get(input)) {
        let value = converter.to_library(scope.environment.execution_input()?, Some(part));
        context
            .as_object_mut()?
            .get_mut(execution)?
            .as_object_mut()?
            .insert(input.to_owned(), value);
    }
    Some(context)
}
