//! Deleting a machine, which may have running executions and millions of closed ones.
//!
//! As on AWS, the machine is `DELETING` until each running execution has failed at its next
//! transition. Its closed executions then lose their names a page at a time, and the last page goes
//! together with the machine. A marker document lets any node go on after a crash.

use std::time::{Duration, Instant};

use dandori_asl::Failure;
use dandori_interpreter::Signal;
use dandori_store::{ExecutionId, Group, Listing, Partitions, Session};

use super::{Machine, MachineArn, Qualifier, kind, labelled, paging};
use crate::error::unless_fault;
use crate::message::Order;
use crate::{Documents, Engine, ExecutionQuery, Result, Scope, Status, names};

/// How many executions one transaction forgets.
const PAGE: usize = 1000;

/// How long a request to delete works on a large machine before it leaves the rest for later.
const PATIENCE: Duration = Duration::from_secs(2);

/// What is left to do for a machine.
#[derive(PartialEq, Eq)]
pub(crate) enum Remaining {
    Nothing,
    RunningExecutions,
    MorePages,
}

impl Engine {
    /// Deletes a machine with its versions, aliases and executions, or begins to.
    pub async fn delete_machine(&self, arn: &str) -> Result<()> {
        if let Some(Qualifier::Label(_)) = MachineArn::parse(arn)?.qualifier {
            return Err(labelled());
        }
        let key = arn.to_owned();
        if !self.edit(move |documents| mark(documents, &key)).await? {
            return Ok(());
        }
        // The rest goes on even if the caller hangs up.
        let (engine, arn) = (self.acting_for_itself(), arn.to_owned());
        let rest = tokio::spawn(async move { engine.finish_deleting(&arn).await });
        tokio::time::timeout(PATIENCE, rest).await.unwrap_or(Ok(Ok(())))?
    }

    /// The same with no wait for transitions, so that the name is free once this returns.
    pub async fn stop_and_delete_machine(&self, arn: &str) -> Result<()> {
        let key = arn.to_owned();
        self.edit(move |documents| mark(documents, &key)).await?;
        while self.stop_running(arn).await? {}
        self.finish_deleting(arn).await
    }

    /// The machines that are being deleted and have no execution running.
    pub(crate) async fn deletions_to_finish(&self) -> Result<Vec<String>> {
        let mut finished = Vec::new();
        for arn in self.view(machines_being_deleted).await? {
            if !self.stop_damaged_executions(&arn).await? {
                finished.push(arn);
            }
        }
        Ok(finished)
    }

    /// Deletes all that can be deleted of a marked machine now.
    pub(crate) async fn finish_deleting(&self, arn: &str) -> Result<()> {
        if self.stop_damaged_executions(arn).await? {
            return Ok(());
        }
        loop {
            let (arn, began) = (arn.to_owned(), Instant::now());
            let remaining = self.edit(move |documents| delete_page(documents, &arn)).await?;
            if remaining != Remaining::MorePages || self.shared().draining.is_cancelled() {
                return Ok(());
            }
            // This leaves the store to other machines for half of the time.
            tokio::time::sleep(began.elapsed()).await;
        }
    }

    /// These have no next transition to fail at, and nor has the parent of a Map Run's damaged
    /// child. Returns whether any execution is still running.
    async fn stop_damaged_executions(&self, arn: &str) -> Result<bool> {
        let (arn, name) = (arn.to_owned(), names::machine_name(arn).to_owned());
        let failure = deleted(&name);
        for execution in self.shared().read(move |db| damaged_executions(db, &name)).await? {
            self.order(execution, Order::Signal(Signal::Stop(failure.clone()))).await?;
        }
        let left = self.view(move |documents| remaining(documents, &arn)).await?;
        Ok(left == Remaining::RunningExecutions)
    }

    /// Stops a page of running executions, and returns whether there are more.
    async fn stop_running(&self, arn: &str) -> Result<bool> {
        let (scope, status) = (Scope::Machine(arn.to_owned()), Some(Status::Running));
        let running =
            self.executions(ExecutionQuery { scope, status, ..Default::default() }).await?;
        let failure = deleted(names::machine_name(arn));
        let stops = running.items.iter().map(|it| self.stop(&it.arn, failure.clone()));
        for stopped in futures::future::join_all(stops).await {
            // A refusal only says that the execution has gone.
            let _refusal = unless_fault(stopped)?;
        }
        Ok(running.next.is_some())
    }
}

/// A machine's executions that are set aside, its Map Runs' children included.
fn damaged_executions(db: &mut Session, machine_name: &str) -> Result<Vec<ExecutionId>> {
    let mut found = Vec::new();
    for id in db.damaged_executions(Partitions::ALL)? {
        let row = db.execution(id)?;
        if row.is_some_and(|row| names::without_label(&row.machine) == machine_name) {
            found.push(id);
        }
    }
    Ok(found)
}

/// What the executions of a deleted machine fail with.
pub(crate) fn deleted(machine_name: &str) -> Failure {
    Failure::new("States.Runtime", format!("State machine {machine_name} has been deleted"))
}

pub(crate) fn machines_being_deleted(documents: &mut Documents<'_>) -> Result<Vec<String>> {
    documents.keys(kind::DELETION, "")
}

/// Returns whether there is such a machine. One whose document is damaged can be deleted too.
pub(crate) fn mark(documents: &mut Documents<'_>, arn: &str) -> Result<bool> {
    documents.scope.check(arn)?;
    match unless_fault(documents.get::<Machine>(kind::MACHINE, arn))? {
        Ok(None) => return Ok(false),
        Ok(Some(mut machine)) => {
            machine.deleting = true;
            documents.put(kind::MACHINE, arn, &machine)?;
        }
        Err(_damaged) => {}
    }
    documents.put(kind::DELETION, arn, &())?;
    Ok(true)
}

pub(crate) fn delete_page(documents: &mut Documents<'_>, arn: &str) -> Result<Remaining> {
    // Another node may have finished, and a new machine may have the name.
    if documents.get::<()>(kind::DELETION, arn)?.is_none() {
        return Ok(Remaining::Nothing);
    }
    let remaining = remaining(documents, arn)?;
    match remaining {
        Remaining::Nothing => purge(documents, arn)?,
        Remaining::MorePages => documents.forget_executions(arn, PAGE)?,
        Remaining::RunningExecutions => {}
    }
    Ok(remaining)
}

fn remaining(documents: &mut Documents<'_>, arn: &str) -> Result<Remaining> {
    let name = names::machine_name(arn);
    let groups = [Group::Machine(name)];
    if !documents.db.list_executions(&Listing::oldest(&groups, &[Status::Running], 1))?.is_empty() {
        return Ok(Remaining::RunningExecutions);
    }
    let has_more = documents.db.has_more_executions(name, PAGE)?;
    Ok(if has_more { Remaining::MorePages } else { Remaining::Nothing })
}

/// Whether so little is left of a deleted machine that a new one may take its name at once.
pub(super) fn is_gone(documents: &mut Documents<'_>, machine: &Machine) -> Result<bool> {
    Ok(machine.deleting && remaining(documents, &machine.arn)? == Remaining::Nothing)
}

/// Removes the little that is left of a machine that is gone.
pub(super) fn purge(documents: &mut Documents<'_>, arn: &str) -> Result<()> {
    for kind in [kind::ALIAS, kind::VERSION] {
        for key in documents.keys(kind, &paging::within(arn))? {
            documents.delete(kind, &key)?;
        }
    }
    documents.forget_executions(arn, PAGE)?;
    documents.delete(kind::DELETION, arn)?;
    documents.delete(kind::MACHINE, arn)
}
