//! Where the time went: a row for each state, with all its visits on one lane.

use std::collections::{BTreeSet, HashMap};

use dandori_authoring::graph::{Trace, Visit};
use dandori_engine::ExecutionSummary;
use maud::{Markup, html};

use super::tone;
use crate::link::Address;
use crate::page::Viewer;
use crate::{charts, format, graph, parts};

/// Times are rounded to this many steps, so that thousands of visits make few shapes.
const STEPS: u64 = 500;
const MAX_ROWS: usize = 500;

pub(super) fn table(
    viewer: Viewer,
    here: &Address,
    summary: &ExecutionSummary,
    trace: &Trace,
) -> Markup {
    let whole = viewer.elapsed(summary.started, summary.stopped).max(1);
    let mut order = Vec::new();
    let mut states: HashMap<&str, Vec<&Visit>> = HashMap::new();
    for visit in &trace.visits {
        states
            .entry(visit.state)
            .or_insert_with(|| {
                order.push(visit);
                Vec::new()
            })
            .push(visit);
    }
    if order.is_empty() {
        return parts::empty("No state has been entered", html! {});
    }
    let step = |millis: i64| millis.unsigned_abs() * STEPS / whole.unsigned_abs();
    let stretch = |start, end, class| {
        (
            step(viewer.elapsed(summary.started, Some(start))),
            step(viewer.elapsed(start, end)),
            class,
        )
    };
    let head = html! { th { "State" } th.number { "Visits" } th.number { "Time" } th.span { "0 to " (format::span(whole)) } };
    let rows = html! {
        @for first in order.iter().take(MAX_ROWS) {
            @let visits = &states[first.state];
            // In a visit with retries, the pauses between attempts stay pale.
            @let wholes = visits.iter().map(|visit| stretch(visit.entered, visit.left, if visit.tries.len() > 1 { "faint" } else { tone(visit.outcome).class() }));
            @let attempts = visits.iter().filter(|visit| visit.tries.len() > 1).flat_map(|visit| visit.tries.iter().map(|attempt| {
                stretch(attempt.scheduled, attempt.ended, tone(attempt.outcome).class())
            }));
            tr aria-current=[(here.get("state") == Some(first.state)).then_some("true")] {
                td.long { ("\u{2003}".repeat(first.depth)) a href=(here.selecting(first.state).href()) data-swap { (first.state) } }
                td.number { (format::count(visits.len() as u64)) }
                td.number { (format::span(visits.iter().map(|visit| viewer.elapsed(visit.entered, visit.left)).sum())) }
                td { (charts::lane(wholes.collect::<BTreeSet<_>>().into_iter().chain(attempts.collect::<BTreeSet<_>>()), STEPS)) }
            }
        }
    };
    html! {
        .timeline data-reveal=(graph::INSPECTOR) { (parts::table("Timeline", head, rows)) }
        @if order.len() > MAX_ROWS { footer { "The first " (MAX_ROWS) " states." } }
    }
}
