//! From outcomes to decisions: is this a failure, is it the same one, and is it the driver's?
//!
//! The interpreter says what a case may compute, and two sides say what it does compute. Nothing here keeps state
//! between variants.

mod baseline;
mod compare;
mod examine;
mod flakiness;
mod fresh;
mod glance;
mod judge;
mod machine;
mod prediction;
mod reason;
mod script;
mod side;
mod signature;
mod strict;
mod support;
mod timeouts;

#[cfg(test)]
pub(crate) mod fake;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use baseline::{Baseline, Runs, Sighting};
pub(crate) use compare::{Blame, Difference, Differences, fits_prediction, unexpected, wrong_values};
pub(crate) use examine::{Failure, Query, Verdict};
pub(crate) use flakiness::Rate;
pub(crate) use glance::{Glance, Thoroughness};
pub(crate) use judge::DriverJudge;
pub(crate) use machine::empty_case;
pub(crate) use prediction::{Prediction, Status, interpret};
pub(crate) use reason::Reason;
pub(crate) use script::{ScriptBaseline, ScriptJudge};
pub(crate) use side::{DriverSide, Side, SideSpec, connect, list_devices};
pub(crate) use signature::{Oracle, Signature, Which, without_folders};
pub(crate) use timeouts::{Patience, Timeouts};

use crate::case::{Case, Digest};
use crate::os;
use crate::problem::Problem;
use crate::worker::{Device, Fate, Limits, Outcome, Outputs, Start};

/// The two sides, and the terms on which they are compared.
#[derive(Clone)]
pub(crate) struct Setup {
    /// The tested side, then the reference.
    sides: [Arc<dyn Side>; 2],
    /// Whether the interpreter has a say.
    is_guarded: bool,
    pub may_hang_gpu: bool,
    pub timeouts: Timeouts,
    tally: Arc<Tally>,
    /// Originals that have been waited out in a fresh process. `watch`, `triage` and a reduction each ask in turn.
    waited_out: Arc<Mutex<HashMap<Digest, Failure>>>,
}

#[derive(Default)]
struct Tally {
    sent: AtomicU64,
    rejected: AtomicU64,
}

/// How many programs were sent to a driver, and how many of them did not build.
#[derive(Clone, Copy, Default)]
pub(crate) struct Builds {
    pub sent: u64,
    pub rejected: u64,
}

/// What each side did with one case.
#[derive(Clone)]
pub(crate) struct Pair {
    pub tested: Outcome,
    pub reference: Outcome,
}

impl Pair {
    /// From the outcome of `which`, and then the other's.
    fn new(which: Which, own: Outcome, other: Outcome) -> Pair {
        if which == Which::Tested {
            Pair { tested: own, reference: other }
        } else {
            Pair { tested: other, reference: own }
        }
    }

    /// The tested side's, then the reference's, if both have finished.
    fn outputs(&self) -> Option<[&Outputs; 2]> {
        Some([self.tested.outputs()?, self.reference.outputs()?])
    }

    /// The outputs, if both sides give the very same.
    fn agreed(&self) -> Option<&Outputs> {
        self.tested.outputs().filter(|outputs| self.reference.outputs() == Some(outputs))
    }

    pub fn of(&self, which: Which) -> &Outcome {
        if which == Which::Tested { &self.tested } else { &self.reference }
    }
}

impl Setup {
    pub fn new(sides: [Arc<dyn Side>; 2], is_guarded: bool, may_hang_gpu: bool, timeouts: Timeouts) -> Setup {
        let timeouts = timeouts.on(sides.iter().filter(|side| !side.spec().is_interpreter()).map(|side| side.device()));
        Setup { sides, is_guarded, may_hang_gpu, timeouts, tally: Arc::default(), waited_out: Arc::default() }
    }

    pub fn side(&self, which: Which) -> &dyn Side {
        &*self.sides[which as usize]
    }

    /// The same workers, with a count of builds that starts at 0.
    pub fn recounted(&self) -> Setup {
        Setup { tally: Arc::default(), ..self.clone() }
    }

    /// With other options or another environment for each side that is a driver.
    pub fn varied(&self, change: impl Fn(&mut SideSpec)) -> Setup {
        let varied =
            |side: Arc<dyn Side>| side.driver().map_or(side.clone(), |driver| Arc::new(driver.varied(None, &change)));
        Setup { sides: self.sides.clone().map(varied), waited_out: Arc::default(), ..self.clone() }
    }

    pub fn unguarded(&self) -> Setup {
        Setup { is_guarded: false, waited_out: Arc::default(), ..self.clone() }
    }

    pub fn builds(&self) -> Builds {
        Builds { sent: self.tally.sent.load(Ordering::Relaxed), rejected: self.tally.rejected.load(Ordering::Relaxed) }
    }

    fn is_one_device(&self) -> bool {
        self.side(Which::Tested).device() == self.side(Which::Reference).device()
    }

    pub fn has_gpu(&self) -> bool {
        self.sides.iter().any(|side| side.device().may_freeze())
    }

    /// The one rule of GPU safety. A kernel that never ends, or that strays, can freeze the machine's screen, so a
    /// GPU gets only what the interpreter has run to its end.
    pub fn may_launch(&self, device: &Device, prediction: &Prediction) -> bool {
        !device.may_freeze() || prediction.ends() || (self.may_hang_gpu && prediction.fault().is_none())
    }

    fn may_launch_on_both(&self, prediction: &Prediction) -> bool {
        self.sides.iter().all(|side| self.may_launch(side.device(), prediction))
    }

    fn run(&self, which: Which, case: &Case, start: Start, limits: Limits) -> Result<Outcome, Problem> {
        self.run_unless(which, case, start, limits, &|| false)
    }

    fn run_unless(
        &self,
        which: Which,
        case: &Case,
        start: Start,
        limits: Limits,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Outcome, Problem> {
        let outcome = match self.side(which).driver() {
            Some(driver) => driver.inquire(case, start, limits, Default::default(), is_moot)?,
            None => self.side(which).run(case, start, limits)?,
        };
        self.tally.sent.fetch_add((!self.side(which).spec().is_interpreter()).into(), Ordering::Relaxed);
        self.tally.rejected.fetch_add((outcome.fate == Fate::Rejected).into(), Ordering::Relaxed);
        Ok(outcome)
    }

    fn run_both(&self, case: &Case, start: Start, limits: Limits) -> Result<Pair, Problem> {
        let run = |which| self.run(which, case, start, limits);
        let (tested, reference) = os::side_by_side(|| run(Which::Tested), || run(Which::Reference));
        Ok(Pair { tested: tested?, reference: reference? })
    }
}
