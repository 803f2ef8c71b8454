//! Finds the unit that has fewer of something than the fixed number that its kind has: 11 bands of
//! 12, 7 ranks of 8, 20 hours of 24.

use itertools::Itertools;

use super::super::departure::{Departure, Weight};
use super::super::mode::mode;
use super::super::time::calendar;
use super::run::Run;
use super::{Kind, Label, MIN_UNITS, Member};
use crate::questions::check::{Evidence, Rule, Unit};
use crate::questions::readable_count;

/// So few are a set of parts. More are a length, and the last piece of anything may be short.
const MAX_PARTS: u64 = 16;

/// The number that nearly all units have of this label, if there is one.
pub(super) fn fixed_count(kind: &Kind, label: Label) -> Option<u64> {
    let members = &kind.members[label];
    let inner = members.iter().filter(|member| !is_at_an_end(kind, member)).collect_vec();
    let judges = if inner.len() >= 2 * MIN_UNITS { inner } else { members.iter().collect() };
    let (usual, agreeing) = mode(judges.iter().map(|member| member.count()))?;
    let is_fixed =
        agreeing >= MIN_UNITS - 1 && judges.len() - agreeing <= (judges.len() / 8).max(1);
    is_fixed.then_some(usual)
}

pub(super) fn find(kind: &Kind, label: Label, found: &mut Vec<Departure>) {
    let members = &kind.members[label];
    if members.len() < MIN_UNITS || members.iter().map(Member::count).all_equal() {
        return;
    }
    let Some(usual) = fixed_count(kind, label) else { return };
    let is_usual = |member: &&Member| member.count() == usual;
    let (Some(model), agreeing) =
        (members.iter().find(is_usual), members.iter().filter(is_usual).count())
    else {
        return;
    };
    let (ends, inner): (Vec<_>, Vec<_>) =
        members.iter().filter(|it| !is_usual(it)).partition(|it| is_at_an_end(kind, it));
    if kind.is_dated(model) {
        return;
    }
    // The newest unit may gain subfolders for a long time.
    let may_end_short = usual > MAX_PARTS || ends.len() > 1 || !model.folders.is_empty();

    // Those that have more show that the number is not so fixed.
    let rarity =
        kind.tree.rarity(Rule::Siblings, inner.iter().map(|it| kind.node(it)), members.len());
    let inner = inner.into_iter().filter_map(|member| Some((member, rarity?)));
    let ends = ends.into_iter().filter(|it| !may_end_short && kind.units[it.unit].is_last);
    for (member, mut weight) in inner.chain(ends.map(|member| (member, Weight::Weak))) {
        let (node, count, name) = (kind.node(member), member.count(), kind.labels.text(label));
        if count > usual || is_compacted(member, model) {
            continue;
        }
        let absent = absent_names(member, model);
        if !node.is_serial() && node.name() != kind.node(model).name() {
            weight = weight.min(Weight::Weak);
        }
        // A few small counts agree by chance.
        if agreeing < 2 * MIN_UNITS {
            let is_telling = agreeing as u64 * usual >= MAX_PARTS;
            weight = weight.min(if is_telling { Weight::Weak } else { Weight::Faint });
        }
        let [has, usually, peers] = [count, usual, agreeing as u64].map(readable_count);
        let mut message =
            format!("has {has} of {name}, where {peers} folders like it have {usually}");
        message.extend(absent.first().map(|first| format!("; {first} is missing")));
        let unit = if member.folders.is_empty() { Unit::Objects } else { Unit::Members };
        let names = if absent.is_empty() { vec![name] } else { absent };
        let evidence = Evidence::shortfall(unit, usual, count, message)
            .among(agreeing)
            .with_examples(names.iter().map(|name| node.key(name)));
        let departure = kind.tree.departure(node, Rule::Siblings, weight, evidence);
        found.push(departure.unless_unfinished(!kind.is_finished(member.unit)));
    }
}

/// A series may end with a short piece, and one of dates may begin with one too.
fn is_at_an_end(kind: &Kind, member: &Member) -> bool {
    let unit = kind.units[member.unit];
    unit.is_last || unit.is_first && calendar::is_dated(&unit.node.path)
}

/// Whether a member's files are fewer only because they were joined.
fn is_compacted(member: &Member, model: &Member) -> bool {
    member.count() * 2 <= model.count()
        && member.bytes() / member.count() / 2 > model.bytes() / model.count()
}

/// What `member` would be called where `model` has a number that it lacks.
fn absent_names(member: &Member, model: &Member) -> Vec<String> {
    let (Some(own), Some(model)) = (Run::of(member), Run::of(model)) else { return Vec::new() };
    let Some(field) = model.counting_field().filter(|_| own.fields() == model.fields()) else {
        return Vec::new();
    };
    let held: foldhash::HashSet<u64> = own.values(field).collect();
    let absent = model.values(field).filter(|value| !held.contains(value)).unique();
    absent.take(Evidence::MAX_EXAMPLES).map(|value| own.name_with(field, value)).collect()
}
