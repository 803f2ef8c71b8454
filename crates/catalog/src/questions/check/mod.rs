//! `check`: whether the data looks as it should.

use chrono::{DateTime, TimeDelta, Utc};
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::walk::Odd;
pub(super) use self::walk::Walks;
use super::history::{self, Point};
use super::measure::Measure;
use super::page::Page;
use super::request::snapshot_request;
use super::view::{Moment, Target, View, require, share, within};
use super::{
    Answer, Cell, Question, Result, Service, Size, Table, When, counted, readable_age,
    readable_size,
};
use crate::storage::Folder;

mod layouts;
mod siblings;
mod walk;

/// How many earlier snapshots say what is usual.
const WINDOW: usize = 7;
const DEFAULT_MAX_DROP: f64 = 10.0;
/// A daily report can take two days to arrive.
const DEFAULT_MAX_AGE: TimeDelta = TimeDelta::days(3);

snapshot_request! {
    /// Flag sudden drops, odd folders, empty files, a stale report and unmet expectations
    pub struct CheckRequest {
        /// Datasets' names, globs over them, or folders [default: all datasets]
        #[arg(value_name = "DATASET")]
        pub datasets: Vec<String>,
        /// Flag a loss of more than this share of objects or bytes [default: 10]
        #[arg(long, value_name = "PERCENT")]
        pub max_drop: Option<f64>,
        /// Flag a folder whose count is this far from that of siblings that agree [default: 10, and over four files]
        #[arg(long, value_name = "PERCENT")]
        pub max_deviation: Option<f64>,
        /// Flag a dataset with more empty files than this [default: 0]
        #[arg(long, value_name = "N")]
        pub max_empty: Option<u64>,
        /// Flag a snapshot older than this date, time or age [default: 3d, or twice the usual interval; none with --at]
        #[arg(long, value_name = "WHEN")]
        pub max_age: Option<When>,
        /// Expect at least this many objects in each
        #[arg(long, value_name = "N")]
        pub min_objects: Option<u64>,
        /// Expect at most this many objects in each
        #[arg(long, value_name = "N")]
        pub max_objects: Option<u64>,
        /// Expect each to be at least this large
        #[arg(long, value_name = "SIZE")]
        pub min_size: Option<Size>,
        /// Expect each to be at most this large
        #[arg(long, value_name = "SIZE")]
        pub max_size: Option<Size>,
        /// Leave out these rules
        #[arg(long, value_name = "RULE", value_delimiter = ',')]
        pub skip: Vec<Rule>,
        /// Show at most this many findings [default: 1000; all in CSV]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
    }
}

/// A reason to flag something.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The report is old
    Stale,
    /// A stated bound does not hold
    Expectation,
    /// Much less than in recent snapshots
    Drop,
    /// A count out of line with sibling folders, or a subfolder that they have and it lacks
    Siblings,
    /// Files of zero bytes
    Empty,
}

/// What was flagged, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckAnswer {
    pub snapshot: DateTime<Utc>,
    /// True when nothing was flagged.
    pub ok: bool,
    /// How many datasets or folders were checked.
    pub checked: usize,
    /// How many findings there are, shown or not.
    pub flagged: usize,
    pub findings: Vec<Finding>,
}

/// One thing that looks wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub rule: Rule,
    pub source: String,
    /// Null when it concerns the whole source.
    pub dataset: Option<String>,
    pub prefix: String,
    pub message: String,
}

impl Question for CheckRequest {
    const NAME: &'static str = "check";
    type Answer = CheckAnswer;

    fn unlimited(&self) -> Option<Self> {
        self.limit.is_none().then(|| Self { limit: Page::most(None), ..self.clone() })
    }

    fn answer(self, service: &Service) -> Result<CheckAnswer> {
        let page = Page::new(None, self.limit)?;
        let view = View::open(service)?;
        let mut moments = view.moments(self.source.as_deref(), self.at)?;
        let mut targets = view.datasets(&moments)?;
        targets.extend(vanished(&view, &moments, &targets)?);
        if !self.datasets.is_empty() {
            targets = view.select(&self.datasets, &moments, &targets)?;
            moments.retain(|moment| {
                targets.iter().any(|it| it.moment.source.name == moment.source.name)
            });
        }
        if targets.is_empty() && (self.min_objects.is_some() || self.min_size.is_some()) {
            let why =
                "there is no dataset to hold to these minimums; see the patterns in `sources`";
            return Err(super::ErrorKind::NotFound.because(why));
        }

        let mut findings = Vec::new();
        for &moment in &moments {
            let own = targets.iter().filter(|it| it.moment.source.name == moment.source.name);
            findings.extend(self.check(&view, moment, &own.collect_vec())?);
        }
        findings.retain(|finding| !self.skip.contains(&finding.rule));
        findings.sort_by_key(|finding| finding.rule);
        Ok(CheckAnswer {
            snapshot: view.oldest(&moments),
            ok: findings.is_empty(),
            checked: targets.len(),
            flagged: findings.len(),
            findings: page.cut(findings).0,
        })
    }
}

impl CheckRequest {
    fn check(&self, view: &View, moment: Moment, targets: &[&Target]) -> Result<Vec<Finding>> {
        let Moment { source, snapshot, earlier } = moment;
        require(snapshot.has_sizes || self.min_size.or(self.max_size).is_none(), snapshot, "Size")?;
        let max_drop = share("max_drop", self.max_drop.unwrap_or(DEFAULT_MAX_DROP))?;
        let max_deviation = self.max_deviation.map(|it| share("max_deviation", it)).transpose()?;
        let finding = |rule, dataset: Option<&String>, prefix: &str, message| Finding {
            rule,
            source: source.name.clone(),
            dataset: dataset.cloned(),
            prefix: prefix.to_owned(),
            message,
        };
        let mut findings = Vec::new();
        findings
            .extend(self.staleness(view, moment)?.map(|why| finding(Rule::Stale, None, "", why)));

        let paths = targets.iter().map(|target| target.folder.path.as_str()).collect_vec();
        let pasts =
            history::points(view, &earlier[earlier.len().saturating_sub(WINDOW)..], &paths)?;
        for (Target { name, folder, .. }, past) in targets.iter().copied().zip(pasts) {
            let now = Measure::of(folder);
            let empty = folder.totals.empty_files();
            let reasons = [
                (
                    Rule::Expectation,
                    unmet(now.objects, self.min_objects, self.max_objects, objects),
                ),
                (
                    Rule::Expectation,
                    unmet(Size(now.bytes.unwrap_or(0)), self.min_size, self.max_size, |it| {
                        readable_size(it.0)
                    }),
                ),
                (Rule::Drop, drop_from(&past, now, max_drop)),
                (
                    Rule::Empty,
                    (empty > self.max_empty.unwrap_or(0))
                        .then(|| format!("{} of zero bytes", objects(empty))),
                ),
            ];
            for (rule, why) in reasons {
                findings.extend(why.map(|why| finding(rule, Some(name), &folder.path, why)));
            }
        }

        if !self.skip.contains(&Rule::Siblings) {
            let nested = targets.iter().filter(|target| target.folder.children > 0);
            let roots = nested.clone().map(|target| &target.folder).collect_vec();
            let odd = walk::odd_folders(view.service, snapshot, &roots, max_deviation)?;
            for (Target { name, .. }, odd) in nested.zip(odd) {
                let flag =
                    |it: &Odd| finding(Rule::Siblings, Some(name), &it.path, it.message.clone());
                findings.extend(odd.iter().map(flag));
            }
        }
        Ok(findings)
    }

    fn staleness(
        &self,
        view: &View,
        Moment { source, snapshot, earlier }: Moment,
    ) -> Result<Option<String>> {
        let oldest_allowed = match self.max_age.map(|age| age.start(view.now)) {
            Some(Some(time)) => time,
            Some(None) => view.moment(source, self.max_age)?.snapshot.time,
            None if self.at.is_some_and(|at| at != When::Latest) => return Ok(None),
            None => {
                let times = earlier.iter().chain([snapshot]).rev().take(WINDOW).map(|it| it.time);
                let usual = median(times.tuple_windows().map(|(later, sooner)| later - sooner));
                // S3 Inventory is weekly at its rarest.
                view.now
                    - DEFAULT_MAX_AGE.max(usual.unwrap_or_default().min(TimeDelta::weeks(1)) * 2)
            }
        };
        let age = |time: DateTime<Utc>| readable_age(view.now - time);
        let message = || {
            format!(
                "the snapshot is {} old; the limit is {}",
                age(snapshot.time),
                age(oldest_allowed)
            )
        };
        Ok((snapshot.time < oldest_allowed).then(message))
    }
}

/// Datasets that a recent snapshot had and this one lacks: the greatest drop of all.
fn vanished<'m>(
    view: &View,
    moments: &[Moment<'m>],
    present: &[Target<'m>],
) -> Result<Vec<Target<'m>>> {
    let present: HashSet<_> =
        present.iter().map(|it| (&it.moment.source.name, &it.folder.path)).collect();
    let mut gone = Vec::new();
    for &moment in moments {
        let recent = moment.earlier.iter().rev().take(WINDOW);
        let recent: Vec<_> = recent.map(|it| view.measures(it)).try_collect()?;
        let before = recent.iter().flat_map(|datasets| datasets.keys());
        let lost = before.filter(|path| !present.contains(&(&moment.source.name, *path)));
        let lost = lost.map(String::as_str).sorted().dedup().collect_vec();
        if lost.is_empty() {
            continue;
        }
        // A folder that merely stopped being a dataset, by a change of patterns, is still there.
        for (path, left) in lost.iter().zip(view.measure(moment.snapshot, &lost)?) {
            if left.is_none_or(|left| left.objects == 0) {
                let name = path.strip_suffix('/').unwrap_or(path).to_owned();
                gone.push(Target {
                    moment,
                    name,
                    folder: Folder { path: (*path).to_owned(), ..Folder::default() },
                });
            }
        }
    }
    Ok(gone)
}

/// Compares with the last snapshot and with the usual one, so that a loss stays flagged for some
/// days and is not hidden by recent growth.
fn drop_from(past: &[Point], now: Measure, max_drop: f64) -> Option<String> {
    let fell = |figure: fn(&Point) -> Option<u64>, now: u64, show: fn(u64) -> String| {
        let before = figure(past.last()?).max(median(past.iter().filter_map(figure)))?;
        let loss = before.checked_sub(now)? as f64 / before.max(1) as f64;
        (loss > max_drop).then(|| {
            format!("fell by {:.0}%, from {} to {}", loss * 100.0, show(before), show(now))
        })
    };
    fell(|point| Some(point.objects), now.objects, objects)
        .or_else(|| fell(|point| point.bytes, now.bytes?, readable_size))
}

fn unmet<T: Copy + PartialOrd>(
    value: T,
    min: Option<T>,
    max: Option<T>,
    show: fn(T) -> String,
) -> Option<String> {
    let (word, bound) = if within(value, min, None) { ("most", max?) } else { ("least", min?) };
    (!within(value, min, max))
        .then(|| format!("has {}; expected at {word} {}", show(value), show(bound)))
}

fn objects(count: u64) -> String {
    counted(count, "object")
}

fn median<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut sorted = values.sorted();
    sorted.nth(sorted.len() / 2)
}

impl Answer for CheckAnswer {
    fn has_more(&self) -> bool {
        self.findings.len() < self.flagged
    }

    fn table(&self) -> Table {
        Table::of(["source", "rule", "dataset", "prefix", "message"], &self.findings, |finding| {
            [
                Cell::text(&finding.source),
                Cell::name(finding.rule),
                Cell::maybe(finding.dataset.as_ref(), Cell::text),
                Cell::text(&finding.prefix),
                Cell::text(&finding.message),
            ]
        })
    }
}
