//! The commonest of some values.

use std::hash::Hash;

use foldhash::HashMap;

/// The commonest value, the greatest if several are as common, and how often it occurs.
pub(super) fn mode<T: Hash + Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = HashMap::<T, usize>::default();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)))
}
