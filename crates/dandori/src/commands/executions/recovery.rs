//! Stops and redrives of many executions at once, and of a Map Run's tolerated failures.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context as _, bail};
use chrono::{DateTime, SecondsFormat, Utc};
use dandori_server::rest::map_runs::{MapRun, MapRuns, RedriveFailures};
use dandori_server::rest::recovery::Tally;
use dandori_server::rest::views::Filter;
use serde::Serialize;

use super::filter::{self, Any, Ended};
use super::{POLL, Session, text};
use crate::Verdict;

/// The options of `stop` and `redrive` that take the place of one execution.
#[derive(clap::Args)]
#[group(id = "many", multiple = true)]
pub struct Many {
    /// Those of every machine, with no other filter
    #[arg(long)]
    all: bool,
    /// Take only this many, newest first
    #[arg(long)]
    limit: Option<usize>,
    /// Do not ask after the count
    #[arg(long, short)]
    yes: bool,
    /// Act on an earlier count, or finish what was interrupted
    #[arg(long, value_name = "TIME")]
    as_of: Option<DateTime<Utc>>,
}

/// A command's name, and its word for what it has done.
pub type Verb = (&'static str, &'static str);
pub const STOP: Verb = ("stop", "stopped");
pub const REDRIVE: Verb = ("redrive", "redriven");

impl Session<'_> {
    /// Counts, asks, and acts. `request` makes the body from a filter and the count's time.
    pub(super) async fn treat<R: Serialize>(
        &self,
        (verb, participle): Verb,
        (many, any, ended): (Many, Any, Ended),
        request: impl Fn(Filter, Option<DateTime<Utc>>) -> R,
    ) -> anyhow::Result<Verdict> {
        let filter = filter::of(None, any, ended);
        if !many.all && serde_html_form::to_string(&filter)?.is_empty() {
            bail!(
                "name an execution, or choose many with --machine, --search or another filter, or with --all"
            );
        }
        let (filter, path) = (Filter { limit: many.limit, ..filter }, ["executions", verb]);
        let send =
            async |as_of| self.client.post::<Tally>(&path, &request(filter.clone(), as_of)).await;
        let show = |tally: &Tally| text::tally(tally, participle);
        let as_of = match many.as_of {
            Some(as_of) => as_of,
            None => {
                let counted = send(None).await?;
                if counted.count == 0 {
                    self.context.print(&counted, show)?;
                    return Ok(counted.skipped.is_empty().into());
                }
                if !many.yes && !io::stdin().is_terminal() {
                    self.context.print(&counted, show)?;
                    writeln!(io::stderr(), "Nothing has changed. To {verb} them, add --yes.")?;
                    return Ok(Verdict::No);
                }
                write!(io::stderr(), "{}", show(&counted))?;
                if !many.yes && !is_confirmed()? {
                    return Ok(Verdict::No);
                }
                counted.as_of
            }
        };
        let time = as_of.to_rfc3339_opts(SecondsFormat::Millis, true);
        writeln!(
            io::stderr(),
            "If this is interrupted, repeat it with --as-of {time} to do the rest."
        )?;
        let done = send(Some(as_of)).await?;
        self.context.print(&done, show)?;
        Ok(done.skipped.is_empty().into())
    }

    /// Runs again the failures that one Map Run tolerated, or that any of an execution's did.
    pub(super) async fn redrive_items(
        &self,
        target: String,
        current_definition: bool,
        wait: bool,
    ) -> anyhow::Result<Verdict> {
        let mut map_runs = Vec::<MapRun>::new();
        for arn in self.runs_with_failures(target).await? {
            let request = RedriveFailures { arn, current_definition };
            map_runs.push(self.client.post(&["map-runs", "redrive"], &request).await?);
        }
        for run in &mut map_runs {
            while wait && run.status == "RUNNING" {
                tokio::time::sleep(POLL).await;
                *run = self.client.get(&["map-runs", &run.arn], &()).await?;
            }
        }
        let has_succeeded = |run: &MapRun| run.status == "SUCCEEDED" && !run.can_redrive_failures;
        let verdict = !wait || map_runs.iter().all(has_succeeded);
        self.context.print(&MapRuns { map_runs }, text::map_runs)?;
        Ok(verdict.into())
    }

    async fn runs_with_failures(&self, target: String) -> anyhow::Result<Vec<String>> {
        if target.starts_with("arn:") && target.split(':').nth(5) == Some("mapRun") {
            return Ok(vec![target]);
        }
        let path = ["executions", &self.arn(target).await?, "map-runs"];
        let MapRuns { mut map_runs } = self.client.get(&path, &()).await?;
        // With none to run again, the server says of the last why not.
        let last = map_runs.last().context("this execution has no Map Run")?.arn.clone();
        map_runs.retain(|run| run.can_redrive_failures);
        Ok(if map_runs.is_empty() {
            vec![last]
        } else {
            map_runs.into_iter().map(|run| run.arn).collect()
        })
    }
}

fn is_confirmed() -> io::Result<bool> {
    write!(io::stderr(), "Go ahead? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
