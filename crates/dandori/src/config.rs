//! `dandori.toml`: the only source of commands, folders and credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use dandori_asl::source::likely_cause;
use serde::Deserialize;

const DEFAULT_FILE: &str = "dandori.toml";

/// The whole file. A key that is not known is refused, since it is most likely a misspelling.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The file's folder, which its relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Where the file is, or would be.
    #[serde(skip)]
    pub file: PathBuf,
    /// The file as it was written, if there is one.
    #[serde(skip)]
    pub written: Option<toml::Table>,

    /// Buckets that are local folders.
    pub buckets: BTreeMap<String, PathBuf>,
    pub server: dandori_server::Settings,
    pub workflows: Workflows,
    pub machines: Vec<Machine>,
    pub apps: Vec<App>,
    pub functions: BTreeMap<String, dandori_tasks::functions::FunctionConfig>,
    pub queues: BTreeMap<String, dandori_tasks::jobs::QueueConfig>,
    pub jobs: BTreeMap<String, dandori_tasks::jobs::JobConfig>,
    pub connections: BTreeMap<String, dandori_tasks::http::ConnectionConfig>,
    pub triggers: Vec<dandori_tasks::triggers::TriggerConfig>,
    pub notifications: Vec<dandori_alerts::NotificationConfig>,
    pub aws: dandori_tasks::aws::Config,
    pub catalog: dandori_catalog::questions::Settings,
}

/// `[workflows]`. A flag of the same name takes precedence.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workflows {
    pub region: Option<String>,
    pub account: Option<String>,
    pub limits: Option<LimitSet>,
    pub mock_config: Option<PathBuf>,
    pub wait_time_scale: Option<f64>,
    pub database: Option<String>,
    /// How long closed executions are kept.
    pub standard_retention: Option<Span>,
    pub express_retention: Option<Span>,
    pub audit_retention: Option<Span>,
}

/// Which bounds executions are held to.
#[derive(Clone, Copy, Debug, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LimitSet {
    /// AWS's own, so that what passes here passes there
    Aws,
    /// 16 MiB payloads, and no cap on events
    Relaxed,
}

/// A length of time such as `"90 days"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_duration(&text).map(Self)
    }
}

/// `[[machines]]`: a file that the server deploys when it starts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    #[serde(alias = "definition")]
    pub file: PathBuf,
    /// By default the file's name, or what a template calls the machine.
    pub name: Option<String>,
    #[serde(default)]
    pub express: bool,
    /// Values for the file's `${Name}`s.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
}

/// `[[apps]]`: an app that the server runs whole, with its functions and schedules.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// Its folder, its `cdk.out`, its template or its `serverless.yml`.
    pub path: PathBuf,
    /// In place of the name that its files give its stack.
    pub stack: Option<String>,
    /// Values for its parameters and `${Name}`s.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
}

impl Config {
    /// Reads `file`, or else `./dandori.toml` if there is one.
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        Self::read(file.unwrap_or(Path::new(DEFAULT_FILE)), file.is_some())
    }

    /// Reads the `dandori.toml` of `folder`, if it has one.
    pub fn of_folder(folder: &Path) -> anyhow::Result<Self> {
        Self::read(&folder.join(DEFAULT_FILE), false)
    }

    /// The same file as it is now. One that has gone is an error, not an empty configuration.
    pub fn read_again(&self) -> anyhow::Result<Self> {
        Self::read(&self.file, self.written.is_some())
    }

    /// The keys that differ from those of `earlier`, and that only a start reads.
    pub fn needs_restart_after(&self, earlier: &Self) -> Vec<String> {
        const RELOADED: [&str; 5] = ["keys", "sign_in", "tls", "hosts", "mock_config"];
        let mut keys = Vec::new();
        for section in ["server", "workflows", "catalog"] {
            let table = |config: &Self| config.written.as_ref()?.get(section)?.as_table().cloned();
            let (now, before) =
                (table(self).unwrap_or_default(), table(earlier).unwrap_or_default());
            let all: BTreeSet<&String> = now.keys().chain(before.keys()).collect();
            let changed = all.into_iter().filter(|key| now.get(*key) != before.get(*key));
            let fixed = changed.filter(|key| !RELOADED.contains(&key.as_str()));
            keys.extend(fixed.map(|key| format!("[{section}] {key}")));
        }
        keys
    }

    fn read(path: &Path, is_required: bool) -> anyhow::Result<Self> {
        let mut config = if is_required || path.exists() {
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let config = toml::from_str(&text).with_context(|| match likely_cause(&text) {
                Some(cause) => format!("{} is not valid: {cause}", path.display()),
                None => format!("{} is not valid", path.display()),
            })?;
            Self { written: text.parse().ok(), ..config }
        } else {
            Self::default()
        };
        config.file = path::absolute(path)?;
        config.folder = config.file.with_file_name("").components().collect();
        let files = config.machines.iter_mut().map(|machine| &mut machine.file);
        let files = files.chain(config.apps.iter_mut().map(|app| &mut app.path));
        let settings = config.workflows.mock_config.iter_mut().chain(&mut config.aws.models);
        for path in config.buckets.values_mut().chain(files).chain(settings) {
            *path = config.folder.join(&*path);
        }
        config.server.resolve(&config.folder);
        Ok(config)
    }
}
