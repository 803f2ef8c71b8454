//! Carries out the work that a committed turn asked for.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{Shared, calls, export, items};
use crate::message::{Command, Ticket, Work};

impl Work {
    pub(super) async fn carry_out(
        self,
        shared: &Arc<Shared>,
        ticket: Ticket,
        cancelled: &CancellationToken,
        interpreters: &Semaphore,
    ) {
        match self {
            Self::Call { execution, task, submitted } => {
                let driver = calls::Driver { shared, execution, ticket, task: &task };
                driver.run(submitted, cancelled).await;
            }
            Self::Interpret(mut job) => {
                let _permit = interpreters.acquire().await;
                let ran = tokio::task::spawn_blocking(move || {
                    job.run();
                    job
                });
                ran.await.into_iter().for_each(|job| shared.tell(Command::Interpreted(job)));
            }
            // These two are boxed, or every queued call would take their room.
            Self::Read { source, count } => {
                let feeding = Box::pin(items::feed(shared, ticket, *source, count));
                cancelled.run_until_cancelled(feeding).await;
            }
            Self::Export { source, halt, redrive_count } => {
                let run = source.run;
                let exporting = Box::pin(export::gather(shared, *source, halt, redrive_count));
                if let Some(export) = cancelled.run_until_cancelled(exporting).await {
                    shared.tell(Command::Exported { run, ticket, export });
                }
            }
        }
    }
}
