//! What `check` reports.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::storage::checks::digest;

/// A reason to flag something.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The report is old
    Stale,
    /// A stated bound does not hold
    Expectation,
    /// A frozen dataset has changed
    Frozen,
    /// A folder lacks a member that the settings require
    Required,
    /// Data that had settled is gone
    Drop,
    /// Data moved to a class from which it must be restored
    Archived,
    /// A feed no longer delivers
    Stopped,
    /// A unit lacks what like units have, or its streams disagree
    Siblings,
    /// A numbered or dated run has a gap
    Hole,
    /// Files are far smaller than their kind
    Truncated,
    /// Files have no bytes, unlike their kind
    Empty,
    /// A unit was uploaded twice
    Duplicate,
}

/// Whether a finding fails the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Problem,
    /// It may be an upload in progress, or meant.
    Note,
}

/// One thing that looks wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// The same for as long as the finding lasts.
    pub id: String,
    pub rule: Rule,
    pub severity: Severity,
    pub source: String,
    /// Null when it concerns the whole source.
    pub dataset: Option<String>,
    /// From the dataset's settings.
    pub owner: Option<String>,
    pub prefix: String,
    /// The snapshot that first showed it.
    pub first_seen: DateTime<Utc>,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// Null unless someone has accepted it as it is now.
    pub accepted: Option<Acceptance>,
}

/// What was expected, and what was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub message: String,
    /// What `expected` and `found` count.
    pub unit: Unit,
    pub expected: u64,
    pub found: u64,
    /// How much is wrong, mostly in files. An accepted finding comes back when this grows.
    pub affected: u64,
    /// About how much data was lost or archived.
    pub bytes: Option<u64>,
    /// How many like units or files the expectation comes from.
    pub peers: Option<u64>,
    /// Keys or folders that are wrong or missing. `#` stands for a number and `*` for any text.
    pub examples: Vec<String>,
}

/// What a finding's numbers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FindingUnit)]
pub enum Unit {
    Objects,
    Bytes,
    /// Subfolders, or kinds of file.
    Members,
    Deliveries,
    Changes,
    Hours,
}

/// That a finding is known and may stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Acceptance {
    pub why: String,
    pub at: DateTime<Utc>,
    /// The snapshot in which it was accepted, and how much was wrong then.
    pub snapshot: DateTime<Utc>,
    pub affected: u64,
}

impl Finding {
    /// Whether it fails the check.
    pub fn is_open_problem(&self) -> bool {
        self.severity == Severity::Problem && self.accepted.is_none()
    }
}

impl Evidence {
    pub(super) const MAX_EXAMPLES: usize = 5;
    /// How many subfolders one finding may be about.
    pub(super) const MAX_PLACES: usize = 1000;

    pub(super) fn new(
        unit: Unit,
        expected: u64,
        found: u64,
        affected: u64,
        message: String,
    ) -> Self {
        Self {
            message,
            unit,
            expected,
            found,
            affected,
            bytes: None,
            peers: None,
            examples: Vec::new(),
        }
    }

    /// That there is less than expected.
    pub(super) fn shortfall(unit: Unit, expected: u64, found: u64, message: String) -> Self {
        Self::new(unit, expected, found, expected.abs_diff(found), message)
    }

    pub(super) fn among(self, peers: usize) -> Self {
        Self { peers: Some(peers as u64), ..self }
    }

    pub(super) fn with_examples(self, keys: impl IntoIterator<Item = String>) -> Self {
        Self { examples: keys.into_iter().take(Self::MAX_EXAMPLES).collect(), ..self }
    }
}

pub(super) fn finding_id(source: &str, rule: Rule, prefix: &str) -> String {
    digest(serde_json::json!([source, rule, prefix]).to_string().as_bytes())
}

/// `a`, `a and b`, `a, b and c`.
pub(super) fn listed(names: &[String]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => {
            format!("{} and {last}", others.iter().join(", "))
        }
        _ => names.concat(),
    }
}
