//! Sets of an array job's indexes, written as `0-4,7`, which is also how Kubernetes writes them.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::request::MAX_ARRAY_SIZE;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Indexes(pub BTreeSet<u32>);

impl Indexes {
    /// The stretches of consecutive indexes, in order.
    pub fn ranges(&self) -> Vec<Range<u32>> {
        let mut ranges: Vec<Range<u32>> = Vec::new();
        for &index in &self.0 {
            match ranges.last_mut() {
                Some(last) if last.end == index => last.end += 1,
                _ => ranges.push(index..index + 1),
            }
        }
        ranges
    }
}

impl From<Range<u32>> for Indexes {
    fn from(range: Range<u32>) -> Self {
        Self(range.collect())
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write = |range: Range<u32>| match range.len() {
            1 => range.start.to_string(),
            _ => format!("{}-{}", range.start, range.end - 1),
        };
        formatter.write_str(&Vec::from_iter(self.ranges().into_iter().map(write)).join(","))
    }
}

impl FromStr for Indexes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |digits: &str| {
            let index = digits.parse::<u32>().ok().filter(|index| *index < MAX_ARRAY_SIZE);
            index.ok_or_else(|| format!("{digits:?} is not an index"))
        };
        let mut indexes = BTreeSet::new();
        for part in text.split_terminator(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            indexes.extend(number(first)?..=number(last)?);
        }
        Ok(Self(indexes))
    }
}

impl From<Indexes> for String {
    fn from(indexes: Indexes) -> Self {
        indexes.to_string()
    }
}

impl TryFrom<String> for Indexes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn stretches_are_written_short() {
        assert_eq!(Indexes([0, 1, 2, 4, 6, 7].into()).to_string(), "0-2,4,6-7");
        assert!("0-4000000000".parse::<Indexes>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(set in prop::collection::btree_set(0..40u32, 0..30)) {
            let indexes = Indexes(set);
            prop_assert_eq!(indexes.to_string().parse::<Indexes>().unwrap(), indexes);
        }
    }
}
