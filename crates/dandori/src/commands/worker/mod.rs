//! `dandori worker`: runs a server's calls of a function, or an activity's tasks, on this machine.

mod activity;
mod function;

use std::pin::pin;
use std::time::Duration;

use anyhow::{bail, ensure};
use dandori_tasks::functions::Host;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Refusal};
use crate::context::{Context, LogFormat, init_logging};
use crate::{Verdict, signals, wiring};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(200);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  DANDORI_KEY=… dandori worker --function make-gif --server https://dandori.example.com
  dandori worker render --function make-gif      Serve the activity `render` with it instead

SIGTERM or Ctrl-C lets the calls in hand finish, and a second one quits at once.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Serve this activity instead: its ARN, or its name, in which case it is created if missing
    activity: Option<String>,
    /// The function in the configuration file that does the work
    #[arg(long, value_name = "NAME")]
    function: String,
    /// How often to tell the server that an activity's task is alive, and learn whether it was stopped
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = humantime::parse_duration)]
    heartbeat: Duration,
    /// What the server calls this worker [default: the host's name, or for an activity the function's]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    init_logging("info", LogFormat::Text);
    ensure!(!args.heartbeat.is_zero(), "--heartbeat must be above zero");
    let (config, scratch) = (context.config()?, TempDir::with_prefix("dandori-")?);
    let job = wiring::WorkerFunction::read(config, &args.function, scratch.path())?;
    let (client, stopping) = (Client::new(context)?, CancellationToken::new());
    context.block_on(async {
        let mut signals = signals::Stop::listen()?;
        let mut work = pin!(async {
            match &args.activity {
                Some(activity) => activity::serve(activity, &args, &job, client, &stopping).await,
                None => function::serve(&args, &job, &client, &stopping).await,
            }
        });
        loop {
            tokio::select! {
                ended = &mut work => return ended.map(|()| Verdict::Yes),
                () = signals.next() => {}
            }
            ensure!(!stopping.is_cancelled(), "stopped with work unfinished");
            tracing::info!("finishing the work in hand; signal again to quit now");
            stopping.cancel();
        }
    })
}

/// The region and account of a server, as one of its ARNs has them.
fn host_of(arn: &str) -> anyhow::Result<Host> {
    let [_, _, _, region, account, ..] = arn.split(':').collect::<Vec<_>>()[..] else {
        bail!("{arn} is not an ARN");
    };
    Ok(Host { region: region.to_owned(), account: account.to_owned(), ..Host::default() })
}

/// Repeats a request until the server gives a firm answer, so that a worker outlasts its restart.
async fn insist<T, F>(what: &str, request: impl Fn() -> F) -> Result<T, Refusal>
where
    F: Future<Output = anyhow::Result<T>>,
{
    let mut delay = FIRST_RETRY_DELAY;
    loop {
        let error = match request().await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let error = match error.downcast::<Refusal>() {
            Ok(refusal) if !is_passing(&refusal) => return Err(refusal),
            Ok(refusal) => refusal.into(),
            Err(error) => error,
        };
        if delay == FIRST_RETRY_DELAY {
            let error = format!("{error:#}");
            tracing::warn!(request = what, error, "trying again until the server answers");
        }
        tokio::time::sleep(delay).await;
        delay = (delay * 2).min(MAX_RETRY_DELAY);
    }
}

fn is_passing(refusal: &Refusal) -> bool {
    ["Throttling", "Internal", "ServiceUnavailable", "ActivityWorkerLimitExceeded"]
        .iter()
        .any(|kind| refusal.code.starts_with(kind))
}
