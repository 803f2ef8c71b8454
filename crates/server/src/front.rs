//! What happens to every request. Step Functions calls take the short way: no router, no layers.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use tokio::time::timeout;
use tower::ServiceExt;

use crate::auth::{Guard, Role};
use crate::rest::Error;
use crate::{App, console, protocol, rest, telemetry};

const TARGET: HeaderName = HeaderName::from_static("x-amz-target");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-amzn-requestid");
const AWS_JSON: HeaderValue = HeaderValue::from_static("application/x-amz-json-1.0");
/// What metrics call a request that is none of Step Functions' operations.
const UNKNOWN_OPERATION: &str = "unknown";
const OTHER_ROUTE: &str = "http";
/// Room for a payload once it is escaped as a string. With AWS's payloads this makes AWS's 1 MiB.
const BODY_PER_PAYLOAD: usize = 4;
/// Clients read nothing until they have sent everything, so this much of a refused body is let in.
const MAX_DISCARDED_BYTES: usize = 16 << 20;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Front {
    app: App,
    guard: Guard,
    router: Router,
    patience: Duration,
    requests: telemetry::Requests,
}

impl Front {
    pub fn new(app: App, guard: Guard, patience: Duration) -> Self {
        let router = crate::routes().layer(DefaultBodyLimit::disable()).with_state(app.clone());
        let operations = protocol::OPERATIONS.into_iter().chain([UNKNOWN_OPERATION, OTHER_ROUTE]);
        Self { app, guard, router, patience, requests: telemetry::Requests::new(operations) }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response {
        let began = Instant::now();
        let (head, mut body) = request.into_parts();
        let (name, response) = if head.method == Method::POST && head.uri.path() == "/" {
            let target = head.headers.get(TARGET).and_then(|target| target.to_str().ok());
            let operation = protocol::operation(target.unwrap_or_default());
            let name = *operation.as_ref().unwrap_or(&UNKNOWN_OPERATION);
            (name, aws_response(self.call(operation, &head, &mut body).await))
        } else {
            (OTHER_ROUTE, Box::pin(self.route(head, &mut body)).await)
        };
        if !response.status().is_success() {
            let mut rest = Limited::new(body, MAX_DISCARDED_BYTES);
            let discard = async { while let Some(Ok(_)) = rest.frame().await {} };
            let _gave_up = timeout(DISCARD_TIMEOUT, discard).await;
        }
        self.requests.record(name, response.status(), began.elapsed());
        response
    }

    async fn call(
        &self,
        operation: dandori_engine::Result<&str>,
        head: &Parts,
        body: &mut Incoming,
    ) -> Result<Vec<u8>, Error> {
        self.guard.check_site(head)?;
        let (role, body) = self.admit(head, body).await?;
        let answer = async {
            let operation = operation?;
            role.permit(protocol::only_reads(operation))?;
            protocol::call(&self.app, operation, &body).await
        };
        answer.await.map_err(Error::from_aws)
    }

    async fn route(&self, mut head: Parts, body: &mut Incoming) -> Response {
        // Load balancers ask by address and hold no key.
        if head.uri.path() == "/healthz" {
            return match head.uri.query() {
                Some("ready") => telemetry::readiness(&self.app).into_response(),
                _ => "ok\n".into_response(),
            };
        }
        let admitted = async {
            self.guard.check_site(&head)?;
            if let Some(redirect) = self.guard.sign_in(&head) {
                return redirect.map(ControlFlow::Break);
            }
            let (role, body) = self.admit(&head, body).await?;
            role.permit(head.method.is_safe() || rest::post_only_reads(head.uri.path()))?;
            Ok(ControlFlow::Continue((role, body)))
        };
        let (role, body) = match admitted.await {
            Ok(ControlFlow::Continue(admitted)) => admitted,
            Ok(ControlFlow::Break(redirect)) => return redirect,
            Err(refusal) => return console::explain(&head, refusal),
        };
        head.extensions.insert(role);
        let Ok(mut response) =
            self.router.clone().oneshot(Request::from_parts(head, Body::from(body))).await;
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    /// Nothing is buffered for a caller who names no known key.
    async fn admit(&self, head: &Parts, body: &mut Incoming) -> Result<(Role, Bytes), Error> {
        let claim = self.guard.identify(head)?;
        let body = self.read(body).await?;
        Ok((claim.verify(head, &body)?, body))
    }

    async fn read(&self, body: &mut Incoming) -> Result<Bytes, Error> {
        let limit = self.app.payload_limit() * BODY_PER_PAYLOAD;
        match timeout(self.patience, Limited::new(body, limit).collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                let message = format!("the request's body is over the limit of {limit} bytes");
                Err(Error::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "RequestEntityTooLargeException",
                    message,
                ))
            }
            Ok(Err(error)) => Err(Error::invalid(error)),
            Err(_) => {
                let message = format!("the request's body took over {:?} to arrive", self.patience);
                Err(Error::new(StatusCode::REQUEST_TIMEOUT, "RequestTimeoutException", message))
            }
        }
    }
}

fn aws_response(answer: Result<Vec<u8>, Error>) -> Response {
    let (status, body) = match answer {
        Ok(body) => (StatusCode::OK, body),
        Err(Error { status, code, message }) => {
            // AWS has no 401, which its clients would not understand.
            let status =
                if status == StatusCode::UNAUTHORIZED { StatusCode::BAD_REQUEST } else { status };
            (status, serde_json::json!({"__type": code, "message": message}).to_string().into())
        }
    };
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, AWS_JSON);
    let id = uuid::Builder::from_random_bytes(rand::random::<u128>().to_le_bytes()).into_uuid();
    if let Ok(id) =
        HeaderValue::from_str(id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))
    {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
