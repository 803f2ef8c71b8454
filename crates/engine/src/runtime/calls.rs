//! Sees one attempt through: makes its call, follows its job, and has each result stored.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use async_trait::async_trait;
use dandori_asl::{Failure, Pattern, Payload};
use dandori_interpreter::{Attempt, Timestamp};
use dandori_store::{ExecutionId, NodeId, Ticket};
use futures::FutureExt;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Input, Shared};
use crate::error::internal_failure;
use crate::message::{Answer, CallWork, Command, Order, Report, Request};
use crate::{CallLog, Error, JobStatus, Journal, Reply};

/// How long a report waits before it is offered again to a store that failed.
const RETRY: Duration = Duration::from_millis(100);

/// How long an abandoned call that submits a job may go on. Only its response can name the job.
const SUBMISSION_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Driver<'a> {
    pub shared: &'a Shared,
    pub ticket: Ticket,
    pub call: &'a CallWork,
    pub cancelled: CancellationToken,
}

impl Driver<'_> {
    /// `sent` is held until the call's result is stored, which a shutdown waits for.
    pub(super) async fn run(&self, sent: Option<TaskTrackerToken>) {
        let CallWork { task, submitted, is_abandoned, .. } = self.call;
        if *is_abandoned {
            self.cancelled.cancel();
        }
        let job = match submitted {
            None => self.make_call().await,
            known => known.clone(),
        };
        drop(sent);
        if let Some(job) = job {
            self.shared.tell(Command::SlotFreed(self.ticket));
            let following =
                self.shared.context.tasks.follow(task, &job, self, self.cancelled.clone());
            let result = survive(following).await;
            if !self.cancelled.is_cancelled() {
                self.report(Report::Completed(result), String::new()).await;
            }
        }
        if self.starts_job() && self.cancelled.is_cancelled() {
            self.report(Report::Cancelled, String::new()).await;
        }
    }

    fn starts_job(&self) -> bool {
        matches!(self.call.task.call.resource.pattern(), Pattern::Sync | Pattern::SyncJson)
    }

    /// Makes the call, and returns its response if that names a job to follow.
    async fn make_call(&self) -> Option<Payload> {
        let log = CallLog::default();
        let given_up = async {
            self.cancelled.cancelled().await;
            if self.starts_job() {
                tokio::time::sleep(SUBMISSION_PATIENCE).await;
            }
        };
        if self.cancelled.is_cancelled() {
            return None;
        }
        metrics::counter!("dandori_calls_sent_total").increment(1);
        let reply = tokio::select! {
            biased;
            () = given_up => None,
            reply = survive(self.shared.context.tasks.call(&self.call.task, &log)) => Some(reply),
        };
        let Some(reply) = reply else {
            // What a function printed before it was given up on shows where it hung.
            let log = log.0.into_inner();
            if !log.is_empty() {
                self.report(Report::Cancelled, log).await;
            }
            return None;
        };
        let (report, job) = match reply {
            Ok(Reply::Returned(response)) => {
                (Report::Returned(Ok(response.clone())), self.starts_job().then_some(response))
            }
            Ok(Reply::Accepted { response, event }) => (Report::Accepted { response, event }, None),
            Ok(Reply::Completed(result)) => (Report::Mocked(result), None),
            Ok(Reply::Delayed(delay, result)) => {
                self.sleep(delay).await?;
                (Report::Mocked(result), None)
            }
            Ok(Reply::Requeue) => {
                let (attempt, ticket) = (self.call.task.call.attempt, self.ticket);
                let order = Order::Adopt { attempt, ticket, never_left: true };
                insist(self.shared, self.call.execution, order).await;
                return None;
            }
            Err(failure) => (Report::Returned(Err(failure)), None),
        };
        if !self.report(report, log.0.into_inner()).await && job.is_some() {
            // Nobody waits for the job any more, so following it means cancelling it.
            self.cancelled.cancel();
        }
        job
    }

    /// Waits by the engine's clock, unless the attempt is abandoned.
    async fn sleep(&self, delay: Duration) -> Option<()> {
        let milliseconds = delay.as_millis().try_into().unwrap_or(i64::MAX);
        let until = Timestamp(self.shared.clock.now().0.saturating_add(milliseconds));
        let (wake, woken) = oneshot::channel();
        self.shared.inputs.send(Input::Sleep(until, self.ticket, wake)).ok()?;
        woken.await.ok()
    }

    /// Has a report committed, however long that takes. Returns whether the attempt was still open.
    async fn report(&self, report: Report, log: String) -> bool {
        let (attempt, ticket) = (self.call.task.call.attempt, self.ticket);
        let order = Order::Report { attempt, ticket, report, log };
        matches!(insist(self.shared, self.call.execution, order).await, Some(Answer::Done(_)))
    }
}

/// Asks the node that owns an execution for one of its queued calls, which may be gone by now.
pub(super) async fn claim(
    shared: &Shared,
    execution: ExecutionId,
    attempt: Attempt,
    (holder, ticket): (NodeId, Ticket),
) -> Option<CallWork> {
    match insist(shared, execution, Order::Claim { attempt, ticket, holder }).await? {
        Answer::Claimed(task) => {
            Some(CallWork { execution, task: *task, submitted: None, is_abandoned: false })
        }
        _ => None,
    }
}

/// Gives an order until it is committed or refused, however long that takes.
async fn insist(shared: &Shared, execution: ExecutionId, order: Order) -> Option<Answer> {
    loop {
        match shared.request(Request::Execution(execution, order.clone())).await {
            Err(Error::Fault(_)) => tokio::time::sleep(RETRY).await,
            answer => return answer.ok(),
        }
    }
}

#[async_trait]
impl Journal for Driver<'_> {
    async fn keep(&self, submitted: Payload, job: JobStatus, log: String) -> bool {
        self.report(Report::Progress { submitted, job: Box::new(job) }, log).await
    }
}

/// Turns a panic in work done for one state into that state's failure.
pub(super) async fn survive<T>(
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(internal_failure()))
}
