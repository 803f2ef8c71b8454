//! Lists of executions, which several pages show.

use dandori_engine::{ExecutionSummary, Status};
use dandori_interpreter::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone};
use crate::{controls, format};

/// The fields of a [`Filter`].
pub(crate) const FILTERS: [&str; 9] =
    ["search", "name", "status", "state", "error", "since", "until", "ended_since", "cursor"];

/// Which executions a list shows, as it was typed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    /// Text in their input, output, error or cause.
    pub search: Option<String>,
    /// The start of their names.
    pub name: Option<String>,
    /// In AWS's spelling.
    pub status: Option<String>,
    pub state: Option<String>,
    pub error: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    pub ended_since: Option<String>,
    pub cursor: Option<String>,
}

impl Filter {
    /// Whether a page may keep asking for it. A search can take seconds each time.
    pub(crate) fn may_be_live(&self) -> bool {
        self.cursor.is_none() && self.search.is_none()
    }
}

/// What the page of all executions is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Only this workflow's: a name or an ARN.
    pub machine: Option<String>,
    /// Only those that this execution started.
    pub parent: Option<String>,
    /// Only this Map Run's children.
    pub map_run: Option<String>,
    #[serde(flatten)]
    pub filter: Filter,
}

/// A page of executions, newest first.
pub type Listing = dandori_engine::Page<ExecutionSummary>;

/// The executions of every workflow.
pub fn executions(viewer: Viewer, query: &Query, listing: &Listing) -> Page {
    let here = Address::new(link::EXECUTIONS, query);
    let body = html! {
        (heading(&here, query))
        (filtered(viewer, &here, listing, true))
    };
    Page::new(Section::Executions, title(query), body).live(query.filter.may_be_live())
}

/// The page at `path` with what is wrong with its filter, so that it can be put right there.
pub fn refused(path: &str, query: &Query, message: &str) -> Page {
    let here = Address::new(path, query);
    let body = html! {
        (heading(&here, query))
        (filters(&here))
        (parts::banner(Tone::Bad, html! { p #problem { (message) } }))
    };
    Page::new(Section::Executions, title(query), body)
}

fn title(query: &Query) -> &'static str {
    if query.parent.is_some() || query.map_run.is_some() {
        "Child executions"
    } else {
        "Executions"
    }
}

/// The title, and the tabs that lead between the list and its failures with the same filter.
pub(crate) fn heading(here: &Address, query: &Query) -> Markup {
    let parent = query.parent.iter().map(|arn| (last_part(arn), link::execution(arn)));
    let trail: Vec<_> =
        parent.chain(query.map_run.iter().map(|arn| ("Map Run", link::map_run(arn)))).collect();
    let tabs = [("List", link::EXECUTIONS), ("Failures", link::FAILURES)].map(|(name, path)| {
        let there = Address { path, ..here.without(&["cursor", "status"]) };
        (name, there.href(), path == here.path)
    });
    html! {
        (parts::heading(&trail, title(query), html! {}, html! {}))
        (parts::tabs("Views", tabs))
    }
}

/// The form of the filters. Those that only a group of failures leads to appear once they are set.
pub(crate) fn filters(here: &Address) -> Markup {
    let is_set = |name| here.get(name).is_some();
    let is_grouped = here.path == link::FAILURES;
    let names_workflow =
        (is_grouped || here.path == link::EXECUTIONS) && !is_set("parent") && !is_set("map_run");
    let statuses = if is_grouped {
        status_choices("Failed or timed out", &Status::UNSUCCESSFUL)
    } else {
        status_choices("Any", &Status::ALL)
    };
    html! {
        form #filters .filters action=(here.path) data-instant {
            (here.without(&FILTERS).without(&["machine"]).hidden())
            (here.wide_input("Search", "search", "Input, output or error"))
            @if !is_grouped || is_set("name") { (here.search("Name", "name", "Starts with")) }
            @if names_workflow { (here.input("Workflow", "machine", "Any")) }
            (here.select("Status", "status", statuses))
            @if !is_grouped || is_set("since") { (here.input("Started since", "since", "2h, or a date")) }
            @if !is_grouped || is_set("until") { (here.input("Started until", "until", "1d, or a date")) }
            @if (is_grouped && !is_set("map_run")) || is_set("ended_since") { (here.input("Ended since", "ended_since", "2h, or a date")) }
            @if is_set("state") { (here.input("Ended in", "state", "Any state")) }
            @if is_set("error") { (here.input("Error", "error", "Any")) }
            button { "Filter" }
        }
    }
}

/// The options of the filter by status. `unset` names what is shown when none is chosen.
fn status_choices(unset: &str, statuses: &[Status]) -> Vec<(String, String)> {
    let named = statuses.iter().map(|it| (it.as_str().to_owned(), format::words(it.as_str())));
    controls::choices([("", unset)]).into_iter().chain(named).collect()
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
pub(crate) fn around(viewer: Viewer, here: &Address, listing: &Listing, table: Markup) -> Markup {
    let all = here.without(&FILTERS).without(&["machine"]);
    let of_run = here.path == link::MAP_RUN || here.get("map_run").is_some();
    let newest = here.get("cursor").map(|_| here.without(&["cursor"]).href());
    let older = listing.next.as_ref().map(|cursor| here.with("cursor", cursor).href());
    let order =
        if of_run { "Last item first" } else { "Newest first: by end, or by start while running" };
    let onward = if here.get("search").is_some() { "Search older" } else { "Older" };
    html! {
        (filters(here))
        section #listing .card {
            @if !listing.items.is_empty() {
                (offers(viewer, here, &listing.items))
                (table)
            } @else if older.is_some() {
                (parts::empty("No match so far", html! { p { "The search paused after a few seconds, and older executions remain." } }))
            } @else if all.fields.len() < here.fields.len() {
                (parts::empty("No execution matches", html! { a.button href=(all.href()) { "Clear the filters" } }))
            } @else if of_run || here.get("parent").is_some() {
                (parts::empty("No children", html! { p { "None has been started." } }))
            } @else {
                (parts::empty("No executions yet", html! { p { "Start one from a workflow's page, or with " code { "dandori executions start" } "." } }))
            }
            @if newest.is_some() || older.is_some() { (parts::pager(order, [("Newest", newest), (onward, older)])) }
        }
    }
}

/// The status comes second, so that a phone shows it without scrolling.
pub(crate) fn table(
    viewer: Viewer,
    executions: &[ExecutionSummary],
    with_workflow: bool,
) -> Markup {
    let with_items = executions.iter().any(|execution| execution.item_count.is_some());
    let with_errors = executions.iter().any(|it| it.error.is_some() || it.ended_in.is_some());
    let head = html! {
        th { "Name" } th { "Status" } @if with_workflow { th { "Workflow" } } @if with_errors { th { "Reason" } }
        @if with_items { th.number { "Items" } } th.number { "Started" } th.number { "Ended" } th.number { "Duration" }
    };
    let ago = |time: Timestamp| format::ago(time.to_datetime(), viewer.now);
    let rows = html! {
        @for execution in executions {
            tr {
                td.long {
                    a href=(link::execution(&execution.arn)) { (execution.name) }
                    @if let Some(version) = &execution.version_arn { " " span.badge.hue2 { "Version " (last_part(version)) } }
                    @if execution.redrive_count > 0 { " " span.badge { "Redriven" } }
                }
                td { (status_of(execution)) }
                @if with_workflow { td { (last_part(&execution.machine_arn)) @if execution.express { " " span.badge { "Express" } } } }
                @if with_errors {
                    td.long {
                        @if let Some(error) = &execution.error { (error) " " }
                        @if let Some(state) = &execution.ended_in { span.soft { "in " (state) } }
                    }
                }
                @if with_items { td.number { (format::count(execution.item_count.unwrap_or(0))) } }
                td.number.soft { (ago(execution.started)) }
                td.number.soft { @if let Some(stopped) = execution.stopped { (ago(stopped)) } }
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

/// Above a list: the ways to act on all that passes its filter, not only on the page that is shown.
fn offers(viewer: Viewer, here: &Address, shown: &[ExecutionSummary]) -> Markup {
    // A workflow's page and a Map Run's name their owner in their own way.
    let filter = match (here.path, here.get("arn")) {
        (link::WORKFLOW, Some(arn)) => here.carry(here.path, &FILTERS).with("machine", arn),
        (link::MAP_RUN, Some(arn)) => here.carry(here.path, &FILTERS).with("map_run", arn),
        _ => here.clone(),
    };
    let to = |path| Address { path, ..filter.without(&["cursor"]) }.href();
    let is_redrivable = |execution: &ExecutionSummary| {
        let is_meant = match execution.status {
            Status::Aborted => here.get("status").is_some(),
            status => Status::UNSUCCESSFUL.contains(&status),
        };
        is_meant && !execution.express && execution.map_run_arn.is_none()
    };
    let can_stop = viewer.can_write && shown.iter().any(|it| it.status == Status::Running);
    let can_redrive = viewer.can_write && shown.iter().any(is_redrivable);
    html! {
        @if can_stop || can_redrive {
            header #offers {
                span.soft { "For all that match, on every page" }
                .row {
                    @if can_stop { a.button href=(to(link::STOP_ALL)) { (Glyph::Stop) "Stop all…" } }
                    @if can_redrive { a.button href=(to(link::REDRIVE_ALL)) { (Glyph::Again) "Redrive all…" } }
                }
            }
        }
    }
}
