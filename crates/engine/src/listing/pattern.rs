//! What a search's text matches. It is taken as a person reads JSON, not as a program wrote it:
//! case, escapes, and the spaces around `:` and `,` make no difference.

use regex::bytes::{Regex, RegexBuilder};

use crate::Result;
use crate::error::invalid;

const MOST_CHARACTERS: usize = 256;

pub(super) fn compile(text: &str) -> Result<Regex> {
    let text = text.trim();
    if !(1..=MOST_CHARACTERS).contains(&text.chars().count()) {
        return Err(invalid(format!("a search is for 1 to {MOST_CHARACTERS} characters")));
    }
    let mut pattern = String::new();
    let mut rest = text;
    while let Some(at) = rest.find([':', ',']) {
        pattern.extend(rest[..at].trim_end().chars().map(spellings));
        pattern += &format!(r"(?-u:\s)*{}(?-u:\s)*", &rest[at..=at]);
        rest = rest[at + 1..].trim_start();
    }
    pattern.extend(rest.chars().map(spellings));
    let built = RegexBuilder::new(&pattern).case_insensitive(true).build();
    built.map_err(|error| invalid(format!("this text cannot be searched for: {error}")))
}

/// Every way to write a character in JSON, also in JSON that is itself inside a string, as a
/// function's cause is.
fn spellings(character: char) -> String {
    let plain = regex::escape(character.encode_utf8(&mut [0; 4]));
    if character.is_ascii_alphanumeric() || character == ' ' {
        return plain;
    }
    let mut ways = vec![plain];
    match character {
        '"' | '/' | '\\' => ways.push(format!(r"\\+{}", ways[0])),
        '\n' => ways.push(r"\\+n".to_owned()),
        '\t' => ways.push(r"\\+t".to_owned()),
        _ => {}
    }
    let cases = character.to_lowercase().chain(character.to_uppercase()).chain([character]);
    for case in cases {
        let mut units = [0; 2];
        let units = case.encode_utf16(&mut units).iter();
        let escaped = String::from_iter(units.map(|unit| format!(r"\\+u{unit:04x}")));
        if !ways.contains(&escaped) {
            ways.push(escaped);
        }
    }
    format!("(?:{})", ways.join("|"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::compile;

    fn finds(text: &str, within: &str) -> bool {
        compile(text).unwrap().is_match(within.as_bytes())
    }

    #[test]
    fn spelling_makes_no_difference() {
        for (text, within) in [
            ("josé", r#"{"name": "JOS\u00c9"}"#),
            ("🙂", r#""\ud83d\ude42""#),
            (r#""id": 4711"#, r#"{"id":4711}"#),
            (r#""id":4711"#, "{\"id\" :\n 4711}"),
            (r#""id": 4711"#, r#"{"body": "{\"id\":4711}"}"#),
            ("s3://a/b", r#""s3:\/\/a\/b""#),
            (r"C:\in", r#""C:\\in""#),
            (" a&b ", r#""a\u0026b""#),
        ] {
            assert!(finds(text, within), "{text} in {within}");
        }
    }

    #[test]
    fn nothing_is_a_wildcard() {
        for (text, within) in [("a.c", "abc"), ("a*", "aaa"), ("[ab]", "a"), ("a b", "ab")] {
            assert!(!finds(text, within), "{text} in {within}");
        }
        assert!(compile(" ").is_err() && compile(&"x".repeat(257)).is_err());
        assert!(compile(&"é🙂,".repeat(85)).is_ok());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_text_is_found_in_its_own_json(text in r#"x[a-cÉé🙂"\\/:, .*(\[<]{0,12}"#) {
            let once = Value::from(text.as_str()).to_string();
            let twice = Value::from(once.as_str()).to_string();
            prop_assert!(finds(&text, &text) && finds(&text, &once) && finds(&text, &twice));
        }
    }
}
