//! What it takes to make archived objects readable.

use std::collections::BTreeSet;
use std::fmt;

use dandori_inventory::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::prices::{GB, Prices, RestorePrices, RetrievalPrice};
use crate::questions::{Result, Service, counted, readable_money, readable_size};
use crate::storage::{Class, Totals, Usage};

/// S3's quotas for an account: 1,000 restore requests a second, and 1 to 2 PB a day.
const REQUESTS_AN_HOUR: f64 = 3_600_000.0;
const BYTES_AN_HOUR: f64 = 1e15 / 24.0;

/// Objects that must be restored before they can be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Restore {
    pub objects: u64,
    pub bytes: u64,
    /// The storage classes, and Intelligent-Tiering's archive tiers, that they are in.
    pub classes: Vec<String>,
    pub currency: String,
    /// With S3's standard retrievals.
    pub standard: Retrieval,
    /// With its bulk retrievals.
    pub bulk: Retrieval,
}

/// An estimate for one way to restore.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Retrieval {
    /// For the requests and the data, not for keeping the restored copy. Null if a class has no such price.
    pub cost: Option<f64>,
    /// About how long until the last object can be read.
    pub hours: u64,
}

/// The current objects of `totals` that are archived, by class.
pub(in crate::questions) fn archived(totals: &Totals) -> impl Iterator<Item = &Usage> + Clone {
    totals.usage.iter().filter(|Usage { class, .. }| {
        class.state == State::Current
            && Class::is_archive(class.name.as_deref(), class.tier.as_deref())
    })
}

impl fmt::Display for Restore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (objects, size) = (counted(self.objects, "object"), readable_size(self.bytes));
        write!(f, "{objects} ({size}) in {} must be restored first", self.classes.join(" and "))?;
        for (start, way, name) in [(":", self.standard, "standard"), (", or", self.bulk, "bulk")] {
            write!(f, "{start} about {} hours", way.hours)?;
            if let Some(cost) = way.cost {
                write!(f, " and {} {}", readable_money(cost), self.currency)?;
            }
            write!(f, " with {name} retrievals")?;
        }
        Ok(())
    }
}

impl Restore {
    /// `None` if nothing in `totals` is archived.
    pub(in crate::questions) fn of(service: &Service, totals: &Totals) -> Result<Option<Self>> {
        let objects: u64 = archived(totals).map(|usage| usage.counts.objects).sum();
        if objects == 0 {
            return Ok(None);
        }
        let bytes = archived(totals).fold(0, |sum, usage| usage.counts.bytes.saturating_add(sum));
        let classes: BTreeSet<_> = archived(totals).filter_map(|it| it.class.label()).collect();
        let prices = Prices::load(service.settings.prices.as_deref())?;

        let is_deep = classes.iter().any(|class| class.ends_with("DEEP_ARCHIVE"));
        let queue = (objects as f64 / REQUESTS_AN_HOUR).max(bytes as f64 / BYTES_AN_HOUR);
        let estimate = |pick: fn(&RestorePrices) -> RetrievalPrice, hours: u64, deep_hours: u64| {
            let cost = |Usage { class, counts }: &Usage| {
                let price = pick(prices.restore(&class.label()?)?);
                let requests = counts.objects as f64 / 1000.0 * price.per_thousand;
                Some(requests + counts.bytes as f64 / GB * price.per_gb)
            };
            let wait = if is_deep { deep_hours } else { hours };
            Retrieval { cost: archived(totals).map(cost).sum(), hours: wait + queue.round() as u64 }
        };
        Ok(Some(Self {
            objects,
            bytes,
            standard: estimate(|prices| prices.standard, 5, 12),
            bulk: estimate(|prices| prices.bulk, 12, 48),
            classes: classes.into_iter().collect(),
            currency: prices.currency,
        }))
    }
}
