//! Runs jobs on Slurm, through `sbatch`, `squeue` and `scancel`. It needs no accounting.
//!
//! Slurm cannot be told to take a job only once. So `sbatch` prints the job's id into a file of the
//! submission's folder, and holds a lock on that file while it runs. Whoever comes next waits for
//! the lock and reads the id. If there is none, it asks Slurm for the name before it submits again.

mod listing;

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use async_trait::async_trait;
use tokio::process::Command;

use self::listing::Listing;
use super::folder::{Folder, Folders, environment, lock};
use super::{Denial, LogName, Runner, Sighting, Spec, SubmissionName, Wanted, blocking, program};
use crate::jobs::config::QueueConfig;

/// What Slurm's `MaxArraySize` allows by default.
const WIDEST_ARRAY: u32 = 1000;
/// Holds what `sbatch` printed.
const RECEIPT: &str = "receipt";
/// Says that `sbatch` has been run at least once.
const TRIED: &str = "tried";

/// Of the variables that steer Slurm's commands, those that say where the cluster is. The others
/// could hide a job from `squeue`, or come from an allocation in which the server itself runs.
const SETTINGS: [&str; 2] = ["SLURM_CONF", "SLURM_CONF_SERVER"];
const STEERING: [&str; 5] = ["SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_", "SRUN_"];

/// Words with which `sbatch` fails for now, and not for good, in lower case.
const PASSING: [&str; 11] = [
    "unable to contact",
    "timed out",
    "try again",
    "temporarily",
    "standby",
    "zero bytes",
    "communication",
    "connection",
    "authentication",
    "munge",
    "signal:",
];
/// As in `QOSMaxSubmitJobPerUserLimit`.
const LIMIT: &str = "SubmitJob";

pub(super) struct Slurm {
    folders: Folders,
    options: Vec<String>,
}

impl Slurm {
    pub fn new(config: &QueueConfig, folders: Folders) -> Self {
        let partition = config.partition.iter().map(|it| format!("--partition={it}"));
        Self { folders, options: partition.chain(config.options.clone()).collect() }
    }

    /// Later options take precedence, so those that Dandori depends on come last.
    fn options(&self, spec: &Spec, folder: &Folder) -> Vec<String> {
        let mut options = [&self.options[..], &spec.definition.config.options].concat();
        let resources = spec.resources;
        options.extend(resources.vcpus.map(|it| format!("--cpus-per-task={}", it.ceil())));
        options.extend(resources.memory_mib.map(|it| format!("--mem={it}M")));
        options.extend(resources.gpus.filter(|it| *it > 0).map(|it| format!("--gres=gpu:{it}")));
        options.extend(spec.timeout_seconds.map(|it| format!("--time={}", it.div_ceil(60))));
        options.extend((spec.count > 1).then(|| format!("--array=0-{}", spec.count - 1)));
        let logs = folder.0.display().to_string().replace('%', "%%");
        let position = if spec.count > 1 { "%a" } else { "0" };
        options.extend([
            format!("--job-name={}", spec.name.0),
            format!("--comment={}", spec.job_name),
            format!("--chdir={}", spec.definition.working_folder.display()),
            format!("--output={logs}/{position}.log"),
        ]);
        let fixed =
            ["--open-mode=append", "--no-requeue", "--parsable", "--export-file=/dev/stdin"];
        options.extend(fixed.map(str::to_owned));
        options
    }

    async fn sbatch(&self, spec: &Spec, folder: &Folder, receipt: File) -> Result<(), Denial> {
        let prepare = {
            let (folder, spec) = (folder.clone(), spec.clone());
            move || folder.mark(TRIED).and_then(|()| folder.script(&spec))
        };
        let script = blocking(prepare).await.map_err(Denial::Away)?;
        let mut variables = Vec::new();
        for (name, value) in environment(spec) {
            variables.extend(format!("{name}={value}\0").bytes());
        }
        let mut sbatch = command("sbatch");
        sbatch.args(self.options(spec, folder)).args(script).stdout(receipt);
        match program::run(sbatch, Some(variables)).await {
            Ok(_) => Ok(()),
            Err(program::Error::Failed(why)) if why.contains(LIMIT) => Err(Denial::Full(why)),
            Err(program::Error::Failed(why)) if is_passing(&why) => Err(Denial::Away(why)),
            Err(error) => Err(Denial::Refused(error.to_string())),
        }
    }
}

fn command(program: &str) -> Command {
    program::command(program, |name| {
        STEERING.iter().any(|prefix| name.starts_with(prefix)) && !SETTINGS.contains(&name)
    })
}

fn is_passing(complaint: &str) -> bool {
    let complaint = complaint.to_lowercase();
    PASSING.iter().any(|words| complaint.contains(words))
}

/// The jobs of the server's user that Slurm remembers.
async fn list(name: Option<&SubmissionName>) -> Result<Listing, String> {
    let mut squeue = command("squeue");
    squeue.args(["--me", "--all", "--states=all", "--array", "--noheader", listing::FORMAT]);
    squeue.args(name.map(|name| format!("--name={}", name.0))).env("SLURM_TIME_FORMAT", "%s");
    Ok(Listing::parse(&String::from_utf8_lossy(&program::run(squeue, None).await?)))
}

/// `sbatch` prints `ID` or `ID;CLUSTER`, perhaps after a site's own messages.
fn job_id(mut receipt: impl Read) -> Option<String> {
    let mut printed = String::new();
    receipt.read_to_string(&mut printed).ok()?;
    let id = printed.lines().rev().find_map(|line| line.split(';').next()?.parse::<u64>().ok());
    id.map(|id| id.to_string())
}

/// What the folder tells of earlier tries to submit.
enum Earlier {
    StillTrying,
    Accepted(Option<String>),
    /// With the locked receipt, and whether a try got no answer.
    NotKnownAccepted(File, bool),
}

fn earlier_tries(folder: &Folder, count: u32) -> Result<Earlier, String> {
    folder.create()?;
    let Some(receipt) = lock(&folder.0.join(RECEIPT))? else { return Ok(Earlier::StillTrying) };
    if let Some(id) = job_id(&receipt) {
        return Ok(Earlier::Accepted(Some(id)));
    }
    let was_tried = folder.0.join(TRIED).exists();
    for position in (0..count).filter(|_| was_tried) {
        if folder.started(position)?.is_some() {
            return Ok(Earlier::Accepted(None));
        }
    }
    Ok(Earlier::NotKnownAccepted(receipt, was_tried))
}

#[async_trait]
impl Runner for Slurm {
    fn pace(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn widest(&self, _first: u32) -> u32 {
        WIDEST_ARRAY
    }

    async fn submit(&self, spec: &Spec) -> Result<Option<String>, Denial> {
        let (folder, count) = (self.folders.of(&spec.name), spec.count);
        let (inspected, path) = (folder.clone(), folder.0.join(RECEIPT));
        let earlier = blocking(move || earlier_tries(&inspected, count)).await;
        let (receipt, was_tried) = match earlier.map_err(Denial::Refused)? {
            Earlier::StillTrying => return Err(Denial::Busy),
            Earlier::Accepted(id) => return Ok(id),
            Earlier::NotKnownAccepted(receipt, was_tried) => (receipt, was_tried),
        };
        if was_tried
            && let Some(id) = list(Some(&spec.name)).await.map_err(Denial::Away)?.id_of(&spec.name)
        {
            return Ok(Some(id));
        }
        self.sbatch(spec, &folder, receipt).await?;
        Ok(blocking(move || Ok(File::open(path).ok().and_then(job_id))).await.unwrap_or_default())
    }

    async fn survey(&self, wanted: Vec<Wanted>) -> Result<Vec<Vec<(u32, Sighting)>>, String> {
        let (listing, folders) = (list(None).await?, self.folders.clone());
        blocking(move || {
            Wanted::sight_all(&wanted, |name, it| listing.sight(name, it, &folders.of(name)))
        })
        .await
    }

    async fn cancel(&self, name: &SubmissionName) -> Result<(), String> {
        let folder = self.folders.of(name);
        // The mark only backs up `scancel`, which must be run even if the folder is away.
        let _marked = blocking(move || folder.mark_cancelled()).await;
        let mut scancel = command("scancel");
        scancel.arg(format!("--name={}", name.0));
        program::run(scancel, None).await?;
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
