//! A damaged row harms only its own execution, which waits until it is mended or stopped.

use std::time::Duration;

use dandori_asl::Failure;
use dandori_engine::*;
use dandori_store::{FILE_NAME, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::map_runs::map;
use crate::rig::*;

const VICTIM: &str = "(SELECT number FROM executions WHERE name = 'victim')";

struct Folder(TempDir);

impl Folder {
    /// The last engine's background work may hold the folder for a moment after it has stopped.
    async fn store(&self) -> Store {
        until(async || Store::sqlite(self.0.path()).is_ok()).await;
        Store::sqlite(self.0.path()).unwrap()
    }

    async fn open(&self, results: usize) -> Rig {
        Rig::open(self.store().await, Outside::new(10, results), Options::default())
    }

    fn execute(&self, sql: &str) {
        let file = rusqlite::Connection::open(self.0.path().join(FILE_NAME)).unwrap();
        file.busy_timeout(Duration::from_secs(10)).unwrap();
        assert!(file.execute(sql, []).unwrap() > 0, "{sql}");
    }

    /// Adds a byte to a column of the victim's rows, or takes it off again.
    fn spoil(&self, (table, column, key): Place, is_spoilt: bool) {
        let value = match is_spoilt {
            true => format!("CAST(x'f8' || {column} AS BLOB)"),
            false => format!("CAST(substr(CAST({column} AS BLOB), 2) AS BLOB)"),
        };
        self.execute(&format!("UPDATE {table} SET {column} = {value} WHERE {key} = {VICTIM}"));
    }
}

/// A table, one of its columns, and the column that names the execution.
type Place = (&'static str, &'static str, &'static str);

const PLACES: [Place; 5] = [
    ("frames", "record", "execution"),
    ("payloads", "compressed", "execution"),
    ("attempts", "record", "execution"),
    ("executions", "origin", "number"),
    ("executions", "ending", "number"),
];

fn large() -> Value {
    json!("x".repeat(5000))
}

/// A stopped engine's folder with two executions of `states`, and the ARN of the first.
async fn two_executions(states: Value, input: Value, events: u64) -> (Folder, String) {
    let folder = Folder(tempfile::tempdir().unwrap());
    let rig = folder.open(1000).await;
    rig.engine.create_activity("a", Default::default(), Default::default()).await.unwrap();
    let (machine, mut arns) = (rig.deploy("m", states).await, Vec::new());
    for name in ["victim", "other"] {
        let start = Start { name: Some(name.into()), ..Start::new(&machine, input.clone().into()) };
        let arn = rig.engine.start(start).await.unwrap().arn;
        until(async || rig.engine.describe(&arn).await.unwrap().event_count >= events).await;
        arns.push(arn);
    }
    rig.engine.shutdown(Duration::from_secs(60)).await;
    (folder, arns.remove(0))
}

/// Its timer and its token's answer both come up while it is damaged.
fn two_waits() -> Value {
    let branch = |name: &str, mut state: Value| {
        state["End"] = true.into();
        json!({"StartAt": name, "States": {name: state}})
    };
    let activity = "arn:aws:states:us-east-1:123456789012:activity:a";
    json!({"Type": "Parallel", "Branches": [
        branch("Timer", json!({"Type": "Wait", "Seconds": 1})),
        branch("Worker", json!({"Type": "Task", "Resource": activity})),
    ]})
}

async fn until_set_aside(rig: &Rig, arn: &str) {
    until(async || {
        let listed = rig.list(Scope::All).await;
        assert_eq!(listed.len(), 2);
        listed.iter().any(|it| it.arn == arn && it.damage.is_some())
    })
    .await;
    let shown = rig.engine.describe(arn).await.unwrap();
    assert_eq!((shown.summary.status, error(&shown)), (Status::Running, "Dandori.Damaged"));
}

#[tokio::test]
async fn it_keeps_its_signals_across_a_restart_and_goes_on_once_mended() {
    let mend = async |place| {
        let (folder, victim) = two_executions(two_waits(), large(), 6).await;
        let rig = folder.open(1000).await;
        let token = rig.engine.open_tasks(&victim).await.unwrap().remove(0).token.unwrap();
        rig.engine.shutdown(Duration::ZERO).await;
        drop(rig);

        folder.spoil(place, true);
        let rig = folder.open(1000).await;
        rig.engine.complete_task(&token, Ok(json!("answer").into())).await.unwrap();
        until_set_aside(&rig, &victim).await;
        let healthy = rig.deploy("healthy", json!({"Type": "Pass"})).await;
        assert_eq!(output(&rig.wait(&rig.start(&healthy, json!(1)).await).await), 1);
        rig.engine.shutdown(Duration::ZERO).await;
        drop(rig);

        let rig = folder.open(1000).await;
        folder.spoil(place, false);
        let ended = rig.wait(&victim).await;
        assert_eq!((output(&ended), &ended.summary.damage), (&json!([large(), "answer"]), &None));
    };
    futures::future::join_all(PLACES.map(mend)).await;
}

#[tokio::test]
async fn it_can_be_stopped_and_deleted() {
    let stop = async |place| {
        let (folder, victim) = two_executions(two_waits(), large(), 6).await;
        folder.spoil(place, true);
        let rig = folder.open(1000).await;
        rig.engine.stop(&victim, Failure::new("Enough", "")).await.unwrap();
        assert_eq!(error(&rig.wait(&victim).await), "Enough");
        assert!(rig.engine.redrive(&victim, None).await.is_err());
        rig.engine.stop_and_delete_machine(&rig.engine.arn("stateMachine", "m")).await.unwrap();
        assert!(rig.list(Scope::All).await.is_empty());
    };
    futures::future::join_all(PLACES.map(stop)).await;
}

#[tokio::test]
async fn a_changed_output_is_never_returned() {
    let (folder, victim) = two_executions(json!({"Type": "Pass"}), large(), 4).await;
    folder.execute(&format!("UPDATE payloads SET body = '\"changed\"' WHERE execution = {VICTIM}"));
    let rig = folder.open(0).await;
    assert_eq!(code(rig.engine.describe(&victim).await), "DamagedRecord");
    assert_eq!(code(rig.engine.history(&victim, HistoryQuery::default()).await), "DamagedRecord");
    assert_eq!(rig.list(Scope::All).await.len(), 2);
}

#[tokio::test]
async fn a_map_run_and_its_children_wait_for_its_records() {
    let mend = async |column| {
        let wait = json!({"Type": "Wait", "Seconds": 1});
        let states = map(3, "STANDARD", wait, json!({"MaxConcurrency": 2}));
        let (folder, victim) = two_executions(states, json!({}), 4).await;
        folder.spoil(("map_runs", column, "execution"), true);
        let rig = folder.open(0).await;
        until_set_aside(&rig, &victim).await;
        folder.spoil(("map_runs", column, "execution"), false);
        assert_eq!(output(&rig.wait(&victim).await), &json!([0, 1, 2]));
    };
    futures::future::join_all(["progress", "plan"].map(mend)).await;
}

#[tokio::test]
async fn an_unreadable_map_run_does_not_keep_expired_executions_from_going() {
    let states = map(3, "STANDARD", json!({"Type": "Pass"}), json!({}));
    let (folder, victim) = two_executions(states, json!({}), 8).await;
    folder.execute(&format!("UPDATE map_runs SET status = 99 WHERE execution = {VICTIM}"));
    let options = Options { standard_retention: Duration::ZERO, ..Options::default() };
    let rig = Rig::open(folder.store().await, Outside::new(0, 0), options);
    until(async || rig.list(Scope::All).await.is_empty()).await;
    assert!(rig.engine.describe(&victim).await.is_err());
}

#[tokio::test]
async fn a_map_runs_damaged_child_does_not_keep_its_deleted_machine_running() {
    let states = map(1, "STANDARD", json!({"Type": "Wait", "Seconds": 2}), json!({}));
    let (folder, victim) = two_executions(states, json!({}), 4).await;
    let rig = folder.open(0).await;
    let run = Scope::MapRun(rig.engine.map_runs(&victim).await.unwrap().remove(0).arn);
    until(async || rig.list(run.clone()).await.len() == 1).await;
    rig.engine.shutdown(Duration::ZERO).await;
    drop(rig);

    let children = "SELECT number FROM executions WHERE run <> 0";
    folder.execute(&format!("UPDATE frames SET record = x'00' WHERE execution IN ({children})"));
    let rig = folder.open(0).await;
    until(async || rig.list(run.clone()).await[0].damage.is_some()).await;
    rig.engine.delete_machine(&rig.engine.arn("stateMachine", "m")).await.unwrap();
    let has_ended = |execution: ExecutionDetail| execution.summary.status != Status::Running;
    until(async || rig.engine.describe(&victim).await.ok().is_none_or(has_ended)).await;
}

#[tokio::test]
async fn mail_that_cannot_be_read_is_kept() {
    let (folder, victim) = two_executions(json!({"Type": "Wait", "Seconds": 1}), json!(1), 2).await;
    folder.execute("INSERT INTO inbox VALUES (1, 0, x'09010203')");
    let rig = folder.open(0).await;
    assert_eq!(output(&rig.wait(&victim).await), 1);
    folder.execute("DELETE FROM inbox WHERE position = 1");
}

#[tokio::test]
async fn a_definition_that_would_now_be_refused_still_runs() {
    let (folder, victim) = two_executions(json!({"Type": "Wait", "Seconds": 1}), json!(1), 2).await;
    let unreachable = r#"\"States\":{\"Unreachable\":{\"Type\":\"Succeed\"},"#;
    folder.execute(&format!(
        r#"UPDATE documents SET checksum = 0, body = replace(body, '\"States\":{{', '{unreachable}') WHERE kind = 'revision/1'"#
    ));
    let rig = folder.open(0).await;
    let stored = rig.engine.machine(&rig.engine.arn("stateMachine", "m")).await.unwrap();
    assert!(rig.engine.deploy("again", &stored.revision.definition, false).await.is_err());
    assert_eq!(output(&rig.wait(&victim).await), 1);
}
