//! `diff`: what differs between two snapshots or two sources.

mod basis;
mod folders;
mod sides;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::basis::Aspect;
use self::basis::aspects;
pub(super) use self::basis::blind_spot;
use self::folders::{Comparison, depth_of};
use self::sides::Sides;
use super::measure::Measure;
use super::page::{Page, Sorter};
use super::view::View;
use super::{Answer, Cell, Change, Move, Question, Result, Service, Table, When, counted};
use crate::storage::{self, Basis, ChangeKind, Snapshot};

const ONLY_DATASETS: &str =
    "only whole datasets were compared, since a snapshot's folder index is no longer kept";

/// Compare two snapshots, sources or pins, by folder or by object
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct DiffRequest {
    /// A dataset's name, a glob over names, a folder, or s3://bucket/folder [default: everything]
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
    /// Take the older side from this pin
    #[arg(long, value_name = "NAME")]
    pub pin: Option<String>,
    /// Take the newer side from this pin
    #[arg(long, value_name = "NAME")]
    pub to_pin: Option<String>,
    /// Compare folder totals, from the index, or every object, from the reports [default: folder]
    #[arg(long)]
    pub by: Option<DiffBy>,
    /// By object: leave ETags and times out, as for a copy in a bucket that KMS encrypts
    #[arg(long)]
    pub size_only: bool,
    /// Answer "no" if anything differs: `ok` is false, and the exit status is 1
    #[arg(long)]
    pub exit_code: bool,
    /// Go this many levels down [default: by folder, to the datasets or 1; by object, all]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
    /// List only differences of this kind; the totals count all
    #[arg(long)]
    pub kind: Option<DifferenceKind>,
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
    /// What both sides have, and so all that could be found to differ.
    pub compared: Vec<Aspect>,
    /// Whether nothing differs in those.
    pub same: bool,
    /// False if `exit_code` was given and something differs.
    pub ok: bool,
    /// The net change under the prefix.
    pub change: Change,
    pub added: Tally,
    pub removed: Tally,
    pub changed: Tally,
    /// How many of the changed differ only in their storage class.
    pub moved: u64,
    /// Objects of equal size whose ETags cannot be compared. They are not among the changed.
    pub unverified: u64,
    /// What the comparison cannot see.
    pub notes: Vec<String>,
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
    /// Of an object, or of a folder whose totals stayed the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<Move>,
}

/// How something differs.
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
        let view = match (&self.pin, &self.to_pin) {
            (Some(_), Some(_)) => View::open_even_if_empty(service)?,
            _ => View::open(service)?,
        };
        let sides = self.sides(&view)?;
        let Sides { older, newer, folders } = &sides;
        let zero = (older.has_sizes && newer.has_sizes).then_some(0);
        let none = Tally { count: 0, bytes: zero };
        let mut answer = DiffAnswer {
            snapshot: newer.time,
            source: newer.source.clone(),
            prefix: sides.root(),
            from: older.time,
            from_source: older.source.clone(),
            by: self.by.unwrap_or_default(),
            compared: Vec::new(),
            same: true,
            ok: true,
            change: Change { objects: 0, bytes: zero },
            added: none,
            removed: none,
            changed: none,
            moved: 0,
            unverified: 0,
            notes: Vec::new(),
            differences: Vec::new(),
            more: false,
        };

        let mut sorter = Sorter::new(page, |a: &Difference, b: &Difference| a.path.cmp(&b.path));
        for (old, new) in folders {
            let pair = [(*older, old.as_str()), (*newer, new.as_str())];
            let found = |difference| {
                if self.lists(&difference) {
                    sorter.push(difference);
                }
            };
            match answer.by {
                DiffBy::Folder => {
                    // Each match of a glob is one row.
                    let depth = self.depth.or((folders.len() > 1).then_some(0));
                    answer.compare_folders(&view, pair, depth, found)?;
                }
                DiffBy::Object => {
                    answer.compare_objects(service, pair, &self, page.reach(), found)?;
                }
            }
        }
        (answer.differences, answer.more) = sorter.finish();
        answer.same = answer.added.count + answer.removed.count + answer.changed.count == 0;
        answer.ok = answer.same || !self.exit_code;
        Ok(answer)
    }
}

impl DiffRequest {
    fn lists(&self, difference: &Difference) -> bool {
        self.kind.is_none_or(|kind| kind == difference.kind)
    }
}

/// How many levels below a folder its deepest datasets are, or 1.
fn depth_of_datasets(view: &View, (snapshot, prefix): Side) -> Result<u32> {
    let datasets = view.catalog.datasets(snapshot)?.into_iter().map(|it| it.folder);
    let below = datasets.filter(|folder| folder.path.starts_with(prefix));
    Ok(below.map(|folder| folder.depth - depth_of(prefix)).max().unwrap_or(0).max(1))
}

impl DiffAnswer {
    fn compare_folders(
        &mut self,
        view: &View,
        sides @ [old, new]: [Side; 2],
        depth: Option<usize>,
        found: impl FnMut(Difference),
    ) -> Result<()> {
        let basis = Basis::of_totals(old, new);
        self.compared = aspects(Aspect::Count, basis);
        let compares_classes = basis.class;
        let mut comparison = Comparison { view, sides, compares_classes, answer: self, found };
        let is_indexed = old.0.indexed && new.0.indexed;
        if !is_indexed && depth.unwrap_or(0) == 0 && comparison.by_dataset()? {
            self.notes = vec![ONLY_DATASETS.to_owned()];
            return Ok(());
        }
        comparison.by_index(match depth {
            Some(depth) => u32::try_from(depth).unwrap_or(u32::MAX),
            None => depth_of_datasets(view, new)?,
        })
    }

    /// Counts all differences, and hands over at least the `first` that the request lists.
    fn compare_objects(
        &mut self,
        service: &Service,
        [old, new]: [Side; 2],
        request: &DiffRequest,
        first: usize,
        mut found: impl FnMut(Difference),
    ) -> Result<()> {
        let size_only = request.size_only;
        let basis =
            if size_only { Basis::of_totals(old, new) } else { service.catalog.basis(old, new)? };
        self.compared = aspects(Aspect::Key, basis);
        let diff = service.catalog.diff(old, new, basis, &*service.observer)?;
        self.unverified += diff.unverified;
        if let Some(depth) = request.depth {
            for change in diff.changes() {
                let change = change?;
                if change.key.matches('/').count() < depth {
                    self.moved += u64::from(change.kind == ChangeKind::Moved);
                    let difference = Difference::of_object(change, old, new);
                    self.count(difference.kind, 1, difference.change);
                    found(difference);
                }
            }
        } else {
            self.count_all(&diff);
            let differences = diff.changes().map_ok(|it| Difference::of_object(it, old, new));
            for difference in differences.filter_ok(|it| request.lists(it)).take(first) {
                found(difference?);
            }
        }
        self.notes = self.caveats(basis, size_only);
        Ok(())
    }

    fn count_all(&mut self, diff: &storage::Diff) {
        self.moved += diff.moved.objects;
        let tallies = [
            (DifferenceKind::Added, &diff.added, 1),
            (DifferenceKind::Removed, &diff.removed, -1),
            (DifferenceKind::Changed, &diff.changed, 0),
            (DifferenceKind::Changed, &diff.moved, 0),
        ];
        for (kind, tally, sign) in tallies {
            let change =
                Change { objects: sign * tally.objects.cast_signed(), bytes: Some(tally.bytes) };
            self.count(kind, tally.objects, change);
        }
    }

    fn caveats(&self, basis: Basis, is_as_asked: bool) -> Vec<String> {
        let mut notes = Vec::from_iter(blind_spot(basis).filter(|_| !is_as_asked));
        if self.unverified > 0 {
            notes.push(format!(
                "{} could be compared by size alone, since the ETag of a multipart upload \
                 depends on the size of its parts",
                counted(self.unverified, "object")
            ));
        }
        if basis.e_tag && !basis.same_place && self.changed.count > 0 {
            notes.push(
                "ETags are not content hashes across buckets: under SSE-KMS or SSE-C they differ \
                 for equal content, and `--size-only` leaves them out"
                    .to_owned(),
            );
        }
        notes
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

impl Difference {
    fn of(
        path: String,
        kind: DifferenceKind,
        [before, now]: [Measure; 2],
        moved: Option<Move>,
    ) -> Self {
        let (Measure { objects, bytes }, change) = (now, now.since(before));
        Self { path, kind, objects, bytes, change, moved }
    }

    fn of_object(change: storage::Change, old: Side, new: Side) -> Self {
        let kind = match change.kind {
            ChangeKind::Added => DifferenceKind::Added,
            ChangeKind::Removed => DifferenceKind::Removed,
            ChangeKind::Changed | ChangeKind::Moved => DifferenceKind::Changed,
        };
        let measure = |absent: bool, bytes, (snapshot, _): Side| match absent {
            true => Measure::nothing(snapshot),
            false => Measure { objects: 1, bytes },
        };
        let before = measure(kind == DifferenceKind::Added, change.old_size, old);
        let now = measure(kind == DifferenceKind::Removed, change.new_size, new);
        let moved = change.moved.map(|(from, to)| Move { from, to });
        Self::of(format!("{}{}", new.1, change.key), kind, [before, now], moved)
    }
}

impl Answer for DiffAnswer {
    fn has_more(&self) -> bool {
        self.more
    }

    fn table(&self) -> Table {
        let columns =
            ["kind", "path", "objects", "bytes", "objects_change", "bytes_change", "moved"];
        Table::of(columns, &self.differences, |difference| {
            [
                Cell::name(difference.kind),
                Cell::text(&difference.path),
                Cell::Count(difference.objects),
                Cell::maybe(difference.bytes, Cell::Bytes),
                Cell::CountChange(difference.change.objects),
                Cell::maybe(difference.change.bytes, Cell::BytesChange),
                Cell::maybe(difference.moved.as_ref(), Cell::text),
            ]
        })
    }
}
