//! Built-ins that the library gets wrong, would overflow in, or would read the clock for.
//!
//! The library hands our functions no context value, which `names.$encodeUrl()` needs, and lets
//! some built-ins not be replaced at all. So each call to one is redirected in the tree.

use std::collections::HashSet;
use std::rc::Rc;

use jsonata_core::ast::{AstNode, BinaryOp};
use jsonata_core::evaluator::{Context, Evaluator, EvaluatorError, HostFnResult};
use jsonata_core::value::JValue;

use super::functions::Host;
use super::reads::Reads;
use super::wording::{error, mismatch};
use super::{tree, url};

/// Starts the name of a redirected call, since no expression can spell it.
const REDIRECTED: char = ' ';
/// Stands around each end of a range.
const RANGE_END: &str = " rangeEnd";

/// Two of these still add up within the library's 64-bit integers.
const MAX_WHOLE: f64 = 4e18;
/// Leaves room for the shift by a picture's decimal places.
const MAX_FORMATTED: f64 = 1e290;
/// The time furthest from 1970 that JavaScript has a date for.
const MAX_MILLIS: f64 = 8.64e15;

/// One call to a built-in.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'static str,
    arguments: &'a [JValue],
    context: &'a JValue,
    host: &'a Host,
}

type Correction = fn(Call) -> HostFnResult;

const CORRECTIONS: [(&str, Correction); 12] = [
    ("encodeUrl", url),
    ("encodeUrlComponent", url),
    ("decodeUrl", url),
    ("decodeUrlComponent", url),
    ("now", now),
    ("fromMillis", |call| call.with_number_up_to(MAX_MILLIS)),
    ("formatBase", |call| call.with_number_up_to(i64::MAX as f64)),
    ("formatNumber", |call| call.with_number_up_to(MAX_FORMATTED)),
    ("formatInteger", format_integer),
    ("round", round),
    ("substring", substring),
    ("distinct", distinct),
];

/// Turns `$name(a, b)` into a call of ours, with `$` as one more argument.
pub(super) fn redirect_calls(node: &mut AstNode, reads: &Reads) {
    tree::children(node, &mut |child, _| redirect_calls(child, reads));
    match node {
        AstNode::Function { name, args, is_builtin: true }
            if CORRECTIONS.iter().any(|(known, _)| known == name) && !reads.binds(name) =>
        {
            name.insert(0, REDIRECTED);
            args.push(AstNode::Variable(String::new()));
        }
        AstNode::Binary { op: BinaryOp::Range, lhs, rhs } => {
            for end in [lhs, rhs] {
                if !matches!(**end, AstNode::Number(number) if number.abs() <= MAX_WHOLE) {
                    let args = vec![std::mem::replace(&mut **end, AstNode::Null)];
                    **end = AstNode::Function { name: RANGE_END.into(), args, is_builtin: true };
                }
            }
        }
        _ => {}
    }
}

/// A call's name and arguments as they were written.
pub(super) fn as_written<'a>(name: &'a str, arguments: &'a [AstNode]) -> (&'a str, &'a [AstNode]) {
    match (name.strip_prefix(REDIRECTED), arguments) {
        (Some(written), [arguments @ .., _context]) if name != RANGE_END => (written, arguments),
        _ => (name, arguments),
    }
}

pub(super) fn are_needed(reads: &Reads) -> bool {
    reads.has_range || CORRECTIONS.iter().any(|(name, _)| reads.mentions(name))
}

/// Adds the corrections that the expression mentions.
pub(super) fn register(
    evaluator: &mut Evaluator,
    reads: &Reads,
    host: &Rc<Host>,
) -> Result<(), EvaluatorError> {
    for (name, correct) in CORRECTIONS.into_iter().filter(|(name, _)| reads.mentions(name)) {
        let shared = host.clone();
        evaluator.register_fn(format!("{REDIRECTED}{name}"), move |given: &[JValue]| {
            let (context, arguments) = given.split_last().unwrap_or((&JValue::Undefined, &[]));
            correct(Call { name, arguments, context, host: &shared })
        })?;
        // These can also be replaced where they are passed as values, as to `$map`.
        if name.contains("Url") || name == "now" {
            let shared = host.clone();
            evaluator.register_fn_override(name, move |arguments: &[JValue]| {
                correct(Call { name, arguments, context: &JValue::Undefined, host: &shared })
            })?;
        }
    }
    if reads.has_range {
        evaluator.register_fn(RANGE_END, |given: &[JValue]| {
            let end = given.first().cloned().unwrap_or(JValue::Undefined);
            check_range(&end, MAX_WHOLE, "D2014").map(|()| end)
        })?;
    }
    Ok(())
}

impl Call<'_> {
    /// Calls the library's own function, which also checks the arguments' types.
    fn original(self) -> HostFnResult {
        let (mut bindings, mut args) = (Context::new(), Vec::new());
        for (index, argument) in self.arguments.iter().enumerate() {
            bindings.bind(index.to_string(), argument.clone());
            args.push(AstNode::Variable(index.to_string()));
        }
        let call = AstNode::Function { name: self.name.to_owned(), args, is_builtin: true };
        Evaluator::with_context(bindings).evaluate(&call, self.context)
    }

    /// The number that the function works on, which may be left to the context.
    fn number(&self) -> &JValue {
        match self.arguments.first() {
            Some(first @ (JValue::Number(_) | JValue::Undefined)) => first,
            _ => self.context,
        }
    }

    fn with_number_up_to(self, limit: f64) -> HostFnResult {
        check_range(self.number(), limit, "D1001")?;
        self.original()
    }
}

fn check_range(number: &JValue, limit: f64, code: &str) -> Result<(), EvaluatorError> {
    match number.as_f64() {
        Some(number) if number.is_nan() || number.abs() > limit => {
            Err(error(format!("{code}: Number out of range: {number:e}")))
        }
        _ => Ok(()),
    }
}

fn url(call: Call) -> HostFnResult {
    match call.arguments.first().unwrap_or(call.context) {
        JValue::Undefined => Ok(JValue::Undefined),
        JValue::String(text) => url::apply(call.name, text),
        _ => Err(mismatch(call.name, 1)),
    }
}

fn now(call: Call) -> HostFnResult {
    let arguments = [&[call.host.now_millis.into()], call.arguments].concat();
    Call { name: "fromMillis", arguments: &arguments, ..call }.original()
}

fn format_integer(call: Call) -> HostFnResult {
    let picture = call.arguments.last().and_then(JValue::as_str).unwrap_or_default();
    let is_in_words = picture.starts_with(['w', 'W']);
    call.with_number_up_to(if is_in_words { MAX_FORMATTED } else { i64::MAX as f64 })
}

/// The library's scaling overflows for very many places.
fn round(call: Call) -> HostFnResult {
    let places = call.arguments.get(1).and_then(JValue::as_f64).unwrap_or(0.0);
    Ok(match (call.original()?, call.number()) {
        (JValue::Number(rounded), &JValue::Number(number))
            if !rounded.is_finite() && number.is_finite() =>
        {
            JValue::Number(if places > 0.0 { number } else { 0.0 })
        }
        (rounded, _) => rounded,
    })
}

/// All positions past the end of a string are alike, so huge ones can be made smaller.
fn substring(call: Call) -> HostFnResult {
    let clamp = |argument: &JValue| match argument {
        JValue::Number(number) => JValue::Number(number.clamp(-MAX_WHOLE, MAX_WHOLE)),
        other => other.clone(),
    };
    let arguments: Vec<JValue> = call.arguments.iter().map(clamp).collect();
    Call { arguments: &arguments, ..call }.original()
}

/// The library compares each item with all that it has kept.
fn distinct(call: Call) -> HostFnResult {
    let Some(items) = call.arguments.first().and_then(JValue::as_jarray).filter(|it| it.len() > 1)
    else {
        return call.original();
    };
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in items.iter() {
        let is_repeat = call.host.converter.to_json(item).is_ok_and(|value| !seen.insert(value));
        if !is_repeat {
            kept.push(item.clone());
        }
    }
    Ok(if items.sequence { JValue::sequence(kept) } else { JValue::array(kept) })
}
