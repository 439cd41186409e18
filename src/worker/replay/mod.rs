//! Takes a plan's steps, and makes no other calls.

mod calls;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use calls::Caller;

use rustc_hash::FxHashMap;

use super::{Fate, progress};
use crate::trace::{Deviation, Id, Patience, Plan, PlannedCall, Step};

const POLLING_INTERVAL: Duration = Duration::from_micros(200);

/// A driver may call back until the process ends, and a process makes one replay.
static REPLAY: OnceLock<Replay> = OnceLock::new();

struct Replay {
    plan: &'static Plan,
    caller: Caller,
    calls: FxHashMap<Id, Slot>,
    callbacks: AtomicU32,
    is_awaiting_callback: AtomicBool,
    /// It ends the process.
    give_up: Box<dyn Fn(Deviation) + Send + Sync>,
}

struct Slot {
    planned: &'static PlannedCall,
    is_running: AtomicBool,
    /// Of the callback that it sets.
    body: &'static [Id],
    has_called_back: AtomicBool,
}

/// `give_up` may be called on any thread, and must end the process.
pub(super) fn replay(
    plan: &Arc<Plan>,
    device: usize,
    patience: Patience,
    give_up: impl Fn(Deviation) + Send + Sync + 'static,
) -> Result<(), Fate> {
    let missing = |name: &str| Fate::Failed { call: name.into(), code: opencl_sys::CL_INVALID_OPERATION };
    let plan: &Plan = Box::leak(Box::new(plan.clone()));
    let caller = Caller::new(plan, device, call_back).map_err(missing)?;
    progress::start().map_err(|_| missing("the worker's folder"))?;
    let replay = REPLAY.get_or_init(|| Replay {
        plan,
        caller,
        calls: slots(plan),
        callbacks: AtomicU32::new(0),
        is_awaiting_callback: AtomicBool::new(false),
        give_up: Box::new(give_up),
    });
    std::thread::spawn(move || {
        progress::wait_for_stall(patience);
        replay.fail(replay.stall());
    });
    replay.take(&plan.steps);
    progress::enter(0);
    replay.expect_callbacks(patience.asleep / 2);
    Ok(())
}

fn slots(plan: &'static Plan) -> FxHashMap<Id, Slot> {
    let body_of =
        |step: &'static Step| if let Step::SetCallback(id, body) = step { Some((*id, &body[..])) } else { None };
    let bodies: FxHashMap<Id, &[Id]> = plan.all_steps().filter_map(body_of).collect();
    let slot = |planned: &'static PlannedCall| {
        let body = bodies.get(&planned.call.id).copied().unwrap_or_default();
        (planned.call.id, Slot { planned, is_running: false.into(), body, has_called_back: false.into() })
    };
    plan.calls.iter().map(slot).collect()
}

/// Its data is the id of the call that has set it.
extern "C" fn call_back(_event: *mut c_void, _status: i32, registration: usize) {
    let Some(replay) = REPLAY.get() else { return };
    let slot = &replay.calls[&(registration as Id)];
    slot.body.iter().for_each(|&call| replay.make(call));
    replay.callbacks.fetch_add(1, SeqCst);
    slot.has_called_back.store(true, SeqCst);
}

impl Replay {
    fn take(&self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Call(call) | Step::SetCallback(call, _) => self.make(*call),
                Step::Loop(body) => (0..self.plan.turns).for_each(|_| self.take(body)),
                Step::Threads(threads) => self.take_together(threads),
                Step::AwaitCallback(registration) => {
                    self.is_awaiting_callback.store(true, SeqCst);
                    let started = Instant::now();
                    while !self.calls[registration].has_called_back.swap(false, SeqCst) {
                        // A wait that takes long must look asleep.
                        std::thread::sleep(POLLING_INTERVAL.max(started.elapsed() / 4).min(100 * POLLING_INTERVAL));
                    }
                    self.is_awaiting_callback.store(false, SeqCst);
                }
            }
        }
    }

    fn take_together(&self, threads: &[Vec<Step>]) {
        // Compilers run on the caller's stack, which is this large for a thread of C's on Linux.
        const STACK_BYTES: usize = 8 << 20;
        let started = AtomicUsize::new(0);
        let run = |steps: &[Step]| {
            started.fetch_add(1, SeqCst);
            // A thread that sleeps would wake too late to meet the others.
            while started.load(SeqCst) < threads.len() {
                std::thread::yield_now();
            }
            self.take(steps);
        };
        std::thread::scope(|scope| {
            for steps in threads {
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || run(steps));
                // An exit status is never taken for the driver's crash.
                thread.unwrap_or_else(|_| std::process::exit(1));
            }
        });
    }

    fn make(&self, call: Id) {
        let slot = &self.calls[&call];
        let outer = progress::enter(call);
        slot.is_running.store(true, SeqCst);
        // SAFETY: the oracle has found the calls valid, and each pointer is to as much as its call names.
        let deviation = unsafe { self.caller.make(slot.planned) };
        slot.is_running.store(false, SeqCst);
        progress::return_to(outer);
        deviation.into_iter().for_each(|deviation| self.fail(deviation));
    }

    /// Only the first thread to fail says how.
    fn fail(&self, deviation: Deviation) {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| (self.give_up)(deviation));
    }

    /// A call that was stuck first holds up the later ones.
    fn stall(&self) -> Deviation {
        let mut calls = self.plan.calls.iter().map(|planned| planned.call.id);
        match calls.find(|call| self.calls[call].is_running.load(SeqCst)) {
            None if self.is_awaiting_callback.load(SeqCst) => Deviation::Callbacks(self.callbacks.load(SeqCst)),
            call => Deviation::Hang { call: call.unwrap_or(0) },
        }
    }

    fn expect_callbacks(&self, patience: Duration) {
        let started = Instant::now();
        while self.callbacks.load(SeqCst) < self.plan.callbacks {
            if started.elapsed() > patience {
                self.fail(Deviation::Callbacks(self.callbacks.load(SeqCst)));
            }
            std::thread::sleep(25 * POLLING_INTERVAL);
        }
    }
}
