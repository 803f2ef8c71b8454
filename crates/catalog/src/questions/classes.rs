//! Storage classes: filters on them, and moves between them.

use std::collections::BTreeMap;
use std::fmt;

use dandori_inventory::State;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::spelling::closest;
use super::values::UNKNOWN_CLASS;
use super::view::View;
use super::{ErrorKind, Result};
use crate::storage::Totals;

/// S3's own. A class that a report has is known too.
const CLASSES: [&str; 13] = [
    "STANDARD",
    "STANDARD_IA",
    "ONEZONE_IA",
    "INTELLIGENT_TIERING",
    "GLACIER_IR",
    "GLACIER",
    "DEEP_ARCHIVE",
    "REDUCED_REDUNDANCY",
    "EXPRESS_ONEZONE",
    "OUTPOSTS",
    "SNOW",
    "FSX_OPENZFS",
    UNKNOWN_CLASS,
];

/// A change of storage class. Intelligent-Tiering's archive tiers are written `CLASS/TIER`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Move {
    pub from: String,
    pub to: String,
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.from, self.to)
    }
}

/// How many current objects each class has.
#[derive(Default, PartialEq)]
pub(super) struct Mix(BTreeMap<String, i128>);

impl Mix {
    pub fn of(totals: &Totals) -> Self {
        let mut mix = Self::default();
        mix.add(totals, 1);
        mix
    }

    pub fn remove(&mut self, totals: &Totals) {
        self.add(totals, -1);
    }

    /// The class that lost the most objects and the one that gained the most, if there are both.
    pub fn moved_to(&self, later: &Self) -> Option<Move> {
        let count = |mix: &Self, class: &String| mix.0.get(class).copied().unwrap_or(0);
        let classes = self.0.keys().chain(later.0.keys());
        let gains = classes.map(|class| (count(later, class) - count(self, class), class));
        let ((least, from), (most, to)) = gains.minmax().into_option()?;
        (least < 0 && most > 0).then(|| Move { from: from.clone(), to: to.clone() })
    }

    fn add(&mut self, totals: &Totals, sign: i128) {
        for usage in totals.usage.iter().filter(|usage| usage.class.state == State::Current) {
            if let Some(label) = usage.class.label() {
                *self.0.entry(label).or_default() += sign * i128::from(usage.counts.objects);
            }
        }
    }
}

impl View<'_> {
    /// The classes that a filter names, as reports spell them. One that does not exist is refused.
    pub fn classes(&self, filter: &[String]) -> Result<Vec<String>> {
        let snapshots = self.contents.sources.iter().flat_map(|source| &source.snapshots);
        let reported = snapshots.flat_map(|it| it.classes()).filter_map(|it| it.name.as_deref());
        let known = || reported.clone().chain(CLASSES);
        let plain = |name: &str| name.replace(['-', ' '], "_").to_uppercase();

        let mut classes = Vec::new();
        let names = filter.iter().flat_map(|list| list.split(',')).map(str::trim);
        for name in names.filter(|name| !name.is_empty()) {
            let wanted = plain(name);
            let Some(class) = known().find(|class| plain(class) == wanted) else {
                let advice = match closest(name, known()) {
                    Some(likely) => format!("did you mean {likely}?"),
                    None => format!("the classes are {}", known().unique().join(", ")),
                };
                let message = format!("{name:?} is not a storage class; {advice}");
                return Err(ErrorKind::Invalid.because(message));
            };
            classes.push(class.to_owned());
        }
        Ok(classes)
    }
}
