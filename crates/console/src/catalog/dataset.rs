//! One dataset: its growth, its storage classes and its cost.

use dandori_catalog::questions::When;
use dandori_catalog::questions::check::Finding;
use dandori_catalog::questions::check::settings::DatasetSettings;
use dandori_catalog::questions::cost::CostAnswer;
use dandori_catalog::questions::datasets::Dataset;
use dandori_catalog::questions::history::{HistoryAnswer, Point};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{Catalog, about, cost, export, in_scope, pins, settings};
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone, figure};
use crate::{charts, format};

/// The table of snapshots goes back this far; the chart and the export show all.
const RECENT_SNAPSHOTS: usize = 30;

/// Which dataset a page is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DatasetQuery {
    pub name: String,
    pub source: Option<String>,
    pub at: Option<When>,
}

/// What the catalog knows of it.
pub struct DatasetAnswers {
    /// `None` when this snapshot lacks the dataset, but another has it.
    pub dataset: Option<Dataset>,
    pub history: HistoryAnswer,
    /// Of this dataset alone; `None` when the report has no sizes.
    pub cost: Option<CostAnswer>,
    pub findings: Vec<Finding>,
    pub settings: Option<DatasetSettings>,
}

impl Catalog {
    /// A dataset's page.
    pub fn dataset(&self, query: &DatasetQuery, answers: Result<&DatasetAnswers, &str>) -> Page {
        let here = Address::new(link::DATASET, query);
        let answers = match answers {
            Ok(answers) => answers,
            Err(message) => return self.refused(&query.name, &here, message),
        };
        let HistoryAnswer { source, prefix, history, .. } = &answers.history;
        let history_of = here.carry("", &[]).with("source", source).with("prefix", prefix);
        let growth = parts::card("Growth", html! {}, growth(history));
        let body = html! {
            (self.warnings(&here, &answers.findings.iter().collect::<Vec<_>>()))
            @if let Some(dataset) = &answers.dataset {
                (self.overview(&here.with("source", source), dataset, answers))
                .split { (growth) (parts::card("Storage classes", html! {}, cost::classes(answers.cost.as_ref()))) }
            } @else {
                (absence(&here, history))
                (growth)
            }
            (parts::card("Snapshots", export("history", &history_of), snapshots(&history_of, history)))
        };
        self.page(&query.name, &here, answers.dataset.as_ref().map(|it| it.snapshot), body)
    }

    fn overview(&self, here: &Address, dataset: &Dataset, answers: &DatasetAnswers) -> Markup {
        let Dataset { name, prefix, source, usage, change, .. } = dataset;
        let (cost, settings) = (answers.cost.as_ref(), answers.settings.as_ref());
        let selected = |path| in_scope(here, path).with("datasets", name).href();
        html! {
            @if let Some(description) = settings.and_then(|it| it.description.as_ref()) { p.long { (description) } }
            .heading.level { code.soft.long { (source) "/" (prefix) }
                .row {
                    a.button href=(about(here, link::FOLDERS, source, prefix)) { "Browse" }
                    a.button href=(about(here, link::BREAKDOWN, source, prefix)) { "What it is made of" }
                    a.button href=(about(here, link::CHANGES, source, prefix)) { "Latest changes" }
                    a.button href=(selected(link::CHECKS)) { "Checks" }
                    a.button href=(selected(link::FIT)) { "Check fit" }
                    @if self.viewer.is_admin { a.button href=(in_scope(here, link::SYNC).with("dataset", name).href()) { "Sync" } }
                    @if self.viewer.can_write {
                        (pins::button(&self.as_shown(&in_scope(here, link::PINS), dataset.snapshot).with("dataset", name)))
                        @if let (Some(settings), true) = (settings, self.viewer.is_admin) { (settings::button(here, settings)) }
                    }
                }
            }
            dl.figures {
                (figure("Size", format::size(usage.bytes)))
                (figure("Objects", format::count(usage.objects)))
                (figure("Since the last snapshot", format::change(change.and_then(|change| change.bytes), format::size)))
                (figure("Old versions", html! { (format::count(usage.old_versions)) @if usage.old_versions > 0 { " " small { (format::size(usage.old_version_bytes)) } } }))
                (figure("Storage a month", cost.map_or(format::UNKNOWN.into(), |cost| format::money(cost.monthly, &cost.currency))))
                @if let Some(owner) = settings.and_then(|it| it.owner.as_ref()) { (figure("Owner", owner)) }
                @if let Some(since) = settings.and_then(|it| it.frozen) { (figure("Frozen since", since.date_naive().to_string())) }
            }
        }
    }
}

fn absence(here: &Address, history: &[Point]) -> Markup {
    let last = history.iter().rfind(|point| point.objects > 0);
    let content = html! {
        "This snapshot has no such dataset."
        @if let Some(last) = last {
            " The last that has it is of " a.plain href=(here.with("at", format::exact(last.snapshot)).href()) { (format::minute(last.snapshot)) } "."
        }
    };
    parts::banner(Tone::Quiet, content)
}

fn growth(history: &[Point]) -> Markup {
    if history.iter().all(|point| point.bytes.is_none()) {
        let counts = series(history, |point| point.objects);
        return charts::growth("Objects over time", &counts, 1000, format::count);
    }
    let sizes = series(history, |point| point.bytes.unwrap_or(0));
    charts::growth("Size over time", &sizes, 1024, format::size)
}

fn series(
    history: &[Point],
    amount: impl Fn(&Point) -> u64,
) -> Vec<(chrono::DateTime<chrono::Utc>, u64)> {
    history.iter().map(|point| (point.snapshot, amount(point))).collect()
}

fn snapshots(dataset: &Address, history: &[Point]) -> Markup {
    let head = html! { th { "Snapshot" } th.number { "Size" } th.number { "Size change" } th.number { "Objects" } th.number { "Objects change" } };
    let rows = html! {
        @for point in history.iter().rev().take(RECENT_SNAPSHOTS) {
            @let changes = Address { path: link::CHANGES, ..dataset.with("to", format::exact(point.snapshot)) };
            tr {
                td { @if point.change.is_some() { a href=(changes.href()) { (format::minute(point.snapshot)) } } @else { (format::minute(point.snapshot)) } }
                td.number { (format::size(point.bytes)) }
                td.number { (format::change(point.change.and_then(|change| change.bytes), format::size)) }
                td.number { (format::count(point.objects)) }
                td.number { (format::change(point.change.map(|change| change.objects), format::count)) }
            }
        }
    };
    html! {
        (parts::table("Snapshots", head, rows))
        @if history.len() > RECENT_SNAPSHOTS { footer { "The last " (RECENT_SNAPSHOTS) " of " (format::count(history.len() as u64)) ". The CSV file has all." } }
    }
}
