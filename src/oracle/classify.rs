//! The one reading of a round of runs. Detection, the search, `watch` and the search for a cause all start from it.

use super::compare::Comparison;
use super::kind::Witnesses;
use super::{Blame, Differences, Pair, Party, Prediction, Signature, Which, support};
use crate::case::Case;
use crate::interpreter::Mark;
use crate::worker::{DriverOutputs, Fate, Limits, Phase};

/// One run of each side, with all that is needed to read it. A side may have been skipped.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub case: &'a Case,
    pub prediction: &'a Prediction,
    pub pair: &'a Pair,
    pub limits: Limits,
    /// The tested side, then the reference.
    pub parties: [Party<'a>; 2],
}

pub(crate) enum Classification {
    /// Every side that ran gave values that the kernel may compute, and they agree.
    Fine,
    /// The sides differ, and both may be right. `freedom` is the reason for the first difference.
    Allowed { differences: Box<Differences>, freedom: Mark, is_unbounded: bool },
    /// Values that the kernel cannot have, by blame. The best evidence comes first, and there is at least one.
    Wrong(Vec<Differences>),
    /// The sides that did not finish by the driver's doing, the tested one first. There is at least one.
    Stopped(Vec<Stop>),
    /// A side did not finish for another reason, which says nothing of the driver.
    NoAnswer,
}

pub(crate) struct Stop {
    pub signature: Signature,
    /// Whether something shows that the side could have finished.
    pub is_witnessed: bool,
    /// Why the side may rightly stop.
    pub excuse: Option<String>,
}

pub(crate) fn classify(round: Round) -> Classification {
    let stops: Vec<Stop> = Which::BOTH.into_iter().filter_map(|which| round.stop(which)).collect();
    if !stops.is_empty() {
        return Classification::Stopped(stops);
    }
    let Some(outputs) = round.outputs() else { return Classification::NoAnswer };
    let Comparison { wrong, allowed, freedom, is_unbounded } = Comparison::of(round.case, outputs, round.prediction);
    if !wrong.is_empty() {
        Classification::Wrong(wrong)
    } else if !allowed.is_empty() {
        Classification::Allowed { differences: Box::new(allowed), freedom, is_unbounded }
    } else {
        Classification::Fine
    }
}

impl<'a> Round<'a> {
    /// A side that ran alone stands for both, and so is held to the interpreter only.
    fn outputs(self) -> Option<[&'a DriverOutputs; 2]> {
        let of = |which: Which| match self.pair.of(which).fate {
            Fate::Skipped => self.pair.of(which.other()).outputs(),
            _ => self.pair.of(which).outputs(),
        };
        Some([of(Which::Tested)?, of(Which::Reference)?])
    }

    fn stop(self, which: Which) -> Option<Stop> {
        let outcome = self.pair.of(which);
        let signature = Signature::of(which, outcome)?;
        let other = self.pair.of(which.other());
        let is_driver = !self.parties[which.other() as usize].is_interpreter;
        let witnesses = Witnesses {
            other: Some(other).filter(|other| is_driver && (other.outputs().is_some() || other.phase > Phase::Read)),
            prediction: self.prediction,
            limits: self.limits,
            is_in_compiler: signature.is_in_compiler,
        };
        let witness = signature.oracle.witness.filter(|_| signature.needs_witness());
        let own_excuse = || (signature.oracle.excuse)(self.case, self.parties[which as usize], outcome);
        Some(Stop {
            is_witnessed: witness.is_none_or(|is_witnessed| is_witnessed(&witnesses)),
            excuse: support::excuse(
                self.case,
                self.parties[which as usize],
                outcome,
                signature.needs_no_valid_kernel(),
            )
            .or_else(own_excuse),
            signature,
        })
    }

    /// Whether two sides that agree outweigh the interpreter. They do, unless they are one vendor's, and are the kind of
    /// device that it assumes.
    pub fn outvotes_interpreter(self, differences: &Differences) -> bool {
        let [tested, reference] = self.parties.map(|party| party.device);
        let is_one_voice =
            tested.platform == reference.platform && tested.address_bits == 64 && tested.is_little_endian;
        differences.blame == Blame::BothAlike && !is_one_voice
    }
}
