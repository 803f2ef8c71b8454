//! The JSON with which a function, here or on Lambda, says that it failed.

use std::sync::LazyLock;

use dandori_asl::Failure;
use regex::{Captures, Regex};
use serde_json::Value;

/// The failure that a function's error document stands for.
pub(crate) fn reported(document: &[u8]) -> Failure {
    let error = error_type(document).unwrap_or_else(|| "Lambda.Unknown".to_owned());
    crate::bounded_failure(&error, well_formed(document).trim_end())
}

/// The `errorType` of an error document, if it is one.
pub(crate) fn error_type(document: &[u8]) -> Option<String> {
    let document: Value = serde_json::from_str(&well_formed(document)).ok()?;
    Some(document.get("errorType")?.as_str()?.to_owned())
}

/// Python and JavaScript strings can hold half a surrogate pair, as a file's name or a cut emoji
/// does, and no JSON with one can be parsed here. It becomes U+FFFD, like bytes that are not UTF-8.
fn well_formed(document: &[u8]) -> String {
    static ESCAPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").ok());
    let text = String::from_utf8_lossy(document);
    let mend = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned();
    ESCAPE.as_ref().map_or_else(|| text.to_string(), |it| it.replace_all(&text, mend).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_surrogate_pair_is_replaced() {
        let document = r#"{"errorType": "E", "m": "\udcff \\udcff \ud83d\ud83d\uDE00 \\\ud83d"}"#;
        let Failure { error, cause } = reported(document.as_bytes());
        assert_eq!(error.unwrap(), "E");
        let cause: Value = serde_json::from_str(&cause.unwrap()).unwrap();
        assert_eq!(cause["m"], "\u{fffd} \\udcff \u{fffd}😀 \\\u{fffd}");
    }
}
