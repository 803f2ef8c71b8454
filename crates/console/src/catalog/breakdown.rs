//! What a dataset or a pin is made of.

use dandori_catalog::questions::breakdown::{BreakdownAnswer, BreakdownRequest, Facet, Group};
use maud::{Markup, html};

use super::{Catalog, export};
use crate::link::{self, Address};
use crate::page::Page;
use crate::{charts, format, parts};

const TITLE: &str = "What it is made of";

impl Catalog {
    /// Its objects by file type, by age and by size.
    pub fn breakdown(
        &self,
        request: &BreakdownRequest,
        answer: Result<&BreakdownAnswer, &str>,
    ) -> Page {
        let here = Address::new(link::BREAKDOWN, request);
        let answer = match answer {
            Ok(answer) => answer,
            Err(message) => return self.refused(TITLE, &here, message),
        };
        let body = html! {
            .heading.level {
                span.long {
                    @if let Some(pin) = &request.pin { "The pin " strong { (pin) } " of " }
                    code { (answer.source) "/" (answer.prefix) }
                    span.soft { " · " (format::size(answer.bytes)) " · " (format::counted(answer.objects, "object")) }
                }
                (export("breakdown", &self.as_shown(&here, answer.snapshot)))
            }
            (groups("File type", answer, Facet::Type))
            .split.even { (groups("Age", answer, Facet::Age)) (groups("File size", answer, Facet::Size)) }
        };
        self.page(TITLE, &here, Some(answer.snapshot), body)
    }
}

fn groups(title: &str, answer: &BreakdownAnswer, facet: Facet) -> Markup {
    let groups: Vec<_> = answer.groups.iter().filter(|group| group.by == facet).collect();
    let amount = |group: &Group| group.bytes.unwrap_or(group.objects);
    let whole = answer.bytes.unwrap_or(answer.objects);
    let head = html! { th { (title) } th.number { "Objects" } th.number { "Size" } (parts::silent_column("Share of the whole")) };
    let rows = html! {
        @for group in &groups {
            tr {
                td { (group.name) }
                td.number { (format::count(group.objects)) }
                td.number { (format::size(group.bytes)) }
                td.share { (charts::bar([(amount(group), "hue0")], whole, false)) }
            }
        }
    };
    let title = format!("By {}", title.to_lowercase());
    html! { @if !groups.is_empty() { (parts::card(&title, html! {}, parts::table(&title, head, rows))) } }
}
