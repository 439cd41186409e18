//! The full test of a result: every check of the guard, several fresh runs, and `repro.c`.

use std::time::Instant;

use super::Settings;
use super::clues::Detective;
use super::repro_run::try_repro;
use crate::case::{Case, Observations, Watch};
use crate::engine::{Judge, Judgement};
use crate::oracle::guard::{Depth, Inspection};
use crate::oracle::{Failure, HANG, Hit, Oracle, Pursuit, Rate, Rig, Signature, Which, side_by_side};
use crate::passes;
use crate::problem::Problem;
use crate::report::{Evidence, Extent, ReproRun, SideFacts};

/// With the run of `repro.c`, a failure that shows in one run of four passes for steady in one case of 256.
const STEADY_RUNS: u32 = 3;
const RUNS_A_ROUND: u32 = 8;

pub(super) struct Scrutiny<'a> {
    pub rig: &'a Rig,
    pub pursuit: &'a Pursuit<'a>,
    pub settings: &'a Settings,
    /// The failure with which this run began.
    pub first: &'a Failure,
    /// Not at hand after a resume.
    pub original: Option<(&'a Case, &'a Failure)>,
    /// The size of the original.
    pub extent: Extent,
    pub started: Instant,
    pub jobs: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Clues {
    Wanted,
    Unwanted,
}

/// A mismatch that only clreduce's own workers show most likely rests on garbage.
fn stands_alone(evidence: &Evidence) -> bool {
    evidence.failure.signature.oracle != Oracle::Mismatch || evidence.repro != ReproRun::DidNotShow
}

impl Scrutiny<'_> {
    /// The last of `confirmed` that passes, and its index.
    pub fn last_to_pass(&self, confirmed: &[Case]) -> Result<Option<(usize, Evidence)>, Problem> {
        // If `repro.c` shows the failure for none of them, the cause lies elsewhere.
        let mut fallback = None;
        for (index, case) in confirmed.iter().enumerate().rev() {
            match self.evidence(case, Clues::Wanted)? {
                Some(evidence) if stands_alone(&evidence) => return Ok(Some((index, evidence))),
                evidence => fallback = fallback.or(evidence.map(|evidence| (index, evidence))),
            }
        }
        Ok(fallback)
    }

    pub fn sides(&self) -> [SideFacts; 2] {
        Which::BOTH.map(|which| SideFacts::of(self.rig.side(which), self.settings.anonymize))
    }

    /// `None` if the case does not hold up.
    fn evidence(&self, case: &Case, clues: Clues) -> Result<Option<Evidence>, Problem> {
        let case = if self.settings.anonymize { passes::anonymous(case).formatted() } else { case.formatted() };
        let inspection = self.rig.guard.inspect(&case, Depth::Full)?;
        let known_faults = &self.first.inspection.faults;
        let has_new_fault = inspection.faults.iter().any(|new| known_faults.iter().all(|known| known.kind != new.kind));
        if has_new_fault && !self.pursuit.signature.is_in_compiler() {
            return Ok(None);
        }
        if !self.pursuit.rate().is_flaky() && !self.first.needs_no_kernel {
            if let Some(evidence) = self.as_steady(&case, &inspection, clues)? {
                return Ok(Some(evidence));
            }
            // A steady mismatch that has become unsteady has drifted: most likely both sides now give garbage.
            // And a kernel that hangs in some runs only is merely slow.
            let can_drift = matches!(self.pursuit.signature.oracle, Oracle::Mismatch | Oracle::Hang);
            if can_drift && case.size().tokens < self.extent.tokens {
                return Ok(None);
            }
        }
        self.as_flaky(&case, &inspection)
    }

    /// `None` unless every run shows the failure.
    fn as_steady(&self, case: &Case, inspection: &Inspection, clues: Clues) -> Result<Option<Evidence>, Problem> {
        let first = match self.pursuit.confirming_hit(case) {
            None => self.pursuit.reproduce(case, 1, 1)?.1,
            known => known,
        };
        let Some(first) = first else { return Ok(None) };
        let mut evidence = self.assemble(case, inspection, Rate(STEADY_RUNS, STEADY_RUNS), first);
        let Scrutiny { rig, settings, original, .. } = *self;
        let (limits, spent) = (self.pursuit.limits(2), self.started.elapsed());
        let detective = Detective { rig, evidence: &evidence, original, limits, settings, spent };
        let (found, (repro, rest)) = side_by_side(
            || if clues == Clues::Wanted { detective.investigate() } else { Ok(Default::default()) },
            || (try_repro(&evidence, rig), self.pursuit.reproduce(case, STEADY_RUNS - 1, self.jobs)),
        );
        ((evidence.elsewhere, evidence.cures), evidence.repro) = (found?, repro?);
        Ok((!rest?.0.is_flaky()).then_some(evidence))
    }

    /// The rate is measured. There are no clues, since one run says little about a failure that comes and goes.
    fn as_flaky(&self, case: &Case, inspection: &Inspection) -> Result<Option<Evidence>, Problem> {
        let (mut rate, mut hit) = (Rate::default(), None);
        while !self.is_measured(rate) {
            let (more, later) = self.pursuit.reproduce(case, RUNS_A_ROUND, self.jobs)?;
            (rate, hit) = (Rate(rate.0 + more.0, rate.1 + more.1), hit.or(later));
        }
        let Some(hit) = hit else { return Ok(None) };
        if rate.is_flaky() && !self.pursuit.rate().is_flaky() {
            self.pursuit.measure_flakiness(case, rate)?;
        }
        let mut evidence = self.assemble(case, inspection, rate, hit);
        evidence.repro = try_repro(&evidence, self.rig)?;
        Ok(Some(evidence))
    }

    fn is_measured(&self, rate: Rate) -> bool {
        let rounds = match rate {
            Rate(0, _) => 5,
            _ if rate.is_flaky() || self.pursuit.rate().is_flaky() => 3,
            _ => 1,
        };
        rate.1 >= rounds * RUNS_A_ROUND
    }

    fn assemble(&self, case: &Case, inspection: &Inspection, rate: Rate, Hit { pair, differences }: Hit) -> Evidence {
        let pursued = &self.pursuit.signature;
        let signature = Signature::of(pursued.side, pair.of(pursued.side)).unwrap_or(pursued.clone());
        let (inspection, needs_no_kernel) = (inspection.clone(), self.first.needs_no_kernel);
        let failure = Failure { signature, rate, pair, differences, inspection, needs_no_kernel };
        let mut evidence = Evidence::new(case.clone(), failure, self.sides(), self.extent);
        evidence.is_anonymous = self.settings.anonymize;
        evidence.hang_seconds = self.rig.timeout.unwrap_or(HANG).as_secs_f64().ceil() as u64;
        evidence
    }
}

/// For a search that has gone astray once: it confirms nothing that does not pass the full test.
impl Judge for Scrutiny<'_> {
    fn judge(&self, case: &Case) -> Judgement {
        self.pursuit.judge(case)
    }

    fn confirm(&self, case: &Case) -> bool {
        self.pursuit.confirm(case)
            && self.evidence(case, Clues::Unwanted).is_ok_and(|evidence| evidence.is_some_and(|e| stands_alone(&e)))
    }

    fn observe(&self, case: &Case, watch: Watch) -> Observations {
        self.pursuit.observe(case, watch)
    }
}
