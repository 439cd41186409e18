//! The first look at a case: does it fail, how, and whose fault is that?

use std::time::Duration;

use anyhow::bail;
use regex::Regex;

use super::explain::Explanation;
use super::guard::{Depth, Inspection};
use super::{Differences, HANG, Oracle, Pair, Rate, Rig, Side, Signature, Which, side_by_side, support, unexpected};
use crate::case::Case;
use crate::instrument::Freedom;
use crate::launch::{Call, Range};
use crate::problem::Problem;
use crate::source::LineMap;
use crate::worker::{Fate, Limits, Outcome, Phase, Start};

#[derive(Clone)]
pub(crate) struct Question {
    /// `None` means whichever applies.
    pub oracle: Option<Oracle>,
    pub pattern: Option<Regex>,
    pub runs: u32,
    pub start: Start,
    pub allows_faults: bool,
    /// Whether the output that the launch file expects has a say.
    pub uses_expected: bool,
    /// Whether a shorter wait will do to call a launch a hang, because the result gets the full one later.
    pub is_preliminary: bool,
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub signature: Signature,
    pub rate: Rate,
    pub pair: Pair,
    pub differences: Differences,
    pub inspection: Inspection,
    /// A kernel that does nothing shows it too.
    pub needs_no_kernel: bool,
}

#[derive(Clone)]
pub(crate) enum Verdict {
    Failure(Box<Failure>),
    /// With a failure that was seen, but not asked about.
    NoFailure {
        runs: u32,
        other: Option<Signature>,
    },
    /// Both sides agree with each other, but not with the launch file.
    Unexpected(Differences, Inspection),
    KernelFault(Inspection),
    Allowed(Freedom),
    Endless,
    Unsure(String),
}

/// What one run of both sides shows.
enum Sighting {
    Nothing,
    Failure(Signature, Differences),
    Settled(Verdict),
}

impl Rig {
    /// Errors are bad input: a kernel that does not build, or a launch that the device cannot take.
    pub fn examine(&self, case: &Case, question: &Question, map: &LineMap) -> anyhow::Result<Verdict> {
        Which::BOTH.into_iter().try_for_each(|which| self.side(which).check_limits(case))?;
        // On a CPU nothing is lost if the first run starts before the guard has spoken.
        let early = || (!self.may_freeze()).then(|| self.run_pair(case, question));
        let (inspection, early) = side_by_side(|| self.guard.inspect(case, Depth::Full), early);
        let (inspection, mut early) = (inspection?, early.transpose()?);
        let is_at_fault = !inspection.faults.is_empty() && !question.allows_faults;
        let may_launch =
            !self.may_freeze() || (!is_at_fault && (self.may_hang_gpu || self.is_sure_to_end(case, &inspection)?));
        let runnable = if may_launch { case.clone() } else { case.without_call() };

        let (mut other, mut rate) = (None, Rate::default());
        while rate.1 < if is_at_fault { 1 } else { question.runs } {
            let pair = early.take().map_or_else(|| self.run_pair(&runnable, question), Ok)?;
            let sighting = self.sight(&runnable, &pair, question, &inspection, is_at_fault, map)?;
            let is_wanted = |signature: &Signature| {
                let is_described = question
                    .pattern
                    .as_ref()
                    .is_none_or(|pattern| signature.is_described_by(pattern, pair.of(signature.side)));
                question.oracle.is_none_or(|oracle| oracle == signature.oracle) && is_described
            };
            rate.count(matches!(&sighting, Sighting::Failure(signature, _) if is_wanted(signature)));
            match sighting {
                Sighting::Failure(signature, differences)
                    if rate.0 > 0 && (!is_at_fault || signature.is_in_compiler()) =>
                {
                    let needs_no_kernel = self.needs_no_kernel(case, &signature, question)?;
                    return Ok(Verdict::Failure(Box::new(Failure {
                        signature,
                        rate,
                        pair,
                        differences,
                        inspection,
                        needs_no_kernel,
                    })));
                }
                _ if is_at_fault => return Ok(Verdict::KernelFault(inspection)),
                Sighting::Settled(verdict) => return Ok(verdict),
                // Twice is no accident, and more runs would only meet it again.
                Sighting::Failure(signature, _) if other.as_ref() == Some(&signature) && rate.1 == 2 => break,
                Sighting::Failure(signature, _) => other = Some(signature),
                Sighting::Nothing => {}
            }
        }
        Ok(if may_launch { Verdict::NoFailure { runs: rate.1, other } } else { Verdict::Endless })
    }

    /// Whether a GPU may be given this launch.
    pub(super) fn is_sure_to_end(&self, case: &Case, inspection: &Inspection) -> Result<bool, Problem> {
        let gpu = if self.tested.device.may_freeze() { &self.tested } else { &self.reference };
        Ok(case.launch.call.is_none()
            || inspection.run.as_ref().is_some_and(|run| run.outputs.is_some())
            || self.guard.ends_on(gpu, case, self.limits())?)
    }

    /// A crash needs no second side. For a hang the reference goes first, and sets how long to wait.
    fn run_pair(&self, case: &Case, question: &Question) -> Result<Pair, Problem> {
        if question.oracle == Some(Oracle::Crash) && question.pattern.is_none() {
            let run = |side: &Side| side.run(case, question.start, self.limits());
            let tested = run(&self.tested)?;
            let reference =
                if matches!(tested.fate, Fate::Crashed { .. }) { Outcome::skipped() } else { run(&self.reference)? };
            return Ok(Pair { tested, reference });
        }
        if question.oracle != Some(Oracle::Hang) || self.timeout.is_some() {
            let pair = self.run_both(case, question.start, self.limits())?;
            // Where the other side took a good part of the limit too, the machine or the kernel is merely slow.
            let finished = Which::BOTH.into_iter().find(|which| pair.of(which.other()).fate == Fate::TimedOut);
            let fair_limit = finished.filter(|_| self.timeout.is_none()).map(|which| pair.of(which).launch_time * 10);
            return match fair_limit.filter(|limit| *limit > HANG) {
                Some(launch) => self.run_both(case, question.start, Limits { launch, ..self.limits() }),
                None => Ok(pair),
            };
        }
        let reference = self.reference.run(case, question.start, self.limits())?;
        let least = if question.is_preliminary { HANG / 6 } else { HANG };
        let paced = |time: Duration, least: Duration| (time * if question.is_preliminary { 5 } else { 20 }).max(least);
        let limits = Limits {
            build: paced(reference.build_time, HANG),
            launch: paced(reference.launch_time, least),
            ..self.limits()
        };
        Ok(Pair { tested: self.tested.run(case, question.start, limits)?, reference })
    }

    fn sight(
        &self,
        case: &Case,
        pair: &Pair,
        question: &Question,
        inspection: &Inspection,
        is_at_fault: bool,
        map: &LineMap,
    ) -> anyhow::Result<Sighting> {
        let mut signatures: Vec<Signature> =
            Which::BOTH.into_iter().filter_map(|which| Signature::of(which, pair.of(which))).collect();
        signatures.sort_by_key(|signature| (Some(signature.oracle) != question.oracle, signature.needs_witness()));
        if let Some(signature) = signatures.first() {
            let (side, outcome) = (self.side(signature.side), pair.of(signature.side));
            let (witness, log) = (pair.of(signature.side.other()), map.translate(&outcome.build_log));
            let is_witnessed = !signature.needs_witness() || witness.outputs().is_some() || witness.phase > Phase::Read;
            let unsure = |why: String| Ok(Sighting::Settled(Verdict::Unsure(why)));
            return match (signature.oracle, support::excuse(case, side, signature, &log)) {
                (_, Some(excuse)) if is_witnessed || signature.oracle == Oracle::Error => {
                    bail!("{}", format!("{excuse}\n{log}").trim_end())
                }
                _ if is_witnessed => Ok(Sighting::Failure(signature.clone(), Differences::default())),
                (Oracle::BuildError, _) => bail!(
                    "the kernel does not build on {}:\n{log}\nFix it, or add the options that your application builds it with.",
                    side.device.name
                ),
                (Oracle::Hang, _) if inspection.run.is_none() && signature.phase == Phase::Launch => {
                    Ok(Sighting::Settled(Verdict::Endless))
                }
                _ => unsure(format!(
                    "neither side finishes ({signature}), so neither can vouch for the kernel; raise --timeout, or name a reference that does, with --ref-driver or --ref-device"
                )),
            };
        }
        let (Some(tested), Some(reference)) = (pair.tested.outputs(), pair.reference.outputs()) else {
            let is_exhausted = pair.tested.fate == Fate::Exhausted || pair.reference.fate == Fate::Exhausted;
            let why = if is_exhausted {
                "a worker was stopped for using too much memory or printing without end; CLREDUCE_WORKER_MEMORY_MB sets the limit"
            } else {
                "a worker was killed from outside, twice"
            };
            return Ok(Sighting::Settled(Verdict::Unsure(why.into())));
        };
        if is_at_fault || question.oracle.is_some_and(|oracle| oracle != Oracle::Mismatch) {
            let differs = !is_at_fault && !Differences::between(&case.launch, [tested, reference], false).is_empty();
            return Ok(if differs {
                Sighting::Failure(Signature::mismatch(), Differences::default())
            } else {
                Sighting::Nothing
            });
        }
        Ok(match self.explain(case, [tested, reference], self.limits())? {
            None if question.uses_expected && !unexpected(&case.launch, tested).is_empty() => {
                Sighting::Settled(Verdict::Unexpected(unexpected(&case.launch, tested), inspection.clone()))
            }
            None => Sighting::Nothing,
            Some(Explanation::Real(differences)) if self.is_steady(case, pair, inspection, &differences)? => {
                Sighting::Failure(Signature::mismatch(), differences)
            }
            Some(Explanation::Real(_)) => Sighting::Settled(Verdict::Unsure(
                "both sides give other results from run to run, so neither is a reference".into(),
            )),
            Some(Explanation::Allowed(freedom)) => Sighting::Settled(Verdict::Allowed(freedom)),
            Some(Explanation::Unsure(why)) => Sighting::Settled(Verdict::Unsure(why)),
        })
    }

    /// Whether at least one side gives the same values again where the two differ.
    fn is_steady(
        &self,
        case: &Case,
        pair: &Pair,
        inspection: &Inspection,
        differences: &Differences,
    ) -> Result<bool, Problem> {
        if inspection.agrees_with(differences).is_some() {
            return Ok(true);
        }
        for which in [Which::Reference, Which::Tested] {
            let again = self.side(which).run(case, Start::Built, self.limits())?;
            if let (Some(first), Some(again)) = (pair.of(which).outputs(), again.outputs())
                && !Differences::between(&case.launch, [first, again], false)
                    .args()
                    .iter()
                    .any(|arg| differences.args().contains(arg))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn needs_no_kernel(&self, case: &Case, signature: &Signature, question: &Question) -> Result<bool, Problem> {
        if signature.phase < Phase::Build {
            return Ok(true);
        }
        // For the other phases the first passes arrive at the empty kernel in a step or two.
        let tries = if signature.phase > Phase::Read { question.runs.max(1) } else { 0 };
        for _ in 0..tries {
            let outcome = self.side(signature.side).run(&empty_case(case), Start::Fresh, self.limits())?;
            if signature.recurs_in(&outcome, question.pattern.as_ref()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A kernel that does nothing, with the options of `case`.
pub(crate) fn empty_case(case: &Case) -> Case {
    let mut empty = case.with_source("kernel void empty() {}\n".into());
    empty.launch.call =
        case.launch.call.as_ref().map(|_| Call { kernel: "empty".into(), range: Range::single(), args: Vec::new() });
    empty
}
