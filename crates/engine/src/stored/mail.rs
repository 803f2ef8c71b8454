//! A row of the inbox.

use dandori_store::{NodeId, Ticket};

use crate::Code;
use crate::access::Note;
use crate::message::{Answer, Request};

pub(crate) enum Mail {
    /// For the owner of a partition.
    Request(Request, Option<ReturnAddress>, Option<Box<Note>>),
    /// For the node that waits under this id.
    Reply(u64, Result<Answer, Refusal>),
    /// For the node that does this work.
    Cancel(Ticket),
}

/// Where the answer to a forwarded request goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReturnAddress {
    pub node: NodeId,
    pub id: u64,
}

pub(crate) struct Refusal {
    pub code: Code,
    pub message: String,
}
