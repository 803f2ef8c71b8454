//! `cost`: what storage costs a month.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::prices::Bill;
pub(super) use self::prices::Prices;
pub use self::prices::SyncCost;
pub(super) use self::restore::archived;
pub use self::restore::{Restore, Retrieval};
use super::request::snapshot_request;
use super::view::{Moment, Target, View, outermost, require};
use super::{Answer, Cell, Question, Result, Service, Table, When};

mod prices;
mod restore;

/// The name of the row for objects that no dataset holds.
const REST: &str = "(outside datasets)";

snapshot_request! {
    /// Estimate the monthly cost of storage, by dataset and class
    pub struct CostRequest {
        /// Datasets' names, or globs over them [default: everything]
        #[arg(value_name = "DATASET")]
        pub datasets: Vec<String>,
        /// Replace a class's price per GB-month, such as STANDARD=0.025; may be repeated
        #[arg(long, value_name = "CLASS=PRICE")]
        pub price: Vec<String>,
    }
}

/// A month's storage bill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CostAnswer {
    pub snapshot: DateTime<Utc>,
    pub currency: String,
    /// Which price list was used.
    pub prices: String,
    pub monthly: f64,
    /// Dearest first.
    pub datasets: Vec<DatasetCost>,
    pub classes: Vec<ClassCost>,
    /// What the estimate leaves out or assumes.
    pub notes: Vec<String>,
}

/// One dataset's share of the bill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatasetCost {
    pub name: String,
    pub source: String,
    pub prefix: String,
    pub monthly: f64,
    pub classes: Vec<ClassCost>,
}

/// One storage class's share, old versions included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ClassCost {
    pub class: String,
    pub objects: u64,
    pub bytes: u64,
    /// With minimum sizes and per-object overhead.
    pub billed_bytes: u64,
    /// Null when the class has no price.
    pub monthly: Option<f64>,
}

impl Question for CostRequest {
    const NAME: &'static str = "cost";
    type Answer = CostAnswer;

    fn answer(self, service: &Service) -> Result<CostAnswer> {
        let mut prices = Prices::load(service.settings.prices.as_deref())?;
        self.price.iter().try_for_each(|price| prices.replace(price))?;
        let view = View::open(service)?;
        let everything = self.datasets.is_empty();
        // A copy in a bucket is billed like any other.
        let mut moments = match everything {
            true => view.all_moments(self.source.as_deref(), self.at)?,
            false => view.moments(self.source.as_deref(), self.at)?,
        };
        // A copy on disk is no part of the bill. Asked about by itself, it is priced as if it were.
        let is_bill = everything && moments.iter().any(|moment| moment.source.bucket.is_some());
        let on_disk = |moment: &mut Moment| is_bill && moment.source.bucket.is_none();
        let unbilled: Vec<_> = moments.extract_if(.., on_disk).collect();
        let all = view.datasets(&moments)?;
        let targets = if everything { all } else { view.select(&self.datasets, &moments, &all)? };

        // Volume discounts go by all that is stored, whichever part is asked about.
        let mut wholes = Vec::new();
        for moment in moments.iter().filter(|moment| moment.snapshot.indexed) {
            wholes.push((moment, Bill::of(&view.catalog.totals(moment.snapshot, "")?, &prices)));
        }
        let mut stored = Bill::default();
        wholes.iter().for_each(|(_, bill)| stored.add(bill));
        let row = |moment: &Moment, name: &str, prefix: &str, bill: &Bill| {
            let classes = prices.price(bill, &stored);
            let (name, prefix, source) = (name.into(), prefix.into(), moment.source.name.clone());
            DatasetCost { name, source, prefix, monthly: sum(&classes), classes }
        };

        let (mut datasets, mut total) = (Vec::new(), Bill::default());
        for (target, outer) in targets.iter().zip(outermost(targets.iter().map(Target::place))) {
            require(target.moment.snapshot.has_sizes, target.moment.snapshot, "Size")?;
            let bill = Bill::of(&target.folder.totals, &prices);
            datasets.push(row(&target.moment, &target.name, &target.folder.path, &bill));
            if outer {
                total.add(&bill);
                let own =
                    wholes.iter_mut().filter(|(it, _)| it.source.name == target.moment.source.name);
                own.for_each(|(_, rest)| rest.subtract(&bill));
            }
        }
        for (moment, rest) in wholes.iter().filter(|(_, rest)| everything && !rest.is_empty()) {
            require(moment.snapshot.has_sizes, moment.snapshot, "Size")?;
            datasets.push(row(moment, REST, "", rest));
            total.add(rest);
        }
        datasets.sort_by(|a, b| b.monthly.total_cmp(&a.monthly));

        let classes = prices.price(&total, &stored);
        Ok(CostAnswer {
            snapshot: view.oldest(&moments),
            monthly: sum(&classes),
            notes: notes(&moments, &unbilled, &classes),
            currency: prices.currency,
            prices: prices.name,
            datasets,
            classes,
        })
    }
}

fn sum(classes: &[ClassCost]) -> f64 {
    classes.iter().filter_map(|class| class.monthly).fold(0.0, |sum, monthly| sum + monthly)
}

fn notes(moments: &[Moment], unbilled: &[Moment], classes: &[ClassCost]) -> Vec<String> {
    let left_out = |it: &Moment| format!("{} is a folder, and is left out", it.source.name);
    let mut notes: Vec<_> = unbilled.iter().map(left_out).collect();
    for Moment { snapshot, .. } in moments {
        let gaps = [
            (snapshot.has_classes, "has no storage classes, so all of it is priced as STANDARD"),
            (snapshot.has_versions, "lists no old versions, which are billed too if there are any"),
            (snapshot.indexed, "is no longer indexed, so objects outside datasets are left out"),
        ];
        let gaps = gaps.iter().filter(|(present, _)| !present);
        notes.extend(gaps.map(|(_, gap)| format!("the snapshot of {} {gap}", snapshot.source)));
    }
    let unpriced = classes.iter().filter(|class| class.monthly.is_none());
    notes.extend(
        unpriced.map(|it| format!("{} has no price, and is left out of the totals", it.class)),
    );
    notes
}

impl Answer for CostAnswer {
    fn table(&self) -> Table {
        let columns = ["source", "name", "class", "objects", "bytes", "billed_bytes", "monthly"];
        let rows =
            self.datasets.iter().flat_map(|it| it.classes.iter().map(move |class| (it, class)));
        Table::of(columns, rows, |(dataset, class)| {
            [
                Cell::text(&dataset.source),
                Cell::text(&dataset.name),
                Cell::text(&class.class),
                Cell::Count(class.objects),
                Cell::Bytes(class.bytes),
                Cell::Bytes(class.billed_bytes),
                Cell::maybe(class.monthly, Cell::Money),
            ]
        })
    }
}
