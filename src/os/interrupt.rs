//! Ctrl-C, and requests to terminate.
//!
//! Long work polls [`interrupted`] and unwinds. What cannot poll, such as a read that blocks, is ended from here.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// A service manager or a batch system follows its request with a kill.
const TIME_TO_UNWIND: Duration = Duration::from_millis(1600);
const GRACE_ON_TERMINATION: Duration = Duration::from_millis(900);
const GRACE_ON_CTRL_C: Duration = Duration::from_secs(10);

static SINCE: OnceLock<Instant> = OnceLock::new();
static IS_TERMINATING: AtomicBool = AtomicBool::new(false);
static GRACE_ENDS: Mutex<Option<Instant>> = Mutex::new(None);
/// While a [`CtrlC`] lives: when it was pressed.
static TAKEN_OVER: Mutex<Option<Option<Instant>>> = Mutex::new(None);
static WAS_PRESSED: AtomicBool = AtomicBool::new(false);
static TIDYING: AtomicUsize = AtomicUsize::new(0);

/// A second request ends the process at once.
pub(crate) fn catch_interrupts() -> anyhow::Result<()> {
    super::platform::on_interrupt(|is_termination| {
        if let Some(pressed @ None) = TAKEN_OVER.lock().unwrap().as_mut().filter(|_| !is_termination) {
            WAS_PRESSED.store(true, Ordering::Relaxed);
            return *pressed = Some(Instant::now());
        }
        IS_TERMINATING.store(is_termination, Ordering::Relaxed);
        if SINCE.set(Instant::now()).is_err() {
            std::process::exit(130);
        }
        std::thread::spawn(move || {
            std::thread::sleep(TIME_TO_UNWIND);
            if is_termination || TIDYING.load(Ordering::Relaxed) == 0 {
                std::process::exit(130);
            }
        });
    })
}

pub(crate) fn interrupted() -> bool {
    SINCE.get().is_some() && GRACE_ENDS.lock().unwrap().is_none_or(|end| Instant::now() > end)
}

/// Whether the request came from a program, which will not wait, and not from the keyboard.
fn is_terminating() -> bool {
    IS_TERMINATING.load(Ordering::Relaxed)
}

/// Lets `work` run for a short while as if there had been no interrupt.
pub(crate) fn with_grace<T>(work: impl FnOnce() -> T) -> T {
    let length = if is_terminating() { GRACE_ON_TERMINATION } else { GRACE_ON_CTRL_C };
    *GRACE_ENDS.lock().unwrap() = SINCE.get().map(|since| *since + length);
    let result = work();
    *GRACE_ENDS.lock().unwrap() = None;
    result
}

/// While one lives there is work to save, so a first Ctrl-C waits for the process to end by itself.
pub(crate) struct Tidying(());

impl Tidying {
    pub fn begin() -> Tidying {
        TIDYING.fetch_add(1, Ordering::Relaxed);
        Tidying(())
    }
}

impl Drop for Tidying {
    fn drop(&mut self) {
        // Whatever follows an interrupt is the tidying's own end.
        if SINCE.get().is_none() {
            TIDYING.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// While this lives, a first Ctrl-C is meant for another program, and interrupts nothing here.
pub(crate) struct CtrlC(());

impl CtrlC {
    pub fn take_over() -> CtrlC {
        *TAKEN_OVER.lock().unwrap() = Some(None);
        CtrlC(())
    }

    /// Also after the last one has been dropped.
    pub fn was_pressed() -> bool {
        WAS_PRESSED.load(Ordering::Relaxed)
    }

    /// How long ago it was pressed.
    pub fn since(&self) -> Option<Duration> {
        TAKEN_OVER.lock().unwrap().flatten().map(|pressed| pressed.elapsed())
    }
}

impl Drop for CtrlC {
    fn drop(&mut self) {
        *TAKEN_OVER.lock().unwrap() = None;
    }
}
