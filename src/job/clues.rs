//! Where else the result fails, and what makes the failure go away.

use std::time::{Duration, Instant};

use super::Settings;
use super::remedies::{EDITS, Rewrite};
use crate::case::{Case, Edit, Patch};
use crate::oracle::{Failure, Oracle, Rig, Side, SideSpec, Signature, Which};
use crate::problem::Problem;
use crate::report::{Cure, Elsewhere, Evidence, Sighting};
use crate::worker::{Fate, Limits, Outcome, Start};

const UNOPTIMISED: &str = "-cl-opt-disable";
const LEAST_FOR_ORIGINAL: Duration = Duration::from_secs(4);

pub(super) struct Detective<'a> {
    pub rig: &'a Rig,
    pub evidence: &'a Evidence,
    pub original: Option<(&'a Case, &'a Failure)>,
    pub limits: Limits,
    pub settings: &'a Settings,
    /// How long the job has taken so far. The original is slow to build, and gets only a share of that.
    pub spent: Duration,
}

/// One thing to try: a side, and an edit of the source.
struct Variation {
    what: String,
    side: Side,
    edit: Rewrite,
}

impl Detective<'_> {
    pub fn investigate(&self) -> Result<(Vec<Elsewhere>, Vec<Cure>), Problem> {
        let (result, jobs) = ((&self.evidence.case, &self.evidence.failure), self.settings.jobs);
        let (sides, variations) = (self.sides(), self.variations());
        let levels = sides.iter().flat_map(|side| {
            [false, true].map(|unoptimised| Variation::of(String::new(), at_level(side, unoptimised)))
        });
        let all: Vec<Variation> = levels.chain(variations).collect();
        let sightings: Vec<Sighting> =
            crate::os::in_parallel(&all, jobs, |variation| self.try_on(result, variation, self.limits))
                .into_iter()
                .collect::<Result<_, _>>()?;

        let (levels, others) = sightings.split_at(2 * sides.len());
        // A mismatch has no signature: failing in the same places is the only sign that it is still the same bug.
        let is_mismatch = self.evidence.failure.signature.oracle == Oracle::Mismatch;
        let is_asked = |index: usize| match index.checked_sub(levels.len()) {
            Some(other) => others[other] == Sighting::Fine,
            None => is_mismatch && index.is_multiple_of(2),
        };
        let deadline = Instant::now() + (self.spent / 5).max(LEAST_FOR_ORIGINAL);
        let ask = |&index: &usize| if is_asked(index) { self.try_on_original(&all[index], deadline) } else { Ok(None) };
        let originals: Vec<Option<Sighting>> =
            crate::os::in_parallel(&Vec::from_iter(0..all.len()), jobs, ask).into_iter().collect::<Result<_, _>>()?;

        let place = |(index, side): (usize, &Side)| Elsewhere {
            device: side.device.to_string(),
            optimised: levels[2 * index].clone(),
            unoptimised: levels[2 * index + 1].clone(),
            original: originals[2 * index].clone(),
        };
        let cure = |index: usize| Cure {
            what: all[index].what.clone(),
            helps: sightings[index] == Sighting::Fine,
            cures_original: originals[index].as_ref().map(|sighting| *sighting == Sighting::Fine),
        };
        let tried = (levels.len()..all.len()).filter(|&index| !matches!(sightings[index], Sighting::NotRun(_)));
        Ok((sides.iter().enumerate().map(place).collect(), tried.map(cure).collect()))
    }

    /// `None` if the original is not at hand, or would take too long.
    fn try_on_original(&self, variation: &Variation, deadline: Instant) -> Result<Option<Sighting>, Problem> {
        let Some(original @ (_, failure)) = self.original else { return Ok(None) };
        let time = |which| failure.pair.of(which).build_time + failure.pair.of(which).launch_time;
        let cost = time(Which::Tested).max(time(Which::Reference));
        if self.recorded(failure, variation).is_none() && Instant::now() + cost > deadline {
            return Ok(None);
        }
        let limit = cost + deadline.saturating_duration_since(Instant::now()) / 2;
        let limits = Limits { build: limit, launch: limit, ..self.limits };
        let is_answer = |sighting: &Sighting| !matches!(sighting, Sighting::NotRun(_));
        Ok(Some(self.try_on(original, variation, limits)?).filter(is_answer))
    }

    /// Both sides' devices, every installed one, and those of `--also-driver`.
    fn sides(&self) -> Vec<Side> {
        let failing = self.rig.side(self.evidence.failing_side());
        let mut sides = vec![failing.clone(), self.rig.side(self.evidence.failing_side().other()).clone()];
        let libraries = self.settings.also_drivers.iter().map(|library| Some(library.display().to_string()));
        for driver in [None].into_iter().chain(libraries) {
            let is_named = driver.is_some();
            let spec =
                SideSpec { driver, device: Some("0".into()), options: Default::default(), ..failing.spec.clone() };
            let first = Side::connect(spec, Some(failing), self.limits.other).ok();
            let all =
                first.iter().flat_map(|first| (0..first.devices.len()).map(|index| first.varied(Some(index), |_| ())));
            sides.extend(all.filter(|side| is_named || !side.device.is_oclgrind()));
        }
        let mut distinct: Vec<Side> = Vec::new();
        for side in sides {
            if distinct.iter().all(|known| known.device.to_string() != side.device.to_string()) {
                distinct.push(side);
            }
        }
        distinct
    }

    fn variations(&self) -> Vec<Variation> {
        let failing = self.rig.side(self.evidence.failing_side());
        let is_unoptimised = failing.spec.options.has(UNOPTIMISED);
        let level = Variation::of(
            if is_unoptimised { "building with optimisation" } else { "`-cl-opt-disable`" }.into(),
            at_level(failing, !is_unoptimised),
        );
        let switches =
            crate::drivers::switches(&failing.device.platform, failing.device.may_freeze()).into_iter().map(|switch| {
                let side =
                    failing.varied(None, |spec| match switch.split_once('=').filter(|_| !switch.starts_with('-')) {
                        Some((key, value)) => spec.env.push((key.into(), value.into())),
                        None => spec.options = spec.options.with(&crate::launch::BuildOptions::parse(switch)),
                    });
                Variation::of(format!("`{switch}`"), side)
            });
        let edits = EDITS.into_iter().filter(|(_, edit)| !edit(&self.evidence.case).is_empty());
        [level]
            .into_iter()
            .chain(switches)
            .chain(edits.map(|(what, edit)| Variation { what: what.into(), side: failing.clone(), edit }))
            .collect()
    }

    /// The outcome of this very variation, if the failure's own runs hold it.
    fn recorded<'f>(&self, failure: &'f Failure, variation: &Variation) -> Option<&'f Outcome> {
        let is_same = |side: &Side| {
            (&side.device, side.spec.options.words().collect::<Vec<_>>(), &side.spec.env)
                == (
                    &variation.side.device,
                    variation.side.spec.options.words().collect::<Vec<_>>(),
                    &variation.side.spec.env,
                )
        };
        let which = Which::BOTH
            .into_iter()
            .find(|&which| is_same(self.rig.side(which)) && (variation.edit)(&self.evidence.case).is_empty())?;
        Some(failure.pair.of(which)).filter(|outcome| outcome.fate != Fate::Killed)
    }

    fn try_on(
        &self,
        (case, failure): (&Case, &Failure),
        variation: &Variation,
        limits: Limits,
    ) -> Result<Sighting, Problem> {
        if let Some(outcome) = self.recorded(failure, variation) {
            return Ok(self.sighting(failure, outcome));
        }
        let is_safe = failure.inspection.run.is_some()
            && failure.inspection.faults.is_empty()
            && failure.signature.oracle != Oracle::Hang;
        if variation.side.device.may_freeze() && !is_safe && !self.rig.may_hang_gpu {
            return Ok(Sighting::NotRun("not run: it might freeze a GPU".into()));
        }
        let edit = (variation.edit)(case);
        let edited = if edit.is_empty() { case.clone() } else { Patch::of([&edit]).apply(case) };
        let start = if failure.signature.phase > crate::worker::Phase::Read { Start::Fresh } else { Start::Warm };
        let outcome = variation.side.recounted().run(&edited, start, limits)?;
        Ok(if outcome.fate == Fate::Rejected && !edit.is_empty() {
            Sighting::NotRun(String::new())
        } else {
            self.sighting(failure, &outcome)
        })
    }

    fn sighting(&self, failure: &Failure, outcome: &Outcome) -> Sighting {
        let Some(outputs) = outcome.outputs() else {
            return match Signature::of(failure.signature.side, outcome) {
                Some(_) if failure.signature.recurs_in(outcome, self.settings.question.pattern.as_ref()) => {
                    Sighting::Same
                }
                // These limits are too short to call it a hang.
                Some(other) if other.oracle == Oracle::Hang => Sighting::NotRun("not finished in time".into()),
                Some(other) => Sighting::Other(
                    format!("{} in the {} phase {}", other.oracle, other.phase, other.cause).trim_end().into(),
                ),
                None => Sighting::NotRun("not run to its end".into()),
            };
        };
        let wrong = self.evidence.failing_side() as usize;
        let has_values_of = |side: usize| {
            let are_close = failure.differences.sample.iter().all(|difference| {
                let value = outputs
                    .memories
                    .get(difference.arg)
                    .and_then(Option::as_ref)
                    .map(|bytes| difference.component.read(bytes));
                value.is_some_and(|value| difference.is_close(value, side))
            });
            let printed = failure
                .pair
                .of(Which::BOTH[side])
                .outputs()
                .map(|recorded| recorded.printed.lines().collect::<std::collections::BTreeSet<_>>());
            are_close && (failure.differences.printed.is_none() || printed == Some(outputs.printed.lines().collect()))
        };
        match () {
            () if has_values_of(1 - wrong) => Sighting::Fine,
            () if has_values_of(wrong) => Sighting::Same,
            () => Sighting::Other("other values than either side".into()),
        }
    }
}

impl Variation {
    fn of(what: String, side: Side) -> Variation {
        Variation { what, side, edit: |_| Edit::new() }
    }
}

fn at_level(side: &Side, unoptimised: bool) -> Side {
    side.varied(None, |spec| {
        let level = crate::launch::BuildOptions::from_words(unoptimised.then_some(UNOPTIMISED));
        spec.options = spec.options.without(|word| word == UNOPTIMISED).with(&level);
    })
}
