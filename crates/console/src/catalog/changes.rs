//! The difference between two snapshots.

use dandori_catalog::questions::diff::{DiffAnswer, DiffBy, DiffRequest, DifferenceKind, Tally};
use maud::{Markup, html};

use super::{Catalog, export, refusal, rows_pager};
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone, figure};
use crate::{controls, format};

impl Catalog {
    /// What differs, or why the two cannot be compared.
    pub fn changes(&self, request: &DiffRequest, answer: Result<&DiffAnswer, &str>) -> Page {
        let here = Address::new(link::CHANGES, request);
        let kinds =
            [("", "All"), ("removed", "Removed"), ("added", "Added"), ("changed", "Changed")];
        let body = html! {
            form #filters .filters action=(here.path) data-instant {
                (here.carry(here.path, &["source", "pin", "limit"]).hidden())
                (here.wide_input("Under the prefix", "prefix", "Everything"))
                @if let Some(pin) = &request.pin { label { span { "From the pin" } input value=(pin) readonly; } } @else {
                    @if self.sources.len() > 1 { (here.select("Against", "against", controls::choices([("", "Itself")]).into_iter().chain(self.source_options()))) }
                    (here.select("From", "from", self.snapshot_options(&older_side(&here), "The one before")))
                }
                (here.select("To", "to", self.snapshot_options(&here, "Latest snapshot")))
                (here.select("By", "by", controls::choices([("folder", "Folder"), ("object", "Object")])))
                (here.select("Show", "kind", controls::choices(kinds)))
                (here.input("Levels down", "depth", "Usual"))
                button { "Compare" }
            }
            @match answer {
                Ok(answer) if is_backwards(&here, answer) => (backwards(&here, answer)),
                Ok(answer) => (differences(&here, answer)),
                Err(message) => (refusal(message)),
            }
        };
        self.page("Changes", &here, answer.ok().map(|answer| answer.snapshot), body)
    }
}

/// An address whose source is the one that `From` picks a snapshot of.
fn older_side<'a>(here: &Address<'a>) -> Address<'a> {
    here.get("against").map_or(here.clone(), |source| here.with("source", source))
}

/// Seen from the later snapshot to the earlier, losses would read as gains.
fn is_backwards(here: &Address, answer: &DiffAnswer) -> bool {
    here.get("from").is_some() && here.get("against").is_none() && answer.from > answer.snapshot
}

fn backwards(here: &Address, answer: &DiffAnswer) -> Markup {
    let swapped =
        here.with("from", format::exact(answer.snapshot)).with("to", format::exact(answer.from));
    parts::banner(
        Tone::Warn,
        html! { "From is later than To. " a.plain href=(swapped.href()) { "Swap them" } },
    )
}

/// A folder opens by folder. `FOLDER/*`, the objects right in one, opens by object.
fn closer_look(here: &Address, path: &str) -> String {
    let there = here.without(&["offset", "depth", "kind"]);
    match path.strip_suffix('*') {
        Some(folder) => there.with("prefix", folder).with("by", "object").with("depth", 1).href(),
        None => there.with("prefix", path).href(),
    }
}

fn differences(here: &Address, answer: &DiffAnswer) -> Markup {
    let by_folder = answer.by == DiffBy::Folder;
    let tally = |name, tally: Tally| {
        let count = format::counted(tally.count, if by_folder { "folder" } else { "object" });
        figure(
            name,
            html! { (count) @if tally.count > 0 { " " small { (format::change(tally.bytes, format::size)) } } },
        )
    };
    let head = html! {
        th { "Change" } th { "Path" } th.number { "Size" } th.number { "Size change" }
        @if by_folder { th.number { "Objects" } th.number { "Objects change" } }
    };
    let rows = html! {
        @for difference in &answer.differences {
            tr {
                td.narrow {
                    @match difference.kind {
                        DifferenceKind::Added => span.badge.good { "Added" },
                        DifferenceKind::Removed => span.badge.bad { "Removed" },
                        DifferenceKind::Changed => span.badge { (if difference.moved.is_some() { "Moved" } else { "Changed" }) },
                    }
                }
                td.long {
                    @if by_folder { a href=(closer_look(here, &difference.path)) { (difference.path) } } @else { (difference.path) }
                    @if let Some(moved) = &difference.moved { " " small { (moved.to_string()) } }
                }
                @let is_removed = difference.kind == DifferenceKind::Removed;
                // What is gone is shown with the size that it had.
                td.number { (format::size(if is_removed { difference.change.bytes.map(i64::unsigned_abs) } else { difference.bytes })) }
                td.number { (format::change(difference.change.bytes, format::size)) }
                @if by_folder {
                    td.number { (format::count(if is_removed { difference.change.objects.unsigned_abs() } else { difference.objects })) }
                    td.number { (format::change(Some(difference.change.objects), format::count)) }
                }
            }
        }
    };
    let content = html! {
        @if answer.differences.is_empty() {
            (parts::empty(if answer.same { "No differences" } else { "No differences of this kind" }, html! {
                @if by_folder { a.button href=(here.without(&["depth"]).with("by", "object").href()) { "Compare object by object" } }
            }))
        } @else {
            (parts::table("Differences", head, rows))
            @if answer.more || here.offset() > 0 { (rows_pager(here, answer.differences.len(), answer.more, "")) }
        }
    };
    let mut shown = here.with("source", &answer.source).with("to", format::exact(answer.snapshot));
    if here.get("pin").is_none() {
        shown = shown.with("from", format::exact(answer.from));
    }
    html! {
        @for note in &answer.notes { (parts::banner(Tone::Warn, html! { "Note: " (note) "." })) }
        dl.figures {
            (figure("Size", format::change(answer.change.bytes, format::size)))
            (figure("Objects", format::change(Some(answer.change.objects), format::count)))
            (tally("Added", answer.added))
            (tally("Removed", answer.removed))
            (tally("Changed", answer.changed))
        }
        (parts::card(html! { (format::minute(answer.from)) " to " (format::minute(answer.snapshot)) }, export("diff", &shown), content))
    }
}
