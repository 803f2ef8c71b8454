//! Events that wait in the store for a receiver outside the engine.
//!
//! A notice is committed with the change that it tells of, and deleted once its receiver has it.
//! So it is delivered at least once. It is stored as the JSON of an EventBridge event.

use std::collections::BTreeSet;
use std::fmt::Debug;

use dandori_interpreter::Timestamp;
pub use dandori_store::NoticeId;
use dandori_store::{NoticeRow, Partition, Time};
use serde_json::{Value, json};

use crate::triggers::Event;
use crate::{Engine, ExecutionDetail, Result, Status};

/// The documents that say, for each receiver, which lasting conditions it has been told of.
const ANNOUNCED: &str = "announced";
/// Notices are deleted this many to a transaction, which keeps the engine's own commits prompt.
const DELETIONS: usize = 1000;
/// The longest error and cause that Step Functions holds.
const ERROR_BYTES: usize = 256;
const CAUSE_BYTES: usize = 32_768;

/// Who wants to hear of executions that end.
pub trait Audience: Debug + Send + Sync {
    /// The names of the receivers for this end of one of a machine's executions. It must be quick.
    fn receivers(&self, machine: &str, status: Status) -> Vec<String>;
}

/// An event that its receiver has not taken yet.
#[derive(Clone, Debug)]
pub struct Notice {
    pub id: NoticeId,
    pub created: Timestamp,
    /// Null if it is damaged.
    pub event: Value,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Announced {
    identities: BTreeSet<String>,
}

/// EventBridge's event for an execution that has closed. Its input and output are left out: they
/// never change, so whoever delivers it can read them from the execution.
pub(crate) fn status_change(execution: &ExecutionDetail) -> Event {
    let summary = &execution.summary;
    let stopped = summary.stopped.unwrap_or(summary.started);
    let (redrive_status, redrive_status_reason) = execution.redrive_status();
    let failure = execution.failure.clone().unwrap_or_default();
    let cut = |text: Option<String>, bytes| {
        text.map(|text| text[..text.floor_char_boundary(bytes)].to_owned())
    };
    Event {
        identity: format!("{} {} {}", summary.arn, summary.started.0, summary.redrive_count),
        source: "aws.states",
        detail_type: "Step Functions Execution Status Change",
        time: stopped.to_datetime(),
        resource: summary.arn.clone(),
        detail: json!({
            "executionArn": summary.arn,
            "stateMachineArn": summary.machine_arn,
            "name": summary.name,
            "status": summary.status.as_str(),
            "startDate": summary.started.0,
            "stopDate": stopped.0,
            "input": null,
            "output": null,
            "stateMachineVersionArn": summary.version_arn,
            "stateMachineAliasArn": summary.alias_arn,
            "redriveCount": summary.redrive_count,
            "redriveDate": summary.redriven.map(|time| time.0),
            "redriveStatus": redrive_status,
            "redriveStatusReason": redrive_status_reason,
            "inputDetails": {"included": false},
            "outputDetails": execution.output.as_ref().map(|_| json!({"included": false})),
            "error": cut(failure.error, ERROR_BYTES),
            "cause": cut(failure.cause, CAUSE_BYTES),
        }),
    }
}

impl Engine {
    /// Whether this node does the work that only one of a cluster's should. For a moment after it
    /// has been presumed dead, two may believe so.
    pub fn is_leader(&self) -> bool {
        self.is_ready() && self.shared().lease.lock().partitions.contains(Partition::of(0))
    }

    /// A receiver's oldest notices after `after`.
    pub async fn notices(
        &self,
        receiver: &str,
        after: NoticeId,
        limit: usize,
    ) -> Result<Vec<Notice>> {
        let receiver = receiver.to_owned();
        let decode = |NoticeRow { id, created, body }| Notice {
            id,
            created: Timestamp(created.0),
            event: serde_json::from_slice(&body).ok().filter(Value::is_object).unwrap_or_default(),
        };
        let notices = self.shared().read(move |db| {
            Ok(db.notices(&receiver, after, limit)?.into_iter().map(decode).collect())
        });
        notices.await
    }

    /// Forgets notices that have been dealt with.
    pub async fn delete_notices(&self, ids: &[NoticeId]) -> Result<()> {
        for ids in ids.chunks(DELETIONS).map(<[_]>::to_vec) {
            let store = self.shared().store.clone();
            let delete = move || {
                let mut db = store.write()?;
                ids.into_iter().try_for_each(|id| db.delete_notice(id))?;
                db.commit()
            };
            tokio::task::spawn_blocking(delete).await??;
        }
        Ok(())
    }

    /// The receivers for which notices wait, each with the time of its oldest.
    pub async fn receivers(&self) -> Result<Vec<(String, Timestamp)>> {
        let receivers = self.shared().read(|db| Ok(db.receivers()?)).await?;
        Ok(receivers.into_iter().map(|(name, since)| (name, Timestamp(since.0))).collect())
    }

    /// Takes all the conditions that hold now, and leaves a notice of each that did not hold at the
    /// last call. Conditions are told apart by their events' identities.
    pub async fn announce_new(&self, receiver: &str, conditions: Vec<Event>) -> Result<()> {
        let identities = conditions.iter().map(|event| event.identity.clone()).collect();
        let key = receiver.to_owned();
        let earlier = self.view(move |documents| documents.get::<Announced>(ANNOUNCED, &key));
        if earlier.await.is_ok_and(|it| it.unwrap_or_default().identities == identities) {
            return Ok(());
        }
        let (receiver, options) = (receiver.to_owned(), self.options().clone());
        let announced = self.edit_outside_registry(move |documents| {
            // If the record is damaged, everything is announced again.
            let earlier: Announced =
                documents.get(ANNOUNCED, &receiver).ok().flatten().unwrap_or_default();
            let now = Time(documents.now().0);
            for event in conditions.iter().filter(|it| !earlier.identities.contains(&it.identity)) {
                // A condition that ends and comes back is another event.
                let envelope = event.envelope(&now.to_string(), &options);
                documents.db.add_notice(&receiver, now, envelope.to_string().into_bytes())?;
            }
            documents.put(ANNOUNCED, &receiver, &Announced { identities })
        });
        announced.await
    }
}
