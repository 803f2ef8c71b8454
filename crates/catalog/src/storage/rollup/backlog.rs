//! Files of a shuffled report that wait for more of their folder.
//!
//! A folder's sums and listing are spread over many lines of the processor's cache, and shuffled
//! rows would miss them all, one row after another. A file that waits touches only one, and the
//! rest are paid for once by a whole group.

use std::ops::Range;

use crate::storage::summary::ClassId;

/// A folder's files are summed once there are this many. It is more than a listing keeps by name.
pub(super) const GROUP_FILES: usize = 64;
/// A record is the file's size, its class and the length of its name, and then the name.
const HEADER_BYTES: usize = size_of::<i64>() + size_of::<ClassId>() + size_of::<u32>();
const UNKNOWN_SIZE: i64 = -1;
const CACHE_LINE: usize = 64;

/// The waiting files of each folder of a table, by its number there.
#[derive(Default)]
pub(super) struct Backlog {
    queues: Vec<Queue>,
    record_bytes: usize,
}

#[derive(Default)]
struct Queue {
    records: Vec<u8>,
    files: usize,
}

/// Files of one folder that have waited.
#[derive(Default)]
pub(super) struct Group {
    records: Vec<u8>,
    names: Vec<Range<usize>>,
    /// For each file, its class and whether its size is known.
    pub kinds: Vec<(ClassId, bool)>,
    /// 0 where unknown.
    pub sizes: Vec<i64>,
}

impl Backlog {
    /// Adds a current file, and tells whether its folder now has a whole group.
    #[inline]
    pub fn push(&mut self, folder: u32, name: &[u8], size: Option<u64>, class: ClassId) -> bool {
        let folder = folder as usize;
        if folder >= self.queues.len() {
            self.queues.resize_with(folder + 1, Queue::default);
        }
        let mut header = [0; HEADER_BYTES];
        header[..8].copy_from_slice(&size.map_or(UNKNOWN_SIZE, |size| size as i64).to_ne_bytes());
        header[8..10].copy_from_slice(&class.to_ne_bytes());
        header[10..].copy_from_slice(&(name.len() as u32).to_ne_bytes());

        let Queue { records, files } = &mut self.queues[folder];
        let capacity = records.capacity();
        records.reserve(HEADER_BYTES + name.len());
        self.record_bytes += records.capacity() - capacity;
        records.extend_from_slice(&header);
        records.extend_from_slice(name);
        *files += 1;
        *files == GROUP_FILES
    }

    /// Brings the ends of these folders' queues into the processor's cache, all at once.
    pub fn preload(&self, folders: &[u32]) {
        let queues = folders.iter().filter_map(|&folder| self.queues.get(folder as usize));
        let ends = queues.map(|queue| queue.records.last().unwrap_or(&0));
        std::hint::black_box(ends.fold(0, |bits, byte| bits | byte));
    }

    /// Replaces the content of `group` with the files that wait in `folder`.
    pub fn take(&mut self, folder: u32, group: &mut Group) {
        let Group { records, names, kinds, sizes } = group;
        *records = std::mem::take(&mut self.queues[folder as usize]).records;
        self.record_bytes -= records.capacity();
        names.clear();
        kinds.clear();
        sizes.clear();
        // Each record says where the next one is, so unread lines would be waited for one by one.
        std::hint::black_box(records.iter().step_by(CACHE_LINE).fold(0, |bits, byte| bits | byte));
        let mut start = 0;
        while let Some(&[size @ .., c0, c1, l0, l1, l2, l3]) =
            records[start..].first_chunk::<HEADER_BYTES>()
        {
            let (size, name) = (i64::from_ne_bytes(size), start + HEADER_BYTES);
            start = name + u32::from_ne_bytes([l0, l1, l2, l3]) as usize;
            names.push(name..start);
            kinds.push((ClassId::from_ne_bytes([c0, c1]), size != UNKNOWN_SIZE));
            sizes.push(size.max(0));
        }
    }

    /// No folder from this number on has files that wait.
    pub fn folders(&self) -> u32 {
        self.queues.len() as u32
    }

    /// About how many bytes of memory it holds.
    pub fn weight(&self) -> usize {
        self.record_bytes + size_of_val(&self.queues[..])
    }
}

impl Group {
    /// Bytes that end in a file's name, and where that starts.
    #[inline]
    pub fn key(&self, file: usize) -> (&[u8], usize) {
        let name = &self.names[file];
        (&self.records[..name.end], name.start)
    }
}
