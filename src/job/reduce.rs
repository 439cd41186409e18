//! The course of a reduction under an oracle.

use std::time::Instant;

use anyhow::bail;

use super::folder::{Folder, Identity, State};
use super::keeper::Keeper;
use super::publish::Publication;
use super::scrutiny::Scrutiny;
use super::{Candidate, Conclusion, Destination, Detection, Input, Narrator, Settings, detect};
use crate::case::Case;
use crate::engine::{Judge, Stopped, Watcher};
use crate::oracle::{Failure, Oracle, Pursuit, Question, Rig, Side, Verdict, empty_case, side_by_side};
use crate::passes;
use crate::problem::Problem;
use crate::report::{Evidence, Summary};
use crate::source::{LineMap, SourceFile};
use crate::worker::Phase;

pub(crate) enum Ending {
    NothingToReduce(Conclusion),
    Finished(Box<Finished>),
}

pub(crate) struct Finished {
    pub summary: Summary,
    /// The kernel and what to make of it, for a terminal.
    pub text: String,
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
    let find = || match &resumed {
        Some((state, case)) => verify_saved(rig, state, case, settings, narrator),
        None => detect(rig, &input, &settings.question, narrator),
    };
    // The search starts with a leap or two, which need not wait for a compiler to load.
    let found = side_by_side(|| rig.tested.warm_up(settings.jobs.min(2), rig.limits()), find).1?;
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
    let extent = keeper.state.original;
    let scrutiny = Scrutiny { rig, pursuit: &pursuit, settings, first: failure, original, extent, started, jobs };
    let result = pursue(start, &mut keeper, &scrutiny)?;
    let publication = Publication { scrutiny: &scrutiny, keeper: &keeper };
    Ok(Ending::Finished(Box::new(match result {
        Pursued::Tested(evidence, stopped) => publication.save(&evidence, stopped)?,
        Pursued::Interrupted(case) => publication.save_interrupted(&case)?,
    })))
}

enum Pursued {
    Tested(Box<Evidence>, Stopped),
    Interrupted(Case),
}

/// Searches, and puts the result to the full test. Where that shows the search to have been misled, it searches again.
fn pursue(mut start: Case, keeper: &mut Keeper, scrutiny: &Scrutiny) -> anyhow::Result<Pursued> {
    let (pursuit, needs_search) = (scrutiny.pursuit, !scrutiny.first.needs_no_kernel);
    let mut has_strayed = false;
    loop {
        let was_flaky = pursuit.rate().is_flaky();
        let judge: &dyn Judge = if has_strayed { scrutiny } else { pursuit };
        let (confirmed, stopped) =
            if needs_search { keeper.search(&start, judge, scrutiny.jobs)? } else { (vec![start], Stopped::Fixpoint) };
        let best = confirmed.len() - 1;
        let passed = if stopped == Stopped::Interrupt {
            Err(Problem::Interrupted)
        } else {
            keeper.narrator.say("testing the result in fresh processes, and gathering evidence");
            scrutiny.last_to_pass(&confirmed)
        };
        let (index, evidence) = match passed {
            Ok(Some(passed)) => passed,
            Ok(None) => bail!(Problem::Undecided(format!(
                "the failure no longer shows, even with the kernel that first showed it; do not trust {}",
                keeper.folder.path.display()
            ))),
            Err(Problem::Interrupted) => return Ok(Pursued::Interrupted(confirmed[best].clone())),
            Err(problem) => bail!(problem),
        };
        if index < best {
            let tokens = evidence.case.size().tokens;
            keeper.narrator.say(&format!("note: the smallest case failed that test; going back to {tokens} tokens"));
        }
        // Until a failure is known to be flaky, each miss is taken for final.
        let was_misled = (index < best && !has_strayed) || (pursuit.rate().is_flaky() && !was_flaky);
        if !was_misled || !needs_search {
            return Ok(Pursued::Tested(Box::new(evidence), stopped));
        }
        if keeper.should_stop() == Some(Stopped::TimeLimit) {
            return Ok(Pursued::Tested(Box::new(evidence), Stopped::TimeLimit));
        }
        has_strayed |= index < best;
        (start, keeper.state.rate) = (evidence.case, pursuit.rate());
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
