//! The sources that the catalog knows, and the way to add one.

use dandori_catalog::questions::sources::{Source, Standing};
use maud::{Markup, html};

use super::Catalog;
use crate::format;
use crate::link::{self, Address};
use crate::page::{Page, Section};
use crate::parts::{self, Tone};

impl Catalog {
    /// The page shown before the first refresh.
    pub fn welcome(&self) -> Page {
        let advice = html! {
            p { "The catalog is made from S3 Inventory reports, or by listing a folder or bucket that has none." }
            @if !self.viewer.is_admin { p { "Ask someone who may change things here to add one." } }
        };
        let body = html! {
            h1 { "Catalog" }
            section.card { (parts::empty("No snapshots yet", advice)) }
            (self.adder("Add the first report"))
        };
        Page::new(Section::Catalog, "Catalog", body)
    }

    /// Every source, with its newest snapshot.
    pub fn source_list(&self) -> Page {
        let head = html! {
            th { "Source" } th { "Newest snapshot" } th.number { "Snapshots" } th.number { "Objects" } th.number { "Size" } th { "Datasets" }
        };
        let rows = html! { @for source in &self.sources { (self.source_row(source)) } };
        let count = format::counted(self.sources.len() as u64, "source");
        let body = html! {
            (parts::card(count, html! {}, parts::table("Sources", head, rows)))
            (self.adder("Add a source"))
        };
        self.page("Sources", &Address::new(link::SOURCES, &()), None, body)
    }

    fn source_row(&self, source: &Source) -> Markup {
        let newest = source.snapshots.last();
        html! {
            tr {
                td.long {
                    a href=(link::datasets_of(&source.name)) { (source.name) }
                    @match source.standing {
                        Standing::Copy => { " " (parts::badge(Tone::Quiet, "Copy")) }
                        Standing::Default if self.sources.len() > 1 => { " " (parts::badge(Tone::Good, "Default")) }
                        _ => {}
                    }
                    br; small { (source.location) }
                }
                td { @if let Some(newest) = newest { (format::ago(newest.snapshot, self.viewer.now)) } }
                td.number { (format::count(source.snapshots.len() as u64)) }
                td.number { (format::count(newest.map_or(0, |it| it.objects))) }
                td.number { (format::size(newest.and_then(|it| it.bytes))) }
                td.mono { (source.datasets.join(" ")) }
            }
        }
    }

    fn adder(&self, title: &str) -> Markup {
        let form = html! {
            form.pad.stack method="post" action=(link::SOURCES) {
                .filters {
                    label.wide { span { "Location" } input name="location" required placeholder="s3://my-reports/my-bucket/daily/"; }
                    label { span { "It holds" } select name="holds" {
                        option value="reports" { "Inventory reports" }
                        option value="data" { "The data, to be listed" }
                    } }
                    label.wide { span { "Which folders are datasets" } input name="datasets" placeholder="datasets/*"; }
                    button.primary { "Add" }
                }
                p.soft {
                    "Without a pattern, each top-level folder is a dataset. The server reads S3 if it was started with " code { "--aws" }
                    ", and the folders that its configuration lists under " code { "[catalog] folders" } ". To add any other folder, run "
                    code { "dandori catalog refresh" } " or " code { "scan" } " with the same " code { "--data" } " and " code { "--config" } " as the server."
                }
            }
        };
        html! { @if self.viewer.is_admin { (parts::card(title, html! {}, form)) } }
    }
}
