//! Checks Signature Version 4.
//!
//! AWS's library signs Dandori's own requests, and this is tested against it. To check with it too
//! would add a fifth to the processor time of a short workflow.

use std::time::{Duration, SystemTime};

use chrono::NaiveDateTime;
use hmac::{Hmac, KeyInit, Mac};
use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Key;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/');
/// How far a signature's time may be from ours, which bounds its replay.
const MAX_SKEW: Duration = Duration::from_secs(5 * 60);

/// The parts of an `Authorization: AWS4-HMAC-SHA256 …` header.
pub(super) struct Authorization<'a> {
    pub key_id: &'a str,
    /// The day, the region, the service and `aws4_request`, with slashes between them.
    scope: &'a str,
    signed_headers: &'a str,
    signature: &'a str,
}

impl<'a> Authorization<'a> {
    pub fn parse(header: &'a str) -> Option<Self> {
        let fields = header.strip_prefix("AWS4-HMAC-SHA256 ")?;
        let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let (key_id, scope) = field("Credential=")?.split_once('/')?;
        let (signed_headers, signature) = (field("SignedHeaders=")?, field("Signature=")?);
        Some(Self { key_id, scope, signed_headers, signature })
    }

    /// Says why, if the request is not the one that `key` signed.
    pub fn verify(&self, key: &Key, head: &Parts, body: &[u8]) -> Result<(), &'static str> {
        let date = head.headers.get("x-amz-date").and_then(|date| date.to_str().ok());
        let date = date.unwrap_or_default();
        let time = NaiveDateTime::parse_from_str(date, "%Y%m%dT%H%M%SZ");
        let time = SystemTime::from(time.map_err(|_| "the request has no X-Amz-Date")?.and_utc());
        if time.elapsed().unwrap_or_else(|early| early.duration()) > MAX_SKEW {
            return Err("Signature expired: its time is over 5 minutes from the server's");
        }
        // A key that was derived for one day must not sign for another.
        let (day, rest) = self.scope.split_once('/').unwrap_or_default();
        if date.get(..8) != Some(day) {
            return Err("the credential's date is not that of X-Amz-Date");
        }
        // An unsigned target would let a captured request be replayed as another operation.
        let is_signed = |name| self.signed_headers.split(';').any(|it| it == name);
        let is_unsigned = |name| head.headers.contains_key(name) && !is_signed(name);
        if is_unsigned("host") || is_unsigned("x-amz-target") {
            return Err("Host and X-Amz-Target must be signed");
        }
        let secret = [b"AWS4", key.secret().as_bytes()].concat();
        let derive = |key: [u8; 32], part: &str| hmac(&key, &[part.as_bytes()]);
        let signing_key = rest.split('/').fold(hmac(&secret, &[day.as_bytes()]), derive);
        let request = hex_digest(&self.canonical_request(head, body));
        let text =
            [b"AWS4-HMAC-SHA256\n", date.as_bytes(), b"\n", self.scope.as_bytes(), b"\n", &request];
        let ours = in_hex(hmac(&signing_key, &text));
        match ours.ct_eq(self.signature.as_bytes()).into() {
            true => Ok(()),
            false => Err("the signature does not match: check the secret access key"),
        }
    }

    /// The request in the one spelling that its signer used too.
    fn canonical_request(&self, head: &Parts, body: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(512);
        let mut add = |parts: &[&[u8]]| parts.iter().for_each(|part| text.extend_from_slice(part));
        add(&[head.method.as_str().as_bytes(), b"\n"]);
        // The path is escaped already, and is escaped again.
        utf8_percent_encode(head.uri.path(), ESCAPED_IN_PATH).for_each(|it| add(&[it.as_bytes()]));
        add(&[b"\n", canonical_query(head.uri.query().unwrap_or_default()).as_bytes(), b"\n"]);
        for name in self.signed_headers.split(';') {
            add(&[name.as_bytes(), b":"]);
            for (place, value) in head.headers.get_all(name).iter().enumerate() {
                add(&[if place == 0 { b"" } else { b"," }]);
                let words = value.as_bytes().split(|byte| *byte == b' ');
                for (place, word) in words.filter(|word| !word.is_empty()).enumerate() {
                    add(&[if place == 0 { b"" } else { b" " }, word]);
                }
            }
            add(&[b"\n"]);
        }
        add(&[b"\n", self.signed_headers.as_bytes(), b"\n", &hex_digest(body)]);
        text
    }
}

fn canonical_query(query: &str) -> String {
    let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    let mut pairs = Vec::from_iter(pairs.map(|(name, value)| [escape(&name), escape(&value)]));
    pairs.sort();
    Vec::from_iter(pairs.iter().map(|pair| pair.join("="))).join("&")
}

fn hmac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    #[expect(clippy::expect_used, reason = "the error is for other kinds of MAC")]
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}

fn hex_digest(bytes: &[u8]) -> [u8; 64] {
    in_hex(Sha256::digest(bytes).into())
}

fn in_hex(digest: [u8; 32]) -> [u8; 64] {
    let mut digits = [0; 64];
    let _fits = hex::encode_to_slice(digest, &mut digits);
    digits
}

#[cfg(test)]
mod tests {
    use http::Request;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_awss_library_signs_passes_and_nothing_else(
            path in "(/[a:~*_-]([a.:+]|%2F|%C3%A9){0,4}){1,3}",
            query in "([abA-]{1,2}(=([a1:+*~]|%26|%C3%A9){0,3})?&){0,4}z=1",
            notes in prop::collection::vec("[a,;]( {0,2}[a=]){0,3}", 0..3),
            body: Vec<u8>,
        ) {
            let key = Key::new("0123456789abcdefghij").unwrap();
            let mut request = Request::post(format!("{path}?{query}")).header("host", "localhost:1");
            for note in &notes {
                request = request.header("x-note", note);
            }
            let mut head = request.body(()).unwrap().into_parts().0;
            let url = format!("http://localhost:1{}", head.uri);
            head.headers.extend(key.sign(&head.method, &url, &head.headers, &body).unwrap());
            let header = head.headers["authorization"].to_str().unwrap().to_owned();
            let signed = Authorization::parse(&header).unwrap();
            prop_assert_eq!(signed.verify(&key, &head, &body), Ok(()));

            let other = Key::new("0123456789abcdefghiJ").unwrap();
            prop_assert!(signed.verify(&other, &head, &body).is_err());
            head.uri = format!("{path}?{query}0").parse().unwrap();
            prop_assert!(signed.verify(&key, &head, &body).is_err());
        }
    }
}
