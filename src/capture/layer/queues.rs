//! The application's command queues, and waiting for them without a deadlock.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use opencl_sys::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES, CL_SUCCESS};

use super::Handle;
use super::counted::Counted;
use super::driver::{About, context_of_queue, has_ended, next};

/// A queue may hold a kernel that ends only when the application tells it to.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each with its context.
pub(super) fn queues() -> MutexGuard<'static, Counted<Handle>> {
    static QUEUES: Mutex<Counted<Handle>> = Mutex::new(Counted::new());
    QUEUES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) unsafe fn is_in_order(queue: Handle) -> bool {
    About::Queue.get::<u64>(queue, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
}

/// A queue that stays, even if another thread releases it.
pub(super) struct HeldQueue(Handle);

impl HeldQueue {
    /// `None` if the application has released it.
    pub unsafe fn of(queue: Handle) -> Option<HeldQueue> {
        let queues = queues();
        queues.get(queue)?;
        next!(clRetainCommandQueue(queue));
        Some(HeldQueue(queue))
    }

    unsafe fn flush(&self) {
        next!(clFlush(self.0));
    }

    /// Waits a while for the commands that it holds now, and says whether they have ended.
    pub unsafe fn drain(&self) -> bool {
        let mut marker = std::ptr::null_mut();
        if next!(clEnqueueMarker(self.0, &raw mut marker)) != CL_SUCCESS {
            return false;
        }
        self.flush();
        let started = Instant::now();
        while !has_ended(marker as Handle) && started.elapsed() < PATIENCE {
            std::thread::sleep(started.elapsed() / 8);
        }
        let is_drained = has_ended(marker as Handle);
        next!(clReleaseEvent(marker));
        is_drained
    }
}

impl Drop for HeldQueue {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that `of` took.
        unsafe { next!(clReleaseCommandQueue(self.0)) };
    }
}

/// Comes before any wait for `queue`. Its commands may depend on those of any queue of its context, which need not
/// start until they are flushed; and the application may have meant to flush them only after this call.
pub(super) unsafe fn flush_context(queue: Handle) {
    let context = context_of_queue(queue);
    let siblings: Vec<Handle> = queues().iter().filter(|(_, own)| **own == context).map(|(queue, _)| queue).collect();
    for held in siblings.into_iter().filter_map(|queue| HeldQueue::of(queue)) {
        held.flush();
    }
}
