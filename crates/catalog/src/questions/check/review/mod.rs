//! The review of one snapshot: what departs from its like units, and from how they changed before.
//!
//! A review is a function of the snapshot, the one before it, and the review of that. It reads only
//! folder indexes. [`survey`] applies the rules of [`likeness`] and [`time`] to one batch of folders
//! after another, and the [`ledger`] turns what they report into cases.

mod departure;
mod frozen;
mod ledger;
mod likeness;
mod mode;
mod plan;
mod survey;
mod time;
mod tree;
mod walk;

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::frozen::Drifts;
pub use self::ledger::{Case, Standing};
pub use self::plan::Plan;
use self::survey::{PartPlace, Survey};
use self::time::excuses::Circumstances;
use self::time::feeds::{self, Fronts};
use self::time::losses::{self, Loss, Part, Trace, Wound};
use self::time::pulses::Pulses;
pub(super) use self::tree::lineage;
use super::Rule;
use crate::questions::Result;
use crate::questions::measure::{Measure, minus};
use crate::questions::view::View;
use crate::storage::Snapshot;

/// What a review hands on to the next, besides its cases.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// The time of the first snapshot that was reviewed.
    since: Option<DateTime<Utc>>,
    pulses: Pulses,
    fronts: Fronts,
    wounds: Vec<Wound>,
    drifts: Drifts,
}

/// One review to make.
pub struct Step<'a> {
    pub now: &'a Snapshot,
    pub before: Option<&'a Snapshot>,
    /// The folders to judge, in order and none within another.
    pub roots: &'a [String],
    pub plan: &'a Plan,
    /// Those of the last review.
    pub cases: &'a [Case],
}

/// What every rule may ask.
struct Context<'a> {
    source: &'a str,
    time: DateTime<Utc>,
    roots: &'a [String],
    plan: &'a Plan,
    /// Those of the last review, by prefix.
    cases: HashMap<&'a str, Vec<&'a Case>>,
    /// The folders that it found to be twins.
    copies: HashSet<&'a str>,
    /// Whether there is a folder index of the snapshot before.
    has_before: bool,
    /// Whether this snapshot's index has the lists of files, and whether that one has.
    has_listings: [bool; 2],
    has_sizes: bool,
    /// Whether both snapshots have sizes, and storage classes.
    compares_sizes: bool,
    compares_classes: bool,
}

impl Step<'_> {
    /// The cases of the snapshot. It moves `memory` on from the last review.
    pub fn run(&self, view: &View, memory: &mut Memory) -> Result<Vec<Case>> {
        let Self { now, before, roots, plan, cases } = *self;
        let index = |it: &Snapshot| it.indexed.then(|| view.catalog.index(it)).transpose();
        let (index, earlier) =
            rayon::join(|| index(now), || before.filter(|_| now.indexed).map(index));
        let (index, earlier) = (index?, earlier.transpose()?.flatten());
        let twins = cases.iter().filter(|case| case.rule == Rule::Duplicate);
        let context = Context {
            source: &now.source,
            time: now.time,
            roots,
            plan,
            cases: cases.iter().into_group_map_by(|case| &*case.prefix).into_iter().collect(),
            copies: twins.flat_map(|case| &case.evidence.examples).map(String::as_str).collect(),
            has_before: earlier.is_some(),
            has_listings: [&index, &earlier]
                .map(|it| it.as_ref().is_none_or(|it| it.has_listings())),
            has_sizes: now.has_sizes,
            compares_sizes: now.has_sizes && before.is_some_and(|it| it.has_sizes),
            compares_classes: now.has_classes && before.is_some_and(|it| it.has_classes),
        };
        let take = |index| Survey::take(index, earlier.as_ref(), &memory.wounds, &context);
        let mut survey = index.as_ref().map(take).transpose()?.unwrap_or_default();
        if let Some(before) = before.filter(|_| earlier.is_none()) {
            self.compare_totals(view, before, &mut survey, &context)?;
        }

        let Survey {
            mut departures,
            runs,
            arrivals,
            new_contents,
            losses,
            drifts,
            totals,
            flagged,
            mended,
        } = survey;
        memory.mend(mended, plan);
        memory.pulses.record(arrivals, now.time);
        if index.is_some() {
            departures.extend(feeds::departures(
                &runs,
                &mut memory.fronts,
                &memory.pulses,
                &context,
            ));
        }
        let (pulses, fronts) = (&mut memory.pulses, &memory.fronts);
        let mut circumstances = Circumstances {
            context: &context,
            pulses,
            fronts,
            watched_since: *memory.since.get_or_insert(now.time),
            new_contents: &new_contents,
            totals: &totals,
        };
        let (parts, notes) = circumstances.sift(losses);
        losses::add_parts(&mut memory.wounds, parts, &context);
        departures.extend(notes);
        memory.drifts.merge(drifts);
        departures.extend(memory.drifts.departures(&context));
        Ok(ledger::cases(departures, &memory.wounds, index.is_some().then_some(&flagged), &context))
    }

    /// Without both folder indexes, there are only the datasets' totals to go by.
    fn compare_totals(
        &self,
        view: &View,
        before: &Snapshot,
        survey: &mut Survey,
        context: &Context,
    ) -> Result<()> {
        let paths = self.roots.iter().map(String::as_str).collect_vec();
        let none = Measure { objects: 0, bytes: None };
        let both = view.measure(self.now, &paths)?.into_iter().zip(view.measure(before, &paths)?);
        for (path, (has, had)) in paths.into_iter().zip(both) {
            let (has, Some(had)) = (has.unwrap_or(none), had) else { continue };
            let bytes = has.bytes.zip(had.bytes);
            // Compaction and expiry move the totals too, so only a steep fall of both tells.
            let has_fallen = |(has, had): (u64, u64)| has < had - had / 10;
            if has_fallen((has.objects, had.objects)) && bytes.is_none_or(has_fallen) {
                let (trace, lost) =
                    (Trace::Folder { objects: had.objects }, had.objects - has.objects);
                let lost_bytes = bytes.map_or(had.bytes.unwrap_or(0), |(has, had)| had - has);
                survey.losses.push(Loss::new(Part::new(
                    path,
                    trace,
                    had.objects,
                    lost,
                    lost_bytes,
                )));
            }
            let change =
                (minus(has.objects, had.objects), bytes.map_or(0, |(has, had)| minus(has, had)));
            if change != (0, 0) && context.frozen().any(|prefix| prefix == path) {
                survey.drifts.add(path, path, change.0, change.1, 0);
            }
        }
        Ok(())
    }
}

impl Memory {
    /// The folders whose losses are not yet mended.
    pub fn wounded(&self) -> impl Iterator<Item = &str> {
        self.wounds.iter().map(|wound| &*wound.prefix)
    }

    /// Whether the loss with this id is of something at or below `folder`.
    pub fn has_lost_within(&self, id: &str, folder: &str) -> bool {
        let mut parts = self.wounds.iter().filter(|wound| wound.id == id).flat_map(|it| &it.parts);
        parts.any(|it| {
            it.path.starts_with(folder) || it.is_whole_folder() && folder.starts_with(&it.path)
        })
    }

    fn mend(&mut self, mended: Vec<(PartPlace, u64)>, plan: &Plan) {
        for ((wound, part), missing) in mended {
            let part = &mut self.wounds[wound].parts[part];
            (part.bytes, part.files) = (part.bytes / part.files.max(1) * missing, missing);
        }
        self.wounds.retain_mut(|wound| {
            wound
                .parts
                .retain(|it| it.files > 0 && !it.keys().all(|key| plan.ignores_within(&key)));
            !wound.parts.is_empty()
        });
    }
}

impl<'a> Context<'a> {
    fn compares_listings(&self) -> bool {
        self.has_listings == [true, true]
    }

    /// What the last review said of this folder under this rule.
    fn case(&self, prefix: &str, rule: Rule) -> Option<&'a Case> {
        self.cases.get(prefix)?.iter().copied().find(|case| case.rule == rule)
    }

    /// Whether the last review flagged a folder for this, other than in passing.
    fn was_flagged(&self, folder: &str, rule: Rule) -> bool {
        let is_about_it =
            |case: &&Case| rule != Rule::Siblings && case.places.iter().any(|it| it == folder);
        let case = self
            .case(folder, rule)
            .or_else(|| self.case(tree::parent_of(folder), rule).filter(is_about_it));
        case.is_some_and(|case| case.standing != Standing::Minor)
    }

    /// The root that a folder is in; empty if it is in none.
    fn root_of(&self, folder: &str) -> &'a str {
        let before = &self.roots[..self.roots.partition_point(|root| root.as_str() <= folder)];
        before.last().filter(|root| folder.starts_with(*root)).map_or("", |root| root)
    }

    /// The prefixes that must not have changed by now.
    fn frozen(&self) -> impl Iterator<Item = &'a str> {
        let plan = self.plan;
        plan.frozen.iter().filter(|(_, since)| *since < self.time).map(|(prefix, _)| &**prefix)
    }
}
