//! What looks wrong in the data.

use dandori_catalog::questions::check::{CheckAnswer, CheckRequest, Finding, Rule};
use maud::{Markup, html};

use super::{Catalog, about, dataset_link, export};
use crate::format;
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone};

impl Catalog {
    /// The findings of `check`, under its thresholds.
    pub fn checks(&self, request: &CheckRequest, answer: &CheckAnswer) -> Page {
        let here = Address::new(link::CHECKS, request);
        let head = html! { th { "Rule" } th { "Dataset" } th { "Finding" } (parts::silent_column("Folder")) };
        let rows = html! {
            @for finding in &answer.findings {
                tr {
                    td.narrow { (flag(finding)) }
                    td { @match &finding.dataset { Some(name) => a href=(dataset_link(&here, &finding.source, name)) { (name) }, None => (finding.source) } }
                    td.long { (finding.message) @if finding.rule == Rule::Siblings { br; code.soft { (finding.prefix) } } }
                    td.number { a href=(about(&here, link::FOLDERS, &finding.source, &finding.prefix)) { "Browse" } }
                }
            }
        };
        let content = html! {
            @if answer.ok {
                (parts::empty("Nothing looks wrong", html! { p { "No sudden drop, odd folder, empty file or stale report, by the thresholds above." } }))
            } @else {
                (parts::table("Findings", head, rows))
                @if answer.flagged > answer.findings.len() { footer { "The first " (answer.findings.len()) ". The CSV file has all." } }
            }
        };
        let title = html! { (format::counted(answer.flagged as u64, "finding")) span.soft { " · " (format::count(answer.checked as u64)) " checked" } };
        let body = html! {
            form #filters .filters action=(here.path) {
                (here.without(&["max_drop", "max_deviation", "max_empty", "max_age"]).hidden())
                (here.input("Largest drop, %", "max_drop", "10"))
                (here.input("From siblings, %", "max_deviation", "10"))
                (here.input("Empty files", "max_empty", "0"))
                (here.input("Oldest snapshot", "max_age", "3d"))
                button { "Check" }
                @if !request.datasets.is_empty() {
                    a.button href=(here.without(&["datasets"]).href()) { "Check all datasets" }
                }
            }
            (parts::card(title, export("check", &here), content))
        };
        self.page("Checks", &here, Some(answer.snapshot), body)
    }
}

/// A finding in two words, with its message as the tooltip.
pub(super) fn flag(finding: &Finding) -> Markup {
    html! { span title=(finding.message) { (parts::badge(Tone::Warn, rule_name(finding.rule))) } }
}

pub(super) fn rule_name(rule: Rule) -> &'static str {
    match rule {
        Rule::Stale => "Stale",
        Rule::Expectation => "Out of bounds",
        Rule::Drop => "Sudden drop",
        Rule::Siblings => "Odd folder",
        Rule::Empty => "Empty files",
    }
}
