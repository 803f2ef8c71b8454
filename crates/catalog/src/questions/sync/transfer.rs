//! An object on its way: its parts, and what can hold it up.

use std::sync::atomic::AtomicU64;

use dandori_storage::Error as Storage;
use parking_lot::Mutex;

use super::Outcome;
use crate::questions::{Error, FoundObject};

/// A larger object comes in ranges of this size, side by side.
pub(super) const PART_BYTES: u64 = 16 << 20;

/// An object on its way.
pub(super) struct Transfer {
    pub object: FoundObject,
    pub replaces: bool,
    pub draft: String,
    pub parts_left: AtomicU64,
    /// The first that any part met.
    pub setback: Mutex<Option<Setback>>,
}

pub(super) enum Setback {
    Missing(Outcome, Option<String>),
    /// No other object would fare better.
    Fatal(Error),
}

impl From<Storage> for Setback {
    fn from(error: Storage) -> Self {
        let outcome = match &error {
            Storage::NotFound { .. } => return Self::Missing(Outcome::Deleted, None),
            Storage::Changed { .. } => return Self::Missing(Outcome::Changed, None),
            Storage::Refused { refusal, .. } => match refusal.code.as_str() {
                "InvalidObjectState" => return Self::Missing(Outcome::Archived, None),
                "AccessDenied" => Outcome::Denied,
                _ => Outcome::Failed,
            },
            Storage::Unusable { .. } => Outcome::BadName,
            Storage::Access { .. } | Storage::Damaged { .. } => Outcome::Failed,
            _ => return Self::Fatal(error.into()),
        };
        Self::Missing(outcome, Some(error.to_string()))
    }
}

pub(super) fn size_of(object: &FoundObject) -> u64 {
    object.size.unwrap_or_default()
}

/// How many requests fetch `object`.
pub(super) fn parts_of(object: &FoundObject) -> u64 {
    size_of(object).div_ceil(PART_BYTES).max(1)
}
