//! Takes each call past the model, and keeps the log of calls.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};

use super::call_log::{CallLog, ThreadLog};
use super::link::{self, tell};
use super::loans::{self, Loans};

use super::wire::{HostChecks, Message};
use super::{Handle, callbacks, deferred, sites, system};
use crate::api::{Action, Call, CallId, Model, Object, Operation, Outcome, Request};
use crate::trace::UNKNOWN_ERROR;

/// A call that takes over a kernel from another thread sleeps so long. That is long enough for a thread
/// that runs beside this one to reach the same kernel.
const TIME_TO_COLLIDE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Checker {
    pub model: Model,
    pub loans: Loans,
}

/// No call into the driver is made while this is held. When it is dropped, clreduce hears what has been found.
pub(super) struct Checking(Option<MutexGuard<'static, Checker>>);

pub(super) fn checking() -> Checking {
    static CHECKER: LazyLock<Mutex<Checker>> = LazyLock::new(Mutex::default);
    Checking(Some(CHECKER.lock().unwrap_or_else(PoisonError::into_inner)))
}

impl Deref for Checking {
    type Target = Checker;

    fn deref(&self) -> &Checker {
        self.0.as_ref().expect("it is held until it is dropped")
    }
}

impl DerefMut for Checking {
    fn deref_mut(&mut self) -> &mut Checker {
        self.0.as_mut().expect("it is held until it is dropped")
    }
}

impl Checking {
    /// After anything that may have shown the application the end of some commands.
    pub unsafe fn settle(&mut self) {
        let Checker { model, loans } = &mut **self;
        loans.end_where(|loan| loan.until.is_some_and(|command| model.has_ended(command)));
        if let Some(log) = link::log() {
            log.in_flight.iter().zip(model.in_flight()).for_each(|(slot, call)| slot.set(call));
        }
    }
}

impl Drop for Checking {
    fn drop(&mut self) {
        let notices = self.model.take_notices();
        let misuses = self.loans.take_misuses();
        self.0 = None;
        // SAFETY: the addresses are those of instructions that have run.
        let misuses = misuses.into_iter().filter_map(|misuse| unsafe { misuse.notice() });
        misuses.chain(notices).for_each(|notice| _ = tell(&Message::Notice(notice)));
    }
}

pub(super) fn thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static THREAD: usize = THREADS.fetch_add(1, Relaxed));
    THREAD.with(|thread| *thread)
}

/// A call that the driver is about to get.
pub(super) struct Followed {
    pub call: Call,
    /// Whether the layer may ask the driver about the call's objects.
    pub are_alive: bool,
    log: &'static CallLog,
    /// `None` if hundreds of other calls are in progress.
    slot: Option<&'static ThreadLog>,
}

/// `None` if calls are not checked.
#[inline(always)]
pub(super) unsafe fn begin(function: &'static str, objects: Vec<Object>, action: Action) -> Option<Followed> {
    let log = (link::checks() != HostChecks::Off).then(link::log)??;
    let (site, is_sampled) = sites::of_caller(function);
    let id = CallId { number: log.calls.fetch_add(1, Relaxed) + 1, site };
    let call = Call { id, thread: thread(), is_in_callback: callbacks::is_inside(), is_sampled, objects, action };
    Some(Followed::begin(call, log))
}

impl Followed {
    unsafe fn begin(call: Call, log: &'static CallLog) -> Followed {
        let slot = log.threads.iter().find(|slot| slot.inside.claim(call.id));
        log.last[call.id.number as usize % log.last.len()].set(Some(call.id));

        let mut checker = checking();
        let Checker { model, loans } = &mut *checker;
        loans.enter_driver();
        loans.end_where(|loan| model.may_reach(&call, loan));
        let are_alive = model.begin(&call, &loans::digest);
        if let Some((own, gate)) = slot.zip(model.blocks_on(&call)) {
            own.id.store(system::thread_id(), Relaxed);
            own.blocked_on.set(Some(gate));
        }
        let is_drawn_out = call.is_sampled && model.changes_hands(&call);
        drop(checker);
        if is_drawn_out {
            std::thread::sleep(TIME_TO_COLLIDE);
        }
        Followed { call, are_alive, log, slot }
    }

    pub unsafe fn end(self, outcome: Outcome) {
        let Followed { call, log, slot, .. } = self;
        let status = outcome.status;
        let is_launch = matches!(call.action, Action::Enqueue(Request { operation: Operation::Launch { .. }, .. }));
        if is_launch && status == CL_SUCCESS {
            log.launches.fetch_add(1, Relaxed);
            // That makes up for a launch that was only a probe.
            log.refused.set(None);
        }
        let is_invalid = (UNKNOWN_ERROR + 1..=CL_INVALID_VALUE).contains(&status);
        if is_invalid && matches!(call.action, Action::Enqueue(_) | Action::SetArgument { .. }) {
            log.refused_with.store(status, Relaxed);
            log.refused.set(Some(call.id));
        }
        deferred::deliver();

        let mut checker = checking();
        let loans = checker.model.end(&call, outcome, &loans::digest);
        checker.loans.leave_driver();
        loans.into_iter().for_each(|loan| checker.loans.add(loan));
        checker.settle();
        drop(checker);
        if let Some(own) = slot {
            own.blocked_on.set(None);
            own.inside.set(None);
        }
    }

    /// The host's memory in this transfer goes unwatched.
    pub fn count_unwatched(&self) {
        self.log.unwatched.fetch_add(1, Relaxed);
    }
}

pub(super) unsafe fn set_user_event(event: Handle, is_error: bool) {
    let mut checker = checking();
    let gate = checker.model.set_user_event(event, is_error, &loans::digest);
    let threads = link::log().into_iter().flat_map(|log| &log.threads);
    threads.filter(|thread| thread.blocked_on.get() == gate).for_each(|thread| thread.blocked_on.set(None));
}
