//! What is told of a function and its workers.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// A function, and where its calls can run. Nodes leave these in the store for one another, so a
/// field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionStatus {
    pub name: String,
    /// How many calls can run at once without workers.
    pub server_slots: usize,
    pub workers: Vec<WorkerStatus>,
}

impl FunctionStatus {
    /// How many calls it can have at once in all.
    pub fn slots(&self) -> usize {
        self.server_slots + self.workers.iter().map(|worker| worker.slots).sum::<usize>()
    }
}

/// A worker that has joined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub name: String,
    /// How many calls it can have at once.
    pub slots: usize,
    pub running: usize,
    pub answered: u64,
    pub joined: DateTime<Utc>,
    /// It finishes its calls and takes no more.
    pub is_leaving: bool,
}

/// A function over all nodes, and its queue.
#[derive(Clone, Debug, Default)]
pub struct FunctionLoad {
    pub function: FunctionStatus,
    /// The calls that wait for a slot, counted up to [`Self::MOST_WAITING`].
    pub waiting: usize,
}

impl FunctionLoad {
    pub const MOST_WAITING: usize = 1000;
}

/// The name in a function's name, partial ARN or ARN, without a version or an alias.
pub fn function_name(name_or_arn: &str) -> &str {
    let name = name_or_arn.split_once(":function:").map_or(name_or_arn, |(_, name)| name);
    name.split_once(':').map_or(name, |(name, _qualifier)| name)
}
