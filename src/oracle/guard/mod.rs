//! The guard: is the kernel itself at fault?
//!
//! It runs an instrumented copy on Oclgrind with the compiler's warnings on, and applies a few rules to the tree.
//! Without Oclgrind it runs that copy on a real device, which sees less.

mod findings;
mod images;
mod messages;
mod rules;
mod screen;

use std::time::Duration;

pub(crate) use findings::{Fault, Gap, Inspection, Status};
pub(super) use screen::PATTERN;

use super::{HANG, Side};
use crate::case::{Case, Observations};
use crate::instrument::{self, Log, Setting};
use crate::problem::Problem;
use crate::worker::{Fate, Limits, Outcome, Outputs};
use findings::Run;
use screen::Screen;

/// Past this many work-items, variants are simulated for the first and the last group only.
const QUICK_ITEMS: usize = 2048;
const FULL_ITEMS: usize = 1 << 17;
const SIMULATED_STEPS: u32 = 1 << 20;
/// A run that will be repeated many times is quicker on a CPU, build and all, if it is longer than this.
const REPEATED_STEPS: u32 = 1000;
const NATIVE_STEPS: u32 = 1 << 28;

#[derive(Clone, Copy)]
pub(crate) enum Depth<'a> {
    Full,
    /// For a variant: a few times the steps and the time that this earlier inspection took.
    Like(&'a Inspection),
}

#[derive(Clone)]
pub(crate) struct Guard {
    oclgrind: Option<Screen>,
    /// A real device: a CPU if there is one.
    stand_in: Option<Screen>,
    is_off: bool,
    timeout: Option<Duration>,
}

impl Guard {
    pub fn new(stand_in: Option<&Side>, is_off: bool, timeout: Option<Duration>) -> Guard {
        Guard { oclgrind: Screen::oclgrind(), stand_in: stand_in.map(Screen::beside), is_off, timeout }
    }

    pub(super) fn turned_off(&self) -> Guard {
        Guard { is_off: true, ..self.clone() }
    }

    pub fn is_off(&self) -> bool {
        self.is_off
    }

    fn plan(&self, screen: &Screen, case: &Case, depth: Depth) -> (Setting, Limits) {
        let is_for_oclgrind = screen.is_oclgrind;
        let (budget, time, most_items) = match depth {
            Depth::Full if is_for_oclgrind => (SIMULATED_STEPS, self.timeout.unwrap_or(HANG).max(HANG / 3), FULL_ITEMS),
            Depth::Full => (NATIVE_STEPS, HANG, FULL_ITEMS),
            Depth::Like(Inspection { run: Some(run), .. }) => {
                (run.steps.saturating_mul(4).saturating_add(1000), run.time * 4 + Duration::from_secs(3), QUICK_ITEMS)
            }
            Depth::Like(_) => (SIMULATED_STEPS / 32, Duration::from_secs(3), QUICK_ITEMS),
        };
        let setting =
            Setting { budget, is_sampled: is_for_oclgrind && case.launch.items() > most_items, is_for_oclgrind };
        (setting, Limits { build: HANG * 10, launch: time, other: HANG })
    }

    pub fn inspect(&self, case: &Case, depth: Depth) -> Result<Inspection, Problem> {
        let mut found = Inspection { is_off: self.is_off, ..Inspection::default() };
        if self.is_off {
            return Ok(found);
        }
        rules::apply(case, &mut found);
        let can_simulate = !matches!(depth, Depth::Like(earlier) if earlier.gaps.iter().any(Gap::rules_out_oclgrind));
        match (&self.oclgrind, depth) {
            (Some(oclgrind), _) if can_simulate => self.run_checks(oclgrind, case, depth, &mut found)?,
            (Some(_), Depth::Like(earlier)) => {
                found.gaps.extend(earlier.gaps.iter().filter(|gap| gap.rules_out_oclgrind()).cloned())
            }
            _ => found.gaps.push(Gap::NoOclgrind),
        }
        let was_refused = matches!(depth, Depth::Like(_)) && can_simulate && self.oclgrind.is_some();
        if let Some(stand_in) =
            self.stand_in.as_ref().filter(|_| found.gaps.iter().any(Gap::rules_out_oclgrind) && !was_refused)
        {
            let mut second = Inspection::default();
            self.run_checks(stand_in, case, depth, &mut second)?;
            found.faults.extend(second.faults);
            found
                .gaps
                .extend(second.gaps.into_iter().filter(|gap| matches!(gap, Gap::Unfinished | Gap::DoesNotBuild(_))));
            found.run = second.run;
            found.doubts.extend(rules::unset_variables(case));
        }
        rules::forget_unreachable(case, &mut found);
        // The compiler warns of every path, and the simulator has just followed those that this launch takes.
        if found.checks_memory && !found.gaps.contains(&Gap::Sampled) {
            found.blemishes = found.faults.extract_if(.., |fault| messages::depends_on_path(fault)).count();
        }
        Ok(found)
    }

    fn run_checks(&self, screen: &Screen, case: &Case, depth: Depth, found: &mut Inspection) -> Result<(), Problem> {
        let (setting, limits) = self.plan(screen, case, depth);
        let checked = instrument::with_checks(case, setting);
        let mut outcome = checked.as_ref().map(|checked| screen.run(&checked.case, "", limits)).transpose()?;
        // For a variant, a copy that does not build is nearly always a variant that does not.
        let was_plain = !matches!(depth, Depth::Like(earlier) if !earlier.gaps.contains(&Gap::NotInstrumented));
        outcome.take_if(|outcome| outcome.fate == Fate::Rejected && was_plain);
        let is_instrumented = outcome.is_some();
        let outcome = match outcome {
            Some(outcome) => outcome,
            // Without a budget it might not end, so only the simulator may run it.
            None if screen.is_oclgrind => screen.run(case, "", limits)?,
            None => screen.run(&case.without_call(), "", limits)?,
        };
        let built = checked.as_ref().filter(|_| is_instrumented).map_or(case, |checked| &checked.case);
        found.faults.extend(messages::warnings(&outcome.build_log, screen.lines_before_source(built)));
        if is_instrumented {
            found.gaps.extend(checked.into_iter().flat_map(|checked| checked.found).map(Gap::UncheckedOperation));
            found.gaps.extend(setting.is_sampled.then_some(Gap::Sampled));
        } else if case.launch.call.is_some() && outcome.fate != Fate::Rejected {
            found.gaps.push(Gap::NotInstrumented);
        }
        if case.launch.call.is_some() || outcome.outputs().is_none() {
            read_outcome(screen, &outcome, is_instrumented, setting, found);
        }
        images::review(screen, case, (setting, limits), found)
    }

    /// Adds what an instrumented run shows of statements and values.
    pub(super) fn trace(&self, case: &Case, like: &Inspection, seen: &mut Observations) -> Result<(), Problem> {
        let Some(screen) =
            self.oclgrind.as_ref().filter(|_| like.checks_memory || self.is_off).or(self.stand_in.as_ref())
        else {
            return Ok(());
        };
        let (setting, limits) = self.plan(screen, case, Depth::Like(like));
        if let Some(traced) = instrument::with_trace(case, setting)
            && let Some((log, _)) = screen.run_to_end(&traced.case, "", limits)?
        {
            traced.found.read(&log, seen);
        }
        Ok(())
    }

    /// Runs an instrumented case in full: on Oclgrind if the launch is small, since it builds fastest, else on a device.
    pub(super) fn run_anywhere(
        &self,
        build: impl Fn(Setting) -> Option<Case>,
        limits: Limits,
    ) -> Result<Option<(&Screen, Case, Outputs)>, Problem> {
        for screen in self.oclgrind.iter().chain(&self.stand_in) {
            let budget = match screen.is_oclgrind {
                true if self.stand_in.as_ref().is_some_and(Screen::is_cpu) => REPEATED_STEPS,
                true => SIMULATED_STEPS,
                false => NATIVE_STEPS,
            };
            let probe = build(Setting { budget, is_sampled: false, is_for_oclgrind: screen.is_oclgrind });
            if let Some(probe) = probe.filter(|probe| !screen.is_oclgrind || probe.launch.items() <= QUICK_ITEMS)
                && let Some((_, outputs)) = screen.run_to_end(&probe, "", limits)?
            {
                return Ok(Some((screen, probe, outputs)));
            }
        }
        Ok(None)
    }

    /// Whether the whole launch ends within a budget of steps: on a CPU if there is one, else on `gpu` itself,
    /// where the budget makes that safe.
    pub fn ends_on(&self, gpu: &Side, case: &Case, limits: Limits) -> Result<bool, Problem> {
        let screen = self.stand_in.clone().unwrap_or_else(|| Screen::beside(gpu));
        let budgeted =
            instrument::with_budget(case, Setting { budget: NATIVE_STEPS, is_sampled: false, is_for_oclgrind: false });
        Ok(budgeted.map(|budgeted| screen.run_to_end(&budgeted, "", limits)).transpose()?.flatten().is_some())
    }
}

fn read_outcome(screen: &Screen, outcome: &Outcome, is_instrumented: bool, setting: Setting, found: &mut Inspection) {
    let (reported, breakdown) =
        if screen.is_oclgrind { messages::simulated(&outcome.diagnostics) } else { Default::default() };
    let split = outcome.outputs().map(|outputs| match Log::split(outputs).filter(|_| is_instrumented) {
        Some((log, plain)) => (Some(log), plain),
        None => (None, outputs.clone()),
    });
    match (&outcome.fate, split) {
        (Fate::Rejected, _) if screen.is_oclgrind => {
            found.gaps.push(Gap::OclgrindRejects(messages::first_error(&outcome.build_log)))
        }
        (Fate::Rejected, _) => found.gaps.push(Gap::DoesNotBuild(messages::first_error(&outcome.build_log))),
        (_, Some((Some(log), _))) if log.is_over_budget() => found.gaps.push(Gap::Unfinished),
        (_, Some((log, outputs))) if breakdown.is_none() => {
            // The added checks come first: what Oclgrind reports may only follow from them.
            found.faults.extend(log.iter().flat_map(Log::faults).map(Fault::from).chain(reported));
            found.checks_memory = screen.is_oclgrind;
            let outputs = (!setting.is_sampled && (is_instrumented || screen.is_oclgrind)).then_some(outputs);
            found.run = Some(Run {
                steps: log.map_or(0, |log| log.steps()),
                time: outcome.launch_time,
                outputs,
                is_independent: screen.is_oclgrind,
            });
        }
        (fate, _) => {
            found.faults.extend(reported);
            found.gaps.push(match fate {
                Fate::TimedOut | Fate::Exhausted => Gap::Unfinished,
                _ => Gap::OclgrindFails(breakdown.unwrap_or_else(|| {
                    super::Signature::of(super::Which::Tested, outcome).map(|failure| failure.cause).unwrap_or_default()
                })),
            });
        }
    }
}
