//! A caller's wait for the end of an execution.

use std::time::Duration;

use crate::handle::POLL_INTERVAL;
use crate::message::{Command, Order, Request};
use crate::{Engine, ExecutionDetail, Result};

/// How often a caller looks in a shared store, in case another node has lost its watch.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Engine {
    /// Describes an execution once it has closed.
    pub async fn wait(&self, arn: &str) -> Result<ExecutionDetail> {
        let shared = self.shared();
        loop {
            let entry = self.find(arn).await?;
            if !entry.is_running() {
                return entry.detail(self.now(), self.options());
            }
            let watch = Request::Execution(entry.id(), Order::Watch);
            // Its input may be large, and the wait long.
            drop(entry);
            let answer = tokio::select! {
                biased;
                answer = shared.ask(|responder| Command::Request(watch, responder)) => answer,
                () = self.recheck_while_running(arn), if shared.store.is_shared() => continue,
            };
            // A node drops its watches when a commit fails or partitions move.
            if let Err(fault) = answer {
                let pause = tokio::time::sleep(POLL_INTERVAL);
                shared.stopped.run_until_cancelled(pause).await.ok_or(fault)?;
            }
        }
    }

    /// The same, but after `patience`, or when the engine begins to stop, it is described as it is.
    pub async fn wait_at_most(&self, arn: &str, patience: Duration) -> Result<ExecutionDetail> {
        if !patience.is_zero() {
            tokio::select! {
                biased;
                ended = self.wait(arn) => return ended,
                () = tokio::time::sleep(patience) => {}
                () = self.shared().draining.cancelled() => {}
            }
        }
        self.describe(arn).await
    }

    async fn recheck_while_running(&self, arn: &str) {
        loop {
            tokio::time::sleep(RECHECK_INTERVAL).await;
            if self.find(arn).await.is_ok_and(|entry| !entry.is_running()) {
                return;
            }
        }
    }
}
