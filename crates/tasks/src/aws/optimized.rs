//! What the optimized integrations add to a plain call.

use dandori_asl::{Failure, Pattern};
use dandori_engine::Task;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::address::field;
use super::model::Action;
use super::names::Dialect;
use super::wire::Response;
use super::{Aws, Error, Target, emr, headers};
use crate::error_document;

pub(super) const ONE_ECS_TASK: &str =
    "ecs:runTask runs one task; for more, use a Map state or aws-sdk:ecs:runTask";

/// Why an optimized integration cannot run, if it cannot.
pub(super) fn obstacle(service: &str, action: &str) -> Option<String> {
    matches!((service, action), ("eks", "call" | "runJob"))
        .then(|| format!("eks:{action} calls Kubernetes's own API, which is not supported"))
}

impl Aws {
    pub(super) async fn call_optimized(
        &self,
        action: Action,
        target: &Target,
        task: &Task,
    ) -> Result<Value, Error> {
        let parameters = task.call.parameters.value();
        if target.is_function {
            let name = json!({"FunctionName": task.call.resource.arn});
            let (mut result, _) =
                self.invoke(action, &name, task.call.parameters.text().to_owned()).await?;
            return Ok(result["Payload"].take());
        }
        let (mut result, response) = match (target.service.as_str(), action.name) {
            ("bedrock", "InvokeModel") => return self.invoke_model(action, parameters).await,
            ("bedrockagentcore", "InvokeHarness") => {
                return self.invoke_harness(action, parameters).await;
            }
            // Creation refuses a `Count`, but cannot see into arguments that are computed whole.
            ("ecs", "RunTask")
                if target.pattern == Pattern::Sync
                    && field(parameters, "Count").is_some_and(|count| *count != 1) =>
            {
                return Err(Error::Parameters(ONE_ECS_TASK.to_owned()));
            }
            (emr::SERVICE, _) => {
                let parameters = self.emr_parameters(&target.action, parameters).await?;
                self.exchange(action, Dialect::Optimized, &parameters, None).await?
            }
            ("events", "PutEvents") => {
                return self.put_events(action, parameters, &task.execution_arn).await;
            }
            ("lambda", "Invoke") => {
                let mut rest = parameters.clone();
                let payload = rest.as_object_mut().and_then(|fields| fields.remove("Payload"));
                self.invoke(action, &rest, lambda_payload(payload.as_ref())).await?
            }
            _ => self.exchange(action, Dialect::Optimized, parameters, None).await?,
        };
        let given = |name| field(parameters, name).cloned().unwrap_or_default();
        match (target.service.as_str(), action.name) {
            (emr::SERVICE, _) => emr::rename_result(&mut result),
            ("emrserverless", "StartApplication" | "StopApplication" | "DeleteApplication") => {
                result["ApplicationId"] = given("ApplicationId");
            }
            ("glue", "StartJobRun") => result["JobName"] = given("JobName"),
            // ECS reports tasks that it could not place in a response of success.
            ("ecs", "RunTask")
                if target.pattern != Pattern::RequestResponse
                    && !result["Failures"][0].is_null() =>
            {
                return Err(Error::Failed(Failure::new(
                    "AmazonECS.Unknown",
                    result["Failures"].to_string(),
                )));
            }
            _ => {}
        }
        headers::add_metadata(&mut result, response.status().as_u16(), response.headers());
        Ok(result)
    }

    /// Invokes a function. The result's `Payload` is JSON, and the function's own error is a failure.
    async fn invoke(
        &self,
        action: Action,
        parameters: &Value,
        payload: String,
    ) -> Result<(Value, Response), Error> {
        let (mut result, response) =
            self.exchange(action, Dialect::Optimized, parameters, Some(payload.into())).await?;
        let text = result["Payload"].as_str().unwrap_or_default();
        if !result["FunctionError"].is_null() {
            return Err(Error::Failed(error_document::reported(response.body())));
        }
        result["Payload"] = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        Ok((result, response))
    }

    async fn put_events(
        &self,
        action: Action,
        parameters: &Value,
        execution_arn: &str,
    ) -> Result<Value, Error> {
        let mut parameters = parameters.clone();
        let entries = parameters.get_mut("Entries").and_then(Value::as_array_mut);
        for entry in entries.into_iter().flatten().filter_map(Value::as_object_mut) {
            if let Value::Array(resources) = entry.entry("Resources").or_insert_with(|| json!([])) {
                resources.extend([machine_arn(execution_arn).into(), execution_arn.into()]);
            }
        }
        let (result, _) = self.exchange(action, Dialect::Optimized, &parameters, None).await?;
        if result["FailedEntryCount"].as_u64().is_some_and(|count| count > 0) {
            return Err(Error::Failed(Failure::new("EventBridge.FailedEntry", result.to_string())));
        }
        Ok(result)
    }
}

/// The event that `lambda:invoke` sends for its `Payload`. A string that holds JSON stands for that
/// JSON, as it does on AWS.
pub fn lambda_payload(payload: Option<&Value>) -> String {
    match payload {
        None | Some(Value::Null) => "{}".to_owned(),
        Some(Value::String(text)) if serde_json::from_str::<IgnoredAny>(text).is_ok() => {
            text.clone()
        }
        Some(value) => value.to_string(),
    }
}

fn machine_arn(execution_arn: &str) -> String {
    let parts = execution_arn.split(':').take(7).enumerate();
    parts
        .map(|(at, part)| if at == 5 { "stateMachine" } else { part })
        .collect::<Vec<_>>()
        .join(":")
}
