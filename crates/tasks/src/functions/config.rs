//! The `[functions.NAME]` section of the configuration file.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::setting::{self, Secret};

/// How a function's process is started and spoken to.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// A Lambda handler under the built-in Python bootstrap.
    Python,
    /// A Lambda handler under the built-in Node bootstrap.
    Node,
    /// Any program that speaks the Lambda Runtime API.
    Provided,
    /// A program run once per call, with JSON on standard input and output.
    Command,
}

/// One function. Its paths are relative to the configuration file.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct FunctionConfig {
    /// A machine that runs none of the function's calls needs none.
    pub runtime: Option<Runtime>,
    /// `module.function`, as in Lambda.
    pub handler: Option<String>,
    /// The folder that holds the code, and the processes' working folder.
    #[serde(default)]
    pub code: PathBuf,
    /// The program and its arguments; for `python` and `node`, the interpreter.
    #[serde(default)]
    pub command: Vec<String>,
    /// Calls in flight on this machine, across all executions.
    #[serde(default = "default_concurrency")]
    pub concurrency: NonZeroU16,
    #[serde(default = "default_timeout", deserialize_with = "setting::duration")]
    pub timeout: Duration,
    #[serde(default, alias = "environment")]
    pub env: BTreeMap<String, Secret>,
    /// Whether a call that a crash cut short may be sent again.
    #[serde(default)]
    pub idempotent: bool,
    /// Whether a server leaves all calls to workers, and has them wait while there is none.
    #[serde(default)]
    pub only_on_workers: bool,
    /// Folders that stand for Lambda's `/opt`. The first that has a file counts.
    #[serde(default)]
    pub layers: Vec<PathBuf>,
    /// Each process waits for a debugger to attach on this loopback port.
    pub debug_port: Option<u16>,
    #[serde(skip)]
    pub(super) is_from_app: bool,
    /// Why the function cannot run here. Calling it fails with this.
    #[serde(skip)]
    pub(super) obstacle: Option<String>,
}

/// What all the functions of one Dandori have in common.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub region: String,
    pub account: String,
    /// A private folder for their homes, and for code that has no folder of its own.
    pub scratch: PathBuf,
    /// Variables that they all get, unless their own `env` has them.
    pub variables: BTreeMap<String, String>,
    /// While edited code cannot be loaded, calls go to a warm process of the code before it.
    pub keeps_last_good: bool,
    /// Whether this is a server, which workers can join.
    pub takes_workers: bool,
}

impl FunctionConfig {
    /// A `provided` function with every default.
    pub(super) fn provided() -> Self {
        Self {
            runtime: Some(Runtime::Provided),
            handler: None,
            code: PathBuf::new(),
            command: Vec::new(),
            concurrency: default_concurrency(),
            timeout: default_timeout(),
            env: BTreeMap::new(),
            idempotent: false,
            only_on_workers: false,
            layers: Vec::new(),
            debug_port: None,
            is_from_app: false,
            obstacle: None,
        }
    }

    /// A function whose every call fails, and says `why`.
    pub(super) fn unable(name: &str, why: String) -> Self {
        Self { command: vec![name.to_owned()], obstacle: Some(why), ..Self::provided() }
    }

    /// As it takes effect. A debugger has one port, and stops the process for as long as it likes.
    pub fn allowing_for_debugger(mut self) -> Self {
        if self.debug_port.is_some() {
            (self.concurrency, self.timeout) = (NonZeroU16::MIN, Duration::from_secs(86_400));
        }
        self
    }
}

fn default_concurrency() -> NonZeroU16 {
    NonZeroU16::MIN.saturating_add(7)
}

/// The longest that Lambda allows.
fn default_timeout() -> Duration {
    Duration::from_secs(900)
}
