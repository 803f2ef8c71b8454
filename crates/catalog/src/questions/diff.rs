//! `diff`: what differs between two snapshots or two sources.

use std::cmp::Ordering;

use chrono::{DateTime, Utc};
use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::measure::Measure;
use super::page::{Page, Sorter};
use super::view::{Moment, View, as_folder};
use super::{Answer, Cell, Change, ErrorKind, Question, Result, Service, Table, When};
use crate::storage::{self, ChangeKind, Folder, Snapshot};

/// Compare two snapshots or two sources, by folder or by object
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct DiffRequest {
    /// A folder, or s3://bucket/folder [default: everything]
    pub prefix: Option<String>,
    /// The source to ask, when several are known
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// The older snapshot [default: the one before --to; with --against, the latest]
    #[arg(long, value_name = "WHEN")]
    pub from: Option<When>,
    /// The newer snapshot [default: latest]
    #[arg(long, value_name = "WHEN")]
    pub to: Option<When>,
    /// Take the older side from this source, such as the origin of a copy; SOURCE/PREFIX if its keys start otherwise
    #[arg(long, value_name = "SOURCE")]
    pub against: Option<String>,
    /// Compare folder totals, from the index, or every object, from the reports [default: folder]
    #[arg(long)]
    pub by: Option<DiffBy>,
    /// By folder: go this many levels down [default: to the datasets, or 1]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
    /// Skip this many differences
    #[arg(long, value_name = "N")]
    pub offset: Option<usize>,
    /// Show at most this many; the totals count all [default: 1000; all in CSV]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// What a diff compares.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum DiffBy {
    #[default]
    Folder,
    Object,
}

/// Totals of all differences, and a page of them in key order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DiffAnswer {
    /// The newer side's snapshot.
    pub snapshot: DateTime<Utc>,
    pub source: String,
    pub prefix: String,
    /// The older side's snapshot.
    pub from: DateTime<Utc>,
    pub from_source: String,
    pub by: DiffBy,
    /// The net change under the prefix.
    pub change: Change,
    pub added: Tally,
    pub removed: Tally,
    pub changed: Tally,
    pub differences: Vec<Difference>,
    /// Whether another page follows.
    pub more: bool,
}

/// All differences of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    /// How many folders or objects.
    pub count: u64,
    /// The bytes gained by them; below zero for a loss.
    pub bytes: Option<i64>,
}

/// A folder or object that differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// Its prefix or key.
    pub path: String,
    pub kind: DifferenceKind,
    /// On the newer side.
    pub objects: u64,
    pub bytes: Option<u64>,
    pub change: Change,
}

/// How something differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    Added,
    Removed,
    Changed,
}

/// A folder of one snapshot.
type Side<'a> = (&'a Snapshot, &'a str);

impl Question for DiffRequest {
    const NAME: &'static str = "diff";
    type Answer = DiffAnswer;

    fn unlimited(&self) -> Option<Self> {
        self.limit.is_none().then(|| Self { limit: Page::most(self.offset), ..self.clone() })
    }

    fn answer(self, service: &Service) -> Result<DiffAnswer> {
        let page = Page::new(self.offset, self.limit)?;
        let view = View::open(service)?;
        let (source, prefix) = view.place(self.prefix.as_deref(), self.source.as_deref())?;
        let prefix = as_folder(&prefix);
        let newer = view.moment(source, self.to)?;
        let (older, older_prefix) = self.older_side(&view, newer, &prefix)?;
        let (old, new) = ((older, older_prefix.as_str()), (newer.snapshot, prefix.as_str()));

        let zero = (older.has_sizes && newer.snapshot.has_sizes).then_some(0);
        let none = Tally { count: 0, bytes: zero };
        let mut answer = DiffAnswer {
            snapshot: newer.snapshot.time,
            source: source.name.clone(),
            prefix: prefix.clone(),
            from: older.time,
            from_source: older.source.clone(),
            by: self.by.unwrap_or_default(),
            change: Change { objects: 0, bytes: zero },
            added: none,
            removed: none,
            changed: none,
            differences: Vec::new(),
            more: false,
        };
        (answer.differences, answer.more) = match answer.by {
            DiffBy::Folder => answer.compare_folders(&view, old, new, self.depth, page)?,
            DiffBy::Object => answer.compare_objects(service, old, new, page)?,
        };
        // "No changes" must not be the answer for a misspelt folder.
        if answer.differences.is_empty() && self.offset.unwrap_or(0) == 0 && !prefix.is_empty() {
            let found = view.measure(newer.snapshot, &[prefix.as_str()])?;
            if found.iter().flatten().any(|it| it.objects == 0) && answer.removed.count == 0 {
                return Err(
                    ErrorKind::NotFound.because(format!("no folder {prefix:?} holds any object"))
                );
            }
        }
        Ok(answer)
    }
}

impl DiffRequest {
    fn older_side<'v>(
        &self,
        view: &'v View,
        newer: Moment<'v>,
        prefix: &str,
    ) -> Result<(&'v Snapshot, String)> {
        if let Some(against) = &self.against {
            let (source, own) = view.source_and_prefix(against)?;
            let prefix = as_folder(own.unwrap_or(prefix));
            return Ok((view.moment(source, self.from)?.snapshot, prefix));
        }
        let older = match self.from {
            Some(from) => view.moment(newer.source, Some(from))?.snapshot,
            None => newer.earlier.last().ok_or_else(|| {
                let name = &newer.source.name;
                ErrorKind::NotFound
                    .because(format!("{name} has no earlier snapshot to compare with"))
            })?,
        };
        Ok((older, prefix.to_owned()))
    }
}

impl DiffAnswer {
    /// Compares the folders `depth` levels down, and the objects that lie above them as `FOLDER/*`,
    /// so that the rows add up to the whole change.
    fn compare_folders(
        &mut self,
        view: &View,
        old: Side,
        new: Side,
        depth: Option<usize>,
        page: Page,
    ) -> Result<(Vec<Difference>, bool)> {
        let top = |prefix: &str| prefix.matches('/').count() as u32;
        let depth = match depth {
            Some(depth) => u32::try_from(depth).unwrap_or(u32::MAX),
            None => {
                let datasets = view.catalog.datasets(new.0)?.into_iter().map(|it| it.folder);
                let below = datasets.filter(|folder| folder.path.starts_with(new.1));
                below.map(|folder| folder.depth - top(new.1)).max().unwrap_or(0).max(1)
            }
        };
        let (old_index, new_index) = (view.catalog.index(old.0)?, view.catalog.index(new.0)?);
        let mut sorter = Sorter::new(page, |a: &Difference, b: &Difference| a.path.cmp(&b.path));
        for level in 0..=depth {
            let olds = old_index.level(old.1, top(old.1) + level);
            let news = new_index.level(new.1, top(new.1) + level);
            let pairs = olds.merge_join_by(news, |a, b| match (a, b) {
                (Ok(a), Ok(b)) => a.path[old.1.len()..].cmp(&b.path[new.1.len()..]),
                _ => Ordering::Equal,
            });
            let mut pairs = pairs.peekable();
            if pairs.peek().is_none() {
                break;
            }
            for pair in pairs {
                let (before, now) = match pair {
                    EitherOrBoth::Left(before) => (Some(before?), None),
                    EitherOrBoth::Right(now) => (None, Some(now?)),
                    EitherOrBoth::Both(before, now) => (Some(before?), Some(now?)),
                };
                let whole = level == depth;
                let measures =
                    [(&before, old.0), (&now, new.0)].map(|(it, side)| part(it, side, whole));
                let Some(mut difference) = Difference::between(measures) else { continue };
                let rest = before.map(|it| it.path[old.1.len()..].to_owned()).unwrap_or_default();
                difference.path = now.map_or_else(|| format!("{}{rest}", new.1), |it| it.path);
                difference.path.extend((!whole).then_some('*'));
                self.count(difference.kind, 1, difference.change);
                sorter.push(difference);
            }
        }
        Ok(sorter.finish())
    }

    fn compare_objects(
        &mut self,
        service: &Service,
        old: Side,
        new: Side,
        page: Page,
    ) -> Result<(Vec<Difference>, bool)> {
        let diff = service.catalog.diff(old, new, &*service.observer)?;
        let tallies = [
            (DifferenceKind::Added, &diff.added, 1),
            (DifferenceKind::Removed, &diff.removed, -1),
            (DifferenceKind::Changed, &diff.changed, 0),
        ];
        for (kind, tally, sign) in tallies {
            let change =
                Change { objects: sign * tally.objects.cast_signed(), bytes: Some(tally.bytes) };
            self.count(kind, tally.objects, change);
        }
        let first =
            diff.changes().take(page.reach()).map_ok(|it| Difference::of_object(&it, old, new));
        Ok(page.cut(first.try_collect()?))
    }

    fn count(&mut self, kind: DifferenceKind, count: u64, change: Change) {
        let add = |sum: Option<i64>| sum.zip(change.bytes).map(|(a, b)| a.saturating_add(b));
        let tally = match kind {
            DifferenceKind::Added => &mut self.added,
            DifferenceKind::Removed => &mut self.removed,
            DifferenceKind::Changed => &mut self.changed,
        };
        *tally = Tally { count: tally.count + count, bytes: add(tally.bytes) };
        self.change =
            Change { objects: self.change.objects + change.objects, bytes: add(self.change.bytes) };
    }
}

/// A folder's whole subtree, or only its own objects.
fn part(folder: &Option<Folder>, snapshot: &Snapshot, whole: bool) -> Measure {
    let (objects, bytes) = match folder {
        Some(folder) if whole => return Measure::of(folder),
        Some(folder) => (folder.direct_objects, folder.direct_bytes),
        None => (0, 0),
    };
    Measure { objects, bytes: snapshot.has_sizes.then_some(bytes) }
}

impl Difference {
    /// Without its path; `None` when the totals are the same.
    fn between([before, now]: [Measure; 2]) -> Option<Self> {
        let change = now.since(before);
        let kind = match (before.objects, now.objects) {
            _ if change.objects == 0 && change.bytes.unwrap_or(0) == 0 => return None,
            (0, _) => DifferenceKind::Added,
            (_, 0) => DifferenceKind::Removed,
            _ => DifferenceKind::Changed,
        };
        Some(Self { path: String::new(), kind, objects: now.objects, bytes: now.bytes, change })
    }

    fn of_object(change: &storage::Change, old: Side, new: Side) -> Self {
        let kind = match change.kind {
            ChangeKind::Added => DifferenceKind::Added,
            ChangeKind::Removed => DifferenceKind::Removed,
            ChangeKind::Changed => DifferenceKind::Changed,
        };
        let measure = |absent: bool, bytes, (snapshot, _): Side| match absent {
            true => part(&None, snapshot, true),
            false => Measure { objects: 1, bytes },
        };
        let before = measure(kind == DifferenceKind::Added, change.old_size, old);
        let now = measure(kind == DifferenceKind::Removed, change.new_size, new);
        let path = format!("{}{}", new.1, change.key);
        Self { path, kind, objects: now.objects, bytes: now.bytes, change: now.since(before) }
    }
}

impl Answer for DiffAnswer {
    fn has_more(&self) -> bool {
        self.more
    }

    fn table(&self) -> Table {
        let columns = ["kind", "path", "objects", "bytes", "objects_change", "bytes_change"];
        Table::of(columns, &self.differences, |difference| {
            [
                Cell::name(difference.kind),
                Cell::text(&difference.path),
                Cell::Count(difference.objects),
                Cell::maybe(difference.bytes, Cell::Bytes),
                Cell::CountChange(difference.change.objects),
                Cell::maybe(difference.change.bytes, Cell::BytesChange),
            ]
        })
    }
}
