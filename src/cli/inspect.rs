//! The commands that look and do not reduce.

use anyhow::{Context, bail};

use super::arguments::{CheckCommand, FormatCommand, InitCommand};
use super::exit::{Exit, answer, conclude};
use super::flags::{SearchFlags, TestedFlags};
use super::progress::Progress;
use crate::check::detect;
use crate::events::timed;
use crate::input::{GivenLaunch, Input, LaunchRequest, best_guess, expand};
use crate::oracle::{Timeouts, Which};
use crate::output::write_launch_file;
use crate::problem::Problem;
use crate::sides::{connect, connect_optional, list_devices};
use crate::source::SourceFile;
use crate::syntax::Program;
use crate::worker::{Device, find_oclgrind};

pub(super) fn check(arguments: CheckCommand) -> anyhow::Result<Exit> {
    let file = SourceFile::read(&arguments.path)?;
    let progress = Progress::plain().logging(&arguments.judging.logging)?;
    let settings = arguments.judging.settings(SearchFlags::default());
    let recorded = settings.launch.recorded_device(file.path.as_deref());
    let sides = timed(&progress, "connect", || settings.sides.connect(recorded.as_ref(), &progress))?;
    let input = timed(&progress, "load", || {
        Input::load(&file, &settings.launch, sides.side(Which::Tested).driver(), &progress)
    })?;
    let conclusion = timed(&progress, "detect", || detect(&sides, &input, &settings.query, &progress))?.conclusion();
    Ok(if arguments.json {
        answer(&serde_json::to_string_pretty(&conclusion)?, conclusion.verdict.into())
    } else {
        conclude(&conclusion)
    })
}

pub(super) fn init(arguments: InitCommand) -> anyhow::Result<Exit> {
    let file = SourceFile::read(&arguments.path)?;
    let progress = Progress::plain();
    let side = connect_optional(arguments.tested.spec())?;
    let mut request = arguments.launch.request();
    let target = request.file.take().or(file.path.as_ref().map(|path| path.with_extension("toml")));
    if let Some(target) = target.as_ref().filter(|target| target.exists() && !arguments.force) {
        bail!("{} exists\nEdit it, or replace it with --force.", target.display());
    }
    let input = Input::load(&file, &LaunchRequest { ignores_file: true, ..request }, side.as_ref(), &progress)?;
    let inputs = input.reads.all();
    let guess = input.recorded.clone().or(best_guess(input, &progress)?.guess).context("no launch could be guessed")?;
    let Some(target) = target else { return Ok(answer(&guess.file, Exit::Done)) };
    write_launch_file(&target, &guess.file, arguments.force, inputs)?;
    Ok(answer(&format!("wrote {}: {}", target.display(), guess.summary), Exit::Done))
}

pub(super) fn format(arguments: FormatCommand) -> anyhow::Result<Exit> {
    let file = SourceFile::read(&arguments.path)?;
    let request = arguments.build.request();
    let options = GivenLaunch::options(GivenLaunch::read(&file, &request, u64::MAX)?.as_ref(), &request);
    let side = if file.needs_preprocessing(&options) { connect_optional(arguments.tested.spec())? } else { None };
    let text = expand(&file, &options, side.as_ref(), &mut Vec::new(), &Progress::plain())?
        .unwrap_or_else(|| file.unexpanded());
    let program = Program::parse(&text.source, file.language());
    Ok(answer(&program.format(), if program.errors() == 0 { Exit::Done } else { Exit::Undecided }))
}

pub(super) fn devices(tested: TestedFlags) -> anyhow::Result<Exit> {
    let spec = tested.spec();
    if spec.is_interpreter() {
        return Ok(answer(&format!("0: {} (chosen)", connect(spec, None, Default::default())?.device()), Exit::Done));
    }
    let listed = list_devices(&spec, Timeouts::default().patient().other).and_then(|listed| {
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
    let tools =
        find_oclgrind().map(|path| format!("Oclgrind, for a second opinion: {}", path.display())).unwrap_or_default();
    let exit = answer(&(devices.iter().enumerate().map(describe).collect::<String>() + &tools), Exit::Done);
    Ok(listed.map(|_| exit)?)
}
