//! The audit trail's page, and signing out.

use axum::response::Response;
use dandori_console::audit;
use http::HeaderMap;

use super::extract::Fields;
use super::reply::{self, Problem, Reply};
use crate::rest::audit::AuditFilter;
use crate::{App, auth};

pub(super) async fn audit(app: App, Fields(filter): Fields<AuditFilter>) -> Reply {
    match filter.clone().list(&app).await {
        Ok(trail) => reply::show(audit::page(&filter, Ok(&trail))),
        Err(error) => Ok(Problem::from(error).within(|message| audit::page(&filter, Err(message)))),
    }
}

pub(super) async fn sign_out(headers: HeaderMap) -> Response {
    auth::drop_cookie(&headers)
}
