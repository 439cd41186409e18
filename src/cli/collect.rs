//! The commands that gather and sort many cases.

use std::path::{Path, PathBuf};

use super::arguments::{Capture, Import, Triage, Watch};
use super::flags::Judging;
use super::progress::{Progress, diagnose};
use super::{Exit, answer};
use crate::capture::{self, Application, Filter};
use crate::job::{Destination, Narrator, Setups, Silence};
use crate::os::{self, OutputFolder};
use crate::problem::Problem;
use crate::triage::{self, Finding, Index, Reduced, TriageFolder, Triaged};
use crate::watch::{self, Outcome};

/// The notes come last, where they are seen.
fn listing(cases: &[PathBuf], notes: &[String], out: &Path) -> String {
    let paths: String = cases.iter().map(|case| format!("  {}\n", case.display())).collect();
    let listing = match cases {
        [] => "no launch was recorded".into(),
        [only] => format!("recorded:\n{paths}Next: clreduce {}", only.display()),
        _ => format!("recorded:\n{paths}Next, to find and reduce those that fail: clreduce triage {}", out.display()),
    };
    notes.iter().fold(listing, |text, note| format!("{text}\nnote: {note}"))
}

/// Several runs may fill one such folder at the same time.
fn open_captures(out: Option<PathBuf>) -> anyhow::Result<OutputFolder> {
    Destination::new(out, "captured").open(|folder| tempfile::tempfile_in(folder.path()).map(drop))
}

/// Standard output and the exit code are the application's.
pub(super) fn capture(Capture { out, kernel, skip, per_kernel, max_mb, application }: Capture) -> anyhow::Result<Exit> {
    let filter = Filter { kernels: kernel, skip, per_kernel, most_bytes: max_mb.saturating_mul(1 << 20) };
    let settings = Judging::default().settings(Default::default(), false);
    let application =
        Application { words: &application, side: &settings.tested, ends_on_interrupt: false, is_diverted: false };
    let out = open_captures(out)?;
    let captured =
        capture::capture(&application, &out, &filter, &Setups::new(&settings, &Silence), &Progress::plain())?;
    diagnose(&format!("clreduce: {}", listing(&captured.cases, &captured.notes, out.path())));
    Ok(if os::interrupted() { Exit::Interrupted } else { Exit::Passed(captured.exit_code) })
}

pub(super) fn import(Import { dump, out }: Import) -> anyhow::Result<Exit> {
    let settings = Judging::default().settings(Default::default(), false);
    let out = open_captures(out)?;
    let (cases, notes) = capture::import(&dump, &out, &Setups::new(&settings, &Silence))?;
    let exit = answer(&listing(&cases, &[], out.path()), Exit::Done);
    notes.iter().for_each(|note| diagnose(&format!("note: {note}")));
    Ok(exit)
}

pub(super) fn triage(Triage { paths, out, shard, search, judging }: Triage) -> anyhow::Result<Exit> {
    let progress = Progress::live().logging(&judging.logging)?;
    let settings = judging.settings(search, false);
    let destination = Destination::new(out, "triaged");
    let files = triage::find_kernels(&paths, &destination.path)?;
    let folder = TriageFolder::open(&destination, shard, &progress)?;
    let _tidying = os::Tidying::begin();
    let Triaged { index, warnings, problem } =
        triage::triage(&Setups::new(&settings, &progress), &files, &folder, &progress);
    progress.finish();
    let is_empty_shard = index.records().is_empty() && problem.is_none();
    let preface =
        Vec::from_iter(is_empty_shard.then(|| format!("None of the {} files falls to this shard.", files.len())));
    let written = folder.write_index(&serde_json::to_string_pretty(&index)?, &index.markdown(&preface));
    let index_path = folder.markdown_path();
    if let Some(problem) = problem {
        if written.is_ok() && !index.records().is_empty() {
            let next = format!("The index so far is {}; the same command goes on.", index_path.display());
            progress.say(&format!("{}\n{next}", index.headline()));
        }
        return Err(problem);
    }
    written?;
    let report = |reduced: &Reduced| {
        let limit = if reduced.cut_short_after.is_some() {
            " (cut short; the same command with more time goes on)"
        } else {
            ""
        };
        format!("  {}{limit}", folder.path().join(&reduced.report).display())
    };
    let next = match shard {
        Some(_) => "When all shards are done, run the same command without --shard to merge them.".into(),
        None => format!("The index is {}.", index_path.display()),
    };
    let lines =
        [index.headline()].into_iter().chain(preface).chain(index.reports().map(report)).chain(warnings).chain([next]);
    // A shard that finds nothing has still done its part.
    let exit = if shard.is_some() { Exit::Done } else { exit_of(&index) };
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}

fn exit_of(index: &Index) -> Exit {
    if index.has_failures() {
        Exit::Done
    } else if index.has_verdicts() {
        Exit::NothingToReduce
    } else if index.records().iter().all(|record| record.finding == Finding::BadInput) {
        Exit::BadInput
    } else {
        Exit::Undecided
    }
}

pub(super) fn watch(Watch { out, json, max_mb, search, judging, application }: Watch) -> anyhow::Result<Exit> {
    let progress = Progress::plain().logging(&judging.logging)?;
    let mut settings = judging.settings(search, false);
    anyhow::ensure!(
        settings.launch.file.is_none() && settings.launch.global.is_none() && settings.launch.local.is_none(),
        "the application makes its own launches, so --launch, --global and --local do not apply"
    );
    // The application has given the driver these very options.
    settings.launch.trusts_options = true;
    let folder = TriageFolder::open(&Destination::new(out, "triaged"), None, &progress)?;
    // The application's own source is not to be published.
    let private = settings.anonymize.then(os::GuardedFolder::new).transpose()?;
    let are_kept = private.is_none();
    let launches =
        Destination::new(None, private.as_ref().map_or(folder.path().join("launches"), |private| private.path.clone()));
    let launches = launches.open(|_| Ok(()))?;

    let is_here = settings.tested.runner.words.is_empty() && !settings.tested.is_interpreter();
    let side = if is_here { settings.tested.clone() } else { Default::default() };
    let application = Application { words: &application, side: &side, ends_on_interrupt: true, is_diverted: json };
    let setups = Setups::new(&settings, &progress);
    let _tidying = os::Tidying::begin();
    let mut watched = watch::watch(&application, &launches, max_mb.saturating_mul(1 << 20), &setups, &progress)?;
    let suspects = watched.suspects(are_kept);
    let problem = watched.take_problem().or(os::interrupted().then(|| Problem::Interrupted.into()));
    let Triaged { index, warnings, problem } = match problem {
        Some(_) => Triaged { index: Index::of(Vec::new(), suspects.len(), false), warnings: Vec::new(), problem },
        None => {
            if os::CtrlC::was_pressed() && !suspects.is_empty() {
                progress.say("clreduce: looking into what was found; Ctrl-C again ends that, and names what is saved");
            }
            progress.go_live();
            triage::triage(&setups, &suspects, &folder, &progress)
        }
    };
    progress.finish();

    let index_json = watched.json(&index)?;
    let written = folder.write_index(&index_json, &index.markdown(&watched.overview()));
    let summary = format!("{}\n{}", watched.describe(&index, folder.path(), are_kept), warnings.join("\n"));
    if json {
        diagnose(summary.trim_end());
    }
    let exit = match watched.outcome(&index) {
        Outcome::Report => Exit::Done,
        Outcome::NothingToReduce => Exit::NothingToReduce,
        Outcome::Undecided => Exit::Undecided,
    };
    let exit = answer(if json { &index_json } else { &summary }, exit);
    problem.map_or(written, Err).map(|()| exit)
}
