//! The folder index: Parquet files that each hold folders of one depth, in order of path.
//!
//! The folders in a folder are therefore adjacent, and a lookup or a listing reads a page or two.

mod outline;
mod write;

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use dandori_inventory::{KeyRange, Location, ParquetFile};
use itertools::Itertools;

pub use self::outline::Outline;
pub(super) use self::write::{encode_parquet, write_part};
use super::files::IndexPart;
use super::summary::{Summary, depth_of};
use super::{Catalog, Class, Error, Folder, Result, Snapshot};

const PATH: &str = "path";
/// The column of encoded [`Summary`]s.
pub(super) const DETAIL: &str = "detail";
/// The column of encoded [`Listing`](super::listing::Listing)s.
const LISTING: &str = "listing";

/// Folders that are read as they are asked for.
pub type Folders = Box<dyn Iterator<Item = Result<Folder>> + Send>;

/// The folders of one snapshot: every prefix of a key that is empty or ends in a slash.
#[derive(Clone, Debug)]
pub struct FolderIndex {
    folder: Location,
    /// By depth, then path.
    parts: Arc<[IndexPart]>,
    classes: Arc<[Class]>,
}

impl Catalog {
    /// The folder index of `snapshot`.
    pub fn index(&self, snapshot: &Snapshot) -> Result<FolderIndex> {
        let parts = self.files_of(snapshot)?.index.as_slice().into();
        Ok(FolderIndex {
            folder: self.snapshot_folder(&snapshot.id),
            parts,
            classes: snapshot.classes.clone().into(),
        })
    }
}

impl FolderIndex {
    /// The folder `path`, if any key lies in it.
    pub fn get(&self, path: &str) -> Result<Option<Folder>> {
        self.read(depth_of(path.as_bytes()), KeyRange::between(path.as_bytes(), path.as_bytes()))
            .next()
            .transpose()
    }

    /// The folders directly in the folder `prefix`, in order and from just past `after`.
    /// A prefix that ends within a name gives the folders whose names start so.
    pub fn children(&self, prefix: &str, after: Option<&str>) -> Folders {
        let past = KeyRange {
            start: after.map(|path| [path.as_bytes(), &[0]].concat()).unwrap_or_default(),
            end: None,
        };
        self.read(depth_of(prefix.as_bytes()) + 1, KeyRange::prefix(prefix).intersect(&past))
    }

    /// The folders of `depth` that start with `prefix`, in order.
    pub fn level(&self, prefix: &str, depth: u32) -> Folders {
        self.read(depth, KeyRange::prefix(prefix))
    }

    /// Every folder that starts with `prefix`, by depth and then path.
    pub fn below(&self, prefix: &str) -> Folders {
        let depths = depth_of(prefix.as_bytes())..=self.parts.last().map_or(0, |part| part.depth);
        let (index, prefix) = (self.clone(), prefix.to_owned());
        Box::new(depths.flat_map(move |depth| index.level(&prefix, depth)))
    }

    /// The index's Parquet files, which are all that their folder holds.
    pub fn files(&self) -> Vec<Location> {
        self.parts.iter().map(|part| self.folder.join(&part.name)).collect()
    }

    fn read(&self, depth: u32, range: KeyRange) -> Folders {
        read_folders(self.parts_in(depth, &range), PATH, range, self.classes.clone())
    }

    /// The files that may hold folders of `depth` in `range`, each with its size.
    fn parts_in(&self, depth: u32, range: &KeyRange) -> Vec<(Location, u64)> {
        let wanted = |part: &&IndexPart| {
            part.depth == depth && range.touches(part.first.as_bytes(), part.last.as_bytes())
        };
        self.parts
            .iter()
            .filter(wanted)
            .map(|part| (self.folder.join(&part.name), part.size))
            .collect()
    }
}

/// The folders in `range` of `files`, each given with its size, whose paths are in `column`.
pub(super) fn read_folders(
    files: Vec<(Location, u64)>,
    column: &'static str,
    range: KeyRange,
    classes: Arc<[Class]>,
) -> Folders {
    let folder =
        move |path: &str, detail: &[u8]| Summary::decode(detail)?.into_folder(path, &classes);
    Box::new(read_details(files, column, range, folder))
}

/// What `decode` makes of the path and the detail of each row in `range`.
pub(super) fn read_details<T: Send>(
    files: Vec<(Location, u64)>,
    column: &'static str,
    range: KeyRange,
    decode: impl Fn(&str, &[u8]) -> Result<T> + Send,
) -> impl Iterator<Item = Result<T>> + Send {
    let pages = range.clone();
    let batches = files.into_iter().map(move |(file, size)| {
        ParquetFile::open(&file, size)?.read(&[column, DETAIL], column, &pages)
    });
    let rows =
        batches.flatten_ok().map(move |batch| decode_rows(&batch??, column, &range, &decode));
    rows.flatten_ok()
}

fn decode_rows<T>(
    batch: &RecordBatch,
    column: &str,
    range: &KeyRange,
    decode: impl Fn(&str, &[u8]) -> Result<T>,
) -> Result<Vec<T>> {
    let bytes = |name| batch.column_by_name(name).and_then(|column| column.as_binary_view_opt());
    let (paths, details) = bytes(column)
        .zip(bytes(DETAIL))
        .ok_or_else(|| Error::stored("table of folders", "a column has the wrong type"))?;
    let rows =
        paths.bytes_iter().zip(details.bytes_iter()).filter(|(path, _)| range.contains(path));
    rows.map(|(path, detail)| decode(&String::from_utf8_lossy(path), detail)).collect()
}
