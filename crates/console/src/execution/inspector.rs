//! The panel beside the graph: one visit to the selected state, or else the execution's input and output.

use dandori_asl::Failure;
use dandori_authoring::graph::{Outcome, Try, Visit};
use maud::{Markup, html};

use super::{View, items, outcome_badge, tone, waiting};
use crate::link;
use crate::listing::last_part;
use crate::{code, format, graph, jobs, json};

/// More attempts than this go in a picker, since a list would push the error out of view.
const MAX_ATTEMPTS: usize = 5;
const MAX_VARIABLES: usize = 20;

pub(super) fn panel(view: &View) -> Markup {
    let View { here, answers, focus, .. } = view;
    let detail = &answers.detail;
    let Some(state) = here.get("state") else {
        let content = html! {
            @if let Some(input) = &detail.input { (code::titled("Input", code::payload(input.text()))) }
            @if let Some(output) = &detail.output { (code::titled("Output", code::payload(output.text()))) }
            div { h3 { "ARN" } code.long { (detail.summary.arn) } }
        };
        return graph::inspector(
            "Execution",
            html! { small { "Select a state for its details" } },
            content,
        );
    };
    let content = html! {
        @match (focus.visit, focus.absent) {
            (Some(visit), _) => { (chooser(view, visit)) (details(view, visit)) },
            (None, Some(item)) => p {
                "Item " (item.index) " of " (item.map.state) " has not entered this state. "
                a href=(here.selecting(state).without(&["iteration"]).href()) data-swap { "Show the items that have" }
            },
            (None, None) => p.soft { "The execution has not entered this state." },
        }
        @if let Some(source) = json::state(&answers.definition_text, state) {
            details #source { summary.soft { "Definition" } (code::payload(source)) }
        }
    };
    let aside = html! {
        @if let Some(visit) = focus.visit { (outcome_badge(visit.outcome)) }
        a href=(here.selecting(state).without(&["state", "iteration"]).href()) data-swap { "Close" }
    };
    graph::inspector(state, aside, content)
}

/// The ways from one visit to the others, and from a Map to its items.
fn chooser(view: &View, visit: &Visit) -> Markup {
    let View { here, trace, focus, .. } = view;
    let (earlier, rest) = focus.visits.split_at(visit.ordinal - 1);
    let later = &rest[1..];
    let is_troubled = |visit: &&&Visit| matches!(visit.outcome, Outcome::Failed | Outcome::Caught);
    let steps = [
        ("Previous", earlier.last()),
        ("Next", later.first()),
        ("Next failure", later.iter().chain(earlier).find(is_troubled)),
    ];
    let iterations = trace.iterations(visit);
    html! {
        @if focus.visits.len() > 1 {
            #steps .row {
                span { "Visit " (format::count(visit.ordinal as u64)) " of " (format::count(focus.visits.len() as u64)) }
                @for (name, other) in steps {
                    @if let Some(other) = other { a.button href=(here.at_visit(other).href()) data-swap { (name) } }
                }
            }
        }
        @if !iterations.is_empty() { (items::of_map(here, &iterations)) }
        @else if focus.visits.len() > 1 { (items::of_state(here, trace, &focus.visits)) }
    }
}

fn details(view: &View, visit: &Visit) -> Markup {
    let View { viewer, here, trace, focus, log, .. } = view;
    let shown = focus.shown_try();
    let is_last = focus.try_number + 1 >= visit.tries.len();
    let failure = shown.and_then(|shown| shown.failure).or(visit.failure.filter(|_| is_last));
    html! {
        dl #facts .facts {
            (items::facts(here, trace, visit))
            dt { "Entered" } dd { (visit.entered.to_datetime().format("%Y-%m-%d %H:%M:%S%.3f UTC")) }
            dt { "Duration" } dd { (format::span(viewer.elapsed(visit.entered, visit.left))) }
            @if let Some(arn) = visit.map_run { dt { "Map Run" } dd { a href=(link::map_run(arn)) { "Progress and children" } } }
            @if let Some(arn) = shown.and_then(child) { dt { "Child execution" } dd { a href=(link::execution(arn)) { (last_part(arn)) } } }
        }
        @if let Some(shown) = shown { (waiting::in_inspector(view, shown.id)) }
        @if visit.tries.len() > 1 { (attempts(view, visit)) }
        @if let Some(job) = log.and_then(|log| log.job.as_ref()) { (jobs::of_attempt(job)) }
        @if let Some(failure) = failure { (error(failure)) }
        @if let Some(log) = log.filter(|log| !log.text.is_empty()) {
            @let title = if visit.tries.len() > 1 { format!("Log of attempt {}", focus.try_number + 1) } else { "Log".into() };
            div #log { (code::titled(&title, code::plain(log.text.trim_end()))) }
        }
        (code::titled("Input", code::payload(visit.input.text())))
        @if let Some(shown) = shown.filter(|shown| shown.parameters != visit.input) {
            (code::titled("Sent to the task", code::payload(shown.parameters.text())))
        }
        @if let Some(output) = visit.output { (code::titled("Output", code::payload(output.text()))) }
        @for (name, value) in visit.assigned.iter().take(MAX_VARIABLES) { (code::titled(&format!("Assigned ${name}"), code::payload(value.text()))) }
        @if visit.assigned.len() > MAX_VARIABLES {
            p.soft { "These are the first " (MAX_VARIABLES) " of " (visit.assigned.len()) " variables. The event of its exit has all." }
        }
    }
}

/// The ARN of the execution that an attempt started.
fn child<'t>(attempt: &Try<'t>) -> Option<&'t str> {
    let starts =
        [":states:startExecution", ":sfn:start"].iter().any(|it| attempt.resource.contains(it));
    attempt.response.filter(|_| starts)?.value()["ExecutionArn"].as_str()
}

fn error(failure: &Failure) -> Markup {
    html! {
        div { h3 { "Error" } strong.toned.bad.long { (failure.error.as_deref().unwrap_or("No name")) } }
        @if let Some(cause) = &failure.cause { (code::titled("Cause", code::cause(cause))) }
    }
}

fn attempts(View { viewer, here, focus, .. }: &View, visit: &Visit) -> Markup {
    let (count, shown) = (visit.tries.len(), focus.try_number + 1);
    let here = here.at_visit(visit);
    let result = |attempt: &Try| {
        let error = attempt.failure.and_then(|failure| failure.error.clone());
        error.unwrap_or_else(|| format::words(attempt.outcome.as_str()))
    };
    let timing = |attempt: &Try| {
        let start = format::span(attempt.scheduled.0 - visit.entered.0);
        format!(
            "at {start}, for {}",
            format::span(viewer.elapsed(attempt.scheduled, attempt.ended))
        )
    };
    let numbered = (1_usize..).zip(&visit.tries);
    html! {
        div #attempts {
            h3 { (format::counted(count as u64, "attempt")) }
            @if count > MAX_ATTEMPTS {
                @let options = numbered.map(|(number, it)| (number.to_string(), format!("{number}: {}, {}", result(it), timing(it))));
                form action=(here.path) data-instant {
                    (here.hidden())
                    select name="attempt" aria-label="Attempt" { (here.with("attempt", shown).options("attempt", options)) }
                }
            } @else {
                ul.found { @for (number, attempt) in numbered {
                    li aria-current=[(number == shown).then_some("true")] {
                        a href=(here.with("attempt", number).href()) data-swap { "Attempt " (number) }
                        span.toned.(tone(attempt.outcome).class()) { (result(attempt)) }
                        span.soft { (timing(attempt)) }
                    }
                } }
            }
        }
    }
}
