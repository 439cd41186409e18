//! The user's own word on the launch: flags, and a launch file.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::{Narrator, RecordedDevice};
use crate::case::Case;
use crate::launch::{BuildOptions, Launch, LaunchFile, Origin, Surroundings, signature};
use crate::os;
use crate::source::{Options, SourceFile};
use crate::syntax::{Node, Symbol};

/// Reading a list takes up to 400 times the memory of its text. Longer lists belong in data files.
fn max_megabytes() -> u64 {
    (os::usable_memory() >> 30).clamp(4, 16)
}

#[derive(Clone, Default)]
pub(crate) struct LaunchRequest {
    pub file: Option<PathBuf>,
    /// Guess even where a launch file lies beside the kernel.
    pub ignores_file: bool,
    pub kernel: Option<String>,
    pub global: Option<Vec<usize>>,
    pub local: Option<Vec<usize>>,
    pub options: Options,
    /// These stand for what a driver would predefine, so they come before all others.
    pub device_options: Options,
    pub seed: u64,
    /// Whether a launch file may hold any build option.
    pub trusts_options: bool,
    /// Whether the options stay away from every driver, so that none can do harm.
    pub is_for_interpreter: bool,
    /// Files and folders that the user has named as fit to publish.
    pub published: Vec<PathBuf>,
}

impl LaunchRequest {
    /// For a command with one side, whose own options are then the launch's.
    pub fn with_options(mut self, options: &BuildOptions) -> LaunchRequest {
        self.options.extend(Options::parse(options, Path::new(".")));
        self
    }

    /// For a command that gives no driver the options.
    pub fn without_driver(self) -> LaunchRequest {
        LaunchRequest { is_for_interpreter: true, ..self }
    }

    /// The launch file that was named, or that lies beside the kernel.
    pub(super) fn file_for(&self, kernel: Option<&Path>) -> Option<PathBuf> {
        let beside = kernel.map(|path| path.with_extension("toml")).filter(|path| path.exists() && !self.ignores_file);
        self.file.clone().or(beside)
    }

    /// What is wrong with the file is told when all of it is read. A pipe can be read only once.
    pub fn recorded_device(&self, kernel: Option<&Path>) -> Option<RecordedDevice> {
        let text = os::read_text_within(os::open_regular(&self.file_for(kernel)?).ok()?, max_megabytes()).ok()?;
        Some(RecordedDevice { name: toml::from_str::<Origin>(&text).ok()?.device?, library: None })
    }

    pub(super) fn check_options(&self, options: &BuildOptions) -> anyhow::Result<()> {
        match options.first_untrusted().filter(|_| !self.trusts_options && !self.is_for_interpreter) {
            Some(option) => bail!(
                "the build option `{option}` is not known to be harmless: some options make a driver load code or write files\nIf you trust this file, add --trust-options."
            ),
            None => Ok(()),
        }
    }
}

pub(crate) struct Given {
    pub(super) path: PathBuf,
    pub(super) file: LaunchFile,
}

impl Given {
    pub fn read(kernel: &SourceFile, request: &LaunchRequest, most_bytes: u64) -> anyhow::Result<Option<Given>> {
        let Some(path) = request.file_for(kernel.path.as_deref()) else { return Ok(None) };
        let shown = path.display();
        // The user may mean a pipe. One that lies beside the kernel has no writer.
        let opened = if request.file.is_some() { std::fs::File::open(&path) } else { os::open_regular(&path) };
        let text = opened
            .and_then(|file| os::read_text_within(file, max_megabytes()))
            .with_context(|| format!("cannot read {shown}"))?;
        let file = LaunchFile::read(&text, &Surroundings { folder: os::folder_of(&path), most_bytes })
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
        Ok(Some(Given { path, file }))
    }

    /// The file's options, and then the flags'.
    pub fn options(given: Option<&Given>, request: &LaunchRequest) -> Options {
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
        narrator: &dyn Narrator,
    ) -> anyhow::Result<Launch> {
        let (path, LaunchFile { mut launch, lines, warnings, .. }) = (self.path.display(), self.file);
        let warn = |line: usize, what: &str| narrator.say(&format!("warning: {path}:{line}: {what}"));
        warnings.iter().for_each(|(line, what)| warn(*line, what));
        let Some(call) = &mut launch.call else {
            if request.kernel.is_some() || request.global.is_some() || request.local.is_some() {
                bail!("{path} names no kernel, so --kernel, --global and --local have no launch to change");
            }
            narrator.say(&format!("note: {path} names no kernel, so the source is built and not run"));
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

#[derive(Debug, thiserror::Error)]
#[error("{file} has several kernels: {}\nChoose one with --kernel.", names.join(", "))]
pub(crate) struct SeveralKernels {
    file: String,
    pub names: Vec<String>,
}

fn kernel_names(case: &Case) -> Vec<&str> {
    case.program().kernels().filter_map(Node::declared_symbol).map(Symbol::name).collect()
}

pub(super) fn choose_kernel<'a>(case: &'a Case, wanted: Option<&str>, file: &str) -> anyhow::Result<Node<'a>> {
    let names = kernel_names(case);
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
        bail!("{file} defines the kernel `{name}` twice\nDelete one, or add the -D option that chooses between them.");
    }
    let name = match (wanted, &names[..]) {
        (_, []) => bail!(
            "{file} defines no kernel\nIf a macro hides it, add the -D and -I options. To reduce a failure of the build alone, write a launch file that holds only `options = \"\"`."
        ),
        (Some(wanted), _) if !names.contains(&wanted) => {
            bail!("{file} has no kernel named `{wanted}`; it has: {}", names.join(", "))
        }
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => bail!(SeveralKernels { file: file.into(), names: names.into_iter().map(Into::into).collect() }),
    };
    let kernel = case.program().function(name).with_context(|| format!("{file} does not define `{name}`"))?;
    match signature::unsupported(kernel) {
        Some(why) => bail!(
            "cannot launch `{name}`: {why}\nA failure of the build alone can still be reduced, with a launch file that holds only `options`."
        ),
        None => Ok(kernel),
    }
}
