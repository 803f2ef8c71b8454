//! An execution in memory, and one call of the interpreter on it, which can be made on any thread.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use dandori_asl::Payload;
use dandori_interpreter::{
    Attempt, Budget, Burst, Effect, Event, Execution, FrameChange, FrameId, Outcome, Signal,
    Timestamp, World,
};
use dandori_store::{Changes, ExecutionId};
use foldhash::{HashMap, HashSet};

use super::fair::Share;
use crate::context::Context;
use crate::message::Request;
use crate::programs::Program;
use crate::stored::{Entry, HISTORY_FULL, KnownPayloads, OpenAttempt, Unknown};

/// An Express execution has no limit on events, so only its first ones and its last burst are kept.
const EXPRESS_EVENTS: u64 = 25_000;

/// A state that handles a larger payload takes too long for the node's own thread.
const LIGHT_PAYLOAD_BYTES: usize = 32 << 10;
/// So does a program whose latest burst took longer than this.
const LIGHT_TIME: Duration = Duration::from_millis(10);

/// What any execution takes in memory, and each mention of a payload in it.
const BASE_BYTES: usize = 4096;
const BYTES_PER_MENTION: usize = 256;
/// A parsed payload takes several times the room of its text.
const BYTES_PER_BYTE: usize = 8;
/// A heavier execution drops its finished frames, and reads them back when it needs them.
const SHEDDING_BYTES: usize = 1 << 20;

/// An execution that is ready for a signal. It holds all that the node needs to know of it.
pub(crate) struct Live {
    pub entry: Entry,
    pub execution: Execution,
    pub program: Arc<Program>,
    pub share: Share,
    pub attempts: BTreeMap<Attempt, OpenAttempt>,
    pub known: KnownPayloads,
    pub unknown_in_frames: HashMap<FrameId, Unknown>,
    /// The due time of its stored timer.
    pub timer: Option<Timestamp>,
    pub has_row: bool,
    pub has_frames: bool,
    /// Its row names another definition now, so it must be loaded afresh.
    pub has_old_program: bool,
    /// The activities that it names and that did not exist after this many edits of the registry.
    missing_activities: Vec<Arc<str>>,
    edits: Option<u64>,
    weight: Weight,
}

/// Roughly the memory that an execution takes.
#[derive(Default)]
struct Weight {
    measured: usize,
    /// What its bursts have written since it was measured.
    written: usize,
    largest_payload: usize,
}

/// A burst, with its events and frames ready to store.
pub(super) struct Interpreted {
    pub is_stale: bool,
    pub changes: Changes,
    pub effects: Vec<Effect>,
    pub outcome: Option<Outcome>,
    pub cost: usize,
}

/// When and how far the interpreter runs.
#[derive(Clone, Copy)]
pub(super) struct Occasion {
    pub now: Timestamp,
    pub seed: u64,
    pub budget: Budget,
}

/// A burst that runs on the pool. The execution goes with it.
pub(crate) struct Job {
    pub(super) live: Box<Live>,
    pub(super) step: Step,
    pub(super) occasion: Occasion,
    /// `None` once run means that the interpreter panicked.
    pub(super) result: Option<Interpreted>,
}

impl Job {
    pub(crate) fn program(&self) -> Arc<Program> {
        self.live.program.clone()
    }

    pub(crate) fn run(&mut self, context: &Context) {
        self.result = self.live.interpret(self.step.signal.clone(), self.occasion, context);
    }
}

impl Live {
    /// One of which nothing is stored yet.
    pub(crate) fn new(
        entry: Entry,
        program: Arc<Program>,
        missing_activities: Vec<Arc<str>>,
        edits: Option<u64>,
    ) -> Self {
        let identity = entry.identity(program.role_arn.clone());
        let input = entry.origin.input.size();
        Self {
            execution: Execution::new(program.definition.clone(), identity),
            share: Share::of(&entry.origin),
            entry,
            program,
            attempts: BTreeMap::new(),
            known: KnownPayloads::default(),
            unknown_in_frames: HashMap::default(),
            timer: None,
            has_row: false,
            has_frames: false,
            has_old_program: false,
            missing_activities,
            edits,
            weight: Weight { measured: input * BYTES_PER_BYTE, written: 0, largest_payload: input },
        }
    }

    pub(crate) fn id(&self) -> ExecutionId {
        self.entry.id()
    }

    /// Why a closed execution's frames cannot take it any further, whatever the limits are now.
    pub(super) fn lost_progress(&self) -> Option<&'static str> {
        match self.execution.opening_signal() {
            Some(Signal::Redrive) if self.has_frames => None,
            Some(_) => Some("Execution was ended by an internal error"),
            None => Some(HISTORY_FULL),
        }
    }

    /// Whether what it knows of activities still holds.
    pub(super) fn is_up_to_date(&self, context: &Context) -> bool {
        !self.program.names_activities() || self.edits == context.programs.edits()
    }

    /// Whether it has all that its next burst needs. Another node may create a missing activity.
    pub(super) fn is_worth_keeping(&self, context: &Context) -> bool {
        self.execution.lacks_outputs().is_none()
            && !self.has_old_program
            && (self.missing_activities.is_empty() || !context.is_shared)
    }

    /// Whether its expressions should run on the pool.
    pub(super) fn is_costly(&self) -> bool {
        self.program.definition.may_block()
            || self.weight.largest_payload > LIGHT_PAYLOAD_BYTES
            || self.execution.is_unfinished()
            || self.program.was_slow.load(Relaxed)
    }

    pub(super) fn weight(&self) -> usize {
        BASE_BYTES + self.weight.measured + self.weight.written
    }

    pub(crate) fn weigh(&mut self) {
        self.weight = self.measure();
        if self.weight.measured > SHEDDING_BYTES {
            self.execution.forget_finished();
            self.weight = self.measure();
        }
    }

    fn measure(&self) -> Weight {
        let calls = self.attempts.values().map(|open| &open.outgoing.call.parameters);
        let (mut weight, mut seen) = (Weight::default(), HashSet::default());
        for payload in self.execution.payloads().chain(calls).chain([&self.entry.origin.input]) {
            let size = if seen.insert(payload.address()) { payload.size() } else { 0 };
            weight.measured += BYTES_PER_MENTION + size * BYTES_PER_BYTE;
            weight.largest_payload = weight.largest_payload.max(size);
        }
        weight
    }

    /// Measuring walks every frame, so it waits until a fair part of them may have changed.
    pub(super) fn note_written(&mut self, bytes: usize) {
        self.weight.written += bytes;
        let is_due = self.weight.written > BASE_BYTES + self.weight.measured / (4 * BYTES_PER_BYTE);
        if is_due || bytes > LIGHT_PAYLOAD_BYTES {
            self.weigh();
        }
    }

    /// Returns `None` if the interpreter panicked.
    pub(super) fn interpret(
        &mut self,
        signal: Signal,
        Occasion { now, seed, budget }: Occasion,
        context: &Context,
    ) -> Option<Interpreted> {
        let id = self.id();
        let world = World {
            now,
            seed,
            budget,
            limits: context.options.limits,
            wait_scale: context.options.wait_scale,
            token: &|attempt| context.tokens.issue(id, attempt),
            activity_exists: &|arn| !self.missing_activities.iter().any(|it| **it == *arn),
        };
        // The time decides only which thread later bursts run on. A seeded run must repeat exactly.
        let began = (context.options.seed.is_none() && budget != Budget::NONE).then(Instant::now);
        let burst = catch_unwind(AssertUnwindSafe(|| self.execution.handle(signal, &world)));
        if let Some(began) = began {
            self.program.was_slow.store(began.elapsed() > LIGHT_TIME, Relaxed);
        }
        let Burst { stale: is_stale, events, mut effects, cost, ended_in } = burst.ok()?;
        let outcome = match effects.pop_if(|effect| matches!(effect, Effect::Close(_))) {
            Some(Effect::Close(outcome)) => Some(outcome),
            _ => None,
        };
        if outcome.is_some() {
            self.entry.row.ended_in = ended_in.map(|state| state.to_string());
        }
        let mut changes = Changes::default();
        self.save_events(&mut changes, events, outcome.is_some());
        match &outcome {
            // It can never go on, so it needs no frames.
            Some(outcome)
                if self.entry.is_express() || matches!(outcome, Outcome::Succeeded(_)) =>
            {
                self.delete_frames(&mut changes);
            }
            _ if is_stale => {}
            _ => self.save_frames(&mut changes),
        }
        Some(Interpreted { is_stale, changes, effects, outcome, cost })
    }

    fn save_events(&mut self, changes: &mut Changes, events: Vec<Event>, is_last: bool) {
        let (Some(first), Some(last)) = (events.first(), events.last()) else { return };
        self.entry.ending.events = last.id;
        if !self.entry.is_express() || first.id <= EXPRESS_EVENTS || is_last {
            let record = self.known.encode(changes, self.entry.id(), &events, Unknown::NONE);
            changes.append_history(self.id(), last.id, record);
        }
    }

    fn save_frames(&mut self, changes: &mut Changes) {
        let execution = self.id();
        self.has_frames = true;
        for change in self.execution.take_changes() {
            let (under, id, frame) = match change {
                FrameChange::Put(id, frame) => (None, id, frame),
                FrameChange::PutFinished { parent, id, frame } => (Some(parent), id, frame),
                FrameChange::Remove(id) => {
                    changes.delete_frame(execution, id);
                    continue;
                }
                FrameChange::RemoveFinished(parent) => {
                    changes.delete_finished_frames(execution, parent);
                    continue;
                }
            };
            let unknown = self.unknown_in_frames.get(&id).unwrap_or(Unknown::NONE);
            let record = self.known.encode(changes, execution, frame, unknown);
            changes.put_frame(execution, under, (id, record));
        }
    }

    pub(super) fn delete_frames(&mut self, changes: &mut Changes) {
        if std::mem::take(&mut self.has_frames) {
            changes.delete_frames(self.id());
        }
    }
}

/// Whether a task's result is too large to evaluate on the node's own thread.
pub(super) fn is_heavy(result: &Payload) -> bool {
    result.size() > LIGHT_PAYLOAD_BYTES
}

/// A signal, and what else happens, in the same turn, if the interpreter accepts it.
pub(super) struct Step {
    pub signal: Signal,
    pub attempt_becomes: Option<Box<OpenAttempt>>,
    pub then: Option<Request>,
}

impl Step {
    pub(super) fn of(signal: Signal) -> Self {
        Self { signal, attempt_becomes: None, then: None }
    }
}
