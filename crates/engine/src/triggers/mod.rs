//! Turns events into executions: one each, whatever crashes and however many nodes watch.
//!
//! An event's execution has a name made from the event, so starting it twice starts it once.
//! A *subject* (a schedule, an object's key) also has a document with the last *version* of it that
//! was handled (a time, a size and date), written after the start. A crash in between repeats the
//! start, which is harmless for Standard and is the "at least once" of Express.

mod cron;
mod schedule;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use dandori_asl::Payload;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::schedule::Schedule;
use crate::{Code, Engine, Error, Options, Result, Start};

const KIND: &str = "trigger";
/// The subject that marks a trigger's first start, and that a schedule keeps its time in.
const SELF: &str = "";
/// The subject in which a schedule notes when it last found that the clock had gone back.
const REWOUND: &str = "rewound";
/// Clocks that differ by no more than this are taken to agree.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(5);
/// How long other nodes leave an event to the one that is starting it.
const CLAIM_MILLIS: i64 = 5000;
/// Documents per transaction.
const BATCH: usize = 1000;
/// A schedule looks at the clock this often, since the machine may sleep or its clock be set.
const MAX_SLEEP: Duration = Duration::from_secs(5);
/// The pause before a start that failed is tried again.
pub const RETRY_DELAY: Duration = Duration::from_secs(2);

/// A source of events bound to a state machine.
pub struct Trigger {
    engine: Engine,
    name: String,
    machine_arn: String,
    input: Option<Payload>,
    /// Stands for all its settings, so that a changed trigger starts afresh.
    id: Arc<str>,
}

/// Something that happened, in the terms of an EventBridge event.
pub struct Event {
    /// The same for every delivery of this event, and for no other event of the trigger.
    pub identity: String,
    pub source: &'static str,
    pub detail_type: &'static str,
    pub time: DateTime<Utc>,
    pub resource: String,
    pub detail: Value,
}

impl Event {
    /// The event as EventBridge delivers it. Its id is made from `namespace` and its identity.
    pub fn envelope(&self, namespace: &str, options: &Options) -> Value {
        json!({
            "version": "0",
            "id": event_id(namespace, &self.identity).to_string(),
            "detail-type": self.detail_type,
            "source": self.source,
            "account": options.account,
            "time": self.time.to_rfc3339_opts(SecondsFormat::Secs, true),
            "region": options.region,
            "resources": [self.resource],
            "detail": self.detail,
        })
    }
}

fn event_id(namespace: &str, identity: &str) -> uuid::Uuid {
    let digest = Sha256::digest(format!("{namespace}/{identity}"));
    uuid::Builder::from_random_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
}

#[derive(Default, Serialize, Deserialize)]
struct Subject {
    handled: Option<String>,
    #[serde(default)]
    claimed_until: i64,
}

impl Trigger {
    /// `source` describes what is watched. With `input`, executions get that instead of the event.
    pub fn new(
        engine: Engine,
        name: &str,
        machine: &str,
        input: Option<Value>,
        source: &str,
    ) -> Self {
        let id =
            hex::encode(&Sha256::digest(json!([name, machine, input, source]).to_string())[..8]);
        let machine_arn = engine.arn("stateMachine", machine);
        Self {
            engine,
            name: name.to_owned(),
            machine_arn,
            input: input.map(Payload::from),
            id: id.into(),
        }
    }

    /// What logs and execution names call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts the event's execution, unless it exists.
    pub async fn fire(&self, event: Event) -> Result<()> {
        self.start(&event.identity, event.envelope(&self.id, self.engine.options())).await
    }

    /// [`Self::fire`] for an event that has a shape of its own.
    pub async fn start(&self, identity: &str, event: Value) -> Result<()> {
        let id = event_id(&self.id, identity);
        let input = self.input.clone().unwrap_or(event.into());
        let label: String = self.name.replace(':', "-").chars().take(40).collect();
        let name = Some(format!("{label}-{id}"));
        match self.engine.start(Start { name, ..Start::new(&self.machine_arn, input) }).await {
            Ok(_) | Err(Error::Refused { code: Code::ExecutionAlreadyExists, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Fires unless this version of the subject was handled. False: another node is at it.
    pub async fn fire_once(&self, subject: &str, version: &str, event: Event) -> Result<bool> {
        let (key, wanted) = (self.key(subject), Some(version.to_owned()));
        let settled = self.engine.edit_outside_registry(move |documents| {
            let subject: Subject = documents.get(KIND, &key)?.unwrap_or_default();
            let now = documents.now().0;
            // A claim that reaches further was made by a clock that was ahead.
            let is_claimed = (now + 1..now + 2 * CLAIM_MILLIS).contains(&subject.claimed_until);
            if subject.handled == wanted || is_claimed {
                return Ok(Some(subject.handled == wanted));
            }
            documents.put(KIND, &key, &Subject { claimed_until: now + CLAIM_MILLIS, ..subject })?;
            Ok(None)
        });
        if let Some(is_handled) = settled.await? {
            return Ok(is_handled);
        }
        self.fire(event).await?;
        self.record(vec![(subject.to_owned(), Some(version.to_owned()))]).await?;
        Ok(true)
    }

    /// Sets the handled version of subjects; `None` forgets one.
    pub async fn record(&self, subjects: Vec<(String, Option<String>)>) -> Result<()> {
        for batch in subjects.chunks(BATCH) {
            let batch: Vec<_> = batch
                .iter()
                .map(|(subject, version)| (self.key(subject), version.clone()))
                .collect();
            let written = self.engine.edit_outside_registry(move |documents| {
                batch.into_iter().try_for_each(|(key, handled)| match handled {
                    Some(_) => documents.put(KIND, &key, &Subject { handled, claimed_until: 0 }),
                    None => documents.delete(KIND, &key),
                })
            });
            written.await?;
        }
        Ok(())
    }

    /// The handled version of every subject.
    pub async fn handled(&self) -> Result<HashMap<String, String>> {
        let (mut handled, mut after) = (HashMap::new(), self.key(SELF));
        let prefix_length = after.len();
        loop {
            let prefix = self.key(SELF);
            let page = self.engine.view(move |documents| {
                documents.list::<Subject>(KIND, &prefix, Some(&after), BATCH)
            });
            let page = page.await?;
            let Some((last, _)) = page.last() else { return Ok(handled) };
            after = last.clone();
            handled.extend(page.into_iter().filter_map(|(key, subject)| {
                Some((key.get(prefix_length..)?.to_owned(), subject.handled?))
            }));
        }
    }

    /// When the trigger first ran, or its schedule last fired. None if it is new.
    pub async fn since(&self) -> Result<Option<DateTime<Utc>>> {
        let key = self.key(SELF);
        let subject =
            self.engine.view(move |documents| documents.get::<Subject>(KIND, &key)).await?;
        Ok(subject.and_then(|subject| subject.handled?.parse().ok()))
    }

    /// Marks the trigger as running from now, unless it has run before.
    pub async fn begin(&self) -> Result<()> {
        let (key, handled) = (self.key(SELF), Some(self.now().to_rfc3339()));
        let begun = self.engine.edit_outside_registry(move |documents| {
            match documents.get::<Subject>(KIND, &key)? {
                Some(_) => Ok(()),
                None => documents.put(KIND, &key, &Subject { handled, claimed_until: 0 }),
            }
        });
        begun.await
    }

    /// Fires on a schedule until it has no time left. Times that were missed fire once, together.
    pub async fn follow(&self, schedule: &Schedule) {
        loop {
            let pause = self.tick(schedule).await.unwrap_or_else(|error| {
                tracing::warn!(trigger = self.name, %error, "cannot start an execution");
                Some(RETRY_DELAY)
            });
            let Some(pause) = pause else { return };
            tokio::time::sleep(pause.min(MAX_SLEEP)).await;
        }
    }

    /// Fires if it is time, and says how long to wait.
    async fn tick(&self, schedule: &Schedule) -> Result<Option<Duration>> {
        let Some(last) = self.since().await? else {
            return self.begin().await.map(|()| Some(Duration::ZERO));
        };
        let now = self.now();
        if last > now + CLOCK_TOLERANCE {
            self.rewind(now).await?;
            return Ok(Some(Duration::ZERO));
        }
        let Some(time) = schedule.due(last, now) else {
            return Ok(schedule.next(last).map(|next| (next - now).to_std().unwrap_or_default()));
        };
        let Options { region, account, .. } = self.engine.options();
        let version = time.to_rfc3339();
        let event = Event {
            identity: self.identity_of_tick(time, now).await?,
            source: "aws.events",
            detail_type: "Scheduled Event",
            time,
            resource: format!("arn:aws:events:{region}:{account}:rule/{}", self.name),
            detail: json!({}),
        };
        let is_handled = self.fire_once(SELF, &version, event).await?;
        Ok(Some(if is_handled { Duration::ZERO } else { RETRY_DELAY }))
    }

    /// Makes a schedule go on from `now`, after a clock that was ahead has had it fire early.
    async fn rewind(&self, now: DateTime<Utc>) -> Result<()> {
        tracing::warn!(
            trigger = self.name,
            "the clock has gone back; the schedule goes on from now"
        );
        let now = Some(now.to_rfc3339());
        self.record(vec![(SELF.to_owned(), now.clone()), (REWOUND.to_owned(), now)]).await
    }

    /// A time that fired under a wrong clock must fire again when it really comes. One that is only
    /// being caught up with, after a clock that was behind, must not.
    async fn identity_of_tick(&self, time: DateTime<Utc>, now: DateTime<Utc>) -> Result<String> {
        let key = self.key(REWOUND);
        let rewound =
            self.engine.view(move |documents| documents.get::<Subject>(KIND, &key)).await?;
        Ok(match rewound.and_then(|it| it.handled).filter(|_| now <= time + CLOCK_TOLERANCE) {
            Some(rewound) => format!("{} after {rewound}", time.to_rfc3339()),
            None => time.to_rfc3339(),
        })
    }

    fn now(&self) -> DateTime<Utc> {
        self.engine.now().to_datetime()
    }

    fn key(&self, subject: &str) -> String {
        format!("{}/{subject}", self.id)
    }
}
