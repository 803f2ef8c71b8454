//! The `[queues.NAME]` and `[jobs.NAME]` sections of the configuration file.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::request::{MAX_ATTEMPTS, is_batch_name};
use crate::Mask;
use crate::setting::{self, Secret};

/// Batch keeps the first for its own variables, and the script that wraps a job uses the second.
const RESERVED_PREFIXES: [&str; 2] = ["AWS_BATCH", "dandori_"];

/// With these, `sbatch` would not return, or would put the job where `squeue` does not show it.
const UNFIT_OPTIONS: [&str; 4] = ["--clusters", "--test-only", "--wait", "--wrap"];

/// What runs a queue's jobs.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum RunnerKind {
    Local,
    Slurm,
    Kubernetes,
}

impl RunnerKind {
    pub(super) fn as_str(self) -> &'static str {
        ["local", "slurm", "kubernetes"][self as usize]
    }
}

/// One queue, which stands for a `JobQueue` of Batch's.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct QueueConfig {
    pub runner: RunnerKind,
    /// Where jobs leave their logs and outcomes.
    pub folder: Option<PathBuf>,
    /// How long those, or a Job of Kubernetes's, stay after the job's end.
    #[serde(default = "default_keep", deserialize_with = "setting::duration")]
    pub keep: Duration,
    /// How many local jobs run at once.
    pub concurrency: Option<NonZeroU16>,
    pub partition: Option<String>,
    /// More options for `sbatch`.
    #[serde(default)]
    pub options: Vec<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// More fields for each pod's spec, and for its container.
    #[serde(default)]
    pub pod: Map<String, Value>,
    #[serde(default)]
    pub container: Map<String, Value>,
}

impl QueueConfig {
    pub(super) fn check(&self, name: &str) -> Result<(), String> {
        use RunnerKind::{Kubernetes, Local, Slurm};

        check_name(name)?;
        let keys: [(&str, bool, &[RunnerKind]); 8] = [
            ("folder", self.folder.is_some(), &[Local, Slurm]),
            ("concurrency", self.concurrency.is_some(), &[Local]),
            ("partition", self.partition.is_some(), &[Slurm]),
            ("options", !self.options.is_empty(), &[Slurm]),
            ("context", self.context.is_some(), &[Kubernetes]),
            ("namespace", self.namespace.is_some(), &[Kubernetes]),
            ("pod", !self.pod.is_empty(), &[Kubernetes]),
            ("container", !self.container.is_empty(), &[Kubernetes]),
        ];
        for (key, is_given, runners) in keys {
            if is_given && !runners.contains(&self.runner) {
                return Err(format!("the {} runner has no use for `{key}`", self.runner.as_str()));
            }
        }
        check_options(&self.options)
    }
}

/// One kind of job, which stands for a `JobDefinition` of Batch's.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobConfig {
    /// The program and its arguments. The word `Ref::NAME` stands for a parameter.
    #[serde(default)]
    pub command: Vec<String>,
    /// Whether a workflow may give a command of its own.
    #[serde(default)]
    pub replace_command: bool,
    /// Defaults for the command's parameters.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// The variables that a workflow may set.
    #[serde(default)]
    pub variables: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// The working folder, unless the job runs in a container.
    #[serde(default)]
    pub code: PathBuf,
    pub image: Option<String>,
    pub vcpus: Option<f64>,
    /// In MiB, as on Batch.
    pub memory: Option<NonZeroU32>,
    pub gpus: Option<u32>,
    /// For one attempt, without its time in the queue.
    #[serde(default, deserialize_with = "some_duration")]
    pub timeout: Option<Duration>,
    pub attempts: Option<u32>,
    /// These three add to the queue's, and only their own runners read them.
    #[serde(default)]
    pub options: Vec<String>,
    #[serde(default)]
    pub pod: Map<String, Value>,
    #[serde(default)]
    pub container: Map<String, Value>,
}

/// A [`JobConfig`] that has been checked, with its folder and its secrets looked up.
pub(super) struct Definition {
    pub config: JobConfig,
    pub working_folder: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Keeps those out of the logs that are shown.
    pub mask: Mask,
}

impl Definition {
    pub fn new(name: &str, config: &JobConfig, base: &Path) -> Result<Self, String> {
        check_name(name)?;
        check_options(&config.options)?;
        if config.command.is_empty() && config.image.is_none() && !config.replace_command {
            return Err("it needs `command = [\"program\", …]`".to_owned());
        }
        if config.vcpus.is_some_and(|vcpus| !(vcpus > 0.0 && vcpus.is_finite())) {
            return Err("`vcpus` must be above zero".to_owned());
        }
        if config.attempts.is_some_and(|attempts| !(1..=MAX_ATTEMPTS).contains(&attempts)) {
            return Err(format!("`attempts` is from 1 to {MAX_ATTEMPTS}"));
        }
        for variable in config.variables.iter().chain(config.env.keys()) {
            check_variable(variable)?;
        }
        let mut env = BTreeMap::new();
        for (variable, value) in &config.env {
            env.insert(variable.clone(), value.reveal()?);
        }
        let working_folder = base.join(&config.code).components().collect();
        Ok(Self {
            config: config.clone(),
            working_folder,
            env,
            mask: Mask::of_variables(&config.env),
        })
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let rule = "as on Batch, a name is up to 128 letters, digits, hyphens and underscores";
    if is_batch_name(name) { Ok(()) } else { Err(rule.to_owned()) }
}

fn check_options(options: &[String]) -> Result<(), String> {
    for option in options {
        // A stray word would be taken for the script to run.
        if !option.starts_with("--") {
            return Err(format!("write each option in its long form, as `--name=value`: {option}"));
        }
        if option.split('=').next().is_some_and(|name| UNFIT_OPTIONS.contains(&name)) {
            return Err(format!("Dandori cannot follow a job that is submitted with {option}"));
        }
    }
    Ok(())
}

fn check_variable(name: &str) -> Result<(), String> {
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    match RESERVED_PREFIXES.iter().find(|prefix| name.starts_with(**prefix)) {
        Some(prefix) => Err(format!("variables that start with {prefix} are reserved: {name}")),
        None if is_word => Ok(()),
        None => Err(format!("{name:?} is not the name of a variable")),
    }
}

fn default_keep() -> Duration {
    Duration::from_secs(14 * 86_400)
}

fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    setting::duration(deserializer).map(Some)
}
