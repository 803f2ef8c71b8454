//! Draws an answer's table for a terminal.

use std::iter::repeat_n;

use chrono::{DateTime, Utc};
use dandori_catalog::questions::{Cell, Table, readable_count, readable_money, readable_size};
use unicode_width::UnicodeWidthStr;

use crate::context::printable;

const BAR_WIDTH: usize = 16;
const GAP: usize = 2;

/// A column of the answer's table, by name, and its heading.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    Always(&'a str, &'a str),
    /// Left out when every row is empty or zero.
    IfAny(&'a str, &'a str),
    /// Left out when all rows agree.
    IfVaried(&'a str, &'a str),
    /// Each row's value as a share of the largest.
    Bar(&'a str),
}

/// The chosen columns, aligned, each line ending in a newline. No rows give no text.
pub fn draw(table: &Table, layout: &[Column]) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let mut columns = Vec::new();
    for &column in layout {
        let (Column::Always(name, _)
        | Column::IfAny(name, _)
        | Column::IfVaried(name, _)
        | Column::Bar(name)) = column;
        let at = table.columns.iter().position(|it| it == name);
        let cells: Vec<_> = table.rows.iter().filter_map(|row| row.get(at?)).collect();
        let (heading, texts) = match column {
            Column::IfAny(..) | Column::Bar(_) if cells.iter().all(|cell| is_blank(cell)) => {
                continue;
            }
            Column::IfVaried(..) if cells.windows(2).all(|pair| pair[0] == pair[1]) => continue,
            Column::Bar(_) => ("", bars(&cells)),
            Column::Always(_, heading)
            | Column::IfAny(_, heading)
            | Column::IfVaried(_, heading) => {
                (heading, cells.iter().map(|cell| readable(cell)).collect())
            }
        };
        let is_text = heading.is_empty()
            || cells.iter().any(|it| matches!(it, Cell::Text(_) | Cell::Time(_)));
        let texts: Vec<_> = std::iter::once(printable(heading)).chain(texts).collect();
        let width = texts.iter().map(|text| text.width()).max().unwrap_or(0);
        columns.push((texts, width, is_text));
    }

    let mut grid = String::new();
    for row in 0..=table.rows.len() {
        for (texts, width, is_text) in &columns {
            let text = texts.get(row).map_or("", String::as_str);
            let room = width - text.width();
            let (before, after) = if *is_text { (0, room + GAP) } else { (room, GAP) };
            grid.extend(repeat_n(" ", before).chain([text]).chain(repeat_n(" ", after)));
        }
        grid.truncate(grid.trim_end_matches(' ').len());
        grid.push('\n');
    }
    grid
}

/// A cell for people to read.
pub fn readable(cell: &Cell) -> String {
    let signed = |n: i64, unit: fn(u64) -> String| match n {
        0 => "0".to_owned(),
        _ => format!("{}{}", if n < 0 { '-' } else { '+' }, unit(n.unsigned_abs())),
    };
    match cell {
        Cell::Empty => "-".to_owned(),
        Cell::Text(text) => printable(text),
        Cell::Count(count) => readable_count(*count),
        Cell::Bytes(bytes) => readable_size(*bytes),
        Cell::CountChange(change) => signed(*change, readable_count),
        Cell::BytesChange(change) => signed(*change, readable_size),
        Cell::Money(amount) => readable_money(*amount),
        Cell::Number(number) => number.clone(),
        Cell::Time(at) => time(*at),
    }
}

pub fn time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

fn magnitude(cell: &Cell) -> Option<f64> {
    match *cell {
        Cell::Empty => Some(0.0),
        Cell::Count(n) | Cell::Bytes(n) => Some(n as f64),
        Cell::CountChange(n) | Cell::BytesChange(n) => Some(n.unsigned_abs() as f64),
        Cell::Money(amount) => Some(amount),
        Cell::Text(_) | Cell::Number(_) | Cell::Time(_) => None,
    }
}

fn is_blank(cell: &Cell) -> bool {
    magnitude(cell) == Some(0.0)
}

fn bars(cells: &[&Cell]) -> Vec<String> {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let values = cells.iter().map(|cell| magnitude(cell).unwrap_or(0.0));
    let largest = values.clone().fold(0.0, f64::max);
    let eighths = values.map(|value| (value / largest * (8 * BAR_WIDTH) as f64).ceil() as usize);
    eighths.map(|eighths| "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]).collect()
}

#[cfg(test)]
mod tests {
    use super::Column::*;
    use super::*;

    #[test]
    fn draws_bars_hides_idle_columns_and_keeps_escapes_from_the_terminal() {
        let rows = [("a\x1b[2J\n", 2048), ("b", 512)];
        let table = Table::of(["source", "name", "bytes", "old"], rows, |(name, bytes)| {
            [Cell::text("same"), Cell::text(name), Cell::Bytes(bytes), Cell::Count(0)]
        });
        let layout = [
            IfVaried("source", "SOURCE"),
            Always("name", "NAME"),
            Always("bytes", "SIZE"),
            Bar("bytes"),
            IfAny("old", "OLD"),
        ];
        let expected = [
            r"NAME             SIZE",
            r"a\u{1b}[2J\n  2.0 KiB  ████████████████",
            r"b               512 B  ████",
        ];
        assert_eq!(draw(&table, &layout).lines().collect::<Vec<_>>(), expected);
    }
}
