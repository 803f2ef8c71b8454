//! Turns a request to start into an execution, once its machine and its name are known to allow it.

use std::sync::Arc;

use dandori_interpreter::Signal;
use dandori_store::{ExecutionRow, Kind, Partition, Time};
use foldhash::HashSet;
use rand::RngExt;

use super::fair::{FairQueue, Share};
use super::inbox::Receipt;
use super::scheduler::{PendingStart, Ready};
use super::{Live, Node};
use crate::lookup::{Admission, Lookup};
use crate::message::{Answer, Launch, Request};
use crate::programs::{DETACHED_JOB, EVENT_CALL, Program, Programs, Target};
use crate::stored::{Entry, Nesting, Origin};
use crate::{Code, Error, Result, names, registry};

/// One lookup is for at most this many starts, with this much input.
const MOST_STARTS: usize = 256;
const MOST_INPUT_BYTES: usize = 512 << 10;

/// The starts that need a lookup. There is one lookup at a time, with no name twice, and its starts
/// are made as soon as it is back. So each lookup sees every name that was given out before it.
#[derive(Default)]
pub(super) struct Starts {
    waiting: FairQueue<PendingStart>,
    looking_up: Vec<PendingStart>,
}

impl Starts {
    fn wait(&mut self, start: PendingStart) {
        self.waiting.push(&start.share.clone(), start);
    }

    pub(super) fn next_lookup(&mut self) -> Option<Lookup> {
        if !self.looking_up.is_empty() || self.waiting.len() == 0 {
            return None;
        }
        let (mut wanted, mut names, mut bytes) = (Vec::new(), HashSet::default(), 0);
        for _ in 0..self.waiting.len().min(MOST_STARTS) {
            let Some(start) = self.waiting.pop() else { break };
            let Launch { name, input, .. } = &start.launch;
            if name.as_ref().is_some_and(|name| !names.insert(name.clone())) {
                self.wait(start);
                continue;
            }
            bytes += input.size();
            wanted.push((start.launch.target().0.to_owned(), name.clone()));
            self.looking_up.push(start);
            if bytes >= MOST_INPUT_BYTES {
                break;
            }
        }
        Some(Lookup::Starts(wanted))
    }

    pub(super) fn into_requests(self) -> impl Iterator<Item = (Request, Receipt)> {
        self.looking_up.into_iter().chain(self.waiting.into_items()).map(PendingStart::into_request)
    }
}

/// The execution that a start leads to.
enum Admitted {
    New(Entry, Arc<Program>),
    /// A repeat of the start that made this one.
    Running(Entry),
}

impl Node {
    pub(super) fn queue_start(&mut self, launch: Launch, partition: Partition, receipt: Receipt) {
        let machine = registry::MachineArn::parse(launch.target().0).map_or("", |arn| arn.name);
        let share = Share(machine.into());
        let start = PendingStart { launch, share: share.clone(), partition, receipt };
        self.memory.scheduler.push(&share, Ready::Start(Box::new(start)));
    }

    /// Makes a start at once if that takes no lookup.
    pub(super) fn consider_start(&mut self, start: PendingStart) {
        let launch = &start.launch;
        if launch.parent.as_ref().is_some_and(|parent| parent.nesting.is_detached()) {
            return self.start_event_call(start);
        }
        if let Some(Err(refusal)) = launch.name.as_deref().map(registry::valid_name) {
            return self.finish_start(start, Err(refusal));
        }
        // Another node may have just changed the machine.
        let known = self.context.programs.known_targets(launch.target().0).filter(|targets| {
            let is_express = targets.iter().all(|target| target.program.express);
            !self.context.is_shared && (launch.name.is_none() || is_express)
        });
        match known {
            Some(targets) => {
                let admitted = self.admit(&start, Admission { targets, earlier: None });
                self.finish_start(start, admitted);
            }
            None => self.memory.starts.wait(start),
        }
    }

    pub(super) fn admit_looked_up(
        &mut self,
        edits: Option<u64>,
        admissions: Vec<Result<Admission>>,
    ) {
        let starts = std::mem::take(&mut self.memory.starts.looking_up);
        debug_assert_eq!(starts.len(), admissions.len());
        let is_outdated = edits != self.context.programs.edits();
        for (start, admission) in starts.into_iter().zip(admissions) {
            if is_outdated {
                self.memory.starts.wait(start);
            } else {
                let admitted = admission.and_then(|admission| self.admit(&start, admission));
                self.finish_start(start, admitted);
            }
        }
    }

    fn admit(&mut self, start: &PendingStart, admission: Admission) -> Result<Admitted> {
        let launch = &start.launch;
        let Target { route, program } = self.draw(&admission.targets)?;
        if launch.synchronous && !program.express {
            return Err(Error::wrong_type());
        }
        if let Some(earlier) = admission.earlier {
            // A parent would never hear of the end of an execution that it did not start.
            let is_awaited = launch.parent.as_ref().is_some_and(|it| it.nesting.awaits_end());
            if earlier.is_running() && earlier.origin.input == launch.input && !is_awaited {
                return Ok(Admitted::Running(earlier));
            }
            let message = format!("Execution Already Exists: '{}'", earlier.arn());
            return Err(Error::refused(Code::ExecutionAlreadyExists, message));
        }
        let origin = Origin {
            trace_header: launch.trace_header.clone(),
            test_case: launch.target().1.map(str::to_owned),
            synchronous: launch.synchronous,
            parent: launch.parent.clone(),
            ..Origin::new(route.machine_arn.clone(), route.revision.clone(), launch.input.clone())
        };
        let kind = if program.express { Kind::Express } else { Kind::Standard };
        let mut entry = self.new_entry(start.partition, kind, launch.name.clone(), origin);
        let qualifier = |arn: &String| names::machine_name(arn).to_owned();
        entry.row.version = route.version_arn.as_ref().map(qualifier);
        entry.row.alias = route.alias_arn.as_ref().map(qualifier);
        entry.row.parent = launch.parent.as_ref().map(|parent| parent.execution);
        Ok(Admitted::New(entry, program.clone()))
    }

    /// Picks one of an alias's versions by their weights.
    fn draw<'a>(&mut self, targets: &'a [Target]) -> Result<&'a Target> {
        let mut lot = self.ids.rng.random_range(0..100);
        for target in targets {
            if lot < target.route.weight {
                return Ok(target);
            }
            lot -= target.route.weight;
        }
        Err(Error::damaged("an alias's weights do not add up"))
    }

    /// An event call is an execution of its own, which brings it a queue, retries and recovery.
    fn start_event_call(&mut self, start: PendingStart) {
        let Launch { machine_arn, input, parent, .. } = start.launch.clone();
        let machine_arn = names::labelled(&machine_arn, names::DETACHED);
        let (revision, program) = match parent.as_ref().map(|parent| parent.nesting) {
            Some(Nesting::DetachedJob) => (DETACHED_JOB, Programs::detached_job()),
            _ => (EVENT_CALL, Programs::event_call()),
        };
        let origin = Origin { parent, ..Origin::new(machine_arn, revision.to_owned(), input) };
        let entry = self.new_entry(start.partition, Kind::EventCall, None, origin);
        self.finish_start(start, program.map(|program| Admitted::New(entry, program)));
    }

    fn finish_start(&mut self, mut start: PendingStart, admitted: Result<Admitted>) {
        let entry =
            admitted.as_ref().map(|(Admitted::New(entry, _) | Admitted::Running(entry))| entry);
        if let Some(parent) = &start.launch.parent {
            self.tell_parent_of_start(parent, entry);
        }
        if let Ok(entry) = entry {
            start.receipt.started(entry);
        }
        let started =
            |entry: &Entry| Answer::Started { arn: entry.arn(), started: entry.started() };
        self.answer(start.receipt, entry.map(started).map_err(Error::clone));
        if let Ok(Admitted::New(entry, program)) = admitted {
            self.create(entry, program);
        }
    }

    pub(super) fn new_entry(
        &mut self,
        partition: Partition,
        kind: Kind,
        name: Option<String>,
        origin: Origin,
    ) -> Entry {
        let now = self.turn.now;
        let mut name = name.unwrap_or_else(|| self.ids.uuid(now));
        if kind == Kind::Express {
            name = format!("{name}:{}", self.ids.uuid(now));
        }
        let (id, machine) =
            (self.ids.execution(partition, now), names::machine_name(&origin.machine_arn));
        Entry::new(ExecutionRow::new(id, machine.to_owned(), name, kind, Time(now.0)), origin)
    }

    /// Starts a new execution. If its first burst ends it, its row is written just once.
    pub(super) fn create(&mut self, entry: Entry, program: Arc<Program>) {
        self.announce_start(&entry);
        let edits = self.context.programs.edits();
        // If that is not known, the execution enters no state until it has been loaded afresh.
        let missing = self.context.programs.known_missing_activities(&program);
        let is_informed = missing.is_some();
        let mut live = Box::new(Live::new(entry, program, missing.unwrap_or_default(), edits));
        self.open(&mut live, Signal::Start, is_informed);
        if is_informed {
            self.put_back(live);
        }
        self.turn.count_step();
    }
}
