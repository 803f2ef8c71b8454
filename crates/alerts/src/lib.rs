//! Tells webhooks and state machines of executions that end and of the catalog's findings.
//!
//! The engine asks a [`Notifier`]'s audience who wants to hear of an execution's end, and commits a
//! notice for each with that end. New findings become notices too. For each receiver, one courier
//! in the cluster then delivers the notices and deletes them.
//!
//! ```
//! use dandori_engine::Status;
//!
//! let entry = serde_json::json!({"machine": "on-failure", "machines": ["orders-*"]});
//! let notifier = dandori_alerts::Notifier::new(&[serde_json::from_value(entry)?])?;
//! assert_eq!(notifier.audience().receivers("orders-eu", Status::Failed), ["on-failure"]);
//! assert!(notifier.audience().receivers("billing", Status::Failed).is_empty());
//! # Ok::<(), anyhow::Error>(())
//! ```

mod allowance;
mod config;
mod courier;
mod event;
mod findings;
mod machine;
mod receivers;
mod summary;
mod webhook;
mod wording;

use std::sync::Arc;

use dandori_catalog::questions::Service;
use dandori_engine::notices::Audience;
use dandori_engine::{Engine, Status};
use dandori_tasks::ConfigError;
use parking_lot::RwLock;
use tokio::task::JoinSet;

pub use self::config::NotificationConfig;
use self::courier::Courier;
pub use self::receivers::Receivers;

/// A server's notifications. Dropping it stops their delivery, which is safe at any moment.
pub struct Notifier {
    current: Arc<Current>,
    work: JoinSet<()>,
}

/// The receivers that the configuration names now.
#[derive(Debug)]
struct Current(RwLock<Arc<Receivers>>);

impl Audience for Current {
    fn receivers(&self, machine: &str, status: Status) -> Vec<String> {
        let receivers = self.0.read();
        let interested = receivers.0.iter().filter(|it| it.wants_execution(machine, status));
        interested.map(|receiver| receiver.name.clone()).collect()
    }
}

impl Notifier {
    /// Checks the configuration and reads its secrets.
    pub fn new(configs: &[NotificationConfig]) -> Result<Self, ConfigError> {
        let receivers = Arc::new(Receivers::new(configs)?);
        Ok(Self { current: Arc::new(Current(RwLock::new(receivers))), work: JoinSet::new() })
    }

    /// For the engine's options. It needs this from its first moment, when executions resume.
    pub fn audience(&self) -> Arc<dyn Audience> {
        self.current.clone()
    }

    /// Changes who gets notices from now on. Call [`Self::deliver`] next.
    pub fn replace(&self, receivers: Receivers) {
        *self.current.0.write() = Arc::new(receivers);
    }

    /// Starts delivering, or starts afresh. Links lead to the console at the URL `console`.
    pub fn deliver(&mut self, engine: &Engine, catalog: &Service, console: &str) {
        let receivers = self.current.0.read().clone();
        self.work = JoinSet::new();
        for receiver in &receivers.0 {
            let courier = Courier::new(engine, receiver, &receivers, console);
            self.work.spawn(courier.run());
        }
        if receivers.0.iter().any(|receiver| receiver.wants_findings()) {
            self.work.spawn(findings::watch(engine.clone(), catalog.clone(), receivers.clone()));
        }
        self.work.spawn(courier::clear_unclaimed(engine.clone(), receivers));
    }
}
