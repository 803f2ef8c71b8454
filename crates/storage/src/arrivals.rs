//! Many small objects, fetched side by side.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::runtime::{block_on, runtime};
use crate::{Download, Error, Location, Result, s3};

const MAX_LOT: usize = 16;
/// Waking a thread costs as much as storing a small object, so one that is woken waits this long
/// for more.
const LINGER: Duration = Duration::from_millis(3);

/// Objects on their way, which need no thread each. Dropping it withdraws the requests.
pub struct Arrivals<T>(JoinSet<(T, Result<Download>)>);

impl<T> Default for Arrivals<T> {
    fn default() -> Self {
        Self(JoinSet::new())
    }
}

impl<T: Send + 'static> Arrivals<T> {
    /// Whether `object` is on S3, and small enough to be all there once it has arrived.
    pub fn suits(object: &Location, size: u64) -> bool {
        object.is_remote() && size <= s3::BLOCK_BYTES as u64
    }

    /// Asks for an object that [suits](Self::suits).
    pub fn request(&mut self, object: Location, label: T) -> Result<()> {
        let fetch = async move { (label, s3::download(object, None).await) };
        self.0.spawn_on(fetch, runtime()?.handle());
        Ok(())
    }

    /// How many have been asked for and not yet taken.
    pub fn pending(&self) -> usize {
        self.0.len()
    }

    /// Waits for some, and gives each with its label. It gives none only if none is pending.
    pub fn next_lot(&mut self) -> Result<Vec<(T, Result<Download>)>> {
        let mut lot = Vec::from_iter(block_on(self.0.join_next()));
        let mut fill = |lot: &mut Vec<_>| {
            let room = MAX_LOT - lot.len();
            lot.extend(std::iter::from_fn(|| self.0.try_join_next()).take(room));
            lot.len() < MAX_LOT && self.0.len() > 2 * MAX_LOT
        };
        if fill(&mut lot) {
            std::thread::sleep(LINGER);
            fill(&mut lot);
        }
        lot.into_iter().map(|ended| ended.map_err(|error| Error::access("AWS", error))).collect()
    }
}
