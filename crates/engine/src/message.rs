//! What goes into a node and what comes out.

use std::sync::Arc;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Attempt, Revised, Signal, Timestamp};
use dandori_store::{Changes, ExecutionId, MapRunId, NodeId, Ticket};
use tokio::sync::oneshot;

use crate::access::{AccessScope, Note};
use crate::lookup::{Found, Lookup};
use crate::node::Job;
use crate::peers::CallElsewhere;
use crate::programs::Program;
use crate::recent::RowChanges;
use crate::stored::{Cursor, Halt, Origin, Parent};
use crate::{JobStatus, MapRunSettings, Result, Task};

/// Where an answer goes. If its commit fails, it is dropped instead.
pub(crate) type Responder = oneshot::Sender<Result<Answer>>;

/// An input to a node.
pub(crate) enum Command {
    Request(Request, Responder),
    /// The same, with the entry that the audit trail gets if it is carried out.
    Audited(Request, Box<Note>, Responder),
    /// A worker waits for an activity task, until it withdraws.
    Poll {
        activity: String,
        poller: Poller,
    },
    Withdraw {
        activity: String,
        poller: u64,
    },
    /// Answered once all that the node has done so far is committed.
    Barrier(Responder),
    /// The same, and the node sends no more calls.
    Drain(Responder),
    /// There may be mail in the inbox.
    Mail,
    /// The call under this ticket no longer needs its slot.
    SlotFreed(Ticket),
    /// The functions of this node or of another, or their slots, are not as they were.
    ReviewFunctions,
    /// The first calls that wait on other nodes for functions that this one has.
    CallsElsewhere(Vec<CallElsewhere>),
    Found(Ticket, Found),
    Interpreted(Ticket, Box<Job>),
    Feed {
        run: MapRunId,
        ticket: Ticket,
        feed: Feed,
    },
    Exported {
        run: MapRunId,
        ticket: Ticket,
        export: Export,
    },
}

/// A worker in a long poll.
pub(crate) struct Poller {
    pub id: u64,
    pub worker: Option<String>,
    /// It is given only the tasks of these machines.
    pub scope: AccessScope,
    pub responder: Responder,
}

/// A change that only the owner of one partition may make. It may travel through the inbox.
#[derive(Clone, Debug)]
pub(crate) enum Request {
    Start(Box<Launch>),
    Execution(ExecutionId, Order),
    UpdateMapRun(MapRunId, MapRunSettings),
}

/// A request for a new execution.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub machine_arn: String,
    pub name: Option<String>,
    pub input: Payload,
    pub trace_header: Option<String>,
    pub synchronous: bool,
    pub parent: Option<Parent>,
}

impl Launch {
    /// The machine, version or alias, and the test case that may follow it.
    pub(crate) fn target(&self) -> (&str, Option<&str>) {
        let parts = self.machine_arn.split_once('#');
        parts.map_or((&self.machine_arn, None), |(target, case)| (target, Some(case)))
    }
}

/// A request about an execution that exists.
#[derive(Clone, Debug)]
pub(crate) enum Order {
    Signal(Signal),
    /// This queued call has been given the slot under `ticket`.
    Send {
        attempt: Attempt,
        ticket: Ticket,
    },
    /// Another node has a slot for this queued call under `ticket`, and wants to make it.
    Claim {
        attempt: Attempt,
        ticket: Ticket,
        holder: NodeId,
    },
    /// A worker wants this queued activity task.
    Take {
        attempt: Attempt,
        worker: Option<String>,
    },
    /// Word from whoever holds the attempt under `ticket`.
    Report {
        attempt: Attempt,
        ticket: Ticket,
        report: Report,
        log: String,
    },
    /// Nobody is working on the attempt any more. `never_left` says that its call was not made.
    Adopt {
        attempt: Attempt,
        ticket: Ticket,
        never_left: bool,
    },
    /// The execution that an attempt waits for has begun, and this is the task's `response`.
    ChildStarted {
        attempt: Attempt,
        child: ExecutionId,
        response: Option<Payload>,
    },
    Redrive {
        client_token: Option<String>,
    },
    /// A redrive under another definition.
    Revise {
        client_token: Option<String>,
        revision: NextRevision,
    },
    /// One of its Map Runs runs its tolerated failures again, perhaps under another definition.
    RedriveFailures {
        run: MapRunId,
        revision: Option<String>,
    },
    /// A Map Run's child runs again, as part of the run's redrive number `round`.
    Reopen {
        round: u32,
    },
    /// Answered when the execution has closed.
    Watch,
}

/// A definition that a closed execution was found to fit.
#[derive(Clone, Debug)]
pub(crate) struct NextRevision {
    pub revised: Box<Revised>,
    /// The version that it is published as, if an alias led to it.
    pub version: Option<String>,
    /// The execution's count of redrives then. After another, it may stand in other states.
    pub redrives: u64,
}

/// The progress of a call.
#[derive(Clone, Debug)]
pub(crate) enum Report {
    Returned(Result<Payload, Failure>),
    /// The call came back, and left another to be made with the parameters in `event`.
    Accepted {
        response: Payload,
        event: Payload,
    },
    /// A followed job has got further, and `submitted` is what to go on from.
    Progress {
        submitted: Payload,
        job: Box<JobStatus>,
    },
    /// A followed job ended.
    Completed(Result<Payload, Failure>),
    /// A mock gave the result of the whole attempt.
    Mocked(Result<Payload, Failure>),
    /// Nothing is left of a job that was to be cancelled.
    Cancelled,
}

/// The outcome of a request that was not refused.
#[derive(Clone, Debug)]
pub(crate) enum Answer {
    /// It was done at this time.
    Done(Timestamp),
    /// It came too late, and changed nothing.
    Stale,
    Started {
        arn: String,
        started: Timestamp,
    },
    Task {
        token: String,
        input: Payload,
    },
    /// The call that was claimed, which is now stored as sent.
    Claimed(Box<Task>),
}

/// Word from the reader of a Map Run's items.
pub(crate) enum Feed {
    /// The reader goes on once `more` is answered.
    Children {
        template: Arc<ChildTemplate>,
        children: Vec<Child>,
        more: Responder,
    },
    /// The source has this many items.
    Total(u64),
    Failed(Failure),
    /// The run's own records cannot be read for now.
    Damaged,
}

/// What all the children of a Map Run have in common.
pub(crate) struct ChildTemplate {
    /// Each child has an input and a number of items of its own.
    pub origin: Origin,
    pub express: bool,
    pub program: Arc<Program>,
}

/// The input of one child, and the cursor just past its items.
pub(crate) struct Child {
    pub input: Payload,
    pub items: u64,
    pub cursor: Cursor,
}

/// A Map Run's result.
pub(crate) struct Export {
    pub result: Result<Payload, Failure>,
    /// Whether its children's results went where they should.
    pub is_written: bool,
}

/// A Map Run, and how far its items have been made into children.
#[derive(Clone)]
pub(crate) struct RunPlace {
    pub run: MapRunId,
    pub execution: ExecutionId,
    pub cursor: Cursor,
    pub seed: u64,
}

/// All that one turn led to. Its actions must wait until its changes are committed, and turns must
/// be committed in order.
#[derive(Default)]
pub(crate) struct Commit {
    pub changes: Changes,
    /// The node that must still hold its lease.
    pub fence: Option<NodeId>,
    pub rows: RowChanges,
    pub actions: Vec<Action>,
}

/// What a node wants done once its turn is committed.
pub(crate) enum Action {
    Respond(Responder, Result<Answer>),
    Start(Ticket, Work),
    Cancel(Ticket),
}

/// Something that the node must not wait for.
pub(crate) enum Work {
    Call(Box<CallWork>),
    /// Asks another node for one of its queued calls, and makes it.
    Claim {
        execution: ExecutionId,
        attempt: Attempt,
        holder: NodeId,
    },
    LookUp(Lookup),
    Interpret(Box<Job>),
    /// Reads a Map Run's items. They are counted first if that is free or the `total` is needed.
    Read {
        place: RunPlace,
        total: TotalIs,
    },
    Export {
        place: RunPlace,
        halt: Option<Halt>,
        redrive_count: u32,
    },
}

/// Makes a call or, given its response, goes on following its job.
pub(crate) struct CallWork {
    pub execution: ExecutionId,
    pub task: Task,
    pub submitted: Option<Payload>,
    /// The job is only followed so as to cancel it.
    pub is_abandoned: bool,
}

/// How much a Map Run wants the number of its items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TotalIs {
    Known,
    Needed,
    Welcome,
}
