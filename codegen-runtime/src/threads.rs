//! Large steps as bands of rows, on rayon's threads. Each band owns its part of the outputs.

use crate::MOST_BANDS;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicUsize, Ordering};

/// About a millisecond. A worker may be in the middle of another call, so it must not wait for this one for ever.
const MOST_IDLE_ROUNDS: u32 = 20_000;

/// Runs a whole call on a worker and keeps others awake for it, because waking one takes as long as a small step.
pub fn in_pool<R: Send>(call: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| {
        // Not scoped, so that the call never waits for a worker that has other work.
        let caller = rayon::current_thread_index();
        let running = Arc::new(());
        let watch = Arc::downgrade(&running);
        rayon::spawn_broadcast(move |worker| {
            let is_needed = Some(worker.index()) != caller && worker.index() < MOST_BANDS;
            work_while(|| is_needed && watch.strong_count() > 0);
        });
        call()
    })
}

/// Takes any work that there is, and does not sleep between.
fn work_while(goes_on: impl Fn() -> bool) {
    let mut idle = 0;
    while idle < MOST_IDLE_ROUNDS && goes_on() {
        idle = if rayon::yield_now() == Some(rayon::Yield::Executed) { 0 } else { idle + 1 };
    }
}

/// Runs `step` on the arguments of each of `N` bands.
#[inline]
pub fn in_parallel<const N: usize, Arguments: Send>(
    arguments: impl FnMut(usize) -> Arguments,
    step: impl Fn(Arguments) + Send + Sync,
) {
    let unfinished = AtomicUsize::new(N);
    let run = |arguments| {
        step(arguments);
        unfinished.fetch_sub(1, Ordering::Relaxed);
    };
    let mut bands = core::array::from_fn::<_, N, _>(arguments).into_iter();
    rayon::in_place_scope(|scope| {
        // This thread takes them from the first on, and the others from the last.
        let first = bands.next();
        bands.rev().for_each(|band| scope.spawn(|_| run(band)));
        first.into_iter().for_each(run);
        work_while(|| unfinished.load(Ordering::Relaxed) > 0);
    });
}

/// Takes `stride` bytes off the front of `rest`, or all that are left.
#[inline]
pub fn next_band<'a>(rest: &mut &'a mut [u8], stride: usize) -> &'a mut [u8] {
    let len = stride.min(rest.len());
    let (band, after) = core::mem::take(rest).split_at_mut(len);
    *rest = after;
    band
}
