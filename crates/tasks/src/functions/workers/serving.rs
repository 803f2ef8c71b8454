//! The worker's end: runs the calls that the server sends.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dandori_asl::Failure;
use dandori_engine::CallLog;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::line::{Line, Outbox};
use super::{CallId, ToServer, ToWorker};
use crate::functions::{Function, Invoked, Origin};

/// How often a call's log is sent while it runs, so that the server has it if the call is lost.
const LOG_INTERVAL: Duration = Duration::from_millis(500);

/// Runs the calls that come over `stream`. Once `stopping` fires it finishes those in hand and
/// returns. If the connection fails first, they are killed, since the server has given them up.
pub async fn serve_calls(
    function: &Arc<Function>,
    stream: impl AsyncRead + AsyncWrite,
    stopping: &CancellationToken,
) -> io::Result<()> {
    let (line, outbox) = Line::new();
    let mut calls: HashMap<CallId, AbortOnDropHandle<()>> = HashMap::new();
    let receive = |message: ToWorker, body: Bytes| {
        match message {
            ToWorker::Call { id, caller, token, client_context } => {
                let (function, outbox) = (function.clone(), outbox.clone());
                let call = tokio::spawn(async move {
                    let (token, client_context) = (token.as_deref(), client_context.as_deref());
                    let origin = Origin { caller: &caller, token, client_context, kept_in: None };
                    let event = String::from_utf8_lossy(&body).into_owned();
                    run(&function, event, origin, id, &outbox).await;
                });
                calls.retain(|_, call| !call.is_finished());
                calls.insert(id, AbortOnDropHandle::new(call));
            }
            ToWorker::Cancel(id) => drop(calls.remove(&id)),
            ToWorker::Dismissed => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    };
    let give_notice = async {
        stopping.cancelled().await;
        outbox.send(&ToServer::Leaving, &[]);
        pending::<io::Result<()>>().await
    };
    tokio::select! {
        ended = line.run(stream, receive) => ended,
        never = give_notice => never,
    }
}

async fn run(function: &Arc<Function>, event: String, origin: Origin<'_>, id: CallId, to: &Outbox) {
    let (log, slot) = (CallLog::default(), function.reserve().await);
    tokio::select! {
        biased;
        outcome = slot.invoke(event, Origin { kept_in: Some(&log), ..origin }) => answer(to, id, outcome),
        never = forward_log(to, id, &log) => match never {},
    }
}

async fn forward_log(outbox: &Outbox, id: CallId, log: &CallLog) -> Infallible {
    let mut sent = String::new();
    loop {
        tokio::time::sleep(LOG_INTERVAL).await;
        let text = log.text();
        if text != sent {
            outbox.send(&ToServer::Printed { id, log: text.clone() }, &[]);
            sent = text;
        }
    }
}

fn answer(outbox: &Outbox, id: CallId, outcome: Result<Invoked, Failure>) {
    let Invoked { request_id, result, log } = outcome.unwrap_or_else(|failure| Invoked {
        request_id: String::new(),
        result: Err(failure),
        log: String::new(),
    });
    let (error, body) = match &result {
        Ok(payload) => (None, payload.text()),
        Err(Failure { error, cause }) => {
            (Some(error.clone().unwrap_or_default()), cause.as_deref().unwrap_or_default())
        }
    };
    outbox.send(&ToServer::Answer { id, request_id, error, log }, body.as_bytes());
}
