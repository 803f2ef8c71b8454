//! The folder browser and its treemap.

use dandori_catalog::questions::ls::{Entry, EntryColumn, EntryKind, LsAnswer, LsRequest};
use maud::{Markup, html};

use super::{Catalog, class_hue, export, in_scope, refusal, rows_pager};
use crate::charts::{self, Tile};
use crate::format;
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone};

/// When the rows shown are less than this part of their folder, a treemap of them says nothing.
const MIN_MAPPED_SHARE: f64 = 0.1;

impl Catalog {
    /// What one folder holds.
    pub fn folders(&self, request: &LsRequest, answer: Result<&LsAnswer, &str>) -> Page {
        let here = Address::new(link::FOLDERS, request);
        let open = |prefix: &str| in_scope(&here, link::FOLDERS).with("prefix", prefix).href();
        let answer = match answer {
            Ok(answer) => answer,
            Err(message) => {
                let body = html! { (refusal(message)) .row { a.button href=(open("")) { "Go to the top" } } };
                return self.page("Folders", &here, None, body);
            }
        };
        let shown = self.as_shown(&here, answer.snapshot).with("source", &answer.source);
        let trail = html! {
            span.crumbs {
                a href=(open("")) { (answer.source) }
                @for ((end, _), name) in answer.prefix.match_indices('/').zip(answer.prefix.split('/')) {
                    a href=(open(&answer.prefix[..=end])) { @if name.is_empty() { "(no name)" } @else { (name) } }
                }
            }
        };
        let totals = html! {
            span.soft { (format::size(answer.usage.bytes)) " · " (format::counted(answer.usage.objects, "object")) }
            @if answer.note.is_none() { (export("ls", &shown)) }
            @else if !answer.entries.is_empty() { (export("ls", &shown.with("folders", true))) }
        };
        let content = html! {
            @if answer.entries.is_empty() && answer.note.is_some() {
                (parts::empty("These objects cannot be listed", html! { p { "The catalog keeps this folder's totals, but the names of its objects are only in the report. A pin keeps those too." } }))
            } @else if answer.entries.is_empty() {
                (parts::empty("Nothing here", html! { p { "This snapshot has no key under this prefix." } a.button href=(open("")) { "Go to the top" } }))
            } @else {
                (treemap(answer, open))
                (table(&here, answer, open))
                @if answer.more || here.offset() > 0 { (rows_pager(&here, answer.entries.len(), answer.more, "")) }
            }
        };
        let body = html! {
            @if let Some(note) = &answer.note { (parts::banner(Tone::Warn, html! { (note) })) }
            (parts::card(trail, totals, content))
        };
        self.page("Folders", &here, Some(answer.snapshot), body)
    }
}

/// By size, or by count if the report has no sizes.
fn amount(entry: &Entry) -> u64 {
    entry.bytes.unwrap_or(entry.objects)
}

fn treemap(answer: &LsAnswer, open: impl Fn(&str) -> String) -> Markup {
    let caption = |amount: u64| {
        answer.usage.bytes.map_or_else(|| format::count(amount), |_| format::size(amount))
    };
    let mut entries: Vec<_> = answer.entries.iter().filter(|entry| amount(entry) > 0).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(amount(entry)));
    let whole = answer.usage.bytes.unwrap_or(answer.usage.objects);
    let shown: u64 = entries.iter().copied().map(amount).sum();
    if entries.len() < 2 || (shown as f64) < whole as f64 * MIN_MAPPED_SHARE {
        return html! {};
    }
    let mut tiles = Vec::new();
    for (place, entry) in entries.into_iter().enumerate() {
        let folder = entry.kind == EntryKind::Folder;
        let class = if folder {
            charts::hue(place)
        } else {
            class_hue(entry.storage_class.as_deref().unwrap_or_default())
        };
        let (name, amount) = (entry.name.trim_end_matches('/'), amount(entry));
        tiles.push(Tile {
            name,
            amount,
            caption: caption(amount),
            class,
            href: folder.then(|| open(&entry.path)),
        });
    }
    if let amount @ 1.. = whole.saturating_sub(shown) {
        tiles.push(Tile {
            name: "The rest",
            amount,
            caption: caption(amount),
            class: "quiet",
            href: None,
        });
    }
    html! { .pad { (charts::treemap("Sizes in this folder", &tiles)) } }
}

fn table(here: &Address, answer: &LsAnswer, open: impl Fn(&str) -> String) -> Markup {
    let sorted = match answer.sort {
        EntryColumn::Name => "name",
        EntryColumn::Objects => "objects",
        EntryColumn::Bytes => "bytes",
    };
    let largest = answer.entries.iter().map(amount).max().unwrap_or(0);
    let has_objects = answer.entries.iter().any(|entry| entry.kind == EntryKind::Object);
    let has_folders = answer.entries.iter().any(|entry| entry.kind == EntryKind::Folder);
    let head = html! {
        (here.sorter("Name", "name", sorted, false))
        (here.sorter("Size", "bytes", sorted, true))
        (parts::silent_column("Size beside the largest"))
        @if has_folders { (here.sorter("Objects", "objects", sorted, true)) }
        @if has_objects { th { "Class" } th { "Modified" } }
    };
    let rows = html! {
        @for entry in &answer.entries {
            tr {
                td.long {
                    @match entry.kind {
                        EntryKind::Folder => a href=(open(&entry.path)) { (Glyph::Folder) " " (entry.name) },
                        EntryKind::Object => { span.soft { (Glyph::File) } " " (entry.name) },
                    }
                }
                td.number { (format::size(entry.bytes)) }
                td.share { (charts::bar([(amount(entry), "hue0")], largest, false)) }
                @if has_folders { td.number { (format::count(entry.objects)) } }
                @if has_objects {
                    td { @if let Some(class) = &entry.storage_class { small.key.(class_hue(class)) { (class) } } }
                    td.soft { @if let Some(time) = entry.last_modified { (format::minute(time)) } }
                }
            }
        }
    };
    parts::table("Folder contents", head, rows)
}
