//! Holds each request that got in against its rule, and records the refusals.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use dandori_engine::access::Address;
use http::request::Parts;
use http::{StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::rules::Rule;
use super::{Principal, Right, no_rule};
use crate::rest::Error;
use crate::{App, console};

/// A request that got in, before its rule is known.
#[derive(Clone)]
pub(crate) struct Visit {
    /// The server's own, which no route may have.
    server: App,
    principal: Arc<Principal>,
    address: Address,
    body: Bytes,
}

/// The reason for a refusal, which a response of status 403 carries for the audit trail.
#[derive(Clone)]
pub(crate) struct Denial(String);

impl Denial {
    pub fn of(status: StatusCode, reason: &str) -> Option<Extension<Self>> {
        (status == StatusCode::FORBIDDEN).then(|| Extension(Self(reason.to_owned())))
    }
}

/// Marks a response whose request changed nothing, so that it may be dropped when memory is short.
#[derive(Clone)]
pub(crate) struct OnlyRead;

impl Visit {
    pub fn new(server: App, principal: Arc<Principal>, address: Address, body: Bytes) -> Self {
        Self { server, principal, address, body }
    }

    /// The server as this caller may use it for a request with this rule.
    pub fn enter(&self, rule: Rule) -> Result<App, Error> {
        self.principal.permit(rule)?;
        Ok(match self.principal.actor(rule, self.address) {
            Some(actor) => self.server.acting_for(actor),
            None => self.server.clone(),
        })
    }

    pub async fn record_refusal(&self, rule: Rule, uri: &Uri, reason: &str) {
        if let Some(actor) = self.principal.actor(rule, self.address) {
            self.server.engine.record_refusal(&actor, &self.target(uri), reason).await;
        }
    }

    /// What a refused request was about, as far as its address or its fields tell.
    fn target(&self, uri: &Uri) -> String {
        let path = percent_decode_str(uri.path()).decode_utf8_lossy();
        let segments = Vec::from_iter(uri.path().split('/'));
        if let ["", "api", "v1", kind @ ("machines" | "executions"), name, ..] = segments[..] {
            let name = percent_decode_str(name).decode_utf8_lossy().into_owned();
            if kind == "machines" || name.starts_with("arn:") {
                return crate::rest::machine_arn(&self.server, name);
            }
        }
        let json: Map<String, Value> = serde_json::from_slice(&self.body).unwrap_or_default();
        let from_json = json.values().filter_map(|value| Some(value.as_str()?.to_owned()));
        let forms = [uri.query().unwrap_or_default().as_bytes(), &self.body];
        let from_forms = forms.into_iter().flat_map(url::form_urlencoded::parse);
        let mut values = from_json.chain(from_forms.map(|(_, value)| value.into_owned()));
        let arn = values.find(|value| value.starts_with("arn:aws:states:"));
        let name = || Some(json.get("name")?.as_str()?.to_owned());
        arn.or_else(name).unwrap_or_else(|| path.into_owned())
    }
}

/// The layer around every route, and the only source of the [`App`] that a route needs.
pub(crate) async fn enforce(path: MatchedPath, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let (Some(visit), Some(rule)) =
        (head.extensions.remove::<Visit>(), Rule::of_route(&head.method, path.as_str()))
    else {
        return without_rule(&head, path.as_str());
    };
    let uri = head.uri.clone();
    let mut response = match visit.enter(rule) {
        Ok(app) => {
            head.extensions.insert(app);
            next.run(Request::from_parts(head, body)).await
        }
        Err(refusal) => console::explain(&head, refusal),
    };
    if let Some(Denial(reason)) = response.extensions_mut().remove() {
        visit.record_refusal(rule, &uri, &reason).await;
    }
    if rule.right == Right::Read {
        response.extensions_mut().insert(OnlyRead);
    }
    response
}

fn without_rule(head: &Parts, path: &str) -> Response {
    if Rule::knows_path(path) {
        let message = format!("this route takes no {}", head.method);
        return Error::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message)
            .into_response();
    }
    no_rule().into_response()
}
