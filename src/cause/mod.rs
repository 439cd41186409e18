//! From a result to its cause: the pass, the switch and the version at fault, and the compiler's own files.

mod bisect;
mod edits;
mod files;
mod oclgrind;
mod variations;
mod versions;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use regex::Regex;

pub(crate) use bisect::Culprit;
use variations::Survey;
pub(crate) use versions::History;

use crate::case::Case;
use crate::launch::{BuildOptions, Bytes};
use crate::oracle::{Blame, DriverSide, Failure, Oracle, Setup, Signature, Which, fits_prediction};
use crate::os::{self, Slots};
use crate::problem::Problem;
use crate::worker::{Device, Fate, Limits, Outcome, Outputs, Start};

pub(crate) const UNOPTIMISED: &str = "-cl-opt-disable";

#[derive(Default)]
pub(crate) struct Findings {
    /// The failing side's device comes first.
    pub elsewhere: Vec<Elsewhere>,
    pub cures: Vec<Cure>,
    /// The pass, or why none is named. `None` if that was not looked into.
    pub bisection: Option<Result<Culprit, String>>,
    /// The compiler's own.
    pub files: Vec<(String, Bytes)>,
    /// What Oclgrind says, if it is installed. It decides nothing.
    pub second_opinion: Option<String>,
}

impl Findings {
    pub fn culprit(&self) -> Option<&Culprit> {
        self.bisection.as_ref()?.as_ref().ok()
    }
}

/// What a failing case does with one thing changed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Behaviour {
    Fine,
    Same,
    Other(String),
    NotRun(String),
}

pub(crate) struct Elsewhere {
    pub device: Device,
    pub optimised: Behaviour,
    pub unoptimised: Behaviour,
    /// The unreduced kernel, optimised, if it was tried.
    pub original: Option<Behaviour>,
}

pub(crate) struct Cure {
    /// Markdown, and never the user's text.
    pub what: String,
    pub helps: bool,
    /// `None` if it was not tried.
    pub cures_original: Option<bool>,
}

#[derive(Clone, Copy)]
pub(crate) struct Failing<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
}

pub(crate) struct CauseSearch<'a> {
    pub setup: &'a Setup,
    pub result: Failing<'a>,
    pub original: Option<Failing<'a>>,
    pub limits: Limits,
    /// Whether the failure shows in a process that has built before.
    pub shows_warm: bool,
    pub pattern: Option<&'a Regex>,
    pub also_drivers: &'a [PathBuf],
    pub jobs: usize,
    /// How long the job has taken so far. The original is slow to build, and gets only a share of that.
    pub spent: Duration,
    /// What `--time-limit` leaves.
    pub end: Option<Instant>,
}

impl CauseSearch<'_> {
    /// Nearly all of the time and memory goes on new processes, so no more run than there are jobs. One that the caller
    /// needs, its `errand`, takes its turn here too.
    pub fn run<T: Send>(&self, errand: impl FnOnce() -> Result<T, Problem> + Send) -> Result<(Findings, T), Problem> {
        let Some(failing) = self.setup.side(self.result.failure.side()).driver() else {
            return Ok((Findings::default(), errand()?));
        };
        let survey = Survey::new(self, failing);
        survey.try_in_own_workers()?;
        let other = self.setup.side(self.result.failure.side().other()).driver();
        other.filter(|other| !other.shares_workers(failing)).iter().for_each(|other| other.keep_idle(0));
        let slots = Slots::new(self.jobs.max(2));
        // The bisection is the longest chain of runs, and so has its slots from the start.
        let held = slots.take_spare(self.bisection_jobs());
        let into_compiler = || {
            let (_held, (bisection, files)) = (held, self.bisect(failing, &slots)?);
            Ok::<_, Problem>((bisection, if files.is_empty() { self.compiler_files(failing)? } else { files }))
        };
        let errands = || {
            let _held = slots.take();
            (errand(), oclgrind::opinion(self.result))
        };
        let (inside, ((errand, second_opinion), around)) =
            os::side_by_side(into_compiler, || os::side_by_side(errands, || survey.finish(&slots)));
        let ((bisection, files), (elsewhere, cures)) = (inside?, around?);
        Ok((Findings { elsewhere, cures, bisection: Some(bisection), files, second_opinion }, errand?))
    }

    fn bisection_jobs(&self) -> usize {
        self.jobs.div_ceil(2)
    }

    /// For a run that needs no new process of its own.
    fn quick_start(&self) -> Start {
        if self.shows_warm { Start::Warm } else { Start::Fresh }
    }

    fn deadline(&self, wanted: Duration) -> Instant {
        self.end.into_iter().fold(Instant::now() + wanted, Instant::min)
    }

    /// What hangs one driver may hang another.
    fn may_run_on(&self, side: &DriverSide, failure: &Failure) -> bool {
        let may_hang = failure.signature.oracle == Oracle::Hang && side.device.may_freeze() && !self.setup.may_hang_gpu;
        !may_hang && self.setup.may_launch(&side.device, &failure.prediction)
    }

    fn behaviour(&self, failing: Failing, outcome: &Outcome) -> Behaviour {
        let signature = &failing.failure.signature;
        match (outcome.outputs(), Signature::of(signature.side, outcome)) {
            (Some(outputs), _) => values(failing, outputs),
            (_, Some(_)) if signature.recurs_in(outcome, self.pattern) => Behaviour::Same,
            // These limits are too short to call it a failure.
            (_, Some(_)) if outcome.fate == Fate::TimedOut => Behaviour::NotRun("not finished in time".into()),
            (_, Some(other)) => Behaviour::Other(
                format!("{} in the {} phase {}", other.oracle, other.phase, other.cause).trim_end().into(),
            ),
            (_, None) => Behaviour::NotRun("not run to its end".into()),
        }
    }
}

fn values(Failing { case, failure }: Failing, outputs: &Outputs) -> Behaviour {
    let Failure { differences, prediction, .. } = failure;
    let has_values_of = |side: Which| {
        let are_close = differences.sample.iter().all(|difference| {
            let bytes = outputs.memories.get(difference.arg).and_then(Option::as_ref);
            bytes.is_some_and(|bytes| difference.is_close(difference.component.read(bytes), side))
        });
        let lines =
            |outputs: &Outputs| outputs.printed.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
        are_close
            && (differences.printed.is_none() || failure.pair.of(side).outputs().map(lines) == Some(lines(outputs)))
    };
    let is_right = match differences.blame {
        _ if differences.is_empty() => {
            return if fits_prediction(case, outputs, prediction) {
                Behaviour::Fine
            } else {
                Behaviour::Other("wrong values".into())
            };
        }
        Blame::Unknown => has_values_of(Which::Reference),
        _ => fits_prediction(case, outputs, prediction),
    };
    match () {
        () if is_right => Behaviour::Fine,
        () if has_values_of(failure.side()) => Behaviour::Same,
        () => Behaviour::Other("other values".into()),
    }
}

/// Each setting is `KEY=VALUE` for the environment, or a build option.
fn with_settings(side: &DriverSide, settings: &[&str]) -> DriverSide {
    side.varied(None, |spec| {
        for setting in settings {
            match setting.split_once('=').filter(|_| !setting.starts_with('-')) {
                Some((key, value)) => spec.env.push((key.into(), value.into())),
                None => spec.options = spec.options.with(&BuildOptions::parse(setting)),
            }
        }
    })
}

/// A setting that keeps a worker from starting costs only its own line of the report.
fn surviving(outcome: Result<Outcome, Problem>) -> Result<Outcome, Problem> {
    outcome
        .or_else(|problem| if matches!(problem, Problem::Interrupted) { Err(problem) } else { Ok(Outcome::skipped()) })
}
