//! Task attempts: queued, sent, and then over. Which of these is stored decides what a crash does.

use dandori_asl::{Failure, Pattern, Payload, ResourceKind};
use dandori_interpreter::{Attempt, Budget, Call, Signal};
use dandori_store::{Address, NodeId, Queued, Stage, Ticket};

use super::executions::Decision;
use super::live::Step;
use super::nested::{self, nesting};
use super::queues::Pool;
use super::{Live, Node};
use crate::message::{Action, Answer, CallWork, Order, Report, Request, Work};
use crate::stored::{Log, Mail, OpenAttempt, Outgoing, Unknown, attempt_key, record};
use crate::{AttemptId, Caller, Task};

const LOST: &str = "Dandori stopped after this call was sent and before its result was stored, so the call may or may not have taken effect.";

impl Node {
    /// Takes a new attempt from the interpreter.
    pub(super) fn schedule(&mut self, live: &mut Live, call: Call) {
        let open = OpenAttempt {
            outgoing: Outgoing { call, submitted: None },
            unknown: Unknown::default(),
            stage: Stage::Queued,
            holder: None,
            ticket: Ticket::default(),
            queue: None,
            child: None,
        };
        let call = &open.outgoing.call;
        let is_mocked = live.entry.origin.test_case.is_some()
            && self.context.tasks.is_mocked(&self.task(live, call));
        match (nesting(&call.resource.kind), &call.resource.kind) {
            (Some(nesting), _) if !is_mocked => self.start_child(live, open, nesting),
            (_, ResourceKind::Activity { .. }) if !is_mocked => {
                let pool = Pool::activity(&call.resource.arn);
                self.enqueue(live, open, &pool);
            }
            _ => self.enqueue_call(live, open),
        }
    }

    fn enqueue_call(&mut self, live: &mut Live, open: OpenAttempt) {
        let slots = self.slots_for(&self.task(live, &open.outgoing.call));
        let pool = Pool::of_slots(&slots.pool);
        self.takers.set_limit(&pool, slots.limit);
        self.enqueue(live, open, &pool);
    }

    fn enqueue(&mut self, live: &mut Live, open: OpenAttempt, pool: &Pool) {
        let (ticket, queue) = (self.ids.ticket(self.turn.now), Some(pool.queue(&live.share)));
        self.save_attempt(
            live,
            OpenAttempt { stage: Stage::Queued, holder: None, ticket, queue, ..open },
        );
    }

    fn task(&self, live: &Live, call: &Call) -> Task {
        let origin = &live.entry.origin;
        // An event call is made in its parent's name, and may carry its parent's token.
        let (execution_arn, token) = match origin.detached_from() {
            Some(parent) => (parent.arn.clone(), Some((parent.execution, parent.attempt))),
            None => {
                let has_token = call.resource.pattern() == Pattern::WaitForTaskToken;
                (
                    live.execution.identity().arn.clone(),
                    has_token.then_some((live.id(), call.attempt)),
                )
            }
        };
        let detached_from = origin.detached_from().map(|it| (it.execution, it.attempt));
        let (execution, attempt) = detached_from.unwrap_or((live.id(), call.attempt));
        Task {
            call: call.clone(),
            id: AttemptId::new(execution, attempt),
            is_detached: detached_from.is_some(),
            caller: Caller::of(live.execution.identity()),
            execution_arn,
            machine_name: live.entry.machine_name().to_owned(),
            test_case: origin.test_case.clone(),
            scope: live.program.scope.clone(),
            token: token.map(|(execution, attempt)| self.context.tokens.issue(execution, attempt)),
        }
    }

    /// Stores an attempt, and keeps the queues and slots in step with it.
    pub(super) fn save_attempt(&mut self, live: &mut Live, open: OpenAttempt) {
        debug_assert!(
            open.queue.is_none() || open.holder.is_none(),
            "a queued attempt is not held"
        );
        let (execution, attempt) = (live.id(), open.outgoing.call.attempt);
        let earlier = self.let_go(live, attempt);
        if open.stage == Stage::Submitted && earlier.is_some_and(|it| it.holder == Some(self.id()))
        {
            self.free_slot(open.ticket);
        }
        let changes = &mut self.turn.changes;
        let record = live.known.encode(changes, execution, &open.outgoing, &open.unknown);
        let row = open.row(&live.entry.row, record);
        if let Some(queue) = &row.queue {
            self.memory.queues.insert(queue, row.place());
        }
        changes.put_attempt(row);
        live.attempts.insert(attempt, open);
    }

    /// Takes an attempt out of memory and out of its queue.
    fn let_go(&mut self, live: &mut Live, attempt: Attempt) -> Option<OpenAttempt> {
        let open = live.attempts.remove(&attempt)?;
        if let Some(queue) = &open.queue {
            self.memory.queues.remove(queue, &place(live, &open));
        }
        Some(open)
    }

    /// Deletes an attempt that is over. Its slot is freed in the turn that stores its result, so a
    /// crash leaves no more calls unknown than there are slots.
    pub(super) fn forget_attempt(&mut self, live: &mut Live, attempt: Attempt) {
        if let Some(open) = self.let_go(live, attempt) {
            self.turn.changes.delete_attempt(live.id(), attempt_key(attempt));
            if open.holder == Some(self.id()) {
                self.free_slot(open.ticket);
            }
        }
    }

    /// Ends an attempt that no result ended, and stops whatever it set going.
    pub(super) fn abandon(&mut self, live: &mut Live, attempt: Attempt) {
        let Some(open) = self.let_go(live, attempt) else {
            return self.abandon_runs(live.id(), Some(attempt));
        };
        self.cancel_work(open.holder, open.ticket);
        open.child.into_iter().for_each(|child| self.stop_child(child, &live.entry.arn()));
        if open.holder.is_some() && open.outgoing.starts_job() {
            // The row stays until the job is cancelled, so that another node can if the holder dies.
            self.save_attempt(live, OpenAttempt { stage: Stage::Cancelling, ..open });
        } else {
            self.turn.changes.delete_attempt(live.id(), attempt_key(attempt));
        }
    }

    pub(super) fn abandon_attempts(&mut self, live: &mut Live) {
        for attempt in Vec::from_iter(live.attempts.keys().copied()) {
            self.abandon(live, attempt);
        }
    }

    pub(super) fn cancel_work(&mut self, holder: Option<NodeId>, ticket: Ticket) {
        match holder {
            Some(holder) if holder == self.id() => self.turn.actions.push(Action::Cancel(ticket)),
            None | Some(NodeId::GONE) => {}
            Some(holder) => self.post(Address::Node(holder), &Mail::Cancel(ticket)),
        }
    }

    /// Stores a queued attempt as sent, and returns it. This evaluates nothing.
    fn mark_sent(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        holding: Option<(NodeId, Ticket)>,
        worker: Option<String>,
    ) -> Option<OpenAttempt> {
        let mut open = live.attempts.get(&attempt).filter(|open| open.queue.is_some())?.clone();
        (open.stage, open.queue) = (Stage::Sent, None);
        if let Some((holder, ticket)) = holding {
            (open.holder, open.ticket) = (Some(holder), ticket);
        }
        let attempt_becomes = Some(Box::new(open.clone()));
        let step = Step { attempt_becomes, ..Step::of(Signal::Sent { attempt, worker }) };
        self.interpret(live, step, Budget::NONE);
        // The event of its start may have been the last that the history had room for.
        live.attempts.get(&attempt).is_some_and(|now| now.stage == Stage::Sent).then_some(open)
    }

    /// Makes a call that has been given a slot, once this turn is committed.
    pub(super) fn send_call(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        ticket: Ticket,
    ) -> Answer {
        let (may_send, holding) = (!self.takers.is_draining, Some((self.id(), ticket)));
        match may_send.then(|| self.mark_sent(live, attempt, holding, None)).flatten() {
            Some(open) => self.begin_work(live, &open),
            None => self.free_slot(ticket),
        }
        Answer::Done(self.turn.now)
    }

    fn begin_work(&mut self, live: &Live, open: &OpenAttempt) {
        let task = self.task(live, &open.outgoing.call);
        // The limit is unknown after a restart, and a reload may change it.
        if let Some(pool) = self.takers.pool_of(open.ticket)
            && let limit = self.slots_for(&task).limit
            && self.takers.set_limit(&pool, limit)
        {
            self.note_news(&pool);
        }
        let (submitted, is_abandoned) =
            (open.outgoing.submitted.clone(), open.stage == Stage::Cancelling);
        let call = CallWork { execution: live.id(), task, submitted, is_abandoned };
        self.turn.actions.push(Action::Start(open.ticket, Work::Call(Box::new(call))));
    }

    /// Gives a queued call to another node. A claim whose answer was lost gets the same one again.
    pub(super) fn hand_to_node(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        holder: NodeId,
        ticket: Ticket,
    ) -> Answer {
        // A node's calls are taken over when it goes, so one that has gone must get no more.
        if !self.lease.as_ref().is_some_and(|lease| lease.has_member(holder)) {
            return Answer::Stale;
        }
        self.mark_sent(live, attempt, Some((holder, ticket)), None);
        match live.attempts.get(&attempt) {
            Some(open) if (open.holder, open.ticket) == (Some(holder), ticket) => {
                Answer::Claimed(Box::new(self.task(live, &open.outgoing.call)))
            }
            _ => Answer::Stale,
        }
    }

    /// Gives a queued activity task to a worker.
    pub(super) fn hand_to_worker(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        worker: Option<String>,
    ) -> Answer {
        let Some(open) = self.mark_sent(live, attempt, None, worker) else { return Answer::Stale };
        let token = self.context.tokens.issue(live.id(), attempt);
        Answer::Task { token, input: open.outgoing.call.parameters }
    }

    /// Takes a holder's report. After a commit of unknown fate the same one may come again.
    pub(super) fn take_report(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        ticket: Ticket,
        report: Report,
        log: String,
    ) -> Decision {
        let open = live.attempts.get(&attempt).filter(|open| open.ticket == ticket);
        let job = match &report {
            Report::Progress { .. } if open.is_none() => return Decision::STALE,
            Report::Progress { job, .. } => Some(job.clone()),
            _ => None,
        };
        // The log of an attempt that timed out or was stopped comes after its end, and is kept too.
        if !log.is_empty() || job.is_some() {
            let state = open.map(|open| open.outgoing.call.state.clone()).unwrap_or_default();
            let log = Log { state, at: self.turn.now, text: log, job };
            self.turn.changes.put_log(live.id(), attempt_key(attempt), record::encode(&log));
        }
        let Some(open) = open else { return Decision::STALE };
        if let Report::Progress { submitted, .. } = report {
            let mut open = open.clone();
            open.outgoing.submitted = Some(submitted);
            self.save_attempt(live, open);
            return Decision::Answer(Ok(Answer::Done(self.turn.now)));
        }
        if open.stage == Stage::Cancelling {
            let mut open = open.clone();
            match report {
                Report::Returned(Ok(response)) => {
                    open.outgoing.submitted = Some(response);
                    self.save_attempt(live, open);
                }
                _ => self.forget_attempt(live, attempt),
            }
            return Decision::STALE;
        }
        let step = match report {
            Report::Cancelled | Report::Progress { .. } => return Decision::STALE,
            Report::Completed(result) => Step::of(Signal::Completed { attempt, result }),
            _ if open.stage == Stage::Submitted => {
                return Decision::Answer(Ok(Answer::Done(self.turn.now)));
            }
            Report::Returned(result) => returned(open, result),
            Report::Accepted { response, event } => {
                let then = Some(nested::event_call(live, &open.outgoing.call, event));
                Step { then, ..returned(open, Ok(response)) }
            }
            Report::Mocked(result) => mocked(live, open, result),
        };
        Decision::Evaluate(step)
    }

    /// Takes over an attempt that nobody is working on.
    pub(super) fn adopt(
        &mut self,
        live: &mut Live,
        attempt: Attempt,
        ticket: Ticket,
        never_left: bool,
    ) -> Decision {
        let is_held = |open: &&OpenAttempt| open.ticket == ticket && open.holder.is_some();
        let Some(open) = live.attempts.get(&attempt).filter(is_held).cloned() else {
            return Decision::STALE;
        };
        if open.outgoing.submitted.is_some() {
            let (holder, ticket) = (Some(self.id()), self.ids.ticket(self.turn.now));
            let open = OpenAttempt { holder, ticket, ..open };
            self.begin_work(live, &open);
            self.save_attempt(live, open);
            return Decision::STALE;
        }
        let task = self.task(live, &open.outgoing.call);
        match open.stage {
            // Nothing names the job, if there is one.
            Stage::Cancelling => self.forget_attempt(live, attempt),
            Stage::Sent if !never_left && !self.context.tasks.is_repeatable(&task) => {
                let failure = Failure::new(self.context.tasks.lost_error(&task), LOST);
                match (live.entry.is_express(), live.entry.origin.synchronous) {
                    (true, false) => self.restart(live),
                    (true, true) => return Decision::Evaluate(Step::of(Signal::Stop(failure))),
                    (false, _) => return Decision::Evaluate(returned(&open, Err(failure))),
                }
            }
            _ => self.enqueue_call(live, open),
        }
        Decision::STALE
    }
}

pub(super) fn place(live: &Live, open: &OpenAttempt) -> Queued {
    let attempt = attempt_key(open.outgoing.call.attempt);
    Queued { ticket: open.ticket, execution: live.id(), attempt }
}

/// The step for a call that has come back, which may only be the beginning of its task.
fn returned(open: &OpenAttempt, result: Result<Payload, Failure>) -> Step {
    let Call { attempt, resource, .. } = &open.outgoing.call;
    let submitted = || Box::new(OpenAttempt { stage: Stage::Submitted, ..open.clone() });
    let attempt_becomes = match (&result, resource.pattern()) {
        (Err(_), _) | (_, Pattern::RequestResponse) => None,
        (Ok(_), Pattern::WaitForTaskToken) => {
            Some(Box::new(OpenAttempt { holder: None, ..*submitted() }))
        }
        (Ok(response), Pattern::Sync | Pattern::SyncJson) => {
            let mut following = submitted();
            following.outgoing.submitted = Some(response.clone());
            Some(following)
        }
    };
    Step { attempt_becomes, ..Step::of(Signal::Returned { attempt: *attempt, result }) }
}

/// A mock's result stands for the response that submits a job or a token, and for its end.
fn mocked(live: &Live, open: &OpenAttempt, result: Result<Payload, Failure>) -> Step {
    let attempt = open.outgoing.call.attempt;
    if open.outgoing.call.resource.pattern() == Pattern::RequestResponse {
        return returned(open, result);
    }
    let response = Ok(result.clone().unwrap_or_else(|_| Payload::empty()));
    let end = Order::Signal(Signal::Completed { attempt, result });
    Step {
        signal: Signal::Returned { attempt, result: response },
        attempt_becomes: Some(Box::new(OpenAttempt {
            stage: Stage::Submitted,
            holder: None,
            ..open.clone()
        })),
        then: Some(Request::Execution(live.id(), end)),
    }
}
