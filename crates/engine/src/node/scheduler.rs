//! Decides what a node does next: each execution's orders in turn, and each share's in rotation.

use std::collections::VecDeque;

use dandori_interpreter::Signal;
use dandori_store::{ExecutionId, MapRunId, Partition};
use foldhash::HashMap;

use super::Job;
use super::fair::{FairQueue, Share};
use super::inbox::Receipt;
use crate::lookup::PAGE;
use crate::message::{Launch, Order, Request};
use crate::programs::CORES;

/// No more timers fire while this many executions have orders waiting.
const MOST_MAILBOXES: usize = 100_000;

/// Beyond one for each core, a share has jobs on the pool up to this number and this weight.
const MOST_JOBS: usize = 64;
const MOST_JOB_BYTES: usize = 16 << 20;

/// One step of a node's work.
pub(super) enum Ready {
    Execution(ExecutionId),
    Start(Box<PendingStart>),
    Interpreted(Box<Job>),
    MapRun(MapRunId),
}

/// An order that waits for its execution.
pub(super) struct Letter {
    pub order: Order,
    pub receipt: Receipt,
}

/// Where an order is carried out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Thread {
    Node,
    Pool,
}

#[derive(Default)]
struct Mailbox {
    share: Share,
    /// Orders that evaluate nothing. They go first, so that a stop never waits for the pool.
    quick: VecDeque<Letter>,
    evaluating: VecDeque<Letter>,
    place: Place,
    permit: Permit,
    is_in_ready: bool,
    has_tick: bool,
}

/// Where a mailbox's execution is.
#[derive(Default)]
enum Place {
    /// In the cache, or to be loaded when its turn comes.
    #[default]
    Here,
    Loading,
    /// In a job, for this letter.
    Away(Box<Letter>),
    SetAside,
}

/// A mailbox's claim on its share's part of the pool, for an execution of some weight.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Permit {
    #[default]
    None,
    Wanted,
    Granted(usize),
    Used(usize),
}

/// One share's use of the pool.
#[derive(Default)]
struct PoolUse {
    jobs: usize,
    bytes: usize,
    waiting: VecDeque<(ExecutionId, usize)>,
}

impl PoolUse {
    fn has_room(&self) -> bool {
        self.jobs < *CORES || (self.jobs < MOST_JOBS && self.bytes < MOST_JOB_BYTES)
    }

    fn grant(&mut self, weight: usize) -> Permit {
        (self.jobs, self.bytes) = (self.jobs + 1, self.bytes + weight);
        Permit::Granted(weight)
    }
}

impl Mailbox {
    /// Makes it ready, if its execution can take a letter now.
    fn offer(&mut self, id: ExecutionId, ready: &mut FairQueue<Ready>) {
        let may_evaluate = !self.evaluating.is_empty() && self.permit != Permit::Wanted;
        let has_letter = !self.quick.is_empty() || may_evaluate;
        if matches!(self.place, Place::Here) && has_letter && !self.is_in_ready {
            self.is_in_ready = true;
            ready.push(&self.share, Ready::Execution(id));
        }
    }

    fn push(&mut self, letter: Letter) {
        let queue = if letter.order.evaluates() { &mut self.evaluating } else { &mut self.quick };
        queue.push_back(letter);
    }

    fn take_all(&mut self) -> Vec<Letter> {
        self.has_tick = false;
        self.quick.drain(..).chain(self.evaluating.drain(..)).collect()
    }
}

impl Order {
    /// Whether it may run a definition's expressions, which can take any time.
    fn evaluates(&self) -> bool {
        matches!(
            self,
            Self::Signal(Signal::Tick | Signal::Returned { .. } | Signal::Completed { .. })
                | Self::Report { .. }
                | Self::Adopt { .. }
                | Self::ChildStarted { .. }
        )
    }

    pub(super) fn is_tick(&self) -> bool {
        matches!(self, Self::Signal(Signal::Tick))
    }
}

#[derive(Default)]
pub(super) struct Scheduler {
    ready: FairQueue<Ready>,
    mailboxes: HashMap<ExecutionId, Mailbox>,
    pool: HashMap<Share, PoolUse>,
}

impl Scheduler {
    pub(super) fn push(&mut self, share: &Share, step: Ready) {
        self.ready.push(share, step);
    }

    pub(super) fn pop(&mut self) -> Option<Ready> {
        let step = self.ready.pop()?;
        if let Ready::Execution(id) = &step
            && let Some(mailbox) = self.mailboxes.get_mut(id)
        {
            mailbox.is_in_ready = false;
        }
        Some(step)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.ready.len() == 0
    }

    pub(super) fn is_keeping_up(&self) -> bool {
        self.ready.len() < 8 * PAGE
    }

    pub(super) fn has_room(&self) -> bool {
        self.mailboxes.len() < MOST_MAILBOXES
    }

    /// Whether a share has so much waiting for the node or the pool that it should start no more.
    pub(super) fn is_behind(&self, share: &Share) -> bool {
        let for_pool = self.pool.get(share).map_or(0, |pool| pool.waiting.len());
        for_pool >= MOST_JOBS || self.ready.len_of(share) >= PAGE
    }

    pub(super) fn has_mailbox(&self, id: ExecutionId) -> bool {
        self.mailboxes.contains_key(&id)
    }

    /// Leaves a letter. One for an execution that is set aside has it read again.
    pub(super) fn add(&mut self, id: ExecutionId, share: Option<&Share>, letter: Letter) {
        let new = || Mailbox { share: share.cloned().unwrap_or_default(), ..Mailbox::default() };
        let mailbox = self.mailboxes.entry(id).or_insert_with(new);
        let is_bare_tick = letter.order.is_tick() && letter.receipt.is_blank();
        if !is_bare_tick || !std::mem::replace(&mut mailbox.has_tick, true) {
            mailbox.push(letter);
        }
        if matches!(mailbox.place, Place::SetAside) {
            mailbox.place = Place::Here;
        }
        mailbox.offer(id, &mut self.ready);
    }

    /// Whether an execution has letters and is not loading, away or set aside.
    pub(super) fn is_here(&self, id: ExecutionId) -> bool {
        self.mailboxes.get(&id).is_some_and(|mailbox| matches!(mailbox.place, Place::Here))
    }

    /// Holds an execution's letters until it is loaded, and returns its share.
    pub(super) fn await_load(&mut self, id: ExecutionId) -> Share {
        let Some(mailbox) = self.mailboxes.get_mut(&id) else { return Share::default() };
        mailbox.place = Place::Loading;
        mailbox.share.clone()
    }

    /// The next of an execution's orders that may evaluate expressions.
    pub(super) fn peek(&self, id: ExecutionId) -> Option<&Order> {
        Some(&self.mailboxes.get(&id)?.evaluating.front()?.order)
    }

    /// The next letter for an execution that is in hand. `costly` is its weight, if it must evaluate
    /// on the pool. A call of [`Scheduler::rest`] or [`Scheduler::send_away`] must follow.
    pub(super) fn next_letter(
        &mut self,
        id: ExecutionId,
        share: &Share,
        costly: Option<usize>,
    ) -> Option<(Letter, Thread)> {
        let mailbox = self.mailboxes.get_mut(&id)?;
        mailbox.place = Place::Here;
        if mailbox.permit == Permit::None {
            mailbox.share.clone_from(share);
        }
        if let Some(letter) = mailbox.quick.pop_front() {
            return Some((letter, Thread::Node));
        }
        mailbox.evaluating.front()?;
        if let (Some(weight), Permit::None) = (costly, mailbox.permit) {
            let pool = self.pool.entry(share.clone()).or_default();
            if pool.waiting.is_empty() && pool.has_room() {
                mailbox.permit = pool.grant(weight);
            } else {
                mailbox.permit = Permit::Wanted;
                pool.waiting.push_back((id, weight));
            }
        }
        match mailbox.permit {
            Permit::Wanted => return None,
            Permit::Granted(weight) => mailbox.permit = Permit::Used(weight),
            Permit::None | Permit::Used(_) => {}
        }
        let letter = mailbox.evaluating.pop_front()?;
        mailbox.has_tick &= !letter.order.is_tick();
        Some((letter, if costly.is_some() { Thread::Pool } else { Thread::Node }))
    }

    /// Keeps the letter that a job is carrying out.
    pub(super) fn send_away(&mut self, id: ExecutionId, letter: Letter) {
        debug_assert!(
            self.mailboxes.get(&id).is_some_and(|it| matches!(it.permit, Permit::Used(_)))
        );
        self.mailboxes.entry(id).or_default().place = Place::Away(Box::new(letter));
    }

    /// The letter that a job has carried out.
    pub(super) fn bring_back(&mut self, id: ExecutionId) -> Option<Letter> {
        match std::mem::take(&mut self.mailboxes.get_mut(&id)?.place) {
            Place::Away(letter) => Some(*letter),
            _ => None,
        }
    }

    /// Takes all the letters of an execution that cannot be loaded. [`Scheduler::rest`] or
    /// [`Scheduler::set_aside`] must follow.
    pub(super) fn take_letters(&mut self, id: ExecutionId) -> Vec<Letter> {
        self.mailboxes.get_mut(&id).map(Mailbox::take_all).unwrap_or_default()
    }

    /// Keeps these letters until another comes.
    pub(super) fn set_aside(&mut self, id: ExecutionId, letters: Vec<Letter>) {
        self.rest(id);
        let mailbox = self.mailboxes.entry(id).or_default();
        mailbox.place = Place::SetAside;
        letters.into_iter().for_each(|letter| mailbox.push(letter));
    }

    /// Ends an execution's step. Returns whether it has more letters.
    pub(super) fn rest(&mut self, id: ExecutionId) -> bool {
        let Some(mailbox) = self.mailboxes.get_mut(&id) else { return false };
        mailbox.place = Place::Here;
        let spent = match mailbox.permit {
            Permit::Used(weight) => Some(weight),
            Permit::Granted(weight) if mailbox.evaluating.is_empty() => Some(weight),
            _ => None,
        };
        let spent = spent.map(|weight| (mailbox.share.clone(), weight));
        if spent.is_some() {
            mailbox.permit = Permit::None;
        }
        let has_letters = !mailbox.quick.is_empty() || !mailbox.evaluating.is_empty();
        if has_letters {
            mailbox.offer(id, &mut self.ready);
        } else {
            self.mailboxes.remove(&id);
        }
        if let Some((share, weight)) = spent {
            self.pass_permit_on(&share, weight);
        }
        has_letters
    }

    fn pass_permit_on(&mut self, share: &Share, weight: usize) {
        let Some(pool) = self.pool.get_mut(share) else { return };
        (pool.jobs, pool.bytes) = (pool.jobs - 1, pool.bytes - weight);
        while pool.has_room()
            && let Some((id, weight)) = pool.waiting.pop_front()
        {
            if let Some(mailbox) = self.mailboxes.get_mut(&id)
                && mailbox.permit == Permit::Wanted
            {
                mailbox.permit = pool.grant(weight);
                mailbox.offer(id, &mut self.ready);
            }
        }
        if pool.jobs == 0 {
            debug_assert!(pool.waiting.is_empty());
            self.pool.remove(share);
        }
    }

    /// Every request that it holds.
    pub(super) fn into_requests(self) -> impl Iterator<Item = (Request, Receipt)> {
        let mut requests = Vec::new();
        for step in self.ready.into_items() {
            if let Ready::Start(start) = step {
                requests.push(start.into_request());
            }
        }
        let mut mailboxes = Vec::from_iter(self.mailboxes);
        mailboxes.sort_by_key(|(id, _)| *id);
        for (id, mut mailbox) in mailboxes {
            let mut letters = mailbox.take_all();
            if let Place::Away(letter) = mailbox.place {
                letters.insert(0, *letter);
            }
            let request = |letter: Letter| (Request::Execution(id, letter.order), letter.receipt);
            requests.extend(letters.into_iter().map(request));
        }
        requests.into_iter()
    }
}

pub(super) struct PendingStart {
    pub launch: Launch,
    pub share: Share,
    pub partition: Partition,
    pub receipt: Receipt,
}

impl PendingStart {
    pub(super) fn into_request(self) -> (Request, Receipt) {
        (Request::Start(Box::new(self.launch)), self.receipt)
    }
}
