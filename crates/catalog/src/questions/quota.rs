//! The room that a user has in a folder: the file system's, less what quotas withhold.
//!
//! Quotas are asked of `lfs` and `quota`, which know each file system's protocol. Project quotas on
//! ext4 and XFS need no asking, since the kernel gives them as the folder's free space.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, StatVfs};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// File systems whose quotas only their own administration tools can read.
const OPAQUE: [&str; 9] =
    ["beegfs", "btrfs", "ceph", "cifs", "gpfs", "panfs", "smb3", "wekafs", "zfs"];
/// Both tools count in these.
const UNIT_BYTES: u64 = 1024;

pub(super) struct Room {
    pub free: Space,
    /// Why a quota that may apply is not counted in `free`.
    pub unread_quota: Option<String>,
}

/// A line of the kernel's table of mounts.
struct Mount<'a> {
    point: String,
    kind: &'a str,
    options: &'a str,
}

/// What a quota has left, or why that is not known.
type Reading = Result<Space, String>;

impl Room {
    /// `stat` is that of `folder`, or of the nearest folder above it that exists.
    pub fn measure(folder: &Path, stat: &StatVfs) -> Self {
        let mut room = Self { free: Space::free_in(stat), unread_quota: None };
        let existing = folder.ancestors().find_map(|path| path.canonicalize().ok());
        let (Some(folder), Ok(mounts)) = (existing, std::fs::read("/proc/self/mounts")) else {
            room.unread_quota = Some("this system does not say which mounts have one".to_owned());
            return room;
        };
        let mounts = String::from_utf8_lossy(&mounts);
        for reading in Mount::of(&folder, &mounts).map_or_else(Vec::new, |it| it.quotas(&folder)) {
            match reading {
                Ok(left) => {
                    room.free.bytes = room.free.bytes.min(left.bytes);
                    room.free.inodes = room.free.inodes.into_iter().chain(left.inodes).min();
                }
                Err(reason) => room.unread_quota = room.unread_quota.or(Some(reason)),
            }
        }
        room
    }
}

impl<'a> Mount<'a> {
    /// The last mount over `folder`, which hides the earlier ones.
    fn of(folder: &Path, table: &'a str) -> Option<Self> {
        let mounts = table.lines().filter_map(|line| {
            let mut fields = line.split(' ').skip(1);
            let point = fields.next()?.replace("\\040", " ");
            Some(Self { point, kind: fields.next()?, options: fields.next()? })
        });
        mounts.filter(|mount| folder.starts_with(&mount.point)).max_by_key(|it| it.point.len())
    }

    fn quotas(&self, folder: &Path) -> Vec<Reading> {
        let user = rustix::process::geteuid().as_raw().to_string();
        let group = group_of_new_files(folder).to_string();
        if self.kind == "lustre" {
            return self.lustre_quotas(folder, &user, &group);
        }
        if OPAQUE.contains(&self.kind) {
            return vec![Err(format!("those of {} are not supported", self.kind))];
        }
        let (mut readings, only_here) = (Vec::new(), format!("--filesystem={}", self.point));
        for (flag, id, options) in
            [("-u", &user, ["usrquota", "usrjquota"]), ("-g", &group, ["grpquota", "grpjquota"])]
        {
            let is_on = options.iter().any(|option| self.options.contains(option));
            if is_on || matches!(self.kind, "nfs" | "nfs4") {
                readings.push(ask("quota", &["-v", "-w", "-p", &only_here, flag, id]));
            }
        }
        readings
    }

    fn lustre_quotas(&self, folder: &Path, user: &str, group: &str) -> Vec<Reading> {
        let ask = |flag, id: &str| ask("lfs", &["quota", "-q", flag, id, &self.point]);
        let mut readings = vec![ask("-u", user), ask("-g", group)];
        let project = output("lfs", &["project", "-d", &folder.to_string_lossy()]);
        match project.unwrap_or_default().split_whitespace().next().map(str::parse::<u32>) {
            Some(Ok(0)) => {}
            Some(Ok(id)) => readings.push(ask("-p", &id.to_string())),
            _ => readings.push(Err("`lfs project` did not name the folder's project".to_owned())),
        }
        readings
    }
}

fn group_of_new_files(folder: &Path) -> u32 {
    match folder.metadata() {
        Ok(it) if Mode::from_raw_mode(it.mode() as _).contains(Mode::SGID) => it.gid(),
        _ => rustix::process::getegid().as_raw(),
    }
}

fn ask(program: &str, arguments: &[&str]) -> Reading {
    left_in(&output(program, arguments)?)
        .ok_or_else(|| format!("`{program} {}` gave no figures", arguments.join(" ")))
}

/// The exit status plays no part, since `quota` also fails when it finds a quota exceeded.
fn output(program: &str, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(program).args(arguments).env("LC_ALL", "C").output();
    let output = output.map_err(|error| format!("cannot run `{program}`: {error}"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Both tools print use, soft limit, hard limit and grace: for space, and then for inodes.
fn left_in(report: &str) -> Option<Space> {
    let left = |words: &[&str]| {
        let [used, soft, hard] = [0, 1, 2].map(|at| words[at].trim_end_matches('*').parse().ok());
        // Zero is no limit. A soft one becomes hard after its grace, so a copy must stay below it.
        let limit: Option<u64> = [soft?, hard?].into_iter().filter(|limit| *limit > 0).min();
        used.map(|used| limit.map(|limit| limit.saturating_sub(used)))
    };
    let words: Vec<&str> = report.split_whitespace().collect();
    words.windows(8).find_map(|row| {
        let bytes = left(&row[..4])?.map_or(u64::MAX, |units| units.saturating_mul(UNIT_BYTES));
        Some(Space { bytes, inodes: left(&row[4..])? })
    })
}

/// Room on a file system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Space {
    pub bytes: u64,
    /// Null when there is no limit.
    pub inodes: Option<u64>,
}

impl Space {
    pub(super) fn holds(&self, bytes: u64, inodes: u64) -> bool {
        bytes <= self.bytes && self.inodes.is_none_or(|free| inodes <= free)
    }

    pub(super) fn free_in(stat: &rustix::fs::StatVfs) -> Self {
        // File systems that make inodes on demand report a total of zero.
        let inodes = (stat.f_files > 0).then_some(stat.f_favail);
        Self { bytes: stat.f_bavail.saturating_mul(stat.f_frsize), inodes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_limit_counts_and_doubtful_figures_do_not() {
        let left = |report| left_in(report).map(|space| (space.bytes, space.inodes));
        let quota = "Disk quotas for user ada (uid 1000):\n\
            Filesystem blocks quota limit grace files quota limit grace\n\
            /dev/sda1 10 30 50 0 4 0 9 0\n";
        assert_eq!(left(quota), Some((20 * 1024, Some(5))));
        assert_eq!(left("/mnt/a/long/name\n 60* 50 70 6d23h 4 0 0 -\n"), Some((0, None)));
        assert_eq!(left("/mnt 60 0 0 - 4 0 0 -"), Some((u64::MAX, None)));
        assert_eq!(left("/mnt [60] 50 70 - 4 0 0 -\nSome errors happened"), None);
        assert_eq!(left("Disk quotas for user ada (uid 1000): none"), None);
    }

    #[test]
    fn a_folder_is_on_the_innermost_and_latest_mount() {
        let table = "a / ext4 rw 0 0\nb /my\\040disk autofs rw 0 0\nc /my\\040disk nfs rw 0 0\n";
        let kind = |path| Mount::of(Path::new(path), table).map(|mount| mount.kind);
        assert_eq!([kind("/my disk/a"), kind("/my disks")], [Some("nfs"), Some("ext4")]);
    }
}
