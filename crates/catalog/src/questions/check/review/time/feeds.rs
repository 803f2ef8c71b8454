//! Feeds: runs of dated names, and folders that gain on a rhythm. Finds their holes, and their end.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::super::Context;
use super::super::departure::{Departure, Weight};
use super::super::mode::mode;
use super::super::tree::{lineage, name_of, parent_of};
use super::calendar::calendar_root;
use super::pulses::Pulses;
use super::rhythm::Rhythm;
use super::runs::{MIN_DAYS, Run, RunKey, Runs};
use crate::questions::check::{Evidence, Rule, Unit, listed};
use crate::questions::counted;
use crate::storage::listing::Grain;
use crate::storage::listing::name::Form;

/// Without dates, it takes this many days on which the catalog saw files arrive to have a rhythm.
const MIN_ARRIVALS: usize = 4;
/// A folder that appeared while the catalog watched is a unit that fills up, unless it goes on so long.
const MIN_ARRIVALS_IF_NEW: usize = 14;
/// A run that ended longer ago than this, before the catalog saw it, is history.
const RECENT: TimeDelta = TimeDelta::days(30);
/// How often one of some like feeds that skip deliveries at random may be taken for stopped.
const CHANCE: f64 = 0.005;

/// How far each run that was seen alive had come, by [`RunKey::name`].
#[derive(Default, Serialize, Deserialize)]
pub struct Fronts(BTreeMap<String, Front>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Front {
    last: NaiveDate,
    /// How long after the start of its date that delivery was first seen.
    lag_hours: i64,
    /// Whether the run has been seen to advance, so that this is how long deliveries take.
    has_advanced: bool,
}

/// A feed of either sort, with what it has delivered.
struct Feed<'a> {
    root: &'a str,
    run: Option<(&'a RunKey, &'a Run)>,
    days: Vec<NaiveDate>,
    rhythm: Rhythm,
    gaps: Vec<Vec<NaiveDate>>,
    /// `None` unless it is known to be alive.
    lag: Option<TimeDelta>,
    has_advanced: bool,
    /// Its last date in the review before.
    reached: Option<NaiveDate>,
}

impl Fronts {
    /// Whether dated names directly in this folder's calendar have been seen to keep coming.
    pub fn is_alive(&self, root: &str) -> bool {
        let start = format!("{root}\n");
        self.0.range(start.clone()..).next().is_some_and(|(name, _)| name.starts_with(&start))
    }
}

/// Moves `fronts` on to this snapshot, and finds the holes and the feeds that have stopped.
pub(in super::super) fn departures(
    runs: &Runs,
    fronts: &mut Fronts,
    pulses: &Pulses,
    context: &Context,
) -> Vec<Departure> {
    let mut feeds = dated_feeds(runs, fronts, context);
    let dated: HashSet<&str> = feeds.iter().map(|feed| feed.root).collect();
    feeds.extend(undated_feeds(pulses, &dated));
    let births = pulses.0.iter().filter_map(|(path, pulse)| Some((series_of(path), pulse.born?)));
    let births = births.into_group_map();
    // When `chunk-002` begins, it is no news that `chunk-001` has ended.
    let has_successor = |feed: &Feed| {
        let follows = |born: &DateTime<Utc>| {
            feed.days
                .last()
                .is_some_and(|last| (0..=3).contains(&(born.date_naive() - *last).num_days()))
        };
        let mut serial = lineage(feed.root).filter(|path| name_of(path).contains(char::is_numeric));
        serial.any(|path| births.get(&series_of(path)).is_some_and(|all| all.iter().any(follows)))
    };

    let kind = |feed: &Feed| {
        (
            context.root_of(feed.root),
            feed.root.matches('/').count(),
            feed.run.map(|(key, _)| key.shape.clone()),
        )
    };
    let mut found = Vec::new();
    for mut like in feeds.into_iter().into_group_map_by(kind).into_values() {
        let known_days: HashSet<NaiveDate> =
            like.iter().flat_map(|it| it.days.iter().copied()).collect();
        // A few arrivals fit some rhythm by chance, so those feeds are taken to be like the others.
        let shared = Rhythm::learn(&known_days.iter().copied().sorted().collect_vec());
        for feed in
            like.iter_mut().filter(|it| it.run.is_none() && it.days.len() < MIN_ARRIVALS_IF_NEW)
        {
            (feed.rhythm, feed.gaps) = (shared, shared.gaps(&feed.days));
        }
        let skipped: usize = like.iter().flat_map(|feed| &feed.gaps).map(Vec::len).sum();
        let delivered: usize = like.iter().map(|feed| feed.days.len()).sum();
        let skips = skipped as f64 / (skipped + delivered) as f64;
        let by_chance = (CHANCE / like.len() as f64).ln() / skips.max(f64::MIN_POSITIVE).ln();
        let advanced = like.iter().filter(|feed| feed.has_advanced && feed.run.is_some());
        let usual_lag = advanced.filter_map(|feed| feed.lag).max();
        let likely_lag = like.iter().filter_map(|feed| feed.lag).max();
        for feed in &like {
            let sure_lag =
                feed.lag.and_then(|own| if feed.has_advanced { Some(own) } else { usual_lag });
            // One that was never seen to advance may have been meant to end.
            let is_recent =
                feed.days.last().is_some_and(|last| context.time - start_of(*last) < RECENT);
            let lag = sure_lag.or(likely_lag.filter(|_| is_recent && feed.run.is_some()));
            let stop = lag.and_then(|lag| feed.stop(lag, by_chance.ceil() as usize, context.time));
            let weigh = |stop: Departure| {
                if sure_lag.is_some() { stop } else { Departure { weight: Weight::Faint, ..stop } }
            };
            found.extend(stop.filter(|_| !has_successor(feed)).map(weigh));
            found.extend(feed.holes(&like, &known_days, skips, context));
        }
    }
    found
}

/// What a folder has in common with its numbered siblings.
fn series_of(path: &str) -> (&str, String) {
    (parent_of(path), Form::of(name_of(path).as_bytes(), Grain::Shape).shape)
}

fn dated_feeds<'a>(runs: &'a Runs, fronts: &mut Fronts, context: &Context) -> Vec<Feed<'a>> {
    let daily = runs.0.iter().filter(|(_, run)| !run.date.is_month());
    let daily: HashSet<&str> = daily.map(|(key, _)| &*key.root).collect();
    let known = std::mem::take(&mut fronts.0);
    let mut feeds = Vec::new();
    for (key, run) in runs.0.iter().filter(|(_, run)| run.days.len() >= MIN_DAYS) {
        let Some((&last, _)) = run.days.last_key_value() else { continue };
        if run.date.is_month() && daily.contains(&*key.root) {
            continue;
        }
        let mut feed = Feed::new(&key.root, run.days.keys().copied().collect());
        let lag_hours = (context.time - start_of(last)).num_hours();
        let within = |days: u64| lag_hours <= 24 * (feed.rhythm.period() + days) as i64;
        let before = known.get(&key.name()).copied();
        let front = match before {
            Some(front) if last <= front.last => Some(front),
            Some(_) if within(7) => Some(Front { last, lag_hours, has_advanced: true }),
            // Nothing says yet how late it usually is, so a date from some days ago may be its end.
            None if within(2) => Some(Front { last, lag_hours, has_advanced: false }),
            _ => None,
        };
        fronts.0.extend(front.map(|front| (key.name(), front)));
        feed.lag = front.map(|front| TimeDelta::hours(front.lag_hours));
        feed.has_advanced = front.is_some_and(|front| front.has_advanced);
        feeds.push(Feed { run: Some((key, run)), reached: before.map(|it| it.last), ..feed });
    }
    feeds
}

/// The folders that have gained on several days, other than those that `dated` feeds speak for.
fn undated_feeds<'a>(pulses: &'a Pulses, dated: &HashSet<&str>) -> Vec<Feed<'a>> {
    let mut feeds = Vec::new();
    for (path, pulse) in pulses.0.iter().filter(|(_, pulse)| pulse.gains.len() > 1) {
        let times =
            pulse.gains.iter().filter(|gain| gain.is_direct).map(|gain| gain.time).collect_vec();
        let Some(last) = times.last().filter(|_| !lineage(path).any(|it| dated.contains(it)))
        else {
            continue;
        };
        let needed = if pulses.born(path).is_some() { MIN_ARRIVALS_IF_NEW } else { MIN_ARRIVALS };
        let feed = Feed::new(path, times.iter().map(DateTime::date_naive).collect());
        let lag = (times.len() >= needed && calendar_root(path) == path)
            .then(|| *last - start_of(last.date_naive()));
        feeds.push(Feed { lag, ..feed });
    }
    feeds
}

fn start_of(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc()
}

impl<'a> Feed<'a> {
    fn new(root: &'a str, days: Vec<NaiveDate>) -> Self {
        let rhythm = Rhythm::learn(&days);
        Self {
            root,
            run: None,
            gaps: rhythm.gaps(&days),
            days,
            rhythm,
            lag: None,
            has_advanced: true,
            reached: None,
        }
    }

    /// The key that the delivery of this day would have.
    fn key_of(&self, day: NaiveDate) -> Option<String> {
        let (key, run) = self.run?;
        let form = Form::of(run.sample.as_bytes(), Grain::Shape);
        let mut values = form.values(run.sample.as_bytes());
        values[run.date.start - key.lead.len()..run.date.start].copy_from_slice(&key.lead);
        run.date.set(&mut values, day);
        let is_padded = form.fields.iter().all(|field| field.len() > 1);
        Some(format!("{}{}", key.root, form.spell(&run.sample, &values, is_padded)))
    }

    /// `skips` is the share of their deliveries that the `like` feeds lack, and `known_days` all their dates.
    fn holes(
        &self,
        like: &[Feed],
        known_days: &HashSet<NaiveDate>,
        skips: f64,
        context: &Context,
    ) -> Option<Departure> {
        let (_, run) = self.run?;
        // A day that none of several feeds has is a holiday.
        let spans = |feed: &&Feed, day: &NaiveDate| {
            feed.days.first() < Some(day) && Some(day) < feed.days.last()
        };
        let is_holiday = |day: &NaiveDate| {
            !known_days.contains(day)
                && like.iter().filter(|feed| spans(feed, day)).nth(1).is_some()
        };
        let (&usual, agreeing) = mode(run.days.values())?;
        // Hours that are part of the date's number show only as a day with too few.
        let inner = run.days.iter().skip(1).rev().skip(1).filter(|_| run.date.has_time());
        let partial = inner.filter(|(_, count)| **count < usual).map(|(day, _)| vec![*day]);
        let gaps = self.gaps.iter().filter(|gap| !gap.iter().all(is_holiday)).cloned();
        let gaps = gaps.chain(partial).sorted().collect_vec();
        let missing = gaps.concat();
        let (slots, last) = (self.days.len() + missing.len(), *missing.last()?);
        let was_flagged = context.was_flagged(self.root, Rule::Hole);
        // Where the number a day varies, the names are of events, and a day may have none.
        let is_schedule = agreeing * 5 >= self.days.len() * 4;
        let is_rare = gaps.len() <= (slots / 50).max(1) && missing.len() <= (slots / 8).max(3);
        let others_skip = like.len() > 2 && skips > 0.03;
        if !was_flagged && (!is_schedule || !is_rare || others_skip) {
            return None;
        }
        let may_be_holiday = self.rhythm.has_days_off() && !known_days.contains(&last);
        let weight = match (may_be_holiday, gaps.len()) {
            (false, ..=2) => Weight::Strong,
            (false, _) | (true, 1) => Weight::Weak,
            (true, _) => Weight::Faint,
        };
        let latest = missing.iter().rev().take(3).rev().map(NaiveDate::to_string).collect_vec();
        let more = if missing.len() > 3 { ", among other days" } else { "" };
        let message = format!(
            "lacks what was due on {}{more}, though it delivers {}",
            listed(&latest),
            self.rhythm
        );
        let evidence =
            Evidence::shortfall(Unit::Deliveries, slots as u64, self.days.len() as u64, message)
                .with_examples(missing.iter().rev().filter_map(|day| self.key_of(*day)));
        let is_watched = self.reached.is_some_and(|reached| last >= reached);
        Some(Departure { is_watched, ..Departure::new(Rule::Hole, self.root, weight, evidence) })
    }

    /// It takes `by_chance` missed deliveries in a row for them to be no chance.
    fn stop(&self, lag: TimeDelta, by_chance: usize, now: DateTime<Utc>) -> Option<Departure> {
        let (rhythm, last) = (self.rhythm, *self.days.last()?);
        // Reports come at about the same hour, not the same minute.
        let overdue = |day: &NaiveDate| now - (start_of(*day) + lag) + TimeDelta::hours(2);
        let missed =
            rhythm.after(last).take_while(|day| overdue(day) >= TimeDelta::zero()).collect_vec();
        let first = missed.first()?;
        let longest_gap = self.gaps.iter().map(Vec::len).max().filter(|_| self.gaps.len() > 1);
        let patience = by_chance.max(longest_gap.unwrap_or(0) + 1);
        // A second delivery of a slow feed is too long to wait for.
        let grace = TimeDelta::days((rhythm.period() / 7).max(1) as i64);
        let is_slow = !matches!(rhythm, Rhythm::On(_));
        let has_stopped =
            missed.len() >= patience.max(2) || is_slow && patience == 1 && overdue(first) >= grace;
        if !has_stopped && patience > 2 {
            return None;
        }
        let what = if self.run.is_some() { "its last date is" } else { "it last gained files on" };
        let message = format!(
            "has missed {}: {what} {last}, and it delivered {rhythm}",
            counted(missed.len() as u64, "day")
        );
        // Staying stopped is not getting worse, or nobody could accept it.
        let evidence = Evidence::new(Unit::Deliveries, missed.len() as u64, 0, 1, message)
            .with_examples(
                missed.iter().filter_map(|day| self.key_of(*day)).take(Evidence::MAX_EXAMPLES),
            );
        let weight = if has_stopped { Weight::Strong } else { Weight::Faint };
        Some(Departure::new(Rule::Stopped, self.root, weight, evidence))
    }
}
