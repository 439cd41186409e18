//! The commands that gather and sort many cases.

use std::path::{Path, PathBuf};

use super::arguments::{CaptureCommand, ImportCommand, TriageCommand, WatchCommand};
use super::exit::{Exit, answer};
use super::flags::JudgingFlags;
use super::progress::{Progress, diagnose};
use crate::capture::{self, Application, Filter, HostChecks};
use crate::events::{Reporter, SilentReporter};
use crate::os::{self, OutputFolder};
use crate::output::Destination;
use crate::sides::Connections;
use crate::triage::{self, Batch, Reduced, TriageFolder, Triaged};
use crate::watch::{self, WatchRequest, WatchResult};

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
pub(super) fn capture(
    CaptureCommand { out, kernel, skip, per_kernel, max_mb, application }: CaptureCommand,
) -> anyhow::Result<Exit> {
    let filter = Filter { kernels: kernel, skip, per_kernel, max_bytes: max_mb.saturating_mul(1 << 20) };
    let settings = JudgingFlags::default().settings(Default::default());
    let application = Application {
        words: &application,
        side: &settings.sides.tested,
        ends_on_interrupt: false,
        is_diverted: false,
        checks: HostChecks::Off,
    };
    let out = open_captures(out)?;
    let captured = capture::capture(
        &application,
        &out,
        &filter,
        &Connections::new(&settings.sides, &SilentReporter),
        &Progress::plain(),
    )?;
    diagnose(&format!("clreduce: {}", listing(&captured.cases, &captured.notes, out.path())));
    Ok(if os::interrupted() { Exit::Interrupted } else { Exit::Passed(captured.exit_code) })
}

pub(super) fn import(ImportCommand { dump, out }: ImportCommand) -> anyhow::Result<Exit> {
    let settings = JudgingFlags::default().settings(Default::default());
    let out = open_captures(out)?;
    let (cases, notes) = capture::import(&dump, &out, &Connections::new(&settings.sides, &SilentReporter))?;
    let exit = answer(&listing(&cases, &[], out.path()), Exit::Done);
    notes.iter().for_each(|note| diagnose(&format!("note: {note}")));
    Ok(exit)
}

pub(super) fn triage(TriageCommand { paths, out, shard, search, judging }: TriageCommand) -> anyhow::Result<Exit> {
    let progress = Progress::live().logging(&judging.logging)?;
    let mut settings = judging.settings(search);
    settings.launch.published.extend(paths.iter().filter(|path| path.is_file()).cloned());
    let destination = Destination::new(out, "triaged");
    let batch = Batch { files: triage::find_kernels(&paths, &destination.path)?, ..Batch::default() };
    let folder = TriageFolder::open(&destination, shard, &progress)?;
    let _tidying = os::Tidying::begin();
    let Triaged { index, warnings, problem } =
        triage::triage(&Connections::new(&settings.sides, &progress), &settings, &batch, &folder, &progress);
    progress.finish();
    let is_empty_shard = index.records().is_empty() && problem.is_none();
    let preface =
        Vec::from_iter(is_empty_shard.then(|| format!("None of the {} files falls to this shard.", batch.files.len())));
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
    let exit = if shard.is_some() { Exit::Done } else { index.outcome().into() };
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}

pub(super) fn watch(
    WatchCommand { out, json, max_mb, budget, publish_binaries, search, judging, application }: WatchCommand,
) -> anyhow::Result<Exit> {
    let progress = Progress::plain().logging(&judging.logging)?;
    let request = WatchRequest {
        words: &application,
        destination: Destination::new(out, "triaged"),
        max_bytes: max_mb.saturating_mul(1 << 20),
        budget,
        is_diverted: json,
        may_publish_binaries: publish_binaries,
    };
    let WatchResult { summary, json: index, outcome, problem } =
        watch::watch(&request, judging.settings(search), &progress)?;
    progress.finish();
    if json {
        diagnose(summary.trim_end());
    }
    let exit = answer(if json { &index } else { &summary }, outcome.into());
    problem.map_or(Ok(exit), Err)
}
