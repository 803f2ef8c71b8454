//! Compiles Choice states.

use std::cmp::Ordering;

use super::expressions::BEFORE_WORK;
use super::fields::{Field, Object};
use super::{Compiler, schema};
use crate::condition::{Operand, Relation, Test, Type};
use crate::{Choice, Condition, Path, Rule};

#[rustfmt::skip]
const OPERATORS: [&str; 42] = [
    "And", "Or", "Not",
    "IsNull", "IsPresent", "IsNumeric", "IsString", "IsBoolean", "IsTimestamp",
    "BooleanEquals", "BooleanEqualsPath", "StringMatches",
    "StringEquals", "StringEqualsPath", "StringLessThan", "StringLessThanPath", "StringGreaterThan", "StringGreaterThanPath",
    "StringLessThanEquals", "StringLessThanEqualsPath", "StringGreaterThanEquals", "StringGreaterThanEqualsPath",
    "NumericEquals", "NumericEqualsPath", "NumericLessThan", "NumericLessThanPath", "NumericGreaterThan", "NumericGreaterThanPath",
    "NumericLessThanEquals", "NumericLessThanEqualsPath", "NumericGreaterThanEquals", "NumericGreaterThanEqualsPath",
    "TimestampEquals", "TimestampEqualsPath", "TimestampLessThan", "TimestampLessThanPath", "TimestampGreaterThan", "TimestampGreaterThanPath",
    "TimestampLessThanEquals", "TimestampLessThanEqualsPath", "TimestampGreaterThanEquals", "TimestampGreaterThanEqualsPath",
];

const TYPES: [(&str, Type); 6] = [
    ("String", Type::String),
    ("Numeric", Type::Numeric),
    ("Boolean", Type::Boolean),
    ("Timestamp", Type::Timestamp),
    ("Null", Type::Null),
    ("Present", Type::Present),
];

impl Compiler {
    pub(super) fn choice(&mut self, object: &mut Object) -> Option<Choice> {
        let default = object.get("Default").and_then(|default| self.target(&default));
        let rules = self.require(object, "Choices")?;
        let rules = self.non_empty_array(&rules);
        Some(Choice {
            rules: rules.iter().filter_map(|rule| self.within(rule, Self::rule)).collect(),
            default,
        })
    }

    fn rule(&mut self, object: &mut Object) -> Option<Rule> {
        self.comment(object);
        let test = if self.is_jsonata() { self.jsonata_test(object) } else { self.test(object) };
        let assign = self.assign(object, BEFORE_WORK);
        let output = self.output(object, BEFORE_WORK);
        let next = self.require(object, "Next")?;
        let next = self.target(&next)?;
        Some(Rule { condition: Condition(test?), assign, output, next })
    }

    fn jsonata_test(&mut self, object: &mut Object) -> Option<Test> {
        let field = self.require(object, "Condition")?;
        if self.is_expression(&field) {
            return self.expression(&field, BEFORE_WORK).map(Test::Jsonata);
        }
        self.boolean(&field).map(Test::Constant)
    }

    fn nested_test(&mut self, field: &Field) -> Option<Test> {
        self.within(field, |compiler, object| {
            compiler.comment(object);
            compiler.test(object)
        })
    }

    fn test(&mut self, object: &mut Object) -> Option<Test> {
        self.jsonata_field(object, "Condition");
        let operators: Vec<Field> =
            OPERATORS.into_iter().filter_map(|key| object.get(key)).collect();
        let [operator] = operators.as_slice() else {
            object.get("Variable");
            let message =
                "A Choice rule must have exactly one of And, Or, Not or a comparison operator";
            self.report(schema(&object.place, message));
            return None;
        };
        match operator.key {
            "Not" => Some(Test::Not(Box::new(self.nested_test(operator)?))),
            "And" | "Or" => {
                let tests = self
                    .non_empty_array(operator)
                    .iter()
                    .filter_map(|it| self.nested_test(it))
                    .collect();
                Some(if operator.key == "And" { Test::And(tests) } else { Test::Or(tests) })
            }
            _ => {
                let variable = self.require(object, "Variable")?;
                let variable = self.path(&variable)?;
                self.comparison(variable, operator)
            }
        }
    }

    fn comparison(&mut self, variable: Path, operator: &Field) -> Option<Test> {
        let name = operator.key.trim_start_matches("Is");
        let (kind, rest) =
            TYPES.iter().find_map(|&(prefix, kind)| Some((kind, name.strip_prefix(prefix)?)))?;
        let (symbol, holds): (_, fn(Ordering) -> bool) = match rest.trim_end_matches("Path") {
            "" => return Some(Test::Is(variable, kind, self.boolean(operator)?)),
            "Matches" => return Some(Test::matches(variable, self.string(operator)?)),
            "LessThan" => ("<", Ordering::is_lt),
            "LessThanEquals" => ("<=", Ordering::is_le),
            "GreaterThan" => (">", Ordering::is_gt),
            "GreaterThanEquals" => (">=", Ordering::is_ge),
            _ => ("==", Ordering::is_eq),
        };
        let operand = if rest.ends_with("Path") {
            Operand::Path(self.path(operator)?)
        } else {
            match kind {
                Type::Numeric => self.number(operator, f64::MIN..=f64::MAX).map(drop),
                Type::Boolean => self.boolean(operator).map(drop),
                Type::Timestamp => self.timestamp(operator).map(drop),
                _ => self.string(operator).map(drop),
            }?;
            Operand::Literal(operator.value.clone())
        };
        Some(Test::Compare { variable, kind, relation: Relation { symbol, holds }, operand })
    }
}
