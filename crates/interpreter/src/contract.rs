//! What goes into the interpreter and what comes out.

use std::sync::Arc;

use dandori_asl::{Failure, Payload, Resource};

use crate::{Event, MapPlan, Revised, Timestamp};

/// A branch or iteration. The top level is 0, and no id is used twice in an execution.
pub type FrameId = u32;

/// One try at a task or a Map Run. `serial` is never reused in an execution, redrives included, so
/// a late signal is known to be stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attempt {
    pub frame: FrameId,
    pub serial: u32,
}

/// What never changes in an execution. The engine stores it, not the frames.
#[derive(Clone, Debug)]
pub struct Identity {
    pub arn: String,
    pub name: String,
    /// Without version or alias. For a Map Run's child it ends in `/LABEL`.
    pub machine_arn: String,
    pub version_arn: Option<String>,
    pub alias_arn: Option<String>,
    pub role_arn: Arc<str>,
    pub express: bool,
    pub input: Payload,
    pub started: Timestamp,
    /// For a Map Run's child: the Map state whose processor it runs.
    pub processor_of: Option<String>,
    /// The `#TestCase` that it was started with. Only then are invocations counted.
    pub test_case: Option<String>,
}

impl Identity {
    fn machine_arn_part(&self, position: usize) -> &str {
        self.machine_arn.split(':').nth(position).unwrap_or_default()
    }

    pub(crate) fn region(&self) -> &str {
        self.machine_arn_part(3)
    }

    pub(crate) fn machine_name(&self) -> &str {
        self.machine_arn_part(6)
    }
}

/// The bounds on an execution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub payload_bytes: usize,
    pub history_events: u64,
    pub standard_seconds: u64,
    pub express_seconds: u64,
    /// The iterations of one inline Map that run at once.
    pub inline_concurrency: u64,
}

impl Limits {
    /// AWS's own, so that what passes here passes there.
    pub const AWS: Self = Self {
        payload_bytes: 256 << 10,
        history_events: 25_000,
        standard_seconds: 365 * 86_400,
        express_seconds: 300,
        inline_concurrency: 40,
    };
    /// For workflows that will never run on AWS.
    pub const RELAXED: Self = Self {
        payload_bytes: 16 << 20,
        history_events: u64::MAX,
        standard_seconds: 100 * 365 * 86_400,
        express_seconds: 365 * 86_400,
        inline_concurrency: 10_000,
    };

    /// What all of an execution's variables may hold: 10 MiB where a payload is 256 KiB.
    pub(crate) fn variable_bytes(self) -> usize {
        self.payload_bytes.saturating_mul(40)
    }
}

/// How much one burst may do before it yields, counted in small states of a few microseconds each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(pub usize);

impl Budget {
    /// Takes the signal and enters no state. Only a task's result is still evaluated.
    pub const NONE: Self = Self(0);
    /// For a thread that other executions wait for.
    pub const LIGHT: Self = Self(1024);
    pub const FULL: Self = Self(4096);
}

/// All that the interpreter knows of the world during one burst.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub now: Timestamp,
    pub seed: u64,
    pub limits: Limits,
    pub budget: Budget,
    /// Multiplies the length of Wait states and retry delays.
    pub wait_scale: f64,
    /// Makes an attempt's task token.
    pub token: &'a dyn Fn(Attempt) -> String,
    /// Whether the activity with this ARN exists.
    pub activity_exists: &'a dyn Fn(&str) -> bool,
}

/// Something that happened to an execution.
#[derive(Clone, Debug)]
pub enum Signal {
    Start,
    /// [`Execution::wake_at`] has come.
    Tick,
    /// The call is about to leave, or a worker took the activity task. Its timeouts start now.
    Sent {
        attempt: Attempt,
        worker: Option<String>,
    },
    /// The call came back. For `.sync` and `.waitForTaskToken`, `Ok` means submitted, and the
    /// attempt goes on. A failure may come with no `Sent` before it.
    Returned {
        attempt: Attempt,
        result: Result<Payload, Failure>,
    },
    /// The token was answered, or the `.sync` job, child or Map Run ended. An answer that comes
    /// before `Returned` is kept and wins.
    Completed {
        attempt: Attempt,
        result: Result<Payload, Failure>,
    },
    Heartbeat {
        attempt: Attempt,
    },
    Stop(Failure),
    Redrive,
    /// A redrive of frames that another definition made, and that [fit](crate::Execution::fits) this one.
    Revise(Box<Revised>),
    /// Ends it as failed, for a reason outside its definition.
    Fail(Failure),
}

/// What one signal led to.
#[derive(Debug, Default)]
pub struct Burst {
    /// The signal named an attempt that is over, or the execution cannot take it. Nothing changed.
    pub stale: bool,
    /// With consecutive ids.
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
    /// How much of a [`Budget`] it used.
    pub cost: usize,
    /// If it closed the execution without success: the innermost state that failed, or else the
    /// one entered last among those under way.
    pub ended_in: Option<Arc<str>>,
}

/// Work for the engine, in order.
#[derive(Debug)]
pub enum Effect {
    Call(Call),
    StartMapRun(Box<MapPlan>),
    /// A redrive came back to the Map Run with this ARN, which now reports to `attempt`.
    RedriveMapRun {
        attempt: Attempt,
        arn: String,
    },
    /// Follows every `Call` and Map Run exactly once, when its attempt is over. `abandoned` says
    /// that no result ended it (a timeout, a stop, a failed sibling), so its work should be stopped.
    Release {
        attempt: Attempt,
        abandoned: bool,
    },
    /// Always last.
    Close(Outcome),
}

/// How an execution ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Succeeded(Payload),
    Failed(Failure),
    TimedOut(Failure),
    Aborted(Failure),
}

/// One attempt of a Task state.
#[derive(Clone, Debug)]
pub struct Call {
    pub attempt: Attempt,
    pub state: String,
    pub resource: Resource,
    pub parameters: Payload,
    /// From `Credentials`.
    pub role_arn: Option<String>,
    /// How many attempts of this state came before. Counted only under a test case.
    pub invocation: u32,
}
