//! What a Task state calls: functions, cluster jobs, AWS, HTTP and the catalog; item readers and result writers.
//!
//! Each provider implements the engine's `Tasks` or `Items`, and [`Router`] and [`ItemRouter`] pick
//! one by the resource's ARN.
//!
//! The simplest provider is [`Mocks`], which answers from a file of Step Functions Local's:
//!
//! ```
//! let mocks = dandori_tasks::Mocks::parse(
//!     r#"{
//!         "StateMachines": {"orders": {"TestCases": {"Declined": {"Charge": "NoFunds"}}}},
//!         "MockedResponses": {"NoFunds": {"0": {"Throw": {"Error": "Declined", "Cause": "Empty"}}}}
//!     }"#,
//! )?;
//! assert!(mocks.test_cases().eq([("orders", "Declined")]));
//! # Ok::<(), String>(())
//! ```

pub mod aws;
pub mod catalog;
pub mod emulator;
mod error_document;
pub mod functions;
pub mod http;
pub mod jobs;
mod live;
pub mod markers;
mod mask;
mod mocks;
pub mod objects;
mod own_api;
mod router;
mod setting;
pub mod triggers;

use dandori_asl::Failure;
use dandori_catalog::questions;

pub use self::live::Live;
pub use self::mask::Mask;
pub use self::mocks::Mocks;
pub use self::own_api::OwnApi;
pub use self::router::{ItemRouter, Router};
pub use self::setting::{ConfigError, Secret, duration};

/// A failure made of outside text, cut to the lengths that Step Functions holds.
fn bounded_failure(error: &str, cause: &str) -> Failure {
    let cut = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
    Failure::new(cut(error, 256), cut(cause, 32_768))
}

fn reader_failure(cause: impl ToString) -> Failure {
    Failure::new("States.ItemReaderFailed", cause.to_string())
}

/// Runs a step of the item reader where blocking is allowed.
async fn blocking_read<T: Send + 'static>(
    step: impl FnOnce() -> questions::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(step).await.map_err(reader_failure)?.map_err(reader_failure)
}
