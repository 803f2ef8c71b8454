//! The forms that change the catalog.

use std::time::Duration;

use axum::http::StatusCode;
use dandori_catalog::questions::Size;
use dandori_catalog::questions::check::accept::AcceptRequest;
use dandori_catalog::questions::check::settings::{ConfigureRequest, DatasetSettings, Setting};
use dandori_catalog::questions::pins::{PinRequest, UnpinRequest};
use dandori_catalog::questions::refresh::{RefreshRequest, ScanRequest};
use dandori_catalog::questions::sync::SyncRequest;
use dandori_catalog::questions::syncs::StopSyncRequest;
use dandori_console::link;
use serde::Deserialize;

use super::settings_of;
use crate::App;
use crate::console::extract::Fields;
use crate::console::reply::{self, Problem, Reply};

/// A sync that is refused at all is refused by then, and one that is not is in the list of syncs.
const SYNC_START: Duration = Duration::from_millis(300);

#[derive(Deserialize)]
pub(in crate::console) struct AcceptForm {
    id: String,
    why: Option<String>,
    #[serde(default)]
    undo: bool,
    /// The page that the button was on.
    back: String,
}

pub(in crate::console) async fn accept(
    app: App,
    Fields(AcceptForm { id, why, undo, back }): Fields<AcceptForm>,
) -> Reply {
    app.ask(AcceptRequest { ids: vec![id], why, undo }).await?;
    reply::go_to(our_page(&back))
}

#[derive(Deserialize)]
pub(in crate::console) struct RefreshForm {
    /// The page that the button was on.
    back: String,
}

pub(in crate::console) async fn refresh(
    app: App,
    Fields(RefreshForm { back }): Fields<RefreshForm>,
) -> Reply {
    let page = our_page(&back);
    match app.ask(RefreshRequest::default()).await {
        Ok(answer) if answer.sources.iter().any(|source| source.updated) => reply::go_to(page),
        Ok(_) => reply::done(page, "The catalog already has the newest report."),
        // Other sources may have been refreshed all the same, so the page is shown anew.
        Err(error) => reply::done(page, Problem::from(error).message()),
    }
}

#[derive(Deserialize)]
pub(in crate::console) struct SourceForm {
    location: String,
    holds: Holds,
    datasets: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Holds {
    Reports,
    Data,
}

pub(in crate::console) async fn add_source(app: App, Fields(form): Fields<SourceForm>) -> Reply {
    let location = form.location.trim().to_owned();
    let datasets = lines(form.datasets);
    let added = match form.holds {
        Holds::Reports => {
            let location = Some(location);
            app.ask(RefreshRequest { location, datasets, ..Default::default() }).await?
        }
        Holds::Data => app.ask(ScanRequest { location, datasets, ..Default::default() }).await?,
    };
    match &added.sources[..] {
        [only] => reply::go_to(&link::datasets_of(&only.source)),
        _ => reply::go_to(link::SOURCES),
    }
}

#[derive(Deserialize)]
pub(in crate::console) struct SettingsForm {
    name: String,
    source: Option<String>,
    back: String,
    /// The settings that the form was filled in from, as JSON.
    was: String,
    owner: Option<String>,
    description: Option<String>,
    ignore: Option<String>,
    require: Option<String>,
    min_objects: Option<u64>,
    max_objects: Option<u64>,
    min_size: Option<Size>,
    max_size: Option<Size>,
    #[serde(default)]
    frozen: bool,
}

pub(in crate::console) async fn configure(app: App, Fields(form): Fields<SettingsForm>) -> Reply {
    let was: DatasetSettings = serde_json::from_str(&form.was).map_err(Problem::invalid)?;
    if settings_of(&app.catalog, &form.name, form.source.clone()).await? != was {
        let message = "Someone has changed these settings since you opened the page. Reload it to see theirs.";
        return Err(Problem::new(StatusCode::CONFLICT, message));
    }
    // The form holds every setting, so a blank field clears one. A freeze keeps its date.
    let mut clear = vec![
        Setting::Owner,
        Setting::Description,
        Setting::Ignore,
        Setting::Require,
        Setting::Bounds,
    ];
    if !form.frozen {
        clear.push(Setting::Frozen);
    }
    let request = ConfigureRequest {
        datasets: vec![form.name],
        source: form.source,
        owner: form.owner,
        description: form.description,
        ignore: lines(form.ignore),
        require: lines(form.require),
        min_objects: form.min_objects,
        max_objects: form.max_objects,
        min_size: form.min_size,
        max_size: form.max_size,
        frozen: form.frozen,
        clear,
    };
    app.ask(request).await?;
    reply::go_to(our_page(&form.back))
}

pub(in crate::console) async fn pin(app: App, Fields(request): Fields<PinRequest>) -> Reply {
    app.ask(request).await?;
    reply::go_to(link::PINS)
}

pub(in crate::console) async fn unpin(app: App, Fields(request): Fields<UnpinRequest>) -> Reply {
    app.ask(request).await?;
    reply::go_to(link::PINS)
}

/// A sync may take hours, so it goes on after the browser has left.
pub(in crate::console) async fn sync(app: App, Fields(request): Fields<SyncRequest>) -> Reply {
    let sync = tokio::spawn(async move { app.ask(request).await });
    if let Ok(Ok(Err(refusal))) = tokio::time::timeout(SYNC_START, sync).await {
        return Err(refusal.into());
    }
    reply::go_to(link::SYNCS)
}

pub(in crate::console) async fn stop_sync(
    app: App,
    Fields(request): Fields<StopSyncRequest>,
) -> Reply {
    app.ask(request).await?;
    reply::go_to(link::SYNCS)
}

fn lines(text: Option<String>) -> Vec<String> {
    let text = text.unwrap_or_default();
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// The page that a form names, if that is one of ours.
fn our_page(back: &str) -> &str {
    let page =
        back.strip_prefix('/').filter(|page| page.starts_with(|c: char| c.is_ascii_lowercase()));
    let is_ours = page.is_some_and(|page| page.bytes().all(|byte| byte.is_ascii_graphic()));
    if is_ours { back } else { link::DATASETS }
}
