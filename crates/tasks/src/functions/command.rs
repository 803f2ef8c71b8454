//! `command` functions: one process per call, with JSON on standard input and output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::MAX_RESULT_BYTES;
use super::failure::Fault;
use super::group::Group;
use super::invocation::Invocation;
use super::launch::Launch;
use super::log::{Log, Output};
use crate::error_document::error_type;

pub(super) async fn run(
    launch: &Launch,
    invocation: &Invocation,
    log: &mut Log<'_>,
) -> Result<Bytes, Fault> {
    let spawn = async {
        let (output, stderr) = Output::open()?;
        let mut command = launch.command()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        io::Result::Ok((output, Group::spawn(command).await?))
    };
    let (output, (group, child)) =
        spawn.await.map_err(|error| Fault::cannot_start(launch.program(), &error))?;
    output.record(log, exchange(group, child, invocation.event.clone(), invocation.timeout)).await
}

async fn exchange(
    group: Group,
    mut child: Child,
    event: Bytes,
    timeout: Duration,
) -> Result<Bytes, Fault> {
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program is free to ignore its input.
            let _ = stdin.write_all(&event).await;
        }
        Ok(())
    };
    let collect = async {
        let mut result = Vec::new();
        if let Some(stdout) = stdout {
            let read = stdout.take(MAX_RESULT_BYTES as u64 + 1).read_to_end(&mut result).await;
            read.map_err(|error| Fault::Exited(Err(error)))?;
        }
        if result.len() > MAX_RESULT_BYTES { Err(Fault::TooLarge) } else { Ok(Bytes::from(result)) }
    };
    let wait = async {
        let status = child.wait().await;
        // What it left running would hold the pipes open.
        drop(group);
        Ok(status)
    };
    let all = tokio::time::timeout(timeout, async { tokio::try_join!(feed, collect, wait) });
    match all.await.map_err(|_| Fault::TimedOut(timeout))?? {
        ((), result, Ok(status)) if status.success() => Ok(result),
        ((), result, _) if error_type(&result).is_some() => Err(Fault::Reported(result)),
        ((), _, status) => Err(Fault::Exited(status)),
    }
}
