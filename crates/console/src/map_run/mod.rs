//! A Map Run: how far it is, how fast it goes, and what failed.

mod children;
mod pace;

use dandori_authoring::graph::Trace;
use dandori_engine::{Counts, ExecutionDetail, ExecutionSummary, MapRunDetail, Status};
use dandori_interpreter::Event;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

pub(crate) use self::children::items_of;
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::listing::{self, Filter, Listing};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, figure};
use crate::{charts, code, format, recovery};

/// The most children that a run has at once.
pub const MAX_CONCURRENCY: u32 = 10_000;

/// Which run, and which of its children.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub arn: String,
    #[serde(flatten)]
    pub filter: Filter,
}

/// All that the page shows.
pub struct Answers {
    pub run: MapRunDetail,
    pub parent: ExecutionDetail,
    /// The parent's, which matters only if the run has been redriven or did not succeed.
    pub history: Vec<Event>,
    /// Some of the children that failed or timed out.
    pub failed: Vec<ExecutionDetail>,
    /// The latest children to have succeeded, while it runs.
    pub recent: Vec<ExecutionSummary>,
    /// The page of children that was asked for, and each of them in full.
    pub listing: Listing,
    pub listed: Vec<ExecutionDetail>,
}

/// The run's page.
pub fn page(viewer: Viewer, query: &Query, answers: &Answers) -> Page {
    let here = Address::new(link::MAP_RUN, query);
    let run = &answers.run;
    let running = run.status == Status::Running;
    let trail = [
        ("Executions", link::EXECUTIONS.to_owned()),
        (listing::last_part(&run.execution_arn), link::execution(&run.execution_arn)),
    ];
    let actions = html! {
        @if running && viewer.can_write {
            form.row method="post" action=(link::MAP_RUN) {
                input type="hidden" name="arn" value=(run.arn);
                label.tick { "Concurrency" input type="number" name="concurrency" min="0" max=(MAX_CONCURRENCY) required value=(concurrency(run).unwrap_or(0)) title="0 is no limit"; }
                button { "Apply" }
            }
        }
    };
    let body = html! {
        (parts::heading(&trail, &run.state, html! { (listing::status(run.status)) span.badge { "Map Run" } }, actions))
        @if !running && run.status != Status::Succeeded && !run.can_redrive_failures { (ending(viewer, answers)) }
        (recovery::tolerated_failures(viewer, run))
        (figures(viewer, answers))
        section #progress .card { .pad.stack { (progress(&run.items)) } }
        @if !answers.failed.is_empty() { (children::failed(viewer, &here, run, &answers.failed)) }
        h2 #children { "Children" }
        (listing::around(viewer, &here, &answers.listing, children::table(viewer, "Children", &answers.listed)))
    };
    let may_repeat = query.filter.search.is_none();
    Page::new(Section::Executions, &run.state, body)
        .live(may_repeat && running)
        .watched(may_repeat && run.items.succeeded < run.items.total())
}

/// Why the run did not succeed, and how it can go on.
fn ending(viewer: Viewer, Answers { run, parent, history, .. }: &Answers) -> Markup {
    let trace = Trace::of(history);
    let visit = trace.visits.iter().rfind(|visit| visit.map_run == Some(run.arn.as_str()));
    let failure = visit.and_then(|visit| visit.failure).or(parent.failure.as_ref());
    let error = failure.and_then(|failure| failure.error.clone());
    let execution = html! { a href=(link::execution(&run.execution_arn)) { "its execution" } };
    let content = html! {
        p { strong { (error.unwrap_or_else(|| format::words(run.status.as_str()))) } }
        @if let Some(cause) = failure.and_then(|failure| failure.cause.as_ref()) { pre tabindex="0" { (code::cause_text(cause)) } }
        @if visit.is_none_or(|visit| visit.output.is_some()) {
            p.soft { "A retry or a catcher took " (execution) " past this run, so a redrive would not come back to it." }
        } @else if let Some(reason) = parent.not_redrivable {
            p.soft { "It can go on only with " (execution) ". " (reason) "." }
        } @else {
            form.heading.level.flush method="post" action=(link::REDRIVE) {
                p.soft { "A redrive of " (execution) " runs the items that did not succeed." }
                @if viewer.can_write {
                    input type="hidden" name="arn" value=(run.execution_arn);
                    input type="hidden" name="map_run" value=(run.arn);
                    button.primary { (Glyph::Again) "Redrive" }
                }
            }
        }
    };
    html! { div #failure { (parts::banner(listing::tone(run.status), content)) } }
}

fn figures(viewer: Viewer, Answers { run, history, recent, .. }: &Answers) -> Markup {
    let elapsed = viewer.elapsed(run.started, run.stopped) - pace::stood_still(&run.arn, history);
    let done = pace::done(run);
    let average = done as f64 * 1000.0 / elapsed.max(1) as f64;
    let per_second = pace::present_rate(run, recent).unwrap_or(average);
    html! {
        dl #figures .figures {
            (figure("Items done", html! { (format::count(done)) small { " of " (total(run)) } }))
            (figure("Rate", html! { @if per_second < 10.0 { (format!("{per_second:.1}")) } @else { (format::count(per_second as u64)) } small { " a second" } }))
            (figure("Duration", format::span(elapsed)))
            @if run.status == Status::Running { (figure("Time left", time_left(run, done, per_second))) }
            (figure("Concurrency", concurrency(run).map_or("No limit".into(), |limit| format::count(limit.into()))))
            (figure("Failures tolerated", tolerance(run)))
        }
    }
}

fn concurrency(run: &MapRunDetail) -> Option<u32> {
    run.settings.max_concurrency.filter(|limit| (1..=MAX_CONCURRENCY).contains(limit))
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
