//! What a catalog keeps, and how it is refreshed and read.
//!
//! ```text
//! head/<number>.json            the sources, their snapshots and the pins; the highest number counts
//! totals/<id>-<n>.parquet       a snapshot's datasets
//! history/<id>.parquet          the datasets of many snapshots, by dataset
//! checks/<source>/              what `check` found in each snapshot
//! snapshots/<id>/snapshot.json  the report's files, and those of the folder index
//! snapshots/<id>/folders/       the folder index
//! snapshots/<id>/scan/          the report, if the catalog listed the source itself
//! snapshots/<id>/objects/       the objects of a pin or of a live table
//! datasets/, delta.json         a Delta table that repeats totals/ for other engines, and its state
//! ```
//!
//! No file that an answer depends on is ever changed. A refresh writes and syncs new ones, then creates
//! the next head only if nobody else has. So it needs no lock, and one that is killed leaves no trace
//! in any answer.
//!
//! Every call blocks.

pub(crate) mod checks;
mod contents;
mod datasets;
mod delta;
mod diff;
mod encoding;
mod error;
mod files;
mod format_1;
mod head;
mod history;
mod index;
pub(crate) mod listing;
mod objects;
mod pins;
mod prefix;
mod progress;
mod refresh;
mod rollup;
mod shares;
mod sources;
mod spill;
mod summary;
mod sweep;
mod totals;
pub(crate) mod workers;

use std::fmt;
use std::sync::Arc;

use chrono::TimeDelta;
use dandori_inventory::{Location, Report, Stores};
use parking_lot::Mutex;

use self::contents::SnapshotFiles;
use self::head::KnownHead;
use crate::memo::Memo;

pub use contents::{Contents, Pin, Role, Snapshot, Source, SourceKind};
pub(crate) use datasets::name_of;
pub use datasets::{Dataset, Patterns};
pub use diff::{Basis, Change, ChangeKind, Diff, Tally};
pub use error::{Error, Result};
pub use history::{Figures, Series};
pub(crate) use index::Outline;
pub use index::{FolderIndex, Folders};
pub use objects::{Objects, Sieve};
pub(crate) use progress::Meter;
pub use progress::{Observer, Progress, Stage};
pub use refresh::{Options, Outcome, Refresh, Refreshed};
pub use shares::{Selected, Share, below, range_of};
pub(crate) use spill::{Merge, Run, Spill};
pub use totals::{Allocated, Class, Counts, Folder, SMALL_OBJECT_BYTES, Totals, Usage};
pub(crate) use workers::share;

const SNAPSHOTS: &str = "snapshots";
const TOTALS: &str = "totals";
const HISTORY: &str = "history";

/// A catalog in a folder or a bucket. It only caches what is stored, so any number of processes may share one.
#[derive(Clone)]
pub struct Catalog {
    root: Location,
    stores: Stores,
    grace: TimeDelta,
    known_head: Arc<Mutex<Option<KnownHead>>>,
    /// By the id of their snapshot.
    known_files: Arc<Memo<String, SnapshotFiles>>,
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("root", &self.root).finish_non_exhaustive()
    }
}

impl Catalog {
    /// The catalog at `root`, which the first refresh creates. Reports are reached through `stores`.
    pub fn new(root: Location, stores: Stores) -> Self {
        let (known_head, known_files) = Default::default();
        Self { root, stores, grace: sweep::GRACE, known_head, known_files }
    }

    /// The same catalog, reaching its sources through `stores`.
    pub fn with_stores(self, stores: Stores) -> Self {
        Self { stores, ..self }
    }

    /// Deletes files this long after they were dropped, rather than after an hour.
    pub fn with_grace(self, grace: TimeDelta) -> Self {
        Self { grace, ..self }
    }

    /// Where the catalog is.
    pub fn root(&self) -> &Location {
        &self.root
    }

    /// How its sources are reached.
    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// The Delta table of datasets.
    pub fn table(&self) -> Location {
        self.root.join("datasets")
    }

    /// The report behind `snapshot`. Its files know their ranges of keys.
    pub fn report(&self, snapshot: &Snapshot) -> Result<Report> {
        Ok(self.files_of(snapshot)?.report.clone())
    }

    /// Whether the objects of `snapshot` can still be listed, going by its report's first and last file.
    pub fn has_report(&self, snapshot: &Snapshot) -> Result<bool> {
        if !snapshot.indexed {
            return Ok(false);
        }
        let files = &self.files_of(snapshot)?.report.files;
        for file in files.first().into_iter().chain(files.iter().skip(1).last()) {
            match self.stores.locate(&file.location)?.stat() {
                Ok(_) => {}
                Err(error) if error.is_not_found() => return Ok(false),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(true)
    }

    fn snapshot_folder(&self, id: &str) -> Location {
        self.root.join(SNAPSHOTS).join(id)
    }
}
