//! What is summed over a set of objects.

use dandori_inventory::{KeyRange, Object, State};
use serde::{Deserialize, Serialize};

/// The size below which some storage classes bill an object as if it were this large.
pub const SMALL_OBJECT_BYTES: u64 = 128 << 10;

/// The block sizes for which rounding is summed object by object.
const BLOCK_BYTES: [u64; 3] = [4 << 10, 128 << 10, 1 << 20];

/// A folder: a key prefix that is empty or ends in a slash.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folder {
    /// The prefix.
    pub path: String,
    /// The number of slashes in the prefix.
    pub depth: u32,
    /// Everything at or below it.
    pub totals: Totals,
    /// Current objects directly in it.
    pub direct_objects: u64,
    /// Their bytes, as far as they are known.
    pub direct_bytes: u64,
    /// Rows of any kind directly in it.
    pub direct_rows: u64,
    /// Folders directly in it.
    pub children: u64,
    /// Folders at any depth below it.
    pub folders: u64,
    /// Ranges that hold all the rows directly in it, if the index knows them.
    pub(crate) own_keys: Option<Vec<KeyRange>>,
}

/// Sums over a report's rows, apart for each class.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// One entry for each class that occurs, in order of class.
    pub usage: Vec<Usage>,
}

/// The rows of one class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// What they have in common.
    pub class: Class,
    /// Their sums.
    pub counts: Counts,
}

/// What decides how a row is counted and priced.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Class {
    /// The storage class, if the report gives it.
    pub name: Option<String>,
    /// The access tier within `INTELLIGENT_TIERING`.
    pub tier: Option<String>,
    /// Current version, old version or delete marker.
    pub state: State,
}

/// Sums over some rows. The order of the fields is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The number of rows.
    pub objects: u64,
    /// The sum of the sizes that are known.
    pub bytes: u64,
    /// Those under [`SMALL_OBJECT_BYTES`].
    pub small_objects: u64,
    /// Their bytes.
    pub small_bytes: u64,
    /// Those whose size is not known.
    pub unsized_objects: u64,
    /// Those of no bytes, folder markers aside.
    pub empty_files: u64,
    /// Those whose key ends in a slash.
    pub folder_markers: u64,
    /// What rounding each up to a whole number of blocks would add, for each of [`BLOCK_BYTES`].
    padding: [u64; BLOCK_BYTES.len()],
}

/// The room that files take on a file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocated {
    /// Their sizes, each rounded up to whole blocks.
    pub bytes: u64,
    /// If not, `bytes` is an upper bound.
    pub exact: bool,
}

impl Class {
    /// Whether objects of this class and access tier must be restored before they can be read.
    pub fn is_archive(name: Option<&str>, tier: Option<&str>) -> bool {
        matches!(name, Some("GLACIER" | "DEEP_ARCHIVE"))
            || matches!(tier, Some("ARCHIVE" | "DEEP_ARCHIVE"))
    }

    /// The class's name, with the access tier if that is an archive. Intelligent-Tiering moves objects
    /// between its other tiers all the time, to no effect on their readers.
    pub fn label(&self) -> Option<String> {
        let name = self.name.as_deref()?;
        match self.tier.as_deref().filter(|tier| Self::is_archive(None, Some(tier))) {
            Some(tier) => Some(format!("{name}/{tier}")),
            None => Some(name.to_owned()),
        }
    }
}

impl Counts {
    /// The bytes, with each object taken as at least [`SMALL_OBJECT_BYTES`].
    pub fn billed_bytes(&self) -> u64 {
        self.bytes.saturating_add(self.small_objects * SMALL_OBJECT_BYTES - self.small_bytes)
    }

    /// Adds the sums over other rows.
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.objects += other.objects;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.small_objects += other.small_objects;
        self.small_bytes += other.small_bytes;
        self.unsized_objects += other.unsized_objects;
        self.empty_files += other.empty_files;
        self.folder_markers += other.folder_markers;
        for (sum, more) in self.padding.iter_mut().zip(other.padding) {
            *sum += more;
        }
    }

    /// The sums over one row.
    #[inline]
    pub(super) fn of(size: Option<u64>, is_folder_marker: bool) -> Self {
        let bytes = size.unwrap_or(0);
        let is_small = size.is_some() && bytes < SMALL_OBJECT_BYTES;
        Self {
            objects: 1,
            bytes,
            small_objects: is_small.into(),
            small_bytes: if is_small { bytes } else { 0 },
            unsized_objects: size.is_none().into(),
            empty_files: (size == Some(0) && !is_folder_marker).into(),
            folder_markers: is_folder_marker.into(),
            padding: BLOCK_BYTES.map(|block| bytes.wrapping_neg() % block),
        }
    }

    /// The sums over a batch's worth of files, whose sizes are not negative.
    #[inline]
    pub(super) fn of_files(sizes: &[i64]) -> Self {
        let mut sum = Self { objects: sizes.len() as u64, ..Self::default() };
        // No comparison and no carry, so that the processor can sum several files at once.
        let is_below = |size: u64, bound: u64| size.wrapping_sub(bound) >> 63;
        let (mut high, mut low) = (0u64, 0u64);
        for size in sizes.iter().map(|&size| size as u64) {
            let is_small = is_below(size, SMALL_OBJECT_BYTES);
            (high, low) = (high + (size >> 32), low + (size & u64::from(u32::MAX)));
            sum.small_objects += is_small;
            sum.small_bytes += size & is_small.wrapping_neg();
            sum.empty_files += is_below(size, 1);
            for (padding, block) in sum.padding.iter_mut().zip(BLOCK_BYTES) {
                *padding += size.wrapping_neg() % block;
            }
        }
        Self { bytes: high.saturating_mul(1 << 32).saturating_add(low), ..sum }
    }

    /// The bytes, unless there are objects and none has a size.
    pub(super) fn known_bytes(&self) -> Option<u64> {
        (self.objects == 0 || self.unsized_objects < self.objects).then_some(self.bytes)
    }
}

impl Totals {
    /// The number of current objects.
    pub fn objects(&self) -> u64 {
        self.counts(State::Current).objects
    }

    /// Their bytes, unless the report has no sizes.
    pub fn bytes(&self) -> Option<u64> {
        self.counts(State::Current).known_bytes()
    }

    /// The number of old versions.
    pub fn noncurrent_objects(&self) -> u64 {
        self.counts(State::Noncurrent).objects
    }

    /// Their bytes, unless the report has no sizes.
    pub fn noncurrent_bytes(&self) -> Option<u64> {
        self.counts(State::Noncurrent).known_bytes()
    }

    /// The number of delete markers.
    pub fn delete_markers(&self) -> u64 {
        self.counts(State::DeleteMarker).objects
    }

    /// The number of current objects of no bytes, folder markers aside.
    pub fn empty_files(&self) -> u64 {
        self.counts(State::Current).empty_files
    }

    /// The number of current objects whose key ends in a slash.
    pub fn folder_markers(&self) -> u64 {
        self.counts(State::Current).folder_markers
    }

    /// The number of rows of any kind.
    pub fn rows(&self) -> u64 {
        self.usage.iter().map(|usage| usage.counts.objects).sum()
    }

    /// The room that the current objects take in blocks of `block` bytes, unless the report has no sizes.
    /// It is exact for blocks of 1 byte, 4 KiB, 128 KiB and 1 MiB.
    pub fn allocated(&self, block: u64) -> Option<Allocated> {
        let (counts, block) = (self.counts(State::Current), block.max(1));
        let measured = || BLOCK_BYTES.into_iter().zip(counts.padding).chain([(1, 0)]);
        // Rounding to a multiple of the block adds at least as much. After rounding to a divisor
        // of it, each file lacks at most their difference.
        let bounds = measured().filter_map(|(size, padding)| match (size % block, block % size) {
            (0, _) => Some(padding),
            (_, 0) => Some(padding.saturating_add(
                (block - size).saturating_mul(counts.objects - counts.empty_files),
            )),
            _ => None,
        });
        let bytes = counts.known_bytes()?.saturating_add(bounds.min()?);
        Some(Allocated { bytes, exact: measured().any(|(size, _)| size == block) })
    }

    /// The sums over the rows in `state`, whatever their storage class.
    pub fn counts(&self, state: State) -> Counts {
        let mut sum = Counts::default();
        self.usage
            .iter()
            .filter(|usage| usage.class.state == state)
            .for_each(|usage| sum.add(&usage.counts));
        sum
    }

    /// Adds the totals of other objects.
    pub fn add(&mut self, other: &Self) {
        for Usage { class, counts } in &other.usage {
            self.of_class((class.name.as_deref(), class.tier.as_deref()), class.state).add(counts);
        }
    }

    /// Adds one row.
    pub fn add_object(&mut self, object: &Object) {
        let class = (object.storage_class.as_deref(), object.tier.as_deref());
        self.of_class(class, object.state).add(&Counts::of(object.size, object.key.ends_with('/')));
    }

    pub(super) fn of_class(
        &mut self,
        (name, tier): (Option<&str>, Option<&str>),
        state: State,
    ) -> &mut Counts {
        let found = self.usage.binary_search_by(|Usage { class, .. }| {
            (class.name.as_deref(), class.tier.as_deref(), class.state).cmp(&(name, tier, state))
        });
        let place = found.unwrap_or_else(|place| {
            let class =
                Class { name: name.map(str::to_owned), tier: tier.map(str::to_owned), state };
            self.usage.insert(place, Usage { class, counts: Counts::default() });
            place
        });
        &mut self.usage[place].counts
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn files_sum_together_as_they_do_one_by_one(
            sizes in prop::collection::vec(prop_oneof![0..2i64, 131_071..131_074i64, 0..1i64 << 40, 0..i64::MAX], 0..20),
        ) {
            let mut sum = Counts::default();
            sizes.iter().for_each(|&size| sum.add(&Counts::of(Some(size as u64), false)));
            prop_assert_eq!(Counts::of_files(&sizes), sum);
        }

        #[test]
        fn rounding_is_exact_or_an_upper_bound(
            sizes in prop::collection::vec(prop_oneof![Just(0u64), 0..9000u64, 0..9_000_000u64], 1..20),
            block in prop_oneof![(0..25u32).prop_map(|power| 1u64 << power), 1..100_000u64],
        ) {
            let mut totals = Totals::default();
            for &size in &sizes {
                totals.add_object(&Object { key: "a".into(), size: Some(size), ..Object::default() });
            }
            let truth: u64 = sizes.iter().map(|size| size.next_multiple_of(block)).sum();
            let allocated = totals.allocated(block).unwrap();
            prop_assert!(allocated.bytes == truth || (!allocated.exact && allocated.bytes > truth));
            let billed: u64 = sizes.iter().map(|&size| size.max(SMALL_OBJECT_BYTES)).sum();
            prop_assert_eq!(totals.usage[0].counts.billed_bytes(), billed);
        }
    }
}
