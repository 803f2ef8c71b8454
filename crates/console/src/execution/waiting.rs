//! The tasks that wait for their token, each with what it is about and the forms that answer it.

use dandori_authoring::graph::Visit;
use dandori_engine::OpenTask;
use dandori_interpreter::Attempt;
use maud::{Markup, html};

use super::actions::reason;
use super::{View, items};
use crate::parts::{self, Tone};
use crate::{code, controls, format, link};

/// The most that are listed. Any other is answered from its visit.
const MAX_LISTED: usize = 50;

struct Waiting<'v> {
    task: &'v OpenTask,
    token: &'v str,
    /// `None` if it lies beyond the part of the history that the page has read.
    visit: Option<&'v Visit<'v>>,
}

fn all<'v>(View { answers, trace, .. }: &'v View) -> impl Iterator<Item = Waiting<'v>> {
    answers.open_tasks.iter().filter_map(move |task| {
        Some(Waiting { task, token: task.token.as_ref()?, visit: trace.making(task.attempt) })
    })
}

/// Named by its attempt, so that a live update cannot slip another task under a half-written answer.
fn dialog_id(Attempt { frame, serial }: Attempt) -> String {
    format!("answer-{frame}-{serial}")
}

fn button(view: &View, attempt: Attempt) -> Markup {
    html! { @if view.viewer.can_write { button type="button" popovertarget=(dialog_id(attempt)) { "Answer" } } }
}

/// Says what waits.
pub(super) fn notice(view: &View) -> Markup {
    let waiting: Vec<_> = all(view).collect();
    let entry = |Waiting { task, visit, .. }: &Waiting, words: &str| {
        html! {
            .heading.level.flush id={ "waiting-" (dialog_id(task.attempt)) } {
                p {
                    @match visit {
                        Some(visit) => { a href=(view.here.at_visit(visit).href()) data-swap { strong { (task.state) } } (words) (items::subject(view.trace, visit)) },
                        None => { strong { (task.state) } (words) },
                    }
                }
                (button(view, task.attempt))
            }
        }
    };
    let content = match &waiting[..] {
        [] => return html! {},
        [only] => entry(only, " is waiting for an answer. "),
        several => html! {
            p { (format::count(several.len() as u64)) " tasks are waiting for an answer." }
            .waiting { @for waiting in several.iter().take(MAX_LISTED) { (entry(waiting, " ")) } }
            @if several.len() > MAX_LISTED { p.soft { "These are the first " (MAX_LISTED) ". Select a state to find any other." } }
        },
    };
    html! { div #waiting { (parts::banner(Tone::Busy, content)) } }
}

/// The same for the attempt that the inspector shows.
pub(super) fn in_inspector(view: &View, attempt: Attempt) -> Markup {
    html! {
        @if all(view).any(|waiting| waiting.task.attempt == attempt) {
            #answer .row { "It is waiting for an answer." (button(view, attempt)) }
        }
    }
}

/// The dialogs that the buttons open. They hold the tokens, so a reader gets none.
pub(super) fn dialogs(view: &View) -> Markup {
    html! {
        #answers .apart {
            @for (place, waiting) in all(view).enumerate().filter(|_| view.viewer.can_write) {
                @if place < MAX_LISTED || view.focus.attempt() == Some(waiting.task.attempt) { (dialog(view, &waiting)) }
            }
        }
    }
}

/// Success and failure are forms apart, so that Enter sends the one whose field it is pressed in.
fn dialog(view: &View, Waiting { task, token, visit }: &Waiting) -> Markup {
    let id = dialog_id(task.attempt);
    let item = visit.and_then(|visit| items::path(view.trace, visit.iteration));
    let title = match item {
        Some(path) => format!("Answer {} for item {path}", task.state),
        None => format!("Answer {}", task.state),
    };
    let subject = html! {
        input type="hidden" name="arn" value=(view.answers.detail.summary.arn);
        input type="hidden" name="token" value=(token);
    };
    let content = html! {
        @if let Some(visit) = visit { (code::titled("Its input", code::excerpt(visit.input.text()))) }
        form.stack method="post" action=(link::ANSWER) {
            (subject) (controls::text_area("Output, if it succeeded", "output", "{}", 3))
            .row { button.primary { "Send success" } }
        }
        form.stack method="post" action=(link::ANSWER) {
            (subject) input type="hidden" name="fail" value="true"; (reason())
            .heading { button.danger { "Send failure" } (controls::cancel(&id)) }
        }
    };
    controls::popup(&id, &title, content)
}
