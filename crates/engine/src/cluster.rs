//! Which partitions are this node's.
//!
//! A node holds its partitions for as long as its row exists. Others delete the row once its time
//! has run out by the database's clock, and every commit first locks the row, so a node that was
//! presumed dead commits nothing. A store that is not shared has one node.

use dandori_store::{NodeId, Partition, Partitions, Session, Time};

use crate::Result;

pub(crate) const LEASE_MS: i64 = 6_000;

/// A node's place in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lease {
    /// Zero before joining.
    pub node: NodeId,
    pub partitions: Partitions,
    members: Vec<NodeId>,
}

impl Lease {
    /// Joins, or joins again, and gives and takes partitions until each member has its share. The
    /// node must have nothing uncommitted, since another may begin on a partition at once.
    pub(crate) fn negotiate(db: &mut Session, mut node: NodeId, is_shared: bool) -> Result<Self> {
        let expires = Time(db.now()?.0 + LEASE_MS);
        if !db.renew_node(node, expires)? {
            node = db.add_node(expires)?;
        }
        if !is_shared {
            for (other, _) in db.nodes()?.into_iter().filter(|(other, _)| *other != node) {
                db.remove_node(other, Time(i64::MAX))?;
            }
        }
        db.delete_dead_mail()?;
        let roster = Roster::read(db)?;
        for (partition, from, to) in roster.moves(node) {
            db.move_lease(partition, from, to)?;
        }
        let ours = db.leases()?.into_iter().filter(|(_, holder)| *holder == node);
        let partitions = ours.map(|(partition, _)| partition).collect();
        db.commit()?;
        Ok(Self { node, partitions, members: roster.members })
    }

    pub(crate) fn has_member(&self, node: NodeId) -> bool {
        self.members.contains(&node)
    }

    /// Gives up the partitions, so that others need not wait for the lease to end.
    pub(crate) fn give_up(&self, db: &mut Session) -> Result<()> {
        db.remove_node(self.node, Time(i64::MAX))?;
        Ok(db.commit()?)
    }
}

/// The members, and who holds each partition.
struct Roster {
    leases: Vec<(Partition, NodeId)>,
    members: Vec<NodeId>,
}

impl Roster {
    fn read(db: &mut Session) -> Result<Self> {
        // Leases first: a holder that is not among the nodes read later is really gone.
        let leases = db.leases()?;
        Ok(Self { leases, members: db.nodes()?.into_iter().map(|(node, _)| node).collect() })
    }

    /// What `node` should give away or take up, as each partition, its holder and its heir.
    fn moves(&self, node: NodeId) -> Vec<(Partition, NodeId, NodeId)> {
        let mut moves = Vec::new();
        for (&(partition, holder), &heir) in self.leases.iter().zip(self.members.iter().cycle()) {
            let gives = holder == node && heir != node;
            let takes = heir == node && !self.members.contains(&holder);
            if gives || takes {
                moves.push((partition, holder, heir));
            }
        }
        moves
    }
}

/// Renews a lease, apart from all work, and watches the other nodes.
#[derive(Default)]
pub(crate) struct Keeper {
    has_failed: bool,
    /// After an outage every lease has run out, through no fault of its holder. Until this time, by
    /// the database's clock, nobody is presumed dead.
    patient_until: Time,
}

impl Keeper {
    /// Says that the database could not be reached.
    pub(crate) fn note_outage(&mut self) {
        self.has_failed = true;
    }

    /// Returns whether the lease still stands as it is. If not, the node must negotiate.
    pub(crate) fn renew(&mut self, db: &mut Session, lease: &Lease) -> Result<bool> {
        let now = db.now()?;
        if std::mem::take(&mut self.has_failed) {
            self.patient_until = Time(now.0 + LEASE_MS);
        }
        db.begin()?;
        let is_member = db.renew_node(lease.node, Time(now.0 + LEASE_MS))?;
        db.commit()?;
        if !is_member {
            return Ok(false);
        }
        // Removing a node may wait for its last transaction, which the renewal above must not.
        for (other, expires) in db.nodes()? {
            if expires < now && now >= self.patient_until {
                db.begin()?;
                db.remove_node(other, now)?;
                db.commit()?;
            }
        }
        let roster = Roster::read(db)?;
        let is_held = |&(partition, holder): &(Partition, NodeId)| {
            lease.partitions.contains(partition) == (holder == lease.node)
        };
        Ok(roster.members == lease.members
            && roster.leases.iter().all(is_held)
            && roster.moves(lease.node).is_empty())
    }
}
