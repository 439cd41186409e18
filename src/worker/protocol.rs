//! What parent, supervisor and child say to each other.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use regex::regex;
use serde::{Deserialize, Serialize};

use super::{Device, HostProblem};
use crate::launch::{Bytes, Call};
use crate::trace::{Deviation, Id, Patience, Plan};

/// A supervisor's first line starts with this, and ends with [`VERSION`].
pub(super) const GREETING: &str = "clreduce worker ";
/// The second part changes with any type in this file.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 10)");

/// How often a supervisor that is at work says so.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);
/// How often a wait looks up.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// Which driver a child loads, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Driver {
    /// An ICD library or `.icd` file on the worker's machine. `None` means all that are installed.
    pub library: Option<String>,
    /// An index into the devices of all platforms.
    pub device: usize,
    /// That device's platform. If another driver does not start in a child, the index leads elsewhere.
    pub platform: Option<String>,
    pub env: Vec<(String, String)>,
}

impl Driver {
    /// Where the folders of its workers are made.
    pub(super) fn temporary_folder(&self) -> PathBuf {
        self.variable("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from)
    }

    /// All that it writes in.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        [self.temporary_folder()].into_iter().chain(self.variable(crate::drivers::WORK_FOLDER).map(Into::into))
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub source: String,
    pub options: String,
    pub call: Option<Call>,
    pub start: Start,
    pub limits: Limits,
    pub inquiry: Inquiry,
}

/// What is asked of a run besides its outputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inquiry {
    /// A library that the driver has loaded, and an option for the LLVM in it.
    pub llvm: Option<(String, String)>,
    /// Whether to bring back the program's binary, all that the driver has written, and its whole standard error.
    pub wants_files: bool,
    /// Whether to ask the device how long the kernel ran.
    pub is_timed: bool,
}

/// The name under which the binary comes.
pub(crate) const BINARY_FILE: &str = "binary";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Start {
    /// In a new process, through release and exit.
    Fresh,
    /// In a new process, which then stays as a warm one. It takes the place of an idle one, if there is any.
    First,
    /// In a process that has built before.
    Warm,
    /// Warm, and without building if that process has just built the same program.
    Built,
    /// The same among many programs, which are kept for launches to come.
    Kept,
    /// Warm, but in a copy of that process where the driver allows it. A pool chooses this where runs are often fatal.
    Copy,
}

impl Start {
    pub fn reuses_programs(self) -> bool {
        matches!(self, Start::Built | Start::Kept)
    }

    /// Whether the process is new, and so does just what an application's would.
    pub fn is_new(self) -> bool {
        matches!(self, Start::Fresh | Start::First)
    }

    /// How many programs a process keeps. A search comes back to its best case's, to try other launches.
    pub(super) fn programs_kept(self) -> usize {
        if self == Start::Kept { 32 } else { 8 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// For all compiling, also what a driver leaves until the launch.
    pub build: Duration,
    /// For running the kernel.
    pub launch: Duration,
    /// For each of the other phases.
    pub other: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    Platform,
    Context,
    Build,
    Launch,
    Read,
    Release,
    Exit,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DriverOutputs {
    /// The content of each buffer and image, by argument. What has not changed does not travel.
    pub memories: Vec<Option<Bytes>>,
    /// What reached standard output during the launch.
    pub printed: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fate {
    Finished(DriverOutputs),
    /// The side was not asked, or its answer was no longer needed.
    Skipped,
    /// The interpreter, as a side, met a fault or a gap.
    Uninterpreted,
    /// The source did not build.
    Rejected,
    /// A call returned an error.
    Failed {
        call: String,
        code: i32,
    },
    Crashed {
        signal: String,
        frames: Vec<String>,
    },
    /// It passed its limit, having computed or slept for about that long.
    TimedOut,
    /// The machine was too busy to let it finish, which says nothing about the driver.
    Starved,
    /// Stopped for using too much memory, or for printing without end.
    Exhausted,
    /// Ended from outside, which says nothing about the driver.
    Killed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub fate: Fate,
    /// Where that fate was met.
    pub phase: Phase,
    /// Whether it went wrong while compiling, which may be in the launch phase.
    pub is_compiling: bool,
    pub build_log: String,
    /// What reached standard error.
    pub diagnostics: String,
    pub devices: Vec<Device>,
    /// By the clock, for all compiling.
    pub build_time: Duration,
    /// By the clock, for running the kernel.
    pub launch_time: Duration,
    /// By the device, for the kernel alone, if that was asked for.
    pub kernel_time: Option<Duration>,
    /// The CPU time of all compiling, finished or not.
    pub compile_cpu: Duration,
    /// By their paths in the worker's folder, if they were asked for.
    pub files: Vec<(String, Bytes)>,
    /// For a replay: the first thing that went otherwise than planned, and the call that it ended in.
    pub deviation: Option<Deviation>,
    pub last_call: Option<Id>,
}

impl Outcome {
    pub fn new(fate: Fate, phase: Phase) -> Outcome {
        Outcome {
            fate,
            phase,
            is_compiling: Default::default(),
            build_log: Default::default(),
            diagnostics: Default::default(),
            devices: Default::default(),
            build_time: Default::default(),
            launch_time: Default::default(),
            kernel_time: None,
            compile_cpu: Default::default(),
            files: Default::default(),
            deviation: None,
            last_call: None,
        }
    }

    /// Stands for a side that did not have to be asked.
    pub fn skipped() -> Outcome {
        Outcome::new(Fate::Skipped, Phase::Platform)
    }

    /// The part of the build log that says why the source was rejected. Thousands of warnings may come before it.
    pub fn rejection(&self) -> String {
        const SHOWN: usize = 40;
        let lines: Vec<&str> = self.build_log.trim_end().lines().collect();
        let last_start = lines.len().saturating_sub(SHOWN);
        let error = lines.iter().position(|line| regex!(r"(?i)\b(error|fatal)\s*:").is_match(line));
        let start = error.map_or(last_start, |error| error.min(last_start));
        let shown = lines[start..].iter().take(SHOWN).copied().collect::<Vec<_>>().join("\n");
        let is_denied = cfg!(unix) && shown.contains("Permission denied");
        shown
            + if is_denied {
                "\nA worker may not read your home folder. CLREDUCE_WORKER_READS names the exceptions."
            } else {
                ""
            }
    }

    pub fn outputs(&self) -> Option<&DriverOutputs> {
        match &self.fate {
            Fate::Finished(outputs) => Some(outputs),
            _ => None,
        }
    }
}

/// An application's calls, made in a new process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replay {
    pub plan: Arc<Plan>,
    pub patience: Patience,
    /// For all the calls together.
    pub limit: Duration,
}

/// A user's test, run in a new folder that holds only the variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Script {
    /// On the worker's machine.
    pub path: PathBuf,
    pub file_name: String,
    pub source: String,
    pub limit: Duration,
    /// `repro.c` holds a kernel, so it is confined as a child is. A script is the user's own.
    pub is_reproducer: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Task {
    ListDevices(Duration),
    Run(Request),
    Replay(Replay),
    Test(Script),
    FindHostProblems,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Order {
    pub driver: Driver,
    pub task: Task,
}

/// From supervisor to parent.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Reply {
    StillWorking,
    Done(Box<Outcome>),
    HostProblems(Vec<HostProblem>),
    /// The supervisor could not do its own part.
    Refused(String),
}

/// What a child is doing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stage {
    pub phase: Phase,
    pub is_compiling: bool,
}

impl Stage {
    pub const LATE_COMPILE: Stage = Stage { phase: Phase::Launch, is_compiling: true };
}

impl From<Phase> for Stage {
    fn from(phase: Phase) -> Stage {
        Stage { phase, is_compiling: phase == Phase::Build }
    }
}

/// From child to supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum ChildEvent {
    /// With the CPU time that the child has used so far.
    Entering(Stage, Duration),
    /// It was not given the driver that was asked for.
    Refused(String),
    BuildLog(String),
    Devices(Vec<Device>),
    /// The result, before anything is released.
    Concluded(Fate),
    Idle,
    Timed(Duration),
    Deviated(Deviation),
    /// The program did not have to be built.
    Reused,
    /// The copy with this process id serves the order. It counts CPU time from this much on.
    Copied(u32, Duration),
    /// With its wait status.
    CopyEnded(i32),
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::frames::{receive, send};
    use crate::launch::tests::random_launch;

    fn random_order(random: &mut ChaCha8Rng) -> Order {
        let source = (0..random.random_range(0..200)).map(|_| random.random::<char>()).collect();
        let launch = random_launch(random);
        let limit = Duration::from_nanos(random.random());
        let limits = Limits { build: limit, launch: limit, other: limit };
        let request = Request {
            source,
            options: launch.options.to_string(),
            call: launch.call,
            start: Start::Warm,
            limits,
            inquiry: Inquiry::default(),
        };
        Order { driver: Driver { device: random.random_range(0..9), ..Driver::default() }, task: Task::Run(request) }
    }

    #[test]
    fn warnings_do_not_bury_a_rejection() {
        let warnings = "k.cl:1:1: warning: unused\n".repeat(500);
        let rejection = |build_log| Outcome { build_log, ..Outcome::new(Fate::Rejected, Phase::Build) }.rejection();
        assert!(rejection(format!("{warnings}k.cl:9:1: error: no\n{warnings}")).starts_with("k.cl:9:1: error: no"));
        let without_error = rejection(format!("{warnings}it broke\n"));
        assert!(without_error.ends_with("it broke") && without_error.lines().count() == 40);
        assert_eq!(rejection("in k.h:\nerror: no\n".into()), "in k.h:\nerror: no");
    }

    #[test]
    fn orders_arrive_whole_and_in_sequence() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let orders: Vec<Order> = (0..200).map(|_| random_order(&mut random)).collect();
        let mut stream = Vec::new();
        orders.iter().for_each(|order| send(&mut stream, order).unwrap());
        let mut stream = stream.as_slice();
        assert_eq!(std::iter::from_fn(|| receive::<Order>(&mut stream).ok()).collect::<Vec<_>>(), orders);
    }

    #[test]
    fn a_cut_frame_is_an_error_and_a_damaged_one_is_never_the_original() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        for _ in 0..500 {
            let order = random_order(&mut random);
            let mut frame = Vec::new();
            send(&mut frame, &order).unwrap();
            let at = random.random_range(0..frame.len());
            assert!(receive::<Order>(&mut &frame[..at]).is_err());
            frame[at] ^= random.random_range(1..128u8);
            assert_ne!(receive::<Order>(&mut frame.as_slice()).ok(), Some(order));
        }
    }
}
