//! A failure, with the round that showed it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Differences, Pace, Pair, Patience, Prediction, Rate, Signature, Timeouts, Wait, Which};
use crate::worker::{DriverOutputs, Limits, Phase};

#[derive(Clone)]
pub(crate) struct Failure {
    pub signature: Signature,
    pub rate: Rate,
    pub pair: Pair,
    pub differences: Differences,
    pub prediction: Prediction,
    /// A kernel that does nothing shows it too.
    pub needs_no_kernel: bool,
}

impl Failure {
    /// The side that fails. Where a mismatch does not say, it is taken to be the tested one.
    pub fn side(&self) -> Which {
        if self.signature.is_mismatch() { self.differences.blame.side() } else { self.signature.side }
    }

    /// Whether `outputs` have what `side` gave, in the places where this failure shows.
    pub fn has_values_of(&self, side: Which, outputs: &DriverOutputs) -> bool {
        let are_close = self.differences.sample.iter().all(|difference| {
            let bytes = outputs.memories.get(difference.arg).and_then(Option::as_ref);
            bytes.is_some_and(|bytes| difference.is_close(difference.component.read(bytes), side))
        });
        let lines = |outputs: &DriverOutputs| outputs.printed.lines().map(str::to_owned).collect::<BTreeSet<_>>();
        are_close
            && (self.differences.printed.is_none() || self.pair.of(side).outputs().map(lines) == Some(lines(outputs)))
    }

    /// The limits under which it shows again.
    pub fn limits(&self, timeouts: Timeouts, patience: Patience) -> Limits {
        let Signature { oracle, side, is_in_compiler, .. } = self.signature;
        let other = Some(self.pair.of(side.other()));
        (oracle.limits)(&Wait {
            timeouts,
            patience,
            pace: Pace::of(&self.pair),
            prediction: &self.prediction,
            is_in_compiler,
            other,
        })
    }

    /// How long the failing side was waited for, if this is a failure to finish.
    pub fn waited(&self, timeouts: Timeouts) -> Option<Duration> {
        let limits = self.limits(timeouts, Patience::Verdict);
        self.signature.oracle.is_waited_out.then_some(match self.signature.phase {
            _ if self.signature.is_in_compiler => limits.build,
            Phase::Launch => limits.launch,
            _ => timeouts.hang(),
        })
    }
}

impl Prediction {
    /// As it bears on this failure: a hazard that could cause it becomes a gap.
    pub fn for_failure(self, signature: &Signature) -> Prediction {
        self.with_hazard(|hazards| match signature {
            _ if signature.is_in_compiler => None,
            _ if signature.is_mismatch() => hazards.of_values.clone(),
            _ => hazards.of_stop.clone(),
        })
    }
}
