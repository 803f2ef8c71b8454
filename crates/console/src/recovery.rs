//! A bad day: failures in groups, and the controls that stop or redrive many executions at once.

use dandori_engine::{FailureGroup, MapRunDetail, Tally};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::format;
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::listing::{self, last_part};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone, figure};

/// How many groups of failures a page shows.
const GROUPS: usize = 200;

/// The failures that pass a filter, in groups.
pub fn failures(viewer: Viewer, query: &listing::Query, groups: &[FailureGroup]) -> Page {
    let here = Address::new(link::FAILURES, query);
    let can_redrive = viewer.can_write && query.map_run.is_none();
    let head = html! {
        th.number { "Count" } th { "Error" } th { "State" } th { "Workflow" } th { "Status" } th.number { "Last" }
        @if can_redrive { (parts::silent_column("Actions")) }
    };
    let rows = html! {
        @for group in groups.iter().take(GROUPS) {
            @let members = members(&here, group);
            tr {
                td.number.narrow { a href=(members.href()) { (format::count(group.count)) } }
                td.long { a href=(members.href()) { (group.error) } }
                td.long { (group.state) }
                td { (group.machine) }
                td { (listing::status(group.status)) }
                td.number.soft { @if let Some(last) = group.last { (format::ago(last.to_datetime(), viewer.now)) } }
                @if can_redrive { td.number { a.button href=(Address { path: link::REDRIVE_ALL, ..members }.href()) { "Redrive…" } } }
            }
        }
    };
    let total = groups.iter().map(|group| group.count).sum();
    let body = html! {
        (listing::heading(&here, query))
        (listing::filters(&here))
        section #groups .card {
            @if groups.is_empty() {
                (parts::empty("No failures", html! { p { "An execution counts here from when it fails until it is redriven." } }))
            } @else {
                (parts::table("Failures", head, rows))
                footer { span {
                    (format::counted(total, "execution")) " in " (format::counted(groups.len() as u64, "group"))
                    @if groups.len() > GROUPS { ", of which these are the largest " (GROUPS) }
                } }
            }
        }
    };
    Page::new(Section::Executions, "Failures", body).live(query.filter.may_be_live())
}

/// The list of a group's executions.
fn members<'a>(here: &Address<'a>, group: &FailureGroup) -> Address<'a> {
    let list = Address { path: link::EXECUTIONS, ..here.clone() };
    let list = list
        .with("status", group.status.as_str())
        .with("state", &group.state)
        .with("error", &group.error);
    let is_scoped = ["machine", "parent", "map_run"].iter().any(|name| here.get(name).is_some());
    if is_scoped { list } else { list.with("machine", &group.machine) }
}

/// A stop or a redrive of all that passes a filter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bulk {
    #[serde(flatten)]
    pub of: listing::Query,
    pub limit: Option<usize>,
    #[serde(default)]
    pub current_definition: bool,
    /// The time of the count, in milliseconds. The form that confirms it sends this.
    pub as_of: Option<i64>,
    /// What a stop records.
    pub stop_error: Option<String>,
    pub cause: Option<String>,
}

/// What is done to them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Stop,
    Redrive,
}

/// The count, with the form that confirms it or, once `request` has an `as_of`, what was done.
pub fn bulk(viewer: Viewer, action: Action, request: &Bulk, tally: &Tally) -> Page {
    let (path, title, participle) = match action {
        Action::Stop => (link::STOP_ALL, "Stop executions", "stopped"),
        Action::Redrive => (link::REDRIVE_ALL, "Redrive executions", "redriven"),
    };
    let (here, list) = (Address::new(path, request), Address::new(link::EXECUTIONS, &request.of));
    let count = format::counted(tally.count, "execution");
    let outcome = match request.as_of {
        Some(_) => {
            let after = list.without(&["status", "state", "error", "ended_since"]);
            parts::banner(
                Tone::Good,
                html! { p { strong { (count) " " (participle) "." } " " a href=(after.href()) { "Go to the list" } } },
            )
        }
        None => html! {
            form #options .filters action=(path) data-instant {
                (here.without(&["limit", "current_definition"]).hidden())
                (here.input("At most", "limit", "All"))
                @if action == Action::Redrive { (here.tick("Under the current definition", "current_definition")) }
                button { "Count again" }
            }
            section #count .card { .pad.stack {
                h2 { (count) " can be " (participle) }
                @if viewer.can_write && tally.count > 0 { (confirmation(action, &here, tally)) }
            } }
        },
    };
    let body = html! {
        (parts::heading(&[("Executions", list.href())], title, html! {}, html! {}))
        (conditions(action, &list))
        (outcome)
        @if !tally.skipped.is_empty() { div #skipped { (parts::card("Left alone", html! {}, skipped(tally))) } }
    };
    Page::new(Section::Executions, title, body)
}

/// The filter in words.
fn conditions(action: Action, list: &Address) -> Markup {
    let usual = if action == Action::Stop { "Running" } else { "Failed or timed out" };
    let others = [
        ("state", "Ended in"),
        ("error", "Error"),
        ("search", "Search"),
        ("name", "Name starts with"),
        ("since", "Started since"),
        ("until", "Started until"),
        ("ended_since", "Ended since"),
    ];
    html! {
        dl #conditions .figures {
            @match (list.get("parent"), list.get("map_run")) {
                (Some(arn), _) | (_, Some(arn)) => (figure("Children of", html! { span.long { (last_part(arn)) } })),
                _ => (figure("Workflow", html! { span.long { (list.get("machine").map_or("Every one", without_account)) } })),
            }
            (figure("Status", list.get("status").map_or(usual.to_owned(), format::words)))
            @for (field, name) in others { @if let Some(value) = list.get(field) { (figure(name, html! { span.long { (value) } })) } }
        }
    }
}

fn without_account(machine: &str) -> &str {
    machine.split_once(":stateMachine:").map_or(machine, |(_, name)| name)
}

fn confirmation(action: Action, here: &Address, tally: &Tally) -> Markup {
    let count = format::counted(tally.count, "execution");
    html! {
        form #confirm .stack method="post" action=(here.path) {
            (here.without(&["stop_error", "cause"]).with("as_of", tally.as_of.0).hidden())
            p.soft { "Only those that were counted are taken. Stay on this page until it is done; if it is cut short, press the button again to do the rest." }
            @if action == Action::Stop {
                .filters {
                    (here.wide_input("Error to record", "stop_error", ""))
                    (here.wide_input("Cause to record", "cause", ""))
                }
                .row { button.danger { (Glyph::Stop) "Stop " (count) } }
            } @else {
                .row { button.primary { (Glyph::Again) "Redrive " (count) @if here.get("current_definition").is_some() { " under the current definition" } } }
            }
        }
    }
}

fn skipped(tally: &Tally) -> Markup {
    let rows = html! {
        @for skipped in &tally.skipped {
            tr {
                td.number.narrow { (format::count(skipped.count)) }
                td.long { (skipped.reason) }
                td.long { a href=(link::execution(&skipped.example)) { (last_part(&skipped.example)) } }
            }
        }
    };
    parts::table("Left alone", html! { th.number { "Count" } th { "Why" } th { "Such as" } }, rows)
}

/// Beside an execution's Redrive.
pub(crate) fn revise_button(arn: &str) -> Markup {
    html! {
        form #revise method="post" action=(link::REVISE) {
            input type="hidden" name="arn" value=(arn);
            button title="Redrive it under the workflow as it is now, if the states that it stands in still fit" { "Go on under current definition" }
        }
    }
}

/// On the page of a Map Run that has tolerated failures: the way to run them again.
pub(crate) fn tolerated_failures(viewer: Viewer, run: &MapRunDetail) -> Markup {
    if !run.can_redrive_failures {
        return html! {};
    }
    let count = format::counted(run.items.total() - run.items.succeeded, "item");
    let notice = html! {
        form.stack method="post" action=(link::REDRIVE_ITEMS) {
            p { strong { (count) " did not succeed." } " Running them again leaves the execution and its output as they are." }
            input type="hidden" name="arn" value=(run.arn);
            @if viewer.can_write {
                .row {
                    label.tick { input type="checkbox" name="current_definition" value="true"; "Under the current definition" }
                    button.primary { (Glyph::Again) "Run them again" }
                }
            }
        }
    };
    html! { div #tolerated { (parts::banner(Tone::Warn, notice)) } }
}
