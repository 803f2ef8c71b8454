//! Refuses a plan whose expressions could multiply text until memory runs out. DataFusion's limit
//! counts joins, sorts and groups, but not the values in a batch.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};

/// A number sets the size of their results.
pub const UNBOUNDED_FUNCTIONS: [&str; 3] = ["repeat", "lpad", "rpad"];

/// The longest key.
const COLUMN_BYTES: usize = 1 << 10;
/// A batch of such values is about the default memory limit.
const MAX_BYTES: usize = 128 << 10;
/// An aggregate that gathers values may hold much of the memory already, and so may grow little.
const GATHERED_BYTES: usize = MAX_BYTES / 4;
/// Enough for any number or time as text.
const SCALAR_BYTES: usize = 32;

/// The most bytes that a value may have, by the name of its column.
type Widths = HashMap<String, usize>;

pub fn check(plan: &LogicalPlan) -> Result<()> {
    of_plan(plan, &Widths::new()).map(drop)
}

/// Columns of one name share the greatest of their widths.
fn of_plan(plan: &LogicalPlan, outer: &Widths) -> Result<Widths> {
    let mut widths = outer.clone();
    for input in plan.inputs() {
        widen(&mut widths, of_plan(input, outer)?);
    }
    let mut built = Vec::new();
    for expression in plan.expressions() {
        built.push((expression.qualified_name().1, of_expression(&expression, &widths)?));
    }
    widen(&mut widths, built);
    // These name their columns by place.
    let by_place = match plan {
        LogicalPlan::TableScan(_) => COLUMN_BYTES,
        LogicalPlan::Union(_) | LogicalPlan::Values(_) => widest(&widths),
        _ => return Ok(widths),
    };
    widen(&mut widths, plan.schema().fields().iter().map(|field| (field.name().clone(), by_place)));
    Ok(widths)
}

fn widen(widths: &mut Widths, others: impl IntoIterator<Item = (String, usize)>) {
    for (name, width) in others {
        widths.entry(name).and_modify(|known| *known = width.max(*known)).or_insert(width);
    }
}

fn widest(widths: &Widths) -> usize {
    widths.values().copied().max().unwrap_or(0)
}

fn of_expression(expression: &Expr, widths: &Widths) -> Result<usize> {
    let mut parts = Vec::new();
    expression.apply_children(|part| {
        parts.push(of_expression(part, widths)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let (sum, part) = (parts.iter().sum(), |at: usize| parts.get(at).copied().unwrap_or(0));
    let unchanged = parts.iter().copied().max().unwrap_or(0).max(SCALAR_BYTES);
    let nested = |plan| of_plan(plan, widths).map(|inner| widest(&inner));
    let width = match expression {
        Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
            widths.get(&column.name).copied().unwrap_or_else(|| widest(widths))
        }
        Expr::Literal(ScalarValue::Binary(Some(bytes)), _) => bytes.len(),
        Expr::Literal(value, _) => value.try_as_str().flatten().map_or(SCALAR_BYTES, str::len),
        Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => sum,
        Expr::ScalarFunction(call) => match call.name() {
            "concat" | "overlay" => sum,
            "concat_ws" => sum + part(0) * parts.len(),
            "replace" | "regexp_replace" => part(0) * part(2).max(1) + part(2),
            // Two characters of the format may stand for a whole time.
            "to_char" => part(1) * SCALAR_BYTES / 2,
            _ => unchanged,
        },
        Expr::AggregateFunction(call) if gathers(call.func.name()) => unchanged.max(GATHERED_BYTES),
        Expr::WindowFunction(call) if gathers(call.fun.name()) => unchanged.max(GATHERED_BYTES),
        Expr::ScalarSubquery(inner) => nested(&inner.subquery)?,
        Expr::Exists(test) => nested(&test.subquery.subquery).map(|_| SCALAR_BYTES)?,
        Expr::InSubquery(test) => nested(&test.subquery.subquery).map(|_| SCALAR_BYTES)?,
        Expr::SetComparison(test) => nested(&test.subquery.subquery).map(|_| SCALAR_BYTES)?,
        _ => unchanged,
    };
    if width <= MAX_BYTES {
        return Ok(width);
    }
    Err(DataFusionError::Plan(format!(
        "the query could build a value of over {} KiB: nest fewer replacements or concatenations",
        MAX_BYTES >> 10
    )))
}

fn gathers(aggregate: &str) -> bool {
    matches!(aggregate, "string_agg" | "array_agg")
}
