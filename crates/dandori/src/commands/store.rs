//! `dandori store`: backing up, restoring and moving the server's executions and machines.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context as _, ensure};
use dandori_store::Store;
use serde_json::json;

use crate::Verdict;
use crate::context::Context;
use crate::wiring::StoreChoice;

const EXAMPLES: &str = "\
Examples:
  dandori store backup monday.sqlite
  dandori store restore monday.sqlite --data ./restored
  dandori store move postgres://dandori@db/dandori";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Copy the data folder's store to a new file, even while a server runs
    Backup {
        /// The backup
        file: PathBuf,
    },
    /// Fill a new data folder from a backup
    Restore {
        /// The backup
        file: PathBuf,
    },
    /// Copy the data folder's store into an empty PostgreSQL database; stop the server first
    Move {
        /// The database's URL
        #[arg(env = "DANDORI_DATABASE", hide_env_values = true)]
        url: String,
    },
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let data = context.data_dir()?;
    let done = match args.action {
        Action::Backup { file } => {
            let elsewhere = context.config()?.workflows.database.is_some()
                || env::var_os("DANDORI_DATABASE").is_some_and(|url| !url.is_empty());
            ensure!(
                !elsewhere,
                "DANDORI_DATABASE or [workflows] database puts the store in PostgreSQL: use pg_dump"
            );
            dandori_store::backup(&data, &file)?;
            format!("Backed up to {}", file.display())
        }
        Action::Restore { file } => {
            restore(&file, &data).with_context(|| format!("cannot restore {}", file.display()))?;
            format!("Restored into {}", data.display())
        }
        Action::Move { url } => {
            let stored = data.join(dandori_store::FILE_NAME).exists();
            ensure!(stored, "{} holds no store", data.display());
            dandori_store::copy(&Store::sqlite(&data)?, &StoreChoice::Database(url).open()?)?;
            "Copied. Start the server with --database from now on.".to_owned()
        }
    };
    context.print(&json!({"done": done}), |_| done.clone())?;
    Ok(Verdict::Yes)
}

/// Opening a store may migrate it, so a scratch copy is opened and the backup stays as it is.
fn restore(file: &Path, data: &Path) -> anyhow::Result<()> {
    let mut backup = fs::File::open(file)?;
    let target = Store::sqlite(data)?;
    let scratch = tempfile::tempdir_in(data)?;
    let mut copy = fs::File::create(scratch.path().join(dandori_store::FILE_NAME))?;
    ensure!(io::copy(&mut backup, &mut copy)? > 0, "it is empty");
    drop(copy);
    Ok(dandori_store::copy(&Store::sqlite(scratch.path())?, &target)?)
}
