//! The callers who wait for executions to close, on this node or another.

use dandori_store::ExecutionId;
use foldhash::HashMap;

use super::Node;
use super::inbox::{Receipt, ReplyTo};
use crate::message::Answer;

/// Another node does not say when its caller has given up, so only an execution's latest watchers
/// from elsewhere are kept. An earlier one that still waits finds the end in the store.
const MOST_FROM_ELSEWHERE: usize = 64;

pub(super) type Watchers = HashMap<ExecutionId, Vec<ReplyTo>>;

impl Node {
    pub(super) fn watch(&mut self, id: ExecutionId, Receipt { reply_to, position, .. }: Receipt) {
        self.discard(position);
        let watchers = self.memory.watchers.entry(id).or_default();
        let from_elsewhere = watchers.iter().filter(|it| matches!(it, ReplyTo::Elsewhere(_)));
        let mut surplus = (from_elsewhere.count() + 1).saturating_sub(MOST_FROM_ELSEWHERE);
        watchers.retain(|watcher| match watcher {
            ReplyTo::Here(responder) => !responder.is_closed(),
            ReplyTo::Elsewhere(_) if surplus == 0 => true,
            ReplyTo::Elsewhere(_) => {
                surplus -= 1;
                false
            }
            ReplyTo::Nobody => false,
        });
        watchers.push(reply_to);
    }

    pub(super) fn tell_watchers_of_end(&mut self, id: ExecutionId) {
        for reply_to in self.memory.watchers.remove(&id).unwrap_or_default() {
            self.answer(
                Receipt { reply_to, ..Receipt::default() },
                Ok(Answer::Done(self.turn.now)),
            );
        }
    }
}
