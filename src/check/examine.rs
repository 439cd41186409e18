//! The first look at a case: does it fail, how, and whose fault is that?

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::bail;

use super::{Query, Strictness, Verdict, machine};
use crate::case::Case;
use crate::interpreter::{Cause, FindingKind, Mark, Outputs};
use crate::launch::is_fast_math;
use crate::oracle::{
    Blame, Classification, Differences, Distance, Failure, Oracle, Pair, Prediction, Rate, Round, Signature, Stop,
    Unwitnessed, Which, classify, distance_from_rounding, unexpected,
};
use crate::os;
use crate::problem::Problem;
use crate::sides::{Purpose, Sampling, Sides};
use crate::source::LineMap;
use crate::worker::{Fate, Outcome, Phase};

/// Errors are bad input, such as a kernel that does not build; or a `Problem`.
pub(super) fn examine(sides: &Sides, case: &Case, query: &Query, map: &LineMap) -> anyhow::Result<Verdict> {
    let examination = Examination::new(sides, case, query, map)?;
    let (prediction, first) = examination.begin(case, None)?;
    examination.repeat(case, prediction, first)
}

pub(super) struct Examination<'a> {
    pub sides: &'a Sides,
    pub query: &'a Query,
    pub map: &'a LineMap,
}

/// What one round means for the examination.
enum Look {
    Nothing,
    Failure(Signature, Differences),
    /// No further round can change this.
    Settled(Verdict),
}

impl<'a> Examination<'a> {
    pub fn new(sides: &'a Sides, case: &Case, query: &'a Query, map: &'a LineMap) -> anyhow::Result<Examination<'a>> {
        Which::BOTH.into_iter().try_for_each(|which| sides.side(which).check_limits(case))?;
        Ok(Examination { sides, query, map })
    }

    /// The prediction, and the first round where that need not wait for it.
    pub fn begin(&self, case: &Case, sampling: Option<Sampling>) -> Result<(Prediction, Option<Pair>), Problem> {
        let predict = || self.sides.guard().predict_or_sample(case, sampling);
        if self.sides.has_gpu() {
            return Ok((predict()?, None));
        }
        let (prediction, pair) = os::side_by_side(predict, || self.run(case));
        Ok((prediction?, Some(pair?)))
    }

    /// A failure that needs no witness needs no second side, which may take long over what the first has died of.
    fn run(&self, case: &Case) -> Result<Pair, Problem> {
        let Examination { sides, query, .. } = self;
        let limits = sides.timeouts.first();
        let is_decided = AtomicBool::new(false);
        let note = |outcome: &Outcome| {
            let oracle = Signature::of(Which::Tested, outcome).map(|signature| signature.oracle);
            let decides = oracle.is_some_and(|oracle| oracle.witness.is_none() && query.admits(oracle));
            is_decided.store(decides && query.pattern.is_none(), Ordering::Relaxed);
        };
        let (tested, reference) = os::side_by_side(
            || sides.run(Which::Tested, case, query.purpose, limits).inspect(note),
            || sides.run_unless(Which::Reference, case, query.purpose, limits, &|| is_decided.load(Ordering::Relaxed)),
        );
        Ok(Pair { tested: tested?, reference: reference? })
    }

    /// As many of the `wanted` rounds as there are jobs for.
    fn run_side_by_side(&self, case: &Case, wanted: u32) -> Result<Vec<Pair>, Problem> {
        let jobs = self.sides.room_for_jobs(case).unwrap_or(usize::MAX).min(self.query.jobs);
        let rounds = (jobs / 2).clamp(1, wanted as usize);
        os::in_parallel(&vec![(); rounds], rounds, |()| self.run(case)).into_iter().collect()
    }

    /// Makes rounds until one settles it, or the query has had all of its runs.
    pub fn repeat(&self, case: &Case, prediction: Prediction, first: Option<Pair>) -> anyhow::Result<Verdict> {
        let Examination { sides, query, .. } = self;
        let is_faulty = prediction.fault().is_some() && !query.allows_faults;
        let is_unspecified = prediction.has(FindingKind::UnspecifiedOutput) && !query.allows_faults;
        // An unspecified value excuses no other value, but a division by zero may well bring a process down.
        let is_excused = |signature: &Signature| {
            !signature.is_in_compiler && (is_faulty || (is_unspecified && !signature.is_mismatch()))
        };
        let is_launched = sides.may_launch_on_both(&prediction);
        let case = &if is_launched { case.clone() } else { case.without_call() };

        let mut rate = Rate::default();
        // A failure that was seen, but that is not asked about, or that the kernel's own fault excuses.
        let mut other = None;
        let mut has_timed_out = false;
        let wanted = if is_faulty { 1 } else { query.runs };
        let mut ready = Vec::from_iter(first);
        while rate.runs < wanted && (rate.runs == 0 || !ready.is_empty() || !query.is_late()) {
            if ready.is_empty() {
                ready = self.run_side_by_side(case, wanted - rate.runs)?;
            }
            let mut pair = ready.remove(0);
            let mut limits = sides.timeouts.first();
            while let Some(fairer) = sides.timeouts.fairer(&pair, &prediction, limits).filter(|_| !is_faulty) {
                pair = sides.run_both(case, query.purpose, fairer)?;
                limits = fairer;
            }
            has_timed_out |= Which::BOTH.into_iter().any(|which| pair.of(which).fate == Fate::TimedOut);
            let look = self.read(sides.round(case, &prediction, &pair, limits))?;
            let is_hit =
                |signature: &Signature| query.wants(signature, pair.of(signature.side)) && !is_excused(signature);
            rate.count(matches!(&look, Look::Failure(signature, _) if is_hit(signature)));
            match look {
                Look::Failure(signature, differences) if rate.hits > 0 => {
                    let needs_no_kernel = !signature.is_mismatch()
                        && machine::needs_no_kernel(sides, case, &signature, pair.of(signature.side), query)?;
                    let prediction = prediction.for_failure(&signature);
                    let failure = Failure { signature, rate, pair, differences, prediction, needs_no_kernel };
                    return Ok(Verdict::Failure(Box::new(failure)));
                }
                Look::Failure(signature, _) => {
                    // Twice is no accident, and more runs would only meet it again.
                    let is_final = is_excused(&signature) || (rate.runs == 2 && other.as_ref() == Some(&signature));
                    other = Some(signature);
                    if is_final {
                        break;
                    }
                }
                Look::Settled(Verdict::Allowed(..) | Verdict::BeyondRounding(_)) if is_faulty || is_unspecified => {
                    other = Some(Signature::mismatch());
                    break;
                }
                Look::Settled(verdict) if !is_faulty => return Ok(verdict),
                Look::Settled(_) | Look::Nothing => {}
            }
        }
        Ok(if is_faulty || is_unspecified {
            // A side may need all of its time for a large launch, and a faulty kernel is given no more.
            let may_be_slow = prediction.for_all_groups(prediction.work()) > sides.timeouts.first().launch;
            let is_known = is_launched && !(may_be_slow && has_timed_out);
            Verdict::KernelFault { prediction, seen: is_known.then_some(other) }
        } else if is_launched {
            Verdict::NoFailure {
                runs: rate.runs,
                other,
                gap: (prediction.has_gap() || prediction.fault().is_some()).then_some(prediction),
            }
        } else {
            Verdict::Endless(prediction)
        })
    }

    fn read(&self, round: Round) -> anyhow::Result<Look> {
        match classify(round) {
            Classification::Stopped(stops) => {
                let is_asked =
                    |stop: &Stop| self.query.oracle.is_some_and(|oracle| oracle.covers(stop.signature.oracle));
                let chosen = stops.into_iter().min_by_key(|stop| (!is_asked(stop), stop.signature.needs_witness()));
                chosen.map_or(Ok(Look::Nothing), |stop| self.read_stop(round, stop))
            }
            Classification::NoAnswer => Ok(Look::Settled(Verdict::Unsure(why_no_answer(round)))),
            Classification::Wrong(mut wrong) => Ok(self.read_wrong(round, wrong.swap_remove(0))?),
            _ if !self.query.admits(Oracle::MISMATCH) => Ok(Look::Nothing),
            Classification::Allowed { differences, freedom, is_unbounded } => {
                Ok(Look::Settled(self.read_allowed(round, *differences, freedom, is_unbounded)?))
            }
            Classification::Fine => {
                let outputs = round.pair.tested.outputs().filter(|_| self.query.uses_expected);
                let missed =
                    outputs.map(|outputs| unexpected(&round.case.launch, outputs)).filter(|missed| !missed.is_empty());
                Ok(missed.map_or(Look::Nothing, |missed| {
                    Look::Settled(Verdict::Unexpected(missed, round.prediction.clone()))
                }))
            }
        }
    }

    fn read_wrong(&self, round: Round, differences: Differences) -> Result<Look, Problem> {
        if round.outvotes_interpreter(&differences) {
            return Ok(Look::Settled(Verdict::Outvoted(differences)));
        }
        if differences.blame == Blame::Unknown && round.prediction.fault().is_none() && !self.is_either_steady(round)? {
            let why = "both sides give other results from run to run, so neither is a reference";
            return Ok(Look::Settled(Verdict::Unsure(why.into())));
        }
        Ok(Look::Failure(Signature::mismatch(), differences))
    }

    fn read_allowed(
        &self,
        round: Round,
        differences: Differences,
        freedom: Mark,
        is_unbounded: bool,
    ) -> Result<Verdict, Problem> {
        let Round { case, prediction, .. } = round;
        if prediction.has_gap() && freedom.is_exact() {
            let why = "the results differ a little, and it could not be checked whether rounding is the cause";
            return Ok(Verdict::Unsure(why.into()));
        }
        let distance = match prediction.outputs().filter(|_| self.query.may_make_strict && prediction.fault().is_none())
        {
            Some(model) => {
                let distance = |runs: &[Outputs]| distance_from_rounding(&differences, model, runs);
                let are_enough = |runs: &[Outputs]| distance(runs) == Distance::Near || self.query.is_late();
                distance(&self.sides.guard().perturbed(case, &prediction.allowance(case), are_enough)?)
            }
            None => Distance::Near,
        };
        let levels = if distance > Distance::Near {
            Strictness::ALL.len()
        } else {
            usize::from(is_unbounded && self.query.may_make_strict)
        };
        let whole = |sides: &Sides, case: Case, query: &Query| Ok((examine(sides, &case, query, self.map)?, case));
        if let Some(failure) = self.strict_failure(case, &Strictness::ALL[..levels], whole)? {
            return Ok(failure);
        }
        // What the specification does not bound at all, such as a `native_` function, may well be far off.
        if distance == Distance::Far && !differences.are_bounded() && freedom.cause() != Some(Cause::Unstated) {
            return Ok(Verdict::BeyondRounding(differences));
        }
        Ok(Verdict::Allowed(differences, freedom, prediction.has_gap().then(|| prediction.clone())))
    }

    /// A wrong result in the first of these variants of the case that shows one, or a doubt if time runs out.
    /// `examine` gives its verdict with the case that this is on.
    pub fn strict_failure(
        &self,
        case: &Case,
        levels: &[Strictness],
        examine: impl Fn(&Sides, Case, &Query) -> anyhow::Result<(Verdict, Case)>,
    ) -> Result<Option<Verdict>, Problem> {
        let has_fast_side =
            Which::BOTH.into_iter().any(|which| self.sides.side(which).spec().options.words().any(is_fast_math));
        let mut last = (!has_fast_side).then(|| case.digest());
        let query = Query { runs: 1, may_make_strict: false, uses_expected: false, ..self.query.clone() };
        for &level in levels {
            let (sides, strict) = level.apply(self.sides, case);
            if last.replace(strict.digest()) == Some(strict.digest()) {
                continue;
            }
            if self.query.is_late() {
                let why = "the results differ where no bound decides; a longer --time-limit gives time to look further";
                return Ok(Some(Verdict::Unsure(why.into())));
            }
            // A variant may well not build, or have a fault of its own.
            match examine(&sides, strict, &query).map_err(anyhow::Error::downcast::<Problem>) {
                Ok((Verdict::Failure(failure), case)) if failure.signature.is_mismatch() => {
                    return Ok(Some(Verdict::StrictFailure(level, Box::new((sides, case, *failure)))));
                }
                Ok((doubt @ Verdict::Unsure(_), _)) if query.is_late() => return Ok(Some(doubt)),
                Err(Ok(problem)) => return Err(problem),
                _ => {}
            }
        }
        Ok(None)
    }

    fn read_stop(&self, round: Round, Stop { signature, is_witnessed, excuse }: Stop) -> anyhow::Result<Look> {
        let Examination { sides, query, map } = self;
        let side = sides.side(signature.side);
        let outcome = round.pair.of(signature.side);
        let log = map.translate(&outcome.rejection());
        let oracle = signature.oracle;
        if let Some(excuse) = excuse.filter(|_| is_witnessed || oracle.may_be_refusal) {
            bail!("{}", format!("{excuse}\n{log}").trim_end());
        }
        let violation = round.prediction.findings().find(|finding| finding.kind == FindingKind::Invalid);
        if let Some(violation) =
            violation.filter(|_| is_witnessed && signature.is_rejection() && query.oracle != Some(oracle))
        {
            bail!(
                "the kernel is not valid OpenCL C, so {} is right to reject it, though the other side does not: {}\n{log}",
                side.device().name,
                violation.message
            );
        }
        // A driver that is only there to compare with is not accused of a refusal unasked.
        let is_bystander = signature.side == Which::Reference && !sides.is_one_device();
        if oracle.may_be_refusal && is_bystander && query.oracle != Some(oracle) {
            let advice = format!(
                "name another reference, such as `--ref-driver interpreter`, or reduce this with --oracle {oracle}"
            );
            return Ok(Look::Settled(Verdict::Unsure(format!(
                "there is nothing to compare with: {signature}; {advice}"
            ))));
        }
        if is_witnessed || (round.prediction.fault().is_some() && !signature.is_in_compiler && !query.allows_faults) {
            return Ok(Look::Failure(signature, Differences::default()));
        }
        // What stops both sides alike is likelier the machine than the kernel.
        if !side.host_problems()?.is_empty() {
            machine::needs_no_kernel(sides, round.case, &signature, outcome, query)?;
        }
        machine::rule_out_confinement(sides, round.case, signature.side)?;
        let is_in_kernel = signature.phase == Phase::Launch && !signature.is_in_compiler;
        Ok(Look::Settled(match oracle.unwitnessed {
            Unwitnessed::DoesNotBuild => bail!(
                "the kernel does not build on {}:\n{log}\nFix it, or add the options that your application builds it with.",
                side.device().name
            ),
            Unwitnessed::Endless if is_in_kernel && !round.prediction.ends() => {
                Verdict::Endless(round.prediction.clone())
            }
            _ => Verdict::Unsure(format!(
                "nothing vouches for the kernel against this: {signature}; raise --timeout, or name a reference that finishes, with --ref-driver or --ref-device"
            )),
        }))
    }

    /// Whether at least one side gives the same values again.
    fn is_either_steady(&self, round: Round) -> Result<bool, Problem> {
        for which in [Which::Reference, Which::Tested] {
            let again = self.sides.run(which, round.case, Purpose::Trial, round.limits)?;
            let twice = Pair { tested: round.pair.of(which).clone(), reference: again };
            if matches!(
                classify(Round { pair: &twice, ..round }),
                Classification::Fine | Classification::Allowed { .. }
            ) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn why_no_answer(Round { pair, prediction, .. }: Round) -> String {
    let has = |fate: Fate| pair.tested.fate == fate || pair.reference.fate == fate;
    if has(Fate::Exhausted) {
        "a worker was stopped for using too much memory or printing without end; CLREDUCE_WORKER_MEMORY_MB sets the limit".into()
    } else if has(Fate::Starved) {
        "the machine is too busy for a worker to get anywhere".into()
    } else if has(Fate::Uninterpreted) {
        let gap = prediction.findings().find(|finding| finding.kind.is_gap());
        format!(
            "the interpreter cannot stand as a side: {}",
            gap.map_or("it does not finish the launch", |gap| &gap.message)
        )
    } else {
        "a worker was killed from outside, twice".into()
    }
}
