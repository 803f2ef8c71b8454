//! Finds the folder that lacks a subfolder which its kind has, such as a drive without one camera.
//!
//! A layout is the names of a folder's subfolders. A folder is flagged only when all of these hold:
//! its layout is a part of another; nearly all folders that have any of that one have all of it;
//! and its path is spelt like theirs.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::walk::{Odd, stem};
use crate::questions::readable_count;

/// One folder in so many may differ from a layout, or just one if there are fewer.
const RARITY: usize = 10;
/// Fewer than nine make a rule only as a series, such as `drive-1` to `drive-3`.
const MIN_SERIES: usize = 3;
/// More subfolders than this are a collection, not a layout.
const MAX_NAMES: usize = 100;
/// These two bound the memory. What so many folders share is no accident anyway.
const MAX_LAYOUTS: usize = 1000;
const MAX_SUSPECTS: usize = 1000;
/// How many of the commonest layouts at a depth may be rules.
const MAX_RULES: usize = 16;

/// Takes the folders of one depth.
#[derive(Default)]
pub(super) struct Layouts {
    /// By their names, each with its slash.
    seen: HashMap<String, Holders>,
    /// Folders whose layout there was no room for.
    uncounted: usize,
}

/// The folders that have one layout.
struct Holders {
    count: usize,
    /// The first of them.
    paths: Vec<String>,
    /// How each part of their paths starts, where they all agree.
    stems: Vec<Option<String>>,
}

impl Layouts {
    /// Takes a folder and the names of its subfolders, in order.
    pub fn push<'a>(&mut self, path: &str, names: impl Iterator<Item = &'a str> + Clone) {
        if names.clone().nth(MAX_NAMES).is_some() {
            return;
        }
        let layout: String = names.flat_map(|name| [name, "/"]).collect();
        if self.seen.len() >= MAX_LAYOUTS && !self.seen.contains_key(&layout) {
            self.uncounted += 1;
            return;
        }
        let holders = self.seen.entry(layout).or_insert_with(|| Holders {
            count: 0,
            paths: Vec::new(),
            stems: stems(path).map(|stem| Some(stem.to_owned())).collect(),
        });
        holders.count += 1;
        holders.paths.extend((holders.count <= MAX_SUSPECTS).then(|| path.to_owned()));
        for (agreed, own) in holders.stems.iter_mut().zip(stems(path)) {
            agreed.take_if(|agreed| agreed != own);
        }
    }

    pub fn finish(self) -> Vec<Odd> {
        let common = self.seen.iter().filter(|(_, holders)| holders.count >= MIN_SERIES);
        let rules = common.sorted_by_key(|(layout, holders)| (Reverse(holders.count), *layout));
        let odd = rules.take(MAX_RULES).flat_map(|(layout, holders)| self.lacking(layout, holders));
        odd.unique_by(|odd| odd.path.clone()).collect()
    }

    /// The folders that lack a part of `layout`, if it is a rule.
    fn lacking(&self, layout: &str, usual: &Holders) -> Vec<Odd> {
        let expected: HashSet<_> = names(layout).collect();
        let (mut having, mut differing, mut parts) = (0, self.uncounted, Vec::new());
        for (other, holders) in &self.seen {
            match names(other).filter(|name| expected.contains(name)).count() {
                0 => {}
                shared if shared == expected.len() => having += holders.count,
                shared => {
                    differing += holders.count;
                    parts.extend((shared == names(other).count()).then_some((other, holders)));
                }
            }
        }
        let is_series = usual.stems.last().is_some_and(Option::is_some);
        if differing * RARITY > having + differing && !(differing == 1 && is_series) {
            return Vec::new();
        }
        let is_kin = |path: &&String| {
            let mut pairs = usual.stems.iter().zip(stems(path));
            pairs.all(|(agreed, own)| agreed.as_ref().is_none_or(|agreed| agreed == own))
        };
        let mut odd = Vec::new();
        for (part, holders) in parts.into_iter().filter(|(_, it)| it.count <= MAX_SUSPECTS) {
            let lost = lost(layout, part).map(|name| format!("{name}/")).join(", ");
            let peers = readable_count(having as u64);
            let message = format!("lacks {lost}, which {peers} folders like it have");
            let flagged = holders.paths.iter().filter(is_kin).filter(|_| !lost.is_empty());
            odd.extend(flagged.map(|path| Odd { path: path.clone(), message: message.clone() }));
        }
        odd
    }
}

/// The names that `part` lacks. A run of hours, days or segments may start late or end early, so
/// one of those counts only as a hole.
fn lost<'a>(whole: &'a str, part: &'a str) -> impl Iterator<Item = &'a str> {
    let is_hole = move |(run, at): (&str, u64)| {
        let others = names(part).filter_map(place_in_run).filter(|(other, _)| *other == run);
        let ends = others.map(|(_, at)| at).minmax().into_option();
        ends.is_none_or(|(first, last)| (first..last).contains(&at))
    };
    let absent = names(whole).filter(move |name| !names(part).contains(name));
    absent.filter(move |name| place_in_run(name).is_none_or(is_hole))
}

/// The label and number of a name such as `7`, `hour=7`, `seg-007` or `dt=2026-01-07`. A label with
/// a single digit, such as `cam1`, names a thing rather than a place.
fn place_in_run(name: &str) -> Option<(&str, u64)> {
    let (label, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let digits: String = rest.chars().filter(char::is_ascii_digit).collect();
    let is_place = label.is_empty() || label.ends_with('=') || digits.len() > 1;
    Some((label, digits.parse().ok()?)).filter(|_| is_place)
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator('/')
}

fn stems(path: &str) -> impl Iterator<Item = &str> {
    names(path).map(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is flagged among `usual` folders that have `layout`, and the `others`.
    fn flagged(usual: usize, layout: &str, others: &[(&str, &str)]) -> Vec<String> {
        let mut layouts = Layouts::default();
        (0..usual).for_each(|n| layouts.push(&format!("raw/drive{n}/"), layout.split(' ')));
        others.iter().for_each(|(path, layout)| layouts.push(path, layout.split(' ')));
        layouts
            .finish()
            .iter()
            .map(|odd| format!("{} {}", odd.path, odd.message))
            .sorted()
            .collect()
    }

    #[test]
    fn a_drive_without_one_camera_is_flagged() {
        let others = [("raw/drive-a/", "cam0"), ("raw/drive-b/", "cam0 cam1 debug")];
        assert_eq!(
            flagged(3, "cam0 cam1", &others),
            ["raw/drive-a/ lacks cam1/, which 4 folders like it have"]
        );
        assert!(flagged(2, "cam0 cam1", &others[..1]).is_empty());
    }

    #[test]
    fn what_many_lack_is_optional() {
        let others = [("raw/drive-a/", "cam"), ("raw/drive-b/", "cam")];
        assert!(flagged(17, "cam lidar", &others).is_empty());
        assert_eq!(flagged(18, "cam lidar", &others).len(), 2);
    }

    #[test]
    fn folders_of_another_kind_are_left_alone() {
        let others =
            [("labels/drive1/", "cam"), ("raw/calibration/", "cam"), ("raw/drive-a/", "cam x")];
        assert!(flagged(50, "cam lidar", &others).is_empty());
        let splits = ["a/extra/", "a/train/", "a/val/"].map(|path| (path, "images labels"));
        assert!(flagged(0, "", &[&splits[..], &[("a/test/", "images")]].concat()).is_empty());
    }

    #[test]
    fn a_run_of_numbers_may_end_early_but_has_no_hole() {
        let others = [("raw/drive-a/", "h=1 h=2"), ("raw/drive-b/", "h=0 h=2")];
        assert_eq!(
            flagged(30, "h=0 h=1 h=2 h=3", &others),
            ["raw/drive-b/ lacks h=1/, which 30 folders like it have"]
        );
        let shorter = [("raw/drive-a/", "seg-001 seg-002")];
        assert!(flagged(30, "seg-001 seg-002 seg-003", &shorter).is_empty());
        let newer = [("raw/drive-a/", "dt=2026-01-01 dt=2026-01-02")];
        assert!(flagged(30, "dt=2025-12-31 dt=2026-01-01 dt=2026-01-02", &newer).is_empty());
    }
}
