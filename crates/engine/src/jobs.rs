//! Jobs on the queues that this server runs itself: what is kept of them, and what is told.
//!
//! Whoever follows a job stores its status beside the attempt's log. So any node can list all
//! running jobs without asking a scheduler.

use dandori_store::{ExecutionId, LogRow, Session};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::AccessScope;
use crate::job_status::{JobPhase, JobStatus, QueueSummary};
use crate::stored::{Entry, Log, Parent, attempt_of, record};
use crate::{Code, Engine, Error, Options, Result, names};

const DEFAULT_LIMIT: usize = 100;
/// How many of an execution's latest logs are searched for jobs: more than AWS allows it attempts.
const SEARCHED_LOGS: usize = 10_000;
/// How many running jobs' logs are read at once.
const LOG_READERS: usize = 8;

/// Which jobs to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct JobQuery {
    /// An execution's ARN: list its jobs, ended ones too, in place of all that are not over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<String>,
    /// Only the jobs of this queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// Add the end of each job's log.
    pub logs: bool,
    /// At most this many jobs: 100 by default, and 1,000 at most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

impl JobQuery {
    pub const MAX_LIMIT: usize = 1000;
}

/// The queues, and jobs on them.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Jobs {
    pub queues: Vec<QueueSummary>,
    /// Running jobs first, and then the oldest. An execution's are newest first.
    pub jobs: Vec<JobSummary>,
    /// How many there are, which may be more than are listed.
    pub total: usize,
}

/// A job, and the Task state that submitted it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobSummary {
    pub execution_arn: String,
    /// `None` if the state did not wait for the job.
    pub state: Option<String>,
    /// Numbers the branch or iteration of the execution that the state was in.
    pub branch: u32,
    #[serde(flatten)]
    pub job: JobStatus,
    /// The end of its log, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

impl Engine {
    /// The queues, and the jobs that `query` asks for.
    pub async fn jobs(&self, query: JobQuery) -> Result<Jobs> {
        let context = self.shared().context.clone();
        let mut queues = context.tasks.queues();
        if let Some(name) = &query.queue
            && !queues.iter().any(|queue| queue.name == *name)
        {
            let message = format!("there is no queue named '{name}'");
            return Err(Error::refused(Code::ResourceNotFound, message));
        }
        if query.limit.is_some_and(|limit| !(1..=JobQuery::MAX_LIMIT).contains(&limit)) {
            let message = format!("the limit is from 1 to {}", JobQuery::MAX_LIMIT);
            return Err(Error::refused(Code::ValidationException, message));
        }

        let (scope, options) = (self.scope().clone(), context.options.clone());
        let mut found = self.shared().read(move |db| open_jobs(db, &scope, &options)).await?;
        for queue in &mut queues {
            for Found { job, .. } in found.iter().filter(|it| it.job.queue == queue.name) {
                let is_running = job.status == JobPhase::Running;
                *if is_running { &mut queue.running } else { &mut queue.waiting } += 1;
            }
        }
        if let Some(arn) = &query.execution {
            found = self.about(arn, move |db, entry| jobs_of(db, entry.id(), found)).await?;
        }
        found.retain(|it| query.queue.as_ref().is_none_or(|queue| it.job.queue == *queue));
        let total = found.len();
        found.truncate(query.limit.unwrap_or(DEFAULT_LIMIT));

        let summarize = move |db: &mut Session| summarize(db, found, query.logs, &context.options);
        let mut jobs = self.shared().read(summarize).await?;
        if query.logs {
            let read = |summary| self.with_latest_log(summary);
            jobs = stream::iter(jobs).map(read).buffered(LOG_READERS).collect().await;
        }
        Ok(Jobs { queues, jobs, total })
    }

    async fn with_latest_log(&self, summary: JobSummary) -> JobSummary {
        let log = self.latest_log(&summary.job, summary.log.unwrap_or_default()).await;
        JobSummary { log: Some(log), ..summary }
    }

    /// A log is stored when its job ends. Until then only its queue has it.
    pub(crate) async fn latest_log(&self, job: &JobStatus, stored: String) -> String {
        if job.status.is_over() { stored } else { self.shared().context.tasks.job_log(job).await }
    }
}

/// A job whose execution has yet to be looked up, which is done only for those that are listed.
struct Found {
    execution: ExecutionId,
    branch: u32,
    state: String,
    job: JobStatus,
    log: String,
    /// The attempt that submitted it, if that does not wait for it.
    detached_from: Option<Parent>,
}

impl Found {
    /// `None` for a function's log. A damaged one must not hide everyone else's jobs.
    fn read(row: &LogRow) -> Option<Self> {
        let Log { state, text: log, job, .. } = record::skim(&row.record).ok()?;
        let (execution, branch) = (row.execution, attempt_of(row.attempt).frame);
        Some(Self { execution, branch, state, job: *job?, log, detached_from: None })
    }
}

fn open_jobs(db: &mut Session, scope: &AccessScope, options: &Options) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for row in db.logs_of_held_attempts()?.iter().filter(|row| scope.has_machine(&row.machine)) {
        let Some(mut found) = Found::read(row).filter(|it| !it.job.status.is_over()) else {
            continue;
        };
        if row.machine.ends_with(names::DETACHED) {
            let entry = db.execution(row.execution)?.map(|row| Entry::skim(row, options));
            found.detached_from = entry.and_then(|entry| entry.origin.parent);
        }
        all.push(found);
    }
    all.sort_by_key(|it| (it.job.status != JobPhase::Running, it.job.created, it.execution));
    Ok(all)
}

/// Those of `open` that an execution does not wait for, and all that it has waited for.
fn jobs_of(db: &mut Session, execution: ExecutionId, mut open: Vec<Found>) -> Result<Vec<Found>> {
    open.retain(|it| it.detached_from.as_ref().is_some_and(|from| from.execution == execution));
    open.extend(db.latest_logs(execution, SEARCHED_LOGS)?.iter().filter_map(Found::read));
    Ok(open)
}

fn summarize(
    db: &mut Session,
    found: Vec<Found>,
    with_logs: bool,
    options: &Options,
) -> Result<Vec<JobSummary>> {
    let mut summaries = Vec::with_capacity(found.len());
    for Found { execution, branch, state, job, log, detached_from } in found {
        let (execution_arn, state, branch) = match detached_from {
            Some(parent) => (parent.arn, None, parent.attempt.frame),
            None => {
                let Some(row) = db.execution(execution)? else { continue };
                (Entry::skim(row, options).arn(), Some(state), branch)
            }
        };
        let log = with_logs.then_some(log);
        summaries.push(JobSummary { execution_arn, state, branch, job, log });
    }
    Ok(summaries)
}
