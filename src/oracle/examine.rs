//! The first look at a case: does it fail, how, and whose fault is that?

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::bail;
use regex::Regex;

use super::compare::{Comparison, fits_sample};
use super::{
    Blame, Differences, Oracle, Pair, Prediction, Rate, Setup, Signature, Timeouts, Which, support, unexpected,
};
use crate::case::Case;
use crate::interpreter::{FindingKind, Mark};
use crate::os;
use crate::problem::Problem;
use crate::source::LineMap;
use crate::worker::{Fate, Limits, Outcome, Phase, Start};

/// What the user wants to know of a case.
#[derive(Clone)]
pub(crate) struct Query {
    /// `None` means whichever applies.
    pub oracle: Option<Oracle>,
    pub pattern: Option<Regex>,
    pub runs: u32,
    pub start: Start,
    pub allows_faults: bool,
    /// Whether the output that the launch file expects has a say.
    pub uses_expected: bool,
    /// Whether the interpreter may stop at a sample of the groups, where the sides agree.
    pub may_sample: bool,
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub signature: Signature,
    pub rate: Rate,
    pub pair: Pair,
    pub differences: Differences,
    pub prediction: Prediction,
    /// A kernel that does nothing shows it too.
    pub needs_no_kernel: bool,
}

impl Failure {
    /// The side that fails. Where a mismatch does not say, it is taken to be the tested one.
    pub fn side(&self) -> Which {
        if self.signature.oracle == Oracle::Mismatch { self.differences.blame.side() } else { self.signature.side }
    }
}

#[derive(Clone)]
pub(crate) enum Verdict {
    Failure(Box<Failure>),
    /// The failure shows once the freedoms that hid it are taken away, which gives these sides and this case.
    StrictFailure(Box<(Setup, Case, Failure)>),
    /// With a failure that was seen, but not asked about.
    NoFailure {
        runs: u32,
        other: Option<Signature>,
    },
    /// Both sides agree with each other, but not with the launch file.
    Unexpected(Differences, Prediction),
    /// With what sets the sides apart, if they were run: a failure, or nothing.
    KernelFault {
        prediction: Prediction,
        seen: Option<Option<Signature>>,
    },
    Allowed(Differences, Mark),
    /// It was not seen to end, in the interpreter or on a side.
    Endless(Prediction),
    /// Two vendors agree with each other, against the interpreter.
    Outvoted(Differences),
    Unsure(String),
}

/// What one run of both sides shows.
#[expect(clippy::large_enum_variant, reason = "it is returned once for each run of a driver, and never stored")]
enum Look {
    Nothing,
    Failure(Signature, Differences),
    Settled(Box<Verdict>),
}

impl From<Verdict> for Look {
    fn from(verdict: Verdict) -> Look {
        Look::Settled(Box::new(verdict))
    }
}

/// One run of both sides, with all that is needed to read it.
struct Run<'a> {
    case: &'a Case,
    map: &'a LineMap,
    prediction: &'a Prediction,
    pair: &'a Pair,
    limits: Limits,
}

impl Setup {
    /// Errors are bad input, such as a kernel that does not build; or a `Problem`.
    pub fn examine(&self, case: &Case, query: &Query, map: &LineMap) -> anyhow::Result<Verdict> {
        if let Some(failure) = self.waited_out.lock().unwrap().get(&case.digest()) {
            return Ok(Verdict::Failure(failure.clone().into()));
        }
        let verdict = self.examine_anew(case, query, map)?;
        if let Verdict::Failure(failure) = &verdict
            && Oracle::Hang.covers(failure.signature.oracle)
            && query.start.is_new()
        {
            self.waited_out.lock().unwrap().insert(case.digest(), Failure::clone(failure));
        }
        Ok(verdict)
    }

    fn examine_anew(&self, case: &Case, query: &Query, map: &LineMap) -> anyhow::Result<Verdict> {
        Which::BOTH.into_iter().try_for_each(|which| self.side(which).check_limits(case))?;
        let Some((prediction, mut early)) = self.start(case, query)? else {
            return Ok(Verdict::NoFailure { runs: 1, other: None });
        };
        let is_faulty = prediction.fault().is_some() && !query.allows_faults;
        let is_unspecified = prediction.has(FindingKind::UnspecifiedOutput) && !query.allows_faults;
        let is_launched = self.may_launch_on_both(&prediction);
        let case = &if is_launched { case.clone() } else { case.without_call() };

        let (mut other, mut rate, mut seen) = (None, Rate::default(), None);
        while rate.runs < if is_faulty { 1 } else { query.runs } {
            let (mut pair, mut limits) =
                (early.take().map_or_else(|| self.first_run(case, query), Ok)?, self.timeouts.first());
            while let Some(fairer) = self.timeouts.fairer(&pair, &prediction, limits).filter(|_| !is_faulty) {
                (pair, limits) = (self.run_both(case, query.start, fairer)?, fairer);
            }
            let look = self.read(&Run { case, map, prediction: &prediction, pair: &pair, limits }, query)?;
            let is_wanted = |signature: &Signature| {
                let is_described = |pattern| signature.is_described_by(pattern, pair.of(signature.side));
                query.oracle.is_none_or(|oracle| oracle.covers(signature.oracle))
                    && query.pattern.as_ref().is_none_or(is_described)
            };
            // An unspecified value excuses no other value, but a division by zero may well bring a process down.
            let is_excused = |signature: &Signature| {
                !signature.is_in_compiler && (is_faulty || (is_unspecified && signature.oracle != Oracle::Mismatch))
            };
            rate.count(matches!(&look, Look::Failure(signature, _) if is_wanted(signature) && !is_excused(signature)));
            match look {
                Look::Failure(signature, differences) if rate.hits > 0 => {
                    let needs_no_kernel = signature.oracle != Oracle::Mismatch
                        && self.needs_no_kernel(case, &signature, pair.of(signature.side), query)?;
                    return Ok(Verdict::Failure(Box::new(Failure {
                        signature,
                        rate,
                        pair,
                        differences,
                        prediction,
                        needs_no_kernel,
                    })));
                }
                Look::Failure(signature, _) if is_excused(&signature) => seen = Some(signature),
                Look::Settled(verdict) if matches!(*verdict, Verdict::Allowed(..)) && (is_faulty || is_unspecified) => {
                    seen = Some(Signature::mismatch())
                }
                Look::Settled(verdict) if !is_faulty => return Ok(*verdict),
                // Twice is no accident, and more runs would only meet it again.
                Look::Failure(signature, _) if other.as_ref() == Some(&signature) && rate.runs == 2 => break,
                Look::Failure(signature, _) => other = Some(signature),
                Look::Settled(_) | Look::Nothing => {}
            }
            if seen.is_some() {
                break;
            }
        }
        Ok(match () {
            () if is_faulty || is_unspecified => {
                Verdict::KernelFault { prediction, seen: is_launched.then_some(seen.or(other)) }
            }
            () if is_launched => Verdict::NoFailure { runs: rate.runs, other },
            () => Verdict::Endless(prediction),
        })
    }

    /// The prediction, and the first run where that need not wait for it. `None` if a sample shows all to be well.
    fn start(&self, case: &Case, query: &Query) -> Result<Option<(Prediction, Option<Pair>)>, Problem> {
        const LEAST_SAMPLE: Duration = Duration::from_secs(1);
        if self.has_gpu() {
            return Ok(Some((self.predict(case)?, None)));
        }
        let (started, agree) = (Instant::now(), AtomicBool::new(false));
        let is_enough = || agree.load(Ordering::Relaxed) && started.elapsed() > LEAST_SAMPLE;
        let (prediction, pair) = os::side_by_side(
            || self.predict_until(case, self.timeouts.prediction(), &is_enough),
            || {
                self.first_run(case, query)
                    .inspect(|pair| agree.store(query.may_sample && pair.agreed().is_some(), Ordering::Relaxed))
            },
        );
        let (prediction, pair) = (prediction?, pair?);
        Ok(match pair.agreed().filter(|_| prediction.is_sample()) {
            Some(outputs) if fits_sample(case, outputs, &prediction) => None,
            Some(_) => Some((self.predict(case)?, Some(pair))),
            None => Some((prediction, Some(pair))),
        })
    }

    /// A crash needs no second side, which may take long over what the first has died of.
    fn first_run(&self, case: &Case, query: &Query) -> Result<Pair, Problem> {
        let (limits, has_crashed) = (self.timeouts.first(), AtomicBool::new(false));
        let is_wanted = query.pattern.is_none() && query.oracle.is_none_or(|oracle| oracle == Oracle::Crash);
        let run_tested = || {
            let note = |outcome: &Outcome| {
                has_crashed.store(is_wanted && matches!(outcome.fate, Fate::Crashed { .. }), Ordering::Relaxed)
            };
            self.run(Which::Tested, case, query.start, limits).inspect(note)
        };
        let run_reference =
            || self.run_unless(Which::Reference, case, query.start, limits, &|| has_crashed.load(Ordering::Relaxed));
        let (tested, reference) = os::side_by_side(run_tested, run_reference);
        Ok(Pair { tested: tested?, reference: reference? })
    }

    fn read(&self, run: &Run, query: &Query) -> anyhow::Result<Look> {
        let signatures = Which::BOTH.into_iter().filter_map(|which| Signature::of(which, run.pair.of(which)));
        let is_asked = |signature: &Signature| query.oracle.is_some_and(|oracle| oracle.covers(signature.oracle));
        if let Some(signature) = signatures.min_by_key(|signature| (!is_asked(signature), signature.needs_witness())) {
            return self.read_failure(run, signature, query);
        }
        let Some(outputs @ [tested, _]) = run.pair.outputs() else {
            let has = |fate: Fate| run.pair.tested.fate == fate || run.pair.reference.fate == fate;
            let why = match run.prediction.findings().find(|finding| finding.kind.is_gap()) {
                _ if has(Fate::Exhausted) => "a worker was stopped for using too much memory or printing without end; CLREDUCE_WORKER_MEMORY_MB sets the limit".into(),
                _ if has(Fate::Starved) => "the machine is too busy for a worker to get anywhere".into(),
                Some(gap) if self.sides.iter().any(|side| side.spec().is_interpreter()) => format!("the interpreter cannot stand as a side: {}", gap.message),
                _ => "a worker was killed from outside, twice".into(),
            };
            return Ok(Verdict::Unsure(why).into());
        };
        let Comparison { wrong, allowed, freedom, is_unbounded } = Comparison::of(run.case, outputs, run.prediction);
        if let Some(differences) = wrong.into_iter().next() {
            return Ok(match differences.blame {
                Blame::BothAlike if !self.trusts_interpreter_alone() => Verdict::Outvoted(differences).into(),
                Blame::Unknown if run.prediction.fault().is_none() && !self.is_either_steady(run)? => {
                    Verdict::Unsure("both sides give other results from run to run, so neither is a reference".into())
                        .into()
                }
                _ => Look::Failure(Signature::mismatch(), differences),
            });
        }
        if let Some((setup, strict)) = self.strict(run.case).filter(|_| is_unbounded)
            && let Ok(Verdict::Failure(failure)) = setup.examine(&strict, &Query { runs: 1, ..query.clone() }, run.map)
            && failure.signature.oracle == Oracle::Mismatch
            && query.oracle.is_none_or(|oracle| oracle == Oracle::Mismatch)
        {
            return Ok(Verdict::StrictFailure(Box::new((setup, strict, *failure))).into());
        }
        let unexpected =
            if query.uses_expected { unexpected(&run.case.launch, tested) } else { Differences::default() };
        Ok(match () {
            () if query.oracle.is_some_and(|oracle| oracle != Oracle::Mismatch) => Look::Nothing,
            () if !allowed.is_empty() && run.prediction.has_gap() && freedom.is_exact() => Verdict::Unsure(
                "the results differ a little, and it could not be checked whether rounding is the cause".into(),
            )
            .into(),
            () if !allowed.is_empty() => Verdict::Allowed(allowed, freedom).into(),
            () if !unexpected.is_empty() => Verdict::Unexpected(unexpected, run.prediction.clone()).into(),
            () => Look::Nothing,
        })
    }

    fn read_failure(&self, run: &Run, signature: Signature, query: &Query) -> anyhow::Result<Look> {
        let (side, outcome) = (self.side(signature.side), run.pair.of(signature.side));
        let is_witnessed = self.is_witnessed(&signature, run.pair, run.prediction, run.limits);
        let log = run.map.translate(&outcome.rejection());
        if let Some(excuse) = support::excuse(run.case, side, &signature, outcome)
            .filter(|_| is_witnessed || signature.oracle == Oracle::Error)
        {
            bail!("{}", format!("{excuse}\n{log}").trim_end());
        }
        // A driver may decline a launch. One that is only there to compare with is not accused for that unasked.
        let is_bystander = signature.side == Which::Reference && !self.is_one_device();
        if signature.oracle == Oracle::Error && is_bystander && query.oracle != Some(Oracle::Error) {
            let advice =
                "name another reference, such as `--ref-driver interpreter`, or reduce this with --oracle error";
            return Ok(Verdict::Unsure(format!("there is nothing to compare with: {signature}; {advice}")).into());
        }
        if is_witnessed || (run.prediction.fault().is_some() && !signature.is_in_compiler && !query.allows_faults) {
            return Ok(Look::Failure(signature, Differences::default()));
        }
        // What stops both sides alike is likelier the machine than the kernel.
        if !side.hindrances()?.is_empty() {
            self.needs_no_kernel(run.case, &signature, outcome, query)?;
        }
        self.rule_out_confinement(run.case, signature.side)?;
        Ok(match signature.oracle {
            Oracle::BuildError => bail!(
                "the kernel does not build on {}:\n{log}\nFix it, or add the options that your application builds it with.",
                side.device().name
            ),
            Oracle::Hang if !run.prediction.ends() && !signature.is_in_compiler && signature.phase == Phase::Launch => Verdict::Endless(run.prediction.clone()),
            _ => Verdict::Unsure(format!(
                "nothing vouches for the kernel against this: {signature}; raise --timeout, or name a reference that finishes, with --ref-driver or --ref-device"
            )),
        }
        .into())
    }

    /// Whether something shows that the side with this signature could have finished. The interpreter can show that
    /// a kernel ends, but it is no compiler, and says nothing of what one must accept or how soon.
    pub(super) fn is_witnessed(
        &self,
        signature: &Signature,
        pair: &Pair,
        prediction: &Prediction,
        limits: Limits,
    ) -> bool {
        let other = pair.of(signature.side.other());
        let is_driver = !self.side(signature.side.other()).spec().is_interpreter();
        let other_finishes = is_driver && (other.outputs().is_some() || other.phase > Phase::Read);
        match signature.oracle {
            _ if !signature.needs_witness() => true,
            Oracle::Hang if !signature.is_in_compiler => other_finishes || Timeouts::is_witness(prediction, limits),
            Oracle::SlowCompile => other_finishes && Timeouts::slow_compile(other) <= limits.build,
            _ => other_finishes,
        }
    }

    /// Whether the interpreter's word alone may convict both sides: they are one vendor's, and are the kind of
    /// device that it assumes.
    pub(super) fn trusts_interpreter_alone(&self) -> bool {
        let [tested, reference] = Which::BOTH.map(|which| self.side(which).device());
        tested.platform == reference.platform && tested.address_bits == 64 && tested.is_little_endian
    }

    /// Whether at least one side gives the same values again.
    fn is_either_steady(&self, run: &Run) -> Result<bool, Problem> {
        for which in [Which::Reference, Which::Tested] {
            let again = self.run(which, run.case, Start::Built, run.limits)?;
            if let Some((first, again)) = run.pair.of(which).outputs().zip(again.outputs())
                && Comparison::of(run.case, [first, again], run.prediction).wrong.is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
