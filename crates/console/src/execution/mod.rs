//! An execution's page.

mod actions;
mod events;
mod inspector;
mod timeline;

use dandori_authoring::cost::{Prices, Usage};
use dandori_authoring::graph::{Outcome, Trace};
use dandori_engine::{ExecutionDetail, History, MapRunDetail, OpenTask, Status, TaskLog};
use dandori_interpreter::Event;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::events::EVENT_ROWS;
use crate::link::{self, Address};
use crate::listing::{self, Listing, last_part};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone, figure};
use crate::{format, graph, map_run};

/// Which execution, and what is selected in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub arn: String,
    pub state: Option<String>,
    /// Which of the visits to that state, counted from one.
    pub visit: Option<usize>,
    /// Whether the events are listed in place of the timeline.
    #[serde(default)]
    pub events: bool,
    /// The list starts after the event with this id.
    pub offset: Option<usize>,
    /// The event whose details are open.
    pub event: Option<u64>,
}

/// All that the page shows.
pub struct Answers {
    pub detail: ExecutionDetail,
    /// What it runs: for a Map Run's child, the Map's processor.
    pub definition: Value,
    pub history: History,
    /// The page of events that was asked for.
    pub listed: Vec<Event>,
    pub open_tasks: Vec<OpenTask>,
    pub logs: Vec<TaskLog>,
    pub map_runs: Vec<MapRunDetail>,
    pub children: Listing,
}

/// Draws the page.
pub fn page(viewer: Viewer, query: &Query, answers: &Answers) -> Page {
    let here = Address::new(link::EXECUTION, query);
    let Answers { detail, history, .. } = answers;
    let summary = &detail.summary;
    let trace = Trace::of(&history.events);
    let badges = html! {
        (listing::status_of(summary))
        @if summary.express { span.badge { "Express" } }
        @if summary.redrive_count > 0 { span.badge { "Redriven " (format::counted(summary.redrive_count.into(), "time")) } }
    };
    let view = |name, address: Address, current| html! { a href=(address.href()) data-swap aria-current=[current] { (name) } };
    let views = html! {
        (view("Timeline", here.without(&["events", "offset", "event"]), (!query.events).then_some("page")))
        (view("Events", here.with("events", true), query.events.then_some("page")))
    };
    let body = html! {
        (parts::heading(&trail(detail), &summary.name, badges, actions::buttons(viewer, detail)))
        (figures(viewer, answers))
        #notices .stack {
            (failure(&here, detail, &trace))
            @if history.more {
                (parts::banner(Tone::Warn, html! { "The graph and the timeline show the first " (format::count(history.events.len() as u64)) " events. The list has all." }))
            }
            (actions::waiting(viewer, &summary.arn, &answers.open_tasks))
        }
        #canvas .split {
            section.card { (graph::panel(&answers.definition, Some(&trace.marks()), Some(&here))) }
            (inspector::panel(viewer, &here, query, answers, &trace))
        }
        (family(viewer, answers))
        nav #views .tabs aria-label="History" { (views) }
        section #history .card {
            @if query.events { (events::list(&here, query, answers)) } @else { (timeline::table(viewer, &here, summary, &trace)) }
        }
    };
    Page::new(Section::Executions, &summary.name, body)
        .live(matches!(summary.status, Status::Running | Status::PendingRedrive))
        .watched(summary.status != Status::Succeeded)
}

/// The ARN of the machine, without the label that a Map Run's child has.
fn machine_arn(detail: &ExecutionDetail) -> &str {
    detail.summary.machine_arn.split('/').next().unwrap_or_default()
}

fn trail(detail: &ExecutionDetail) -> Vec<(&str, String)> {
    let (summary, machine) = (&detail.summary, machine_arn(detail));
    let mut trail = vec![
        ("Workflows", link::WORKFLOWS.to_owned()),
        (last_part(machine), link::workflow(machine)),
    ];
    trail.extend(
        detail.processor_of.as_deref().zip(summary.map_run_arn.as_deref().map(link::map_run)),
    );
    trail
}

fn figures(viewer: Viewer, answers: &Answers) -> Markup {
    let summary = &answers.detail.summary;
    let started = summary.started.to_datetime();
    html! {
        dl #figures .figures {
            (figure("Started", format::ago(started, viewer.now)))
            (figure("Duration", format::span(viewer.elapsed(summary.started, summary.stopped))))
            (figure("Events", format::count(answers.detail.event_count)))
            @if let Some(cost) = cost(answers) {
                @let alone = answers.map_runs.is_empty() && answers.children.items.is_empty();
                (figure(if alone { "Cost on AWS" } else { "Cost on AWS, less children" }, html! { (format::dollars(cost)) " " small { (format::dollars(cost * 1e6)) " a million" } }))
            }
            @for (name, arn) in [("Version", &summary.version_arn), ("Alias", &summary.alias_arn)] {
                @if let Some(arn) = arn { (figure(name, html! { a href=(link::workflow(arn)) { (last_part(arn)) } })) }
            }
            @if let Some(parent) = &summary.parent_arn { (figure("Started by", html! { a href=(link::execution(parent)) { "Parent execution" } })) }
        }
    }
}

/// In dollars at list prices, as the type of workflow that it is. Part of a history would give too little.
fn cost(Answers { history, map_runs, .. }: &Answers) -> Option<f64> {
    let usage =
        (!history.more).then(|| Usage::of_events(&history.events).with_map_runs(map_runs))?;
    let quote = Prices::default().quote(&usage);
    Some(if history.summary.express { quote.express } else { quote.standard })
}

/// Why the execution did not succeed, and the way to the innermost state that failed.
fn failure(here: &Address, detail: &ExecutionDetail, trace: &Trace) -> Markup {
    let Some(failure) = &detail.failure else { return html! {} };
    let culprit = trace.visits.iter().rfind(|visit| visit.outcome == Outcome::Failed);
    let content = html! {
        p {
            strong { (failure.error.clone().unwrap_or_else(|| format::words(detail.summary.status.as_str()))) }
            @if let Some(visit) = culprit {
                " in " a href=(here.without(&["visit"]).with("state", visit.state).href()) data-swap { (visit.state) }
            }
        }
        @if let Some(cause) = &failure.cause { pre tabindex="0" { (cause) } }
    };
    parts::banner(listing::tone(detail.summary.status), content)
}

/// The Map Runs and the executions that this one started.
fn family(viewer: Viewer, answers: &Answers) -> Markup {
    let all =
        link::to(link::EXECUTIONS, &serde_json::json!({ "parent": answers.detail.summary.arn }));
    html! {
        #family .stack {
            @for run in answers.map_runs.iter().take(inspector::MAX_LISTED) {
                @let title = html! { "Map Run " a href=(link::map_run(&run.arn)) { (run.state) } };
                (parts::card(title, listing::status(run.status), html! { .pad.stack { (map_run::progress(&run.items)) } }))
            }
            @if !answers.children.items.is_empty() {
                (parts::card("Child executions", html! { a href=(all) { "Show all" } }, listing::table(viewer, &answers.children.items, true)))
            }
        }
    }
}

fn tone(outcome: Outcome) -> Tone {
    match outcome {
        Outcome::Succeeded => Tone::Good,
        Outcome::Aborted => Tone::Quiet,
        Outcome::Caught => Tone::Warn,
        Outcome::Failed => Tone::Bad,
        Outcome::Running => Tone::Busy,
    }
}
