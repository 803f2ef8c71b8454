//! What the other nodes of a cluster can call. Each node keeps a bulletin of its functions in the
//! store, and reads the others'.

use dandori_interpreter::Timestamp;
use dandori_store::{NodeId, Partitions, Queued, Session};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::{Documents, FunctionStatus, Result, names};

const KIND: &str = "functions/1";
/// A node's functions are waited for this long after its last bulletin, so that its restart fails
/// no call. After that their names mean nothing again.
const BULLETIN_LASTS_MS: i64 = 120_000;
/// How many calls are read from the head of each of the other nodes' queues.
const CALLS_PER_QUEUE: usize = 256;

#[derive(Serialize, Deserialize)]
struct Bulletin {
    node: i64,
    /// By the database's clock.
    written_ms: i64,
    functions: Vec<FunctionStatus>,
}

struct Peer {
    functions: Vec<FunctionStatus>,
    /// Absent once the node has gone.
    partitions: Option<Partitions>,
}

/// The other nodes, as of the last [`Peers::refresh`].
#[derive(Default)]
pub(crate) struct Peers(RwLock<Vec<Peer>>);

/// A call that waits in another node's partition.
pub(crate) struct CallElsewhere {
    pub queue: String,
    pub place: Queued,
    /// Its own node has no slot for its function, so it runs only if another node claims it.
    pub is_stranded: bool,
}

/// Leaves a node's bulletin, and deletes those that have run out.
pub(crate) fn publish(db: &mut Session, node: NodeId, functions: &[FunctionStatus]) -> Result<()> {
    let now = db.now()?.0;
    db.begin()?;
    let mut documents = Documents::new(db, Timestamp(now));
    for (key, bulletin) in documents.list::<Bulletin>(KIND, "", None, usize::MAX)? {
        if bulletin.written_ms + BULLETIN_LASTS_MS < now {
            documents.delete(KIND, &key)?;
        }
    }
    let bulletin = Bulletin { node: node.0, written_ms: now, functions: functions.to_vec() };
    documents.put(KIND, &node.0.to_string(), &bulletin)?;
    Ok(db.commit()?)
}

impl Peers {
    /// Reads the bulletins of all nodes but `own`.
    pub(crate) fn refresh(&self, db: &mut Session, own: NodeId) -> Result<()> {
        let (now, nodes, leases) = (db.now()?.0, db.nodes()?, db.leases()?);
        let bulletins = Documents::new(db, Timestamp(now)).list(KIND, "", None, usize::MAX)?;
        let mut peers = Vec::new();
        for (_, Bulletin { node, written_ms, functions }) in bulletins {
            if node != own.0 && now <= written_ms + BULLETIN_LASTS_MS {
                let held = leases.iter().filter(|(_, holder)| holder.0 == node).map(|it| it.0);
                let is_member = nodes.iter().any(|(member, _)| member.0 == node);
                peers.push(Peer { functions, partitions: is_member.then(|| held.collect()) });
            }
        }
        *self.0.write() = peers;
        Ok(())
    }

    /// Their functions, one entry for each node that has one. A node that has gone has no slots.
    pub(crate) fn functions(&self) -> Vec<FunctionStatus> {
        let mut functions = Vec::new();
        for peer in self.0.read().iter() {
            functions.extend(peer.functions.iter().map(|function| match peer.partitions {
                Some(_) => function.clone(),
                None => FunctionStatus { name: function.name.clone(), ..Default::default() },
            }));
        }
        functions
    }

    pub(crate) fn is_any_here(&self) -> bool {
        self.0.read().iter().any(|peer| peer.partitions.is_some())
    }

    /// The first calls of these functions that wait in their partitions.
    pub(crate) fn calls(&self, db: &mut Session, wanted: &[String]) -> Result<Vec<CallElsewhere>> {
        let mut calls = Vec::new();
        for queue in db.queues(&[names::SLOTS, names::FUNCTION].concat())? {
            let function = names::function_of(&queue).unwrap_or_default();
            if !wanted.iter().any(|name| name == function) {
                continue;
            }
            for is_stranded in [true, false] {
                let partitions = self.partitions(function, !is_stranded);
                if partitions != Partitions::default() {
                    for place in db.queued_attempts(partitions, &queue, None, CALLS_PER_QUEUE)? {
                        calls.push(CallElsewhere { queue: queue.clone(), place, is_stranded });
                    }
                }
            }
        }
        Ok(calls)
    }

    /// The partitions of the nodes that have slots for a function, or of those that have none.
    fn partitions(&self, function: &str, with_slots: bool) -> Partitions {
        let mut partitions = Partitions::default();
        for peer in self.0.read().iter() {
            let has_slots = peer.functions.iter().any(|it| it.name == function && it.slots() > 0);
            if has_slots == with_slots {
                partitions = partitions.with(peer.partitions.unwrap_or_default());
            }
        }
        partitions
    }
}
