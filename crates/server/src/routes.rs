//! The router, and the layer that holds each of its requests against its rule.

use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;

use crate::auth::{OnlyRead, Right, Rule, Visit};
use crate::error::{Denial, Error, no_rule};
use crate::{console, rest, telemetry};

/// Every route but the Step Functions protocol. Requests arrive here already authenticated.
pub(crate) fn routes() -> axum::Router {
    axum::Router::new()
        .merge(telemetry::router())
        .merge(console::router())
        .nest("/api/v1", rest::router())
        .route_layer(axum::middleware::from_fn(enforce))
}

/// The layer around every route, and the only source of the [`crate::App`] that a route needs.
async fn enforce(path: MatchedPath, request: Request, next: Next) -> Response {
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
