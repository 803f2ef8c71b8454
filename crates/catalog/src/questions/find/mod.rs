//! `find`: objects by prefix, glob, size, age and class.

mod filter;
mod marker;
mod pattern;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use dandori_inventory::{Batch, Columns, KeyRange};
use foldhash::HashSet;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::filter::Filters;
pub use self::marker::Claimant;
use super::diff::blind_spot;
use super::export::{self, Tables};
use super::names::Place;
use super::page::Page;
use super::request::filtered_request;
use super::view::{Moment, View, bucket_of};
use super::{Answer, Cell, ErrorKind, FoundObject, Question, Result, Service, Size, Table, When};
use crate::storage::{Basis, ChangeKind, FolderIndex, Objects, Sieve, Snapshot, range_of};

/// What S3 Batch Operations wants encoded in a key.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
/// S3's id for a version that was written while versioning was off. Reports leave it empty.
const NULL_VERSION: &str = "null";
/// How many changed keys are held at once while their objects are looked up.
const CHANGES_AT_ONCE: usize = 500_000;
const EXPORTED_AT_ONCE: usize = 4096;

filtered_request! {
    /// Find objects by prefix, glob, size, age and class
    pub struct FindRequest {
        /// A dataset's name, a glob over names, a folder, the start of keys, or s3://bucket/prefix [default: everything]
        pub prefix: Option<String>,
        /// Take PREFIX as the start of keys and never as a name; it may then match nothing
        #[arg(long)]
        pub starts_with: bool,
        /// Ask about this pin instead of a snapshot
        #[arg(long, value_name = "NAME")]
        pub pin: Option<String>,
        /// Search this dataset; PREFIX is then relative to it
        #[arg(long, value_name = "NAME")]
        pub dataset: Option<String>,
        /// Only keys that this earlier snapshot lacks, such as "previous"
        #[arg(long, value_name = "WHEN")]
        pub added_since: Option<When>,
        /// Only objects added or overwritten since this earlier snapshot
        #[arg(long, value_name = "WHEN")]
        pub changed_since: Option<When>,
        /// Write the objects as a manifest for another service; all of them, unless --limit is given
        #[arg(long)]
        pub format: Option<FindFormat>,
        /// Show at most this many [default: 1000; all in CSV]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
        /// Go on from an earlier answer's `next`
        #[arg(long)]
        pub cursor: Option<String>,
    }
}

/// A list of objects that another service reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum FindFormat {
    /// The CSV manifest of S3 Batch Operations
    #[serde(alias = "batch-operations")]
    BatchOperations,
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
    /// The page in the format that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// What a comparison with an earlier snapshot cannot see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Everything that a request selects, in an order that repeats.
pub struct Selection {
    pub snapshot: DateTime<Utc>,
    pub source: String,
    pub bucket: String,
    pub prefix: String,
    /// Whether a glob matched several folders, which `prefix` then only holds.
    pub is_several: bool,
    /// Selects the same objects again, whatever has been refreshed since.
    pub anchor: String,
    /// What a comparison with an earlier snapshot cannot see.
    pub note: Option<String>,
    /// The snapshot's folders.
    pub folders: FolderIndex,
    pub objects: Box<dyn Iterator<Item = Result<FoundObject>> + Send>,
}

/// How far into a [`Selection`] a reader got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    /// That of the selection.
    #[serde(rename = "pin")]
    pub anchor: String,
    pub taken: u64,
    /// The last key taken, which lets a sorted report be entered in the middle.
    pub last_key: Option<String>,
}

/// All that a selection depends on besides its request. Running Map states have it stored.
#[derive(Serialize, Deserialize)]
struct Anchor {
    now: DateTime<Utc>,
    source: String,
    /// The ids of the snapshots, which change if a report is written over and read again.
    snapshot: String,
    since: Option<String>,
    prefix: String,
    /// The folders in `prefix` that a glob matched, if it matched several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    matched: Vec<String>,
}

impl Question for FindRequest {
    const NAME: &'static str = "find";
    type Answer = FindAnswer;

    fn answer(self, service: &Service) -> Result<FindAnswer> {
        let page = Page::new(None, self.limit)?;
        let from = self.position()?;
        let Selection { snapshot, source, prefix, anchor, note, objects, .. } =
            self.select(service, from.as_ref())?;
        let (objects, more) = page.cut(objects.take(page.reach()).try_collect()?);
        let next = Position {
            anchor,
            taken: from.map_or(0, |from| from.taken).saturating_add(objects.len() as u64),
            last_key: objects.last().map(|object| object.key.clone()),
        };
        let next = serde_json::to_vec(&next).ok().filter(|_| more).map(hex::encode);
        let manifest = self.format.map(|_| manifest(&objects).csv(false)).transpose();
        let manifest = manifest.map_err(|error| ErrorKind::Failed.because(error))?;
        let manifest = manifest.map(|text| String::from_utf8_lossy(&text).into_owned());
        Ok(FindAnswer { snapshot, source, prefix, objects, next, manifest, note })
    }

    /// Reads the selection once, however long it is.
    fn export(self, service: &Service) -> Result<Tables> {
        if self.limit.is_some() {
            return export::at_once(self, service);
        }
        let Selection { objects, note, .. } = self.select(service, self.position()?.as_ref())?;
        note.inspect(|note| tracing::warn!("{note}"));
        let table = if self.format.is_some() { manifest } else { table };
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
        self.select_with(&self.into(), service, from)
    }

    /// The same, with `filters` in place of its own.
    pub(super) fn select_with(
        &self,
        filters: &Filters,
        service: &Service,
        from: Option<&Position>,
    ) -> Result<Selection> {
        let mut view = View::open_at(service, self.pin.as_deref(), self.at)?;
        let anchor: Anchor = match from {
            Some(from) => serde_json::from_str(&from.anchor).map_err(|_| bad_cursor())?,
            None => self.anchor(&view)?,
        };
        view.now = anchor.now;
        let source = view.source(&anchor.source)?;
        let with_id = |id: &String| {
            source.snapshots.iter().find(|snapshot| snapshot.id == *id).ok_or_else(|| {
                ErrorKind::NotFound.because("the snapshot that was being read has been replaced")
            })
        };
        let snapshot = with_id(&anchor.snapshot)?;
        let since = anchor.since.as_ref().map(with_id).transpose()?;
        let prefix = anchor.prefix.clone();
        let prefixes =
            if anchor.matched.is_empty() { std::slice::from_ref(&prefix) } else { &anchor.matched };

        let mut range = range_of(prefixes);
        let mut skip = from.map_or(0, |from| from.taken);
        if let Some(last) = from.and_then(|from| from.last_key.as_ref()).filter(|_| snapshot.sorted)
        {
            let after = KeyRange { start: [last.as_bytes(), &[0]].concat(), end: None };
            (range, skip) = (range.intersect(&after), 0);
        }
        let admits = filters.sieve(&view, Moment { source, snapshot, earlier: &[] }, prefixes)?;
        let (rows, note) = match since {
            Some(since) => {
                let basis = view.catalog.basis((since, &prefix), (snapshot, &prefix))?;
                let admits = (filters.columns(), admits);
                let rows =
                    self.changes(service, [since, snapshot], basis, &prefix, range, admits)?;
                (rows, self.changed_since.and_then(|_| blind_spot(basis)))
            }
            None => {
                let without_keys = filters.glob.is_none() && prefixes.len() == 1;
                let columns = Columns { without_keys, ..filters.columns() };
                (view.catalog.objects(snapshot, &range, columns, admits)?, None)
            }
        };
        let has_version_ids = view.catalog.report(snapshot)?.has_column("version_id");
        let bucket = bucket_of(source).to_owned();
        let objects = rows.map(|row| Ok(row?)).filter(move |row| {
            // Errors are never among what is skipped.
            let is_skipped = row.is_ok() && skip > 0;
            skip -= u64::from(is_skipped);
            !is_skipped
        });
        let objects = objects.map_ok(move |object| {
            let version_id = object.version_id.filter(|id| !id.is_empty());
            FoundObject {
                bucket: bucket.clone(),
                key: object.key,
                size: object.size,
                last_modified: object.modified,
                etag: object.e_tag,
                storage_class: object.storage_class,
                version_id: has_version_ids.then(|| version_id.unwrap_or(NULL_VERSION.to_owned())),
            }
        });
        let is_several = prefixes.len() > 1;
        let anchor = serde_json::to_string(&anchor).map_err(|it| ErrorKind::Failed.because(it))?;
        Ok(Selection {
            snapshot: snapshot.time,
            source: source.name.clone(),
            bucket: bucket_of(source).to_owned(),
            prefix,
            is_several,
            anchor,
            note,
            folders: view.catalog.index(snapshot)?,
            objects: Box::new(objects),
        })
    }

    fn position(&self) -> Result<Option<Position>> {
        let decode = |cursor: &String| serde_json::from_slice(&hex::decode(cursor).ok()?).ok();
        self.cursor.as_ref().map(|cursor| decode(cursor).ok_or_else(bad_cursor)).transpose()
    }

    /// Settles which snapshots and keys the request means now.
    fn anchor(&self, view: &View) -> Result<Anchor> {
        let place = self.place(view)?;
        let Moment { source, snapshot, earlier } = place.moment;
        if self.format.is_some() && source.bucket.is_none() {
            let name = &source.name;
            let message = format!("{name} is a folder, and Batch Operations works on buckets");
            return Err(ErrorKind::Invalid.because(message));
        }
        if self.pin.is_some() && self.added_since.or(self.changed_since).is_some() {
            return Err(ErrorKind::Invalid.because("a pin has no earlier snapshot: use `diff`"));
        }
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
        Ok(Anchor {
            now: view.now,
            source: source.name.clone(),
            snapshot: snapshot.id.clone(),
            since: since.map(|since| since.id.clone()),
            prefix: place.root(),
            matched: place.matched(),
        })
    }

    fn place<'v>(&self, view: &'v View) -> Result<Place<'v>> {
        let prefix = self.prefix.as_deref().unwrap_or_default();
        let written = self.dataset.as_deref().unwrap_or(prefix);
        let moments = view.moments_for(written, self.source.as_deref(), self.at)?;
        if self.dataset.is_some() {
            let mut place = view.place(written, &moments)?;
            place.prefixes.iter_mut().for_each(|folder| folder.push_str(prefix));
            return Ok(place);
        }
        match view.place_or_prefix(written, &moments, self.starts_with)? {
            (place, Some(unknown))
                if !view.catalog.has_keys(place.moment.snapshot, &place.root())? =>
            {
                Err(unknown)
            }
            (place, _) => Ok(place),
        }
    }

    /// The rows of the keys that are new since `old`. A diff gives only keys, so the report is read
    /// again, one stretch of them at a time.
    fn changes(
        &self,
        service: &Service,
        [old, new]: [&Snapshot; 2],
        basis: Basis,
        prefix: &str,
        range: KeyRange,
        (columns, admits): (Columns, impl Sieve),
    ) -> Result<Objects> {
        // An object that only changed its class has nothing new in it.
        let basis = Basis { class: false, ..basis };
        let diff = service.catalog.diff((old, prefix), (new, prefix), basis, &*service.observer)?;
        let (catalog, new, prefix) = (service.catalog.clone(), new.clone(), prefix.to_owned());
        let overwritten = self.changed_since.is_some();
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
            let is_new = move |batch: &Batch, rows: &mut Vec<usize>| {
                rows.retain(|&row| keys.contains(batch.keys.value(row)));
                admits(batch, rows);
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
        if self.manifest.is_some() { manifest(&self.objects) } else { table(&self.objects) }
    }
}

/// Rows of bucket, URL-encoded key and, if the report has them, version id.
fn manifest(objects: &[FoundObject]) -> Table {
    let row = |object: &FoundObject| {
        let key = utf8_percent_encode(&object.key, ENCODED);
        let version = object.version_id.iter().map(Cell::text);
        [Cell::text(&object.bucket), Cell::text(key)].into_iter().chain(version).collect()
    };
    Table { columns: Vec::new(), rows: objects.iter().map(row).collect() }
}

fn table(objects: &[FoundObject]) -> Table {
    let columns = ["bucket", "key", "size", "last_modified", "etag", "storage_class", "version_id"];
    Table::of(columns, objects, |object| {
        [
            Cell::text(&object.bucket),
            Cell::text(&object.key),
            Cell::maybe(object.size, Cell::Bytes),
            Cell::maybe(object.last_modified, Cell::Time),
            Cell::maybe(object.etag.as_ref(), Cell::text),
            Cell::maybe(object.storage_class.as_ref(), Cell::text),
            Cell::maybe(object.version_id.as_ref(), Cell::text),
        ]
    })
}
