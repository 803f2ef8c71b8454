//! Finds the unit whose streams disagree where they agree in other units: a camera with fewer frames
//! than the others, or one of a pair of files much smaller than its mate.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::super::departure::{Departure, Weight};
use super::super::tree::Node;
use super::ties::{MAX_STREAMS, MIN_FILES, disagreement};
use super::{Kind, MIN_UNITS, Member, counts, lone, quantile};
use crate::questions::check::{Evidence, Rule, Unit};
use crate::questions::{counted, readable_size};

const MAX_SAMPLE: usize = 48;
/// In how many of the units two streams must agree to be tied.
const MOST: f64 = 0.8;

/// One thing that the units have more or less of.
struct Stream<'t> {
    name: String,
    /// For each unit, its amount, and the name of its folder or of one of its files.
    amounts: Vec<Option<(f64, &'t str)>>,
    is_folder: bool,
}

/// That a stream is usually so many times another.
#[derive(Clone, Copy)]
struct Tie {
    mate: usize,
    ratio: f64,
}

/// A stream that has less in one unit than its mate leads one to expect.
#[derive(Clone, Copy)]
struct Shortfall {
    unit: usize,
    stream: usize,
    mate: usize,
    expected: f64,
    found: f64,
}

pub(super) fn find(kind: &Kind, found: &mut Vec<Departure>) {
    if kind.units.len() < MIN_UNITS {
        let whole = kind.units.iter().filter(|unit| kind.tree.is_whole(unit.node));
        return found.extend(whole.filter_map(|unit| lone::find(kind, unit.node)));
    }
    report(kind, &counted_streams(kind), Unit::Objects, found);
    if kind.tree.context.has_sizes {
        report(kind, &sized_streams(kind), Unit::Bytes, found);
    }
}

/// The number of files in each subfolder and family that most units have.
fn counted_streams<'t>(kind: &Kind<'t>) -> Vec<Stream<'t>> {
    let mut folders = HashMap::<&str, Vec<(usize, &'t Node)>>::default();
    let mut streams = Vec::new();
    for (label, members) in kind.members.iter().enumerate().filter(|it| it.1.len() >= MIN_UNITS) {
        // The pieces of a series, such as days or clips, have nothing to do with each other.
        let is_set = |member: &&Member| {
            (1..=MAX_STREAMS).contains(&member.folders.len()) && !kind.is_dated(member)
        };
        let is_series = members.iter().any(|member| member.folders.len() > 1)
            && !kind.labels.is_catch_all(label)
            && counts::fixed_count(kind, label).is_none();
        for member in members.iter().filter(|_| !is_series).filter(is_set) {
            for &folder in &member.folders {
                folders.entry(folder.name()).or_default().push((member.unit, folder));
            }
        }
        let files = members.iter().filter_map(|member| {
            Some((member.unit, member.count(), &*member.families.first()?.last.name))
        });
        streams.extend(Stream::new(kind, kind.labels.text(label), files));
    }
    let folders = folders.into_iter().sorted_by_key(|(name, all)| (Reverse(all.len()), *name));
    for (name, all) in folders.take(MAX_STREAMS) {
        let files = all.iter().map(|(unit, node)| (*unit, node.now.total.files, node.name()));
        let stream = Stream::new(kind, format!("{name}/"), files);
        streams.extend(stream.map(|stream| Stream { is_folder: true, ..stream }));
    }
    streams.retain(|stream| stream.spread() > 1.0 || stream.typical() >= MIN_FILES);
    streams.truncate(MAX_STREAMS);
    streams
}

/// The size of each file of which units have one, or a fixed few, where it grows with the unit.
fn sized_streams<'t>(kind: &Kind<'t>) -> Vec<Stream<'t>> {
    let mut streams = Vec::new();
    for (label, members) in kind.members.iter().enumerate().filter(|it| it.1.len() >= 2 * MIN_UNITS)
    {
        let count = counts::fixed_count(kind, label).filter(|count| *count <= 2 * MIN_UNITS as u64);
        for place in 0..count.unwrap_or(0) {
            let sizes =
                members.iter().filter(|it| Some(it.count()) == count).filter_map(|member| {
                    let &[family] = &member.families[..] else { return None };
                    let file = match family.files {
                        1 => &family.last,
                        _ => kind.node(member).now.files.of_family(family).nth(place as usize)?,
                    };
                    (file.size > 0).then_some((member.unit, file.size, &*file.name))
                });
            streams.extend(Stream::new(kind, kind.labels.text(label), sizes));
        }
    }
    streams.retain(|stream| stream.spread() > 1.3);
    streams.truncate(MAX_STREAMS);
    streams
}

impl<'t> Stream<'t> {
    fn new(
        kind: &Kind,
        name: String,
        held: impl Iterator<Item = (usize, u64, &'t str)>,
    ) -> Option<Self> {
        let held = held.collect_vec();
        if held.len() < MIN_UNITS || held.len() * 50 < kind.units.len() {
            return None;
        }
        let mut amounts = vec![None; kind.units.len()];
        held.into_iter()
            .for_each(|(unit, amount, name)| amounts[unit] = Some((amount as f64, name)));
        Some(Self { name, amounts, is_folder: false })
    }

    fn amount(&self, unit: usize) -> Option<f64> {
        Some(self.amounts[unit]?.0)
    }

    fn quantile(&self, share: f64) -> f64 {
        quantile(&mut self.amounts.iter().flatten().map(|it| it.0).collect_vec(), share)
    }

    fn typical(&self) -> f64 {
        self.quantile(0.5)
    }

    /// How many times more a large unit has than a small one.
    fn spread(&self) -> f64 {
        self.quantile(0.85) / self.quantile(0.15)
    }

    /// How many times `mate` it usually is, if that holds in most units.
    fn ratio_to(&self, mate: &Self, unit: Unit) -> Option<f64> {
        let stride = (self.amounts.len() / (4 * MAX_SAMPLE)).max(1);
        let both = (0..self.amounts.len())
            .step_by(stride)
            .filter_map(|at| self.amount(at).zip(mate.amount(at)));
        let both = both.take(MAX_SAMPLE).collect_vec();
        let measure = |of: &dyn Fn(f64, f64) -> f64, share| {
            quantile(&mut both.iter().map(|&(a, b)| of(a, b)).collect_vec(), share)
        };
        if both.len() < MIN_UNITS {
            return None;
        }
        // Few and small counts are close by chance.
        let is_few = both.len() < 2 * MIN_UNITS;
        let least = if is_few { 3.0 * MIN_FILES } else { MIN_FILES };
        let allowed = |a: f64| if a >= least { (a * 0.02).max(2.0) } else { 0.0 };
        if unit == Unit::Objects && measure(&|a, b| (a - b).abs() - allowed(a.max(b)), MOST) <= 0.0
        {
            return Some(1.0);
        }
        let ratio = measure(&|a, b| a / b, 0.5);
        let tolerance = if unit == Unit::Bytes { 0.15 } else { 0.05 };
        // Amounts that hardly vary keep any ratio.
        let varies = measure(&|a, _| a, 0.9) > measure(&|a, _| a, 0.1) * (1.0 + 4.0 * tolerance);
        (varies && !is_few && measure(&|a, b| (a / b / ratio).ln().abs(), MOST) <= tolerance)
            .then_some(ratio)
    }
}

fn report(kind: &Kind, streams: &[Stream], unit: Unit, found: &mut Vec<Departure>) {
    let rule = if unit == Unit::Bytes { Rule::Truncated } else { Rule::Siblings };
    let mut ties = vec![Vec::new(); streams.len()];
    for (a, b) in (0..streams.len()).tuple_combinations() {
        if let Some(ratio) = streams[a].ratio_to(&streams[b], unit) {
            ties[a].push(Tie { mate: b, ratio });
            ties[b].push(Tie { mate: a, ratio: 1.0 / ratio });
        }
    }
    let all = ties.iter_mut().enumerate().map(|(stream, ties)| shortfalls(streams, stream, ties));
    let all = all.collect_vec();
    let is_witness = kind.units.iter().map(|it| kind.tree.is_witness(it.node, rule)).collect_vec();
    let inexact = all.iter().flatten().filter(|it| is_witness[it.unit] && it.missing() >= 1.0);
    let is_exact = kind.units.len() >= 2 * MIN_UNITS
        && inexact.map(|it| it.unit).unique().count() <= (kind.units.len() / 50).clamp(1, 3);

    let mut odd = BTreeMap::<usize, Vec<(Shortfall, Weight, usize)>>::new();
    for all in &all {
        let short = beyond_the_usual(all, &is_witness, unit, is_exact);
        let nodes = short.iter().map(|it| kind.units[it.unit].node);
        let Some(weight) = kind.tree.rarity(rule, nodes, all.len()) else { continue };
        for it in &short {
            odd.entry(it.unit).or_default().push((*it, weight, all.len() - short.len()));
        }
    }
    for (at, short) in odd {
        let node = kind.units[at].node;
        let (first, weight, peers) =
            short.iter().copied().max_by_key(|it| it.1).unwrap_or(short[0]);
        let key = |it: &Shortfall| {
            let stream = &streams[it.stream];
            let own = stream.amounts[at].filter(|_| !stream.is_folder);
            own.map_or(&*stream.name, |(_, name)| name).to_owned()
        };
        let mate = Shortfall { stream: first.mate, ..first };
        let [expected, actual] = [first.expected, first.found].map(|it| it.round() as u64);
        let message = if unit == Unit::Bytes {
            let [expected, actual] = [expected, actual].map(readable_size);
            format!(
                "{} is {actual}, where the size of {} calls for {expected}",
                key(&first),
                key(&mate)
            )
        } else {
            let names = short.iter().map(|it| streams[it.0.stream].name.clone()).collect_vec();
            disagreement(&names, actual, &streams[first.mate].name, expected)
        };
        let message =
            format!("{message}; they agree in {} like it", counted(peers as u64, "folder"));
        let sum = |of: fn(&Shortfall) -> f64| short.iter().map(|it| of(&it.0).round() as u64).sum();
        let mut evidence =
            Evidence::shortfall(unit, sum(|it| it.expected), sum(|it| it.found), message)
                .among(peers)
                .with_examples(short.iter().map(|it| node.key(&key(&it.0))));
        if unit == Unit::Bytes {
            evidence.affected = short.len() as u64;
        }
        let departure = kind.tree.departure(node, rule, weight, evidence);
        found.push(departure.unless_unfinished(unit == Unit::Objects && !kind.is_finished(at)));
    }
}

/// How far one stream is behind the longest of its mates, in each unit.
fn shortfalls(streams: &[Stream], stream: usize, ties: &mut Vec<Tie>) -> Vec<Shortfall> {
    // A ratio is only an estimate, so equal streams are the better guide.
    if ties.iter().any(|tie| tie.ratio == 1.0) {
        ties.retain(|tie| tie.ratio == 1.0);
    }
    let of_unit = |unit| {
        let found = streams[stream].amount(unit)?;
        let mates =
            ties.iter().filter_map(|it| Some((streams[it.mate].amount(unit)? * it.ratio, it.mate)));
        let (expected, mate) = mates.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Shortfall { unit, stream, mate, expected, found })
    };
    (0..streams[stream].amounts.len()).filter_map(of_unit).collect()
}

/// Those that are more than twice as far behind as any that shades into the usual.
fn beyond_the_usual(
    all: &[Shortfall],
    is_witness: &[bool],
    unit: Unit,
    is_exact: bool,
) -> Vec<Shortfall> {
    let mut sample = all.iter().filter(|it| is_witness[it.unit]).collect_vec();
    if sample.len() < 2 * MIN_UNITS {
        sample = all.iter().collect();
    }
    let limits = |of: fn(&Shortfall) -> f64, slack: f64| {
        let mut values = sample.iter().map(|it| of(it)).collect_vec();
        let usual = quantile(&mut values, MOST).max(slack);
        values.retain(|value| *value > usual);
        values.sort_by(f64::total_cmp);
        let widen =
            |limit: f64, value: f64| if value <= limit { 2.0 * value + slack } else { limit };
        (usual, values.into_iter().fold(2.0 * usual + slack, widen))
    };
    let (usual_files, most_files) = limits(Shortfall::missing, 1.0);
    let (usual_share, most_share) = limits(Shortfall::share, 0.005);
    let is_beyond = |it: &&Shortfall| match unit {
        Unit::Bytes => it.share() > most_share.max(0.35),
        _ if is_exact => it.missing() >= 1.0,
        _ => {
            it.missing() > most_files && it.share() > usual_share
                || it.share() > most_share && it.missing() > 2.0 * usual_files + 1.0
        }
    };
    all.iter().filter(is_beyond).copied().collect()
}

impl Shortfall {
    fn missing(&self) -> f64 {
        (self.expected - self.found).max(0.0)
    }

    /// As a logarithm, which is the share itself while that is small.
    fn share(&self) -> f64 {
        (self.expected / self.found).ln().max(0.0)
    }
}
