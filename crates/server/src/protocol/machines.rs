//! Operations on state machines.

use dandori_asl::{Definition, Edition};
use dandori_engine::registry::{
    Change, Logging, MachineArn, MachineDetail, NewMachine, Publish, Qualifier, Revision,
};
use dandori_engine::{Code, Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::check::{ARN, Check, DEFINITION, DESCRIPTION, NAME, PAGE_TOKEN, Paging, invalid};
use super::wire::{EncryptionConfiguration, done, machine_type, seconds, sparse};
use super::{Answer, executions, tags};
use crate::App;

/// The parameters of CreateStateMachine and UpdateStateMachine.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Save {
    name: Option<String>,
    r#type: Option<String>,
    tags: Option<Vec<tags::Tag>>,
    state_machine_arn: Option<String>,
    definition: Option<String>,
    role_arn: Option<String>,
    logging_configuration: Option<LoggingConfiguration>,
    tracing_configuration: Option<TracingConfiguration>,
    encryption_configuration: Option<EncryptionConfiguration>,
    publish: Option<bool>,
    version_description: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoggingConfiguration {
    level: Option<String>,
    include_execution_data: Option<bool>,
    destinations: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct TracingConfiguration {
    enabled: Option<bool>,
}

impl Save {
    /// Finishes `check`.
    fn settings(self, mut check: Check) -> Result<Change> {
        let definition = check.optional("definition", self.definition, DEFINITION);
        let role_arn = check.optional("roleArn", self.role_arn, ARN);
        let logging = self.logging_configuration.map(|logging| logging.read(&mut check));
        let description =
            check.optional("versionDescription", self.version_description, DESCRIPTION);
        check.finish()?;
        let publish = self.publish.unwrap_or(false);
        if description.is_some() && !publish {
            return Err(invalid("Version description can only be set when publish is true"));
        }
        Ok(Change {
            definition,
            role_arn,
            logging,
            tracing: self.tracing_configuration.map(|tracing| tracing.enabled.unwrap_or(false)),
            encryption: self.encryption_configuration.map(|it| it.read()).transpose()?,
            publish: publish.then_some(Publish { description }),
        })
    }
}

impl LoggingConfiguration {
    fn read(self, check: &mut Check) -> Logging {
        let levels = ["ALL", "ERROR", "FATAL", "OFF"];
        let level = check.one_of("loggingConfiguration.level", self.level, &levels);
        let group =
            |it: &Value| it["cloudWatchLogsLogGroup"]["logGroupArn"].as_str().map(Into::into);
        Logging {
            level: level.filter(|level| *level != "OFF").map(str::to_owned),
            include_data: self.include_execution_data.unwrap_or(false),
            log_groups: self.destinations.iter().flatten().filter_map(group).collect(),
            has_empty_list: self.destinations.is_some_and(|all| all.is_empty()),
        }
    }
}

pub async fn create(app: &App, mut request: Save) -> Answer {
    let mut check = Check::default();
    let name = check.required("name", request.name.take(), NAME);
    check.present("definition", request.definition.as_deref());
    check.present("roleArn", request.role_arn.as_deref());
    let express = check.express(request.r#type.take());
    let tags = tags::read(&mut check, request.tags.take().unwrap_or_default());
    let settings = request.settings(check)?;
    app.check_services(settings.definition.as_deref())?;
    let saved = app.engine.create_machine(NewMachine { name, express, tags, settings }).await?;
    sparse(json!({
        "stateMachineArn": saved.arn,
        "creationDate": seconds(saved.at),
        "stateMachineVersionArn": saved.version_arn,
    }))
}

pub async fn update(app: &App, mut request: Save) -> Answer {
    let mut check = Check::default();
    let arn = check.required("stateMachineArn", request.state_machine_arn.take(), ARN);
    let change = request.settings(check)?;
    if let Change {
        definition: None,
        role_arn: None,
        logging: None,
        tracing: None,
        encryption: None,
        ..
    } = change
    {
        let message = "Either the definition, the role ARN, the LoggingConfiguration, \
                       or the TracingConfiguration must be specified";
        return Err(Error::refused(Code::MissingRequiredParameter, message));
    }
    app.check_services(change.definition.as_deref())?;
    if change.definition.is_some() {
        app.engine.scope().check(&arn)?;
        app.owned.check(&arn)?;
    }
    let saved = app.engine.update_machine(&arn, change).await?;
    sparse(json!({
        "updateDate": seconds(saved.at),
        "revisionId": saved.revision_id,
        "stateMachineVersionArn": saved.version_arn,
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    state_machine_arn: Option<String>,
    execution_arn: Option<String>,
    included_data: Option<String>,
}

pub async fn delete(app: &App, request: Target) -> Answer {
    app.engine
        .delete_machine(&Check::only("stateMachineArn", request.state_machine_arn, ARN)?)
        .await?;
    done()
}

pub async fn describe(app: &App, request: Target) -> Answer {
    let mut check = Check::default();
    let arn = check.required("stateMachineArn", request.state_machine_arn, ARN);
    let with_data = check.with_data(request.included_data);
    check.finish()?;
    let MachineDetail { machine, revision, version } =
        app.engine.machine(&arn).await.map_err(|it| app.engine.blame_region(&arn, it))?;
    let members = json!({
        "stateMachineArn": arn,
        "name": machine.name,
        "label": label(&arn)?,
        "status": if machine.deleting { "DELETING" } else { "ACTIVE" },
        "type": machine_type(machine.express),
        "creationDate": seconds(version.as_ref().map_or(machine.created, |it| it.created)),
        "description": version.and_then(|version| version.description),
    });
    with_revision(members, revision, with_data)
}

pub async fn describe_for_execution(app: &App, request: Target) -> Answer {
    let mut check = Check::default();
    let arn = check.required("executionArn", request.execution_arn, ARN);
    let with_data = check.with_data(request.included_data);
    check.finish()?;
    let execution = app.engine.describe(executions::visible(&arn)?).await?;
    let revision = app.engine.revision(&execution.revision).await?;
    let machine_arn = &execution.summary.machine_arn;
    let members = json!({
        "stateMachineArn": machine_arn,
        "name": MachineArn::parse(machine_arn)?.name,
        "label": label(machine_arn)?,
        "mapRunArn": execution.summary.map_run_arn,
        "updateDate": seconds(revision.created),
    });
    with_revision(members, revision, with_data)
}

pub async fn list(app: &App, paging: Paging) -> Answer {
    let mut check = Check::default();
    let page = check.page(paging, PAGE_TOKEN);
    check.finish()?;
    let page = app.engine.machines(page).await?;
    let items = page.items.into_iter().map(|machine| {
        json!({
            "stateMachineArn": machine.arn,
            "name": machine.name,
            "type": machine_type(machine.express),
            "creationDate": seconds(machine.created),
        })
    });
    sparse(json!({"stateMachines": items.collect::<Vec<_>>(), "nextToken": page.next}))
}

fn label(arn: &str) -> Result<Option<&str>> {
    Ok(match MachineArn::parse(arn)?.qualifier {
        Some(Qualifier::Label(label)) => Some(label),
        _ => None,
    })
}

/// Answers with `members` and those that describe a revision.
fn with_revision(mut members: Value, revision: Revision, with_data: bool) -> Answer {
    let Logging { level, include_data, log_groups, has_empty_list } = revision.logging;
    let destination = |arn| json!({"cloudWatchLogsLogGroup": {"logGroupArn": arn}});
    let destinations: Vec<Value> = log_groups.iter().map(destination).collect();
    let definition = if with_data { revision.definition.as_str() } else { "{}" };
    let references =
        Definition::restore(definition, Edition::Current).ok().map(|it| it.variable_references());
    members["definition"] = json!(definition);
    members["roleArn"] = json!(revision.role_arn);
    members["revisionId"] = json!(revision.id);
    members["loggingConfiguration"] = json!({
        "level": level.as_deref().unwrap_or("OFF"),
        "includeExecutionData": include_data,
        "destinations": Some(destinations).filter(|all| has_empty_list || !all.is_empty()),
    });
    members["tracingConfiguration"] = json!({"enabled": revision.tracing});
    members["encryptionConfiguration"] = json!(EncryptionConfiguration::from(revision.encryption));
    members["variableReferences"] = json!(references.filter(|all| !all.is_empty()));
    sparse(members)
}
