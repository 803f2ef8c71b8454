//! What a catalog keeps, and how it is refreshed and read.
//!
//! ```text
//! datasets/                     a Delta table; each commit names the contents that it publishes
//! contents/<id>.json            the sources and their snapshots
//! snapshots/<id>/snapshot.json  the report's files, and those of the folder index
//! snapshots/<id>/folders/       the folder index
//! snapshots/<id>/scan/          the report, if the catalog listed the source itself
//! ```
//!
//! No file is ever changed. A refresh writes and syncs new ones, then creates the next Delta
//! commit only if nobody else has. So it needs no lock, and one that is killed leaves no trace in any answer.
//!
//! Every call blocks.

mod contents;
mod datasets;
mod delta;
mod diff;
mod error;
mod index;
mod objects;
mod prefix;
mod progress;
mod refresh;
mod rollup;
mod spill;
mod summary;
mod totals;
mod workers;

use dandori_inventory::{Location, Report, Stores};

pub use contents::{Contents, Snapshot, Source, SourceKind};
pub use datasets::Dataset;
pub use diff::{Change, ChangeKind, Diff, Tally};
pub use error::{Error, Result};
pub use index::{FolderIndex, Folders};
pub use objects::{Objects, Sieve};
pub use progress::{Observer, Progress, Stage};
pub use refresh::{Options, Outcome, Refreshed};
pub use totals::{Allocated, Class, Counts, Folder, SMALL_OBJECT_BYTES, Totals, Usage};

/// A catalog in a folder or a bucket. It holds no state, so any number of processes may share one.
#[derive(Clone, Debug)]
pub struct Catalog {
    root: Location,
    stores: Stores,
}

impl Catalog {
    /// The catalog at `root`, which the first refresh creates. Reports are reached through `stores`.
    pub fn new(root: Location, stores: Stores) -> Self {
        Self { root, stores }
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
        Ok(self.files_of(snapshot)?.report)
    }

    fn snapshots_folder(&self) -> Location {
        self.root.join("snapshots")
    }

    fn snapshot_folder(&self, id: &str) -> Location {
        self.snapshots_folder().join(id)
    }
}
