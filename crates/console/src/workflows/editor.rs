//! Writing a definition, with the validator's messages and the graph beside it.

use dandori_asl::Severity;
use dandori_asl::source::Machine;
use maud::{Markup, html};
use serde::Deserialize;

use crate::listing::last_part;
use crate::page::{Page, Section};
use crate::parts::{self, Tone};
use crate::{format, graph, link};

/// What a new workflow starts from.
pub const STARTER: &str = include_str!("../../assets/starter.asl.json");

/// The editor's form.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// The machine that is being changed; `None` for a new one.
    pub arn: Option<String>,
    pub name: String,
    pub express: bool,
    pub publish: bool,
    /// JSON or YAML.
    pub definition: String,
}

/// The editor's page, with what the validator makes of the draft.
pub fn page(draft: &Draft, review: &Machine) -> Page {
    let mut trail = vec![("Workflows", link::WORKFLOWS.to_owned())];
    trail.extend(draft.arn.iter().map(|arn| (last_part(arn), link::workflow(arn))));
    let title = if draft.arn.is_some() { "Edit workflow" } else { "New workflow" };
    let body = html! {
        (parts::heading(&trail, title, html! {}, html! {}))
        form #editor .stack method="post" action=(link::EDITOR) data-preview=(link::PREVIEW) {
            .filters {
                @if let Some(arn) = &draft.arn {
                    input type="hidden" name="arn" value=(arn);
                    input type="hidden" name="express" value=(draft.express);
                } @else {
                    label.wide { span { "Name" } input name="name" value=(draft.name) maxlength="80" required autofocus; }
                    label { span { "Type" } select name="express" {
                        @for express in [false, true] { option value=(express) selected[express == draft.express] { (super::kind(express)) } }
                    } }
                }
                label.tick { input type="checkbox" name="publish" value="true" checked[draft.publish]; "Publish a version" }
                button.primary title="Ctrl+Enter" { @if draft.arn.is_some() { "Save" } @else { "Create" } }
            }
            .workbench {
                section.card.editor {
                    .gutter.mono aria-hidden="true" {}
                    // A parser drops a newline that directly follows the tag, which must not be the draft's own.
                    textarea name="definition" aria-label="Definition, in JSON or YAML" spellcheck="false" wrap="off" { "\n" (draft.definition) }
                }
                (preview(review))
            }
        }
    };
    Page::new(Section::Workflows, title, body)
}

/// The part of the page that follows the typing.
pub fn preview(review: &Machine) -> Markup {
    let errors =
        review.problems.iter().filter(|problem| problem.severity == Severity::Error).count() as u64;
    let warnings = review.problems.len() as u64 - errors;
    html! {
        div #draft {
            section.card.verdict {
                header role="status" { .row {
                    @if errors > 0 { (parts::badge(Tone::Bad, format::counted(errors, "error"))) } @else { (parts::badge(Tone::Good, "Valid")) }
                    @if warnings > 0 { (parts::badge(Tone::Warn, format::counted(warnings, "warning"))) }
                } }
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
                    Some(definition) => (graph::panel(&definition, None, None)),
                    None => (parts::empty("No graph yet", html! { p { "It appears once the text is well-formed JSON or YAML." } })),
                }
            }
        }
    }
}
