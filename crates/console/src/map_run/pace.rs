//! How fast a Map Run goes, and how long it has left.

use dandori_engine::{ExecutionSummary, MapRunDetail};
use dandori_interpreter::{Detail, Event, MapRunStep};

/// Children that take less than this come and go too fast for a count of them to mean much.
const STEADY_MS: f64 = 200.0;

/// How many items have come to an end of their own.
pub(super) fn done(run: &MapRunDetail) -> u64 {
    run.items.succeeded + run.items.failed + run.items.timed_out
}

/// The items a second that the run does now, going by how many are in hand and how long `recent`
/// children took. Unlike an average, this follows a change of concurrency at once.
pub(super) fn present_rate(run: &MapRunDetail, recent: &[ExecutionSummary]) -> Option<f64> {
    let took = |child: &ExecutionSummary| {
        Some(child.stopped?.0 - child.redriven.unwrap_or(child.started).0)
    };
    let mean_ms = recent.iter().filter_map(took).sum::<i64>() as f64 / recent.len().max(1) as f64;
    (mean_ms >= STEADY_MS && run.items.running > 0)
        .then(|| run.items.running as f64 * 1000.0 / mean_ms)
}

/// The milliseconds for which the run with this ARN waited to be redriven.
pub(super) fn stood_still(run: &str, history: &[Event]) -> i64 {
    let (mut frame, mut stopped, mut millis) = (None, None, 0);
    for event in history {
        match &event.detail {
            Detail::MapRun(MapRunStep::Started { arn } | MapRunStep::Redriven { arn, .. })
                if arn == run =>
            {
                millis += stopped.take().map_or(0, |since| event.at.0 - since);
                frame = Some(event.frame);
            }
            Detail::MapRun(_) if frame != Some(event.frame) => {}
            Detail::MapRun(_) | Detail::ExecutionEnded(_) if frame.is_some() => {
                stopped.get_or_insert(event.at.0);
            }
            _ => {}
        }
    }
    millis
}
