//! Carries out the work that a committed turn asked for.

use std::sync::Arc;

use dandori_store::Ticket;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{Shared, calls, export, items};
use crate::Result;
use crate::message::{Command, Work};

impl Work {
    /// The work as a future, which ends with its last word for the node. An error fails the node.
    pub(super) fn prepare(
        self,
        shared: &Arc<Shared>,
        ticket: Ticket,
        cancelled: CancellationToken,
    ) -> BoxFuture<'static, Result<Option<Command>>> {
        let shared = shared.clone();
        match self {
            Self::Call(call) => {
                // Taken before anything else happens, so that a shutdown cannot miss the call.
                let sent = call.submitted.is_none().then(|| shared.sent_calls.token());
                async move {
                    let driver = calls::Driver { shared: &shared, ticket, call: &call, cancelled };
                    driver.run(sent).await;
                    Ok(Some(Command::SlotFreed(ticket)))
                }
                .boxed()
            }
            Self::Claim { execution, attempt, holder } => {
                let sent = Some(shared.sent_calls.token());
                async move {
                    let claimed = calls::claim(&shared, execution, attempt, (holder, ticket)).await;
                    if let Some(call) = &claimed {
                        calls::Driver { shared: &shared, ticket, call, cancelled }.run(sent).await;
                    }
                    Ok(Some(Command::SlotFreed(ticket)))
                }
                .boxed()
            }
            Self::LookUp(lookup) => {
                let lease = shared.lease.lock().clone();
                let run = move || {
                    lookup.run(&mut shared.store.read_for_engine()?, &shared.context, &lease)
                };
                async move { Ok(Some(Command::Found(ticket, spawn_blocking(run).await??))) }.boxed()
            }
            Self::Interpret(mut job) => async move {
                let (program, context) = (job.program(), shared.context.clone());
                let _of_program = program.threads.acquire().await;
                let _of_all = shared.pool_threads.acquire().await;
                let ran = spawn_blocking(move || {
                    job.run(&context);
                    job
                });
                Ok(Some(Command::Interpreted(ticket, ran.await?)))
            }
            .boxed(),
            Self::Read { place, total } => async move {
                let run = place.run;
                let end =
                    cancelled.run_until_cancelled(items::feed(&shared, ticket, place, total)).await;
                Ok(end.flatten().map(|feed| Command::Feed { run, ticket, feed }))
            }
            .boxed(),
            Self::Export { place, halt, redrive_count } => async move {
                let run = place.run;
                let gathering = export::gather(&shared, ticket, place, halt, redrive_count);
                let export = cancelled.run_until_cancelled(gathering).await;
                Ok(export.map(|export| Command::Exported { run, ticket, export }))
            }
            .boxed(),
        }
    }
}
