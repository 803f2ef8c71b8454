//! Creates an app's machines, aliases and activities, in this process or on a server.

use anyhow::Context as _;
use dandori_apps::{Activity, Machine, Tags};
use dandori_server::rest::views::{Deploy, Deployed};
use dandori_server::{App, protocol};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{Client, Refusal};
use crate::report::{Report, Verb};

/// The tag that tells which stack a machine came from.
const STACK_TAG: &str = "dandori:stack";

#[derive(Clone, Copy)]
pub enum Registry<'a> {
    Local(&'a App),
    Remote(&'a Client),
}

impl Registry<'_> {
    /// Creates or updates a machine, with its tags and aliases.
    pub async fn deploy(
        self,
        machine: &Machine,
        publish: bool,
        report: &mut Report,
    ) -> anyhow::Result<Deployed> {
        let deployed = async {
            let request = Deploy {
                name: machine.name.clone(),
                definition: RawValue::from_string(machine.source.text.clone())?,
                express: match self {
                    // `deploy` need not be told again that a machine is Express.
                    Self::Remote(_) if machine.declared.is_none() => {
                        machine.express.then_some(true)
                    }
                    _ => Some(machine.express),
                },
                role_arn: machine.role_arn.clone(),
                publish: publish || machine.publish,
            };
            let deployed: Deployed = match self {
                Self::Local(app) => app.deploy(request).await?,
                Self::Remote(client) => client.post(&["machines"], &request).await?,
            };
            let mut tags = machine.tags.clone();
            tags.extend(machine.declared.iter().map(|it| (STACK_TAG.to_owned(), it.stack.clone())));
            let has_new_tags = self.tag(&deployed.arn, &tags).await?;
            let shown = deployed.version_arn.as_ref().unwrap_or(&deployed.arn);
            report.add(Verb::of(deployed.created, deployed.changed || has_new_tags), shown.clone());
            for alias in &machine.aliases {
                self.point_alias(&deployed, alias, report).await?;
            }
            anyhow::Ok(deployed)
        };
        deployed.await.with_context(|| format!("cannot deploy {}", machine.name))
    }

    /// `arn` is what the activity's will be.
    pub async fn create_activity(
        self,
        activity: &Activity,
        arn: String,
        report: &mut Report,
    ) -> anyhow::Result<()> {
        let is_new = self.look_up("DescribeActivity", json!({"activityArn": arn})).await?.is_none();
        if is_new {
            let created = self.call("CreateActivity", json!({"name": activity.name})).await;
            created.with_context(|| format!("cannot create the activity {}", activity.name))?;
        }
        let has_new_tags = self.tag(&arn, &activity.tags).await?;
        report.add(Verb::of(is_new, has_new_tags), arn);
        Ok(())
    }

    /// The stack that deployed the machine with this ARN, if there is such a machine and one did.
    pub async fn stack_of(self, arn: &str) -> anyhow::Result<Option<String>> {
        Ok(self.tags(arn).await?.swap_remove(STACK_TAG))
    }

    async fn tags(self, arn: &str) -> anyhow::Result<Tags> {
        let listed = self.look_up("ListTagsForResource", json!({"resourceArn": arn})).await?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let tags = listed.iter().filter_map(|it| it["tags"].as_array()).flatten();
        Ok(tags.map(|tag| (text(&tag["key"]), text(&tag["value"]))).collect())
    }

    /// Tells whether any tag was new.
    async fn tag(self, arn: &str, tags: &Tags) -> anyhow::Result<bool> {
        if tags.is_empty() {
            return Ok(false);
        }
        let present = self.tags(arn).await?;
        let new = tags.iter().filter(|(key, value)| present.get(*key) != Some(value));
        let new: Vec<Value> = new.map(|(key, value)| json!({"key": key, "value": value})).collect();
        if !new.is_empty() {
            self.call("TagResource", json!({"resourceArn": arn, "tags": new})).await?;
        }
        Ok(!new.is_empty())
    }

    async fn point_alias(
        self,
        deployed: &Deployed,
        name: &str,
        report: &mut Report,
    ) -> anyhow::Result<()> {
        let arn = format!("{}:{name}", deployed.arn);
        let routing = json!([{"stateMachineVersionArn": deployed.version_arn, "weight": 100}]);
        let mut request = json!({"stateMachineAliasArn": arn});
        let present = self.look_up("DescribeStateMachineAlias", request.clone()).await?;
        let verb = match present {
            Some(alias) if alias["routingConfiguration"] == routing => Verb::Unchanged,
            Some(_) => {
                request["routingConfiguration"] = routing;
                self.call("UpdateStateMachineAlias", request).await?;
                Verb::Updated
            }
            None => {
                let request = json!({"name": name, "routingConfiguration": routing});
                self.call("CreateStateMachineAlias", request).await?;
                Verb::Created
            }
        };
        report.add(verb, arn);
        Ok(())
    }

    /// `None` if what the request names is not there.
    async fn look_up(self, operation: &str, request: Value) -> anyhow::Result<Option<Value>> {
        let is_absent = |code: &str| code.ends_with("NotFound") || code.ends_with("DoesNotExist");
        match self.call(operation, request).await {
            Err(error) if error.downcast_ref().is_some_and(|it: &Refusal| is_absent(&it.code)) => {
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    async fn call(self, operation: &str, request: Value) -> anyhow::Result<Value> {
        let app = match self {
            Self::Remote(client) => return client.call(operation, &request).await,
            Self::Local(app) => app,
        };
        match protocol::call(app, operation, request.to_string().as_bytes()).await {
            Ok(answer) => Ok(serde_json::from_slice(&answer)?),
            Err(error) => {
                let dandori_server::rest::Error { code, message, .. } = error.into();
                Err(Refusal { code: code.to_owned(), message }.into())
            }
        }
    }
}
