//! How much of a dataset a folder already holds, by names and sizes alone.

use std::path::Path;

use foldhash::HashSet;
use rustix::fs::{AtFlags, FileType};

use super::target::{Cursor, Target, flaw_in};
use crate::questions::Result;

/// What a copy has already taken of a file system.
#[derive(Default)]
pub(in crate::questions) struct Present {
    pub objects: u64,
    /// With files rounded up to blocks, and a block for each folder.
    pub disk_bytes: u64,
    /// Files and folders.
    pub inodes: u64,
}

/// Is shown a dataset's objects, and looks for each in the places where a copy may be.
pub(in crate::questions) struct Search {
    homes: Vec<Home>,
    block: u64,
}

struct Home {
    /// Below the top. It is empty or ends in a slash.
    path: String,
    cursor: Cursor,
    objects: u64,
    file_bytes: u64,
    folders: HashSet<String>,
}

impl Search {
    /// Each of `homes` is a folder below `top`, and is empty or ends in a slash.
    pub fn new(top: &Path, homes: Vec<String>, block: u64) -> Result<Self> {
        let target = Target::open(top)?;
        let home = |path| Home {
            path,
            cursor: target.cursor(),
            objects: 0,
            file_bytes: 0,
            folders: HashSet::default(),
        };
        Ok(Self { homes: homes.into_iter().map(home).collect(), block })
    }

    /// Whether there is nowhere to look.
    pub fn is_empty(&self) -> bool {
        self.homes.is_empty()
    }

    /// `name` is the object's key below the dataset's prefix.
    pub fn look_for(&mut self, name: &str, size: u64) {
        for home in &mut self.homes {
            if !home.holds(name, size) {
                continue;
            }
            let in_blocks = size.div_ceil(self.block).saturating_mul(self.block);
            home.objects += 1;
            home.file_bytes = home.file_bytes.saturating_add(in_blocks);
            for folder in name.rmatch_indices('/').map(|(end, _)| &name[..end]).chain([""]) {
                if home.folders.contains(folder) {
                    break;
                }
                home.folders.insert(folder.to_owned());
            }
        }
    }

    /// The fullest copy.
    pub fn finish(self) -> Present {
        let copies = self.homes.iter().map(|Home { objects, file_bytes, folders, .. }| {
            let folders = folders.len() as u64;
            let disk_bytes = file_bytes.saturating_add(folders.saturating_mul(self.block));
            Present { objects: *objects, disk_bytes, inodes: objects + folders }
        });
        copies.max_by_key(|present| present.disk_bytes).unwrap_or_default()
    }
}

impl Home {
    fn holds(&mut self, name: &str, size: u64) -> bool {
        let path = format!("{}{name}", self.path);
        if flaw_in(&path).is_some() {
            return false;
        }
        let found = self
            .cursor
            .find(&path, false)
            .and_then(|(folder, name)| rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW));
        found.is_ok_and(|stat| {
            FileType::from_raw_mode(stat.st_mode).is_file() && stat.st_size as u64 == size
        })
    }
}
