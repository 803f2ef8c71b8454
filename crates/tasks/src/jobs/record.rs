//! All that is known of one job, and what to submit next. It does no I/O.
//!
//! A plain job is treated as an array of one child. Each child is at all times in just one place:
//! unsent, being sent, sent, or counted as over. The record is stored with the job's attempt, as
//! JSON whose names are its format.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use dandori_engine::JobPhase;
use serde::{Deserialize, Serialize};

use super::indexes::Indexes;
use super::outcome::Outcome;
use super::request::RetryStrategy;
use super::runners::{LogName, Sighting, SubmissionName, Wanted};

pub(super) const FORMAT: u32 = 1;

/// How many of a job's submissions a scheduler has at once, which keeps the record small.
const MAX_SENT: usize = 64;

/// What is handed to a scheduler in one go: the same attempt of some consecutive children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Submission {
    pub first: u32,
    pub count: u32,
    pub attempt: u32,
}

impl Submission {
    pub fn name(self, job_id: &str) -> SubmissionName {
        SubmissionName(format!(
            "{}{job_id}-{}-{}",
            SubmissionName::PREFIX,
            self.first,
            self.attempt
        ))
    }
}

/// A submission that the scheduler has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sent {
    pub submission: Submission,
    /// The positions in it of the children that have not ended.
    open: Indexes,
    /// One of those that is running.
    running: Option<u32>,
    /// Why the others wait.
    pub reason: Option<String>,
}

/// An attempt that is over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ended {
    pub index: u32,
    pub outcome: Outcome,
    pub log: LogName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub format: u32,
    /// Named as in the response that the record replaces.
    #[serde(rename = "JobId")]
    pub id: String,
    pub size: u32,
    /// The children that wait to be submitted, by the number of their next attempt.
    unsent: BTreeMap<u32, Indexes>,
    /// Stored before it leaves, so that after a crash it is the only one in doubt.
    pub sending: Option<Submission>,
    pub sent: Vec<Sent>,
    pub succeeded: u32,
    pub failed: u32,
    /// Each attempt of a plain job. Of an array, the first child to fail, or else the last to end.
    pub ended: Vec<Ended>,
    pub latest_attempt: u32,
    /// What the scheduler calls the latest submission.
    pub scheduler_id: Option<String>,
    pub created: DateTime<Utc>,
    pub started: Option<DateTime<Utc>>,
    pub stopped: Option<DateTime<Utc>>,
}

impl Record {
    pub fn new(id: String, size: u32, now: DateTime<Utc>) -> Self {
        Self {
            format: FORMAT,
            id,
            size,
            unsent: [(1, (0..size).into())].into(),
            sending: None,
            sent: Vec::new(),
            succeeded: 0,
            failed: 0,
            ended: Vec::new(),
            latest_attempt: 1,
            scheduler_id: None,
            created: now,
            started: None,
            stopped: None,
        }
    }

    /// Picks the next submission, if one is due. `widest` says how many children, from a given
    /// first one, the scheduler takes at once.
    pub fn choose_next(&mut self, widest: impl Fn(u32) -> u32) {
        if self.sending.is_some() || self.sent.len() >= MAX_SENT {
            return;
        }
        // Retries go first, so that they do not pile up.
        let Some((attempt, mut indexes)) = self.unsent.pop_last() else { return };
        let Some(range) = indexes.ranges().into_iter().next() else { return };
        let (first, count) = (range.start, widest(range.start).min(range.end - range.start));
        indexes.0 = indexes.0.split_off(&(first + count));
        if !indexes.0.is_empty() {
            self.unsent.insert(attempt, indexes);
        }
        self.sending = Some(Submission { first, count, attempt });
        self.latest_attempt = self.latest_attempt.max(attempt);
    }

    /// The scheduler has what was being sent.
    pub fn accept(&mut self, scheduler_id: Option<String>) {
        let Some(submission) = self.sending.take() else { return };
        let open = (0..submission.count).into();
        self.sent.push(Sent { submission, open, running: None, reason: None });
        self.scheduler_id = scheduler_id;
    }

    /// What was being sent cannot be. No retry would change that.
    pub fn refuse(&mut self, outcome: &Outcome, now: DateTime<Utc>) {
        let Some(submission) = self.sending.take() else { return };
        for position in 0..submission.count {
            self.end(submission, position, outcome.clone(), None, now);
        }
    }

    /// What to ask the scheduler about.
    pub fn wanted(&self) -> Vec<Wanted> {
        let want = |sent: &Sent| Wanted {
            name: sent.submission.name(&self.id),
            positions: sent.open.clone(),
        };
        self.sent.iter().map(want).collect()
    }

    /// Takes the answer to [`Self::wanted`]. Returns the submissions that are now over.
    pub fn note(
        &mut self,
        sightings: Vec<Vec<(u32, Sighting)>>,
        retry: Option<&RetryStrategy>,
        now: DateTime<Utc>,
    ) -> Vec<SubmissionName> {
        let (mut all, mut over) = (std::mem::take(&mut self.sent), Vec::new());
        for (sent, sightings) in all.iter_mut().zip(sightings) {
            (sent.running, sent.reason) = (None, None);
            for (position, sighting) in sightings {
                match sighting {
                    Sighting::Waiting(reason) => sent.reason = sent.reason.take().or(reason),
                    Sighting::Running(since) => {
                        sent.running.get_or_insert(position);
                        self.started.get_or_insert(since.unwrap_or(now));
                    }
                    Sighting::Ended(outcome) => {
                        if sent.open.0.remove(&position) {
                            self.end(sent.submission, position, outcome, retry, now);
                        }
                    }
                }
            }
        }
        for sent in all {
            match sent.open.0.is_empty() {
                true => over.push(sent.submission.name(&self.id)),
                false => self.sent.push(sent),
            }
        }
        over
    }

    fn end(
        &mut self,
        submission: Submission,
        position: u32,
        mut outcome: Outcome,
        retry: Option<&RetryStrategy>,
        now: DateTime<Utc>,
    ) {
        let (index, had_failed) = (submission.first + position, self.failed > 0);
        let is_retried = retry.is_some_and(|it| outcome.is_retried(submission.attempt, it));
        if is_retried {
            self.unsent.entry(submission.attempt + 1).or_default().0.insert(index);
        } else if outcome.is_success() {
            self.succeeded += 1;
        } else {
            self.failed += 1;
        }
        self.started = self.started.or(outcome.started);
        let stopped = *outcome.stopped.get_or_insert(now);
        if self.succeeded + self.failed == self.size {
            self.stopped = Some(stopped);
        }
        let log = LogName { submission: submission.name(&self.id), position };
        let ended = Ended { index, outcome, log };
        if self.size == 1 {
            self.ended.push(ended);
        } else if !had_failed && !is_retried {
            self.ended = vec![ended];
        }
    }

    pub fn phase(&self) -> JobPhase {
        match self.stopped {
            Some(_) if self.failed == 0 => JobPhase::Succeeded,
            Some(_) => JobPhase::Failed,
            None if self.sent.iter().any(|sent| sent.running.is_some()) => JobPhase::Running,
            None if self.sent.is_empty() => JobPhase::Submitted,
            None => JobPhase::Runnable,
        }
    }

    /// The log that tells most: a running child's, or else that of the last entry of `ended`.
    pub fn telling_log(&self) -> Option<LogName> {
        let running = self.sent.iter().find_map(|sent| {
            Some(LogName { submission: sent.submission.name(&self.id), position: sent.running? })
        });
        running.or_else(|| Some(self.ended.last()?.log.clone()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::jobs::outcome::Cause;

    #[test]
    fn format_1_is_still_read() {
        let stored = r#"{"format": 1, "JobId": "j", "size": 9, "unsent": {"2": "1,3-4"},
            "sending": {"first": 0, "count": 1, "attempt": 2},
            "sent": [{"submission": {"first": 0, "count": 9, "attempt": 1}, "open": "5-7",
                      "running": 5, "reason": "Priority"}],
            "succeeded": 1, "failed": 1, "latest_attempt": 2, "scheduler_id": "41",
            "ended": [{"index": 2, "log": "dandori-j-0-1/2", "outcome": {
                "cause": "timed_out", "exit_code": 143, "started": null, "stopped": null, "node": "a"
            }}],
            "created": "2027-01-02T03:04:05Z", "started": null, "stopped": null}"#;
        let record: Record = serde_json::from_str(stored).unwrap();
        let written = serde_json::to_value(&record).unwrap();
        assert_eq!(written, serde_json::from_str::<serde_json::Value>(stored).unwrap());
        assert_eq!(record.telling_log().unwrap().to_string(), "dandori-j-0-1/5");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Child `n` fails `failures[n]` times. The record is stored and read back at every step.
        #[test]
        fn each_attempt_of_each_child_is_sent_once(
            failures in prop::collection::vec(0..5u32, 1..30),
            widest in 1..12u32,
            attempts in 1..4u32,
            slowness in 1..4u32,
        ) {
            let (size, now) = (failures.len() as u32, DateTime::UNIX_EPOCH);
            let retry = RetryStrategy { attempts, evaluate_on_exit: Vec::new() };
            let mut record = Record::new("j".to_owned(), size, now);
            let mut made = vec![Vec::new(); failures.len()];
            for round in 0.. {
                record = serde_json::from_value(serde_json::to_value(&record).unwrap()).unwrap();
                if record.phase().is_over() {
                    break;
                }
                record.choose_next(|_| widest);
                if let Some(Submission { first, count, attempt }) = record.sending {
                    prop_assert!(count <= widest);
                    (first..first + count).for_each(|index| made[index as usize].push(attempt));
                    record.accept(None);
                }
                let see = |sent: &Sent, position: u32| {
                    let index = sent.submission.first + position;
                    if !(index + round).is_multiple_of(slowness) {
                        return (position, Sighting::Running(None));
                    }
                    let exit_code = Some((sent.submission.attempt <= failures[index as usize]).into());
                    (position, Sighting::Ended(Outcome { exit_code, ..Cause::Exited.into() }))
                };
                let see_all = |sent: &Sent| sent.open.0.iter().map(|it| see(sent, *it)).collect();
                record.note(record.sent.iter().map(see_all).collect(), Some(&retry), now);
            }
            for (made, failures) in made.iter().zip(&failures) {
                prop_assert_eq!(made, &Vec::from_iter(1..=attempts.min(failures + 1)));
            }
            let hopeless = failures.iter().filter(|it| **it >= attempts).count() as u32;
            prop_assert_eq!((record.failed, record.succeeded), (hopeless, size - hopeless));
            prop_assert_eq!(record.ended.last().unwrap().outcome.is_success(), hopeless == 0);
        }
    }
}
