//! Keeps configured secrets out of what a function or a web service says back.

use std::borrow::Cow;
use std::collections::BTreeMap;

use dandori_asl::{Failure, Payload};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::{Position, Url};

use crate::Secret;

const SHOWN: &str = "<secret>";
/// A shorter value would be found where it is not meant.
const SHORTEST: usize = 6;
/// The same for a piece of one, such as a line of a key or a segment of a URL.
const SHORTEST_PIECE: usize = 16;
/// What most libraries escape in a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Words of a name that show its value to be a credential, as in `API_KEY` or `x-auth`.
const WORDS: [&str; 6] = ["auth", "authorization", "dsn", "pass", "signature", "slack"];
const ENDINGS: [&str; 8] =
    ["key", "token", "secret", "password", "passwd", "credential", "credentials", "hook"];

/// The secrets of one function or connection.
///
/// A credential is hidden everywhere. Other values from the server's environment, such as a
/// bucket's name, are hidden in logs and errors but not in results, which later states depend on.
#[derive(Clone, Default)]
pub struct Mask {
    /// Each is sorted longest first, so that no secret is left half shown.
    in_results: Vec<String>,
    in_messages: Vec<String>,
}

impl Mask {
    /// For a function's variables, many of which are plain settings. One that is written in place,
    /// such as `SORT_KEY = "created_at"`, is never taken out of a result.
    pub fn of_variables(variables: &BTreeMap<String, Secret>) -> Self {
        let mut mask = Self::default();
        for (name, setting) in variables {
            let value = setting.reveal().unwrap_or_default();
            let is_telling = |name: &str| is_credential(name, &value);
            match setting {
                Secret::Text(_) if is_telling(name) => mask.add_private(&value),
                Secret::Text(_) | Secret::Variable { secret: Some(false), .. } => {}
                Secret::Variable { env, secret: None } if !is_telling(name) && !is_telling(env) => {
                    mask.add_private(&value);
                }
                Secret::Variable { .. } => mask.add_credential(&value),
            }
        }
        mask
    }

    /// Adds a header or a field that a connection sends with every request. One that is written in
    /// place may be as plain as `Accept = "application/json"`.
    pub(crate) fn add_addition(&mut self, name: &str, setting: &Secret) {
        let value = setting.reveal().unwrap_or_default();
        let is_secret = match setting {
            Secret::Text(_) => is_credential(name, &value),
            Secret::Variable { secret, .. } => secret.unwrap_or(true),
        };
        if is_secret {
            self.add_credential(&value);
        }
    }

    /// Adds a value that is to be hidden everywhere.
    pub fn add_credential(&mut self, value: &str) {
        add(&mut self.in_results, value);
        self.add_private(value);
    }

    fn add_private(&mut self, value: &str) {
        add(&mut self.in_messages, value);
    }

    /// A line of a log, or another message.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(&self.in_messages, text)
    }

    pub fn failure(&self, Failure { error, cause }: Failure) -> Failure {
        let hidden = |text: String| self.text(&text).into_owned();
        Failure { error: error.map(hidden), cause: cause.map(hidden) }
    }

    /// A result that holds no credential is returned as it is, to the byte.
    pub fn result(&self, result: Payload) -> Payload {
        if self.in_results.is_empty() {
            return result;
        }
        let mut value = result.value().clone();
        if self.hide_in(&mut value) { value.into() } else { result }
    }

    /// Hides credentials in JSON, which stays JSON. Returns whether there were any.
    pub(crate) fn hide_in(&self, value: &mut Value) -> bool {
        let hidden = |text: &str| match hide(&self.in_results, text) {
            Cow::Owned(hidden) => Some(hidden),
            Cow::Borrowed(_) => None,
        };
        let mut has_changed = false;
        let replacement = match value {
            Value::Null | Value::Bool(_) => None,
            Value::String(text) => hidden(text).map(Value::from),
            Value::Number(number) => {
                self.in_results.contains(&number.to_string()).then(|| SHOWN.into())
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| has_changed |= self.hide_in(item));
                None
            }
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| has_changed |= self.hide_in(field));
                fields.keys().any(|name| hidden(name).is_some()).then(|| {
                    let fields = std::mem::take(fields).into_iter();
                    fields.map(|(name, field)| (hidden(&name).unwrap_or(name), field)).collect()
                })
            }
        };
        let Some(replacement) = replacement else { return has_changed };
        *value = replacement;
        true
    }
}

fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_telling =
        |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    name.split(|c: char| !c.is_ascii_alphabetic()).any(is_telling)
        || Url::parse(value).is_ok_and(|url| url.password().is_some())
}

/// Adds a value in each of the forms in which programs tend to repeat one.
fn add(patterns: &mut Vec<String>, value: &str) {
    let mut wholes = vec![value.trim().to_owned()];
    // A log is hidden line by line, and `Bearer TOKEN` is quoted without its first word.
    let mut pieces = Vec::from_iter(value.split_whitespace().map(str::to_owned));
    if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
        wholes.extend(url.password().map(str::to_owned));
        pieces.push(url[Position::BeforePath..].to_owned());
        pieces.extend(url.path().split('/').map(str::to_owned));
        pieces.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    }
    wholes.retain(|whole| whole.len() >= SHORTEST);
    pieces.retain(|piece| piece.len() >= SHORTEST_PIECE);
    for text in wholes.into_iter().chain(pieces) {
        let in_json = escape(&text);
        patterns.extend([escape(&in_json), as_ascii(&in_json), in_json]);
        patterns.push(text.replace('/', r"\/"));
        patterns.push(utf8_percent_encode(&text, RESERVED).to_string());
        patterns.push(text);
    }
    patterns.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    patterns.dedup();
}

/// As between the quotes of a JSON string.
fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As Python writes JSON.
fn as_ascii(text: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit).ok().filter(u8::is_ascii) {
        Some(byte) => char::from(byte).to_string(),
        None => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(spell).collect()
}

fn hide<'a>(patterns: &[String], text: &'a str) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for pattern in patterns {
        if text.contains(pattern) {
            text = text.replace(pattern, SHOWN).into();
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn hiding(credential: &str) -> Mask {
        let mut mask = Mask::default();
        mask.add_credential(credential);
        mask
    }

    #[test]
    fn a_url_is_hidden_whole_and_by_its_telling_parts() {
        let mask = hiding("https://chat.test/services/T0/0123456789abcdefgh");
        for (text, shown) in [
            ("to https://chat.test/services/T0/0123456789abcdefgh.", "to <secret>."),
            ("Cannot POST /services/T0/0123456789abcdefgh", "Cannot POST <secret>"),
            (r"\/services\/T0\/0123456789abcdefgh", "<secret>"),
            ("no hook 0123456789abcdefgh", "no hook <secret>"),
            ("the services of chat.test", "the services of chat.test"),
        ] {
            assert_eq!(mask.text(text), shown);
        }
    }

    #[test]
    fn a_secret_is_found_in_json_that_is_all_ascii() {
        assert_eq!(hiding("clé-😀").text(r#"["cl\u00e9-\ud83d\ude00"]"#), r#"["<secret>"]"#);
    }

    #[test]
    fn a_result_stays_json_and_one_without_a_secret_is_untouched() {
        let mask = hiding("12345678");
        let result = json!({"pin": 12345678, "n": 9123456789_u64, "12345678": ["a 12345678"]});
        let hidden = json!({"pin": "<secret>", "n": 9123456789_u64, "<secret>": ["a <secret>"]});
        assert_eq!(mask.result(result.into()).value(), &hidden);
        assert_eq!(mask.result(Payload::trusted("[ 1.0 ]")).text(), "[ 1.0 ]");
    }

    #[test]
    fn plain_settings_stay_in_results() {
        let variables = json!({"MODE": "production", "SORT_KEY": "created_at"});
        let mask = Mask::of_variables(&serde_json::from_value(variables).unwrap());
        let result = json!(["production", "created_at"]);
        assert_eq!(mask.result(result.clone().into()).value(), &result);
        assert_eq!(mask.text("production created_at"), "production <secret>");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_credential_is_hidden_as_it_is_and_inside_json(
            secret in r#"[A-Z0-9é"\\/+=&]{6,40}"#,
            around in "[a-z ]{0,9}",
        ) {
            let (mask, said) = (hiding(&secret), format!("{around}{secret}{around}"));
            let shown = format!("{around}<secret>{around}");
            prop_assert_eq!(mask.text(&said), &*shown);
            let result = mask.result(json!([said]).into());
            prop_assert_eq!(result.value(), &json!([shown]));
            let failure = mask.failure(Failure::new("E", json!({"message": said}).to_string()));
            prop_assert_eq!(failure.cause, Some(json!({"message": shown}).to_string()));
        }
    }
}
