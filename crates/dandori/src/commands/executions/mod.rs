//! `dandori executions`.

mod filter;
mod recovery;
mod text;
mod wait;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Context as _;
use dandori_server::rest::audit::ExecutionAudit;
use dandori_server::rest::recovery::{Failures, RedriveExecutions, StopExecutions};
use dandori_server::rest::views::{
    Changed, EventRange, Execution, Executions, Filter, History, Redrive, Start, Stop,
};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::filter::{Any, Ended};
use self::recovery::{Many, REDRIVE, STOP};
use self::wait::Deadline;
use crate::Verdict;
use crate::client::Client;
use crate::context::{Context, printable};

const PAGE: usize = 1000;
const POLL: Duration = Duration::from_millis(200);
const EXAMPLES: &str = "\
Examples:
  dandori executions start orders --input '{\"id\": 7}' --wait
  dandori executions start orders --input @order.json --name order-7
  dandori executions list orders --status failed
  dandori executions list --search 4711
  dandori executions failures --ended-since 2h
  dandori executions show orders:order-7 --history
  dandori executions redrive orders:order-7 --follow
  dandori executions redrive --machine orders --state Charge --current-definition

An EXECUTION is an ARN, or MACHINE:NAME.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start an execution and print its ARN
    Start {
        /// A name or an ARN, perhaps with :VERSION, :ALIAS or #TestCase
        machine: String,
        /// The input [default: {}]
        #[arg(long, value_name = "JSON|@FILE")]
        input: Option<String>,
        /// The execution's name [default: a UUID]
        #[arg(long)]
        name: Option<String>,
        /// Show its events as they happen, then its output
        #[arg(long, short)]
        follow: bool,
        /// Wait for its end and print its output; exit with 1 unless it succeeds
        #[arg(long, conflicts_with = "follow")]
        wait: bool,
        /// Stop waiting after this long and exit with 2, leaving it running
        #[arg(long, value_name = "DURATION", requires = "wait", value_parser = humantime::parse_duration)]
        timeout: Option<Duration>,
    },
    /// Wait for an execution's end and print its output; exit with 1 unless it succeeds
    Wait {
        /// An ARN, or MACHINE:NAME
        execution: String,
        /// Stop waiting after this long and exit with 2, leaving it running
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        timeout: Option<Duration>,
    },
    /// List executions, newest first
    List {
        /// Short for --machine
        #[arg(value_name = "MACHINE", conflicts_with_all = ["machine", "map_run"])]
        named: Option<String>,
        #[command(flatten)]
        any: Any,
        #[command(flatten)]
        ended: Ended,
        /// How many to list
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Count failed and timed-out executions by machine, state and error
    Failures {
        /// Short for --machine
        #[arg(value_name = "MACHINE", conflicts_with_all = ["machine", "map_run"])]
        named: Option<String>,
        #[command(flatten)]
        any: Any,
        #[command(flatten)]
        ended: Ended,
        /// How many groups to list
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
    },
    /// Show an execution's status, input and outcome
    Show {
        /// An ARN, or MACHINE:NAME
        execution: String,
        /// Also its events
        #[arg(long)]
        history: bool,
    },
    /// Show events as they happen, then the output; exit with 1 unless it succeeds
    Follow {
        /// An ARN, or MACHINE:NAME
        execution: String,
    },
    /// Stop a running execution, or count and then stop all that pass a filter
    Stop {
        /// An ARN, or MACHINE:NAME
        #[arg(conflicts_with_all = ["many", "any"])]
        execution: Option<String>,
        /// An error name to record
        #[arg(long)]
        error: Option<String>,
        /// A reason to record
        #[arg(long)]
        cause: Option<String>,
        #[command(flatten)]
        many: Many,
        #[command(flatten)]
        any: Any,
    },
    /// Resume an unsuccessful execution from where it ended, or count and then resume all that pass a filter
    Redrive {
        /// An ARN, or MACHINE:NAME
        #[arg(conflicts_with_all = ["many", "any", "ended"])]
        execution: Option<String>,
        /// Follow it to its end
        #[arg(long, short, visible_alias = "wait", conflicts_with_all = ["many", "any", "ended"])]
        follow: bool,
        /// Go on under the machine's current definition, if the states that it stands in still fit
        #[arg(long)]
        current_definition: bool,
        #[command(flatten)]
        many: Many,
        #[command(flatten)]
        any: Any,
        #[command(flatten)]
        ended: Ended,
    },
    /// Run again the items whose failure a Map Run tolerated
    RedriveItems {
        /// A Map Run's ARN, or the execution that started it
        #[arg(value_name = "MAP_RUN|EXECUTION")]
        target: String,
        /// Under the machine's current definition, if the states that they stand in still fit
        #[arg(long)]
        current_definition: bool,
        /// Wait for their end; exit with 1 unless all succeed
        #[arg(long)]
        wait: bool,
    },
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let session = Session { client: Client::new(context)?, context };
    context.block_on(session.run(args.action))
}

/// The ARN of the execution that the command line names by its ARN, or as `MACHINE:NAME`.
pub async fn find_arn(context: &Context, execution: String) -> anyhow::Result<String> {
    Session { client: Client::new(context)?, context }.arn(execution).await
}

struct Session<'a> {
    client: Client,
    context: &'a Context,
}

impl Session<'_> {
    async fn run(&self, action: Action) -> anyhow::Result<Verdict> {
        let client = &self.client;
        let (changed, follow): (Changed, bool) = match action {
            Action::Start { machine, input, name, follow, wait, timeout } => {
                let input = input.as_deref().map(super::run::read_input).transpose()?;
                let input =
                    input.map(|it| RawValue::from_string(it.text().to_owned())).transpose()?;
                let path = ["machines", &machine, "executions"];
                let start = Start { name, input, wait: None };
                if wait {
                    return self.start_and_wait(&path, start, &Deadline::after(timeout)).await;
                }
                (client.post(&path, &start).await?, follow)
            }
            Action::Wait { execution, timeout } => {
                return self.wait(&self.arn(execution).await?, &Deadline::after(timeout)).await;
            }
            Action::Stop { execution: Some(execution), error, cause, .. } => {
                let path = ["executions", &self.arn(execution).await?, "stop"];
                (client.post(&path, &Stop { error, cause }).await?, false)
            }
            Action::Stop { execution: None, error, cause, many, any } => {
                let request = |filter, as_of| StopExecutions {
                    filter,
                    as_of,
                    error: error.clone(),
                    cause: cause.clone(),
                };
                return self.treat(STOP, (many, any, Ended::default()), request).await;
            }
            Action::Redrive { execution: Some(execution), follow, current_definition, .. } => {
                let path = ["executions", &self.arn(execution).await?, "redrive"];
                (client.post(&path, &Redrive { current_definition }).await?, follow)
            }
            Action::Redrive { execution: None, current_definition, many, any, ended, .. } => {
                let request =
                    |filter, as_of| RedriveExecutions { filter, as_of, current_definition };
                return self.treat(REDRIVE, (many, any, ended), request).await;
            }
            Action::RedriveItems { target, current_definition, wait } => {
                return self.redrive_items(target, current_definition, wait).await;
            }
            Action::Failures { named, any, ended, limit } => {
                let filter =
                    Filter { limit: Some(limit as usize), ..filter::of(named, any, ended) };
                let failures: Failures = client.get(&["failures"], &filter).await?;
                self.context.print(&failures, text::failures)?;
                return Ok(Verdict::Yes);
            }
            Action::List { named, any, ended, limit } => {
                let filter = filter::of(named, any, ended);
                self.context.print(&self.list(filter, limit as usize).await?, text::list)?;
                return Ok(Verdict::Yes);
            }
            Action::Show { execution, history } => {
                return self.show(&self.arn(execution).await?, history).await;
            }
            Action::Follow { execution } => return self.follow(&self.arn(execution).await?).await,
        };
        if follow {
            writeln!(io::stderr(), "{}", printable(&changed.arn))?;
            return self.follow(&changed.arn).await;
        }
        self.context.print(&changed, |changed| printable(&changed.arn))?;
        Ok(Verdict::Yes)
    }

    /// An Express execution's ARN cannot be told from its name, so the server is asked.
    async fn arn(&self, execution: String) -> anyhow::Result<String> {
        if execution.starts_with("arn:") {
            return Ok(execution);
        }
        let (machine, name) = execution
            .split_once(':')
            .context("name an execution by its ARN, or as MACHINE:NAME")?;
        let filter = Filter {
            machine: Some(machine.to_owned()),
            name: Some(name.to_owned()),
            ..Filter::default()
        };
        let found =
            self.list(filter, usize::MAX).await?.executions.into_iter().find(|it| it.name == name);
        Ok(found.with_context(|| format!("{machine} has no execution called {name}"))?.arn)
    }

    async fn list(&self, mut filter: Filter, limit: usize) -> anyhow::Result<Executions> {
        let mut executions = Vec::new();
        loop {
            filter.limit = Some(PAGE.min(limit - executions.len()));
            let page: Executions = self.client.get(&["executions"], &filter).await?;
            executions.extend(page.executions);
            if page.next.is_none() || executions.len() >= limit {
                return Ok(Executions { executions, next: page.next });
            }
            filter.cursor = page.next;
        }
    }

    async fn show(&self, arn: &str, with_history: bool) -> anyhow::Result<Verdict> {
        #[derive(Serialize)]
        struct Shown {
            #[serde(flatten)]
            execution: Execution,
            audit: ExecutionAudit,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            events: Vec<Value>,
        }

        let execution = self.describe(arn).await?;
        let audit = self.client.get(&["executions", arn, "audit"], &()).await?;
        let mut shown = Shown { execution, audit, events: Vec::new() };
        let (mut range, mut more) = (EventRange::default(), with_history);
        while more {
            let page = self.next_events(arn, &mut range).await?;
            more = page.more;
            shown.events.extend(page.events);
        }
        self.context.print(&shown, |shown| {
            let events: String = shown.events.iter().map(text::event).collect();
            let parts = [text::detail(&shown.execution), super::audit::deeds(&shown.audit), events];
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
        })?;
        Ok(Verdict::Yes)
    }

    async fn follow(&self, arn: &str) -> anyhow::Result<Verdict> {
        let mut range = EventRange::default();
        loop {
            let page = self.next_events(arn, &mut range).await?;
            let lines: String = page.events.iter().map(text::event).collect();
            io::stderr().write_all(lines.as_bytes())?;
            match page.status.as_str() {
                _ if page.more => {}
                "RUNNING" | "PENDING_REDRIVE" => tokio::time::sleep(POLL).await,
                _ => break,
            }
        }
        self.report_end(&self.describe(arn).await?)
    }

    async fn describe(&self, arn: &str) -> anyhow::Result<Execution> {
        self.client.get(&["executions", arn], &()).await
    }

    /// Reads a page of events and moves `range` past it.
    async fn next_events(&self, arn: &str, range: &mut EventRange) -> anyhow::Result<History> {
        range.limit = Some(PAGE);
        let page: History = self.client.get(&["executions", arn, "history"], range).await?;
        range.after = page.events.last().and_then(|last| last["id"].as_u64()).or(range.after);
        Ok(page)
    }
}
