//! Writing a definition, with the validator's messages and the graph beside it.

use dandori_asl::Severity;
use dandori_asl::source::Machine;
use dandori_engine::registry::MachineDetail;
use maud::{Markup, html};
use serde::Deserialize;

use super::trial;
use crate::link::{self, Address};
use crate::listing::last_part;
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone};
use crate::{code, format, graph};

/// What a new workflow starts from.
pub const STARTER: &str = include_str!("../../assets/starter.asl.json");

/// The editor's form.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// The machine that is being changed; `None` for a new one.
    pub arn: Option<String>,
    /// The key of the revision that the text began as.
    pub base: Option<String>,
    /// The key of a later revision, which the writer has seen and agreed to replace.
    pub replace: Option<String>,
    pub name: String,
    pub express: bool,
    pub publish: bool,
    /// JSON or YAML.
    pub definition: String,
}

/// The editor's page, with what the validator makes of the draft. `opened` is where its text is from.
pub fn page(
    viewer: Viewer,
    opened: Option<&MachineDetail>,
    draft: &Draft,
    review: &Machine,
) -> Page {
    let mut trail = vec![("Workflows", link::WORKFLOWS.to_owned())];
    trail.extend(draft.arn.iter().map(|arn| (last_part(arn), link::workflow(arn))));
    let title = if draft.arn.is_some() { "Edit workflow" } else { "New workflow" };
    let body = html! {
        (parts::heading(&trail, title, html! {}, html! {}))
        @if let Some(opened) = opened { (older_version(opened)) }
        div #restored hidden {
            (parts::banner(Tone::Warn, html! { .heading.level {
                p { "This is your unsaved draft, which this browser kept." } button type="button" { "Discard draft" }
            } }))
        }
        form #editor .stack method="post" action=(link::EDITOR) data-preview=(link::PREVIEW) autocomplete="off" {
            @if viewer.is_admin { (settings(draft)) } @else {
                (parts::banner(Tone::Quiet, html! { "You may read definitions, but not change them." }))
            }
            div #difference .stack {}
            .workbench {
                section.card.editor {
                    .gutter.mono aria-hidden="true" {}
                    // A parser drops a newline that directly follows the tag, which must not be the draft's own.
                    textarea name="definition" aria-label="Definition, in JSON or YAML" spellcheck="false" wrap="off" readonly[!viewer.is_admin] { "\n" (draft.definition) }
                }
                (preview(viewer, review))
            }
            @if viewer.is_admin { (trial::panel()) }
        }
    };
    Page::new(Section::Workflows, title, body)
}

fn older_version(MachineDetail { machine, version, .. }: &MachineDetail) -> Markup {
    let Some(version) = version.as_ref().filter(|version| version.revision != machine.revision)
    else {
        return html! {};
    };
    let current = Address::new(link::EDITOR, &()).with("arn", &machine.arn);
    let notice = html! {
        p {
            "This text is " strong { "version " (last_part(&version.arn)) } ". Saving it replaces a newer definition, and leaves the version as it is. "
            a href=(current.href()) { "Edit the current definition" }
        }
    };
    parts::banner(Tone::Warn, notice)
}

fn settings(draft: &Draft) -> Markup {
    html! {
        .filters {
            @if let Some(arn) = &draft.arn {
                input type="hidden" name="arn" value=(arn);
                input type="hidden" name="base" value=[&draft.base];
                input type="hidden" name="express" value=(draft.express);
            } @else {
                label.wide { span { "Name" } input name="name" value=(draft.name) maxlength="80" required autofocus; }
                label { span { "Type" } select name="express" {
                    @for express in [false, true] { option value=(express) selected[express == draft.express] { (super::kind(express)) } }
                } }
            }
            label.tick { input type="checkbox" name="publish" value="true" checked[draft.publish]; "Publish a version" }
            button.primary title="Ctrl+Enter" { @if draft.arn.is_some() { "Save" } @else { "Create" } }
            @if draft.arn.is_some() { button formaction=(link::COMPARE) { "Show changes" } }
        }
    }
}

/// The part of the page that follows the typing.
pub fn preview(viewer: Viewer, review: &Machine) -> Markup {
    let errors =
        review.problems.iter().filter(|problem| problem.severity == Severity::Error).count() as u64;
    let warnings = review.problems.len() as u64 - errors;
    let here = viewer.is_admin.then(|| Address::new(link::EDITOR, &()));
    html! {
        div #draft {
            section.card.verdict {
                header role="status" {
                    .row {
                        @if errors > 0 { (parts::badge(Tone::Bad, format::counted(errors, "error"))) } @else { (parts::badge(Tone::Good, "Valid")) }
                        @if warnings > 0 { (parts::badge(Tone::Warn, format::counted(warnings, "warning"))) }
                    }
                    @if viewer.is_admin && errors == 0 { small { "Select a state in the graph to try it" } }
                }
                @if !review.problems.is_empty() {
                    ul.problems { @for problem in &review.problems {
                        li {
                            a.(if problem.severity == Severity::Error { "bad" } else { "warn" }) href="#editor" data-line=(problem.line) { "Line " (problem.line) }
                            span { (problem.message) @if let Some(help) = &problem.help { br; span.soft { (help) } } }
                        }
                    } }
                }
            }
            section.card.sketch {
                @match serde_json::from_str(&review.text).ok() {
                    Some(definition) => (graph::panel(&definition, None, here.as_ref())),
                    None => (parts::empty("No graph yet", html! { p { "It appears once the text is well-formed JSON or YAML." } })),
                }
            }
        }
    }
}

/// What a save would do to the definition `saved`, as a unified diff. If it would replace work that
/// the writer has not seen, this asks first.
pub fn difference(viewer: Viewer, saved: &MachineDetail, diff: &str, is_unseen: bool) -> Markup {
    let changed = format::ago(saved.revision.created.to_datetime(), viewer.now);
    let question = html! { .heading.level {
        p { strong { "Not saved yet." } " The workflow was changed " (changed) ", and your text does not start from that change." }
        button.danger name="replace" value=(saved.machine.revision) { "Replace it" }
    } };
    let content = html! { @if diff.is_empty() { p.pad { "Saving would change nothing." } } @else { (code::difference(diff)) } };
    html! {
        div #difference .stack {
            @if is_unseen { div role="alert" { (parts::banner(Tone::Warn, question)) } }
            (parts::card("What saving changes", html! { small { "− is saved now, + is yours" } }, content))
        }
    }
}
