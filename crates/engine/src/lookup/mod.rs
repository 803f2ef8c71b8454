//! The reads that a node needs. It asks for them and does not wait.
//!
//! A lookup runs after the commit of the turn that asked for it, so it sees all that the node had
//! done by then. Each takes a fixed few round trips, however much it asks for.

mod executions;
mod expired;
mod recovery;
mod source;

use std::ops::RangeInclusive;
use std::sync::Arc;

use dandori_interpreter::Timestamp;
use dandori_store::{ExecutionId, MailRow, MapRunId, Position, Queued, Session, Status, Time};

pub(crate) use self::executions::{Loaded, Remains, load};
pub(crate) use self::expired::Expired;
pub(crate) use self::recovery::Recovered;
pub(crate) use self::source::Source;
use crate::cluster::Lease;
use crate::context::Context;
use crate::error::unless_fault;
use crate::programs::Target;
use crate::stored::Entry;
use crate::{Result, names};

/// How many timers, queued attempts, letters or children are read at a time.
pub(crate) const PAGE: usize = 1024;

pub(crate) enum Lookup {
    Executions(Vec<ExecutionId>),
    /// For each start, the ARN that it aims at and the name that it wants.
    Starts(Vec<(String, Option<String>)>),
    Mail(Vec<RangeInclusive<Position>>),
    Timers {
        after: Option<(Time, ExecutionId)>,
    },
    Queue {
        name: String,
        after: Option<Queued>,
    },
    Children {
        run: MapRunId,
        statuses: &'static [Status],
        after: Option<ExecutionId>,
        limit: usize,
    },
    Expired {
        now: Timestamp,
    },
}

pub(crate) enum Found {
    Executions(Vec<(ExecutionId, Loaded)>),
    /// With the count of edits that they are true for.
    Starts(Option<u64>, Vec<Result<Admission>>),
    /// The first mail in each range.
    Mail(Vec<Vec<MailRow>>),
    Timers(Vec<(Time, ExecutionId)>),
    Queue(String, Vec<Queued>),
    Children(MapRunId, Vec<ExecutionId>),
    Expired(Vec<Expired>),
}

/// What a start needs to know.
pub(crate) struct Admission {
    pub targets: Arc<[Target]>,
    /// The execution that has its name.
    pub earlier: Option<Entry>,
}

impl Lookup {
    /// Whether it only probes an index, which in a local file is quicker than changing threads.
    pub(crate) fn is_light(&self, context: &Context) -> bool {
        let is_known = |(arn, _): &(String, _)| context.programs.known_targets(arn).is_some();
        !context.is_shared && matches!(self, Self::Starts(starts) if starts.iter().all(is_known))
    }

    pub(crate) fn run(self, db: &mut Session, context: &Context, lease: &Lease) -> Result<Found> {
        let partitions = lease.partitions;
        Ok(match self {
            Self::Executions(ids) => Found::Executions(load(db, context, &ids)?),
            Self::Starts(starts) => admit(db, context, &starts)?,
            Self::Mail(ranges) => Found::Mail(db.mail(lease.node, partitions, &ranges, PAGE)?),
            Self::Timers { after } => Found::Timers(db.timers(partitions, after, PAGE)?),
            Self::Queue { name, after } => {
                let queued = db.queued_attempts(partitions, &name, after, PAGE)?;
                Found::Queue(name, queued)
            }
            Self::Children { run, statuses, after, limit } => {
                let mut children = Vec::new();
                for status in statuses {
                    children.extend(db.children(run, *status, after, limit - children.len())?);
                }
                Found::Children(run, children)
            }
            Self::Expired { now } => Found::Expired(expired::find(db, context, partitions, now)?),
        })
    }
}

fn admit(
    db: &mut Session,
    context: &Context,
    starts: &[(String, Option<String>)],
) -> Result<Found> {
    if context.is_shared {
        context.programs.refresh(db)?;
    }
    let edits = context.programs.edits();
    let mut admissions = Vec::with_capacity(starts.len());
    for (arn, _) in starts {
        let targets = unless_fault(context.programs.targets(db, arn))?;
        admissions.push(targets.map(|targets| Admission { targets, earlier: None }));
    }

    let (mut keys, mut named) = (Vec::new(), Vec::new());
    for (index, (admission, (_, name))) in admissions.iter().zip(starts).enumerate() {
        let target = admission.as_ref().ok().and_then(|it| it.targets.first());
        // Express executions may share a name.
        if let (Some(name), Some(target)) = (name, target.filter(|it| !it.program.express)) {
            keys.push((names::machine_name(&target.route.machine_arn), name.as_str()));
            named.push(index);
        }
    }
    for (index, row) in named.into_iter().zip(db.executions_named(&keys)?) {
        if let (Ok(admission), Some(row)) = (&mut admissions[index], row) {
            admission.earlier = Some(Entry::read(db, row, &context.options)?);
        }
    }
    Ok(Found::Starts(edits, admissions))
}
