//! Keeps other sites from using the console, and the console from running anything but its own files.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, ORIGIN, REFERER, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use dandori_console::{Account, Page};

use super::reply::Problem;
use crate::auth::{Principal, Right, UNKNOWN_KEY};
use crate::error::Error;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// For the one page that has its style inline, and no text but its own.
const LOGGED_OUT_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "same-origin"),
    // Pages hold payloads and task tokens.
    (CACHE_CONTROL, "no-store"),
];

pub(super) async fn protect(request: Request, next: Next) -> Response {
    let principal = request.extensions().get::<Arc<Principal>>().cloned();
    let response = if is_allowed(&request) {
        next.run(request).await
    } else {
        let message = "This request did not come from the console's own pages. Programs can use the REST API at /api/v1.";
        Problem::new(StatusCode::FORBIDDEN, message).into_response()
    };
    with_headers(framed(response, principal.as_deref()))
}

/// Writes out the page that a response carries, if it does.
fn framed(mut response: Response, principal: Option<&Principal>) -> Response {
    let Some(page) = response.extensions_mut().remove::<Page>() else { return response };
    let account = principal.and_then(account);
    (response.into_parts().0, Html(page.render(account.as_ref()))).into_response()
}

fn account(principal: &Principal) -> Option<Account> {
    let roles = principal.grants.iter().map(|it| (it.role.name(), it.scope.machines.texts()));
    Some(Account {
        who: principal.who.as_deref()?.to_owned(),
        roles: roles.collect(),
        is_admin: principal.may(Right::Administer),
        sign_out_url: principal.sign_out_url.clone(),
    })
}

/// The answer to a request that reached no route, in the words of whoever sent it: a program, a
/// browser that is opening a page, or a page that is already open.
pub(crate) fn explain(head: &Parts, refusal: Error) -> Response {
    let accepted = head.headers.get(ACCEPT).and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|types| types.starts_with("text/html"));
    let principal = head.extensions.get::<Arc<Principal>>();
    match (refusal.status, principal) {
        (_, Some(principal)) if wants_page => {
            with_headers(framed(Problem::from(refusal).into_response(), Some(principal.as_ref())))
        }
        (StatusCode::UNAUTHORIZED, _) if wants_page => {
            let page = Html(dandori_console::logged_out(refusal.code == UNKNOWN_KEY));
            let policy = [(CONTENT_SECURITY_POLICY, LOGGED_OUT_POLICY)];
            with_headers((refusal.status, policy, page).into_response())
        }
        (StatusCode::UNAUTHORIZED, _) if head.headers.contains_key(REFERER) => {
            let message =
                "You are no longer signed in. Reload the page to sign in again.".to_owned();
            Error { message, ..refusal }.into_response()
        }
        _ => refusal.into_response(),
    }
}

fn with_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Another site, even one on another port of this host, may link to a page and do nothing else.
fn is_allowed(request: &Request) -> bool {
    let header = |name: &str| request.headers().get(name).and_then(|value| value.to_str().ok());
    let reads = request.method().is_safe();
    match header("sec-fetch-site") {
        Some("same-origin" | "none") => true,
        Some(_) => reads && header("sec-fetch-dest") == Some("document"),
        // Browsers leave that header out over plain HTTP to other hosts, but always name a form's
        // origin, which authentication has already checked.
        None => reads || request.headers().contains_key(ORIGIN),
    }
}
