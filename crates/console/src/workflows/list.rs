//! All workflows, with how their latest runs went.

use dandori_engine::ExecutionSummary;
use dandori_engine::registry::Machine;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::{Page, Section, Viewer};
use crate::{format, listing, parts};

/// How many workflows a page shows.
pub const PAGE_ROWS: usize = 50;
/// How many runs of each.
pub const RECENT_RUNS: usize = 20;

/// Which workflows to list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQuery {
    /// Part of their names, in any case.
    pub search: Option<String>,
    pub offset: Option<usize>,
}

/// A page of the `matched` machines, each with its latest executions, newest first.
pub fn list(
    viewer: Viewer,
    query: &ListQuery,
    machines: &[(Machine, Vec<ExecutionSummary>)],
    matched: usize,
) -> Page {
    let here = Address::new(link::WORKFLOWS, query);
    let create = html! { @if viewer.is_admin { a.button.primary href=(link::EDITOR) { (Glyph::Plus) "New workflow" } } };
    let head = html! { th { "Name" } th { "Type" } th { "Recent runs" } th { "Last run" } th.number { "Started" } th.number { "Duration" } };
    let rows = html! {
        @for (machine, runs) in machines {
            tr {
                td.long { a href=(link::workflow(&machine.arn)) { (machine.name) } @if machine.deleting { " " span.badge.warn { "Deleting" } } }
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
    let body = html! {
        (parts::heading(&[], "Workflows", html! {}, create))
        @if matched > 0 || query.search.is_some() {
            form #filters .filters action=(here.path) data-instant { (here.search("Search", "search", "Part of a name")) }
        }
        section #listing .card {
            @if matched > 0 {
                (parts::table("Workflows", head, rows))
                @if matched > machines.len() {
                    @let more = here.offset().saturating_add(machines.len()) < matched;
                    (parts::pager(format::counted(matched as u64, "workflow"), here.neighbours(PAGE_ROWS, more)))
                }
            } @else if query.search.is_some() {
                (parts::empty("No workflow matches", html! { a.button href=(link::WORKFLOWS) { "Clear the search" } }))
            } @else {
                (parts::empty("No workflows yet", html! {
                    p { "Write one here with New workflow, send one with any AWS client, or deploy a file:" }
                    pre.code { "dandori deploy workflow.asl.yaml" }
                }))
            }
        }
    };
    Page::new(Section::Workflows, "Workflows", body).live(true)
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
