//! The keys that a filter can match, so that files and pages outside them are never read.

use dandori_inventory::KeyRange;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::columns::DATASET;

/// A range that holds every value of `column` for which `filter` is true. It may hold others.
pub fn of(filter: &Expr, column: &str) -> KeyRange {
    narrow(filter, column).unwrap_or_default()
}

fn narrow(filter: &Expr, column: &str) -> Option<KeyRange> {
    // The text that the column is compared with.
    let operand = |subject: &Expr, other: &Expr| {
        let text = other.as_literal()?.try_as_str()??;
        (subject.try_as_col()?.name == column).then(|| text.to_owned())
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => Some(of(left, column).intersect(&of(right, column))),
            Operator::Or => Some(of(left, column).cover(&of(right, column))),
            // A dataset's keys are in the folder of its name.
            Operator::Eq if left.try_as_col().is_some_and(|it| it.name == DATASET) => {
                Some(KeyRange::prefix(&format!("{}/", right.as_literal()?.try_as_str()??)))
            }
            _ => match operand(left, right) {
                Some(text) => compared(*op, &text),
                None => compared(op.swap()?, &operand(right, left)?),
            },
        },
        Expr::Like(like) if !like.negated && !like.case_insensitive => {
            let pattern = operand(&like.expr, &like.pattern)?;
            Some(KeyRange::prefix(&literal_start(&pattern, like.escape_char.unwrap_or('\\'))))
        }
        Expr::InList(list) if !list.negated => {
            let points =
                list.list.iter().map(|item| compared(Operator::Eq, &operand(&list.expr, item)?));
            points.reduce(|a, b| Some(a?.cover(&b?)))?
        }
        Expr::ScalarFunction(call) if call.name() == "starts_with" => {
            Some(KeyRange::prefix(&operand(call.args.first()?, call.args.get(1)?)?))
        }
        _ => None,
    }
}

fn compared(op: Operator, text: &str) -> Option<KeyRange> {
    let key = text.as_bytes();
    match op {
        Operator::Eq => Some(KeyRange::between(key, key)),
        Operator::Gt | Operator::GtEq => Some(KeyRange { start: key.to_vec(), end: None }),
        Operator::Lt | Operator::LtEq => Some(KeyRange::between(b"", key)),
        _ => None,
    }
}

/// What every match of a `LIKE` pattern starts with.
fn literal_start(pattern: &str, escape: char) -> String {
    let mut characters = pattern.chars();
    let start = std::iter::from_fn(|| match characters.next()? {
        character if character == escape => characters.next(),
        '%' | '_' => None,
        character => Some(character),
    });
    start.collect()
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{Scalar, StringArray};
    use datafusion::arrow::compute::like;
    use datafusion::prelude::{col, lit};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_conditions_on_the_key_narrow_the_range() {
        let (prefix, other) = (col("key").like(lit(r"a\_b/%")), col("e_tag").eq(lit("x")));
        assert_eq!(of(&prefix.clone().and(other.clone()), "key"), KeyRange::prefix("a_b/"));
        assert_eq!(of(&col("dataset").eq(lit("a/b")), "key"), KeyRange::prefix("a/b/"));
        assert_eq!(of(&prefix.or(other), "key"), KeyRange::all());
        assert_eq!(of(&col("key").not_like(lit("a%")), "key"), KeyRange::all());
        assert_eq!(
            of(&lit("m").lt(col("key")), "key"),
            KeyRange { start: b"m".to_vec(), end: None }
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]
        #[test]
        fn no_match_of_a_pattern_is_skipped(pattern in r"[aé%_\\]{0,3}", key in r"[aé%\\]{0,3}") {
            let matched = like(&StringArray::from(vec![&*key]), &Scalar::new(StringArray::from(vec![&*pattern])));
            let range = of(&col("key").like(lit(pattern)), "key");
            prop_assert!(!matched.unwrap().value(0) || range.contains(key.as_bytes()));
        }
    }
}
