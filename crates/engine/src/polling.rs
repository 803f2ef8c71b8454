//! A worker's long poll for an activity task.

use std::time::Duration;

use dandori_store::Partitions;
use tokio::time::Instant;

use crate::handle::POLL_INTERVAL;
use crate::message::{Answer, Command, Order, Poller, Request};
use crate::stored::attempt_of;
use crate::{ActivityTask, Code, Engine, Error, Result, names};

/// A worker that looks on other nodes picks among this many tasks, so that workers spread out.
const CANDIDATES: usize = 16;

impl Engine {
    /// Takes a task of an activity, waiting at most `wait` for one.
    pub async fn poll_activity(
        &self,
        activity: &str,
        worker: Option<String>,
        wait: Duration,
    ) -> Result<Option<ActivityTask>> {
        self.scope().check(activity)?;
        self.require_activity(activity).await?;
        let shared = self.shared();
        let deadline = Instant::now() + wait;
        while !shared.draining.is_cancelled() {
            let soon = deadline.min(Instant::now() + POLL_INTERVAL);
            let until = if shared.store.is_shared() { soon } else { deadline };
            let mut answer = self.poll_here(activity, &worker, until).await?;
            if matches!(answer, Answer::Stale) {
                answer = self.poll_elsewhere(activity, &worker).await?;
            }
            if let Answer::Task { token, input } = answer {
                return Ok(Some(ActivityTask { token, input }));
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(None)
    }

    async fn require_activity(&self, activity: &str) -> Result<()> {
        let shared = self.shared();
        if shared.context.programs.known_activity(activity) == Some(true) {
            return Ok(());
        }
        let (context, arn) = (shared.context.clone(), activity.to_owned());
        let exists = shared.read(move |db| {
            context.programs.refresh(db)?;
            context.programs.activity_exists(db, &arn)
        });
        let message = || format!("Activity Does Not Exist: '{activity}'");
        exists
            .await?
            .then_some(())
            .ok_or_else(|| Error::refused(Code::ActivityDoesNotExist, message()))
    }

    async fn poll_here(
        &self,
        activity: &str,
        worker: &Option<String>,
        until: Instant,
    ) -> Result<Answer> {
        let (shared, id) = (self.shared(), rand::random());
        let mut answer = std::pin::pin!(shared.ask(|responder| Command::Poll {
            activity: activity.to_owned(),
            poller: Poller { id, worker: worker.clone(), scope: self.scope().clone(), responder },
        }));
        let early = tokio::select! {
            biased;
            answer = &mut answer => Some(answer),
            () = tokio::time::sleep_until(until) => None,
            () = shared.draining.cancelled() => None,
        };
        let answer = match early {
            Some(answer) => answer,
            None => {
                // Just walking away could lose a task that is being handed over.
                shared.tell(Command::Withdraw { activity: activity.to_owned(), poller: id });
                answer.await
            }
        };
        // An engine that stops first drops the poll, which is no fault to the worker.
        answer.or_else(|fault| shared.draining.is_cancelled().then_some(Answer::Stale).ok_or(fault))
    }

    /// Asks for one of the oldest tasks in other nodes' partitions.
    async fn poll_elsewhere(&self, activity: &str, worker: &Option<String>) -> Result<Answer> {
        let shared = self.shared();
        let others = shared.lease.lock().partitions.others();
        if others == Partitions::default() || !shared.store.is_shared() {
            return Ok(Answer::Stale);
        }
        let (activity, scope) = (activity.to_owned(), self.scope().clone());
        let candidates = shared.read(move |db| {
            let mut queues = db.queues(&activity)?;
            queues.retain(|queue| {
                let (pool, share) = names::queue_parts(queue);
                pool == activity && scope.has_machine(share)
            });
            // Queues are tried in a random order, and some hold only this node's tasks.
            while !queues.is_empty() {
                let queue = queues.swap_remove(rand::random_range(0..queues.len()));
                let found = db.queued_attempts(others, &queue, None, CANDIDATES)?;
                if !found.is_empty() {
                    return Ok(Some(found[rand::random_range(0..found.len())]));
                }
            }
            Ok(None)
        });
        let Some(task) = candidates.await? else { return Ok(Answer::Stale) };
        let order = Order::Take { attempt: attempt_of(task.attempt), worker: worker.clone() };
        shared.request(Request::Execution(task.execution, order)).await
    }
}
