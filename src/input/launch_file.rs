//! The launch file that the user gave.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};

use super::LaunchRequest;
use super::kernel::choose_kernel;
use super::request::max_megabytes;
use crate::case::Case;
use crate::events::Reporter;
use crate::launch::{Launch, LaunchContext, LaunchFile, signature};
use crate::os;
use crate::source::{Options, SourceFile};

pub(crate) struct GivenLaunch {
    pub(super) path: PathBuf,
    pub(super) file: LaunchFile,
}

impl GivenLaunch {
    pub fn read(kernel: &SourceFile, request: &LaunchRequest, max_bytes: u64) -> anyhow::Result<Option<GivenLaunch>> {
        let Some(path) = request.file_for(kernel.path.as_deref()) else { return Ok(None) };
        let shown = path.display();
        // The user may mean a pipe. One that lies beside the kernel has no writer.
        let opened = if request.file.is_some() { std::fs::File::open(&path) } else { os::open_regular(&path) };
        let text = opened
            .and_then(|file| os::read_text_within(file, max_megabytes()))
            .with_context(|| format!("cannot read {shown}"))?;
        let file = LaunchFile::read(&text, &LaunchContext { folder: os::folder_of(&path), max_bytes })
            .map_err(|error| anyhow!("{shown}:{}: {error}", error.line))?;
        if file.is_empty {
            bail!(
                "{shown} is empty, so there is nothing to run\nDelete it to have a launch guessed, or fill it with `clreduce init --force`. \
                 To have the source built and not run, write `options = \"\"`."
            );
        }
        let line = 1 + text.lines().position(|line| line.trim_start().starts_with("options")).unwrap_or(0);
        // A capture holds the options that the application really gave.
        let is_typed = !request.trusts_options && !file.is_recorded;
        if let Some(slip) = file.launch.options.first_slip().filter(|_| is_typed) {
            bail!("{shown}:{line}: {slip}");
        }
        request.check_options(&file.launch.options).with_context(|| format!("{shown}:{line}"))?;
        Ok(Some(GivenLaunch { path, file }))
    }

    /// The file's options, and then the flags'.
    pub fn options(given: Option<&GivenLaunch>, request: &LaunchRequest) -> Options {
        let own = given.map(|given| Options::parse(&given.file.launch.options, os::folder_of(&given.path)));
        let mut options = request.device_options.clone();
        own.into_iter().chain([request.options.clone()]).for_each(|more| options.extend(more));
        options
    }

    /// The launch with the flags applied, if it suits the kernel in `bare`, which comes from the file `name`.
    pub(super) fn fitted(
        self,
        bare: &Case,
        request: &LaunchRequest,
        name: &str,
        reporter: &dyn Reporter,
    ) -> anyhow::Result<Launch> {
        let path = self.path.display();
        let LaunchFile { mut launch, lines, warnings, .. } = self.file;
        let warn = |line: usize, what: &str| reporter.say(&format!("warning: {path}:{line}: {what}"));
        warnings.iter().for_each(|(line, what)| warn(*line, what));
        let Some(call) = &mut launch.call else {
            if request.kernel.is_some() || request.global.is_some() || request.local.is_some() {
                bail!("{path} names no kernel, so --kernel, --global and --local have no launch to change");
            }
            reporter.say(&format!("note: {path} names no kernel, so the source is built and not run"));
            return Ok(launch);
        };
        call.kernel = request.kernel.clone().unwrap_or(std::mem::take(&mut call.kernel));
        call.range.global = request.global.clone().unwrap_or(std::mem::take(&mut call.range.global));
        call.range.local = request.local.clone().or(call.range.local.take());
        if let Some(problem) = call.range.problem() {
            bail!("with the sizes given on the command line, {problem}");
        }
        // Where the tree is broken or macros remain, the driver must decide.
        if bare.program().errors() == 0 && !bare.program().has_macros() {
            let kernel = choose_kernel(bare, Some(&call.kernel), name)?;
            if let Some((index, why)) = signature::first_misfit(kernel, &call.args) {
                bail!("{path}:{}: {why}", lines.get(index).or(lines.last()).unwrap_or(&1));
            }
            signature::reinterpreted(kernel, &call.args).iter().for_each(|(index, what)| warn(lines[*index], what));
        }
        Ok(launch)
    }
}
