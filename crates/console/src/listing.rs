//! Lists of executions, which several pages show.

use dandori_catalog::questions::When;
use dandori_engine::{ExecutionSummary, Status};
use dandori_interpreter::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::link::{self, Address};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone};
use crate::{controls, format};

/// Which executions a list shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    /// In AWS's spelling.
    pub status: Option<String>,
    /// The start of their names.
    pub name: Option<String>,
    pub since: Option<When>,
    pub until: Option<When>,
    pub cursor: Option<String>,
}

/// What the page of all executions is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Only those that this execution started.
    pub parent: Option<String>,
    #[serde(flatten)]
    pub filter: Filter,
}

/// A page of executions, newest first.
pub type Listing = dandori_engine::Page<ExecutionSummary>;

/// The executions of every workflow.
pub fn executions(viewer: Viewer, query: &Query, listing: &Listing) -> Page {
    let here = Address::new(link::EXECUTIONS, query);
    let trail: Vec<_> =
        query.parent.iter().map(|arn| (last_part(arn), link::execution(arn))).collect();
    let title = if trail.is_empty() { "Executions" } else { "Child executions" };
    let body = html! {
        (parts::heading(&trail, title, html! {}, html! {}))
        (filtered(viewer, &here, listing, true))
    };
    Page::new(Section::Executions, title, body).live(query.filter.cursor.is_none())
}

/// The filters, and the executions that pass them.
pub(crate) fn filtered(
    viewer: Viewer,
    here: &Address,
    listing: &Listing,
    with_workflow: bool,
) -> Markup {
    around(viewer, here, listing, table(viewer, &listing.items, with_workflow))
}

/// The same around any `table` of them.
pub(crate) fn around(_viewer: Viewer, here: &Address, listing: &Listing, table: Markup) -> Markup {
    const FILTERS: [&str; 5] = ["status", "name", "since", "until", "cursor"];
    let all = here.without(&FILTERS);
    let statuses =
        Status::ALL.map(|status| (status.as_str().to_owned(), format::words(status.as_str())));
    let newest = here.get("cursor").map(|_| here.without(&["cursor"]).href());
    let older = listing.next.as_ref().map(|cursor| here.with("cursor", cursor).href());
    html! {
        form #filters .filters action=(here.path) data-instant {
            (all.hidden())
            (here.search("Name", "name", "Starts with"))
            (here.select("Status", "status", controls::choices([("", "Any")]).into_iter().chain(statuses)))
            (here.input("Started since", "since", "2h, or a date"))
            (here.input("Started until", "until", "1d, or a date"))
            button { "Filter" }
        }
        section #listing .card {
            @if !listing.items.is_empty() {
                (table)
            } @else if all.fields.len() < here.fields.len() {
                (parts::empty("No execution matches", html! { a.button href=(all.href()) { "Clear the filters" } }))
            } @else {
                (parts::empty("No executions yet", html! { p { "Start one from a workflow's page, or with " code { "dandori executions start" } "." } }))
            }
            @if newest.is_some() || older.is_some() { (parts::pager("Newest first", [("Newest", newest), ("Older", older)])) }
        }
    }
}

pub(crate) fn table(
    viewer: Viewer,
    executions: &[ExecutionSummary],
    with_workflow: bool,
) -> Markup {
    let with_items = executions.iter().any(|execution| execution.item_count.is_some());
    let head = html! {
        th { "Name" } @if with_workflow { th { "Workflow" } } th { "Status" }
        @if with_items { th.number { "Items" } } th.number { "Started" } th.number { "Duration" }
    };
    let rows = html! {
        @for execution in executions {
            tr {
                td.long {
                    a href=(link::execution(&execution.arn)) { (execution.name) }
                    @if let Some(version) = &execution.version_arn { " " span.badge.hue2 { "Version " (last_part(version)) } }
                    @if execution.redrive_count > 0 { " " span.badge { "Redriven" } }
                }
                @if with_workflow { td { (last_part(&execution.machine_arn)) @if execution.express { " " span.badge { "Express" } } } }
                td { (status_of(execution)) }
                @if with_items { td.number { (format::count(execution.item_count.unwrap_or(0))) } }
                td.number.soft { (format::ago(execution.started.to_datetime(), viewer.now)) }
                td.number { (format::span(viewer.elapsed(execution.started, execution.stopped))) }
            }
        }
    };
    parts::table("Executions", head, rows)
}

pub(crate) fn tone(status: Status) -> Tone {
    match status {
        Status::Running => Tone::Busy,
        Status::Succeeded => Tone::Good,
        Status::Failed | Status::TimedOut => Tone::Bad,
        Status::Aborted => Tone::Quiet,
        Status::PendingRedrive => Tone::Warn,
    }
}

/// An execution's status, and whether it is damaged.
pub(crate) fn status_of(execution: &ExecutionSummary) -> Markup {
    html! {
        (status(execution.status))
        @if execution.damage.is_some() { " " (parts::badge(tone(Status::Failed), "Damaged")) }
    }
}

pub(crate) fn status(status: Status) -> Markup {
    parts::badge(tone(status), format::words(status.as_str()))
}

/// The name, version or alias with which an ARN ends.
pub(crate) fn last_part(arn: &str) -> &str {
    arn.rsplit(':').next().unwrap_or(arn)
}

impl Viewer {
    /// The milliseconds from `start` to `end`, or to now.
    pub(crate) fn elapsed(&self, start: Timestamp, end: Option<Timestamp>) -> i64 {
        (end.map_or(self.now.timestamp_millis(), |end| end.0) - start.0).max(0)
    }
}
