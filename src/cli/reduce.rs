//! The commands that reduce.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::bail;

use super::arguments::ReduceCommand;
use super::exit::{Exit, answer, conclude};
use super::progress::Progress;
use crate::engine::Stopped;
use crate::events::{Reporter, timed};
use crate::input::Input;
use crate::oracle::Which;
use crate::output::{Destination, Existing};
use crate::reduce::{self, Finished, Loaded, ReductionEnding, Settings};
use crate::source::SourceFile;
use crate::syntax::Language;

pub(super) fn reduce(arguments: ReduceCommand) -> anyhow::Result<Exit> {
    let file = SourceFile::read(&arguments.path.map_or_else(only_kernel_here, Ok)?)?;
    let progress = Progress::live().logging(&arguments.judging.logging)?;
    let runs = arguments.judging.runs;
    let mut settings = arguments.judging.settings(arguments.search);
    settings.query = settings.query.for_reduction(runs);
    settings.existing = match (arguments.resume, arguments.force) {
        (true, _) => Existing::Resume,
        (_, true) => Existing::Replace,
        _ => Existing::Refuse,
    };
    let destination = Destination::new(arguments.out, default_folder(&file));
    let is_file = file.path.is_some();
    let ending = match &arguments.test {
        Some(script) => {
            if settings.sides.tested.device.is_some()
                || !settings.sides.tested.options.is_empty()
                || settings.sides.reference.driver != settings.sides.tested.driver
            {
                progress.say(
                    "note: a script runs the kernel itself, so --device, --options and the reference side do not apply",
                );
            }
            reduce::reduce_by_script(script, &file, &settings, &destination, &progress)?
        }
        None if file.language() == Language::C => bail!(
            "{} is a C program, which needs --test SCRIPT\nTo reduce a kernel that it launches, use `clreduce watch`.",
            file.name()
        ),
        None => {
            let (loaded, started) = load(file, &settings, &progress)?;
            reduce::reduce(loaded, started, &settings, &destination, &progress)?
        }
    };
    drop(progress);
    let finished = match ending {
        ReductionEnding::NothingToReduce(conclusion) => return Ok(conclude(&conclusion)),
        ReductionEnding::Finished(finished) => finished,
    };
    let is_interrupted = finished.summary.stopped == Stopped::Interrupt;
    let mut text = described(&finished, &destination, arguments.test.is_some());
    if finished.lines.is_some() && is_file {
        text += "\nTo patch your own kernel so that it works on this driver, run the same command as `clreduce fix`.";
    }
    Ok(answer(&text, if is_interrupted { Exit::Interrupted } else { Exit::Done }))
}

/// Also gives when the work began, which is once the drivers are found.
pub(super) fn load(file: SourceFile, settings: &Settings, progress: &Progress) -> anyhow::Result<(Loaded, Instant)> {
    let sides = settings.sides.connect(settings.launch.recorded_device(file.path.as_deref()).as_ref(), progress)?;
    let started = Instant::now();
    let input =
        timed(progress, "load", || Input::load(&file, &settings.launch, sides.side(Which::Tested).driver(), progress))?;
    Ok((Loaded { file, input, sides, detection: None }, started))
}

/// The result, and what to do with it.
pub(super) fn described(finished: &Finished, destination: &Destination, is_by_script: bool) -> String {
    let summary = &finished.summary;
    let folder = destination.path.display();
    let how =
        if summary.stopped == Stopped::TimeLimit { "; the time limit ended it, and --resume goes on" } else { "" };
    let [report, bundle] =
        ["report.md", "reproducer.zip"].map(|name| destination.path.join(name).display().to_string());
    let next = match finished.warning {
        _ if is_by_script || summary.stopped == Stopped::Interrupt => format!("The result is in {folder}."),
        Some(warning) => format!(
            "This is not known to be a driver's bug. {warning}\nLook into that before you send anyone {report} or {bundle}."
        ),
        None if summary.stopped == Stopped::TimeLimit => format!(
            "It may hold more of your code than the failure needs. Go on, or read {report} before you post it with {bundle}."
        ),
        None => {
            let tracker =
                finished.tracker.map(|tracker| format!(" This driver's bugs go to {tracker}")).unwrap_or_default();
            format!("Post {report} and attach {bundle}.{tracker}")
        }
    };
    let outside = finished.reads.warning().map(|warning| format!("\n{warning}")).unwrap_or_default();
    let lines = finished.lines.as_ref().map(|lines| format!("\n\n{lines}")).unwrap_or_default();
    format!(
        "{}{lines}\n\n{} to {} tokens in {:.0} s{how}.\n{next}{outside}",
        finished.text, summary.original.tokens, summary.reduced.tokens, summary.seconds
    )
}

pub(super) fn only_kernel_here() -> anyhow::Result<PathBuf> {
    let names = std::fs::read_dir(".")?.filter_map(|entry| Some(PathBuf::from(entry.ok()?.file_name())));
    let mut kernels: Vec<PathBuf> = names
        .filter(|name| name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl")) && name.is_file())
        .collect();
    kernels.sort();
    match &kernels[..] {
        [] => bail!("there is no .cl file in this folder\nName the kernel: clreduce KERNEL.cl. See clreduce --help."),
        [only] => Ok(only.clone()),
        several => bail!(
            "there are several .cl files in this folder; name one of them:{}",
            several.iter().map(|name| format!("\n  {}", name.display())).collect::<String>()
        ),
    }
}

pub(super) fn default_folder(file: &SourceFile) -> PathBuf {
    let path = file.path.as_deref().unwrap_or(Path::new("stdin"));
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push("-reduced");
    path.with_file_name(name)
}
