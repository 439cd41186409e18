//! Noticing when a driver that compiles during the launch has done so.
//!
//! The event is polled, since PoCL 7 delivers callbacks late and a crash would overtake them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use super::protocol::TICK;

/// Polling more often would take the core from the compiler that it measures.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_SETTLING: Duration = Duration::from_secs(1);

static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static POLLS: AtomicU64 = AtomicU64::new(0);

/// Calls `wait`, while another thread calls `announce` once the kernel `has_started` or the wait is over.
pub(super) fn watch<T>(
    has_started: impl Fn() -> bool + Send,
    announce: impl FnOnce() + Send,
    wait: impl FnOnce() -> T,
) -> T {
    let since = Instant::now();
    let is_over = &AtomicBool::new(false);
    IS_WATCHING.store(true, SeqCst);
    let poll = move || {
        while !is_over.load(SeqCst) && !has_started() {
            POLLS.fetch_add(1, SeqCst);
            thread::park_timeout((since.elapsed() / 50).clamp(SHORTEST_PAUSE, TICK));
        }
        announce();
        IS_WATCHING.store(false, SeqCst);
    };
    thread::scope(|scope| {
        let watcher = thread::Builder::new().spawn_scoped(scope, poll);
        let result = wait();
        is_over.store(true, SeqCst);
        watcher.iter().for_each(|watcher| watcher.thread().unpark());
        result
    })
}

/// Lets the watcher look once more, so that a kernel which crashes at once is not taken for its compiler.
/// It is safe in a signal handler.
pub(super) fn settle() {
    let since = Instant::now();
    let polls = POLLS.load(SeqCst);
    while IS_WATCHING.load(SeqCst) && POLLS.load(SeqCst) < polls + 2 && since.elapsed() < LONGEST_SETTLING {
        thread::sleep(SHORTEST_PAUSE);
    }
}
