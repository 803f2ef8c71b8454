//! The history, event by event.

use std::collections::HashMap;

use dandori_authoring::graph::Trace;
use dandori_interpreter::{Detail, Event};
use maud::{Markup, html};

use super::{Answers, Query, items};
use crate::link::Address;
use crate::{code, format, parts};

/// How many events a page lists.
pub const EVENT_ROWS: usize = 100;

pub(super) fn list(here: &Address, query: &Query, answers: &Answers, trace: &Trace) -> Markup {
    // Most events name no state: theirs is the one that their branch entered last.
    let mut states = HashMap::new();
    let earlier = answers.history.events.iter().take(here.offset());
    states.extend(earlier.filter_map(|event| Some((event.frame, entered(event)?))));

    let head = html! { th.number { "Id" } th { "Event" } th { "State" } th.number { "After" } th.number { "Time, UTC" } };
    let rows = html! {
        @for event in &answers.listed {
            @let open = query.event == Some(event.id);
            @let toggled = if open { here.without(&["event"]) } else { here.with("event", event.id) };
            @let state = match (&event.detail, event.state_name()) {
                (Detail::ExecutionEnded(_) | Detail::ExecutionRedriven { .. }, _) => "",
                (Detail::StateEntered { .. }, Some(name)) => *states.entry(event.frame).insert_entry(name).get(),
                (_, Some(name)) => name,
                (_, None) => states.get(&event.frame).copied().unwrap_or_default(),
            };
            tr {
                td.number.narrow.soft { (event.id) }
                td {
                    a href=(toggled.href()) data-swap aria-expanded=(open) { (event.type_name()) }
                    @if let Detail::ExecutionRedriven { revised: Some(_), .. } = event.detail { " " span.badge { "Under a new definition" } }
                    @if let Some(error) = event.failure().and_then(|failure| failure.error.as_ref()) { " " span.toned.bad.long { (error) } }
                    @if open { (code::json(&event.to_aws(true))) }
                }
                td.long { (state) @if let Some(path) = items::path(trace, Some(event.frame)) { " " span.soft { "item " (path) } } }
                td.number { (format::span(event.at.0 - answers.detail.summary.started.0)) }
                td.number.soft { (event.at.to_datetime().format("%H:%M:%S%.3f")) }
            }
        }
    };
    let total = answers.detail.event_count;
    let more = answers.listed.last().is_some_and(|last| last.id < total);
    let last_page =
        here.with("offset", total.saturating_sub(1) / EVENT_ROWS as u64 * EVENT_ROWS as u64);
    let summary = html! { (format::counted(total, "event")) @if more { " · " a href=(last_page.href()) data-swap { "Go to the last" } } };
    html! {
        .events { (parts::table("Events", head, rows)) }
        (parts::pager(summary, here.neighbours(EVENT_ROWS, more)))
    }
}

fn entered(event: &Event) -> Option<&str> {
    event.state_name().filter(|_| matches!(event.detail, Detail::StateEntered { .. }))
}
