//! Reads requests' bodies and writes answers' within the memory that they share.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures::future::AbortHandle;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use crate::Settings;
use crate::buffers::{Buffers, Lease, STEP_BYTES};
use crate::error::Error;

/// A request up to this size takes about as much memory as its connection, and is not counted.
const SMALL_REQUEST_BYTES: usize = 16 << 10;
/// An answer up to this size goes straight into the socket's buffer, and is not counted.
const SMALL_ANSWER_BYTES: usize = 64 << 10;
const ROOM_POLL: Duration = Duration::from_millis(50);

/// Requests and answers have separate room, since a request is held until it has been answered.
pub(crate) struct Bodies {
    requests: Arc<Buffers>,
    answers: Arc<Buffers>,
    request_limit: usize,
    patience: Duration,
}

/// A request's body. It counts against the limit until it is dropped.
pub(crate) struct Received {
    pub bytes: Bytes,
    _lease: Option<Lease>,
}

impl Bodies {
    /// One request may have `request_limit` bytes.
    pub fn new(settings: &Settings, request_limit: usize) -> Self {
        let half = settings.body_memory() / 2;
        let patience = settings.client_timeout();
        Self { requests: Buffers::new(half), answers: Buffers::new(half), request_limit, patience }
    }

    /// The whole of a request's body.
    pub async fn receive(
        &self,
        body: &mut Incoming,
        connection: &AbortHandle,
    ) -> Result<Received, Error> {
        timeout(self.patience, self.gather(body, connection)).await.unwrap_or_else(|_| {
            let message = format!("the request's body took over {:?} to arrive", self.patience);
            Err(Error::new(StatusCode::REQUEST_TIMEOUT, "RequestTimeoutException", message))
        })
    }

    async fn gather(
        &self,
        body: &mut Incoming,
        connection: &AbortHandle,
    ) -> Result<Received, Error> {
        let limit = self.request_limit;
        let declared = body.size_hint().exact().map(|length| limit.min(length as usize));
        let (mut bytes, mut lease) = (Vec::new(), None);
        loop {
            if lease.is_none() && declared.unwrap_or(bytes.len()) > SMALL_REQUEST_BYTES {
                lease = Some(self.wait_for_room(declared.unwrap_or(limit), connection).await?);
                bytes.reserve_exact(declared.unwrap_or(0));
            }
            let Some(frame) = body.frame().await else { break };
            let Ok(data) = frame.map_err(Error::invalid)?.into_data() else { continue };
            if bytes.len() + data.len() > limit {
                let message = format!("the request's body is over the limit of {limit} bytes");
                let code = "RequestEntityTooLargeException";
                return Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, code, message));
            }
            let steps = bytes.len() / STEP_BYTES;
            bytes.extend_from_slice(&data);
            if bytes.len() / STEP_BYTES > steps {
                lease.iter().for_each(Lease::note_step);
            }
        }
        lease.iter().for_each(Lease::note_arrival);
        Ok(Received { bytes: bytes.into(), _lease: lease })
    }

    /// Meanwhile the body waits in the client and the kernel. Half the patience is left to read it.
    async fn wait_for_room(&self, bytes: usize, connection: &AbortHandle) -> Result<Lease, Error> {
        let room = async {
            loop {
                if let Some(lease) = self.requests.try_lease(bytes, connection) {
                    return lease;
                }
                sleep(ROOM_POLL).await;
            }
        };
        timeout(self.patience / 2, room).await.map_err(|_| no_room("requests"))
    }

    /// Counts an answer until it has been sent. Only one that `can_be_asked_again` is ever refused.
    pub fn send(
        &self,
        response: Response,
        can_be_asked_again: bool,
        connection: &AbortHandle,
    ) -> Result<Response, Error> {
        let lease = match response.body().size_hint().exact().map(|length| length as usize) {
            Some(..=SMALL_ANSWER_BYTES) => return Ok(response),
            Some(length) if can_be_asked_again => {
                Some(self.answers.try_lease(length, connection).ok_or_else(|| no_room("answers"))?)
            }
            _ => None,
        };
        let (buffers, connection) = (self.answers.clone(), connection.clone());
        Ok(response.map(|source| {
            Body::new(Sending { source, first_lease: lease, part: None, buffers, connection })
        }))
    }
}

fn no_room(bodies: &str) -> Error {
    let message = format!(
        "other large {bodies} fill the server's memory for them: try again, \
         or raise body_memory_mib under [server]"
    );
    Error::new(StatusCode::TOO_MANY_REQUESTS, "ThrottlingException", message)
}

/// Hands out each part of an answer in steps, and so sees whether the client keeps up.
struct Sending {
    source: Body,
    /// Taken beforehand, for an answer that is all one part.
    first_lease: Option<Lease>,
    /// What is left of the current part.
    part: Option<(Bytes, Arc<Lease>)>,
    buffers: Arc<Buffers>,
    connection: AbortHandle,
}

/// A slice keeps all of its part in memory, so the lease must last as long as any slice does.
struct Leased {
    bytes: Bytes,
    _lease: Arc<Lease>,
}

impl AsRef<[u8]> for Leased {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl hyper::body::Body for Sending {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let (mut rest, lease) = match self.part.take() {
            Some(part) => part,
            None => {
                let frame = ready!(Pin::new(&mut self.source).poll_frame(context)?);
                let bytes = match frame.map(Frame::into_data) {
                    Some(Ok(bytes)) => bytes,
                    Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
                    None => return Poll::Ready(None),
                };
                let lease = self.first_lease.take();
                let lease =
                    lease.unwrap_or_else(|| self.buffers.lease(bytes.len(), &self.connection));
                let lease = Arc::new(lease);
                (Bytes::from_owner(Leased { bytes, _lease: lease.clone() }), lease)
            }
        };
        lease.note_step();
        let step = rest.split_to(rest.len().min(STEP_BYTES));
        self.part = (!rest.is_empty()).then_some((rest, lease));
        Poll::Ready(Some(Ok(Frame::data(step))))
    }

    /// Hyper asks before the first part, for the `Content-Length`.
    fn size_hint(&self) -> SizeHint {
        if self.part.is_some() { SizeHint::default() } else { self.source.size_hint() }
    }
}

/// Reads a request's JSON. Only a failure pays for tracking the path to its field.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(body).map_err(|plain| {
        let mut json = serde_json::Deserializer::from_slice(body);
        let placed = serde_path_to_error::deserialize::<_, T>(&mut json).err();
        placed.map_or_else(|| plain.to_string(), |placed| placed.to_string())
    })
}
