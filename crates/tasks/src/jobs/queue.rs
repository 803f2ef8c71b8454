//! One configured queue: it keeps its scheduler from being rushed, and waits while that is away.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dandori_engine::QueueSummary;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::config::{Definition, QueueConfig};
use super::runners::{
    Denial, LOG_TAIL_BYTES, LogName, Runner, Sighting, Spec, SubmissionName, Wanted,
};

/// How many submissions, and how many other commands, are under way at once.
const SUBMITTERS: usize = 4;
const ERRANDS: usize = 16;
/// The pause before a scheduler that was away is tried again.
const RETRY: Duration = Duration::from_secs(2);
/// The same for one that was full.
const RETRY_WHEN_FULL: Duration = Duration::from_secs(10);
/// A scheduler that has just come back may refuse what it will soon take, having yet to load its rules.
const WARM_UP: Duration = Duration::from_secs(10);
/// A job that has not changed for a long time is looked at this many times less often.
const MOST_PATIENCE: u32 = 10;
/// For how many times the pace a running job's log is shown again without being read again.
const LOG_REUSE: u32 = 3;
const LOG_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Queue {
    name: String,
    pub config: QueueConfig,
    pub runner: Box<dyn Runner>,
    submitters: Semaphore,
    errands: Semaphore,
    watch: Mutex<Watch>,
    /// Why the scheduler did not answer when it was last asked.
    trouble: Mutex<Option<String>>,
    /// The limit for which a submission is waiting.
    limit: Mutex<Option<String>>,
    recent_logs: Mutex<HashMap<String, (Instant, String)>>,
}

/// The followers that wait for the next survey.
#[derive(Default)]
struct Watch {
    questions: Vec<Question>,
    is_kept: bool,
}

struct Question {
    wanted: Vec<Wanted>,
    due: Instant,
    answer: oneshot::Sender<Vec<Vec<(u32, Sighting)>>>,
}

/// What came of trying to submit.
pub(super) enum Handover {
    /// With the scheduler's id for it, if that is known.
    Accepted(Option<String>),
    Refused(String),
    /// It was no longer wanted. A try that got no answer may yet have reached the scheduler.
    Withdrawn {
        is_in_doubt: bool,
    },
}

impl Queue {
    pub fn new(name: &str, config: &QueueConfig, runner: Box<dyn Runner>) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            config: config.clone(),
            runner,
            submitters: Semaphore::new(SUBMITTERS),
            errands: Semaphore::new(ERRANDS),
            watch: Mutex::default(),
            trouble: Mutex::default(),
            limit: Mutex::default(),
            recent_logs: Mutex::default(),
        })
    }

    pub fn summary(&self) -> QueueSummary {
        QueueSummary {
            name: self.name.clone(),
            runner: self.config.runner.as_str().to_owned(),
            place: self.config.partition.clone().or(self.config.namespace.clone()),
            trouble: self.trouble.lock().clone().or_else(|| self.limit.lock().clone()),
            ..QueueSummary::default()
        }
    }

    /// Logs only changes, however many jobs meet the same trouble.
    fn note_trouble(&self, trouble: Option<&str>) {
        let before = std::mem::replace(&mut *self.trouble.lock(), trouble.map(str::to_owned));
        match (before, trouble) {
            (None, Some(why)) => {
                tracing::warn!(
                    queue = self.name,
                    why,
                    "cannot reach the scheduler; jobs wait for it"
                )
            }
            (Some(_), None) => tracing::info!(queue = self.name, "the scheduler answers again"),
            _ => {}
        }
    }

    /// Tries until the scheduler says yes or no. A try that has begun is never cut short, or a
    /// cancellation could overtake it.
    pub async fn submit(&self, spec: &Spec, withdrawn: &CancellationToken) -> Handover {
        // The place is kept between tries, so that only a few of many jobs knock at a closed door.
        let _place = withdrawn.run_until_cancelled(self.submitters.acquire()).await;
        let handover = self.keep_submitting(spec, withdrawn).await;
        *self.limit.lock() = None;
        handover
    }

    async fn keep_submitting(&self, spec: &Spec, withdrawn: &CancellationToken) -> Handover {
        let mut last_away: Option<Instant> = None;
        while !withdrawn.is_cancelled() {
            let submitted = self.runner.submit(spec).await;
            let pause = match submitted.map_err(|denial| denial.masked(&spec.definition.mask)) {
                Ok(scheduler_id) => {
                    self.note_trouble(None);
                    return Handover::Accepted(scheduler_id);
                }
                Err(Denial::Busy) => self.runner.pace(),
                Err(Denial::Full(why)) => {
                    tracing::info!(queue = self.name, why, "a job waits for room in the scheduler");
                    *self.limit.lock() = Some(why);
                    RETRY_WHEN_FULL
                }
                Err(Denial::Away(why)) => {
                    self.note_trouble(Some(&why));
                    last_away = Some(Instant::now());
                    RETRY
                }
                Err(Denial::Refused(_)) if last_away.is_some_and(|at| at.elapsed() < WARM_UP) => {
                    RETRY
                }
                Err(Denial::Refused(why)) => return Handover::Refused(why),
            };
            withdrawn.run_until_cancelled(sleep(pause)).await;
        }
        Handover::Withdrawn { is_in_doubt: last_away.is_some() }
    }

    /// How these submissions stand, by a survey that begins after this call and serves every
    /// follower. The longer they have been `unchanged`, the less hurry there is.
    pub async fn look(
        self: &Arc<Self>,
        wanted: Vec<Wanted>,
        unchanged: Duration,
    ) -> Vec<Vec<(u32, Sighting)>> {
        let due =
            Instant::now() + (unchanged / MOST_PATIENCE).min(self.runner.pace() * MOST_PATIENCE);
        let (answer, answered) = oneshot::channel();
        {
            let mut watch = self.watch.lock();
            watch.questions.push(Question { wanted, due, answer });
            if !std::mem::replace(&mut watch.is_kept, true) {
                tokio::spawn(self.clone().keep_watch());
            }
        }
        answered.await.unwrap_or_default()
    }

    async fn keep_watch(self: Arc<Self>) {
        loop {
            sleep(self.runner.pace()).await;
            let questions = {
                let mut watch = self.watch.lock();
                watch.questions.retain(|question| !question.answer.is_closed());
                if watch.questions.is_empty() {
                    watch.is_kept = false;
                    return;
                }
                if watch.questions.iter().all(|question| question.due > Instant::now()) {
                    continue;
                }
                std::mem::take(&mut watch.questions)
            };
            self.survey(questions).await;
        }
    }

    async fn survey(&self, questions: Vec<Question>) {
        let wanted = questions.iter().flat_map(|question| question.wanted.clone()).collect();
        let surveyed = self.runner.survey(wanted).await;
        self.note_trouble(surveyed.as_ref().err().map(String::as_str));
        let Ok(sightings) = surveyed else {
            return self.watch.lock().questions.extend(questions);
        };
        let mut sightings = sightings.into_iter();
        for Question { wanted, answer, .. } in questions {
            let _gone = answer.send(sightings.by_ref().take(wanted.len()).collect());
        }
    }

    /// Tries until the scheduler has heard.
    pub async fn cancel(&self, name: &SubmissionName) {
        let _place = self.errands.acquire().await;
        while let Err(why) = self.runner.cancel(name).await {
            self.note_trouble(Some(&why));
            sleep(RETRY).await;
        }
        self.note_trouble(None);
    }

    /// Nothing depends on this, so a failure is only logged.
    pub async fn release(&self, name: &SubmissionName) {
        let _place = self.errands.acquire().await;
        if let Err(why) = self.runner.release(name).await {
            tracing::warn!(queue = self.name, job = name.0, why, "cannot tidy up after a job");
        }
    }

    /// [`Self::log`] for a job that is running, which open pages ask for again and again.
    pub async fn recent_log(&self, log: &LogName, definition: Option<&Definition>) -> String {
        let (key, fresh_for) = (log.to_string(), self.runner.pace() * LOG_REUSE);
        let known = {
            let mut recent = self.recent_logs.lock();
            recent.retain(|_, (read_at, _)| read_at.elapsed() < fresh_for);
            recent.get(&key).cloned()
        };
        if let Some((_, text)) = known {
            return text;
        }
        let text = self.log(log, definition).await;
        self.recent_logs.lock().insert(key, (Instant::now(), text.clone()));
        text
    }

    /// The end of a log as plain text without the secrets of its job, or why it could not be read.
    pub async fn log(&self, log: &LogName, definition: Option<&Definition>) -> String {
        let _place = self.errands.acquire().await;
        match tokio::time::timeout(LOG_PATIENCE, self.runner.log(log)).await {
            Ok(Ok(tail)) => {
                let text = plain_text(whole_lines(&tail));
                definition.map(|it| it.mask.text(&text).into_owned()).unwrap_or(text)
            }
            Ok(Err(why)) => format!("(The log cannot be read: {why})"),
            Err(_) => "(The log cannot be read: the scheduler did not answer in time)".to_owned(),
        }
    }
}

/// The first line of a log that was cut may begin with half a secret, which no mask would find.
fn whole_lines(tail: &[u8]) -> &[u8] {
    match tail.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
        Some(end) if tail.len() >= LOG_TAIL_BYTES && end + 1 < tail.len() => &tail[end + 1..],
        _ => tail,
    }
}

/// Without what would drive a terminal. Of a line that a progress bar redraws, the last form stays.
fn plain_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for line in String::from_utf8_lossy(bytes).lines() {
        let shown = line.rsplit('\r').find(|form| !form.is_empty()).unwrap_or_default();
        text += &shown.replace(|it: char| it.is_control() && it != '\t', " ");
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_plain_text() {
        assert_eq!(plain_text(b"10%\r99%\r\r\n\x1b[2Jdone\xff"), "99%\n [2Jdone\u{fffd}\n");
    }
}
