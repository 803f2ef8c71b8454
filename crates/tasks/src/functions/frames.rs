//! How messages travel to our own bootstraps and to workers.
//!
//! A frame is two lengths, each four bytes with the highest first, then a head of JSON and then a
//! body. The body is an event or a result, and is never escaped or parsed on its way.

use std::io::{self, ErrorKind};

use bytes::{Buf, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::MAX_RESULT_BYTES;

const LENGTHS_BYTES: usize = 8;
const READ_BYTES: usize = 8 << 10;

pub(super) fn encode(head: &impl Serialize, body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(256 + body.len());
    frame.resize(LENGTHS_BYTES, 0);
    // Heads hold only text and numbers, and memory takes every write.
    let _infallible = serde_json::to_writer(&mut frame, head);
    let lengths = [frame.len() - LENGTHS_BYTES, body.len()].map(|it| (it as u32).to_be_bytes());
    frame[..LENGTHS_BYTES].copy_from_slice(lengths.as_flattened());
    frame.extend_from_slice(body);
    frame
}

/// The bytes that have arrived and are not yet taken as frames.
#[derive(Default)]
pub(super) struct Received(BytesMut);

impl Received {
    /// Waits for more bytes. The end of the stream is an error.
    pub async fn read_from(&mut self, stream: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        self.0.reserve(READ_BYTES);
        match stream.read_buf(&mut self.0).await? {
            0 => Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
            _ => Ok(()),
        }
    }

    /// The next frame, if all of it is here. One that is too long is refused by its lengths alone,
    /// as [`ErrorKind::FileTooLarge`].
    pub fn take<Head: DeserializeOwned>(&mut self) -> io::Result<Option<(Head, Bytes)>> {
        let Some(mut lengths) = self.0.get(..LENGTHS_BYTES) else { return Ok(None) };
        let (head_bytes, body_bytes) = (lengths.get_u32() as usize, lengths.get_u32() as usize);
        if head_bytes.max(body_bytes) > MAX_RESULT_BYTES {
            return Err(io::Error::new(ErrorKind::FileTooLarge, "a message is too large"));
        }
        let body_start = LENGTHS_BYTES + head_bytes;
        if self.0.len() < body_start + body_bytes {
            return Ok(None);
        }
        let head = serde_json::from_slice(&self.0[LENGTHS_BYTES..body_start])
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        self.0.advance(body_start);
        let body = self.0.split_to(body_bytes).freeze();
        if body_bytes > READ_BYTES && self.0.is_empty() {
            // An idle connection should not keep the room of its largest message.
            self.0 = BytesMut::new();
        }
        Ok(Some((head, body)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn frames_arrive_whole_however_the_bytes_are_cut(
            sent in vec((any::<String>(), vec(any::<u8>(), 0..200)), 0..8),
            piece_bytes in 1..100_usize,
        ) {
            let bytes = Vec::from_iter(sent.iter().flat_map(|(head, body)| encode(head, body)));
            let (mut received, mut frames) = (Received::default(), Vec::new());
            for piece in bytes.chunks(piece_bytes) {
                received.0.extend_from_slice(piece);
                while let Some((head, body)) = received.take::<String>().unwrap() {
                    frames.push((head, body.to_vec()));
                }
            }
            prop_assert_eq!(frames, sent);
        }
    }

    #[test]
    fn a_frame_that_is_too_long_or_has_no_json_is_refused() {
        let refusal = |bytes: &[u8]| Received(bytes.into()).take::<String>().unwrap_err().kind();
        assert_eq!(refusal(&[0, 0, 0, 2, 1, 0, 0, 1]), ErrorKind::FileTooLarge);
        assert_eq!(refusal(&[0, 0, 0, 1, 0, 0, 0, 0, b'{']), ErrorKind::InvalidData);
    }
}
