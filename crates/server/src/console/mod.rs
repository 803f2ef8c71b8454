//! The console's routes: they ask the engine and the catalog, and hand the answers to its pages.

mod access;
mod catalog;
mod editor;
mod executions;
mod extract;
mod front_page;
mod guard;
mod jobs;
mod map_runs;
mod recovery;
mod reply;
mod trial;
mod workers;
mod workflows;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::{get, post};
use dandori_console::{assets, link};

use self::catalog::actions;
pub(crate) use self::guard::explain;

/// Requests arrive here already authenticated.
pub(crate) fn router() -> Router {
    let pages = Router::new()
        .route(link::WORKFLOWS, get(front_page::show))
        .route(link::WORKFLOW, get(workflows::show))
        .route(link::START, post(workflows::start))
        .route(link::EDITOR, get(editor::open).post(editor::save))
        .route(link::PREVIEW, post(editor::preview))
        .route(link::COMPARE, post(editor::compare))
        .route(link::TRY, post(trial::run))
        .merge(recovery::router())
        .route(link::EXECUTION, get(executions::show))
        .route(link::STOP, post(executions::stop))
        .route(link::REDRIVE, post(executions::redrive))
        .route(link::ANSWER, post(executions::answer))
        .route(link::MAP_RUN, get(map_runs::show).post(map_runs::set_concurrency))
        .route(link::JOBS, get(jobs::list))
        .route(link::AUDIT, get(access::audit))
        .route(link::SIGN_OUT, post(access::sign_out))
        .route(link::WORKERS, get(workers::list))
        .route(link::DATASETS, get(catalog::datasets))
        .route(link::DATASET, get(catalog::dataset).post(actions::configure))
        .route(link::BREAKDOWN, get(catalog::breakdown))
        .route(link::FOLDERS, get(catalog::folders))
        .route(link::CHANGES, get(catalog::changes))
        .route(link::CHECKS, get(catalog::checks))
        .route(link::ACCEPT, post(actions::accept))
        .route(link::FIT, get(catalog::fit))
        .route(link::COST, get(catalog::cost))
        .route(link::SQL, get(catalog::sql))
        .route(link::PINS, get(catalog::pins).post(actions::pin))
        .route(link::UNPIN, post(actions::unpin))
        .route(link::SYNC, get(catalog::sync_plan).post(actions::sync))
        .route(link::SYNCS, get(catalog::syncs))
        .route(link::STOP_SYNC, post(actions::stop_sync))
        .route(link::SOURCES, get(catalog::sources).post(actions::add_source))
        .route(link::FRESHNESS, get(catalog::freshness))
        .route(link::REFRESH, post(actions::refresh));
    let with_assets = assets::all().fold(pages, |router, asset| {
        let headers = [
            (CONTENT_TYPE, asset.media_type),
            (CACHE_CONTROL, "private, max-age=31536000, immutable"),
        ];
        router.route(&asset.path(), get((headers, asset.text)))
    });
    let missing =
        async || reply::Problem::new(StatusCode::NOT_FOUND, "There is no page at this address.");
    with_assets.fallback(missing).layer(axum::middleware::from_fn(guard::protect))
}
