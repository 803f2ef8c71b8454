//! Decompresses Snappy without guessing what comes next.
//!
//! A page of keys or sizes is short literals and short copies in no pattern. General decoders branch
//! on each one's kind and length, and lose half their time to wrong guesses. Here the compressed
//! bytes are put behind the output in one buffer, so that both kinds are the same move of a fixed
//! width from somewhere in it. What a move writes in excess, the next one overwrites.

use std::hint::select_unpredictable;

/// The longest copy, and so the most by which a move may overshoot.
pub(super) const WIDE: usize = 64;
/// Enough for nearly every element of a column of numbers.
pub(super) const NARROW: usize = 16;
/// How many compressed bytes have their steps worked out in one go.
const WINDOW_BYTES: usize = 1024;
/// A tag holds a literal's length up to this. A longer one's follows the tag.
const SHORT_LITERAL: u8 = 60;

/// What an element's first byte says.
#[derive(Clone, Copy)]
struct Tag {
    length: u16,
    /// A copy's distance is `high | (the next two bytes & mask)`. A literal's is 0.
    high: u16,
    mask: u16,
    /// With less distance than this, the element is not one plain move.
    least_distance: u16,
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag { length: 0, high: 0, mask: 0, least_distance: 1 }; 256];
    let mut byte = 0;
    while byte < 256 {
        let (tag, rest) = (&mut tags[byte as usize], byte >> 2);
        match byte & 3 {
            0 if rest < SHORT_LITERAL as u16 => (tag.length, tag.least_distance) = (rest + 1, 0),
            1 => (tag.length, tag.high, tag.mask) = (4 + (rest & 7), rest >> 3 << 8, 0xFF),
            2 => (tag.length, tag.mask) = (rest + 1, 0xFFFF),
            _ => {}
        }
        if tag.mask != 0 {
            tag.least_distance = tag.length;
        }
        byte += 1;
    }
    tags
};

/// Where the next element is read, and where it is written.
#[derive(Clone, Copy, PartialEq)]
struct Places {
    read: usize,
    write: usize,
}

/// A compressed block.
pub(super) struct Block<'a> {
    /// Of what it holds.
    pub length: usize,
    elements: &'a [u8],
}

impl<'a> Block<'a> {
    /// `None` if it does not start with a length.
    pub fn new(compressed: &'a [u8]) -> Option<Self> {
        let length = snap::raw::decompress_len(compressed).ok()?;
        let header = compressed.iter().position(|byte| *byte < 0x80).map_or(0, |last| last + 1);
        Some(Self { length, elements: &compressed[header..] })
    }

    /// How long a buffer [`Self::decompress`] needs.
    pub fn room(&self) -> usize {
        self.length + WIDE + self.elements.len() + WIDE
    }

    /// Fills the start of `buffer`, `MOVE` bytes at a time. `None` if the block is malformed.
    #[inline(never)]
    pub fn decompress<const MOVE: usize>(&self, buffer: &mut [u8]) -> Option<()> {
        let buffer = buffer.get_mut(..self.room())?;
        let end = Places { read: buffer.len().checked_sub(WIDE)?, write: self.length };
        let mut at = Places { read: self.length + WIDE, write: 0 };
        buffer[at.read..end.read].copy_from_slice(self.elements);
        let mut steps = [0; WINDOW_BYTES];
        while at.read < end.read && at.write <= end.write {
            // Finding the next element is the one thing that must wait for this one. So the step
            // is worked out beforehand for every byte, as if each were a tag.
            let (start, window) = (at.read, WINDOW_BYTES.min(end.read - at.read));
            let steps = &mut steps[..window];
            for (step, &tag) in steps.iter_mut().zip(&buffer[start..]) {
                *step = if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 };
            }
            let mut place = 0;
            while place < steps.len() && at.write <= end.write {
                let read = start + place;
                let [byte, next @ ..] = *buffer.get(read..)?.first_chunk::<3>()?;
                let tag = TAGS[usize::from(byte)];
                let distance = tag.high | u16::from_le_bytes(next) & tag.mask;
                let copied = at.write.wrapping_sub(distance.into());
                let from = select_unpredictable(byte & 3 == 0, read + 1, copied);
                if distance < tag.least_distance || from > end.read {
                    at = any_element(buffer, Places { read, ..at }, end)?;
                    place = at.read - start;
                    continue;
                }
                buffer.copy_within(from..from + MOVE, at.write);
                if MOVE < WIDE && usize::from(tag.length) > MOVE {
                    buffer.copy_within(from + MOVE..from + WIDE, at.write + MOVE);
                }
                at.write += usize::from(tag.length);
                place += usize::from(steps[place]);
            }
            at.read = start + place;
        }
        (at == end).then_some(())
    }
}

/// The careful way, for a long literal, a far copy, and a copy that repeats its own output.
#[inline(never)]
fn any_element(buffer: &mut [u8], at: Places, end: Places) -> Option<Places> {
    let [byte, next @ ..] = *buffer.get(at.read..)?.first_chunk::<5>()?;
    let (tag, rest) = (TAGS[usize::from(byte)], byte >> 2);
    let number = |bytes: usize| (u32::from_le_bytes(next) & u32::MAX >> (32 - 8 * bytes)) as usize;
    let (bytes, length, distance) = match byte & 3 {
        0 => {
            let bytes = usize::from((rest + 1).saturating_sub(SHORT_LITERAL));
            let length = if bytes == 0 { rest.into() } else { number(bytes) } + 1;
            let from = at.read + 1 + bytes;
            if from + length > end.read || at.write + length > end.write {
                return None;
            }
            buffer.copy_within(from..from + length, at.write);
            return Some(Places { read: from + length, write: at.write + length });
        }
        1 => (1, tag.length.into(), usize::from(tag.high) | number(1)),
        2 => (2, tag.length.into(), number(2)),
        _ => (4, usize::from(rest) + 1, number(4)),
    };
    let after = Places { read: at.read + 1 + bytes, write: at.write + length };
    if distance == 0 || after.write > end.write {
        return None;
    }
    let (from, mut write) = (at.write.checked_sub(distance)?, at.write);
    while write < after.write {
        let repeated = (write - from).min(after.write - write);
        buffer.copy_within(from..from + repeated, write);
        write += repeated;
    }
    Some(after)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn ours<const MOVE: usize>(compressed: &[u8]) -> Option<Vec<u8>> {
        let block = Block::new(compressed)?;
        let mut buffer = vec![0xAA; block.room()];
        block.decompress::<MOVE>(&mut buffer)?;
        Some(buffer[..block.length].to_vec())
    }

    #[test]
    fn a_copy_may_give_its_distance_in_four_bytes() {
        assert_eq!(ours::<WIDE>(b"\x07\x04ab\x13\x02\0\0\0").unwrap(), b"abababa");
        assert_eq!(ours::<WIDE>(b"\x07\x04ab\x13\x03\0\0\0"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(500) })]

        #[test]
        fn sound_and_damaged_blocks_fare_as_with_the_library(
            pieces in vec(prop_oneof![(vec(0..3u8, 1..9), 1..30usize), (vec(any::<u8>(), 1..300), 1..3usize)], 0..30),
            damage in vec((any::<prop::sample::Index>(), any::<u8>()), 0..3),
            cut in prop_oneof![4 => Just(0), 1 => 1..4usize],
        ) {
            let plain: Vec<u8> = pieces.iter().flat_map(|(piece, times)| piece.repeat(*times)).collect();
            let mut compressed = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            prop_assert_eq!(ours::<WIDE>(&compressed), Some(plain));
            for (place, byte) in damage {
                *place.get_mut(&mut compressed) = byte;
            }
            compressed.truncate(compressed.len().saturating_sub(cut).max(1));
            prop_assume!(snap::raw::decompress_len(&compressed).unwrap_or(0) < 1 << 20);
            let expected = snap::raw::Decoder::new().decompress_vec(&compressed).ok();
            prop_assert_eq!(&ours::<WIDE>(&compressed), &expected);
            prop_assert_eq!(ours::<NARROW>(&compressed), expected);
        }
    }
}
