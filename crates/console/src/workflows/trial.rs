//! Trying one state of a draft on an input, with the data after each step of its processing.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use crate::glyph::Glyph;
use crate::parts::{self, Tone};
use crate::{code, controls, json, link};

/// The members of TestState's `inspectionData`, in the order in which a state comes to them.
const STEPS: [(&str, &str); 11] = [
    ("input", "Input"),
    ("afterInputPath", "After InputPath"),
    ("afterItemsPath", "After ItemsPath"),
    ("afterItemsPointer", "After ItemsPointer"),
    ("afterItemSelector", "After ItemSelector"),
    ("afterItemBatcher", "After ItemBatcher"),
    ("afterParameters", "After Parameters"),
    ("afterArguments", "After Arguments"),
    ("result", "Result"),
    ("afterResultSelector", "After ResultSelector"),
    ("afterResultPath", "After ResultPath"),
];

/// The panel's fields, which are sent along with the editor's.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub state: String,
    pub input: Option<String>,
    pub variables: Option<String>,
    pub work: Work,
    /// The result as JSON, or the error's name.
    pub outcome: Option<String>,
}

/// What becomes of the work of a Task, Map or Parallel state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Work {
    #[default]
    Returns,
    Fails,
    /// A Task makes its call.
    Runs,
}

pub(super) fn panel() -> Markup {
    html! {
        details #trial .card {
            summary.pad { strong { "Try a state" } }
            .split.even.pad {
                fieldset.stack aria-label="Try a state" {
                    label { span { "State" } input name="state" placeholder="Select one in the graph"; }
                    (controls::text_area("Input", "input", "{}", 5))
                    (controls::text_area("Variables, as an object", "variables", "", 1))
                    label { span { "If it is a Task, Map or Parallel state" } select name="work" {
                        option value="returns" { "Call nothing, and return the result below" }
                        option value="fails" { "Call nothing, and fail with the error below" }
                        option value="runs" { "Really make the Task's call" }
                    } }
                    (controls::text_area("Result or error", "outcome", "", 2))
                    .row { button.primary formaction=(link::TRY) formnovalidate title="Ctrl+Enter" { (Glyph::Play) "Try" } }
                }
                div #tried .stack role="status" {}
            }
        }
    }
}

/// Shows TestState's response about `state`, or why there is none.
pub fn outcome(state: &str, response: Result<&Value, &str>) -> Markup {
    html! {
        div #tried .stack role="status" {
            @match response {
                Ok(response) => { (verdict(state, response)) (steps(response)) },
                Err(message) => (parts::banner(Tone::Bad, html! { (message) })),
            }
        }
    }
}

fn verdict(state: &str, response: &Value) -> Markup {
    let (tone, what) = match response["status"].as_str() {
        Some("SUCCEEDED") => (Tone::Good, "succeeds"),
        Some("CAUGHT_ERROR") => (Tone::Warn, "catches"),
        Some("RETRIABLE") => (Tone::Warn, "retries after"),
        _ => (Tone::Bad, "fails"),
    };
    let sentence = html! {
        p {
            strong { (state) } " " (what)
            @if let Some(error) = response["error"].as_str() { @if tone == Tone::Bad { " with" } " " strong { (error) } }
            @if let Some(next) = response["nextState"].as_str() { ", and goes on to " strong { (next) } }
            "."
        }
        @if let Some(cause) = response["cause"].as_str() { pre tabindex="0" { (code::cause_text(cause)) } }
    };
    parts::banner(tone, sentence)
}

fn steps(response: &Value) -> Markup {
    let notes = &response["inspectionData"];
    let inner = STEPS.iter().filter_map(|&(name, title)| Some((title, notes[name].as_str()?)));
    let steps: Vec<_> = inner.chain(response["output"].as_str().map(|it| ("Output", it))).collect();
    let is_same = |one, other| json::indented(one, usize::MAX) == json::indented(other, usize::MAX);
    html! {
        @for (place, &(title, data)) in steps.iter().enumerate() {
            @if place > 0 && title != "Output" && is_same(steps[place - 1].1, data) {
                h3 { (title) ": no change" }
            } @else { (code::titled(title, code::payload(data))) }
        }
        @if let Some(variables) = notes["variables"].as_str() { (code::titled("Variables", code::payload(variables))) }
    }
}
