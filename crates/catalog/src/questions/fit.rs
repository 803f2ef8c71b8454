//! `fit`: whether datasets fit on a file system.

use std::path::Path;

use chrono::{DateTime, Utc};
use dandori_storage::RECORDS_FOLDER;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cost::{Restore, archived};
use super::du::Live;
use super::find::{FindAnswer, FindRequest};
use super::measure::minus;
use super::quota::Room;
pub use super::quota::Space;
use super::request::snapshot_request;
use super::sync::{Present, Search};
use super::view::{Target, View, outermost, require, share};
use super::{
    Answer, Cell, Error, ErrorKind, FoundObject, Question, Result, Service, Size, Table, When,
};
use crate::storage::Totals;

const DEFAULT_BLOCK: Size = Size(4096);
const MAX_BLOCK: Size = Size(1 << 30);
/// How many objects a server is asked for at a time.
const PAGE_OBJECTS: usize = 50_000;

snapshot_request! {
    /// Say whether datasets fit on a file system, in bytes and inodes
    pub struct FitRequest {
        /// Datasets' names, globs over them, or folders [default: with --pin, all that it holds]
        #[arg(value_name = "DATASET", required_unless_present = "pin")]
        pub datasets: Vec<String>,
        /// Ask about this pin instead of a snapshot
        #[arg(long, value_name = "NAME")]
        pub pin: Option<String>,
        /// Measure the room in this folder, and count what it already holds
        #[arg(long, value_name = "DIR")]
        pub path: Option<String>,
        /// The free space, such as 500TB
        #[arg(long, value_name = "SIZE")]
        pub capacity: Option<Size>,
        /// The free inodes [default: those of --path, or no limit]
        #[arg(long, value_name = "N")]
        pub inodes: Option<u64>,
        /// Files take whole blocks of this size [default: that of --path, or 4KiB]
        #[arg(long, value_name = "SIZE")]
        pub block_size: Option<Size>,
        /// Leave this share of the free space and inodes unused [default: 0]
        #[arg(long, value_name = "PERCENT")]
        pub headroom: Option<f64>,
        /// Use a listing made now, and show the drift since the snapshot
        #[arg(long)]
        pub live: bool,
    }
}

/// What is needed, what there is, and what would fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FitAnswer {
    pub snapshot: DateTime<Utc>,
    /// Whether all fit together.
    pub fits: bool,
    pub needed: Space,
    /// After the headroom is set aside.
    pub available: Space,
    /// Why a quota that may apply is not counted in `available`, so that `fits` is not certain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_quota: Option<String>,
    /// What would be left; below zero, what is lacking.
    pub spare_bytes: i64,
    pub spare_inodes: Option<i64>,
    pub block_size: u64,
    /// False when block rounding is an upper bound, which it is for unusual block sizes.
    pub exact: bool,
    pub datasets: Vec<Fitted>,
    /// What must be restored before it can be copied; null if nothing is archived.
    pub restore: Option<Restore>,
}

/// One dataset's needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fitted {
    pub name: String,
    pub source: String,
    pub prefix: String,
    pub objects: u64,
    pub bytes: u64,
    /// How many of the objects are in `path` already.
    #[serde(default)]
    pub present_objects: u64,
    /// What the rest takes, with files rounded up to blocks, and a block for each folder.
    pub disk_bytes: u64,
    /// The files and folders that are not there yet.
    pub inodes: u64,
    /// Those of the objects that must be restored first, and their size.
    pub archived_objects: u64,
    pub archived_bytes: u64,
    /// Whether it is among those that fit, taking them in the order asked.
    pub fits: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<Live>,
}

impl Question for FitRequest {
    const NAME: &'static str = "fit";
    type Answer = FitAnswer;

    fn answer(mut self, service: &Service) -> Result<FitAnswer> {
        if let Some(path) = &self.path {
            service.admit_folder(Path::new(path))?;
        }
        let path = self.path.clone();
        let unread_quota = self.measure_path()?;
        let available = self.available()?;
        let block = self.block_size.unwrap_or(DEFAULT_BLOCK);
        if !(Size(1)..=MAX_BLOCK).contains(&block) {
            return Err(ErrorKind::Invalid.because("a block is of 1 byte to 1 GiB"));
        }
        let view = View::open_at(service, self.pin.as_deref(), self.at)?;
        if self.datasets.is_empty() {
            let unnamed = || ErrorKind::Invalid.because("name at least one dataset");
            self.datasets.push(view.pinned.clone().ok_or_else(unnamed)?);
        }
        let moments = view.moments(self.source.as_deref(), self.at)?;
        let mut targets = view.select(&self.datasets, &moments, &view.datasets(&moments)?)?;
        let mut outer = outermost(targets.iter().map(Target::place)).into_iter();
        targets.retain(|_| outer.next().unwrap_or(true));

        let (mut datasets, mut exact) = (Vec::new(), true);
        for target in &targets {
            let (dataset, is_exact) = if self.live {
                // The listing is made only once, so it cannot wait to see whether looking is needed.
                let place = (target.folder.path.as_str(), target.name.as_str());
                let search = |path| search_in(path, place, targets.len() == 1, block.0);
                Fitted::live(service, target, block.0, path.as_deref().map(search).transpose()?)?
            } else {
                Fitted::of(target, block.0, None)?
            };
            exact &= is_exact;
            datasets.push(dataset);
        }
        let mut reported = Totals::default();
        targets.iter().for_each(|target| reported.add(&target.folder.totals));
        let mut answer = FitAnswer {
            snapshot: view.oldest(targets.iter().map(|target| &target.moment)),
            fits: false,
            needed: Space { bytes: 0, inodes: None },
            spare_bytes: 0,
            spare_inodes: None,
            available,
            unread_quota,
            block_size: block.0,
            exact,
            datasets,
            restore: Restore::of(service, &reported)?,
        };
        self.deduct(&mut answer, path.as_deref(), |find, visit| -> Result<()> {
            for object in find.select(service, None)?.objects {
                if !service.caller.is_waiting() {
                    return Err(ErrorKind::Failed.because("stopped"));
                }
                visit(object?);
            }
            Ok(())
        })?;
        Ok(answer.judged())
    }
}

impl FitAnswer {
    /// Works out from the datasets' needs which of them fit, and the totals.
    fn judged(mut self) -> Self {
        let (mut bytes, mut inodes) = (0u64, 0u64);
        let (mut taken_bytes, mut taken_inodes) = (0u64, 0u64);
        for dataset in &mut self.datasets {
            let with_it =
                (taken_bytes.saturating_add(dataset.disk_bytes), taken_inodes + dataset.inodes);
            dataset.fits = self.available.holds(with_it.0, with_it.1);
            if dataset.fits {
                (taken_bytes, taken_inodes) = with_it;
            }
            (bytes, inodes) = (bytes.saturating_add(dataset.disk_bytes), inodes + dataset.inodes);
        }
        Self {
            fits: self.datasets.iter().all(|dataset| dataset.fits),
            needed: Space { bytes, inodes: Some(inodes) },
            spare_bytes: minus(self.available.bytes, bytes),
            spare_inodes: self.available.inodes.map(|free| minus(free, inodes)),
            ..self
        }
    }
}

/// Looks in `path` for a dataset: under its prefix or name, and in `path` itself if it `may_be_copy`.
fn search_in(
    path: &str,
    (prefix, name): (&str, &str),
    may_be_copy: bool,
    block: u64,
) -> Result<Search> {
    let (path, mut homes) = (Path::new(path), vec![prefix.to_owned(), format!("{name}/")]);
    homes.retain(|home| home.len() > 1 && path.join(home).is_dir());
    homes.extend(may_be_copy.then(String::new));
    homes.dedup();
    Search::new(path, homes, block)
}

impl FitRequest {
    /// Answers about this machine's `path`, from the catalog of a server that `fit` and `find` ask.
    pub fn answer_through<E: From<Error> + std::fmt::Display>(
        mut self,
        fit: impl FnOnce(Self) -> Result<FitAnswer, E>,
        find: impl Fn(FindRequest) -> Result<FindAnswer, E>,
    ) -> Result<FitAnswer, E> {
        let (path, unread_quota) = (self.path.clone(), self.measure_path()?);
        let mut answer = FitAnswer { unread_quota, ..fit(self.clone())? };
        self.deduct(&mut answer, path.as_deref(), |mut request, visit| -> Result<(), E> {
            request.limit = Some(PAGE_OBJECTS);
            loop {
                let FindAnswer { objects, next, .. } = find(request.clone())?;
                objects.into_iter().for_each(&mut *visit);
                let Some(next) = next else { return Ok(()) };
                request.cursor = Some(next);
            }
        })?;
        Ok(answer.judged())
    }

    /// Replaces `path` with the room in it. Gives the reason, if a quota could not be read.
    fn measure_path(&mut self) -> Result<Option<String>> {
        let Some(path) = self.path.take() else { return Ok(None) };
        if self.capacity.is_some() {
            return Err(ErrorKind::Invalid.because("give a path or a capacity, not both"));
        }
        let stat = rustix::fs::statvfs(&path).map_err(|error| {
            ErrorKind::Invalid.because(format!("cannot measure {path}: {error}"))
        })?;
        let Room { free, unread_quota } = Room::measure(Path::new(&path), &stat);
        self.capacity = Some(Size(free.bytes));
        self.block_size = self.block_size.or(Some(Size(stat.f_frsize)));
        self.inodes = self.inodes.or(free.inodes);
        Ok(unread_quota)
    }

    /// Takes off each dataset's needs what `path` holds of it. `list` shows the objects that a
    /// request finds.
    fn deduct<E: std::fmt::Display>(
        &self,
        FitAnswer { datasets, available, block_size, .. }: &mut FitAnswer,
        path: Option<&str>,
        list: impl Fn(FindRequest, &mut dyn FnMut(FoundObject)) -> Result<(), E>,
    ) -> Result<()> {
        // A file may be that of an object which the snapshot has, and a live listing no longer does.
        let Some(path) = path.filter(|_| !self.live) else { return Ok(()) };
        let is_alone = datasets.len() == 1;
        for dataset in datasets {
            // Looking reads the report, so a folder with no sign of a copy is a last resort.
            let may_be_copy = is_alone
                && (Path::new(path).join(RECORDS_FOLDER).exists()
                    || !available.holds(dataset.disk_bytes, dataset.inodes));
            let prefix = &dataset.prefix;
            let mut search = search_in(path, (prefix, &dataset.name), may_be_copy, *block_size)?;
            if search.is_empty() {
                continue;
            }
            let find = FindRequest {
                source: Some(dataset.source.clone()),
                at: self.at,
                pin: self.pin.clone(),
                prefix: Some(prefix.clone()),
                starts_with: true,
                ..FindRequest::default()
            };
            let listed = list(find, &mut |object| {
                if let Some((name, size)) = object.key.strip_prefix(prefix).zip(object.size) {
                    search.look_for(name, size);
                }
            });
            match listed {
                Ok(()) => dataset.deduct(&search.finish()),
                // The index outlives the report, and still gives an upper bound.
                Err(error) => tracing::warn!(%error, "cannot count what is there"),
            }
        }
        Ok(())
    }

    fn available(&self) -> Result<Space> {
        let capacity = self.capacity.ok_or_else(|| {
            ErrorKind::Invalid.because("say where they should fit: give a path or a capacity")
        })?;
        let headroom = share("headroom", self.headroom.unwrap_or(0.0))?;
        let usable = |free: u64| free.saturating_sub((free as f64 * headroom).round() as u64);
        Ok(Space { bytes: usable(capacity.0), inodes: self.inodes.map(usable) })
    }
}

impl Fitted {
    /// A dataset's needs by a listing made now, less what `search` finds of it.
    fn live(
        service: &Service,
        target: &Target,
        block: u64,
        mut search: Option<Search>,
    ) -> Result<(Self, bool)> {
        let (source, prefix) = (target.moment.source, target.folder.path.as_str());
        let listed =
            service.catalog.live_folder(source, prefix, &*service.observer, |key, size| {
                if let Some((search, name)) = search.as_mut().zip(key.strip_prefix(prefix)) {
                    search.look_for(name, size);
                }
            })?;
        let (mut dataset, exact) = Self::of(target, block, Some(listed))?;
        dataset.deduct(&search.map(Search::finish).unwrap_or_default());
        Ok((dataset, exact))
    }

    fn deduct(&mut self, present: &Present) {
        self.present_objects = present.objects;
        self.disk_bytes = self.disk_bytes.saturating_sub(present.disk_bytes);
        self.inodes = self.inodes.saturating_sub(present.inodes);
    }

    /// A dataset's needs, and whether its block rounding is exact. `live` is a listing's totals and
    /// its number of folders.
    fn of(target: &Target, block: u64, live: Option<(Totals, u64)>) -> Result<(Self, bool)> {
        let Target { moment, name, folder } = target;
        let (listed, folders) = live.unzip();
        let totals = listed.as_ref().unwrap_or(&folder.totals);
        let allocated = totals.allocated(block);
        require(allocated.is_some(), moment.snapshot, "Size")?;
        let (files_bytes, exact) = allocated.map_or((0, false), |it| (it.bytes, it.exact));
        let folders = folders.unwrap_or(folder.folders) + 1;
        // A listing does not show Intelligent-Tiering's tiers, so the snapshot says what is archived.
        let archived = archived(&folder.totals).map(|usage| usage.counts);
        let fitted = Self {
            name: name.clone(),
            source: moment.source.name.clone(),
            prefix: folder.path.clone(),
            objects: totals.objects(),
            bytes: totals.bytes().unwrap_or(0),
            present_objects: 0,
            disk_bytes: files_bytes.saturating_add(folders.saturating_mul(block)),
            // A folder marker becomes the folder that it stands for.
            inodes: totals.objects() - totals.folder_markers() + folders,
            archived_objects: archived.clone().map(|counts| counts.objects).sum(),
            archived_bytes: archived.fold(0, |sum, counts| counts.bytes.saturating_add(sum)),
            fits: false,
            live: listed.as_ref().map(|listed| Live::of(listed, &folder.totals)),
        };
        Ok((fitted, exact))
    }
}

impl Answer for FitAnswer {
    fn table(&self) -> Table {
        let columns = [
            "source",
            "name",
            "objects",
            "bytes",
            "disk_bytes",
            "inodes",
            "objects_drift",
            "bytes_drift",
            "fits",
            "archived_objects",
            "archived_bytes",
        ];
        Table::of(columns, &self.datasets, |dataset| {
            let drift = dataset.live.as_ref().map(|live| live.drift);
            [
                Cell::text(&dataset.source),
                Cell::text(&dataset.name),
                Cell::Count(dataset.objects),
                Cell::Bytes(dataset.bytes),
                Cell::Bytes(dataset.disk_bytes),
                Cell::Count(dataset.inodes),
                Cell::maybe(drift.map(|drift| drift.objects), Cell::CountChange),
                Cell::maybe(drift.and_then(|drift| drift.bytes), Cell::BytesChange),
                Cell::text(if dataset.fits { "yes" } else { "no" }),
                Cell::Count(dataset.archived_objects),
                Cell::Bytes(dataset.archived_bytes),
            ]
        })
    }
}
