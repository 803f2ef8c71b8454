//! What can be done to an execution: stop it, redrive it, run it again.

use dandori_engine::{ExecutionDetail, Status};
use maud::{Markup, html};
use serde_json::json;

use crate::glyph::Glyph;
use crate::page::Viewer;
use crate::{controls, link, recovery};

/// `is_current` says whether it runs the definition that its machine has now.
pub(super) fn buttons(viewer: Viewer, detail: &ExecutionDetail, is_current: bool) -> Markup {
    let summary = &detail.summary;
    let arn = html! { input type="hidden" name="arn" value=(summary.arn); };
    let target =
        summary.alias_arn.as_ref().or(summary.version_arn.as_ref()).unwrap_or(&summary.machine_arn);
    html! {
        @if viewer.can_write {
            @if summary.map_run_arn.is_none() {
                a #again .button href=(link::to(link::WORKFLOW, &json!({ "arn": target, "again": summary.arn }))) { "Run again" }
            }
            @if summary.status == Status::Running {
                button #ask-stop .danger type="button" popovertarget="stop" { (Glyph::Stop) "Stop" }
                @let fields = html! { (arn) p.soft { "Tasks in flight are abandoned, and no catcher runs." } (reason()) };
                (controls::dialog("stop", "Stop this execution?", link::STOP, fields, html! { button.primary { "Stop execution" } }))
            } @else if detail.not_redrivable.is_none() {
                @if !is_current || summary.alias_arn.is_some() { (recovery::revise_button(&summary.arn)) }
                form #redrive method="post" action=(link::REDRIVE) {
                    (arn) button.primary title="Go on from the states that did not succeed" { (Glyph::Again) "Redrive" }
                }
            }
        }
    }
}

/// The fields that say why something failed or was stopped.
pub(super) fn reason() -> Markup {
    html! {
        .filters {
            label.wide { span { "Error" } input name="error" maxlength="256"; }
            label.wide { span { "Cause" } input name="cause" maxlength="32768"; }
        }
    }
}
