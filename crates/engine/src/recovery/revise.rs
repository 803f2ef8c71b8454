//! Checks that closed executions fit their machine's current definition, before any is changed.
//!
//! A closed execution's frames stand still, so they are read here, away from the node. The node
//! only confirms that no redrive came in between.

use dandori_asl::{Definition, ExecutionType, Kind, MapMode};
use dandori_interpreter::{MapPlan, Revised};
use dandori_store::{ExecutionId, MapRunRow, Session};
use foldhash::HashMap;

use crate::context::Context;
use crate::error::unless_fault;
use crate::lookup::{self, Loaded};
use crate::message::{NextRevision, Order};
use crate::node::Live;
use crate::programs::Target;
use crate::queries::find_map_run;
use crate::stored::{Entry, HISTORY_FULL, Progress, record};
use crate::{Code, Error, Result, Status, names};

/// How many of a Map Run's children are in memory at a time.
const CHILDREN: usize = 128;

/// For each execution, the order that redrives it under the current definition, or why none can.
pub(crate) fn orders(
    db: &mut Session,
    context: &Context,
    executions: &[ExecutionId],
    client_token: Option<&str>,
) -> Result<Vec<Result<Order>>> {
    let mut orders = Vec::with_capacity(executions.len());
    for live in load(db, context, executions)? {
        let revision = unless_fault(live.and_then(|live| next_revision(db, context, &live)))?;
        let client_token = client_token.map(str::to_owned);
        orders.push(revision.map(|revision| match revision {
            Some(revision) => Order::Revise { client_token, revision },
            None => Order::Redrive { client_token },
        }));
    }
    Ok(orders)
}

/// The current definition's key, if the failures that a Map Run tolerated fit it. A run that has
/// none to run again gets `None`, and the node says why.
pub(crate) fn revision_for_run(
    db: &mut Session,
    context: &Context,
    run: &MapRunRow,
) -> Result<Option<String>> {
    if record::skim::<Progress>(&run.progress)?.failures_not_redrivable(run.status).is_some() {
        return Ok(None);
    }
    context.programs.refresh(db)?;
    // Only the execution at the top knows the alias that it all began with.
    let mut owner = run.execution;
    let top = loop {
        let row = db.execution(owner)?.ok_or_else(gone)?;
        let entry = Entry::skim(row, &context.options);
        match &entry.origin.child_of {
            Some(child_of) => owner = find_map_run(db, &child_of.run_arn)?.execution,
            None => break entry,
        }
    };
    let Target { route, program } = current(db, context, &top)?;
    check_run(db, context, run, &program.definition)?;
    Ok(Some(route.revision))
}

/// `None` if it already has the current definition.
fn next_revision(db: &mut Session, context: &Context, live: &Live) -> Result<Option<NextRevision>> {
    let Target { route, program } = current(db, context, &live.entry)?;
    let (from, to) = (live.entry.origin.revision.clone(), route.revision);
    if from == to {
        return Ok(None);
    }
    live.execution.fits(&program.definition).map_err(misfit)?;
    let mut dropped_runs = Vec::new();
    for arn in live.execution.halted_runs() {
        let run = find_map_run(db, arn)?;
        // With no child yet, nothing is lost by a new run, which reads the source that is named now.
        let has_children = record::skim::<Progress>(&run.progress)?.children.total() > 0;
        if has_children || run.status == Status::Running {
            check_run(db, context, &run, &program.definition)?;
        } else {
            dropped_runs.push(run.arn);
        }
    }
    dropped_runs.sort();
    Ok(Some(NextRevision {
        revised: Box::new(Revised { from, to, dropped_runs }),
        version: route.version_arn.as_deref().map(|arn| names::machine_name(arn).to_owned()),
        redrives: live.entry.row.redrives,
    }))
}

/// What was started through an alias must not run a definition that the alias does not, so it gets
/// the version that takes most of the alias's starts.
fn current(db: &mut Session, context: &Context, entry: &Entry) -> Result<Target> {
    let arn = entry.summary().alias_arn.unwrap_or_else(|| entry.origin.machine_arn.clone());
    let targets = context.programs.targets(db, &arn)?;
    let main = targets.iter().max_by_key(|target| target.route.weight);
    let Target { route, program } =
        main.ok_or_else(|| Error::damaged("an alias has no version"))?;
    Ok(Target { route: route.clone(), program: program.clone() })
}

/// Checks a Map Run's state, and each child that would go on from where it ended.
fn check_run(
    db: &mut Session,
    context: &Context,
    run: &MapRunRow,
    definition: &Definition,
) -> Result<()> {
    if run.status == Status::Running {
        let message = "a Map Run is still stopping its children: try again in a moment";
        return Err(Error::refused(Code::ExecutionNotRedrivable, message));
    }
    let plan: MapPlan = record::skim(&db.map_run_plan(run.id)?.unwrap_or_default())?;
    let kind = if plan.express { ExecutionType::Express } else { ExecutionType::Standard };
    let is_alike = definition.find(&plan.state).is_some_and(
        |state| matches!(&state.kind, Kind::Map(map) if map.mode == MapMode::Distributed(kind)),
    );
    if !is_alike {
        let state = plan.state;
        return Err(misfit(format!(
            "the state '{state}' is no longer a Distributed Map of {kind:?} children"
        )));
    }
    // An Express child starts again from its input, so any definition fits it.
    if plan.express {
        return Ok(());
    }
    for status in Status::UNSUCCESSFUL.into_iter().chain([Status::PendingRedrive]) {
        let mut children = db.children(run.id, status, None, CHILDREN)?;
        while let Some(&last) = children.last() {
            // A damaged child will fail again under any definition, and holds up no other.
            for child in load(db, context, &children)?.into_iter().flatten() {
                check_child(db, context, &child, definition)?;
            }
            children = db.children(run.id, status, Some(last), CHILDREN)?;
        }
    }
    Ok(())
}

fn check_child(
    db: &mut Session,
    context: &Context,
    child: &Live,
    definition: &Definition,
) -> Result<()> {
    if child.entry.ending.events >= context.options.limits.history_events - 1 {
        return Err(Error::not_redrivable(HISTORY_FULL));
    }
    child.execution.fits(definition).map_err(misfit)?;
    for arn in child.execution.halted_runs() {
        let run = find_map_run(db, arn)?;
        check_run(db, context, &run, definition)?;
    }
    Ok(())
}

/// Each of these executions, in the same order.
fn load(
    db: &mut Session,
    context: &Context,
    executions: &[ExecutionId],
) -> Result<Vec<Result<Box<Live>>>> {
    let (mut found, mut wanted) = (HashMap::default(), executions.to_vec());
    while !wanted.is_empty() {
        for (id, loaded) in lookup::load(db, context, &std::mem::take(&mut wanted))? {
            match loaded {
                Loaded::Whole(live, _) => drop(found.insert(id, Ok(live))),
                Loaded::Damaged(remains) => {
                    found.insert(id, Err(Error::refused(Code::DamagedRecord, remains.cause)));
                }
                Loaded::Skipped => wanted.push(id),
                Loaded::Missing => {}
            }
        }
    }
    Ok(executions.iter().map(|id| found.remove(id).unwrap_or_else(|| Err(gone()))).collect())
}

fn misfit(change: String) -> Error {
    let message = format!("it cannot go on under the current definition, where {change}");
    Error::refused(Code::ExecutionNotRedrivable, message)
}

fn gone() -> Error {
    Error::refused(Code::ExecutionDoesNotExist, "the execution has been deleted")
}
