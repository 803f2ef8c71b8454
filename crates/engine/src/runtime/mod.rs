//! Drives a node with a real thread, a real clock and real calls.

mod calls;
mod export;
pub(crate) mod items;
mod work;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::Sender;
use std::time::Duration;

use dandori_interpreter::Timestamp;
use dandori_store::{Session, Store};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::writer::spawn;
use crate::clock::Clock;
use crate::message::{Answer, Command, Request, Responder, Ticket};
use crate::recent::Recent;
use crate::token::Tokens;
use crate::{Error, Items, Options, Result, Tasks};

/// How long a request that may have gone to another node is waited for: long enough for a dead
/// node's partitions to move.
const FORWARDING_PATIENCE: Duration = Duration::from_secs(20);

/// An input to the writer's thread.
pub(crate) enum Input {
    Command(Command),
    /// A piece of background work has ended.
    Ended(Ticket),
    /// A piece of background work does nothing until it is woken, at this time.
    Sleep(Timestamp, Ticket, oneshot::Sender<()>),
    /// Leave the cluster and end the thread.
    Stop(oneshot::Sender<()>),
}

/// What the handle, the writer and the background work share.
pub(crate) struct Shared {
    pub options: Arc<Options>,
    pub store: Store,
    pub clock: Clock,
    pub tokens: Tokens,
    pub recent: Arc<Recent>,
    pub tasks: Arc<dyn Tasks>,
    pub items: Arc<dyn Items>,
    pub inputs: Sender<Input>,
    /// Why the last turn failed, if it did.
    pub failure: Mutex<Option<Error>>,
    /// How many starts wait for their turn, and how much background work there is.
    pub waiting_starts: AtomicUsize,
    pub background_work: AtomicUsize,
    /// No more calls are sent once this fires.
    pub draining: CancellationToken,
    /// Calls that have been sent and whose results are not yet stored.
    pub sent_calls: TaskTracker,
    pub stopped: CancellationToken,
}

impl Shared {
    /// Sends a command. If the writer has stopped, whoever waits for the answer finds out.
    pub(crate) fn tell(&self, command: Command) {
        let _stopped = self.inputs.send(Input::Command(command));
    }

    pub(crate) async fn ask(&self, command: impl FnOnce(Responder) -> Command) -> Result<Answer> {
        let (responder, answer) = oneshot::channel();
        self.tell(command(responder));
        answer.await.map_err(|_| self.fault())?
    }

    pub(crate) async fn request(&self, request: Request) -> Result<Answer> {
        let answer = self.ask(|responder| Command::Request(request, responder));
        if !self.store.is_shared() {
            return answer.await;
        }
        let silence =
            |_| Error::Fault("the node that owns this execution did not answer".to_owned());
        tokio::time::timeout(FORWARDING_PATIENCE, answer).await.map_err(silence)?
    }

    /// Why a command was dropped without an answer.
    pub(crate) fn fault(&self) -> Error {
        let unknown = || {
            Error::Fault(
                "the request was interrupted, and may or may not have taken effect".to_owned(),
            )
        };
        self.failure.lock().clone().unwrap_or_else(unknown)
    }

    /// Reads the store on a thread that may block.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        let reading = tokio::task::spawn_blocking(move || work(&mut store.read()?));
        reading.await.map_err(|error| Error::Fault(error.to_string()))?
    }
}
