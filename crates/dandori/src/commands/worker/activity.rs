//! Serves an activity with a function, through the Step Functions API.

use std::sync::Arc;
use std::time::Duration;

use dandori_asl::{Failure, Payload};
use dandori_server::rest::views::Identity;
use dandori_tasks::functions::{Function, Functions, Origin};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Args, host_of, insist};
use crate::client::{Client, Refusal};
use crate::wiring::WorkerFunction;

/// Longer than the server holds a poll, so that only a dead connection reaches it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

struct Worker {
    client: Client,
    activity_arn: String,
    name: String,
    function: Arc<Function>,
    heartbeat: Duration,
    stopping: CancellationToken,
}

/// A poll that found no work has no token.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Polled {
    task_token: Option<String>,
    input: Option<String>,
}

pub(super) async fn serve(
    activity: &str,
    args: &Args,
    job: &WorkerFunction,
    client: Client,
    stopping: &CancellationToken,
) -> anyhow::Result<()> {
    let activity_arn = resolve(&client, activity).await?;
    let worker = Arc::new(Worker {
        function: job.start(host_of(&activity_arn)?, &mut Functions::default())?,
        name: args.name.clone().unwrap_or_else(|| args.function.clone()),
        client,
        activity_arn,
        heartbeat: args.heartbeat,
        stopping: stopping.clone(),
    });
    let mut lanes: JoinSet<_> = (0..job.slots().get()).map(|_| worker.clone().serve()).collect();
    tracing::info!(activity = worker.activity_arn, "waiting for tasks");
    let mut outcome = Ok(());
    while let Some(lane) = lanes.join_next().await {
        outcome = lane?.and(outcome);
        // A refusal that ends one lane would end the others at their next poll.
        stopping.cancel();
    }
    outcome
}

/// The activity's ARN. A worker's key may not create one, so that is tried only if it is missing.
async fn resolve(client: &Client, activity: &str) -> anyhow::Result<String> {
    let is_arn = activity.starts_with("arn:");
    let arn = match is_arn {
        true => activity.to_owned(),
        false => client.get::<Identity>(&["server"], &json!({})).await?.arn("activity", activity),
    };
    let is_missing = |error: &anyhow::Error| {
        error.downcast_ref::<Refusal>().is_some_and(|it| it.code == "ActivityDoesNotExist")
    };
    let described = client.call("DescribeActivity", &json!({"activityArn": arn})).await;
    let _: IgnoredAny = match described {
        Err(error) if !is_arn && is_missing(&error) => {
            client.call("CreateActivity", &json!({"name": activity})).await?
        }
        described => described?,
    };
    Ok(arn)
}

impl Worker {
    /// Takes one task at a time, so that none waits here while another worker is free.
    async fn serve(self: Arc<Self>) -> anyhow::Result<()> {
        let request = json!({"activityArn": self.activity_arn, "workerName": self.name});
        loop {
            let poll = self.stopping.run_until_cancelled(self.call("GetActivityTask", &request));
            let Some(polled) = poll.await else { return Ok(()) };
            let Polled { task_token, input } = polled?;
            if let Some(token) = task_token.filter(|token| !token.is_empty()) {
                self.work(&token, input.unwrap_or_default()).await;
            }
        }
    }

    async fn work(&self, token: &str, input: String) {
        let origin = Origin { caller: &self.activity_arn, token: Some(token), ..Origin::default() };
        let slot = self.function.reserve().await;
        let reported = tokio::select! {
            invoked = slot.invoke(input, origin) => self.report(token, invoked.and_then(|it| it.result)).await,
            refusal = self.keep_alive(token) => Err(refusal),
        };
        if let Err(Refusal { code, .. }) = reported {
            tracing::warn!(code, "dropped a task that the server no longer wants");
        }
    }

    /// Sends heartbeats until the server refuses one: the task was stopped or has timed out.
    async fn keep_alive(&self, token: &str) -> Refusal {
        let request = json!({"taskToken": token});
        loop {
            tokio::time::sleep(self.heartbeat).await;
            if let Err(refusal) = self.call::<IgnoredAny>("SendTaskHeartbeat", &request).await {
                return refusal;
            }
        }
    }

    async fn report(&self, token: &str, result: Result<Payload, Failure>) -> Result<(), Refusal> {
        let Failure { error, cause } = match result {
            Ok(output) => {
                let request = json!({"taskToken": token, "output": output.text()});
                match self.call::<IgnoredAny>("SendTaskSuccess", &request).await {
                    Err(refusal) if !refusal.code.starts_with("Task") => {
                        let cause = format!(
                            "The result of {} bytes was refused: {refusal:.500}",
                            output.size()
                        );
                        Failure::new("States.DataLimitExceeded", cause)
                    }
                    sent => return sent.map(drop),
                }
            }
            Err(failure) => failure,
        };
        let request = json!({"taskToken": token, "error": error, "cause": cause});
        self.call::<IgnoredAny>("SendTaskFailure", &request).await.map(drop)
    }

    async fn call<T: serde::de::DeserializeOwned>(
        &self,
        operation: &str,
        request: &Value,
    ) -> Result<T, Refusal> {
        let attempt = || async {
            tokio::time::timeout(REQUEST_TIMEOUT, self.client.call(operation, request)).await?
        };
        insist(operation, attempt).await
    }
}
