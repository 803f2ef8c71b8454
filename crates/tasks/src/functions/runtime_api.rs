//! The Lambda Runtime API, as served to one process of a `provided` runtime.

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::failure::Fault;
use super::invocation::{Invocation, trace_id};
use super::{MAX_RESULT_BYTES, peer};

/// Hands invocations to one process, and takes its answers.
pub(super) struct RuntimeApi {
    invocations: mpsc::Sender<Invocation>,
    reports: mpsc::Receiver<Report>,
    _server: AbortOnDropHandle<()>,
}

/// What the process has said.
enum Report {
    /// It has taken the invocation.
    Started,
    Finished {
        request_id: String,
        result: Result<Bytes, Fault>,
    },
    InitFailed(Fault),
}

/// The routes that the process calls.
struct Routes {
    invocations: Mutex<mpsc::Receiver<Invocation>>,
    reports: mpsc::Sender<Report>,
    trace_id: String,
}

type Answer = http::Result<Response<Full<Bytes>>>;

impl RuntimeApi {
    /// Opens a loopback port, and tells `command` of it.
    pub async fn attach(command: &mut Command) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        command.env("AWS_LAMBDA_RUNTIME_API", address.to_string()).stdin(Stdio::null());
        let (invocations, waiting) = mpsc::channel(1);
        let (report, reports) = mpsc::channel(2);
        let routes =
            Routes { invocations: Mutex::new(waiting), reports: report, trace_id: trace_id() };
        let server = tokio::spawn(Arc::new(routes).listen(listener, address));
        Ok(Self { invocations, reports, _server: AbortOnDropHandle::new(server) })
    }

    pub async fn hand_over(&mut self, invocation: &Invocation) -> Result<(), Fault> {
        // If the port is gone, the process ends or times out, and that tells of it.
        let _ = self.invocations.try_send(invocation.clone());
        while let Some(report) = self.reports.recv().await {
            match report {
                Report::Started => return Ok(()),
                Report::InitFailed(fault) => return Err(fault),
                Report::Finished { .. } => {}
            }
        }
        pending().await
    }

    pub async fn answer(&mut self, wanted: &str) -> Result<Bytes, Fault> {
        while let Some(report) = self.reports.recv().await {
            match report {
                Report::Finished { request_id, result } if request_id == wanted => return result,
                Report::InitFailed(fault) => return Err(fault),
                Report::Started | Report::Finished { .. } => {}
            }
        }
        pending().await
    }
}

impl Routes {
    /// Serves a loopback port, to this user's programs alone.
    async fn listen(self: Arc<Self>, listener: TcpListener, address: SocketAddr) {
        let mut connections = JoinSet::new();
        while let Ok((stream, client)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            let api = self.clone();
            connections.spawn(async move {
                let ours = tokio::task::spawn_blocking(move || peer::is_same_user(client, address));
                if ours.await.unwrap_or(false) && stream.set_nodelay(true).is_ok() {
                    api.serve(stream, address).await;
                }
            });
        }
    }

    /// Serves one connection, whose requests must be addressed to `host`.
    async fn serve(self: Arc<Self>, stream: TcpStream, host: SocketAddr) {
        let host = host.to_string();
        let service = service_fn(|request: Request<Incoming>| {
            let refused = is_from_web_page(&request, &host);
            let api = self.clone();
            async move {
                let answer =
                    if refused { status(StatusCode::FORBIDDEN) } else { api.route(request).await };
                Ok::<_, Infallible>(answer.unwrap_or_default())
            }
        });
        // A broken connection shows as the process's exit or its timeout.
        let _ = hyper::server::conn::http1::Builder::new()
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    async fn route(&self, request: Request<Incoming>) -> Answer {
        let (head, body) = request.into_parts();
        let route = head.uri.path().strip_prefix("/2018-06-01/runtime/").unwrap_or_default();
        let report = match (&head.method, route.split('/').collect::<Vec<_>>().as_slice()) {
            (&Method::GET, ["invocation", "next"]) => return self.next().await,
            (&Method::POST, ["invocation", id, "response"]) => {
                Report::Finished { request_id: (*id).to_owned(), result: read(body).await }
            }
            (&Method::POST, ["invocation", id, "error"]) => {
                Report::Finished { request_id: (*id).to_owned(), result: Err(fault(body).await) }
            }
            (&Method::POST, ["init", "error"]) => Report::InitFailed(fault(body).await),
            _ => return status(StatusCode::NOT_FOUND),
        };
        let accepted = self.reports.send(report).await.is_ok();
        status(if accepted { StatusCode::ACCEPTED } else { StatusCode::GONE })
    }

    async fn next(&self) -> Answer {
        let Some(invocation) = self.invocations.lock().await.recv().await else {
            return status(StatusCode::GONE);
        };
        let _ = self.reports.send(Report::Started).await;
        let deadline_ms = invocation.deadline_ms();
        let mut response = Response::builder();
        if let Some(context) = invocation.client_context {
            response = response.header("lambda-runtime-client-context", context);
        }
        response
            .header("lambda-runtime-aws-request-id", invocation.request_id)
            .header("lambda-runtime-deadline-ms", deadline_ms)
            .header("lambda-runtime-invoked-function-arn", &*invocation.arn)
            .header("lambda-runtime-trace-id", &self.trace_id)
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::new(invocation.event))
    }
}

/// A page in this user's browser passes the check of users, but gives itself away by its headers.
fn is_from_web_page(request: &Request<Incoming>, host: &str) -> bool {
    let headers = request.headers();
    headers.get(header::HOST).is_none_or(|named| named != host)
        || headers.contains_key(header::ORIGIN)
        || headers.contains_key("sec-fetch-site")
}

async fn read(body: Incoming) -> Result<Bytes, Fault> {
    match Limited::new(body, MAX_RESULT_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Fault::TooLarge),
        Err(error) => Err(Fault::Exited(Err(io::Error::other(error)))),
    }
}

async fn fault(body: Incoming) -> Fault {
    read(body).await.map_or_else(|fault| fault, Fault::Reported)
}

fn status(code: StatusCode) -> Answer {
    Response::builder().status(code).body(Full::default())
}
