//! Functions on other machines. A worker opens one connection to the server, which pushes calls
//! down it, never more than the worker has slots for.
//!
//! When the connection ends, the server gives up its calls and the worker kills them, so no result
//! is ever waited for across connections.

mod crew;
mod line;
mod serving;

use serde::{Deserialize, Serialize};

pub use self::crew::Newcomer;
pub(super) use self::crew::{Crew, Seat};
pub use self::serving::serve_calls;

/// Tells one of a function's calls on workers from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct CallId(u64);

/// The heads of the server's frames.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ToWorker {
    /// The body is the event. The other fields are those of an [`Origin`](super::Origin).
    Call { id: CallId, caller: String, token: Option<String>, client_context: Option<String> },
    /// Nobody waits for this call any more.
    Cancel(CallId),
    /// A worker that is leaving has no call left, and will be sent none.
    Dismissed,
}

/// The heads of a worker's frames.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ToServer {
    /// The body is the result or, with an `error`, its cause.
    Answer { id: CallId, request_id: String, error: Option<String>, log: String },
    /// The end of what a call that is still running has printed.
    Printed { id: CallId, log: String },
    /// It wants no more calls.
    Leaving,
}

#[cfg(test)]
mod tests;
