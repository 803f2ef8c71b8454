//! On whose behalf the engine acts: what they may touch, and the record of what they changed.
//!
//! A plain [`Engine`] is the server's own, and may do anything. [`Engine::acting_for`] gives a
//! handle with the same methods that keeps within an [`Actor`]'s scope, and has each change
//! committed together with its entry in the audit trail. Which methods an actor may call at all is
//! for the server to decide.

mod audit;
mod scope;
mod trail;
mod upkeep;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use dandori_asl::ResourceKind;
use dandori_interpreter::{Attempt, Call};
use dandori_store::{ExecutionId, Session};

pub(crate) use self::audit::{Auditor, Note};
pub use self::scope::{AccessScope, Patterns};
pub use self::trail::{AuditEntry, AuditQuery};
pub(crate) use self::upkeep::tend_audit;
use crate::stored::{Outgoing, Payloads, attempt_key, record};
use crate::{Code, Engine, Error, Result, function_name, names};

/// Someone who makes one request.
#[derive(Clone, Debug)]
pub struct Actor {
    /// Such as `key:deploys` or `user:ana@example.com`.
    pub who: Arc<str>,
    pub address: Option<Address>,
    /// What the audit trail calls the request, such as `StopExecution`.
    pub action: &'static str,
    pub scope: AccessScope,
    /// Whether it may answer only the tasks of its activities and functions.
    pub is_worker: bool,
}

/// Where a request came from.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub peer: IpAddr,
    /// The client that the peer, as a proxy, says it is passing on.
    pub forwarded_for: Option<IpAddr>,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.forwarded_for {
            Some(client) => write!(formatter, "{client} via {}", self.peer),
            None => self.peer.fmt(formatter),
        }
    }
}

impl Engine {
    /// The same engine, for one request of `actor`.
    pub fn acting_for(&self, actor: Actor) -> Self {
        Self { owner: self.owner.clone(), actor: Some(Arc::new(actor)) }
    }

    /// The same engine, for work that follows from a change that is already allowed and recorded.
    pub(crate) fn acting_for_itself(&self) -> Self {
        Self { owner: self.owner.clone(), actor: None }
    }

    /// What this handle may see and touch.
    pub fn scope(&self) -> &AccessScope {
        static EVERYTHING: AccessScope = AccessScope::EVERYTHING;
        self.actor.as_ref().map_or(&EVERYTHING, |actor| &actor.scope)
    }

    /// Refuses a token of a task that is not the actor's to answer.
    pub(crate) async fn check_task(&self, execution: ExecutionId, attempt: Attempt) -> Result<()> {
        let is_limited = |actor: &Arc<Actor>| actor.is_worker || !actor.scope.has_every_machine();
        let Some(actor) = self.actor.clone().filter(is_limited) else { return Ok(()) };
        self.shared().read(move |db| actor.check_task(db, execution, attempt)).await
    }
}

impl Actor {
    /// A task that is over passes, since answering it changes nothing.
    fn check_task(&self, db: &mut Session, execution: ExecutionId, attempt: Attempt) -> Result<()> {
        if !self.scope.has_every_machine()
            && let Some(row) = db.execution(execution)?
        {
            self.scope.check_machine(names::without_label(&row.machine))?;
        }
        if self.is_worker
            && let Some(row) = db.attempt(execution, attempt_key(attempt))?
        {
            let Outgoing { mut call, .. } = record::skim(&row.record)?;
            // Only then do the parameters matter, and they may be large.
            if call.resource.integration().is_some() {
                call = Payloads::default().read::<Outgoing>(db, execution, &row.record)?.call;
            }
            if !self.serves(&call) {
                let message = "a worker may answer only the tasks of its activities and functions";
                return Err(Error::refused(Code::AccessDeniedException, message));
            }
        }
        Ok(())
    }

    fn serves(&self, call: &Call) -> bool {
        match &call.resource.kind {
            ResourceKind::Activity { name } => self.scope.has_activity(name),
            ResourceKind::Function { name } => self.scope.has_function(name),
            ResourceKind::Integration(_) => {
                let function = call.parameters.value().get("FunctionName");
                let function = function.and_then(|it| it.as_str()).map(function_name);
                call.resource.is_lambda() && function.is_some_and(|it| self.scope.has_function(it))
            }
        }
    }
}
