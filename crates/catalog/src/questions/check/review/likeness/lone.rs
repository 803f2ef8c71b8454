//! Finds streams that disagree in a folder with too few like it to learn from.
//!
//! Two streams are tied if they paired up, name for name, in the snapshot before or in the folder
//! next to it; or if they are among several whose names start alike, most of which agree.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::super::departure::{Departure, Weight};
use super::super::tree::{Node, State};
use super::Kind;
use super::ties::{MAX_STREAMS, MIN_FILES, disagreement};
use crate::questions::check::{Evidence, Rule, Unit};

/// A folder's larger subfolders and families by name, each with its number of files and the last
/// file's name up to its first dot.
type Streams<'t> = BTreeMap<String, (u64, &'t str)>;

pub(super) fn find(kind: &Kind, node: &Node) -> Option<Departure> {
    let now = streams(kind, node, |node| &node.now);
    if !(2..=MAX_STREAMS).contains(&now.len()) {
        return None;
    }
    let before = streams(kind, node, |node| &node.before);
    let others = kind.units.iter().filter(|other| other.node.at != node.at);
    let others = others.map(|other| streams(kind, other.node, |node| &node.now)).collect_vec();
    let was_flagged = kind.tree.was_flagged(node, Rule::Siblings);

    let mut short = Vec::new();
    for (name, &(count, _)) in &now {
        let is_tied = |&(mate, &(more, _)): &(&String, &(u64, &str))| {
            let pair_up = |all: &Streams| {
                all.get(name).is_some_and(|it| !it.1.is_empty() && Some(it) == all.get(mate))
            };
            let is_close = (more - count) * 5 <= more;
            pair_up(&before) || others.iter().any(pair_up) || was_flagged && is_close
        };
        if let Some((mate, (more, _))) = now.iter().filter(|(_, it)| it.0 > count).find(is_tied) {
            short.push((name, count, mate, *more, Weight::Weak));
        } else if let Some((mate, most)) = outvoted(name, count, &now) {
            short.push((name, count, mate, most, Weight::Strong));
        }
    }
    let &(_, count, mate, most, weight) = short.iter().max_by_key(|it| it.4)?;
    let names = short.iter().map(|it| it.0.clone()).collect_vec();
    let message = format!("{}; they go together", disagreement(&names, count, mate, most));
    let (expected, found) = (short.iter().map(|it| it.3).sum(), short.iter().map(|it| it.1).sum());
    let evidence = Evidence::shortfall(Unit::Objects, expected, found, message)
        .with_examples(names.iter().map(|name| node.key(name)));
    Some(kind.tree.departure(node, Rule::Siblings, weight, evidence).unless_unfinished(true))
}

/// The longest of the streams whose names start like `name`, if most agree with it and this one is well behind.
fn outvoted<'a>(name: &str, count: u64, all: &'a Streams) -> Option<(&'a String, u64)> {
    fn stem(name: &str) -> &str {
        name.split(|it: char| !it.is_alphabetic()).next().unwrap_or_default()
    }
    // Pieces of a series and partitions of a table are no streams.
    let digits = name.bytes().filter(u8::is_ascii_digit).count();
    if digits > 1 || stem(name).is_empty() || name.contains('=') {
        return None;
    }
    let kin = all.iter().filter(|(other, _)| stem(other) == stem(name)).collect_vec();
    let &(mate, &(most, _)) = kin.iter().max_by_key(|it| it.1.0)?;
    let agreeing = kin.iter().filter(|it| it.1.0 * 50 >= most * 49).count();
    let is_behind = most - count > (most / 10).max(4);
    (agreeing >= 2 && agreeing * 2 >= kin.len() && is_behind).then_some((mate, most))
}

fn streams<'t>(kind: &Kind<'t>, node: &'t Node, side: fn(&Node) -> &State) -> Streams<'t> {
    let stem = |name: &'t str| name.split('.').next().unwrap_or_default();
    let last_file = |folder: &'t Node| {
        let largest = side(folder).files.families.iter().max_by_key(|family| family.files);
        largest.map_or("", |family| stem(&family.last.name))
    };
    // A folder of folders is a collection, not a stream.
    let folders = kind.tree.all_children(node).filter(|it| side(it).own.files > 0);
    let folders = folders.map(|it| (it.name(), "/", side(it).total.files, last_file(it)));
    let families = side(node).files.families.iter();
    let families = families.map(|it| (&*it.shape, "", it.files, stem(&it.last.name)));
    let large = folders.chain(families).filter(|it| it.2 as f64 >= MIN_FILES).take(MAX_STREAMS + 1);
    large.map(|(name, slash, files, last)| (format!("{name}{slash}"), (files, last))).collect()
}
