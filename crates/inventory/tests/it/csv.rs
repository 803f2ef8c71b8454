use std::io::Write;

use dandori_inventory::{Report, Result, Stores};
use flate2::write::GzEncoder;
use serde_json::json;
use tempfile::TempDir;

use crate::{locate, read};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn report(content: &[u8]) -> (TempDir, Report) {
    let folder = tempfile::tempdir().unwrap();
    let manifest = json!({
        "sourceBucket": "b",
        "creationTimestamp": "0",
        "fileFormat": "CSV",
        "fileSchema": "Bucket, Key, Size, SomethingNew",
        "files": [{"key": "far/away/rows.csv.gz", "size": content.len()}],
    });
    std::fs::write(folder.path().join("rows.csv.gz"), content).unwrap();
    std::fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
    let report = Report::open(&locate(&folder.path().join("manifest.json"))).unwrap();
    (folder, report)
}

fn rows(content: &[u8]) -> Result<Vec<(String, Option<u64>)>> {
    let (_folder, report) = report(content);
    Ok(read(&report)?.into_iter().map(|object| (object.key, object.size)).collect())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "\"b\",\"a+b%20c%2B/%E6%9D%B1%0A\",\"1\",\"x\"\n\"b\",\"100%\",\"\",\"\"\n";
    let expected = [("a b c+/東\n".to_owned(), Some(1)), ("100%".to_owned(), None)];
    let saved = [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\n\n \n"),
        clean.replace('"', ""),
        clean.trim_end().to_owned(),
    ];
    for text in saved {
        assert_eq!(rows(&gzip(&text)).unwrap(), expected, "{text:?}");
    }
    let (first, second) = clean.split_at(10);
    assert_eq!(rows(&[gzip(first), gzip(second)].concat()).unwrap(), expected);
}

#[test]
fn a_bad_row_is_named() {
    let long = format!("b,{},1,x", "k".repeat(300_000));
    let cases = [
        ("b,k,1", "row 2 has 3 fields, but the manifest names 4"),
        ("b,k,-1,x", "row 2 has an invalid size"),
        ("b,k,1.5,x", "row 2 has an invalid size"),
        ("b,,1,x", "row 2 has an invalid key"),
        ("b,%FF,1,x", "row 2 has an invalid key"),
        ("b,\"k,1,x", "row 2 has a stray or missing quote mark"),
        (&long, "row 2 is longer than 256 KiB"),
    ];
    for (row, message) in cases {
        let error = rows(&gzip(&format!("b,k,1,x\n{row}\n"))).unwrap_err().to_string();
        assert!(error.ends_with(message), "{error}");
    }
}

#[test]
fn no_damage_to_the_gzip_changes_the_rows() {
    let text: String = (0..30).map(|n| format!("b,key{n},{n},x\n")).collect();
    let sound = gzip(&text);
    let expected = rows(&sound).unwrap();
    for place in 1..sound.len() {
        let mut damaged = sound.clone();
        damaged[place] ^= 4;
        assert!(rows(&damaged).ok().is_none_or(|rows| rows == expected), "byte {place}");
        assert!(rows(&sound[..place]).is_err(), "cut at {place}");
    }
}

#[test]
fn text_rows_keep_every_field_as_written() {
    let (_folder, report) = report(&gzip("\"b\",\"a%20b\",\"1\",\"x\"\"y\"\nb,k,,\nshort\n"));
    let mut batches = report.text_rows(&Stores::default(), &report.files[0]).unwrap();
    let batch = batches.next().unwrap().unwrap();
    let rows = Vec::from_iter(batch.rows().map(Vec::from_iter));
    assert_eq!(rows, [["b", "a%20b", "1", "x\"y"], ["b", "k", "", ""]]);
    assert!(batches.next().unwrap().is_err());
}
