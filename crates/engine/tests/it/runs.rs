//! Starting, listing, stopping and redriving; activities; what is stored.

use std::time::Duration;

use dandori_asl::{Failure, Payload};
use dandori_engine::*;
use dandori_store::Store;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_name_repeats_only_while_running_with_the_same_input() {
    let rig = Rig::real();
    let machine = rig.deploy("m", json!({"Type": "Wait", "Seconds": 600})).await;
    let start = |input: &str| {
        rig.engine.start(Start {
            name: Some("n".into()),
            ..Start::new(&machine, Payload::trusted(input))
        })
    };
    let first = start("1").await.unwrap();
    assert_eq!(start("1").await.unwrap().started, first.started);
    assert_eq!(code(start("2").await), "ExecutionAlreadyExists");
    let stopped = rig.engine.stop(&first.arn, Failure::new("Enough", "for now")).await.unwrap();
    assert_eq!(rig.engine.stop(&first.arn, Failure::default()).await.unwrap(), stopped);
    assert_eq!(error(&rig.wait(&first.arn).await), "Enough");
    assert_eq!(code(start("1").await), "ExecutionAlreadyExists");
}

/// The ids of all events, read a page at a time, in ascending order.
async fn paged_ids(rig: &Rig, arn: &str, reverse: bool, size: usize) -> Vec<u64> {
    let mut ids: Vec<u64> = Vec::new();
    loop {
        let query = HistoryQuery { after: ids.last().copied(), reverse, limit: Some(size) };
        let page = rig.engine.history(arn, query).await.unwrap();
        assert!(!page.events.is_empty());
        ids.extend(page.events.iter().map(|event| event.id));
        if !page.more {
            return if reverse { ids.into_iter().rev().collect() } else { ids };
        }
    }
}

#[tokio::test]
async fn pages_of_a_history_join_up_in_both_directions() {
    let rig = Rig::real();
    let done = rig.run(vec![call(); 40].into(), json!({})).await;
    for reverse in [false, true] {
        assert!(paged_ids(&rig, &done.summary.arn, reverse, 7).await.into_iter().eq(1..=202));
    }
}

#[tokio::test]
async fn pages_pass_over_the_events_that_express_does_not_keep() {
    let rig = Rig::real();
    let each = json!({"StartAt": "P", "States": {"P": {"Type": "Pass", "End": true}}});
    let definition = machine(json!({"Type": "Map", "ItemProcessor": each})).to_string();
    let machine = rig.engine.deploy("m", &definition, true).await.unwrap();
    let done = rig.wait(&rig.start(&machine, vec![0; 20_000].into()).await).await;
    let forwards = paged_ids(&rig, &done.summary.arn, false, 1000).await;
    assert!(forwards.len() < 60_000 && forwards.last() > Some(&80_000));
    assert_eq!(paged_ids(&rig, &done.summary.arn, true, 1000).await, forwards);
}

#[tokio::test]
async fn listings_page_and_filter() {
    let rig = Rig::real();
    rig.outside.failing.lock().push(json!(1));
    let machine = rig.deploy("m", call()).await;
    for n in 0..12 {
        rig.engine
            .run(Start { name: Some(format!("n{n}")), ..Start::new(&machine, json!(n % 3).into()) })
            .await
            .unwrap();
    }
    let names = async |mut query: ExecutionQuery| {
        let mut names = Vec::new();
        query.page.size = Some(3);
        loop {
            let page = rig.engine.executions(query.clone()).await.unwrap();
            names.extend(page.items.into_iter().map(|it| it.name));
            if page.next.is_none() {
                return names.join(" ");
            }
            query.page.cursor = page.next;
        }
    };
    let scope = Scope::Machine(machine);
    assert_eq!(names(ExecutionQuery::default()).await, "n11 n10 n9 n8 n7 n6 n5 n4 n3 n2 n1 n0");
    assert_eq!(
        names(ExecutionQuery { scope, status: Some(Status::Failed), ..Default::default() }).await,
        "n10 n7 n4 n1"
    );
    assert_eq!(
        names(ExecutionQuery { name_prefix: Some("n1".into()), ..Default::default() }).await,
        "n11 n10 n1"
    );
}

#[tokio::test]
async fn a_redrive_repeats_only_the_step_that_failed() {
    let rig = Rig::real();
    rig.outside.failing.lock().push(json!("b"));
    let failed =
        rig.run(json!([call(), {"Type": "Pass", "Result": "b"}, call()]), json!("a")).await;
    let arn = &failed.summary.arn;
    assert_eq!((error(&failed), failed.not_redrivable), ("Broken", None));
    rig.outside.failing.lock().clear();
    let at = rig.engine.redrive(arn, Some("once".into())).await.unwrap();
    assert_eq!(output(&rig.wait(arn).await), "b");
    assert_eq!(*rig.outside.sent.lock(), ["a", "b", "b"]);
    assert_eq!(rig.engine.redrive(arn, Some("once".into())).await.unwrap(), at);
    assert_eq!(code(rig.engine.redrive(arn, None).await), "ExecutionNotRedrivable");
}

#[tokio::test]
async fn workers_get_tasks_in_order_and_heartbeats_keep_every_token_valid() {
    let rig = Rig::real();
    let activity =
        rig.engine.create_activity("a", Default::default(), Default::default()).await.unwrap().arn;
    let machine = rig
        .deploy("m", json!({"Type": "Task", "Resource": activity, "HeartbeatSeconds": 60}))
        .await;
    let poll = |millis| rig.engine.poll_activity(&activity, None, Duration::from_millis(millis));
    assert!(poll(10).await.unwrap().is_none());
    let mut held = Vec::new();
    for n in 0..5 {
        rig.start(&machine, json!(n)).await;
    }
    for n in 0..5 {
        held.push(poll(5000).await.unwrap().unwrap());
        assert_eq!(held[n].input.value(), n);
    }
    for task in held.iter().chain(&held) {
        rig.engine.heartbeat(&task.token).await.unwrap();
    }
    for task in &held {
        rig.engine.complete_task(&task.token, Ok(task.input.clone())).await.unwrap();
        assert_eq!(code(rig.engine.heartbeat(&task.token).await), "TaskTimedOut");
    }
    assert_eq!(code(rig.engine.heartbeat("forged").await), "InvalidToken");
    assert!(rig.list(Scope::All).await.iter().all(|it| it.status == Status::Succeeded));
}

#[tokio::test]
async fn a_panic_in_a_task_fails_only_that_task() {
    let rig = Rig::real();
    assert_eq!(error(&rig.run(call(), json!("panic")).await), "States.Runtime");
    assert_eq!(output(&rig.run(call(), json!("calm")).await), "calm");
}

#[tokio::test]
async fn an_endless_express_loop_times_out_even_in_virtual_time() {
    let rig = Rig::instant();
    let definition = json!({"StartAt": "A", "TimeoutSeconds": 2, "States": {
        "A": {"Type": "Choice", "Choices": [{"Variable": "$", "IsNull": true, "Next": "B"}], "Default": "A"},
        "B": {"Type": "Succeed"},
    }});
    let machine = rig.engine.deploy("m", &definition.to_string(), true).await.unwrap();
    let ended = rig.engine.start_sync(Start::new(machine, Payload::empty())).await.unwrap();
    assert_eq!(ended.summary.status, Status::TimedOut);
}

fn folder_size(folder: &std::path::Path) -> u64 {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn a_large_payload_is_stored_once_and_retention_frees_its_space() {
    let folder = tempfile::tempdir().unwrap();
    let open =
        |options| Rig::open(Store::sqlite(folder.path()).unwrap(), Outside::new(1, 1000), options);
    let rig = open(Options::default());
    // It does not compress.
    let noise = (1..=15_625_u64).map(|n| format!("{:016x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let input = json!(noise.collect::<String>());
    let done = rig.run(vec![call(); 100].into(), input.clone()).await;
    assert_eq!(output(&done), &input);
    rig.engine.shutdown(Duration::ZERO).await;
    drop(rig);
    let size = folder_size(folder.path());
    assert!(size < 2 * 250_000, "{size}");

    let rig = open(Options { standard_retention: Duration::ZERO, ..Options::default() });
    until(async || rig.engine.describe(&done.summary.arn).await.is_err()).await;
    rig.engine.shutdown(Duration::ZERO).await;
    drop(rig);
    assert!(folder_size(folder.path()) < size - 200_000);
}

#[tokio::test]
async fn the_fields_that_states_leave_alone_are_stored_once_and_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        Rig::open(Store::sqlite(folder.path()).unwrap(), Outside::new(1, 1000), Options::default())
    };
    let rows = Vec::from_iter((1..=10_000_u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let input = |n: u64| json!({"deep": {"rows": rows, "at": {"n": n}}, "q\"": null});
    let parameters = json!({"n.$": "States.MathAdd($.deep.at.n, 1)"});
    let count = json!({"Type": "Pass", "Parameters": parameters, "ResultPath": "$.deep.at"});
    let rig = open();
    let arn = rig.run(vec![count; 50].into(), input(0)).await.summary.arn;
    rig.engine.shutdown(Duration::ZERO).await;
    drop(rig);
    assert!(folder_size(folder.path()) < 1_000_000);

    let rig = open();
    let (last, halfway) = (input(50).to_string(), input(25).to_string());
    assert!(rig.wait(&arn).await.output.unwrap().text() == last);
    let across_pieces =
        ExecutionQuery { search: Some(r#"],"at":{"n":50}},"#.into()), ..Default::default() };
    assert_eq!(rig.engine.executions(across_pieces).await.unwrap().items.len(), 1);
    let events = rig.engine.history(&arn, HistoryQuery::default()).await.unwrap().events;
    assert!(events[50].to_aws(true)["stateExitedEventDetails"]["output"] == halfway);
}

#[tokio::test]
async fn pages_of_large_events_end_early_and_miss_none() {
    let rig = Rig::instant();
    let states = json!(vec![json!({"Type": "Pass"}); 49]);
    let arn = rig.run(states, json!("x".repeat(250_000))).await.summary.arn;
    for reverse in [false, true] {
        let mut query = HistoryQuery { after: None, reverse, limit: Some(1000) };
        let first = rig.engine.history_page(&arn, query.clone()).await.unwrap();
        query.after = first.events.last().map(|event| event.id);
        let second = rig.engine.history_page(&arn, query).await.unwrap();
        assert!(first.more && !second.more);
        let mut ids: Vec<_> = first.events.iter().chain(&second.events).map(|it| it.id).collect();
        if reverse {
            ids.reverse();
        }
        assert_eq!(ids, Vec::from_iter(1..=100));
    }
}
