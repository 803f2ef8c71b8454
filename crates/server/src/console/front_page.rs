//! The front page: what needs attention, and the list of workflows.

use std::cmp::Reverse;
use std::collections::HashMap;

use dandori_console::workflows::{self as pages, Attention, ListQuery, Row};
use dandori_engine::{ExecutionQuery, Result, Scope};
use dandori_interpreter::Timestamp;

use super::executions;
use super::extract::{Fields, Who};
use super::reply::{self, Reply};
use super::workflows::EVERY;
use crate::App;

pub(super) async fn show(app: App, Who(viewer): Who, Fields(query): Fields<ListQuery>) -> Reply {
    let attention = attention(&app, &query).await?;
    let mut failures = HashMap::<&str, u64>::new();
    for group in &attention.failures {
        *failures.entry(&group.machine).or_default() += group.count;
    }
    let failed = |name: &str| failures.get(name).copied().unwrap_or(0);

    let mut machines = app.engine.machines(EVERY).await?.items;
    let search = query.search.as_deref().unwrap_or_default().trim().to_lowercase();
    machines.retain(|machine| machine.name.to_lowercase().contains(&search));
    machines.sort_by_cached_key(|machine| machine.name.to_lowercase());
    if query.failing {
        machines.retain(|machine| failed(&machine.name) > 0);
        machines.sort_by_key(|machine| Reverse(failed(&machine.name)));
    }
    let (matched, mut rows) = (machines.len(), Vec::new());
    for machine in machines.into_iter().skip(query.offset.unwrap_or(0)).take(pages::PAGE_ROWS) {
        let scope = Scope::Machine(machine.arn.clone());
        let runs = executions::latest(&app, scope, None, pages::RECENT_RUNS).await?.items;
        rows.push(Row { failed: failed(&machine.name), machine, runs });
    }
    reply::show(pages::list(viewer, &query, &attention, &rows, matched))
}

async fn attention(app: &App, query: &ListQuery) -> Result<Attention> {
    let engine = &app.engine;
    let ended_since = Some(Timestamp(engine.now().0 - query.period().millis()));
    let (failures, underway, catalog) = tokio::join!(
        engine.failures(ExecutionQuery { ended_since, ..ExecutionQuery::default() }),
        engine.underway(query.card_rows(), query.waiting_tasks()),
        app.latest_check.health(&app.catalog),
    );
    // A receiver belongs to the whole server, and its name may be another team's machine's.
    let receivers =
        if engine.scope().has_every_machine() { engine.receivers().await? } else { Vec::new() };
    Ok(Attention { failures: failures?, underway: underway?, catalog, receivers })
}
