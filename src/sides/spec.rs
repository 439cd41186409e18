//! A side as the user asks for it.

use crate::case::Case;
use crate::launch::BuildOptions;
use crate::worker::Runner;

pub(crate) const UNOPTIMISED: &str = "-cl-opt-disable";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SideSpec {
    pub driver: Option<String>,
    pub device: Option<String>,
    pub options: BuildOptions,
    pub env: Vec<(String, String)>,
    pub runner: Runner,
}

impl SideSpec {
    pub fn is_interpreter(&self) -> bool {
        self.driver.as_deref() == Some("interpreter")
    }

    /// All that a build of this case is given.
    pub fn options_for(&self, case: &Case) -> BuildOptions {
        case.launch.options.with(&self.options)
    }

    /// This side without optimisation, but for what the user has chosen otherwise.
    pub fn reference(&self, choice: ReferenceChoice) -> SideSpec {
        let is_elsewhere = choice.driver.is_some() || choice.runner.is_some();
        let is_here = choice.runner.as_ref().is_some_and(Vec::is_empty);
        let inherited = self.env.iter().filter(|(key, _)| choice.env.iter().all(|(own, _)| own != key));
        SideSpec {
            driver: choice.driver.or(self.driver.clone()),
            device: choice.device.or(self.device.clone().filter(|_| !is_elsewhere)),
            options: choice.options.map_or_else(|| self.options.with(&BuildOptions::parse(UNOPTIMISED)), Into::into),
            env: inherited.chain(&choice.env).cloned().collect(),
            runner: Runner {
                words: choice.runner.unwrap_or(self.runner.words.clone()),
                executable: choice.runner_executable.or(self.runner.executable.clone().filter(|_| !is_here)),
            },
        }
    }
}

/// How the reference is to differ from the tested side.
pub(crate) struct ReferenceChoice {
    pub driver: Option<String>,
    pub device: Option<String>,
    pub options: Option<String>,
    pub env: Vec<(String, String)>,
    /// An empty one is this machine.
    pub runner: Option<Vec<String>>,
    pub runner_executable: Option<String>,
}
