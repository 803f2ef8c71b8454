//! Operations that try a definition without storing it.

use dandori_asl::{Diagnostic, Severity};
use dandori_engine::registry;
use dandori_interpreter::TestState;
use serde::Deserialize;
use serde_json::json;
use tokio::task::block_in_place;

use super::Answer;
use super::check::{Check, DEFINITION};
use super::wire::{answer, sparse};
use crate::App;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Validate {
    definition: Option<String>,
    r#type: Option<String>,
    severity: Option<String>,
    max_results: Option<i64>,
}

pub async fn validate(app: &App, request: Validate) -> Answer {
    let mut check = Check::default();
    let definition = check.required("definition", request.definition, DEFINITION);
    let express = check.express(request.r#type);
    let severity = check.one_of("severity", request.severity, &["ERROR", "WARNING"]);
    let limit = check.number("maxResults", request.max_results, 0..=100);
    check.finish()?;
    let mut problems = match block_in_place(|| registry::diagnose(&definition, express)) {
        Ok(definition) => [app.service_problems(&definition), definition.warnings()].concat(),
        Err(problems) => problems,
    };
    let is_valid = problems.iter().all(|problem| problem.severity() == Severity::Warning);
    let result = if is_valid { "OK" } else { "FAIL" };
    problems.retain(|problem| severity == Some("WARNING") || problem.severity() == Severity::Error);
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(100) as usize;
    let spell = |problem: &Diagnostic| {
        json!({
            "severity": problem.severity(),
            "code": problem.code,
            "message": problem.message,
            "location": Some(&problem.location).filter(|location| !location.is_empty()),
        })
    };
    let diagnostics: Vec<_> = problems.iter().take(limit).map(spell).collect();
    sparse(
        json!({"result": result, "diagnostics": diagnostics, "truncated": problems.len() > limit}),
    )
}

pub async fn test_state(app: &App, request: TestState) -> Answer {
    answer(&app.tester.test(&app.engine, &request).await?)
}
