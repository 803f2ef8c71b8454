//! The editor: reviews a draft as it is typed, compares it with what is saved, and saves it.

use std::time::Duration;

use dandori_asl::Severity;
use dandori_asl::source::{self, MAX_DEFINITION_BYTES, Machine, Unset};
use dandori_console::workflows::editor::{self, Draft};
use dandori_console::{Viewer, json, link};
use dandori_engine::PageRequest;
use dandori_engine::registry::{Change, MachineDetail, NewMachine, Publish, Saved};
use serde::Deserialize;
use similar::TextDiff;

use super::extract::{Fields, Who};
use super::reply::{self, Problem, Reply};
use crate::App;

/// A definition is indented for editing only if that leaves it room to grow.
const MAX_INDENTED_BYTES: usize = MAX_DEFINITION_BYTES / 10 * 9;
/// After this long, a comparison settles for a right answer that is not the shortest.
const COMPARISON_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
pub(super) struct Subject {
    /// The machine or version to start from.
    arn: Option<String>,
}

pub(super) async fn open(
    app: App,
    Who(viewer): Who,
    Fields(Subject { arn }): Fields<Subject>,
) -> Reply {
    let mut draft = Draft { definition: editor::STARTER.into(), ..Draft::default() };
    let mut opened = None;
    if let Some(arn) = arn {
        let MachineDetail { machine, revision, version } =
            opened.insert(app.engine.machine(&arn).await?);
        let base = version.as_ref().map_or(&machine.revision, |version| &version.revision);
        (draft.arn, draft.base) = (Some(machine.arn.clone()), Some(base.clone()));
        (draft.definition, draft.express) = (spread_out(&revision.definition), machine.express);
    }
    let review = review(&app, &draft).await?;
    reply::show(reply::aside(move || editor::page(viewer, opened.as_ref(), &draft, &review)).await?)
}

pub(super) async fn preview(app: App, Who(viewer): Who, Fields(draft): Fields<Draft>) -> Reply {
    let review = review(&app, &draft).await?;
    reply::part(reply::aside(move || editor::preview(viewer, &review)).await?)
}

pub(super) async fn compare(app: App, Who(viewer): Who, Fields(draft): Fields<Draft>) -> Reply {
    let text = valid_json(&app, &draft).await?;
    let current = app.engine.machine(draft.arn.as_deref().unwrap_or_default()).await?;
    difference(viewer, current, text, false).await
}

pub(super) async fn save(app: App, Who(viewer): Who, Fields(draft): Fields<Draft>) -> Reply {
    let text = valid_json(&app, &draft).await?;
    let mut settings =
        Change { publish: draft.publish.then(Publish::default), ..Change::default() };
    let Some(arn) = &draft.arn else {
        settings.definition = Some(text);
        let Draft { name, express, .. } = draft;
        let new = NewMachine { name, express, settings, ..NewMachine::default() };
        let saved = app.engine.create_machine(new).await?;
        let what = if saved.changed { "Created." } else { "This very workflow was there already." };
        return confirm(what, &saved, !saved.changed);
    };
    app.engine.scope().check(arn)?;
    app.owned.check(arn)?;
    let current = app.engine.machine(arn).await?;
    // The indentation that the editor added is no change.
    if text != spread_out(&current.revision.definition) {
        if draft.replace.as_ref().or(draft.base.as_ref()) != Some(&current.machine.revision) {
            return difference(viewer, current, text, true).await;
        }
        settings.definition = Some(text);
    }
    let newest = app.engine.versions(arn, PageRequest { size: Some(1), cursor: None }).await?.items;
    let saved =
        app.engine.update_machine_from(arn, Some(current.machine.revision), settings).await?;
    let was_published =
        newest.iter().any(|version| saved.version_arn.as_ref() == Some(&version.arn));
    confirm(if saved.changed { "Saved." } else { "Nothing had changed." }, &saved, was_published)
}

fn confirm(what: &str, saved: &Saved, was_published: bool) -> Reply {
    let message = match saved.version_arn.as_ref().and_then(|arn| arn.rsplit(':').next()) {
        Some(number) if was_published => format!("{what} It is still version {number}."),
        Some(number) => format!("{what} It is published as version {number}."),
        None => what.to_owned(),
    };
    reply::done(&link::workflow(&saved.arn), &message)
}

/// What the validator makes of a draft. It judges as the API would, and so fills no placeholder.
pub(super) async fn review(app: &App, draft: &Draft) -> Result<Machine, Problem> {
    let options = source::Options {
        express: draft.express,
        unset: Unset::Kept,
        services: Some(app.services.clone()),
        ..source::Options::default()
    };
    let text = draft.definition.clone();
    reply::aside(move || source::load("draft", &text, &options)).await
}

/// The first of a review's errors, as a refusal.
pub(super) fn first_error(review: &Machine) -> Option<Problem> {
    let error = review.problems.iter().find(|problem| problem.severity == Severity::Error)?;
    Some(Problem::invalid(format!("Line {}: {}", error.line, error.message)))
}

/// What would be saved. A draft is refused exactly when the editor shows an error in it.
async fn valid_json(app: &App, draft: &Draft) -> Result<String, Problem> {
    let review = review(app, draft).await?;
    first_error(&review).map_or(Ok(review.text), Err)
}

async fn difference(viewer: Viewer, saved: MachineDetail, text: String, is_unseen: bool) -> Reply {
    let compare = move || {
        let [old, new] =
            [&saved.revision.definition, &text].map(|it| json::indented(it, usize::MAX) + "\n");
        let diff = TextDiff::configure().timeout(COMPARISON_PATIENCE).diff_lines(&*old, &*new);
        editor::difference(viewer, &saved, &diff.unified_diff().to_string(), is_unseen)
    };
    reply::part(reply::aside(compare).await?)
}

/// Clients often send a definition on one line, which nobody can edit.
fn spread_out(definition: &str) -> String {
    let indented = json::indented(definition, MAX_INDENTED_BYTES);
    if definition.trim().contains('\n') || indented.len() > MAX_INDENTED_BYTES {
        return definition.replace("\r\n", "\n");
    }
    indented + "\n"
}
