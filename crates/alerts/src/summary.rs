//! Folds many events into one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dandori_engine::Engine;
use dandori_engine::triggers::Event;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::event::{self, field, machine_name};
use crate::machine::{CAUSED_BY, causes_in};

/// These bounds let a summary be an execution's input.
const MOST_GROUPS: usize = 50;
const MOST_RESOURCE_BYTES: usize = 128 << 10;

/// What the events of a group have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Kind {
    Executions { machine: String, status: String, error: Option<String> },
    Findings { source: String, dataset: Option<String>, rule: String },
}

#[derive(Serialize)]
struct Group<'a> {
    #[serde(flatten)]
    kind: &'a Kind,
    count: u64,
}

#[derive(Default)]
pub(crate) struct Summary {
    count: u64,
    groups: BTreeMap<Kind, u64>,
    /// The first executions' ARNs and findings' ids.
    resources: Vec<String>,
    resource_bytes: usize,
    /// The earliest and the latest time, whose texts sort as the times do.
    span: Option<(String, String)>,
    causes: BTreeSet<String>,
    /// Of the events' ids, so that the same events make the same summary.
    digest: Sha256,
}

impl Summary {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn add(&mut self, event: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (detail, maybe) = (&event["detail"], |name| field(event, name).map(str::to_owned));
        let kind = match field(event, "stateMachineArn") {
            Some(arn) => Kind::Executions {
                machine: machine_name(arn).to_owned(),
                status: text(&detail["status"]),
                error: maybe("error"),
            },
            None => Kind::Findings {
                source: text(&detail["source"]),
                dataset: maybe("dataset"),
                rule: text(&detail["rule"]),
            },
        };
        self.count += 1;
        *self.groups.entry(kind).or_default() += 1;

        let resource = text(&event["resources"][0]);
        self.resource_bytes += resource.len();
        if self.resource_bytes <= MOST_RESOURCE_BYTES {
            self.resources.push(resource);
        }
        let time = text(&event["time"]);
        let (first, last) = self.span.take().unwrap_or_else(|| (time.clone(), time.clone()));
        self.span = Some((first.min(time.clone()), last.max(time)));
        self.causes.extend(causes_in(event));
        self.digest.update(text(&event["id"]));
    }

    /// The largest groups come first.
    fn detail(&self) -> Value {
        let groups = self.groups.iter().map(|(kind, &count)| Group { kind, count });
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|group| Reverse(group.count));
        groups.truncate(MOST_GROUPS);
        let (first, last) = self.span.clone().unzip();
        json!({"count": self.count, "first": first, "last": last, "groups": groups})
    }

    pub fn into_event(self, engine: &Engine) -> Value {
        let event = Event {
            source: "dandori",
            detail_type: event::SUMMARY,
            time: engine.now().to_datetime(),
            resource: String::new(),
            detail: self.detail(),
            identity: hex::encode(self.digest.finalize()),
        };
        let mut event = event.envelope("", engine.options());
        event["resources"] = self.resources.into();
        if !self.causes.is_empty() {
            event[CAUSED_BY] = json!(self.causes);
        }
        event
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_counts_everything_and_stays_small() {
        let mut summary = Summary::default();
        for number in 0..10_000 {
            let error = if number % 2 == 0 { "Boom".to_owned() } else { format!("{number:0256}") };
            summary.add(&json!({
                "time": format!("2027-01-02T00:00:{:02}Z", (number + 7) % 60),
                "resources": [format!("{number:0100}")],
                "detail": {"stateMachineArn": "arn:orders", "status": "FAILED", "error": error},
            }));
        }
        let detail = summary.detail();
        let largest =
            json!({"machine": "orders", "status": "FAILED", "error": "Boom", "count": 5000});
        assert_eq!((&detail["count"], &detail["groups"][0]), (&json!(10_000), &largest));
        assert_eq!(detail["first"], "2027-01-02T00:00:00Z");
        assert_eq!(detail["last"], "2027-01-02T00:00:59Z");
        assert!(json!([detail, summary.resources]).to_string().len() < 200 << 10);
    }
}
