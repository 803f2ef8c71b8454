//! The store's operations, grouped by table. Reads are methods of [`crate::Session`], and the
//! engine's writes are methods of [`crate::Changes`].

mod attempts;
mod audit;
mod callbacks;
mod documents;
mod executions;
mod failures;
mod frames;
mod history;
mod inbox;
mod jobs;
mod listings;
mod map_runs;
mod nodes;
mod notices;
mod timers;
mod whole;

pub use attempts::{AttemptRow, Held, Queued};
pub use audit::{AuditListing, AuditRow};
pub use executions::ExecutionRow;
pub use failures::FailureCount;
pub use frames::FrameRow;
pub use inbox::MailRow;
pub use jobs::LogRow;
pub use listings::{Filter, Group, Listing, Records};
pub use map_runs::MapRunRow;
pub use notices::NoticeRow;
pub use whole::{Footprint, WholeExecution};

/// The least text that is greater than everything which starts with `prefix`.
fn past(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

/// The condition that `column` is in the set of partitions that is parameter number `place`.
fn in_partitions(column: &str, place: usize) -> String {
    let count = crate::Partition::COUNT;
    format!("((?{place} >> CAST({column} % {count} AS INTEGER)) & 1) = 1")
}
