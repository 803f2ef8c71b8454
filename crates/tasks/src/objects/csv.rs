//! Delimited text, by the rules of Step Functions: every field is a string, a short row is padded
//! and a long one is cut.

use std::collections::HashSet;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use csv::{ByteRecord, ReaderBuilder, StringRecord};
use dandori_asl::ReaderConfig;
use serde::{Serialize, Serializer};

use super::sink::{Sink, Stop};
use super::text::{Record, Text};

// Bytes that UTF-8 never uses. They stand in for escaped characters while a row is split, since
// the `csv` crate knows escapes only inside quotes.
const ESCAPED_BACKSLASH: u8 = 0xff;
const ESCAPED_QUOTE: u8 = 0xfe;
const ESCAPED_DELIMITER: u8 = 0xfd;
/// A row of its own after the last. The `csv` crate accepts a quote that is never closed; then
/// this ends up inside a field.
const END: u8 = 0xfc;
const END_ROW: &[u8] = &[b'\n', END];
/// Takes the place of any of the above in the file, so that it is still reported.
const INVALID: u8 = 0xc0;

const OTHER_DELIMITERS: [(char, &str); 4] =
    [(',', "COMMA"), (';', "SEMICOLON"), ('\t', "TAB"), ('|', "PIPE")];

pub fn read(text: Text, config: &ReaderConfig, sink: &mut Sink) -> Result<(), Stop> {
    let delimiter = config.csv_delimiter.byte();
    let input = Escapes { inner: text.reader, delimiter, line: 1, row_line: None }.chain(END_ROW);
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(input);
    let mut rows = Rows { reader, record: text.record, delimiter, unnamed: 0..0 };

    let mut row = StringRecord::new();
    let headers = match &config.csv_headers {
        Some(given) => rows.advance(&mut row).map(|()| given.clone()),
        None => headers(&mut rows, &mut row),
    };
    let headers = headers.map_err(|problem| sink.fail(problem))?;
    if headers.iter().collect::<HashSet<_>>().len() < headers.len() {
        return Err(Stop::Failed("CSV headers cannot contain duplicates.".to_owned()));
    }
    let item =
        |row: &StringRecord| serde_json::to_string(&Named(&headers, row)).unwrap_or_default();
    // Spreadsheets leave rows of bare delimiters at the end, so those count only if data follows.
    let mut empty_rows = 0;
    while !row.is_empty() {
        if row.len() > 1 && row.as_slice().is_empty() {
            empty_rows += 1;
        } else {
            for _ in 0..std::mem::take(&mut empty_rows) {
                sink.push(None, || item(&StringRecord::new()))?;
            }
            sink.push(None, || item(&row))?;
        }
        rows.advance(&mut row).map_err(|problem| sink.fail(problem))?;
    }
    Ok(())
}

/// A line that only looks blank. Below the headers, AWS makes an item of it.
fn is_spaces(row: &StringRecord) -> bool {
    row.len() == 1 && !row[0].is_empty() && row[0].trim().is_empty()
}

/// A row as an object with these names.
struct Named<'a>(&'a [String], &'a StringRecord);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1.iter().chain(std::iter::repeat(""))))
    }
}

/// Reads the headers, and checks them against the row after them, which is left in `row`.
fn headers(rows: &mut Rows<impl BufRead>, row: &mut StringRecord) -> Result<Vec<String>, String> {
    let width =
        |row: &StringRecord| row.len() - row.iter().rev().take_while(|it| it.is_empty()).count();
    while width(row) == 0 || is_spaces(row) {
        rows.advance(row)?;
        if row.is_empty() {
            return Ok(Vec::new());
        }
    }
    let (mut headers, named) = (Vec::from_iter(row.iter().map(str::to_owned)), width(row));
    if named == 1 && headers[0].starts_with("sep=") {
        return Err("the first row is a `sep=` line; remove it and set CSVDelimiter".to_owned());
    }
    rows.advance(row)?;
    let data_width = width(row);
    // Spreadsheets add columns that have neither a name nor data.
    rows.unnamed = named.max(data_width)..headers.len();
    headers.truncate(rows.unnamed.start);
    let mut others =
        OTHER_DELIMITERS.iter().filter(|(other, _)| *other != char::from(rows.delimiter));
    if let [only] = &headers[..]
        && let Some((other, name)) = others.find(|(other, _)| only.contains(*other))
    {
        return Err(format!(
            "the first row is one column that holds {other:?}; set CSVDelimiter to {name} if that separates its fields"
        ));
    }
    if headers.len() == 1 && headers[0].starts_with("# ") && row.as_slice().starts_with('#') {
        return Err("the first rows are `#` comments; remove them".to_owned());
    }
    if headers.len() == 1 && data_width > 1 {
        return Err(format!(
            "the first row has one field and the next has {data_width}; remove any title above the headers"
        ));
    }
    Ok(headers)
}

struct Rows<R> {
    reader: csv::Reader<io::Chain<Escapes<R>, &'static [u8]>>,
    record: Record,
    delimiter: u8,
    /// The columns that were left out for having no name and, so far, no data.
    unnamed: Range<usize>,
}

impl<R: BufRead> Rows<R> {
    /// Reads the next row into `row`, which has no fields once there is none.
    fn advance(&mut self, row: &mut StringRecord) -> Result<(), String> {
        let mut raw = std::mem::take(row).into_byte_record();
        let has_row = self.reader.read_byte_record(&mut raw);
        let (escapes, _) = self.reader.get_mut().get_mut();
        let line = escapes.row_line.take().unwrap_or(escapes.line);
        let has_row = has_row.map_err(|error| format!("line {line}: {error}"))?;
        self.record.end();
        if has_row && !(raw.len() == 1 && raw[0] == [END]) {
            *row = self.decode(raw).map_err(|problem| format!("line {line}: {problem}"))?;
        }
        Ok(())
    }

    fn decode(&self, raw: ByteRecord) -> Result<StringRecord, String> {
        if raw.as_slice().last() == Some(&END) {
            return Err("a quotation mark is never closed".to_owned());
        }
        let mut unnamed = self.unnamed.start..self.unnamed.end.min(raw.len());
        if let Some(column) = unnamed.find(|&at| !raw[at].is_empty()) {
            return Err(format!("column {} has data but no name", column + 1));
        }
        // The stand-ins are not UTF-8, so a row that is has none.
        StringRecord::from_byte_record(raw).or_else(|error| self.restore(&error.into_byte_record()))
    }

    fn restore(&self, raw: &ByteRecord) -> Result<StringRecord, String> {
        if raw.iter().any(|field| field.contains(&ESCAPED_QUOTE) && field.contains(&b'"')) {
            return Err(r#"a field has both \" and a bare quotation mark; write a backslash before a quotation mark as \\"#.to_owned());
        }
        let restore = |&byte: &u8| match byte {
            ESCAPED_BACKSLASH => b'\\',
            ESCAPED_QUOTE => b'"',
            ESCAPED_DELIMITER => self.delimiter,
            other => other,
        };
        let fields = raw.iter().map(|field| Vec::from_iter(field.iter().map(restore)));
        StringRecord::from_byte_record(fields.collect())
            .map_err(|_| "it is not UTF-8; save the file as CSV UTF-8".to_owned())
    }
}

/// Hides what a backslash escapes: another backslash, a quote or the delimiter. AWS drops any
/// other backslash; here it is kept, since it is most likely part of a path.
///
/// It never reads past the end of a line, and so knows where each row starts. The `csv` crate's own
/// positions are early after a CRLF or a blank line.
struct Escapes<R> {
    inner: R,
    delimiter: u8,
    line: u64,
    row_line: Option<u64>,
}

impl<R: BufRead> Read for Escapes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.inner.fill_buf()?;
        let count = available.len().min(buffer.len());
        let Some(&special) = available[..count].first() else { return Ok(0) };
        if !matches!(special, b'\r' | b'\n') {
            self.row_line.get_or_insert(self.line);
        }
        let stop =
            available[..count].iter().position(|&byte| matches!(byte, b'\\' | b'\n' | END..));
        let ends_line = stop.is_some_and(|at| available[at] == b'\n');
        let plain = stop.map_or(count, |at| at + usize::from(ends_line));
        if plain > 0 {
            self.line += u64::from(ends_line);
            return self.inner.read(&mut buffer[..plain]);
        }
        self.inner.consume(1);
        buffer[0] = match self.inner.fill_buf()?.first() {
            _ if special >= END => INVALID,
            Some(b'\\') => ESCAPED_BACKSLASH,
            Some(b'"') => ESCAPED_QUOTE,
            Some(next) if *next == self.delimiter => ESCAPED_DELIMITER,
            _ => special,
        };
        self.inner.consume(usize::from(buffer[0] > END));
        Ok(1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn items(bytes: impl Into<Vec<u8>>, taken: u64) -> Result<Vec<Value>, String> {
        Sink::collect(bytes, taken, |text, sink| read(text, &ReaderConfig::default(), sink))
    }

    #[test]
    fn a_spreadsheet_export_reads_like_a_clean_file() {
        let saved = "\u{feff}\"a\",b,,\r\n1,\"x\r\ny\",,\r\n\r\n2,z,,\r\n,,,\r\n,,,\r\n\r\n";
        assert_eq!(
            items(saved, 0).unwrap(),
            [json!({"a": "1", "b": "x\r\ny"}), json!({"a": "2", "b": "z"})]
        );
    }

    #[test]
    fn backslashes_escape_only_what_needs_it() {
        let rows = items(concat!("a,b\n", r#"x\,y,"\"q\" C:\\dir\new""#), 0).unwrap();
        assert_eq!(rows, [json!({"a": "x,y", "b": r#""q" C:\dir\new"#})]);
    }

    #[test]
    fn a_bad_row_is_named_by_its_line() {
        for ending in ["\n", "\r\n"] {
            let file = |last: &[u8]| {
                [["a,b", "\"1", "1\",2", "", ""].join(ending).as_bytes(), last].concat()
            };
            assert_eq!(
                items(file(b"3,\"open\n4,5\n"), 0).unwrap_err(),
                "file: line 5: a quotation mark is never closed"
            );
            for row in [&b"caf\xe9,1\n6,7"[..], b"\xff,1\r\n", b"\xfc"] {
                assert!(
                    items(file(row), 0).unwrap_err().starts_with("file: line 5: it is not UTF-8"),
                    "{row:?}"
                );
            }
        }
    }

    #[test]
    fn a_wrong_delimiter_is_not_read_as_one_column() {
        assert!(items("a;b\n1;2\n", 0).unwrap_err().contains("set CSVDelimiter to SEMICOLON"));
    }

    #[test]
    fn what_would_be_misread_is_refused() {
        for (file, problem) in [
            ("p,n\n\"C:\\d\\\",1\n\"e\",2\n", "line 2: a field has both"),
            ("a,b,\n1,2,\n3,4,kept\n", "line 3: column 3 has data but no name"),
            ("sep=,\na,b\n1,2\n", "`sep=` line"),
            ("# From: x\n# On: y\na,b\n1,2\n", "`#` comments"),
        ] {
            assert!(items(file, 0).unwrap_err().contains(problem), "{file}");
        }
    }

    #[test]
    fn a_title_is_not_taken_for_the_headers() {
        assert_eq!(items(" \na,b\n1,2\n", 0), items("a,b\n1,2\n", 0));
        assert!(items("#tag\n#rust\n#go\n", 0).is_ok());
        assert!(items("Report\na,b\n1,2\n", 0).unwrap_err().contains("remove any title"));
        assert!(items("Report,,\na,b,c\n1,2,3\n", 0).is_err());
        assert_eq!(items("a,\n1,2,3\n", 0).unwrap(), [json!({"a": "1", "": "2"})]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn written_rows_come_back_from_any_position(
            rows in prop::collection::vec(("[a\\\\,\"\n\r é]{0,5}", "[a\\\\,\"\n é]{1,5}"), 0..8),
            taken in 0..8usize,
        ) {
            let taken = taken.min(rows.len());
            let mut writer = csv::Writer::from_writer(b"a,b\n".to_vec());
            for (a, b) in &rows {
                writer.write_record([a, b].map(|field| field.replace('\\', r"\\"))).unwrap();
            }
            let expected: Vec<_> = rows[taken..].iter().map(|(a, b)| json!({"a": a, "b": b})).collect();
            prop_assert_eq!(items(writer.into_inner().unwrap(), taken as u64).unwrap(), expected);
        }
    }
}
