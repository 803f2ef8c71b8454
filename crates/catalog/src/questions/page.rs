//! One page of a long list, found without holding the list.

use std::cmp::Ordering;

use super::{ErrorKind, Result};

/// How far into a list a page may reach, which bounds an answer's memory.
pub(super) const MAX_LIMIT: usize = 1_000_000;
const DEFAULT_LIMIT: usize = 1000;

/// Which rows are wanted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Page {
    pub offset: usize,
    pub limit: usize,
}

impl Page {
    pub fn new(offset: Option<usize>, limit: Option<usize>) -> Result<Self> {
        let page = Self { offset: offset.unwrap_or(0), limit: limit.unwrap_or(DEFAULT_LIMIT) };
        if page.offset.saturating_add(page.limit) > MAX_LIMIT {
            let message = format!("offset and limit may add up to {MAX_LIMIT} at most");
            return Err(ErrorKind::Invalid.because(message));
        }
        Ok(page)
    }

    /// The greatest limit that goes with this offset.
    pub fn most(offset: Option<usize>) -> Option<usize> {
        Some(MAX_LIMIT.saturating_sub(offset.unwrap_or(0)))
    }

    /// How many of the first rows decide the page, and whether another follows.
    pub fn reach(self) -> usize {
        self.offset + self.limit + 1
    }

    /// Cuts the page out of the list's first rows, and says whether another follows.
    pub fn cut<T>(self, first: Vec<T>) -> (Vec<T>, bool) {
        let more = first.len() >= self.reach();
        (first.into_iter().skip(self.offset).take(self.limit).collect(), more)
    }
}

/// Takes rows in any order and keeps only those that can still be on the page.
pub(super) struct Sorter<T, F> {
    page: Page,
    order: F,
    rows: Vec<T>,
}

impl<T, F: Fn(&T, &T) -> Ordering> Sorter<T, F> {
    pub fn new(page: Page, order: F) -> Self {
        Self { page, order, rows: Vec::new() }
    }

    pub fn push(&mut self, row: T) {
        let reach = self.page.reach();
        self.rows.push(row);
        if self.rows.len() >= 2 * reach {
            self.rows.select_nth_unstable_by(reach, &self.order);
            self.rows.truncate(reach);
        }
    }

    pub fn finish(mut self) -> (Vec<T>, bool) {
        self.rows.sort_unstable_by(&self.order);
        self.page.cut(self.rows)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_page_equals_a_slice_of_the_sorted_list(mut rows: Vec<u8>, offset in 0..20usize, limit in 0..20usize) {
            let mut sorter = Sorter::new(Page { offset, limit }, u8::cmp);
            rows.iter().for_each(|row| sorter.push(*row));
            rows.sort_unstable();
            let slice: Vec<u8> = rows.iter().copied().skip(offset).take(limit).collect();
            prop_assert_eq!(sorter.finish(), (slice, rows.len() > offset + limit));
        }
    }
}
