//! Runs jobs as Kubernetes Jobs, through `kubectl`, so that any kubeconfig and its plugins work.
//!
//! A submission's name is its Job's, and the API server takes each name once.

mod listing;
mod manifest;

use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use serde::de::DeserializeOwned;
use tokio::process::Command;

use self::listing::{Events, Listing};
use super::{
    Denial, LOG_TAIL_BYTES, LogName, Runner, Sighting, Spec, SubmissionName, Wanted, program,
};
use crate::jobs::config::QueueConfig;
use crate::jobs::request::MAX_ARRAY_SIZE;

/// On a Job and its pods until their outcomes are stored, so that a survey lists no others.
const FOLLOWED: &str = "dandori/followed";
/// On a Job and its pods, with the Job's name.
const SUBMISSION: &str = "dandori/submission";
/// Kubernetes's own label and annotation for a pod's position in its Job.
const POSITION: &str = "batch.kubernetes.io/job-completion-index";
const CONTAINER: &str = "job";

/// How the API server refuses for good. Any other failure may pass.
const REFUSALS: [&str; 5] =
    ["(BadRequest)", "(Forbidden)", "(NotFound)", " is invalid", "denied the request"];

pub(super) struct Kubernetes {
    config: QueueConfig,
}

impl Kubernetes {
    pub fn new(config: &QueueConfig) -> Self {
        Self { config: config.clone() }
    }

    fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut kubectl = program::command("kubectl", |_| false);
        kubectl.args(arguments);
        kubectl.args(self.config.context.iter().map(|it| format!("--context={it}")));
        kubectl.args(self.config.namespace.iter().map(|it| format!("--namespace={it}")));
        kubectl
    }

    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, String> {
        Ok(program::run(self.kubectl(arguments), None).await?)
    }

    async fn get<T: DeserializeOwned>(&self, kinds: &str, filter: &str) -> Result<T, String> {
        let printed = self.run(&["get", kinds, filter, "--chunk-size=0", "--output=json"]).await?;
        serde_json::from_slice(&printed).map_err(|error| format!("kubectl's {kinds}: {error}"))
    }
}

#[async_trait]
impl Runner for Kubernetes {
    fn pace(&self) -> Duration {
        Duration::from_secs(1)
    }

    /// Kubernetes numbers a Job's pods from zero, and cannot add to that number.
    fn widest(&self, first: u32) -> u32 {
        if first == 0 { MAX_ARRAY_SIZE } else { 1 }
    }

    fn check(&self, spec: &Spec) -> Result<(), String> {
        let lack = "The job's entry has no image, which a Kubernetes queue needs";
        let has_image = spec.definition.config.image.is_some();
        if has_image || self.config.container.contains_key("image") {
            Ok(())
        } else {
            Err(lack.into())
        }
    }

    async fn submit(&self, spec: &Spec) -> Result<Option<String>, Denial> {
        let manifest = manifest::job(spec, &self.config).to_string().into_bytes();
        let create = self.kubectl(&["create", "--filename=-"]);
        let why = match program::run(create, Some(manifest)).await {
            Err(program::Error::Failed(why)) if !why.contains("(AlreadyExists)") => why,
            Err(missing @ program::Error::Missing(_)) => {
                return Err(Denial::Refused(missing.to_string()));
            }
            _ => return Ok(Some(spec.name.0.clone())),
        };
        Err(match () {
            () if why.contains("exceeded quota") => Denial::Full(why),
            () if REFUSALS.iter().any(|words| why.contains(words)) => Denial::Refused(why),
            () => Denial::Away(why),
        })
    }

    async fn survey(&self, wanted: Vec<Wanted>) -> Result<Vec<Vec<(u32, Sighting)>>, String> {
        let mut listing: Listing = self.get("jobs,pods", &format!("--selector={FOLLOWED}")).await?;
        if listing.has_lost_pods(&wanted) {
            // Without the right to read events, a preempted pod that has gone counts as lost.
            let events = self.get::<Events>("events", "--field-selector=reason=Preempted").await;
            listing.preempted = events.unwrap_or_default();
        }
        let now = Utc::now();
        Wanted::sight_all(&wanted, |name, position| Ok(listing.sight(name, position, now)))
    }

    async fn cancel(&self, name: &SubmissionName) -> Result<(), String> {
        self.run(&["delete", "job", &name.0, "--ignore-not-found", "--wait=false"]).await.map(drop)
    }

    async fn release(&self, name: &SubmissionName) -> Result<(), String> {
        let selector = format!("--selector={SUBMISSION}={}", name.0);
        self.run(&["label", "jobs,pods", &selector, &format!("{FOLLOWED}-")]).await.map(drop)
    }

    async fn log(&self, log: &LogName) -> Result<Vec<u8>, String> {
        let (selector, container) = (self.locate(log), format!("--container={CONTAINER}"));
        let mut printed =
            self.run(&["logs", "--selector", &selector, &container, "--tail=200"]).await?;
        Ok(printed.split_off(printed.len().saturating_sub(LOG_TAIL_BYTES)))
    }

    /// The selector of its pod.
    fn locate(&self, log: &LogName) -> String {
        format!("{SUBMISSION}={},{POSITION}={}", log.submission.0, log.position)
    }
}
