//! The commands that look and do not reduce.

use anyhow::{Context, bail};

use super::arguments::{Check, Format, Init, Lint, Run};
use super::flags::{Search, Tested};
use super::progress::Progress;
use super::{Exit, answer, conclude};
use crate::case::Case;
use crate::job::{self, Input, Narrator};
use crate::oracle::guard::{Guard, find_oclgrind};
use crate::oracle::{Oracle, Side, Signature, Which, list_devices, patient_limits};
use crate::problem::Problem;
use crate::source::SourceFile;
use crate::syntax::Program;
use crate::worker::{Device, Outputs, Start};
use crate::{os, report};

pub(super) fn check(arguments: Check) -> anyhow::Result<Exit> {
    let (file, settings, progress) =
        (SourceFile::read(&arguments.path)?, arguments.judging.settings(Search::default(), false), Progress::plain());
    let rig = settings.connect(&progress)?;
    let input = Input::load(&file, &settings.launch, Some(&rig.tested), &progress)?;
    let conclusion = job::detect(&rig, &input, &settings.question, &progress)?.conclusion(&rig);
    Ok(if arguments.json {
        answer(&serde_json::to_string_pretty(&conclusion)?, conclusion.verdict.into())
    } else {
        conclude(&conclusion)
    })
}

/// Without a driver there is still Oclgrind, or the source alone.
fn optional_side(tested: &Tested) -> anyhow::Result<Option<Side>> {
    match Side::connect(tested.spec(), None, patient_limits(None).other) {
        Err(error)
            if tested.spec() == Default::default() && matches!(error.downcast_ref(), Some(Problem::NoDriver(_))) =>
        {
            Ok(None)
        }
        connected => connected.map(Some),
    }
}

pub(super) fn lint(arguments: Lint) -> anyhow::Result<Exit> {
    let (file, progress, side) =
        (SourceFile::read(&arguments.path)?, Progress::plain(), optional_side(&arguments.tested)?);
    let input = Input::load(&file, &arguments.launch.request(), side.as_ref(), &progress)?;
    let findings = job::lint(&Guard::new(side.as_ref(), false, arguments.timeout), &input, side.as_ref(), &progress)?;
    let (word, exit) = match findings.is_clean {
        Some(true) => ("clean", Exit::Done),
        Some(false) => ("kernel-fault", Exit::NothingToReduce),
        None => ("could not check in full", Exit::Undecided),
    };
    Ok(answer(&[word.to_owned()].into_iter().chain(findings.lines).collect::<Vec<_>>().join("\n  "), exit))
}

pub(super) fn run(Run { once: arguments, json, allow_gpu_hang }: Run) -> anyhow::Result<Exit> {
    let (file, progress, limits) =
        (SourceFile::read(&arguments.path)?, Progress::plain(), patient_limits(arguments.timeout));
    let side = Side::connect(arguments.tested.spec(), None, limits.other)?;
    progress.say(&format!("device: {side}"));
    let input = Input::load(&file, &arguments.launch.request(), Some(&side), &progress)?;
    let candidate = job::best_guess(input, &progress)?;
    let case = &candidate.case;
    candidate.announce_guess(&progress);
    side.check_limits(case)?;
    let outcome = match side.device.may_freeze()
        && !allow_gpu_hang
        && !Guard::new(Some(&side), true, None).ends_on(&side, case, limits)?
    {
        true => side.run(&case.without_call(), Start::Fresh, limits)?,
        false => return show_run(&candidate, &side.run(case, Start::Fresh, limits)?, json, &progress),
    };
    if outcome.outputs().is_some() && case.launch.call.is_some() {
        bail!(Problem::Undecided(
            "the kernel is not known to end, and might freeze the GPU\n--allow-gpu-hang takes that risk.".into()
        ));
    }
    show_run(&candidate, &outcome, json, &progress)
}

fn show_run(
    candidate: &job::Candidate,
    outcome: &crate::worker::Outcome,
    json: bool,
    progress: &Progress,
) -> anyhow::Result<Exit> {
    let Some(outputs) = outcome.outputs() else {
        match Signature::of(Which::Tested, outcome) {
            Some(signature) if signature.oracle == Oracle::BuildError => {
                bail!("the kernel does not build:\n{}", candidate.map.translate(&outcome.build_log))
            }
            signature => progress.say(
                format!(
                    "{}\n{}",
                    outcome.diagnostics,
                    signature.map_or("the worker was stopped".into(), |signature| signature.to_string())
                )
                .trim_start(),
            ),
        }
        return Ok(Exit::NothingToReduce);
    };
    Ok(answer(
        &if json { buffers_json(&candidate.case, outputs).to_string() } else { buffers_text(&candidate.case, outputs) },
        Exit::Done,
    ))
}

fn buffers<'a>(case: &'a Case, outputs: &'a Outputs) -> impl Iterator<Item = (usize, crate::launch::Data)> {
    case.launch
        .memories()
        .filter_map(|(arg, memory)| Some((arg, memory.data.with_bytes(outputs.memories.get(arg)?.clone()?))))
}

fn buffers_json(case: &Case, outputs: &Outputs) -> serde_json::Value {
    let buffer = |(arg, data): (usize, crate::launch::Data)| {
        let values: Vec<serde_json::Value> = data.values().map(crate::launch::Value::to_json).collect();
        serde_json::json!({ "arg": arg, "name": report::argument_name(case, arg), "type": data.element.name(), "values": values })
    };
    serde_json::json!({ "buffers": buffers(case, outputs).map(buffer).collect::<Vec<_>>(), "printed": outputs.printed })
}

fn buffers_text(case: &Case, outputs: &Outputs) -> String {
    let line = |(arg, data): (usize, crate::launch::Data)| {
        let values: Vec<String> =
            data.components().map(|component| component.read(&data.bytes).show(component.scalar)).collect();
        format!("{} = [{}]\n", report::argument_name(case, arg), values.join(", "))
    };
    outputs.printed.clone() + &buffers(case, outputs).map(line).collect::<String>()
}

pub(super) fn init(arguments: Init) -> anyhow::Result<Exit> {
    let (file, progress, side) =
        (SourceFile::read(&arguments.path)?, Progress::plain(), optional_side(&arguments.tested)?);
    let mut request = arguments.launch.request();
    let target = request.file.take().or(file.path.as_ref().map(|path| path.with_extension("toml")));
    if let Some(target) =
        target.as_ref().filter(|target| target.exists() && (!arguments.force || Some(*target) == file.path.as_ref()))
    {
        bail!("{} exists\nEdit it, or replace it with --force.", target.display());
    }
    let input = Input::load(&file, &job::LaunchRequest { ignores_file: true, ..request }, side.as_ref(), &progress)?;
    let guess =
        input.recorded.clone().or(job::best_guess(input, &progress)?.guess).context("no launch could be guessed")?;
    let Some(target) = target else { return Ok(answer(&guess.file, Exit::Done)) };
    std::fs::write(&target, &guess.file).with_context(|| format!("cannot write {}", target.display()))?;
    Ok(answer(&format!("wrote {}: {}", target.display(), guess.summary), Exit::Done))
}

pub(super) fn format(arguments: Format) -> anyhow::Result<Exit> {
    let (file, options) = (SourceFile::read(&arguments.path)?, arguments.macros.options());
    let side = if file.needs_preprocessing(&options) { optional_side(&arguments.tested)? } else { None };
    let text = job::expand(&file, &options, side.as_ref(), &Progress::plain())?.unwrap_or_else(|| file.unexpanded());
    let program = Program::parse(&text.source, file.language());
    Ok(answer(&program.format(), if program.errors() == 0 { Exit::Done } else { Exit::Undecided }))
}

pub(super) fn devices(tested: Tested) -> anyhow::Result<Exit> {
    let spec = tested.spec();
    let listed = list_devices(&spec, patient_limits(None).other).and_then(|listed| {
        listed.map_err(|failure| Problem::NoDriver(format!("the driver does not start: {failure}")))
    });
    let devices = listed.as_deref().unwrap_or_default();
    let chosen = Device::choose(devices, spec.device.as_deref());
    let describe = |(index, device): (usize, &Device)| {
        let mark = if Some(index) == chosen { " (chosen)" } else { "" };
        format!(
            "{index}: {}{mark}\n   {:?}; platform {}; driver {}; {}\n",
            device.name, device.kind, device.platform, device.driver_version, device.version
        )
    };
    let oclgrind =
        find_oclgrind().map_or(format!("not found; {}", os::OCLGRIND_ADVICE), |path| path.display().to_string());
    let tools = format!("Oclgrind, for the guard: {oclgrind}");
    answer(&(devices.iter().enumerate().map(describe).collect::<String>() + &tools), Exit::Done);
    Ok(listed.map(|_| Exit::Done)?)
}
