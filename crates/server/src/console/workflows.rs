//! The pages of state machines.

use dandori_console::link;
use dandori_console::workflows::{self as pages, MachineQuery, Tab, TabContent};
use dandori_engine::registry::{MachineArn, MachineDetail, Qualifier, Weight};
use dandori_engine::{PageRequest, Scope, Start};
use serde::Deserialize;

use super::executions::{self, payload};
use super::extract::{Fields, Who};
use super::reply::{self, Problem, Reply};
use crate::App;

/// As many machines, or versions of one, as AWS allows.
pub(super) const EVERY: PageRequest = PageRequest { size: Some(100_000), cursor: None };
const LATEST_RUNS: usize = 5;

pub(super) async fn show(app: App, Who(viewer): Who, Fields(query): Fields<MachineQuery>) -> Reply {
    let engine = &app.engine;
    let alias = match MachineArn::parse(&query.arn)?.qualifier {
        Some(Qualifier::Alias(_)) => Some(engine.alias(&query.arn).await?),
        _ => None,
    };
    let is_asked =
        |route: &Weight| route.version_arn.rsplit(':').next() == query.version.as_deref();
    let routes = alias.iter().flat_map(|alias| &alias.routing);
    let route = routes.max_by_key(|route| (is_asked(route), route.weight));
    let detail = engine.machine(route.map_or(&query.arn, |route| &route.version_arn)).await?;
    let content = tab_content(&app, &query, &detail).await;
    let draw = move |content| pages::machine(viewer, &query, &detail, alias.as_ref(), &content);
    match content {
        Ok(content) => reply::show(reply::aside(move || draw(content)).await?),
        Err(problem) => Ok(problem.within(|message| draw(TabContent::Refused(message.to_owned())))),
    }
}

async fn tab_content(
    app: &App,
    query: &MachineQuery,
    detail: &MachineDetail,
) -> Result<TabContent, Problem> {
    let engine = &app.engine;
    let (scope, arn) = (Scope::Machine(query.arn.clone()), &detail.machine.arn);
    Ok(match query.tab {
        None => {
            let input = match &query.again {
                Some(execution) => {
                    let input = engine.describe(execution).await?.input;
                    input.map(|input| input.text().to_owned()).unwrap_or_default()
                }
                None => "{}".to_owned(),
            };
            TabContent::Overview(executions::latest(app, scope, None, LATEST_RUNS).await?, input)
        }
        Some(Tab::Executions) => {
            TabContent::Executions(super::recovery::filtered(app, scope, &query.filter).await?)
        }
        Some(Tab::Definition) => TabContent::Definition,
        Some(Tab::Versions) => TabContent::Versions(
            engine.versions(arn, EVERY).await?.items,
            engine.aliases(arn, EVERY).await?.items,
        ),
    })
}

#[derive(Deserialize)]
pub(super) struct StartForm {
    arn: String,
    name: Option<String>,
    input: Option<String>,
}

pub(super) async fn start(app: App, Fields(form): Fields<StartForm>) -> Reply {
    form.name.as_deref().map(dandori_engine::registry::valid_name).transpose()?;
    let start =
        Start { name: form.name, ..Start::new(form.arn, payload(&app, "input", form.input)?) };
    reply::go_to(&link::execution(&app.engine.start(start).await?.arn))
}
