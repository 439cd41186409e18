//! What a failing case's variants are held to.

use std::collections::HashMap;
use std::sync::Arc;

use crate::case::Case;
use crate::interpreter::OutputMemory;
use crate::oracle::{
    Allowance, Blame, Difference, Differences, Failure, Pace, Pair, Prediction, Rate, Signature, Status, Which,
};
use crate::sides::{DriverSide, Purpose};
use crate::syntax::{Kind, Node, Role, VariableUse};
use crate::worker::Phase;

/// What is known of one case that shows the failure.
#[derive(Clone)]
pub(crate) struct Baseline {
    pub signature: Arc<Signature>,
    /// That of the case where it was measured, so that it cannot sink step by step.
    pub rate: Rate,
    pub status: Status,
    pub(super) blame: Blame,
    /// Whether the other side finishes. If so, it must go on doing that.
    pub(super) has_witness: bool,
    /// Some failures show only in a proof.
    pub shows_in_trials: bool,
    pub(super) allowance: Allowance,
    pub(super) has_output: bool,
    pub(super) pace: Pace,
    /// The arguments in which the failure shows.
    pub(super) suspects: Vec<usize>,
    /// Whether the side that is right may be so by chance.
    pub(super) is_guessable: bool,
    /// Whether the failure is only that some zeros are missing.
    pub(super) lacks_zeros: bool,
    pub(super) is_constant: bool,
    pub(super) first_wrong: Option<Difference>,
    /// Whether a result has failed its final check, so that confirmations must be harder to pass.
    pub is_distrusted: bool,
    /// A side on which the case must be right, since the original is.
    pub(super) cure: Option<Arc<DriverSide>>,
}

/// One run that showed the failure.
#[derive(Clone)]
pub(crate) struct Sighting {
    pub pair: Pair,
    pub differences: Differences,
}

/// Some runs of one case.
#[derive(Clone, Default)]
pub(crate) struct Runs {
    pub rate: Rate,
    /// One of those that showed the failure.
    pub sighting: Option<Sighting>,
}

impl std::ops::Add for Runs {
    type Output = Runs;

    fn add(self, more: Runs) -> Runs {
        Runs { rate: self.rate + more.rate, sighting: self.sighting.or(more.sighting) }
    }
}

impl Baseline {
    pub fn of(case: &Case, failure: &Failure) -> Baseline {
        let Failure { signature, rate, pair, differences, prediction, .. } = failure;
        let shows_in_trials = (Phase::Build..=Phase::Read).contains(&signature.phase);
        Baseline::new(case, Arc::new(signature.clone()), *rate, shows_in_trials, prediction, pair, differences)
    }

    fn new(
        case: &Case,
        signature: Arc<Signature>,
        rate: Rate,
        shows_in_trials: bool,
        prediction: &Prediction,
        pair: &Pair,
        differences: &Differences,
    ) -> Baseline {
        Baseline {
            has_witness: pair.of(signature.side.other()).outputs().is_some(),
            signature,
            rate,
            status: prediction.status(),
            blame: differences.blame,
            shows_in_trials,
            allowance: prediction.allowance(case),
            has_output: has_output(prediction),
            pace: Pace::of(pair),
            is_guessable: differences.are_guessable(),
            lacks_zeros: differences.lack_only_zeros(),
            is_constant: is_constant(case),
            first_wrong: differences.sample.first().copied(),
            suspects: differences.args.clone(),
            is_distrusted: false,
            cure: None,
        }
    }

    pub(super) fn of_variant(
        &self,
        case: &Case,
        prediction: &Prediction,
        Sighting { pair, differences }: &Sighting,
    ) -> Baseline {
        let own =
            Baseline::new(case, self.signature.clone(), self.rate, self.shows_in_trials, prediction, pair, differences);
        Baseline { is_distrusted: self.is_distrusted, cure: self.cure.clone(), ..own }
    }

    /// The same failure, for a case that was made by other means than the search, and has this prediction.
    pub fn allowing(&self, case: &Case, prediction: &Prediction) -> Baseline {
        Baseline { allowance: prediction.allowance(case), ..self.clone() }
    }

    /// This failure, as a case has shown it.
    pub fn failure(&self, Sighting { pair, differences }: Sighting, rate: Rate, prediction: Prediction) -> Failure {
        let side = self.signature.side;
        let signature = Signature::of(side, pair.of(side)).unwrap_or_else(|| Signature::clone(&self.signature));
        Failure { signature, rate, pair, differences, prediction, needs_no_kernel: false }
    }

    /// Whether a variant that fails at this rate has turned into something else.
    pub fn has_drifted(&self, rate: Rate) -> bool {
        rate.is_flaky() && !self.rate.is_flaky() && self.signature.oracle.must_stay_steady
    }

    pub fn cured_on(&self, side: &DriverSide) -> Baseline {
        Baseline { cure: Some(side.clone().into()), ..self.clone() }
    }

    pub fn distrusted(&self) -> Baseline {
        Baseline { is_distrusted: true, ..self.clone() }
    }

    /// The cheapest run that can show the failure.
    pub(super) fn trial(&self) -> Purpose {
        if !self.shows_in_trials {
            Purpose::Proof
        } else if self.rate.is_flaky() {
            Purpose::TrialOfBuild
        } else {
            Purpose::Trial
        }
    }

    /// The cheapest run that is evidence of it.
    pub(super) fn proof(&self) -> Purpose {
        if self.shows_in_trials { Purpose::ProofOfOutputs } else { Purpose::Proof }
    }

    pub fn with_rate(&self, rate: Rate) -> Baseline {
        Baseline { rate, ..self.clone() }
    }

    /// For a case with these names replaced, if the failure's message holds any of them.
    pub fn renamed(&self, names: &HashMap<String, String>) -> Option<Baseline> {
        let message = self.signature.message.as_ref()?;
        let rename = |word: &regex::Captures| names.get(&word[0]).cloned().unwrap_or_else(|| word[0].into());
        let renamed = Some(regex::regex!(r"[\w$]+").replace_all(message, rename).into_owned());
        let signature = Signature { message: renamed, ..Signature::clone(&self.signature) };
        (signature != *self.signature).then(|| Baseline { signature: signature.into(), ..self.clone() })
    }

    /// A failure of the build needs no launch.
    pub(super) fn as_sent(&self, case: &Case) -> Case {
        if self.signature.phase == Phase::Build { case.without_call() } else { case.clone() }
    }

    /// Whether the other side's values matter, and the interpreter does not vouch for them.
    pub(super) fn needs_other_side(&self) -> bool {
        self.signature.is_mismatch() && !matches!(self.blame, Blame::One(_))
    }

    /// The side on which the failure shows.
    pub(super) fn failing_side(&self) -> Which {
        if self.signature.is_mismatch() { self.blame.side() } else { self.signature.side }
    }
}

pub(super) fn has_output(prediction: &Prediction) -> bool {
    prediction.outputs().is_some_and(|outputs| {
        !outputs.printed.is_empty() || outputs.memories.iter().flatten().any(OutputMemory::is_written)
    })
}

/// Whether the kernel is straight code whose values come from no argument and no id.
pub(super) fn is_constant(case: &Case) -> bool {
    let Some(kernel) = case.kernel() else { return false };
    let is_read = |name: Node| name.parent().base() != Some(name) || name.parent().access() != VariableUse::Write;
    let mut uses =
        kernel.parameters().into_iter().filter_map(Node::declared_symbol).flat_map(|parameter| parameter.uses());
    let varies = |node: Node| {
        let is_id = node.is_query() && node.role() != Role::Index;
        is_id || node.is_loop() || matches!(node.kind(), Kind::If | Kind::Switch | Kind::Goto)
    };
    !uses.any(is_read) && !case.program().nodes().any(varies)
}
