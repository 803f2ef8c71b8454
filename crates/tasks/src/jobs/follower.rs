//! Sees one job through: submits it, watches it, makes its retries, and cancels it if need be.
//!
//! The record is committed before each step that the scheduler would notice. So a follower that
//! takes over after a crash knows of every submission, and is unsure of one at most.

use std::sync::Arc;
use std::time::Instant;

use chrono::Utc;
use dandori_asl::Payload;
use dandori_engine::{JobPhase, JobStatus, Journal};
use futures::future::{OptionFuture, join_all};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::description;
use super::job::Job;
use super::outcome::Cause;
use super::queue::{Handover, Queue};
use super::record::{Record, Submission};
use super::runners::{COMMAND_PATIENCE, Sighting, SubmissionName};

/// Why following ended.
pub(super) enum Parting {
    Succeeded(Value),
    Failed(Value),
    Cancelled,
    /// Another node follows the job now.
    Replaced,
}

pub(super) struct Follower<'a> {
    job: Job,
    queue: Arc<Queue>,
    journal: &'a dyn Journal,
    record: Record,
    /// The record as it was last committed, and when.
    kept: Option<Record>,
    last_change: Instant,
    /// The task that hands over `record.sending`, and what tells it to give up.
    handover: Option<AbortOnDropHandle<Handover>>,
    withdrawn: CancellationToken,
    /// Whether a command that an earlier process began may still be handing it over.
    is_in_doubt: bool,
    /// Submissions that are over, to be released once that is committed.
    over: Vec<SubmissionName>,
}

impl<'a> Follower<'a> {
    pub fn new(job: Job, queue: Arc<Queue>, record: Record, journal: &'a dyn Journal) -> Self {
        Self {
            is_in_doubt: record.sending.is_some(),
            job,
            queue,
            journal,
            record,
            kept: None,
            last_change: Instant::now(),
            handover: None,
            withdrawn: CancellationToken::new(),
            over: Vec::new(),
        }
    }

    pub async fn run(mut self, abandoned: &CancellationToken) -> Parting {
        while !abandoned.is_cancelled() {
            self.record.choose_next(|first| self.queue.runner.widest(first));
            if !self.commit().await && !abandoned.is_cancelled() {
                return Parting::Replaced;
            }
            for name in std::mem::take(&mut self.over) {
                self.queue.release(&name).await;
            }
            match self.record.phase() {
                JobPhase::Succeeded => return Parting::Succeeded(self.describe()),
                JobPhase::Failed => return Parting::Failed(self.describe()),
                _ => self.await_news(abandoned).await,
            }
        }
        self.cancel().await;
        Parting::Cancelled
    }

    fn describe(&self) -> Value {
        description::describe(&self.job, &self.record, &*self.queue.runner)
    }

    /// Returns false if the job is no longer this follower's.
    async fn commit(&mut self) -> bool {
        if self.kept.as_ref() == Some(&self.record) {
            return true;
        }
        (self.kept, self.last_change) = (Some(self.record.clone()), Instant::now());
        let status = description::status(&self.job, &self.record);
        let log = if status.status.is_over() { self.read_log().await } else { String::new() };
        self.keep(status, log).await
    }

    async fn keep(&self, status: JobStatus, log: String) -> bool {
        if status.status.is_over() {
            let JobStatus { id: job, name, queue, reason, .. } = &status;
            log.lines().for_each(|line| tracing::info!(job, "{line}"));
            tracing::info!(job, name, queue, reason, "a job is {}", status.status.as_str());
        }
        self.journal.keep(Payload::from(json!(self.record)), status, log).await
    }

    async fn read_log(&self) -> String {
        match self.record.telling_log() {
            Some(log) if self.record.started.is_some() => {
                self.queue.log(&log, self.job.definition.as_deref()).await
            }
            _ => String::new(),
        }
    }

    async fn await_news(&mut self, abandoned: &CancellationToken) {
        if let (Some(submission), None) = (self.record.sending, &self.handover)
            && !abandoned.is_cancelled()
        {
            self.handover = Some(self.hand_over(submission));
        }
        let (queue, wanted) = (self.queue.clone(), self.record.wanted());
        let look = (!wanted.is_empty()).then(|| queue.look(wanted, self.last_change.elapsed()));
        tokio::select! {
            Some(handover) = OptionFuture::from(self.handover.as_mut()) => {
                self.handover = None;
                self.take_handover(handover.unwrap_or_else(|it| Handover::Refused(it.to_string()))).await;
            }
            Some(sightings) = OptionFuture::from(look) => self.take_sightings(sightings).await,
            () = abandoned.cancelled() => {}
        }
    }

    fn hand_over(&self, submission: Submission) -> AbortOnDropHandle<Handover> {
        let (queue, withdrawn) = (self.queue.clone(), self.withdrawn.clone());
        let spec = self.job.spec(submission);
        AbortOnDropHandle::new(tokio::spawn(async move {
            match spec {
                Ok(spec) => queue.submit(&spec, &withdrawn).await,
                Err(why) => Handover::Refused(why),
            }
        }))
    }

    async fn take_handover(&mut self, handover: Handover) {
        let was_in_doubt = std::mem::take(&mut self.is_in_doubt);
        match handover {
            Handover::Accepted(scheduler_id) => self.record.accept(scheduler_id),
            Handover::Withdrawn { is_in_doubt } => self.is_in_doubt = was_in_doubt || is_in_doubt,
            Handover::Refused(why) => {
                if let Some(name) = self.record.sending.map(|it| it.name(&self.job.id)) {
                    // The configuration may have changed since an earlier process got it through.
                    if was_in_doubt {
                        self.queue.cancel(&name).await;
                    }
                    let _nothing_to_keep = self.queue.runner.release(&name).await;
                }
                self.record.refuse(&Cause::NotStarted(why).into(), Utc::now());
            }
        }
    }

    async fn take_sightings(&mut self, sightings: Vec<Vec<(u32, Sighting)>>) {
        let could_not_start = |(_, sighting): &(u32, Sighting)| matches!(sighting, Sighting::Ended(it) if matches!(it.cause, Cause::NotStarted(_)));
        let mut stuck = Vec::new();
        for (sent, sightings) in self.record.sent.iter().zip(&sightings) {
            if sightings.iter().all(could_not_start) {
                stuck.push(sent.submission.name(&self.job.id));
            }
        }
        // Kubernetes would go on trying to start them, and might succeed after we have given up.
        for name in stuck {
            self.queue.cancel(&name).await;
        }
        let over = self.record.note(sightings, self.job.retry().as_ref(), Utc::now());
        self.over.extend(over);
    }

    async fn cancel(mut self) {
        self.withdrawn.cancel();
        if let Some(handover) = self.handover.take() {
            self.take_handover(handover.await.unwrap_or(Handover::Withdrawn { is_in_doubt: true }))
                .await;
        }
        // A cancelled pod takes its log with it.
        let log = self.read_log().await;
        let doubted = self.record.sending.filter(|_| self.is_in_doubt);
        let submissions = self.record.sent.iter().map(|sent| sent.submission).chain(doubted);
        let names = Vec::from_iter(submissions.map(|it| it.name(&self.job.id)));
        join_all(names.iter().map(|name| self.queue.cancel(name))).await;

        let mut status = description::status(&self.job, &self.record);
        if !status.status.is_over() {
            (status.status, status.reason) = (JobPhase::Cancelled, None);
            status.stopped = Some(Utc::now());
        }
        self.keep(status, log).await;
        if let Some(doubted) = doubted {
            // By then, a submission that was on its way has arrived or never will.
            tokio::time::sleep(COMMAND_PATIENCE).await;
            self.queue.cancel(&doubted.name(&self.job.id)).await;
        }
    }
}
