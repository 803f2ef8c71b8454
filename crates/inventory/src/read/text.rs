//! Rows with every column as text.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, SecondsFormat};
use dandori_storage::RangedFile;

use super::csv_records::{Records, unescape};
use super::{RecordBatches, TextBatches, missing, until_error};

/// Rows of a CSV file are gathered until they take this much.
const CSV_BATCH_BYTES: usize = 128 << 10;

/// Some rows, with a field for each of the report's columns, all in one buffer.
#[derive(Debug)]
pub struct TextBatch {
    text: String,
    /// Where the first field begins, and then where each ends.
    bounds: Vec<usize>,
    width: usize,
}

impl TextBatch {
    fn new(width: usize) -> Self {
        Self { text: String::new(), bounds: vec![0], width }
    }

    fn end_field(&mut self) {
        self.bounds.push(self.text.len());
    }

    /// Each row's fields.
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        let rows = self.bounds.windows(self.width + 1).step_by(self.width.max(1));
        rows.map(|bounds| bounds.windows(2).map(|field| &self.text[field[0]..field[1]]))
    }
}

pub(super) fn from_csv(mut records: Records, width: usize) -> TextBatches {
    // The rows before a bad one come first, since they may be all that is wanted.
    let mut failure = None;
    Box::new(until_error(move || {
        let mut batch = TextBatch::new(width);
        while failure.is_none() && batch.text.len() + batch.bounds.len() < CSV_BATCH_BYTES {
            match records.advance() {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    failure = Some(missing(error));
                    break;
                }
            }
            for place in 0..width {
                batch.text.push_str(&unescape(records.field(place)));
                batch.end_field();
            }
        }
        if batch.bounds.len() > 1 { Ok(Some(batch)) } else { failure.take().map_or(Ok(None), Err) }
    }))
}

pub(super) fn from_batches(
    batches: RecordBatches,
    file: RangedFile,
    names: Vec<String>,
) -> TextBatches {
    Box::new(batches.map(move |batch| as_text(&batch?, &names).map_err(|error| file.blame(error))))
}

fn as_text(batch: &RecordBatch, names: &[String]) -> Result<TextBatch, ArrowError> {
    let mut columns = Vec::new();
    for name in names {
        columns.push(column_as_text(batch.column(batch.schema().index_of(name)?))?);
    }
    let columns = Vec::from_iter(columns.iter().map(|column| column.as_string_view()));
    let mut rows = TextBatch::new(names.len());
    for row in 0..batch.num_rows() {
        for column in &columns {
            if column.is_valid(row) {
                rows.text.push_str(column.value(row));
            }
            rows.end_field();
        }
    }
    Ok(rows)
}

/// Gives a `StringViewArray`.
fn column_as_text(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let mut texts = StringViewBuilder::with_capacity(column.len());
    match column.data_type() {
        DataType::Utf8 | DataType::Utf8View | DataType::BinaryView => {
            return cast(column, &DataType::Utf8View);
        }
        // Arrow would read a format's text again for each row.
        DataType::Timestamp(unit, _) => {
            for time in cast(column, &DataType::Int64)?.as_primitive::<Int64Type>() {
                texts.append_option(time.map(|time| time_as_text(time, *unit)).transpose()?);
            }
        }
        _ => {
            let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
            let mut text = String::new();
            for row in 0..column.len() {
                text.clear();
                formatter.value(row).write(&mut text)?;
                texts.append_value(&text);
            }
        }
    }
    Ok(std::sync::Arc::new(texts.finish()))
}

fn time_as_text(time: i64, unit: TimeUnit) -> Result<String, ArrowError> {
    let parsed = match unit {
        TimeUnit::Second => DateTime::from_timestamp(time, 0),
        TimeUnit::Millisecond => DateTime::from_timestamp_millis(time),
        TimeUnit::Microsecond => DateTime::from_timestamp_micros(time),
        TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(time)),
    };
    let parsed = parsed.ok_or_else(|| ArrowError::CastError(format!("{time} is not a time")))?;
    Ok(parsed.to_rfc3339_opts(SecondsFormat::Millis, true))
}
