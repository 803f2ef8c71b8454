//! One signal applied to an execution: frames move, events are written, effects are asked for.

mod fork;
mod lifecycle;
mod map_run;
mod state;
mod task;

use std::cell::Cell;

use dandori_asl::{Definition, State};

use crate::frame::{Ledger, Phase, Status};
use crate::random::Random;
use crate::thrown::Thrown;
use crate::tree::{Node, Tree};
use crate::visit::{Moment, Scopes, Visit};
use crate::{Attempt, Burst, Detail, Effect, Event, FrameId, Identity, Outcome, Signal, World};

/// A state counts for one more with each this many bytes of input.
const BYTES_PER_COST: usize = 4096;
/// New data must also be written out and stored, so it counts for more.
const NEW_BYTES_PER_COST: usize = 256;
/// How much of its expressions' work counts for one state.
const WORK_PER_COST: usize = 8 << 10;

/// `Ok` when the frame has moved or waits; `Err` when its state has failed.
type Progress = Result<(), Thrown>;

pub(crate) struct Stepper<'a> {
    definition: &'a Definition,
    identity: &'a Identity,
    world: &'a World<'a>,
    tree: &'a mut Tree,
    ledger: &'a mut Ledger,
    random: Random,
    spent: usize,
    /// The address of the payload in the latest event that had one.
    last_payload: Option<usize>,
    work: Cell<usize>,
    burst: Burst,
}

impl<'a> Stepper<'a> {
    pub fn new(
        definition: &'a Definition,
        identity: &'a Identity,
        world: &'a World<'a>,
        tree: &'a mut Tree,
        ledger: &'a mut Ledger,
    ) -> Self {
        let random = Random::new(world.seed, ledger.last_event);
        Self {
            definition,
            identity,
            world,
            tree,
            ledger,
            random,
            spent: 0,
            last_payload: None,
            work: Cell::default(),
            burst: Burst::default(),
        }
    }

    pub fn play(mut self, signal: Signal) -> Burst {
        match (self.ledger.status, signal) {
            (Status::New, Signal::Start) => self.start(),
            (Status::Redrivable, Signal::Redrive) => self.redrive(None),
            (Status::Redrivable, Signal::Revise(revised)) => self.redrive(Some(revised)),
            (Status::Running, Signal::Tick) => self.tick(),
            (Status::Running, Signal::Stop(failure)) => self.close(Outcome::Aborted(failure), 0),
            (Status::Running, Signal::Fail(failure)) => {
                self.close(Outcome::Failed(failure), self.ledger.last_event)
            }
            (Status::Running, signal) => self.report(signal),
            _ => self.burst.stale = true,
        }
        while !self.burst.stale
            && self.has_budget()
            && let Some(id) = self.tree.next_ready()
        {
            self.drive(id, Self::resume);
        }
        Burst { cost: self.spent + self.work.get() / WORK_PER_COST, ..self.burst }
    }

    fn has_budget(&self) -> bool {
        self.ledger.status == Status::Running
            && self.spent < self.world.budget.0
            && !self.is_overworked()
            && self.tree.lacking.is_empty()
    }

    fn is_overworked(&self) -> bool {
        self.work.get() / WORK_PER_COST > self.world.budget.0
    }

    fn tick(&mut self) {
        if self.ledger.deadline <= self.world.now {
            return self.time_out();
        }
        while self.has_budget()
            && let Some((at, id)) = self.tree.next_timer()
            && at <= self.world.now
        {
            self.drive(id, Self::expire);
        }
    }

    /// Takes one step in a frame, and carries its ending, if it has one, up the tree.
    fn drive(&mut self, id: FrameId, step: impl FnOnce(&mut Self, &mut Node) -> Progress) {
        let Some(mut node) = self.tree.take(id) else { return };
        self.spent += node.data.size() / BYTES_PER_COST + 1;
        let mut progress = step(self, &mut node);
        let mut failed_in = None;
        loop {
            let ending = match progress.or_else(|thrown| self.recover(&mut node, thrown)) {
                Ok(()) if matches!(node.phase, Phase::Done) => Ok(node.data.clone()),
                Ok(()) => break,
                Err(thrown) => Err(thrown),
            };
            if ending.is_err() {
                failed_in.get_or_insert_with(|| node.state.clone());
            }
            let edition = self.state(&node).edition;
            let is_fatal = ending.as_ref().is_err_and(|thrown| thrown.skips_outer_states(edition));
            let parent = node.parent.filter(|_| !is_fatal).and_then(|it| self.tree.take(it.frame));
            let Some(mut parent) = parent else {
                let previous = node.last_event;
                self.tree.put(node);
                let outcome =
                    ending.map_or_else(|it| Outcome::Failed(it.failure), Outcome::Succeeded);
                self.burst.ended_in = failed_in;
                return self.close(outcome, previous);
            };
            progress = match ending {
                Ok(_) => self.child_succeeded(&mut parent, node),
                Err(thrown) => Err(self.child_failed(&mut parent, node, thrown)),
            };
            node = parent;
        }
        self.tree.put(node);
        if self.ledger.last_event >= self.history_limit() {
            self.close(self.history_full(), 0);
        }
    }

    fn state(&self, node: &Node) -> &'a State {
        &self.definition[node.state_id]
    }

    fn visit<'v>(&'v self, node: &'v Node) -> Visit<'v> {
        let moment = Moment {
            entered_event: node.entered_event,
            entered_at: node.entered_at,
            retry_count: node.retries.iter().sum(),
            redrive: self.ledger.redrive,
        };
        let outer = node.parent.map(|parent| (&*self.tree, parent.frame));
        Visit {
            state: self.state(node),
            input: &node.data,
            identity: self.identity,
            world: self.world,
            moment,
            scopes: Scopes { own: &node.variables, outer },
            random: &self.random,
            work: &self.work,
            attempt: None,
            item: None,
            inspector: None,
        }
    }

    /// Writes an event and returns its id.
    fn write(&mut self, frame: FrameId, previous_id: u64, detail: Detail) -> u64 {
        self.ledger.last_event += 1;
        let id = self.ledger.last_event;
        let event = Event { id, previous_id, at: self.world.now, frame, detail };
        if let Some(payload) = event.payload()
            && self.last_payload.replace(payload.address()) != Some(payload.address())
        {
            self.spent += payload.size() / NEW_BYTES_PER_COST;
        }
        self.burst.events.push(event);
        id
    }

    /// Writes the next link in a frame's chain of events.
    fn record(&mut self, node: &mut Node, detail: Detail) {
        node.last_event = self.remark(node, detail);
    }

    /// Writes an event that the frame's next one will not point back to. AWS treats many that
    /// close something in this way.
    fn remark(&mut self, node: &Node, detail: Detail) -> u64 {
        self.write(node.id, node.last_event, detail)
    }

    /// The attempt that the frame would make next; [`Stepper::launch`] uses it up.
    fn next_attempt(&self, node: &Node) -> Attempt {
        Attempt { frame: node.id, serial: self.ledger.last_serial.wrapping_add(1) }
    }

    fn launch(&mut self, attempt: Attempt, effect: Effect) {
        self.ledger.last_serial = attempt.serial;
        self.burst.effects.push(effect);
    }

    fn release(&mut self, frame: FrameId, serial: u32, abandoned: bool) {
        self.burst.effects.push(Effect::Release { attempt: Attempt { frame, serial }, abandoned });
    }
}
