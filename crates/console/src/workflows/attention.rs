//! The top of the front page, which answers "is anything wrong?" and leads to where one can act.

use std::sync::Arc;

use dandori_catalog::questions::check::{CheckAnswer, Finding, Rule};
use dandori_engine::{Callbacks, ExecutionSummary, FailureGroup, MapRunDetail, Status, Underway};
use dandori_interpreter::Timestamp;
use maud::{Markup, html};
use serde_json::json;

use super::query::{ListQuery, Period};
use crate::link::{self, Address};
use crate::page::Viewer;
use crate::parts::{self, Tone};
use crate::{charts, format, listing};

/// A notification that has waited this long is not just being folded into a summary.
const STUCK_MS: i64 = 5 * 60_000;

/// All that may need someone's attention.
pub struct Attention {
    /// Those of the query's period, largest first.
    pub failures: Vec<FailureGroup>,
    pub underway: Underway,
    pub catalog: CatalogHealth,
    /// The receivers for which notifications wait, and since when.
    pub receivers: Vec<(String, Timestamp)>,
}

/// What is known of the catalog's check.
#[derive(Clone, Default)]
pub enum CatalogHealth {
    /// It has not answered yet.
    #[default]
    Checking,
    Empty,
    Checked(Arc<CheckAnswer>),
    Unreadable(String),
}

impl CatalogHealth {
    /// The stale sources, the first of the other open problems, and how many of those there are.
    fn problems(&self) -> (Vec<&Finding>, Vec<&Finding>, usize) {
        let Self::Checked(answer) = self else { return Default::default() };
        let open = answer.findings.iter().filter(|finding| finding.is_open_problem());
        let (stale, others): (Vec<_>, _) = open.partition(|finding| finding.rule == Rule::Stale);
        let count = answer.problems.saturating_sub(stale.len());
        (stale, others, count)
    }
}

impl Attention {
    fn failed(&self) -> u64 {
        self.failures.iter().map(|group| group.count).sum()
    }

    fn stuck_receivers(&self, viewer: &Viewer) -> impl Iterator<Item = &(String, Timestamp)> {
        let earliest = viewer.now.timestamp_millis() - STUCK_MS;
        self.receivers.iter().filter(move |(_, since)| since.0 < earliest)
    }

    /// The answer in a few words. It is green only when everything is known to be well.
    pub(super) fn verdict(&self, viewer: &Viewer, period: Period) -> Markup {
        let (stale, _, problems) = self.catalog.problems();
        let troubles = [
            (Tone::Bad, self.failed() as usize, "failed execution"),
            (Tone::Bad, self.underway.set_aside.len(), "damaged execution"),
            (Tone::Warn, problems, "data problem"),
            (Tone::Warn, stale.len(), "stale source"),
            (Tone::Warn, self.stuck_receivers(viewer).count(), "stuck alert"),
        ];
        html! {
            @for (tone, count, noun) in troubles.iter().filter(|(_, count, _)| *count > 0) {
                (parts::badge(*tone, format::counted(*count as u64, noun)))
            }
            @match self.catalog {
                CatalogHealth::Checking => { (parts::badge(Tone::Busy, "Checking the catalog")) }
                CatalogHealth::Unreadable(_) => { (parts::badge(Tone::Bad, "Catalog unreadable")) }
                _ => {
                    @if troubles.iter().all(|(_, count, _)| *count == 0) {
                        (parts::badge(Tone::Good, html! { "Nothing wrong in " (period.words()) }))
                    }
                }
            }
        }
    }

    /// A card for each kind of which there is something.
    pub(super) fn cards(&self, viewer: &Viewer, here: &Address, query: &ListQuery) -> Markup {
        let (rows, underway) = (query.card_rows(), &self.underway);
        let (stale, problems, problem_count) = self.catalog.problems();
        let more = (!query.more).then(|| here.with("more", true).href());
        let cards = html! {
            @if !underway.callbacks.is_empty() { (waiting(viewer, underway, more.as_deref())) }
            @if !underway.map_runs.is_empty() { (map_runs(viewer, underway, more.as_deref())) }
            @if problem_count > 0 { (data_problems(&problems[..problems.len().min(rows)], problem_count)) }
            @if !stale.is_empty() { (stale_sources(&stale)) }
        };
        html! {
            (self.banners(viewer, rows))
            @if !self.failures.is_empty() { (failures(viewer, &self.failures, query.period(), rows)) }
            @if !cards.0.is_empty() { #cards .cards { (cards) } }
        }
    }

    fn banners(&self, viewer: &Viewer, rows: usize) -> Markup {
        let set_aside = &self.underway.set_aside;
        html! {
            @if !set_aside.is_empty() {
                (parts::banner(Tone::Bad, html! { p {
                    "What is stored of these executions cannot be read, so they do not run:"
                    @for execution in set_aside.iter().take(rows) { " " (execution_link(execution)) }
                    @if set_aside.len() > rows { " and more" }
                } }))
            }
            @if let CatalogHealth::Unreadable(cause) = &self.catalog {
                (parts::banner(Tone::Bad, html! { "The catalog cannot be checked: " (cause) }))
            }
            @for (name, since) in self.stuck_receivers(viewer) {
                (parts::banner(Tone::Warn, html! {
                    "A notification for " code { (name) } " from " (format::ago(since.to_datetime(), viewer.now))
                    " has not been delivered. The server's log says why."
                }))
            }
        }
    }
}

fn execution_link(execution: &ExecutionSummary) -> Markup {
    html! { a href=(link::execution(&execution.arn)) { (execution.name) } }
}

/// A card with a table, which says if it is cut short. `more` leads to the rest.
fn card(
    title: &str,
    (head, rows): (Markup, Markup),
    cut: Option<String>,
    more: Option<&str>,
) -> Markup {
    let more = html! { @if let Some(href) = more { a href=(href) { "Show all" } } };
    let body =
        html! { (parts::table(title, head, rows)) @if let Some(cut) = cut { footer { (cut) } } };
    parts::card(title, more, body)
}

fn cut_short(shown: usize, all: usize, which: &str, noun: &str) -> Option<String> {
    (shown < all).then(|| format!("The {shown} {which} of {}", format::counted(all as u64, noun)))
}

fn failures(viewer: &Viewer, groups: &[FailureGroup], period: Period, most: usize) -> Markup {
    let head = html! { th { "Workflow" } th { "Error" } th.number { "Count" } th { "State" } th.number { "Latest" } };
    let rows = html! {
        @for FailureGroup { machine, state, error, status, count, last } in groups.iter().take(most) {
            @let group = json!({"machine": machine, "state": state, "error": error, "status": status.as_str(), "ended_since": period});
            tr {
                td.long { a href=(link::to(link::FAILURES, &json!({"machine": machine, "ended_since": period}))) { (machine) } }
                td.long { a href=(link::to(link::EXECUTIONS, &group)) { (error) } @if *status != Status::Failed { " " (listing::status(*status)) } }
                td.number { (format::count(*count)) }
                td.long { (state) }
                td.number.soft { @if let Some(last) = last { (format::ago(last.to_datetime(), viewer.now)) } }
            }
        }
    };
    let title = format!("Failures in {}", period.words());
    let all = link::to(link::FAILURES, &json!({"ended_since": period}));
    let cut = cut_short(most, groups.len(), "largest", "group");
    html! { #failures { (card(&title, (head, rows), cut, Some(&all))) } }
}

fn waiting(viewer: &Viewer, underway: &Underway, more: Option<&str>) -> Markup {
    let head = html! { th { "Execution" } th { "Waits in" } th.number { "Started" } };
    let rows = html! {
        @for callbacks in &underway.callbacks {
            @for (execution, state) in &callbacks.oldest {
                tr {
                    td.long { (execution_link(execution)) br; small { (callbacks.machine) } }
                    td { (state) }
                    td.number.soft { (format::ago(execution.started.to_datetime(), viewer.now)) }
                }
            }
            @if is_cut(callbacks) { tr { td.soft colspan="3" { (other_callbacks(callbacks)) } } }
        }
    };
    let cut = cut_short(
        underway.callbacks.len(),
        underway.waiting_machines,
        "that wait longest",
        "workflow",
    );
    let more = more.filter(|_| cut.is_some() || underway.callbacks.iter().any(is_cut));
    html! { #waiting { (card("Waiting for an answer", (head, rows), cut, more)) } }
}

fn is_cut(callbacks: &Callbacks) -> bool {
    callbacks.count > callbacks.oldest.len() as u64
}

fn other_callbacks(Callbacks { machine, count, is_capped, oldest }: &Callbacks) -> Markup {
    let running = match oldest.first().and_then(|(execution, _)| execution.map_run_arn.as_ref()) {
        Some(run) => link::to(link::MAP_RUN, &json!({"arn": run, "status": "RUNNING"})),
        None => link::to(link::EXECUTIONS, &json!({"machine": machine, "status": "RUNNING"})),
    };
    html! { p { (format::count(*count)) @if *is_capped { " or more" } " wait in " a href=(running) { (machine) } } }
}

fn map_runs(viewer: &Viewer, underway: &Underway, more: Option<&str>) -> Markup {
    let head = html! { th { "Map Run" } th { "Items done" } th.number { "Started" } };
    let rows = html! {
        @for run in &underway.map_runs {
            tr {
                td.long { a href=(link::map_run(&run.arn)) { (run.state) } br; small { (listing::last_part(&run.machine_arn).split('/').next().unwrap_or_default()) } }
                td { (progress(run)) }
                td.number.soft { (format::ago(run.started.to_datetime(), viewer.now)) }
            }
        }
    };
    let cut = cut_short(underway.map_runs.len(), underway.running_map_runs, "oldest", "run");
    let more = more.filter(|_| cut.is_some());
    html! { #map-runs { (card("Running Map Runs", (head, rows), cut, more)) } }
}

fn progress(MapRunDetail { items, read_all, .. }: &MapRunDetail) -> Markup {
    let (failed, total) = (items.unsuccessful(), items.total());
    let parts = [(items.succeeded, "good"), (failed, "bad"), (items.running, "busy")];
    html! {
        (format::count(items.succeeded + failed)) " of " @if !read_all { "at least " } (format::count(total))
        @if failed > 0 { ", " span.bad.toned { (format::count(failed)) " failed" } }
        @if *read_all { (charts::bar(parts, total, false)) }
    }
}

fn data_problems(findings: &[&Finding], count: usize) -> Markup {
    let head = html! { th { "Dataset" } th { "Problem" } };
    let rows = html! {
        @for Finding { source, dataset, prefix, evidence, .. } in findings {
            tr {
                td { a href=(link::to(link::CHECKS, &json!({"source": source, "datasets": dataset}))) { (dataset.as_ref().unwrap_or(source)) } }
                td.long { @if !prefix.is_empty() { code { (prefix) } br; } (evidence.message) }
            }
        }
    };
    let cut = cut_short(findings.len(), count, "first", "problem");
    html! { #data-problems { (card("Problems in the data", (head, rows), cut, Some(link::CHECKS))) } }
}

fn stale_sources(findings: &[&Finding]) -> Markup {
    let head = html! { th { "Source" } th { "Problem" } };
    let rows = html! {
        @for Finding { source, evidence, .. } in findings {
            tr { td { a href=(link::SOURCES) { (source) } } td.long { (evidence.message) } }
        }
    };
    html! { #stale { (card("Stale sources", (head, rows), None, None)) } }
}
