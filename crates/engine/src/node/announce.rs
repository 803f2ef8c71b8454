//! Tells the world of executions that start and end: by metrics, the log and notices.

use dandori_interpreter::{Outcome, Timestamp};
use dandori_store::{Status, Time};
use foldhash::HashMap;
use metrics::{Counter, counter};

use super::Node;
use crate::notices;
use crate::stored::Entry;

/// A series lasts as long as the process, even if its machine does not. Machines past this many
/// share the empty label.
const MOST_MACHINES: usize = 10_000;
/// The log is written from the node's thread, so a storm of failures must not flood it.
const LINES_PER_SECOND: u32 = 20;
const ENDS: [Status; 4] = [Status::Succeeded, Status::Failed, Status::TimedOut, Status::Aborted];

/// By machine. Finding a metric by its labels costs several times what counting does.
#[derive(Default)]
pub(super) struct Meters(HashMap<String, Meter>);

struct Meter {
    started: Counter,
    /// All exist from the first start, since Prometheus sees no increase in a series that is new.
    closed: [(Status, Counter); ENDS.len()],
    lines: Lines,
}

/// How many failures have been logged in one second, and how many not since the last line.
#[derive(Default)]
struct Lines {
    second: i64,
    written: u32,
    left_out: u64,
}

impl Meters {
    fn with(&mut self, machine: &str, update: impl FnOnce(&mut Meter)) {
        if let Some(meter) = self.0.get_mut(machine) {
            return update(meter);
        }
        let machine = if self.0.len() < MOST_MACHINES { machine } else { "" };
        update(self.0.entry(machine.to_owned()).or_insert_with(|| Meter::new(machine)));
    }
}

impl Meter {
    fn new(machine: &str) -> Self {
        let machine = ("machine", machine.to_owned());
        let closed = |status: Status| {
            let labels = [machine.clone(), ("status", status.as_str().to_owned())];
            (status, counter!("dandori_executions_closed_total", &labels))
        };
        let closed = ENDS.map(closed);
        let started = counter!("dandori_executions_started_total", &[machine]);
        Self { started, closed, lines: Lines::default() }
    }
}

impl Lines {
    /// If another line may be written, how many were left out before it.
    fn admit(&mut self, now: Timestamp) -> Option<u64> {
        if now.0 / 1000 != self.second {
            (self.second, self.written) = (now.0 / 1000, 0);
        }
        if self.written == LINES_PER_SECOND {
            self.left_out += 1;
            return None;
        }
        self.written += 1;
        Some(std::mem::take(&mut self.left_out))
    }
}

impl Node {
    pub(super) fn announce_start(&mut self, entry: &Entry) {
        self.meters.with(entry.machine_name(), |meter| meter.started.increment(1));
    }

    /// A Map Run's child is only counted. If its failure is not tolerated, its parent's tells of it.
    pub(super) fn announce_end(&mut self, entry: &Entry) {
        let (machine, status, now) = (entry.machine_name(), entry.row.status, self.turn.now);
        let (options, is_child) = (&self.context.options, entry.row.run.is_some());
        self.meters.with(machine, |meter| {
            if let Some((_, counter)) = meter.closed.iter().find(|(end, _)| *end == status) {
                counter.increment(1);
            }
            if options.logs_failures && !is_child {
                log_failure(entry, &mut meter.lines, now);
            }
        });
        let Some(audience) = options.audience.as_ref().filter(|_| !is_child) else { return };
        let receivers = audience.receivers(machine, status);
        if !receivers.is_empty()
            && let Ok(execution) = entry.detail(now, options)
        {
            let event = notices::status_change(&execution).envelope("", options).to_string();
            for receiver in receivers {
                self.turn.changes.add_notice(&receiver, Time(now.0), event.clone().into_bytes());
            }
        }
    }
}

/// The cause stays out of the log, since it may quote a payload or a task token.
fn log_failure(entry: &Entry, lines: &mut Lines, now: Timestamp) {
    let outcome = entry.ending.closed.as_ref().map(|closed| &closed.outcome);
    if let Some(Outcome::Failed(failure) | Outcome::TimedOut(failure)) = outcome
        && let Some(left_out) = lines.admit(now)
    {
        tracing::warn!(
            machine = entry.machine_name(),
            execution = entry.arn(),
            status = entry.row.status.as_str(),
            error = failure.error.as_ref().map(|error| format!("{error:.256}")),
            left_out = (left_out > 0).then_some(left_out),
            "an execution failed"
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_after_a_flood_says_how_many_were_left_out() {
        let mut lines = Lines::default();
        let written = (0..50).filter_map(|_| lines.admit(Timestamp(5000)));
        assert_eq!(Vec::from_iter(written), [0; 20]);
        assert_eq!(lines.admit(Timestamp(6000)), Some(30));
        assert_eq!(lines.admit(Timestamp(6001)), Some(0));
    }
}
