//! The `[[notifications]]` entries of the configuration file.

use std::collections::BTreeMap;
use std::time::Duration;

use dandori_engine::Status;
use dandori_engine::access::Patterns;
use dandori_tasks::Secret;
use serde::Deserialize;

/// Whom to tell, and of what. It names a `url` or a `machine`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotificationConfig {
    pub(crate) url: Option<Secret>,
    pub(crate) machine: Option<String>,
    /// What the store, the log and the metrics call the receiver.
    pub(crate) name: Option<String>,
    #[serde(default = "default_occasions")]
    pub(crate) on: Vec<Occasion>,
    #[serde(default)]
    pub(crate) machines: Patterns,
    /// Globs, which unlike those for machines may hold a slash. By default, all.
    pub(crate) datasets: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, Secret>,
    /// Where links lead, if the server's settings do not tell.
    pub(crate) console: Option<String>,
    /// How many messages may go in a row before events are folded into summaries.
    pub(crate) fold_after: Option<u32>,
    /// How long it takes to earn one more message.
    #[serde(default = "default_fold_interval", deserialize_with = "dandori_tasks::duration")]
    pub(crate) fold_interval: Duration,
}

/// Something to be told of.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Occasion {
    End(Status),
    Findings,
}

impl TryFrom<String> for Occasion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Status::parse(&text) {
            Some(Status::Running | Status::PendingRedrive) => {}
            Some(status) => return Ok(Self::End(status)),
            None if text.eq_ignore_ascii_case("findings") => return Ok(Self::Findings),
            None => {}
        }
        Err(format!("{text:?} is not one of FAILED, TIMED_OUT, ABORTED, SUCCEEDED and findings"))
    }
}

fn default_occasions() -> Vec<Occasion> {
    vec![Occasion::End(Status::Failed), Occasion::End(Status::TimedOut)]
}

fn default_fold_interval() -> Duration {
    Duration::from_secs(30)
}
