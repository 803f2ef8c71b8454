//! The functions that AWS adds, and the built-ins that must be seeded, priced or corrected.

use std::cell::RefCell;

use indexmap::IndexSet;
use jsonata_core::ast::AstNode;
use jsonata_core::evaluator::{Context, Evaluator, EvaluatorError, HostFnResult};
use jsonata_core::functions::string::build_regex;
use jsonata_core::value::JValue;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};

use super::guard::{MAX_VALUE_BYTES, TOO_LARGE, error};
use super::reads::Reads;
use super::{MAX_SEQUENCE_LENGTH, convert, numbers, tree, url};
use crate::{Environment, json};

/// AWS's `$distinct` compares each item with those it has kept, and runs out of time near here.
const MAX_DISTINCT_COMPARISONS: usize = 200_000_000;
/// What each result of `$split` and of `$match` weighs, in the units of [`MAX_VALUE_BYTES`].
const SPLIT_PART_BYTES: usize = 32;
const MATCH_BYTES: usize = 60;
/// What each character of a date's padding or of a Roman numeral weighs.
const SLOW_CHARACTER_BYTES: usize = 4096;

/// Replacements for built-ins, written in JSONata so that they keep their signatures and their
/// use of the context. `$_name` is a host function, and `$_original_name` the built-in.
const PRELUDE: [(&str, &str); 17] = [
    ("encodeUrl", "function($s)<s-:s>{ $_url('encodeUrl', $s) }"),
    ("encodeUrlComponent", "function($s)<s-:s>{ $_url('encodeUrlComponent', $s) }"),
    ("decodeUrl", "function($s)<s-:s>{ $_url('decodeUrl', $s) }"),
    ("decodeUrlComponent", "function($s)<s-:s>{ $_url('decodeUrlComponent', $s) }"),
    (
        "fromMillis",
        "function($m, $p, $z)<n-s?s?:s>{( $_price('picture', $p); $_original_fromMillis($_printable($m, 'fromMillis'), $p, $z) )}",
    ),
    (
        "formatInteger",
        "function($n, $p)<n-s:s>{( $_price('numeral', $n, $p); $_original_formatInteger($_printable($n, 'formatInteger', $p), $p) )}",
    ),
    ("formatBase", "function($n, $r)<n-n?:s>{ $_original_formatBase($_printable($n), $r) }"),
    (
        "formatNumber",
        "function($n, $p, $o)<n-so?:s>{ $_original_formatNumber($_printable($n, 'formatNumber'), $p, $o) }",
    ),
    ("round", "function($n, $p)<n-n?:n>{ $_round($n, $p) }"),
    (
        "substring",
        "function($s, $i, $n)<s-nn?:s>{ $_original_substring($s, $_position($i), $_position($n)) }",
    ),
    (
        "now",
        "function($p, $z)<s?s?:s>{( $_price('picture', $p); $_original_fromMillis($_millis(), $p, $z) )}",
    ),
    ("distinct", "function($a){ $_distinct($a) }"),
    (
        "pad",
        "function($s, $w, $c)<s-ns?:s>{( $_price('pad', $w, $c); $_original_pad($s, $w, $c) )}",
    ),
    ("join", "function($a, $s)<a<s>s?:s>{( $_price('join', $a, $s); $_original_join($a, $s) )}"),
    (
        "split",
        "function($s, $p, $n)<s-(sf)n?:a<s>>{( $_price('split', $s, $p); $_original_split($s, $p, $n) )}",
    ),
    (
        "match",
        "function($s, $p, $n)<s-f<s:o>n?:a<o>>{( $_price('match', $s, $p); $_original_match($s, $p, $n) )}",
    ),
    (
        "replace",
        "function($s, $p, $r, $n)<s-(sf)(sf)n?:s>{( $_price('replace', $s, $p, $r); $_original_replace($s, $p, $r, $n) )}",
    ),
];

/// Whether `$name`, though not called, is likelier a built-in passed as a value than a variable.
pub(super) fn is_usual_callback(name: &str) -> bool {
    matches!(
        name,
        "string" | "number" | "boolean" | "uppercase" | "lowercase" | "trim" | "append" | "parse"
    )
}

fn replaced(reads: &Reads) -> impl Iterator<Item = (&'static str, &'static str)> {
    PRELUDE.into_iter().filter(|(name, _)| reads.mentions(name))
}

/// Puts the replacements that the expression needs before it.
pub(super) fn with_prelude(expression: AstNode, reads: &Reads) -> Result<AstNode, String> {
    let mut block = Vec::new();
    for (name, function) in replaced(reads) {
        let text = format!("${name} := $_unless_assigned(${name}, {function})");
        let mut binding = jsonata_core::parser::parse(&text).map_err(|error| error.to_string())?;
        hide_names(&mut binding);
        block.push(binding);
    }
    if block.is_empty() {
        return Ok(expression);
    }
    block.push(AstNode::Block(vec![expression]));
    Ok(AstNode::Block(block))
}

/// Turns `_name` into ` name`, which no expression can spell.
fn hide_names(node: &mut AstNode) {
    if let AstNode::Function { name, .. } = node
        && name.starts_with('_')
    {
        name.replace_range(..1, " ");
    }
    tree::children(node, &mut |child, _| hide_names(child));
}

pub(super) fn bind_originals(context: &mut Context, reads: &Reads) {
    for (name, _) in replaced(reads) {
        let original = if name == "now" { "fromMillis" } else { name };
        context.bind(format!(" original_{original}"), JValue::builtin(original));
    }
}

/// Adds the host functions that the expression mentions.
pub(super) fn register(
    evaluator: &mut Evaluator,
    reads: &Reads,
    environment: &dyn Environment,
) -> Result<(), EvaluatorError> {
    type Pure = fn(&[JValue]) -> HostFnResult;
    let added: [(&str, Pure); 5] = [
        ("partition", partition),
        ("range", range),
        ("hash", hash),
        ("parse", parse),
        ("eval", |_| Err(error("T1006: $eval is not available; use $parse instead"))),
    ];
    for (name, function) in added.into_iter().filter(|(name, _)| reads.mentions(name)) {
        evaluator.register_fn_override(name, function)?;
    }
    if replaced(reads).next().is_some() {
        let helpers: [(&str, Pure); 7] = [
            (" unless_assigned", unless_assigned),
            (" distinct", distinct),
            (" url", url::apply),
            (" price", price),
            (" printable", numbers::printable),
            (" position", numbers::position),
            (" round", numbers::round),
        ];
        helpers.into_iter().try_for_each(|(name, helper)| evaluator.register_fn(name, helper))?;
    }
    if reads.has_range {
        evaluator.register_fn(numbers::RANGE_END, numbers::range_end)?;
    }
    if reads.mentions("now") || reads.mentions("millis") {
        let millis = environment.now().timestamp_millis();
        for name in ["millis", " millis"] {
            evaluator.register_fn_override(name, move |_: &[JValue]| Ok(JValue::from(millis)))?;
        }
    }
    type Seeded = fn(&[JValue], &mut Xoshiro256PlusPlus) -> HostFnResult;
    let seeded: [(&str, Seeded); 3] = [
        ("random", random),
        ("shuffle", shuffle),
        ("uuid", |_, generator| Ok(json::uuid(|| generator.next_u64()).into())),
    ];
    for (name, function) in seeded.into_iter().filter(|(name, _)| reads.mentions(name)) {
        let generator = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(environment.random()));
        evaluator.register_fn_override(name, move |arguments: &[JValue]| {
            function(arguments, &mut generator.borrow_mut())
        })?;
    }
    Ok(())
}

fn mismatch(function: &str, position: usize) -> EvaluatorError {
    error(format!(
        "T0410: Argument {position} of function \"{function}\" does not match function signature"
    ))
}

/// The argument at a position counted from 1, as a whole number; AWS rounds down.
fn whole(function: &str, arguments: &[JValue], position: usize) -> Result<f64, EvaluatorError> {
    let number = arguments.get(position - 1).and_then(JValue::as_f64).filter(|it| it.is_finite());
    number.map(f64::floor).ok_or_else(|| mismatch(function, position))
}

fn items(value: &JValue) -> &[JValue] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A workflow variable hides a built-in of its name.
fn unless_assigned(arguments: &[JValue]) -> HostFnResult {
    let assigned = arguments.first().filter(|value| !value.is_function() && !value.is_undefined());
    Ok(assigned.or(arguments.last()).cloned().unwrap_or(JValue::Undefined))
}

fn partition(arguments: &[JValue]) -> HostFnResult {
    let items = match arguments.first().map(items) {
        None | Some([] | [JValue::Undefined]) => return Ok(JValue::Undefined),
        Some(items) => items,
    };
    match whole("partition", arguments, 2)? {
        0.0 => Ok(JValue::Undefined),
        ..0.0 => Err(error("D3137: Second argument must be zero or greater")),
        size => Ok(JValue::array(
            items.chunks(size as usize).map(|it| JValue::array(it.to_vec())).collect(),
        )),
    }
}

fn range(arguments: &[JValue]) -> HostFnResult {
    if arguments.iter().any(JValue::is_undefined) {
        return Ok(JValue::Undefined);
    }
    let number = |position| whole("range", arguments, position);
    let (first, last, step) = (number(1)?, number(2)?, number(3)?);
    let steps = ((last - first) / step).floor();
    if step == 0.0 || steps < 0.0 {
        return Ok(JValue::Undefined);
    }
    if steps >= MAX_SEQUENCE_LENGTH as f64 {
        return Err(error(TOO_LARGE));
    }
    let numbers = (0..=steps as usize).map(|index| JValue::Number(first + index as f64 * step));
    Ok(JValue::sequence(numbers.collect()).unwrap_sequence())
}

fn hash(arguments: &[JValue]) -> HostFnResult {
    match arguments {
        [JValue::Undefined, ..] => Ok(JValue::Undefined),
        [JValue::String(text), JValue::String(algorithm)] => {
            json::hash(text, algorithm).map(JValue::from).ok_or_else(|| {
                error("D3137: Hash algorithm must be one of MD5, SHA-1, SHA-256, SHA-384, SHA-512")
            })
        }
        [JValue::String(_), ..] => Err(mismatch("hash", 2)),
        _ => Err(mismatch("hash", 1)),
    }
}

fn parse(arguments: &[JValue]) -> HostFnResult {
    match arguments {
        [JValue::Undefined, ..] => Ok(JValue::Undefined),
        [JValue::String(text), ..] => {
            within_limit(text.bytes().filter(|byte| b",[{".contains(byte)).count() * MATCH_BYTES)?;
            let value = serde_json::from_str(text)
                .map_err(|why| error(format!("D3137: Invalid JSON: {why}")))?;
            Ok(convert::from_json(&value, None))
        }
        _ => Err(mismatch("parse", 1)),
    }
}

fn random(arguments: &[JValue], generator: &mut Xoshiro256PlusPlus) -> HostFnResult {
    Ok(JValue::Number(match arguments {
        [] | [JValue::Undefined] => generator.random(),
        [JValue::Number(seed)] => Xoshiro256PlusPlus::seed_from_u64(seed.to_bits()).random(),
        _ => return Err(mismatch("random", 1)),
    }))
}

fn shuffle(arguments: &[JValue], generator: &mut Xoshiro256PlusPlus) -> HostFnResult {
    let Some(value) = arguments.first().filter(|value| !value.is_undefined()) else {
        return Ok(JValue::Undefined);
    };
    let mut items = items(value).to_vec();
    items.shuffle(generator);
    Ok(JValue::array(items))
}

fn distinct(arguments: &[JValue]) -> HostFnResult {
    let Some(items) = arguments.first().and_then(JValue::as_jarray).filter(|it| it.len() > 1)
    else {
        return Ok(arguments.first().cloned().unwrap_or(JValue::Undefined));
    };
    let (mut seen, mut kept, mut comparisons) = (IndexSet::new(), Vec::new(), 0);
    for item in items.iter() {
        let (position, is_new) = match convert::measured_to_json(item) {
            Ok(value) => seen.insert_full(value),
            Err(_) => (kept.len(), true),
        };
        comparisons += position;
        if comparisons > MAX_DISTINCT_COMPARISONS {
            return Err(error("D1012: Evaluation timeout: $distinct has too many distinct items"));
        }
        kept.extend(is_new.then(|| item.clone()));
    }
    Ok(if items.sequence { JValue::sequence(kept) } else { JValue::array(kept) })
}

fn within_limit(bytes: usize) -> HostFnResult {
    if bytes > MAX_VALUE_BYTES { Err(error(TOO_LARGE)) } else { Ok(JValue::Undefined) }
}

/// Refuses a call to the named built-in whose result could be too large.
fn price(arguments: &[JValue]) -> HostFnResult {
    let Some((name, arguments)) = arguments.split_first() else { return Ok(JValue::Undefined) };
    within_limit(match (name.as_str().unwrap_or_default(), arguments) {
        ("pad", [JValue::Number(width), filler]) => {
            let widest = filler.as_str().and_then(|text| text.chars().map(char::len_utf8).max());
            (width.abs() as usize).saturating_mul(widest.unwrap_or(1))
        }
        ("picture", [JValue::String(picture)]) => {
            let widths = picture.split(',').skip(1).flat_map(|rest| {
                rest.split(']')
                    .next()
                    .unwrap_or_default()
                    .split('-')
                    .filter_map(|it| it.trim().parse().ok())
            });
            widths.fold(0, usize::saturating_add).saturating_mul(SLOW_CHARACTER_BYTES)
        }
        ("numeral", [JValue::Number(number), JValue::String(picture)])
            if picture.starts_with(['I', 'i']) =>
        {
            ((number.abs() / 1000.0) as usize).saturating_mul(SLOW_CHARACTER_BYTES)
        }
        ("join", [parts, JValue::String(separator)]) => {
            items(parts).len().saturating_mul(separator.len())
        }
        ("split", [JValue::String(text), pattern]) => {
            cost_of_matches(text, pattern, SPLIT_PART_BYTES)
        }
        ("match", [JValue::String(text), pattern]) => cost_of_matches(text, pattern, MATCH_BYTES),
        ("replace", [JValue::String(text), pattern, JValue::String(replacement)]) => {
            let copies = replacement.matches('$').count().saturating_mul(text.len());
            cost_of_matches(text, pattern, replacement.len()).saturating_add(copies)
        }
        _ => 0,
    })
}

/// A bound on the matches' total cost, which counts them only if the worst case is over the limit.
fn cost_of_matches(text: &str, pattern: &JValue, each: usize) -> usize {
    let worst = (text.len() + 1).saturating_mul(each);
    if worst <= MAX_VALUE_BYTES {
        return worst;
    }
    let enough = MAX_VALUE_BYTES / each + 1;
    match pattern {
        JValue::String(part) => text.matches(&**part).take(enough).count() * each,
        JValue::Regex { pattern, flags } => build_regex(pattern, flags)
            .map_or(0, |regex| regex.find_iter(text).take(enough).count() * each),
        _ => 0,
    }
}
