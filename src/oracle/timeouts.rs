//! How long a driver, a script or the interpreter may take. A worker counts a limit as passed only if the driver had the CPU for it.

use std::time::Duration;

use super::{Pair, Prediction, Which};
use crate::worker::{Device, Fate, Limits, Outcome};

/// How long a kernel must run, or a compiler work, before that is a failure.
const HANG: Duration = Duration::from_secs(30);
/// The same for a kernel that the interpreter, which is far slower than any driver, has run in a twentieth of this.
const SURE_HANG: Duration = Duration::from_secs(5);
/// For a build that nothing is known of.
const LONGEST_BUILD: Duration = Duration::from_secs(600);
const LONGEST_LAUNCH: Duration = Duration::from_secs(600);
const WHOLE_LAUNCH: Duration = Duration::from_secs(6);
/// A side is at fault only if it takes this many times as long as its witness.
const SLOWER: u32 = 20;
/// The same for compiling, which is measured in CPU time and so varies less.
const SLOWER_COMPILE: u32 = 10;
/// Times vary from run to run, so what is to pass a bar again must first clear it by this factor.
const MARGIN: f64 = 1.25;
/// A variant that compiles within this is not slow, however quick the other side is.
const MIN_SLOW_COMPILE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
pub(crate) struct Timeouts {
    /// `--timeout`.
    pub given: Option<Duration>,
    /// Whether every driver is known never to count compiling as running.
    are_stages_known: bool,
}

/// How much rests on a run.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Patience {
    Variant = 1,
    Confirmation = 3,
    Verdict = 4,
}

/// What a case took, on whatever finished it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    build: Duration,
    launch: Duration,
}

impl Pace {
    pub fn of(pair: &Pair) -> Pace {
        let slowest = |time: fn(&Outcome) -> Duration| {
            Which::BOTH
                .map(|which| pair.of(which))
                .into_iter()
                .filter(|outcome| outcome.fate != Fate::TimedOut)
                .map(time)
                .max()
        };
        Pace {
            build: slowest(|outcome| outcome.build_time).unwrap_or(HANG / 4),
            launch: slowest(|outcome| outcome.launch_time).unwrap_or_default(),
        }
    }
}

impl Timeouts {
    /// A slow compile fades as the kernel shrinks, and each success is waited out, so its search would go on for hours.
    pub const SLOW_COMPILE_SEARCH: Duration = Duration::from_secs(8 * 60);
    /// For the interpreter under `lint` and `run`, which the user has asked for alone.
    pub const INTERPRETER_ALONE: Duration = Duration::from_secs(600);
    /// For the interpreter on each guessed launch, where one is to be chosen.
    pub const GUESS: Duration = Duration::from_secs(3);
    /// Among many launches, the interpreter may stop at a sample of the groups after this long.
    pub const SHORTEST_SAMPLE: Duration = Duration::from_secs(1);

    /// For finding a version of a faulty kernel that is clean.
    pub const CUTTING_FAULTS: Duration = Duration::from_secs(30);
    /// The end of `--time-limit` that the search leaves to the later stages.
    pub const AFTER_SEARCH: Duration = Duration::from_secs(8);
    /// The search for a cause does not begin with less, and tries the original for at least this long.
    pub const SHORTEST_CAUSE: Duration = Duration::from_secs(2);
    pub const BISECTION: Duration = Duration::from_secs(15);
    /// Oclgrind's opinion decides nothing, and so is not worth more.
    pub const SECOND_OPINION: Duration = Duration::from_secs(5);
    /// Whoever runs `repro.c` can see by then that it is stuck.
    pub const REPRO_HANG: Duration = Duration::from_secs(10);

    pub fn new(given: Option<Duration>) -> Timeouts {
        Timeouts { given, are_stages_known: false }
    }

    pub fn on<'a>(self, mut devices: impl Iterator<Item = &'a Device>) -> Timeouts {
        let is_known = |device: &Device| device.known_driver().is_some_and(|known| known.tells_stages(&device.name));
        Timeouts { are_stages_known: devices.all(is_known), ..self }
    }

    /// How long a kernel with this prediction must run before that is a hang.
    fn kernel_hang(self, prediction: &Prediction) -> Duration {
        let is_sure = self.are_stages_known && prediction.outputs().is_some();
        self.given.unwrap_or(if is_sure { (prediction.work() * SLOWER).clamp(SURE_HANG, HANG) } else { HANG })
    }

    /// After this long, a run is a hang.
    pub fn hang(self) -> Duration {
        self.given.unwrap_or(HANG)
    }

    /// For a run of which nothing is known.
    pub fn patient(self) -> Limits {
        Limits {
            build: self.given.unwrap_or(LONGEST_BUILD),
            launch: self.hang(),
            other: self.given.unwrap_or(HANG / 2),
        }
    }

    /// For the interpreter's run of an original.
    pub fn prediction(self) -> Duration {
        self.given.map_or(2 * HANG, |given| given.max(HANG / 3))
    }

    /// A launch that would take the interpreter longer than this is sampled.
    pub fn whole_launch(self) -> Duration {
        self.given.map_or(WHOLE_LAUNCH, |given| given.max(WHOLE_LAUNCH))
    }

    /// For a launch that was sampled. No driver is slower than the interpreter.
    pub fn for_large(self, sample: &Prediction) -> Limits {
        let launch = self.given.unwrap_or(sample.for_all_groups(sample.work()).clamp(HANG, LONGEST_LAUNCH));
        Limits { launch, ..self.patient() }
    }

    /// For a sample of a launch's groups, and for an application's own step before it is looked into.
    pub fn sample(self) -> Duration {
        self.given.unwrap_or(HANG / 3)
    }

    /// For the first run of both sides.
    pub fn first(self) -> Limits {
        let launch = self.given.unwrap_or(if self.are_stages_known { SURE_HANG } else { HANG });
        Limits { build: self.hang(), launch, ..self.patient() }
    }

    /// Longer limits, if a side ran out of time that it could fairly have needed.
    pub fn fairer(self, pair: &Pair, prediction: &Prediction, used: Limits) -> Option<Limits> {
        let mut limits = used;
        for which in
            Which::BOTH.into_iter().filter(|&which| pair.of(which).fate == Fate::TimedOut && self.given.is_none())
        {
            let own = pair.of(which);
            let other = pair.of(which.other());
            if !own.is_compiling {
                limits.launch = limits.launch.max(self.kernel_hang(prediction));
            }
            if own.is_compiling {
                let has_compiled = other.outputs().is_some() && !other.compile_cpu.is_zero();
                let needed = if has_compiled { Timeouts::slow_compile(other) } else { LONGEST_BUILD };
                if needed > limits.build {
                    limits.build = needed.mul_f64(MARGIN).min(LONGEST_BUILD);
                }
            } else if other.outputs().is_some() {
                limits.launch = limits.launch.max(other.launch_time * SLOWER / 2);
            } else if prediction.ends() {
                limits.launch = limits.launch.max(prediction.work() * 2);
            }
        }
        Some(limits).filter(|limits| *limits != used)
    }

    /// Whether the interpreter finished soon enough to vouch that a side should have.
    pub(super) fn is_witness(prediction: &Prediction, limits: Limits) -> bool {
        prediction.outputs().is_some() && prediction.work() * 2 <= limits.launch
    }

    /// A variant gets a few times what its parent took.
    pub fn paced(self, Pace { build, launch }: Pace, patience: Patience) -> Limits {
        if patience == Patience::Verdict {
            return self.patient();
        }
        // A worker that has just started loads its compiler first.
        let [build, launch] = [build * 4 + Duration::from_secs(8), launch * 4 + Duration::from_secs(2)]
            .map(|limit| self.given.unwrap_or(limit * patience as u32));
        Limits { build, launch, ..self.patient() }
    }

    /// For a compiler that is expected to hang.
    pub(super) fn awaited_build(self, pace: Pace, patience: Patience) -> Duration {
        match patience {
            Patience::Verdict => self.hang(),
            _ => self.awaited(pace.build * 2 + Duration::from_secs(1), patience),
        }
    }

    /// For a kernel that is expected to hang.
    pub(super) fn awaited_launch(self, pace: Pace, prediction: &Prediction, patience: Patience) -> Duration {
        match patience {
            Patience::Verdict => self.kernel_hang(prediction),
            _ => self.awaited(pace.launch.max(prediction.work()) * 2 + Duration::from_millis(300), patience),
        }
    }

    /// Every success waits this out, so a variant's limit is tight. A confirmation makes up for that.
    fn awaited(self, for_variant: Duration, patience: Patience) -> Duration {
        (for_variant * (patience as u32).pow(2)).min(self.hang())
    }

    /// The CPU time past which a compile is slow, given what the other side took.
    pub(super) fn slow_compile(witness: &Outcome) -> Duration {
        (witness.compile_cpu * SLOWER_COMPILE).max(MIN_SLOW_COMPILE)
    }

    /// The same for a variant. A search ends just above its bar, and the result must still pass the final check.
    pub(super) fn awaited_compile(witness: &Outcome, patience: Patience) -> Duration {
        Timeouts::slow_compile(witness).mul_f64(if patience == Patience::Variant { MARGIN } else { 1.0 })
    }

    /// For a replay of calls. A process that computes may be compiling, if it `has_kernels`.
    pub fn replay(self, has_kernels: bool, is_proof: bool) -> (crate::trace::Patience, Duration) {
        let factor = if is_proof { 4 } else { 1 };
        let asleep = self.given.unwrap_or(Duration::from_millis(1500)) * factor;
        let busy = if has_kernels { asleep.max(Duration::from_secs(30) * factor) } else { asleep * 2 };
        (crate::trace::Patience { asleep, busy }, busy + Duration::from_secs(60))
    }

    /// `repro.c` keeps its own time.
    pub fn repro(self) -> Duration {
        LONGEST_BUILD.max(self.hang() * 2)
    }

    /// For a user's script, given what it took on the original.
    pub fn script(self, first: Option<Duration>) -> Duration {
        self.given.unwrap_or(first.map_or(HANG * 10, |time| time * 10 + Duration::from_secs(2)))
    }
}
