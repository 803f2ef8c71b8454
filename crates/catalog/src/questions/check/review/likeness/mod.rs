//! Learns what like folders look like, and finds those that depart from it.
//!
//! Folders are of one kind if their parents are, and their names play the same part in them: the
//! drives of every split are one kind, and the `cam_front` of every drive is another.

mod counts;
mod empties;
mod holes;
mod labels;
mod lone;
mod members;
mod run;
mod sizes;
mod streams;
mod ties;
mod twins;

use itertools::Itertools;

use self::labels::{Label, Labels};
use super::departure::Departure;
use super::time::calendar::day_of;
use super::tree::{Node, Tree};
use crate::storage::listing::Family;

/// It takes this many like units to say what is usual: three that agree, and the one that does not.
const MIN_UNITS: usize = 4;

/// Like folders.
struct Kind<'t> {
    tree: &'t Tree<'t>,
    units: Vec<Unit<'t>>,
    labels: Labels<'t>,
    /// For each label, what the units have of it, in the units' order.
    members: Vec<Vec<Member<'t>>>,
    /// The labels of the empty files by which units say that they are complete.
    markers: Vec<Label>,
}

/// One of them.
#[derive(Clone, Copy)]
struct Unit<'t> {
    node: &'t Node,
    /// The nearest folder at or above it that has a name of its own, such as a table's or a split's.
    branch: usize,
    /// Whether it is the first, or the last, of its numbered siblings.
    is_first: bool,
    is_last: bool,
}

/// What one unit has under one label.
struct Member<'t> {
    /// The unit's place in its kind.
    unit: usize,
    folders: Vec<&'t Node>,
    families: Vec<&'t Family>,
}

pub(super) fn departures(tree: &Tree) -> Vec<Departure> {
    let mut found = twins::find(tree);
    let top = tree.nodes.first().filter(|top| top.exists());
    let top = top.map(|node| vec![Unit { node, branch: 0, is_first: false, is_last: false }]);
    let mut waiting = Vec::from_iter(top);
    while let Some(units) = waiting.pop() {
        let kind = Kind::new(tree, units);
        members::find(&kind, &mut found);
        streams::find(&kind, &mut found);
        for label in 0..kind.members.len() {
            counts::find(&kind, label, &mut found);
            holes::find(&kind, label, &mut found);
            if tree.context.has_sizes {
                empties::find(&kind, label, &mut found);
                sizes::find(&kind, label, &mut found);
            }
            waiting.extend(Some(kind.subfolders(label)).filter(|units| !units.is_empty()));
        }
    }
    found
}

impl<'t> Kind<'t> {
    fn new(tree: &'t Tree<'t>, units: Vec<Unit<'t>>) -> Self {
        let mut labels = Labels::learn(tree, &units);
        let mut members = Vec::new();
        for (at, unit) in units.iter().enumerate() {
            for child in tree.children(unit.node) {
                Member::open(&mut members, labels.of_folder(child), at).folders.push(child);
            }
            for family in &unit.node.now.files.families {
                Member::open(&mut members, labels.of_family(family), at).families.push(family);
            }
        }
        let is_marker = |label: &Label| {
            let is_empty =
                |it: &&Member| matches!(it.families[..], [one] if one.files == 1 && one.bytes == 0);
            tree.context.has_sizes
                && members[*label].iter().filter(is_empty).count() * 2 > units.len()
        };
        let markers = (0..members.len()).filter(is_marker).collect();
        Self { tree, units, labels, members, markers }
    }

    /// The subfolders with this label, which are a kind in their turn.
    fn subfolders(&self, label: Label) -> Vec<Unit<'t>> {
        let mut units = Vec::new();
        for member in &self.members[label] {
            let numbers = member.folders.iter().filter_map(|node| node.number());
            let ends = numbers.minmax().into_option().filter(|(first, last)| first != last);
            for &node in &member.folders {
                let is_named = self.labels.is_catch_all(label) && !node.is_serial();
                let number = ends.and_then(|_| node.number());
                units.push(Unit {
                    node,
                    branch: if is_named { node.at } else { self.units[member.unit].branch },
                    is_first: ends.is_some_and(|ends| Some(ends.0) == number),
                    is_last: ends.is_some_and(|ends| Some(ends.1) == number),
                });
            }
        }
        units
    }

    fn node(&self, member: &Member) -> &'t Node {
        self.units[member.unit].node
    }

    /// What the unit at this place has under `label`.
    fn member(&self, unit: usize, label: Label) -> Option<&Member<'t>> {
        let all = &self.members[label];
        all.binary_search_by_key(&unit, |member| member.unit).ok().map(|at| &all[at])
    }

    /// Whether a member's folders or files are of several dates.
    fn is_dated(&self, member: &Member) -> bool {
        let differ =
            |first: &str, last: &str| day_of(first).is_some_and(|it| Some(it) != day_of(last));
        let spans_days = |family: &&Family| {
            let ends =
                family.numbers.as_ref().and_then(|all| all.ends()).filter(|_| family.files > 1);
            let key = |number| self.node(member).key(&family.name_of(number));
            ends.is_some_and(|(first, last)| differ(&key(first), &key(last)))
        };
        matches!(member.folders[..], [first, .., last] if differ(&first.path, &last.path))
            || member.families.iter().any(spans_days)
    }

    /// Whether the unit at this place has the marker of its kind.
    fn is_finished(&self, unit: usize) -> bool {
        !self.markers.is_empty() && self.markers.iter().all(|&it| self.member(unit, it).is_some())
    }
}

impl<'t> Member<'t> {
    fn open(members: &mut Vec<Vec<Self>>, label: Label, unit: usize) -> &mut Self {
        members.resize_with(members.len().max(label + 1), Vec::new);
        let all = &mut members[label];
        if all.last().is_none_or(|last| last.unit != unit) {
            all.push(Self { unit, folders: Vec::new(), families: Vec::new() });
        }
        let last = all.len() - 1;
        &mut all[last]
    }

    fn bytes(&self) -> u64 {
        self.families.iter().fold(0, |sum, family| sum.saturating_add(family.bytes))
    }

    /// How many subfolders or files it is.
    fn count(&self) -> u64 {
        self.folders.len() as u64 + self.families.iter().map(|family| family.files).sum::<u64>()
    }
}

/// The value below which this share of the values lie. It reorders them.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((last as f64 * share) as usize, f64::total_cmp).1
}
