//! `sync`: makes a folder hold a dataset's objects, without listing the bucket.
//!
//! [`plan`] holds a snapshot's rows against what the folder really has, [`strays`] finds what does
//! not belong there, [`copy`] fetches the difference and [`publish`] puts it in place. All of them
//! reach the folder through [`target`], and tell the [`ledger`] what became of each key.

mod copy;
mod jobs;
mod ledger;
mod mark;
mod plan;
mod present;
mod publish;
mod strays;
mod target;
mod transfer;

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use dandori_storage::{Location, Stores, Version};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::ledger::Ledger;
pub use self::ledger::{Outcome, SyncLine};
use self::plan::Plan;
pub(super) use self::present::{Present, Search};
use self::strays::Strays;
use self::target::{Owner, Target};
use super::ErrorKind::{Failed, Invalid};
use super::cost::Prices;
pub use super::cost::SyncCost;
use super::find::{Filters, FindRequest, Position, Selection};
use super::page::Page;
use super::quota::{Room, Space};
use super::request::filtered_request;
use super::service::{contains, resolve};
use super::view::{View, is_glob, split_url};
use super::{Answer, Cell, FoundObject, Question, Result, Service, Size, Table, When};
use crate::storage::FolderIndex;

const DEFAULT_LIMIT: usize = 100;
const MAX_CONCURRENCY: usize = 1024;
/// Enough for any sync: each request in flight has a connection and a draft.
pub const OPEN_FILES: u64 = 4 * MAX_CONCURRENCY as u64;

filtered_request! {
    /// Make a folder hold a dataset's objects, fetching only what it lacks
    pub struct SyncRequest {
        /// A dataset's name, a glob over names, a folder, or s3://bucket/prefix
        pub dataset: String,
        /// The folder to fill; files are named by their keys below the dataset's prefix
        #[arg(value_name = "DIR")]
        pub path: String,
        /// Copy this pin instead of a snapshot
        #[arg(long, value_name = "NAME")]
        pub pin: Option<String>,
        /// Remove the files in DIR that the dataset does not have
        #[arg(long)]
        pub delete: bool,
        /// Replace files that sync did not write, and let --delete work on a folder that it did not fill
        #[arg(long)]
        pub force: bool,
        /// Change nothing: show what would be fetched and removed, and the cost
        #[arg(long)]
        pub dry_run: bool,
        /// Read the files that are already there, and fetch again those that differ
        #[arg(long)]
        pub verify: bool,
        /// Check downloads by size alone, for a store whose ETags only look like MD5s
        #[arg(long)]
        pub skip_checksums: bool,
        /// Do only this share of the work, such as 2/8
        #[arg(long, value_name = "I/N")]
        pub shard: Option<String>,
        /// The free space, such as a quota's [default: what DIR's file system and quotas leave]
        #[arg(long, value_name = "SIZE")]
        pub capacity: Option<Size>,
        /// Fetch at most this much a second, such as 100MB
        #[arg(long, value_name = "SIZE")]
        pub bandwidth: Option<Size>,
        /// Requests in flight [default: 256]
        #[arg(long, value_name = "N")]
        pub concurrency: Option<usize>,
        /// List at most this many keys [default: 100]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
    }
}

/// What was done, or in a dry run what would be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SyncAnswer {
    pub snapshot: DateTime<Utc>,
    pub source: String,
    pub prefix: String,
    pub path: String,
    pub dry_run: bool,
    /// Whether the files that were already there have been read.
    pub verified: bool,
    /// Whether the folder now holds every object that was asked for.
    pub whole: bool,
    /// Whether there is room for the difference. If not, nothing was changed.
    pub fits: bool,
    pub needed: Space,
    pub available: Space,
    /// Why a quota that may apply is not counted in `available`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_quota: Option<String>,
    /// Already there.
    pub present: Amount,
    /// What the folder lacked.
    pub planned: Amount,
    pub fetched: Amount,
    /// Files that the dataset does not have, if `delete` was given.
    pub removed: Amount,
    /// Objects that could not be copied.
    pub missing: Amount,
    /// How many fetched or verified files had no checksum to be held against.
    pub unchecked: u64,
    /// Of fetching what was planned; null for a source that is a folder.
    pub cost: Option<SyncCost>,
    /// The first missing objects by key; in a dry run also those to fetch and to remove.
    pub objects: Vec<SyncLine>,
    /// A file of JSON lines that lists every missing object.
    pub missing_list: Option<String>,
}

/// Some objects or files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Amount {
    pub objects: u64,
    pub bytes: u64,
}

/// One of `count` shares of the keys, from 1. Any machine can tell which keys are in it.
#[derive(Clone, Copy)]
struct Shard {
    number: u32,
    count: u32,
}

/// One sync, held to one snapshot.
struct Run<'a> {
    request: &'a SyncRequest,
    service: &'a Service,
    start: Position,
    prefix: String,
    folders: FolderIndex,
    /// The top of the source's bucket or folder.
    origin: Location,
    shard: Option<Shard>,
    target: Target,
    /// Whether the target was empty when this dataset was first synced into it.
    is_ours: bool,
    ledger: Ledger,
}

impl Question for SyncRequest {
    const NAME: &'static str = "sync";
    const WRITES: bool = true;
    const COPIES: bool = true;
    type Answer = SyncAnswer;

    fn answer(self, service: &Service) -> Result<SyncAnswer> {
        service.syncs.watch(&self.clone(), service, |service| self.run(service))
    }

    fn unlimited(&self) -> Option<Self> {
        self.limit.is_none().then(|| Self { limit: Page::most(None), ..self.clone() })
    }
}

impl SyncRequest {
    fn run(self, service: &Service) -> Result<SyncAnswer> {
        let shard = self.check()?;
        let page = Page::new(None, self.limit.or(Some(DEFAULT_LIMIT)))?;
        let prices = Prices::load(service.settings.prices.as_deref())?;
        let path = self.folder(service)?;
        let selection = self.dataset().select_with(&Filters::from(&self), service, None)?;
        let prefix = self.top(&selection).to_owned();
        drop(selection.objects);
        let source = selection.source;
        let origin = self.origin(service, &source, &prefix, &path)?;

        let mut target = Target::open(&path)?;
        if !self.dry_run {
            target.occupy(shard, &service.caller)?;
        }
        let ledger = Ledger::new(page, target.missing_list());
        let start = Position { anchor: selection.anchor, taken: 0, last_key: None };
        let owner = Owner::new(&source, &prefix);
        let is_ours = target.belongs_to(&owner)?;
        let folders = selection.folders;
        let run = Run {
            request: &self,
            service,
            start,
            prefix,
            folders,
            origin,
            shard,
            target,
            is_ours,
            ledger,
        };
        let plan = Plan::make(&run)?;
        let strays = if self.delete { Strays::find(&run)? } else { Strays::default() };
        if !(is_ours || self.force || self.dry_run || strays.files.objects == 0) {
            return Err(Invalid.because(format!(
                "sync did not fill {} with this dataset, and would remove {} from it: see them \
                 with --dry-run, or give --force",
                path.display(),
                super::counted(strays.files.objects, "file")
            )));
        }

        let needed = plan.needed(&strays);
        let Room { free: available, unread_quota } = run.target.free(self.capacity)?;
        let fits = needed.bytes <= available.bytes
            && needed.inodes.zip(available.inodes).is_none_or(|(needed, free)| needed <= free);
        let mut removed = if self.dry_run { strays.files } else { Amount::default() };
        let mut fetched = Amount::default();
        if fits && !self.dry_run {
            // A shard has seen only its own share of the strays.
            let is_cleared = self.delete && (self.force || shard.is_none() && !plan.has_conflicts);
            run.target.record_owner((is_ours || is_cleared).then_some(&owner))?;
            removed = strays.remove(&run.target)?;
            fetched = copy::fetch(&run, &plan)?;
        }
        let summary = run.ledger.close()?;
        Ok(SyncAnswer {
            snapshot: selection.snapshot,
            source,
            prefix: run.prefix,
            path: path.display().to_string(),
            dry_run: self.dry_run,
            verified: self.verify,
            whole: summary.missing.objects == 0 && fetched == plan.wanted,
            fits,
            needed,
            available,
            unread_quota,
            present: plan.present,
            planned: plan.wanted,
            fetched,
            removed,
            missing: summary.missing,
            unchecked: summary.unchecked,
            cost: run
                .origin
                .is_remote()
                .then(|| prices.copy(plan.requests, &plan.by_class))
                .flatten(),
            objects: summary.lines,
            missing_list: summary.list.map(|path| path.display().to_string()),
        })
    }

    fn check(&self) -> Result<Option<Shard>> {
        if self.dataset.is_empty() || self.path.is_empty() || self.path.contains("://") {
            return Err(Invalid.because("name a dataset, and the path of a folder to fill"));
        }
        if self.concurrency.is_some_and(|count| !(1..=MAX_CONCURRENCY).contains(&count)) {
            return Err(Invalid.because(format!("concurrency is from 1 to {MAX_CONCURRENCY}")));
        }
        if self.bandwidth == Some(Size(0)) {
            return Err(Invalid.because("a bandwidth of 0 would never finish"));
        }
        let parse = |text: &String| {
            let (number, count) = text.split_once('/')?;
            let shard = Shard { number: number.parse().ok()?, count: count.parse().ok()? };
            (1..=shard.count).contains(&shard.number).then_some(shard)
        };
        let refusal = || Invalid.because("a shard is I/N, with I from 1 to N, such as 2/8");
        self.shard.as_ref().map(|text| parse(text).ok_or_else(refusal)).transpose()
    }

    /// The folder to fill, if it is safe to.
    fn folder(&self, service: &Service) -> Result<PathBuf> {
        let path = std::path::absolute(&self.path).map_err(|error| Invalid.because(error))?;
        service.admit_for_writing(&path)?;
        // Such a path would pass every guard, and lead somewhere else once its folders were made.
        if resolve(&path).is_none() {
            return Err(Invalid.because(format!(
                "cannot tell where {} is: it has a broken link, or `..` after a folder that does \
                 not exist",
                path.display()
            )));
        }
        if self.delete
            && let Some(catalog) = service.catalog.root().local_path()?
            && overlap(&catalog, &path)
        {
            let (path, catalog) = (path.display(), catalog.display());
            return Err(Invalid.because(format!(
                "{path} overlaps the catalog, {catalog}, whose files --delete would remove"
            )));
        }
        Ok(path)
    }

    /// The prefix that DIR stands for. What a glob matches keeps its own folder even while it is the
    /// only match, or its files would have to move on the day that a second appears.
    fn top<'s>(&self, Selection { prefix, is_several, .. }: &'s Selection) -> &'s str {
        let written = split_url(&self.dataset).1.trim_end_matches('/');
        let folder = prefix.trim_end_matches('/');
        if *is_several || !is_glob(written) || folder.ends_with(written) {
            return prefix;
        }
        &folder[..folder.rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// All of the dataset, whatever the filters.
    fn dataset(&self) -> FindRequest {
        let Self { source, at, pin, dataset, .. } = self.clone();
        FindRequest { source, at, pin, dataset: Some(dataset), ..FindRequest::default() }
    }

    /// Where the objects of `source` are read from.
    fn origin(
        &self,
        service: &Service,
        source: &str,
        prefix: &str,
        path: &Path,
    ) -> Result<Location> {
        let view = View::open_at(service, self.pin.as_deref(), self.at)?;
        let source = view.source(source)?;
        let origin = match &source.bucket {
            Some(bucket) => service.catalog.stores().object(bucket, ""),
            None => {
                // Whoever may ask about a folder's names may not therefore read its files.
                service.admit_folder(Path::new(&source.location))?;
                let name = super::view::last_part(&source.location).to_owned();
                Stores::offline([(name.clone(), (&source.location).into())].into())
                    .object(&name, "")
            }
        };
        if origin.is_remote() {
            origin.stores().endpoint("S3")?;
        } else if let Some(folder) = origin.join(prefix).local_path()?
            && overlap(&folder, path)
        {
            let (path, folder) = (path.display(), folder.display());
            return Err(
                Invalid.because(format!("{path} overlaps the dataset's own folder, {folder}"))
            );
        }
        Ok(origin)
    }
}

/// Whether either folder is in the other.
fn overlap(a: &Path, b: &Path) -> bool {
    contains(a, b) || contains(b, a)
}

impl Run<'_> {
    /// This shard's objects, in an order that repeats.
    fn objects(&self) -> Result<impl Iterator<Item = Result<FoundObject>> + Send> {
        let (dataset, filters) = (self.request.dataset(), Filters::from(self.request));
        let objects = dataset.select_with(&filters, self.service, Some(&self.start))?.objects;
        // The marker of the dataset's own folder stands for the target itself.
        let is_ours = |name: &str| !name.is_empty() && self.is_in_shard(name);
        Ok(objects.filter(move |object| object.as_ref().map_or(true, |it| is_ours(self.name(it)))))
    }

    fn is_in_shard(&self, name: &str) -> bool {
        self.shard.is_none_or(|it| crc32fast::hash(name.as_bytes()) % it.count == it.number - 1)
    }

    /// Where an object goes, relative to the target.
    fn name<'o>(&self, object: &'o FoundObject) -> &'o str {
        object.key.strip_prefix(&self.prefix).unwrap_or(&object.key)
    }

    /// Whether `object` is empty and has the name of a folder, which is how Hadoop and others mark one.
    fn stands_for_folder(&self, object: &FoundObject) -> Result<bool> {
        Ok(object.size == Some(0) && self.folders.get(&format!("{}/", object.key))?.is_some())
    }

    /// The very version that the snapshot lists. A folder has no versions, and ETags of its own.
    fn locate(&self, object: &FoundObject) -> Location {
        let location = self.origin.with_key(object.key.clone());
        if !location.is_remote() {
            return location;
        }
        let e_tag = object.etag.clone().filter(|tag| !tag.is_empty());
        location.with_version(Version { id: object.version_id.clone(), e_tag })
    }

    fn go_on(&self) -> Result<()> {
        if self.service.caller.is_waiting() { Ok(()) } else { Err(Failed.because("stopped")) }
    }
}

impl Amount {
    fn add(&mut self, bytes: u64) {
        *self += Self { objects: 1, bytes };
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.objects += other.objects;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Answer for SyncAnswer {
    fn table(&self) -> Table {
        Table::of(["key", "size", "outcome", "reason"], &self.objects, |line| {
            let reason = Cell::maybe(line.reason.as_ref(), Cell::text);
            [Cell::text(&line.key), Cell::Bytes(line.size), Cell::name(line.outcome), reason]
        })
    }
}
