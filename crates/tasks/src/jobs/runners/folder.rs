//! The folders in which local and Slurm jobs leave word, one for each submission.
//!
//! A job runs under `job.sh`, which writes `POSITION.log`, `.started`, `.late` and `.ended` there.
//! So its outcome is known when no process or scheduler remembers it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::{LOG_TAIL_BYTES, LogName, Spec, SubmissionName, blocking};
use crate::jobs::outcome::{Cause, Outcome};

const SCRIPT: &str = include_str!("job.sh");
/// Keeps a job that has yet to start from starting.
const CANCELLED: &str = "cancelled";
/// Its age decides when the folder is removed.
const RELEASED: &str = "released";
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

/// All that a job sees of Dandori's own environment.
const INHERITED: [&str; 3] = ["HOME", "PATH", "USER"];

/// The folder of a queue.
#[derive(Clone)]
pub(super) struct Folders {
    pub root: PathBuf,
    keep: Duration,
    next_sweep: Arc<Mutex<Instant>>,
}

impl Folders {
    pub fn new(root: PathBuf, keep: Duration) -> Self {
        Self { root, keep, next_sweep: Arc::new(Mutex::new(Instant::now())) }
    }

    pub fn of(&self, name: &SubmissionName) -> Folder {
        Folder(self.root.join(&name.0))
    }

    pub fn locate(&self, log: &LogName) -> String {
        self.of(&log.submission).file(log.position, "log").display().to_string()
    }

    pub async fn log(&self, log: &LogName) -> Result<Vec<u8>, String> {
        let (folder, position) = (self.of(&log.submission), log.position);
        blocking(move || folder.log(position)).await
    }

    pub async fn release(&self, name: &SubmissionName) -> Result<(), String> {
        let folder = self.of(name);
        blocking(move || folder.mark(RELEASED)).await?;
        let mut next_sweep = self.next_sweep.lock();
        if *next_sweep <= Instant::now() {
            *next_sweep = Instant::now() + SWEEP_INTERVAL.min(self.keep);
            let folders = self.clone();
            tokio::task::spawn_blocking(move || folders.sweep());
        }
        Ok(())
    }

    /// Removes the folders that were released long enough ago. One that fails waits for next time.
    fn sweep(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(SubmissionName::PREFIX);
            let released = fs::metadata(entry.path().join(RELEASED)).and_then(|it| it.modified());
            if is_ours && released.is_ok_and(|at| at + self.keep < SystemTime::now()) {
                let _next_time = fs::remove_dir_all(entry.path());
            }
        }
    }
}

/// The folder of one submission. Its methods block.
#[derive(Clone)]
pub(super) struct Folder(pub PathBuf);

impl Folder {
    fn file(&self, position: u32, extension: &str) -> PathBuf {
        self.0.join(format!("{position}.{extension}"))
    }

    /// Makes the folder, which only its owner may read, since a log may hold anything.
    pub fn create(&self) -> Result<(), String> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(&self.0).map_err(|error| at(&self.0, &error))
    }

    /// Writes the script, and returns it with its arguments.
    pub fn script(&self, spec: &Spec) -> Result<Vec<OsString>, String> {
        let script = self.0.join("job.sh");
        fs::write(&script, SCRIPT).map_err(|error| at(&script, &error))?;
        let number = |it: Option<u64>| it.map_or("-".to_owned(), |it| it.to_string());
        let mut words: Vec<OsString> = vec![
            script.into(),
            self.0.clone().into(),
            spec.definition.working_folder.clone().into(),
            number(spec.first_index.map(u64::from)).into(),
            number(spec.timeout_seconds).into(),
        ];
        words.extend(spec.command.iter().map(|word| format!("={word}").into()));
        Ok(words)
    }

    /// Leaves an empty file of this name, unless the folder was never made.
    pub fn mark(&self, name: &str) -> Result<(), String> {
        let path = self.0.join(name);
        unless_missing(&path, fs::write(&path, "")).map(drop)
    }

    pub fn mark_cancelled(&self) -> Result<(), String> {
        self.mark(CANCELLED)
    }

    /// The process id of the script, once the child at this position has started.
    pub fn script_id(&self, position: u32) -> Option<i32> {
        fs::read_to_string(self.file(position, "started")).ok()?.trim().parse().ok()
    }

    pub fn started(&self, position: u32) -> Result<Option<DateTime<Utc>>, String> {
        self.written(position, "started")
    }

    fn written(&self, position: u32, extension: &str) -> Result<Option<DateTime<Utc>>, String> {
        let path = self.file(position, extension);
        let modified = fs::metadata(&path).and_then(|it| it.modified());
        Ok(unless_missing(&path, modified)?.map(DateTime::from))
    }

    /// What became of a child whose script is no longer running. `None` if it never started.
    pub fn outcome(&self, position: u32) -> Result<Option<Outcome>, String> {
        let Some(started) = self.started(position)? else { return Ok(None) };
        let path = self.file(position, "ended");
        let ended = unless_missing(&path, fs::read_to_string(&path))?.unwrap_or_default();
        let (code, end) = ended.trim().split_once(' ').unwrap_or_default();
        let cause = match end {
            _ if self.written(position, "late")?.is_some() => Cause::TimedOut,
            "exited" => Cause::Exited,
            "interrupted" => Cause::Cancelled,
            _ => Cause::NodeLost,
        };
        let (exit_code, stopped) = (code.parse().ok(), self.written(position, "ended")?);
        Ok(Some(Outcome { cause, exit_code, started: Some(started), stopped, node: None }))
    }

    pub fn log(&self, position: u32) -> Result<Vec<u8>, String> {
        let path = self.file(position, "log");
        let read = || {
            let (mut file, mut tail) = (File::open(&path)?, Vec::new());
            let length = file.metadata()?.len();
            file.seek(SeekFrom::Start(length.saturating_sub(LOG_TAIL_BYTES as u64)))?;
            file.take(LOG_TAIL_BYTES as u64).read_to_end(&mut tail)?;
            Ok(tail)
        };
        Ok(unless_missing(&path, read())?.unwrap_or_default())
    }
}

/// Opens a file and locks it, unless someone else has. A child process that is given the file
/// holds the lock until it ends, whatever becomes of Dandori.
pub(super) fn lock(path: &Path) -> Result<Option<File>, String> {
    let opened = File::options().create(true).read(true).append(true).open(path);
    let file = opened.map_err(|error| at(path, &error))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(format!("cannot lock {}", at(path, &error))),
    }
}

/// The whole environment of a job that does not run in a container.
pub(super) fn environment(spec: &Spec) -> BTreeMap<String, String> {
    let mut environment = BTreeMap::from([("LANG".to_owned(), "C.UTF-8".to_owned())]);
    for name in INHERITED {
        environment.extend(std::env::var(name).map(|value| (name.to_owned(), value)));
    }
    environment.extend(spec.variables.clone());
    environment
}

/// Any error but a missing file must not be taken for an answer: the file system may only be away.
fn unless_missing<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, String> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(|error| at(path, &error)),
    }
}

fn at(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}", path.display())
}
