//! Guesses at what a mistyped name was meant to be.

/// Less alike than this, on a scale to 1, a name is no likely spelling of another.
const MIN_LIKENESS: f64 = 0.6;

/// The name that `written`, in any case, is most likely a misspelling of, or of whose end.
pub(super) fn closest<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let likeness = |tail: &str| {
        let tail = tail.to_lowercase();
        let spelling = strsim::normalized_damerau_levenshtein(&written, &tail);
        if tail.contains(&written) { spelling.max(MIN_LIKENESS) } else { spelling }
    };
    let scored = names.map(|name| (tails(name).map(likeness).fold(0.0, f64::max), name));
    let best = scored.min_by(|a, b| b.0.total_cmp(&a.0))?;
    (best.0 >= MIN_LIKENESS).then_some(best.1)
}

/// `a/b/c`, `b/c` and `c`.
pub(super) fn tails(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once(name).chain(name.match_indices('/').map(|(slash, _)| &name[slash + 1..]))
}
