//! Clients, workers and the nodes' background work, each of which moves one step at a time.

use dandori_asl::{Pattern, Payload};
use dandori_interpreter::{Item, MapSource, Signal, Timestamp};
use dandori_store::{Group, Partitions, Ticket};
use rand::RngExt;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::machines::{self, ACTIVITY};
use super::outcomes::output;
use super::world::Simulation;
use crate::lookup::Source;
use crate::message::{
    Answer, CallWork, Command, Export, Feed, Order, Poller, Report, Request, Responder, RunPlace,
    Work,
};
use crate::runtime::items::Shaper;
use crate::stored::{Entry, Halt, attempt_of};
use crate::{Code, Error, Result};

/// An actor, and the process and ticket that it lives and dies with. Clients have none.
pub type Placed = (Option<(usize, Ticket)>, Actor);

pub enum Actor {
    /// Repeats a request until it is answered. With none, it polls for an activity task.
    Asker {
        request: Option<Request>,
        then: Then,
        waiting: Option<(oneshot::Receiver<Result<Answer>>, i64)>,
    },
    Follower(Box<CallWork>),
    Worker(Work),
}

/// What someone does once a request has been answered.
pub enum Then {
    Nothing,
    Acknowledge(String),
    Follow(Box<CallWork>),
    Work,
}

impl Actor {
    pub fn of(work: Work) -> Self {
        match work {
            Work::Call(call) if call.submitted.is_some() => Self::Follower(call),
            work => Self::Worker(work),
        }
    }

    pub fn asker(request: Request, then: Then) -> Self {
        Self::Asker { request: Some(request), then, waiting: None }
    }

    pub fn activity_worker() -> Self {
        Self::Asker { request: None, then: Then::Work, waiting: None }
    }
}

fn report(call: &CallWork, ticket: Ticket, report: Report) -> Request {
    let order =
        Order::Report { attempt: call.task.call.attempt, ticket, report, log: String::new() };
    Request::Execution(call.execution, order)
}

fn result(call: &CallWork) -> Result<Payload, dandori_asl::Failure> {
    Ok(machines::answer(call.task.call.parameters.value()).into())
}

impl Simulation {
    pub fn act(&mut self, (place, actor): Placed) {
        let any = self.rng.random_range(0..self.processes.len());
        let (process, ticket) = place.unwrap_or((any, Ticket(0)));
        let next = match actor {
            actor if place.is_some() && self.pauses[process].is_some() => Some(actor),
            Actor::Worker(work) => self.work(process, ticket, work),
            Actor::Follower(call) => Some(self.follow(ticket, call)),
            Actor::Asker { request, then, waiting: None } => {
                let (responder, answer) = oneshot::channel();
                let command = self.command(request.clone(), responder);
                self.processes[process].commands.push(command);
                Some(Actor::Asker { request, then, waiting: Some((answer, self.now() + 3_000)) })
            }
            Actor::Asker { request, then, waiting: Some((mut answer, patience)) } => {
                match answer.try_recv() {
                    Err(TryRecvError::Empty) if self.now() < patience => {
                        Some(Actor::Asker { request, then, waiting: Some((answer, patience)) })
                    }
                    Err(_) | Ok(Err(Error::Fault(_))) => {
                        Some(Actor::Asker { request, then, waiting: None })
                    }
                    Ok(answer) => self.go_on(then, answer),
                }
            }
        };
        if place.is_some() && matches!(next, None | Some(Actor::Follower(_))) {
            self.processes[process].commands.push(Command::SlotFreed(ticket));
        }
        self.actors.extend(next.map(|actor| (place, actor)));
    }

    pub fn cancel(&mut self, process: usize, ticket: Ticket) {
        let is_meant = |(place, _): &Placed| *place == Some((process, ticket));
        let Some(index) = self.actors.iter().position(is_meant) else { return };
        match &mut self.actors[index].1 {
            Actor::Follower(call) | Actor::Asker { then: Then::Follow(call), .. } => {
                call.is_abandoned = true
            }
            Actor::Worker(Work::Call(call))
                if call.task.call.resource.pattern() == Pattern::Sync =>
            {
                call.is_abandoned = true;
            }
            // A report that is on its way is not called back.
            Actor::Asker { .. } => {}
            Actor::Worker(_) => {
                self.actors.swap_remove(index);
                self.processes[process].commands.push(Command::SlotFreed(ticket));
            }
        }
    }

    fn command(&mut self, request: Option<Request>, responder: Responder) -> Command {
        let activity = machines::arn("activity", ACTIVITY);
        match request.or_else(|| self.take_from_any_node(&activity)) {
            Some(request) => Command::Request(request, responder),
            None => Command::Poll {
                activity,
                poller: Poller {
                    id: self.rng.random(),
                    worker: None,
                    scope: Default::default(),
                    responder,
                },
            },
        }
    }

    fn take_from_any_node(&mut self, activity: &str) -> Option<Request> {
        let mut db = self.store.read().unwrap();
        let queue = db.queues(activity).unwrap().pop().filter(|_| self.rng.random())?;
        let task = db.queued_attempts(Partitions::ALL, &queue, None, 1).unwrap().pop()?;
        let order = Order::Take { attempt: attempt_of(task.attempt), worker: None };
        Some(Request::Execution(task.execution, order))
    }

    fn go_on(&mut self, then: Then, answer: Result<Answer>) -> Option<Actor> {
        match (then, answer) {
            (Then::Nothing, _) => None,
            (Then::Acknowledge(arn), answer) => {
                let is_repeat = matches!(
                    answer,
                    Err(Error::Refused { code: Code::ExecutionAlreadyExists, .. })
                );
                assert!(is_repeat || matches!(answer, Ok(Answer::Started { .. })), "{answer:?}");
                self.find(&arn).expect("an acknowledged execution is stored");
                self.acknowledged.insert(arn);
                None
            }
            (Then::Work, answer) => {
                if let Answer::Task { token, input } = answer.unwrap() {
                    let (execution, _) = self.processes[0].context.tokens.verify(&token).unwrap();
                    let is_first = self.tokens_taken.insert(token.clone());
                    assert!(
                        is_first || self.meddling.has_damaged(execution),
                        "two workers got one task"
                    );
                    self.answer_token(&token, &input);
                }
                Some(Actor::activity_worker())
            }
            (Then::Follow(mut call), answer) => {
                match answer.unwrap() {
                    Answer::Done(_) => {
                        self.open_jobs.insert((call.execution, call.task.call.attempt));
                    }
                    _ => call.is_abandoned = true,
                }
                Some(Actor::Follower(call))
            }
        }
    }

    pub fn find(&self, arn: &str) -> Result<Entry> {
        Entry::find(&mut self.store.read().unwrap(), arn, &self.processes[0].context.options)
    }

    /// Answers a token, perhaps twice.
    fn answer_token(&mut self, token: &str, input: &Payload) {
        let (execution, attempt) = self.processes[0].context.tokens.verify(token).unwrap();
        let result = Ok(machines::answer(input.value()).into());
        let request =
            Request::Execution(execution, Order::Signal(Signal::Completed { attempt, result }));
        for _ in 0..=u8::from(self.chance(4)) {
            self.actors.push((None, Actor::asker(request.clone(), Then::Nothing)));
        }
    }

    fn call(&mut self, ticket: Ticket, call: Box<CallWork>) -> Actor {
        let CallWork { execution, task, .. } = &*call;
        let is_first = self.sent.insert((*execution, task.call.attempt));
        // Either of these may begin again, and number its attempts from the start.
        let may_restart =
            task.execution_arn.contains(":express:") || self.meddling.has_damaged(*execution);
        assert!(is_first || may_restart, "an attempt was sent twice");
        task.token.iter().for_each(|token| self.answer_token(token, &task.call.parameters));
        let request = report(&call, ticket, Report::Returned(result(&call)));
        let is_job = task.call.resource.pattern() == Pattern::Sync;
        Actor::asker(request, if is_job { Then::Follow(call) } else { Then::Nothing })
    }

    fn follow(&mut self, ticket: Ticket, call: Box<CallWork>) -> Actor {
        if !call.is_abandoned && !self.rng.random_ratio(1, 10) {
            return Actor::Follower(call);
        }
        self.open_jobs.remove(&(call.execution, call.task.call.attempt));
        let end =
            if call.is_abandoned { Report::Cancelled } else { Report::Completed(result(&call)) };
        Actor::asker(report(&call, ticket, end), Then::Nothing)
    }

    fn work(&mut self, process: usize, ticket: Ticket, work: Work) -> Option<Actor> {
        let commands = match work {
            Work::Call(call) => return Some(self.call(ticket, call)),
            Work::Claim { .. } => unreachable!("no node is told of calls elsewhere"),
            Work::LookUp(lookup) => {
                self.processes[process].look_up(ticket, lookup);
                return None;
            }
            Work::Interpret(mut job) => {
                job.run(&self.processes[process].context);
                vec![Command::Interpreted(ticket, job)]
            }
            Work::Read { place, .. } => {
                let run = place.run;
                self.read_items(process, place)
                    .map(|feed| Command::Feed { run, ticket, feed })
                    .into()
            }
            Work::Export { place, halt, .. } => {
                vec![Command::Exported {
                    run: place.run,
                    ticket,
                    export: self.export(&place, halt),
                }]
            }
        };
        self.processes[process].commands.extend(commands);
        None
    }

    fn read_items(&self, process: usize, place: RunPlace) -> [Feed; 2] {
        let context = &self.processes[process].context;
        let source = Source::read(&mut self.store.read().unwrap(), context, place).unwrap();
        let MapSource::Inline(items) = &source.plan.source else {
            panic!("no machine has a reader")
        };
        let (items, template) =
            (Item::each_of(items, source.cursor.taken), source.template.clone());
        let total = Feed::Total(source.cursor.taken + items.len() as u64);
        let mut shaper = Shaper::new(source, String::new(), context.clone());
        let children = shaper.shape(&mut items.into_iter(), Timestamp(0)).unwrap();
        [Feed::Children { template, children, more: oneshot::channel().0 }, total]
    }

    fn export(&self, place: &RunPlace, halt: Option<Halt>) -> Export {
        let children = self.entries(Group::Run(place.run));
        let result = if halt.is_none() && children.iter().all(|child| child.ending.closed.is_some())
        {
            assert_eq!(children.len(), 2, "each item has one child");
            let outputs = children.iter().map(|child| output(child).unwrap_or("null".to_owned()));
            Ok(Payload::trusted(format!("[{}]", Vec::from_iter(outputs).join(","))))
        } else {
            // An export that a redrive has overtaken finds children running, and is ignored.
            Err(halt.unwrap_or(Halt::Redriving).failure())
        };
        Export { result, is_written: false }
    }
}
