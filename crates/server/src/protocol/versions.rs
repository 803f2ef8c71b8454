//! Operations on versions and aliases.

use dandori_engine::registry::{Publish, Weight};
use dandori_engine::{PageRequest, Result};
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use super::check::{ARN, Check, DESCRIPTION, LONG_ARN, NAME, PAGE_TOKEN, Paging, invalid};
use super::wire::{done, seconds, sparse};
use crate::App;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionRequest {
    state_machine_arn: Option<String>,
    state_machine_version_arn: Option<String>,
    revision_id: Option<String>,
    description: Option<String>,
}

pub async fn publish(app: &App, request: VersionRequest) -> Answer {
    let mut check = Check::default();
    let arn = check.required("stateMachineArn", request.state_machine_arn, ARN);
    let description = check.optional("description", request.description, DESCRIPTION);
    check.finish()?;
    let version = app.engine.publish(&arn, request.revision_id, Publish { description }).await?;
    sparse(json!({"stateMachineVersionArn": version.arn, "creationDate": seconds(version.created)}))
}

pub async fn delete(app: &App, request: VersionRequest) -> Answer {
    let arn = Check::only("stateMachineVersionArn", request.state_machine_version_arn, LONG_ARN)?;
    app.engine.delete_version(&arn).await?;
    done()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    state_machine_arn: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

impl List {
    fn read(self) -> Result<(String, PageRequest)> {
        let mut check = Check::default();
        let arn = check.required("stateMachineArn", self.state_machine_arn, ARN);
        let page = check.page(self.paging, PAGE_TOKEN);
        check.finish().map(|()| (arn, page))
    }
}

pub async fn list(app: &App, request: List) -> Answer {
    let (arn, page) = request.read()?;
    let page = app.engine.versions(&arn, page).await?;
    let items = page.items.into_iter();
    let items = items
        .map(|it| json!({"stateMachineVersionArn": it.arn, "creationDate": seconds(it.created)}));
    sparse(json!({"stateMachineVersions": items.collect::<Vec<_>>(), "nextToken": page.next}))
}

pub async fn list_aliases(app: &App, request: List) -> Answer {
    let (arn, page) = request.read()?;
    let page = app.engine.aliases(&arn, page).await?;
    let items = page.items.into_iter();
    let items = items
        .map(|it| json!({"stateMachineAliasArn": it.arn, "creationDate": seconds(it.created)}));
    sparse(json!({"stateMachineAliases": items.collect::<Vec<_>>(), "nextToken": page.next}))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AliasRequest {
    name: Option<String>,
    state_machine_alias_arn: Option<String>,
    description: Option<String>,
    routing_configuration: Option<Vec<Route>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Route {
    state_machine_version_arn: Option<String>,
    weight: Option<i64>,
}

fn read_routing(check: &mut Check, routes: Vec<Route>) -> Vec<Weight> {
    let (mut routing, mut shown) = (Vec::new(), Vec::new());
    for (route, number) in routes.into_iter().zip(1..) {
        let field = |name| format!("routingConfiguration.{number}.member.{name}");
        let version_arn =
            check.required(&field("stateMachineVersionArn"), route.state_machine_version_arn, ARN);
        let weight = check.number(&field("weight"), route.weight, 0..=100);
        let weight = check.present(&field("weight"), weight);
        shown.push(format!(
            "RoutingConfigurationListItem(stateMachineVersionArn={version_arn}, weight={weight})"
        ));
        routing.push(Weight { version_arn, weight: u32::try_from(weight).unwrap_or_default() });
    }
    let shown = format!("[{}]", shown.join(", "));
    check.length("routingConfiguration", Some(shown), routing.len(), 1..=2);
    routing
}

pub async fn create_alias(app: &App, request: AliasRequest) -> Answer {
    let mut check = Check::default();
    // A name of digits alone would read as a version.
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if let Some(name) = &request.name
        && (!name.bytes().all(allowed) || name.bytes().all(|byte| byte.is_ascii_digit()))
    {
        let pattern = r"^(?=.*[a-zA-Z_\-\.])[a-zA-Z0-9_\-\.]+$";
        check.broken("name", name, &format!("satisfy regular expression pattern: {pattern}"));
    }
    let name = check.required("name", request.name, NAME);
    let description = check.optional("description", request.description, DESCRIPTION);
    let routing = request.routing_configuration.map(|routes| read_routing(&mut check, routes));
    let routing = check.present("routingConfiguration", routing);
    check.finish()?;
    let alias = app.engine.create_alias(name, description, routing).await?;
    sparse(json!({"stateMachineAliasArn": alias.arn, "creationDate": seconds(alias.created)}))
}

pub async fn update_alias(app: &App, request: AliasRequest) -> Answer {
    let mut check = Check::default();
    let arn = check.required("stateMachineAliasArn", request.state_machine_alias_arn, ARN);
    let description = check.optional("description", request.description, DESCRIPTION);
    let routing = request.routing_configuration.map(|routes| read_routing(&mut check, routes));
    check.finish()?;
    if description.is_none() && routing.is_none() {
        return Err(invalid(
            "Either the description or the routing configuration must be specified",
        ));
    }
    let alias = app.engine.update_alias(&arn, description, routing).await?;
    sparse(json!({"updateDate": seconds(alias.updated)}))
}

pub async fn delete_alias(app: &App, request: AliasRequest) -> Answer {
    let arn = Check::only("stateMachineAliasArn", request.state_machine_alias_arn, ARN)?;
    app.engine.delete_alias(&arn).await?;
    done()
}

pub async fn describe_alias(app: &App, request: AliasRequest) -> Answer {
    let arn = Check::only("stateMachineAliasArn", request.state_machine_alias_arn, ARN)?;
    let alias = app.engine.alias(&arn).await?;
    let routing = alias.routing.into_iter();
    let routing =
        routing.map(|to| json!({"stateMachineVersionArn": to.version_arn, "weight": to.weight}));
    sparse(json!({
        "stateMachineAliasArn": alias.arn,
        "name": alias.name,
        "description": alias.description,
        "routingConfiguration": routing.collect::<Vec<_>>(),
        "creationDate": seconds(alias.created),
        "updateDate": seconds(alias.updated),
    }))
}
