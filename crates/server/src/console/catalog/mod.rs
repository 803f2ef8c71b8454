//! The catalog's pages. Their query strings are the requests that REST and the command line take.

pub(super) mod actions;
mod lists;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use dandori_catalog::questions::breakdown::BreakdownRequest;
use dandori_catalog::questions::check::settings::{DatasetSettings, SettingsRequest};
use dandori_catalog::questions::check::{CheckRequest, Finding};
use dandori_catalog::questions::cost::CostRequest;
use dandori_catalog::questions::datasets::DatasetsRequest;
use dandori_catalog::questions::diff::DiffRequest;
use dandori_catalog::questions::fit::FitRequest;
use dandori_catalog::questions::history::HistoryRequest;
use dandori_catalog::questions::ls::{LsAnswer, LsRequest};
use dandori_catalog::questions::pins::PinsRequest;
use dandori_catalog::questions::sources::SourcesRequest;
use dandori_catalog::questions::sql::SqlRequest;
use dandori_catalog::questions::sync::SyncRequest;
use dandori_catalog::questions::syncs::SyncsRequest;
use dandori_catalog::questions::{self, ErrorKind, Service, When, readable_count};
use dandori_console::Page;
use dandori_console::catalog::{Catalog, DatasetAnswers, DatasetQuery, PAGE_ROWS};
use serde::Deserialize;

use super::extract::{Fields, Who};
use super::reply::{self, Problem, Reply};
use crate::App;
use crate::turns::MANY_ROWS;

const TREND_SNAPSHOTS: usize = 14;
const SQL_ROWS: usize = 1_000;
const MAX_FLAGS: usize = 100_000;

/// The catalog's pages and the service that answers for them. Before the first refresh, a welcome is shown instead.
pub(super) struct Pages(Catalog, Service);

#[derive(Deserialize)]
struct Paging {
    limit: u64,
}

impl FromRequestParts<()> for Pages {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &()) -> Result<Self, Response> {
        let (app, who) = <(App, Who)>::from_request_parts(parts, state).await?;
        let paging = serde_html_form::from_str::<Paging>(parts.uri.query().unwrap_or_default());
        if paging.is_ok_and(|paging| paging.limit > MANY_ROWS) {
            let most = readable_count(MANY_ROWS);
            let message = format!("A page shows at most {most} rows. Take the CSV file for more.");
            return Err(Problem::invalid(message).into_response());
        }
        let pages = open(&app, who).await.map_err(IntoResponse::into_response)?;
        if pages.sources.is_empty() {
            Err(reply::show(pages.welcome()).into_response())
        } else {
            Ok(Self(pages, app.catalog.clone()))
        }
    }
}

async fn open(app: &App, Who(viewer): Who) -> Result<Catalog, Problem> {
    Ok(Catalog { viewer, sources: app.catalog.ask(SourcesRequest::QUICK).await?.sources })
}

/// Asked for apart, so that no page of workflows waits for a catalog that is in a bucket.
pub(super) async fn freshness(app: App, who: Who) -> Reply {
    Ok(Html(open(&app, who).await?.freshness().into_string()).into_response())
}

/// Shows the answer or, with its status, the refusal. Either way the page keeps its frame and its form.
fn show<T>(answer: questions::Result<T>, page: impl FnOnce(Result<&T, &str>) -> Page) -> Reply {
    match answer {
        Ok(answer) => reply::show(page(Ok(&answer))),
        Err(error) => Ok(Problem::from(error).within(|message| page(Err(message)))),
    }
}

/// The source that a page about one asks for. An `s3://` prefix names its own.
fn one_source(
    pages: &Catalog,
    source: &Option<String>,
    prefix: Option<&str>,
    at: Option<When>,
) -> Option<String> {
    let names_its_own = prefix.is_some_and(|prefix| prefix.starts_with("s3://"));
    source.clone().or_else(|| pages.usual_source(at).filter(|_| !names_its_own))
}

/// The open problems. Flags adorn a page, so they never fail it.
async fn flags(service: &Service, source: Option<String>, at: Option<When>) -> Vec<Finding> {
    let request = CheckRequest { source, at, limit: Some(MAX_FLAGS), ..CheckRequest::default() };
    let findings = service.ask(request).await.map(|answer| answer.findings).unwrap_or_default();
    findings.into_iter().filter(Finding::is_open_problem).collect()
}

async fn settings_of(
    service: &Service,
    name: &str,
    source: Option<String>,
) -> questions::Result<DatasetSettings> {
    let answer = service.ask(SettingsRequest { datasets: vec![name.into()], source }).await?;
    Ok(answer.datasets.into_iter().next().map(|it| it.settings).unwrap_or_default())
}

pub(super) async fn datasets(
    Pages(pages, service): Pages,
    Fields(request): Fields<DatasetsRequest>,
) -> Reply {
    let paged = DatasetsRequest {
        limit: request.limit.or(Some(PAGE_ROWS)),
        trend: request.trend.or(Some(TREND_SNAPSHOTS)),
        ..request.clone()
    };
    let (answer, findings) =
        tokio::join!(service.ask(paged), flags(&service, request.source.clone(), request.at));
    show(answer, |answer| pages.datasets(&request, answer, &findings))
}

pub(super) async fn dataset(
    Pages(pages, service): Pages,
    Fields(query): Fields<DatasetQuery>,
) -> Reply {
    let source = one_source(&pages, &query.source, None, query.at);
    let answers = about_dataset(&service, &query.name, source, query.at).await;
    show(answers, |answers| pages.dataset(&query, answers))
}

async fn about_dataset(
    service: &Service,
    name: &str,
    source: Option<String>,
    at: Option<When>,
) -> questions::Result<DatasetAnswers> {
    let datasets = vec![name.to_owned()];
    let prefix = Some(format!("{name}/"));
    let (all, history, cost, settings, mut findings) = tokio::join!(
        service.ask(DatasetsRequest { source: source.clone(), at, ..DatasetsRequest::default() }),
        service.ask(HistoryRequest { prefix, source: source.clone(), since: None }),
        service.ask(CostRequest { datasets, source: source.clone(), at, price: Vec::new() }),
        settings_of(service, name, source.clone()),
        flags(service, source.clone(), at),
    );
    let dataset = all?.datasets.into_iter().find(|dataset| dataset.name == name);
    findings.retain(|finding| finding.dataset.as_ref().is_none_or(|flagged| flagged == name));
    let (history, cost, settings) = (history?, cost.ok(), settings.ok());
    Ok(DatasetAnswers { dataset, history, cost, findings, settings })
}

pub(super) async fn breakdown(
    Pages(pages, service): Pages,
    Fields(request): Fields<BreakdownRequest>,
) -> Reply {
    let source = one_source(&pages, &request.source, request.prefix.as_deref(), request.at);
    let source = source.filter(|_| request.pin.is_none());
    let answer = service.ask(BreakdownRequest { source, ..request.clone() }).await;
    show(answer, |answer| pages.breakdown(&request, answer))
}

pub(super) async fn folders(
    Pages(pages, service): Pages,
    Fields(mut request): Fields<LsRequest>,
) -> Reply {
    let source = one_source(&pages, &request.source, request.prefix.as_deref(), request.at);
    let limit = request.limit.or(Some(PAGE_ROWS));
    let asked = LsRequest { source: source.clone(), limit, ..request.clone() };
    let answer = match service.ask(asked.clone()).await {
        // Subfolders come from the catalog itself, so they can be shown while the report is out of reach.
        Err(error) if error.kind() == ErrorKind::Failed && !asked.folders => {
            let note =
                Some(format!("The folder's own objects are missing from this list: {error}"));
            let folders = service.ask(LsRequest { folders: true, ..asked }).await;
            folders.map(|answer| LsAnswer { note, ..answer })
        }
        answer => answer,
    };
    if source.is_none() {
        request.source = answer.as_ref().ok().map(|answer| answer.source.clone());
    }
    show(answer, |answer| pages.folders(&request, answer))
}

pub(super) async fn changes(
    Pages(pages, service): Pages,
    Fields(mut request): Fields<DiffRequest>,
) -> Reply {
    let source = one_source(&pages, &request.source, request.prefix.as_deref(), request.to);
    let limit = request.limit.or(Some(PAGE_ROWS));
    let answer =
        service.ask(DiffRequest { source: source.clone(), limit, ..request.clone() }).await;
    if source.is_none() {
        request.source = answer.as_ref().ok().map(|answer| answer.source.clone());
    }
    show(answer, |answer| pages.changes(&request, answer))
}

pub(super) async fn checks(
    Pages(pages, service): Pages,
    Fields(request): Fields<CheckRequest>,
) -> Reply {
    show(service.ask(request.clone()).await, |answer| pages.checks(&request, answer))
}

pub(super) async fn cost(
    Pages(pages, service): Pages,
    Fields(request): Fields<CostRequest>,
) -> Reply {
    show(service.ask(request.clone()).await, |answer| pages.cost(&request, answer))
}

pub(super) async fn fit(
    Pages(pages, service): Pages,
    Fields(mut request): Fields<FitRequest>,
) -> Reply {
    let known =
        DatasetsRequest { source: request.source.clone(), at: request.at, ..Default::default() };
    if request.datasets.iter().any(|name| lists::is_list(name)) {
        // A name of the catalog's own may have a comma too.
        let known = service.ask(known).await.map(|answer| answer.datasets).unwrap_or_default();
        let is_known = |name: &str| known.iter().any(|dataset| dataset.name == name);
        request.datasets = lists::split_lists(&request.datasets, is_known);
    }
    if request.datasets.is_empty() || request.capacity.is_none() && request.path.is_none() {
        return reply::show(pages.fit(&request, None));
    }
    show(service.ask(request.clone()).await, |answer| pages.fit(&request, Some(answer)))
}

pub(super) async fn sql(
    Pages(pages, service): Pages,
    Fields(request): Fields<SqlRequest>,
) -> Reply {
    if request.query.is_none() && request.ddl.is_none() {
        return reply::show(pages.sql(&request, None));
    }
    let limited = SqlRequest { limit: request.limit.or(Some(SQL_ROWS)), ..request.clone() };
    show(service.ask(limited).await, |answer| pages.sql(&request, Some(answer)))
}

pub(super) async fn pins(Pages(pages, service): Pages) -> Reply {
    show(service.ask(PinsRequest {}).await, |answer| pages.pins(answer))
}

pub(super) async fn sources(Pages(pages, _): Pages) -> Reply {
    reply::show(pages.source_list())
}

pub(super) async fn sync_plan(
    Pages(pages, service): Pages,
    Fields(request): Fields<SyncRequest>,
) -> Reply {
    if request.dataset.is_empty() || request.path.is_empty() {
        return reply::show(pages.sync_plan(&request, None));
    }
    let source = one_source(&pages, &request.source, Some(&request.dataset), request.at);
    let request = SyncRequest { source: source.filter(|_| request.pin.is_none()), ..request };
    let plan = service.ask(SyncRequest { dry_run: true, ..request.clone() }).await;
    show(plan, |plan| pages.sync_plan(&request, Some(plan)))
}

pub(super) async fn syncs(Pages(pages, service): Pages) -> Reply {
    reply::show(pages.syncs(&service.ask(SyncsRequest {}).await?))
}
