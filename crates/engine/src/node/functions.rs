//! Functions' slots, which come and go with workers and need not be on every node.
//!
//! A call always waits in its own execution's partition. A node that has a free slot for it, and
//! is not that partition's owner, claims it from the owner.

use std::collections::{BTreeMap, BTreeSet};

use dandori_store::Queued;

use super::Node;
use super::fair::Share;
use super::queues::{Pool, parts};
use crate::peers::CallElsewhere;
use crate::{Slots, Task};

/// What a node knows of the other nodes' functions and calls.
#[derive(Default)]
pub(super) struct Elsewhere {
    /// The functions that only other nodes have.
    functions: BTreeSet<String>,
    /// Some may have been taken since they were read, and claiming those comes to nothing.
    calls: BTreeMap<Pool, Vec<(Share, CallElsewhere)>>,
}

impl Elsewhere {
    pub(super) fn has_calls(&self, pool: &Pool) -> bool {
        self.calls.get(pool).is_some_and(|calls| !calls.is_empty())
    }

    /// Takes the call that should have a free slot, unless that is one of the node's own. A
    /// stranded call takes its turn among those, and any other gets only a slot that would be idle.
    /// `held` says how many slots a share has, and `first_own` ranks the node's own first call.
    pub(super) fn pop(
        &mut self,
        pool: &Pool,
        held: impl Fn(&Share) -> usize,
        first_own: impl FnOnce() -> Option<(usize, Queued)>,
    ) -> Option<(Share, Queued)> {
        let calls = self.calls.get_mut(pool)?;
        let (index, (share, call)) = (calls.iter().enumerate())
            .min_by_key(|(_, (share, call))| (!call.is_stranded, held(share), call.place))?;
        if first_own().is_some_and(|own| !call.is_stranded || own < (held(share), call.place)) {
            return None;
        }
        let (share, call) = calls.swap_remove(index);
        Some((share, call.place))
    }
}

impl Node {
    /// The pool that a call waits in. A function that only other nodes have has no slots here.
    pub(super) fn slots_for(&self, task: &Task) -> Slots {
        let (tasks, elsewhere) = (&self.context.tasks, &self.memory.elsewhere.functions);
        if !elsewhere.is_empty()
            && let Some(name) = task.function_name().filter(|name| elsewhere.contains(*name))
            && !(task.test_case.is_some() && tasks.is_mocked(task))
        {
            return Slots::of_function(name, 0);
        }
        tasks.slots(task)
    }

    /// Learns which functions there are, and how many slots each has here. The calls of one that is
    /// gone then leave their queue, and fare as those of any unknown name do.
    pub(super) fn review_functions(&mut self) {
        let theirs = self.context.peers.functions();
        let mut elsewhere = BTreeSet::from_iter(theirs.into_iter().map(|function| function.name));
        let mut limits = Vec::new();
        for function in self.context.tasks.functions() {
            elsewhere.remove(&function.name);
            limits.push(Slots::of_function(&function.name, function.slots()));
        }
        limits.extend(elsewhere.iter().map(|name| Slots::of_function(name, 0)));
        self.memory.elsewhere.functions = elsewhere;

        let mut pools = self.takers.forget_limits_of_functions();
        for Slots { pool, limit } in limits {
            let pool = Pool::of_slots(&pool);
            self.takers.set_limit(&pool, limit);
            pools.push(pool);
        }
        pools.iter().for_each(|pool| self.note_news(pool));
    }

    /// Replaces the calls that this node may claim.
    pub(super) fn consider_calls_elsewhere(&mut self, found: Vec<CallElsewhere>) {
        let mut calls = BTreeMap::<Pool, Vec<_>>::new();
        for call in found {
            let (pool, share) = parts(&call.queue);
            calls.entry(pool).or_default().push((share, call));
        }
        let pools = Vec::from_iter(calls.keys().cloned());
        self.memory.elsewhere.calls = calls;
        pools.iter().for_each(|pool| self.note_news(pool));
    }
}
