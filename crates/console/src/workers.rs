//! Functions, and the workers that have joined for them.

use dandori_engine::{FunctionLoad, FunctionStatus};
use maud::{Markup, html};

use crate::page::{Page, Section, Viewer};
use crate::parts::Tone;
use crate::{format, parts};

/// A card for each function that has workers or needs them, and a list of the rest.
pub fn list(viewer: Viewer, functions: &[FunctionLoad]) -> Page {
    let (with_workers, others): (Vec<_>, Vec<_>) = (functions.iter())
        .partition(|load| load.function.server_slots == 0 || !load.function.workers.is_empty());
    let body = html! {
        (parts::heading(&[], "Workers", html! {}, html! {}))
        @if with_workers.is_empty() {
            section.card { (parts::empty("No worker has joined", html! {
                p { "A worker runs a function's calls on another machine. Start one there with:" }
                pre.code { "dandori worker --function NAME --server URL" }
            })) }
        }
        @for load in with_workers { (card(viewer, load)) }
        @if !others.is_empty() { (on_the_server(&others)) }
    };
    Page::new(Section::Workers, "Workers", body).live(true)
}

fn card(viewer: Viewer, load: &FunctionLoad) -> Markup {
    let FunctionStatus { name, server_slots, workers } = &load.function;
    let aside = html! {
        @if *server_slots > 0 { span.soft { (format::counted(*server_slots as u64, "slot")) " on the server" } }
        @if load.waiting > 0 {
            @let tone = if load.function.slots() == 0 { Tone::Warn } else { Tone::Quiet };
            (parts::badge(tone, html! { (waiting(load)) " waiting" }))
        }
    };
    let head = html! { th { "Worker" } th.number { "Running" } th.number { "Answered" } th.number { "Joined" } };
    let rows = html! {
        @for worker in workers {
            tr {
                td.long { (worker.name) @if worker.is_leaving { " " span.badge.warn { "Leaving" } } }
                td.number { (worker.running) " of " (worker.slots) }
                td.number { (format::count(worker.answered)) }
                td.number.soft { (format::ago(worker.joined, viewer.now)) }
            }
        }
    };
    let body = match workers.is_empty() {
        false => parts::table(name, head, rows),
        true => parts::empty(
            "Its calls wait until a worker joins",
            html! { pre.code { "dandori worker --function " (name) } },
        ),
    };
    parts::card(name, aside, body)
}

fn on_the_server(functions: &[&FunctionLoad]) -> Markup {
    let title = "Functions that only the server runs";
    let head = html! { th { "Function" } th.number { "Slots" } th.number { "Waiting" } };
    let rows = html! {
        @for load in functions {
            tr { td.long { (load.function.name) } td.number { (load.function.server_slots) } td.number { (waiting(load)) } }
        }
    };
    parts::card(title, html! {}, parts::table(title, head, rows))
}

fn waiting(load: &FunctionLoad) -> String {
    let more = if load.waiting >= FunctionLoad::MOST_WAITING { " or more" } else { "" };
    format!("{}{more}", format::count(load.waiting as u64))
}
