//! What a route works with.

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use dandori_asl::Services;
use dandori_catalog::questions::Question;
use dandori_engine::access::Actor;
use dandori_engine::{Code, Engine, Error, ExecutionDetail, Result, Start, StateTester};
use http::request::Parts;
use serde_json::Value;
use tokio_util::task::TaskTracker;

use crate::employ::Employ;
use crate::{LatestCheck, Owned, error};

/// What is the same for every request.
pub struct Shared {
    pub catalog: dandori_catalog::questions::Service,
    pub tester: StateTester,
    pub services: Arc<dyn Services>,
    pub owned: Owned,
    pub employ: Employ,
    pub latest_check: LatestCheck,
    /// Work that only its request would resume, and that a shutdown therefore waits for. Closed
    /// once the server begins to stop.
    pub in_flight: TaskTracker,
}

/// The server as one caller may use it. Each request gets its own, whose engine keeps within the
/// caller's scope and records the caller's changes, so a route has no way to forget either.
#[derive(Clone)]
pub struct App {
    pub engine: Engine,
    shared: Arc<Shared>,
}

impl App {
    /// The server's own, which may do anything.
    pub fn new(engine: Engine, shared: Shared) -> Self {
        Self { engine, shared: Arc::new(shared) }
    }

    pub(crate) fn acting_for(&self, actor: Actor) -> Self {
        Self { engine: self.engine.acting_for(actor), shared: self.shared.clone() }
    }

    pub(crate) fn payload_limit(&self) -> usize {
        self.engine.options().limits.payload_bytes
    }

    pub(crate) async fn start_sync(&self, start: Start) -> Result<ExecutionDetail> {
        let _running = self.in_flight.token();
        if self.in_flight.is_closed() {
            return Err(Error::refused(Code::ServiceUnavailable, "the server is shutting down"));
        }
        self.engine.start_sync(start).await
    }

    /// Asks the catalog. It has no transaction in common with the audit trail, so a question that
    /// changes it is recorded first, and again if it fails.
    pub(crate) async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer, error::Error> {
        if !Q::WRITES {
            return Ok(self.catalog.ask(question).await?);
        }
        let mut request = serde_json::to_value(question.clone()).unwrap_or_default();
        if let Some(fields) = request.as_object_mut() {
            let unset = [Value::Null, Value::Bool(false), Value::Array(Vec::new())];
            fields.retain(|_, value| !unset.contains(value));
        }
        let target = format!("catalog {}", Q::NAME);
        self.engine.record(&target, &request.to_string()).await?;
        let refusal = match self.catalog.ask(question).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error::Error::from(error),
        };
        self.engine.record(&target, &format!("failed: {}", refusal.message)).await?;
        Err(refusal)
    }
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl<S: Sync> FromRequestParts<S> for App {
    type Rejection = error::Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, error::Error> {
        parts.extensions.get().cloned().ok_or_else(error::no_rule)
    }
}

/// The ARN of a machine given as an ARN, or as a name with perhaps a version or an alias.
pub fn machine_arn(app: &App, machine: String) -> String {
    if machine.starts_with("arn:") { machine } else { app.engine.arn("stateMachine", &machine) }
}
