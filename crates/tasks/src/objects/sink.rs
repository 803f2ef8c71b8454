//! Carries items from a reader's thread to the engine.

use std::fmt::Display;
use std::io::Cursor;
use std::sync::Arc;

use dandori_asl::{Failure, Payload};
use dandori_engine::ItemStream;
use dandori_interpreter::Item;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::text::Text;
use crate::reader_failure;

const CHUNK_ITEMS: usize = 1000;
const CHUNK_BYTES: usize = 1 << 20;

/// Why a reader stops before the end of its source.
#[derive(Debug)]
pub enum Stop {
    /// `MaxItems` is reached, or nobody is listening any more.
    Enough,
    Failed(String),
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

enum Message {
    Pin(String),
    Chunk(Vec<Item>),
    /// Said outright, so that a thread which dies is never taken for a source that ended.
    End(Result<(), String>),
}

/// The reader's end. Call [`Sink::pin`] once, then [`Sink::push`] for each item from the first on.
pub struct Sink {
    sender: mpsc::Sender<Message>,
    source: Arc<str>,
    chunk: Vec<Item>,
    chunk_bytes: usize,
    seen: u64,
    /// Items that an earlier reader delivered.
    taken: u64,
    max_items: Option<u64>,
}

/// The engine's end.
pub struct Receiver(mpsc::Receiver<Message>);

impl Sink {
    pub fn new(max_items: Option<u64>, taken: u64) -> (Self, Receiver) {
        let (sender, receiver) = mpsc::channel(1);
        let sink = Self {
            sender,
            source: "".into(),
            chunk: Vec::new(),
            chunk_bytes: 0,
            seen: 0,
            taken,
            max_items,
        };
        (sink, Receiver(receiver))
    }

    pub fn pin(&self, pin: String) -> Result<(), Stop> {
        self.send(Message::Pin(pin))
    }

    /// Names where the next items come from.
    pub fn enter(&mut self, source: &str) {
        self.source = source.into();
    }

    /// An error that names the current source.
    pub fn fail(&self, problem: impl Display) -> Stop {
        Stop::Failed(format!("{}: {problem}", self.source))
    }

    pub fn is_abandoned(&self) -> bool {
        self.sender.is_closed()
    }

    /// Passes over as many of the next `count` items as were already taken, and says how many.
    pub fn skip(&mut self, count: u64) -> u64 {
        let skipped = count.min(self.taken.saturating_sub(self.seen));
        self.seen += skipped;
        skipped
    }

    /// `json` is not called for an item that was already taken.
    pub fn push(&mut self, key: Option<String>, json: impl FnOnce() -> String) -> Result<(), Stop> {
        self.push_payload(key, || Payload::trusted(json()))
    }

    /// The same for a reader that makes the payload itself.
    pub fn push_payload(
        &mut self,
        key: Option<String>,
        payload: impl FnOnce() -> Payload,
    ) -> Result<(), Stop> {
        if self.skip(1) == 0 {
            let value = payload();
            self.seen += 1;
            self.chunk_bytes += value.size() + key.as_ref().map_or(0, String::len);
            self.chunk.push(Item { value, key, source: self.source.clone() });
            if self.chunk.len() >= CHUNK_ITEMS || self.chunk_bytes >= CHUNK_BYTES {
                self.flush()?;
            }
        }
        if self.max_items.is_some_and(|max| self.seen >= max) || self.is_abandoned() {
            return Err(Stop::Enough);
        }
        Ok(())
    }

    pub fn close(mut self, outcome: Result<(), Stop>) {
        let end = match outcome {
            Err(Stop::Failed(cause)) => Err(cause),
            _ if self.seen < self.taken => {
                Err(format!("{}: it has fewer items than when the Map Run started", self.source))
            }
            _ => Ok(()),
        };
        if end.is_err() || self.chunk.is_empty() || self.flush().is_ok() {
            let _ = self.send(Message::End(end));
        }
    }

    fn flush(&mut self) -> Result<(), Stop> {
        self.chunk_bytes = 0;
        let chunk = std::mem::take(&mut self.chunk);
        self.send(Message::Chunk(chunk))
    }

    fn send(&self, message: Message) -> Result<(), Stop> {
        self.sender.blocking_send(message).map_err(|_| Stop::Enough)
    }
}

impl Receiver {
    pub async fn open(mut self) -> Result<ItemStream, Failure> {
        let pin = match self.0.recv().await {
            Some(Message::Pin(pin)) => pin,
            other => return Err(broken(other)),
        };
        let chunks = futures::stream::try_unfold(self.0, |mut receiver| async move {
            match receiver.recv().await {
                Some(Message::Chunk(items)) => Ok(Some((items, receiver))),
                Some(Message::End(Ok(()))) => Ok(None),
                other => Err(broken(other)),
            }
        });
        Ok(ItemStream { pin, chunks: chunks.fuse().boxed() })
    }
}

fn broken(message: Option<Message>) -> Failure {
    match message {
        Some(Message::End(Err(cause))) => reader_failure(cause),
        _ => reader_failure("the reader stopped unexpectedly; the file may be corrupt"),
    }
}

/// Runs `read` on a thread of its own. Not on the runtime's pool of blocking threads: a thousand
/// slow runs would use that up.
pub async fn spawn(
    (mut sink, receiver): (Sink, Receiver),
    read: impl FnOnce(&mut Sink) -> Result<(), Stop> + Send + 'static,
) -> Result<ItemStream, Failure> {
    let thread = std::thread::Builder::new().name("item-reader".to_owned());
    let work = move || {
        let outcome = read(&mut sink);
        sink.close(outcome);
    };
    thread
        .spawn(work)
        .map_err(|error| reader_failure(format!("cannot start a reader: {error}")))?;
    receiver.open().await
}

/// Runs a parser on bytes that come from `source`, and blocks until it has given all its items.
pub fn gather(
    ends: (Sink, Receiver),
    source: String,
    bytes: Vec<u8>,
    parse: impl FnOnce(Text, &mut Sink) -> Result<(), Stop> + Send + 'static,
) -> Result<Vec<Item>, Failure> {
    let stream = spawn(ends, move |sink| {
        sink.enter(&source);
        sink.pin(String::new())?;
        parse(Text::new(Cursor::new(bytes))?, sink)
    });
    futures::executor::block_on(async { stream.await?.chunks.try_concat().await })
}

#[cfg(test)]
impl Sink {
    /// Runs a parser on bytes, and gives the items after the first `taken`, or the failure's cause.
    pub fn collect(
        bytes: impl Into<Vec<u8>>,
        taken: u64,
        parse: impl FnOnce(Text, &mut Self) -> Result<(), Stop> + Send + 'static,
    ) -> Result<Vec<serde_json::Value>, String> {
        let items = gather(Self::new(None, taken), "file".to_owned(), bytes.into(), parse);
        let items = items.map_err(|failure| failure.cause.unwrap())?;
        Ok(items.iter().map(|item| item.value.value().clone()).collect())
    }
}
