//! Waiting for an execution's result, with the server holding each request until then.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::bail;
use dandori_server::rest::views::{Execution, Patience, Start, Wait};

use super::{POLL, Session, text};
use crate::Verdict;
use crate::context::printable;

/// The start's own wait is short, so that the ARN of a longer execution is shown soon.
const FIRST_WAIT: Duration = Duration::from_secs(2);
/// Proxies tend to close a connection that is silent for a minute.
const LATER_WAIT: Duration = Duration::from_secs(25);

/// How long a command waits in all.
pub(super) struct Deadline {
    began: Instant,
    timeout: Duration,
}

impl Deadline {
    pub(super) fn after(timeout: Option<Duration>) -> Self {
        Self { began: Instant::now(), timeout: timeout.unwrap_or(Duration::MAX) }
    }

    fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.began.elapsed())
    }

    fn patience(&self, most: Duration) -> Option<Patience> {
        Some(Patience(self.left().min(most)))
    }
}

impl Session<'_> {
    pub(super) async fn start_and_wait(
        &self,
        path: &[&str],
        start: Start,
        deadline: &Deadline,
    ) -> anyhow::Result<Verdict> {
        let start = Start { wait: deadline.patience(FIRST_WAIT), ..start };
        let execution: Execution = self.client.post(path, &start).await?;
        writeln!(io::stderr(), "{}", printable(&execution.summary.arn))?;
        if execution.summary.is_running() {
            return self.wait(&execution.summary.arn, deadline).await;
        }
        self.report_end(&execution)
    }

    pub(super) async fn wait(&self, arn: &str, deadline: &Deadline) -> anyhow::Result<Verdict> {
        loop {
            let query = Wait { wait: deadline.patience(LATER_WAIT) };
            let execution: Execution = self.client.get(&["executions", arn], &query).await?;
            if !execution.summary.is_running() {
                return self.report_end(&execution);
            }
            if deadline.left().is_zero() {
                let (timeout, arn) = (humantime::format_duration(deadline.timeout), printable(arn));
                bail!(
                    "the execution is still running after {timeout}: \
                     go on waiting with `dandori executions wait {arn}`"
                );
            }
            // A server that is stopping answers at once.
            tokio::time::sleep(POLL.min(deadline.left())).await;
        }
    }

    pub(super) fn report_end(&self, ended: &Execution) -> anyhow::Result<Verdict> {
        self.context.print(ended, text::outcome)?;
        Ok((ended.summary.status == "SUCCEEDED").into())
    }
}
