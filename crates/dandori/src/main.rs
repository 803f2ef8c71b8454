//! The command line: parses arguments, runs one command, and turns its verdict into an exit status.
//!
//! ```sh
//! dandori validate orders.asl.json   # 0 if it is valid, 1 if not, 2 if it cannot be read
//! ```

mod client;
mod commands;
mod config;
mod context;
mod definition;
mod deployment;
mod report;
mod signals;
mod wiring;
mod workload;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::context::Context;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The answer of a command that was able to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    /// It failed, is invalid, or does not fit.
    No,
}

impl From<bool> for Verdict {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Durable Step Functions workflows and an S3 Inventory catalog in one binary.
#[derive(Parser)]
#[command(name = "dandori", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Catalog a sample bucket, run example workflows and serve the console
    Demo(commands::demo::Args),
    /// Serve the Step Functions API, REST and the console
    Serve(commands::serve::Args),
    /// Run a CDK, SAM or Serverless app, and keep up with edits to it
    Dev(commands::dev::Args),
    /// Run one execution with no server and print its output
    Run(commands::run::Args),
    /// Report every problem in definitions
    Validate(commands::validate::Args),
    /// Draw a definition as SVG or Mermaid
    Graph(commands::graph::Args),
    /// Run workflows' test cases in virtual time
    Test(commands::test::Args),
    /// Estimate what a workflow costs on AWS
    Cost(commands::cost::Args),
    /// Create or update state machines on a server
    Deploy(commands::deploy::Args),
    /// List, show and delete the state machines on a server
    Machines(commands::machines::Args),
    /// Start, inspect, stop and redrive executions on a server
    Executions(commands::executions::Args),
    /// List who changed what on a server, and who was refused
    Audit(commands::audit::Args),
    /// List a server's job queues and the jobs on them
    Jobs(commands::jobs::Args),
    /// Run a server's calls of a function on this machine, or serve an activity
    Worker(commands::worker::Args),
    /// List a server's functions, with their workers and waiting calls
    Workers,
    /// Refresh and question the dataset catalog
    Catalog(commands::catalog::Args),
    /// Back up, restore or move the server's store
    Store(commands::store::Args),
    #[command(hide = true)]
    Child(commands::child::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let Cli { command, context } = Cli::parse_from(wiring::with_double_dashes(std::env::args_os()));
    wiring::jsonata::install_sandbox();
    match dispatch(command, &context) {
        Ok(Verdict::Yes) => ExitCode::SUCCESS,
        Ok(Verdict::No) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn dispatch(command: Command, context: &Context) -> anyhow::Result<Verdict> {
    match command {
        Command::Demo(args) => commands::demo::run(args, context),
        Command::Serve(args) => commands::serve::run(args, context),
        Command::Dev(args) => commands::dev::run(args, context),
        Command::Run(args) => commands::run::run(args, context),
        Command::Validate(args) => commands::validate::run(args, context),
        Command::Graph(args) => commands::graph::run(args, context),
        Command::Test(args) => commands::test::run(args, context),
        Command::Cost(args) => commands::cost::run(args, context),
        Command::Deploy(args) => commands::deploy::run(args, context),
        Command::Machines(args) => commands::machines::run(args, context),
        Command::Executions(args) => commands::executions::run(args, context),
        Command::Audit(args) => commands::audit::run(args, context),
        Command::Jobs(args) => commands::jobs::run(args, context),
        Command::Worker(args) => commands::worker::run(args, context),
        Command::Workers => commands::workers::run(context),
        Command::Catalog(args) => commands::catalog::run(args, context),
        Command::Store(args) => commands::store::run(args, context),
        Command::Child(args) => commands::child::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dandori", &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
            Ok(Verdict::Yes)
        }
    }
}

/// A reader such as `head` has seen enough, which is no fault.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
