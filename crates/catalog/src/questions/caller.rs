//! Lets long work notice that nobody waits for its answer any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whoever asked a question.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    is_gone: Arc<AtomicBool>,
}

/// Its caller waits for as long as this is kept.
pub(super) struct Presence(Caller);

impl Caller {
    pub(super) fn with_presence() -> (Self, Presence) {
        let caller = Self::default();
        (caller.clone(), Presence(caller))
    }

    /// False once the client has hung up, or the work or the task that asked for it has been stopped.
    pub fn is_waiting(&self) -> bool {
        !self.is_gone.load(Relaxed)
    }

    pub(super) fn dismiss(&self) {
        self.is_gone.store(true, Relaxed);
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.dismiss();
    }
}
