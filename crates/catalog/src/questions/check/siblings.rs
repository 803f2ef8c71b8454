//! Finds the folder whose count is out of line with its siblings, such as a camera that lost frames.
//!
//! Most siblings differ for good reasons, so a folder is flagged only when all of these hold:
//! its peers agree with each other; agreement is the rule at that depth, not chance; and folders
//! of its name do not differ in the same way everywhere, as a slower sensor does.

use std::collections::HashMap;

use itertools::Itertools;

use super::median;
use super::walk::{Odd, name, stem};
use crate::questions::{counted, readable_count};

/// It takes two that agree to say that a third is odd.
const MIN_PEERS: usize = 3;
/// Below this, a file more or less is a large share and means little.
const MIN_OBJECTS: u64 = 10;
/// Sensors start and stop a moment apart, so by default a few files are no deviation.
const DEFAULT_SLACK: u64 = 4;
const DEFAULT_DEVIATION: f64 = 0.1;
/// How close to the median a count must be to agree with it.
const AGREEMENT: f64 = 0.02;
/// Names that recur under many parents are few; unique ones must not fill the memory.
const MAX_NAMES: usize = 100_000;

/// Takes one dataset's folders of one depth.
pub(super) struct Siblings {
    max_deviation: f64,
    slack: u64,
    groups: Votes,
    names: HashMap<String, Votes>,
    suspects: Vec<Odd>,
}

#[derive(Clone, Copy, Default)]
struct Votes {
    in_line: usize,
    out_of_line: usize,
}

impl Siblings {
    pub fn new(max_deviation: Option<f64>) -> Self {
        let (max_deviation, slack) =
            max_deviation.map_or((DEFAULT_DEVIATION, DEFAULT_SLACK), |stated| (stated, 0));
        let (groups, names, suspects) = Default::default();
        Self { max_deviation, slack, groups, names, suspects }
    }

    /// Takes the counts and paths of one parent's folders. It compares `cam_front` with the other
    /// `cam…`, and folders without such kin with each other.
    pub fn push(&mut self, group: &[(u64, String)]) {
        if group.len() < MIN_PEERS {
            return;
        }
        let mut others = Vec::new();
        for family in group.iter().into_group_map_by(|(_, path)| stem(name(path))).into_values() {
            if family.len() >= MIN_PEERS { self.compare(&family) } else { others.extend(family) }
        }
        if others.len() >= MIN_PEERS {
            self.compare(&others);
        }
    }

    pub fn finish(self) -> Vec<Odd> {
        let Self { groups, names, mut suspects, .. } = self;
        let habitual = |votes: &Votes| votes.out_of_line > votes.in_line.max(1);
        suspects.retain(|odd| !names.get(name(&odd.path)).is_some_and(habitual));
        if groups.in_line > groups.out_of_line { suspects } else { Vec::new() }
    }

    fn compare(&mut self, folders: &[&(u64, String)]) {
        let counts = folders.iter().map(|(objects, _)| *objects);
        let Some(usual) = median(counts.clone()).filter(|usual| *usual >= MIN_OBJECTS) else {
            return;
        };
        let deviation = |objects: u64| objects.abs_diff(usual) as f64 / usual as f64;
        let peers = counts
            .filter(|objects| deviation(*objects) <= AGREEMENT.min(self.max_deviation))
            .count();
        if !self.groups.cast(peers * 3 >= folders.len() * 2) {
            return;
        }
        for (objects, path) in folders {
            let in_line =
                deviation(*objects) <= self.max_deviation || objects.abs_diff(usual) <= self.slack;
            if let Some(votes) = self.names.get_mut(name(path)) {
                votes.cast(in_line);
            } else if self.names.len() < MAX_NAMES {
                self.names.entry(name(path).to_owned()).or_default().cast(in_line);
            }
            if !in_line {
                let (own, usual) = (counted(*objects, "object"), readable_count(usual));
                let message =
                    format!("has {own}, where {peers} of its siblings have about {usual}");
                self.suspects.push(Odd { path: path.clone(), message });
            }
        }
    }
}

impl Votes {
    fn cast(&mut self, in_line: bool) -> bool {
        *if in_line { &mut self.in_line } else { &mut self.out_of_line } += 1;
        in_line
    }
}

#[cfg(test)]
mod tests {
    use crate::questions::check::walk::judge;

    /// The flagged paths among drives that each hold these folders.
    fn flagged<const N: usize>(names: [&str; N], drives: &[[u64; N]]) -> Vec<String> {
        let folders = drives.iter().enumerate().flat_map(|(drive, counts)| {
            names.iter().zip(counts).map(move |(name, count)| (*count, format!("{drive}/{name}/")))
        });
        judge(folders, None).into_iter().map(|odd| odd.path).collect()
    }

    #[test]
    fn a_camera_is_compared_with_cameras() {
        let names = ["cam_a", "cam_b", "cam_c", "can", "lidar"];
        assert_eq!(flagged(names, &[[600, 599, 410, 1, 200]]), ["0/cam_c/"]);
        assert!(flagged(names, &[[600, 599, 590, 1, 200], [19, 19, 22, 1, 6]]).is_empty());
    }

    #[test]
    fn a_sensor_that_is_always_slower_is_normal() {
        let drives = [[600, 600, 200, 600, 600], [300, 300, 100, 300, 30], [90, 90, 30, 90, 90]];
        assert!(
            flagged(
                ["front", "left", "lidar", "rear"],
                &drives.map(|[a, b, c, d, _]| [a, b, c, d])
            )
            .is_empty()
        );
        let names = ["front", "left", "lidar", "rear", "right", "top"];
        assert_eq!(flagged(names, &drives.map(|[a, b, c, d, e]| [a, b, c, d, e, a])), ["1/right/"]);
    }

    #[test]
    fn agreement_by_chance_is_no_evidence() {
        assert!(
            flagged(["a1", "a2", "a3"], &[[50, 70, 90], [20, 40, 80], [60, 60, 15]]).is_empty()
        );
    }
}
