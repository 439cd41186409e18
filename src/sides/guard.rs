//! Runs the interpreter, each time with the effort that the question is worth.

use std::time::{Duration, Instant};

use crate::api::Bytes;
use crate::case::{Case, Observations, ValueTrace};
use crate::events::Reporter;
use crate::interpreter::{
    self, Groups, Interpretation, InterpreterSettings, Outputs, Speedups, StepBudget, Target, Wanted,
};
use crate::launch::BuildOptions;
use crate::oracle::{Allowance, Difference, Prediction, Signature, Timeouts};
use crate::os;
use crate::problem::Problem;

/// Some seconds' work. A group that needs more has very likely met an endless loop.
const GROUP_STEPS: u64 = 1 << 31;
/// For a variant of a case that did not finish: about a second's work.
const UNFINISHED_STEPS: u64 = 1 << 28;

/// Interprets a case of which nothing is known yet. A `timeout` takes the place of the limits above.
pub(crate) fn interpret(
    case: &Case,
    options: &BuildOptions,
    target: &Target,
    wanted: Wanted,
    timeout: Option<Duration>,
    reporter: &dyn Reporter,
) -> Result<Interpretation, Problem> {
    let show = |groups: Groups| {
        reporter.status(&|| format!("interpreted {groups}"));
        false
    };
    let group_steps = timeout.map_or(GROUP_STEPS, |_| u64::MAX);
    within(
        GuardLimits {
            steps: u64::MAX,
            group_steps,
            time: timeout.unwrap_or(Timeouts::INTERPRETER_ALONE),
            is_enough: &show,
        },
        options,
        target,
        wanted,
        |settings| interpreter::interpret(case, settings),
    )
}

#[derive(Clone, Copy)]
struct GuardLimits<'a> {
    steps: u64,
    group_steps: u64,
    time: Duration,
    is_enough: &'a (dyn Fn(Groups) -> bool + Sync),
}

fn within<T>(
    effort: GuardLimits,
    options: &BuildOptions,
    target: &Target,
    wanted: Wanted,
    work: impl FnOnce(&InterpreterSettings) -> T,
) -> Result<T, Problem> {
    let started = Instant::now();
    let is_over = || os::interrupted() || started.elapsed() > effort.time;
    let budget = StepBudget {
        steps: effort.steps,
        group_steps: effort.group_steps,
        is_over: &is_over,
        is_enough: effort.is_enough,
    };
    let result = work(&InterpreterSettings {
        options,
        target,
        budget,
        wanted,
        speedups: Speedups::with_threads(os::cores()),
        unset: None,
    });
    if os::interrupted() { Err(Problem::Interrupted) } else { Ok(result) }
}

/// When the interpreter stops at a sample of a launch's groups.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    /// How long it runs groups for.
    pub time: Duration,
    /// It goes on to the end, if that will come within this.
    pub whole_within: Duration,
    /// When it gives up, if that is not as for a whole launch.
    pub limit: Option<Duration>,
}

impl Sampling {
    /// For one of many kernels.
    pub const HURRIED: Sampling =
        Sampling { time: Timeouts::SHORTEST_SAMPLE, whole_within: Duration::from_secs(2), limit: None };

    pub fn thorough(timeouts: Timeouts) -> Sampling {
        Sampling { time: Duration::from_secs(2), whole_within: timeouts.whole_launch(), limit: None }
    }

    fn is_enough(self, Groups { interpreted, total }: Groups, elapsed: Duration) -> bool {
        elapsed >= self.time
            && elapsed.as_secs_f64() * total as f64 >= self.whole_within.as_secs_f64() * interpreted as f64
    }
}

/// The interpreter, on the terms of one pair of sides.
pub(crate) struct Guard {
    /// Whether it has a say in verdicts.
    pub(super) is_on: bool,
    /// A GPU needs its word that a kernel ends, even where it has no other say.
    pub(super) protects_gpu: bool,
    /// Both sides' together: a freedom that either side is given is the kernel's.
    pub(super) options: BuildOptions,
    pub(super) target: Target,
    pub(super) timeouts: Timeouts,
}

impl Guard {
    /// For a case of which nothing is known.
    pub fn predict(&self, case: &Case) -> Result<Prediction, Problem> {
        self.predict_or_sample(case, None)
    }

    /// The same, but a launch that would take long is only sampled.
    pub fn predict_or_sample(&self, case: &Case, sampling: Option<Sampling>) -> Result<Prediction, Problem> {
        let started = Instant::now();
        let is_enough =
            |groups| sampling.is_some_and(|sampling| self.is_on && sampling.is_enough(groups, started.elapsed()));
        let group_steps = self.timeouts.given.map_or(GROUP_STEPS, |_| u64::MAX);
        let time = sampling.and_then(|sampling| sampling.limit).unwrap_or(self.timeouts.prediction());
        self.predict_within(
            case,
            GuardLimits { steps: u64::MAX, group_steps, time, is_enough: &is_enough },
            Wanted::AllOutputs,
        )
    }

    /// For an application's launch. `unset` has, by argument, the bytes that the host has not set.
    pub fn for_host(&self, case: &Case, unset: &[Bytes], sampling: Sampling) -> Result<Interpretation, Problem> {
        let started = Instant::now();
        let is_enough = |groups| sampling.is_enough(groups, started.elapsed());
        let time = sampling.limit.unwrap_or(self.timeouts.prediction());
        let effort = GuardLimits { steps: u64::MAX, group_steps: GROUP_STEPS, time, is_enough: &is_enough };
        within(effort, &self.options, &self.target, Wanted::AllFaults, |settings| {
            interpreter::interpret(case, &InterpreterSettings { unset: Some(unset), ..*settings })
        })
    }

    /// For a case that is known to have a fault.
    pub fn all_faults(&self, case: &Case) -> Result<Prediction, Problem> {
        let time = self.timeouts.prediction();
        let effort = GuardLimits { steps: u64::MAX, group_steps: GROUP_STEPS, time, is_enough: &|_| false };
        self.predict_within(case, effort, Wanted::AllFaults)
    }

    /// For a case that is to show this failure. One inside the compiler does not rest on what the kernel may compute.
    pub fn predict_variant(
        &self,
        case: &Case,
        parent: &Allowance,
        signature: &Signature,
    ) -> Result<Prediction, Problem> {
        let wanted = if signature.is_in_compiler { Wanted::OneRun } else { Wanted::AllOutputs };
        Ok(self.predict_within(case, self.effort_like(parent, 1), wanted)?.for_failure(signature))
    }

    /// The outputs of some runs with random errors: as many as there is time for, or until they `are_enough`.
    pub fn perturbed(
        &self,
        case: &Case,
        own: &Allowance,
        are_enough: impl Fn(&[Outputs]) -> bool,
    ) -> Result<Vec<Outputs>, Problem> {
        const RUNS: u64 = 9;
        let runs = |settings: &InterpreterSettings| {
            let mut outputs = Vec::new();
            for seeds in Vec::from_iter(0..RUNS).chunks(os::cores()) {
                let batch = os::in_parallel(seeds, seeds.len(), |&seed| interpreter::perturbed(case, settings, seed));
                outputs.extend(batch.into_iter().flatten());
                if are_enough(&outputs) {
                    break;
                }
            }
            outputs
        };
        within(
            GuardLimits { time: self.timeouts.sample(), ..self.effort_like(own, 1) },
            &self.options,
            &self.target,
            Wanted::OneRun,
            runs,
        )
    }

    /// A few times what a case with this allowance took, since an edit may well add work.
    fn effort_like(&self, allowance: &Allowance, factor: u64) -> GuardLimits<'static> {
        let steps = match allowance.is_finished {
            true => allowance.steps.saturating_mul(4 * factor).saturating_add(1 << 20),
            false => UNFINISHED_STEPS,
        };
        GuardLimits {
            steps,
            group_steps: steps,
            time: self.timeouts.prediction().max(allowance.time * 8),
            is_enough: &|_| false,
        }
    }

    fn predict_within(&self, case: &Case, effort: GuardLimits, wanted: Wanted) -> Result<Prediction, Problem> {
        if !self.is_on && !self.protects_gpu {
            return Ok(Prediction::default());
        }
        let started = Instant::now();
        let answer = within(
            effort,
            &self.options,
            &self.target,
            if self.is_on { wanted } else { Wanted::OneRun },
            |settings| interpreter::interpret(case, settings),
        )?;
        Ok(Prediction::new(case, answer, self.is_on, started.elapsed()))
    }

    /// How the interpreter arrives at the value that it expects in the place of a wrong one.
    pub fn value_trace(
        &self,
        case: &Case,
        Difference { arg, component, expected, .. }: &Difference,
    ) -> Option<ValueTrace> {
        expected.as_ref()?;
        case.launch.args().get(*arg)?.data().filter(|data| component.range().end <= data.bytes.len())?;
        let effort = GuardLimits {
            steps: UNFINISHED_STEPS,
            group_steps: UNFINISHED_STEPS,
            time: self.timeouts.sample(),
            is_enough: &|_| false,
        };
        within(effort, &self.options, &self.target, Wanted::OneRun, |settings| {
            interpreter::value_trace(case, settings, *arg, *component)
        })
        .ok()?
    }

    pub fn observe(&self, case: &Case, own: &Allowance) -> Observations {
        // Watching takes steps of its own.
        let effort = self.effort_like(own, 4);
        within(effort, &self.options, &self.target, Wanted::OneRun, |settings| interpreter::observe(case, settings))
            .unwrap_or_default()
    }
}
