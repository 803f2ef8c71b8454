//! What storage costs a month.

use dandori_catalog::questions::cost::{CostAnswer, CostRequest};
use maud::{Markup, html};

use super::{Catalog, PAGE_ROWS, class_hue, dataset_link, export};
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, figure};
use crate::{charts, format};

impl Catalog {
    /// The bill by dataset and by class.
    pub fn cost(&self, request: &CostRequest, answer: Result<&CostAnswer, &str>) -> Page {
        let here = Address::new(link::COST, request);
        let answer = match answer {
            Ok(answer) => answer,
            Err(message) => return self.refused("Storage cost", &here, message),
        };
        let several = self.sources.len() > 1;
        let money = |amount| format::money(amount, &answer.currency);
        let cents = |amount: f64| (amount * 100.0) as u64;
        let dearest = answer.datasets.first().map_or(0, |dataset| cents(dataset.monthly));
        let head = html! { th { "Dataset" } @if several { th { "Source" } } th.number { "A month" } (parts::silent_column("Beside the dearest")) };
        let rows = html! {
            @for dataset in answer.datasets.iter().take(PAGE_ROWS) {
                @let shares = dataset.classes.iter().map(|class| (cents(class.monthly.unwrap_or(0.0)), class_hue(&class.class)));
                tr {
                    // What lies outside all datasets has no prefix, and no page.
                    td.long { @if dataset.prefix.is_empty() { (dataset.name) } @else { a href=(dataset_link(&here, &dataset.source, &dataset.name)) { (dataset.name) } } }
                    @if several { td.long { (dataset.source) } }
                    td.number { (money(dataset.monthly)) }
                    td.share { (charts::bar(shares, dearest, false)) }
                }
            }
        };
        let datasets = html! {
            (parts::table("Cost by dataset", head, rows))
            @if answer.datasets.len() > PAGE_ROWS { footer { "The " (PAGE_ROWS) " dearest. The CSV file has all." } }
        };
        let notes = html! { .pad.stack.soft { p { "Storage alone, old versions included, with no requests or transfer. Prices: " (answer.prices) "." } @for note in &answer.notes { p { (note) } } } };
        let body = html! {
            dl.figures {
                (figure("A month", money(answer.monthly)))
                (figure("A year at this size", money(answer.monthly * 12.0)))
                (figure("Billed", format::size(answer.classes.iter().map(|class| class.billed_bytes).sum::<u64>())))
            }
            .split {
                (parts::card("By dataset", export("cost", &self.as_shown(&here, answer.snapshot)), datasets))
                .stack {
                    (parts::card("By storage class", html! {}, classes(Some(answer))))
                    (parts::card("Assumptions", html! {}, notes))
                }
            }
        };
        self.page("Storage cost", &here, Some(answer.snapshot), body)
    }
}

/// Each class's size and cost, old versions included.
pub(super) fn classes(answer: Option<&CostAnswer>) -> Markup {
    let Some(CostAnswer { classes, currency, .. }) = answer.filter(|it| !it.classes.is_empty())
    else {
        return parts::empty(
            "No sizes",
            html! { p { "Add the fields Size and StorageClass to the inventory's configuration." } },
        );
    };
    let shares = classes.iter().map(|class| (class.bytes, class_hue(&class.class)));
    let head = html! { th { "Class" } th.number { "Objects" } th.number { "Size" } th.number { "A month" } };
    let rows = html! {
        @for class in classes {
            tr {
                td { small.key.(class_hue(&class.class)) { (class.class) } }
                td.number { (format::count(class.objects)) }
                td.number { (format::size(class.bytes)) }
                td.number { (class.monthly.map_or(format::UNKNOWN.into(), |amount| format::money(amount, currency))) }
            }
        }
    };
    html! {
        .pad { (charts::bar(shares, classes.iter().map(|class| class.bytes).sum(), true)) }
        (parts::table("Storage classes", head, rows))
    }
}
