//! The server's end: the workers that have joined for one function, and their calls.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use dandori_asl::Failure;
use dandori_engine::WorkerStatus;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, oneshot, watch};

use super::line::{Line, Outbox};
use super::{CallId, ToServer, ToWorker};
use crate::functions::log::keep_tail;
use crate::functions::{Invoked, LOST_ERROR, Origin, local};

/// A worker that asks to join.
pub struct Newcomer {
    pub name: String,
    pub slots: usize,
    /// Called whenever the number of its slots that count has changed, and before the end of any
    /// call that follows from it. So no further call is sent for a slot that is gone.
    pub on_change: Box<dyn Fn() + Send>,
}

#[derive(Default)]
pub(in crate::functions) struct Crew {
    roster: Mutex<Roster>,
    /// A slot has become free, or a worker has come or gone.
    changed: Notify,
}

#[derive(Default)]
struct Roster {
    members: BTreeMap<MemberId, Member>,
    last_id: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MemberId(u64);

struct Member {
    worker: Newcomer,
    joined: DateTime<Utc>,
    outbox: Outbox,
    calls: HashMap<CallId, Caller>,
    answered: u64,
    is_leaving: bool,
}

/// Whoever waits for a call. Dropping this tells them that the call is lost.
struct Caller {
    answer: oneshot::Sender<Invoked>,
    log: watch::Sender<String>,
}

/// One of a worker's slots, held for one call. Dropping it cancels the call.
pub(in crate::functions) struct Seat {
    crew: Arc<Crew>,
    member: MemberId,
    worker_name: String,
    outbox: Outbox,
    id: CallId,
    answer: oneshot::Receiver<Invoked>,
    log: watch::Receiver<String>,
}

impl Roster {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Member {
    /// Of a worker that is leaving, only the slots that are in use still count.
    fn slots(&self) -> usize {
        if self.is_leaving { self.calls.len() } else { self.worker.slots }
    }

    fn note_fewer_calls(&self) {
        if self.is_leaving {
            (self.worker.on_change)();
            if self.calls.is_empty() {
                self.outbox.send(&ToWorker::Dismissed, &[]);
            }
        }
    }
}

impl Crew {
    /// How many calls its workers can have at once.
    pub fn slots(&self) -> usize {
        self.roster.lock().members.values().map(Member::slots).sum()
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        let status = |member: &Member| WorkerStatus {
            name: member.worker.name.clone(),
            slots: member.slots(),
            running: member.calls.len(),
            answered: member.answered,
            joined: member.joined,
            is_leaving: member.is_leaving,
        };
        self.roster.lock().members.values().map(status).collect()
    }

    /// Waits for a free slot on the worker that has the most of them.
    pub async fn reserve(self: &Arc<Self>) -> Seat {
        loop {
            let changed = self.changed.notified();
            if let Some(seat) = self.free_seat() {
                return seat;
            }
            changed.await;
        }
    }

    fn free_seat(self: &Arc<Self>) -> Option<Seat> {
        let mut roster = self.roster.lock();
        let id = CallId(roster.next_id());
        let free = |member: &Member| member.slots() - member.calls.len();
        let (&member_id, member) = (roster.members.iter_mut())
            .filter(|(_, member)| free(member) > 0)
            .max_by_key(|(_, member)| free(member))?;
        let ((send_answer, answer), (send_log, log)) =
            (oneshot::channel(), watch::channel(String::new()));
        member.calls.insert(id, Caller { answer: send_answer, log: send_log });
        let (worker_name, outbox) = (member.worker.name.clone(), member.outbox.clone());
        Some(Seat { crew: self.clone(), member: member_id, worker_name, outbox, id, answer, log })
    }

    /// Waits until no worker is left that takes calls.
    pub async fn deserted(&self) {
        loop {
            let changed = self.changed.notified();
            if self.roster.lock().members.values().all(|member| member.is_leaving) {
                return;
            }
            changed.await;
        }
    }

    /// Adds a worker. It stays while the returned future runs, which ends with its connection, or
    /// when a reload has removed the function.
    pub fn admit<S: AsyncRead + AsyncWrite>(
        self: &Arc<Self>,
        worker: Newcomer,
        stream: S,
    ) -> impl Future<Output = std::io::Result<()>> + use<S> {
        let (line, outbox) = Line::new();
        let (joined, calls) = (Utc::now(), HashMap::new());
        let member = Member { worker, joined, outbox, calls, answered: 0, is_leaving: false };
        let mut roster = self.roster.lock();
        let id = MemberId(roster.next_id());
        (roster.members.entry(id).or_insert(member).worker.on_change)();
        drop(roster);
        self.changed.notify_waiters();
        let membership = Membership { crew: Arc::downgrade(self), id };
        line.run(stream, move |message: ToServer, body: Bytes| {
            membership.hear(message, &body);
            ControlFlow::Continue(())
        })
    }

    /// Changes a member, if it is still one.
    fn change(&self, id: MemberId, change: impl FnOnce(&mut Member)) {
        if let Some(member) = self.roster.lock().members.get_mut(&id) {
            change(member);
        }
        self.changed.notify_waiters();
    }
}

/// A worker's place in a crew, which it loses when this is dropped.
struct Membership {
    crew: Weak<Crew>,
    id: MemberId,
}

impl Membership {
    fn hear(&self, message: ToServer, body: &[u8]) {
        let Some(crew) = self.crew.upgrade() else { return };
        match message {
            ToServer::Answer { id, request_id, error, mut log } => {
                keep_tail(&mut log);
                let result = match error {
                    Some(error) => {
                        Err(crate::bounded_failure(&error, &String::from_utf8_lossy(body)))
                    }
                    None => local::parse(body).map_err(|it| it.into_failure(&request_id, &log)),
                };
                crew.change(self.id, |member| {
                    let Some(caller) = member.calls.remove(&id) else { return };
                    member.answered += 1;
                    member.note_fewer_calls();
                    let _given_up = caller.answer.send(Invoked { request_id, result, log });
                });
            }
            ToServer::Printed { id, mut log } => {
                keep_tail(&mut log);
                let roster = crew.roster.lock();
                if let Some(caller) = roster.members.get(&self.id).and_then(|it| it.calls.get(&id))
                {
                    caller.log.send_replace(log);
                }
            }
            ToServer::Leaving => crew.change(self.id, |member| {
                member.is_leaving = true;
                member.note_fewer_calls();
            }),
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let Some(crew) = self.crew.upgrade() else { return };
        let member = crew.roster.lock().members.remove(&self.id);
        if let Some(member) = member {
            (member.worker.on_change)();
        }
        crew.changed.notify_waiters();
    }
}

impl Seat {
    /// The outer error says that the worker was lost before it answered.
    pub async fn invoke(mut self, event: &str, origin: Origin<'_>) -> Result<Invoked, Failure> {
        let call = ToWorker::Call {
            id: self.id,
            caller: origin.caller.to_owned(),
            token: origin.token.map(str::to_owned),
            client_context: origin.client_context.map(str::to_owned),
        };
        self.outbox.send(&call, event.as_bytes());
        let answer = loop {
            tokio::select! {
                biased;
                Ok(()) = self.log.changed() => origin.keep(&self.log.borrow()),
                answer = &mut self.answer => break answer,
            }
        };
        let name = &self.worker_name;
        let mut invoked = answer.map_err(|_| {
            let cause = format!(
                "The worker {name} was lost after this call was sent to it and before it \
                 answered, so the call may or may not have taken effect."
            );
            Failure::new(LOST_ERROR, cause)
        })?;
        if invoked.result.is_err() {
            // One faulty machine among many is hard to find without this.
            invoked.log.push_str(&format!("(This call ran on the worker {name}.)\n"));
        }
        origin.keep(&invoked.log);
        Ok(invoked)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.crew.change(self.member, |member| {
            if member.calls.remove(&self.id).is_some() {
                member.outbox.send(&ToWorker::Cancel(self.id), &[]);
                member.note_fewer_calls();
            }
        });
    }
}
