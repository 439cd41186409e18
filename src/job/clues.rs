//! Where else the result fails, and what makes the failure go away.

use std::time::{Duration, Instant};

use super::Settings;
use crate::case::{Case, Edit, Patch};
use crate::oracle::{Failure, Oracle, Rig, Side, SideSpec, Signature, Which};
use crate::problem::Problem;
use crate::report::{Cure, Elsewhere, Evidence, Sighting};
use crate::syntax::{Kind, Role, Space, SymbolKind};
use crate::worker::{Fate, Limits, Outcome, Start};

const UNOPTIMISED: &str = "-cl-opt-disable";

/// Settings that change how a driver compiles, by a word in its platform's name. The targets are older ones,
/// which any CPU that the driver supports can run.
const SWITCHES: [(&str, &str); 6] = [
    ("Portable", "POCL_WORK_GROUP_METHOD=loops"),
    ("Portable", "POCL_KERNELLIB_NAME=sse2"),
    ("Intel", "CL_CONFIG_USE_VECTORIZER=false"),
    ("Intel", "CL_CONFIG_CPU_TARGET_ARCH=corei7"),
    ("Intel", "CL_CONFIG_CPU_TARGET_ARCH=corei7-avx"),
    ("NVIDIA", "-cl-nv-opt-level=0"),
];

type Rewrite = fn(&Case) -> Edit;

/// Edits that keep the meaning.
const EDITS: [(&str, Rewrite); 3] = [
    ("making the private variables `volatile`", volatile),
    ("marking the functions `noinline`", noinline),
    ("`#pragma unroll 1` on the loops", no_unrolling),
];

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
        // One run says little about a failure that comes and goes.
        if self.evidence.failure.rate.is_flaky() || self.evidence.failure.needs_no_kernel {
            return Ok(Default::default());
        }
        let (result, jobs) = ((&self.evidence.case, &self.evidence.failure), self.settings.jobs);
        let (sides, variations) = (self.sides(), self.variations());
        let levels = sides.iter().flat_map(|side| {
            [false, true].map(|unoptimised| Variation::of(String::new(), at_level(side, unoptimised)))
        });
        let all: Vec<Variation> = levels.chain(variations).collect();
        let sightings: Vec<Sighting> = crate::os::in_parallel(&all, jobs, |variation| self.try_on(result, variation))
            .into_iter()
            .collect::<Result<_, _>>()?;

        let deadline = Instant::now() + (self.spent / 5).max(Duration::from_secs(3));
        let on_original = |variation: &Variation| {
            let Some(original @ (_, failure)) = self.original else { return Ok(None) };
            let cost = Which::BOTH
                .map(|which| failure.pair.of(which).build_time + failure.pair.of(which).launch_time)
                .into_iter()
                .max()
                .unwrap_or_default();
            let is_known = self.recorded(failure, variation).is_some();
            (is_known || Instant::now() + cost < deadline).then(|| self.try_on(original, variation)).transpose()
        };
        let mut cures = Vec::new();
        for (variation, sighting) in all
            .iter()
            .zip(&sightings)
            .skip(2 * sides.len())
            .filter(|(_, sighting)| !matches!(sighting, Sighting::NotRun(_)))
        {
            let helps = *sighting == Sighting::Fine;
            let on_original = if helps { on_original(variation)? } else { None };
            cures.push(Cure {
                what: variation.what.clone(),
                helps,
                cures_original: on_original.map(|sighting| sighting == Sighting::Fine),
            });
        }
        let mut elsewhere = Vec::new();
        for (index, side) in sides.iter().enumerate() {
            // A mismatch has no signature: failing in the same places is the only sign that it is still the same bug.
            let original = if self.evidence.failure.signature.oracle == Oracle::Mismatch {
                on_original(&all[2 * index])?
            } else {
                None
            };
            elsewhere.push(Elsewhere {
                device: side.device.to_string(),
                optimised: sightings[2 * index].clone(),
                unoptimised: sightings[2 * index + 1].clone(),
                original,
            });
        }
        Ok((elsewhere, cures))
    }

    /// Both sides' devices, every installed one, and those of `--also-driver`.
    fn sides(&self) -> Vec<Side> {
        let failing = self.rig.side(self.evidence.failing_side());
        let mut sides = vec![failing.clone(), self.rig.side(self.evidence.failing_side().other()).clone()];
        let libraries = self.settings.also_drivers.iter().map(|library| Some(library.display().to_string()));
        for driver in [None].into_iter().chain(libraries) {
            let is_named = driver.is_some();
            let spec = SideSpec { driver, device: Some("0".into()), options: String::new(), ..failing.spec.clone() };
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
        let is_unoptimised = failing.spec.options.contains(UNOPTIMISED);
        let level = Variation::of(
            if is_unoptimised { "building with optimisation" } else { "`-cl-opt-disable`" }.into(),
            at_level(failing, !is_unoptimised),
        );
        let applies = |(word, switch): &&(&str, &str)| {
            let is_for_cpus = !switch.starts_with('-');
            failing.device.platform.contains(word)
                && is_for_cpus != failing.device.may_freeze()
                && cfg!(target_arch = "x86_64")
        };
        let switches = SWITCHES.iter().filter(applies).map(|(_, switch)| {
            let side = failing.varied(None, |spec| match switch.split_once('=').filter(|_| !switch.starts_with('-')) {
                Some((key, value)) => spec.env.push((key.into(), value.into())),
                None => spec.options += &format!(" {switch}"),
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
            (&side.device, side.spec.options.trim(), &side.spec.env)
                == (&variation.side.device, variation.side.spec.options.trim(), &variation.side.spec.env)
        };
        let which = Which::BOTH
            .into_iter()
            .find(|&which| is_same(self.rig.side(which)) && (variation.edit)(&self.evidence.case).is_empty())?;
        Some(failure.pair.of(which)).filter(|outcome| outcome.fate != Fate::Killed)
    }

    fn try_on(&self, (case, failure): (&Case, &Failure), variation: &Variation) -> Result<Sighting, Problem> {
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
        let slowest = |time: fn(&Outcome) -> Duration| {
            time(&failure.pair.tested).max(time(&failure.pair.reference)) * 4 + Duration::from_secs(2)
        };
        let limits = Limits {
            build: self.limits.build.max(slowest(|o| o.build_time) * 3),
            launch: self.limits.launch.max(slowest(|o| o.launch_time)),
            ..self.limits
        };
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
        let others = spec.options.split_whitespace().filter(|word| *word != UNOPTIMISED);
        spec.options = others.chain(unoptimised.then_some(UNOPTIMISED)).collect::<Vec<_>>().join(" ");
    })
}

fn volatile(case: &Case) -> Edit {
    let declarations = case.program().nodes().filter(|node| {
        matches!(node.kind(), Kind::Declaration | Kind::Parameter) && node.enclosing(Kind::Function).is_some()
    });
    let is_plain = |declared: crate::syntax::Declared| {
        declared.name.ty().number().is_some()
            && declared
                .name
                .symbol()
                .is_some_and(|symbol| symbol.uses().all(|name| name.access() != crate::syntax::Access::Address))
    };
    let plain = declarations.filter(|node| {
        node.space() == Space::Private
            && !node.has_qualifier("volatile")
            && node.declared().count() > 0
            && node.declared().all(is_plain)
    });
    plain.map(|declaration| Edit::new().insert(declaration.span().start, "volatile")).collect()
}

fn noinline(case: &Case) -> Edit {
    let helpers = case
        .program()
        .symbols_of(SymbolKind::Function)
        .filter_map(|function| function.definition())
        .filter(|function| !function.has_qualifier("kernel"));
    helpers.map(|function| Edit::new().insert(function.span().start, "__attribute__((noinline))")).collect()
}

fn no_unrolling(case: &Case) -> Edit {
    let pragmas = case
        .program()
        .directives()
        .iter()
        .filter(|span| case.source()[(*span).clone()].contains("unroll"))
        .map(|span| Edit::new().delete(span.clone()));
    let loops = case
        .program()
        .nodes()
        .filter(|node| node.is_loop() && (node.role() != Role::Body || node.parent().kind() != Kind::Attributed));
    pragmas.chain(loops.map(|repeated| Edit::new().insert(repeated.span().start, "\n#pragma unroll 1\n"))).collect()
}
