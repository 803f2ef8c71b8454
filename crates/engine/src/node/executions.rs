//! An execution's life after its start: loaded for its orders, and closed.

use dandori_interpreter::{Budget, Outcome, Signal};
use dandori_store::{ExecutionId, Kind, Status, Time};

use super::live::{Step, is_heavy};
use super::scheduler::{Letter, Thread};
use super::{Live, Node};
use crate::lookup::Loaded;
use crate::message::{Answer, Order, Report};
use crate::stored::{Closed, Entry, KnownPayloads, Unknown};
use crate::{Result, registry};

/// What an order leads to.
pub(super) enum Decision {
    Answer(Result<Answer>),
    /// A step that may evaluate expressions. The answer says whether it was accepted.
    Evaluate(Step),
}

impl Decision {
    pub(super) const STALE: Self = Self::Answer(Ok(Answer::Stale));
}

impl Order {
    fn has_heavy_result(&self) -> bool {
        match self {
            Self::Signal(Signal::Returned { result, .. } | Signal::Completed { result, .. })
            | Self::Report {
                report:
                    Report::Returned(result) | Report::Completed(result) | Report::Mocked(result),
                ..
            } => result.as_ref().is_ok_and(is_heavy),
            _ => false,
        }
    }
}

impl Node {
    /// Gives an execution its next letter, or has it loaded.
    pub(super) fn visit(&mut self, id: ExecutionId) {
        if !self.memory.scheduler.is_here(id) {
            return;
        }
        match self.memory.cache.take(id).filter(|live| live.is_up_to_date(&self.context)) {
            Some(live) => self.serve(live),
            None => self.load(id),
        }
    }

    fn load(&mut self, id: ExecutionId) {
        let share = self.memory.scheduler.await_load(id);
        self.memory.cache.want(&share, id);
    }

    pub(super) fn take_loaded(&mut self, loaded: Vec<(ExecutionId, Loaded)>) {
        let skipped = loaded.iter().filter(|(_, it)| matches!(it, Loaded::Skipped)).count();
        self.memory.cache.note_loaded(loaded.len() - skipped, skipped);
        for (id, loaded) in loaded {
            match loaded {
                Loaded::Whole(live, runs) => {
                    runs.into_iter().for_each(|run| self.remember_run(run));
                    let Some(live) = self.unless_unfit(live) else { continue };
                    // Serving it now means that it moves on even if the cache has no room for it.
                    if self.turn.is_full() { self.keep_in_memory(live) } else { self.serve(live) }
                }
                Loaded::Damaged(remains) => self.take_damaged(*remains),
                Loaded::Missing => self.turn_letters_away(id),
                Loaded::Skipped => self.load(id),
            }
            self.turn.count_step();
        }
    }

    fn serve(&mut self, mut live: Box<Live>) {
        let id = live.id();
        self.suspects.begin(id);
        let is_costly = live.entry.is_running()
            && (live.is_costly()
                || self.memory.scheduler.peek(id).is_some_and(Order::has_heavy_result));
        let costly = is_costly.then(|| live.weight());
        let Some((mut letter, thread)) = self.memory.scheduler.next_letter(id, &live.share, costly)
        else {
            return self.keep_in_memory(live);
        };
        letter.receipt.concerns(&live.entry);
        if matches!(letter.order, Order::Watch) && live.entry.is_running() {
            self.watch(id, letter.receipt);
            return self.put_back(live);
        }
        let outcome = match self.decide(&mut live, letter.order.clone()) {
            Decision::Answer(outcome) => outcome,
            Decision::Evaluate(step) => {
                let step = self.unless_machine_is_deleted(&live, step);
                if thread == Thread::Pool {
                    return self.interpret_on_pool(live, step, letter);
                }
                Ok(self.interpret(&mut live, step, Budget::LIGHT))
            }
        };
        self.answer(letter.receipt, outcome);
        self.put_back(live);
    }

    /// Ends an execution's step.
    pub(super) fn put_back(&mut self, live: Box<Live>) {
        if live.is_worth_keeping(&self.context) {
            self.keep_in_memory(live);
        } else {
            self.memory.scheduler.rest(live.id());
            self.suspects.end();
        }
    }

    fn keep_in_memory(&mut self, live: Box<Live>) {
        if self.memory.scheduler.rest(live.id()) || live.entry.is_running() {
            self.memory.cache.put(live);
        }
        self.suspects.end();
    }

    fn decide(&mut self, live: &mut Live, order: Order) -> Decision {
        let now = self.turn.now;
        self.open_if_unopened(live);
        let is_stop = matches!(order, Order::Signal(Signal::Stop(_)));
        if is_stop && self.abandon_detached_runs(live.id()) && !live.entry.is_running() {
            return Decision::Answer(Ok(Answer::Done(now)));
        }
        let outcome = match order {
            // These also concern closed executions, which may have jobs to cancel or children to stop.
            Order::Report { attempt, ticket, report, log } => {
                return self.take_report(live, attempt, ticket, report, log);
            }
            Order::Adopt { attempt, ticket, never_left } => {
                return self.adopt(live, attempt, ticket, never_left);
            }
            Order::ChildStarted { attempt, child, response } => {
                return self.note_child(live, attempt, child, response);
            }
            Order::Send { attempt, ticket } => Ok(self.send_call(live, attempt, ticket)),
            Order::Claim { attempt, ticket, holder } => {
                Ok(self.hand_to_node(live, attempt, holder, ticket))
            }
            Order::Take { attempt, worker } => Ok(self.hand_to_worker(live, attempt, worker)),
            Order::Redrive { client_token } => self.redrive(live, client_token, None),
            Order::Revise { client_token, revision } => {
                self.redrive(live, client_token, Some(revision))
            }
            Order::RedriveFailures { run, revision } => self.redrive_failures(run, revision),
            Order::Reopen { round } => Ok(self.reopen_child(live, round)),
            Order::Watch => Ok(Answer::Done(now)),
            Order::Signal(_) if !live.entry.is_running() => Ok(Answer::Stale),
            Order::Signal(signal) => return self.take_signal(live, signal),
        };
        Decision::Answer(outcome)
    }

    fn take_signal(&mut self, live: &mut Live, signal: Signal) -> Decision {
        match signal {
            Signal::Tick | Signal::Returned { .. } | Signal::Completed { .. } => {
                Decision::Evaluate(Step::of(signal))
            }
            _ => Decision::Answer(Ok(self.interpret(live, Step::of(signal), Budget::NONE))),
        }
    }

    /// As on AWS, an execution whose machine is deleted fails at its next transition.
    fn unless_machine_is_deleted(&self, live: &Live, step: Step) -> Step {
        let machine = live.entry.machine_name();
        let is_early = || live.execution.wake_at().is_none_or(|wake| wake > self.turn.now);
        if live.entry.row.kind == Kind::EventCall
            || !self.context.programs.is_deleting(machine)
            || (matches!(step.signal, Signal::Tick) && is_early())
        {
            return step;
        }
        Step { signal: Signal::Fail(registry::deleted(machine)), ..step }
    }

    /// Answers the letters of an execution that is gone.
    fn turn_letters_away(&mut self, id: ExecutionId) {
        for Letter { order, receipt } in self.memory.scheduler.take_letters(id) {
            let answer = self.decline(id, "deleted", order);
            self.answer(receipt, Ok(answer));
        }
        self.memory.scheduler.rest(id);
    }

    /// Gives back what an order that cannot be carried out was holding.
    pub(super) fn decline(&mut self, id: ExecutionId, arn: &str, order: Order) -> Answer {
        match order {
            Order::Send { ticket, .. } => self.free_slot(ticket),
            Order::ChildStarted { child, .. } => self.stop_child(child, arn),
            Order::Reopen { .. } => self.give_up_reopening(id),
            _ => {}
        }
        Answer::Stale
    }

    pub(super) fn save_row(&mut self, entry: &mut Entry, known: &mut KnownPayloads) {
        let (id, changes) = (entry.id(), &mut self.turn.changes);
        if entry.row.origin.is_empty() {
            entry.row.origin = known.encode(changes, id, &entry.origin, Unknown::NONE);
        }
        entry.row.ending = known.encode(changes, id, &entry.ending, &entry.unknown_ending);
        changes.put_execution(entry.row.clone());
        self.note_row_changed(entry, entry.is_origin_whole);
    }

    /// Keeps the rows that clients poll in step with the store.
    pub(super) fn note_row_changed(&mut self, entry: &Entry, is_as_stored: bool) {
        if entry.row.run.is_none() && !self.context.is_shared {
            self.turn.rows.written.push((entry.arn(), is_as_stored.then(|| entry.clone())));
        }
    }

    pub(super) fn set_status(
        &mut self,
        entry: &mut Entry,
        known: &mut KnownPayloads,
        status: Status,
    ) {
        entry.row.status = status;
        // A Map Run's children stay in the order of their items.
        if entry.row.run.is_none() {
            entry.row.listed = Time(self.turn.now.0);
        }
        self.save_row(entry, known);
    }

    pub(super) fn close(&mut self, entry: &mut Entry, known: &mut KnownPayloads, outcome: Outcome) {
        debug_assert!(entry.is_running(), "an execution closes once");
        let (now, status) = (self.turn.now, status_of(&outcome));
        if entry.row.kind == Kind::EventCall {
            return self.close_event_call(entry, status, outcome);
        }
        entry.ending.closed = Some(Closed { at: now, outcome });
        entry.ending.first_closed.get_or_insert(now);
        entry.is_ending_whole = true;
        entry.row.status = status;
        entry.label_failure();
        self.set_status(entry, known, status);
        self.announce_end(entry);
        self.tell_watchers_of_end(entry.id());
        self.tell_parent_of_end(entry);
        self.count_child(entry, Status::Running, status);
    }

    /// Nobody can ask about an event call, so nothing of it is kept.
    fn close_event_call(&mut self, entry: &mut Entry, status: Status, outcome: Outcome) {
        if let Outcome::Failed(failure) | Outcome::TimedOut(failure) = outcome {
            let caller = entry.origin.parent.as_ref().map(|parent| &parent.arn);
            tracing::warn!(
                caller,
                error = failure.error,
                "a function or job that no task waits for failed"
            );
        }
        entry.row.status = status;
        self.turn.changes.delete_execution(entry.id());
    }
}

fn status_of(outcome: &Outcome) -> Status {
    match outcome {
        Outcome::Succeeded(_) => Status::Succeeded,
        Outcome::Failed(_) => Status::Failed,
        Outcome::TimedOut(_) => Status::TimedOut,
        Outcome::Aborted(_) => Status::Aborted,
    }
}
