//! From a result towards its cause: where else it fails, and what makes the failure go away.

mod edits;
mod oclgrind;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use regex::Regex;

use crate::case::{Case, Edit, Patch};
use crate::launch::BuildOptions;
use crate::oracle::{Blame, DriverSide, Failure, Oracle, Setup, Side, SideSpec, Signature, Which, fits_prediction};
use crate::problem::Problem;
use crate::worker::{Device, Fate, Limits, Outcome, Outputs, Phase, Start};
use crate::{drivers, os};
use edits::{EDITS, Rewrite};

pub(crate) const UNOPTIMISED: &str = "-cl-opt-disable";
const LEAST_FOR_ORIGINAL: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Findings {
    pub elsewhere: Vec<Elsewhere>,
    pub cures: Vec<Cure>,
    /// What Oclgrind says, if it is installed. It decides nothing.
    pub second_opinion: Option<String>,
}

/// What a failing case does with one thing changed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Behaviour {
    Fine,
    Same,
    Other(String),
    NotRun(String),
}

pub(crate) struct Elsewhere {
    pub device: Device,
    pub optimised: Behaviour,
    pub unoptimised: Behaviour,
    /// The unreduced kernel, optimised, if it was tried.
    pub original: Option<Behaviour>,
}

pub(crate) struct Cure {
    /// Markdown, and never the user's text.
    pub what: String,
    pub helps: bool,
    /// `None` if it was not tried.
    pub cures_original: Option<bool>,
}

#[derive(Clone, Copy)]
pub(crate) struct Failing<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
}

pub(crate) struct WorkaroundSearch<'a> {
    pub setup: &'a Setup,
    pub result: Failing<'a>,
    pub original: Option<Failing<'a>>,
    pub limits: Limits,
    pub pattern: Option<&'a Regex>,
    pub also_drivers: &'a [PathBuf],
    pub jobs: usize,
    /// How long the job has taken so far. The original is slow to build, and gets only a share of that.
    pub spent: Duration,
}

/// One thing to try: a side, and an edit of the source.
struct Variation {
    what: String,
    side: DriverSide,
    edit: Rewrite,
}

impl WorkaroundSearch<'_> {
    pub fn run(&self) -> Result<Findings, Problem> {
        let Some(failing) = self.setup.side(self.result.failure.side()).driver() else {
            return Ok(Findings::default());
        };
        let sides = self.sides(failing);
        let levels = sides.iter().flat_map(|side| {
            [false, true].map(|unoptimised| Variation::of(String::new(), at_level(side, unoptimised)))
        });
        let all: Vec<Variation> = levels.chain(self.variations(failing)).collect();
        let (second_opinion, seen) = os::side_by_side(
            || oclgrind::opinion(self.result),
            || os::in_parallel(&all, self.jobs, |variation| self.try_on(self.result, variation, self.limits)),
        );
        let seen: Vec<Behaviour> = seen.into_iter().collect::<Result<_, _>>()?;

        let levels = 2 * sides.len();
        // A mismatch has no signature: failing in the same places is the only sign that it is still the same bug.
        let is_mismatch = self.result.failure.signature.oracle == Oracle::Mismatch;
        let is_asked = |index: usize| {
            if index < levels { is_mismatch && index.is_multiple_of(2) } else { seen[index] == Behaviour::Fine }
        };
        let deadline = Instant::now() + (self.spent / 5).max(LEAST_FOR_ORIGINAL);
        let ask = |&index: &usize| if is_asked(index) { self.try_on_original(&all[index], deadline) } else { Ok(None) };
        let originals: Vec<Option<Behaviour>> =
            os::in_parallel(&Vec::from_iter(0..all.len()), self.jobs, ask).into_iter().collect::<Result<_, _>>()?;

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
        Ok(Findings {
            elsewhere: sides.iter().enumerate().map(place).collect(),
            cures: tried.map(cure).collect(),
            second_opinion,
        })
    }

    /// `None` if the original is not at hand, or would take too long.
    fn try_on_original(&self, variation: &Variation, deadline: Instant) -> Result<Option<Behaviour>, Problem> {
        let Some(original @ Failing { failure, .. }) = self.original else { return Ok(None) };
        let time = |which| failure.pair.of(which).build_time + failure.pair.of(which).launch_time;
        let cost = time(Which::Tested).max(time(Which::Reference));
        if self.recorded(original, variation).is_none() && Instant::now() + cost > deadline {
            return Ok(None);
        }
        let limit = cost + deadline.saturating_duration_since(Instant::now()) / 2;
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
        let switches =
            drivers::switches(&failing.device.platform, failing.device.may_freeze()).into_iter().map(|switch| {
                let side =
                    failing.varied(None, |spec| match switch.split_once('=').filter(|_| !switch.starts_with('-')) {
                        Some((key, value)) => spec.env.push((key.into(), value.into())),
                        None => spec.options = spec.options.with(&BuildOptions::parse(switch)),
                    });
                Variation::of(format!("`{switch}`"), side)
            });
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
        // What hangs one driver may hang another.
        let may_hang =
            failure.signature.oracle == Oracle::Hang && variation.side.device.may_freeze() && !self.setup.may_hang_gpu;
        if may_hang || !self.setup.may_launch(&variation.side.device, &failure.prediction) {
            return Ok(Behaviour::NotRun("not run: it might freeze a GPU".into()));
        }
        let edit = (variation.edit)(case);
        let edited = if edit.is_empty() { case.clone() } else { Patch::of([&edit]).apply(case) };
        let start = if failure.signature.phase > Phase::Read { Start::Fresh } else { Start::Warm };
        let outcome = variation.side.run(&edited, start, limits)?;
        Ok(if outcome.fate == Fate::Rejected && !edit.is_empty() {
            Behaviour::NotRun(String::new())
        } else {
            self.behaviour(failing, &outcome)
        })
    }

    fn behaviour(&self, failing: Failing, outcome: &Outcome) -> Behaviour {
        let signature = &failing.failure.signature;
        match (outcome.outputs(), Signature::of(signature.side, outcome)) {
            (Some(outputs), _) => values(failing, outputs),
            (_, Some(_)) if signature.recurs_in(outcome, self.pattern) => Behaviour::Same,
            // These limits are too short to call it a failure.
            (_, Some(_)) if outcome.fate == Fate::TimedOut => Behaviour::NotRun("not finished in time".into()),
            (_, Some(other)) => Behaviour::Other(
                format!("{} in the {} phase {}", other.oracle, other.phase, other.cause).trim_end().into(),
            ),
            (_, None) => Behaviour::NotRun("not run to its end".into()),
        }
    }
}

fn values(Failing { case, failure }: Failing, outputs: &Outputs) -> Behaviour {
    let Failure { differences, prediction, .. } = failure;
    let has_values_of = |side: Which| {
        let are_close = differences.sample.iter().all(|difference| {
            let bytes = outputs.memories.get(difference.arg).and_then(Option::as_ref);
            bytes.is_some_and(|bytes| difference.is_close(difference.component.read(bytes), side))
        });
        let lines =
            |outputs: &Outputs| outputs.printed.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
        are_close
            && (differences.printed.is_none() || failure.pair.of(side).outputs().map(lines) == Some(lines(outputs)))
    };
    let is_right = match differences.blame {
        _ if differences.is_empty() => {
            return if fits_prediction(case, outputs, prediction) {
                Behaviour::Fine
            } else {
                Behaviour::Other("wrong values".into())
            };
        }
        Blame::Unknown => has_values_of(Which::Reference),
        _ => fits_prediction(case, outputs, prediction),
    };
    match () {
        () if is_right => Behaviour::Fine,
        () if has_values_of(failure.side()) => Behaviour::Same,
        () => Behaviour::Other("other values".into()),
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
