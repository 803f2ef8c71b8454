//! The connection between a worker and the server, which is the same from both ends.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use crate::functions::frames::{self, Received};

/// An end that has had nothing to say for this long sends a frame whose head is null.
const PING_AFTER: Duration = Duration::from_secs(1);
/// A machine that has lost its power or its network closes nothing, and only falls silent.
const DEAD_AFTER: Duration = Duration::from_secs(8);
/// Frames that are waiting go out in one write, until it is this long.
const BATCH_BYTES: usize = 64 << 10;

/// Takes messages for the other end. The worker's slots bound how many can be waiting.
#[derive(Clone)]
pub(super) struct Outbox(UnboundedSender<Vec<u8>>);

pub(super) struct Line(UnboundedReceiver<Vec<u8>>);

impl Outbox {
    pub fn send(&self, head: &impl Serialize, body: &[u8]) {
        // Whoever runs the line deals with its end.
        let _ended = self.0.send(frames::encode(head, body));
    }
}

impl Line {
    pub fn new() -> (Self, Outbox) {
        let (outbox, outgoing) = unbounded_channel();
        (Self(outgoing), Outbox(outbox))
    }

    /// Carries messages both ways, until `receive` breaks off or the connection fails.
    pub async fn run<Head: DeserializeOwned>(
        self,
        stream: impl AsyncRead + AsyncWrite,
        receive: impl FnMut(Head, Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let (reader, writer) = tokio::io::split(stream);
        tokio::select! {
            ended = listen(reader, receive) => ended,
            ended = self.speak(writer) => ended,
        }
    }

    async fn speak(mut self, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
        loop {
            let mut batch = match timeout(PING_AFTER, self.0.recv()).await {
                Ok(Some(frame)) => frame,
                Ok(None) => return Ok(()),
                Err(_) => frames::encode(&(), &[]),
            };
            while batch.len() < BATCH_BYTES
                && let Ok(frame) = self.0.try_recv()
            {
                batch.extend(frame);
            }
            writer.write_all(&batch).await?;
            writer.flush().await?;
        }
    }
}

async fn listen<Head: DeserializeOwned>(
    mut reader: impl AsyncRead + Unpin,
    mut receive: impl FnMut(Head, Bytes) -> ControlFlow<()>,
) -> io::Result<()> {
    let silence = || format!("nothing was heard for {} seconds", DEAD_AFTER.as_secs());
    let mut received = Received::default();
    loop {
        let read = timeout(DEAD_AFTER, received.read_from(&mut reader)).await;
        read.map_err(|_| io::Error::new(ErrorKind::TimedOut, silence()))??;
        while let Some((head, body)) = received.take::<Option<Head>>()? {
            if head.is_some_and(|head| receive(head, body).is_break()) {
                return Ok(());
            }
        }
    }
}
