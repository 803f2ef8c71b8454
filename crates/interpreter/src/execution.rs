//! One execution, as the engine drives it.

use std::sync::Arc;

use dandori_asl::{Definition, Payload};

use crate::frame::{Ledger, Phase, Status, Step};
use crate::revision::Comparison;
use crate::stepper::Stepper;
use crate::tree::{ROOT, Tree};
use crate::{Burst, Frame, FrameChange, FrameId, Identity, Signal, Timestamp, World};

/// A running or redrivable execution. Feed it signals with [`Execution::handle`]; after each, store
/// the events and [`Execution::take_changes`], carry out the effects, and send [`Signal::Tick`] at
/// [`Execution::wake_at`]. While [`Execution::lacks_outputs`] names a frame, it cannot go on.
pub struct Execution {
    definition: Arc<Definition>,
    identity: Identity,
    tree: Tree,
    ledger: Ledger,
    ledger_changed: bool,
    /// The time of the latest burst.
    now: Timestamp,
}

impl Execution {
    /// An execution that waits for [`Signal::Start`].
    pub fn new(definition: Arc<Definition>, identity: Identity) -> Self {
        let (tree, ledger, now) = (Tree::default(), Ledger::default(), identity.started);
        Self { definition, identity, tree, ledger, ledger_changed: false, now }
    }

    /// Rebuilds an execution from its stored frames, less the finished ones, or says what is wrong with them.
    pub fn restore(
        definition: Arc<Definition>,
        identity: Identity,
        frames: Vec<(FrameId, Frame)>,
    ) -> Result<Self, String> {
        let root = frames.iter().find(|(id, _)| *id == ROOT);
        let ledger = root.and_then(|(_, frame)| frame.ledger.clone());
        let ledger = *ledger.ok_or("the top-level frame is missing")?;
        let tree = Tree::restore(&definition, frames)?;
        Ok(Self { tree, ledger, ..Self::new(definition, identity) })
    }

    /// A frame that waits for [`Execution::recall`] to bring back its finished children.
    pub fn lacks_outputs(&self) -> Option<FrameId> {
        self.tree.lacking.first().copied()
    }

    /// Takes all the finished frames that are stored under `parent`.
    pub fn recall(&mut self, parent: FrameId, frames: Vec<(FrameId, Frame)>) -> Result<(), String> {
        self.tree.recall(parent, frames)
    }

    /// Frees the memory of finished frames that have been stored.
    pub fn forget_finished(&mut self) {
        self.tree.forget_finished();
    }

    /// The payloads of the frames in memory, at least one for each. Many are shared.
    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        self.tree.frames().flat_map(Frame::payloads)
    }

    /// Whether the latest burst was cut short.
    pub fn is_unfinished(&self) -> bool {
        self.tree.has_ready()
    }

    /// Forgets all progress and waits for [`Signal::Start`] again. Attempts go on being numbered, so
    /// that a late answer to an old one is not taken for a new one's.
    pub fn restart(&mut self, identity: Identity) {
        let ledger = Ledger { last_serial: self.ledger.last_serial, ..Ledger::default() };
        *self = Self { ledger, ..Self::new(self.definition.clone(), identity) };
    }

    /// The signal that would set it going, unless it is running or can never go on.
    pub fn opening_signal(&self) -> Option<Signal> {
        match self.ledger.status {
            Status::New => Some(Signal::Start),
            Status::Redrivable => Some(Signal::Redrive),
            Status::Running | Status::Final => None,
        }
    }

    /// Whether the states that it stands in are in `definition` too, in the same places, or why not.
    pub fn fits(&self, definition: &Definition) -> Result<(), String> {
        let processor_of = self.identity.processor_of.as_deref();
        Comparison { tree: &self.tree, old: &self.definition, new: definition, processor_of }
            .check()
    }

    /// The ARNs of the Map Runs that a redrive would take up again.
    pub fn halted_runs(&self) -> impl Iterator<Item = &str> {
        self.tree.frames().filter_map(|frame| match &frame.phase {
            Phase::Halted(Step::RedriveMapRun { arn }) => Some(arn.as_str()),
            _ => None,
        })
    }

    /// What it was created with.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Runs until every frame waits, or until the world's budget is spent.
    pub fn handle(&mut self, signal: Signal, world: &World<'_>) -> Burst {
        let Self { definition, identity, tree, ledger, .. } = self;
        let burst = Stepper::new(definition, identity, world, tree, ledger).play(signal);
        // The counters move only along with events.
        self.ledger_changed |= !burst.events.is_empty() || !burst.effects.is_empty();
        self.now = world.now;
        burst
    }

    /// The earliest deadline: a wait, a retry delay, any timeout, or a time already past if the
    /// burst was cut short.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let timer = self.tree.next_timer().map(|(at, _)| at);
        let unfinished = self.tree.has_ready().then_some(self.now);
        let times = [timer, unfinished, Some(self.ledger.deadline)];
        times.into_iter().flatten().min().filter(|_| self.ledger.status == Status::Running)
    }

    /// What the store must do to have the frames as they are now.
    pub fn take_changes(&mut self) -> Vec<FrameChange<'_>> {
        if std::mem::take(&mut self.ledger_changed)
            && let Some(mut root) = self.tree.take(ROOT)
        {
            root.ledger = Some(Box::new(self.ledger.clone()));
            self.tree.put(root);
        }
        self.tree.take_changes()
    }
}
