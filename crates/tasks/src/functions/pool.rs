//! A function's idle processes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::code::Version;
use super::failure::Fault;
use super::instance::Instance;
use super::invocation::Invocation;
use super::launch::Launch;
use super::log::Log;

/// A process that has had no call for this long is ended.
const MAX_IDLE: Duration = Duration::from_secs(600);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// The most recently used is last and is taken first, so that the surplus of a burst ages out.
type Idle = Mutex<Vec<(Instance, Instant)>>;

#[derive(Default)]
pub(super) struct Pool {
    idle: std::sync::OnceLock<Arc<Idle>>,
}

impl Pool {
    /// Runs one call on a warm process if there is one, else on a new one.
    pub async fn invoke(
        &self,
        launch: &Launch,
        invocation: &Invocation,
        log: &mut Log<'_>,
    ) -> Result<Bytes, Fault> {
        let idle = self.idle.get_or_init(|| {
            let idle = Arc::default();
            tokio::spawn(sweep(Arc::downgrade(&idle)));
            idle
        });
        let mut wants_old_code = false;
        loop {
            let version = launch.code.recent_version().await;
            if !launch.keeps_last_good {
                keep_only(idle, version);
            }
            let warm = take(idle, |instance| wants_old_code || instance.version == version);
            let was_warm = warm.is_some();
            let mut instance = match warm {
                Some(instance) => instance,
                None => Instance::start(launch)
                    .await
                    .map_err(|error| Fault::cannot_start(launch.program(), &error))?,
            };
            let result = instance.invoke(invocation, log).await;
            // A process that gave up before it took this call never saw it, so it is safe to resend.
            if !instance.took_invocation() {
                let has_old_code =
                    || idle.lock().iter().any(|(old, _)| old.version != instance.version);
                if was_warm {
                    continue;
                } else if launch.keeps_last_good && !wants_old_code && has_old_code() {
                    log.warn("the edited code cannot be loaded, so the last good version takes this call");
                    wants_old_code = true;
                    continue;
                }
            } else if !was_warm
                && launch.keeps_last_good
                && instance.version == launch.code.recent_version().await
            {
                keep_only(idle, instance.version);
            }
            if result.is_err() {
                launch.code.expect_edit().await;
            }
            if instance.is_healthy() {
                idle.lock().push((instance, Instant::now()));
            }
            return result;
        }
    }
}

/// Ends the processes that have other code.
fn keep_only(idle: &Idle, version: Version) {
    idle.lock().retain(|(instance, _)| instance.version == version);
}

fn take(idle: &Idle, is_wanted: impl Fn(&Instance) -> bool) -> Option<Instance> {
    let last_wanted = || {
        let mut idle = idle.lock();
        idle.iter().rposition(|(instance, _)| is_wanted(instance)).map(|place| idle.remove(place))
    };
    std::iter::from_fn(last_wanted)
        .find_map(|(mut instance, _)| instance.is_running().then_some(instance))
}

async fn sweep(idle: Weak<Idle>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(idle) = idle.upgrade() else { return };
        idle.lock().retain(|(_, since)| since.elapsed() < MAX_IDLE);
    }
}
