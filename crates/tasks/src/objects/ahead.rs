//! Opens the objects of a source before their turn, so that their round trips overlap.

use std::collections::VecDeque;

const MAX_OBJECTS: usize = 64;
/// The larger objects are, the less there is to gain, and the longer their connections would idle.
const MAX_BYTES: u64 = 64 << 20;

/// Yields what `openings` does, having drawn a few more: each with its object's size.
pub fn ahead<T>(openings: impl Iterator<Item = (T, u64)>) -> impl Iterator<Item = T> {
    let (mut openings, mut drawn, mut bytes) = (openings.fuse(), VecDeque::new(), 0);
    std::iter::from_fn(move || {
        while (drawn.len() < 2 || (drawn.len() < MAX_OBJECTS && bytes < MAX_BYTES))
            && let Some((opening, size)) = openings.next()
        {
            let size = size.min(MAX_BYTES);
            bytes += size;
            drawn.push_back((opening, size));
        }
        let (next, size) = drawn.pop_front()?;
        bytes -= size;
        Some(next)
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_lead_is_bounded_by_count_and_by_size() {
        for (size, lead) in [(1, MAX_OBJECTS), (MAX_BYTES / 4, 4), (u64::MAX, 2)] {
            let drawn = Cell::new(0);
            let numbers = (0..100).inspect(|_| drawn.set(drawn.get() + 1));
            let mut numbers = ahead(numbers.map(|number| (number, size)));
            assert_eq!((numbers.next(), drawn.get()), (Some(0), lead));
            assert!(numbers.eq(1..100));
        }
    }
}
