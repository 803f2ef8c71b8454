//! Sorting a folder's files by the shape of their names. A name is taken apart only when it fits none of
//! the stencils that earlier names left, and is not read at all when it only renumbers the one before.

use std::ops::Range;

use wide::u8x16;

use crate::storage::listing::name::{self, Form, LONG_ID, Piece};
use crate::storage::listing::{Grain, Listing};

const LANES: usize = 16;
/// Enough for the kinds of file that take turns in one folder, such as `1.jpg`, `1.json` and `1.txt`.
const MAX_STENCILS: usize = 16;

/// The stencils that one thread has met last.
#[derive(Default)]
pub(super) struct Stencils {
    all: Vec<Stencil>,
    /// The one that fitted last, and the one to replace next.
    latest: usize,
    oldest: usize,
}

/// What a listing needs of each of some rows.
pub(super) struct Files<'a, K> {
    /// Gives bytes that end in a row's name, and where that starts.
    pub key: K,
    pub sizes: &'a [i64],
    /// See [`super::stretches::Cuts::renumbered`].
    pub renumbered: &'a [bool],
    pub is_sorted: bool,
}

/// Fits the names of one form and length.
struct Stencil {
    form: Form,
    length: usize,
    /// From the end of the name backwards.
    blocks: Vec<Block>,
    /// Ids that would be numbers without a letter.
    short_ids: Vec<Range<usize>>,
    /// The rows that fitted it and are not yet in their listing, and their sizes.
    rows: Vec<usize>,
    sizes: Vec<u64>,
}

/// For each of some bytes, what it may be.
struct Block {
    lowest: u8x16,
    /// How far above `lowest` it may lie.
    room: u8x16,
    /// All ones where it may also be a hexadecimal letter.
    is_hex: u8x16,
}

impl Stencils {
    /// Adds `rows`, which all lie directly in one folder, to its `listing`.
    pub fn list<'a>(
        &mut self,
        listing: &mut Listing,
        Files { key, sizes, renumbered, is_sorted }: Files<impl Fn(usize) -> (&'a [u8], usize)>,
        rows: Range<usize>,
    ) {
        let name = |row: usize| {
            let (key, start) = key(row);
            &key[start..]
        };
        if !listing.would_sum_by_shape(rows.len()) {
            return rows.for_each(|row| listing.add((name(row), sizes[row] as u64)));
        }
        let mut row = rows.start;
        while row < rows.end {
            self.latest = self.find(key(row)).unwrap_or_else(|| {
                // The rows of the stencil that makes room must go first.
                self.unload(listing, name, is_sorted);
                self.insert(name(row))
            });
            let stencil = &mut self.all[self.latest];
            stencil.rows.push(row);
            stencil.sizes.push(sizes[row] as u64);
            row += 1;
            let alike = renumbered[row..rows.end].iter().take_while(|it| **it).count();
            if alike > 0 {
                stencil.rows.extend(row..row + alike);
                stencil.sizes.extend(sizes[row..row + alike].iter().map(|&size| size as u64));
                row += alike;
            }
        }
        self.unload(listing, name, is_sorted);
    }

    #[inline]
    fn find(&self, (key, folder): (&[u8], usize)) -> Option<usize> {
        let mut places = (self.latest..self.all.len()).chain(0..self.latest);
        places.find(|&place| self.all[place].fits(key, folder))
    }

    fn insert(&mut self, name: &[u8]) -> usize {
        let place = self.oldest;
        self.oldest = (place + 1) % MAX_STENCILS;
        match self.all.get_mut(place) {
            Some(old) => *old = Stencil::of(name),
            None => self.all.push(Stencil::of(name)),
        }
        place
    }

    fn unload<'a>(
        &mut self,
        listing: &mut Listing,
        name: impl Fn(usize) -> &'a [u8],
        is_sorted: bool,
    ) {
        for Stencil { form, rows, sizes, .. } in &mut self.all {
            if !rows.is_empty() {
                listing.add_alike(form, sizes, |place| name(rows[place]), is_sorted);
                rows.clear();
                sizes.clear();
            }
        }
    }
}

impl Stencil {
    fn of(name: &[u8]) -> Self {
        // What comes before the name in its first block may be anything.
        let padding = name.len().next_multiple_of(LANES) - name.len();
        let mut bytes = vec![[0, u8::MAX, 0]; padding];
        let mut short_ids = Vec::new();
        name::split(name, |piece, range| {
            bytes.extend(name[range.clone()].iter().map(|&byte| match piece {
                Piece::Number => [b'0', 9, 0],
                Piece::Id if byte != b'-' => [b'0', 9, u8::MAX],
                Piece::Id | Piece::Text => [byte, 0, 0],
            }));
            short_ids.extend((piece == Piece::Id && range.len() < LONG_ID).then_some(range));
        });
        let block = |bytes: &[[u8; 3]]| {
            let [lowest, room, is_hex] =
                [0, 1, 2].map(|row| u8x16::from_array(std::array::from_fn(|at| bytes[at][row])));
            Block { lowest, room, is_hex }
        };
        let blocks = bytes.rchunks(LANES).map(block).collect();
        Self {
            form: Form::of(name, Grain::Shape),
            length: name.len(),
            blocks,
            short_ids,
            rows: Vec::new(),
            sizes: Vec::new(),
        }
    }

    #[inline(always)]
    fn fits(&self, key: &[u8], folder: usize) -> bool {
        if key.len() - folder != self.length {
            return false;
        }
        let mut rest = key;
        for block in &self.blocks {
            let bytes = match rest.split_last_chunk() {
                Some((before, bytes)) => {
                    rest = before;
                    *bytes
                }
                None => padded(rest),
            };
            if !block.admits(u8x16::from_array(bytes)) {
                return false;
            }
        }
        // Of an id's bytes only letters have this bit. To stop at the first would be a wrong guess.
        let has_letter = |id: &Range<usize>| {
            key[folder..][id.clone()].iter().fold(0, |bits, byte| bits | byte) & 0x40 != 0
        };
        self.short_ids.iter().all(has_letter)
    }
}

impl Block {
    #[inline(always)]
    fn admits(&self, bytes: u8x16) -> bool {
        let within = |lowest: u8x16, room: u8x16| {
            let height = bytes - lowest;
            height.min(room).simd_eq(height)
        };
        let is_letter = within(u8x16::splat(b'a'), u8x16::splat(b'f' - b'a'));
        (within(self.lowest, self.room) | (is_letter & self.is_hex)).all()
    }
}

/// The start of a key, at the end of a block.
#[cold]
fn padded(start: &[u8]) -> [u8; LANES] {
    let mut bytes = [0; LANES];
    bytes[LANES - start.len()..].copy_from_slice(start);
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn what_fits_a_stencil_has_its_form(
            folder in "([a-z]{0,20}/)?",
            name in "[01af]{0,9}[-_.g]?[01af]{0,26}(\\.mp4)?",
            change: prop::sample::Index,
            letter in "[09afg.]",
        ) {
            prop_assume!(!name.is_empty());
            let (stencil, at, mut other) = (Stencil::of(name.as_bytes()), change.index(name.len()), name.clone());
            other.replace_range(at..=at, &letter);
            let fits = |name: &str| stencil.fits(format!("{folder}{name}").as_bytes(), folder.len());
            prop_assert!(fits(&name));
            prop_assert!(!fits(&other) || Form::of(other.as_bytes(), Grain::Shape) == stencil.form);
        }
    }
}
