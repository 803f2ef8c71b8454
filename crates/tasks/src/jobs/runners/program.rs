//! Runs a scheduler's own commands, which know its users' settings and credentials best.

use std::io::{self, ErrorKind, Seek, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

/// How long one may take. Slurm's give up on a silent controller sooner.
pub(in crate::jobs) const COMMAND_PATIENCE: Duration = Duration::from_secs(60);
/// How much of what one says on failing is passed on.
const MAX_COMPLAINT_BYTES: usize = 1000;

/// Why a command gave no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot run {0}: it is not on the server's PATH")]
    Missing(String),
    #[error("{0}")]
    Failed(String),
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

/// `program` in the server's environment, less Dandori's own variables and the `unwanted`.
pub(super) fn command(program: &str, unwanted: impl Fn(&str) -> bool) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("DANDORI_") || unwanted(name)) {
            command.env_remove(name);
        }
    }
    // In a group of its own, a Ctrl-C that is meant for Dandori does not cut it short.
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    command
}

/// Returns what the command printed. Its `input` comes from a file that has no name, since half of
/// it could be left in a pipe if Dandori died.
pub(super) async fn run(mut command: Command, input: Option<Vec<u8>>) -> Result<Vec<u8>, Error> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let failed = |error: &dyn std::fmt::Display| Error::Failed(format!("{program}: {error}"));
    let start = move || {
        command.stdin(input.map_or(Ok(Stdio::null()), |input| file_of(&input))?);
        io::Result::Ok(command.spawn())
    };
    let started = tokio::task::spawn_blocking(start).await.map_err(|error| failed(&error))?;
    let child = match started.map_err(|error| failed(&error))? {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(Error::Missing(program)),
        child => child.map_err(|error| failed(&error))?,
    };
    let output = tokio::time::timeout(COMMAND_PATIENCE, child.wait_with_output()).await;
    let output = output.map_err(|_| failed(&"Timed out"))?.map_err(|error| failed(&error))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let said = Vec::from_iter(said.split_whitespace()).join(" ");
    // What went wrong in the end comes last.
    match &said[said.ceil_char_boundary(said.len().saturating_sub(MAX_COMPLAINT_BYTES))..] {
        "" => Err(failed(&output.status)),
        said => Err(Error::Failed(said.to_owned())),
    }
}

fn file_of(input: &[u8]) -> io::Result<Stdio> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file.into())
}
