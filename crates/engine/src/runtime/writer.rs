//! The thread that owns the node. Whatever arrives during one commit shares the next.
//!
//! With a seed and virtual time it keeps background work in step, one piece moving at a time, so
//! that a run repeats exactly.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use dandori_interpreter::Timestamp;
use foldhash::HashMap;
use futures::future::OptionFuture;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Input, Shared};
use crate::message::{Action, Command, Ticket, Work};
use crate::node::{Node, Outcome};
use crate::{ClockKind, Error, Result};

const COMMANDS_PER_TURN: usize = 512;

/// How many slow bursts run at once. Each may take an expression's whole allowance of memory.
const INTERPRETERS: usize = 8;

/// In time that jumps, a loop with no wait would never reach its timeout. After this many turns
/// with no command and no wait, each further one costs a second.
const FREE_TURNS: u32 = 1000;

struct Writer {
    node: Node,
    shared: Arc<Shared>,
    runtime: Handle,
    interpreters: Arc<Semaphore>,
    running: HashMap<Ticket, CancellationToken>,
    /// The running work that only waits for the clock, or for its turn.
    sleeping: BTreeMap<(Timestamp, Ticket), oneshot::Sender<()>>,
    is_in_step: bool,
    busy_turns: u32,
}

/// Starts the writer and, for a shared store, the thread that tells it of mail.
pub(crate) fn spawn(node: Node, shared: &Arc<Shared>, inputs: Receiver<Input>) -> Result<()> {
    let runtime = Handle::try_current().map_err(|error| Error::Fault(error.to_string()))?;
    let interpreters = Arc::new(Semaphore::new(INTERPRETERS));
    let writer = Writer {
        node,
        shared: shared.clone(),
        runtime,
        interpreters,
        running: HashMap::default(),
        sleeping: BTreeMap::new(),
        is_in_step: shared.options.seed.is_some()
            && matches!(shared.options.clock, ClockKind::Virtual(_)),
        busy_turns: 0,
    };
    thread("dandori-writer", move || writer.run(&inputs))?;
    let shared = shared.clone();
    if shared.store.is_shared() {
        thread("dandori-listener", move || listen(&shared))
    } else {
        Ok(())
    }
}

fn thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).stack_size(8 << 20).spawn(work);
    spawned.map(drop).map_err(|error| Error::Fault(format!("cannot start a thread: {error}")))
}

fn listen(shared: &Shared) {
    let patience = Duration::from_millis(250);
    let mut session = None;
    while !shared.stopped.is_cancelled() {
        session = session
            .or_else(|| shared.store.read().ok())
            .and_then(|mut it| it.listen(patience).ok().map(|()| it));
        match session {
            Some(_) => shared.tell(Command::Mail),
            None => std::thread::sleep(patience),
        }
    }
}

impl Writer {
    fn run(mut self, inputs: &Receiver<Input>) {
        let mut stop = None;
        self.turn(Vec::new());
        while stop.is_none() {
            let first = inputs.recv_timeout(self.patience()).ok();
            let mut commands = Vec::new();
            for input in first.into_iter().chain(inputs.try_iter()).take(COMMANDS_PER_TURN) {
                match input {
                    Input::Command(command) => commands.push(command),
                    Input::Ended(ticket) => drop(self.running.remove(&ticket)),
                    Input::Sleep(until, ticket, wake) => {
                        if self.running.get(&ticket).is_some_and(|it| !it.is_cancelled()) {
                            self.sleeping.insert((until, ticket), wake);
                        }
                    }
                    Input::Stop(stopped) => stop = Some(stopped),
                }
            }
            self.pass_time(commands.is_empty());
            if !commands.is_empty() || self.node.next_turn() <= self.shared.clock.now() {
                self.turn(commands);
            }
            while self.is_wake_due()
                && (self.is_idle() || !self.is_in_step)
                && let Some((_, wake)) = self.sleeping.pop_first()
            {
                let _dropped = wake.send(());
            }
            self.shared.background_work.store(self.running.len(), Relaxed);
        }
        self.shared.stopped.cancel();
        if let Err(error) = self.node.leave(self.shared.clock.now()) {
            tracing::warn!(%error, "could not give up this node's partitions");
        }
        drop(self);
        drop(stop);
    }

    /// Whether nothing is in flight.
    fn is_idle(&self) -> bool {
        self.running.len() <= self.node.paused_readers() + self.sleeping.len()
    }

    /// The time that a clock which jumps may jump to.
    fn jump(&self) -> Option<Timestamp> {
        let may_jump = self.shared.clock.can_jump() && self.is_idle();
        self.node.next_work().into_iter().chain(self.next_wake()).min().filter(|_| may_jump)
    }

    fn is_wake_due(&self) -> bool {
        self.next_wake().is_some_and(|wake| wake <= self.shared.clock.now())
    }

    fn next_wake(&self) -> Option<Timestamp> {
        self.sleeping.keys().next().map(|&(until, _)| until)
    }

    fn patience(&self) -> Duration {
        let wake = self.next_wake().filter(|_| !self.is_in_step);
        let next = wake.into_iter().fold(self.node.next_turn(), Timestamp::min);
        let wait = next.0.saturating_sub(self.shared.clock.now().0);
        Duration::from_millis(if self.jump().is_some() {
            0
        } else {
            wait.clamp(0, 1000).unsigned_abs()
        })
    }

    fn pass_time(&mut self, is_quiet: bool) {
        let Some(next) = self.jump().filter(|_| is_quiet && !self.is_wake_due()) else { return };
        let now = self.shared.clock.now();
        self.busy_turns = if next > now { 0 } else { self.busy_turns + 1 };
        self.shared.clock.jump_to(if self.busy_turns > FREE_TURNS {
            Timestamp(now.0 + 1000)
        } else {
            next
        });
    }

    fn turn(&mut self, commands: Vec<Command>) {
        let (now, began) = (self.shared.clock.now(), Instant::now());
        let turn = || self.node.turn(commands, now, &|ticket| self.running.contains_key(&ticket));
        let Outcome { actions, failure } =
            catch_unwind(AssertUnwindSafe(turn)).unwrap_or_else(|_| Outcome {
                actions: self.node.fail(now),
                failure: Some(Error::Fault(
                    "an internal error; the log has the details".to_owned(),
                )),
            });
        metrics::histogram!("dandori_commit_seconds").record(began.elapsed());
        let earlier = std::mem::replace(&mut *self.shared.failure.lock(), failure.clone());
        match (earlier, failure) {
            (None, Some(error)) => {
                tracing::error!(%error, "cannot commit; work resumes when the store does")
            }
            (Some(_), None) => tracing::info!("committing again"),
            _ => {}
        }
        for action in actions {
            match action {
                Action::Respond(responder, answer) => drop(responder.send(answer)),
                Action::Finish(finish) => finish(),
                Action::Start(ticket, work) => self.start(ticket, work),
                Action::Cancel(ticket) => {
                    self.running.get(&ticket).into_iter().for_each(CancellationToken::cancel);
                    self.sleeping.retain(|&(_, sleeper), _| sleeper != ticket);
                }
            }
        }
    }

    fn start(&mut self, ticket: Ticket, work: Work) {
        let cancelled = CancellationToken::new();
        self.running.insert(ticket, cancelled.clone());
        let (shared, interpreters) = (self.shared.clone(), self.interpreters.clone());
        let work = match work {
            // It cannot wait for its turn, since the work whose turn it is may wait for it.
            Work::Interpret(mut job) if self.is_in_step => {
                job.run();
                shared.tell(Command::Interpreted(job));
                return drop(shared.inputs.send(Input::Ended(ticket)));
            }
            work => work,
        };
        // All calls leave before any result comes back.
        let (wake, woken) = self.is_in_step.then(oneshot::channel).unzip();
        self.sleeping.extend(wake.map(|wake| ((Timestamp(i64::MIN), ticket), wake)));
        self.runtime.spawn(async move {
            let work = async {
                let _cancelled = OptionFuture::from(woken).await;
                work.carry_out(&shared, ticket, &cancelled, &interpreters).await;
            };
            shared.stopped.run_until_cancelled(work).await;
            let _stopped = shared.inputs.send(Input::Ended(ticket));
        });
    }
}
