//! A reduction in which the two sides and the interpreter are the judge.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use anyhow::{Context, bail};

use super::job::Job;
use super::tester::{Notes, Outline, Tester, Verified};
use super::verify::{FinalFacts, Verifier};
use super::{ReductionEnding, Settings, stages, without_kernel};
use crate::case::{Case, ObservationLevel, Observations};
use crate::cause::{self, CauseSearch, Failing, Findings};
use crate::check::{
    Baseline, Detection, DriverJudge, LastRuns, Query, Strictness, Verdict, detect, detect_saved, empty_case,
    with_flaws_cut,
};
use crate::engine::{BaselineWarning, Confirmed, Decision, Judge, Ruling};
use crate::events::{Reporter, timed};
use crate::input::Input;
use crate::launch::Launch;
use crate::oracle::{Failure, Rate, Reason, Signature, Status, Timeouts};
use crate::os;
use crate::output::{Destination, Folder, Question, State};
use crate::problem::Problem;
use crate::report::{Disclosure, Evidence, Extent, Listing, SidesFacts};
use crate::sides::{Builds, Sides};
use crate::source::SourceFile;

/// A flaky case that was saved is given this many runs to fail again.
const RUNS_TO_RESUME: u32 = 60;

/// A kernel that has been read, and perhaps examined.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub file: SourceFile,
    pub input: Input,
    pub sides: Sides,
    pub detection: Option<Detection>,
}

pub(crate) fn reduce(
    Loaded { file, input, sides, detection }: Loaded,
    started: Instant,
    settings: &Settings,
    destination: &Destination,
    reporter: &dyn Reporter,
) -> anyhow::Result<ReductionEnding> {
    input.refuse_cpp(&settings.sides.tested.options)?;
    let mut job = Job::open(started, &file, input.reads.clone(), settings, destination, reporter)?;
    job.original = Some(Listing { case: &input.candidates[0].case, map: &input.candidates[0].map });
    let guess = || input.guess_instead(&file, &settings.launch);
    let question = question(&input, &sides, settings, &guess);
    let resumed = job.folder.resumed(&question, file.language())?;
    let sides = sides.recounted();
    let find = || match (&resumed, detection) {
        (Some((state, case)), _) => detect_again(&sides, state, case, settings, reporter),
        (None, Some(detection)) => Ok(Detection { sides: detection.sides.recounted(), ..detection }),
        (None, None) => detect(&sides, &input, &Query { end: job.end(), ..settings.query.clone() }, reporter),
    };
    let found =
        timed(reporter, "detect", || os::side_by_side(|| sides.prepare_for_search(settings.sides.jobs), find).1)?;
    let conclusion = found.conclusion();
    let Detection { sides, candidate, verdict: Verdict::Failure(failure), .. } = &found else {
        return Ok(ReductionEnding::NothingToReduce(conclusion));
    };
    reporter.say(&[vec![format!("found: {}", conclusion.reason)], conclusion.details].concat().join("\n  "));
    sides.check_may_chase(&failure.signature)?;
    let oracle = failure.signature.oracle;
    if let Some(longest) = oracle.longest_search.filter(|_| job.time_limit.is_none()) {
        let minutes = longest.as_secs() / 60;
        reporter.say(&format!(
            "note: a {} gets {minutes} minutes; --time-limit gives it more",
            oracle.name.replace('-', " ")
        ));
        job.time_limit = Some(started.elapsed() + longest);
    }

    let is_as_given = resumed.is_none() && found.faulty.is_none();
    let original = is_as_given.then_some(Failing { case: &candidate.case, failure });
    let mut state = resumed.map_or_else(|| State::new(&question, &candidate.case), |(state, _)| state);
    state.strictness = state.strictness.or(found.strictness);
    if failure.needs_no_kernel
        && let Some(finished) = without_kernel::reduce(&job, sides, &candidate.case, &failure.signature, &state)?
    {
        return Ok(with_own_faults(ReductionEnding::Finished(finished.into()), &found));
    }
    let judge = DriverJudge { sides, pattern: settings.query.pattern.as_ref() };
    let start = first_confirmed(&judge, &candidate.case, failure, reporter)?;
    let jobs = usable_jobs(sides, &start.case, settings.sides.jobs, reporter);
    let tester = DriverTester {
        job: &job,
        judge,
        original,
        extent: state.original,
        strictness: state.strictness,
        needs_kernel: !failure.needs_no_kernel,
        jobs,
    };
    Ok(with_own_faults(stages::run(&job, &tester, start, state, jobs)?, &found))
}

fn with_own_faults(mut ending: ReductionEnding, found: &Detection) -> ReductionEnding {
    if let ReductionEnding::Finished(finished) = &mut ending {
        finished.text.extend(found.own_faults().into_iter().map(|line| format!("\n{line}")));
    }
    ending
}

fn question<'a>(
    input: &'a Input,
    sides: &'a Sides,
    settings: &'a Settings,
    guess: &'a dyn Fn() -> Option<Launch>,
) -> Question<'a> {
    Question::ByDriver {
        case: &input.candidates[0].case,
        sides,
        query: &settings.query,
        no_guard: settings.sides.no_guard,
        guess,
    }
}

/// The case in a folder that was opened to resume. It is an error if that is of another kernel.
pub(crate) fn saved_case(
    folder: &Folder,
    Loaded { file, input, sides, .. }: &Loaded,
    settings: &Settings,
) -> anyhow::Result<Option<Case>> {
    let guess = || input.guess_instead(file, &settings.launch);
    Ok(folder.resumed(&question(input, sides, settings, &guess), file.language())?.map(|(_, case)| case))
}

fn first_confirmed(
    judge: &DriverJudge,
    case: &Case,
    failure: &Failure,
    reporter: &dyn Reporter,
) -> Result<Confirmed<Baseline>, Problem> {
    let case = if failure.needs_no_kernel { empty_case(case) } else { case.clone() };
    let prediction =
        if failure.needs_no_kernel { judge.sides.guard().predict(&case)? } else { failure.prediction.clone() };
    let failure = Failure { prediction, ..failure.clone() };
    let mut start = Confirmed { baseline: Baseline::of(&case, &failure), case };
    if failure.rate.is_flaky() {
        start.baseline = judge.measured(&start, &failure.prediction, failure.rate)?;
        reporter
            .say(&format!("it shows in {}, so each variant is run until it fails about as often", start.baseline.rate));
    }
    Ok(start)
}

/// The saved case is not trusted until it has failed again, in the same way.
fn detect_again(
    sides: &Sides,
    state: &State,
    case: &Case,
    settings: &Settings,
    reporter: &dyn Reporter,
) -> anyhow::Result<Detection> {
    settings.launch.check_options(&case.launch.options).context("cannot resume")?;
    let asked = settings.query.oracle;
    let Some(signature) =
        state.signature.as_ref().filter(|saved| asked.is_none_or(|oracle| oracle.covers(saved.oracle)))
    else {
        bail!("cannot resume: the oracle has changed\nRestore it, or start again with --force.");
    };
    reporter.say(&format!("resuming from {} tokens", case.size().tokens));
    let runs = settings.query.runs.max(if state.rate.is_flaky() { RUNS_TO_RESUME } else { 1 });
    // The run that saved it may have been told to allow a fault. The search then tries to cut it.
    let query = Query { oracle: Some(signature.oracle), runs, allows_faults: true, ..settings.query.clone() };
    let mut found = detect_saved(sides, case, &query)?;
    match &mut found.verdict {
        Verdict::Failure(failure)
            if !failure.signature.oracle.has_lasting_signature
                || signature.recurs_in(failure.pair.of(signature.side), query.pattern.as_ref()) =>
        {
            failure.rate = if state.rate.is_flaky() { state.rate } else { failure.rate };
            Ok(found)
        }
        _ => bail!(Problem::Undecided(format!(
            "cannot resume: the saved case no longer shows the {signature}\nStart again with --force."
        ))),
    }
}

fn usable_jobs(sides: &Sides, case: &Case, wanted: usize, reporter: &dyn Reporter) -> usize {
    let room = sides.fit_jobs(case, wanted);
    if room < wanted {
        reporter.say(&format!("note: there is memory for {room} jobs, not {wanted}"));
    }
    room
}

struct DriverTester<'a> {
    job: &'a Job<'a>,
    judge: DriverJudge<'a>,
    /// Not at hand after a resume, or once its faults are cut away.
    original: Option<Failing<'a>>,
    /// The size of the original.
    extent: Extent,
    strictness: Option<Strictness>,
    needs_kernel: bool,
    jobs: usize,
}

impl DriverTester<'_> {
    fn verifier(&self) -> Verifier<'_> {
        Verifier {
            judge: self.judge,
            jobs: self.jobs,
            original_tokens: self.extent.tokens,
            is_anonymous: self.job.settings.anonymize,
        }
    }

    fn find_cause(
        &self,
        case: &Case,
        FinalFacts { failure, needed, shows_in_trials, .. }: &FinalFacts,
    ) -> Result<Findings, Problem> {
        let Job { settings, started, .. } = self.job;
        let has_time = self.job.end().is_none_or(|end| end > Instant::now() + Timeouts::SHORTEST_CAUSE);
        // One run says little about a failure that comes and goes.
        if !settings.seeks_cause || !has_time || failure.rate.is_flaky() || !self.needs_kernel {
            return Ok(Findings::default());
        }
        let sides = self.judge.sides;
        let mut findings = cause::find(&CauseSearch {
            sides,
            result: Failing { case, failure },
            original: self.original,
            shows_in_trials: *shows_in_trials,
            pattern: self.judge.pattern,
            also_drivers: &settings.sides.also_drivers,
            jobs: self.jobs,
            spent: started.elapsed(),
            end: self.job.end(),
        })?;
        // Debug information holds the folders that the compiler worked in, and with `-g3` its macros.
        let options = sides.side(failure.side()).spec().options_for(case);
        let has_debug_information = options.words().any(|word| word.starts_with("-g"));
        let withheld = &Disclosure::negotiable(sides) - needed;
        findings.files.retain(|(_, content)| !has_debug_information && !Disclosure::is_revealing(content, &withheld));
        Ok(findings)
    }
}

impl Judge for DriverTester<'_> {
    type Subject = Case;
    type Baseline = Baseline;
    type Reason = Reason;
    type LastRuns = LastRuns;

    fn judge(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        self.judge.judge(baseline, variant)
    }

    fn confirm(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        if baseline.is_distrusted {
            return Ok(self.conclude(baseline, variant)?.map(|(own, _)| own));
        }
        self.judge.confirm(baseline, variant)
    }

    fn conclude(
        &self,
        baseline: &Baseline,
        variant: &Case,
    ) -> Result<Decision<(Baseline, Option<LastRuns>), Reason>, Problem> {
        let decision = self.judge.conclude(baseline, variant)?;
        // Otherwise a second search would take the first one's way again, to a case that fails only in our workers.
        if baseline.is_distrusted
            && let Decision::Accept((own, Some(last))) = &decision
            && self.verifier().is_missed_by_repro(own, &variant.formatted(), last)?
        {
            return Ok(Decision::Reject(Reason::FinalCheck));
        }
        Ok(decision)
    }

    fn is_cheap(reason: &Reason) -> bool {
        DriverJudge::is_cheap(reason)
    }

    fn observe(&self, baseline: &Baseline, case: &Case, watch: ObservationLevel) -> Observations {
        self.judge.observe(baseline, case, watch)
    }

    fn recalibrate(
        &self,
        confirmed: &Confirmed<Baseline>,
        symptom: BaselineWarning,
    ) -> Result<Option<Baseline>, Problem> {
        self.judge.recalibrate(confirmed, symptom)
    }
}

impl Tester for DriverTester<'_> {
    type Facts = FinalFacts;

    fn rate(baseline: &Baseline) -> Rate {
        baseline.rate
    }

    fn with_rate(baseline: &Baseline, rate: Rate) -> Baseline {
        baseline.with_rate(rate)
    }

    fn distrusted(baseline: &Baseline) -> Baseline {
        baseline.distrusted()
    }

    fn signature(baseline: &Baseline) -> Option<Signature> {
        Some(Signature::clone(&baseline.signature))
    }

    fn renamed(baseline: &Baseline, names: &HashMap<String, String>) -> Option<Baseline> {
        baseline.renamed(names)
    }

    fn builds(&self) -> Builds {
        self.judge.sides.builds()
    }

    fn presented(&self, confirmed: &Confirmed<Baseline>) -> Case {
        confirmed.case.formatted()
    }

    fn cut(&self, confirmed: &Confirmed<Baseline>) -> Result<Option<Confirmed<Baseline>>, Problem> {
        if matches!(confirmed.baseline.status, Status::Clean | Status::Off) {
            return Ok(None);
        }
        let Confirmed { case, baseline } = confirmed;
        let predict = |case: &Case| match self.job.is_late() {
            true => Ok(None),
            false => self.judge.predict(baseline, case).map(Some),
        };
        let clean = with_flaws_cut(case, predict, |case, prediction| {
            let confirmed = self.judge.confirm(&baseline.allowing(&case, prediction), &case)?.accepted();
            Ok(confirmed.map(|baseline| Confirmed { case, baseline }))
        })?;
        if clean.is_some() {
            self.job.reporter.say("the failure still shows with the kernel's faults and gaps cut away, so all from here on is checked in full");
        }
        Ok(clean)
    }

    fn verify(
        &self,
        confirmed: &Confirmed<Baseline>,
        last_runs: Option<&LastRuns>,
    ) -> Result<Option<Verified<FinalFacts>>, Problem> {
        self.verifier().verify(confirmed, last_runs)
    }

    fn explain(
        &self,
        Verified { case, facts, .. }: Verified<FinalFacts>,
        notes: Notes,
    ) -> Result<Option<Evidence>, Problem> {
        let findings = self.find_cause(&case, &facts)?;
        let FinalFacts { failure, sides, needed, waited, repro, .. } = facts;
        let settings = needed.iter().map(|setting| Disclosure::shown(setting, true));
        let first_wrong = failure.differences.sample.first();
        Ok(Some(Evidence {
            value_trace: first_wrong.and_then(|wrong| self.judge.sides.guard().value_trace(&case, wrong)),
            device: self.judge.sides.side(failure.side()).device().clone(),
            kept: self.job.settings.anonymize.then(|| settings.chain(notes.kept).collect()),
            strictness: self.strictness,
            original: self.extent,
            is_cut_short: notes.is_cut_short,
            case,
            failure,
            sides,
            findings,
            repro,
            waited,
        }))
    }

    fn before_drift(
        &self,
        evidence: &Evidence,
        confirmed: &[Confirmed<Baseline>],
    ) -> Result<Option<Confirmed<Baseline>>, Problem> {
        let Some((switch, side)) = evidence.findings.lost_cure() else { return Ok(None) };
        for Confirmed { case, baseline } in confirmed.iter().rev().skip(1) {
            let baseline = baseline.cured_on(side);
            if self.judge.keeps_cure(&baseline, case, &self.judge.predict(&baseline, case)?)? {
                self.job.reporter.say(&format!(
                    "{switch} cures your kernel and not this result, which is another bug; searching again for yours"
                ));
                return Ok(Some(Confirmed { case: case.clone(), baseline }));
            }
        }
        Ok(None)
    }

    fn needs_kernel(&self) -> bool {
        self.needs_kernel
    }

    fn outline(&self, baseline: &Baseline) -> Outline {
        let disclosure = Disclosure { needed: BTreeSet::new(), is_anonymous: self.job.settings.anonymize };
        let sides = Some(SidesFacts::new(self.judge.sides, &disclosure));
        Outline { sides, guard: baseline.status }
    }
}
