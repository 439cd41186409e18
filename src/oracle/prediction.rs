//! The interpreter's word on a case: whether it is valid, and what it may compute.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::interpreter::{Finding, FindingKind, Groups, Hazards, Interpretation, Outputs};
use crate::syntax::Kind;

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
    answer: Option<Arc<Interpretation>>,
    /// Known even with the guard off, where a GPU is involved.
    ends: bool,
    /// The hazard that concerns the failure in question.
    hazard: Option<Finding>,
    pub time: Duration,
}

impl Prediction {
    /// An answer that is not `is_guarding` only says whether a GPU may have the launch.
    pub fn new(case: &Case, answer: Interpretation, is_guarding: bool, time: Duration) -> Prediction {
        let ends = case.launch.call.is_none() || (answer.ending.is_ok() && !answer.is_sample());
        Prediction { answer: is_guarding.then(|| Arc::new(answer)), ends, hazard: None, time }
    }

    /// With one of its hazards as a gap.
    pub(super) fn with_hazard(self, choose: impl FnOnce(&Hazards) -> Option<Finding>) -> Prediction {
        let hazard = self.answer.as_ref().and_then(|answer| choose(&answer.hazards));
        Prediction { hazard, ..self }
    }

    pub fn ends(&self) -> bool {
        self.ends
    }

    /// Whether only some groups were run. Such a prediction accuses nobody.
    pub fn is_sample(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.is_sample())
    }

    pub fn groups(&self) -> Option<Groups> {
        self.answer.as_ref().map(|answer| answer.groups)
    }

    /// About how long the run would have taken one core. A driver may have no more than that.
    pub fn work(&self) -> Duration {
        const NANOSECONDS_A_STEP: u64 = 4;
        let steps = self.answer.as_ref().map_or(0, |answer| answer.steps);
        self.time.max(Duration::from_nanos(steps.saturating_mul(NANOSECONDS_A_STEP)))
    }

    /// Whether the run ended, with several groups and more steps than one core takes in about a second.
    pub fn is_heavy(&self) -> bool {
        const HEAVY_STEPS: u64 = 1 << 28;
        self.answer
            .as_ref()
            .is_some_and(|answer| answer.ending.is_ok() && answer.groups.total > 1 && answer.steps > HEAVY_STEPS)
    }

    /// About how much CPU time the run took.
    pub fn cost(&self) -> Duration {
        self.work().min(self.time * crate::os::cores() as u32)
    }

    /// What all the groups would take, if those that ran took `time`.
    pub fn for_all_groups(&self, time: Duration) -> Duration {
        let Groups { interpreted, total } = self.groups().unwrap_or_default();
        time.mul_f64(total as f64 / interpreted.max(1) as f64)
    }

    pub fn outputs(&self) -> Option<&Outputs> {
        self.answer.as_ref()?.ending.as_ref().ok()
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.answer.iter().flat_map(|answer| answer.all_findings()).chain(&self.hazard)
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

    /// Whether a driver may be right to fail, though the run met no fault.
    pub fn is_in_doubt(&self) -> bool {
        self.findings().any(|finding| finding.kind.casts_doubt())
    }

    pub fn status(&self) -> Status {
        if self.answer.is_none() {
            Status::Off
        } else if self.fault().is_some() {
            Status::Faulty
        } else if self.findings().next().is_some() {
            Status::Partial
        } else {
            Status::Clean
        }
    }

    pub fn allowance(&self, case: &Case) -> Allowance {
        let (steps, warnings) = self.answer.as_ref().map_or((0, 0), |answer| (answer.steps, answer.warnings));
        let flaws = self.findings().map(|finding| FindingKey::of(finding, case)).collect();
        Allowance { flaws, warnings, steps, time: self.time, is_finished: self.outputs().is_some() }
    }
}

/// What lets a finding be known again in a variant, whose text around it has changed.
#[derive(Clone, PartialEq)]
struct FindingKey {
    kind: FindingKind,
    /// The kind of its node, and the operator or the function's name.
    shape: Option<(Kind, String)>,
}

impl FindingKey {
    fn of(finding: &Finding, case: &Case) -> FindingKey {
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
        FindingKey { kind: finding.kind, shape }
    }
}

/// What a case's variants may have, and no more, and how long they may take to interpret.
#[derive(Clone)]
pub(crate) struct Allowance {
    flaws: Vec<FindingKey>,
    warnings: usize,
    pub steps: u64,
    pub time: Duration,
    pub is_finished: bool,
}

impl Allowance {
    /// The first finding that this does not allow.
    pub fn new_flaw<'a>(&self, prediction: &'a Prediction, case: &Case) -> Option<&'a Finding> {
        let mut allowed = self.flaws.clone();
        prediction.findings().find(|finding| {
            let flaw = FindingKey::of(finding, case);
            allowed.iter().position(|known| *known == flaw).map(|index| allowed.swap_remove(index)).is_none()
        })
    }

    /// A run that stopped has not met all of its warnings, so they count only after one that finished.
    pub fn has_new_warning(&self, prediction: &Prediction) -> bool {
        self.is_finished && prediction.answer.as_ref().is_some_and(|answer| answer.warnings > self.warnings)
    }
}
