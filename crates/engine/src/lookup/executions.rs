//! Reads executions into memory, or finds out why one cannot be.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dandori_asl::ResourceKind;
use dandori_interpreter::{Attempt, Execution, Frame, FrameId, MapPlan, Timestamp};
use dandori_store::{
    AttemptRow, ExecutionId, FrameRow, Group, Listing, MapRunRow, Session, Status, WholeExecution,
};

use crate::context::Context;
use crate::error::unless_fault;
use crate::node::{Live, Run, nesting};
use crate::stored::{Entry, OpenAttempt, Payloads, attempt_of};
use crate::{Error, Result};

/// A lookup stops once it has read this much of large payloads.
const PAYLOAD_BYTES: usize = 8 << 20;
/// It fetches about this many of them in a round trip.
const PAYLOADS_AT_ONCE: usize = 32;

pub(crate) enum Loaded {
    /// With its Map Runs. A redrive may need even one that succeeded, if a stop overtook its result.
    Whole(Box<Live>, Vec<Run>),
    Damaged(Box<Remains>),
    Missing,
    /// The lookup was full before it came to this one.
    Skipped,
}

/// Enough of a damaged execution to end it.
pub(crate) struct Remains {
    /// Its `row.damage` is what the store has noted, if anything.
    pub entry: Entry,
    pub cause: String,
    pub attempts: Vec<AttemptRow>,
    pub timer: Option<Timestamp>,
    pub map_runs: Vec<MapRunRow>,
    /// The running executions that only it would stop.
    pub children: Vec<ExecutionId>,
}

pub(crate) fn load(
    db: &mut Session,
    context: &Context,
    ids: &[ExecutionId],
) -> Result<Vec<(ExecutionId, Loaded)>> {
    if context.is_shared {
        context.programs.refresh(db)?;
    }
    let (mut loaded, mut stored) = (Vec::with_capacity(ids.len()), Vec::new());
    for (&id, whole) in ids.iter().zip(db.whole_executions(ids)?) {
        match whole {
            Some(whole) => stored.push(whole),
            None => loaded.push((id, Loaded::Missing)),
        }
    }
    let mut payloads = Payloads::default();
    let mut rest = &stored[..];
    while !rest.is_empty() && payloads.bytes() < PAYLOAD_BYTES {
        let group = rest.split_off(..group_size(rest)).unwrap_or_default();
        payloads.fetch(db, group.iter().flat_map(records))?;
        for whole in group {
            loaded.push((whole.row.id, load_one(db, context, whole, &mut payloads)?));
        }
    }
    loaded.extend(rest.iter().map(|whole| (whole.row.id, Loaded::Skipped)));
    Ok(loaded)
}

fn records(whole: &WholeExecution) -> impl Iterator<Item = (ExecutionId, &[u8])> {
    let frames = whole.frames.iter().map(|(_, record)| record);
    let attempts = whole.attempts.iter().map(|attempt| &attempt.record);
    let parts = frames.chain(attempts).map(|record| (whole.row.id, record.as_slice()));
    Entry::records(&whole.row).into_iter().chain(parts)
}

/// How many of these executions have their payloads fetched together: at least one.
fn group_size(executions: &[WholeExecution]) -> usize {
    let mut count = 0;
    for (index, whole) in executions.iter().enumerate() {
        count += records(whole).map(|(_, record)| Payloads::count_in(record)).sum::<usize>();
        if count >= PAYLOADS_AT_ONCE {
            return index + 1;
        }
    }
    executions.len()
}

fn load_one(
    db: &mut Session,
    context: &Context,
    whole: &WholeExecution,
    payloads: &mut Payloads,
) -> Result<Loaded> {
    let restoring = AssertUnwindSafe(|| restore(db, context, whole, payloads));
    let restored = catch_unwind(restoring).unwrap_or_else(|_| Err(Error::damaged("it is invalid")));
    match unless_fault(restored)? {
        Ok(loaded) => Ok(loaded),
        Err(damage) => Ok(Loaded::Damaged(remains(db, context, whole, payloads, &damage)?.into())),
    }
}

fn restore(
    db: &mut Session,
    context: &Context,
    whole: &WholeExecution,
    payloads: &mut Payloads,
) -> Result<Loaded> {
    let id = whole.row.id;
    if let Some(cause) = &whole.damage {
        return Err(Error::damaged(cause));
    }
    let (origin, _) = payloads.decode(id, &whole.row.origin)?;
    let (ending, unknown_ending) = payloads.decode(id, &whole.row.ending)?;
    let entry = Entry { ending, unknown_ending, ..Entry::new(whole.row.clone(), origin) };
    let edits = context.programs.edits();
    let program = context.programs.of(db, &entry.origin)?;
    let missing_activities = context.programs.missing_activities(db, &program)?;

    let mut live = Box::new(Live::new(entry, program, missing_activities, edits));
    live.has_row = true;
    live.timer = whole.timer.map(|due| Timestamp(due.0));
    restore_frames(db, &mut live, &whole.frames, payloads)?;
    for row in &whole.attempts {
        let (outgoing, unknown) = payloads.decode(id, &row.record)?;
        let AttemptRow { stage, holder, ticket, .. } = *row;
        let queue = row.queue.clone();
        let open = OpenAttempt { outgoing, unknown, stage, holder, ticket, queue, child: None };
        live.attempts.insert(attempt_of(row.attempt), open);
    }
    link_children(db, context, &mut live)?;

    let mut runs = Vec::new();
    for row in &whole.map_runs {
        if row.status == Status::Running {
            let plan = db.map_run_plan(row.id)?.unwrap_or_default();
            payloads.read::<MapPlan>(db, id, &plan)?;
            runs.push(Run::stored(row)?);
        } else {
            // Only a redrive needs this one, and says so if it is lost.
            runs.extend(Run::stored(row).ok());
        }
    }
    live.known = payloads.known_of(id);
    live.weigh();
    Ok(Loaded::Whole(live, runs))
}

fn restore_frames(
    db: &mut Session,
    live: &mut Live,
    rows: &[FrameRow],
    payloads: &mut Payloads,
) -> Result<()> {
    let id = live.id();
    live.has_frames = !rows.is_empty();
    if rows.is_empty() {
        // With no frames it would begin again, and repeat what its history says that it did.
        let has_lost_them = live.entry.is_running() && db.last_event(id, u64::MAX)? > 0;
        return if has_lost_them { Err(Error::damaged("its frames are missing")) } else { Ok(()) };
    }
    let frames = decode_frames(live, rows, payloads)?;
    let (definition, identity) =
        (live.program.definition.clone(), live.execution.identity().clone());
    live.execution = Execution::restore(definition, identity, frames).map_err(Error::damaged)?;
    while let Some(parent) = live.execution.lacks_outputs() {
        let rows = db.finished_frames(id, parent)?;
        payloads.fetch(db, rows.iter().map(|(_, record)| (id, record.as_slice())))?;
        let finished = decode_frames(live, &rows, payloads)?;
        live.execution.recall(parent, finished).map_err(Error::damaged)?;
    }
    Ok(())
}

fn decode_frames(
    live: &mut Live,
    rows: &[FrameRow],
    payloads: &Payloads,
) -> Result<Vec<(FrameId, Frame)>> {
    let mut frames = Vec::with_capacity(rows.len());
    for (frame_id, record) in rows {
        let (frame, unknown) = payloads.decode(live.id(), record)?;
        if !unknown.is_empty() {
            live.unknown_in_frames.insert(*frame_id, unknown);
        }
        frames.push((*frame_id, frame));
    }
    Ok(frames)
}

/// Finds the execution that each attempt waits for.
fn link_children(db: &mut Session, context: &Context, live: &mut Live) -> Result<()> {
    let awaits = |kind: &ResourceKind| nesting(kind).is_some_and(|it| it.awaits_end());
    if live.attempts.values().any(|open| awaits(&open.outgoing.call.resource.kind)) {
        for (attempt, child) in awaited_children(db, context, live.id())? {
            live.attempts.entry(attempt).and_modify(|open| open.child = Some(child));
        }
    }
    Ok(())
}

fn awaited_children(
    db: &mut Session,
    context: &Context,
    parent: ExecutionId,
) -> Result<BTreeMap<Attempt, ExecutionId>> {
    let (groups, mut children) = ([Group::Parent(parent)], BTreeMap::new());
    for row in db.list_executions(&Listing::oldest(&groups, &[Status::Running], usize::MAX))? {
        let child = Entry::skim(row, &context.options);
        if let Some(parent) = child.origin.parent.as_ref().filter(|it| it.nesting.awaits_end()) {
            children.insert(parent.attempt, child.id());
        }
    }
    Ok(children)
}

fn remains(
    db: &mut Session,
    context: &Context,
    whole: &WholeExecution,
    payloads: &Payloads,
    damage: &Error,
) -> Result<Remains> {
    let mut entry = Entry::decode(whole.row.clone(), payloads, &context.options);
    entry.row.damage.clone_from(&whole.row.damage);
    let mut children = Vec::from_iter(awaited_children(db, context, entry.id())?.into_values());
    for run in whole.map_runs.iter().filter(|run| Run::stored(run).is_err()) {
        children.extend(db.children(run.id, Status::Running, None, usize::MAX)?);
    }
    Ok(Remains {
        entry,
        cause: damage.to_string(),
        attempts: whole.attempts.clone(),
        timer: whole.timer.map(|due| Timestamp(due.0)),
        map_runs: whole.map_runs.clone(),
        children,
    })
}
