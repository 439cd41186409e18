//! The commands that gather and sort many cases.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::arguments::{Capture, Import, Triage, Watch};
use super::flags::Judging;
use super::progress::{Progress, diagnose};
use super::{Exit, answer};
use crate::capture::{self, Application, Filter};
use crate::job::{Setups, Silence};
use crate::triage::{self, Triaged};
use crate::{os, watch};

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

/// Standard output and the exit code are the application's.
pub(super) fn capture(Capture { out, kernel, skip, per_kernel, max_mb, application }: Capture) -> anyhow::Result<Exit> {
    let filter = Filter { kernels: kernel, skip, per_kernel, most_bytes: max_mb.saturating_mul(1 << 20) };
    let settings = Judging::default().settings(Default::default(), false);
    let application = Application { words: &application, side: &settings.tested, ends_on_interrupt: false };
    let captured =
        capture::capture(&application, &out, &filter, &Setups::new(&settings, &Silence), &Progress::plain())?;
    diagnose(&format!("clreduce: {}", listing(&captured.cases, &captured.notes, &out)));
    Ok(Exit::Passed(captured.exit_code))
}

pub(super) fn import(Import { dump, out }: Import) -> anyhow::Result<Exit> {
    let settings = Judging::default().settings(Default::default(), false);
    let (cases, notes) = capture::import(&dump, &out, &Setups::new(&settings, &Silence))?;
    let exit = answer(&listing(&cases, &[], &out), Exit::Done);
    notes.iter().for_each(|note| diagnose(&format!("note: {note}")));
    Ok(exit)
}

pub(super) fn triage(Triage { paths, out, shard, search, judging }: Triage) -> anyhow::Result<Exit> {
    let (progress, settings) = (Progress::live().logging(&judging.logging)?, judging.settings(search, false));
    let files = triage::find_kernels(&paths, &out)?;
    let Triaged { index, warnings } =
        triage::triage(&Setups::new(&settings, &progress), &files, &out, shard, &progress)?;
    progress.finish();
    let reports: String = index.reports().map(|report| format!("  {}\n", out.join(report).display())).collect();
    let next = match shard {
        Some(_) => "When all shards are done, run the same command without --shard to merge them.".into(),
        None => format!("The index is {}.", out.join("index.md").display()),
    };
    // A shard that finds nothing has still done its part.
    let exit = if index.has_failures() || shard.is_some() { Exit::Done } else { Exit::NothingToReduce };
    let warnings: String = warnings.iter().map(|warning| format!("{warning}\n")).collect();
    Ok(answer(&format!("{}\n{reports}{warnings}{next}", index.headline()), exit))
}

pub(super) fn watch(Watch { out, max_mb, search, judging, application }: Watch) -> anyhow::Result<Exit> {
    let (progress, mut settings) = (Progress::plain().logging(&judging.logging)?, judging.settings(search, false));
    anyhow::ensure!(
        settings.launch.file.is_none() && settings.launch.global.is_none() && settings.launch.local.is_none(),
        "the application makes its own launches, so --launch, --global and --local do not apply"
    );
    // The application has given the driver these very options.
    settings.launch.trusts_options = true;
    // The application's own source is not to be published.
    let private = settings.anonymize.then(tempfile::tempdir).transpose()?;
    let folder = private.as_ref().map_or(out.join("launches"), |folder| folder.path().into());
    std::fs::create_dir_all(&out)
        .and_then(|()| os::make_own_folder(&folder))
        .with_context(|| format!("cannot write to {}; choose another folder with --out", out.display()))?;

    let is_here = settings.tested.runner.words.is_empty() && !settings.tested.is_interpreter();
    let side = if is_here { settings.tested.clone() } else { Default::default() };
    let (application, setups) =
        (Application { words: &application, side: &side, ends_on_interrupt: true }, Setups::new(&settings, &progress));
    let watched = watch::watch(&application, &folder, max_mb.saturating_mul(1 << 20), &setups, &progress);
    // It goes only if it is empty.
    let _ = std::fs::remove_dir(out.join("launches"));
    let watched = watched?;
    progress.go_live();
    let Triaged { index, warnings } = triage::triage(&setups, &watched.suspects(), &out, None, &progress)?;
    progress.finish();
    let exit = if index.reports().next().is_some() { Exit::Done } else { Exit::NothingToReduce };
    Ok(answer(&format!("{}\n{}", watched.describe(&index, &out, private.is_none()), warnings.join("\n")), exit))
}
