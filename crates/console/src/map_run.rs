//! A Map Run: how far it is, how fast it goes, and what failed.

use dandori_asl::Failure;
use dandori_engine::{Counts, ExecutionDetail, MapRunDetail, Status};
use dandori_interpreter::{Detail, Event, MapRunStep};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::link::{self, Address};
use crate::listing::{self, Filter, Listing};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, figure};
use crate::{charts, format};

/// The most children that a run has at once.
pub const MAX_CONCURRENCY: u32 = 10_000;

/// Which run, and which of its children.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub arn: String,
    #[serde(flatten)]
    pub filter: Filter,
}

/// The run's page, with some of its `failed` children ahead of the list of all. `history` is its
/// parent's, which matters only once it has been redriven.
pub fn page(
    viewer: Viewer,
    query: &Query,
    run: &MapRunDetail,
    history: &[Event],
    failed: &[ExecutionDetail],
    children: &Listing,
) -> Page {
    let here = Address::new(link::MAP_RUN, query);
    let running = run.status == Status::Running;
    let elapsed = viewer.elapsed(run.started, run.stopped) - stood_still(&run.arn, history);
    let done = run.items.succeeded + run.items.failed + run.items.timed_out;
    let per_second = done as f64 * 1000.0 / elapsed.max(1) as f64;
    let trail = [
        ("Executions", link::EXECUTIONS.to_owned()),
        (listing::last_part(&run.execution_arn), link::execution(&run.execution_arn)),
    ];
    let concurrency =
        run.settings.max_concurrency.filter(|limit| (1..=MAX_CONCURRENCY).contains(limit));
    let actions = html! {
        @if running && viewer.can_write {
            form.row method="post" action=(link::MAP_RUN) {
                input type="hidden" name="arn" value=(run.arn);
                label.tick { "Concurrency" input type="number" name="concurrency" min="0" max=(MAX_CONCURRENCY) required value=(concurrency.unwrap_or(0)) title="0 is no limit"; }
                button { "Apply" }
            }
        }
    };
    let body = html! {
        (parts::heading(&trail, &run.state, html! { (listing::status(run.status)) span.badge { "Map Run" } }, actions))
        dl #figures .figures {
            (figure("Items done", html! { (format::count(done)) small { " of " (total(run)) } }))
            (figure("Rate", html! { @if per_second < 10.0 { (format!("{per_second:.1}")) } @else { (format::count(per_second as u64)) } small { " a second" } }))
            (figure("Duration", format::span(elapsed)))
            @if running { (figure("Time left", time_left(run, done, per_second))) }
            (figure("Concurrency", concurrency.map_or("No limit".into(), |limit| format::count(limit.into()))))
            (figure("Failures tolerated", tolerance(run)))
        }
        section #progress .card { .pad.stack { (progress(&run.items)) } }
        @if !failed.is_empty() {
            @let all = html! { a href=(here.carry(here.path, &["arn"]).with("status", failed[0].summary.status.as_str()).href()) { "Show all" } };
            div #failed { (parts::card("Failed children", all, failures(failed))) }
        }
        h2 #children { "All children" }
        (listing::filtered(viewer, &here, children, false))
    };
    Page::new(Section::Executions, &run.state, body).live(running)
}

/// The milliseconds for which the run with this ARN waited to be redriven.
fn stood_still(run: &str, history: &[Event]) -> i64 {
    let (mut frame, mut stopped, mut millis) = (None, None, 0);
    for event in history {
        match &event.detail {
            Detail::MapRun(MapRunStep::Started { arn } | MapRunStep::Redriven { arn, .. })
                if arn == run =>
            {
                millis += stopped.take().map_or(0, |since| event.at.0 - since);
                frame = Some(event.frame);
            }
            Detail::MapRun(_) if frame != Some(event.frame) => {}
            Detail::MapRun(_) | Detail::ExecutionEnded(_) if frame.is_some() => {
                stopped.get_or_insert(event.at.0);
            }
            _ => {}
        }
    }
    millis
}

fn failures(failed: &[ExecutionDetail]) -> Markup {
    const CAUSE_CHARS: usize = 160;
    let rows = html! {
        @for ExecutionDetail { summary, failure, .. } in failed {
            @let Failure { error, cause } = failure.clone().unwrap_or_default();
            @let cause = cause.unwrap_or_default();
            tr {
                td { a href=(link::execution(&summary.arn)) { (summary.name) } }
                td.long.toned.bad { (error.unwrap_or_else(|| format::words(summary.status.as_str()))) }
                td.long.mono { (cause.chars().take(CAUSE_CHARS).collect::<String>()) @if cause.chars().nth(CAUSE_CHARS).is_some() { "…" } }
            }
        }
    };
    parts::table("Failed children", html! { th { "Name" } th { "Error" } th { "Cause" } }, rows)
}

/// Items are read as they are needed, so the total is open until the source ends.
fn total(run: &MapRunDetail) -> String {
    format!("{}{}", if run.read_all { "" } else { "at least " }, format::count(run.items.total()))
}

fn time_left(run: &MapRunDetail, done: u64, per_second: f64) -> Markup {
    let millis = (run.items.total() - run.items.aborted - done) as f64 * 1000.0 / per_second;
    html! { @if done == 0 { (format::UNKNOWN) } @else { small { @if run.read_all { "about " } @else { "over " } } (format::span(millis as i64)) } }
}

fn tolerance(run: &MapRunDetail) -> String {
    let count = run.settings.tolerated_failure_count.filter(|&count| count > 0).map(format::count);
    let share = run
        .settings
        .tolerated_failure_percentage
        .filter(|&share| share > 0.0)
        .map(|share| format!("{share}%"));
    let limits: Vec<_> = count.into_iter().chain(share).collect();
    if limits.is_empty() { "None".into() } else { limits.join(" or ") }
}

/// Items by state, as a bar and in words.
pub(crate) fn progress(items: &Counts) -> Markup {
    let states = [
        ("succeeded", items.succeeded, "good"),
        ("failed", items.failed + items.timed_out, "bad"),
        ("aborted", items.aborted, "warn"),
        ("running", items.running, "busy"),
        ("waiting", items.pending + items.pending_redrive, "faint"),
    ];
    html! {
        (charts::bar(states.map(|(_, count, class)| (count, class)), items.total(), true))
        .row.legend { @for (name, count, class) in states { @if count > 0 { span.key.(class) { (format::count(count)) " " (name) } } } }
    }
}
