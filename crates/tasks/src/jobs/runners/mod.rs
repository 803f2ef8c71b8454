//! The schedulers that run jobs, behind one trait. `tests/e2e/test_jobs.py` holds each of them to
//! the same contract.

mod folder;
mod kubernetes;
mod local;
mod program;
mod slurm;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use self::folder::Folders;
pub(super) use self::program::COMMAND_PATIENCE;
use super::Site;
use super::config::{Definition, QueueConfig, RunnerKind};
use super::indexes::Indexes;
use super::outcome::Outcome;
use super::request::Resources;

/// How much of the end of a log is read.
pub(super) const LOG_TAIL_BYTES: usize = 8 * 1024;

/// A Slurm queue's folder, beside the configuration file, unless it names another.
const SLURM_FOLDER: &str = "dandori-jobs";

/// A scheduler. It neither retries a job nor runs one again, and it enforces a job's timeout even
/// while Dandori is down. An error that is only text says why the scheduler did not answer.
#[async_trait]
pub(super) trait Runner: Send + Sync {
    /// The least time between two surveys.
    fn pace(&self) -> Duration;

    /// How many children of an array, from number `first`, one submission may have.
    fn widest(&self, first: u32) -> u32;

    /// Says what the job lacks to run here.
    fn check(&self, spec: &Spec) -> Result<(), String> {
        let lack = "The job has no command: only a Kubernetes queue can run an image";
        if spec.command.is_empty() { Err(lack.to_owned()) } else { Ok(()) }
    }

    /// Hands over a submission, and returns the scheduler's id for it if that is known. It may be
    /// repeated, by any process and after any interruption, and still submits just once.
    async fn submit(&self, spec: &Spec) -> Result<Option<String>, Denial>;

    /// How each position of each of these accepted submissions stands, in their order. It costs the
    /// scheduler one query, however many there are.
    async fn survey(&self, wanted: Vec<Wanted>) -> Result<Vec<Vec<(u32, Sighting)>>, String>;

    /// Ends a submission in whatever state it is, if there is one, and releases it.
    async fn cancel(&self, name: &SubmissionName) -> Result<(), String>;

    /// The submission's outcomes are stored, so what is left of it may go in time.
    async fn release(&self, name: &SubmissionName) -> Result<(), String>;

    /// The end of what a child has printed.
    async fn log(&self, log: &LogName) -> Result<Vec<u8>, String>;

    /// Where a person finds all of that.
    fn locate(&self, log: &LogName) -> String;
}

pub(super) fn of(queue: &str, config: &QueueConfig, site: &Site) -> Box<dyn Runner> {
    let folders = |default| {
        Folders::new(config.folder.as_ref().map_or(default, |it| site.base.join(it)), config.keep)
    };
    match config.runner {
        RunnerKind::Local => {
            Box::new(local::Local::new(queue, config, folders(site.local_folder.clone())))
        }
        RunnerKind::Slurm => {
            Box::new(slurm::Slurm::new(config, folders(site.base.join(SLURM_FOLDER))))
        }
        RunnerKind::Kubernetes => Box::new(kubernetes::Kubernetes::new(config)),
    }
}

/// What the scheduler knows a submission by. It holds nothing that a workflow wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SubmissionName(pub String);

impl SubmissionName {
    pub const PREFIX: &str = "dandori-";
}

/// The log of the child at one position of a submission, written as `NAME/POSITION`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct LogName {
    pub submission: SubmissionName,
    pub position: u32,
}

impl fmt::Display for LogName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.submission.0, self.position)
    }
}

impl From<LogName> for String {
    fn from(log: LogName) -> Self {
        log.to_string()
    }
}

impl TryFrom<String> for LogName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (name, position) = text.split_once('/').unwrap_or_default();
        let position = position.parse().map_err(|_| "not the name of a log")?;
        Ok(Self { submission: SubmissionName(name.to_owned()), position })
    }
}

/// What to run for one submission.
#[derive(Clone)]
pub(super) struct Spec {
    pub name: SubmissionName,
    /// The workflow's name for the job.
    pub job_name: String,
    /// For children of an array, the index of the one at position 0. The runner gives each child
    /// its index as `AWS_BATCH_JOB_ARRAY_INDEX`, and adds `:INDEX` to its `AWS_BATCH_JOB_ID`.
    pub first_index: Option<u32>,
    pub count: u32,
    pub command: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub resources: Resources,
    pub timeout_seconds: Option<u64>,
    pub definition: Arc<Definition>,
}

/// Why a submission was not accepted.
#[derive(Debug)]
pub(super) enum Denial {
    /// It can be tried again in a moment.
    Busy,
    /// The scheduler takes no more of the server's jobs until some have ended.
    Full(String),
    /// The scheduler gave no answer, or one that may change. It may have the submission even so.
    Away(String),
    Refused(String),
}

impl Denial {
    /// A scheduler may quote what it was sent, the job's variables included.
    pub fn masked(self, mask: &crate::Mask) -> Self {
        let hidden = |why: String| mask.text(&why).into_owned();
        match self {
            Self::Busy => Self::Busy,
            Self::Full(why) => Self::Full(hidden(why)),
            Self::Away(why) => Self::Away(hidden(why)),
            Self::Refused(why) => Self::Refused(hidden(why)),
        }
    }
}

/// The children of a submission whose ends are not yet known.
#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub name: SubmissionName,
    pub positions: Indexes,
}

impl Wanted {
    /// A survey's answer, given how to tell the state of one child.
    fn sight_all(
        wanted: &[Self],
        mut sight: impl FnMut(&SubmissionName, u32) -> Result<Sighting, String>,
    ) -> Result<Vec<Vec<(u32, Sighting)>>, String> {
        let mut all = Vec::with_capacity(wanted.len());
        for Self { name, positions } in wanted {
            let sightings = positions.0.iter().map(|&it| Ok((it, sight(name, it)?)));
            all.push(sightings.collect::<Result<_, String>>()?);
        }
        Ok(all)
    }
}

/// How one child stands.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sighting {
    /// With the scheduler's reason.
    Waiting(Option<String>),
    /// With the time of its start.
    Running(Option<DateTime<Utc>>),
    Ended(Outcome),
}

/// Runs work that reads or writes files, which may be on a slow network, off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}
