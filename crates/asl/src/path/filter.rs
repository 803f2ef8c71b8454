//! The predicates of `[?(…)]`.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;

use super::parse::{operand_path, quoted};
use super::pattern::Pattern;
use super::select::Selector;
use super::{Miss, Path, Root};
use crate::cursor::{Cursor, Parsed};
use crate::{EvalError, json};

#[derive(Debug)]
pub(super) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Path),
    Compare(Box<(Operand, Operator, Operand)>),
    Matches(Box<(Operand, Pattern)>),
}

#[derive(Debug)]
pub(super) enum Operand {
    Literal(Value),
    Path(Path),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Order(fn(Ordering) -> bool),
    In,
    NotIn,
    SubsetOf,
    AnyOf,
    NoneOf,
    Contains,
    Size,
    Empty,
}

/// Each before any that it starts with.
const OPERATORS: [(&str, Operator); 16] = [
    ("===", Operator::Equal),
    ("!==", Operator::NotEqual),
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::Order(Ordering::is_le)),
    (">=", Operator::Order(Ordering::is_ge)),
    ("<", Operator::Order(Ordering::is_lt)),
    (">", Operator::Order(Ordering::is_gt)),
    ("in", Operator::In),
    ("nin", Operator::NotIn),
    ("subsetof", Operator::SubsetOf),
    ("anyof", Operator::AnyOf),
    ("noneof", Operator::NoneOf),
    ("contains", Operator::Contains),
    ("size", Operator::Size),
    ("empty", Operator::Empty),
];

pub(super) fn parenthesized(cursor: &mut Cursor) -> Parsed<Filter> {
    cursor.require("(")?;
    let conjunction = |cursor: &mut Cursor| Ok(joined(cursor.separated("&&", term)?, Filter::All));
    let alternatives = cursor.separated("||", conjunction)?;
    cursor.require(")")?;
    Ok(joined(alternatives, Filter::Any))
}

/// A lone filter needs nothing around it, which saves a call for every item.
fn joined(mut filters: Vec<Filter>, join: fn(Vec<Filter>) -> Filter) -> Filter {
    if filters.len() == 1 { filters.remove(0) } else { join(filters) }
}

fn term(cursor: &mut Cursor) -> Parsed<Filter> {
    if cursor.token("!") {
        return Ok(Filter::Not(Box::new(cursor.nested(term)?)));
    }
    if cursor.peek() == Some('(') {
        return cursor.nested(parenthesized);
    }
    let left = operand(cursor)?;
    if cursor.token("=~") {
        return Ok(Filter::Matches(Box::new((left, Pattern::parse(cursor)?))));
    }
    let found =
        OPERATORS.iter().find(|(token, _)| cursor.eat(token) || cursor.eat(&token.to_uppercase()));
    match (found, left) {
        (Some(&(_, operator)), left) => {
            Ok(Filter::Compare(Box::new((left, operator, operand(cursor)?))))
        }
        (None, Operand::Path(path)) => Ok(Filter::Exists(path)),
        (None, Operand::Literal(_)) => cursor.fail("expected an operator"),
    }
}

fn operand(cursor: &mut Cursor) -> Parsed<Operand> {
    cursor.skip_space();
    match cursor.peek() {
        Some('@' | '$') => operand_path(cursor).map(Operand::Path),
        _ => literal(cursor).map(Operand::Literal),
    }
}

fn literal(cursor: &mut Cursor) -> Parsed<Value> {
    if matches!(cursor.peek(), Some('\'' | '"')) {
        return quoted(cursor).map(Value::from);
    }
    if cursor.eat("[") {
        if cursor.token("]") {
            return Ok(Value::Array(Vec::new()));
        }
        let items = cursor.nested(|cursor| cursor.separated(",", literal))?;
        cursor.require("]")?;
        return Ok(items.into());
    }
    // AWS takes a bare word as a string.
    match cursor.take_while(|c| !c.is_whitespace() && !"()[],&|<>=!".contains(c)) {
        "" => cursor.fail("expected a value"),
        word => Ok(serde_json::from_str(word).unwrap_or_else(|_| word.into())),
    }
}

impl Filter {
    pub fn accepts<'a>(
        &'a self,
        item: &'a Value,
        selector: &Selector<'a, '_, '_>,
    ) -> Result<bool, EvalError> {
        selector.pay(1)?;
        match self {
            Self::Any(filters) | Self::All(filters) => {
                let decisive = matches!(self, Self::Any(_));
                for filter in filters {
                    if filter.accepts(item, selector)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Self::Not(filter) => Ok(!filter.accepts(item, selector)?),
            Self::Exists(path) => Ok(lookup(path, item, selector)?.is_some_and(
                |found| !matches!(found, Cow::Owned(Value::Array(matches)) if matches.is_empty()),
            )),
            Self::Matches(parts) => {
                let (operand, pattern) = &**parts;
                let Some(value) = operand.value(item, selector)? else { return Ok(false) };
                let text = value.as_str().map_or_else(|| Cow::Owned(value.to_string()), Cow::from);
                selector.pay(pattern.cost(&text))?;
                Ok(pattern.is_match(&text))
            }
            Self::Compare(parts) => {
                let (left, operator, right) = &**parts;
                let (Some(left), Some(right)) =
                    (left.value(item, selector)?, right.value(item, selector)?)
                else {
                    return Ok(matches!(operator, Operator::NotEqual | Operator::NotIn));
                };
                selector.pay(cost_of_comparing(&left, &right))?;
                Ok(operator.holds(&left, &right))
            }
        }
    }
}

impl Operand {
    fn value<'a>(
        &'a self,
        item: &'a Value,
        selector: &Selector<'a, '_, '_>,
    ) -> Result<Option<Cow<'a, Value>>, EvalError> {
        match self {
            Self::Literal(value) => Ok(Some(Cow::Borrowed(value))),
            Self::Path(path) => lookup(path, item, selector),
        }
    }
}

fn lookup<'a>(
    path: &Path,
    item: &'a Value,
    selector: &Selector<'a, '_, '_>,
) -> Result<Option<Cow<'a, Value>>, EvalError> {
    selector.pay(path.text.len())?;
    let start = if path.root == Root::Current { item } else { selector.root.value() };
    match selector.select_from(path, 0, start) {
        Ok(value) => Ok(Some(value)),
        Err(Miss::Absent(_)) => Ok(None),
        Err(Miss::Failed(error)) => Err(error),
    }
}

/// At worst, each item on either side is held against the whole of the other side.
fn cost_of_comparing(left: &Value, right: &Value) -> usize {
    if left.is_number() && right.is_number() {
        return 1;
    }
    let items = |value: &Value| value.as_array().map_or(1, |items| items.len().max(1));
    let one_way = |a, b| items(a).saturating_mul(json::cost_of_reading(b));
    one_way(left, right).max(one_way(right, left))
}

impl Operator {
    fn holds(self, left: &Value, right: &Value) -> bool {
        let has = |list: &Value, item: &Value| {
            list.as_array().is_some_and(|list| list.iter().any(|other| loosely_equal(item, other)))
        };
        let size =
            || left.as_array().map(Vec::len).or(left.as_str().map(|text| text.chars().count()));
        let shared =
            || left.as_array().map(|items| items.iter().filter(|item| has(right, item)).count());
        match self {
            Self::Equal => loosely_equal(left, right),
            Self::NotEqual => !loosely_equal(left, right),
            Self::Order(wanted) => match (left, right) {
                (Value::Number(a), Value::Number(b)) => {
                    json::compare_numbers(a, b).is_some_and(wanted)
                }
                (Value::String(a), Value::String(b)) => wanted(a.cmp(b)),
                _ => false,
            },
            Self::In => has(right, left),
            Self::NotIn => !has(right, left),
            Self::SubsetOf => left.is_array() && shared() == size(),
            Self::AnyOf => shared().is_some_and(|count| count > 0),
            Self::NoneOf => shared() == Some(0),
            Self::Contains => match (left, right) {
                (Value::String(text), Value::String(part)) => text.contains(part),
                _ => has(left, right),
            },
            Self::Size => size().is_some_and(|size| json::equal(&size.into(), right)),
            Self::Empty => size().is_some_and(|size| right.as_bool() == Some(size == 0)),
        }
    }
}

/// In Jayway a number equals the string that spells it.
fn loosely_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => text
            .parse()
            .is_ok_and(|parsed| json::compare_numbers(number, &parsed) == Some(Ordering::Equal)),
        _ => json::equal(a, b),
    }
}
