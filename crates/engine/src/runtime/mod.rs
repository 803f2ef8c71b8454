//! Drives a node with real threads, a real clock and real calls.

mod calls;
mod cluster;
mod export;
pub(crate) mod items;
mod pace;
mod peers;
mod throttle;
mod work;
mod writer;

use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::Duration;

use dandori_interpreter::Timestamp;
use dandori_store::{Session, Store, Ticket};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::clock::Clock;
use crate::cluster::Lease;
use crate::context::Context;
use crate::handle::Owner;
use crate::message::{Action, Answer, Command, Request, Responder};
use crate::programs::CORES;
use crate::recent::Recent;
use crate::{Engine, Error, Items, Options, Result, Tasks};

/// How long a request that may have gone to another node is waited for: long enough for a dead
/// node's partitions to move.
const FORWARDING_PATIENCE: Duration = Duration::from_secs(20);

/// How often deletions of machines that are waiting or were cut short are taken up.
const DELETION_INTERVAL: Duration = Duration::from_secs(5);

/// An input to the writer's thread.
pub(crate) enum Input {
    Command(Command),
    /// A piece of background work has ended, perhaps with a last word for the node.
    Ended(Ticket, Result<Option<Command>>),
    /// A piece of background work does nothing until it is woken, at this time.
    Sleep(Timestamp, Ticket, oneshot::Sender<()>),
    /// The turn that had these actions has been committed, or has failed.
    Committed(Result<()>, Vec<Action>),
    /// The cluster is no longer as the node's lease has it.
    Negotiate,
    /// Leave the cluster and end the thread.
    Stop(oneshot::Sender<()>),
}

/// What the handle, the writer and the background work share.
pub(crate) struct Shared {
    pub context: Arc<Context>,
    pub store: Store,
    pub items: Arc<dyn Items>,
    pub clock: Clock,
    pub recent: Recent,
    pub throttle: throttle::Throttle,
    pub inputs: Sender<Input>,
    /// The latest that the node negotiated.
    pub lease: Mutex<Lease>,
    /// Why the node cannot commit, if it cannot.
    pub fault: Mutex<Option<Error>>,
    /// One program may have as many as there are cores, so there is always room for another's.
    pool_threads: Semaphore,
    /// The node is shutting down.
    pub draining: CancellationToken,
    /// Calls that have been sent and whose results are not yet stored.
    pub sent_calls: TaskTracker,
    pub stopped: CancellationToken,
}

/// Starts the threads of an engine.
pub(crate) fn start(
    store: Store,
    tasks: Arc<dyn Tasks>,
    items: Arc<dyn Items>,
    options: Options,
) -> Result<Arc<Shared>> {
    let clock = Clock::new(options.clock);
    // A store may block in ways that an async thread is not allowed to.
    let open = || Context::open(&store, tasks, options);
    let context = std::thread::scope(|scope| scope.spawn(open).join())
        .map_err(|_| Error::Fault("cannot open the store".to_owned()))??;
    let (inputs, receiver) = std::sync::mpsc::channel();
    let shared = Arc::new(Shared {
        context: Arc::new(context),
        store,
        items,
        clock,
        recent: Recent::default(),
        throttle: throttle::Throttle::default(),
        inputs,
        lease: Mutex::default(),
        fault: Mutex::default(),
        pool_threads: Semaphore::new(2 * *CORES + 2),
        draining: CancellationToken::new(),
        sent_calls: TaskTracker::new(),
        stopped: CancellationToken::new(),
    });
    writer::spawn(&shared, receiver)?;
    if shared.store.is_shared() {
        cluster::spawn(&shared)?;
        peers::spawn(&shared);
    }
    Ok(shared)
}

fn thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).stack_size(8 << 20).spawn(work);
    spawned.map(drop).map_err(|error| Error::Fault(format!("cannot start a thread: {error}")))
}

/// Finishes deleting machines for as long as the engine lasts.
pub(crate) async fn finish_deletions(owner: Weak<Owner>) {
    let mut marked: Vec<String> = Vec::new();
    loop {
        tokio::time::sleep(DELETION_INTERVAL).await;
        let Some(engine) = Engine::of(&owner) else { return };
        if engine.shared().draining.is_cancelled() {
            return;
        }
        // A machine goes a round after its last execution, so that a client can still see how that ended.
        for arn in &marked {
            if let Err(error) = engine.finish_deleting(arn).await {
                tracing::warn!(machine = arn, %error, "cannot finish deleting a machine yet");
            }
        }
        marked = engine.deletions_to_finish().await.unwrap_or_default();
    }
}

impl Shared {
    /// Sends a command. If the writer has stopped, whoever waits for the answer finds out.
    pub(crate) fn tell(&self, command: Command) {
        let _stopped = self.inputs.send(Input::Command(command));
    }

    pub(crate) async fn ask(&self, command: impl FnOnce(Responder) -> Command) -> Result<Answer> {
        let (responder, answer) = oneshot::channel();
        self.tell(command(responder));
        answer.await.map_err(|_| self.interruption())?
    }

    pub(crate) async fn request(&self, request: Request) -> Result<Answer> {
        self.ask_owner(|responder| Command::Request(request, responder)).await
    }

    /// Asks something that may have to go to another node.
    pub(crate) async fn ask_owner(
        &self,
        command: impl FnOnce(Responder) -> Command,
    ) -> Result<Answer> {
        let answer = self.ask(command);
        if !self.store.is_shared() {
            return answer.await;
        }
        let silence =
            |_| Error::Fault("the node that owns this execution did not answer".to_owned());
        tokio::time::timeout(FORWARDING_PATIENCE, answer).await.map_err(silence)?
    }

    /// Why a command was dropped without an answer.
    pub(crate) fn interruption(&self) -> Error {
        let unknown = "the request was interrupted, and may or may not have taken effect";
        self.fault.lock().clone().unwrap_or_else(|| Error::Fault(unknown.to_owned()))
    }

    /// Reads the store on a thread that may block.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || work(&mut store.read()?)).await?
    }

    /// The same, however long an outage of the store lasts. Only a refusal is an error.
    async fn read_patiently<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        loop {
            match self.read(work.clone()).await {
                Err(Error::Fault(_)) => tokio::time::sleep(Duration::from_millis(200)).await,
                result => return result,
            }
        }
    }
}
