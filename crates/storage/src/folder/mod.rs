//! Objects as files: in a folder that stands for a bucket, or on a plain path.

mod draft;
mod list;
mod tree;

use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rustix::buffer::spare_capacity;

pub use self::draft::DRAFT_PREFIX;
use self::draft::Draft;
pub use self::tree::{Folder, Node, NodeKind, RECORDS_FOLDER};
use crate::backend::{Backend, Blocks, Sink, Visitor};
use crate::refusal::Refusal;
use crate::{Checksum, Download, Entry, Error, Location, Opening, Query, Result, Stream};

/// How much a download takes from the disk at a time.
const BLOCK_BYTES: u64 = 256 << 10;

pub(crate) struct Disk;

impl Backend for Disk {
    fn stat(&self, object: &Location) -> Result<Entry> {
        describe(object, &path_of(object)?)
    }

    fn checksum(&self, object: &Location) -> Result<Option<Checksum>> {
        let OpenFile { file, entry, .. } = OpenFile::open(object)?;
        Checksum::of_file(&file, entry.size).map(Some).map_err(|error| Error::io(object, error))
    }

    fn get(&self, object: &Location, range: Option<Range<u64>>) -> Opening {
        let object = object.clone();
        Opening::new(move || {
            let file = OpenFile::open(&object)?;
            let (location, size) = (object.with_e_tag(file.entry.e_tag.clone()), file.entry.size);
            let modified = file.entry.modified;
            let content = file.stream(range.unwrap_or(0..size));
            Ok(Download { location, size: Some(size), modified, checksum: None, content })
        })
    }

    fn put(&self, object: &Location, content: Blocks<'_>, replace: bool) -> Result<Option<String>> {
        let path = path_of(object)?;
        let failed = |error: std::io::Error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
                let clash = "the key would need one name to be both a file and a folder";
                Error::refused(object, Refusal::new(409, "OperationAborted", clash))
            }
            _ => Error::access(object, error),
        };
        if object.key().is_empty() || object.key().ends_with('/') {
            // An empty object with such a key is S3's way to make a folder.
            for block in content {
                if !block?.is_empty() {
                    return Err(failed(ErrorKind::IsADirectory.into()));
                }
            }
            return fs::create_dir_all(path).map(|()| Some(String::new())).map_err(failed);
        }
        let mut draft = Draft::begin(path, bucket_folder(object)).map_err(failed)?;
        for block in content {
            draft.write(&block?).map_err(failed)?;
        }
        Ok(draft.publish(replace).map_err(failed)?.map(|metadata| e_tag(&metadata)))
    }

    fn delete(&self, object: &Location) -> Result<()> {
        let path = path_of(object)?;
        let delete = || {
            if object.key().ends_with('/') || fs::symlink_metadata(&path)?.is_dir() {
                return Ok(());
            }
            fs::remove_file(&path)?;
            path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
        };
        delete().map_err(|error| Error::io(object, error))
    }

    fn names(&self, folder: &Location, wanted_file: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        let (path, failed) = (path_of(folder)?, |error| Error::io(folder, error));
        let mut names = Vec::new();
        for node in Folder::nodes(&path, "").map_err(failed)? {
            let node = node.map_err(failed)?;
            match node.kind {
                NodeKind::Folder => names.push(node.key),
                NodeKind::Link if node.path().is_dir() => names.push(node.key + "/"),
                _ if wanted_file(&node.key) => names.push(node.key),
                _ => {}
            }
        }
        Ok(names)
    }

    fn list(&self, top: &Location, prefix: &str, sink: Sink<'_>) -> Result<()> {
        list::in_parallel(&listed_folder(top)?, prefix, sink)
    }

    fn list_in_order(&self, prefix: &Location, query: &Query, visit: Visitor<'_>) -> Result<bool> {
        let start = if prefix.bucket().is_some() { prefix.key() } else { "" };
        list::in_order(&listed_folder(prefix)?, start, query, visit).map(|()| true)
    }
}

fn bucket_folder(location: &Location) -> Option<&Path> {
    location.stores().folder(location.bucket()?)
}

/// The folder that a listing's keys are relative to.
fn listed_folder(location: &Location) -> Result<Folder> {
    let root = bucket_folder(location);
    let folder = Folder::open(root.unwrap_or(location.key().as_ref()));
    folder.map_err(|error| match (Error::io(location, error), root) {
        (Error::NotFound { location }, Some(root)) => {
            Error::NoBucket { location, reason: format!("there is no folder {}", root.display()) }
        }
        (error, _) => error,
    })
}

pub(crate) fn path_of(location: &Location) -> Result<PathBuf> {
    if location.version().id.is_some() {
        let refusal = Refusal::new(501, "NotImplemented", "a folder keeps no versions");
        return Err(Error::refused(location, refusal));
    }
    if location.bucket().is_none() {
        return Ok(location.key().into());
    }
    listed_folder(location)?.path(location.key()).map_err(|why| Error::unusable(location, why))
}

/// An object on disk that is open for reading.
pub struct OpenFile {
    location: Location,
    /// What it was when it was opened.
    pub entry: Entry,
    file: File,
}

impl OpenFile {
    /// `location` must not be on S3.
    pub fn open(location: &Location) -> Result<Self> {
        let (path, failed) = (path_of(location)?, |error| Error::io(location, error));
        // Looked at first, since opening a pipe would block.
        describe(location, &path)?;
        let file = File::open(path).map_err(failed)?;
        let entry = entry(location.key().to_owned(), &file.metadata().map_err(failed)?, true);
        Ok(Self { location: location.clone(), entry, file })
    }

    /// As much of `range` as the file has. Reading fails if the file is changed on the way.
    pub fn stream(mut self, range: Range<u64>) -> Stream {
        self.location = self.location.with_e_tag(self.entry.e_tag.clone());
        let (mut start, end) = (range.start, range.end.min(self.entry.size));
        Stream::new(move || {
            let block = self.read_some(start..end.min(start + BLOCK_BYTES))?;
            start += block.len() as u64;
            Ok(block)
        })
    }

    /// The start of `range`: at least a byte, unless it is empty. A pinned file must not change.
    pub(crate) fn read_some(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let failed = |error| Error::io(&self.location, error);
        // Unlike the standard library's reads, this one needs no zeroed buffer.
        let length = (range.end - range.start) as usize;
        let mut content = Vec::with_capacity(length);
        let read = || rustix::io::pread(&self.file, spare_capacity(&mut content), range.start);
        rustix::io::retry_on_intr(read).map_err(|error| failed(error.into()))?;
        content.truncate(length);
        if self.location.version().e_tag.is_some() {
            check_version(&self.location, &self.file.metadata().map_err(failed)?)?;
        }
        if content.is_empty() {
            return Err(failed(ErrorKind::UnexpectedEof.into()));
        }
        Ok(content.into())
    }
}

fn describe(object: &Location, path: &Path) -> Result<Entry> {
    let metadata = fs::metadata(path).map_err(|error| Error::io(object, error))?;
    if !metadata.is_file() || object.key().ends_with('/') {
        return Err(Error::NotFound { location: object.to_string() });
    }
    check_version(object, &metadata)?;
    Ok(entry(object.key().to_owned(), &metadata, true))
}

fn check_version(object: &Location, metadata: &Metadata) -> Result<()> {
    match &object.version().e_tag {
        Some(pinned) if *pinned != e_tag(metadata) => {
            Err(Error::Changed { location: object.to_string() })
        }
        _ => Ok(()),
    }
}

/// Changes whenever the file does. Like a multipart upload's, it is not an MD5 of the contents,
/// which a listing could not afford. Map Runs store it, so its form must stay.
fn e_tag(metadata: &Metadata) -> String {
    let (seconds, nanos) = (metadata.mtime(), metadata.mtime_nsec());
    format!("{seconds:x}{nanos:08x}{:x}-{:x}", metadata.ino(), metadata.len())
}

fn entry(key: String, metadata: &Metadata, with_e_tag: bool) -> Entry {
    Entry {
        key,
        size: metadata.len(),
        modified: chrono::DateTime::from_timestamp(metadata.mtime(), metadata.mtime_nsec() as u32),
        e_tag: with_e_tag.then(|| e_tag(metadata)),
        storage_class: None,
    }
}
