//! What `squeue` says, joined with what jobs left in their folders.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use crate::jobs::outcome::{Cause, Outcome};
use crate::jobs::runners::folder::Folder;
use crate::jobs::runners::{Sighting, SubmissionName};

pub(super) const FORMAT: &str = "--Format=Name:|,ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,StartTime:|,EndTime:|,BatchHost:|,Reason:";

const WAITING: [&str; 3] = ["PENDING", "CONFIGURING", "RESV_DEL_HOLD"];

/// The states of a job that is over, and what each says.
const ENDED: [(&str, Cause); 9] = [
    ("COMPLETED", Cause::Exited),
    ("OUT_OF_MEMORY", Cause::OutOfMemory),
    ("PREEMPTED", Cause::Preempted),
    ("NODE_FAIL", Cause::NodeLost),
    ("BOOT_FAIL", Cause::NodeLost),
    ("TIMEOUT", Cause::TimedOut),
    ("DEADLINE", Cause::TimedOut),
    ("CANCELLED", Cause::Cancelled),
    ("FAILED", Cause::Exited),
];

/// What Slurm adds to the log of a job that it kills, which outlasts its memory of the job.
const LAST_WORDS: [(&str, Cause); 6] = [
    ("oom-kill event", Cause::OutOfMemory),
    ("oom_kill event", Cause::OutOfMemory),
    ("Exceeded job memory limit", Cause::OutOfMemory),
    ("DUE TO PREEMPTION", Cause::Preempted),
    ("DUE TO NODE FAILURE", Cause::NodeLost),
    ("DUE TO TIME LIMIT", Cause::TimedOut),
];

struct Row {
    id: String,
    state: String,
    /// As `wait` gives it.
    status: i32,
    started: Option<DateTime<Utc>>,
    stopped: Option<DateTime<Utc>>,
    node: Option<String>,
    reason: Option<String>,
}

impl Row {
    /// As a shell would report it.
    fn exit_code(&self) -> i32 {
        match self.status & 0x7f {
            0 => self.status >> 8,
            signal => 128 + signal,
        }
    }

    /// Its place in [`ENDED`], if it is over.
    fn ending(&self) -> Option<usize> {
        ENDED.iter().position(|(state, _)| *state == self.state)
    }
}

/// Each submission's rows by position. `None` stands for a plain job, or for all the children of an
/// array that were cancelled while they waited.
pub(super) struct Listing(HashMap<String, HashMap<Option<u32>, Row>>);

impl Listing {
    pub fn parse(printed: &str) -> Self {
        let mut submissions: HashMap<String, HashMap<Option<u32>, Row>> = HashMap::new();
        for line in printed.lines().filter(|line| line.starts_with(SubmissionName::PREFIX)) {
            let fields = Vec::from_iter(line.splitn(9, '|').map(str::trim));
            let [name, id, position, state, status, started, stopped, node, reason] = fields[..]
            else {
                continue;
            };
            let time = |seconds: &str| DateTime::from_timestamp(seconds.parse().ok()?, 0);
            let given = |it: &str| (!["", "n/a", "None"].contains(&it)).then(|| it.to_owned());
            let row = Row {
                id: id.to_owned(),
                state: state.to_owned(),
                status: status.parse().unwrap_or_default(),
                started: time(started),
                stopped: time(stopped),
                node: given(node),
                reason: given(reason),
            };
            // If Slurm has a job twice, one failed at once. The other is not over, or says more.
            let (rows, position) =
                (submissions.entry(name.into()).or_default(), position.parse().ok());
            if rows.get(&position).is_none_or(|other| row.ending() < other.ending()) {
                rows.insert(position, row);
            }
        }
        Self(submissions)
    }

    pub fn id_of(&self, name: &SubmissionName) -> Option<String> {
        Some(self.0.get(&name.0)?.values().next()?.id.clone())
    }

    pub fn sight(
        &self,
        name: &SubmissionName,
        position: u32,
        folder: &Folder,
    ) -> Result<Sighting, String> {
        let rows = self.0.get(&name.0);
        let own_row = rows.and_then(|rows| rows.get(&Some(position)));
        let row = own_row.or_else(|| rows?.get(&None));
        if let Some(row) = row.filter(|row| row.ending().is_none()) {
            return Ok(match WAITING.contains(&row.state.as_str()) {
                true => Sighting::Waiting(row.reason.clone()),
                false => Sighting::Running(row.started),
            });
        }
        let mut outcome = conclude(row, folder.outcome(position)?, folder);
        let is_unexplained =
            matches!(outcome.cause, Cause::Exited | Cause::Cancelled | Cause::NodeLost);
        if is_unexplained && !outcome.is_success() {
            outcome.cause = last_words(&folder.log(position)?).unwrap_or(outcome.cause);
        }
        Ok(Sighting::Ended(outcome))
    }
}

/// The outcome of a child that is over, from Slurm's row and from what the script left.
fn conclude(row: Option<&Row>, left: Option<Outcome>, folder: &Folder) -> Outcome {
    let Some(row) = row else {
        return left.unwrap_or_else(|| {
            let why = "Slurm no longer knows the job, and it left no sign of having started";
            Cause::NotStarted(format!("{why} in {}", folder.0.display())).into()
        });
    };
    let said = row.ending().map_or(Cause::Exited, |place| ENDED[place].1.clone());
    let Row { started, stopped, .. } = *row;
    let outcome = match (left, said) {
        // Slurm does not know of the script's own timeout.
        (Some(left), _) if left.cause == Cause::TimedOut => left,
        // The row may be that of siblings that were cancelled after this child was forgotten.
        (Some(left), Cause::Cancelled) if left.is_success() => left,
        (Some(left), Cause::Exited) if left.exit_code.is_some() => left,
        // The script itself was killed.
        (Some(left), Cause::Exited) => {
            Outcome { cause: Cause::Exited, exit_code: Some(row.exit_code()), stopped, ..left }
        }
        (Some(left), cause) => Outcome { cause, stopped: left.stopped.or(stopped), ..left },
        // A network file system may be slow to show the files of a job that has just ended.
        (None, Cause::Exited) if row.state == "COMPLETED" => {
            Outcome { exit_code: Some(0), started, stopped, ..Cause::Exited.into() }
        }
        (None, Cause::Exited) => {
            let (id, folder) = (&row.id, folder.0.display());
            let why = format!("Slurm's job {id} failed at once. Can its node write to {folder}?");
            Cause::NotStarted(why).into()
        }
        (None, cause) => Outcome { stopped, ..cause.into() },
    };
    Outcome { node: row.node.clone(), ..outcome }
}

fn last_words(log: &[u8]) -> Option<Cause> {
    let log = String::from_utf8_lossy(log);
    let is_said = |words| log.lines().any(|line| line.contains("error: ") && line.contains(words));
    LAST_WORDS.into_iter().find(|(words, _)| is_said(*words)).map(|(_, cause)| cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How position 0 stands, given Slurm's rows (as `POSITION|STATE|STATUS`) and the folder's files.
    fn sight(rows: &[&str], files: &[(&str, &str)]) -> String {
        let folder = tempfile::tempdir().unwrap();
        for (extension, text) in files {
            std::fs::write(folder.path().join(format!("0.{extension}")), text).unwrap();
        }
        let printed =
            String::from_iter(rows.iter().map(|it| format!("dandori-j|7|{it}|5|6|n1|A|B\n")));
        let (name, folder) = (SubmissionName("dandori-j".into()), Folder(folder.path().into()));
        match Listing::parse(&printed).sight(&name, 0, &folder).unwrap() {
            Sighting::Ended(Outcome { cause: Cause::NotStarted(_), .. }) => "NotStarted".to_owned(),
            Sighting::Ended(it) => format!("{:?} {:?}", it.cause, it.exit_code),
            Sighting::Waiting(reason) => format!("Waiting {}", reason.unwrap()),
            Sighting::Running(_) => "Running".to_owned(),
        }
    }

    #[test]
    fn a_listed_job_is_as_slurm_and_its_script_say() {
        let (started, stopped) = (("started", "1"), ("ended", "143 interrupted"));
        for (rows, files, expected) in [
            (&["N/A|PENDING|0"][..], &[][..], "Waiting A|B"),
            (&["N/A|COMPLETING|0"], &[started, ("ended", "0 exited")], "Running"),
            (&["N/A|COMPLETED|0"], &[], "Exited Some(0)"),
            (&["N/A|FAILED|768"], &[started, ("ended", "3 exited")], "Exited Some(3)"),
            (&["N/A|FAILED|9"], &[started], "Exited Some(137)"),
            (&["N/A|FAILED|53"], &[], "NotStarted"),
            (&["N/A|FAILED|36608"], &[started, stopped, ("late", "")], "TimedOut Some(143)"),
            (
                &["N/A|OUT_OF_MEMORY|253"],
                &[started, ("ended", "137 exited")],
                "OutOfMemory Some(137)",
            ),
            (&["N/A|PREEMPTED|0"], &[started, ("ended", "0 interrupted")], "Preempted Some(0)"),
            (&["N/A|NODE_FAIL|0"], &[started], "NodeLost None"),
            (&["1|RUNNING|0", "N/A|CANCELLED|0"], &[], "Cancelled None"),
            // A child that Slurm has forgotten is not among those that were cancelled later.
            (&["N/A|CANCELLED|0"], &[started, ("ended", "0 exited")], "Exited Some(0)"),
            (&["N/A|FAILED|19200", "N/A|RUNNING|0"], &[started], "Running"),
            (&["N/A|NODE_FAIL|0", "N/A|FAILED|19200"], &[started], "NodeLost None"),
        ] {
            assert_eq!(sight(rows, files), expected, "{rows:?}");
        }
    }

    #[test]
    fn a_forgotten_job_is_as_its_folder_says() {
        let preempted = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 1 DUE TO PREEMPTION ***";
        let killed = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.";
        for (ended, log, expected) in [
            ("0 exited", killed, "Exited Some(0)"),
            ("3 exited", "DUE TO PREEMPTION", "Exited Some(3)"),
            ("137 exited", killed, "OutOfMemory Some(137)"),
            ("143 interrupted", preempted, "Preempted Some(143)"),
            ("0 interrupted", "", "Cancelled Some(0)"),
            ("", "", "NodeLost None"),
        ] {
            assert_eq!(sight(&[], &[("started", "1"), ("ended", ended), ("log", log)]), expected);
        }
        assert_eq!(sight(&[], &[]), "NotStarted");
    }
}
