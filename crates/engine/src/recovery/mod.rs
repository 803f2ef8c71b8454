//! What AWS lacks on a bad day: a redrive under a mended definition, another try for a Map Run's
//! tolerated failures, and stops and redrives by a filter.

mod bulk;
pub(crate) mod revise;

use dandori_interpreter::Timestamp;

pub use self::bulk::{Bulk, Remedy, Skipped, Tally};
use crate::error::no_resource;
use crate::message::Order;
use crate::{Engine, Error, Result};

/// The definition that a redrive goes on under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Under {
    /// The one that it ended under, as on AWS.
    Own,
    /// The machine's as it is now or, if it was started through an alias, the alias's.
    Current,
}

impl Under {
    pub fn current_if(is_asked: bool) -> Self {
        if is_asked { Self::Current } else { Self::Own }
    }
}

impl Engine {
    /// Redrives an execution. It changes to the current definition only if the states that it
    /// stands in still fit, and is refused otherwise.
    pub async fn redrive_under(&self, arn: &str, under: Under) -> Result<Timestamp> {
        if under == Under::Own {
            return self.redrive(arn, None).await;
        }
        let (entry, context) = (self.find(arn).await?, self.shared().context.clone());
        if let Some(reason) = entry.not_redrivable(self.now(), self.options()) {
            return Err(Error::not_redrivable(reason));
        }
        let execution = entry.id();
        let orders = self.shared().read(move |db| revise::orders(db, &context, &[execution], None));
        let gone = || Error::no_execution(arn);
        let order = orders.await?.pop().ok_or_else(gone)??;
        self.order(execution, order).await?.inspect(|_| self.log_change(arn)).ok_or_else(gone)
    }

    /// Runs again the children whose failure a Map Run tolerated. The execution that started it
    /// stays as it is. While they run, a repeat changes nothing.
    pub async fn redrive_failures(&self, map_run_arn: &str, under: Under) -> Result<Timestamp> {
        let (run, context) = (self.find_map_run(map_run_arn).await?, self.shared().context.clone());
        let (execution, id) = (run.execution, run.id);
        let revision = match under {
            Under::Own => None,
            Under::Current => {
                self.shared().read(move |db| revise::revision_for_run(db, &context, &run)).await?
            }
        };
        let redriven = self.order(execution, Order::RedriveFailures { run: id, revision }).await?;
        redriven.inspect(|_| self.log_change(map_run_arn)).ok_or_else(|| no_resource(map_run_arn))
    }
}
