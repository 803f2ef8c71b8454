//! `dandori catalog`: puts a question to the local catalog or to a server, and prints the answer.

mod findings;
mod grid;
mod progress;
mod show;
mod show_sync;

use std::io::{self, Write};
use std::path;

use anyhow::{anyhow, bail, ensure};
use dandori_catalog::questions::find::FindRequest;
use dandori_catalog::questions::sql::SqlRequest;
use dandori_catalog::questions::{
    self, Question, Service, breakdown, check, cost, datasets, diff, du, fit, history, in_full, ls,
    pins, refresh, setup, sources, sync, syncs,
};
use dandori_inventory::Stores;

use self::progress::Progress;
pub use self::show::Show;
use crate::Verdict;
use crate::client::Client;
use crate::context::{Context, printable};
use crate::wiring::catalog::{anchor, service};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Box<Command>,
    /// Print CSV
    #[arg(long, global = true, help_heading = "Global options")]
    csv: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Refresh(refresh::RefreshRequest),
    Scan(refresh::ScanRequest),
    Sources(sources::SourcesRequest),
    Mark(sources::MarkRequest),
    Forget(sources::ForgetRequest),
    Datasets(datasets::DatasetsRequest),
    Du(du::DuRequest),
    Ls(ls::LsRequest),
    Breakdown(breakdown::BreakdownRequest),
    Find(FindRequest),
    History(history::HistoryRequest),
    Diff(diff::DiffRequest),
    Check(check::CheckRequest),
    Accept(check::accept::AcceptRequest),
    Configure(check::settings::ConfigureRequest),
    Settings(check::settings::SettingsRequest),
    Fit(fit::FitRequest),
    Sync(sync::SyncRequest),
    Syncs(syncs::SyncsRequest),
    StopSync(syncs::StopSyncRequest),
    Cost(cost::CostRequest),
    Pin(pins::PinRequest),
    Pins(pins::PinsRequest),
    Unpin(pins::UnpinRequest),
    Setup(setup::SetupRequest),
    Sql(SqlRequest),
}

pub fn run(Args { mut command, csv }: Args, context: &Context) -> anyhow::Result<Verdict> {
    ensure!(!(csv && context.json), "give --csv or --json, not both");
    if context.server.is_some() {
        command.resolve_paths()?;
    }
    let asker = Asker { context, csv };
    let verdict = match *command {
        Command::Refresh(request) => asker.print(request),
        Command::Scan(request) => asker.print(request),
        Command::Sources(request) => asker.print(request),
        Command::Mark(request) => asker.print(request),
        Command::Forget(request) => asker.print(request),
        Command::Datasets(request) => asker.print(request),
        Command::Du(request) => asker.print(request),
        Command::Breakdown(request) => asker.print(request),
        Command::Ls(request) => asker.print(request),
        Command::Find(request) if request.format.is_some() && !context.json => {
            asker.export(request)
        }
        Command::Find(request) if csv && request.limit.is_none() => asker.export(request),
        Command::Find(request) => asker.print(request),
        Command::History(request) => asker.print(request),
        Command::Diff(request) => asker.print(request),
        Command::Check(request) => asker.print(request),
        Command::Accept(request) => asker.print(request),
        Command::Configure(request) => asker.print(request),
        Command::Settings(request) => asker.print(request),
        Command::Fit(request) if context.server.is_some() => request
            .answer_through(|fit| asker.ask(fit), |find| asker.ask(find))
            .and_then(|answer| asker.show(&answer)),
        Command::Fit(request) => asker.print(request),
        Command::Sync(request) => {
            super::serve::allow_files(sync::OPEN_FILES);
            asker.print(request)
        }
        Command::Syncs(_) | Command::StopSync(_) if context.server.is_none() => {
            bail!("only a server follows its syncs: name one with --server")
        }
        Command::Syncs(request) => asker.print(request),
        Command::StopSync(request) => asker.print(request),
        Command::Cost(request) => asker.print(request),
        Command::Pin(request) => asker.print(request),
        Command::Pins(request) => asker.print(request),
        Command::Unpin(request) => asker.print(request),
        Command::Setup(request) => asker.print(request),
        Command::Sql(request) => asker.print(request),
    };
    verdict.map_err(plain)
}

impl Command {
    /// Paths are typed here, so they must not be read as the server's working folder has them.
    fn resolve_paths(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Refresh(refresh::RefreshRequest { location: Some(location), .. })
            | Self::Sync(sync::SyncRequest { path: location, .. })
            | Self::Scan(refresh::ScanRequest { location, .. }) => {
                *location = anchor(location, &path::absolute(".")?);
            }
            _ => {}
        }
        Ok(())
    }
}

struct Asker<'a> {
    context: &'a Context,
    csv: bool,
}

impl Asker<'_> {
    fn print<Q: Question<Answer: Show>>(&self, question: Q) -> anyhow::Result<Verdict> {
        let answer = if self.csv {
            in_full(question, |question| self.ask(question))?
        } else {
            self.ask(question)?
        };
        self.show(&answer)
    }

    fn show(&self, answer: &impl Show) -> anyhow::Result<Verdict> {
        if self.csv {
            crate::context::write_answer(&answer.table().csv(true)?)?;
        } else {
            self.context.print(answer, Show::show)?;
        }
        if let Some(remark) = answer.remark().filter(|_| !self.context.json) {
            writeln!(io::stderr(), "{remark}")?;
        }
        Ok(answer.verdict().into())
    }

    /// Prints rows as they are found, since there may be more than any answer holds.
    fn export(&self, request: FindRequest) -> anyhow::Result<Verdict> {
        let context = self.context;
        if context.server.is_some() {
            let (client, path) = (Client::new(context)?, ["catalog", "find.csv"]);
            context.block_on(client.download(&path, &request, io::stdout()))?;
        } else {
            for (part, table) in request.export(&self.local()?)?.enumerate() {
                io::stdout().write_all(&table?.csv(part == 0)?)?;
            }
        }
        Ok(Verdict::Yes)
    }

    fn ask<Q: Question>(&self, question: Q) -> anyhow::Result<Q::Answer> {
        let context = self.context;
        if context.server.is_some() {
            return context.block_on(Client::new(context)?.post(&["catalog", Q::NAME], &question));
        }
        Ok(question.answer(&self.local()?)?)
    }

    fn local(&self) -> anyhow::Result<Service> {
        let stores = Stores::new(self.context.config()?.buckets.clone());
        let progress = Progress::default();
        let service = service(self.context, stores)?.with_any_folder();
        Ok(service.with_observer(move |step| progress.show(step)))
    }
}

/// A question's error can quote keys, which anyone who writes to the bucket chooses.
fn plain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast::<questions::Error>() {
        Ok(error) => {
            anyhow!(error.to_string().lines().map(printable).collect::<Vec<_>>().join("\n"))
        }
        Err(other) => other,
    }
}
