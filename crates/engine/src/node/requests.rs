//! Gets each request to the node that owns its partition, and each answer back.

use dandori_interpreter::Signal;
use dandori_store::{Address, ExecutionId, MailRow, NodeId, Partition, Partitions, Position};
use rand::RngExt;

use super::Node;
use super::fair::Share;
use super::inbox::{Receipt, ReplyTo};
use super::scheduler::Letter;
use crate::message::{Action, Answer, Order, Request};
use crate::stored::{Mail, Refusal, ReturnAddress, record};
use crate::{Code, Error, Result, names};

impl Node {
    pub(super) fn id(&self) -> NodeId {
        self.lease.as_ref().map(|lease| lease.node).unwrap_or_default()
    }

    pub(super) fn partitions(&self) -> Partitions {
        self.lease.as_ref().map(|lease| lease.partitions).unwrap_or_default()
    }

    /// Makes a request that is carried out exactly once if this turn commits.
    pub(super) fn send(&mut self, request: Request) {
        let partition = self.partition_for(&request);
        let position =
            self.partitions().contains(partition).then(|| self.keep(partition, &request));
        self.route(partition, None, request, Receipt { position, ..Receipt::default() });
    }

    /// The same for a signal.
    pub(super) fn send_signal(&mut self, execution: ExecutionId, signal: Signal) {
        self.send(Request::Execution(execution, Order::Signal(signal)));
    }

    /// Has a request stored until it is dealt with.
    pub(super) fn keep(&mut self, partition: Partition, request: &Request) -> Position {
        let position = self.ids.position();
        self.memory.inbox.keep(position, partition, request.clone());
        position
    }

    /// Gives an order that is not stored, since a node would think of it again after a crash.
    pub(super) fn suggest(&mut self, execution: ExecutionId, share: Option<&Share>, order: Order) {
        let request = Request::Execution(execution, order);
        self.route(execution.partition(), share, request, Receipt::default());
    }

    /// Has an execution look at the time.
    pub(super) fn tick(&mut self, execution: ExecutionId) {
        self.suggest(execution, None, Order::Signal(Signal::Tick));
    }

    /// Takes a request from a caller or from the inbox.
    pub(super) fn deliver(&mut self, request: Request, receipt: Receipt) {
        let partition = self.partition_for(&request);
        self.route(partition, None, request, receipt);
    }

    fn route(
        &mut self,
        partition: Partition,
        share: Option<&Share>,
        request: Request,
        receipt: Receipt,
    ) {
        if !self.partitions().contains(partition) {
            return self.forward(partition, request, receipt);
        }
        match request {
            Request::Start(launch) => self.queue_start(*launch, partition, receipt),
            Request::Execution(id, order) => {
                let share = share.or(self.memory.cache.get(id).map(|live| &live.share));
                self.memory.scheduler.add(id, share, Letter { order, receipt });
            }
            Request::UpdateMapRun(run, settings) => {
                let outcome = self.update_run(run, settings);
                self.answer(receipt, outcome);
            }
        }
    }

    fn partition_for(&mut self, request: &Request) -> Partition {
        match request {
            Request::Execution(execution, _) => execution.partition(),
            Request::UpdateMapRun(run, _) => run.partition(),
            Request::Start(launch) => match (&launch.name, &launch.parent) {
                (Some(name), _) => names::partition_for(name),
                (None, Some(parent)) => parent.execution.partition(),
                // A generated name cannot clash, so any partition of ours will do.
                (None, None) => self.partitions().first_from(Partition::of(self.ids.rng.random())),
            },
        }
    }

    fn forward(&mut self, partition: Partition, request: Request, receipt: Receipt) {
        self.discard(receipt.position);
        let reply_to = match receipt.reply_to {
            ReplyTo::Nobody => None,
            ReplyTo::Elsewhere(address) => Some(address),
            ReplyTo::Here(responder) => {
                let id = self.ids.rng.random();
                self.forwarded.insert(id, responder);
                Some(ReturnAddress { node: self.id(), id })
            }
        };
        self.post(Address::Owner(partition), &Mail::Request(request, reply_to, receipt.audit));
    }

    pub(super) fn post(&mut self, address: Address, mail: &Mail) {
        self.turn.changes.post(self.ids.position(), address, record::encode(mail));
    }

    pub(super) fn discard(&mut self, position: Option<Position>) {
        if let Some(position) = position {
            self.memory.inbox.discard(position, &mut self.turn.changes);
        }
    }

    /// Ends a request.
    pub(super) fn answer(&mut self, receipt: Receipt, outcome: Result<Answer>) {
        self.discard(receipt.position);
        if let Some(note) = receipt.audit
            && outcome.as_ref().is_ok_and(|answer| !matches!(answer, Answer::Stale))
        {
            self.turn.changes.append_audit(self.context.auditor.change(*note, self.turn.now));
        }
        match receipt.reply_to {
            ReplyTo::Nobody => {}
            ReplyTo::Here(responder) => self.turn.respond(responder, outcome),
            ReplyTo::Elsewhere(ReturnAddress { node, id }) => {
                let outcome = outcome.map_err(|error| match error {
                    Error::Refused { code, message } => Refusal { code, message },
                    Error::Fault(message) => Refusal { code: Code::ServiceUnavailable, message },
                });
                if node == self.id() {
                    // The partition came here while the request was on its way.
                    self.take_reply(id, outcome);
                } else {
                    self.post(Address::Node(node), &Mail::Reply(id, outcome));
                }
            }
        }
    }

    fn take_reply(&mut self, id: u64, outcome: Result<Answer, Refusal>) {
        if let Some(responder) = self.forwarded.remove(&id) {
            let refusal = |Refusal { code, message }| Error::Refused { code, message };
            self.turn.respond(responder, outcome.map_err(refusal));
        }
    }

    pub(super) fn open_mail(&mut self, pages: Vec<Vec<MailRow>>) {
        for (position, mail) in self.memory.inbox.receive(pages) {
            match mail {
                Mail::Request(request, address, audit) => {
                    let reply_to = address.map_or(ReplyTo::Nobody, ReplyTo::Elsewhere);
                    self.deliver(request, Receipt { reply_to, position: Some(position), audit });
                    continue;
                }
                Mail::Reply(id, outcome) => self.take_reply(id, outcome),
                Mail::Cancel(ticket) => self.turn.actions.push(Action::Cancel(ticket)),
            }
            self.discard(Some(position));
        }
    }
}
