//! What surrounds every page of the catalog: the snapshot's age, the pickers and the tabs.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use dandori_catalog::questions::When;
use dandori_catalog::questions::sources::{SnapshotSummary, Source, Standing};
use maud::{Markup, html};

use super::Catalog;
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::{Page, Section};
use crate::parts::{self, Tone};
use crate::{controls, format};

const TABS: [(&str, &str); 10] = [
    ("Datasets", link::DATASETS),
    ("Folders", link::FOLDERS),
    ("Changes", link::CHANGES),
    ("Checks", link::CHECKS),
    ("Fit", link::FIT),
    ("Cost", link::COST),
    ("SQL", link::SQL),
    ("Pins", link::PINS),
    ("Syncs", link::SYNCS),
    ("Sources", link::SOURCES),
];

const ABOUT_ONE_SOURCE: [&str; 5] =
    [link::FOLDERS, link::CHANGES, link::DATASET, link::BREAKDOWN, link::SYNC];
const ABOUT_NO_SNAPSHOT: [&str; 3] = [link::PINS, link::SYNCS, link::SOURCES];

impl Catalog {
    /// The age of the stalest source, which the script fetches for pages outside the catalog.
    pub fn freshness(&self) -> Markup {
        let newest = self.sources.iter().filter_map(|source| source.snapshots.last());
        self.age(newest.map(|summary| summary.snapshot).min())
    }

    /// What a page about one source shows when its address names none: the source whose snapshot
    /// was picked, else the default.
    pub fn usual_source(&self, at: Option<When>) -> Option<String> {
        let end = at.and_then(|at| at.end(self.viewer.now));
        let rank = |source: &&Source| {
            let mut times = source.snapshots.iter().map(|summary| summary.snapshot);
            let is_too_new = end.is_some_and(|end| times.clone().all(|time| time > end));
            let was_picked = times.any(|time| Some(time) == end);
            (source.standing == Standing::Copy, !was_picked, is_too_new, source.standing)
        };
        self.sources.iter().min_by_key(rank).map(|source| source.name.clone())
    }

    /// Puts `body` under the snapshot's age, the choice of source and snapshot, and the tabs.
    /// Without an answer to take `snapshot` from, it is the one that the address asks for.
    pub(super) fn page(
        &self,
        title: &str,
        here: &Address,
        snapshot: Option<DateTime<Utc>>,
        body: Markup,
    ) -> Page {
        let has_snapshot = !ABOUT_NO_SNAPSHOT.contains(&here.path);
        let age = self.age(snapshot.or_else(|| self.asked_snapshot(here)).filter(|_| has_snapshot));
        let actions = html! {
            @if has_snapshot && here.get("pin").is_none() { (self.pickers(here)) }
            @if self.viewer.can_write {
                form method="post" action=(link::REFRESH) {
                    input type="hidden" name="back" value=(here.without(&["at", "to", "offset"]).href());
                    button { (Glyph::Again) "Refresh" }
                }
            }
        };
        let current = match here.path {
            link::DATASET | link::BREAKDOWN => link::DATASETS,
            link::SYNC => link::SYNCS,
            path => path,
        };
        let tab = |(name, path)| (name, self.tab(here, path).href(), path == current);
        let body = html! { (parts::heading(&[], title, age, actions)) (parts::tabs("Catalog", TABS.map(tab))) (body) };
        let home = Some(self.tab(here, link::DATASETS).href());
        Page { home, ..Page::new(Section::Catalog, title, body) }
    }

    /// A page that has nothing to show but why not. Its pickers and tabs still lead on.
    pub(super) fn refused(&self, title: &str, here: &Address, message: &str) -> Page {
        self.page(title, here, None, refusal(message))
    }

    fn tab<'a>(&self, here: &Address<'a>, path: &'a str) -> Address<'a> {
        if ABOUT_NO_SNAPSHOT.contains(&path) {
            return here.carry(path, &[]);
        }
        // A dataset's source is part of its name there, and no choice of the reader's.
        let is_copy = self.source(here).is_some_and(|source| source.standing == Standing::Copy);
        let widens = here.path == link::DATASET && !ABOUT_ONE_SOURCE.contains(&path) && !is_copy;
        in_scope(here, path).without(if widens { &["source"] } else { &[] })
    }

    fn age(&self, snapshot: Option<DateTime<Utc>>) -> Markup {
        html! {
            @if let Some(snapshot) = snapshot {
                span.badge title=(format::minute(snapshot)) { (Glyph::Clock) "Snapshot taken " (format::ago(snapshot, self.viewer.now)) }
            }
        }
    }

    fn pickers(&self, here: &Address) -> Markup {
        let has_copies = self.sources.iter().any(|source| source.standing == Standing::Copy);
        let all = if has_copies && ![link::COST, link::SQL].contains(&here.path) {
            "All but copies"
        } else {
            "All sources"
        };
        let all = controls::choices([("", all)]).into_iter();
        let sources =
            all.filter(|_| !ABOUT_ONE_SOURCE.contains(&here.path)).chain(self.source_options());
        let shown = self.source(here).map_or(here.clone(), |it| here.with("source", &it.name));
        html! {
            form.row action=(here.path) data-instant {
                (here.without(&["source", "at", "offset"]).hidden())
                @if self.sources.len() > 1 { select name="source" aria-label="Source" { (shown.options("source", sources)) } }
                @if here.path != link::CHANGES {
                    select name="at" aria-label="Snapshot" { (here.options("at", self.snapshot_options(here, "Latest snapshot"))) }
                }
                noscript { button { "Show" } }
            }
        }
    }

    pub(super) fn source_options(&self) -> impl Iterator<Item = (String, String)> {
        self.sources.iter().map(|source| (source.name.clone(), source.name.clone()))
    }

    /// The one source that a page is about, if it is about one.
    fn source(&self, here: &Address) -> Option<&Source> {
        let name = match here.get("source") {
            Some(name) => name.to_owned(),
            None if ABOUT_ONE_SOURCE.contains(&here.path) => self.usual_source(picked(here))?,
            None => return None,
        };
        self.sources.iter().find(|source| source.name == name)
    }

    fn snapshots(&self, here: &Address) -> Vec<&SnapshotSummary> {
        match self.source(here) {
            Some(source) => source.snapshots.iter().collect(),
            None => self.sources.iter().flat_map(|source| &source.snapshots).collect(),
        }
    }

    /// The times of the snapshots that a page could show, newest first.
    fn times(&self, here: &Address) -> impl Iterator<Item = DateTime<Utc>> + use<> {
        let times: BTreeSet<_> = self.snapshots(here).iter().map(|it| it.snapshot).collect();
        times.into_iter().rev()
    }

    fn asked_snapshot(&self, here: &Address) -> Option<DateTime<Utc>> {
        let at = picked(here).unwrap_or(When::Latest);
        match at.end(self.viewer.now) {
            Some(end) => self.times(here).find(|time| *time <= end),
            None => self.times(here).nth(usize::from(at == When::Previous)),
        }
    }

    pub(super) fn snapshot_options(&self, here: &Address, default: &str) -> Vec<(String, String)> {
        let snapshots = self.snapshots(here);
        let bare: BTreeSet<_> =
            snapshots.iter().filter(|it| !it.indexed).map(|it| it.snapshot).collect();
        let mut options = Vec::from(controls::choices([("", default)]));
        for time in self.times(here) {
            let mark = if bare.contains(&time) { " (totals only)" } else { "" };
            options.push((format::exact(time), format::minute(time) + mark));
        }
        options
    }

    /// `here`, held to the snapshots on the screen, so that a refresh cannot change what it means.
    pub(super) fn as_shown<'a>(&self, here: &Address<'a>, shown: DateTime<Utc>) -> Address<'a> {
        if here.get("pin").is_some() {
            return here.clone();
        }
        // An answer from several sources carries the oldest of their times.
        here.with("at", format::exact(self.asked_snapshot(here).unwrap_or(shown).max(shown)))
    }
}

/// The field that holds a page's snapshot. A comparison is about its newer side.
fn snapshot_field(path: &str) -> &'static str {
    if path == link::CHANGES { "to" } else { "at" }
}

fn picked(here: &Address) -> Option<When> {
    here.get(snapshot_field(here.path))?.parse().ok()
}

/// The page `path`, about the source and the snapshot that the page `here` is about.
pub(super) fn in_scope<'a>(here: &Address<'a>, path: &'a str) -> Address<'a> {
    let there = here.carry(path, &["source"]);
    match here.get(snapshot_field(here.path)) {
        Some(time) => there.with(snapshot_field(path), time),
        None => there,
    }
}

/// Why there is no answer, in the answer's place.
pub(super) fn refusal(message: &str) -> Markup {
    html! { div role="alert" { (parts::banner(Tone::Bad, html! { (message) })) } }
}
