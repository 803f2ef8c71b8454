//! Joins a server as a worker for one function, and joins again whenever the connection breaks.

use std::time::Duration;

use anyhow::Context as _;
use dandori_server::rest::workers::{FUNCTION_ARN, Join, PROTOCOL};
use dandori_tasks::functions::{Functions, serve_calls};
use reqwest::Upgraded;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Args, FIRST_RETRY_DELAY, host_of, insist};
use crate::client::Client;
use crate::wiring::WorkerFunction;

const JOIN_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) async fn serve(
    args: &Args,
    job: &WorkerFunction,
    client: &Client,
    stopping: &CancellationToken,
) -> anyhow::Result<()> {
    let name = args.name.clone().unwrap_or_else(host_name);
    let join = Join { function: job.name.clone(), name, slots: job.slots() };
    // Kept from one connection to the next, and with it the warm processes.
    let mut functions = Functions::default();
    loop {
        let joining = insist("join", || connect(client, &join));
        let Some(joined) = stopping.run_until_cancelled(joining).await else { return Ok(()) };
        let (arn, connection) = joined?;
        let mut host = host_of(&arn)?;
        // Otherwise a handler's answer to a task token would go to AWS.
        host.variables.insert("AWS_ENDPOINT_URL_SFN".to_owned(), client.url().to_owned());
        let function = job.start(host, &mut functions)?;
        tracing::info!(function = join.function, name = join.name, "joined");
        match serve_calls(&function, connection, stopping).await {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!(%error, "lost the server, and with it any calls in hand"),
        }
        sleep(FIRST_RETRY_DELAY).await;
    }
}

/// Gives the function's ARN and the connection.
async fn connect(client: &Client, join: &Join) -> anyhow::Result<(String, Upgraded)> {
    let response = timeout(JOIN_TIMEOUT, client.upgrade(&["workers"], join, PROTOCOL)).await??;
    let arn = response.headers().get(FUNCTION_ARN).context("the server named no function")?;
    Ok((arn.to_str()?.to_owned(), response.upgrade().await?))
}

fn host_name() -> String {
    let name = std::process::Command::new("uname").arg("-n").output();
    let name = name.map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
    name.ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "worker".to_owned())
}
