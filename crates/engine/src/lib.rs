//! Live executions: commits, timers, tokens, nested executions and Map Runs.
//!
//! ```
//! # use std::sync::Arc;
//! # use dandori_engine::{Engine, Items, Options, Start, Tasks};
//! # async fn example(tasks: Arc<dyn Tasks>, items: Arc<dyn Items>) -> dandori_engine::Result<()> {
//! let engine = Engine::open(dandori_store::Store::memory()?, tasks, items, Options::default())?;
//! let definition = r#"{"StartAt": "Done", "States": {"Done": {"Type": "Succeed"}}}"#;
//! let machine = engine.deploy("hello", definition, false).await?;
//! let ended = engine.run(Start::new(machine, dandori_asl::Payload::empty())).await?;
//! assert_eq!(ended.summary.status, dandori_engine::Status::Succeeded);
//! # Ok(())
//! # }
//! ```
//!
//! [`Engine`] is the handle that everything else uses. It reads the store directly, and sends
//! whatever changes an execution to the one `Node`. The node does no I/O and reads no clock: it
//! turns commands into changes to commit and actions to take afterwards. So a simulator can drive
//! it, and `runtime` drives it for real. The glossary is in `docs/architecture.md`.

pub mod access;
mod clock;
mod cluster;
mod context;
mod descriptions;
mod documents;
mod error;
mod function_status;
mod functions;
mod generations;
mod handle;
mod history;
mod job_status;
mod jobs;
mod listing;
mod lookup;
mod message;
mod model;
mod names;
mod node;
pub mod notices;
mod peers;
mod polling;
mod programs;
mod queries;
mod recent;
mod recovery;
pub mod registry;
mod runtime;
#[cfg(test)]
mod simulation;
mod stored;
mod tasks;
mod test_state;
mod token;
pub mod triggers;
mod underway;
mod waiting;

pub use documents::Documents;
pub use error::{Code, Error, Result};
pub use function_status::{FunctionLoad, FunctionStatus, WorkerStatus, function_name};
pub use handle::Engine;
pub use job_status::{ArrayProgress, JobPhase, JobStatus, QueueSummary};
pub use jobs::{JobQuery, JobSummary, Jobs};
pub use model::*;
pub use recovery::{Bulk, Remedy, Skipped, Tally, Under};
pub use tasks::{
    AttemptId, CallLog, Caller, ItemStream, Items, Journal, Reply, Resume, Slots, Task, Tasks,
};
pub use test_state::StateTester;
pub use underway::{Callbacks, Underway};
