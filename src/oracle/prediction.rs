//! The interpreter's word on a case: whether it is valid, and what it may compute.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Difference, Setup, Which};
use crate::case::{Case, Observations, Working};
use crate::interpreter::{self, Answer, Budget, Finding, FindingKind, Outputs, Settings, Target};
use crate::launch::BuildOptions;
use crate::os;
use crate::problem::Problem;
use crate::syntax::Kind;

/// Some seconds' work. A group that needs more has very likely met an endless loop.
const GROUP_STEPS: u64 = 1 << 31;
const LONGEST_RUN: Duration = Duration::from_secs(600);
/// For a variant of a case that did not finish: about a second's work.
const UNFINISHED_STEPS: u64 = 1 << 28;

/// Interprets a case of which nothing is known yet. A `timeout` takes the place of the limits above.
pub(crate) fn interpret(
    case: &Case,
    options: &BuildOptions,
    covers_all: bool,
    timeout: Option<Duration>,
) -> Result<Answer, Problem> {
    let group_steps = timeout.map_or(GROUP_STEPS, |_| u64::MAX);
    within(
        Effort { steps: u64::MAX, group_steps, time: timeout.unwrap_or(LONGEST_RUN), is_enough: &|| false },
        options,
        covers_all,
        |settings| interpreter::interpret(case, settings),
    )
}

#[derive(Clone, Copy)]
struct Effort<'a> {
    steps: u64,
    group_steps: u64,
    time: Duration,
    is_enough: &'a dyn Fn() -> bool,
}

fn within<T>(
    effort: Effort,
    options: &BuildOptions,
    covers_all: bool,
    work: impl FnOnce(&Settings) -> T,
) -> Result<T, Problem> {
    let started = Instant::now();
    let is_over = || os::interrupted() || started.elapsed() > effort.time;
    let budget =
        Budget { steps: effort.steps, group_steps: effort.group_steps, is_over: &is_over, is_enough: effort.is_enough };
    let result = work(&Settings { options, target: Target::ANY, budget, covers_all });
    if os::interrupted() { Err(Problem::Interrupted) } else { Ok(result) }
}

/// The `guard` of a verdict or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Clean,
    Partial,
    Faulty,
    Off,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["clean", "partial", "faulty", "off"][*self as usize])
    }
}

#[derive(Clone, Default)]
pub(crate) struct Prediction {
    /// `None` if the guard is off.
    answer: Option<Arc<Answer>>,
    /// Known even with the guard off, where a GPU is involved.
    ends: bool,
    pub time: Duration,
}

impl Prediction {
    pub fn ends(&self) -> bool {
        self.ends
    }

    /// Whether only some groups were run. Such a prediction is for `fits_sample` alone.
    pub fn is_sample(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.is_sample)
    }

    pub fn outputs(&self) -> Option<&Outputs> {
        self.answer.as_ref()?.ending.as_ref().ok()
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.answer.iter().flat_map(|answer| answer.all_findings())
    }

    /// The undefined behaviour that stopped the run.
    pub fn fault(&self) -> Option<&Finding> {
        self.answer.as_ref()?.ending.as_ref().err().filter(|finding| !finding.kind.is_gap())
    }

    pub fn has(&self, kind: FindingKind) -> bool {
        self.findings().any(|finding| finding.kind == kind)
    }

    pub fn has_gap(&self) -> bool {
        self.findings().any(|finding| finding.kind.is_gap())
    }

    pub fn status(&self) -> Status {
        match () {
            () if self.answer.is_none() => Status::Off,
            () if self.fault().is_some() => Status::Faulty,
            () if self.findings().next().is_some() => Status::Partial,
            () => Status::Clean,
        }
    }

    pub(super) fn allowance(&self, case: &Case) -> Allowance {
        let (steps, blemishes) = self.answer.as_ref().map_or((0, 0), |answer| (answer.steps, answer.blemishes));
        let flaws = self.findings().map(|finding| Flaw::of(finding, case)).collect();
        Allowance { flaws, blemishes, steps, time: self.time, is_finished: self.outputs().is_some() }
    }
}

/// What lets a finding be known again in a variant, whose text around it has changed.
#[derive(Clone, PartialEq)]
struct Flaw {
    kind: FindingKind,
    /// The kind of its node, and the operator or the function's name.
    shape: Option<(Kind, String)>,
}

impl Flaw {
    fn of(finding: &Finding, case: &Case) -> Flaw {
        use FindingKind::*;
        let has_place =
            !matches!(finding.kind, Unfinished | TooLarge | UnspecifiedOutput | SameValueRace | CompareAndSwapRead);
        let shape = finding.site.filter(|_| has_place).map(|site| {
            let node = case.program().node(site.0 as usize);
            (
                node.kind(),
                if node.kind() == Kind::Binary { node.operator() } else { node.builtin().unwrap_or_default() }
                    .to_owned(),
            )
        });
        Flaw { kind: finding.kind, shape }
    }
}

/// What a case's variants may have, and no more, and how long they may take to interpret.
#[derive(Clone)]
pub(super) struct Allowance {
    flaws: Vec<Flaw>,
    blemishes: usize,
    steps: u64,
    time: Duration,
    pub is_finished: bool,
}

impl Allowance {
    /// The first finding that this does not allow.
    pub fn new_flaw<'a>(&self, prediction: &'a Prediction, case: &Case) -> Option<&'a Finding> {
        let mut allowed = self.flaws.clone();
        prediction.findings().find(|finding| {
            let flaw = Flaw::of(finding, case);
            allowed.iter().position(|known| *known == flaw).map(|index| allowed.swap_remove(index)).is_none()
        })
    }

    /// A run that stopped has not met all of its blemishes, so they count only after one that finished.
    pub fn has_new_blemish(&self, prediction: &Prediction) -> bool {
        self.is_finished && prediction.answer.as_ref().is_some_and(|answer| answer.blemishes > self.blemishes)
    }

    fn effort(&self, longest: Duration) -> Effort<'static> {
        let steps =
            if self.is_finished { self.steps.saturating_mul(4).saturating_add(1 << 20) } else { UNFINISHED_STEPS };
        Effort { steps, group_steps: steps, time: longest.max(self.time * 8), is_enough: &|| false }
    }
}

impl Setup {
    /// A freedom that either side is given is the kernel's.
    fn all_options(&self) -> BuildOptions {
        self.side(Which::Tested).spec().options.with(&self.side(Which::Reference).spec().options)
    }

    /// For a case of which nothing is known.
    pub fn predict(&self, case: &Case) -> Result<Prediction, Problem> {
        self.predict_until(case, self.timeouts.prediction(), &|| false)
    }

    /// It stops at a sample of the groups once that `is_enough`.
    pub(super) fn predict_until(
        &self,
        case: &Case,
        time: Duration,
        is_enough: &dyn Fn() -> bool,
    ) -> Result<Prediction, Problem> {
        let group_steps = self.timeouts.given.map_or(GROUP_STEPS, |_| u64::MAX);
        self.predict_within(case, Effort { steps: u64::MAX, group_steps, time, is_enough }, true)
    }

    /// `compares` says whether its outputs are needed.
    pub(super) fn predict_variant(
        &self,
        case: &Case,
        parent: &Allowance,
        compares: bool,
    ) -> Result<Prediction, Problem> {
        self.predict_within(case, parent.effort(self.timeouts.prediction()), compares)
    }

    fn predict_within(&self, case: &Case, effort: Effort, covers_all: bool) -> Result<Prediction, Problem> {
        if !self.is_guarded && !self.has_gpu() {
            return Ok(Prediction::default());
        }
        let started = Instant::now();
        let answer = within(effort, &self.all_options(), covers_all && self.is_guarded, |settings| {
            interpreter::interpret(case, settings)
        })?;
        let ends = case.launch.call.is_none() || (answer.ending.is_ok() && !answer.is_sample);
        Ok(Prediction { answer: self.is_guarded.then(|| Arc::new(answer)), ends, time: started.elapsed() })
    }

    /// How the interpreter arrives at the value that it expects in the place of a wrong one.
    pub fn working(&self, case: &Case, Difference { arg, component, expected, .. }: &Difference) -> Option<Working> {
        expected.as_ref()?;
        case.launch.args().get(*arg)?.data().filter(|data| component.range().end <= data.bytes.len())?;
        let effort = Effort {
            steps: UNFINISHED_STEPS,
            group_steps: UNFINISHED_STEPS,
            time: self.timeouts.sample(),
            is_enough: &|| false,
        };
        within(effort, &self.all_options(), false, |settings| interpreter::working(case, settings, *arg, *component))
            .ok()?
    }

    pub(super) fn observe(&self, case: &Case, own: &Allowance) -> Observations {
        // Watching takes steps of its own.
        let effort = Allowance { steps: own.steps.saturating_mul(4), ..own.clone() }.effort(self.timeouts.prediction());
        within(effort, &self.all_options(), false, |settings| interpreter::observe(case, settings)).unwrap_or_default()
    }
}
