//! What the index remembers of the files directly in a folder, so that `check` needs no report.
//!
//! A few files are kept as they are. More are summed into families, one for each shape of name.
//! Shares of a folder can be merged in any order, so neither threads nor shuffled rows change the sums.

mod family;
pub mod name;
mod numbers;
mod sizes;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::family::Family;
use self::name::Form;
pub use self::numbers::Numbers;
pub use self::sizes::Sizes;
use super::encoding::append;
use super::{Error, Result};

/// A folder of up to this many files keeps each one's name and size.
pub(super) const MAX_FILES: usize = 20;
/// Past this many families, names are told apart more coarsely.
const MAX_FAMILIES: usize = 64;

/// A file's name and size, as a report has them.
pub type Entry<'a> = (&'a [u8], u64);

/// One file. Its size is 0 if the report has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub size: u64,
}

impl File {
    fn of((name, size): Entry) -> Self {
        Self { name: text(name).into_owned(), size }
    }

    fn entry(&self) -> Entry<'_> {
        (self.name.as_bytes(), self.size)
    }
}

fn text(name: &[u8]) -> Cow<'_, str> {
    // Checking is several times faster than the lossy conversion.
    str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name), Cow::Borrowed)
}

fn unencodable(error: postcard::Error) -> Error {
    Error::stored("list of files", error)
}

/// What the names of one family have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Grain {
    #[default]
    Shape,
    Extension,
    Nothing,
}

/// The current files directly in one folder. Its Postcard encoding is the `listing` column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// Empty once there are families.
    files: Vec<File>,
    families: Vec<Family>,
    grain: Grain,
}

impl Listing {
    /// A folder without files has no bytes here.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        postcard::from_bytes(bytes).map_err(|error| Error::stored("list of files", error))
    }

    /// Appends to `buffer`.
    pub(super) fn encode(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.settle();
        append(self, buffer).map_err(unencodable)
    }

    /// Appends the listing of `count` files, at most [`MAX_FILES`] and in order, without building it.
    pub(super) fn encode_few<'a>(
        count: usize,
        files: impl Iterator<Item = Entry<'a>>,
        buffer: &mut Vec<u8>,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        append(&count, buffer).map_err(unencodable)?;
        for (name, size) in files {
            append(&(text(name), size), buffer).map_err(unencodable)?;
        }
        append(&(Vec::<Family>::new(), Grain::Shape), buffer).map_err(unencodable)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.families.is_empty()
    }

    /// Its families in order of shape, and its files in order of name if they are few.
    pub fn into_parts(mut self) -> (Vec<Family>, Vec<File>) {
        let files = std::mem::take(&mut self.files);
        files.iter().for_each(|file| self.add_to_family(file.entry()));
        self.settle();
        (self.families, files)
    }

    /// Keeps the files whose names pass. A family goes only if both the names that it knows fail.
    pub fn retain(&mut self, passes: impl Fn(&str) -> bool) {
        self.files.retain(|file| passes(&file.name));
        self.families.retain(|family| passes(&family.smallest.name) || passes(&family.last.name));
    }

    /// Whether `count` more files would be summed by the shape of their names.
    pub(super) fn would_sum_by_shape(&self, count: usize) -> bool {
        self.grain == Grain::Shape && !self.has_room_for(count)
    }

    /// Adds one file.
    pub(super) fn add(&mut self, file: Entry) {
        if self.has_room_for(1) {
            return self.files.push(File::of(file));
        }
        self.sum_files();
        self.add_to_family(file);
    }

    /// Adds files that all have `form`, when [`Self::would_sum_by_shape`].
    /// `name` gives the name at a place in `sizes`.
    pub(super) fn add_alike<'a>(
        &mut self,
        form: &Form,
        sizes: &[u64],
        name: impl Fn(usize) -> &'a [u8],
        is_sorted: bool,
    ) {
        self.sum_files();
        if self.grain != Grain::Shape {
            return (0..sizes.len())
                .for_each(|place| self.add_to_family((name(place), sizes[place])));
        }
        self.family(&form.shape).add(form, sizes, name, is_sorted);
        self.limit_families();
    }

    /// Adds another share of the same folder.
    pub(super) fn merge(&mut self, mut other: Self) {
        if !other.families.is_empty() {
            self.sum_files();
            self.coarsen(other.grain);
            other.coarsen(self.grain);
            for family in other.families {
                self.family(&family.shape).merge(family);
            }
            self.limit_families();
        }
        other.files.iter().for_each(|file| self.add(file.entry()));
    }

    /// About how many bytes of memory it holds.
    pub(super) fn weight(&self) -> usize {
        let families = self.families.iter().map(Family::weight).sum::<usize>();
        families + self.files.len() * 3 * size_of::<File>()
    }

    fn has_room_for(&self, count: usize) -> bool {
        self.families.is_empty() && self.files.len() + count <= MAX_FILES
    }

    fn sum_files(&mut self) {
        for file in std::mem::take(&mut self.files) {
            self.add_to_family(file.entry());
        }
    }

    fn add_to_family(&mut self, (name, size): Entry) {
        let form = Form::of(name, self.grain);
        self.family(&form.shape).add(&form, &[size], |_| name, true);
        self.limit_families();
    }

    fn family(&mut self, shape: &str) -> &mut Family {
        let known = self.families.iter().position(|family| family.shape == shape);
        let place = known.unwrap_or_else(|| {
            // Most folders have one family, and a family is large.
            self.families.reserve_exact(1);
            self.families.push(Family::new(shape));
            self.families.len() - 1
        });
        &mut self.families[place]
    }

    fn limit_families(&mut self) {
        for grain in [Grain::Extension, Grain::Nothing] {
            if self.families.len() > MAX_FAMILIES {
                self.coarsen(grain);
            }
        }
    }

    fn coarsen(&mut self, grain: Grain) {
        if grain <= self.grain {
            return;
        }
        self.grain = grain;
        for mut family in std::mem::take(&mut self.families) {
            family.numbers = None;
            self.family(&Form::of(family.last.name.as_bytes(), grain).shape).merge(family);
        }
    }

    fn settle(&mut self) {
        self.files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        self.families.sort_unstable_by(|a, b| a.shape.cmp(&b.shape));
        self.families.iter_mut().for_each(Family::settle);
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    fn listed<'a>(files: impl IntoIterator<Item = (&'a String, &'a u64)>) -> Listing {
        let mut listing = Listing::default();
        files.into_iter().for_each(|(name, size)| listing.add((name.as_bytes(), *size)));
        listing
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn a_few_files_are_encoded_as_their_listing_is(
            files in prop::collection::btree_map("[aé]{1,200}", any::<u64>(), 0..=MAX_FILES),
        ) {
            let (mut direct, mut built) = (Vec::new(), Vec::new());
            let entries = files.iter().map(|(name, size)| (name.as_bytes(), *size));
            Listing::encode_few(files.len(), entries, &mut direct).unwrap();
            listed(&files).encode(&mut built).unwrap();
            prop_assert_eq!(direct, built);
        }

        #[test]
        fn shares_merge_into_what_the_whole_gives(
            files in prop::collection::btree_map("(a|[a-z]{2})[0-9]{0,2}(_[01])?\\.[xy]", 0..5000u64, 0..200),
            shares in 1..6usize,
        ) {
            let mut merged = Listing::default();
            for share in (0..shares).rev() {
                let mut bytes = Vec::new();
                listed(files.iter().skip(share).step_by(shares)).encode(&mut bytes).unwrap();
                merged.merge(Listing::decode(&bytes).unwrap());
            }
            let (families, _) = merged.into_parts();
            prop_assert_eq!(families.iter().map(|family| family.bytes).sum::<u64>(), files.values().sum::<u64>());
            let comparable = |families: Vec<Family>| {
                families.into_iter().map(|mut it| (it.numbers.take().map(|all| all.iter().collect_vec()), it)).collect_vec()
            };
            prop_assert_eq!(comparable(families), comparable(listed(&files).into_parts().0));
        }
    }
}
