//! Runs a function's calls on this machine.

use std::sync::Arc;
use std::time::Duration;

use dandori_asl::Payload;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::failure::Fault;
use super::invocation::{Invocation, client_context_header, request_id};
use super::launch::Launch;
use super::log::{Log, Origin};
use super::pool::Pool;
use super::{FunctionConfig, Host, Invoked, Runtime, command};
use crate::Mask;

/// How much of a result that is not JSON is quoted in the error.
const EXCERPT_CHARS: usize = 200;

/// A function's processes.
pub(super) struct Local {
    name: String,
    arn: Arc<str>,
    timeout: Duration,
    pub launch: Launch,
    mask: Mask,
    slots: Arc<Semaphore>,
    pool: Pool,
}

/// The right to run one call here.
pub(super) struct LocalSlot {
    local: Arc<Local>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Local {
    pub fn new(name: &str, config: &FunctionConfig, launch: Launch, host: &Host) -> Arc<Self> {
        let Host { region, account, .. } = host;
        Arc::new(Self {
            name: name.to_owned(),
            arn: format!("arn:aws:lambda:{region}:{account}:function:{name}").into(),
            timeout: config.timeout,
            launch,
            mask: Mask::of_variables(&config.env),
            slots: Arc::new(Semaphore::new(config.concurrency.get().into())),
            pool: Pool::default(),
        })
    }

    /// Waits for a free slot, first come first served.
    pub async fn reserve(self: &Arc<Self>) -> LocalSlot {
        // Acquiring fails only once a semaphore is closed, which this one never is.
        LocalSlot { local: self.clone(), _permit: self.slots.clone().acquire_owned().await.ok() }
    }
}

impl LocalSlot {
    /// Dropping the future kills the call's process.
    pub async fn invoke(self, event: String, origin: Origin<'_>) -> Invoked {
        let Local { name, arn, timeout, launch, mask, pool, .. } = &*self.local;
        let invocation = Invocation {
            request_id: request_id(),
            arn: arn.clone(),
            event: event.into(),
            client_context: origin.client_context.and_then(client_context_header),
            timeout: *timeout,
        };
        let mut log = Log::new(name, &invocation.request_id, origin, mask);
        // Boxed, or every call that still waits for its slot would take their room.
        let result = match launch.runtime {
            Runtime::Command => Box::pin(command::run(launch, &invocation, &mut log)).await,
            _ => Box::pin(pool.invoke(launch, &invocation, &mut log)).await,
        };
        let log = log.close();
        let result = result
            .and_then(|result| parse(&result))
            .map(|result| mask.result(result))
            .map_err(|fault| mask.failure(fault.into_failure(&invocation.request_id, &log)));
        Invoked { request_id: invocation.request_id, result, log }
    }
}

/// A function that answers nothing has returned null.
pub(super) fn parse(result: &[u8]) -> Result<Payload, Fault> {
    let text = str::from_utf8(result).map_err(|error| Fault::NotJson(error.to_string()))?.trim();
    Payload::parse(if text.is_empty() { "null" } else { text }).map_err(|error| {
        let excerpt: String = text.chars().take(EXCERPT_CHARS).collect();
        Fault::NotJson(format!("{error}, in: {excerpt}"))
    })
}
