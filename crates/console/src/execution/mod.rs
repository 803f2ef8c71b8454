//! An execution's page.

mod actions;
mod events;
mod focus;
mod inspector;
mod items;
mod timeline;
mod waiting;

use dandori_authoring::cost::{Prices, Usage};
use dandori_authoring::graph::{Outcome, Trace};
use dandori_engine::access::AuditEntry;
use dandori_engine::{ExecutionDetail, History, MapRunDetail, OpenTask, Status, TaskLog};
use dandori_interpreter::{Event, FrameId};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::events::EVENT_ROWS;
pub use self::focus::Focus;
use crate::link::{self, Address};
use crate::listing::{self, Listing, last_part};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone, figure};
use crate::{code, format, graph, map_run};

/// The most Map Runs that the page lists.
const MAX_MAP_RUNS: usize = 20;

/// Which execution, and what is selected in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub arn: String,
    pub state: Option<String>,
    /// Which of the visits to that state, counted from one.
    pub visit: Option<usize>,
    /// Without that, the iteration of an inline Map whose visit is wanted.
    pub iteration: Option<FrameId>,
    /// Which of the visit's attempts, counted from one. By default the last.
    pub attempt: Option<usize>,
    /// An item's index, or text in its input.
    pub find: Option<String>,
    /// Whether the events are listed in place of the timeline.
    #[serde(default)]
    pub events: bool,
    /// Whether the definition is shown in place of the timeline.
    #[serde(default)]
    pub definition: bool,
    /// The list starts after the event with this id.
    pub offset: Option<usize>,
    /// The event whose details are open.
    pub event: Option<u64>,
}

/// What the engine says of the execution.
pub struct Answers {
    pub detail: ExecutionDetail,
    /// What it runs: for a Map Run's child, the Map's processor.
    pub definition: Value,
    /// The whole definition that it started under, as it was given.
    pub definition_text: String,
    /// Whether that is still its machine's.
    pub is_current: bool,
    pub history: History,
    /// The page of events that was asked for.
    pub listed: Vec<Event>,
    pub open_tasks: Vec<OpenTask>,
    pub map_runs: Vec<MapRunDetail>,
    pub children: Listing,
    /// Who started, stopped, answered or redrove it.
    pub audit: Vec<AuditEntry>,
}

/// What the parts of the page are drawn from.
struct View<'v> {
    viewer: Viewer,
    here: Address<'v>,
    answers: &'v Answers,
    trace: &'v Trace<'v>,
    focus: &'v Focus<'v>,
    log: Option<&'v TaskLog>,
}

/// Draws the page. `log` is what the attempt in `focus` printed.
pub fn page(
    viewer: Viewer,
    query: &Query,
    answers: &Answers,
    trace: &Trace,
    focus: &Focus,
    log: Option<&TaskLog>,
) -> Page {
    // Links to other states stay with the item that is in view.
    let iteration = focus.visit.and_then(|visit| visit.iteration).or(query.iteration);
    let here = Address::new(link::EXECUTION, &Query { iteration, ..query.clone() });
    let view = View { viewer, here, answers, trace, focus, log };
    let Answers { detail, history, .. } = answers;
    let summary = &detail.summary;
    let badges = html! {
        (listing::status_of(summary))
        @if summary.express { span.badge { "Express" } }
        @if summary.redrive_count > 0 { span.badge { "Redriven " (format::counted(summary.redrive_count.into(), "time")) } }
    };
    let body = html! {
        (parts::heading(&trail(detail), &summary.name, badges, actions::buttons(viewer, detail, answers.is_current)))
        (figures(&view))
        #notices .stack data-reveal=(graph::INSPECTOR) {
            (failure(&view))
            @if history.more {
                (parts::banner(Tone::Warn, html! { "The graph and the timeline show the first " (format::count(history.events.len() as u64)) " events. The list has all." }))
            }
            (waiting::notice(&view))
        }
        #canvas .split {
            section.card { (graph::panel(&answers.definition, Some(&trace.marks()), Some(&view.here))) }
            (inspector::panel(&view))
        }
        (family(&view))
        (record(&view, query))
        (waiting::dialogs(&view))
    };
    Page::new(Section::Executions, &summary.name, body)
        .live(matches!(summary.status, Status::Running | Status::PendingRedrive))
        .watched(summary.status != Status::Succeeded)
}

/// The address of the page with the timeline, or with the view that `flag` names in its place.
fn with_view<'a>(here: &Address<'a>, flag: Option<&str>) -> Address<'a> {
    let timeline = here.without(&["events", "definition", "offset", "event"]);
    flag.map_or(timeline.clone(), |flag| timeline.with(flag, true))
}

/// The timeline, the events or the definition.
fn record(view: &View, query: &Query) -> Markup {
    let View { viewer, here, answers, trace, .. } = view;
    let shown = query.events.then_some("events").or(query.definition.then_some("definition"));
    let views =
        [("Timeline", None), ("Events", Some("events")), ("Definition", Some("definition"))];
    html! {
        nav #views .tabs aria-label="History" {
            @for (name, flag) in views {
                a href=(with_view(here, flag).href()) data-swap aria-current=[(flag == shown).then_some("page")] { (name) }
            }
        }
        section #history .card {
            @if query.events { (events::list(here, query, answers, trace)) }
            @else if query.definition { (code::definition(&answers.definition_text)) }
            @else { (timeline::table(*viewer, here, &answers.detail.summary, trace)) }
        }
    }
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

/// The ARN of the machine, without the label that a Map Run's child has.
pub fn machine_arn(detail: &ExecutionDetail) -> &str {
    detail.summary.machine_arn.split('/').next().unwrap_or_default()
}

fn figures(View { viewer, here, answers, .. }: &View) -> Markup {
    let summary = &answers.detail.summary;
    let started = summary.started.to_datetime();
    html! {
        dl #figures .figures data-reveal="#views" {
            @if let Some(items) = map_run::items_of(&answers.detail) { (figure("Item", items)) }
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
            @if !answers.is_current {
                (figure("Definition", html! { a href=(with_view(here, Some("definition")).href()) data-swap { "Not the current one" } }))
            }
            @if let Some(parent) = &summary.parent_arn { (figure("Started by", html! { a href=(link::execution(parent)) { "Parent execution" } })) }
            (crate::audit::figures(*viewer, &answers.audit))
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

/// Why the execution did not succeed, where, and what stands in the way of a redrive.
fn failure(View { here, answers, trace, .. }: &View) -> Markup {
    let detail = &answers.detail;
    let Some(failure) = &detail.failure else { return html! {} };
    let content = html! {
        p {
            strong { (failure.error.clone().unwrap_or_else(|| format::words(detail.summary.status.as_str()))) }
            @if let Some(visit) = trace.stands_in().filter(|_| !answers.history.more) {
                " in " a href=(here.at_visit(visit).href()) data-swap { (visit.state) }
                @if visit.iteration.is_some() { " · " (items::subject(trace, visit)) }
            }
        }
        @if let Some(cause) = &failure.cause { pre tabindex="0" { (code::cause_text(cause)) } }
        @match (&detail.summary.map_run_arn, detail.not_redrivable) {
            (Some(run), _) => p.soft { "It runs again only with its " a href=(link::map_run(run)) { "Map Run" } "." },
            (None, Some(reason)) => p.soft { (reason) "." },
            (None, None) => {},
        }
    };
    html! { div #failure { (parts::banner(listing::tone(detail.summary.status), content)) } }
}

/// The Map Runs, those in trouble first, and the executions that this one started.
fn family(View { viewer, answers, trace, .. }: &View) -> Markup {
    let all =
        link::to(link::EXECUTIONS, &serde_json::json!({ "parent": answers.detail.summary.arn }));
    let mut runs: Vec<_> = answers.map_runs.iter().collect();
    runs.sort_by_key(|run| (run.status == Status::Succeeded, run.items.unsuccessful() == 0));
    html! {
        #family .stack {
            @for run in runs.iter().take(MAX_MAP_RUNS) {
                @let visit = trace.visits.iter().find(|visit| visit.map_run == Some(run.arn.as_str()) && visit.iteration.is_some());
                @let title = html! {
                    "Map Run " a href=(link::map_run(&run.arn)) { (run.state) }
                    @if let Some(visit) = visit { " · " (items::subject(trace, visit)) }
                };
                (parts::card(title, listing::status(run.status), html! { .pad.stack { (map_run::progress(&run.items)) } }))
            }
            @if runs.len() > MAX_MAP_RUNS {
                p.soft { "These are " (MAX_MAP_RUNS) " of " (format::count(runs.len() as u64)) " Map Runs, those in trouble first. Each visit to a Map state leads to its own." }
            }
            @if !answers.children.items.is_empty() {
                @let title = if answers.children.next.is_some() { "Latest child executions" } else { "Child executions" };
                (parts::card(title, html! { a href=(all) { "Show all" } }, listing::table(*viewer, &answers.children.items, true)))
            }
        }
    }
}

fn outcome_badge(outcome: Outcome) -> Markup {
    parts::badge(tone(outcome), format::words(outcome.as_str()))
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
