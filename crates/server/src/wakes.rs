//! Keeps a connection's wakes of itself from the scheduler.
//!
//! Hyper hands a body to its handler through a channel, both ends of which are in one task, so that
//! task wakes itself in every request. Tokio takes this for a yield: it queues the task again and
//! rouses another thread to steal it, which costs more than a small request does.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::task::AtomicWaker;

/// A future that wakes itself more often than this is really yielding.
const POLLS_AT_ONCE: usize = 2;

#[derive(Default)]
struct Relay {
    woken: AtomicBool,
    /// Empty from one wake until the polls that follow it are over.
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.task.wake();
    }
}

/// Runs `future`, polling it again on the spot if it is woken while it is being polled.
pub(crate) async fn in_place<F: Future>(future: F) -> F::Output {
    let relay = Arc::new(Relay::default());
    let waker = Waker::from(relay.clone());
    let mut future = pin!(future);
    poll_fn(|outer| {
        for _ in 0..POLLS_AT_ONCE {
            relay.woken.swap(false, Ordering::Acquire);
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Poll::Ready(output);
            }
            if !relay.woken.load(Ordering::Acquire) {
                break;
            }
        }
        relay.task.register(outer.waker());
        if relay.woken.load(Ordering::Acquire) {
            relay.task.wake();
        }
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests {
    use futures::channel::oneshot;
    use futures::executor::block_on;

    use super::*;

    /// How often the scheduler polls a future that wakes itself so many times.
    fn turns(mut wakes: usize) -> usize {
        let mut future = pin!(in_place(poll_fn(|context| {
            let Some(left) = wakes.checked_sub(1) else { return Poll::Ready(()) };
            wakes = left;
            context.waker().wake_by_ref();
            Poll::Pending
        })));
        let mut turns = 0;
        block_on(poll_fn(|context| {
            turns += 1;
            future.as_mut().poll(context)
        }));
        turns
    }

    #[test]
    fn one_wake_takes_no_turn_and_a_loop_still_yields() {
        assert_eq!([0, 1, 2, 9].map(turns), [1, 1, 2, 5]);
    }

    #[test]
    fn no_wake_from_another_thread_is_lost() {
        let (requests, inbox) = std::sync::mpsc::channel::<oneshot::Sender<()>>();
        std::thread::spawn(move || inbox.iter().try_for_each(|reply| reply.send(())));
        block_on(in_place(async {
            for _ in 0..10_000 {
                let (reply, answer) = oneshot::channel();
                requests.send(reply).unwrap();
                answer.await.unwrap();
            }
        }));
    }
}
