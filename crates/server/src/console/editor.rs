//! The editor: reviews a draft as it is typed, and saves it.

use axum::response::{Html, IntoResponse};
use dandori_asl::source::{self, Machine};
use dandori_console::link;
use dandori_console::workflows::editor::{self, Draft};
use dandori_engine::registry::{Change, NewMachine, Publish};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::extract::Fields;
use super::reply::{self, Problem, Reply};
use crate::App;

#[derive(Deserialize)]
pub(super) struct Subject {
    /// The machine or version to start from.
    arn: Option<String>,
}

pub(super) async fn open(app: App, Fields(Subject { arn }): Fields<Subject>) -> Reply {
    let mut draft = Draft { definition: editor::STARTER.into(), ..Draft::default() };
    if let Some(arn) = arn {
        let found = app.engine.machine(&arn).await?;
        draft.definition = spread_out(found.revision.definition);
        (draft.arn, draft.express) = (Some(found.machine.arn), found.machine.express);
    }
    reply::show(reply::aside(move || editor::page(&draft, &review(&draft))).await?)
}

pub(super) async fn preview(Fields(draft): Fields<Draft>) -> Reply {
    reply::aside(move || Ok(Html(editor::preview(&review(&draft)).into_string()).into_response()))
        .await?
}

pub(super) async fn save(app: App, Fields(mut draft): Fields<Draft>) -> Reply {
    // Browsers send a text box's line ends as CRLF.
    draft.definition = draft.definition.replace("\r\n", "\n");
    let Draft { arn, name, express, publish, .. } = draft.clone();
    let definition = Some(reply::aside(move || as_json(draft)).await??);
    app.check_services(definition.as_deref())?;
    let settings =
        Change { definition, publish: publish.then(Publish::default), ..Change::default() };
    let saved = match arn {
        Some(arn) => {
            app.owned.check(&arn)?;
            app.engine.update_machine(&arn, settings).await?
        }
        None => {
            app.engine
                .create_machine(NewMachine { name, express, settings, ..NewMachine::default() })
                .await?
        }
    };
    reply::done(&link::workflow(&saved.arn), "Saved.")
}

/// What the validator makes of a draft.
fn review(draft: &Draft) -> Machine {
    let options = source::Options { express: draft.express, ..source::Options::default() };
    source::load("draft", &draft.definition, &options)
}

/// JSON goes to the registry as it was typed, like any client's, and is judged there.
fn as_json(draft: Draft) -> Result<String, Problem> {
    if serde_json::from_str::<IgnoredAny>(&draft.definition).is_ok() {
        return Ok(draft.definition);
    }
    let machine = review(&draft);
    match machine.problems.first().filter(|_| machine.text.is_empty()) {
        Some(problem) => {
            Err(Problem::invalid(format!("Line {}: {}", problem.line, problem.message)))
        }
        None => Ok(machine.text),
    }
}

/// Clients often send a definition on one line, which nobody can edit.
fn spread_out(definition: String) -> String {
    let value = serde_json::from_str::<serde_json::Value>(&definition).ok();
    value
        .filter(|_| !definition.trim().contains('\n'))
        .map_or(definition, |value| format!("{value:#}\n"))
}
