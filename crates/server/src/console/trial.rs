//! Tries one state of the editor's draft, by way of TestState.

use axum::extract::Request;
use dandori_authoring::graph::find_state;
use dandori_console::workflows::editor::Draft;
use dandori_console::workflows::trial::{self, Trial, Work};
use dandori_interpreter::TestState;
use serde_json::{Value, json};

use super::extract::filled;
use super::reply::{self, Problem, Reply};
use super::{editor, extract};
use crate::App;

pub(super) async fn run(app: App, request: Request) -> Reply {
    let fields = extract::pairs(request).await?;
    let (draft, trial): (Draft, Trial) = (extract::decode(&fields)?, extract::decode(&fields)?);
    let response = test(&app, &draft, &trial).await;
    reply::part(trial::outcome(&trial.state, response.as_ref().map_err(Problem::message)))
}

async fn test(app: &App, draft: &Draft, trial: &Trial) -> Result<Value, Problem> {
    let review = editor::review(app, draft).await?;
    if let Some(error) = editor::first_error(&review) {
        return Err(error);
    }
    let definition = serde_json::from_str(&review.text).unwrap_or_default();
    let state = find_state(&definition, &trial.state).ok_or_else(|| {
        Problem::invalid(format!("There is no state {:?}. Select one in the graph.", trial.state))
    })?;
    let role_arn = match &draft.arn {
        Some(arn) => app.engine.machine(arn).await?.revision.role_arn,
        None => app.engine.placeholder_role(),
    };
    let request = json!({
        "definition": review.text,
        "stateName": trial.state,
        "roleArn": role_arn,
        "input": filled(&trial.input),
        "variables": filled(&trial.variables),
        "mock": mock(state, trial),
        "inspectionLevel": "DEBUG",
    });
    let request: TestState = serde_json::from_value(request).map_err(Problem::invalid)?;
    Ok(app.tester.test(&app.engine, &request).await?)
}

/// What stands in for a state's work, if it has any and that is not to be done.
fn mock(state: &Value, trial: &Trial) -> Option<Value> {
    let least_result = match state["Type"].as_str()? {
        "Task" => json!({}),
        "Map" if state["ResultWriter"]["Resource"].is_string() => json!({}),
        "Map" => json!([]),
        "Parallel" => json!(vec![json!({}); state["Branches"].as_array()?.len()]),
        _ => return None,
    };
    match (trial.work, filled(&trial.outcome)) {
        (Work::Returns, result) => {
            let result = result.map_or(least_result.to_string(), str::to_owned);
            Some(json!({"result": result, "fieldValidationMode": "NONE"}))
        }
        (Work::Fails, error) => {
            Some(json!({"errorOutput": {"error": error.unwrap_or("States.TaskFailed")}}))
        }
        (Work::Runs, _) => None,
    }
}
