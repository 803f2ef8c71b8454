//! What the rules that compare counts of files with one another share.

use crate::questions::check::listed;
use crate::questions::{counted, readable_count};

/// These bound the time that finding ties takes.
pub(super) const MAX_STREAMS: usize = 32;

/// Below this, two counts may agree by chance.
pub(super) const MIN_FILES: f64 = 10.0;

pub(super) fn disagreement(short: &[String], found: u64, mate: &str, expected: u64) -> String {
    let (found, expected) = (counted(found, "file"), readable_count(expected));
    let has = if short.len() == 1 { "has" } else { "have about" };
    format!("{} {has} {found}, where {mate} calls for {expected}", listed(short))
}
