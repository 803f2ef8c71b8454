//! Sees one attempt through: waits for its slot, has "sent" committed, and reports its result.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use dandori_asl::{Failure, Pattern, Payload};
use dandori_interpreter::Timestamp;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Input, Shared};
use crate::error::internal_failure;
use crate::message::{Answer, Order, Report, Request, Ticket};
use crate::node::pattern;
use crate::{Error, Gate, Reply, Task};

/// How long a report waits before it is offered again to a store that failed.
const RETRY: Duration = Duration::from_millis(100);

pub(super) struct Driver<'a> {
    pub shared: &'a Shared,
    pub execution: i64,
    pub ticket: Ticket,
    pub task: &'a Task,
}

impl Driver<'_> {
    pub(super) async fn run(&self, submitted: Option<Payload>, abandoned: &CancellationToken) {
        let submitted = match submitted {
            None => abandoned.run_until_cancelled(self.call(abandoned)).await.flatten(),
            known => known,
        };
        let Some(submitted) = submitted else { return };
        let result =
            survive(self.shared.tasks.follow(self.task, &submitted, abandoned.clone())).await;
        if !abandoned.is_cancelled() {
            self.report(Report::Completed(result), String::new()).await;
        }
    }

    /// Makes the call, and returns its response if that names a job to follow.
    async fn call(&self, abandoned: &CancellationToken) -> Option<Payload> {
        let (request, mut at_gate) = oneshot::channel();
        let log = Arc::new(Mutex::new(String::new()));
        let gate = Gate { request: Some(request), log: log.clone() };
        let mut call = std::pin::pin!(survive(self.shared.tasks.call(self.task, gate)));
        // Held until the result is stored, which a shutdown waits for.
        let mut _sent = None;
        let reply = tokio::select! {
            biased;
            reply = &mut call => reply,
            Ok(permit) = &mut at_gate => {
                _sent = Some(self.shared.sent_calls.token());
                if self.shared.draining.is_cancelled() || !self.report(Report::Sending, String::new()).await {
                    return None;
                }
                permit.send(()).ok()?;
                metrics::counter!("dandori_calls_sent_total").increment(1);
                call.await
            }
        };
        let is_job = matches!(pattern(&self.task.call), Pattern::Sync | Pattern::SyncJson);
        let (report, job) = match reply {
            Ok(Reply::Returned(response)) => {
                (Report::Returned(Ok(response.clone())), is_job.then_some(response))
            }
            Ok(Reply::Completed(result)) => (Report::Mocked(result), None),
            Ok(Reply::Delayed(delay, result)) => {
                let milliseconds = delay.as_millis().try_into().unwrap_or(i64::MAX);
                let until = Timestamp(self.shared.clock.now().0.saturating_add(milliseconds));
                let (wake, woken) = oneshot::channel();
                self.shared.inputs.send(Input::Sleep(until, self.ticket, wake)).ok()?;
                woken.await.ok()?;
                (Report::Mocked(result), None)
            }
            Err(failure) => (Report::Returned(Err(failure)), None),
        };
        let log = std::mem::take(&mut *log.lock());
        if !self.report(report, log).await && job.is_some() {
            // Nobody waits for the job any more, so following it means cancelling it.
            abandoned.cancel();
        }
        job
    }

    /// Has a report committed, however long that takes. Returns whether the attempt was still open.
    async fn report(&self, report: Report, log: String) -> bool {
        let order =
            Order::Report { attempt: self.task.call.attempt, ticket: self.ticket, report, log };
        loop {
            // Boxed, or every queued call would take its room.
            let request = Request::Execution(self.execution, order.clone());
            match Box::pin(self.shared.request(request)).await {
                Err(Error::Fault(_)) => tokio::time::sleep(RETRY).await,
                answer => return matches!(answer, Ok(Answer::Done(_))),
            }
        }
    }
}

/// Turns a panic in work done for one state into that state's failure.
pub(super) async fn survive<T>(
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(internal_failure()))
}
