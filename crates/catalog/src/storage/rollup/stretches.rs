//! Cutting a batch wherever the folder changes. This looks at every key, so it compares 32 bytes at a time.

use std::ops::Range;

use arrow::array::{Array, BinaryViewArray};
use wide::u8x32;

const LANES: usize = 32;

/// Adjacent files of one folder, or a folder's marker alone.
#[derive(Debug, PartialEq)]
pub(super) struct Stretch {
    pub rows: Range<usize>,
    /// The length of the folder's path.
    pub folder: usize,
    pub is_marker: bool,
}

/// Fills `stretches`, and tells whether the keys are in order.
// Inlined, its loop runs out of registers.
#[inline(never)]
pub(super) fn cut(keys: &BinaryViewArray, stretches: &mut Vec<Stretch>) -> bool {
    stretches.clear();
    let (mut last_key, mut open_folder, mut is_sorted) = (&[][..], None, true);
    for (row, key) in keys.bytes_iter().enumerate() {
        let (shared, folder) = (shared_length(last_key, key), folder_length(key));
        is_sorted &= key.get(shared) >= last_key.get(shared);
        let is_marker = folder == key.len() && folder > 0;
        if open_folder != Some(folder) || shared < folder || is_marker {
            if let Some(last) = stretches.last_mut() {
                last.rows.end = row;
            }
            stretches.push(Stretch { rows: row..keys.len(), folder, is_marker });
            open_folder = (!is_marker).then_some(folder);
        }
        last_key = key;
    }
    is_sorted
}

/// One bit for each place at which the two agree.
#[inline(always)]
fn agreement(a: &[u8; LANES], b: &[u8; LANES]) -> u32 {
    u8x32::from_array(*a).simd_eq(u8x32::from_array(*b)).to_bitmask()
}

/// How many bytes both start with.
#[inline(always)]
fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let length = a.len().min(b.len());
    let (a, b) = (&a[..length], &b[..length]);
    let Some((end_a, end_b)) = a.last_chunk().zip(b.last_chunk()) else {
        return a.iter().zip(b).take_while(|(a, b)| a == b).count();
    };
    for (index, (a, b)) in a.as_chunks().0.iter().zip(b.as_chunks().0).enumerate() {
        let same = agreement(a, b);
        if same != u32::MAX {
            return index * LANES + same.trailing_ones() as usize;
        }
    }
    length - LANES + agreement(end_a, end_b).trailing_ones() as usize
}

/// The length of `key` up to and with its last slash.
#[inline(always)]
fn folder_length(mut key: &[u8]) -> usize {
    while let Some((rest, last)) = key.split_last_chunk() {
        let slashes = agreement(last, &[b'/'; LANES]);
        if slashes != 0 {
            return key.len() - slashes.leading_zeros() as usize;
        }
        key = rest;
    }
    key.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn wide_comparisons_agree_with_plain_ones(start in "[a-z/]{0,90}", ends in ["[ab]{0,40}/?a?", "[ab]{0,40}"]) {
            let [a, b] = ends.map(|end| format!("{start}{end}"));
            let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
            prop_assert_eq!(shared_length(a.as_bytes(), b.as_bytes()), shared);
            prop_assert_eq!(folder_length(a.as_bytes()), a.rfind('/').map_or(0, |slash| slash + 1));
        }
    }
}
