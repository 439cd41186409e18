//! The course of a reduction under an oracle.

use std::time::Instant;

use anyhow::bail;

use super::folder::{Effort, Folder, Identity, State};
use super::{Candidate, Conclusion, Destination, Detection, Input, Narrator, Settings, detect, publish};
use crate::case::Case;
use crate::engine::{self, Accounts, Judge, Stopped, Watcher};
use crate::oracle::{Failure, Oracle, Pursuit, Question, Rig, Side, Verdict, empty_case};
use crate::problem::Problem;
use crate::report::Summary;
use crate::source::{LineMap, SourceFile};
use crate::worker::Phase;
use crate::{os, passes};

pub(crate) enum Ending {
    NothingToReduce(Conclusion),
    Finished(Box<Finished>),
}

pub(crate) struct Finished {
    pub summary: Summary,
    /// The kernel and what to make of it, for a terminal.
    pub text: String,
}

/// Saves each confirmed case, and keeps the accounts.
pub(super) struct Keeper<'a> {
    pub folder: &'a Folder,
    pub state: State,
    pub settings: &'a Settings,
    pub narrator: &'a dyn Narrator,
    pub started: Instant,
    /// How many programs have been sent to a driver in this run, and how many did not build.
    pub builds: &'a dyn Fn() -> (u64, u64),
    pub problem: &'a dyn Fn() -> Option<Problem>,
    /// A case as it is to be saved.
    pub present: &'a dyn Fn(&Case) -> Case,
}

impl Keeper<'_> {
    /// The state as it stands, with this run's effort added to that of earlier ones.
    pub fn current(&self, accounts: &Accounts) -> State {
        let (earlier, (builds, rejected)) = (&self.state.effort, (self.builds)());
        let mut effort = Effort {
            seconds: earlier.seconds + self.started.elapsed().as_secs_f64(),
            builds: earlier.builds + builds,
            rejected_builds: earlier.rejected_builds + rejected,
            passes: earlier.passes.clone(),
        };
        accounts.iter().for_each(|(pass, account)| *effort.passes.entry(pass.clone()).or_default() += account);
        self.state.clone().with_effort(effort)
    }

    /// Runs the engine from `start`, which is saved first. It gives the confirmed cases, the best last.
    pub fn search(&mut self, start: &Case, judge: &dyn Judge, jobs: usize) -> anyhow::Result<(Vec<Case>, Stopped)> {
        self.confirmed(start, &Accounts::new())?;
        let reduction = engine::reduce(start.clone(), passes::ALL, judge, jobs, self)?;
        self.state.effort.passes = self.current(&reduction.accounts).effort.passes;
        match (self.problem)() {
            Some(problem) if !os::interrupted() => bail!(problem),
            _ => Ok((reduction.confirmed.iter().map(self.present).collect(), reduction.stopped)),
        }
    }
}

impl Watcher for Keeper<'_> {
    fn progress(&mut self, pass: &'static str, tokens: usize, variants: u64) {
        self.narrator.progress(pass, tokens, variants);
    }

    fn confirmed(&mut self, case: &Case, accounts: &Accounts) -> anyhow::Result<()> {
        self.folder.save(&self.current(accounts), &(self.present)(case), Vec::new())
    }

    fn should_stop(&self) -> Option<Stopped> {
        let is_late = self.settings.time_limit.is_some_and(|limit| self.started.elapsed() > limit);
        (os::interrupted() || (self.problem)().is_some())
            .then_some(Stopped::Interrupt)
            .or(is_late.then_some(Stopped::TimeLimit))
    }
}

pub(super) fn digest(text: impl std::fmt::Debug) -> String {
    blake3::hash(format!("{text:?}").as_bytes()).to_hex()[..32].to_owned()
}

fn identity(input: &Input, rig: &Rig, settings: &Settings) -> Identity {
    let (case, question) = (&input.candidates[0].case, &settings.question);
    let tokens: Vec<&str> = crate::syntax::token::tokens(case.source()).map(|token| token.text).collect();
    let side = |side: &Side| digest((&side.spec.driver, &side.spec.options, &side.spec.env, side.device.to_string()));
    let parts = [
        ("input", digest(tokens)),
        ("launch", digest(case.launch.write().text)),
        ("tested side", side(&rig.tested)),
        ("reference side", side(&rig.reference)),
        ("oracle's --match", digest(question.pattern.as_ref().map(regex::Regex::as_str))),
        ("guard's setting", digest((settings.no_guard, question.allows_faults))),
    ];
    parts.into_iter().map(|(what, digest)| (what.to_owned(), digest)).collect()
}

pub(crate) fn reduce(
    rig: &Rig,
    file: &SourceFile,
    settings: &Settings,
    destination: &Destination,
    narrator: &dyn Narrator,
) -> anyhow::Result<Ending> {
    let started = Instant::now();
    let inputs: Vec<&std::path::Path> = file.path.iter().chain(&settings.launch.file).map(AsRef::as_ref).collect();
    let folder = Folder::open(destination, &inputs)?;
    let input = Input::load(file, &settings.launch, Some(&rig.tested), narrator)?;
    let identity = identity(&input, rig, settings);
    let resumed = folder.resumed(&identity, file.language())?;
    let found = match &resumed {
        Some((state, case)) => verify_saved(rig, state, case, settings, narrator)?,
        None => detect(rig, &input, &settings.question, narrator)?,
    };
    let Verdict::Failure(failure) = &found.verdict else { return Ok(Ending::NothingToReduce(found.conclusion(rig))) };
    let conclusion = found.conclusion(rig);
    narrator.say(
        &[format!("found: {}", conclusion.reason)]
            .into_iter()
            .chain(conclusion.details)
            .collect::<Vec<_>>()
            .join("\n  "),
    );

    if failure.signature.oracle == Oracle::Hang && failure.signature.phase == Phase::Launch {
        super::check_hang_is_allowed(rig.side(failure.signature.side), settings.may_hang_gpu)?;
    }

    let original = resumed.is_none().then_some((&found.candidate.case, &**failure));
    let mut start =
        if failure.needs_no_kernel { empty_case(&found.candidate.case) } else { found.candidate.case.clone() };
    let pursuit = Pursuit::new(rig, &start, failure, settings.question.pattern.clone())?;
    if pursuit.rate().is_flaky() {
        narrator.say(&format!("it shows in {}, so each variant is run until it fails about as often", pursuit.rate()));
    }
    if settings.anonymize && !failure.needs_no_kernel {
        start = passes::anonymous(&start).formatted();
        if !pursuit.confirm(&start) {
            bail!(pursuit.problem().unwrap_or(Problem::Undecided(
                "the failure goes away when names and strings are replaced, so it cannot be anonymized".into()
            )));
        }
    }
    let state = resumed.map_or_else(
        || State::new(identity, Some(failure.signature.clone()), pursuit.rate(), &found.candidate.case),
        |(state, _)| state,
    );
    let builds = || {
        [&rig.tested, &rig.reference]
            .map(Side::builds)
            .into_iter()
            .fold((0, 0), |sum, side| (sum.0 + side.0, sum.1 + side.1))
    };
    let mut keeper = Keeper {
        folder: &folder,
        state,
        settings,
        narrator,
        started,
        builds: &builds,
        problem: &|| pursuit.problem(),
        present: &Case::formatted,
    };
    let jobs = usable_jobs(rig, &start, settings.jobs, narrator);
    loop {
        let (confirmed, stopped) = if failure.needs_no_kernel {
            (vec![start.clone()], Stopped::Fixpoint)
        } else {
            keeper.search(&start, &pursuit, jobs)?
        };
        let was_flaky = pursuit.rate().is_flaky();
        let result = publish::Publication { rig, pursuit: &pursuit, keeper: &keeper, original, first: failure, jobs };
        let (finished, case) = result.publish(confirmed, stopped)?;
        // A failure that turns out to be flaky only now has been reduced as if misses were final.
        if was_flaky || !pursuit.rate().is_flaky() || failure.needs_no_kernel || keeper.should_stop().is_some() {
            return Ok(Ending::Finished(Box::new(finished)));
        }
        (start, keeper.state.rate) = (case, pursuit.rate());
    }
}

/// The saved case is not trusted until it has failed again, in the same way.
fn verify_saved(
    rig: &Rig,
    state: &State,
    case: &Case,
    settings: &Settings,
    narrator: &dyn Narrator,
) -> anyhow::Result<Detection> {
    let Some(signature) = state
        .signature
        .as_ref()
        .filter(|signature| settings.question.oracle.is_none_or(|oracle| oracle == signature.oracle))
    else {
        bail!("cannot resume: the oracle has changed\nRestore it, or start again with --force.");
    };
    narrator.say(&format!("resuming from {} tokens", case.size().tokens));
    let runs = settings.question.runs.max(if state.rate.is_flaky() { 60 } else { 1 });
    let question = Question { oracle: Some(signature.oracle), runs, ..settings.question.clone() };
    let candidate =
        Candidate { case: case.clone(), map: LineMap::of_file("reduced.cl".into()), guess: None, left_open: None };
    match rig.examine(case, &question, &candidate.map)? {
        Verdict::Failure(failure)
            if signature.oracle == Oracle::Mismatch
                || signature.recurs_in(failure.pair.of(signature.side), question.pattern.as_ref()) =>
        {
            let rate = if state.rate.is_flaky() { state.rate } else { failure.rate };
            Ok(Detection { candidate, verdict: Verdict::Failure(Box::new(Failure { rate, ..*failure })) })
        }
        _ => bail!(Problem::Undecided(format!(
            "cannot resume: the saved case no longer shows the {signature}\nStart again with --force."
        ))),
    }
}

/// Each worker holds a context and a copy of the buffers on the device.
fn usable_jobs(rig: &Rig, case: &Case, wanted: usize, narrator: &dyn Narrator) -> usize {
    const CONTEXT_BYTES: u64 = 600 << 20;
    let buffers: u64 = case.launch.memories().map(|(_, memory)| memory.data.bytes.len() as u64).sum();
    let gpus = [&rig.tested.device, &rig.reference.device].into_iter().filter(|device| device.may_freeze());
    let most = gpus
        .map(|device| (device.memory_bytes / 2 / (CONTEXT_BYTES + buffers)).max(1) as usize)
        .min()
        .unwrap_or(wanted);
    if most < wanted {
        narrator.say(&format!("note: the device has memory for {most} jobs, not {wanted}"));
    }
    wanted.min(most)
}
