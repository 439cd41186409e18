//! Judges variants of a case that is known to fail: is this the same failure, and is the kernel no worse?

use std::sync::OnceLock;

use regex::Regex;

use super::baseline::{has_output, is_constant};
use super::compare::Comparison;
use super::fresh::new_start;
use super::side::as_outputs;
use super::{
    Baseline, Blame, Differences, Failure, Oracle, Pair, Patience, Prediction, Rate, Reason, Setup, Sighting,
    Signature, Status, Timeouts, Which, fits_prediction, support,
};
use crate::case::{Case, Observations, Watch};
use crate::engine::{Confirmed, Decision, Judge, Ruling, Symptom};
use crate::interpreter::FindingKind;
use crate::os;
use crate::problem::Problem;
use crate::worker::{Fate, Limits, Outcome, Phase, Start};

pub(crate) struct DriverJudge<'a> {
    pub setup: &'a Setup,
    /// `--match`.
    pub pattern: Option<&'a Regex>,
}

/// One case, ready to be run as often as it takes.
pub(super) struct Trial<'a> {
    pub baseline: &'a Baseline,
    pub case: &'a Case,
    pub prediction: &'a Prediction,
    pub start: Start,
    pub patience: Patience,
    /// The other side's run, where one serves for all.
    pub witness: OnceLock<Result<Outcome, Problem>>,
}

type Look = Result<Decision<Sighting, Reason>, Problem>;

impl DriverJudge<'_> {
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
        match () {
            () if allowance.has_new_blemish(prediction) => Some(Reason::NewBlemish),
            () if signature.oracle == Oracle::Mismatch
                && (!can_show || (baseline.has_output && !has_output(prediction))) =>
            {
                Some(Reason::NoOutput)
            }
            () if signature.phase > Phase::Build && !self.setup.may_launch_on_both(prediction) => {
                Some(Reason::UnsafeOnGpu)
            }
            () => None,
        }
    }

    fn rule(&self, baseline: &Baseline, case: &Case, start: Start, patience: Patience) -> Ruling<Self> {
        let prediction = self.predict(baseline, case)?;
        if let Some(reason) = self.objection(baseline, case, &prediction) {
            return Ok(Decision::Reject(reason));
        }
        let trial = Trial { baseline, case, prediction: &prediction, start, patience, witness: OnceLock::new() };
        let look = self.at_known_rate(&trial)?;
        Ok(look.map(|sighting| baseline.of_variant(case, &prediction, &sighting)))
    }

    fn at_known_rate(&self, trial: &Trial) -> Look {
        if !trial.baseline.rate.is_flaky() {
            return self.look(trial);
        }
        let (hits, mut last) = (if trial.patience == Patience::Variant { 2 } else { 3 }, None);
        let is_kept = trial.baseline.rate.is_kept_by(hits, || {
            self.look(trial).map(|look| look.accepted().map(|sighting| last = Some(sighting)).is_some())
        })?;
        Ok(last.filter(|_| is_kept).map_or(Decision::Inconclusive(Reason::TooRare), Decision::Accept))
    }

    /// One run, of as few sides as can settle it.
    pub(super) fn look(&self, trial: &Trial) -> Look {
        let Trial { baseline, prediction, start, patience, .. } = *trial;
        let (signature, own, timeouts) = (&*baseline.signature, baseline.failing_side(), self.setup.timeouts);
        let case = &baseline.as_sent(trial.case);
        let (mut limits, paced) =
            (timeouts.awaited(signature, baseline.pace, prediction, patience), timeouts.paced(baseline.pace, patience));
        let is_mismatch = signature.oracle == Oracle::Mismatch;
        let needs_other = signature.needs_witness() && baseline.has_witness;
        let is_other_new = trial.is_other_new();
        let other_start = if start.is_new() && !is_other_new { Start::Built } else { start };
        let run_other = || {
            let run = || self.setup.run(own.other(), case, other_start, paced);
            if baseline.doubts_other_side() { run() } else { trial.witness.get_or_init(run).clone() }
        };

        let mut other = None;
        if signature.oracle == Oracle::SlowCompile {
            let witness = other.insert(self.setup.run(own.other(), case, Start::Warm, paced)?);
            if witness.outputs().is_none() {
                return Ok(self.miss(own.other(), witness, prediction));
            }
            limits.build = Timeouts::awaited_compile(witness, patience);
        }
        // A new process is slow to start, and a verdict nearly always needs its second side.
        let is_expected = is_other_new && !baseline.rate.is_flaky();
        let (outcome, early) =
            os::side_by_side(|| self.setup.run(own, case, start, limits), || is_expected.then(run_other));
        let outcome = outcome?;
        let is_promising = match outcome.outputs() {
            Some(outputs) if is_mismatch => {
                baseline.blame == Blame::Unknown || !fits_prediction(case, outputs, prediction)
            }
            _ => {
                signature.recurs_in(&outcome, self.pattern)
                    && support::excuse(case, self.setup.side(own), signature, &outcome).is_none()
            }
        };
        if !is_promising {
            return Ok(self.miss(own, &outcome, prediction));
        }
        let other = match other.map(Ok).or(early) {
            Some(other) => other?,
            None if needs_other => self.stand_in(trial, &outcome).map_or_else(run_other, Ok)?,
            None => Outcome::skipped(),
        };
        if needs_other && other.outputs().is_none() {
            return Ok(self.miss(own.other(), &other, prediction));
        }
        Ok(self.weigh(trial, Pair::new(own, outcome, other), limits))
    }

    /// What the other side is taken to give, unasked: a confirmation asks both. The blame is likely to move only in a
    /// small variant, and between sides that share an optimiser, as when a constant is folded wrongly at both levels.
    fn stand_in(&self, Trial { baseline, case, prediction, patience, .. }: &Trial, own: &Outcome) -> Option<Outcome> {
        const SMALL: usize = 150;
        let obeys = self.setup.side(Which::Tested).device().known_driver().is_some_and(|known| known.obeys_opt_disable);
        let are_apart = matches!(baseline.blame, Blame::One(_)) && (obeys || !self.setup.is_one_device());
        let is_safe = *patience == Patience::Variant
            && baseline.signature.oracle == Oracle::Mismatch
            && !prediction.has_gap()
            && (are_apart || case.program().tokens().len() > SMALL);
        let model = prediction.outputs().filter(|_| is_safe)?;
        match baseline.blame {
            Blame::One(_) => Some(Outcome { fate: Fate::Finished(as_outputs(model)), ..own.clone() }),
            Blame::Both | Blame::BothAlike => Some(own.clone()),
            Blame::Unknown => None,
        }
    }

    /// The failing side has done its part. Has the other, and has the interpreter?
    fn weigh(
        &self,
        Trial { baseline, case, prediction, .. }: &Trial,
        pair: Pair,
        limits: Limits,
    ) -> Decision<Sighting, Reason> {
        let Some(outputs) = pair.outputs() else {
            return match self.setup.is_witnessed(&baseline.signature, &pair, prediction, limits) {
                true => Decision::Accept(Sighting { pair, differences: Differences::default() }),
                false => Decision::Reject(Reason::NoWitness),
            };
        };
        let Comparison { wrong, allowed, .. } = Comparison::of(case, outputs, prediction);
        let reason = match () {
            () if !wrong.is_empty() => Reason::OtherBlame,
            () if !allowed.is_empty() => Reason::AllowedDifference,
            () => Reason::NoFailure,
        };
        let is_same_bug = |differences: &Differences| {
            baseline.blame.admits(differences.blame)
                && (differences.blame != Blame::BothAlike || self.setup.trusts_interpreter_alone())
        };
        // One compiler folds a constant alike at both levels. Where that gives garbage, one level is often right by
        // chance, and stays so for as long as its process lives.
        let may_be_chance = |differences: &Differences| {
            self.setup.is_one_device()
                && matches!(differences.blame, Blame::One(_))
                && differences.are_guessable()
                && !(baseline.is_constant && baseline.is_guessable)
                && is_constant(case)
        };
        match wrong.into_iter().find(is_same_bug) {
            Some(differences) if may_be_chance(&differences) => Decision::Reject(Reason::MayBeChance),
            Some(differences) => Decision::Accept(Sighting { pair, differences }),
            None => Decision::Reject(reason),
        }
    }

    fn miss(&self, which: Which, outcome: &Outcome, prediction: &Prediction) -> Decision<Sighting, Reason> {
        match (&outcome.fate, Signature::of(which, outcome)) {
            (Fate::Finished(_), _) => Decision::Reject(Reason::NoFailure),
            (Fate::Rejected, _) => Decision::Reject(Reason::DoesNotBuild),
            (Fate::TimedOut, _) | (_, None) => Decision::Inconclusive(Reason::NoAnswer),
            (_, Some(signature)) => Decision::Reject(Reason::OtherFailure {
                signature: signature.into(),
                is_valid: prediction.status() == Status::Clean,
            }),
        }
    }

    /// The limits for trying a case elsewhere.
    pub fn limits(&self, baseline: &Baseline, failure: &Failure) -> Limits {
        // A switch may well make the kernel hang, which is worth a long wait only if a hang is what is looked for.
        let is_awaited = Oracle::Hang.covers(baseline.signature.oracle);
        let patience = if is_awaited { Patience::Confirmation } else { Patience::Variant };
        let limits = self.setup.timeouts.awaited(&baseline.signature, baseline.pace, &failure.prediction, patience);
        if baseline.signature.oracle == Oracle::SlowCompile {
            Limits { build: self.setup.timeouts.waited(failure), ..limits }
        } else {
            limits
        }
    }

    /// The interpreter's word on a case, with no more effort than a variant gets.
    pub fn predict(&self, baseline: &Baseline, case: &Case) -> Result<Prediction, Problem> {
        self.setup.predict_variant(case, &baseline.allowance, baseline.signature.oracle == Oracle::Mismatch)
    }
}

impl Judge for DriverJudge<'_> {
    type Baseline = Baseline;
    type Reason = Reason;

    fn judge(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        match self.rule(baseline, variant, baseline.quick_start(), Patience::Variant)? {
            Decision::Accept(own) if self.is_to_confirm_at_once(baseline, &own) => self.confirm(baseline, variant),
            decision => Ok(decision),
        }
    }

    fn confirm(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        self.rule(baseline, &variant.formatted(), new_start(baseline), Patience::Confirmation)
    }

    fn conclude(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        match baseline.rate.is_flaky() || Oracle::Hang.covers(baseline.signature.oracle) {
            true => self.confirm(baseline, variant),
            false => self.confirm_twice(baseline, variant),
        }
    }

    fn observe(&self, baseline: &Baseline, case: &Case, watch: Watch) -> Observations {
        let seen = if watch == Watch::Execution {
            let working = baseline.first_wrong.as_ref().and_then(|wrong| self.setup.working(case, wrong));
            Observations { working, ..self.setup.observe(case, &baseline.allowance) }
        } else {
            Observations::default()
        };
        Observations { suspects: baseline.suspects.clone(), bounds_are_checked: baseline.allowance.is_finished, ..seen }
    }

    fn recalibrate(&self, confirmed: &Confirmed<Baseline>, symptom: Symptom) -> Result<Option<Baseline>, Problem> {
        let Confirmed { case, baseline } = confirmed;
        let can_hide = symptom == Symptom::NothingHolds && baseline.shows_warm;
        if (symptom == Symptom::NothingHolds && !can_hide)
            || (can_hide && self.judge(baseline, case)?.accepted().is_some())
        {
            return Ok(None);
        }
        // A kernel that hangs in some runs only is merely slow.
        if !baseline.rate.is_flaky() && !Oracle::Hang.covers(baseline.signature.oracle) {
            let prediction = self.predict(baseline, case)?;
            let rate = self.reproduce(confirmed, &prediction, 2, 1, Patience::Confirmation)?.rate;
            if rate.is_flaky() {
                return self.measured(confirmed, &prediction, rate + Rate::ALWAYS).map(Some);
            }
        }
        Ok(can_hide.then(|| Baseline { shows_warm: false, ..baseline.clone() }))
    }
}
