//! The price list, and S3's rules for what is billed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use dandori_inventory::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ClassCost;
use crate::questions::{ErrorKind, Result, Size};
use crate::storage::Totals;

pub(super) const GB: f64 = (1u64 << 30) as f64;
const STANDARD: &str = "STANDARD";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::questions) struct Prices {
    pub name: String,
    pub currency: String,
    /// By `CLASS`, or `CLASS/TIER`.
    classes: BTreeMap<String, Class>,
    reading: Option<Reading>,
}

/// What it costs to read objects.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    per_thousand_requests: f64,
    /// For each GB that leaves AWS.
    transfer: f64,
    /// For each GB, by class.
    #[serde(default)]
    retrieval: BTreeMap<String, f64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Class {
    price: f64,
    #[serde(default)]
    discounts: Vec<Discount>,
    /// Whether an object is billed as at least 128 KiB.
    #[serde(default)]
    minimum_size: bool,
    /// Added to each object.
    overhead: Option<Size>,
    /// Added to each object, at the price of `STANDARD`.
    standard_overhead: Option<Size>,
    /// For objects of 128 KiB or more.
    #[serde(default)]
    monitoring_per_thousand: f64,
    /// For an archive class.
    restore: Option<RestorePrices>,
}

/// The price of what is stored beyond some amount.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Discount {
    above: Size,
    price: f64,
}

/// What is billed in each class, before prices.
#[derive(Default)]
pub(super) struct Bill(BTreeMap<String, Line>);

#[derive(Clone, Copy, Default)]
struct Line {
    objects: u64,
    monitored: u64,
    bytes: u64,
    billed_bytes: u64,
}

impl Prices {
    /// Reads `file`, or else the built-in list.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let fail = |error: &dyn std::fmt::Display| {
            let name = file.unwrap_or(Path::new("prices.toml")).display();
            ErrorKind::Failed.because(format!("cannot read the price list {name}: {error}"))
        };
        let text = file.map(fs::read_to_string).transpose().map_err(|error| fail(&error))?;
        let text = text.as_deref().unwrap_or(include_str!("prices.toml"));
        let mut prices: Self = toml::from_str(text).map_err(|error| fail(&error))?;
        prices.classes.values_mut().for_each(|class| class.discounts.sort_by_key(|it| it.above));
        Ok(prices)
    }

    /// What restoring from `class` costs, if the list says.
    pub(super) fn restore(&self, class: &str) -> Option<&RestorePrices> {
        self.classes.get(class)?.restore.as_ref()
    }

    /// The cost of fetching so many bytes of each class, if the list has prices for reading.
    pub fn copy(&self, requests: u64, by_class: &BTreeMap<String, u64>) -> Option<SyncCost> {
        let reading = self.reading.as_ref()?;
        let (mut retrieval, mut transfer) = (0.0, 0.0);
        for (class, bytes) in by_class {
            let size = *bytes as f64 / GB;
            retrieval += size * reading.retrieval.get(class).unwrap_or(&0.0);
            transfer += size * reading.transfer;
        }
        let requests = requests as f64 / 1000.0 * reading.per_thousand_requests;
        Some(SyncCost { currency: self.currency.clone(), requests, retrieval, transfer })
    }

    /// Applies `CLASS=PRICE`: a flat price, with the class's other rules kept.
    pub fn replace(&mut self, written: &str) -> Result<()> {
        let parsed = written.split_once('=').and_then(|(class, price)| {
            let price =
                price.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)?;
            Some((class.trim().to_uppercase(), price))
        });
        let (class, price) = parsed.ok_or_else(|| {
            ErrorKind::Invalid.because(format!("{written:?} is not a price such as STANDARD=0.025"))
        })?;
        self.name += &format!("; {class} at {price}");
        let class = self.classes.entry(class).or_default();
        (class.price, class.discounts) = (price, Vec::new());
        Ok(())
    }

    /// Prices `bill` as a part of all that is `stored`. The dearest class comes first.
    pub(super) fn price(&self, bill: &Bill, stored: &Bill) -> Vec<ClassCost> {
        let per_byte = |name: &str| {
            let billed = |bill: &Bill| bill.0.get(name).map_or(0, |line| line.billed_bytes);
            Some(self.classes.get(name)?.average_price(billed(stored).max(billed(bill))) / GB)
        };
        let cost = |(name, line): (&String, &Line)| {
            let class = self.classes.get(name);
            let metadata =
                line.objects * class.and_then(|it| it.standard_overhead).map_or(0, |it| it.0);
            let monthly = class.zip(per_byte(name)).map(|(class, price)| {
                line.billed_bytes as f64 * price
                    + metadata as f64 * per_byte(STANDARD).unwrap_or(price)
                    + line.monitored as f64 / 1000.0 * class.monitoring_per_thousand
            });
            let Line { objects, bytes, billed_bytes, .. } = *line;
            ClassCost {
                class: name.clone(),
                objects,
                bytes,
                billed_bytes: billed_bytes + metadata,
                monthly,
            }
        };
        let mut costs: Vec<_> =
            bill.0.iter().filter(|(_, line)| line.objects > 0).map(cost).collect();
        costs.sort_by(|a, b| b.monthly.unwrap_or(0.0).total_cmp(&a.monthly.unwrap_or(0.0)));
        costs
    }
}

impl Class {
    fn average_price(&self, bytes: u64) -> f64 {
        let (mut average, mut price) = (self.price, self.price);
        for discount in self.discounts.iter().filter(|discount| bytes > discount.above.0) {
            average += (discount.price - price) * (bytes - discount.above.0) as f64 / bytes as f64;
            price = discount.price;
        }
        average
    }
}

impl Bill {
    /// Current and old versions alike.
    pub fn of(totals: &Totals, prices: &Prices) -> Self {
        let mut bill = Self::default();
        for usage in totals.usage.iter().filter(|usage| usage.class.state != State::DeleteMarker) {
            let (class, counts) = (usage.class.name.as_deref().unwrap_or(STANDARD), &usage.counts);
            let name = match usage.class.tier.as_deref() {
                None | Some("FREQUENT") => class.to_owned(),
                Some(tier) => format!("{class}/{tier}"),
            };
            let rules = prices.classes.get(&name);
            let padded = rules.is_some_and(|rules| rules.minimum_size);
            let overhead = rules.and_then(|rules| rules.overhead).map_or(0, |size| size.0);
            let line = Line {
                objects: counts.objects,
                monitored: counts.objects - counts.small_objects,
                bytes: counts.bytes,
                billed_bytes: if padded { counts.billed_bytes() } else { counts.bytes }
                    + counts.objects * overhead,
            };
            bill.0.entry(name).or_default().combine(&line, u64::saturating_add);
        }
        bill
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, u64::saturating_sub);
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(|line| line.objects == 0)
    }

    fn combine(&mut self, other: &Self, operation: fn(u64, u64) -> u64) {
        for (name, line) in &other.0 {
            self.0.entry(name.clone()).or_default().combine(line, operation);
        }
    }
}

impl Line {
    fn combine(&mut self, other: &Self, operation: fn(u64, u64) -> u64) {
        self.objects = operation(self.objects, other.objects);
        self.monitored = operation(self.monitored, other.monitored);
        self.bytes = operation(self.bytes, other.bytes);
        self.billed_bytes = operation(self.billed_bytes, other.billed_bytes);
    }
}

/// One class's prices for both ways.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RestorePrices {
    pub standard: RetrievalPrice,
    pub bulk: RetrievalPrice,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RetrievalPrice {
    pub per_gb: f64,
    pub per_thousand: f64,
}

/// What S3 charges for a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SyncCost {
    pub currency: String,
    pub requests: f64,
    /// Out of the classes that charge for reading.
    pub retrieval: f64,
    /// Only if the bytes leave AWS.
    pub transfer: f64,
}
