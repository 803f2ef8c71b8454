//! Paths, intrinsic functions and Choice rules.

use dandori_asl::{Data, Edition, Path, ResultPath};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::try_jsonpath;

fn shop() -> Value {
    json!({
        "detail-type": "order", "a b": 1, "limit": 10, "list": [0, 1, 2, 3],
        "books": [
            {"title": "Dune", "price": 9, "tags": ["sf"]},
            {"title": "Emma", "price": 12.5, "isbn": null, "tags": []},
        ],
    })
}

#[test]
fn paths_and_functions_give_their_values() {
    let cases = [
        ("$.detail-type", json!("order")),
        ("$['a b']", json!(1)),
        (r"$.a\ b", json!(1)),
        ("$.list.[0]", json!(0)),
        ("$.list[-1]", json!(3)),
        ("$.list[1:3]", json!([1, 2])),
        ("$.list[-2:]", json!([2, 3])),
        ("$.list[3:1]", json!([])),
        ("$.list[0, 2, 9]", json!([0, 2])),
        ("$.books[?(@.tags.length() > 0)].title", json!(["Dune"])),
        ("$['limit','nothing']", json!({"limit": 10})),
        ("$.books[*].title", json!(["Dune", "Emma"])),
        ("$..price", json!([9, 12.5])),
        ("$.nothing[*].x", json!([])),
        ("$.books[?(@.price < $.limit)].title", json!(["Dune"])),
        ("$.books[?(@.title==Emma)].price", json!([12.5])),
        ("$.books[?(@.isbn)].title", json!(["Emma"])),
        ("$.books[?(!@.isbn && (@.price == 9.0 || @.x))].title", json!(["Dune"])),
        ("$.books[?(@.title =~ /d.*/i)].title", json!(["Dune"])),
        ("$.books[?(@.title in ['Emma', 'X'])].title", json!(["Emma"])),
        ("$.books[?(@.tags empty true)].title", json!(["Emma"])),
        ("$.books[?(@.price > 99)]", json!([])),
        ("$..[?(@.price > 10)].title", json!(["Emma"])),
        ("$.[?(@.limit > 0)].limit", json!([10])),
        ("$$.Execution.Name", json!("run")),
        ("$$.Execution.Input.first", json!(true)),
        ("$user.name", json!("Ada")),
        ("States.ArrayLength($.books[?(@.price > 1)])", json!(2)),
    ];
    for (text, expected) in cases {
        assert_eq!(try_jsonpath(text, &shop()), Some(Ok(expected)), "{text}");
    }
}

#[test]
fn malformed_text_is_refused() {
    let too_deep = format!("{}1{}", "States.Array(".repeat(12), ")".repeat(12));
    let nested = format!("$[?({}@.a{})]", "(".repeat(9999), ")".repeat(9999));
    for text in [
        "",
        "a",
        "$.",
        "$.a b",
        "$[",
        "$[a]",
        "$..",
        "States.Nope()",
        r"States.Array('\n')",
        &too_deep,
        &nested,
    ] {
        assert_eq!(try_jsonpath(text, &shop()), None, "{text}");
    }
}

#[test]
fn missing_values_fail_at_run_time() {
    let cases = [
        (
            "$.list[9].a",
            "The JSONPath '$.list[9].a' specified for the field 'v.$' could not be found",
        ),
        ("$nobody", "could not be found"),
    ];
    for (text, cause) in cases {
        let error = try_jsonpath(text, &shop()).unwrap().unwrap_err();
        assert!(
            error.error == "States.Runtime" && error.message.contains(cause),
            "{text}: {error}"
        );
    }
}

#[test]
fn a_path_cannot_multiply_its_input_without_bound() {
    let deep = (0..100).fold(json!("x".repeat(100_000)), |inner, _| json!([inner]));
    let error = try_jsonpath("$..*..*..*..*", &deep).unwrap().unwrap_err();
    assert_eq!(error.error, "States.DataLimitExceeded");
}

#[test]
fn a_path_cannot_go_over_its_input_without_bound() {
    let input = json!({"ids": vec![0; 30_000], "text": "ab".repeat(60_000)});
    for path in [
        "$.ids[?($.text =~ /.*error.{0,50}/)]",
        "$.ids[?($.text == $.text)].x",
        "$.ids[?($.ids anyof $.ids)]",
    ] {
        let error = try_jsonpath(path, &input).unwrap().unwrap_err();
        assert_eq!(error.error, "States.Runtime", "{path}");
        assert!(error.message.contains(&format!("'{path}' takes too much work")), "{error}");
    }
}

#[test]
fn ordinary_paths_pass_on_the_largest_payload() {
    let row = |n: usize| json!({"id": n, "key": format!("logs/2031/{n:08}-error.json.gz")});
    let input =
        json!({"rows": Value::from_iter((0..5300).map(row)), "wanted": Vec::from_iter(0..500)});
    assert!(input.to_string().len() > 250 << 10);
    for (path, count) in [
        (r"$.rows[?(@.key =~ /logs\/[0-9]{4}\/[0-9]{1,40}-(error|warning)\.json\.gz/)]", 5300),
        ("$.rows[?(@.id in $.wanted)].key", 500),
        ("$..key", 5300),
    ] {
        let found = try_jsonpath(path, &input).unwrap().unwrap();
        assert_eq!(found.as_array().unwrap().len(), count, "{path}");
    }
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_result_is_found_where_it_was_put(keys in prop::collection::vec(".{0,6}", 1..6), result: i64) {
        let steps: String = keys.iter().map(|key| format!("['{}']", escape(key, "'\\"))).collect();
        let path = format!("${steps}");
        let output = ResultPath::At(path.parse::<Path>().unwrap()).apply(Data::Built(json!({})), Data::Built(result.into()), Edition::Current).unwrap().into_value();
        prop_assert_eq!(try_jsonpath(&path, &output), Some(Ok(result.into())));
    }

    #[test]
    fn an_escaped_literal_is_formatted_as_itself(text in r"[a-z'{}\\ ,()é]{0,12}") {
        let literal = escape(&text, "'{}\\");
        let call = format!("States.Format('{literal}{{}}', '{literal}')");
        prop_assert_eq!(try_jsonpath(&call, &json!({})), Some(Ok(text.repeat(2).into())));
    }

    #[test]
    fn slices_at_any_index_split_an_array(length in 0..8_usize, index in -10..10_i64) {
        let items: Value = (0..length).collect();
        let part = |path: String| try_jsonpath(&path, &items).unwrap().unwrap().as_array().unwrap().clone();
        prop_assert_eq!(Value::from([part(format!("$[:{index}]")), part(format!("$[{index}:]"))].concat()), items.clone());
    }
}
