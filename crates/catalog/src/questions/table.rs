//! An answer as rows and typed cells, from which both CSV and the terminal's tables are made.

use std::io;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};

/// Rows under named columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// None if the rows are for a program, which wants no header and its text as it is.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

/// A value that knows its unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Unknown, or not applicable.
    Empty,
    Text(String),
    Count(u64),
    Bytes(u64),
    CountChange(i64),
    BytesChange(i64),
    Money(f64),
    /// A number of no known unit, as JSON writes it.
    Number(String),
    Time(DateTime<Utc>),
}

impl Table {
    /// A table with one row for each item.
    pub fn of<T, const N: usize>(
        columns: [&str; N],
        items: impl IntoIterator<Item = T>,
        row: impl Fn(T) -> [Cell; N],
    ) -> Self {
        Self {
            columns: columns.map(String::from).into(),
            rows: items.into_iter().map(|item| row(item).into()).collect(),
        }
    }

    /// The rows as CSV, with exact numbers and no cell that a spreadsheet would run.
    pub fn csv(&self, with_header: bool) -> io::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let is_for_people = !self.columns.is_empty();
        if with_header && is_for_people {
            writer.write_record(self.columns.iter().map(|name| defuse(name)))?;
        }
        for row in &self.rows {
            writer.write_record(row.iter().map(|cell| cell.exact(is_for_people)))?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

impl Cell {
    /// Text.
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    /// An enum's variant, as JSON spells it.
    pub(super) fn name(variant: impl serde::Serialize) -> Self {
        Self::maybe(serde_json::json!(variant).as_str(), Self::text)
    }

    /// A cell of some kind, or an empty one when the value is unknown.
    pub fn maybe<T>(value: Option<T>, kind: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Empty, kind)
    }

    fn exact(&self, is_for_people: bool) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) if is_for_people => defuse(text),
            Self::Text(text) => text.clone(),
            Self::Count(n) | Self::Bytes(n) => n.to_string(),
            Self::CountChange(n) | Self::BytesChange(n) => n.to_string(),
            Self::Money(amount) => format!("{amount:.6}"),
            Self::Number(number) => number.clone(),
            Self::Time(time) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        }
    }
}

/// Puts an apostrophe before text that a spreadsheet would take for a formula.
fn defuse(text: &str) -> String {
    let runs =
        text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if runs { format!("'{text}") } else { text.to_owned() }
}

/// A size for people to read, in the binary units that S3 bills by.
pub fn readable_size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// A count for people to read, with its thousands set apart.
pub fn readable_count(count: u64) -> String {
    match (count / 1000, count % 1000) {
        (0, rest) => rest.to_string(),
        (thousands, rest) => format!("{},{rest:03}", readable_count(thousands)),
    }
}

/// An amount of money for people to read, in whole cents.
pub fn readable_money(amount: f64) -> String {
    match (amount * 100.0).round() as u64 {
        0 if amount > 0.0 => "<0.01".to_owned(),
        cents => format!("{}.{:02}", readable_count(cents / 100), cents % 100),
    }
}

/// A count and its noun: `1 object`, `1,200 objects`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", readable_count(count), if count == 1 { "" } else { "s" })
}

/// A span of time in its one most telling unit.
pub fn readable_age(age: TimeDelta) -> String {
    match age.num_minutes().max(0).unsigned_abs() {
        minutes @ ..120 => counted(minutes, "minute"),
        minutes @ 120..2880 => counted(minutes / 60, "hour"),
        minutes => counted(minutes / 1440, "day"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_a_formula_and_numbers_stay_numbers() {
        let texts = ["=1+1", " @SUM(A1)", "-2", "\tx", "a,\"b\"\nc", "plain"];
        let table =
            Table::of(["=key", "change"], texts, |text| [Cell::text(text), Cell::BytesChange(-5)]);
        let csv = table.csv(true).unwrap();
        let expected = "'=key,change\n'=1+1,-5\n' @SUM(A1),-5\n'-2,-5\n'\tx,-5\n\"a,\"\"b\"\"\nc\",-5\nplain,-5\n";
        assert_eq!(String::from_utf8(csv).unwrap(), expected);
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(
            [0, 999, 1000, 12_003_040].map(readable_count),
            ["0", "999", "1,000", "12,003,040"]
        );
    }
}
