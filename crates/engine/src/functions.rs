//! The functions of a node or of a whole cluster, and the workers that have joined for them.

use std::collections::BTreeMap;

use dandori_store::Partitions;

use crate::function_status::FunctionLoad;
use crate::message::Command;
use crate::{Code, Engine, Error, Result, names};

impl Engine {
    /// Has the engine ask [`crate::Tasks::functions`] again, before it takes any later result.
    pub fn review_functions(&self) {
        self.shared().tell(Command::ReviewFunctions);
    }

    /// Refuses a worker that the caller may not be, or whose function this node does not have.
    pub fn check_worker(&self, function: &str) -> Result<()> {
        let denied = |message| Err(Error::refused(Code::AccessDeniedException, message));
        if !self.scope().has_function(function) {
            return denied(format!("the function {function} is outside the caller's scope"));
        }
        if !self.scope().has_every_machine() {
            return denied(format!(
                "a worker for {function} is sent every machine's calls of it, so its key must be \
                 limited by `functions` and not by `machines`"
            ));
        }
        if !self.shared().context.tasks.functions().iter().any(|it| it.name == function) {
            let message = format!(
                "the server has no function {function}: give its configuration file a \
                 [functions.{function}] with `only_on_workers = true`, and reload it"
            );
            return Err(Error::refused(Code::ResourceNotFound, message));
        }
        Ok(())
    }

    /// Every node's functions, by name. What is said of other nodes may be a second old.
    pub async fn functions(&self) -> Result<Vec<FunctionLoad>> {
        let context = &self.shared().context;
        let mut by_name = BTreeMap::<String, FunctionLoad>::new();
        for found in context.tasks.functions().into_iter().chain(context.peers.functions()) {
            let all = &mut by_name.entry(found.name.clone()).or_default().function;
            all.name = found.name;
            all.server_slots += found.server_slots;
            all.workers.extend(found.workers);
            all.workers.sort_by(|a, b| (&a.name, a.joined).cmp(&(&b.name, b.joined)));
        }
        by_name.retain(|name, _| self.scope().sees_function(name));
        let count_waiting = self.shared().read(move |db| {
            for queue in db.queues(&[names::SLOTS, names::FUNCTION].concat())? {
                if let Some(load) = names::function_of(&queue).and_then(|it| by_name.get_mut(it)) {
                    let room = FunctionLoad::MOST_WAITING - load.waiting;
                    load.waiting += db.queued_attempts(Partitions::ALL, &queue, None, room)?.len();
                }
            }
            Ok(by_name.into_values().collect())
        });
        count_waiting.await
    }
}
