use std::path::Path;

use chrono::{DateTime, TimeDelta};
use dandori_inventory::{Error, Location, Object, Report, ReportWriter, State, Stores, find};
use serde_json::json;

use crate::{locate, read};

fn objects() -> Vec<Object> {
    let full = Object {
        key: "a//東京\n".into(),
        size: Some(7),
        modified: DateTime::from_timestamp_millis(1_700_000_000_123),
        e_tag: Some("abc".into()),
        storage_class: Some("INTELLIGENT_TIERING".into()),
        tier: Some("ARCHIVE".into()),
        version_id: Some("v".into()),
        state: State::Noncurrent,
    };
    vec![full, Object { key: "b".into(), state: State::DeleteMarker, ..Object::default() }]
}

fn deliver(root: &Path, series: &str, day: i64) -> Location {
    let writer = ReportWriter::new(
        locate(root).join(series),
        "b",
        DateTime::UNIX_EPOCH + TimeDelta::days(day),
    );
    writer.write(&objects()).unwrap();
    writer.finish().unwrap()
}

#[test]
fn what_is_written_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let report = Report::open(&deliver(folder.path(), "daily", 0)).unwrap();
    assert_eq!(read(&report).unwrap(), objects());

    let mut batches = report.text_rows(&Stores::default(), &report.files[0]).unwrap();
    let batch = batches.next().unwrap().unwrap();
    let row = Vec::from_iter(batch.rows().next().unwrap());
    let field = |name| row[report.columns.iter().position(|column| column == name).unwrap()];
    assert_eq!(field("last_modified_date"), "2023-11-14T22:13:20.123Z");
    assert_eq!(field("size"), "7");
}

#[test]
fn the_newest_complete_report_of_each_series_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let manifests = [("x/daily", 0), ("x/daily", 1), ("x/daily", 2), ("y/z/weekly", 0)]
        .map(|(series, day)| deliver(folder.path(), series, day).to_string());
    std::fs::remove_file(manifests[2].replace(".json", ".checksum")).unwrap();

    let found = |path: &Path| {
        find(&locate(path))
            .map(|all| all.into_iter().map(|found| found.report.manifest).collect::<Vec<_>>())
    };
    assert_eq!(found(folder.path()).unwrap(), [manifests[1].clone(), manifests[3].clone()]);
    let unfinished = Path::new(&manifests[2]);
    assert_eq!(found(unfinished).unwrap(), [manifests[2].clone()]);
    assert!(
        found(unfinished.parent().unwrap())
            .unwrap_err()
            .to_string()
            .contains("no manifest.checksum yet")
    );
    assert!(
        found(&folder.path().join("x/daily/data"))
            .unwrap_err()
            .to_string()
            .contains("no S3 Inventory manifest")
    );
    assert!(found(&folder.path().join("nowhere")).unwrap_err().is_not_found());
}

#[test]
fn damage_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = deliver(folder.path(), "daily", 0);
    let report = Report::open(&manifest).unwrap();
    let file = &report.files[0].location;
    let mut content = std::fs::read(file).unwrap();

    content[20] ^= 1;
    std::fs::write(file, &content).unwrap();
    assert!(read(&report).unwrap_err().to_string().contains("its MD5 is"));
    std::fs::write(file, &content[..100]).unwrap();
    assert!(read(&report).unwrap_err().to_string().contains("its size is 100 bytes"));
    std::fs::remove_file(file).unwrap();
    assert!(matches!(read(&report), Err(Error::MissingFile { .. })));
    assert!(matches!(Report::open(&manifest), Err(Error::MissingFile { .. })));

    manifest.put([&manifest.read().unwrap()[..], b" "].concat().into()).unwrap();
    assert!(Report::open(&manifest).unwrap_err().to_string().contains("checksum"));
}

#[test]
fn a_manifest_cannot_name_any_file_on_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let root = locate(folder.path());
    root.join("data/secret").put("x".into()).unwrap();
    for key in
        ["data/secret", "b/daily/data/secret", "../data/secret", root.join("data/secret").key()]
    {
        let files = json!([{"key": key, "size": 1}]);
        let text = json!({"sourceBucket": "b", "creationTimestamp": "0", "fileFormat": "CSV", "fileSchema": "Key", "files": files});
        let manifest = root.join("uploads/manifest.json");
        manifest.put(text.to_string().into()).unwrap();
        assert!(Report::open(&manifest).is_err(), "{key}");
    }
}
