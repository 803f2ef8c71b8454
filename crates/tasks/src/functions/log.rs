//! What a function prints, filed under the call that was running.

use std::io::{self, PipeWriter};

use dandori_engine::CallLog;
use tokio::net::unix::pipe::Receiver;

use crate::Mask;

/// Longer lines are cut. Splitting them could log a task token in two halves that escape masking.
const MAX_LINE_BYTES: usize = 256 * 1024;
/// As much as Lambda returns for `LogType: Tail`.
const TAIL_BYTES: usize = 4096;
const READ_BYTES: usize = 8192;
/// More than a pipe holds, so that a drain ends even if something keeps writing.
const MAX_DRAIN_READS: usize = 256;

/// The log of one call. Each line becomes a `tracing` event.
pub(super) struct Log<'a> {
    function: &'a str,
    request_id: &'a str,
    origin: Origin<'a>,
    mask: &'a Mask,
    unfinished: Vec<u8>,
    tail: String,
}

/// Who makes a call.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    /// The execution's ARN, or the activity's in a worker.
    pub caller: &'a str,
    /// Handlers often print their event, and a task token in it must not reach the log.
    pub token: Option<&'a str>,
    /// What the caller says of itself to the handler, as JSON in Base64.
    pub client_context: Option<&'a str>,
    /// Has the end of the log so far, so that it is there even if the call is dropped.
    pub kept_in: Option<&'a CallLog>,
}

impl Origin<'_> {
    pub(super) fn keep(&self, tail: &str) {
        if let Some(kept) = self.kept_in {
            kept.replace(tail);
        }
    }
}

impl<'a> Log<'a> {
    pub fn new(function: &'a str, request_id: &'a str, origin: Origin<'a>, mask: &'a Mask) -> Self {
        Self { function, request_id, origin, mask, unfinished: Vec::new(), tail: String::new() }
    }

    /// Files an unfinished last line, and returns the end of the log.
    pub fn close(mut self) -> String {
        self.flush();
        self.tail.clone()
    }

    /// Says something of Dandori's own about the call.
    pub fn warn(&self, message: &str) {
        tracing::warn!(function = self.function, caller = self.origin.caller, "{message}");
    }

    fn write(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = MAX_LINE_BYTES - self.unfinished.len();
            self.unfinished.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if self.unfinished.is_empty() {
            return;
        }
        let text = String::from_utf8_lossy(self.unfinished.trim_ascii_end());
        let mut line = self.mask.text(&text).replace(|c: char| c.is_control() && c != '\t', " ");
        if let Some(token) = self.origin.token {
            line = line.replace(token, "<task token>");
        }
        self.unfinished.clear();
        let (function, request_id, caller) = (self.function, self.request_id, self.origin.caller);
        tracing::info!(function, request_id, caller, "{line}");

        self.tail.push_str(&line);
        self.tail.push('\n');
        keep_tail(&mut self.tail);
        self.origin.keep(&self.tail);
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Cuts a log down to the part that is kept with an execution.
pub(super) fn keep_tail(log: &mut String) {
    let excess = log.len().saturating_sub(TAIL_BYTES);
    log.drain(..log.ceil_char_boundary(excess));
}

/// The pipe that a process prints to.
pub(super) struct Output(Receiver);

impl Output {
    pub fn open() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self(Receiver::from_owned_fd(reader.into())?), writer))
    }

    /// Copies what is printed into `log` until `work` is done.
    pub async fn record<T>(&self, log: &mut Log<'_>, work: impl Future<Output = T>) -> T {
        let result = tokio::select! {
            biased;
            result = work => result,
            never = self.follow(log) => match never {},
        };
        // The runtime may not have noticed the last writes yet, so ask the kernel.
        let mut buffer = [0; READ_BYTES];
        for _ in 0..MAX_DRAIN_READS {
            match rustix::io::read(&self.0, &mut buffer) {
                Ok(count @ 1..) => log.write(&buffer[..count]),
                _ => break,
            }
        }
        result
    }

    async fn follow(&self, log: &mut Log<'_>) -> std::convert::Infallible {
        while self.0.readable().await.is_ok() {
            let mut buffer = Vec::with_capacity(READ_BYTES);
            match self.0.try_read_buf(&mut buffer) {
                Ok(1..) => log.write(&buffer),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => break,
            }
            // A process that never stops printing must not hold off its own timeout.
            tokio::task::yield_now().await;
        }
        std::future::pending().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_is_bounded_and_holds_no_token_or_escape() {
        let (origin, mask) =
            (Origin { token: Some("s3cret"), ..Origin::default() }, Mask::default());
        let mut log = Log::new("f", "1", origin, &mask);
        log.write("é".repeat(200_000).as_bytes());
        log.write(b"\n\x1b[2Jtoken s3");
        log.write(b"cret");
        let tail = log.close();
        assert!(tail.len() <= TAIL_BYTES);
        assert!(tail.ends_with("é\n [2Jtoken <task token>\n"));
    }
}
