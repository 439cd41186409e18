//! What the flags say of the launch.

use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::launch::{BuildOptions, LaunchOrigin};
use crate::os;
use crate::sides::RecordedDevice;
use crate::source::Options;

/// Reading a list takes up to 400 times the memory of its text. Longer lists belong in data files.
pub(super) fn max_megabytes() -> u64 {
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
    /// Whether the kernel's file was found in a folder, and not named by the user.
    pub is_kernel_found: bool,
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
        Some(RecordedDevice { name: toml::from_str::<LaunchOrigin>(&text).ok()?.device?, library: None })
    }

    pub fn check_options(&self, options: &BuildOptions) -> anyhow::Result<()> {
        match options.first_untrusted().filter(|_| !self.trusts_options && !self.is_for_interpreter) {
            Some(option) => bail!(
                "the build option `{option}` is not known to be harmless: some options make a driver load code or write files\nIf you trust this file, add --trust-options."
            ),
            None => Ok(()),
        }
    }
}
