//! Matches queued attempts with free slots and waiting workers.
//!
//! A queue is in the store, and only its head is in memory, with no payloads. Each pool has one
//! queue for each share. A free slot goes to the share that holds the fewest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use dandori_store::{Queued, Ticket};
use foldhash::HashMap;

use super::fair::Share;
use super::inbox::Receipt;
use super::scheduler::Letter;
use super::window::Window;
use super::{Memory, Node};
use crate::access::AccessScope;
use crate::lookup::{Lookup, PAGE};
use crate::message::{Action, Answer, Order, Poller, Work};
use crate::names::{self, SLOTS};
use crate::stored::attempt_of;

/// What attempts wait for: an activity's workers, or the slots of one kind of call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pool(Arc<str>);

impl Pool {
    pub(super) fn activity(arn: &str) -> Self {
        Self(arn.into())
    }

    pub(super) fn of_slots(name: &str) -> Self {
        Self([SLOTS, &name.replace('\n', " ")].concat().into())
    }

    fn has_slots(&self) -> bool {
        self.0.starts_with(SLOTS)
    }

    /// The name of a share's queue in the store.
    pub(super) fn queue(&self, share: &Share) -> String {
        names::queue(&self.0, &share.0)
    }
}

pub(super) fn parts(queue: &str) -> (Pool, Share) {
    let (pool, share) = names::queue_parts(queue);
    (Pool(pool.into()), Share(share.into()))
}

struct Queue {
    head: Window<Queued, { 4 * PAGE }>,
    /// When it last had its turn, counted in attempts taken from any queue.
    last_served: u64,
}

/// The queues that are not known to be empty.
#[derive(Default)]
pub(super) struct Queues {
    pools: BTreeMap<Pool, BTreeMap<Share, Queue>>,
    /// The pools in which an attempt and a taker may have come together.
    news: BTreeSet<Pool>,
    /// The queues whose heads may need reading.
    shrunk: BTreeSet<(Pool, Share)>,
    served: u64,
}

impl Queues {
    fn queue(&mut self, pool: &Pool, share: &Share) -> Option<&mut Queue> {
        self.pools.get_mut(pool)?.get_mut(share)
    }

    /// Notes a queue that the store has.
    pub(super) fn discover(&mut self, queue: &str) {
        let (pool, share) = parts(queue);
        let unread = Queue { head: Window::unread(), last_served: 0 };
        self.pools.entry(pool.clone()).or_default().insert(share.clone(), unread);
        self.shrunk.insert((pool, share));
    }

    pub(super) fn insert(&mut self, queue: &str, place: Queued) {
        let (pool, share) = parts(queue);
        let new = || Queue { head: Window::empty(), last_served: 0 };
        self.pools
            .entry(pool.clone())
            .or_default()
            .entry(share)
            .or_insert_with(new)
            .head
            .insert(place);
        self.news.insert(pool);
    }

    pub(super) fn remove(&mut self, queue: &str, place: &Queued) {
        let (pool, share) = parts(queue);
        self.remove_from(pool, share, place);
    }

    fn remove_from(&mut self, pool: Pool, share: Share, place: &Queued) {
        let Some(queue) = self.queue(&pool, &share) else { return };
        queue.head.remove(place);
        self.tidy(pool, share);
    }

    /// Forgets a queue that has become empty, and notes one that the store has more of.
    fn tidy(&mut self, pool: Pool, share: Share) {
        let Some(queues) = self.pools.get_mut(&pool) else { return };
        match queues.get(&share).map(|queue| queue.head.len()) {
            Some(Some(0)) => drop(queues.remove(&share)),
            Some(None) => drop(self.shrunk.insert((pool.clone(), share))),
            _ => {}
        }
        if queues.is_empty() {
            self.pools.remove(&pool);
        }
    }

    pub(super) fn next_lookups(&mut self) -> Vec<Lookup> {
        let mut lookups = Vec::new();
        for (pool, share) in std::mem::take(&mut self.shrunk) {
            if let Some(after) = self.queue(&pool, &share).and_then(|queue| queue.head.begin_read())
            {
                lookups.push(Lookup::Queue { name: pool.queue(&share), after });
            }
        }
        lookups
    }

    pub(super) fn add_page(&mut self, queue: &str, page: Vec<Queued>) {
        let (pool, share) = parts(queue);
        if let Some(queue) = self.queue(&pool, &share) {
            queue.head.add_page(page);
            self.news.insert(pool.clone());
            self.tidy(pool, share);
        }
    }

    pub(super) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// Whether a share has so many calls queued that it should start no more executions. Activity
    /// tasks do not count, since their workers may never come.
    pub(super) fn is_behind(&self, share: &Share) -> bool {
        let pools = self.pools.iter().filter(|(pool, _)| pool.has_slots());
        let mut queues = pools.filter_map(|(_, queues)| queues.get(share));
        queues.any(|queue| queue.head.len().is_none_or(|len| len >= PAGE))
    }

    /// How many slots the share of the first waiting attempt has, and that attempt's place.
    fn first(&self, pool: &Pool, held: impl Fn(&Share) -> usize) -> Option<(usize, Queued)> {
        let queues = self.pools.get(pool)?.iter();
        queues.filter_map(|(share, queue)| Some((held(share), queue.head.first()?))).min()
    }

    /// Takes the attempt whose turn it is. `held` says how many slots a share has.
    fn pop(
        &mut self,
        pool: &Pool,
        scope: &AccessScope,
        held: impl Fn(&Share) -> usize,
    ) -> Option<(Share, Queued)> {
        let queues = self.pools.get_mut(pool)?.iter_mut();
        let queues = queues.filter(|(share, _)| scope.has_machine(&share.0));
        let waiting = queues.filter_map(|(share, queue)| Some((share, queue.head.first()?, queue)));
        let (share, place, queue) =
            waiting.min_by_key(|(share, place, queue)| (held(share), queue.last_served, *place))?;
        self.served += 1;
        queue.last_served = self.served;
        let share = share.clone();
        self.remove_from(pool.clone(), share.clone(), &place);
        Some((share, place))
    }
}

/// Who takes attempts. Calls and polls go on when the node forgets, so this does too.
#[derive(Default)]
pub(super) struct Takers {
    pollers: HashMap<Pool, VecDeque<Poller>>,
    slots: HashMap<Pool, SlotUse>,
    taken: HashMap<Ticket, (Pool, Share)>,
    pub is_draining: bool,
}

#[derive(Default)]
struct SlotUse {
    /// Unknown until one of the pool's calls has been seen. Until then there is one slot.
    limit: Option<usize>,
    in_use: usize,
    by_share: HashMap<Share, usize>,
}

impl Takers {
    /// Returns whether the limit has changed.
    pub(super) fn set_limit(&mut self, pool: &Pool, limit: usize) -> bool {
        self.slots.entry(pool.clone()).or_default().limit.replace(limit) != Some(limit)
    }

    /// Returns the pools of functions, whose limits are then unknown.
    pub(super) fn forget_limits_of_functions(&mut self) -> Vec<Pool> {
        let mut pools = Vec::new();
        for (pool, slots) in &mut self.slots {
            if names::function_of(&pool.0).is_some() {
                slots.limit = None;
                pools.push(pool.clone());
            }
        }
        pools
    }

    pub(super) fn pool_of(&self, ticket: Ticket) -> Option<Pool> {
        self.taken.get(&ticket).map(|(pool, _)| pool.clone())
    }

    /// Returns the pool that the slot was of.
    fn free(&mut self, ticket: Ticket) -> Option<Pool> {
        let (pool, share) = self.taken.remove(&ticket)?;
        let slots = self.slots.get_mut(&pool)?;
        slots.in_use -= 1;
        match slots.by_share.get_mut(&share) {
            Some(held @ 2..) => *held -= 1,
            _ => drop(slots.by_share.remove(&share)),
        }
        Some(pool)
    }

    /// Frees the slots of calls that are not running.
    pub(super) fn keep_slots(&mut self, is_running: &dyn Fn(Ticket) -> bool) {
        for ticket in Vec::from_iter(self.taken.keys().copied().filter(|it| !is_running(*it))) {
            self.free(ticket);
        }
    }

    pub(super) fn forget_gone_pollers(&mut self) {
        self.pollers.retain(|_, pollers| {
            pollers.retain(|poller| !poller.responder.is_closed());
            !pollers.is_empty()
        });
    }
}

impl Node {
    /// Has a pool looked at, if anything waits in it.
    pub(super) fn note_news(&mut self, pool: &Pool) {
        let Memory { queues, elsewhere, .. } = &mut self.memory;
        if queues.pools.contains_key(pool) || elsewhere.has_calls(pool) {
            queues.news.insert(pool.clone());
        }
    }

    pub(super) fn free_slot(&mut self, ticket: Ticket) {
        if let Some(pool) = self.takers.free(ticket) {
            self.note_news(&pool);
        }
    }

    pub(super) fn poll(&mut self, activity: &str, poller: Poller) {
        let pool = Pool::activity(activity);
        self.note_news(&pool);
        self.takers.pollers.entry(pool).or_default().push_back(poller);
    }

    /// A poller that has been given a task is answered when the task is handed over instead.
    pub(super) fn withdraw(&mut self, activity: &str, id: u64) {
        let Some(pollers) = self.takers.pollers.get_mut(&Pool::activity(activity)) else { return };
        let position = pollers.iter().position(|poller| poller.id == id);
        if let Some(poller) = position.and_then(|position| pollers.remove(position)) {
            // This tells nothing about the store, so it need not wait for a commit.
            let _gone = poller.responder.send(Ok(Answer::Stale));
        }
    }

    /// Tells the executions whose attempts can now be taken.
    pub(super) fn dispatch(&mut self) {
        while let Some(pool) = self.memory.queues.news.pop_first() {
            if pool.has_slots() { self.fill_slots(&pool) } else { self.serve_pollers(&pool) }
        }
    }

    fn fill_slots(&mut self, pool: &Pool) {
        while !self.takers.is_draining {
            let slots = self.takers.slots.entry(pool.clone()).or_default();
            if slots.in_use >= slots.limit.unwrap_or(1) {
                return;
            }
            let held = |share: &Share| slots.by_share.get(share).copied().unwrap_or(0);
            let Memory { queues, elsewhere, .. } = &mut self.memory;
            let claimed = elsewhere.pop(pool, held, || queues.first(pool, held));
            let Some((share, place)) =
                claimed.or_else(|| queues.pop(pool, &AccessScope::EVERYTHING, held))
            else {
                return;
            };
            slots.in_use += 1;
            *slots.by_share.entry(share.clone()).or_default() += 1;
            let ticket = self.ids.ticket(self.turn.now);
            self.takers.taken.insert(ticket, (pool.clone(), share.clone()));
            let (execution, attempt) = (place.execution, attempt_of(place.attempt));
            if self.partitions().contains(execution.partition()) {
                self.suggest(execution, Some(&share), Order::Send { attempt, ticket });
            } else {
                let claim = Work::Claim { execution, attempt, holder: self.id() };
                self.turn.actions.push(Action::Start(ticket, claim));
            }
        }
    }

    fn serve_pollers(&mut self, pool: &Pool) {
        let Some(pollers) = self.takers.pollers.get_mut(pool) else { return };
        // Pollers that may take none of the waiting tasks keep their places at the front.
        let mut passed = 0;
        while let Some(poller) = pollers.remove(passed) {
            if poller.responder.is_closed() {
                continue;
            }
            let Some((share, place)) = self.memory.queues.pop(pool, &poller.scope, |_| 0) else {
                let is_empty = poller.scope.has_every_machine();
                pollers.insert(passed, poller);
                if is_empty || !self.memory.queues.pools.contains_key(pool) {
                    return;
                }
                passed += 1;
                continue;
            };
            let order = Order::Take { attempt: attempt_of(place.attempt), worker: poller.worker };
            let letter = Letter { order, receipt: Receipt::of(poller.responder) };
            self.memory.scheduler.add(place.execution, Some(&share), letter);
        }
    }
}
