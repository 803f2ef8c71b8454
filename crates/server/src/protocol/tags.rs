//! Operations on tags.

use dandori_engine::registry::Tags;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Answer;
use super::check::{ARN, Check};
use super::wire::{answer, done};
use crate::App;

#[derive(Deserialize, Serialize)]
pub struct Tag {
    key: Option<String>,
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    resource_arn: Option<String>,
    tags: Option<Vec<Tag>>,
    tag_keys: Option<Vec<String>>,
}

pub fn read(check: &mut Check, tags: Vec<Tag>) -> Tags {
    let read = |(tag, number): (Tag, usize)| {
        let key = check.required(&format!("tags.{number}.member.key"), tag.key, 1..=128);
        let value = check.optional(&format!("tags.{number}.member.value"), tag.value, 0..=256);
        (key, value.unwrap_or_default())
    };
    tags.into_iter().zip(1..).map(read).collect()
}

pub async fn add(app: &App, request: Request) -> Answer {
    let mut check = Check::default();
    let arn = check.required("resourceArn", request.resource_arn, ARN);
    let tags = check.present("tags", request.tags);
    let tags = read(&mut check, tags);
    check.finish()?;
    app.engine.change_tags(&arn, tags, Vec::new()).await?;
    done()
}

pub async fn remove(app: &App, request: Request) -> Answer {
    let mut check = Check::default();
    let arn = check.required("resourceArn", request.resource_arn, ARN);
    let keys = check.present("tagKeys", request.tag_keys);
    check.finish()?;
    app.engine.change_tags(&arn, Tags::new(), keys).await?;
    done()
}

pub async fn list(app: &App, request: Request) -> Answer {
    let tags = app.engine.tags(&Check::only("resourceArn", request.resource_arn, ARN)?).await?;
    let tags = tags.into_iter().map(|(key, value)| Tag { key: Some(key), value: Some(value) });
    answer(&json!({"tags": tags.collect::<Vec<_>>()}))
}
