//! Speaks to a process under one of our own bootstraps: one frame out and one back for each call.

use std::borrow::Cow;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::process::Command;

use super::failure::Fault;
use super::frames::{self, Received};
use super::invocation::{Invocation, trace_id};

/// The head of a call. Its body is the event.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Call<'a> {
    request_id: &'a str,
    deadline_ms: u64,
    arn: &'a str,
    trace_id: &'a str,
    /// A JSON object, as text.
    client_context: Option<Cow<'a, str>>,
}

/// The head of what a process says.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Said {
    /// The handler is loaded.
    Ready,
    Result,
    /// The body is an error document, of the call or of loading the handler.
    Error,
    /// It is ending between two calls, so a call on its way to it was not begun.
    Ending,
}

pub(super) struct Bootstrap {
    socket: UnixStream,
    received: Received,
    is_loaded: bool,
    trace_id: String,
}

impl Bootstrap {
    /// Gives `command` a socket as its standard input. With no port, nobody else can reach it.
    pub fn attach(command: &mut Command) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        command.stdin(OwnedFd::from(theirs));
        let socket = UnixStream::from_std(ours)?;
        Ok(Self { socket, received: Received::default(), is_loaded: false, trace_id: trace_id() })
    }

    pub async fn hand_over(&mut self, invocation: &Invocation) -> Result<(), Fault> {
        while !self.is_loaded {
            match self.listen().await? {
                (Said::Error, document) => return Err(Fault::Reported(document)),
                (said, _) => self.is_loaded = matches!(said, Said::Ready),
            }
        }
        let client_context = invocation.client_context.as_ref();
        let call = Call {
            request_id: &invocation.request_id,
            deadline_ms: invocation.deadline_ms(),
            arn: &invocation.arn,
            trace_id: &self.trace_id,
            client_context: client_context.map(|it| String::from_utf8_lossy(it.as_bytes())),
        };
        match self.socket.write_all(&frames::encode(&call, &invocation.event)).await {
            Ok(()) => Ok(()),
            Err(_) => until_exit().await,
        }
    }

    pub async fn answer(&mut self) -> Result<Bytes, Fault> {
        match self.listen().await? {
            (Said::Result, result) => Ok(result),
            (Said::Error, document) => Err(Fault::Reported(document)),
            (Said::Ending, _) => Err(Fault::NotBegun),
            (Said::Ready, _) => Err(Fault::Exited(Err(ErrorKind::InvalidData.into()))),
        }
    }

    async fn listen(&mut self) -> Result<(Said, Bytes), Fault> {
        loop {
            match self.received.take() {
                Ok(Some(frame)) => return Ok(frame),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    return Err(Fault::TooLarge);
                }
                Err(error) => return Err(Fault::Exited(Err(error))),
            }
            if self.received.read_from(&mut self.socket).await.is_err() {
                return until_exit().await;
            }
        }
    }
}

/// A broken socket is left to show as the process's exit, whose status says more.
async fn until_exit<T>() -> T {
    pending().await
}
