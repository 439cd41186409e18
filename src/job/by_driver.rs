//! A reduction in which the two sides and the interpreter are the judge.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, bail};

use super::reduce::{Checked, Ending, Job, Test};
use super::state::{Identity, State, digest};
use super::{Candidate, Destination, Detection, Input, Narrator, Settings, cut, detect, timed};
use crate::case::{Case, Observations, Watch};
use crate::cause::Failing;
use crate::engine::{Confirmed, Judge, Ruling, Symptom};
use crate::launch::{Launch, LaunchFile, Surroundings};
use crate::oracle::{
    Baseline, Builds, DriverJudge, Failure, Oracle, Query, Rate, Reason, Setup, Signature, Status, Timeouts, Verdict,
    Which, empty_case,
};
use crate::os;
use crate::problem::Problem;
use crate::report::{Disclosure, Evidence, Extent, SideFacts, Summary};
use crate::source::SourceFile;
use crate::syntax::token;

pub(super) struct DriverTest<'a> {
    pub job: &'a Job<'a>,
    pub judge: DriverJudge<'a>,
    /// Not at hand after a resume.
    pub original: Option<Failing<'a>>,
    /// The size of the original.
    pub extent: Extent,
    pub needs_no_kernel: bool,
    pub jobs: usize,
}

pub(crate) fn reduce(
    setup: &Setup,
    file: &SourceFile,
    settings: &Settings,
    destination: &Destination,
    narrator: &dyn Narrator,
) -> anyhow::Result<Ending> {
    let (started, tested) = (Instant::now(), setup.side(Which::Tested).driver());
    let input = timed(narrator, "load", || Input::load(file, &settings.launch, tested, narrator))?;
    input.refuse_cpp(&settings.tested.options)?;
    let mut job = Job::open(started, file, input.reads.clone(), settings, destination, narrator)?;
    let identity = identity(&input, setup, settings, job.folder.saved.as_ref());
    let resumed = job.folder.resumed(&identity, file.language())?;
    if let Some((_, case)) = &resumed {
        settings.launch.check_options(&case.launch.options).context("cannot resume")?;
    }
    let find = || match &resumed {
        Some((state, case)) => verify_saved(setup, state, case, settings, narrator),
        None => detect(setup, &input, &settings.query, narrator),
    };
    // Two workers are left warm by the first run. The others load their compilers on the cores that it leaves idle.
    let warm_up = || {
        let on_cpu = tested.filter(|side| !side.device.may_freeze());
        on_cpu.map(|side| side.warm_up(settings.jobs.saturating_sub(2), setup.timeouts.patient()))
    };
    let found = timed(narrator, "detect", || os::side_by_side(warm_up, find).1)?;
    let (conclusion, Detection { setup, candidate, verdict, .. }) = (found.conclusion(), &found);
    let Verdict::Failure(failure) = verdict else { return Ok(Ending::NothingToReduce(conclusion)) };
    narrator.say(
        &[format!("found: {}", conclusion.reason)]
            .into_iter()
            .chain(conclusion.details)
            .collect::<Vec<_>>()
            .join("\n  "),
    );
    if failure.signature.oracle == Oracle::Hang && !failure.signature.is_in_compiler {
        super::setups::check_hang_is_allowed(setup.side(failure.signature.side), settings.may_hang_gpu)?;
    }
    if failure.signature.oracle == Oracle::SlowCompile && job.time_limit.is_none() {
        let minutes = Timeouts::SLOW_COMPILE_SEARCH.as_secs() / 60;
        narrator.say(&format!("note: a slow compile gets {minutes} minutes; --time-limit gives it more"));
        job.time_limit = Some(started.elapsed() + Timeouts::SLOW_COMPILE_SEARCH);
    }

    let judge = DriverJudge { setup, pattern: settings.query.pattern.as_ref() };
    let start = first_confirmed(&judge, &candidate.case, failure, narrator)?;
    let original = resumed.is_none().then_some(Failing { case: &candidate.case, failure });
    let state = resumed.map_or_else(|| State::new(identity, &candidate.case), |(state, _)| state);
    let (jobs, needs_no_kernel) = (usable_jobs(setup, &start.case, settings.jobs, narrator), failure.needs_no_kernel);
    let test = DriverTest { job: &job, judge, original, extent: state.original, needs_no_kernel, jobs };
    job.run(&test, start, state, if needs_no_kernel { 0 } else { jobs })
}

fn first_confirmed(
    judge: &DriverJudge,
    case: &Case,
    failure: &Failure,
    narrator: &dyn Narrator,
) -> Result<Confirmed<Baseline>, Problem> {
    let case = if failure.needs_no_kernel { empty_case(case) } else { case.clone() };
    let prediction = if failure.needs_no_kernel { judge.setup.predict(&case)? } else { failure.prediction.clone() };
    let failure = Failure { prediction, ..failure.clone() };
    let mut start = Confirmed { baseline: Baseline::of(&case, &failure), case };
    if failure.rate.is_flaky() {
        start.baseline = judge.measured(&start, &failure.prediction, failure.rate)?;
        narrator
            .say(&format!("it shows in {}, so each variant is run until it fails about as often", start.baseline.rate));
    }
    Ok(start)
}

/// Each digest is of the text that format 1 has there.
fn identity(input: &Input, setup: &Setup, settings: &Settings, saved: Option<&State>) -> Identity {
    let (case, query) = (&input.candidates[0].case, &settings.query);
    let tokens: Vec<&str> = token::tokens(case.source()).map(|token| token.text).collect();
    let side = |which| {
        let (spec, device) = (setup.side(which).spec(), setup.side(which).device());
        digest((&spec.driver, spec.options.to_string(), &spec.env, device.to_string()))
    };
    let displaced = saved.zip(input.displaced.as_ref()).and_then(|(state, guess)| {
        let most_bytes = setup.side(Which::Tested).device().most_buffer_bytes;
        let read = LaunchFile::read(&guess.file, &Surroundings { folder: Path::new("."), most_bytes }).ok()?;
        let old = digest(Launch { options: case.launch.options.clone(), ..read.launch }.write().text);
        (state.identity.get("launch") == Some(&old)).then_some(old)
    });
    let parts = [
        ("input", digest(tokens)),
        ("launch", displaced.unwrap_or_else(|| digest(case.launch.write().text))),
        ("tested side", side(Which::Tested)),
        ("reference side", side(Which::Reference)),
        ("oracle's --match", digest(query.pattern.as_ref().map(regex::Regex::as_str))),
        ("guard's setting", digest((settings.no_guard, query.allows_faults))),
    ];
    parts.into_iter().map(|(what, digest)| (what.to_owned(), digest)).collect()
}

/// The saved case is not trusted until it has failed again, in the same way.
fn verify_saved(
    setup: &Setup,
    state: &State,
    case: &Case,
    settings: &Settings,
    narrator: &dyn Narrator,
) -> anyhow::Result<Detection> {
    let asked = settings.query.oracle;
    let Some(signature) =
        state.signature.as_ref().filter(|saved| asked.is_none_or(|oracle| oracle.covers(saved.oracle)))
    else {
        bail!("cannot resume: the oracle has changed\nRestore it, or start again with --force.");
    };
    narrator.say(&format!("resuming from {} tokens", case.size().tokens));
    let runs = settings.query.runs.max(if state.rate.is_flaky() { 60 } else { 1 });
    // An earlier release may have let a fault through. The search then tries to cut it.
    let query = Query { oracle: Some(signature.oracle), runs, allows_faults: true, ..settings.query.clone() };
    let mut found = detect::examine(setup, &Candidate::of_saved(case), &query)?;
    match &mut found.verdict {
        Verdict::Failure(failure)
            if matches!(failure.signature.oracle, Oracle::Mismatch | Oracle::SlowCompile)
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

/// Each worker holds a context and a copy of the buffers on the device.
fn usable_jobs(setup: &Setup, case: &Case, wanted: usize, narrator: &dyn Narrator) -> usize {
    const CONTEXT_BYTES: u64 = 600 << 20;
    let buffers: u64 = case.launch.memories().map(|(_, memory)| memory.data.bytes.len() as u64).sum();
    let gpus = Which::BOTH.map(|which| setup.side(which).device()).into_iter().filter(|device| device.may_freeze());
    let most = gpus
        .map(|device| (device.memory_bytes / 2 / (CONTEXT_BYTES + buffers)).max(1) as usize)
        .min()
        .unwrap_or(wanted);
    if most < wanted {
        narrator.say(&format!("note: the device has memory for {most} jobs, not {wanted}"));
    }
    wanted.min(most)
}

impl DriverTest<'_> {
    pub fn side_facts(&self, needed: BTreeSet<String>) -> [SideFacts; 2] {
        let disclosure = Disclosure { needed, is_anonymous: self.job.settings.anonymize };
        Which::BOTH.map(|which| SideFacts::of(self.judge.setup.side(which), &disclosure))
    }
}

impl Judge for DriverTest<'_> {
    type Baseline = Baseline;
    type Reason = Reason;

    fn judge(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        self.judge.judge(baseline, variant)
    }

    fn confirm(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        self.judge.confirm(baseline, variant)
    }

    fn conclude(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        // A process that crashes takes no worker's place, so some must make room.
        let crashing = self.judge.setup.side(baseline.signature.side).driver();
        if let Some(side) = crashing.filter(|_| baseline.signature.oracle == Oracle::Crash) {
            side.keep_idle(self.jobs.div_ceil(2));
        }
        self.judge.conclude(baseline, variant)
    }

    fn observe(&self, baseline: &Baseline, case: &Case, watch: Watch) -> Observations {
        self.judge.observe(baseline, case, watch)
    }

    fn recalibrate(&self, confirmed: &Confirmed<Baseline>, symptom: Symptom) -> Result<Option<Baseline>, Problem> {
        self.judge.recalibrate(confirmed, symptom)
    }
}

impl Test for DriverTest<'_> {
    fn rate(baseline: &Baseline) -> Rate {
        baseline.rate
    }

    fn with_rate(baseline: &Baseline, rate: Rate) -> Baseline {
        baseline.with_rate(rate)
    }

    fn signature(baseline: &Baseline) -> Option<Signature> {
        Some(Signature::clone(&baseline.signature))
    }

    fn renamed(baseline: &Baseline, names: &HashMap<String, String>) -> Option<Baseline> {
        baseline.renamed(names)
    }

    fn builds(&self) -> Builds {
        self.judge.setup.builds()
    }

    fn presented(&self, confirmed: &Confirmed<Baseline>) -> Case {
        confirmed.case.formatted()
    }

    fn cut(&self, confirmed: &Confirmed<Baseline>) -> Result<Option<Confirmed<Baseline>>, Problem> {
        if matches!(confirmed.baseline.status, Status::Clean | Status::Off) {
            return Ok(None);
        }
        let clean = cut::without_flaws(&self.judge, confirmed)?;
        if clean.is_some() {
            self.job.narrator.say("the failure still shows with the kernel's faults and gaps cut away, so all from here on is checked in full");
        }
        Ok(clean)
    }

    fn check(&self, confirmed: &Confirmed<Baseline>, for_report: bool) -> Result<Option<Checked>, Problem> {
        let checked = |evidence: Evidence| Checked {
            case: evidence.case.clone(),
            rate: evidence.failure.rate,
            evidence: Some(evidence),
            kept: Vec::new(),
        };
        Ok(self.evidence(confirmed, for_report)?.map(checked))
    }

    fn complete(&self, summary: &mut Summary, baseline: &Baseline) {
        [summary.tested, summary.reference] = self.side_facts(BTreeSet::new()).map(Some);
        (summary.guard, summary.needs_kernel) = (baseline.status, !self.needs_no_kernel);
    }
}
