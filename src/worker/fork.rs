//! Serving a run in a copy of a warm process, so that a crash or a hang does not cost the loading of a compiler.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use opencl3::command_queue::{enqueue_native_kernel, finish, flush};

use super::driver::Handle;
use crate::drivers::Forks;
use crate::os::{self, Fork};

/// That of a main thread, on which a compiler would otherwise run.
const STACK_BYTES: usize = 8 << 20;

type ForkedWork<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Does `work` in a copy of this process, and gives the copy's wait status. `None` if no copy could be made.
pub(super) fn in_copy(forks: Forks, queue: Handle, work: impl FnOnce() + Send) -> Option<i32> {
    let work: ForkedWork = Box::new(|| {
        let _ = catch_unwind(AssertUnwindSafe(work));
        os::end_fork()
    });
    match forks {
        Forks::Anywhere => fork_and(work),
        Forks::OnItsThread => on_the_driver_s_thread(queue, work),
    }?
    .wait()
}

fn fork_and(in_copy: impl FnOnce()) -> Option<Fork> {
    let fork = os::fork().ok()?;
    fork.is_none().then(in_copy);
    fork
}

/// A fork keeps only the thread that makes it. So the driver's one thread makes it, and in the copy goes back to its
/// queue, while a new thread takes the place of this one.
fn on_the_driver_s_thread(queue: Handle, work: ForkedWork) -> Option<Fork> {
    let caller = thread::current().id();
    let is_out = AtomicBool::new(false);
    let made = OnceLock::new();
    let mut fork: Option<ForkedWork> = Some(Box::new(|| {
        let is_other = thread::current().id() != caller;
        // The caller must have left the driver, or the copy would find its locks taken for ever.
        while is_other && !is_out.load(Ordering::Acquire) {
            thread::yield_now();
        }
        // SAFETY: what `work` borrows is on the caller's stack, which nothing unwinds in the copy.
        let spawn = || drop(unsafe { thread::Builder::new().stack_size(STACK_BYTES).spawn_unchecked(work) });
        let _ = made.set(is_other.then(|| fork_and(spawn)).flatten());
    }));
    let mut address = &raw mut fork;
    // SAFETY: the driver copies the address, and `fork` is not touched here until the queue has finished.
    unsafe {
        let arguments = (&raw mut address).cast();
        let size = size_of::<Handle>();
        let event = enqueue_native_kernel(queue, Some(call), arguments, size, 0, null(), null(), 0, null()).ok()?;
        let _ = cl3::event::release_event(event).and(flush(queue));
    }
    is_out.store(true, Ordering::Release);
    made.wait();
    let _ = finish(queue);
    drop(fork);
    made.into_inner().flatten()
}

unsafe extern "C" fn call(arguments: *mut c_void) {
    // SAFETY: the arguments are the address that was enqueued.
    let work = unsafe { (*arguments.cast::<*mut Option<ForkedWork>>().read_unaligned()).take() };
    work.into_iter().for_each(|work| work());
}
