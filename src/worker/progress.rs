//! Which call a replay is in, for when it crashes or hangs there.

use std::cell::Cell;
use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use memmap2::MmapMut;

use crate::os;
use crate::trace::{Id, Patience};

/// In the child's working folder. It holds the id of the call that began last, for after a crash.
pub(super) const PROGRESS_FILE: &str = "progress";

/// The upper half counts calls, so that a loop shows as progress.
static PROGRESS: OnceLock<&AtomicU64> = OnceLock::new();
thread_local!(static OWN_CALL: Cell<Id> = const { Cell::new(0) });
/// Its bit in the progress keeps other threads from naming their calls.
const HAS_CRASHED: u64 = 1 << 63;

pub(super) fn start() -> std::io::Result<()> {
    std::fs::write(PROGRESS_FILE, [0; 8])?;
    // SAFETY: the file is this process's own, and the mapping starts a page and is never unmapped.
    let progress = unsafe {
        let mapping = MmapMut::map_mut(&File::options().read(true).write(true).open(PROGRESS_FILE)?)?;
        AtomicU64::from_ptr(Box::leak(Box::new(mapping)).as_mut_ptr().cast())
    };
    PROGRESS.get_or_init(|| progress);
    Ok(())
}

/// 0 stands for no call. Gives the one that this thread was in, since a callback may come inside a call.
pub(super) fn enter(call: Id) -> Id {
    let next = |last: u64| (last & HAS_CRASHED == 0).then_some(((last >> 32) + 1) << 32 | u64::from(call));
    let _ = PROGRESS.get().map(|progress| progress.fetch_update(Relaxed, Relaxed, next));
    OWN_CALL.replace(call)
}

pub(super) fn return_to(outer: Id) {
    OWN_CALL.set(outer);
}

/// For the thread that crashes. It allocates nothing.
pub(super) fn blame_own_call() {
    if let (Some(progress), call @ 1..) = (PROGRESS.get(), OWN_CALL.get()) {
        progress.store(HAS_CRASHED | u64::from(call), Relaxed);
    }
}

pub(super) fn wait_for_stall(patience: Patience) {
    const TICK: Duration = Duration::from_millis(100);
    let look = || (PROGRESS.get().map(|progress| progress.load(Relaxed)), os::own_cpu_time());
    let mut last = look();
    let mut asleep = Duration::ZERO;
    let mut busy = Duration::ZERO;
    while asleep < patience.asleep && busy < patience.busy {
        std::thread::sleep(TICK);
        let now = look();
        let used = now.1.saturating_sub(last.1);
        asleep = if now.0 == last.0 && used < TICK / 20 { asleep + TICK } else { Duration::ZERO };
        busy = if now.0 == last.0 { busy + used.min(TICK) } else { Duration::ZERO };
        last = now;
    }
}
