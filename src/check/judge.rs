//! Judges variants of a case that is known to fail: is this the same failure, and is the kernel no worse?
//!
//! Builds are nearly all of a reduction's time. So the interpreter goes first, then the side that is expected to fail,
//! and the other side only if its answer can still matter.

use std::sync::OnceLock;

use regex::Regex;

use super::baseline::{has_output, is_constant};
use super::{Baseline, Runs, Sighting};
use crate::case::{Case, Digest, ObservationLevel, Observations};
use crate::engine::{BaselineWarning, Confirmed, Decision, Judge, Ruling};
use crate::interpreter::FindingKind;
use crate::oracle::{
    Blame, Classification, Differences, Failure, MEASURING_RUNS, Pair, Patience, Prediction, Rate, Reason, Round,
    Status, Wait, Which, classify,
};
use crate::os;
use crate::problem::Problem;
use crate::sides::{Purpose, Side, Sides, as_outputs};
use crate::worker::{Fate, Outcome, Phase};

/// Up to this many tokens, a constant is often folded wrongly at both levels, so that the blame moves.
const SMALL_VARIANT: usize = 150;

#[derive(Clone, Copy)]
pub(crate) struct DriverJudge<'a> {
    pub sides: &'a Sides,
    /// `--match`.
    pub pattern: Option<&'a Regex>,
}

/// The runs that confirmed a search's result. They count in its final check.
#[derive(Clone)]
pub(crate) struct LastRuns {
    /// Of the case that they were made on.
    pub digest: Digest,
    pub prediction: Prediction,
    pub runs: Runs,
}

/// One case, ready to be run as often as it takes.
struct Hearing<'a> {
    baseline: &'a Baseline,
    case: &'a Case,
    prediction: &'a Prediction,
    purpose: Purpose,
    patience: Patience,
    /// The other side's run, where one serves for all.
    witness: OnceLock<Result<Outcome, Problem>>,
}

impl Hearing<'_> {
    /// Whether the other side's run must be evidence too. Values may depend on what a process did before.
    fn needs_two_proofs(&self) -> bool {
        self.patience == Patience::Verdict && self.baseline.needs_other_side()
    }
}

type SideDecision = Decision<Sighting, Reason>;

impl DriverJudge<'_> {
    /// The interpreter's word on a case, with no more effort than a variant gets.
    pub fn predict(&self, baseline: &Baseline, case: &Case) -> Result<Prediction, Problem> {
        self.sides.guard().predict_variant(case, &baseline.allowance, &baseline.signature)
    }

    /// Why the interpreter's word rules a variant out before any driver sees it.
    pub fn objection(&self, baseline: &Baseline, case: &Case, prediction: &Prediction) -> Option<Reason> {
        let Baseline { signature, allowance, .. } = baseline;
        // A run that stops hides what follows, so there a new flaw cannot be told from an old one. That matters little
        // to a compiler's crash, which comes first.
        let is_hidden = |kind| signature.is_in_compiler && !allowance.is_finished && kind != FindingKind::Invalid;
        if let Some(flaw) = allowance.new_flaw(prediction, case).filter(|flaw| !is_hidden(flaw.kind)) {
            return Some(Reason::NewFlaw { kind: flaw.kind, message: flaw.message.clone() });
        }
        let can_show = case.launch.memories().next().is_some() || case.source().contains("printf");
        let has_lost_output = !can_show || (baseline.has_output && !has_output(prediction));
        if allowance.has_new_warning(prediction) {
            Some(Reason::NewWarning)
        } else if signature.is_mismatch() && has_lost_output {
            Some(Reason::NoOutput)
        } else if signature.phase > Phase::Build && !self.sides.may_launch_on_both(prediction) {
            Some(Reason::UnsafeOnGpu)
        } else {
            None
        }
    }

    fn rule(&self, baseline: &Baseline, case: &Case, purpose: Purpose, patience: Patience) -> Ruling<Self> {
        let prediction = self.predict(baseline, case)?;
        if let Some(reason) = self.objection(baseline, case, &prediction) {
            return Ok(Decision::Reject(reason));
        }
        let hearing = Hearing { baseline, case, prediction: &prediction, purpose, patience, witness: OnceLock::new() };
        let decision = self.at_known_rate(&hearing)?;
        if matches!(decision, Decision::Accept(_)) && !self.keeps_cure(baseline, case, &prediction)? {
            return Ok(Decision::Reject(Reason::OtherCure));
        }
        Ok(decision.map(|sighting| baseline.of_variant(case, &prediction, &sighting)))
    }

    /// Whether what cures the original cures this case too.
    pub fn keeps_cure(&self, baseline: &Baseline, case: &Case, prediction: &Prediction) -> Result<bool, Problem> {
        let Some(side) = &baseline.cure else { return Ok(true) };
        let limits = self.sides.timeouts.paced(baseline.pace, Patience::Confirmation);
        let pair = Pair::alone(baseline.failing_side(), side.run(case, Purpose::Trial, limits)?);
        Ok(self.sides.is_right(case, prediction, &pair, limits))
    }

    fn at_known_rate(&self, hearing: &Hearing) -> Result<SideDecision, Problem> {
        if !hearing.baseline.rate.is_flaky() {
            return self.hear(hearing);
        }
        let hits = if hearing.patience == Patience::Variant { 2 } else { 3 };
        let mut last = None;
        // Garbage may steer a loop. A variant that then hangs now and again would be waited out in each of its runs.
        let mut has_hung = false;
        let is_kept = hearing.baseline.rate.is_kept_by(hits, || {
            if has_hung {
                return Ok::<_, Problem>(false);
            }
            let heard = self.hear(hearing)?;
            has_hung =
                hearing.baseline.signature.is_mismatch() && matches!(heard, Decision::Inconclusive(Reason::NoAnswer));
            Ok(heard.accepted().map(|sighting| last = Some(sighting)).is_some())
        })?;
        let reason = if has_hung { Reason::NoAnswer } else { Reason::TooRare };
        Ok(last.filter(|_| is_kept).map_or(Decision::Inconclusive(reason), Decision::Accept))
    }

    /// One round, of as few sides as can settle it.
    fn hear(&self, hearing: &Hearing) -> Result<SideDecision, Problem> {
        let Hearing { baseline, prediction, purpose, patience, .. } = *hearing;
        let Baseline { signature, pace, .. } = baseline;
        let own = baseline.failing_side();
        let case = &baseline.as_sent(hearing.case);
        let timeouts = self.sides.timeouts;
        let paced = timeouts.paced(*pace, patience);
        let alone = |which, outcome: &Outcome| {
            classify(self.sides.round(case, prediction, &Pair::alone(which, outcome.clone()), paced))
        };
        let other_purpose = if purpose.is_proof() && !hearing.needs_two_proofs() { Purpose::Trial } else { purpose };
        let run_other = || {
            let run = || self.sides.run(own.other(), case, other_purpose, paced);
            if baseline.needs_other_side() { run() } else { hearing.witness.get_or_init(run).clone() }
        };

        let first =
            signature.oracle.is_relative.then(|| self.sides.run(own.other(), case, Purpose::TrialOfBuild, paced));
        let first = first.transpose()?;
        if let Some(other) = first.as_ref().filter(|other| other.outputs().is_none()) {
            return Ok(miss(alone(own.other(), other), prediction));
        }
        let is_in_compiler = signature.is_in_compiler;
        let wait = Wait { timeouts, patience, pace: *pace, prediction, is_in_compiler, other: first.as_ref() };
        let limits = (signature.oracle.limits)(&wait);
        // A proof is slow to start, and a verdict nearly always needs its second side.
        let is_expected = hearing.needs_two_proofs() && !baseline.rate.is_flaky();
        let (outcome, early) =
            os::side_by_side(|| self.sides.run(own, case, purpose, limits), || is_expected.then(run_other));
        let outcome = outcome?;

        let class = alone(own, &outcome);
        let is_promising = match &class {
            Classification::Stopped(stops) => stops[0].excuse.is_none() && signature.recurs_in(&outcome, self.pattern),
            Classification::NoAnswer => false,
            Classification::Wrong(_) => signature.is_mismatch(),
            Classification::Fine | Classification::Allowed { .. } => {
                signature.is_mismatch() && baseline.blame == Blame::Unknown
            }
        };
        if !is_promising {
            return Ok(miss(class, prediction));
        }
        let needs_other = signature.needs_witness() && baseline.has_witness;
        let other = match first.map(Ok).or(early) {
            Some(other) => other?,
            None if needs_other => self.stand_in(hearing, &outcome).map_or_else(run_other, Ok)?,
            None => Outcome::skipped(),
        };
        if needs_other && other.outputs().is_none() {
            return Ok(miss(alone(own.other(), &other), prediction));
        }
        let pair = Pair::new(own, outcome, other);
        Ok(self.weigh(baseline, self.sides.round(hearing.case, prediction, &pair, limits)))
    }

    /// What the other side is taken to give, unasked: a confirmation asks both. The blame is likely to move only in a
    /// small variant, and between sides that share an optimiser.
    fn stand_in(
        &self,
        Hearing { baseline, case, prediction, patience, .. }: &Hearing,
        own: &Outcome,
    ) -> Option<Outcome> {
        let obeys = self.sides.side(Which::Tested).device().known_driver().is_some_and(|known| known.obeys_opt_disable);
        let are_apart = matches!(baseline.blame, Blame::One(_)) && (obeys || !self.sides.is_one_device());
        let is_safe = *patience == Patience::Variant
            && baseline.signature.is_mismatch()
            && !prediction.has_gap()
            && (are_apart || case.program().tokens().len() > SMALL_VARIANT);
        let model = prediction.outputs().filter(|_| is_safe)?;
        match baseline.blame {
            Blame::One(_) => Some(Outcome { fate: Fate::Finished(as_outputs(model)), ..own.clone() }),
            Blame::Both | Blame::BothAlike => Some(own.clone()),
            Blame::Unknown => None,
        }
    }

    /// The failing side has done its part. Has the other, and has the interpreter?
    fn weigh(&self, baseline: &Baseline, round: Round) -> SideDecision {
        let sighting = |differences| Decision::Accept(Sighting { pair: round.pair.clone(), differences });
        let wrong = match classify(round) {
            Classification::Stopped(stops) if stops[0].is_witnessed => return sighting(Differences::default()),
            Classification::Stopped(_) | Classification::NoAnswer => return Decision::Reject(Reason::NoWitness),
            Classification::Allowed { .. } => return Decision::Reject(Reason::AllowedDifference),
            Classification::Fine => return Decision::Reject(Reason::NoFailure),
            Classification::Wrong(wrong) => wrong,
        };
        let is_same_bug = |differences: &Differences| {
            baseline.blame.admits(differences.blame) && !round.outvotes_interpreter(differences)
        };
        // One compiler folds a constant alike at both levels. Where that gives garbage, one level is often right by
        // chance, and stays so for as long as its process lives.
        let may_be_chance = |differences: &Differences| {
            self.sides.is_one_device()
                && matches!(differences.blame, Blame::One(_))
                && differences.are_guessable()
                && !(baseline.is_constant && baseline.is_guessable)
                && is_constant(round.case)
        };
        match wrong.into_iter().find(is_same_bug) {
            Some(differences) if may_be_chance(&differences) => Decision::Reject(Reason::MayBeChance),
            Some(differences) => sighting(differences),
            None => Decision::Reject(Reason::OtherBlame),
        }
    }

    /// Makes so many proofs of a case, `jobs` at a time.
    pub fn reproduce(
        &self,
        Confirmed { case, baseline }: &Confirmed<Baseline>,
        prediction: &Prediction,
        runs: u32,
        jobs: usize,
        patience: Patience,
    ) -> Result<Runs, Problem> {
        let hearing =
            Hearing { baseline, case, prediction, purpose: baseline.proof(), patience, witness: OnceLock::new() };
        let jobs_a_round = 1 + usize::from(hearing.needs_two_proofs());
        let mut all = Runs::default();
        for heard in os::in_parallel(&vec![(); runs as usize], jobs.div_ceil(jobs_a_round), |()| self.hear(&hearing)) {
            let sighting = heard?.accepted();
            all.rate.count(sighting.is_some());
            all.sighting = sighting.or(all.sighting);
        }
        Ok(all)
    }

    /// The baseline with the rate at which its case fails, of which `seen` is known already.
    pub fn measured(
        &self,
        confirmed: &Confirmed<Baseline>,
        prediction: &Prediction,
        seen: Rate,
    ) -> Result<Baseline, Problem> {
        let more =
            self.reproduce(confirmed, prediction, MEASURING_RUNS.saturating_sub(seen.runs), 1, Patience::Confirmation)?;
        Ok(confirmed.baseline.with_rate(seen + more.rate))
    }

    /// Where one compiler gives garbage at both levels, one of them is often right, and stays so from trial to trial.
    /// So values that garbage could pass for must be right in a proof too.
    pub fn was_right_by_chance(&self, case: &Case, failure: &Failure) -> Result<bool, Problem> {
        let Failure { differences, pair, prediction, .. } = failure;
        let Blame::One(own) = differences.blame else { return Ok(false) };
        if !differences.are_guessable() || !self.sides.is_one_device() {
            return Ok(false);
        }
        let limits = self.sides.timeouts.patient();
        let pair = Pair::new(own, pair.of(own).clone(), self.sides.run(own.other(), case, Purpose::Proof, limits)?);
        let class = classify(self.sides.round(case, prediction, &pair, limits));
        Ok(!matches!(class, Classification::Wrong(wrong) if wrong.iter().any(|again| again.blame == differences.blame)))
    }

    /// Two proofs take no longer than one where no other job is running.
    fn prove_twice(
        &self,
        baseline: &Baseline,
        variant: &Case,
    ) -> Result<Decision<(Baseline, LastRuns), Reason>, Problem> {
        let result = Confirmed { case: variant.formatted(), baseline: baseline.clone() };
        let case = &result.case;
        let prediction = self.sides.guard().predict(case)?.for_failure(&baseline.signature);
        if let Some(reason) = self.objection(baseline, case, &prediction) {
            return Ok(Decision::Reject(reason));
        }
        let runs = self.reproduce(&result, &prediction, 2, 2, Patience::Verdict)?;
        let Some(sighting) = &runs.sighting else { return Ok(Decision::Reject(Reason::NoFailure)) };
        if baseline.is_distrusted {
            let failure = baseline.failure(sighting.clone(), runs.rate, prediction.clone());
            if baseline.has_drifted(runs.rate) || self.was_right_by_chance(case, &failure)? {
                return Ok(Decision::Reject(Reason::FinalCheck));
            }
        }
        let own = baseline.of_variant(case, &prediction, sighting);
        Ok(Decision::Accept((own, LastRuns { digest: case.digest(), prediction, runs })))
    }

    /// Memory that was never set holds garbage in a trial, but mostly zeros in a proof. Going back from such a false
    /// success takes several proofs.
    fn is_to_confirm_at_once(&self, parent: &Baseline, own: &Baseline) -> bool {
        let known = self.sides.side(own.failing_side()).device().known_driver();
        own.lacks_zeros && !parent.lacks_zeros && own.shows_in_trials && !known.is_some_and(|known| known.starts_slowly)
    }
}

/// Why a side that did this does not show the failure.
fn miss(class: Classification, prediction: &Prediction) -> SideDecision {
    let mut stops = match class {
        Classification::Stopped(stops) => stops,
        Classification::NoAnswer => return Decision::Inconclusive(Reason::NoAnswer),
        Classification::Fine | Classification::Allowed { .. } | Classification::Wrong(_) => {
            return Decision::Reject(Reason::NoFailure);
        }
    };
    let signature = stops.swap_remove(0).signature;
    if signature.oracle.is_waited_out {
        Decision::Inconclusive(Reason::NoAnswer)
    } else if signature.is_rejection() {
        Decision::Reject(Reason::DoesNotBuild)
    } else {
        Decision::Reject(Reason::OtherFailure {
            signature: signature.into(),
            is_valid: prediction.status() == Status::Clean,
        })
    }
}

impl Judge for DriverJudge<'_> {
    type Subject = Case;
    type Baseline = Baseline;
    type Reason = Reason;
    type LastRuns = LastRuns;

    fn judge(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        match self.rule(baseline, variant, baseline.trial(), Patience::Variant)? {
            Decision::Accept(own) if self.is_to_confirm_at_once(baseline, &own) => self.confirm(baseline, variant),
            decision => Ok(decision),
        }
    }

    fn confirm(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        if baseline.is_distrusted && !baseline.rate.is_flaky() {
            return Ok(self.prove_twice(baseline, variant)?.map(|(own, _)| own));
        }
        self.rule(baseline, &variant.formatted(), baseline.proof(), Patience::Confirmation)
    }

    fn conclude(
        &self,
        baseline: &Baseline,
        variant: &Case,
    ) -> Result<Decision<(Baseline, Option<LastRuns>), Reason>, Problem> {
        match baseline.rate.is_flaky() || baseline.signature.oracle.is_waited_out {
            true => Ok(self.confirm(baseline, variant)?.map(|own| (own, None))),
            false => Ok(self.prove_twice(baseline, variant)?.map(|(own, runs)| (own, Some(runs)))),
        }
    }

    fn is_cheap(reason: &Reason) -> bool {
        reason.is_objection()
    }

    fn observe(&self, baseline: &Baseline, case: &Case, watch: ObservationLevel) -> Observations {
        let seen = if watch == ObservationLevel::Execution {
            let value_trace =
                baseline.first_wrong.as_ref().and_then(|wrong| self.sides.guard().value_trace(case, wrong));
            Observations { value_trace, ..self.sides.guard().observe(case, &baseline.allowance) }
        } else {
            Observations::default()
        };
        Observations { suspects: baseline.suspects.clone(), bounds_are_checked: baseline.allowance.is_finished, ..seen }
    }

    fn recalibrate(
        &self,
        confirmed: &Confirmed<Baseline>,
        symptom: BaselineWarning,
    ) -> Result<Option<Baseline>, Problem> {
        let Confirmed { case, baseline } = confirmed;
        let can_hide = symptom == BaselineWarning::NothingHolds && baseline.shows_in_trials;
        if (symptom == BaselineWarning::NothingHolds && !can_hide)
            || (can_hide && self.judge(baseline, case)?.accepted().is_some())
        {
            return Ok(None);
        }
        // A kernel that hangs in some runs only is merely slow.
        if !baseline.rate.is_flaky() && !baseline.signature.oracle.is_waited_out {
            let prediction = self.predict(baseline, case)?;
            let rate = self.reproduce(confirmed, &prediction, 2, 1, Patience::Confirmation)?.rate;
            if rate.is_flaky() {
                return self.measured(confirmed, &prediction, rate + Rate::ALWAYS).map(Some);
            }
        }
        Ok(can_hide.then(|| Baseline { shows_in_trials: false, ..baseline.clone() }))
    }
}
