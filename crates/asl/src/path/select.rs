use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{Function, Miss, Path, Step};
use crate::{Document, EvalError, Scope, json};

/// What visiting one value takes from the scope's allowance.
const VISIT_COST: usize = 8;

pub(super) struct Selector<'a, 's, 'p> {
    pub scope: &'a Scope<'s>,
    /// The outermost path, which a failure names.
    pub whole: &'p Path,
    /// What `$` means inside filters.
    pub root: Document<'a>,
}

impl<'a> Selector<'a, '_, '_> {
    #[inline]
    pub fn pay(&self, units: usize) -> Result<(), EvalError> {
        self.scope.search(self.whole, units)
    }

    /// `start` is where the path's first `taken` steps lead.
    pub fn select_from(
        &self,
        path: &Path,
        taken: usize,
        start: &'a Value,
    ) -> Result<Cow<'a, Value>, Miss> {
        let selected = if is_definite(&path.steps) {
            self.follow(&path.steps, taken, start)?
        } else {
            let mut matches = Vec::new();
            self.gather(&path.steps[taken..], start, &mut matches)?;
            Cow::Owned(Value::Array(matches))
        };
        let Some(function) = path.function else { return Ok(selected) };
        self.pay(json::weight(&selected))?;
        let call = |value: &Value| {
            apply(function, value).ok_or_else(|| {
                let kind = json::type_name(value);
                Miss::absent(format!("The function cannot be applied to this {kind}"))
            })
        };
        // Jayway calls a function on each match, and on all at once only after a leading `..`.
        if is_definite(&path.steps) || matches!(path.steps.first(), Some(Step::Descend)) {
            return call(&selected).map(Cow::Owned);
        }
        children(&selected).map(call).collect::<Result<_, _>>().map(Cow::Owned)
    }

    fn follow(
        &self,
        steps: &[Step],
        taken: usize,
        mut value: &'a Value,
    ) -> Result<Cow<'a, Value>, Miss> {
        for (done, step) in steps.iter().enumerate().skip(taken) {
            let next = match (step, value) {
                (Step::Field(name), Value::Object(fields)) => fields.get(name),
                (Step::Index(index), Value::Array(items)) => item(items, *index),
                (Step::Fields(names), Value::Object(fields)) => {
                    return Ok(Cow::Owned(self.pick(names, fields)?));
                }
                _ => None,
            };
            value = next.ok_or_else(|| Miss::at_step(steps, done, value))?;
        }
        Ok(Cow::Borrowed(value))
    }

    fn gather(
        &self,
        steps: &[Step],
        value: &'a Value,
        out: &mut Vec<Value>,
    ) -> Result<(), EvalError> {
        self.pay(VISIT_COST)?;
        let Some((step, rest)) = steps.split_first() else {
            out.push(self.scope.copy(value)?);
            return Ok(());
        };
        let mut visit = |child: &'a Value| self.gather(rest, child, out);
        match (step, value) {
            (Step::Field(name), Value::Object(fields)) => {
                self.pay(name.len())?;
                fields.get(name).map_or(Ok(()), visit)
            }
            (Step::Fields(names), Value::Object(fields)) if rest.is_empty() => {
                out.push(self.pick(names, fields)?);
                Ok(())
            }
            (Step::Fields(names), Value::Object(fields)) => {
                self.pay(cost_of_finding(names))?;
                names.iter().filter_map(|name| fields.get(name)).try_for_each(visit)
            }
            (Step::Index(index), Value::Array(items)) => item(items, *index).map_or(Ok(()), visit),
            (Step::Indexes(indexes), Value::Array(items)) => {
                self.pay(indexes.len())?;
                indexes.iter().filter_map(|&index| item(items, index)).try_for_each(visit)
            }
            (Step::Slice(start, end), Value::Array(items)) => {
                let bound = |index| position(index, items.len()).unwrap_or(0).min(items.len());
                let range = start.map_or(0, bound)..end.map_or(items.len(), bound);
                items.get(range).unwrap_or_default().iter().try_for_each(visit)
            }
            (Step::Wildcard, _) => children(value).try_for_each(visit),
            (Step::Descend, _) => {
                // An object in an array meets a filter on its own turn, and must not match twice.
                if let (Some(Step::Filter(filter)), Value::Array(items)) = (rest.first(), value) {
                    for item in items.iter().filter(|item| !item.is_object()) {
                        if filter.accepts(item, self)? {
                            self.gather(&rest[1..], item, out)?;
                        }
                    }
                } else if value.is_object() || value.is_array() {
                    visit(value)?;
                }
                children(value).try_for_each(|child| self.gather(steps, child, out))
            }
            (Step::Filter(filter), Value::Array(_) | Value::Object(_)) => {
                let candidates =
                    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                candidates.iter().try_for_each(|candidate| {
                    if filter.accepts(candidate, self)? { visit(candidate) } else { Ok(()) }
                })
            }
            _ => Ok(()),
        }
    }

    /// Several names at a path's end give an object of those fields.
    fn pick(&self, names: &[String], fields: &Map<String, Value>) -> Result<Value, EvalError> {
        self.pay(cost_of_finding(names))?;
        let present = names.iter().filter_map(|name| fields.get_key_value(name));
        present.map(|(name, value)| Ok((name.clone(), self.scope.copy(value)?))).collect()
    }
}

fn cost_of_finding(names: &[String]) -> usize {
    names.iter().map(|name| VISIT_COST + name.len()).sum()
}

fn is_definite(steps: &[Step]) -> bool {
    let leading = match steps {
        [leading @ .., Step::Fields(_)] => leading,
        _ => steps,
    };
    leading.iter().all(|step| matches!(step, Step::Field(_) | Step::Index(_)))
}

/// A negative index counts from the end.
pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { length.checked_sub(distance) } else { Some(distance) }
}

fn item(items: &[Value], index: i64) -> Option<&Value> {
    items.get(position(index, items.len())?)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(Map::values);
    value.as_array().into_iter().flatten().chain(fields)
}

fn apply(function: Function, value: &Value) -> Option<Value> {
    let numbers = || children(value).filter_map(Value::as_f64);
    let total = || numbers().reduce(|a, b| a + b);
    match function {
        Function::Length => {
            (value.is_array() || value.is_object()).then(|| children(value).count().into())
        }
        Function::Min => numbers().reduce(f64::min).map(Value::from),
        Function::Max => numbers().reduce(f64::max).map(Value::from),
        Function::Sum => total().map(Value::from),
        Function::Average => total().map(|total| (total / numbers().count() as f64).into()),
        Function::Keys => Some(value.as_object()?.keys().cloned().collect()),
        Function::First => value.as_array()?.first().cloned(),
        Function::Last => value.as_array()?.last().cloned(),
    }
}
