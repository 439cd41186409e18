//! From outcomes to verdicts: is this a failure, is it the same one, and is it the driver's?

mod compare;
mod examine;
mod explain;
mod flakiness;
pub(crate) mod guard;
mod interpreter;
mod pursuit;
mod script;
mod side;
mod signature;
mod support;

use std::time::Duration;

pub(crate) use compare::{Difference, Differences, unexpected};
pub(crate) use examine::{Failure, Question, Verdict, empty_case};
pub(crate) use flakiness::Rate;
pub(crate) use interpreter::interpret;
pub(crate) use pursuit::{Hit, Pursuit};
pub(crate) use script::ScriptJudge;
pub(crate) use side::{Side, SideSpec, list_devices};
pub(crate) use signature::{Oracle, Signature, Which};

use crate::case::Case;
use crate::problem::Problem;
use crate::worker::{Limits, Outcome, Start};
use guard::Guard;

/// The two sides and the guard.
pub(crate) struct Rig {
    pub tested: Side,
    pub reference: Side,
    pub guard: Guard,
    /// The user's limit on one variant.
    pub timeout: Option<Duration>,
    pub may_hang_gpu: bool,
}

/// How long a launch must run to be called a hang, unless the user says otherwise.
pub(crate) const HANG: Duration = Duration::from_secs(30);

/// Limits for a run of which nothing is known yet.
pub(crate) fn patient_limits(timeout: Option<Duration>) -> Limits {
    Limits { build: timeout.unwrap_or(HANG * 20), launch: timeout.unwrap_or(HANG), other: timeout.unwrap_or(HANG / 2) }
}

/// What each side did with one case.
#[derive(Clone)]
pub(crate) struct Pair {
    pub tested: Outcome,
    pub reference: Outcome,
}

impl Pair {
    pub fn of(&self, which: Which) -> &Outcome {
        if which == Which::Tested { &self.tested } else { &self.reference }
    }
}

impl Rig {
    pub fn side(&self, which: Which) -> &Side {
        if which == Which::Tested { &self.tested } else { &self.reference }
    }

    /// The same workers, with counts of builds that start at 0.
    pub fn recounted(&self) -> Rig {
        Rig {
            tested: self.tested.recounted(),
            reference: self.reference.recounted(),
            guard: self.guard.clone(),
            ..*self
        }
    }

    /// The same workers, with the guard off.
    pub fn unguarded(&self) -> Rig {
        Rig { tested: self.tested.clone(), reference: self.reference.clone(), guard: self.guard.turned_off(), ..*self }
    }

    pub fn limits(&self) -> Limits {
        patient_limits(self.timeout)
    }

    pub fn may_freeze(&self) -> bool {
        self.tested.device.may_freeze() || self.reference.device.may_freeze()
    }

    /// Both sides at the same time.
    pub fn run_both(&self, case: &Case, start: Start, limits: Limits) -> Result<Pair, Problem> {
        let (tested, reference) =
            side_by_side(|| self.tested.run(case, start, limits), || self.reference.run(case, start, limits));
        Ok(Pair { tested: tested?, reference: reference? })
    }
}

pub(crate) fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
