//! Functions that run on this machine: warm Lambda runtimes and plain commands.

mod app;
mod code;
mod command;
mod config;
mod failure;
mod group;
mod instance;
mod lambda;
mod launch;
mod log;
mod peer;
mod pool;
mod runtime_api;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use dandori_asl::{Failure, Payload};
use dandori_interpreter::Limits;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::config::{FunctionConfig, Host, Runtime};
use self::failure::Fault;
pub(crate) use self::failure::reported;
use self::launch::Launch;
use self::log::Log;
pub use self::log::Origin;
use self::pool::Pool;
use crate::{ConfigError, Mask};

/// The most that is read from a function. The execution's own limit may be lower.
const MAX_RESULT_BYTES: usize = Limits::RELAXED.payload_bytes;
/// How much of a result that is not JSON is quoted in the error.
const EXCERPT_CHARS: usize = 200;

/// The configured functions. A cheap handle; no process starts before its first call.
#[derive(Clone, Default)]
pub struct Functions {
    by_name: Arc<HashMap<String, Arc<Function>>>,
}

impl Functions {
    /// The functions of a configuration, whose relative paths start from `base`. Those that are
    /// among these, unchanged, keep their warm processes.
    pub fn renewed(
        &self,
        configs: &BTreeMap<String, FunctionConfig>,
        base: &Path,
        host: &Host,
    ) -> Result<Self, ConfigError> {
        let mut by_name = HashMap::new();
        for (name, config) in configs {
            let new = Function::new(name, config, base, host)?;
            let is_same = |old: &&Arc<Function>| {
                old.config == new.config && old.launch.has_environment_of(&new.launch)
            };
            by_name.insert(
                name.clone(),
                self.by_name.get(name).filter(is_same).unwrap_or(&new).clone(),
            );
        }
        Ok(Self { by_name: Arc::new(by_name) })
    }

    /// Finds a function by name, partial ARN or ARN. A version or alias is ignored.
    pub fn get(&self, function_name: &str) -> Option<&Arc<Function>> {
        let name = function_name.split_once(":function:").map_or(function_name, |(_, name)| name);
        self.by_name.get(name.split_once(':').map_or(name, |(name, _qualifier)| name))
    }
}

/// One function and its warm processes.
pub struct Function {
    name: String,
    arn: Arc<str>,
    timeout: Duration,
    idempotent: bool,
    config: FunctionConfig,
    launch: Launch,
    mask: Mask,
    slots: Arc<Semaphore>,
    pool: Pool,
}

/// The right to make one call, within the function's concurrency.
pub struct Slot {
    function: Arc<Function>,
    _permit: Option<OwnedSemaphorePermit>,
}

/// A call that is over.
pub struct Invoked {
    pub request_id: String,
    /// A failure's name is the `errorType`, and its cause the whole error document.
    pub result: Result<Payload, Failure>,
    /// The end of what the function printed.
    pub log: String,
}

/// What a process is handed.
#[derive(Clone)]
struct Invocation {
    request_id: String,
    arn: Arc<str>,
    event: Bytes,
    client_context: Option<http::HeaderValue>,
    timeout: Duration,
}

impl Function {
    /// Checks one function's configuration, whose relative paths start from `base`.
    pub fn new(
        name: &str,
        config: &FunctionConfig,
        base: &Path,
        host: &Host,
    ) -> Result<Arc<Self>, ConfigError> {
        let invalid = |problem| ConfigError::new(format!("[functions.{name}]"), problem);
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(invalid("a name takes letters, digits, `-`, `_` and `.`".to_owned()));
        }
        let Host { region, account, .. } = host;
        let config = &config.clone().allowing_for_debugger();
        Ok(Arc::new(Self {
            name: name.to_owned(),
            arn: format!("arn:aws:lambda:{region}:{account}:function:{name}").into(),
            timeout: config.timeout,
            idempotent: config.idempotent,
            config: config.clone(),
            launch: Launch::new(name, config, base, host).map_err(invalid)?,
            mask: Mask::of_variables(&config.env),
            slots: Arc::new(Semaphore::new(config.concurrency.get().into())),
            pool: Pool::default(),
        }))
    }

    /// Waits for a free slot, first come first served.
    pub async fn reserve(self: &Arc<Self>) -> Slot {
        // Acquiring fails only once a semaphore is closed, which this one never is.
        Slot { function: self.clone(), _permit: self.slots.clone().acquire_owned().await.ok() }
    }
}

impl Slot {
    /// Calls the function with the JSON text `event`. Dropping the future kills its process.
    pub async fn invoke(self, event: String, origin: Origin<'_>) -> Invoked {
        let Function { name, arn, timeout, launch, mask, pool, .. } = &*self.function;
        let request_id = uuid::Uuid::new_v4().to_string();
        let invocation = Invocation {
            request_id,
            arn: arn.clone(),
            event: event.into(),
            client_context: origin.client_context.and_then(runtime_api::client_context_header),
            timeout: *timeout,
        };
        let mut log = Log::new(name, &invocation.request_id, origin, mask);
        let started = Instant::now();
        // Boxed, or every call that still waits for its slot would take their room.
        let result = match launch.runtime {
            Runtime::Command => Box::pin(command::run(launch, &invocation, &mut log)).await,
            _ => Box::pin(pool.invoke(launch, &invocation, &mut log)).await,
        };
        metrics::histogram!("dandori_function_duration_seconds", "function" => name.clone())
            .record(started.elapsed());
        let log = log.close();
        let result = result
            .and_then(|result| parse(&result))
            .map(|result| mask.result(result))
            .map_err(|fault| mask.failure(fault.into_failure(&invocation.request_id, &log)));
        Invoked { request_id: invocation.request_id, result, log }
    }
}

/// A function that answers nothing has returned null.
fn parse(result: &[u8]) -> Result<Payload, Fault> {
    let text = str::from_utf8(result).map_err(|error| Fault::NotJson(error.to_string()))?.trim();
    Payload::parse(if text.is_empty() { "null" } else { text }).map_err(|error| {
        let excerpt: String = text.chars().take(EXCERPT_CHARS).collect();
        Fault::NotJson(format!("{error}, in: {excerpt}"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shell(script: &str) -> Functions {
        let config =
            json!({"f": {"runtime": "command", "command": ["sh", "-c", script], "concurrency": 1}});
        let host = Host { scratch: std::env::temp_dir().join("dandori-tests"), ..Host::default() };
        let config = serde_json::from_value(config).unwrap();
        Functions::default().renewed(&config, Path::new("."), &host).unwrap()
    }

    #[test]
    fn a_function_is_found_by_any_of_its_names() {
        let functions = shell("");
        for name in ["f", "f:7", "1:function:f", "arn:aws:lambda:eu-west-1:2:function:f:live"] {
            assert!(functions.get(name).is_some(), "{name}");
        }
        assert!(functions.get("arn:aws:lambda:r:1:function:g:f").is_none());
    }

    #[tokio::test]
    async fn a_command_answers_without_waiting_for_what_it_left_running() {
        let functions = shell("sleep 300 & echo working >&2; cat");
        let function = functions.get("f").unwrap();
        let slot = function.reserve().await;
        assert_eq!(function.slots.available_permits(), 0);
        let invoked = slot.invoke("[1]".to_owned(), Origin::default()).await;
        assert_eq!((invoked.result.unwrap().text(), &*invoked.log), ("[1]", "working\n"));
        assert_eq!(function.slots.available_permits(), 1);
    }
}
