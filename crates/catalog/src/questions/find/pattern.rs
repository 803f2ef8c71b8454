//! A glob that is tried on millions of keys.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use globset::GlobMatcher;
use memchr::memmem::Finder;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Hir, HirKind};

use crate::questions::ErrorKind::Invalid;
use crate::questions::Result;
use crate::questions::view::glob;

/// With more endings than this to try, shorter ones are taken.
const MAX_ENDINGS: usize = 8;

/// Matching costs more than reading a key, so keys are first held against the glob's plain text.
#[derive(Clone)]
pub(super) struct Pattern {
    glob: GlobMatcher,
    /// Every match ends in one of these.
    endings: Vec<Vec<u8>>,
    /// And it contains this.
    core: Finder<'static>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let glob = glob(text, false)?;
        let expression = ParserBuilder::new().utf8(false).build().parse(glob.glob().regex());
        let expression = expression.map_err(|error| Invalid.because(error))?;
        let suffixes = Extractor::new()
            .kind(ExtractKind::Suffix)
            .limit_total(MAX_ENDINGS)
            .extract(&expression);
        let endings = match suffixes.literals() {
            Some(endings) => endings.iter().map(|ending| ending.as_bytes().to_vec()).collect(),
            None => vec![Vec::new()],
        };
        Ok(Self { glob, endings, core: Finder::new(longest_text(&expression)).into_owned() })
    }

    /// False if no end of `key` can match.
    #[inline]
    pub fn may_match(&self, key: &[u8]) -> bool {
        // Most keys differ within a byte or two, which is sooner seen than the C library is called.
        let ends_in = |ending: &Vec<u8>| {
            ending.iter().rev().zip(key.iter().rev()).all(|(wanted, byte)| wanted == byte)
        };
        self.endings.iter().any(ends_in) && self.core.find(key).is_some()
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        self.glob.is_match(OsStr::from_bytes(name))
    }
}

/// The longest run of plain text that is outside all alternatives.
fn longest_text(expression: &Hir) -> &[u8] {
    match expression.kind() {
        HirKind::Literal(text) => &text.0,
        HirKind::Concat(parts) => {
            parts.iter().map(longest_text).max_by_key(|text| text.len()).unwrap_or_default()
        }
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn plain_text_rules_keys_out() {
        for (glob, kept, dropped) in [
            ("*.none", "a/b.none", "a.none/b.jpg"),
            ("*.{png,gif}", "a/b.gif", "a/b.jpg"),
            ("*left*", "a/left.jpg", "a/right.jpg"),
            ("**/can/*[0-9].mf4", "can/1.mf4", "lidar/1.bin"),
        ] {
            let pattern = Pattern::new(glob).unwrap();
            assert!(pattern.may_match(kept.as_bytes()) && !pattern.may_match(dropped.as_bytes()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(300) })]

        #[test]
        fn no_match_is_ruled_out(
            glob in r"(a|b|é|/|\*|\*\*|\?|\[ab\]|\[!a\]|\{a,b\*\}|\{ab,é\}){0,4}",
            names in prop::collection::vec("[abé/\n]{0,4}", 100),
        ) {
            let pattern = Pattern::new(&glob).unwrap();
            for name in names.iter().filter(|name| pattern.matches(name.as_bytes())) {
                let key = format!("folder/{name}");
                prop_assert!(pattern.may_match(name.as_bytes()) && pattern.may_match(key.as_bytes()));
            }
        }
    }
}
