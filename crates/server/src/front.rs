//! What happens to every request. Step Functions calls take the short way: no router, no layers.

use std::net::IpAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use dandori_asl::sdk;
use dandori_engine::access::Actor;
use futures::future::AbortHandle;
use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::time::timeout;
use tower::ServiceExt;

use crate::auth::{Guard, NO_KEY, OnlyRead, Principal, Rule, Visit};
use crate::bodies::{Bodies, Received};
use crate::error::{Error, no_rule};
use crate::functions::{self, FunctionPath};
use crate::{Access, App, Settings, console, protocol, telemetry, turns};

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

/// The connection that a request came over.
pub(crate) struct Connection {
    pub peer: IpAddr,
    /// Drops it, should it stall while it holds memory that others need.
    pub abort: AbortHandle,
}

pub(crate) struct Front {
    app: App,
    access: Access,
    /// Present if this is the endpoint for functions, which has no other routes.
    function_path: Option<FunctionPath>,
    router: Router,
    bodies: Bodies,
    requests: telemetry::Requests,
}

impl Front {
    pub fn new(
        app: App,
        access: Access,
        function_path: Option<FunctionPath>,
        settings: &Settings,
    ) -> Self {
        let router = crate::routes::routes().layer(DefaultBodyLimit::disable()).with_state(());
        let operations = protocol::OPERATIONS.into_iter().chain([UNKNOWN_OPERATION, OTHER_ROUTE]);
        let bodies = Bodies::new(settings, app.payload_limit() * BODY_PER_PAYLOAD);
        Self {
            app,
            access,
            function_path,
            router,
            bodies,
            requests: telemetry::Requests::new(operations),
        }
    }

    pub async fn answer(&self, request: Request<Incoming>, connection: &Connection) -> Response {
        let began = Instant::now();
        let (head, mut body) = request.into_parts();
        let is_call = head.method == Method::POST && head.uri.path() == "/";
        let (name, response) = if is_call || self.function_path.is_some() {
            let target = head.headers.get(TARGET).and_then(|target| target.to_str().ok());
            let operation = protocol::operation(target.unwrap_or_default());
            let name = *operation.as_ref().unwrap_or(&UNKNOWN_OPERATION);
            let response = aws_response(self.call(operation, &head, &mut body, connection).await);
            let sent = self.bodies.send(response, sdk::only_reads(name), &connection.abort);
            (name, sent.unwrap_or_else(|full| aws_response(Err(full))))
        } else {
            let is_safe = head.method.is_safe();
            let response = Box::pin(self.route(head, &mut body, connection)).await;
            let only_reads = is_safe || response.extensions().get::<OnlyRead>().is_some();
            let sent = self.bodies.send(response, only_reads, &connection.abort);
            (OTHER_ROUTE, sent.unwrap_or_else(IntoResponse::into_response))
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
        operation: dandori_engine::Result<&'static str>,
        head: &Parts,
        body: &mut Incoming,
        connection: &Connection,
    ) -> Result<Vec<u8>, Error> {
        let guard = &self.access.current().guard;
        let known = operation.as_ref().ok().copied();
        let (principal, body) = match self.admit_call(guard, known, head, body, connection).await {
            Ok(admitted) => admitted,
            Err(refusal) => {
                let action = known.unwrap_or(UNKNOWN_OPERATION);
                Box::pin(self.record_stranger(guard, action, head, connection, &refusal)).await;
                return Err(refusal);
            }
        };
        let operation = operation.map_err(Error::from_aws)?;
        let rule = Rule::of_operation(operation).ok_or_else(no_rule)?;
        let address = guard.address(connection.peer, head);
        let visit = Visit::new(self.app.clone(), principal, address, body.bytes.clone());
        let answer = async {
            let app = visit.enter(rule)?;
            let call = protocol::call(&app, operation, &body.bytes);
            Ok::<_, Error>(match operation {
                // A buffer that has grown by doubling holds up to twice what is counted; a copy does not.
                "GetExecutionHistory" => {
                    let copied = async { call.await.map(|json| json.as_slice().to_vec()) };
                    turns::with_history(Box::pin(copied)).await?
                }
                _ => call.await?,
            })
        };
        let answer = answer.await;
        if let Err(Error { status: StatusCode::FORBIDDEN, message, .. }) = &answer {
            Box::pin(visit.record_refusal(rule, &head.uri, message)).await;
        }
        answer.map_err(Error::with_aws_status)
    }

    async fn admit_call(
        &self,
        guard: &Guard,
        operation: Option<&str>,
        head: &Parts,
        body: &mut Incoming,
        connection: &Connection,
    ) -> Result<(Arc<Principal>, Received), Error> {
        guard.check_site(head)?;
        if let Some(path) = &self.function_path {
            path.check(head, operation.is_some())?;
            if operation.is_some_and(|operation| path.permits(operation)) {
                return Ok((guard.function(), self.bodies.receive(body, &connection.abort).await?));
            }
            guard.identify(head).map_err(functions::needs_key)?;
        }
        self.admit(guard, head, body, connection).await
    }

    async fn route(
        &self,
        mut head: Parts,
        body: &mut Incoming,
        connection: &Connection,
    ) -> Response {
        // Load balancers ask by address and hold no key.
        if head.uri.path() == "/healthz" {
            return match head.uri.query() {
                Some("ready") => telemetry::readiness(&self.app).into_response(),
                _ => "ok\n".into_response(),
            };
        }
        let guard = &self.access.current().guard;
        let admitted = async {
            guard.check_site(&head)?;
            if let Some(redirect) = guard.sign_in(&head) {
                return redirect.map(ControlFlow::Break);
            }
            self.admit(guard, &head, body, connection).await.map(ControlFlow::Continue)
        };
        let (principal, body) = match admitted.await {
            Ok(ControlFlow::Continue(admitted)) => admitted,
            Ok(ControlFlow::Break(redirect)) => return redirect,
            Err(refusal) => {
                self.record_stranger(guard, "SignIn", &head, connection, &refusal).await;
                return console::explain(&head, refusal);
            }
        };
        let address = guard.address(connection.peer, &head);
        let visit = Visit::new(self.app.clone(), principal.clone(), address, body.bytes.clone());
        head.extensions.insert(visit);
        head.extensions.insert(principal);
        let reads_history = turns::reads_history(head.uri.path());
        let request = Request::from_parts(head, Body::from(body.bytes.clone()));
        let routed = self.router.clone().oneshot(request);
        let Ok(mut response) =
            if reads_history { turns::with_history(routed).await } else { routed.await };
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    /// Nothing is buffered for a caller who names no known key.
    async fn admit(
        &self,
        guard: &Guard,
        head: &Parts,
        body: &mut Incoming,
        connection: &Connection,
    ) -> Result<(Arc<Principal>, Received), Error> {
        let claim = guard.identify(head)?;
        let body = self.bodies.receive(body, &connection.abort).await?;
        Ok((claim.verify(head, &body.bytes)?, body))
    }

    /// Records a request that did not get in, unless it is just a visit before signing in.
    async fn record_stranger(
        &self,
        guard: &Guard,
        action: &'static str,
        head: &Parts,
        connection: &Connection,
        refusal: &Error,
    ) {
        let is_denied = matches!(refusal.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let only_looks = refusal.code == NO_KEY && head.method.is_safe();
        if !guard.has_keys() || !is_denied || only_looks {
            return;
        }
        let address = Some(guard.address(connection.peer, head));
        let actor = Actor { address, ..Actor::stranger(action) };
        // The path of the endpoint for functions is a secret. What follows a full stop is advice.
        let target = if self.function_path.is_some() { "" } else { head.uri.path() };
        let reason = refusal.message.split(". ").next().unwrap_or_default();
        self.app.engine.record_refusal(&actor, target, reason).await;
    }
}

fn aws_response(answer: Result<Vec<u8>, Error>) -> Response {
    let (status, body) = match answer {
        Ok(body) => (StatusCode::OK, body),
        Err(Error { status, code, message }) => {
            // AWS has no 401 or 429, which its clients would not understand.
            let status = match status {
                StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS => StatusCode::BAD_REQUEST,
                other => other,
            };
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
