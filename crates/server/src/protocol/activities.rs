//! Operations on activities and task tokens.

use std::time::Duration;

use dandori_engine::registry::Arn;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::check::{ARN, Check, NAME, PAGE_TOKEN, Paging, payload};
use super::wire::{EncryptionConfiguration, answer, done, seconds, sparse};
use super::{Answer, tags};
use crate::App;

/// Just short of AWS's minute, which is also the default read timeout of its clients.
const LONG_POLL: Duration = Duration::from_secs(58);
const TOKEN: std::ops::RangeInclusive<usize> = 1..=2048;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    name: Option<String>,
    tags: Option<Vec<tags::Tag>>,
    encryption_configuration: Option<EncryptionConfiguration>,
}

pub async fn create(app: &App, request: Create) -> Answer {
    let mut check = Check::default();
    let name = check.required("name", request.name, NAME);
    let tags = tags::read(&mut check, request.tags.unwrap_or_default());
    check.finish()?;
    let encryption = request.encryption_configuration.map(EncryptionConfiguration::read);
    let encryption = encryption.transpose()?.unwrap_or_default();
    let activity = app.engine.create_activity(&name, encryption, tags).await?;
    answer(&json!({"activityArn": activity.arn, "creationDate": seconds(activity.created)}))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    activity_arn: Option<String>,
    worker_name: Option<String>,
}

pub async fn delete(app: &App, request: Target) -> Answer {
    app.engine.delete_activity(&Check::only("activityArn", request.activity_arn, ARN)?).await?;
    done()
}

pub async fn describe(app: &App, request: Target) -> Answer {
    let arn = Check::only("activityArn", request.activity_arn, ARN)?;
    let activity = app.engine.activity(&arn).await?;
    sparse(json!({
        "activityArn": activity.arn,
        "name": activity.name,
        "creationDate": seconds(activity.created),
        "encryptionConfiguration": EncryptionConfiguration::from(activity.encryption),
    }))
}

pub async fn list(app: &App, paging: Paging) -> Answer {
    let mut check = Check::default();
    let page = check.page(paging, PAGE_TOKEN);
    check.finish()?;
    let page = app.engine.activities(page).await?;
    let items = page.items.into_iter().map(
        |it| json!({"activityArn": it.arn, "name": it.name, "creationDate": seconds(it.created)}),
    );
    sparse(json!({"activities": items.collect::<Vec<_>>(), "nextToken": page.next}))
}

pub async fn poll(app: &App, request: Target) -> Answer {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Task<'a> {
        task_token: &'a str,
        input: &'a str,
    }

    let mut check = Check::default();
    let arn = check.required("activityArn", request.activity_arn, ARN);
    let worker = check.optional("workerName", request.worker_name, NAME);
    check.finish()?;
    Arn::parse(&arn, &["activity"])?;
    match app.engine.poll_activity(&arn, worker, LONG_POLL).await? {
        Some(task) => answer(&Task { task_token: &task.token, input: task.input.text() }),
        None => done(),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    task_token: Option<String>,
    output: Option<String>,
    error: Option<String>,
    cause: Option<String>,
}

pub async fn succeed(app: &App, request: Report) -> Answer {
    let mut check = Check::default();
    let token = check.required("taskToken", request.task_token, TOKEN);
    let output = check.present("output", request.output);
    check.finish()?;
    let output = payload("output", &output, app.payload_limit())?;
    app.engine.complete_task(&token, Ok(output)).await?;
    done()
}

pub async fn fail(app: &App, request: Report) -> Answer {
    let mut check = Check::default();
    let token = check.required("taskToken", request.task_token, TOKEN);
    let failure = check.failure(request.error, request.cause);
    check.finish()?;
    app.engine.complete_task(&token, Err(failure)).await?;
    done()
}

pub async fn heartbeat(app: &App, request: Report) -> Answer {
    app.engine.heartbeat(&Check::only("taskToken", request.task_token, TOKEN)?).await?;
    done()
}
