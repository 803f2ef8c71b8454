//! The findings that take no learning: an old snapshot, and bounds that someone has stated.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::expected::Bounds;
use super::scope::Scope;
use super::{Dated, Evidence, Finding, Rule, Severity, Unit, finding_id};
use crate::questions::measure::Measure;
use crate::questions::view::{Moment, View, require};
use crate::questions::{Result, When, readable_age};

/// A daily report can take two days to arrive.
const DEFAULT_MAX_AGE: TimeDelta = TimeDelta::days(3);
/// How many snapshots say what the usual interval is.
const INTERVALS: usize = 7;
/// How many snapshots are searched for the first that broke a bound.
const LOOK_BACK: usize = 90;

/// The bounds that do not hold. Those that were `asked` for come before a dataset's own.
pub(super) fn unmet(view: &View, scope: &Scope, asked: Bounds) -> Result<Vec<Dated>> {
    let Moment { snapshot, earlier, .. } = scope.moment;
    require(snapshot.has_sizes || !asked.needs_sizes(), snapshot, "Size")?;
    let mut broken = Vec::new();
    for target in &scope.targets {
        let path = &*target.folder.path;
        let bounds = asked.or(scope.settings.get(path).map(|it| it.bounds).unwrap_or_default());
        for unit in [Unit::Objects, Unit::Bytes] {
            broken.extend(
                bounds.broken(Measure::of(&target.folder), unit).map(|it| (path, bounds, it)),
            );
        }
    }
    if broken.is_empty() {
        return Ok(Vec::new());
    }
    let earlier = &earlier[earlier.len().saturating_sub(LOOK_BACK)..];
    let past = view.measure_each(earlier, &broken.iter().map(|it| it.0).collect_vec())?;
    let dated = |(at, (path, bounds, evidence)): (usize, (&str, Bounds, Evidence))| {
        let then = |row: &Vec<Option<Measure>>| bounds.broken(row[at]?, evidence.unit);
        let also_broken =
            earlier.iter().zip(&past).rev().take_while(|(_, row)| then(row).is_some());
        let first_seen = also_broken.last().map_or(snapshot.time, |(first, _)| first.time);
        let is_worse = past.last().and_then(then).is_none_or(|it| it.affected < evidence.affected);
        let worsened = if is_worse { snapshot.time } else { first_seen };
        Dated { worsened, ..problem(scope.moment, Rule::Expectation, path, first_seen, evidence) }
    };
    Ok(broken.into_iter().enumerate().map(dated).collect())
}

pub(super) fn staleness(
    view: &View,
    moment: Moment,
    max_age: Option<When>,
    at: Option<When>,
) -> Result<Option<Dated>> {
    let Moment { source, snapshot, earlier } = moment;
    let oldest_allowed = match max_age.map(|age| age.start(view.now)) {
        Some(Some(time)) => time,
        Some(None) => view.moment(source, max_age)?.snapshot.time,
        None if at.is_some_and(|at| at != When::Latest) => return Ok(None),
        None => {
            let times = earlier.iter().chain([snapshot]).rev().take(INTERVALS).map(|it| it.time);
            let mut intervals =
                times.tuple_windows().map(|(later, sooner)| later - sooner).sorted();
            let usual = intervals.nth(intervals.len() / 2).unwrap_or_default();
            // S3 Inventory is weekly at its rarest.
            view.now - DEFAULT_MAX_AGE.max(usual.min(TimeDelta::weeks(1)) * 2)
        }
    };
    if snapshot.time >= oldest_allowed {
        return Ok(None);
    }
    let [limit, age] = [oldest_allowed, snapshot.time].map(|time| view.now - time);
    let message =
        format!("the snapshot is {} old; the limit is {}", readable_age(age), readable_age(limit));
    let [limit, age] = [limit, age].map(|it| it.num_hours().max(0).unsigned_abs());
    let evidence = Evidence::new(Unit::Hours, limit, age, 1, message);
    Ok(Some(problem(moment, Rule::Stale, "", snapshot.time, evidence)))
}

fn problem(
    moment: Moment,
    rule: Rule,
    prefix: &str,
    first_seen: DateTime<Utc>,
    evidence: Evidence,
) -> Dated {
    let source = moment.source.name.clone();
    // A dataset may be out of both its bounds.
    let subject =
        if evidence.unit == Unit::Bytes { format!("{prefix}\nbytes") } else { prefix.to_owned() };
    let finding = Finding {
        id: finding_id(&source, rule, &subject),
        rule,
        severity: Severity::Problem,
        source,
        dataset: None,
        owner: None,
        prefix: prefix.to_owned(),
        first_seen,
        evidence,
        accepted: None,
    };
    Dated { finding, raised: first_seen, worsened: first_seen }
}
