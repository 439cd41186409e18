//! The result with one thing changed: another device, a switch, an edit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::edits::{EDITS, Rewrite};
use super::{Behaviour, CauseSearch, Cure, Elsewhere, Failing, UNOPTIMISED, surviving, with_settings};
use crate::case::{Edit, Patch};
use crate::launch::BuildOptions;
use crate::oracle::{DriverSide, Oracle, Side, SideSpec, Which};
use crate::os;
use crate::problem::Problem;
use crate::worker::{Fate, Limits, Outcome, Phase, Start};

/// The original is slow to build, so it is tried only while the search has taken less than this, or a tenth of the run.
const LEAST_TIME: Duration = Duration::from_secs(2);

/// One thing to try: a side, and an edit of the source.
struct Variation {
    what: String,
    side: DriverSide,
    edit: Rewrite,
}

impl CauseSearch<'_> {
    /// Where else it fails, and what cures it.
    pub(super) fn vary(&self, failing: &DriverSide) -> Result<(Vec<Elsewhere>, Vec<Cure>), Problem> {
        let sides = self.sides(failing);
        let levels = sides.iter().flat_map(|side| {
            [false, true].map(|unoptimised| Variation::of(String::new(), at_level(side, unoptimised)))
        });
        let all: Vec<Variation> = levels.chain(self.variations(failing)).collect();
        // A device's two levels share one worker, which must start first.
        let (levels, deadline) = (2 * sides.len(), self.deadline((self.spent / 10).max(LEAST_TIME)));
        let groups: Vec<&[Variation]> = all[..levels].chunks(2).chain(all[levels..].chunks(1)).collect();
        // Each switch costs a new process. Once one of them helps, the others are tried only while there is time.
        let has_cure = AtomicBool::new(false);
        let try_one = |variation: &Variation| {
            let is_switch = variation.side.spec.env != failing.spec.env && variation.side.device == failing.device;
            if is_switch && has_cure.load(Ordering::Relaxed) && Instant::now() > deadline {
                return Ok(Behaviour::NotRun(String::new()));
            }
            let behaviour = self.try_on(self.result, variation, self.limits)?;
            has_cure.fetch_or(is_switch && behaviour == Behaviour::Fine, Ordering::Relaxed);
            Ok(behaviour)
        };
        let try_all = |group: &&[Variation]| Vec::from_iter(group.iter().map(try_one));
        // One job is the bisection's.
        let jobs = self.jobs.saturating_sub(1).max(1);
        let seen: Vec<Behaviour> =
            os::in_parallel(&groups, jobs, try_all).into_iter().flatten().collect::<Result<_, Problem>>()?;

        // A mismatch has no signature: failing in the same places is the only sign that it is still the same bug.
        let is_mismatch = self.result.failure.signature.oracle == Oracle::Mismatch;
        let cures = (levels..all.len()).filter(|&index| seen[index] == Behaviour::Fine);
        let asked: Vec<usize> = cures.chain((0..levels).step_by(2).filter(|_| is_mismatch)).collect();
        // The likeliest workaround is always tried, unless there is a time limit.
        let first = asked.iter().find(|&&index| index >= levels).filter(|_| self.end.is_none());
        let ask = |index: &usize| self.try_on_original(&all[*index], deadline, Some(index) == first);
        let mut originals = vec![None; all.len()];
        for (&index, behaviour) in asked.iter().zip(os::in_parallel(&asked, self.jobs, ask)) {
            originals[index] = behaviour?;
        }

        let place = |(index, side): (usize, &DriverSide)| Elsewhere {
            device: side.device.clone(),
            optimised: seen[2 * index].clone(),
            unoptimised: seen[2 * index + 1].clone(),
            original: originals[2 * index].clone(),
        };
        let cure = |index: usize| Cure {
            what: all[index].what.clone(),
            helps: seen[index] == Behaviour::Fine,
            cures_original: originals[index].as_ref().map(|behaviour| *behaviour == Behaviour::Fine),
        };
        let tried = (levels..all.len()).filter(|&index| !matches!(seen[index], Behaviour::NotRun(_)));
        Ok((sides.iter().enumerate().map(place).collect(), tried.map(cure).collect()))
    }

    /// `None` if the original is not at hand, or would take too long.
    fn try_on_original(
        &self,
        variation: &Variation,
        deadline: Instant,
        is_wanted: bool,
    ) -> Result<Option<Behaviour>, Problem> {
        let Some(original @ Failing { failure, .. }) = self.original else { return Ok(None) };
        let time = |which| failure.pair.of(which).build_time + failure.pair.of(which).launch_time;
        let cost = time(Which::Tested).max(time(Which::Reference));
        if self.recorded(original, variation).is_none()
            && Instant::now() + cost > deadline
            && !(is_wanted && cost < self.spent / 4)
        {
            return Ok(None);
        }
        let limit = (cost + LEAST_TIME) * 2;
        let behaviour = self.try_on(original, variation, Limits { build: limit, launch: limit, ..self.limits })?;
        Ok(Some(behaviour).filter(|behaviour| !matches!(behaviour, Behaviour::NotRun(_))))
    }

    /// Both sides' devices, every installed one, and those of `--also-driver`.
    fn sides(&self, failing: &DriverSide) -> Vec<DriverSide> {
        let other = self.setup.side(self.result.failure.side().other()).driver();
        let mut sides: Vec<DriverSide> = [failing].into_iter().chain(other).cloned().collect();
        let libraries = self.also_drivers.iter().map(|library| Some(library.display().to_string()));
        for driver in [None].into_iter().chain(libraries) {
            let is_named = driver.is_some();
            let spec =
                SideSpec { driver, device: Some("0".into()), options: BuildOptions::default(), ..failing.spec.clone() };
            let first = DriverSide::connect(spec, Some(failing), self.limits.other).ok();
            let all =
                first.iter().flat_map(|first| (0..first.devices.len()).map(|index| first.varied(Some(index), |_| ())));
            sides.extend(all.filter(|side| is_named || !side.device.is_oclgrind()));
        }
        let mut names = std::collections::HashSet::new();
        sides.retain(|side| names.insert(side.device.to_string()));
        sides
    }

    fn variations(&self, failing: &DriverSide) -> Vec<Variation> {
        let is_unoptimised = failing.spec.options.has(UNOPTIMISED);
        let level = if is_unoptimised { "building with optimisation".into() } else { format!("`{UNOPTIMISED}`") };
        let switches = failing
            .device
            .known_driver()
            .map(|known| known.switches(&failing.device.driver_version))
            .unwrap_or_default()
            .into_iter();
        let switches = switches.map(|switch| Variation::of(format!("`{switch}`"), with_settings(failing, &[switch])));
        let edits = EDITS.into_iter().filter(|(_, edit)| !edit(self.result.case).is_empty());
        let edits = edits.map(|(what, edit)| Variation { what: what.into(), side: failing.clone(), edit });
        [Variation::of(level, at_level(failing, !is_unoptimised))].into_iter().chain(switches).chain(edits).collect()
    }

    /// The outcome of this very variation, if the failure's own runs hold it.
    fn recorded<'f>(&self, Failing { case, failure }: Failing<'f>, variation: &Variation) -> Option<&'f Outcome> {
        let DriverSide { spec, device, .. } = &variation.side;
        let is_same = |side: &dyn Side| {
            side.device() == device
                && side.spec().env == spec.env
                && side.spec().options.words().eq(spec.options.words())
        };
        let which = Which::BOTH
            .into_iter()
            .find(|&which| is_same(self.setup.side(which)) && (variation.edit)(case).is_empty())?;
        Some(failure.pair.of(which)).filter(|outcome| outcome.fate != Fate::Killed)
    }

    fn try_on(
        &self,
        failing @ Failing { case, failure }: Failing,
        variation: &Variation,
        limits: Limits,
    ) -> Result<Behaviour, Problem> {
        if let Some(outcome) = self.recorded(failing, variation) {
            return Ok(self.behaviour(failing, outcome));
        }
        if !self.may_run_on(&variation.side, failure) {
            return Ok(Behaviour::NotRun("not run: it might freeze a GPU".into()));
        }
        let edit = (variation.edit)(case);
        let edited = if edit.is_empty() { case.clone() } else { Patch::of([&edit]).apply(case) };
        // A switch has a worker to itself, which need not stay and hold its memory.
        let is_switch = variation.side.spec.env != self.setup.side(failure.side()).spec().env;
        let start = if failure.signature.phase > Phase::Read || is_switch { Start::Fresh } else { Start::Warm };
        let outcome = surviving(variation.side.run(&edited, start, limits))?;
        Ok(if outcome.fate == Fate::Rejected && !edit.is_empty() {
            Behaviour::NotRun(String::new())
        } else {
            self.behaviour(failing, &outcome)
        })
    }
}

impl Variation {
    fn of(what: String, side: DriverSide) -> Variation {
        Variation { what, side, edit: |_| Edit::new() }
    }
}

fn at_level(side: &DriverSide, unoptimised: bool) -> DriverSide {
    let level = BuildOptions::parse(if unoptimised { UNOPTIMISED } else { "" });
    side.varied(None, |spec| spec.options = spec.options.without(|word| word == UNOPTIMISED).with(&level))
}
