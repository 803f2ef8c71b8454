//! The types of the store's columns. Zero or the empty text stands for "none" in all of them.

use std::fmt;

use crate::connection::{Column, Value, not_a};
use crate::{Error, Result};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl From<$name> for Value {
            fn from(number: $name) -> Self {
                Self::Int(number.0)
            }
        }

        impl From<Option<$name>> for Value {
            fn from(number: Option<$name>) -> Self {
                number.unwrap_or_default().into()
            }
        }

        impl Column for $name {
            fn read(value: Value) -> Result<Self> {
                i64::read(value).map(Self)
            }
        }

        impl Column for Option<$name> {
            fn read(value: Value) -> Result<Self> {
                $name::read(value).map(|number| (number.0 != 0).then_some(number))
            }
        }
    )*};
}

numbers! {
    /// An execution. Ids grow with time, and name their partition.
    ExecutionId;
    /// A Map Run, which is in its execution's partition.
    MapRunId;
    /// One attempt of an execution.
    AttemptKey;
    /// A node. It takes a new id each time that it joins, so an old id commits nothing.
    NodeId;
    /// Names one piece of a node's background work, and a place in a queue.
    Ticket;
    /// A row of the inbox. Each node's positions are a range of their own, and rise.
    Position;
    /// A notification that waits for its receiver.
    NoticeId;
    /// Milliseconds since the Unix epoch.
    Time;
}

impl NodeId {
    /// Holds the attempts of a store that was copied, whose own nodes' ids will be given out again.
    pub const GONE: Self = Self(-1);
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $number:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$about])* $variant = $number,)*
        }

        impl From<$name> for Value {
            fn from(choice: $name) -> Self {
                Self::Int(choice as i64)
            }
        }

        impl Column for $name {
            fn read(value: Value) -> Result<Self> {
                match i64::read(value)? {
                    $($number => Ok(Self::$variant),)*
                    _ => Err(not_a(stringify!($name))),
                }
            }
        }
    )*};
}

choices! {
    /// The state of an execution or a Map Run.
    Status {
        Running = 0,
        Succeeded = 1,
        Failed = 2,
        TimedOut = 3,
        Aborted = 4,
        /// A Map Run's child that waits to be redriven.
        PendingRedrive = 5,
    }

    /// Which listings an execution is in, and how long it is kept.
    Kind {
        Standard = 0,
        Express = 1,
        /// Its machine was deleted, and it is about to be.
        Forgotten = 2,
        /// It makes an asynchronous call on another's behalf, and is in no listing.
        EventCall = 3,
    }

    /// How far an attempt has got, which decides what a crash does to it.
    Stage {
        Queued = 0,
        /// It may have left, so it must not leave again.
        Sent = 1,
        /// The call came back, and a job, a child or a token is awaited.
        Submitted = 2,
        /// Its execution no longer waits for it, but its job has yet to be cancelled.
        Cancelling = 3,
    }

    /// What an entry of the audit trail records, which decides how long it is kept.
    AuditKind {
        Change = 0,
        /// A change to an Express execution.
        Express = 1,
        /// The refusal of a known caller.
        Refusal = 2,
        /// The refusal of a request that did not get in.
        Stranger = 3,
    }
}

impl AuditKind {
    pub const ALL: [Self; 4] = [Self::Change, Self::Express, Self::Refusal, Self::Stranger];
    pub const REFUSALS: [Self; 2] = [Self::Refusal, Self::Stranger];
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 6] = [
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::TimedOut,
        Self::Aborted,
        Self::PendingRedrive,
    ];
    /// Those of an execution that has ended without success.
    pub const UNSUCCESSFUL: [Self; 3] = [Self::Failed, Self::TimedOut, Self::Aborted];
    /// All but `Running`.
    pub const CLOSED: [Self; 5] =
        [Self::Succeeded, Self::Failed, Self::TimedOut, Self::Aborted, Self::PendingRedrive];

    /// AWS's spelling.
    pub fn as_str(self) -> &'static str {
        ["RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "ABORTED", "PENDING_REDRIVE"][self as usize]
    }

    /// Reads AWS's spelling, in any case.
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.as_str().eq_ignore_ascii_case(text))
    }
}

/// One of the shares that executions are divided into, each of which has one owner at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition(i64);

impl Partition {
    /// How many there are. Stored ids depend on it.
    pub const COUNT: i64 = 64;

    /// The partition that a number falls in.
    pub fn of(number: i64) -> Self {
        Self(number.rem_euclid(Self::COUNT))
    }

    /// The number in this partition that has the place `sequence`.
    pub fn number(self, sequence: i64) -> i64 {
        sequence * Self::COUNT + self.0
    }
}

impl From<Partition> for Value {
    fn from(partition: Partition) -> Self {
        Self::Int(partition.0)
    }
}

impl Column for Partition {
    fn read(value: Value) -> Result<Self, Error> {
        i64::read(value).map(Self::of)
    }
}

impl ExecutionId {
    pub fn partition(self) -> Partition {
        Partition::of(self.0)
    }
}

impl MapRunId {
    pub fn partition(self) -> Partition {
        Partition::of(self.0)
    }
}

/// A set of partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Partitions(i64);

impl Partitions {
    pub const ALL: Self = Self(-1);

    pub fn contains(self, partition: Partition) -> bool {
        (self.0 >> partition.0) & 1 == 1
    }

    /// The partitions that are in either set.
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The partitions that are not in the set.
    pub fn others(self) -> Self {
        Self(!self.0)
    }

    /// The first in the set from `start` on, going round, or `start` if the set is empty.
    pub fn first_from(self, start: Partition) -> Partition {
        let mut in_turn = (start.0..start.0 + Partition::COUNT).map(Partition::of);
        in_turn.find(|partition| self.contains(*partition)).unwrap_or(start)
    }
}

impl FromIterator<Partition> for Partitions {
    fn from_iter<I: IntoIterator<Item = Partition>>(partitions: I) -> Self {
        Self(partitions.into_iter().fold(0, |set, partition| set | (1 << partition.0)))
    }
}

impl From<Partitions> for Value {
    fn from(partitions: Partitions) -> Self {
        Self::Int(partitions.0)
    }
}

/// Whom a row of the inbox is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// Whichever node owns the partition.
    Owner(Partition),
    Node(NodeId),
}

impl From<Address> for Value {
    fn from(address: Address) -> Self {
        match address {
            Address::Owner(partition) => partition.into(),
            Address::Node(node) => Self::Int(-node.0),
        }
    }
}
