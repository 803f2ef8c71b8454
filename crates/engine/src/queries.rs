//! Questions about executions and Map Runs, answered from the store without troubling the writer.

use std::sync::Arc;

use dandori_asl::{Pattern, ResourceKind};
use dandori_interpreter::{Attempt, MapPlan};
use dandori_store::{MapRunRow, Session, Stage};

use crate::error::no_resource;
use crate::stored::{Entry, Log, Outgoing, Progress, attempt_key, record};
use crate::{
    Counts, Engine, ExecutionDetail, History, HistoryQuery, MapRunDetail, OpenTask, Options,
    Result, Status, TaskLog, history,
};

/// A page of a history ends with the event that takes its payloads past this.
const PAGE_BYTES: usize = 16 << 20;

impl Engine {
    /// One lookup in a local file is quicker than handing it to another thread.
    async fn look_up<T: Send + 'static>(
        &self,
        arn: &str,
        work: fn(&mut Session, &str, &Options) -> Result<T>,
    ) -> Result<T> {
        self.scope().check(arn)?;
        let store = &self.shared().store;
        if !store.is_shared()
            && let Some(mut db) = store.try_read()
        {
            return work(&mut db, arn, self.options());
        }
        let (arn, context) = (arn.to_owned(), self.shared().context.clone());
        self.shared().read(move |db| work(db, &arn, &context.options)).await
    }

    /// Reads more about the execution with this ARN.
    pub(crate) async fn about<T: Send + 'static>(
        &self,
        arn: &str,
        work: impl FnOnce(&mut Session, Entry) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.scope().check(arn)?;
        let (arn, context) = (arn.to_owned(), self.shared().context.clone());
        let find = move |db: &mut Session| Entry::find(db, &arn, &context.options);
        self.shared().read(move |db| find(db).and_then(|entry| work(db, entry))).await
    }

    pub(crate) async fn find(&self, arn: &str) -> Result<Arc<Entry>> {
        self.scope().check(arn)?;
        match self.shared().recent.get(arn) {
            Some(entry) => Ok(entry),
            None => self.look_up(arn, Entry::find).await.map(Arc::new),
        }
    }

    pub(crate) async fn find_map_run(&self, arn: &str) -> Result<MapRunRow> {
        self.look_up(arn, |db, arn, _| find_map_run(db, arn)).await
    }

    /// An execution of either type, or a Map Run's child.
    pub async fn describe(&self, arn: &str) -> Result<ExecutionDetail> {
        let mut detail = self.outcome(arn).await?;
        if detail.summary.status == Status::Running {
            let count = |db: &mut Session, entry: Entry| Ok(db.last_event(entry.id(), u64::MAX)?);
            detail.event_count = self.about(arn, count).await?;
        }
        Ok(detail)
    }

    /// The same for polling: quicker, because a running execution's `event_count` is not kept up.
    pub async fn outcome(&self, arn: &str) -> Result<ExecutionDetail> {
        self.find(arn).await?.detail(self.now(), self.options())
    }

    /// Part of an execution's history. Events share their payloads, so they take little room until
    /// they are written out.
    pub async fn history(&self, arn: &str, query: HistoryQuery) -> Result<History> {
        self.about(arn, move |db, entry| history::read(db, &entry, &query, None)).await
    }

    /// The same, to be written out: it also ends early once its payloads add up to some megabytes.
    pub async fn history_page(&self, arn: &str, query: HistoryQuery) -> Result<History> {
        self.about(arn, move |db, entry| history::read(db, &entry, &query, Some(PAGE_BYTES))).await
    }

    /// The attempts of an execution that are not over.
    pub async fn open_tasks(&self, arn: &str) -> Result<Vec<OpenTask>> {
        let tokens = self.shared().context.tokens;
        self.about(arn, move |db, entry| {
            let describe = |row: dandori_store::AttemptRow| {
                let Outgoing { call, .. } = record::skim(&row.record)?;
                let takes_token = call.resource.pattern() == Pattern::WaitForTaskToken
                    || matches!(call.resource.kind, ResourceKind::Activity { .. });
                let token = takes_token.then(|| tokens.issue(row.execution, call.attempt));
                let resource = call.resource.arn.to_string();
                Ok(OpenTask { attempt: call.attempt, state: call.state, resource, token })
            };
            let rows = db.attempts_of(entry.id())?.into_iter();
            rows.filter(|row| row.stage != Stage::Cancelling).map(describe).collect()
        })
        .await
    }

    /// What was printed during one attempt, if anything.
    pub async fn task_log(&self, arn: &str, attempt: Attempt) -> Result<Option<TaskLog>> {
        let read =
            move |db: &mut Session, entry: Entry| Ok(db.log(entry.id(), attempt_key(attempt))?);
        let Some(record) = self.about(arn, read).await? else { return Ok(None) };
        let Log { mut text, job, .. } = record::skim(&record)?;
        if let Some(job) = &job {
            text = self.latest_log(job, text).await;
        }
        Ok(Some(TaskLog { text, job: job.map(|job| *job) }))
    }

    /// A Map Run and its progress.
    pub async fn map_run(&self, arn: &str) -> Result<MapRunDetail> {
        self.look_up(arn, |db, arn, options| {
            let run = find_map_run(db, arn)?;
            let parent = db.execution(run.execution)?.ok_or_else(|| no_resource(arn))?;
            describe_map_run(db, run, &Entry::skim(parent, options))
        })
        .await
    }

    /// An execution's Map Runs, oldest first.
    pub async fn map_runs(&self, execution_arn: &str) -> Result<Vec<MapRunDetail>> {
        self.about(execution_arn, |db, parent| {
            db.map_runs_of(parent.id())?
                .into_iter()
                .map(|run| describe_map_run(db, run, &parent))
                .collect()
        })
        .await
    }
}

pub(crate) fn find_map_run(db: &mut Session, arn: &str) -> Result<MapRunRow> {
    db.map_run_named(arn)?.ok_or_else(|| no_resource(arn))
}

pub(crate) fn describe_map_run(
    db: &mut Session,
    run: MapRunRow,
    parent: &Entry,
) -> Result<MapRunDetail> {
    let plan: MapPlan = record::skim(&db.map_run_plan(run.id)?.unwrap_or_default())?;
    let progress: Progress = record::skim(&run.progress)?;
    let pending = progress.total.unwrap_or(0).saturating_sub(progress.cursor.taken);
    // Batches that go by size are not known until they are made; those so far are the best guide.
    let so_far = progress.cursor.taken.checked_div(progress.children.total());
    let batch = plan.batcher.as_ref().map_or(Some(1), |batcher| so_far.or(batcher.max_items));
    Ok(MapRunDetail {
        arn: run.arn,
        execution_arn: parent.arn(),
        machine_arn: crate::names::labelled(&parent.origin.machine_arn, &plan.label),
        state: plan.state,
        status: run.status,
        started: progress.started,
        stopped: progress.stopped,
        settings: progress.settings,
        items: Counts { pending, ..progress.items },
        executions: Counts {
            pending: pending.div_ceil(batch.unwrap_or(pending).max(1)),
            ..progress.children
        },
        read_all: progress.total.is_some(),
        can_redrive_failures: progress.failures_not_redrivable(run.status).is_none(),
        redrive_count: progress.redrive_count,
        redriven: progress.redriven,
    })
}
