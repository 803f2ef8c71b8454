//! Finding executions by their text, and grouping those that failed.

use std::time::Duration;

use dandori_asl::Failure;
use dandori_engine::*;
use dandori_store::{FILE_NAME, Store};
use serde_json::{Value, json};

use crate::rig::*;

async fn groups(rig: &Rig, query: ExecutionQuery) -> Vec<String> {
    let groups = rig.engine.failures(query).await.unwrap();
    groups
        .iter()
        .map(|it| format!("{} {} {} {}", it.machine, it.state, it.error, it.count))
        .collect()
}

/// Follows the pages of a query, two at a time.
async fn names(rig: &Rig, mut query: ExecutionQuery) -> Vec<String> {
    let mut names = Vec::new();
    query.page.size = Some(2);
    loop {
        let page = rig.engine.executions(query.clone()).await.unwrap();
        names.extend(page.items.into_iter().map(|it| it.name));
        if page.next.is_none() {
            return names;
        }
        query.page.cursor = page.next;
    }
}

async fn run_as(rig: &Rig, machine: &str, name: &str, input: Value) -> ExecutionDetail {
    let start = Start { name: Some(name.to_owned()), ..Start::new(machine, input.into()) };
    rig.engine.run(start).await.unwrap()
}

fn searching(text: &str) -> ExecutionQuery {
    ExecutionQuery { search: Some(text.to_owned()), ..Default::default() }
}

fn only(name: &str, mut state: Value) -> Value {
    if state["Type"] != "Fail" {
        state["End"] = true.into();
    }
    json!({"StartAt": name, "States": {name: state}})
}

#[tokio::test]
async fn a_search_reads_inputs_outputs_errors_and_causes_and_nothing_else() {
    let rig = Rig::real();
    rig.outside.failing.lock().push(json!("bad"));
    let echo = rig.deploy("echo", call()).await;
    let reply = rig.deploy("reply", json!({"Type": "Pass", "Result": "order 4711"})).await;
    run_as(&rig, &echo, "small", json!({"order": 4711})).await;
    run_as(&rig, &echo, "large", json!(["x".repeat(5000), 4711])).await;
    run_as(&rig, &echo, "named-4711", json!("bad")).await;
    run_as(&rig, &reply, "output", json!(1)).await;

    assert_eq!(names(&rig, searching("4711")).await, ["output", "large", "small"]);
    assert_eq!(names(&rig, searching(r#""ORDER": 4711"#)).await, ["small"]);
    assert_eq!(names(&rig, searching("broken")).await, ["named-4711"]);
    assert_eq!(names(&rig, searching("on purpose")).await, ["named-4711"]);
    assert!(names(&rig, searching("123456789012")).await.is_empty());
    assert_eq!(groups(&rig, searching("purpose")).await, ["echo S0 Broken 1"]);
    assert_eq!(code(rig.engine.executions(searching("")).await), "ValidationException");
}

#[tokio::test]
async fn a_search_keeps_the_order_of_the_listing_across_statuses_and_pages() {
    let rig = Rig::real();
    rig.outside.failing.lock().extend([json!("hit 0"), json!("miss 0")]);
    let machine = rig.deploy("m", call()).await;
    for n in 0..150 {
        let word = if n % 7 == 0 { "hit" } else { "miss" };
        run_as(&rig, &machine, &format!("{word}{n}"), format!("{word} {}", n % 3).into()).await;
    }
    let hits = ExecutionQuery { name_prefix: Some("hit".into()), ..Default::default() };
    let expected = names(&rig, hits).await;
    assert_eq!((expected.len(), names(&rig, searching("hit")).await), (22, expected));
}

#[tokio::test]
async fn failures_are_grouped_until_they_are_redriven() {
    let rig = Rig::real();
    rig.outside.failing.lock().push(json!(1));
    let machine = rig.deploy("m", json!([{"Type": "Pass"}, call()])).await;
    let odd = only("No", json!({"Type": "Fail", "ErrorPath": "$"})).to_string();
    let odd = rig.engine.deploy("odd", &odd, true).await.unwrap();
    rig.wait(&rig.start(&odd, format!("a\0{}", "b".repeat(9000)).into()).await).await;
    let first = run_as(&rig, &machine, "first", json!(1)).await.summary;
    tokio::time::sleep(Duration::from_millis(2)).await;
    let between = rig.engine.now();
    run_as(&rig, &machine, "second", json!(1)).await;
    run_as(&rig, &machine, "fine", json!(2)).await;

    let long = format!("odd No a {} 1", "b".repeat(254));
    assert_eq!(groups(&rig, ExecutionQuery::default()).await, ["m S1 Broken 2", &long]);
    let lately = ExecutionQuery { ended_since: Some(between), ..Default::default() };
    assert_eq!(groups(&rig, lately).await, ["m S1 Broken 1"]);
    let (state, error) = (first.ended_in, first.error);
    let group = ExecutionQuery { state, error, ..Default::default() };
    assert_eq!(names(&rig, group.clone()).await, ["second", "first"]);

    rig.outside.failing.lock().clear();
    rig.engine.redrive(&first.arn, None).await.unwrap();
    assert_eq!(rig.wait(&first.arn).await.summary.ended_in, None);
    assert_eq!(groups(&rig, group.clone()).await, ["m S1 Broken 1"]);
    rig.engine.delete_machine(&machine).await.unwrap();
    assert!(groups(&rig, group).await.is_empty());
}

#[tokio::test]
async fn the_innermost_state_is_blamed_also_where_an_earlier_schema_stored_none() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let outside = Outside::new(100, 1 << 20);
        outside.failing.lock().push(json!(1));
        Rig::open(Store::sqlite(folder.path()).unwrap(), outside, Options::default())
    };
    let rig = open();
    let wait = json!({"Type": "Wait", "Seconds": 1000});
    let beside = |state: Value| json!({"Type": "Parallel", "Branches": [only("Work", state), only("Nap", wait.clone())]});
    let each = json!({"Type": "Map", "ItemProcessor": only("Inner", beside(call()))});
    let bad_path = json!({"Type": "Pass", "InputPath": "$.missing"});
    let bad_query = json!({"Type": "Pass", "QueryLanguage": "JSONata", "Output": "{% 1 + $string($states.input) %}"});
    rig.run_named("a", each, json!([1])).await;
    rig.run_named("b", beside(bad_path), json!({})).await;
    rig.run_named("c", beside(json!({"Type": "Fail"})), json!({})).await;
    rig.run_named("d", json!([{"Type": "Pass"}, bad_query]), json!({})).await;
    let mut caught = beside(json!({"Type": "Fail"}));
    caught["Catch"] = json!([{"ErrorEquals": ["States.ALL"], "Next": "S1"}]);
    let held = rig.start(&rig.deploy("e", json!([caught, wait])).await, json!({})).await;
    rig.engine.stop(&held, Failure::default()).await.unwrap();

    let all = async |rig: &Rig| {
        let stopped = ExecutionQuery { status: Some(Status::Aborted), ..Default::default() };
        let mut all = groups(rig, ExecutionQuery::default()).await;
        all.extend(groups(rig, stopped).await);
        all.sort();
        all
    };
    let expected = [
        "a Work Broken 1",
        "b Work States.Runtime 1",
        "c Work (none) 1",
        "d S1 States.QueryEvaluationError 1",
        "e S1 (none) 1",
    ];
    assert_eq!(all(&rig).await, expected);

    let file = rusqlite::Connection::open(folder.path().join(FILE_NAME)).unwrap();
    file.execute_batch("UPDATE executions SET ended_in = '', error = ''").unwrap();
    rig.engine.shutdown(Duration::ZERO).await;
    drop(rig);
    until(async || Store::sqlite(folder.path()).is_ok()).await;
    let rig = open();
    until(async || !all(&rig).await.concat().contains("not known yet")).await;
    assert_eq!(all(&rig).await, expected);
}
