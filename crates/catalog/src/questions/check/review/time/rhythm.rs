//! On which days a feed delivers.

use std::cmp::Reverse;
use std::fmt;

use chrono::{Datelike, Days, Months, NaiveDate, Weekday, WeekdaySet};
use itertools::Itertools;

use super::super::mode::mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rhythm {
    On(WeekdaySet),
    /// Every so many days, which are more than one.
    Every(u64),
    Monthly,
}

impl Rhythm {
    /// From the days of some deliveries, in order.
    pub fn learn(days: &[NaiveDate]) -> Self {
        let steps =
            || days.iter().tuple_windows().map(|(a, b)| (*b - *a).num_days().unsigned_abs());
        let step = mode(steps().map(Reverse)).map_or(1, |(step, _)| step.0);
        let (Some(first), Some(last)) = (days.first(), days.last()) else {
            return Self::On(WeekdaySet::ALL);
        };
        if step >= 28 && days.iter().map(Datelike::day).all_equal() {
            return Self::Monthly;
        }
        if step > 1 && steps().filter(|it| it % step == 0).count() * 5 >= steps().count() * 4 {
            return Self::Every(step);
        }
        let chances =
            first.iter_days().take_while(|day| day <= last).counts_by(|day| day.weekday());
        let taken = days.iter().counts_by(|day| day.weekday());
        let is_on = |weekday: &Weekday| match chances.get(weekday) {
            Some(chances) => taken.get(weekday).is_some_and(|taken| taken * 2 >= *chances),
            // What has not been seen yet may be a weekend, or the morning that reports on one.
            None => !matches!(weekday, Weekday::Sat | Weekday::Sun | Weekday::Mon),
        };
        let on: WeekdaySet = WeekdaySet::ALL.iter(Weekday::Mon).filter(is_on).collect();
        let off_beat = days.iter().filter(|day| !on.contains(day.weekday())).count();
        Self::On(if off_beat * 10 > days.len() { WeekdaySet::ALL } else { on })
    }

    /// The days after this one on which it delivers.
    pub fn after(self, day: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        let next = move |day: &NaiveDate| match self {
            Self::On(weekdays) => {
                day.iter_days().skip(1).take(7).find(|it| weekdays.contains(it.weekday()))
            }
            Self::Every(days) => day.checked_add_days(Days::new(days)),
            Self::Monthly => day.checked_add_months(Months::new(1)),
        };
        std::iter::successors(next(&day), next)
    }

    /// The days on which it should have delivered and did not, by unbroken gap.
    pub fn gaps(self, days: &[NaiveDate]) -> Vec<Vec<NaiveDate>> {
        let between =
            |(a, b): (&NaiveDate, &NaiveDate)| self.after(*a).take_while(|it| it < b).collect_vec();
        days.iter().tuple_windows().map(between).filter(|gap| !gap.is_empty()).collect()
    }

    /// The most days between two deliveries.
    pub fn period(self) -> u64 {
        match self {
            Self::On(weekdays) => 8 - u64::from(weekdays.len()),
            Self::Every(days) => days,
            Self::Monthly => 31,
        }
    }

    /// Whether it keeps a working week, and so may keep holidays too.
    pub fn has_days_off(self) -> bool {
        matches!(self, Self::On(weekdays) if weekdays != WeekdaySet::ALL)
    }
}

impl fmt::Display for Rhythm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::On(WeekdaySet::ALL) => write!(out, "every day"),
            Self::On(weekdays) => write!(out, "on {}", weekdays.iter(Weekday::Mon).join(", ")),
            Self::Every(days) => write!(out, "every {days} days"),
            Self::Monthly => write!(out, "every month"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rhythm_and_gaps(offsets: impl Iterator<Item = u64>) -> (String, usize) {
        let monday = NaiveDate::from_ymd_opt(2026, 6, 1).unwrap();
        let days = offsets.map(|offset| monday + Days::new(offset)).collect_vec();
        let rhythm = Rhythm::learn(&days);
        (rhythm.to_string(), rhythm.gaps(&days).concat().len())
    }

    #[test]
    fn weekends_and_weeks_are_no_gaps() {
        assert_eq!(rhythm_and_gaps((0..30).filter(|day| *day != 9)), ("every day".into(), 1));
        let working = (0..30).filter(|day| day % 7 < 5 && *day != 9);
        assert_eq!(rhythm_and_gaps(working), ("on Mon, Tue, Wed, Thu, Fri".into(), 1));
        assert_eq!(rhythm_and_gaps((0..10).map(|week| week * 7)), ("every 7 days".into(), 0));
    }
}
