//! One warm process, which takes one call at a time.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use super::Runtime;
use super::bootstrap::Bootstrap;
use super::code::Version;
use super::failure::Fault;
use super::group::Group;
use super::invocation::Invocation;
use super::launch::Launch;
use super::log::{Log, Output};
use super::runtime_api::RuntimeApi;

/// Loading the code is not charged to a call's timeout, and may take at least this long.
const MIN_INIT_TIME: Duration = Duration::from_secs(10);
/// A process's end may be noticed a moment before what it said last.
const LAST_WORDS: Duration = Duration::from_millis(20);

/// Dropping an instance kills its processes, which is how a call is cancelled.
pub(super) struct Instance {
    /// The code that it loaded.
    pub version: Version,
    _group: Group,
    output: Output,
    process: Process,
}

struct Process {
    child: Child,
    link: Link,
    /// Whether it took the last invocation, and whether it answered it in good order.
    started: bool,
    healthy: bool,
}

/// How a process is spoken to.
enum Link {
    Bootstrap(Bootstrap),
    RuntimeApi(RuntimeApi),
}

impl Instance {
    pub async fn start(launch: &Launch) -> io::Result<Self> {
        let version = launch.code.exact_version().await;
        let (output, writer) = Output::open()?;
        let mut command = launch.command()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let link = match launch.runtime {
            Runtime::Provided => Link::RuntimeApi(RuntimeApi::attach(&mut command).await?),
            _ => Link::Bootstrap(Bootstrap::attach(&mut command)?),
        };
        let (group, child) = Group::spawn(command).await?;
        let process = Process { child, link, started: false, healthy: true };
        Ok(Self { version, _group: group, output, process })
    }

    pub async fn invoke(
        &mut self,
        invocation: &Invocation,
        log: &mut Log<'_>,
    ) -> Result<Bytes, Fault> {
        self.output.record(log, self.process.invoke(invocation)).await
    }

    /// Whether the process may have begun the last invocation.
    pub fn took_invocation(&self) -> bool {
        self.process.started
    }

    /// Whether its last call left it fit for another.
    pub fn is_healthy(&self) -> bool {
        self.process.healthy
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.child.try_wait(), Ok(None))
    }
}

impl Process {
    async fn invoke(&mut self, invocation: &Invocation) -> Result<Bytes, Fault> {
        (self.started, self.healthy) = (false, false);
        let (child, link) = (&mut self.child, &mut self.link);
        let init_time = invocation.timeout.max(MIN_INIT_TIME);
        within(child, init_time, Fault::NeverReady, link.hand_over(invocation)).await?;
        let answer = link.answer(&invocation.request_id);
        let result = within(child, invocation.timeout, Fault::TimedOut, answer).await;
        self.started = !matches!(result, Err(Fault::NotBegun));
        self.healthy = matches!(result, Ok(_) | Err(Fault::Reported(_)));
        result
    }
}

impl Link {
    /// Waits until the process has loaded its code and has been given the invocation.
    async fn hand_over(&mut self, invocation: &Invocation) -> Result<(), Fault> {
        match self {
            Self::Bootstrap(bootstrap) => bootstrap.hand_over(invocation).await,
            Self::RuntimeApi(api) => api.hand_over(invocation).await,
        }
    }

    async fn answer(&mut self, request_id: &str) -> Result<Bytes, Fault> {
        match self {
            Self::Bootstrap(bootstrap) => bootstrap.answer().await,
            Self::RuntimeApi(api) => api.answer(request_id).await,
        }
    }
}

/// The outcome of `step`, unless the process ends or `limit` passes first.
async fn within<T>(
    child: &mut Child,
    limit: Duration,
    too_late: fn(Duration) -> Fault,
    step: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let mut step = pin!(step);
    tokio::select! {
        biased;
        outcome = &mut step => outcome,
        status = child.wait() => timeout(LAST_WORDS, step).await.unwrap_or(Err(Fault::Exited(status))),
        () = sleep(limit) => Err(too_late(limit)),
    }
}
