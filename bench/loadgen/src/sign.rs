//! Signature Version 4, as AWS's clients sign a call. `bench/load.py` derives the day's key.

use std::array::from_fn;
use std::sync::LazyLock;

const SIGNED_HEADERS: &str = "content-type;host;x-amz-date;x-amz-target";

/// From the variable `SIGNING`: a time, a credential and the signing key in hexadecimal.
pub static SIGNER: LazyLock<Option<Signer>> = LazyLock::new(|| {
    let words = std::env::var("SIGNING").ok()?;
    let [time, credential, key] = Vec::from_iter(words.split(' '))[..] else { return None };
    let key = from_fn(|at| u8::from_str_radix(&key[2 * at..][..2], 16).unwrap_or_default());
    Some(Signer { time: time.to_owned(), credential: credential.to_owned(), key })
});

pub struct Signer {
    time: String,
    credential: String,
    key: [u8; 32],
}

impl Signer {
    /// The headers that sign a call, each ending in CRLF.
    pub fn headers(&self, host: &str, operation: &str, body: &str) -> String {
        let Self { time, credential, key } = self;
        let request = format!(
            "POST\n/\n\ncontent-type:application/x-amz-json-1.0\nhost:{host}\nx-amz-date:{time}\n\
             x-amz-target:AWSStepFunctions.{operation}\n\n{SIGNED_HEADERS}\n{}",
            hex(sha256(body.as_bytes()))
        );
        let scope = credential.split_once('/').unwrap_or_default().1;
        let text =
            format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(sha256(request.as_bytes())));
        format!(
            "X-Amz-Date: {time}\r\nAuthorization: AWS4-HMAC-SHA256 Credential={credential}, \
             SignedHeaders={SIGNED_HEADERS}, Signature={}\r\n",
            hex(hmac(key, text.as_bytes()))
        )
    }
}

fn hex(digest: [u8; 32]) -> String {
    let digits = digest.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

fn hmac(key: &[u8; 32], message: &[u8]) -> [u8; 32] {
    let padded = |pad: u8| from_fn::<u8, 64, _>(|at| key.get(at).unwrap_or(&0) ^ pad);
    let inner = sha256(&[&padded(0x36), message].concat());
    sha256(&[&padded(0x5c)[..], &inner].concat())
}

/// SHA-256 begins from the square roots of the first primes, and mixes in their cube roots.
static ROOTS: LazyLock<([u32; 8], [u32; 64])> = LazyLock::new(|| {
    let primes =
        Vec::from_iter((2..).filter(|n: &u32| (2..*n).all(|by| !n.is_multiple_of(by))).take(64));
    let fraction = |root: f64| (root.fract() * 2_f64.powi(32)) as u32;
    let prime = |at: usize| f64::from(primes[at]);
    (from_fn(|at| fraction(prime(at).sqrt())), from_fn(|at| fraction(prime(at).cbrt())))
});

fn sha256(message: &[u8]) -> [u8; 32] {
    let mut padded = [message, &[0x80]].concat();
    padded.resize((padded.len() + 8).next_multiple_of(64) - 8, 0);
    padded.extend((8 * message.len() as u64).to_be_bytes());
    let (mut state, constants) = *ROOTS;
    let sum = |terms: &[u32]| terms.iter().fold(0, |sum: u32, term| sum.wrapping_add(*term));
    let turned = |word: u32, by: [u32; 2]| word.rotate_right(by[0]) ^ word.rotate_right(by[1]);
    for block in padded.as_chunks::<64>().0 {
        let mut words = [0; 64];
        for at in 0..64 {
            words[at] = match block.as_chunks().0.get(at) {
                Some(bytes) => u32::from_be_bytes(*bytes),
                None => {
                    let (far, near) = (words[at - 15], words[at - 2]);
                    let mixed =
                        [turned(far, [7, 18]) ^ far >> 3, turned(near, [17, 19]) ^ near >> 10];
                    sum(&[words[at - 16], words[at - 7], mixed[0], mixed[1]])
                }
            };
        }
        let mut next = state;
        for (word, constant) in words.into_iter().zip(constants) {
            let [a, b, c, d, e, f, g, h] = next;
            let first =
                sum(&[h, turned(e, [6, 11]) ^ e.rotate_right(25), e & f ^ !e & g, constant, word]);
            let second = sum(&[turned(a, [2, 13]) ^ a.rotate_right(22), a & b ^ a & c ^ b & c]);
            next = [sum(&[first, second]), a, b, c, sum(&[d, first]), e, f, g];
        }
        state = from_fn(|at| state[at].wrapping_add(next[at]));
    }
    from_fn(|at| state[at / 4].to_be_bytes()[at % 4])
}
