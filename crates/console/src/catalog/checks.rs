//! What looks wrong in the data.

use dandori_catalog::questions::check::{
    CheckAnswer, CheckRequest, Evidence, Finding, Rule, Severity, Unit,
};
use maud::{Markup, Render, html};

use super::{Catalog, about, dataset_link, export, in_scope, refusal};
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone};
use crate::{controls, format};

/// The checks page has the rest.
const MAX_WARNINGS: usize = 5;

impl Catalog {
    /// The findings of `check`, each with its evidence and a way to accept it.
    pub fn checks(&self, request: &CheckRequest, answer: Result<&CheckAnswer, &str>) -> Page {
        let here = Address::new(link::CHECKS, request);
        let body = html! {
            form #filters .filters action=(here.path) {
                (here.without(&["max_drop", "max_deviation", "max_empty", "max_age", "new", "accepted"]).hidden())
                (here.input("Largest drop, %", "max_drop", "0"))
                (here.input("From siblings, %", "max_deviation", "as usual"))
                (here.input("Empty files", "max_empty", "0"))
                (here.input("Oldest snapshot", "max_age", "3d"))
                (here.tick("Only new", "new"))
                (here.tick("Show accepted", "accepted"))
                button { "Check" }
                @if !request.datasets.is_empty() {
                    span.long.soft { "Only " (request.datasets.join(", ")) }
                    a.button href=(here.without(&["datasets"]).href()) { "Check all datasets" }
                }
            }
            (answer.map_or_else(refusal, |answer| self.findings(&here, answer)))
        };
        self.page("Checks", &here, answer.ok().map(|answer| answer.snapshot), body)
    }

    /// Banners for the first of `findings`, on a page that is about something else.
    pub(super) fn warnings(&self, here: &Address, findings: &[&Finding]) -> Markup {
        html! {
            @for finding in findings.iter().take(MAX_WARNINGS) {
                (parts::banner(Tone::Warn, html! {
                    strong { (rule_name(finding.rule)) ": " }
                    @if self.sources.len() > 1 { (finding.source) " " }
                    code { (finding.prefix) } " " (finding.evidence.message)
                    @if finding.rule != Rule::Stale { span.soft { " · since " (finding.first_seen.date_naive().to_string()) } }
                    (what_changed(finding))
                }))
            }
            @if findings.len() > MAX_WARNINGS {
                p { a href=(in_scope(here, link::CHECKS).href()) { (format::counted((findings.len() - MAX_WARNINGS) as u64, "more finding")) } }
            }
        }
    }

    fn findings(&self, here: &Address, answer: &CheckAnswer) -> Markup {
        let head = html! { th { "Rule" } th { "Dataset" } th { "Finding" } th { "Since" } (parts::silent_column("Actions")) };
        let rows = html! { @for finding in &answer.findings { (self.finding(here, finding)) } };
        let content = html! {
            @if answer.flagged == 0 {
                (parts::empty("Nothing looks wrong", html! { p { "Nothing departs from like folders, from the past or from a dataset's settings." } }))
            } @else {
                .stacked { (parts::table("Findings", head, rows)) }
                @if answer.flagged > answer.findings.len() { footer { "The first " (answer.findings.len()) " of " (format::count(answer.flagged as u64)) ". The CSV file has all." } }
            }
        };
        let title = html! {
            (format::counted(answer.problems as u64, "problem"))
            span.soft {
                " · " (format::count(answer.checked as u64)) " checked"
                @if answer.accepted > 0 { " · " (format::count(answer.accepted as u64)) " accepted" }
            }
        };
        // A check that names its snapshot never calls that one stale.
        let is_stale = answer.findings.iter().any(|finding| finding.rule == Rule::Stale);
        let exported = if is_stale { here.clone() } else { self.as_shown(here, answer.snapshot) };
        parts::card(title, export("check", &exported), content)
    }

    fn finding(&self, here: &Address, finding: &Finding) -> Markup {
        let Finding { id, source, prefix, .. } = finding;
        html! {
            tr id={ "finding-" (id) } {
                td.narrow { (flag(finding)) }
                td {
                    @match &finding.dataset { Some(name) => a href=(dataset_link(here, source, name)) { (name) }, None => (source) }
                    @if self.sources.len() > 1 && finding.dataset.is_some() { br; small { "in " (source) } }
                    @if let Some(owner) = &finding.owner { br; small { (owner) } }
                }
                td.long {
                    // What was lost may have no folder left to browse.
                    @if finding.rule == Rule::Drop { code { (prefix) } br; }
                    @else if !prefix.is_empty() { a href=(about(here, link::FOLDERS, source, prefix)) { code { (prefix) } } br; }
                    (finding.evidence.message) (what_changed(finding))
                    (evidence(&finding.evidence))
                    @if let Some(acceptance) = &finding.accepted { small { "Accepted on " (acceptance.at.date_naive().to_string()) ": " (acceptance.why) } }
                }
                td { (finding.first_seen.date_naive().to_string()) br; code.soft { (id) } }
                td.narrow { @if self.viewer.can_write { (acceptance(here, finding)) } }
            }
        }
    }
}

/// A link to the change that raised a finding, however many snapshots have come since.
fn what_changed(finding: &Finding) -> Markup {
    let changes = Address::new(link::CHANGES, &())
        .with("source", &finding.source)
        .with("prefix", &finding.prefix)
        .with("to", format::exact(finding.first_seen))
        .with("by", "object");
    html! {
        @match finding.rule {
            Rule::Drop => { " " a.plain href=(changes.with("kind", "removed").href()) { "See the lost files" } }
            Rule::Frozen | Rule::Archived => { " " a.plain href=(changes.href()) { "See what changed" } }
            _ => {}
        }
    }
}

fn evidence(evidence: &Evidence) -> Markup {
    let amount = |amount| match evidence.unit {
        Unit::Bytes => format::size(amount),
        Unit::Objects => format::counted(amount, "object"),
        Unit::Members => format::counted(amount, "member"),
        Unit::Deliveries => format!("{} delivered", format::count(amount)),
        Unit::Changes => format::counted(amount, "change"),
        Unit::Hours => format::counted(amount, "hour"),
    };
    html! {
        details {
            summary { small { "Evidence" } }
            dl.facts {
                (fact("Expected", amount(evidence.expected)))
                (fact("Found", amount(evidence.found)))
                @if let Some(bytes) = evidence.bytes { (fact("Data affected", format::size(bytes))) }
                @if let Some(peers) = evidence.peers { (fact("Compared with", format!("{} like it", format::count(peers)))) }
                @if !evidence.examples.is_empty() { (fact("Such as", html! { @for key in &evidence.examples { code { (key) } br; } })) }
            }
        }
    }
}

fn fact(name: &str, value: impl Render) -> Markup {
    html! { dt { (name) } dd { (value) } }
}

fn acceptance(here: &Address, finding: &Finding) -> Markup {
    let fields = html! { input type="hidden" name="id" value=(finding.id); input type="hidden" name="back" value=(here.href()); };
    if finding.accepted.is_some() {
        return html! { form method="post" action=(link::ACCEPT) { (fields) button name="undo" value="true" { "Reopen" } } };
    }
    let dialog = format!("accept-{}", finding.id);
    let fields = html! {
        (fields)
        p.long { code { (finding.prefix) } " " (finding.evidence.message) }
        p.soft { "It will pass the check until it gets worse." }
        label { span { "Why" } input name="why" required; }
    };
    html! {
        button type="button" popovertarget=(dialog) { "Accept" }
        (controls::dialog(&dialog, "Accept this finding?", link::ACCEPT, fields, html! { button.primary { "Accept finding" } }))
    }
}

/// A finding in two words, with its message as the tooltip.
pub(super) fn flag(finding: &Finding) -> Markup {
    let (tone, standing) = match (&finding.accepted, finding.severity) {
        (Some(_), _) => (Tone::Good, "Accepted: "),
        (None, Severity::Note) => (Tone::Quiet, "Note: "),
        (None, Severity::Problem) => (Tone::Warn, ""),
    };
    html! { span title=(finding.evidence.message) { (parts::badge(tone, html! { (standing) (rule_name(finding.rule)) })) } }
}

fn rule_name(rule: Rule) -> &'static str {
    match rule {
        Rule::Stale => "Stale",
        Rule::Expectation => "Out of bounds",
        Rule::Drop => "Data lost",
        Rule::Siblings => "Odd folder",
        Rule::Empty => "Empty files",
        Rule::Frozen => "Frozen, but changed",
        Rule::Required => "Required member",
        Rule::Archived => "Archived",
        Rule::Stopped => "Feed stopped",
        Rule::Hole => "Hole",
        Rule::Truncated => "Truncated files",
        Rule::Duplicate => "Duplicate",
    }
}
