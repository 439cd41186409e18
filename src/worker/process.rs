//! A child as its supervisor sees it: started in a folder of its own, watched phase by phase, and killed whole.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;

use super::child::PRINTED_FILE;
use super::crash_handler::FRAME;
use super::meter::{Meter, Spent};
use super::protocol::{ChildEvent, Order, Stage, TICK};
use super::{Driver, Fate, Limits, Outcome, Phase, confinement, host_problem, icd, linker};
use crate::drivers;
use crate::frames;
use crate::os::{self, Activity, Family};

const DIAGNOSTICS_FILE: &str = "diagnostics";
/// Of what a child prints in one run, this much is kept from the start and as much from the end.
const KEPT_DIAGNOSTICS: u64 = 128 << 10;
const FLOOD_BYTES: u64 = 256 << 20;
/// More than a healthy compiler takes.
const LARGE_BYTES: u64 = 2 << 30;

static MEMORY_LIMIT: LazyLock<u64> = LazyLock::new(|| {
    let given = std::env::var("CLREDUCE_WORKER_MEMORY_MB").ok().and_then(|megabytes| megabytes.parse::<u64>().ok());
    given.map_or_else(|| os::memory_bytes() / 3, |megabytes| megabytes.saturating_mul(1 << 20))
});

/// Called while waiting. An error ends the wait.
pub(super) type Pulse<'a> = &'a mut dyn FnMut() -> io::Result<()>;

pub(super) struct Process {
    family: Family,
    events: Receiver<ChildEvent>,
    diagnostics: File,
    meter: Meter,
    pub runs: usize,
    pub builds: usize,
    // Last, so that it is removed once nothing writes to it.
    folder: TempDir,
}

impl Process {
    pub fn start(driver: &Driver) -> anyhow::Result<Process> {
        let folder = new_folder(driver)?;
        let log = folder.path().join(DIAGNOSTICS_FILE);
        let mut command = os::own_command();
        command.args(["worker", "--child"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let log_file = File::options().create(true).append(true).open(&log);
        command.stderr(log_file.with_context(|| host_problem::cannot_write(os::folder_of(folder.path())))?);
        linker::prepare(&mut command, folder.path());
        give_driver(&mut command, driver, folder.path())?;
        confinement::prepare(&mut command, driver, folder.path());
        let mut family = Family::spawn(&mut command).context("cannot start a worker")?;
        let mut stream = BufReader::new(family.child.stdout.take().context("the worker has no output")?);
        let (sender, events) = mpsc::channel();
        std::thread::spawn(move || while frames::receive(&mut stream).is_ok_and(|event| sender.send(event).is_ok()) {});
        Ok(Process { family, events, diagnostics: File::open(log)?, meter: Meter::new(), runs: 0, builds: 0, folder })
    }

    /// If the child is dead, watching it will say how.
    pub fn send(&mut self, order: &Order) {
        self.runs += 1;
        self.builds += 1;
        if let Some(stream) = &mut self.family.child.stdin {
            let _ = frames::send(stream, order);
        }
    }

    /// Follows one order to its end. The flag says whether the child is ready for another.
    pub fn watch(&mut self, limits: &Limits, pulse: Pulse) -> io::Result<(Outcome, bool)> {
        let mut outcome = Outcome::new(Fate::Killed, Phase::Platform);
        let mut stage = Stage::from(Phase::Platform);
        let mut accounts = TimeSpent::default();
        let mut has_concluded = false;
        let mut copy = None;
        let mut cpu_before = Duration::ZERO;
        self.meter.resume();
        let ending = loop {
            pulse()?;
            let (spent, limit) = accounts.of(stage, limits);
            match self.events.recv_timeout(TICK) {
                Ok(ChildEvent::Entering(next, cpu)) => {
                    self.meter.charge(spent, Activity { cpu: cpu_before + cpu, is_asleep: false });
                    stage = next;
                    accounts.other = Spent::default();
                }
                Ok(ChildEvent::Refused(why)) => return Err(io::Error::other(why)),
                Ok(ChildEvent::BuildLog(log)) => outcome.build_log = self.without_folder(&log),
                Ok(ChildEvent::Devices(devices)) => outcome.devices = devices,
                Ok(ChildEvent::Concluded(fate)) if !has_concluded || outcome.outputs().is_some() => {
                    conclude(&mut outcome, fate, stage);
                    has_concluded = true;
                }
                Ok(ChildEvent::Concluded(_)) => {}
                Ok(ChildEvent::Deviated(deviation)) => outcome.deviation = outcome.deviation.or(Some(deviation)),
                Ok(ChildEvent::Timed(time)) => outcome.kernel_time = Some(time),
                Ok(ChildEvent::Reused) => self.builds -= 1,
                Ok(ChildEvent::Copied(id, cpu)) => {
                    copy = Some(id);
                    cpu_before = cpu;
                    self.builds -= 1;
                }
                Ok(ChildEvent::CopyEnded(status)) => break OrderEnding::Exited(os::fork_status(status)),
                Ok(ChildEvent::Idle) => break OrderEnding::Idle,
                Err(silence) => {
                    self.meter.charge(spent, self.family.activity());
                    if let Some(ending) = self.ending(silence, spent.overrun(limit), copy)? {
                        break ending;
                    }
                }
            }
        };
        let is_ready = matches!(ending, OrderEnding::Idle) || copy.is_some_and(|id| self.outlives(id, &ending));
        outcome.build_time = accounts.compiling.clock;
        outcome.compile_cpu = accounts.compiling.cpu;
        outcome.launch_time = accounts.running.clock;
        let frames;
        (outcome.diagnostics, frames) = split_frames(&self.new_diagnostics()?);
        let last_fate = match ending {
            OrderEnding::Idle => None,
            // Any other end is a crash, whatever the exit code: a driver may call exit(0).
            OrderEnding::Exited(status) if status.success() && stage.phase == Phase::Exit => None,
            OrderEnding::Exited(status) => {
                // With no frames the crash handler did not run, so the kernel may have started unnoticed.
                if stage == Stage::LATE_COMPILE && status.code().is_none() && frames.is_empty() {
                    stage.is_compiling = false;
                }
                Some(os::describe_exit(status).map_or(Fate::Killed, |signal| Fate::Crashed { signal, frames }))
            }
            OrderEnding::Stopped(fate) => Some(fate),
        };
        // The first thing to go wrong is the finding.
        if let Some(fate) = last_fate.filter(|_| !has_concluded || outcome.outputs().is_some()) {
            conclude(&mut outcome, fate, stage);
        }
        Ok((outcome, is_ready))
    }

    /// Whether a silent child has ended, or is to be stopped.
    fn ending(
        &mut self,
        silence: RecvTimeoutError,
        overrun: Option<Fate>,
        copy: Option<u32>,
    ) -> io::Result<Option<OrderEnding>> {
        if silence == RecvTimeoutError::Timeout {
            let is_greedy = || self.is_greedy(copy.unwrap_or(self.family.child.id()));
            return Ok(overrun.or_else(|| is_greedy().then_some(Fate::Exhausted)).map(OrderEnding::Stopped));
        }
        // Its end of the pipe closes a moment before it can be waited for.
        std::thread::sleep(Duration::from_millis(1));
        Ok(self.family.child.try_wait()?.map(OrderEnding::Exited).or(overrun.map(OrderEnding::Stopped)))
    }

    /// Stops the copy if it is still running, and says whether the child itself is then idle.
    fn outlives(&self, copy: u32, ending: &OrderEnding) -> bool {
        const LONGEST_TIDYING: Duration = Duration::from_secs(2);
        if let OrderEnding::Stopped(_) = ending {
            os::kill_fork(copy);
        }
        std::iter::from_fn(|| self.events.recv_timeout(LONGEST_TIDYING).ok())
            .any(|event| matches!(event, ChildEvent::Idle))
    }

    /// The call that a replay was in when it ended.
    pub fn last_call(&self) -> Option<crate::trace::Id> {
        let progress = std::fs::read(self.folder.path().join(super::progress::PROGRESS_FILE)).ok()?;
        Some(u64::from_ne_bytes(progress.try_into().ok()?) as crate::trace::Id).filter(|&call| call != 0)
    }

    /// What lies in its folder, as far as that is of a sensible size.
    pub fn files(&self) -> Vec<(String, crate::launch::Bytes)> {
        /// With the limit below, this bounds one reply however much a driver dumps.
        const MAX_FILES: usize = 256;
        const MAX_BYTES: u64 = 64 << 20;
        let entries = walkdir::WalkDir::new(&self.folder).sort_by_file_name().into_iter().flatten().take(MAX_FILES);
        let mut room = MAX_BYTES;
        let read = |entry: walkdir::DirEntry| {
            room = room.checked_sub(entry.metadata().ok().filter(|about| about.is_file())?.len())?;
            let name = entry.path().strip_prefix(&self.folder).ok()?;
            let bytes = std::fs::read(entry.path()).ok()?;
            let content = String::from_utf8(bytes)
                .map_or_else(|error| error.into_bytes(), |text| self.without_folder(&text).into());
            Some((name.to_str()?.replace('\\', "/"), content.into()))
        };
        entries.filter_map(read).collect()
    }

    /// All that it has printed in its life.
    pub fn printed_bytes(&self) -> u64 {
        [DIAGNOSTICS_FILE, PRINTED_FILE]
            .iter()
            .filter_map(|name| self.folder.path().join(name).metadata().ok())
            .map(|file| file.len())
            .sum()
    }

    fn is_greedy(&self, id: u32) -> bool {
        let held = os::resident_bytes(id);
        // Several workers, each within its limit, can still use up the machine.
        let crowds_out_others = held > LARGE_BYTES && held > os::available_bytes();
        self.printed_bytes() > FLOOD_BYTES || held > *MEMORY_LIMIT || crowds_out_others
    }

    fn new_diagnostics(&mut self) -> io::Result<String> {
        let mut head = Vec::new();
        let mut tail = Vec::new();
        (&self.diagnostics).take(KEPT_DIAGNOSTICS).read_to_end(&mut head)?;
        let head_end = self.diagnostics.stream_position()?;
        let length = self.diagnostics.metadata()?.len();
        let tail_start =
            self.diagnostics.seek(SeekFrom::Start(length.saturating_sub(KEPT_DIAGNOSTICS).max(head_end)))?;
        (&self.diagnostics).take(KEPT_DIAGNOSTICS).read_to_end(&mut tail)?;
        if tail_start > head_end {
            // Two halves of lines would read as one that was never printed.
            head.truncate(head.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
            tail.drain(..tail.iter().position(|&byte| byte == b'\n').unwrap_or(0));
        }
        Ok(self.without_folder(&os::decode_text(&[head, tail].concat())))
    }

    /// The folder's path differs from run to run, and may hold the user's name.
    fn without_folder(&self, text: &str) -> String {
        let paths = self.folder.path().canonicalize().into_iter().chain([self.folder.path().to_owned()]);
        paths.fold(text.into(), |text, path| text.replace(&*path.to_string_lossy(), "/tmp/clreduce"))
    }
}

enum OrderEnding {
    Idle,
    Exited(ExitStatus),
    Stopped(Fate),
}

/// The time of one order, by the limit that it counts against.
#[derive(Default)]
struct TimeSpent {
    compiling: Spent,
    running: Spent,
    /// The present phase, if it is neither.
    other: Spent,
}

impl TimeSpent {
    fn of(&mut self, stage: Stage, limits: &Limits) -> (&mut Spent, Duration) {
        match stage.phase {
            _ if stage.is_compiling => (&mut self.compiling, limits.build),
            Phase::Launch => (&mut self.running, limits.launch),
            _ => (&mut self.other, limits.other),
        }
    }
}

fn conclude(outcome: &mut Outcome, fate: Fate, stage: Stage) {
    outcome.is_compiling = stage.is_compiling && !matches!(fate, Fate::Finished(_));
    outcome.fate = fate;
    outcome.phase = stage.phase;
}

pub(super) fn new_folder(driver: &Driver) -> anyhow::Result<TempDir> {
    let parent = driver.temporary_folder();
    os::private_folder_in(&parent).with_context(|| host_problem::cannot_write(&parent))
}

/// Sets a command up to load `driver`, with no cache. `folder` takes the files that this needs.
pub(super) fn give_driver(command: &mut Command, driver: &Driver, folder: &Path) -> anyhow::Result<()> {
    command.envs(drivers::no_caches()).env(drivers::WORK_FOLDER, folder.join("compiled"));
    if let Some(library) = &driver.library {
        icd::select(command, library, folder)?;
    }
    command.envs(driver.env.iter().cloned());
    Ok(())
}

fn split_frames(text: &str) -> (String, Vec<String>) {
    let (frames, others): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.starts_with(FRAME));
    let own = os::own_path();
    let frames = frames
        .iter()
        .map(|line| &line[FRAME.len()..])
        .filter(|frame| frame.rsplit_once("+0x").is_none_or(|(library, _)| own.file_name() != Some(library.as_ref())));
    (others.join("\n").trim_end().to_owned(), frames.map(str::to_owned).collect())
}
