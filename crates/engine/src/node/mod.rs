//! The one decider of a process. It does no I/O and reads no clock.
//!
//! To drive a [`Node`]:
//!
//! 1. [`Node::take_up`] a lease, with what the store has for it.
//! 2. Give it commands with [`Node::accept`], and call [`Node::work`] after those, whenever
//!    [`Node::has_work`], and by [`Node::next_deadline`].
//! 3. End the turn with [`Node::seal`], commit it, and only then carry out its actions. The next turn
//!    can be prepared meanwhile.
//! 4. If a commit or a lookup fails, call [`Node::fail`] and begin again. All that a node holds is a
//!    copy of what is stored or a request not yet answered, so it can always forget it.

mod announce;
mod attempts;
mod burst;
mod cache;
mod damage;
mod executions;
mod fair;
mod functions;
mod ids;
mod inbox;
mod live;
mod map_runs;
mod nested;
mod queues;
mod redrives;
mod requests;
mod retention;
mod scheduler;
mod starts;
mod timers;
mod turn;
mod watchers;
mod window;

use std::sync::Arc;

use dandori_interpreter::Timestamp;
use dandori_store::{Stage, Ticket};
use foldhash::{HashMap, HashSet};

pub(crate) use self::live::{Job, Live};
pub(crate) use self::map_runs::Run;
pub(crate) use self::nested::nesting;
use self::scheduler::Ready;
use crate::cluster::Lease;
use crate::context::Context;
use crate::lookup::{Found, Lookup, Recovered};
use crate::message::{Action, Answer, Command, Commit, Order, Request, Responder, Work};
use crate::stored::attempt_of;

pub(crate) struct Node {
    context: Arc<Context>,
    /// `None` from a failure until the next [`Node::take_up`].
    lease: Option<Lease>,
    ids: ids::Ids,
    turn: turn::Turn,
    memory: Memory,
    takers: queues::Takers,
    /// Requests that went to another node, by the id that its reply will carry.
    forwarded: HashMap<u64, Responder>,
    /// Calls that may be stored as sent, but were never made because their commit seemed to fail.
    never_left: HashSet<Ticket>,
    suspects: damage::Suspects,
    meters: announce::Meters,
}

/// What is only true while every turn commits and no partition moves.
#[derive(Default)]
struct Memory {
    /// Word from work with an earlier ticket is about something forgotten.
    first_ticket: Ticket,
    scheduler: scheduler::Scheduler,
    cache: cache::Cache,
    starts: starts::Starts,
    timers: timers::Timers,
    queues: queues::Queues,
    elsewhere: functions::Elsewhere,
    inbox: inbox::Inbox,
    runs: map_runs::Runs,
    set_aside: damage::SetAside,
    sweep: retention::Sweep,
    watchers: watchers::Watchers,
}

impl Node {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self {
            ids: ids::Ids::new(context.options.seed),
            context,
            lease: None,
            turn: turn::Turn::default(),
            memory: Memory::default(),
            takers: queues::Takers::default(),
            forwarded: HashMap::default(),
            never_left: HashSet::default(),
            suspects: damage::Suspects::default(),
            meters: announce::Meters::default(),
        }
    }

    /// The lease that it works under, unless it has failed.
    pub(crate) fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    /// Begins afresh from the store. Every earlier turn must have been committed or have failed.
    /// `is_running` says whether work that this node started is still going on.
    pub(crate) fn take_up(
        &mut self,
        lease: Lease,
        found: Recovered,
        now: Timestamp,
        is_running: &dyn Fn(Ticket) -> bool,
    ) {
        debug_assert!(self.turn.changes.is_empty(), "a turn is not sealed");
        self.turn.now = now;
        let unanswered = self.forget();
        self.ids.continue_after(lease.node, found.highest_id);
        self.memory.first_ticket = self.ids.ticket(now);
        self.memory.inbox = inbox::Inbox::new(self.ids.unused_positions());
        self.takers.keep_slots(is_running);
        let node = self.lease.insert(lease).node;

        self.memory.timers.begin(found.timers);
        found.queues.iter().for_each(|queue| self.memory.queues.discover(queue));
        self.review_functions();
        self.recover_runs(&found.map_runs);
        // Mail comes first, since it may hold the result of a call whose holder is gone.
        self.open_mail(vec![found.mail]);
        self.never_left.retain(|ticket| found.attempts.iter().any(|held| held.ticket == *ticket));
        for held in found.attempts {
            let (attempt, ticket) = (attempt_of(held.attempt), held.ticket);
            if held.holder != node || !is_running(ticket) {
                let never_left = held.holder == node && self.never_left.contains(&ticket);
                self.suggest(held.execution, None, Order::Adopt { attempt, ticket, never_left });
            } else if held.stage == Stage::Cancelling {
                self.turn.actions.push(Action::Cancel(ticket));
            }
        }
        found.damaged.into_iter().for_each(|execution| self.tick(execution));
        for (request, receipt) in unanswered {
            self.deliver(request, receipt);
        }
    }

    /// Forgets all that a failed commit may have made untrue. `lost` are that commit's actions.
    /// Returns what must be done at once.
    pub(crate) fn fail(&mut self, mut lost: Vec<Action>) -> Vec<Action> {
        lost.extend(self.turn.take().actions);
        for action in lost {
            if let Action::Start(ticket, Work::Call(_)) = action {
                self.never_left.insert(ticket);
            }
        }
        self.lease = None;
        self.suspects.note_failure();
        self.forget();
        self.turn.take().actions
    }

    /// Returns the requests that callers wait for and that have changed nothing yet.
    fn forget(&mut self) -> Vec<(Request, inbox::Receipt)> {
        let Memory { scheduler, starts, runs, .. } = std::mem::take(&mut self.memory);
        self.turn.actions.extend(runs.tickets().map(Action::Cancel));
        let requests = scheduler.into_requests().chain(starts.into_requests());
        requests
            .filter(|(_, receipt)| matches!(receipt.reply_to, inbox::ReplyTo::Here(_)))
            .map(|(request, receipt)| (request, inbox::Receipt { position: None, ..receipt }))
            .collect()
    }

    pub(crate) fn accept(&mut self, command: Command, now: Timestamp) {
        self.turn.now = now;
        let is_current = |ticket| ticket >= self.memory.first_ticket;
        match command {
            Command::SlotFreed(ticket) => self.free_slot(ticket),
            Command::Poll { activity, poller } => self.poll(&activity, poller),
            Command::Withdraw { activity, poller } => self.withdraw(&activity, poller),
            Command::Drain(responder) => {
                self.takers.is_draining = true;
                self.accept(Command::Barrier(responder), now);
            }
            // Dropping a responder tells its caller that the store has failed.
            _ if self.lease.is_none() => {}
            Command::Request(request, responder) => {
                self.deliver(request, inbox::Receipt::of(responder))
            }
            Command::Audited(request, note, responder) => {
                let receipt = inbox::Receipt { audit: Some(note), ..inbox::Receipt::of(responder) };
                self.deliver(request, receipt)
            }
            Command::Barrier(responder) => self.turn.respond(responder, Ok(Answer::Done(now))),
            Command::ReviewFunctions => self.review_functions(),
            Command::CallsElsewhere(calls) => self.consider_calls_elsewhere(calls),
            Command::Mail => self.memory.inbox.expect_mail(),
            Command::Found(ticket, found) if is_current(ticket) => self.learn(ticket, found),
            Command::Interpreted(ticket, job) if is_current(ticket) => {
                self.memory.scheduler.push(&job.live.share.clone(), Ready::Interpreted(job));
            }
            Command::Found(..) | Command::Interpreted(..) => {}
            Command::Feed { run, ticket, feed } => self.feed_run(run, ticket, feed),
            Command::Exported { run, ticket, export } => self.finish_run(run, ticket, export),
        }
    }

    fn learn(&mut self, ticket: Ticket, found: Found) {
        match found {
            Found::Executions(loaded) => self.take_loaded(loaded),
            Found::Starts(edits, admissions) => self.admit_looked_up(edits, admissions),
            Found::Mail(ranges) => self.open_mail(ranges),
            Found::Timers(timers) => self.memory.timers.add_page(timers),
            Found::Queue(name, queued) => self.memory.queues.add_page(&name, queued),
            Found::Children(run, children) => self.take_children(run, ticket, children),
            Found::Expired(expired) => self.delete_expired(expired),
        }
    }

    /// Does what there is to do, machine by machine in rotation, until the turn is full.
    pub(crate) fn work(&mut self, now: Timestamp) {
        self.turn.now = now;
        if self.lease.is_none() {
            return;
        }
        self.fire_timers();
        self.retry_set_aside();
        self.release_held_runs();
        self.keep_house();
        while !self.turn.is_full() {
            self.dispatch();
            match self.memory.scheduler.pop() {
                Some(Ready::Execution(id)) => self.visit(id),
                Some(Ready::Start(start)) => self.consider_start(*start),
                Some(Ready::Interpreted(job)) => self.finish_job(*job),
                Some(Ready::MapRun(run)) => self.advance_run(run),
                None => break,
            }
            self.turn.count_step();
        }
    }

    /// Ends the turn, unless nothing has come of it.
    pub(crate) fn seal(&mut self) -> Option<Commit> {
        if self.lease.is_some() {
            self.save_runs();
            self.memory.inbox.save_undelivered(&mut self.turn.changes);
            let Memory { scheduler, cache, starts, timers, queues, inbox, .. } = &mut self.memory;
            // Mail can wait in the store while the node is behind.
            let mail = scheduler.is_keeping_up().then(|| inbox.next_lookup()).flatten();
            let single = [cache.next_lookup(), starts.next_lookup(), timers.next_lookup(), mail];
            for lookup in single.into_iter().flatten().chain(queues.next_lookups()) {
                self.look_up(lookup);
            }
        }
        let mut commit = self.turn.take();
        // An answer drawn from memory is only true while the lease holds, even if nothing changed.
        let answers = commit.actions.iter().any(|action| matches!(action, Action::Respond(..)));
        let must_fence = self.context.is_shared && (answers || !commit.changes.is_empty());
        commit.fence = self.lease.as_ref().filter(|_| must_fence).map(|lease| lease.node);
        (!commit.changes.is_empty() || !commit.actions.is_empty()).then_some(commit)
    }

    /// Whether the turn can take more.
    pub(crate) fn has_room(&self) -> bool {
        !self.turn.is_full()
    }

    /// Whether [`Node::work`] has something to do whatever the time.
    pub(crate) fn has_work(&self) -> bool {
        let Memory { scheduler, queues, .. } = &self.memory;
        self.lease.is_some()
            && (!scheduler.is_idle() || queues.has_news() || self.has_run_to_release())
    }

    /// When an execution's timer is next due.
    pub(crate) fn next_timer(&self) -> Option<Timestamp> {
        self.memory.timers.next().filter(|_| self.memory.scheduler.has_room())
    }

    /// When to call [`Node::work`] at the latest.
    pub(crate) fn next_deadline(&self) -> Option<Timestamp> {
        self.lease.as_ref()?;
        let Memory { set_aside, sweep, .. } = &self.memory;
        [self.next_timer(), set_aside.next_retry(), sweep.next()].into_iter().flatten().min()
    }

    /// How many item readers only wait for this node to want more.
    pub(crate) fn paused_readers(&self) -> usize {
        self.memory.runs.paused_readers()
    }

    fn start_work(&mut self, work: Work) -> Ticket {
        let ticket = self.ids.ticket(self.turn.now);
        self.turn.actions.push(Action::Start(ticket, work));
        ticket
    }

    fn look_up(&mut self, lookup: Lookup) -> Ticket {
        self.start_work(Work::LookUp(lookup))
    }
}
