//! A child as its supervisor sees it: started in a folder of its own, watched phase by phase, and killed whole.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Context;
use tempfile::TempDir;

use super::child::PRINTED_FILE;
use super::crash_handler::FRAME;
use super::protocol::{self, Event, Order};
use super::{Driver, Fate, Limits, Outcome, Phase};
use crate::os::{self, Family};

pub(super) const TICK: Duration = Duration::from_millis(50);
const DIAGNOSTICS_FILE: &str = "diagnostics";
/// Of what a child prints in one run, this much is kept from the start and as much from the end.
const KEPT_DIAGNOSTICS: u64 = 128 << 10;
const FLOOD_BYTES: u64 = 256 << 20;
/// More than a healthy compiler takes.
const LARGE_BYTES: u64 = 2 << 30;

/// A cached binary would hide the compiler that is under test.
const NO_CACHES: [(&str, &str); 5] = [
    ("POCL_KERNEL_CACHE", "0"),
    ("CUDA_CACHE_DISABLE", "1"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("AMD_COMGR_CACHE", "0"),
    ("NEO_CACHE_PERSISTENT", "0"),
];

/// Called while waiting. An error ends the wait.
pub(super) type Pulse<'a> = &'a mut dyn FnMut() -> io::Result<()>;

pub(super) struct Process {
    family: Family,
    events: Receiver<Event>,
    diagnostics: File,
    pub runs: usize,
    // Last, so that it is removed once nothing writes to it.
    folder: TempDir,
}

impl Process {
    pub fn start(driver: &Driver) -> anyhow::Result<Process> {
        let folder =
            tempfile::Builder::new().prefix("clreduce-").tempdir().context("cannot make a temporary folder")?;
        let log = folder.path().join(DIAGNOSTICS_FILE);
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["worker", "--child"]).current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(File::options().create(true).append(true).open(&log)?);
        give_driver(command.env("TMPDIR", folder.path()), driver, folder.path())?;
        let mut family = Family::spawn(&mut command).context("cannot start a worker")?;
        let mut stream = BufReader::new(family.child.stdout.take().context("the worker has no output")?);
        let (sender, events) = mpsc::channel();
        std::thread::spawn(
            move || while protocol::receive(&mut stream).is_ok_and(|event| sender.send(event).is_ok()) {},
        );
        Ok(Process { family, events, diagnostics: File::open(log)?, runs: 0, folder })
    }

    /// If the child is dead, watching it will say how.
    pub fn send(&mut self, order: &Order) {
        self.runs += 1;
        if let Some(stream) = &mut self.family.child.stdin {
            let _ = protocol::send(stream, order);
        }
    }

    /// Follows one order to its end. The flag says whether the child is ready for another.
    pub fn watch(&mut self, limits: &Limits, pulse: Pulse) -> io::Result<(Outcome, bool)> {
        let mut outcome = Outcome::new(Fate::Killed, Phase::Platform);
        let (mut phase, mut since, mut has_concluded) = (Phase::Platform, Instant::now(), false);
        let ending = loop {
            pulse()?;
            match self.events.recv_timeout(TICK) {
                Ok(Event::Entering(next)) => {
                    outcome.note_time(phase, since.elapsed());
                    (phase, since) = (next, Instant::now());
                }
                Ok(Event::BuildLog(log)) => outcome.build_log = log,
                Ok(Event::Devices(devices)) => outcome.devices = devices,
                Ok(Event::Concluded(fate)) if !has_concluded || outcome.outputs().is_some() => {
                    (outcome.fate, outcome.phase, has_concluded) = (fate, phase, true);
                }
                Ok(Event::Concluded(_)) => {}
                Ok(Event::Idle) => break Ending::Idle,
                Err(_) if since.elapsed() > limits.of(phase) => break Ending::Stopped(Fate::TimedOut),
                Err(RecvTimeoutError::Timeout) if self.is_greedy() => break Ending::Stopped(Fate::Exhausted),
                Err(RecvTimeoutError::Timeout) => {}
                // Its end of the pipe closes a moment before it can be waited for.
                Err(RecvTimeoutError::Disconnected) => match self.family.child.try_wait()? {
                    Some(status) => break Ending::Exited(status),
                    None => std::thread::sleep(Duration::from_millis(1)),
                },
            }
        };
        if matches!(ending, Ending::Exited(_)) {
            outcome.note_time(phase, since.elapsed());
        }
        let frames;
        (outcome.diagnostics, frames) = split_frames(&self.new_diagnostics()?);
        let last_fate = match &ending {
            Ending::Idle => None,
            // Any other end is a crash, whatever the exit code: a driver may call exit(0).
            Ending::Exited(status) if status.success() && phase == Phase::Exit => None,
            Ending::Exited(status) => {
                Some(os::describe_exit(*status).map_or(Fate::Killed, |signal| Fate::Crashed { signal, frames }))
            }
            Ending::Stopped(fate) => Some(fate.clone()),
        };
        // The first thing to go wrong is the finding.
        if let Some(fate) = last_fate.filter(|_| !has_concluded || outcome.outputs().is_some()) {
            (outcome.fate, outcome.phase) = (fate, phase);
        }
        Ok((outcome, matches!(ending, Ending::Idle)))
    }

    /// All that it has printed in its life.
    pub fn printed_bytes(&self) -> u64 {
        [DIAGNOSTICS_FILE, PRINTED_FILE]
            .iter()
            .filter_map(|name| self.folder.path().join(name).metadata().ok())
            .map(|file| file.len())
            .sum()
    }

    fn is_greedy(&self) -> bool {
        let held = os::resident_bytes(self.family.child.id());
        // Several workers, each within its limit, can still use up the machine.
        let crowds_out_others = held > LARGE_BYTES && held > os::available_bytes();
        self.printed_bytes() > FLOOD_BYTES || held > *super::supervisor::MEMORY_LIMIT || crowds_out_others
    }

    fn new_diagnostics(&mut self) -> io::Result<String> {
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        (&self.diagnostics).take(KEPT_DIAGNOSTICS).read_to_end(&mut head)?;
        let (head_end, length) = (self.diagnostics.stream_position()?, self.diagnostics.metadata()?.len());
        let tail_start =
            self.diagnostics.seek(SeekFrom::Start(length.saturating_sub(KEPT_DIAGNOSTICS).max(head_end)))?;
        (&self.diagnostics).take(KEPT_DIAGNOSTICS).read_to_end(&mut tail)?;
        if tail_start > head_end {
            // Two halves of lines would read as one that was never printed.
            head.truncate(head.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
            tail.drain(..tail.iter().position(|&byte| byte == b'\n').unwrap_or(0));
        }
        Ok(os::decode_text(&[head, tail].concat()))
    }
}

enum Ending {
    Idle,
    Exited(ExitStatus),
    Stopped(Fate),
}

/// Sets a command up to load `driver`, with no cache. `folder` takes the files that this needs.
pub(super) fn give_driver(command: &mut Command, driver: &Driver, folder: &Path) -> anyhow::Result<()> {
    command.envs(NO_CACHES).env("POCL_CACHE_DIR", folder.join("pocl"));
    if let Some(library) = &driver.library {
        select_driver(command, library, folder)?;
    }
    command.envs(driver.env.iter().cloned());
    Ok(())
}

fn select_driver(command: &mut Command, library: &str, folder: &Path) -> anyhow::Result<()> {
    let library = match library.ends_with(".icd") {
        true => os::read_text(Path::new(library)).with_context(|| format!("cannot read {library}"))?.trim().to_owned(),
        false => library.to_owned(),
    };
    // A bare name is left to the system's search, and the child works in another folder.
    let library =
        if Path::new(&library).exists() { std::path::absolute(&library)?.display().to_string() } else { library };
    let vendors = folder.join("vendors");
    fs::create_dir(&vendors)?;
    fs::write(vendors.join("only.icd"), format!("{library}\n"))?;
    os::select_driver(command, &library, &vendors);
    Ok(())
}

fn split_frames(text: &str) -> (String, Vec<String>) {
    let (frames, others): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.starts_with(FRAME));
    let own =
        std::env::current_exe().ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned())).unwrap_or_default();
    let frames = frames
        .iter()
        .map(|line| &line[FRAME.len()..])
        .filter(|frame| frame.rsplit_once('+').is_none_or(|(library, _)| library != own));
    (others.join("\n").trim_end().to_owned(), frames.map(str::to_owned).collect())
}
