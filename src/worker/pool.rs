//! The workers of one driver and device. Links to them are made as needed, and made again when they drop.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxBuildHasher;

use super::budget::{self, PoolShare};
use super::crash_rate::CrashRate;
use super::driver::is_shortage;
use super::link::{Break, SupervisorLink};
use super::protocol::{Order, Reply, TICK, Task};
use super::{Driver, Fate, HostProblem, Outcome, Replay, Request, Runner, Script, Start};
use crate::os;
use crate::problem::Problem;

/// The pauses before each new try double from a quarter of a second, so these span about a minute.
const RECONNECTIONS: u32 = 8;
/// A warm and a fresh one for each side.
const FEW_WORKERS: usize = 4;

pub(crate) struct Pool {
    pub runner: Runner,
    pub driver: Driver,
    share: PoolShare,
    has_connected: AtomicBool,
    crash_rate: Mutex<CrashRate>,
    /// Runs share this, but for one that must have the device to itself.
    turn: RwLock<()>,
    running: AtomicUsize,
    /// Whether a run has run out of memory even so.
    lacks_memory_alone: AtomicBool,
}

impl Pool {
    pub fn new(runner: Runner, driver: Driver) -> Pool {
        Pool {
            share: PoolShare::new(!runner.words.is_empty()),
            runner,
            driver,
            has_connected: AtomicBool::new(false),
            crash_rate: Mutex::default(),
            turn: RwLock::new(()),
            running: AtomicUsize::new(0),
            lacks_memory_alone: AtomicBool::new(false),
        }
    }

    pub fn list_devices(&self, limit: Duration) -> Result<Outcome, Problem> {
        self.outcome(Task::ListDevices(limit), None, &|| false)
    }

    /// It ends as a skipped run once it `is_moot`.
    pub fn run(&self, mut request: Request, is_moot: &dyn Fn() -> bool) -> Result<Outcome, Problem> {
        request.start = self.crash_rate.lock().unwrap().start(request.start);
        let mut outcome = self.uncrowded(&request, is_moot)?;
        self.crash_rate.lock().unwrap().note(request.start, &outcome.fate);
        if let Fate::Finished(outputs) = &mut outcome.fate {
            let inputs =
                request.call.iter().flat_map(|call| &call.args).map(|arg| Some(arg.memory()?.data.bytes.clone()));
            outputs.memories.iter_mut().zip(inputs).for_each(|(output, input)| *output = output.take().or(input));
        }
        Ok(outcome)
    }

    /// Every worker holds memory on the device, and a GPU keeps what a launch has needed. So a run that lacks memory
    /// beside many others is made again with none, or the driver would be blamed for our own crowd.
    fn uncrowded(&self, request: &Request, is_moot: &dyn Fn() -> bool) -> Result<Outcome, Problem> {
        let program =
            (request.start != Start::Fresh).then(|| FxBuildHasher.hash_one((&request.source, &request.options)));
        let lacks_memory = |outcome: &Outcome| matches!(outcome.fate, Fate::Failed { code, .. } if is_shortage(code));
        let run = || self.outcome(Task::Run(request.clone()), program, is_moot);
        let (outcome, workers) = {
            let _shared = self.turn.read().unwrap();
            self.running.fetch_add(1, Ordering::Relaxed);
            let outcome = run();
            let idle = budget::idle_count();
            (outcome, idle + self.running.fetch_sub(1, Ordering::Relaxed) - 1)
        };
        let is_expected = self.lacks_memory_alone.load(Ordering::Relaxed) && !request.start.is_new();
        if workers <= FEW_WORKERS || is_expected || !outcome.as_ref().is_ok_and(lacks_memory) {
            return outcome;
        }
        let _alone = self.turn.write().unwrap();
        budget::dismiss_idle();
        run().inspect(|outcome| self.lacks_memory_alone.store(lacks_memory(outcome), Ordering::Relaxed))
    }

    pub fn replay(&self, replay: Replay) -> Result<Outcome, Problem> {
        self.outcome(Task::Replay(replay), None, &|| false)
    }

    pub fn test(&self, script: Script) -> Result<Outcome, Problem> {
        self.outcome(Task::Test(script), None, &|| false)
    }

    /// What could make a sound driver fail on the workers' machine.
    pub fn host_problems(&self) -> Result<Vec<HostProblem>, Problem> {
        match self.perform(Task::FindHostProblems, None, &|| false)? {
            Reply::HostProblems(found) => Ok(found),
            _ => Err(out_of_turn()),
        }
    }

    fn outcome(&self, task: Task, program: Option<u64>, is_moot: &dyn Fn() -> bool) -> Result<Outcome, Problem> {
        match self.perform(task, program, is_moot)? {
            Reply::Done(outcome) => Ok(*outcome),
            _ => Err(out_of_turn()),
        }
    }

    /// `program` is the digest of what a warm child is to build, if the task is for one.
    fn perform(&self, task: Task, program: Option<u64>, is_moot: &dyn Fn() -> bool) -> Result<Reply, Problem> {
        let order = Order { driver: self.driver.clone(), task };
        let mut failures = 0;
        let mut kills = 0;
        loop {
            let is_first = matches!(&order.task, Task::Run(request) if request.start == Start::First);
            let (lease, taken) = self.share.lease(|link| self.rank(link, program));
            let is_new = taken.is_none();
            let exchange = taken.map_or_else(|| SupervisorLink::connect(&self.runner), Ok).and_then(|mut link| {
                self.has_connected.store(true, Ordering::Relaxed);
                let reply = link.exchange(&order, is_moot)?;
                if is_first {
                    link.programs.clear();
                }
                link.note(program);
                self.share.give_back(lease, link);
                Ok(reply)
            });
            match exchange {
                Ok(Reply::Done(outcome)) if outcome.fate == Fate::Killed && kills == 0 => kills += 1,
                Ok(reply) => return Ok(reply),
                Err(Break::Moot) => return Ok(Reply::Done(Outcome::skipped().into())),
                Err(Break::Fatal(problem)) => return Err(problem),
                Err(Break::Lost(why)) if failures == RECONNECTIONS || !self.has_connected.load(Ordering::Relaxed) => {
                    let through = if self.runner.words.is_empty() {
                        String::new()
                    } else {
                        format!(" through `{}`", self.runner.words.join(" "))
                    };
                    return Err(Problem::NoDriver(format!("cannot reach a worker{through}: {why}")));
                }
                Err(Break::Lost(_)) if is_new => {
                    pause(Duration::from_millis(250) * 2u32.pow(failures))?;
                    failures += 1;
                }
                Err(Break::Lost(_)) => {}
            }
        }
    }

    /// The best link is one that has built the program. Fresh runs leave the warm links to those that need them.
    fn rank(&self, link: &SupervisorLink, program: Option<u64>) -> Option<(bool, bool)> {
        let is_cold = link.programs.is_empty();
        // Here a new link costs less than the warm child that would be kept waiting.
        let must_be_cold = program.is_none() && self.runner.words.is_empty();
        let has_built = program.is_some_and(|program| link.programs.contains(&program));
        (is_cold || !must_be_cold).then_some((has_built, is_cold == program.is_none()))
    }
}

fn out_of_turn() -> Problem {
    Problem::NoDriver("the worker answered another question than it was asked".into())
}

fn pause(length: Duration) -> Result<(), Problem> {
    let started = Instant::now();
    while started.elapsed() < length && !os::interrupted() {
        thread::sleep(TICK);
    }
    if os::interrupted() { Err(Problem::Interrupted) } else { Ok(()) }
}
