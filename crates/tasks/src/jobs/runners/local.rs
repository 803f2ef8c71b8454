//! Runs jobs as processes of this machine, which go on when Dandori stops.
//!
//! A job's script holds two file locks: one says that it is running, and the other is its slot in
//! the queue. The kernel frees both however it ends, so they are right after any restart.

use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use super::folder::{Folder, Folders, environment, lock};
use super::{Denial, LogName, Runner, Sighting, Spec, SubmissionName, Wanted, blocking};
use crate::jobs::config::QueueConfig;
use crate::jobs::outcome::Cause;

const PACE: Duration = Duration::from_millis(50);
/// The time between asking a job to stop and killing it, as on Batch.
const GRACE: Duration = Duration::from_secs(30);
/// Locked while the script runs.
const RUNNING: &str = "running";

#[derive(Clone)]
pub(super) struct Local {
    folders: Folders,
    slots: Folder,
    concurrency: usize,
}

impl Local {
    pub fn new(queue: &str, config: &QueueConfig, folders: Folders) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            slots: Folder(folders.root.join("slots").join(queue)),
            concurrency: config.concurrency.map_or_else(cores, |it| it.get().into()),
            folders,
        }
    }

    fn free_slot(&self) -> Result<Option<File>, String> {
        self.slots.create()?;
        for number in 0..self.concurrency {
            if let Some(slot) = lock(&self.slots.0.join(number.to_string()))? {
                return Ok(Some(slot));
            }
        }
        Ok(None)
    }

    /// Returns whether the job has been started, now or earlier.
    fn start(&self, spec: &Spec) -> Result<bool, String> {
        let folder = self.folders.of(&spec.name);
        if folder.started(0)?.is_some() {
            return Ok(true);
        }
        let Some(slot) = self.free_slot()? else { return Ok(false) };
        folder.create()?;
        let Some(running) = lock(&folder.0.join(RUNNING))? else { return Ok(false) };
        let mut command = Command::new("/bin/sh");
        command.args(folder.script(spec)?).env_clear().envs(environment(spec));
        command.stdin(slot).stdout(running).stderr(Stdio::null()).process_group(0);
        command.spawn().map_err(|error| format!("cannot start /bin/sh: {error}"))?;
        Ok(true)
    }
}

fn is_running(folder: &Folder) -> Result<bool, String> {
    Ok(folder.0.exists() && lock(&folder.0.join(RUNNING))?.is_none())
}

fn sight(folder: &Folder) -> Result<Sighting, String> {
    if is_running(folder)? {
        return Ok(Sighting::Running(folder.started(0)?));
    }
    // With no trace of it here, it ran on another node of this server.
    Ok(Sighting::Ended(folder.outcome(0)?.unwrap_or(Cause::NodeLost.into())))
}

#[async_trait]
impl Runner for Local {
    fn pace(&self) -> Duration {
        PACE
    }

    fn widest(&self, _first: u32) -> u32 {
        1
    }

    async fn submit(&self, spec: &Spec) -> Result<Option<String>, Denial> {
        let (local, spec) = (self.clone(), spec.clone());
        let is_started = blocking(move || local.start(&spec)).await.map_err(Denial::Refused)?;
        if is_started { Ok(None) } else { Err(Denial::Busy) }
    }

    async fn survey(&self, wanted: Vec<Wanted>) -> Result<Vec<Vec<(u32, Sighting)>>, String> {
        let folders = self.folders.clone();
        blocking(move || Wanted::sight_all(&wanted, |name, _| sight(&folders.of(name)))).await
    }

    async fn cancel(&self, name: &SubmissionName) -> Result<(), String> {
        let folder = self.folders.of(name);
        let stop = move || {
            folder.mark_cancelled()?;
            let mut asked: Option<Instant> = None;
            // While the lock is held the script lives, so its id is no one else's.
            while is_running(&folder)? {
                if let Some(group) = folder.script_id(0).and_then(Pid::from_raw) {
                    let _just_ended = match asked {
                        None => kill_process_group(group, Signal::TERM),
                        Some(at) if at.elapsed() > GRACE => kill_process_group(group, Signal::KILL),
                        Some(_) => Ok(()),
                    };
                    asked.get_or_insert_with(Instant::now);
                }
                std::thread::sleep(PACE);
            }
            Ok(())
        };
        blocking(stop).await?;
        self.release(name).await
    }

    async fn release(&self, name: &SubmissionName) -> Result<(), String> {
        self.folders.release(name).await
    }

    async fn log(&self, log: &LogName) -> Result<Vec<u8>, String> {
        self.folders.log(log).await
    }

    fn locate(&self, log: &LogName) -> String {
        self.folders.locate(log)
    }
}
