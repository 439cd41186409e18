//! The child that a supervisor keeps between orders, and when it is replaced.

use super::process::{Process, Pulse};
use super::protocol::{Order, Task};
use super::{Driver, Fate, Limits, Outcome, Request, Start};
use crate::drivers;

/// Drivers leak with every build, and a little with every launch.
const BUILDS_A_PROCESS: usize = 300;
const RUNS_A_PROCESS: usize = 50_000;
/// Oclgrind falls silent after so many errors in one process; this much output comes well before that.
const PRINTED_A_PROCESS: u64 = 1 << 20;

pub(super) struct Warm {
    process: Process,
    /// It has been given a small program, so as to load its compiler while the parent is busy.
    is_warming: bool,
    /// It was started so that it can be copied, and has launched nothing itself.
    is_for_copies: bool,
}

impl Warm {
    fn spare(driver: &Driver, is_for_copies: bool, limits: Limits) -> anyhow::Result<Warm> {
        let (key, value) = drivers::ONE_THREAD;
        let env = is_for_copies.then(|| (key.into(), value.into())).into_iter().chain(driver.env.clone()).collect();
        let driver = Driver { env, ..driver.clone() };
        let mut process = Process::start(&driver)?;
        let request = Request {
            source: "kernel void warm() {}".into(),
            options: Default::default(),
            call: Default::default(),
            start: Start::Warm,
            limits,
            inquiry: Default::default(),
        };
        process.send(&Order { driver, task: Task::Run(request) });
        Ok(Warm { process, is_warming: true, is_for_copies })
    }

    /// `None` if it has died meanwhile.
    fn ready(mut self, limits: &Limits, pulse: Pulse) -> anyhow::Result<Option<Warm>> {
        let is_alive = !std::mem::take(&mut self.is_warming) || self.process.watch(limits, pulse)?.1;
        Ok(is_alive.then_some(self))
    }
}

pub(super) fn serve(
    order: &Order,
    request: &Request,
    kept: &mut Option<Warm>,
    pulse: Pulse,
) -> anyhow::Result<Outcome> {
    let patient = Limits { build: request.limits.other, launch: request.limits.other, ..request.limits };
    let is_copy = request.start == Start::Copy;
    let fitting = match kept.take().filter(|warm| request.start != Start::First && warm.is_for_copies == is_copy) {
        None if is_copy => Some(Warm::spare(&order.driver, true, patient)?),
        warm => warm,
    };
    let mut warm = match fitting.map(|warm| warm.ready(&patient, pulse)).transpose()?.flatten() {
        Some(warm) => warm,
        None => Warm { process: Process::start(&order.driver)?, is_warming: false, is_for_copies: false },
    };
    warm.process.send(order);
    let (outcome, is_alive) = warm.process.watch(&request.limits, pulse)?;
    // After a failed call a GPU's context may fail every later one.
    let is_sound = is_alive && !matches!(outcome.fate, Fate::Failed { .. });
    let Process { builds, runs, .. } = warm.process;
    let is_worn =
        builds >= BUILDS_A_PROCESS || runs >= RUNS_A_PROCESS || warm.process.printed_bytes() >= PRINTED_A_PROCESS;
    *kept = Some(if is_sound && !is_worn {
        warm
    } else {
        drop(warm);
        Warm::spare(&order.driver, is_copy || (!is_alive && request.start.is_new()), patient)?
    });
    Ok(outcome)
}
