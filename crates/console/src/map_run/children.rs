//! A Map Run's children, each named by its item.

use dandori_engine::{ExecutionDetail, MapRunDetail, Status};
use maud::{Markup, html};

use crate::link::{self, Address};
use crate::page::Viewer;
use crate::{code, format, json, listing, parts};

const CAUSE_CHARS: usize = 160;

/// The index of a child's item, or the range of its batch.
pub(crate) fn items_of(child: &ExecutionDetail) -> Option<String> {
    let first = child.first_item?;
    Some(match child.summary.item_count? {
        ..=1 => first.to_string(),
        count => format!("{first} to {}", first + count - 1),
    })
}

pub(super) fn table(viewer: Viewer, label: &str, children: &[ExecutionDetail]) -> Markup {
    let with_errors = children.iter().any(|child| child.failure.is_some());
    let head = html! { th { "Item" } th { "Status" } th { "Input" } @if with_errors { th { "Error" } } th.number { "Duration" } };
    let rows = html! {
        @for child @ ExecutionDetail { summary, input, failure, .. } in children {
            tr {
                td.narrow {
                    a href=(link::execution(&summary.arn)) title=(summary.name) {
                        @match items_of(child) { Some(items) => { "Item " (items) }, None => (summary.name) }
                    }
                    @if summary.redrive_count > 0 { " " span.badge { "Redriven" } }
                }
                td.narrow { (listing::status_of(summary)) }
                td.long.mono { @if let Some(input) = input { (json::gist(input.text())) } }
                @if with_errors { td.long { @if let Some(failure) = failure {
                    @let cause = failure.cause.as_deref().map(cause_line).unwrap_or_default();
                    span.toned.bad { (failure.error.as_deref().unwrap_or_default()) } " "
                    code { (cause) }
                } } }
                td.number { (format::span(viewer.elapsed(summary.started, summary.stopped))) }
            }
        }
    };
    parts::table(label, head, rows)
}

/// The start of a cause, without a function's stack trace.
fn cause_line(cause: &str) -> String {
    match code::cause_text(cause).lines().next().unwrap_or_default() {
        "{" => json::gist(cause),
        line => format::cut(line, CAUSE_CHARS),
    }
}

/// Some of the children that failed or timed out, with the ways to all of each kind.
pub(super) fn failed(
    viewer: Viewer,
    here: &Address,
    run: &MapRunDetail,
    shown: &[ExecutionDetail],
) -> Markup {
    let kinds = [
        (Status::Failed, run.executions.failed, "failed"),
        (Status::TimedOut, run.executions.timed_out, "timed out"),
    ];
    let total = run.executions.failed + run.executions.timed_out;
    let links = html! {
        @for (status, count, words) in kinds {
            @let all = here.carry(here.path, &["arn"]).with("status", status.as_str());
            @if count > 0 { a.button href=(all.href()) data-swap { "List the " (format::count(count)) " that " (words) } }
        }
    };
    let content = html! {
        (table(viewer, "Failed children", shown))
        @if total > shown.len() as u64 { footer { "These are " (shown.len()) " of " (format::count(total)) "." } }
    };
    html! { div #failed data-reveal="#children" { (parts::card("Failed children", links, content)) } }
}
