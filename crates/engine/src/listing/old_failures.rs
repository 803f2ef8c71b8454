//! Gives a state and an error to the unsuccessful executions that schemas 1 and 2 stored without
//! them. That takes their histories, so it is done after the migration, a little at a time.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use dandori_interpreter::{Detail, Event, FrameId, Outcome};
use dandori_store::{Changes, ExecutionId, Session};
use foldhash::HashMap;

use crate::error::unless_fault;
use crate::handle::Owner;
use crate::runtime::Shared;
use crate::stored::{Entry, record};
use crate::{Engine, Result};

/// How many executions one transaction labels, and how many bursts are read at a time.
const PAGE: usize = 256;
/// How often it looks again, since a node of schema 2 may still be closing executions.
const INTERVAL: Duration = Duration::from_secs(60);

pub(crate) async fn label_old_failures(owner: Weak<Owner>) {
    while let Some(shared) = Engine::of(&owner).map(|engine| engine.shared().clone()) {
        if shared.draining.is_cancelled() {
            return;
        }
        let began = Instant::now();
        let pause = match tokio::task::spawn_blocking(move || label_page(&shared)).await {
            // This leaves the store to others for half of the time.
            Ok(Ok(PAGE)) => began.elapsed(),
            Ok(Err(error)) => {
                tracing::warn!(%error, "cannot group earlier failures yet");
                INTERVAL
            }
            _ => INTERVAL,
        };
        tokio::time::sleep(pause).await;
    }
}

/// Returns how many it labelled.
fn label_page(shared: &Shared) -> Result<usize> {
    let (mut db, mut changes) = (shared.store.read()?, Changes::default());
    let rows = db.unexplained_failures(PAGE)?;
    let count = rows.len();
    for row in rows {
        let mut entry = Entry::skim(row, &shared.context.options);
        // A damaged history names no state.
        let state = unless_fault(ended_in(&mut db, entry.id()))?.unwrap_or_default();
        entry.row.ended_in = state.map(|state| state.to_string());
        entry.label_failure();
        changes.explain_failure(entry.row);
    }
    drop(db);
    if count > 0 {
        shared.store.write()?.commit_changes(changes, None)?;
    }
    Ok(count)
}

fn ended_in(db: &mut Session, execution: ExecutionId) -> Result<Option<Arc<str>>> {
    let mut trail = Trail::default();
    loop {
        let bursts = db.history_after(execution, trail.last_event, PAGE)?;
        for burst in &bursts {
            record::skim::<Vec<Event>>(burst)?.into_iter().for_each(|event| trail.follow(event));
        }
        if bursts.len() < PAGE {
            return Ok(trail.ended_in);
        }
    }
}

/// What a history has shown so far.
#[derive(Default)]
struct Trail {
    last_event: u64,
    /// The state under way in each branch or iteration, after the event that entered it.
    open: HashMap<FrameId, (u64, Arc<str>)>,
    /// The state to blame for a failure whose last event points back to this one.
    blame: HashMap<u64, Arc<str>>,
    ended_in: Option<Arc<str>>,
}

impl Trail {
    fn follow(&mut self, Event { id, previous_id, frame, detail, .. }: Event) {
        self.last_event = id;
        let earlier = self.blame.get(&previous_id).cloned();
        let mut inherited = None;
        match detail {
            Detail::StateEntered { name, .. } => drop(self.open.insert(frame, (id, name))),
            // An aborted state stays, since a redrive takes it up without entering it again.
            Detail::StateExited { .. } => drop(self.open.remove(&frame)),
            Detail::ParallelFailed | Detail::MapFailed => inherited = earlier,
            Detail::ExecutionEnded(outcome) => {
                let failed_in = earlier.filter(|_| matches!(outcome, Outcome::Failed(_)));
                let latest = self.open.values().max().map(|(_, state)| state.clone());
                self.ended_in = failed_in.or(latest);
            }
            _ => {}
        }
        let own = self.open.get(&frame).map(|(_, state)| state.clone());
        self.blame.extend(inherited.or(own).map(|state| (id, state)));
    }
}
