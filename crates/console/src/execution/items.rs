//! Names the items of inline Maps, and finds one among many.

use dandori_authoring::graph::{Iteration, Outcome, Trace, Visit};
use dandori_interpreter::FrameId;
use maud::{Markup, html};

use super::outcome_badge;
use crate::link::Address;
use crate::{format, json};

/// The most rows in a list of items.
const MAX_FOUND: usize = 10;

/// The index of the item that a frame works on, as in `3`; in nested Maps `3.1`, the outermost first.
pub(super) fn path(trace: &Trace, frame: Option<FrameId>) -> Option<String> {
    let mut indices: Vec<_> = trace.around(frame).map(|item| item.index.to_string()).collect();
    indices.reverse();
    Some(indices.join(".")).filter(|path| !path.is_empty())
}

/// What a visit is about: its item if it has one, and otherwise its input.
pub(super) fn subject(trace: &Trace, visit: &Visit) -> Markup {
    let item = trace.around(visit.iteration).next().and_then(|item| item.input);
    html! {
        @if let Some(path) = path(trace, visit.iteration) { "Item " (path) " " }
        code.soft { (json::gist(item.unwrap_or(visit.input).text())) }
    }
}

/// The items that a visit is inside, the outermost first, as entries of a `dl`.
pub(super) fn facts(here: &Address, trace: &Trace, visit: &Visit) -> Markup {
    let around: Vec<_> = trace.around(visit.iteration).collect();
    html! {
        @for item in around.iter().rev() {
            dt { "Item " (item.index) }
            dd {
                code { (item.input.map(|input| json::gist(input.text())).unwrap_or_default()) }
                " of " a href=(here.at_visit(item.map).href()) data-swap { (item.map.state) }
            }
        }
    }
}

/// One row of a list from which a visit is picked.
struct Choice<'t> {
    /// The item's path or, outside any Map, the visit's ordinal.
    number: String,
    /// Its item, and its input if that is another.
    texts: [&'t str; 2],
    outcome: Outcome,
    visit: &'t Visit<'t>,
}

/// A Map's items, those in trouble first, with a box to search them.
pub(super) fn of_map(here: &Address, iterations: &[Iteration]) -> Markup {
    let mut choices = Vec::new();
    for item in iterations {
        let (Some(visit), Some(input)) = (item.telling, item.input) else { continue };
        let number = item.index.to_string();
        choices.push(Choice { number, texts: [input.text(), ""], outcome: item.outcome, visit });
    }
    choices.sort_by_key(|choice| match choice.outcome {
        Outcome::Failed => 0,
        Outcome::Caught => 1,
        Outcome::Running | Outcome::Aborted => 2,
        Outcome::Succeeded => 3,
    });
    html! { (search(here)) (list(here, choices)) }
}

/// A box to search a state's visits, and what it finds.
pub(super) fn of_state<'t>(here: &Address, trace: &'t Trace, visits: &[&'t Visit<'t>]) -> Markup {
    let choice = |&visit: &&'t Visit<'t>| {
        let item = trace.around(visit.iteration).next().and_then(|item| item.input);
        Choice {
            number: path(trace, visit.iteration).unwrap_or_else(|| visit.ordinal.to_string()),
            texts: [item.unwrap_or(visit.input).text(), visit.input.text()],
            outcome: visit.outcome,
            visit,
        }
    };
    html! {
        (search(here))
        @if here.get("find").is_some() { (list(here, visits.iter().map(choice).collect())) }
    }
}

fn search(here: &Address) -> Markup {
    html! {
        form #find .filters action=(here.path) data-instant {
            (here.without(&["find"]).hidden())
            (here.search("Find an item", "find", "Its index, or text in its input"))
        }
    }
}

fn list(here: &Address, mut choices: Vec<Choice>) -> Markup {
    let wanted = here.get("find").unwrap_or_default().trim();
    let inner = format!("{wanted}.");
    let has_number = |choice: &Choice| choice.number == wanted || choice.number.starts_with(&inner);
    choices.retain(|it| has_number(it) || it.texts.iter().any(|text| text.contains(wanted)));
    choices.sort_by_key(|choice| !has_number(choice));
    html! {
        ul #found .found {
            @for Choice { number, texts, outcome, visit } in choices.iter().take(MAX_FOUND) {
                li {
                    a href=(here.at_visit(visit).href()) data-swap {
                        @if visit.iteration.is_some() { "Item " } @else { "Visit " } (number)
                    }
                    code.soft { (json::gist(texts[0])) }
                    (outcome_badge(*outcome))
                }
            }
            @if choices.is_empty() { li.soft { "Nothing matches. Capitals count." } }
            @if choices.len() > MAX_FOUND { li.soft { "The first " (MAX_FOUND) " of " (format::count(choices.len() as u64)) ". Search to find the others." } }
        }
    }
}
