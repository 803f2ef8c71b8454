use dandori_asl::Payload;
use dandori_interpreter::{Event, Frame};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::stored::codec::{Stored, Unknown};
use crate::stored::record::{Record, encode, encode_with, skim};

#[derive(Debug, PartialEq)]
struct Before {
    name: String,
    shape: Shape,
}
layout!(Before { 0: name, 1: shape });

#[derive(Debug, PartialEq)]
enum Shape {
    Circle { radius: u32 },
}
variants!(Shape { 0: Circle { 0: radius } });

/// The same record, as a later release has it.
#[derive(Debug, PartialEq)]
struct After {
    name: String,
    shape: LaterShape,
    owners: Vec<String>,
}
layout!(After { 0: name, 1: shape; 2: owners });

#[derive(Debug, PartialEq)]
enum LaterShape {
    Circle { radius: u32, colour: Option<String> },
    Square(u32),
}
variants!(LaterShape { 0: Circle { 0: radius; 1: colour }, 1: Square(0: side) });

fn later(name: &str, colour: Option<&str>, owners: &[&str]) -> After {
    let shape = LaterShape::Circle { radius: 7, colour: colour.map(str::to_owned) };
    After { name: name.to_owned(), shape, owners: owners.iter().map(|it| it.to_string()).collect() }
}

#[test]
fn a_field_can_be_added_and_the_record_read_both_ways() {
    let before = Before { name: "a".to_owned(), shape: Shape::Circle { radius: 7 } };
    assert_eq!(skim::<After>(&encode(&before)).unwrap(), later("a", None, &[]));
    assert_eq!(skim::<Before>(&encode(&later("a", Some("red"), &["me"]))).unwrap(), before);
    assert_eq!(skim::<After>(&[1, 0, 1, b'a', 0, 7]).unwrap(), later("a", None, &[]));
}

#[test]
fn an_unknown_field_survives_a_change_by_an_earlier_release() {
    let record = encode(&later("a", None, &["me", "you"]));
    let (mut read, unknown): (Before, Unknown) =
        Record::open(&record).unwrap().decode(|_| unreachable!()).unwrap();
    read.name = "b".to_owned();
    let rewritten = encode_with(&read, &unknown);
    assert_eq!(skim::<After>(&rewritten).unwrap(), later("b", None, &["me", "you"]));
}

#[test]
fn an_unknown_variant_is_an_error_that_says_so() {
    let square = After { shape: LaterShape::Square(1), ..later("a", None, &[]) };
    let error = skim::<Before>(&encode(&square)).unwrap_err();
    assert!(error.to_string().contains("only a later release knows"), "{error}");
}

/// Frames and events of every common kind as format 1 has them, each with its kind.
fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let three_payloads = [1, 3, 0, 1, b'1', 0, 1, b'2', 0, 1, b'3'];
    let lines = include_str!("../../../tests/samples/records-1.txt").lines();
    let sample = |(kind, body)| (kind, [&three_payloads, &*hex::decode(body).unwrap()].concat());
    lines.filter_map(|line| line.split_once(' ')).map(sample).collect()
}

fn rewritten<T: Stored + std::fmt::Debug>(record: &[u8]) -> Vec<u8> {
    let value: T = skim(record).unwrap();
    let again = encode(&value);
    assert_eq!(format!("{:?}", skim::<T>(&again).unwrap()), format!("{value:?}"));
    again
}

fn rewritten_samples() -> Vec<Vec<u8>> {
    let rewrite = |(kind, record): (_, Vec<u8>)| match kind {
        "frame" => rewritten::<Frame>(&record),
        _ => rewritten::<Event>(&record),
    };
    samples().into_iter().map(rewrite).collect()
}

#[test]
fn format_1_reads_and_format_2_keeps_its_numbers() {
    let check = crc32fast::hash(&rewritten_samples().concat());
    assert_eq!(check, 770_988_518, "a number in a layout has changed");
}

#[test]
fn a_payload_that_events_share_is_stored_once() {
    let payload = Payload::trusted(format!("\"{}\"", "x".repeat(100)));
    assert!(encode(&vec![payload; 50]).len() < 200);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_flipped_bit_is_noticed(which: usize, at: usize, bit in 0..8u8) {
        let mut records = rewritten_samples();
        let mut record = records.swap_remove(which % records.len());
        let at = at % record.len();
        record[at] ^= 1 << bit;
        prop_assert!(Record::open(&record).is_err());
    }

    #[test]
    fn a_cut_record_of_format_1_is_an_error(which: usize, length: usize) {
        let mut records = samples();
        let (kind, record) = records.swap_remove(which % records.len());
        let cut = &record[..length % record.len()];
        let is_read = if kind == "frame" { skim::<Frame>(cut).is_ok() } else { skim::<Event>(cut).is_ok() };
        prop_assert!(!is_read);
    }
}
