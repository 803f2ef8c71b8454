//! `find`: objects by prefix, glob, size, age and class.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use dandori_inventory::{Batch, Columns, KeyRange, State};
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::export::{self, Tables};
use super::page::Page;
use super::request::snapshot_request;
use super::view::{Moment, View, bucket_of, glob, require, within};
use super::{Answer, Cell, ErrorKind, FoundObject, Question, Result, Service, Size, Table, When};
use crate::storage::{ChangeKind, Objects, Sieve, Snapshot, Source};

/// How many changed keys are held at once while their objects are looked up.
const CHANGES_AT_ONCE: usize = 500_000;
const EXPORTED_AT_ONCE: usize = 4096;

snapshot_request! {
    /// Find objects by prefix, glob, size, age and class
    pub struct FindRequest {
        /// A key prefix, or s3://bucket/prefix [default: everything]
        pub prefix: Option<String>,
        /// Search this dataset; PREFIX is then relative to it
        #[arg(long, value_name = "NAME")]
        pub dataset: Option<String>,
        /// Match the file name, such as '*.mp4'; with a slash, match the key below PREFIX
        #[arg(long, value_name = "PATTERN")]
        pub glob: Option<String>,
        /// At least this large
        #[arg(long, value_name = "SIZE")]
        pub min_size: Option<Size>,
        /// At most this large
        #[arg(long, value_name = "SIZE")]
        pub max_size: Option<Size>,
        /// Modified at or after this date or time, or within this age, such as 7d
        #[arg(long, value_name = "WHEN")]
        pub newer_than: Option<When>,
        /// Modified before this date or time, or longer ago than this age
        #[arg(long, value_name = "WHEN")]
        pub older_than: Option<When>,
        /// In this storage class
        #[arg(long)]
        pub class: Option<String>,
        /// Only keys that this earlier snapshot lacks, such as "previous"
        #[arg(long, value_name = "WHEN")]
        pub added_since: Option<When>,
        /// Only objects added or overwritten since this earlier snapshot
        #[arg(long, value_name = "WHEN")]
        pub changed_since: Option<When>,
        /// Show at most this many [default: 1000; all in CSV]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
        /// Go on from an earlier answer's `next`
        #[arg(long)]
        pub cursor: Option<String>,
    }
}

/// A page of objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FindAnswer {
    pub snapshot: DateTime<Utc>,
    pub source: String,
    pub prefix: String,
    pub objects: Vec<FoundObject>,
    /// The cursor of the next page, which stays in the same snapshot; null on the last.
    pub next: Option<String>,
}

/// Everything that a request selects, in an order that repeats.
pub struct Selection {
    pub snapshot: DateTime<Utc>,
    pub source: String,
    pub bucket: String,
    pub prefix: String,
    /// Selects the same objects again, whatever has been refreshed since.
    pub pin: String,
    pub objects: Box<dyn Iterator<Item = Result<FoundObject>> + Send>,
}

/// How far into a [`Selection`] a reader got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    pub pin: String,
    pub taken: u64,
    /// The last key taken, which lets a sorted report be entered in the middle.
    pub last_key: Option<String>,
}

/// All that a selection depends on besides its request.
#[derive(Serialize, Deserialize)]
struct Pin {
    now: DateTime<Utc>,
    source: String,
    /// The ids of the snapshots, which change if a report is written over and read again.
    snapshot: String,
    since: Option<String>,
    prefix: String,
}

impl Question for FindRequest {
    const NAME: &'static str = "find";
    type Answer = FindAnswer;

    fn answer(self, service: &Service) -> Result<FindAnswer> {
        let page = Page::new(None, self.limit)?;
        let from = self.position()?;
        let Selection { snapshot, source, prefix, pin, objects, .. } =
            self.select(service, from.as_ref())?;
        let (objects, more) = page.cut(objects.take(page.reach()).try_collect()?);
        let next = Position {
            pin,
            taken: from.map_or(0, |from| from.taken).saturating_add(objects.len() as u64),
            last_key: objects.last().map(|object| object.key.clone()),
        };
        let next = serde_json::to_vec(&next).ok().filter(|_| more).map(hex::encode);
        Ok(FindAnswer { snapshot, source, prefix, objects, next })
    }

    /// Reads the selection once, however long it is.
    fn export(self, service: &Service) -> Result<Tables> {
        if self.limit.is_some() {
            return export::at_once(self, service);
        }
        let objects = self.select(service, self.position()?.as_ref())?.objects;
        let mut is_first = true;
        Ok(Box::new(objects.batching(move |objects| {
            let part: Result<Vec<_>> = objects.take(EXPORTED_AT_ONCE).collect();
            let is_over = !std::mem::take(&mut is_first) && part.as_ref().is_ok_and(Vec::is_empty);
            (!is_over).then(|| Ok(table(&part?)))
        })))
    }
}

impl FindRequest {
    /// Opens the whole selection, or what follows `from`. `limit` and `cursor` play no part.
    pub fn select(&self, service: &Service, from: Option<&Position>) -> Result<Selection> {
        let mut view = View::open(service)?;
        let pin = match from {
            Some(from) => serde_json::from_str(&from.pin).map_err(|_| bad_cursor())?,
            None => self.pin(&view)?,
        };
        view.now = pin.now;
        let source = view.place(None, Some(&pin.source))?.0;
        let pinned = |id: &String| {
            source.snapshots.iter().find(|snapshot| snapshot.id == *id).ok_or_else(|| {
                ErrorKind::NotFound.because("the snapshot that was being read has been replaced")
            })
        };
        let (snapshot, since) =
            (pinned(&pin.snapshot)?, pin.since.as_ref().map(pinned).transpose()?);
        let prefix = pin.prefix.clone();

        let mut range = KeyRange::prefix(&prefix);
        let mut skip = from.map_or(0, |from| from.taken);
        if let Some(last) = from.and_then(|from| from.last_key.as_ref()).filter(|_| snapshot.sorted)
        {
            let after = KeyRange { start: [last.as_bytes(), &[0]].concat(), end: None };
            (range, skip) = (range.intersect(&after), 0);
        }
        let admits = self.filter(&view, source, snapshot, &prefix)?;
        let rows = match since {
            Some(since) => self.changes(service, [since, snapshot], &prefix, range, admits)?,
            None => view.catalog.objects(snapshot, &range, self.columns(), admits)?,
        };
        let bucket = bucket_of(source).to_owned();
        let objects = rows.map(|row| Ok(row?)).filter(move |row| {
            // Errors are never among what is skipped.
            row.is_err() || skip.checked_sub(1).map(|left| skip = left).is_none()
        });
        let objects = objects.map_ok(move |object| FoundObject {
            bucket: bucket.clone(),
            key: object.key,
            size: object.size,
            last_modified: object.modified,
            etag: object.e_tag,
            storage_class: object.storage_class,
        });
        Ok(Selection {
            snapshot: snapshot.time,
            source: source.name.clone(),
            bucket: bucket_of(source).to_owned(),
            prefix,
            pin: serde_json::to_string(&pin).map_err(|error| ErrorKind::Failed.because(error))?,
            objects: Box::new(objects),
        })
    }

    fn position(&self) -> Result<Option<Position>> {
        let decode = |cursor: &String| serde_json::from_slice(&hex::decode(cursor).ok()?).ok();
        self.cursor.as_ref().map(|cursor| decode(cursor).ok_or_else(bad_cursor)).transpose()
    }

    /// Settles which snapshots and keys the request means now.
    fn pin(&self, view: &View) -> Result<Pin> {
        let (Moment { source, snapshot, earlier }, prefix) = self.scope(view)?;
        let since = match (self.added_since, self.changed_since) {
            (Some(_), Some(_)) => {
                return Err(
                    ErrorKind::Invalid.because("give added_since or changed_since, not both")
                );
            }
            (None, None) => None,
            // A first snapshot has none before it, so all that it holds is new.
            (Some(When::Previous), _) | (_, Some(When::Previous)) => earlier.last(),
            (added, changed) => Some(view.moment(source, added.or(changed))?.snapshot),
        };
        Ok(Pin {
            now: view.now,
            source: source.name.clone(),
            snapshot: snapshot.id.clone(),
            since: since.map(|since| since.id.clone()),
            prefix,
        })
    }

    fn scope<'v>(&self, view: &'v View) -> Result<(Moment<'v>, String)> {
        if self.dataset.is_none() {
            let (source, prefix) = view.place(self.prefix.as_deref(), self.source.as_deref())?;
            return Ok((view.moment(source, self.at)?, prefix));
        }
        let moments = view.moments(self.source.as_deref(), self.at)?;
        let targets = view.select(self.dataset.as_slice(), &moments, &view.datasets(&moments)?)?;
        let [target] = &targets[..] else {
            return Err(ErrorKind::Invalid.because("only one dataset can be searched at a time"));
        };
        Ok((target.moment, target.folder.path.clone() + self.prefix.as_deref().unwrap_or_default()))
    }

    /// What [`Self::filter`] looks at.
    fn columns(&self) -> Columns {
        let modified = self.newer_than.or(self.older_than).is_some();
        Columns { modified, class: self.class.is_some(), ..Columns::default() }
    }

    fn filter(
        &self,
        view: &View,
        source: &Source,
        snapshot: &Snapshot,
        prefix: &str,
    ) -> Result<impl Sieve + use<>> {
        let Self { min_size, max_size, class, .. } = self.clone();
        let instant = |when: Option<When>| -> Result<_> {
            match when.map(|when| when.start(view.now)) {
                Some(None) => Ok(Some(view.moment(source, when)?.snapshot.time)),
                time => Ok(time.flatten()),
            }
        };
        let milliseconds = |when| instant(when).map(|time| time.map(|it| it.timestamp_millis()));
        let (newer, older) = (milliseconds(self.newer_than)?, milliseconds(self.older_than)?);
        require(snapshot.has_sizes || min_size.or(max_size).is_none(), snapshot, "Size")?;
        require(snapshot.has_classes || class.is_none(), snapshot, "StorageClass")?;
        if newer.or(older).is_some() {
            let dated = view.catalog.report(snapshot)?.has_column("last_modified_date");
            require(dated, snapshot, "LastModifiedDate")?;
        }
        let whole_path = self.glob.as_ref().is_some_and(|pattern| pattern.contains('/'));
        let glob = self.glob.as_ref().map(|pattern| glob(pattern, false)).transpose()?;
        let below = prefix.len();

        Ok(move |batch: &Batch, row: usize| {
            let name = || {
                let key = batch.keys.value(row);
                let start = match whole_path {
                    true => below + usize::from(key.get(below) == Some(&b'/')),
                    false => memchr::memrchr(b'/', key).map_or(0, |slash| slash + 1),
                };
                OsStr::from_bytes(key.get(start..).unwrap_or_default())
            };
            let own_class = || batch.class(row).0.unwrap_or_default();
            batch.state(row) == State::Current
                && within(Size(batch.size(row).unwrap_or(0)), min_size, max_size)
                && newer.is_none_or(|time| batch.modified_ms(row).is_some_and(|it| it >= time))
                && older.is_none_or(|time| batch.modified_ms(row).is_some_and(|it| it < time))
                && class.as_ref().is_none_or(|class| class.eq_ignore_ascii_case(own_class()))
                && glob.as_ref().is_none_or(|glob| glob.is_match(name()))
        })
    }

    /// The rows of the keys that are new since `old`. A diff gives only keys, so the report is read
    /// again, one stretch of them at a time.
    fn changes(
        &self,
        service: &Service,
        [old, new]: [&Snapshot; 2],
        prefix: &str,
        range: KeyRange,
        admits: impl Sieve,
    ) -> Result<Objects> {
        let diff = service.catalog.diff((old, prefix), (new, prefix), &*service.observer)?;
        let (catalog, new, prefix) = (service.catalog.clone(), new.clone(), prefix.to_owned());
        let (overwritten, columns) = (self.changed_since.is_some(), self.columns());
        let keys = diff.changes().filter_map_ok(move |change| {
            let key = [prefix.as_bytes(), change.key.as_bytes()].concat();
            let wanted = change.kind == ChangeKind::Added
                || overwritten && change.kind == ChangeKind::Changed;
            (wanted && range.contains(&key)).then_some(key)
        });
        let stretches = keys.batching(move |keys| {
            let keys: Vec<Vec<u8>> = match keys.take(CHANGES_AT_ONCE).try_collect() {
                Ok(keys) => keys,
                Err(error) => return Some(Err(error)),
            };
            let range = KeyRange::between(keys.first()?, keys.last()?);
            let (keys, admits) = (Arc::new(HashSet::from_iter(keys)), admits.clone());
            let is_new = move |batch: &Batch, row| {
                keys.contains(batch.keys.value(row)) && admits(batch, row)
            };
            Some(catalog.objects(&new, &range, columns, is_new))
        });
        Ok(Box::new(stretches.flatten_ok().map(Result::flatten)))
    }
}

fn bad_cursor() -> super::Error {
    ErrorKind::Invalid.because("the cursor is not one that an earlier answer gave")
}

impl Answer for FindAnswer {
    fn table(&self) -> Table {
        table(&self.objects)
    }
}

fn table(objects: &[FoundObject]) -> Table {
    let columns = ["bucket", "key", "size", "last_modified", "etag", "storage_class"];
    Table::of(columns, objects, |object| {
        [
            Cell::text(&object.bucket),
            Cell::text(&object.key),
            Cell::maybe(object.size, Cell::Bytes),
            Cell::maybe(object.last_modified, Cell::Time),
            Cell::maybe(object.etag.as_ref(), Cell::text),
            Cell::maybe(object.storage_class.as_ref(), Cell::text),
        ]
    })
}
