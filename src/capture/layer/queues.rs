//! The application's command queues, and waiting for them without a deadlock.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::counted::Counted;
use super::driver::{About, Word, call_at, context_of_queue, next};
use super::tables::entry;

/// A queue may hold a kernel that ends only when the application tells it to.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each with its context.
pub(super) fn queues() -> MutexGuard<'static, Counted<Word>> {
    static QUEUES: Mutex<Counted<Word>> = Mutex::new(Counted::new());
    QUEUES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn add(queue: Word, context: Word) -> Word {
    queues().add(queue, context);
    queue
}

pub(super) unsafe fn is_in_order(queue: Word) -> bool {
    const OUT_OF_ORDER: u64 = 1;
    About::Queue.get::<u64>(queue, 0x1093) & OUT_OF_ORDER == 0
}

/// A queue that stays, even if another thread releases it.
pub(super) struct HeldQueue(Word);

impl HeldQueue {
    /// `None` if the application has released it.
    pub unsafe fn of(queue: Word) -> Option<HeldQueue> {
        let queues = queues();
        queues.get(queue)?;
        // clRetainCommandQueue
        next!(10, queue => Word; i32);
        Some(HeldQueue(queue))
    }

    unsafe fn flush(&self) {
        next!(46, self.0 => Word; i32);
    }

    /// Waits a while for the commands that it holds now, and says whether they have ended.
    pub unsafe fn drain(&self) -> bool {
        let mut marker = 0;
        // clEnqueueMarker
        if next!(62, self.0 => Word, &raw mut marker => *mut Word; i32) != 0 {
            return false;
        }
        self.flush();
        // `CL_COMPLETE` is 0, and an error is below that.
        let has_ended = || About::Event.get::<i32>(marker, 0x11D3) <= 0;
        let started = Instant::now();
        while !has_ended() && started.elapsed() < PATIENCE {
            std::thread::sleep(started.elapsed() / 8);
        }
        let is_drained = has_ended();
        // clReleaseEvent
        next!(44, marker => Word; i32);
        is_drained
    }
}

impl Drop for HeldQueue {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that `of` took, with clReleaseCommandQueue.
        unsafe { next!(11, self.0 => Word; i32) };
    }
}

/// Comes before any wait for `queue`. Its commands may depend on those of any queue of its context, which need not
/// start until they are flushed; and the application may have meant to flush them only after this call.
pub(super) unsafe fn flush_context(queue: Word) {
    let context = context_of_queue(queue);
    let siblings: Vec<Word> = queues().iter().filter(|(_, own)| **own == context).map(|(queue, _)| queue).collect();
    for held in siblings.into_iter().filter_map(|queue| HeldQueue::of(queue)) {
        held.flush();
    }
}
