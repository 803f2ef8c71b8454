//! Whether datasets fit on a file system.

use dandori_catalog::questions::fit::{FitAnswer, FitRequest};
use dandori_catalog::questions::split_qualified_name;
use maud::{Markup, html};

use super::{Catalog, export, in_scope, refusal, with_units};
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone, figure};
use crate::{charts, format};

impl Catalog {
    /// The form, and its answer once it names datasets and a space.
    pub fn fit(&self, request: &FitRequest, answer: Option<Result<&FitAnswer, &str>>) -> Page {
        let here = with_units(Address::new(link::FIT, request), &["capacity", "block_size"]);
        let body = html! {
            form #filters .stack action=(here.path) {
                (here.carry(here.path, &["source", "at", "pin"]).hidden())
                @if !request.datasets.is_empty() {
                    .row role="group" aria-label="Datasets" {
                        @for name in &request.datasets {
                            label.tick.button.chip id={ "dataset " (name) } {
                                input type="checkbox" name="datasets" value=(name) checked;
                                @match split_qualified_name(name) { Some((source, dataset)) => { (dataset) " in " (source) }, None => (name) }
                            }
                        }
                    }
                }
                .filters {
                    // A new id empties the box once its text has become one of the datasets above.
                    label.wide id={ "add " (request.datasets.len()) } { span { "Add datasets, globs or folders" } input name="datasets" placeholder="*"; }
                    (here.input("Capacity", "capacity", "500 TB"))
                    (here.input("Inodes", "inodes", "No limit"))
                    (here.input("Block size", "block_size", "4 KiB"))
                    (here.input("Headroom, %", "headroom", "0"))
                    button.primary { "Check fit" }
                }
            }
            @match answer {
                Some(Ok(answer)) => (verdict(&self.as_shown(&here, answer.snapshot), answer, self.sources.len() > 1)),
                Some(Err(message)) => (refusal(message)),
                None => section.card { (parts::empty("Will it fit?", html! {
                    p {
                        @if request.datasets.is_empty() {
                            "Name datasets above, or tick them in " a href=(in_scope(&here, link::DATASETS).href()) { "the table" } ". Then give"
                        } @else { "Give" }
                        " the free capacity of the file system that is to hold them."
                    }
                })) },
            }
        };
        self.page("Fit", &here, answer.and_then(Result::ok).map(|answer| answer.snapshot), body)
    }
}

fn verdict(here: &Address, answer: &FitAnswer, several_sources: bool) -> Markup {
    let spare = format::size(answer.spare_bytes.unsigned_abs());
    let lacking_inodes = answer.spare_inodes.filter(|&spare| spare < 0);
    let summary = html! {
        @if answer.fits { strong { "It fits" } ", with " (spare) " to spare." } @else {
            strong { "It does not fit." }
            @if answer.spare_bytes < 0 { " It needs " (spare) " more." }
            @if let Some(lacking) = lacking_inodes { " It needs " (format::count(lacking.unsigned_abs())) " more inodes." }
        }
    };
    let colour = |place: usize, fits: bool| if fits { charts::hue(place) } else { "bad" };
    let shares = answer
        .datasets
        .iter()
        .enumerate()
        .map(|(place, dataset)| (dataset.disk_bytes, colour(place, dataset.fits)));
    let head = html! { th { "Dataset" } @if several_sources { th { "Source" } } th.number { "Size" } th.number { "On disk" } th.number { "Inodes" } th.number { "In this order" } };
    let rows = html! {
        @for (place, dataset) in answer.datasets.iter().enumerate() {
            tr {
                td.long { span.key.(colour(place, dataset.fits)) { (dataset.name) } }
                @if several_sources { td.long { (dataset.source) } }
                td.number { (format::size(dataset.bytes)) }
                td.number { (format::size(dataset.disk_bytes)) }
                td.number { (format::count(dataset.inodes)) }
                td.number { @if dataset.fits { (parts::badge(Tone::Good, "Fits")) } @else { (parts::badge(Tone::Bad, "No room")) } }
            }
        }
    };
    let content = html! {
        .pad { (charts::bar(shares, answer.available.bytes.max(answer.needed.bytes), true)) }
        (parts::table("Space by dataset", head, rows))
        @if !answer.exact { footer { "Rounding to blocks is an upper bound." } }
    };
    html! {
        div role="status" { (parts::banner(if answer.fits { Tone::Good } else { Tone::Bad }, summary)) }
        @if let Some(reason) = &answer.unread_quota { (parts::banner(Tone::Warn, html! { "A quota could not be read: " (reason) "." })) }
        @if let Some(restore) = &answer.restore { (parts::banner(Tone::Warn, html! { (restore.to_string()) "." })) }
        dl.figures {
            (figure("Needed", in_both_units(answer.needed.bytes)))
            (figure("Available", in_both_units(answer.available.bytes)))
            (figure("Inodes needed", answer.needed.inodes.map_or(format::UNKNOWN.into(), format::count)))
            (figure("Inodes available", answer.available.inodes.map_or("No limit".into(), format::count)))
        }
        (parts::card("Space by dataset", export("fit", here), content))
    }
}

/// Disks are sold in powers of 1,000, so someone who typed `10 TB` should find that here.
fn in_both_units(bytes: u64) -> Markup {
    html! { (format::size(bytes)) " " small { "= " (bytesize::ByteSize(bytes).display().si()) } }
}
