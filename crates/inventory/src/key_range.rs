use serde::{Deserialize, Serialize};

/// The keys from `start` up to but not including `end`, in the order of their bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    /// The lowest key in the range.
    pub start: Vec<u8>,
    /// The lowest key above the range, if there is one.
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    /// Every key.
    pub fn all() -> Self {
        Self::default()
    }

    /// The keys that start with `prefix`.
    pub fn prefix(prefix: &str) -> Self {
        // No byte of UTF-8 is 0xFF.
        let end = (!prefix.is_empty()).then(|| [prefix.as_bytes(), &[0xFF]].concat());
        Self { start: prefix.into(), end }
    }

    /// The keys from `first` to `last`, both included.
    pub fn between(first: &[u8], last: &[u8]) -> Self {
        Self { start: first.to_vec(), end: Some([last, &[0]].concat()) }
    }

    /// Whether the range holds `key`.
    pub fn contains(&self, key: &[u8]) -> bool {
        self.touches(key, key)
    }

    /// Whether the range holds any key from `first` to `last`, both included.
    pub fn touches(&self, first: &[u8], last: &[u8]) -> bool {
        // The C library is many times slower at comparing with an empty string than with any other.
        (self.start.is_empty() || last >= self.start.as_slice())
            && self.end.as_deref().is_none_or(|end| first < end)
    }

    /// Whether some key is in both ranges.
    pub fn overlaps(&self, other: &Self) -> bool {
        let start = (&self.start).max(&other.start);
        self.end.iter().chain(&other.end).all(|end| start < end)
    }

    /// The keys that are in both ranges.
    pub fn intersect(&self, other: &Self) -> Self {
        Self {
            start: (&self.start).max(&other.start).clone(),
            end: self.end.iter().chain(&other.end).min().cloned(),
        }
    }

    /// The smallest range that holds both.
    pub fn cover(&self, other: &Self) -> Self {
        let end = self.end.as_ref().zip(other.end.as_ref()).map(|(a, b)| a.max(b).clone());
        Self { start: (&self.start).min(&other.start).clone(), end }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ranges_agree_with_prefixes(a in "[a/é]{0,3}", b in "[a/é]{0,3}", key in "[a/é\u{10FFFF}]{0,4}") {
            let (left, right) = (KeyRange::prefix(&a), KeyRange::prefix(&b));
            let (in_left, in_right) = (key.starts_with(&a), key.starts_with(&b));
            prop_assert_eq!(left.contains(key.as_bytes()), in_left);
            prop_assert_eq!(left.intersect(&right).contains(key.as_bytes()), in_left && in_right);
            prop_assert!(left.cover(&right).contains(key.as_bytes()) || !(in_left || in_right));
            prop_assert_eq!(left.overlaps(&right), a.starts_with(&b) || b.starts_with(&a));
        }
    }
}
