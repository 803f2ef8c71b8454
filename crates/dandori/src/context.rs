//! The options that every command takes, and what follows from them.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Context as _;
use chrono::{DateTime, Local, Utc};
use comfy_table::{Table, presets};
use serde::Serialize;
use tracing_subscriber::EnvFilter;

use crate::config::Config;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// Where Dandori keeps its data [default: the platform's data folder]
    #[arg(long, global = true, env = "DANDORI_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The configuration file [default: ./dandori.toml, if present]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Ask a running server instead
    #[arg(long, global = true, env = "DANDORI_URL", value_name = "URL")]
    pub server: Option<String>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    loaded: OnceLock<Config>,
}

/// How log lines are written to standard error.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

impl Context {
    /// The same options, but with a data folder and a configuration that are not the user's.
    pub fn apart(&self, data: PathBuf, config: Config) -> Self {
        Self {
            data: Some(data),
            config: None,
            server: None,
            json: self.json,
            loaded: config.into(),
        }
    }

    /// The same options. If `app` is a project's folder and `--config` is not given, the
    /// configuration is that folder's.
    pub fn for_app(&self, app: &Path) -> anyhow::Result<Self> {
        let is_project =
            app.is_dir() && dandori_apps::find(app).ok().is_none_or(|found| found != app);
        let config = match &self.config {
            None if is_project => Config::of_folder(app)?,
            file => Config::load(file.as_deref())?,
        };
        Ok(Self { data: self.data.clone(), ..self.apart(PathBuf::new(), config) })
    }

    /// The data folder, which need not exist yet.
    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let platform = || Some(platform_data_dir()?.join("dandori"));
        self.data.clone().or_else(platform).context("no home folder to keep data in: give --data")
    }

    /// The configuration file, read on first use.
    pub fn config(&self) -> anyhow::Result<&Config> {
        if let Some(config) = self.loaded.get() {
            return Ok(config);
        }
        let config = Config::load(self.config.as_deref())?;
        Ok(self.loaded.get_or_init(|| config))
    }

    /// Runs a command's asynchronous part on a runtime of its own, so that the others pay for none.
    pub fn block_on<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        init_logging("warn", LogFormat::Text);
        let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
        let result = runtime.block_on(work);
        runtime.shutdown_background();
        result
    }

    /// Prints `answer` on standard output: as JSON under `--json`, otherwise as `text` puts it.
    pub fn print<T: Serialize>(
        &self,
        answer: &T,
        text: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        let text = if self.json { serde_json::to_string_pretty(answer)? } else { text(answer) };
        write_answer(format!("{}\n", text.trim_end_matches('\n')).as_bytes())
    }
}

/// Writes all that a command has to say to standard output.
pub fn write_answer(answer: &[u8]) -> anyhow::Result<()> {
    match io::stdout().write_all(answer) {
        // A reader such as `head` has seen enough, and the command's verdict still stands.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn platform_data_dir() -> Option<PathBuf> {
    if cfg!(target_os = "macos") {
        return Some(env::home_dir()?.join("Library/Application Support"));
    }
    let named = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    named.or_else(|| Some(env::home_dir()?.join(".local/share")))
}

/// Logs to standard error at `level`, or as `DANDORI_LOG` says. Only the first call counts.
pub fn init_logging(level: &str, format: LogFormat) {
    // Libraries stay at `warn`: some log requests, and so secrets, at lower levels.
    let filter = EnvFilter::try_from_env("DANDORI_LOG")
        .unwrap_or_else(|_| EnvFilter::new(format!("warn,dandori={level}")));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    let _already_set = match format {
        LogFormat::Text => logs.with_target(false).with_ansi(io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
    };
}

/// Columns of users' text under their names, with no borders.
pub fn table<const N: usize>(names: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(names);
    table.add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Users' text with control characters spelt out, so that it cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A time as a terminal shows it, in its own zone.
pub fn local_time(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}
