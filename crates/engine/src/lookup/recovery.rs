//! What a node reads when it takes up its partitions. Whatever only waits stays unread.

use dandori_store::{ExecutionId, Held, MailRow, MapRunRow, Position, Session, Time};

use super::PAGE;
use crate::Result;
use crate::cluster::Lease;
use crate::context::Context;

pub(crate) struct Recovered {
    pub highest_id: i64,
    /// The first page of each.
    pub timers: Vec<(Time, ExecutionId)>,
    pub mail: Vec<MailRow>,
    pub queues: Vec<String>,
    pub map_runs: Vec<MapRunRow>,
    /// The attempts that this node holds, and those of its partitions whose holder is gone.
    pub attempts: Vec<Held>,
    pub damaged: Vec<ExecutionId>,
}

impl Recovered {
    pub(crate) fn read(db: &mut Session, context: &Context, lease: &Lease) -> Result<Self> {
        let Lease { node, partitions, .. } = *lease;
        context.programs.refresh(db)?;
        if context.is_shared {
            context.peers.refresh(db, node)?;
        }
        Ok(Self {
            highest_id: db.highest_id()?,
            timers: db.timers(partitions, None, PAGE)?,
            mail: db.mail(node, partitions, &[Position(0)..=Position(i64::MAX)], PAGE)?.concat(),
            queues: db.queues("")?,
            map_runs: db.running_map_runs(partitions)?,
            attempts: db.attempts_to_adopt(node, partitions)?,
            damaged: db.damaged_executions(partitions)?,
        })
    }
}
