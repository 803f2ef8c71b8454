//! What the engine keeps in the store's records, and how.
//!
//! `layouts` numbers every field, `codec` and `record` make checked bytes of them, and `payloads`
//! keeps large documents apart. The other modules hold the engine's own stored types.

mod attempt;
mod codec;
mod entry;
mod layouts;
mod mail;
mod payloads;
mod progress;
pub(crate) mod record;

pub(crate) use self::attempt::{Log, OpenAttempt, Outgoing, attempt_key, attempt_of};
pub(crate) use self::codec::Unknown;
pub(crate) use self::entry::{
    ChildOf, Closed, Ending, Entry, HISTORY_FULL, Nesting, Origin, Parent, failure_label,
};
pub(crate) use self::mail::{Mail, Refusal, ReturnAddress};
pub(crate) use self::payloads::{KnownPayloads, Payloads};
pub(crate) use self::progress::{Cursor, Halt, Progress};
pub(crate) use self::record::INLINE_BYTES;
