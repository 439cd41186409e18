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
/// While a [`CtrlC`] lives.
static TAKEN_OVER: Mutex<Option<Takeover>> = Mutex::new(None);
static WAS_PRESSED: AtomicBool = AtomicBool::new(false);
static TIDYING: AtomicUsize = AtomicUsize::new(0);

/// A second request ends the process at once.
pub(crate) fn catch_interrupts() -> anyhow::Result<()> {
    super::platform::on_interrupt(|is_termination| {
        if let Some(Takeover { pressed: pressed @ None, .. }) =
            TAKEN_OVER.lock().unwrap().as_mut().filter(|_| !is_termination)
        {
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

/// Whether the work in hand is to be given up.
pub(crate) fn interrupted() -> bool {
    let is_ending = SINCE.get().is_some() && GRACE_ENDS.lock().unwrap().is_none_or(|end| Instant::now() > end);
    is_ending || (CtrlC::was_pressed() && TAKEN_OVER.lock().unwrap().as_ref().is_some_and(Takeover::is_overdue))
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

struct Takeover {
    pressed: Option<Instant>,
    patience: Duration,
}

impl Takeover {
    fn is_overdue(&self) -> bool {
        self.pressed.is_some_and(|pressed| pressed.elapsed() > self.patience)
    }
}

/// While this lives, a first Ctrl-C is meant for another program.
pub(crate) struct CtrlC(());

impl CtrlC {
    /// Work that is still under way `patience` after the Ctrl-C is interrupted, until this is dropped.
    pub fn take_over(patience: Duration) -> CtrlC {
        *TAKEN_OVER.lock().unwrap() = Some(Takeover { pressed: None, patience });
        CtrlC(())
    }

    /// Also after the last one has been dropped.
    pub fn was_pressed() -> bool {
        WAS_PRESSED.load(Ordering::Relaxed)
    }

    /// How long ago it was pressed.
    pub fn since(&self) -> Option<Duration> {
        TAKEN_OVER.lock().unwrap().as_ref()?.pressed.map(|pressed| pressed.elapsed())
    }
}

impl Drop for CtrlC {
    fn drop(&mut self) {
        *TAKEN_OVER.lock().unwrap() = None;
    }
}
