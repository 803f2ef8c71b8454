use dandori_catalog::questions::ErrorKind::{Forbidden, Invalid, NotFound};
use dandori_catalog::questions::check::{CheckRequest, Rule};
use dandori_catalog::questions::cost::CostRequest;
use dandori_catalog::questions::datasets::DatasetsRequest;
use dandori_catalog::questions::fit::FitRequest;
use dandori_catalog::questions::refresh::ScanRequest;
use dandori_catalog::questions::setup::SetupRequest;
use dandori_inventory::Object;
use serde_json::json;

use crate::fixture::{Fixture, files, in_class, object, two_days};

const GIB: u64 = 1 << 30;

#[test]
fn check_says_what_is_wrong_and_where() {
    let day = |rear, labels| {
        let cameras =
            ["front", "left"].map(|name| files(&format!("sets/drive/cam_{name}/"), 100, 9));
        [cameras.concat(), files("sets/drive/cam_rear/", rear, 9), files("sets/labels/", labels, 9)]
            .concat()
    };
    let first = [day(100, 50), files("sets/gone/", 5, 9)].concat();
    let catalog =
        Fixture::of(&[first, [day(80, 30), vec![object("sets/labels/empty", 0)]].concat()]);
    let flagged = |request| -> Vec<(Rule, String)> {
        catalog
            .ask::<CheckRequest>(request)
            .findings
            .into_iter()
            .map(|it| (it.rule, it.prefix))
            .collect()
    };
    let expected = [
        (Rule::Stale, ""),
        (Rule::Drop, "sets/labels/"),
        (Rule::Drop, "sets/gone/"),
        (Rule::Siblings, "sets/drive/cam_rear/"),
        (Rule::Empty, "sets/labels/"),
    ];
    assert_eq!(
        flagged(json!({"max_age": "2026-06-03"})),
        expected.map(|(rule, path)| (rule, path.to_owned()))
    );
    assert_eq!(flagged(json!({"at": "2026-06-01"})), []);
    assert_eq!(
        flagged(json!({"datasets": ["gone"], "skip": ["stale"]})),
        [(Rule::Drop, "sets/gone/".to_owned())]
    );

    let lenient = json!({"datasets": ["labels"], "max_drop": 50, "max_empty": 1, "skip": ["stale"], "min_objects": 40});
    let answer = catalog.ask::<CheckRequest>(lenient);
    assert!(!answer.ok);
    assert_eq!(
        answer.findings.iter().map(|it| &it.message).collect::<Vec<_>>(),
        ["has 31 objects; expected at least 40 objects"]
    );
    assert_eq!(catalog.refusal::<CheckRequest>(json!({"datasets": ["typo"]})), NotFound);
    assert_eq!(catalog.refusal::<CheckRequest>(json!({"max_drop": 101})), Invalid);
}

#[test]
fn check_finds_an_absent_folder_however_the_index_is_walked() {
    let mut objects = Vec::new();
    for (set, drive, camera) in itertools::iproduct!(0..3, 0..5, ["front", "rear"]) {
        if (set, drive, camera) != (1, 3, "rear") {
            objects.extend(files(&format!("sets/{set}/drive-{drive}/{camera}/"), 1 + drive, 9));
        }
    }
    // With many folders elsewhere, each dataset gets a pass of its own.
    let elsewhere = (0..4000).map(|n| object(&format!("tmp/{n:04}/x"), 1));
    for objects in [objects.clone(), objects.into_iter().chain(elsewhere).collect()] {
        let catalog = Fixture::of(&[objects]);
        let flagged = |datasets: &[&str]| -> Vec<String> {
            let answer =
                catalog.ask::<CheckRequest>(json!({"datasets": datasets, "at": "2026-06-01"}));
            answer.findings.iter().map(|it| format!("{} {}", it.prefix, it.message)).collect()
        };
        let expected = ["sets/1/drive-3/ lacks rear/, which 4 folders like it have"];
        assert_eq!(flagged(&["0", "2"]), [""; 0]);
        assert_eq!(flagged(&[]), expected);
        assert_eq!(flagged(&[]), expected);
        assert_eq!(flagged(&["sets", "1"]).len(), 2);
    }
}

#[test]
fn fit_counts_blocks_and_inodes_and_says_what_would_fit() {
    let catalog = two_days();
    // `city` is three small files and two folders; the others are one of each.
    let fit = |request| catalog.ask::<FitRequest>(request);
    let answer = fit(json!({"datasets": ["city", "sets/city/cam", "city"], "capacity": "20KiB"}));
    assert_eq!((answer.fits, answer.needed.bytes, answer.needed.inodes), (true, 5 * 4096, Some(5)));
    assert!(!fit(json!({"datasets": ["city"], "capacity": "20KiB", "headroom": 1})).fits);
    assert_eq!(
        fit(json!({"datasets": ["city"], "capacity": "1TB", "inodes": 4})).spare_inodes,
        Some(-1)
    );
    assert_eq!(
        fit(json!({"datasets": ["city"], "capacity": 0, "block_size": "1MiB"})).needed.bytes,
        5 << 20
    );

    let answer = fit(json!({"datasets": ["new", "city*"], "capacity": "16KiB"}));
    assert_eq!(answer.datasets.iter().map(|it| it.fits).collect::<Vec<_>>(), [true, false, true]);
    assert!(fit(json!({"datasets": ["new"], "path": catalog.path("open")})).fits);
    assert_eq!(
        catalog.refusal::<FitRequest>(json!({"datasets": ["new"], "path": catalog.path("")})),
        Forbidden
    );
    assert_eq!(catalog.refusal::<FitRequest>(json!({"datasets": ["new"]})), Invalid);
}

#[test]
fn cost_follows_the_billing_rules() {
    let tiered = Object { tier: Some("INFREQUENT".into()), ..object("sets/d/1", GIB) };
    let catalog = Fixture::of(&[vec![
        object("loose", 100 * 1024 * GIB),
        in_class("STANDARD_IA", object("sets/a/1", 1)),
        in_class("GLACIER", object("sets/b/1", GIB)),
        in_class("FUTURE", object("sets/c/1", GIB)),
        in_class("INTELLIGENT_TIERING", tiered),
    ]]);
    let kib = 1024.0 / GIB as f64;
    let expected = [
        ("(outside datasets)", 51_200.0 * (0.023 + 0.022)),
        ("sets/d", 0.0125 + 0.0025 / 1000.0),
        ("sets/b", (1.0 + 32.0 * kib) * 0.0036 + 8.0 * kib * 0.0225),
        ("sets/a", 128.0 * kib * 0.0125),
        ("sets/c", 0.0),
    ];
    let answer = catalog.ask::<CostRequest>(json!({}));
    assert_eq!(answer.datasets.len(), expected.len());
    for (dataset, (name, monthly)) in answer.datasets.iter().zip(expected) {
        assert_eq!(dataset.name, name);
        assert!((dataset.monthly - monthly).abs() <= monthly * 1e-12, "{dataset:?}");
    }
    assert!(answer.notes.iter().any(|note| note.contains("FUTURE has no price")));
    assert_eq!(
        catalog.ask::<CostRequest>(json!({"datasets": ["c"], "price": ["future=2"]})).monthly,
        2.0
    );
    assert_eq!(catalog.refusal::<CostRequest>(json!({"price": ["STANDARD=-1"]})), Invalid);
}

#[test]
fn a_copy_on_disk_has_no_class_and_no_part_in_the_bill() {
    let catalog = two_days();
    let bill = catalog.ask::<CostRequest>(json!({})).monthly;
    std::fs::create_dir_all(catalog.path("open/copy/a")).unwrap();
    std::fs::write(catalog.path("open/copy/a/1"), "12345").unwrap();
    catalog.ask::<ScanRequest>(json!({"location": catalog.path("open/copy")}));

    let answer = catalog.ask::<CostRequest>(json!({}));
    assert_eq!(answer.monthly, bill);
    assert!(answer.notes[0].ends_with("copy is a folder, and is left out"));
    assert!(catalog.ask::<CostRequest>(json!({"source": "copy"})).monthly > 0.0);
    assert_eq!(catalog.ask::<DatasetsRequest>(json!({"class": "GLACIER"})).matched, 1);
}

#[test]
fn setup_fills_in_only_plain_names() {
    let catalog = Fixture::new();
    let answer = catalog.ask::<SetupRequest>(
        json!({"bucket": "s3://media/", "prefix": "inv/", "objects": 400_000_000}),
    );
    assert_eq!(
        (&*answer.location, answer.monthly),
        ("s3://media-inventory/inv/media/dandori/", Some(30.0))
    );
    for text in [answer.cli.unwrap(), answer.terraform.unwrap()] {
        assert!(text.contains("\"inv/media/dandori/\"") && !text.contains('@'), "{text}");
    }
    let refused = [
        json!({"bucket": "a b"}),
        json!({"bucket": "media", "prefix": "it's"}),
        json!({"bucket": "media", "prefix": "/"}),
        json!({"bucket": "media", "account": "me"}),
        json!({"bucket": "media", "destination": "media"}),
    ];
    refused
        .into_iter()
        .for_each(|request| assert_eq!(catalog.refusal::<SetupRequest>(request), Invalid));
}
