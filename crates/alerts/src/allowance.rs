//! How many messages a receiver may be sent.

use std::time::{Duration, Instant};

/// Up to `burst` messages in a row, and one more for each `interval` that passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pace {
    pub burst: u32,
    pub interval: Duration,
}

/// What is left of a pace.
pub(crate) struct Allowance {
    pace: Pace,
    left: u32,
    /// When the next message began to be earned.
    since: Instant,
}

impl Allowance {
    pub fn new(pace: Pace, now: Instant) -> Self {
        Self { pace, left: pace.burst, since: now }
    }

    /// How many messages may be sent now.
    pub fn left(&mut self, now: Instant) -> usize {
        let Pace { burst, interval } = self.pace;
        let earned = now.duration_since(self.since).div_duration_f64(interval) as u32;
        self.left = self.left.saturating_add(earned).min(burst);
        self.since = if self.left == burst { now } else { self.since + interval * earned };
        self.left as usize
    }

    pub fn spend_one(&mut self) {
        self.left = self.left.saturating_sub(1);
    }

    /// After a summary, the storm is likely to go on, so the next message waits a whole interval.
    pub fn spend_all(&mut self, now: Instant) {
        (self.left, self.since) = (0, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_earned_one_an_interval_up_to_the_burst() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let pace = Pace { burst: 3, interval: Duration::from_secs(10) };
        let mut allowance = Allowance::new(pace, start);
        assert_eq!(allowance.left(at(100)), 3);
        allowance.spend_one();
        assert_eq!([109, 110].map(|time| allowance.left(at(time))), [2, 3]);
        allowance.spend_all(at(115));
        assert_eq!([124, 128, 135, 999].map(|time| allowance.left(at(time))), [0, 1, 2, 3]);
    }
}
