//! The audit trail, and who did what to one execution.

use dandori_engine::access::AuditEntry;
use maud::{Markup, html};
use serde::Serialize;

use crate::format;
use crate::link::{self, Address};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone};

/// A page of the trail, newest first.
pub type Trail = dandori_engine::Page<AuditEntry>;

/// The entries that pass `filter`, or why they cannot be listed.
pub fn page(filter: &impl Serialize, trail: Result<&Trail, &str>) -> Page {
    let here = Address::new(link::AUDIT, filter);
    let body = html! {
        (parts::heading(&[], "Audit trail", html! {}, html! {}))
        form #filters .filters action=(link::AUDIT) data-instant {
            (here.search("Target", "target", "Part of a name"))
            (here.input("Who", "who", "Key or person"))
            (here.input("Action", "action", "Stop, Delete…"))
            (here.input("Workflow", "machine", "Its whole name"))
            (here.input("Since", "since", "2h, or a date"))
            (here.input("Until", "until", "1d, or a date"))
            (here.tick("Only refusals", "refused"))
            button { "Filter" }
        }
        section #listing .card {
            @match trail {
                Ok(trail) => (entries(&here, trail)),
                Err(problem) => (parts::empty("That cannot be listed", html! { p { (problem) } })),
            }
        }
    };
    Page::new(Section::Audit, "Audit trail", body)
}

fn entries(here: &Address, trail: &Trail) -> Markup {
    if trail.items.is_empty() && here.fields.is_empty() {
        let advice = html! { p { "A server that has keys records every change that a key or a person asks for." } };
        return parts::empty("Nothing has been recorded yet", advice);
    }
    if trail.items.is_empty() {
        return parts::empty(
            "No entry matches",
            html! { a.button href=(link::AUDIT) { "Clear the filters" } },
        );
    }
    let head = html! { th { "When" } th { "Who" } th { "Action" } th { "Target" } th { "From" } };
    let rows = html! {
        @for entry in &trail.items {
            @let at = entry.at.to_datetime();
            tr {
                td.soft { time datetime=(format::exact(at)) { (at.format("%F %T UTC").to_string()) } }
                td { a href=(here.without(&["cursor"]).with("who", &entry.who).href()) data-swap { (entry.who) } }
                td { (entry.action) @if entry.is_refusal { " " (parts::badge(Tone::Bad, "Refused")) } }
                td.long { (target(entry)) @if !entry.detail.is_empty() { .soft { (entry.detail) } } }
                td.soft { (entry.address) }
            }
        }
    };
    let newest = here.get("cursor").map(|_| here.without(&["cursor"]).href());
    let older = trail.next.as_ref().map(|cursor| here.with("cursor", cursor).href());
    html! {
        (parts::table("Audit trail", head, rows))
        @if newest.is_some() || older.is_some() { (parts::pager("Newest first", [("Newest", newest), ("Older", older)])) }
    }
}

/// A link, unless the target has no page or may never have existed.
fn target(entry: &AuditEntry) -> Markup {
    let (arn, name) = (&entry.target, AuditEntry::short(&entry.target));
    let href = match arn.split(':').nth(5) {
        _ if entry.is_refusal || entry.action.starts_with("Delete") => None,
        Some("stateMachine") => Some(link::workflow(arn)),
        Some("execution" | "express") => Some(link::execution(arn)),
        Some("mapRun") => Some(link::map_run(arn)),
        _ => None,
    };
    html! { @if let Some(href) = href { a href=(href) { (name) } } @else { (name) } }
}

/// "Started by", "Stopped by" and so on: each who did it once, with the last time.
pub(crate) fn figures(viewer: Viewer, entries: &[AuditEntry]) -> Markup {
    let mut last: Vec<&AuditEntry> = Vec::new();
    for entry in entries {
        let deed = AuditEntry::deed(&entry.action);
        last.retain(|it| it.who != entry.who || AuditEntry::deed(&it.action) != deed);
        last.push(entry);
    }
    html! {
        @for entry in last {
            @let who = html! { span.who { (entry.who) } " " small { (format::ago(entry.at.to_datetime(), viewer.now)) } };
            (parts::figure(&format!("{} by", AuditEntry::deed(&entry.action)), who))
        }
    }
}
