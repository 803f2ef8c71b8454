//! Map Runs: turns a stream of items into child executions, a bounded number at a time.
//!
//! The turn that creates children also advances the cursor, and the one that closes a child also
//! counts it, so each item counts once however often the process dies.
//!
//! Every running Map Run of the node is in memory. So is a closed one for as long as its execution
//! is, which means that a copy read from the store never replaces a newer one.

mod children;
mod ending;
mod redrive;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use dandori_interpreter::MapPlan;
use dandori_store::{ExecutionId, MapRunId, MapRunRow, Ticket};
use rand::RngExt;

use super::fair::Share;
use super::scheduler::Ready;
use super::{Live, Node};
use crate::lookup::Lookup;
use crate::message::{Action, Answer, Child, ChildTemplate, Responder, RunPlace};
use crate::stored::record::{self, Record};
use crate::stored::{Progress, Unknown};
use crate::{Code, Error, MapRunSettings, Result, Status};

/// A Map Run in memory.
pub(crate) struct Run {
    id: MapRunId,
    execution: ExecutionId,
    arn: String,
    status: Status,
    progress: Progress,
    unknown: Unknown,
    /// Its plan's record, until that is stored.
    unsaved_plan: Option<Vec<u8>>,
    background: Background,
    /// Known once its reader has spoken. Until then it takes its turns in the empty share.
    template: Option<Arc<ChildTemplate>>,
    share: Share,
    /// Children that have been read and have not started.
    read_ahead: VecDeque<Child>,
    reopening: redrive::Reopening,
    is_scheduled: bool,
    is_held: bool,
}

/// What a Map Run is waiting for, besides its children.
#[derive(Default)]
enum Background {
    #[default]
    Nothing,
    /// With the means to ask for more, while it is paused.
    Reader(Ticket, Option<Responder>),
    Listing(Ticket, Purpose),
    /// The running children have been told to stop.
    Stopping,
    Exporter(Ticket),
}

/// Why a Map Run lists its children.
#[derive(Clone, Copy)]
enum Purpose {
    Stop,
    MarkForRedrive,
    Reopen,
}

impl Run {
    fn new(id: MapRunId, execution: ExecutionId, arn: String, progress: Progress) -> Self {
        Self {
            id,
            execution,
            arn,
            status: Status::Running,
            progress,
            unknown: Unknown::default(),
            unsaved_plan: None,
            background: Background::Nothing,
            template: None,
            share: Share::default(),
            read_ahead: VecDeque::new(),
            reopening: redrive::Reopening::default(),
            is_scheduled: false,
            is_held: false,
        }
    }

    pub(crate) fn stored(row: &MapRunRow) -> Result<Self> {
        let no_payload = |_: &_| Err(Error::damaged("it lacks a payload"));
        let (progress, unknown) = Record::open(&row.progress)?.decode(no_payload)?;
        let run = Self::new(row.id, row.execution, row.arn.clone(), progress);
        Ok(Self { status: row.status, unknown, ..run })
    }

    fn ticket(&self) -> Option<Ticket> {
        match self.background {
            Background::Reader(ticket, _)
            | Background::Listing(ticket, _)
            | Background::Exporter(ticket) => Some(ticket),
            Background::Nothing | Background::Stopping => None,
        }
    }

    fn is_reader_paused(&self) -> bool {
        matches!(self.background, Background::Reader(_, Some(_)))
    }

    /// Ends its background work, and forgets what that had brought.
    fn stop_background(&mut self, actions: &mut Vec<Action>) {
        actions.extend(self.ticket().map(Action::Cancel));
        self.background = Background::Nothing;
        self.read_ahead.clear();
    }
}

#[derive(Default)]
pub(super) struct Runs {
    all: BTreeMap<MapRunId, Run>,
    by_execution: BTreeSet<(ExecutionId, MapRunId)>,
    unsaved: BTreeSet<MapRunId>,
    /// Those that start no child until their share has caught up.
    held: BTreeMap<Share, VecDeque<MapRunId>>,
}

impl Runs {
    pub(super) fn contains(&self, id: MapRunId) -> bool {
        self.all.contains_key(&id)
    }

    pub(super) fn tickets(&self) -> impl Iterator<Item = Ticket> {
        self.all.values().filter_map(Run::ticket)
    }

    pub(super) fn paused_readers(&self) -> usize {
        self.all.values().filter(|run| run.is_reader_paused()).count()
    }

    fn of(&self, execution: ExecutionId) -> Vec<MapRunId> {
        let range = (execution, MapRunId(i64::MIN))..=(execution, MapRunId(i64::MAX));
        self.by_execution.range(range).map(|(_, run)| *run).collect()
    }

    /// The run whose background work has this ticket.
    fn waiting_for(&mut self, id: MapRunId, ticket: Ticket) -> Option<&mut Run> {
        self.all.get_mut(&id).filter(|run| run.ticket() == Some(ticket))
    }
}

impl Node {
    pub(super) fn start_run(&mut self, live: &mut Live, plan: &MapPlan) {
        let settings = MapRunSettings {
            max_concurrency: Some(plan.max_concurrency),
            tolerated_failure_count: plan.tolerated_failure_count,
            tolerated_failure_percentage: plan.tolerated_failure_percentage,
        };
        let (execution, now) = (live.id(), self.turn.now);
        let id = self.ids.map_run(execution, now);
        let mut run =
            Run::new(id, execution, plan.arn.clone(), Progress::new(plan.attempt, now, settings));
        run.unsaved_plan =
            Some(live.known.encode(&mut self.turn.changes, execution, plan, Unknown::NONE));
        self.remember_run(run);
        self.change_run(id);
    }

    pub(super) fn recover_runs(&mut self, rows: &[MapRunRow]) {
        for row in rows {
            self.remember_stored_run(row);
            if !self.memory.runs.contains(row.id) {
                // Loading its execution sets that aside.
                self.tick(row.execution);
            }
        }
    }

    pub(super) fn remember_stored_run(&mut self, row: &MapRunRow) {
        Run::stored(row).into_iter().for_each(|run| self.remember_run(run));
    }

    /// Adds a run, unless it is in memory already.
    pub(super) fn remember_run(&mut self, run: Run) {
        let (id, runs) = (run.id, &mut self.memory.runs);
        if runs.by_execution.insert((run.execution, id)) {
            runs.all.insert(id, run);
            self.schedule_run(id);
        }
    }

    pub(super) fn forget_closed_runs(&mut self) {
        let super::Memory { runs, scheduler, cache, .. } = &mut self.memory;
        runs.all.retain(|id, run| {
            let is_needed = run.status == Status::Running
                || runs.unsaved.contains(id)
                || scheduler.has_mailbox(run.execution)
                || cache.get(run.execution).is_some();
            is_needed || !runs.by_execution.remove(&(run.execution, *id))
        });
    }

    /// Has a running Map Run look for something to do.
    fn schedule_run(&mut self, id: MapRunId) {
        if let Some(run) = self.memory.runs.all.get_mut(&id)
            && run.status == Status::Running
            && !std::mem::replace(&mut run.is_scheduled, true)
        {
            self.memory.scheduler.push(&run.share, Ready::MapRun(id));
        }
    }

    /// The run, to be changed. It is stored with this turn, and looks for something to do.
    fn change_run(&mut self, id: MapRunId) -> Option<&mut Run> {
        self.schedule_run(id);
        let run = self.memory.runs.all.get_mut(&id)?;
        self.memory.runs.unsaved.insert(id);
        Some(run)
    }

    pub(super) fn save_runs(&mut self) {
        let Runs { all, unsaved, .. } = &mut self.memory.runs;
        for id in std::mem::take(unsaved) {
            let Some(run) = all.get_mut(&id) else { continue };
            let progress = record::encode_with(&run.progress, &run.unknown);
            let (execution, arn, status) = (run.execution, run.arn.clone(), run.status);
            let row = MapRunRow { id, execution, arn, status, progress };
            self.turn.changes.put_map_run(row, run.unsaved_plan.take());
        }
    }

    fn place_of(&mut self, id: MapRunId) -> Option<RunPlace> {
        let run = self.memory.runs.all.get(&id)?;
        let (execution, cursor) = (run.execution, run.progress.cursor.clone());
        Some(RunPlace { run: id, execution, cursor, seed: self.ids.rng.random() })
    }

    fn set_background(&mut self, id: MapRunId, background: Background) {
        self.memory.runs.all.entry(id).and_modify(|run| run.background = background);
    }

    fn list_children(&mut self, run: MapRunId, purpose: Purpose, after: Option<ExecutionId>) {
        let (statuses, limit): (&[Status], _) = match purpose {
            // There are no more of these than the run's concurrency.
            Purpose::Stop => (&[Status::Running], usize::MAX),
            Purpose::MarkForRedrive => (&Status::UNSUCCESSFUL, crate::lookup::PAGE),
            Purpose::Reopen => (&[Status::PendingRedrive], crate::lookup::PAGE),
        };
        let ticket = self.look_up(Lookup::Children { run, statuses, after, limit });
        self.set_background(run, Background::Listing(ticket, purpose));
    }

    pub(super) fn take_children(
        &mut self,
        id: MapRunId,
        ticket: Ticket,
        children: Vec<ExecutionId>,
    ) {
        let Some(run) = self.memory.runs.waiting_for(id, ticket) else { return };
        let Background::Listing(_, purpose) = std::mem::take(&mut run.background) else { return };
        match purpose {
            Purpose::Stop => self.stop_children(id, children),
            Purpose::MarkForRedrive => self.mark_for_redrive(id, children),
            Purpose::Reopen => self.queue_for_reopening(id, children),
        }
    }

    pub(super) fn update_run(&mut self, id: MapRunId, update: MapRunSettings) -> Result<Answer> {
        let now = self.turn.now;
        // A closed run is not stored again, since its execution may have been deleted.
        let is_running =
            self.memory.runs.all.get(&id).is_some_and(|it| it.status == Status::Running);
        let Some(run) = is_running.then(|| self.change_run(id)).flatten() else {
            let message = "Cannot update a Map Run that is not running";
            return Err(Error::refused(Code::ValidationException, message));
        };
        let old = run.progress.settings;
        run.progress.settings = MapRunSettings {
            max_concurrency: update.max_concurrency.or(old.max_concurrency),
            tolerated_failure_count: update.tolerated_failure_count.or(old.tolerated_failure_count),
            tolerated_failure_percentage: update
                .tolerated_failure_percentage
                .or(old.tolerated_failure_percentage),
        };
        Ok(Answer::Done(now))
    }
}
