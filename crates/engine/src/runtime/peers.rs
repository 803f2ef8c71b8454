//! Keeps a node and the other nodes told of one another's functions, and looks for calls that wait
//! on those nodes and could run here.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dandori_store::NodeId;

use super::Shared;
use crate::handle::POLL_INTERVAL;
use crate::message::Command;
use crate::{FunctionStatus, Result, peers};

const EXCHANGE_INTERVAL: Duration = Duration::from_millis(500);
/// A bulletin is written again this often even if nothing has changed, so that it does not run out.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(15);

pub(super) fn spawn(shared: &Arc<Shared>) {
    let (stopped, watch) = (shared.stopped.clone(), Watch::new(shared.clone()));
    tokio::spawn(stopped.run_until_cancelled_owned(watch.run()));
}

struct Watch {
    shared: Arc<Shared>,
    /// What this node's bulletin says, and when it was written.
    published: Option<(NodeId, Vec<FunctionStatus>, Instant)>,
    exchanged: Option<Instant>,
    /// The other nodes' functions, as the node last heard of them.
    names_elsewhere: Option<BTreeSet<String>>,
    has_offered_calls: bool,
}

impl Watch {
    fn new(shared: Arc<Shared>) -> Self {
        let (published, exchanged, names_elsewhere) = (None, None, None);
        Self { shared, published, exchanged, names_elsewhere, has_offered_calls: false }
    }

    async fn run(mut self) {
        loop {
            let node = self.shared.lease.lock().node;
            // The writer reports an outage of the store, and the next round makes up for this one.
            if node != NodeId::default()
                && let Err(error) = self.round(node).await
            {
                tracing::debug!(%error, "cannot look at the other nodes' functions");
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn round(&mut self, node: NodeId) -> Result<()> {
        let own = self.shared.context.tasks.functions();
        if self.exchanged.is_none_or(|at| at.elapsed() >= EXCHANGE_INTERVAL) {
            self.exchanged = Some(Instant::now());
            self.publish(node, own.clone()).await?;
            self.read_bulletins(node).await?;
        }
        let with_slots = own.into_iter().filter(|function| function.slots() > 0);
        self.offer_calls(with_slots.map(|function| function.name).collect()).await
    }

    async fn publish(&mut self, node: NodeId, own: Vec<FunctionStatus>) -> Result<()> {
        if let Some((id, said, at)) = &self.published
            && (*id, said) == (node, &own)
            && at.elapsed() < RENEWAL_INTERVAL
        {
            return Ok(());
        }
        let bulletin = own.clone();
        self.shared.read(move |db| peers::publish(db, node, &bulletin)).await?;
        self.published = Some((node, own, Instant::now()));
        Ok(())
    }

    async fn read_bulletins(&mut self, node: NodeId) -> Result<()> {
        let context = self.shared.context.clone();
        self.shared.read(move |db| context.peers.refresh(db, node)).await?;
        let functions = self.shared.context.peers.functions();
        let names = Some(functions.into_iter().map(|function| function.name).collect());
        if self.names_elsewhere != names {
            self.names_elsewhere = names;
            self.shared.tell(Command::ReviewFunctions);
        }
        Ok(())
    }

    async fn offer_calls(&mut self, functions: Vec<String>) -> Result<()> {
        let context = self.shared.context.clone();
        let calls = match functions.is_empty() || !context.peers.is_any_here() {
            true => Vec::new(),
            false => self.shared.read(move |db| context.peers.calls(db, &functions)).await?,
        };
        // An empty list is sent once, to take back the last.
        if std::mem::replace(&mut self.has_offered_calls, !calls.is_empty()) || !calls.is_empty() {
            self.shared.tell(Command::CallsElsewhere(calls));
        }
        Ok(())
    }
}
