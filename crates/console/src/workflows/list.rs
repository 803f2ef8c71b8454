//! The front page: what needs attention, and all workflows with how their latest runs went.

use dandori_engine::ExecutionSummary;
use dandori_engine::registry::Machine;
use maud::{Markup, html};
use serde_json::json;

use super::Attention;
use super::query::{ListQuery, Period};
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::{Page, Section, Viewer};
use crate::parts::Tone;
use crate::{controls, format, listing, parts};

/// How many workflows a page shows.
pub const PAGE_ROWS: usize = 50;
/// How many runs of each.
pub const RECENT_RUNS: usize = 20;

/// A workflow's row.
pub struct Row {
    pub machine: Machine,
    /// How many of its executions failed in the period.
    pub failed: u64,
    /// Its latest executions, newest first.
    pub runs: Vec<ExecutionSummary>,
}

/// The front page, with some `rows` of the `matched` machines. Only the first page has the cards.
pub fn list(
    viewer: Viewer,
    query: &ListQuery,
    attention: &Attention,
    rows: &[Row],
    matched: usize,
) -> Page {
    let here = Address::new(link::WORKFLOWS, query);
    let periods =
        controls::choices([("1h", "Last hour"), ("", "Last 24 hours"), ("7d", "Last 7 days")]);
    let actions = html! {
        form action=(here.path) data-instant {
            (here.without(&["period", "offset"]).hidden())
            select name="period" aria-label="Count the failures of" { (here.options("period", periods)) }
            noscript { button { "Show" } }
        }
        @if viewer.is_admin { a.button.primary href=(link::EDITOR) { (Glyph::Plus) "New workflow" } }
    };
    let is_filtered = query.search.is_some() || query.failing;
    let unfiltered = here.without(&["search", "failing", "offset"]);
    let body = html! {
        (parts::heading(&[], "Workflows", attention.verdict(&viewer, query.period()), actions))
        #attention .stack { @if here.offset() == 0 { (attention.cards(&viewer, &here, query)) } }
        @if matched > 0 || is_filtered {
            form #filters .filters action=(here.path) data-instant {
                (unfiltered.hidden())
                (here.search("Search", "search", "Part of a name"))
                (here.tick("Only with failures", "failing"))
                noscript { button { "Filter" } }
            }
        }
        section #listing .card {
            @if !rows.is_empty() {
                (table(&viewer, query.period(), rows))
                @if matched > rows.len() { (pager(&here, rows.len(), matched)) }
            } @else if matched > 0 {
                (parts::empty("There are not that many workflows", html! { a.button href=(here.without(&["offset"]).href()) { "Go to the first page" } }))
            } @else if is_filtered {
                (parts::empty("No workflow matches", html! { a.button href=(unfiltered.href()) { "Clear the search" } }))
            } @else {
                (parts::empty("No workflows yet", html! {
                    @if viewer.is_admin {
                        p { "Write one here with New workflow, send one with any AWS client, or deploy a file:" }
                        pre.code { "dandori deploy workflow.asl.yaml" }
                    } @else {
                        p { "They will be listed here once an administrator has deployed them." }
                    }
                }))
            }
        }
    };
    Page::new(Section::Workflows, "Workflows", body).live(true)
}

fn table(viewer: &Viewer, period: Period, rows: &[Row]) -> Markup {
    let head = html! { th { "Name" } th { "Failures" } th { "Type" } th { "Recent runs" } th { "Last run" } th.number { "Started" } th.number { "Duration" } };
    let rows = html! {
        @for Row { machine, failed, runs } in rows {
            tr {
                td.long { a href=(link::workflow(&machine.arn)) { (machine.name) } @if machine.deleting { " " span.badge.warn { "Deleting" } } }
                td { @if *failed > 0 {
                    a href=(link::to(link::FAILURES, &json!({"machine": machine.name, "ended_since": period}))) {
                        (parts::badge(Tone::Bad, html! { (format::count(*failed)) " failed" }))
                    }
                } }
                td.soft { (super::kind(machine.express)) }
                td { (outcomes(runs)) }
                @if let Some(last) = runs.first() {
                    td { a href=(link::execution(&last.arn)) { (listing::status(last.status)) } }
                    td.number.soft { (format::ago(last.started.to_datetime(), viewer.now)) }
                    td.number { (format::span(viewer.elapsed(last.started, last.stopped))) }
                } @else { td.soft colspan="3" { "Never run" } }
            }
        }
    };
    parts::table("Workflows", head, rows)
}

fn pager(here: &Address, shown: usize, matched: usize) -> Markup {
    let (first, last) = (here.offset() + 1, here.offset() + shown);
    let range = html! {
        (format::count(first as u64)) " to " (format::count(last as u64)) " of " (format::counted(matched as u64, "workflow"))
    };
    parts::pager(range, here.neighbours(PAGE_ROWS, last < matched))
}

/// A bar for each run, oldest on the left: the colour is its status and the height its duration.
fn outcomes(runs: &[ExecutionSummary]) -> Markup {
    let duration =
        |run: &ExecutionSummary| run.stopped.map(|stopped| (stopped.0 - run.started.0).max(1));
    let longest = runs.iter().filter_map(duration).max().unwrap_or(1);
    let succeeded =
        runs.iter().filter(|run| run.status == dandori_engine::Status::Succeeded).count();
    html! {
        svg.outcomes width=(RECENT_RUNS * 8) height="20" role="img" aria-label={ (succeeded) " of the last " (runs.len()) " succeeded" } {
            @for (place, run) in runs.iter().rev().enumerate() {
                @let height = 6 + 14 * duration(run).unwrap_or(longest) / longest;
                rect.(listing::tone(run.status).class()) x=(place * 8) y=(20 - height) width="6" height=(height) rx="1.5" {
                    title { (run.name) ": " (format::words(run.status.as_str())) }
                }
            }
        }
    }
}
