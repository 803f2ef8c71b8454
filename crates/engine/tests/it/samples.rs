//! A store as each released format left it, which every later version must be able to go on from.

use std::time::Duration;

use dandori_engine::*;
use dandori_interpreter::{Attempt, Timestamp};
use dandori_store::{FILE_NAME, Store, VERSION};
use serde_json::{Value, json};

use crate::rig::*;

/// One for each format, made by `samples/make.py`.
const SAMPLES: [&str; VERSION as usize] = [
    include_str!("../samples/store-1.sql"),
    include_str!("../samples/store-2.sql"),
    include_str!("../samples/store-3.sql"),
];
const PREFIX: &str = "arn:aws:states:us-east-1:123456789012";

fn execution(name: &str) -> String {
    format!("{PREFIX}:execution:{name}")
}

async fn events(rig: &Rig, arn: &str) -> Vec<Value> {
    let events = rig.engine.history(arn, HistoryQuery::default()).await.unwrap().events;
    assert!(events.iter().map(|event| event.id).eq(1..=events.len() as u64), "{arn}");
    events.iter().map(|event| serde_json::to_value(event.to_aws(true)).unwrap()).collect()
}

/// Resumes the sample just after it was made. Its call gets no result, which holds the clock.
fn open(sample: &str, folder: &std::path::Path) -> Rig {
    let file = rusqlite::Connection::open(folder.join(FILE_NAME)).unwrap();
    file.execute_batch(sample).unwrap();
    let made: i64 =
        file.query_row("SELECT max(started) FROM executions", [], |row| row.get(0)).unwrap();
    drop(file);
    let clock = ClockKind::Virtual(Timestamp(made + 10_000));
    let options = Options { clock, ..Options::default() };
    Rig::open(Store::sqlite(folder).unwrap(), Outside::new(1, 0), options)
}

async fn read_everything(rig: &Rig) {
    let engine = &rig.engine;
    let run = engine.map_runs(&execution("map:mapping")).await.unwrap().remove(0);
    assert_eq!((run.items.succeeded, run.items.running), (2, 2));
    let all = [rig.list(Scope::All).await, rig.list(Scope::MapRun(run.arn)).await].concat();
    assert_eq!(all.len(), 12);
    for summary in all {
        assert_eq!(events(rig, &summary.arn).await[0]["type"], "ExecutionStarted");
    }
    let closed = engine.describe(&execution("call:closed")).await.unwrap();
    assert_eq!(output(&closed), &json!("x".repeat(3000)));
    assert_eq!(closed.summary.alias_arn, Some(format!("{PREFIX}:stateMachine:call:live")));
    let log = engine.task_log(&closed.summary.arn, Attempt { frame: 0, serial: 1 }).await.unwrap();
    assert!(log.unwrap().text.contains("called"));
    assert_eq!(error(&engine.describe(&execution("call:failed")).await.unwrap()), "Broken");
    assert_eq!(engine.tags(&format!("{PREFIX}:activity:work")).await.unwrap()["team"], "data");
}

async fn finish_everything(rig: &Rig) {
    let engine = &rig.engine;
    let scheduled = &events(rig, &execution("token:paused")).await[2]["taskScheduledEventDetails"];
    let sent: Value = serde_json::from_str(scheduled["parameters"].as_str().unwrap()).unwrap();
    let token = sent["Payload"]["token"].as_str().unwrap();
    engine.complete_task(token, Ok(json!("answered").into())).await.unwrap();
    let activity = format!("{PREFIX}:activity:work");
    let task =
        engine.poll_activity(&activity, None, Duration::from_secs(60)).await.unwrap().unwrap();
    engine.complete_task(&task.token, Ok(task.input)).await.unwrap();
    engine.redrive(&execution("call:failed"), None).await.unwrap();
    let fresh = rig.start(&format!("{PREFIX}:stateMachine:call:live"), json!("fresh")).await;

    rig.outside.results.add_permits(1000);
    for (arn, expected) in [
        (execution("call:failed"), json!("fail")),
        (execution("wait:waiting"), json!("rested")),
        (execution("activity:queued"), json!("job")),
        (execution("token:paused"), json!("answered")),
        (execution("parent:nesting"), json!({"nested": true})),
        (execution("map:mapping"), json!([0, 1, 2, 3, 4, 5])),
        (fresh, json!("fresh")),
    ] {
        assert_eq!(output(&rig.wait(&arn).await), &expected, "{arn}");
        assert_eq!(events(rig, &arn).await.last().unwrap()["type"], "ExecutionSucceeded");
    }
    // The third item was sent before the kill, so its Retry sends it again.
    let mut items: Vec<_> = rig.outside.sent.lock().iter().filter_map(Value::as_u64).collect();
    items.sort_unstable();
    assert_eq!(items, [2, 3, 4, 5]);
}

#[tokio::test]
async fn every_released_format_is_read_and_its_executions_finish() {
    for sample in SAMPLES {
        let folder = tempfile::tempdir().unwrap();
        let rig = open(sample, folder.path());
        read_everything(&rig).await;
        finish_everything(&rig).await;
        rig.engine.shutdown(Duration::ZERO).await;
    }
}
