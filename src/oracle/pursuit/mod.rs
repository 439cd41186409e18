//! Judges variants of a case that is known to fail: is this the same failure, and is the kernel no worse?

use std::sync::Mutex;
use std::time::Duration;

use regex::Regex;

use super::explain::{Explanation, prints};
use super::flakiness::MEASURING_RUNS;
use super::guard::{Depth, Inspection};
use super::{Differences, Failure, HANG, Oracle, Pair, Rate, Rig, Signature, Which};
use crate::case::{Case, Digest, Observations, Watch};
use crate::engine::{Judge, Judgement};
use crate::problem::Problem;
use crate::worker::{Fate, Limits, Outcome, Phase, Start};

/// With this many misses and no hit yet in a warm worker, it is time to ask whether one can show the failure at all.
const WARM_MISSES: u32 = 12;
const MOST_SIDE_FINDINGS: usize = 3;

pub(crate) struct Pursuit<'a> {
    rig: &'a Rig,
    pub signature: Signature,
    pattern: Option<Regex>,
    state: Mutex<State>,
}

/// What has been learnt so far.
#[derive(Clone)]
struct State {
    /// The last confirmed case. A variant may have no flaw that it does not have.
    anchor: Case,
    allowance: Inspection,
    rate: Rate,
    warmth: Warmth,
    /// The slowest build and launch that finished on the latest hit.
    pace: (Duration, Duration),
    /// The side that disagreed with the guard's own run on the latest hit, if the other agreed with it.
    outlier: Option<Which>,
    suspects: Vec<(Digest, Vec<usize>)>,
    side_findings: Vec<(Signature, Case)>,
    problem: Option<Problem>,
}

#[derive(Clone, Copy, PartialEq)]
enum Warmth {
    Unproven { misses: u32 },
    Shows,
    Hides,
}

/// One run's answer.
enum Sight {
    Hit(Box<(Pair, Differences)>),
    Miss,
    /// It ran out of time or memory.
    Blind,
}

impl<'a> Pursuit<'a> {
    pub fn new(rig: &'a Rig, case: &Case, failure: &Failure, pattern: Option<Regex>) -> Result<Pursuit<'a>, Problem> {
        let signature = failure.signature.clone();
        let is_warm_phase = (Phase::Build..=Phase::Read).contains(&signature.phase);
        let state = State {
            anchor: case.clone(),
            allowance: failure.inspection.clone(),
            rate: failure.rate,
            warmth: if is_warm_phase { Warmth::Unproven { misses: 0 } } else { Warmth::Hides },
            pace: Default::default(),
            outlier: None,
            suspects: Vec::new(),
            side_findings: Vec::new(),
            problem: None,
        };
        let pursuit = Pursuit { rig, signature, pattern, state: Mutex::new(state) };
        pursuit.learn(case, &failure.pair, &failure.differences, &failure.inspection);
        if failure.rate.is_flaky() {
            pursuit.measure_flakiness(case, failure.rate)?;
        }
        Ok(pursuit)
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The rate that variants are held to.
    pub fn rate(&self) -> Rate {
        self.state().rate
    }

    /// The guard's view of the last confirmed case.
    pub fn allowance(&self) -> Inspection {
        self.state().allowance.clone()
    }

    /// Other crashes that variants with no fault of their own have run into.
    pub fn side_findings(&self) -> Vec<(Signature, Case)> {
        self.state().side_findings.clone()
    }

    /// Why judging has become impossible, if it has.
    pub fn problem(&self) -> Option<Problem> {
        self.state().problem.clone()
    }

    fn full_limits(&self) -> Limits {
        let awaits_build = self.signature.oracle == Oracle::Hang && self.signature.phase == Phase::Build;
        let limits = self.rig.limits();
        Limits { build: if awaits_build { self.rig.timeout.unwrap_or(HANG) } else { limits.build }, ..limits }
    }

    /// Counts hits in fresh processes, with the limits that a verdict deserves. It also gives the last hit.
    pub fn reproduce(
        &self,
        case: &Case,
        runs: u32,
        jobs: usize,
    ) -> Result<(Rate, Option<(Pair, Differences)>), Problem> {
        let limits = self.full_limits();
        let (mut rate, mut last) = (Rate::default(), None);
        let sights =
            crate::os::in_parallel(&vec![(); runs as usize], jobs, |()| self.look(case, Start::Fresh, limits, None));
        for sight in sights {
            let sight = sight?;
            rate.count(matches!(sight, Sight::Hit(_)));
            if let Sight::Hit(hit) = sight {
                last = Some(*hit);
            }
        }
        Ok((rate, last))
    }

    /// From now on, variants are run until they show the failure about as often as `case` does.
    pub fn measure_flakiness(&self, case: &Case, seen: Rate) -> Result<Rate, Problem> {
        let (limits, mut rate) = (self.limits(2), seen);
        while rate.1 < MEASURING_RUNS {
            rate.count(matches!(self.look(case, Start::Fresh, limits, None)?, Sight::Hit(_)));
        }
        if rate.0 > 0 {
            self.state().rate = rate;
        }
        Ok(rate)
    }

    /// A variant gets a few times what the latest hit took. Under `hang` every hit waits the limit out, so that one is tight.
    pub fn limits(&self, patience: u32) -> Limits {
        let (build, launch) = self.state().pace;
        let limit = |time: Duration, phase: Phase| {
            let is_awaited = self.signature.oracle == Oracle::Hang && self.signature.phase == phase;
            let paced = match phase {
                _ if is_awaited => time * 2 + Duration::from_millis(300),
                // A worker that has just started loads its compiler first.
                Phase::Build => time * 4 + Duration::from_secs(8),
                // A crash cuts short the time that a variant without it needs.
                _ if self.signature.oracle == Oracle::Crash => (time + build) * 4 + Duration::from_secs(1),
                _ => time * 4 + Duration::from_secs(2),
            } * patience;
            self.rig.timeout.map_or(paced, |timeout| if is_awaited { timeout.min(paced) } else { timeout })
        };
        Limits { build: limit(build, Phase::Build), launch: limit(launch, Phase::Launch), ..self.rig.limits() }
    }

    fn learn(&self, case: &Case, pair: &Pair, differences: &Differences, inspection: &Inspection) {
        let mut state = self.state();
        let slowest = |time: fn(&Outcome) -> Duration| time(&pair.tested).max(time(&pair.reference));
        let (build, launch) = (slowest(|outcome| outcome.build_time), slowest(|outcome| outcome.launch_time));
        state.pace = (build, launch);
        state.outlier = inspection.agrees_with(differences).map(Which::other);
        state.suspects.push((case.digest(), differences.args()));
        let excess = state.suspects.len().saturating_sub(256);
        state.suspects.drain(..excess);
    }

    /// One run, of as few sides as can settle it.
    fn look(
        &self,
        case: &Case,
        start: Start,
        limits: Limits,
        inspection: Option<&Inspection>,
    ) -> Result<Sight, Problem> {
        let built_only = (self.signature.phase == Phase::Build).then(|| case.without_call());
        let run = |which: Which| self.rig.side(which).run(built_only.as_ref().unwrap_or(case), start, limits);
        let outlier = self.state().outlier;
        let first_side = outlier.unwrap_or(self.signature.side);
        let first = run(first_side)?;
        self.note_other_crash(case, first_side, &first, inspection);
        let is_promising = match (self.signature.oracle, first.outputs()) {
            (Oracle::Mismatch, Some(outputs)) => {
                let predicted = inspection.and_then(Inspection::outputs).filter(|_| outlier.is_some());
                predicted.is_none_or(|predicted| {
                    !Differences::between(&case.launch, [outputs, predicted], prints(case)).is_empty()
                })
            }
            _ => self.signature.recurs_in(&first, self.pattern.as_ref()),
        };
        let missed = |outcome: &Outcome| {
            if matches!(outcome.fate, Fate::TimedOut | Fate::Exhausted | Fate::Killed) {
                Sight::Blind
            } else {
                Sight::Miss
            }
        };
        if !is_promising {
            return Ok(missed(&first));
        }
        let patient = Limits { build: limits.build * 3, launch: limits.launch * 3, ..limits };
        // In a mismatch either side's value may hang on what its process did before, so both must be fresh.
        let is_mere_witness = start == Start::Fresh && self.signature.oracle != Oracle::Mismatch;
        let second = match self.signature.needs_witness() {
            true => self.rig.side(first_side.other()).run(
                built_only.as_ref().unwrap_or(case),
                if is_mere_witness { Start::Built } else { start },
                if self.signature.oracle == Oracle::Hang { patient } else { limits },
            )?,
            false => Outcome::skipped(),
        };
        if self.signature.needs_witness() && second.outputs().is_none() {
            return Ok(missed(&second));
        }
        let pair = if first_side == Which::Tested {
            Pair { tested: first, reference: second }
        } else {
            Pair { tested: second, reference: first }
        };
        let differences = match (pair.tested.outputs(), pair.reference.outputs()) {
            (Some(tested), Some(reference)) => match self.rig.explain(case, [tested, reference], limits)? {
                Some(Explanation::Real(differences)) => differences,
                _ => return Ok(Sight::Miss),
            },
            _ => Differences::default(),
        };
        // Once one side is known to be right, a variant on which both are wrong is another bug, and a worse report.
        let third_opinion = inspection.filter(|inspection| outlier.is_some() && inspection.outputs().is_some());
        if third_opinion.is_some_and(|third| third.agrees_with(&differences) != Some(first_side.other())) {
            return Ok(Sight::Miss);
        }
        Ok(Sight::Hit(Box::new((pair, differences))))
    }

    fn note_other_crash(&self, case: &Case, which: Which, outcome: &Outcome, inspection: Option<&Inspection>) {
        let is_other = |new: &Signature| {
            new.oracle == Oracle::Crash
                && new.is_in_compiler()
                && !self.signature.recurs_in(outcome, self.pattern.as_ref())
        };
        if let Some(new) = Signature::of(which, outcome)
            .filter(|new| is_other(new) && inspection.is_some_and(|inspection| inspection.faults.is_empty()))
        {
            let findings = &mut self.state().side_findings;
            match findings.iter().position(|(known, _)| known.recurs_in(outcome, None)) {
                Some(index) if case.size() < findings[index].1.size() => findings[index].1 = case.clone(),
                None if findings.len() < MOST_SIDE_FINDINGS => findings.push((new, case.clone())),
                _ => {}
            }
        }
    }

    /// The guard's view of a variant, if it lets the variant pass.
    fn screen(&self, case: &Case) -> Result<Option<Inspection>, Problem> {
        let (allowance, anchor) = {
            let state = self.state();
            (state.allowance.clone(), state.anchor.clone())
        };
        let inspection = self.rig.guard.inspect(case, Depth::Like(&allowance))?;
        let changes_memory = |case: &Case, inspection: &Inspection| {
            let outputs = inspection.outputs()?;
            Some(
                prints(case)
                    || case
                        .launch
                        .memories()
                        .any(|(arg, memory)| outputs.memories[arg].as_ref() != Some(&memory.data.bytes)),
            )
        };
        let shows_nothing = (case.launch.memories().next().is_none() && !prints(case))
            || (changes_memory(case, &inspection) == Some(false) && changes_memory(&anchor, &allowance) == Some(true));
        let is_hopeless = self.signature.oracle == Oracle::Mismatch && shows_nothing;
        let is_safe = || {
            Ok::<_, Problem>(
                !self.rig.may_freeze()
                    || self.signature.phase == Phase::Build
                    || self.rig.is_sure_to_end(case, &inspection)?,
            )
        };
        Ok((!is_hopeless && inspection.is_no_worse_than(&allowance, &self.signature) && is_safe()?)
            .then_some(inspection))
    }

    fn try_judge(&self, case: &Case) -> Result<Judgement, Problem> {
        let Some(inspection) = self.screen(case)? else { return Ok(Judgement::Reject) };
        let (rate, warmth) = (self.rate(), self.state().warmth);
        let start = match warmth {
            Warmth::Hides => Start::Fresh,
            _ if rate.is_flaky() => Start::Warm,
            _ => Start::Built,
        };
        let (is_hit, is_blind) = self.shows(case, &inspection, start, self.limits(1), 2)?;
        self.update_warmth(is_hit, start)?;
        Ok(match self.state().warmth {
            _ if is_hit => Judgement::Keep,
            Warmth::Unproven { .. } => Judgement::Inconclusive,
            _ if is_blind || rate.is_flaky() => Judgement::Inconclusive,
            _ => Judgement::Reject,
        })
    }

    /// Whether it shows at the known rate, and whether any run was blind.
    fn shows(
        &self,
        case: &Case,
        inspection: &Inspection,
        start: Start,
        limits: Limits,
        hits: u32,
    ) -> Result<(bool, bool), Problem> {
        let (mut last_hit, mut is_blind) = (None, false);
        let is_hit = self.rate().is_kept_by(hits, || {
            let sight = self.look(case, start, limits, Some(inspection))?;
            is_blind |= matches!(sight, Sight::Blind);
            let Sight::Hit(hit) = sight else { return Ok(false) };
            last_hit = Some(hit);
            Ok(true)
        })?;
        if let Some(hit) = last_hit.filter(|_| is_hit) {
            self.learn(case, &hit.0, &hit.1, inspection);
        }
        Ok((is_hit, is_blind))
    }

    fn update_warmth(&self, is_hit: bool, start: Start) -> Result<(), Problem> {
        let mut state = self.state();
        let Warmth::Unproven { misses } = state.warmth else { return Ok(()) };
        state.warmth = if is_hit { Warmth::Shows } else { Warmth::Unproven { misses: misses + 1 } };
        if !is_hit && misses + 1 == WARM_MISSES {
            let (anchor, allowance) = (state.anchor.clone(), state.allowance.clone());
            drop(state);
            let (shows, _) = self.shows(&anchor, &allowance, start, self.limits(2), 3)?;
            self.state().warmth = if shows { Warmth::Shows } else { Warmth::Hides };
        }
        Ok(())
    }

    fn try_confirm(&self, case: &Case) -> Result<bool, Problem> {
        let case = &case.formatted();
        // Only the full wait tells a hang from a compiler that is merely slow on this variant.
        let is_hang = self.signature.oracle == Oracle::Hang;
        let limits = if is_hang { self.full_limits() } else { self.limits(3) };
        let Some(inspection) = self.screen(case)? else { return Ok(false) };
        let mut holds = self.shows(case, &inspection, Start::Fresh, limits, 3)?.0;
        if !holds && !is_hang && !self.rate().is_flaky() {
            // Either this variant misled, or the failure has been flaky all along: only the last confirmed case can tell.
            let anchor = self.state().anchor.clone();
            if self.reproduce(&anchor, 2, 1)?.0.is_flaky() {
                self.measure_flakiness(&anchor, Rate(1, 2))?;
                holds = self.shows(case, &inspection, Start::Fresh, limits, 3)?.0;
            }
        }
        if holds {
            let mut state = self.state();
            (state.anchor, state.allowance) = (case.clone(), inspection);
        }
        Ok(holds)
    }

    fn or_give_up<T>(&self, result: Result<T, Problem>, fallback: T) -> T {
        result.unwrap_or_else(|problem| {
            self.state().problem.get_or_insert(problem);
            fallback
        })
    }
}

impl Judge for Pursuit<'_> {
    fn judge(&self, case: &Case) -> Judgement {
        self.or_give_up(self.try_judge(case), Judgement::Inconclusive)
    }

    fn confirm(&self, case: &Case) -> bool {
        self.or_give_up(self.try_confirm(case), false)
    }

    fn observe(&self, case: &Case, watch: Watch) -> Observations {
        let (digest, state) = (case.digest(), self.state().clone());
        let suspects = state
            .suspects
            .iter()
            .rfind(|(known, _)| *known == digest)
            .map(|(_, args)| args.clone())
            .unwrap_or_default();
        let mut seen =
            Observations { suspects, bounds_are_checked: state.allowance.checks_memory, ..Observations::default() };
        if watch == Watch::Execution {
            self.or_give_up(self.rig.guard.trace(case, &state.allowance, &mut seen), ());
        }
        seen
    }
}
