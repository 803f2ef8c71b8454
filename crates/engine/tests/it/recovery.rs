//! Redrives under a mended definition, of tolerated failures, and by a filter.

use dandori_asl::Failure;
use dandori_engine::*;
use serde_json::{Value, json};

use crate::rig::*;

fn pass(result: &str) -> Value {
    json!({"Type": "Pass", "Result": result})
}

/// A flow of these states, in this order.
fn flow(states: &[(&str, Value)]) -> Value {
    let mut named = serde_json::Map::new();
    for (index, (name, state)) in states.iter().enumerate() {
        let mut state = state.clone();
        match states.get(index + 1) {
            Some((next, _)) => state["Next"] = json!(next),
            None => state["End"] = true.into(),
        }
        named.insert((*name).to_owned(), state);
    }
    json!({"StartAt": states[0].0, "States": named})
}

fn parallel(branches: &[&Value]) -> Value {
    json!({"Type": "Parallel", "Branches": branches})
}

fn distributed(kind: &str, tolerated: u32, last: Value) -> Value {
    let mut processor = flow(&[("First", json!({"Type": "Pass"})), ("Last", last)]);
    processor["ProcessorConfig"] = json!({"Mode": "DISTRIBUTED", "ExecutionType": kind});
    json!({"Type": "Map", "ItemProcessor": processor, "MaxConcurrency": 1, "ToleratedFailureCount": tolerated})
}

fn failing(inputs: &[Value]) -> Rig {
    let rig = Rig::real();
    rig.outside.failing.lock().extend_from_slice(inputs);
    rig
}

async fn revise(rig: &Rig, failed: &ExecutionDetail) -> Result<ExecutionDetail> {
    rig.engine.redrive_under(&failed.summary.arn, Under::Current).await?;
    Ok(rig.wait(&failed.summary.arn).await)
}

async fn settled_run(rig: &Rig, parent: &ExecutionDetail) -> MapRunDetail {
    let run = async || rig.engine.map_runs(&parent.summary.arn).await.unwrap().remove(0);
    until(async || run().await.status != Status::Running).await;
    run().await
}

#[tokio::test]
async fn a_mended_definition_takes_over_where_the_execution_stands() {
    let rig = failing(&[json!(1)]);
    let done = flow(&[("Done", pass("kept"))]);
    let failed = rig.run(parallel(&[&done, &flow(&[("Pay", call())])]), json!(1)).await;
    let mut mended = call();
    mended["Parameters"] = json!({"amount.$": "$"});
    let (done, pay) = (flow(&[("Done", pass("run again"))]), flow(&[("Pay", mended)]));
    rig.deploy("main", json!([parallel(&[&done, &pay]), call()])).await;

    let ended = revise(&rig, &failed).await.unwrap();
    assert_eq!(output(&ended), &json!(["kept", {"amount": 1}]));
    assert_eq!(rig.outside.sent.lock().len(), 3);
    let events = rig.engine.history(&ended.summary.arn, Default::default()).await.unwrap().events;
    let redriven = events.iter().find(|event| event.type_name() == "ExecutionRedriven").unwrap();
    assert_eq!(
        serde_json::to_value(redriven.to_aws(true)).unwrap()["executionRedrivenEventDetails"],
        json!({"redriveCount": 1, "revisionId": ended.revision, "previousRevisionId": failed.revision})
    );
    assert_ne!(ended.revision, failed.revision);
}

#[tokio::test]
async fn a_definition_that_no_longer_fits_is_refused_and_changes_nothing() {
    let rig = failing(&[json!(1)]);
    let (done, pay) = (flow(&[("Done", pass("a"))]), flow(&[("Pay", call())]));
    let other = flow(&[("Other", call())]);
    let failed = rig.run(parallel(&[&done, &pay]), json!(1)).await;
    let nested = flow(&[("Inner", parallel(&[&pay]))]);
    for (states, change) in [
        (parallel(&[&done, &other]), "'Pay' is gone"),
        (parallel(&[&pay, &done]), "'S0' has its branches in another order"),
        (parallel(&[&done, &pay, &other]), "'S0' has another number of branches"),
        (parallel(&[&done, &nested]), "'Pay' has moved"),
        (json!({"Type": "Map", "ItemProcessor": pay}), "'S0' is no longer a Parallel state"),
    ] {
        rig.deploy("main", states).await;
        let refusal = revise(&rig, &failed).await.unwrap_err().to_string();
        assert!(refusal.contains(change), "{refusal}");
    }
    rig.outside.failing.lock().clear();
    rig.engine.redrive(&failed.summary.arn, None).await.unwrap();
    let ended = rig.wait(&failed.summary.arn).await;
    assert_eq!((output(&ended), ended.summary.redrive_count), (&json!(["a", 1]), 1));
}

#[tokio::test]
async fn the_new_definitions_time_limit_applies() {
    let rig = Rig::instant();
    let mut definition = machine(json!({"Type": "Wait", "Seconds": 100}));
    definition["TimeoutSeconds"] = 10.into();
    let arn = rig.engine.deploy("m", &definition.to_string(), false).await.unwrap();
    let late = rig.wait(&rig.start(&arn, json!(1)).await).await;
    assert_eq!(late.summary.status, Status::TimedOut);
    definition["TimeoutSeconds"] = 1000.into();
    rig.engine.deploy("m", &definition.to_string(), false).await.unwrap();
    assert_eq!(output(&revise(&rig, &late).await.unwrap()), &json!(1));
}

#[tokio::test]
async fn a_map_runs_failed_and_unstarted_children_change_with_their_parent() {
    for (kind, other) in [("STANDARD", "EXPRESS"), ("EXPRESS", "STANDARD")] {
        let rig = failing(&[json!(1)]);
        let failed = rig.run(distributed(kind, 0, call()), json!([0, 1, 2])).await;
        rig.deploy("main", distributed(other, 0, pass("new"))).await;
        assert_eq!(code(revise(&rig, &failed).await), "ExecutionNotRedrivable");
        rig.deploy("main", distributed(kind, 0, pass("new"))).await;
        assert_eq!(output(&revise(&rig, &failed).await.unwrap()), &json!([0, "new", "new"]));
    }
}

#[tokio::test]
async fn a_map_runs_child_that_does_not_fit_stops_the_redrive() {
    let rig = failing(&[json!(1)]);
    let failed = rig.run(distributed("STANDARD", 0, call()), json!([1])).await;
    let renamed = distributed("STANDARD", 0, call()).to_string().replace("Last", "Final");
    rig.deploy("main", serde_json::from_str(&renamed).unwrap()).await;
    assert!(revise(&rig, &failed).await.unwrap_err().to_string().contains("'Last' is gone"));
}

#[tokio::test]
async fn a_map_run_that_began_no_child_reads_the_source_that_is_named_now() {
    let rig = Rig::real();
    let reading = |key: &str| {
        let mut map = distributed("STANDARD", 0, call());
        map["ItemReader"] = json!({
            "Resource": "arn:aws:states:::s3:getObject",
            "ReaderConfig": {"InputType": "JSON"},
            "Parameters": {"Bucket": "b", "Key": key},
        });
        map
    };
    let failed = rig.run(reading("not a number"), json!({})).await;
    assert_eq!(failed.summary.status, Status::Failed);
    rig.deploy("main", reading("2")).await;
    assert_eq!(output(&revise(&rig, &failed).await.unwrap()), &json!([0, 1]));
}

#[tokio::test]
async fn tolerated_failures_run_again_and_their_execution_stays_as_it_is() {
    let rig = failing(&[json!(1), json!(2)]);
    let parent = rig.run(distributed("STANDARD", 5, call()), json!([0, 1, 2])).await;
    let run = settled_run(&rig, &parent).await;
    assert_eq!((run.items.failed, run.can_redrive_failures), (2, true));

    rig.outside.failing.lock().pop();
    rig.engine.redrive_failures(&run.arn, Under::Own).await.unwrap();
    let run = settled_run(&rig, &parent).await;
    assert_eq!((run.status, run.items.succeeded, run.items.failed), (Status::Succeeded, 2, 1));
    assert_eq!(*rig.outside.sent.lock(), [0, 1, 2, 1, 2]);

    rig.deploy("main", distributed("STANDARD", 5, pass("mended"))).await;
    rig.engine.redrive_failures(&run.arn, Under::Current).await.unwrap();
    let run = settled_run(&rig, &parent).await;
    assert_eq!((run.items.succeeded, run.redrive_count, run.can_redrive_failures), (3, 2, false));
    assert_eq!(
        code(rig.engine.redrive_failures(&run.arn, Under::Own).await),
        "ExecutionNotRedrivable"
    );
    let now = rig.engine.describe(&parent.summary.arn).await.unwrap();
    assert_eq!((now.output, now.event_count), (parent.output, parent.event_count));
}

#[tokio::test]
async fn a_stop_of_the_closed_execution_ends_the_second_try_of_its_failures() {
    let rig = failing(&[json!(1)]);
    let parent = rig.run(distributed("STANDARD", 5, call()), json!([1, 1])).await;
    let arn = settled_run(&rig, &parent).await.arn;
    let held = rig.outside.results.forget_permits(usize::MAX);
    let at = rig.engine.redrive_failures(&arn, Under::Own).await.unwrap();
    assert_eq!(rig.engine.redrive_failures(&arn, Under::Own).await.unwrap(), at);
    until(async || rig.outside.sent.lock().len() == 3).await;
    rig.engine.stop(&parent.summary.arn, Failure::default()).await.unwrap();
    assert_eq!(settled_run(&rig, &parent).await.status, Status::Aborted);

    rig.outside.failing.lock().clear();
    rig.outside.results.add_permits(held);
    rig.engine.redrive_failures(&arn, Under::Own).await.unwrap();
    assert_eq!(settled_run(&rig, &parent).await.items.succeeded, 2);
    assert_eq!(rig.wait(&parent.summary.arn).await.summary.status, Status::Succeeded);
}

fn bulk(remedy: Remedy) -> Bulk {
    Bulk { query: ExecutionQuery::default(), remedy, limit: None, as_of: None }
}

async fn redrive_counts(rig: &Rig) -> Vec<u32> {
    until(async || rig.list(Scope::All).await.iter().all(|it| it.stopped.is_some())).await;
    rig.list(Scope::All).await.iter().map(|it| it.redrive_count).collect()
}

#[tokio::test]
async fn a_filter_counts_first_and_redrives_each_execution_once_however_it_is_repeated() {
    let rig = failing(&[json!(1)]);
    let machine = rig.deploy("m", call()).await;
    for _ in 0..150 {
        rig.start(&machine, json!(1)).await;
    }
    redrive_counts(&rig).await;
    let count = bulk(Remedy::Redrive(Under::Own));
    let tally = rig.engine.bulk(count.clone()).await.unwrap();
    assert_eq!((tally.count, redrive_counts(&rig).await), (150, vec![0; 150]));

    let act = Bulk { as_of: Some(tally.as_of), ..count };
    let few = rig.engine.bulk(Bulk { limit: Some(10), ..act.clone() }).await.unwrap();
    assert_eq!((few.count, redrive_counts(&rig).await.iter().sum::<u32>()), (10, 10));
    tokio::try_join!(rig.engine.bulk(act.clone()), rig.engine.bulk(act.clone())).unwrap();
    redrive_counts(&rig).await;
    rig.engine.bulk(act).await.unwrap();
    assert_eq!(redrive_counts(&rig).await, [1; 150]);
}

#[tokio::test]
async fn a_filter_leaves_a_child_to_the_parent_that_failed_with_it() {
    let rig = failing(&[json!({})]);
    let child = rig.deploy("child", call()).await;
    let nest = json!({
        "Type": "Task", "Resource": "arn:aws:states:::states:startExecution.sync:2",
        "Parameters": {"StateMachineArn": child, "Input": {}},
    });
    let parent = rig.run(nest, json!({})).await;
    rig.outside.failing.lock().clear();
    let act = Bulk { as_of: Some(rig.engine.now()), ..bulk(Remedy::Redrive(Under::Current)) };
    let tally = rig.engine.bulk(act.clone()).await.unwrap();
    assert_eq!((tally.count, tally.skipped[0].count), (1, 1));
    assert_eq!(rig.wait(&parent.summary.arn).await.summary.status, Status::Succeeded);
    assert_eq!(rig.engine.bulk(act).await.unwrap().count, 0);
    assert_eq!(rig.outside.sent.lock().len(), 2);
}

#[tokio::test]
async fn a_filter_stops_nothing_that_started_after_its_count() {
    let rig = Rig::real();
    let machine = rig.deploy("m", json!({"Type": "Wait", "Seconds": 1000})).await;
    let (meant, other) =
        (rig.start(&machine, json!("meant")).await, rig.start(&machine, json!(0)).await);
    let mut stop = bulk(Remedy::Stop(Failure::new("Cancelled", "by a filter")));
    stop.query.search = Some("meant".into());
    let counted = rig.engine.bulk(stop.clone()).await.unwrap().as_of;
    until(async || rig.engine.now() > counted).await;
    let later = rig.start(&machine, json!("meant")).await;

    stop.as_of = Some(counted);
    assert_eq!(rig.engine.bulk(stop.clone()).await.unwrap().count, 1);
    assert_eq!(error(&rig.wait(&meant).await), "Cancelled");
    for arn in [other, later] {
        assert_eq!(rig.engine.describe(&arn).await.unwrap().summary.status, Status::Running);
    }
    stop.query.status = Some(Status::Failed);
    assert_eq!(code(rig.engine.bulk(stop).await), "ValidationException");
}
