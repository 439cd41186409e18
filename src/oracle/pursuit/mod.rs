//! Judges variants of a case that is known to fail: is this the same failure, and is the kernel no worse?

mod limits;
mod look;

use std::sync::Mutex;
use std::time::Duration;

use regex::Regex;

pub(crate) use look::Hit;

use super::explain::prints;
use super::flakiness::MEASURING_RUNS;
use super::guard::{Depth, Inspection};
use super::{Failure, Oracle, Rate, Rig, Signature, Which};
use crate::case::{Case, Digest, Observations, Watch};
use crate::engine::{Judge, Judgement};
use crate::problem::Problem;
use crate::worker::{Limits, Outcome, Phase, Start};
use look::Sight;

/// With this many misses and no hit yet in a warm worker, it is time to ask whether one can show the failure at all.
const WARM_MISSES: u32 = 12;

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
    /// The fresh run that confirmed it.
    anchor_hit: Hit,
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

impl<'a> Pursuit<'a> {
    pub fn new(rig: &'a Rig, case: &Case, failure: &Failure, pattern: Option<Regex>) -> Result<Pursuit<'a>, Problem> {
        let signature = failure.signature.clone();
        let is_warm_phase = (Phase::Build..=Phase::Read).contains(&signature.phase);
        let hit = Hit { pair: failure.pair.clone(), differences: failure.differences.clone() };
        let state = State {
            anchor: case.clone(),
            allowance: failure.inspection.clone(),
            anchor_hit: hit.clone(),
            rate: failure.rate,
            warmth: if is_warm_phase { Warmth::Unproven { misses: 0 } } else { Warmth::Hides },
            pace: Default::default(),
            outlier: None,
            suspects: Vec::new(),
            side_findings: Vec::new(),
            problem: None,
        };
        let pursuit = Pursuit { rig, signature, pattern, state: Mutex::new(state) };
        pursuit.learn(case, &hit, &failure.inspection);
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

    /// The fresh run that confirmed `case`, if that is the last confirmed one.
    pub fn confirming_hit(&self, case: &Case) -> Option<Hit> {
        let state = self.state();
        (state.anchor.digest() == case.digest()).then(|| state.anchor_hit.clone())
    }

    /// Other crashes that variants with no fault of their own have run into.
    pub fn side_findings(&self) -> Vec<(Signature, Case)> {
        self.state().side_findings.clone()
    }

    /// Why judging has become impossible, if it has.
    pub fn problem(&self) -> Option<Problem> {
        self.state().problem.clone()
    }

    /// Counts hits in fresh processes. It also gives the last hit.
    pub fn reproduce(&self, case: &Case, runs: u32, jobs: usize) -> Result<(Rate, Option<Hit>), Problem> {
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

    fn learn(&self, case: &Case, Hit { pair, differences }: &Hit, inspection: &Inspection) {
        let mut state = self.state();
        let slowest = |time: fn(&Outcome) -> Duration| time(&pair.tested).max(time(&pair.reference));
        let (build, launch) = (slowest(|outcome| outcome.build_time), slowest(|outcome| outcome.launch_time));
        state.pace = (build, launch);
        state.outlier = inspection.agrees_with(differences).map(Which::other);
        state.suspects.push((case.digest(), differences.args()));
        let excess = state.suspects.len().saturating_sub(256);
        state.suspects.drain(..excess);
    }

    /// The guard's view of a variant, if it lets the variant pass.
    fn screen(&self, case: &Case) -> Result<Option<Inspection>, Problem> {
        let (allowance, anchor) = {
            let state = self.state();
            (state.allowance.clone(), state.anchor.clone())
        };
        let inspection = self.rig.guard.inspect(case, Depth::Like(&allowance))?;
        let shows_nothing = (case.launch.memories().next().is_none() && !prints(case))
            || (inspection.has_output(case) == Some(false) && allowance.has_output(&anchor) == Some(true));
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
        let sight = self.shows(case, &inspection, start, self.limits(1), 2)?;
        let (is_hit, is_blind) = (matches!(sight, Sight::Hit(_)), matches!(sight, Sight::Blind));
        self.update_warmth(is_hit, start)?;
        Ok(match self.state().warmth {
            _ if is_hit => Judgement::Keep,
            Warmth::Unproven { .. } => Judgement::Inconclusive,
            _ if is_blind || rate.is_flaky() => Judgement::Inconclusive,
            _ => Judgement::Reject,
        })
    }

    /// A hit if it shows at the known rate. Otherwise blind, if any run was.
    fn shows(
        &self,
        case: &Case,
        inspection: &Inspection,
        start: Start,
        limits: Limits,
        hits: u32,
    ) -> Result<Sight, Problem> {
        let (mut last_hit, mut is_blind) = (None, false);
        let is_hit = self.rate().is_kept_by(hits, || {
            let sight = self.look(case, start, limits, Some(inspection))?;
            is_blind |= matches!(sight, Sight::Blind);
            let Sight::Hit(hit) = sight else { return Ok(false) };
            last_hit = Some(hit);
            Ok(true)
        })?;
        let Some(hit) = last_hit.filter(|_| is_hit) else {
            return Ok(if is_blind { Sight::Blind } else { Sight::Miss });
        };
        self.learn(case, &hit, inspection);
        Ok(Sight::Hit(hit))
    }

    fn update_warmth(&self, is_hit: bool, start: Start) -> Result<(), Problem> {
        let mut state = self.state();
        let Warmth::Unproven { misses } = state.warmth else { return Ok(()) };
        state.warmth = if is_hit { Warmth::Shows } else { Warmth::Unproven { misses: misses + 1 } };
        if !is_hit && misses + 1 == WARM_MISSES {
            let (anchor, allowance) = (state.anchor.clone(), state.allowance.clone());
            drop(state);
            let shows = matches!(self.shows(&anchor, &allowance, start, self.limits(2), 3)?, Sight::Hit(_));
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
        let mut sight = self.shows(case, &inspection, Start::Fresh, limits, 3)?;
        if !matches!(sight, Sight::Hit(_)) && !is_hang && !self.rate().is_flaky() {
            // Either this variant misled, or the failure has been flaky all along: only the last confirmed case can tell.
            let anchor = self.state().anchor.clone();
            if self.reproduce(&anchor, 2, 1)?.0.is_flaky() {
                self.measure_flakiness(&anchor, Rate(1, 2))?;
                sight = self.shows(case, &inspection, Start::Fresh, limits, 3)?;
            }
        }
        let Sight::Hit(hit) = sight else { return Ok(false) };
        let mut state = self.state();
        (state.anchor, state.allowance, state.anchor_hit) = (case.clone(), inspection, *hit);
        Ok(true)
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
