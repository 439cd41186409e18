//! The result with one thing changed: another device, a switch, an edit.

use std::sync::OnceLock;
use std::time::Instant;

use super::context::{surviving, with_settings};

use super::{Behaviour, CauseSearch, Cure, Elsewhere, Failing};
use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::{Timeouts, Which};
use crate::os::{self, Slots};
use crate::problem::Problem;
use crate::remedies::{Remedy, applied};
use crate::sides::{DriverSide, Side, SideSpec, UNOPTIMISED};
use crate::worker::{Device, Fate, Limits, Outcome};

/// One thing to try: a side, and an edit of the source.
struct Experiment {
    /// How the report names it as a cure. One level of a device has no name.
    what: Option<String>,
    side: DriverSide,
    remedy: Option<&'static Remedy>,
    /// It is a setting of the driver's, which is far dearer to try than a build option.
    is_switch: bool,
    on_result: OnceLock<Behaviour>,
    on_original: OnceLock<Behaviour>,
}

/// All the variations of one result, and what has become of them.
pub(super) struct Survey<'a> {
    search: &'a CauseSearch<'a>,
    /// Each device, optimised and not.
    places: Vec<[Experiment; 2]>,
    remedies: Vec<Experiment>,
    deadline: Instant,
}

impl<'a> Survey<'a> {
    pub fn new(search: &'a CauseSearch<'a>, failing: &DriverSide) -> Survey<'a> {
        let levels =
            |side: &DriverSide| [false, true].map(|unoptimised| Experiment::of(None, at_level(side, unoptimised)));
        // The original is slow to build, so it is tried only for a tenth of the run.
        let deadline = search.deadline((search.spent / 10).max(Timeouts::SHORTEST_CAUSE));
        let places = search.sides(failing).iter().map(levels).collect();
        Survey { search, places, remedies: search.remedies(failing), deadline }
    }

    /// The variations that share a driver and its settings.
    fn groups(&self) -> impl Iterator<Item = &[Experiment]> {
        self.places.iter().map(|levels| &levels[..]).chain(self.remedies.chunks(1))
    }

    fn is_on_own_driver(&self, Experiment { side, .. }: &Experiment) -> bool {
        Which::BOTH
            .iter()
            .filter_map(|&which| self.search.sides.side(which).driver())
            .any(|own| own.is_same_driver(side))
    }

    /// Tries what the search's own drivers can, which is cheapest right after the search.
    pub fn try_on_own_drivers(&self) -> Result<(), Problem> {
        let groups = Vec::from_iter(self.groups().filter(|group| self.is_on_own_driver(&group[0])));
        os::in_parallel(&groups, self.search.bisection_jobs(), |group| self.try_all(group)).into_iter().collect()
    }

    /// Tries the rest, and tells where else it fails and what cures it.
    pub fn finish(&self, slots: &Slots) -> Result<(Vec<Elsewhere>, Vec<Cure>), Problem> {
        let groups = Vec::from_iter(self.groups().filter(|group| !self.is_on_own_driver(&group[0])));
        let in_slot = |group: &&[Experiment]| {
            let _held = slots.take();
            self.try_all(group)
        };
        os::in_parallel(&groups, self.search.jobs, in_slot).into_iter().collect::<Result<(), _>>()?;

        // A mismatch has no signature: failing in the same places is the only sign that it is still the same bug.
        let is_mismatch = self.search.result.failure.signature.is_mismatch();
        let places = self.places.iter().map(|[optimised, _]| optimised).filter(|_| is_mismatch);
        let asked = Vec::from_iter(self.remedies.iter().filter(|remedy| remedy.helps()).chain(places));
        let ask = |variation: &&Experiment| {
            let _held = slots.take();
            self.try_on_original(variation)
        };
        os::in_parallel(&asked, self.search.jobs, ask).into_iter().collect::<Result<(), _>>()?;

        // A report gives only a workaround that has cured the original.
        for remedy in self.remedies.iter().filter(|remedy| remedy.helps() && self.search.end.is_none()) {
            if !self.remedies.iter().any(|remedy| remedy.helps() && remedy.cures_original()) {
                self.ask_original(remedy, true)?;
            }
        }

        // A switch that cures the original and not the result shows that the two are different bugs.
        let is_cured_alike = |remedy: &Experiment| remedy.is_switch && remedy.helps() && remedy.cures_original();
        let unhelpful =
            self.remedies.iter().filter(|remedy| remedy.is_switch && remedy.on_result.get() == Some(&Behaviour::Same));
        if is_mismatch && self.search.end.is_none() && !self.remedies.iter().any(is_cured_alike) {
            let ask = |switch: &&Experiment| {
                let _held = slots.take();
                self.ask_original(switch, true)
            };
            os::in_parallel(&Vec::from_iter(unhelpful), self.search.jobs, ask)
                .into_iter()
                .collect::<Result<(), _>>()?;
        }

        let place = |[optimised, unoptimised]: &[Experiment; 2]| {
            Some(Elsewhere {
                device: optimised.side.device.clone(),
                optimised: optimised.on_result.get()?.clone(),
                unoptimised: unoptimised.on_result.get()?.clone(),
                original: optimised.on_original.get().cloned(),
            })
        };
        let cure = |remedy: &Experiment| {
            remedy.on_result.get().filter(|behaviour| !matches!(behaviour, Behaviour::NotRun(_)))?;
            let original = remedy.on_original.get();
            let cures_original = original.map(|behaviour| *behaviour == Behaviour::Fine);
            Some(Cure {
                what: remedy.what.clone()?,
                helps: remedy.helps(),
                cures_original,
                switch: remedy.is_switch.then(|| remedy.side.clone()),
            })
        };
        Ok((self.places.iter().filter_map(place).collect(), self.remedies.iter().filter_map(cure).collect()))
    }

    fn try_all(&self, group: &[Experiment]) -> Result<(), Problem> {
        for variation in group {
            // Once one switch helps, the others are tried only while there is time.
            let is_spared = self.remedies.iter().any(|remedy| remedy.is_switch && remedy.helps());
            if variation.is_switch && is_spared && Instant::now() > self.deadline {
                continue;
            }
            let _ = variation.on_result.set(self.search.try_on(self.search.result, variation, self.search.limits())?);
            // The likeliest workaround is always tried on the original, unless there is a time limit. For a switch
            // that is cheapest now.
            if variation.is_switch && self.is_likeliest(variation) {
                self.try_on_original(variation)?;
            }
        }
        Ok(())
    }

    fn is_likeliest(&self, variation: &Experiment) -> bool {
        self.remedies.iter().find(|remedy| remedy.helps()).is_some_and(|first| std::ptr::eq(first, variation))
    }

    fn try_on_original(&self, variation: &Experiment) -> Result<(), Problem> {
        self.ask_original(variation, self.is_likeliest(variation) && self.search.end.is_none())
    }

    fn ask_original(&self, variation: &Experiment, is_wanted: bool) -> Result<(), Problem> {
        if variation.on_original.get().is_none()
            && let Some(behaviour) = self.search.try_on_original(variation, self.deadline, is_wanted)?
        {
            let _ = variation.on_original.set(behaviour);
        }
        Ok(())
    }
}

impl CauseSearch<'_> {
    /// `None` if the original is not at hand, or would take too long.
    fn try_on_original(
        &self,
        variation: &Experiment,
        deadline: Instant,
        is_wanted: bool,
    ) -> Result<Option<Behaviour>, Problem> {
        let Some(original @ Failing { failure, .. }) = self.original else { return Ok(None) };
        let time = |which| failure.pair.of(which).build_time + failure.pair.of(which).launch_time;
        let cost = time(Which::Tested).max(time(Which::Reference));
        if self.recorded(original, variation).is_none() && Instant::now() + cost > deadline && !is_wanted {
            return Ok(None);
        }
        let limit = (cost + Timeouts::SHORTEST_CAUSE) * 2;
        let behaviour = self.try_on(original, variation, Limits { build: limit, launch: limit, ..self.limits() })?;
        Ok(Some(behaviour).filter(|behaviour| !matches!(behaviour, Behaviour::NotRun(_))))
    }

    /// Both sides' devices, every installed one, and those of `--also-driver`.
    fn sides(&self, failing: &DriverSide) -> Vec<DriverSide> {
        let other = self.sides.side(self.result.failure.side().other()).driver();
        let mut sides: Vec<DriverSide> = [failing].into_iter().chain(other).cloned().collect();
        let libraries = self.also_drivers.iter().map(|library| Some(library.display().to_string()));
        for driver in [None].into_iter().chain(libraries) {
            let is_named = driver.is_some();
            let spec =
                SideSpec { driver, device: Some("0".into()), options: BuildOptions::default(), ..failing.spec.clone() };
            let first = DriverSide::connect(spec, Some(failing), self.limits().other).ok();
            let all =
                first.iter().flat_map(|first| (0..first.devices.len()).map(|index| first.varied(Some(index), |_| ())));
            sides.extend(all.filter(|side| is_named || !side.device.is_oclgrind()));
        }
        let mut names = std::collections::HashSet::new();
        sides.retain(|side| names.insert(side.device.to_string()));
        sides
    }

    fn remedies(&self, failing: &DriverSide) -> Vec<Experiment> {
        let settings = settings_that_may_help(failing).into_iter().map(|(what, side)| Experiment {
            is_switch: !side.is_same_driver(failing),
            ..Experiment::of(Some(what), side)
        });
        let applies =
            |remedy: &&Remedy| !remedy.is_last_resort && !(remedy.sites)(self.result.case.program()).is_empty();
        let remedies = Remedy::all_for(&failing.device.platform).filter(applies);
        let edits = remedies.map(|remedy| Experiment {
            remedy: Some(remedy),
            ..Experiment::of(Some(remedy.what.into()), failing.clone())
        });
        settings.chain(edits).collect()
    }

    /// The outcome of this very variation, if the failure's own runs hold it.
    fn recorded<'f>(&self, Failing { failure, .. }: Failing<'f>, variation: &Experiment) -> Option<&'f Outcome> {
        let DriverSide { spec, device, .. } = &variation.side;
        let is_same = |side: &dyn Side| {
            side.device() == device
                && side.spec().env == spec.env
                && side.spec().options.words().eq(spec.options.words())
        };
        let which =
            Which::BOTH.into_iter().find(|&which| is_same(self.sides.side(which)) && variation.remedy.is_none())?;
        Some(failure.pair.of(which)).filter(|outcome| !matches!(outcome.fate, Fate::Skipped | Fate::Killed))
    }

    fn try_on(
        &self,
        failing @ Failing { case, failure }: Failing,
        variation: &Experiment,
        limits: Limits,
    ) -> Result<Behaviour, Problem> {
        if let Some(outcome) = self.recorded(failing, variation) {
            return Ok(self.behaviour(failing, outcome));
        }
        if !self.may_run_on(&variation.side, failure) {
            return Ok(Behaviour::NotRun("not run: it might freeze a GPU".into()));
        }
        let edited = variation.edited(case);
        let outcome = surviving(variation.side.run(&edited, self.trial(), limits))?;
        Ok(if outcome.fate == Fate::Rejected && variation.remedy.is_some() {
            Behaviour::NotRun(String::new())
        } else {
            self.behaviour(failing, &outcome)
        })
    }
}

impl Experiment {
    fn of(what: Option<String>, side: DriverSide) -> Experiment {
        Experiment {
            what,
            side,
            remedy: None,
            is_switch: false,
            on_result: Default::default(),
            on_original: Default::default(),
        }
    }

    fn edited(&self, case: &Case) -> Case {
        self.remedy
            .map_or_else(|| case.clone(), |remedy| applied(case, &Vec::from_iter(&(remedy.sites)(case.program()))))
    }

    fn cures_original(&self) -> bool {
        self.on_original.get() == Some(&Behaviour::Fine)
    }

    fn helps(&self) -> bool {
        self.on_result.get() == Some(&Behaviour::Fine)
    }
}

/// The other level of optimisation, and then each of the driver's switches. Each is named in Markdown.
pub(crate) fn settings_that_may_help(failing: &DriverSide) -> Vec<(String, DriverSide)> {
    let is_unoptimised = failing.spec.options.has(UNOPTIMISED);
    let level = if is_unoptimised { "building with optimisation".into() } else { format!("`{UNOPTIMISED}`") };
    let Device { driver_version, platform_version, .. } = &failing.device;
    let switches = failing.device.known_driver().map(|known| known.switches(driver_version, platform_version));
    let switches =
        switches.into_iter().flatten().map(|switch| (format!("`{switch}`"), with_settings(failing, &[switch])));
    [(level, at_level(failing, !is_unoptimised))].into_iter().chain(switches).collect()
}

fn at_level(side: &DriverSide, unoptimised: bool) -> DriverSide {
    let level = BuildOptions::parse(if unoptimised { UNOPTIMISED } else { "" });
    side.varied(None, |spec| spec.options = spec.options.without(|word| word == UNOPTIMISED).with(&level))
}
