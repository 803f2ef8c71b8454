//! The engine as its callers see it, and the requests that change something.

use std::sync::{Arc, Weak};
use std::time::Duration;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Signal, Timestamp};
use dandori_store::{ExecutionId, Group, Kind, Listing, Store};
use tokio::sync::oneshot;

use crate::access::{self, Actor, Note};
use crate::message::{Answer, Command, Launch, Order, Request};
use crate::runtime::{self, Input, Shared};
use crate::{
    Code, Documents, Error, ExecutionDetail, Items, MapRunSettings, Options, Result, Start,
    Started, Status, Tasks,
};

/// How often a node asks the store about what only another node would be told of.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A running engine. Clones are cheap, and the engine stops with the last of them.
#[derive(Clone)]
pub struct Engine {
    pub(crate) owner: Arc<Owner>,
    /// On whose behalf it acts, unless that is the server's own.
    pub(crate) actor: Option<Arc<Actor>>,
}

pub(crate) struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        let _stopped = self.0.inputs.send(Input::Stop(oneshot::channel().0));
    }
}

impl Engine {
    /// Starts an engine on `store` and resumes whatever was running. It needs a Tokio runtime.
    pub fn open(
        store: Store,
        tasks: Arc<dyn Tasks>,
        items: Arc<dyn Items>,
        options: Options,
    ) -> Result<Self> {
        let owner = Arc::new(Owner(runtime::start(store, tasks, items, options)?));
        tokio::spawn(runtime::finish_deletions(Arc::downgrade(&owner)));
        tokio::spawn(access::tend_audit(Arc::downgrade(&owner)));
        tokio::spawn(crate::listing::label_old_failures(Arc::downgrade(&owner)));
        Ok(Self { owner, actor: None })
    }

    /// A handle for background work, unless the engine is gone.
    pub(crate) fn of(owner: &Weak<Owner>) -> Option<Self> {
        owner.upgrade().map(|owner| Self { owner, actor: None })
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.owner.0
    }

    /// What it was opened with.
    pub fn options(&self) -> &Options {
        &self.shared().context.options
    }

    /// The engine's time.
    pub fn now(&self) -> Timestamp {
        self.shared().clock.now()
    }

    /// Whether it can commit, and is not shutting down.
    pub fn is_ready(&self) -> bool {
        self.shared().fault.lock().is_none() && !self.shared().draining.is_cancelled()
    }

    /// Sends no more calls, waits at most `grace` for the results of those that were sent, and
    /// stops. Everything else goes on at the next start, or on another node.
    pub async fn shutdown(&self, grace: Duration) {
        let shared = self.shared();
        shared.draining.cancel();
        let calls_end = async {
            let _failing = shared.ask(Command::Drain).await;
            shared.sent_calls.close();
            shared.sent_calls.wait().await;
        };
        if tokio::time::timeout(grace, calls_end).await.is_err() && !shared.sent_calls.is_empty() {
            tracing::warn!(calls = shared.sent_calls.len(), "stopping with calls in flight");
        }
        let (stop, stopped) = oneshot::channel();
        let _already_stopped = shared.inputs.send(Input::Stop(stop));
        let _dropped_when_done = stopped.await;
    }

    /// Waits until each event call has been tried. A store that does not last would lose the rest.
    pub async fn finish_event_calls(&self) -> Result<()> {
        loop {
            let is_calling = self.shared().read(|db| {
                let calls =
                    Listing::oldest(&[Group::Kind(Kind::EventCall)], &[Status::Running], 1000);
                let ids = Vec::from_iter(db.list_executions(&calls)?.iter().map(|row| row.id));
                Ok(db.footprints(&ids)?.iter().any(|call| call.attempts > 0))
            });
            if !is_calling.await? {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Starts an execution. Once this returns, it cannot be lost.
    pub async fn start(&self, start: Start) -> Result<Started> {
        self.launch(start, false).await
    }

    /// Runs an Express execution to its end, at most once.
    pub async fn start_sync(&self, start: Start) -> Result<ExecutionDetail> {
        self.wait(&self.launch(start, true).await?.arn).await
    }

    /// Starts an execution of either type and waits for its end.
    pub async fn run(&self, start: Start) -> Result<ExecutionDetail> {
        self.wait(&self.start(start).await?.arn).await
    }

    async fn launch(&self, start: Start, synchronous: bool) -> Result<Started> {
        let Start { machine_arn, name, input, trace_header } = start;
        let shared = self.shared();
        self.scope().check(&machine_arn)?;
        let _waiting = shared.throttle.admit(&machine_arn)?;
        let limit = self.options().limits.payload_bytes;
        if input.size() > limit {
            let message = format!(
                "1 validation error detected: Value at 'input' failed to satisfy constraint: Member must have length less than or equal to {limit}"
            );
            return Err(Error::refused(Code::ValidationException, message));
        }
        let launch = Launch { machine_arn, name, input, trace_header, synchronous, parent: None };
        match self.request(Request::Start(Box::new(launch)), "").await? {
            Answer::Started { arn, started } => Ok(Started { arn, started }),
            _ => Err(shared.interruption()),
        }
    }

    /// Aborts an execution, and returns when it closed, which may have been earlier.
    pub async fn stop(&self, arn: &str, failure: Failure) -> Result<Timestamp> {
        let execution = self.find(arn).await?.id();
        if self.order(execution, Order::Signal(Signal::Stop(failure))).await?.is_some() {
            self.log_change(arn);
        }
        Ok(self.find(arn).await?.summary().stopped.unwrap_or_else(|| self.now()))
    }

    /// Makes an unsuccessful execution go on from where it stopped. A repeat with the same
    /// `client_token` gets the first answer.
    pub async fn redrive(&self, arn: &str, client_token: Option<String>) -> Result<Timestamp> {
        let execution = self.find(arn).await?.id();
        let redriven = self.order(execution, Order::Redrive { client_token }).await?;
        redriven.inspect(|_| self.log_change(arn)).ok_or_else(|| Error::no_execution(arn))
    }

    /// Answers a task token.
    pub async fn complete_task(&self, token: &str, result: Result<Payload, Failure>) -> Result<()> {
        let (execution, attempt) = self.shared().context.tokens.verify(token)?;
        self.check_task(execution, attempt).await?;
        self.signal_task(execution, Signal::Completed { attempt, result }).await
    }

    /// Says that the work behind a task token is still going on.
    pub async fn heartbeat(&self, token: &str) -> Result<()> {
        let (execution, attempt) = self.shared().context.tokens.verify(token)?;
        self.check_task(execution, attempt).await?;
        // A heartbeat is not worth an entry in the audit trail.
        self.acting_for_itself().signal_task(execution, Signal::Heartbeat { attempt }).await
    }

    async fn signal_task(&self, execution: ExecutionId, signal: Signal) -> Result<()> {
        let message = "Task Timed Out: 'Provided task does not exist anymore'";
        let over = || Error::refused(Code::TaskTimedOut, message);
        self.order(execution, Order::Signal(signal)).await?.map(drop).ok_or_else(over)
    }

    /// When the order was carried out, unless it came too late.
    pub(crate) async fn order(
        &self,
        execution: ExecutionId,
        order: Order,
    ) -> Result<Option<Timestamp>> {
        let answer = self.request(Request::Execution(execution, order), "").await?;
        Ok(if let Answer::Done(at) = answer { Some(at) } else { None })
    }

    /// Changes the settings of a running Map Run.
    pub async fn update_map_run(&self, arn: &str, settings: MapRunSettings) -> Result<()> {
        let run = self.find_map_run(arn).await?.id;
        self.request(Request::UpdateMapRun(run, settings), arn).await?;
        self.log_change(arn);
        Ok(())
    }

    /// Changes documents atomically, one edit at a time across all nodes. An error undoes the
    /// edit's writes. Once this returns, no start on this node goes by the documents as they were.
    pub async fn edit<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&mut Documents<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared();
        let (value, has_changed) = self
            .edit_outside_registry(move |documents| {
                let value = edit(documents)?;
                if documents.has_changed {
                    documents.db.count_edit()?;
                }
                Ok((value, documents.has_changed))
            })
            .await?;
        if has_changed {
            let context = shared.context.clone();
            shared.read(move |db| context.programs.refresh(db)).await?;
            shared.ask(Command::Barrier).await?;
        }
        Ok(value)
    }

    /// The same for documents that no node remembers.
    pub(crate) async fn edit_outside_registry<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&mut Documents<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (engine, now) = (self.clone(), self.now());
        let editing = tokio::task::spawn_blocking(move || {
            let shared = engine.shared();
            let mut db = shared.store.write()?;
            db.lock_documents()?;
            let mut documents = Documents::new(&mut db, now).within(engine.scope().clone());
            let value = edit(&mut documents)?;
            let (rows, subject) = (std::mem::take(&mut documents.rows), documents.subject.take());
            if let (Some(actor), Some(arn)) = (&engine.actor, &subject) {
                db.append_audit(shared.context.auditor.change(Note::of(actor, arn, ""), now))?;
            }
            shared.recent.around(rows, || Ok(db.commit()?))?;
            subject.inspect(|arn| engine.log_change(arn));
            Ok(value)
        });
        editing.await?
    }

    /// Reads documents.
    pub async fn view<T: Send + 'static>(
        &self,
        view: impl FnOnce(&mut Documents<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (now, scope) = (self.now(), self.scope().clone());
        self.shared().read(move |db| view(&mut Documents::new(db, now).within(scope))).await
    }
}
