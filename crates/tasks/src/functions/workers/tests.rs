use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::functions::{Function, Host, Origin};

fn function(config: Value) -> Arc<Function> {
    let scratch = std::env::temp_dir().join("dandori-tests");
    let host = Host { scratch, takes_workers: true, ..Host::default() };
    let config = serde_json::from_value(config).unwrap();
    Arc::new(Function::new("f", &config, Path::new("."), &host).unwrap())
}

/// Joins a worker with one slot, whose function is a shell script.
fn join(
    server: &Function,
    script: &str,
    stopping: CancellationToken,
) -> JoinHandle<std::io::Result<()>> {
    let (near, far) = tokio::io::duplex(1024);
    let newcomer = Newcomer { name: "w".to_owned(), slots: 1, on_change: Box::new(|| ()) };
    tokio::spawn(server.crew.admit(newcomer, near));
    let own = function(json!({"runtime": "command", "command": ["sh", "-c", script]}));
    tokio::spawn(async move { serve_calls(&own, far, &stopping).await })
}

#[tokio::test]
async fn a_worker_that_leaves_answers_the_call_in_hand_and_takes_no_other() {
    let (server, stopping) = (function(json!({"only_on_workers": true})), CancellationToken::new());
    let worker = join(&server, "echo working >&2; cat", stopping.clone());
    let slot = server.reserve().await;
    stopping.cancel();
    assert!(server.reserve_unless_deserted().await.is_none());
    assert_eq!(server.slots(), 1);

    let event = json!("x".repeat(100_000)).to_string();
    let invoked = slot.invoke(event.clone(), Origin::default()).await.unwrap();
    assert_eq!((invoked.result.unwrap().text(), &*invoked.log), (&*event, "working\n"));
    worker.await.unwrap().unwrap();
    assert_eq!(server.slots(), 0);
}

#[tokio::test]
async fn a_worker_that_is_lost_takes_only_its_own_call_with_it() {
    let server = function(json!({"only_on_workers": true}));
    let doomed = join(&server, "sleep 300", CancellationToken::new());
    let first = server.reserve().await;
    let _other = join(&server, "cat", CancellationToken::new());
    let second = server.reserve().await;
    doomed.abort();

    let lost = first.invoke("1".to_owned(), Origin::default()).await.err().unwrap();
    assert_eq!(lost.error.unwrap(), "Lambda.SdkClientException");
    let invoked = second.invoke("2".to_owned(), Origin::default()).await.unwrap();
    assert_eq!((invoked.result.unwrap().text(), server.slots()), ("2", 1));
}
