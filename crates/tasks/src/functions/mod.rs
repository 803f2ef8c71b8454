//! Functions: warm Lambda runtimes and plain commands, on this machine or on workers.

mod app;
mod bootstrap;
mod code;
mod command;
mod config;
mod failure;
mod frames;
mod group;
mod instance;
mod invocation;
mod lambda;
mod launch;
mod local;
mod log;
mod peer;
mod pool;
mod runtime_api;
mod workers;

use std::collections::BTreeMap;
use std::future::pending;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use dandori_asl::{Failure, Payload};
use dandori_engine::{FunctionStatus, function_name};
use dandori_interpreter::Limits;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::config::{FunctionConfig, Host, Runtime};
use self::launch::Launch;
use self::local::{Local, LocalSlot};
pub use self::log::Origin;
use self::workers::{Crew, Seat};
pub use self::workers::{Newcomer, serve_calls};
use crate::ConfigError;

/// The most that is read from a function. The execution's own limit may be lower.
const MAX_RESULT_BYTES: usize = Limits::RELAXED.payload_bytes;
/// The error of a call that was sent, and whose server or worker was lost before its result.
const LOST_ERROR: &str = "Lambda.SdkClientException";

/// The configured functions. A cheap handle; no process starts before its first call.
#[derive(Clone, Default)]
pub struct Functions {
    by_name: Arc<BTreeMap<String, Arc<Function>>>,
}

impl Functions {
    /// The functions of a configuration, whose relative paths start from `base`. Those that are
    /// among these keep their workers and, if they are unchanged, their warm processes.
    pub fn renewed(
        &self,
        configs: &BTreeMap<String, FunctionConfig>,
        base: &Path,
        host: &Host,
    ) -> Result<Self, ConfigError> {
        let mut by_name = BTreeMap::new();
        for (name, config) in configs {
            let mut new = Function::new(name, config, base, host)?;
            if let Some(old) = self.by_name.get(name) {
                new.inherit_from(old);
            }
            by_name.insert(name.clone(), Arc::new(new));
        }
        Ok(Self { by_name: Arc::new(by_name) })
    }

    /// Finds a function by name, partial ARN or ARN. A version or alias is ignored.
    pub fn get(&self, name_or_arn: &str) -> Option<&Arc<Function>> {
        self.by_name.get(function_name(name_or_arn))
    }
}

/// One function, with its warm processes and its workers.
pub struct Function {
    name: String,
    config: FunctionConfig,
    /// Absent if its calls run only on workers.
    local: Option<Arc<Local>>,
    crew: Arc<Crew>,
    durations: OnceLock<metrics::Histogram>,
}

/// The right to make one call, within the concurrency of this machine or of a worker.
pub struct Slot {
    function: Arc<Function>,
    place: Place,
}

enum Place {
    Here(LocalSlot),
    Worker(Seat),
}

/// A call that is over.
pub struct Invoked {
    pub request_id: String,
    /// A failure's name is the `errorType`, and its cause the whole error document.
    pub result: Result<Payload, Failure>,
    /// The end of what the function printed.
    pub log: String,
}

impl Function {
    /// Checks one function's configuration, whose relative paths start from `base`.
    fn new(
        name: &str,
        config: &FunctionConfig,
        base: &Path,
        host: &Host,
    ) -> Result<Self, ConfigError> {
        let invalid = |problem| ConfigError::new(format!("[functions.{name}]"), problem);
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(invalid("a name takes letters, digits, `-`, `_` and `.`".to_owned()));
        }
        let config = config.clone().allowing_for_debugger();
        let launch = |config: &FunctionConfig| Launch::new(name, config, base, host);
        let launch = match (config.only_on_workers, host.takes_workers) {
            (true, true) => None,
            // With no server there are no workers. The function runs here if it can, and otherwise
            // only its own calls fail.
            (true, false) => Some(launch(&config).or_else(|problem| {
                let why = format!("it is meant for workers, which need a server, and {problem}");
                launch(&FunctionConfig::unable(name, why))
            })),
            (false, _) => Some(launch(&config)),
        };
        let launch = launch.transpose().map_err(invalid)?;
        Ok(Self {
            name: name.to_owned(),
            local: launch.map(|launch| Local::new(name, &config, launch, host)),
            config,
            crew: Arc::default(),
            durations: OnceLock::new(),
        })
    }

    fn inherit_from(&mut self, old: &Self) {
        self.crew = old.crew.clone();
        if let (Some(local), Some(old_local)) = (&mut self.local, &old.local)
            && self.config == old.config
            && local.launch.has_environment_of(&old_local.launch)
        {
            *local = old_local.clone();
        }
    }

    /// How many calls it can have at once on this machine.
    fn local_slots(&self) -> usize {
        self.local.as_ref().map_or(0, |_| self.config.concurrency.get().into())
    }

    /// The same, here and on its workers together.
    fn slots(&self) -> usize {
        self.local_slots() + self.crew.slots()
    }

    fn status(&self) -> FunctionStatus {
        let (name, workers) = (self.name.clone(), self.crew.workers());
        FunctionStatus { name, server_slots: self.local_slots(), workers }
    }

    /// Adds a worker, which is sent calls over `stream` for as long as the returned future runs.
    pub fn admit<S: AsyncRead + AsyncWrite>(
        &self,
        worker: Newcomer,
        stream: S,
    ) -> impl Future<Output = io::Result<()>> + use<S> {
        self.crew.admit(worker, stream)
    }

    /// Waits for a free slot, on this machine if it has one.
    pub async fn reserve(self: &Arc<Self>) -> Slot {
        let here = async {
            match &self.local {
                Some(local) => local.reserve().await,
                None => pending().await,
            }
        };
        let place = tokio::select! {
            biased;
            slot = here => Place::Here(slot),
            seat = self.crew.reserve() => Place::Worker(seat),
        };
        Slot { function: self.clone(), place }
    }

    /// The same, unless it runs only on workers and none is left.
    async fn reserve_unless_deserted(self: &Arc<Self>) -> Option<Slot> {
        tokio::select! {
            biased;
            slot = self.reserve() => Some(slot),
            () = self.crew.deserted(), if self.local.is_none() => None,
        }
    }
}

impl Slot {
    /// Calls the function with the JSON text `event`. Dropping the future kills its process. The
    /// outer error says that its worker was lost, so that the outcome is unknown.
    pub async fn invoke(self, event: String, origin: Origin<'_>) -> Result<Invoked, Failure> {
        let started = Instant::now();
        let invoked = match self.place {
            Place::Here(slot) => slot.invoke(event, origin).await,
            Place::Worker(seat) => seat.invoke(&event, origin).await?,
        };
        let Function { name, durations, .. } = &*self.function;
        let register =
            || metrics::histogram!("dandori_function_duration_seconds", "function" => name.clone());
        durations.get_or_init(register).record(started.elapsed());
        Ok(invoked)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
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
        assert!(function.reserve().now_or_never().is_none());
        let invoked = slot.invoke("[1]".to_owned(), Origin::default()).await.unwrap();
        assert_eq!((invoked.result.unwrap().text(), &*invoked.log), ("[1]", "working\n"));
        assert!(function.reserve().now_or_never().is_some());
    }
}
