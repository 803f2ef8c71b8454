//! Where requests run while their callers block.

use std::sync::LazyLock;

use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result};

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().thread_name("storage").enable_all().build()
});

/// Work under way. Dropping it cancels it.
pub(crate) struct Pending<T>(Result<AbortOnDropHandle<Result<T>>>);

pub(crate) fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|error| Error::access("AWS", error))
}

pub(crate) fn start<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Pending<T> {
    Pending(runtime().map(|runtime| AbortOnDropHandle::new(runtime.spawn(work))))
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    // Unconstrained, since a caller inside a task of its own never yields to renew its budget.
    futures::executor::block_on(tokio::task::unconstrained(work))
}

impl<T> Pending<T> {
    pub async fn result(self) -> Result<T> {
        self.0?.await.map_err(|error| Error::access("AWS", error))?
    }

    pub fn wait(self) -> Result<T> {
        block_on(self.result())
    }
}
