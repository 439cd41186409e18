//! The parent's end: links to supervisors, made as needed and made again when they drop.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::driver::is_shortage;
use super::mortality::Mortality;
use super::process::TICK;
use super::protocol::{self, GREETING, Order, Reply, Task, VERSION};
use super::supervisor::HEARTBEAT;
use super::{Driver, Fate, Hindrance, Outcome, Request, Script, Start};
use crate::os;
use crate::problem::Problem;

/// The pauses before each new try double from a quarter of a second, so these span about a minute.
const RECONNECTIONS: u32 = 8;
/// A warm and a fresh one for each side.
const FEW_WORKERS: usize = 4;
const LONGEST_SILENCE: Duration = HEARTBEAT.saturating_mul(30);

/// How to start a supervisor somewhere else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runner {
    /// The command prefix, such as `ssh host`. Empty means here.
    pub words: Vec<String>,
    /// clreduce's path over there, if it is not the one here.
    pub executable: Option<String>,
}

impl Runner {
    /// Starts clreduce where this leads.
    fn command(&self) -> Command {
        let Some((program, words)) = self.words.split_first() else {
            return self.executable.as_ref().map_or_else(os::own_command, Command::new);
        };
        let executable = self.executable.as_ref().map_or_else(|| os::own_path().into(), OsString::from);
        let mut command = Command::new(program);
        command.args(words).arg(self.word_for(executable));
        command
    }

    /// ssh joins its arguments into a line for the remote shell, where other runners pass them on.
    fn word_for(&self, path: OsString) -> OsString {
        let is_ssh = |word: &String| {
            let name = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
            name.ends_with("ssh") || name == "rsh" || name == "plink"
        };
        // The shell behind a path with a drive letter has other quotes.
        let text = path.to_str().filter(|text| !regex::regex!(r#"^"?[A-Za-z]:\\"#).is_match(text));
        let Some(text) = text.filter(|_| self.words.iter().any(is_ssh)) else { return path };
        let (home, rest) = text.split_at(if text.starts_with("~/") { 2 } else { 0 });
        format!("{home}{}", shlex::try_quote(rest).unwrap_or_default()).into()
    }
}

pub(crate) struct Pool {
    pub runner: Runner,
    pub driver: Driver,
    idle: Mutex<Vec<Link>>,
    has_connected: AtomicBool,
    mortality: Mutex<Mortality>,
    /// Runs share this, but for one that must have the device to itself.
    turn: RwLock<()>,
    running: AtomicUsize,
    /// Whether a run has run out of memory even so.
    lacks_memory_alone: AtomicBool,
}

impl Pool {
    pub fn new(runner: Runner, driver: Driver) -> Pool {
        let (idle, has_connected, mortality, turn, running, lacks_memory_alone) = Default::default();
        Pool { runner, driver, idle, has_connected, mortality, turn, running, lacks_memory_alone }
    }

    pub fn list_devices(&self, limit: Duration) -> Result<Outcome, Problem> {
        self.outcome(Task::ListDevices(limit), None, &|| false)
    }

    /// It ends as a skipped run once it `is_moot`.
    pub fn run(&self, mut request: Request, is_moot: &dyn Fn() -> bool) -> Result<Outcome, Problem> {
        request.start = self.mortality.lock().unwrap().start(request.start);
        let mut outcome = self.uncrowded(&request, is_moot)?;
        self.mortality.lock().unwrap().note(request.start, &outcome.fate);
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
            let idle = self.idle.lock().unwrap().len();
            (outcome, idle + self.running.fetch_sub(1, Ordering::Relaxed) - 1)
        };
        let is_expected = self.lacks_memory_alone.load(Ordering::Relaxed) && !request.start.is_new();
        if workers <= FEW_WORKERS || is_expected || !outcome.as_ref().is_ok_and(lacks_memory) {
            return outcome;
        }
        let _alone = self.turn.write().unwrap();
        self.keep_idle(0);
        run().inspect(|outcome| self.lacks_memory_alone.store(lacks_memory(outcome), Ordering::Relaxed))
    }

    /// Dismisses all idle workers but so many, the warm ones last.
    pub fn keep_idle(&self, most: usize) {
        let mut dismissed = {
            let mut idle = self.idle.lock().unwrap();
            idle.sort_by_key(|link| link.programs.is_empty());
            let kept = most.min(idle.len());
            idle.split_off(kept)
        };
        // All are told first, so that they clean up at the same time.
        dismissed.iter_mut().for_each(|link| drop(link.process.stdin.take()));
    }

    pub fn test(&self, script: Script) -> Result<Outcome, Problem> {
        self.outcome(Task::Test(script), None, &|| false)
    }

    /// What could make a sound driver fail on the workers' machine.
    pub fn hindrances(&self) -> Result<Vec<Hindrance>, Problem> {
        match self.perform(Task::FindHindrances, None, &|| false)? {
            Reply::Hindrances(found) => Ok(found),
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
        let (order, mut failures, mut kills) = (Order { driver: self.driver.clone(), task }, 0, 0);
        loop {
            let is_first = matches!(&order.task, Task::Run(request) if request.start == Start::First);
            // Here a link costs less than the warm child that would be kept waiting.
            let taken = self.take_idle(program, program.is_none() && self.runner.words.is_empty());
            let is_new = taken.is_none();
            let exchange = taken.map_or_else(|| Link::connect(&self.runner), Ok).and_then(|mut link| {
                self.has_connected.store(true, Ordering::Relaxed);
                let reply = link.exchange(&order, is_moot)?;
                if is_first {
                    link.programs.clear();
                }
                link.note(program);
                self.idle.lock().unwrap().push(link);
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

    /// The link that has built the program, if one has. Fresh runs leave the warm links to those that need them.
    fn take_idle(&self, program: Option<u64>, must_be_cold: bool) -> Option<Link> {
        let mut idle = self.idle.lock().unwrap();
        let fitness = |link: &Link| {
            (
                program.is_some_and(|program| link.programs.contains(&program)),
                link.programs.is_empty() == program.is_none(),
            )
        };
        let position = (0..idle.len()).max_by_key(|&index| fitness(&idle[index]))?;
        (!must_be_cold || idle[position].programs.is_empty()).then(|| idle.remove(position))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.keep_idle(0);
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

enum Break {
    /// Worth another try.
    Lost(String),
    Fatal(Problem),
    /// The answer is no longer needed.
    Moot,
}

enum Heard {
    Version(String),
    Reply(Reply),
}

struct Link {
    process: Child,
    heard: Receiver<Heard>,
    complaints: Arc<Mutex<Vec<u8>>>,
    /// What its warm child has built, the latest last. Empty if it has none.
    programs: Vec<u64>,
}

impl Link {
    fn note(&mut self, program: Option<u64>) {
        self.programs.retain(|known| Some(*known) != program);
        self.programs.extend(program);
        self.programs.drain(..self.programs.len().saturating_sub(Start::Kept.programs_kept()));
    }

    fn connect(runner: &Runner) -> Result<Link, Break> {
        let mut command = runner.command();
        command.arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A runner keeps the terminal, where it may have to ask for a password.
        if runner.words.is_empty() {
            os::detach(&mut command);
        }
        let mut process = command
            .spawn()
            .map_err(|error| Break::Lost(format!("cannot start {}: {error}", command.get_program().display())))?;

        let (replies, errors) = (process.stdout.take(), process.stderr.take());
        let ((sender, heard), complaints) = (mpsc::channel(), Arc::<Mutex<Vec<u8>>>::default());
        thread::spawn(move || listen(BufReader::new(replies?), &sender));
        let kept = Arc::clone(&complaints);
        thread::spawn(move || {
            for line in BufReader::new(errors?).split(b'\n').map_while(Result::ok) {
                let mut kept = kept.lock().unwrap();
                let excess = kept.len().saturating_sub(2000);
                kept.drain(..excess);
                kept.extend(line.iter().chain(b"\n"));
            }
            Some(())
        });

        let mut link = Link { process, heard, complaints, programs: Vec::new() };
        // No deadline: a batch system may keep a job waiting for long.
        match link.hear(Duration::MAX, &|| false)? {
            Heard::Version(version) if version == VERSION => Ok(link),
            Heard::Version(version) => Err(Break::Fatal(Problem::NoDriver(format!(
                "the worker is clreduce {version}, but this is {VERSION}\nInstall the same version there, or name it with --runner-exe."
            )))),
            Heard::Reply(_) => Err(Break::Lost("it did not greet".into())),
        }
    }

    fn exchange(&mut self, order: &Order, is_moot: &dyn Fn() -> bool) -> Result<Reply, Break> {
        // If the link is down, listening will say why.
        let _ = self.process.stdin.as_mut().map(|stream| protocol::send(stream, order));
        loop {
            match self.hear(LONGEST_SILENCE, is_moot)? {
                Heard::Reply(Reply::Refused(why)) => return Err(Break::Fatal(Problem::NoDriver(why))),
                Heard::Version(_) => {
                    return Err(Break::Fatal(Problem::NoDriver(
                        "the runner starts several workers on one connection\nMake it start one: give srun --ntasks=1."
                            .into(),
                    )));
                }
                Heard::Reply(Reply::StillWorking) => {}
                Heard::Reply(reply) => return Ok(reply),
            }
        }
    }

    fn hear(&mut self, limit: Duration, is_moot: &dyn Fn() -> bool) -> Result<Heard, Break> {
        let started = Instant::now();
        loop {
            match self.heard.recv_timeout(TICK) {
                _ if os::interrupted() => return Err(Break::Fatal(Problem::Interrupted)),
                Ok(heard) => return Ok(heard),
                _ if is_moot() => return Err(Break::Moot),
                Err(RecvTimeoutError::Timeout) if started.elapsed() < limit => {}
                Err(RecvTimeoutError::Timeout) => return Err(Break::Lost("it fell silent".into())),
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(TICK);
                    let said = os::decode_text(&self.complaints.lock().unwrap());
                    return Err(Break::Lost(if said.trim().is_empty() {
                        "the link closed".into()
                    } else {
                        said.trim().into()
                    }));
                }
            }
        }
    }
}

/// Passes over whatever a login shell prints before a greeting.
fn listen(mut stream: BufReader<impl Read>, sender: &mpsc::Sender<Heard>) -> Option<()> {
    let greeting = |line: Vec<u8>| Some(os::decode_text(&line).split_once(GREETING)?.1.trim().to_owned());
    loop {
        sender.send(Heard::Version(stream.by_ref().split(b'\n').map_while(Result::ok).find_map(greeting)?)).ok()?;
        while !stream.fill_buf().ok()?.starts_with(GREETING.as_bytes()) {
            sender.send(Heard::Reply(protocol::receive(&mut stream).ok()?)).ok()?;
        }
    }
}

impl Drop for Link {
    /// A supervisor whose input closes kills its child and cleans up; it gets a moment for that.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let started = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && started.elapsed() < HEARTBEAT {
            thread::sleep(Duration::from_millis(2));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
