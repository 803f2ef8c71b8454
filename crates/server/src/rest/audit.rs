//! The audit trail.

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use chrono::{DateTime, Utc};
use dandori_catalog::questions::When;
use dandori_engine::access::{self, AuditQuery};
use dandori_engine::{Page, PageRequest};
use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::extract::page_size;
use super::{Answer, Error, Query};
use crate::App;

#[derive(OpenApi)]
#[openapi(paths(list_audit, audit_of_execution))]
pub(super) struct Doc;

pub(super) fn router() -> Router {
    Router::new()
        .route("/audit", get(list_audit))
        .route("/executions/{arn}/audit", get(audit_of_execution))
}

/// Which entries of the audit trail to list.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Part of the name of a key, a person or a workflow.
    pub who: Option<String>,
    /// Part of the action's name, such as `Stop`.
    pub action: Option<String>,
    /// The name of a machine, whose executions count too.
    pub machine: Option<String>,
    /// Part of what was changed, such as an execution's name.
    pub target: Option<String>,
    /// Only requests that were refused.
    #[serde(default)]
    pub refused: bool,
    /// A time, a date, or so long ago, as in `2h`.
    #[param(value_type = Option<String>)]
    pub since: Option<When>,
    #[param(value_type = Option<String>)]
    pub until: Option<When>,
    /// At most 1,000; by default 100.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// A change that someone asked for, or a request that was refused.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub at: DateTime<Utc>,
    /// `key:NAME`, `user:NAME`, `workflow:NAME`, `function` or `unknown`.
    pub who: String,
    /// Where the request came from.
    pub address: String,
    pub action: String,
    pub target: String,
    pub refused: bool,
    /// Why it was refused, or what was asked of the catalog.
    pub detail: String,
}

/// A page of the audit trail.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditEntries {
    pub entries: Vec<AuditEntry>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
}

/// Who started, stopped, answered or redrove an execution, oldest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ExecutionAudit {
    pub entries: Vec<AuditEntry>,
    /// Whether some between the start and the rest were left out.
    pub more: bool,
}

impl AuditFilter {
    pub(crate) async fn list(self, app: &App) -> Result<Page<access::AuditEntry>, Error> {
        let now = app.engine.now().to_datetime();
        let instant = |time: Option<DateTime<Utc>>| {
            let time =
                time.ok_or_else(|| Error::invalid("give a time, a date, or an age such as 2h"));
            time.map(|time| Timestamp(time.timestamp_millis()))
        };
        let query = AuditQuery {
            who: self.who,
            action: self.action,
            target: self.target,
            machine: self.machine,
            only_refusals: self.refused,
            since: self.since.map(|since| instant(since.start(now))).transpose()?,
            until: self.until.map(|until| instant(until.end(now))).transpose()?,
            page: PageRequest { size: page_size(self.limit)?, cursor: self.cursor },
        };
        Ok(app.engine.audit(query).await?)
    }
}

impl From<access::AuditEntry> for AuditEntry {
    fn from(entry: access::AuditEntry) -> Self {
        let access::AuditEntry { at, who, address, action, target, detail, is_refusal } = entry;
        Self { at: at.to_datetime(), who, address, action, target, refused: is_refusal, detail }
    }
}

/// List who changed what, and who was refused, newest first
#[utoipa::path(get, path = "/audit", tag = "audit", params(AuditFilter),
    responses((status = 200, body = AuditEntries), (status = "default", body = Error)))]
async fn list_audit(app: App, Query(filter): Query<AuditFilter>) -> Answer<AuditEntries> {
    let page = filter.list(&app).await?;
    let entries = page.items.into_iter().map(Into::into).collect();
    Ok(Json(AuditEntries { entries, next: page.next }))
}

/// Tell who started, stopped, answered or redrove an execution
#[utoipa::path(get, path = "/executions/{arn}/audit", tag = "audit", params(("arn" = String, Path)),
    responses((status = 200, body = ExecutionAudit), (status = "default", body = Error)))]
async fn audit_of_execution(app: App, Path(arn): Path<String>) -> Answer<ExecutionAudit> {
    let (entries, more) = app.engine.audit_of(&arn).await?;
    Ok(Json(ExecutionAudit { entries: entries.into_iter().map(Into::into).collect(), more }))
}
