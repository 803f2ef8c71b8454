//! Refuses a plan whose expressions could multiply text until memory runs out. DataFusion's limit
//! counts joins, sorts and groups, but not the values in a batch.

use std::collections::HashMap;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};

/// A number sets the size of their results.
pub const UNBOUNDED_FUNCTIONS: [&str; 5] =
    ["repeat", "lpad", "rpad", "arrow_cast", "arrow_try_cast"];

/// The columns that hold keys, or parts of them.
const KEY_COLUMNS: [&str; 4] = ["key", "path", "prefix", "name"];
const KEY_BYTES: u64 = 1 << 10;
const LABEL_BYTES: u64 = 128;
/// Enough for any number or time as text.
const SCALAR_BYTES: u64 = 32;
/// A batch of such values is about the default memory limit.
const MAX_BYTES: u64 = 128 << 10;

/// Stands for the width of a value gathered from many rows, which only the memory limit bounds. It
/// may grow a little, but not be copied to other rows.
const GATHERED: u64 = 1 << 44;
const GATHERED_GROWTH: u64 = 4;

/// The most bytes that a value may have, by the name of its column.
type Widths = HashMap<String, u64>;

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
    let (fields, widest) = (plan.schema().fields().iter(), widest(&widths));
    match plan {
        LogicalPlan::TableScan(_) => {
            widen(&mut widths, fields.map(|field| (field.name().clone(), of_column(field))));
        }
        // These name their columns by place.
        LogicalPlan::Union(_) | LogicalPlan::Values(_) => {
            widen(&mut widths, fields.map(|field| (field.name().clone(), widest)));
        }
        LogicalPlan::Join(_) | LogicalPlan::Window(_) | LogicalPlan::Unnest(_) => {
            for width in fields.filter_map(|field| widths.get(field.name())) {
                copied(*width)?;
            }
        }
        _ => {}
    }
    Ok(widths)
}

fn of_column(field: &Field) -> u64 {
    match field.data_type() {
        _ if KEY_COLUMNS.contains(&field.name().as_str()) => KEY_BYTES,
        DataType::Utf8View => LABEL_BYTES,
        _ => SCALAR_BYTES,
    }
}

fn widen(widths: &mut Widths, others: impl IntoIterator<Item = (String, u64)>) {
    for (name, width) in others {
        widths.entry(name).and_modify(|known| *known = width.max(*known)).or_insert(width);
    }
}

fn named(widths: &Widths, name: &str) -> u64 {
    widths.get(name).copied().unwrap_or_else(|| widest(widths))
}

fn widest(widths: &Widths) -> u64 {
    widths.values().copied().max().unwrap_or(0)
}

/// The width of a value that many rows get a copy of.
fn copied(width: u64) -> Result<u64> {
    let refusal = "the result of string_agg or array_agg cannot go into a join, a window, unnest or a scalar subquery";
    if width < GATHERED { Ok(width) } else { Err(DataFusionError::Plan(refusal.to_owned())) }
}

fn of_expression(expression: &Expr, widths: &Widths) -> Result<u64> {
    let mut parts = Vec::new();
    expression.apply_children(|part| {
        parts.push(of_expression(part, widths)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let unchanged = parts.iter().copied().fold(SCALAR_BYTES, u64::max);
    let aggregated = |name| if matches!(name, "string_agg" | "array_agg") { GATHERED } else { 0 };
    let tested = |plan| of_plan(plan, widths).map(|_| SCALAR_BYTES);
    let width = match expression {
        Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => named(widths, &column.name),
        Expr::Literal(ScalarValue::Binary(Some(bytes)), _) => bytes.len() as u64,
        Expr::Literal(..) => text(expression).map_or(SCALAR_BYTES, |text| text.len() as u64),
        Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => parts.iter().sum(),
        Expr::ScalarFunction(call) => of_call(call, &parts),
        Expr::AggregateFunction(call) if call.func.name() == "count" => SCALAR_BYTES,
        Expr::AggregateFunction(call) => unchanged.max(aggregated(call.func.name())),
        Expr::WindowFunction(call) => copied(unchanged.max(aggregated(call.fun.name())))?,
        Expr::ScalarSubquery(inner) => {
            let (widths, fields) =
                (of_plan(&inner.subquery, widths)?, inner.subquery.schema().fields());
            copied(fields.first().map_or(0, |field| named(&widths, field.name())))?
        }
        Expr::Exists(test) => tested(&test.subquery.subquery)?,
        Expr::InSubquery(test) => tested(&test.subquery.subquery)?,
        Expr::SetComparison(test) => tested(&test.subquery.subquery)?,
        _ => unchanged,
    };
    if width % GATHERED <= MAX_BYTES && width / GATHERED <= GATHERED_GROWTH {
        return Ok(width);
    }
    Err(DataFusionError::Plan(format!(
        "the query could build a value of over {} KiB: nest fewer replacements or concatenations",
        MAX_BYTES >> 10
    )))
}

/// A function that is not named here is taken to return no more than all its arguments.
fn of_call(call: &ScalarFunction, parts: &[u64]) -> u64 {
    let part = |at: usize| parts.get(at).copied().unwrap_or(0);
    let literal = |at: usize| call.args.get(at).and_then(text);
    let marks =
        |at, any_of: &[char]| literal(at).map_or(part(at), |it| it.matches(any_of).count() as u64);
    let (times, plus) = match call.name() {
        "replace" => {
            let pattern = literal(1).map_or(1, |it| it.len().max(1) as u64);
            (part(2).div_ceil(pattern).max(1), part(2))
        }
        "regexp_replace" => {
            // Only flags can make it replace every match.
            let each_byte = if parts.len() > 3 { part(2) } else { 0 };
            (1 + each_byte + marks(2, &['\\', '$']), part(2))
        }
        "regexp_match" => (marks(1, &['(']).max(1), 0),
        "encode" => (2, 0),
        "concat_ws" => (parts.len() as u64, parts.iter().sum()),
        // Two characters of the format may stand for a whole time.
        "to_char" => (0, part(1).saturating_mul(SCALAR_BYTES / 2)),
        "character_length" | "octet_length" | "strpos" => (0, SCALAR_BYTES),
        _ => (0, parts.iter().sum()),
    };
    part(0).saturating_mul(times).saturating_add(plus)
}

fn text(expression: &Expr) -> Option<&str> {
    expression.as_literal()?.try_as_str()?
}
