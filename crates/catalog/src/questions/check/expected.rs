//! What is expected of a dataset.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Evidence, Unit};
use crate::questions::measure::Measure;
use crate::questions::{Size, counted, readable_size};

/// What a dataset's totals must stay within.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bounds {
    pub min_objects: Option<u64>,
    pub max_objects: Option<u64>,
    pub min_size: Option<Size>,
    pub max_size: Option<Size>,
}

impl Bounds {
    /// Each of these, or else that of `other`.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            min_objects: self.min_objects.or(other.min_objects),
            max_objects: self.max_objects.or(other.max_objects),
            min_size: self.min_size.or(other.min_size),
            max_size: self.max_size.or(other.max_size),
        }
    }

    pub(super) fn needs_sizes(self) -> bool {
        self.min_size.or(self.max_size).is_some()
    }

    /// How the objects or the bytes are out of bounds, if they are.
    pub(super) fn broken(self, measure: Measure, unit: Unit) -> Option<Evidence> {
        let (value, min, max, show): (_, _, _, fn(u64) -> String) = match unit {
            Unit::Bytes => (
                measure.bytes?,
                self.min_size.map(|it| it.0),
                self.max_size.map(|it| it.0),
                readable_size,
            ),
            _ => (measure.objects, self.min_objects, self.max_objects, |count| {
                counted(count, "object")
            }),
        };
        let below = min.filter(|min| value < *min).map(|min| ("least", min));
        let (word, bound) = below.or(max.filter(|max| value > *max).map(|max| ("most", max)))?;
        let message = format!("has {}; expected at {word} {}", show(value), show(bound));
        Some(Evidence::shortfall(unit, bound, value, message))
    }
}

/// One dataset's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct DatasetSettings {
    pub owner: Option<String>,
    pub description: Option<String>,
    /// Globs of the keys that `check` leaves out.
    pub ignore: Vec<String>,
    /// Globs of what its units must have.
    pub require: Vec<String>,
    #[serde(flatten)]
    pub bounds: Bounds,
    /// The snapshot that it must stay like.
    pub frozen: Option<DateTime<Utc>>,
}
