//! One side of a comparison: something that builds and runs a case.

mod driver;
mod interpreter;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use driver::{DriverSide, list_devices};
pub(super) use interpreter::as_outputs;

use crate::case::Case;
use crate::launch::BuildOptions;
use crate::problem::Problem;
use crate::worker::{Device, Hindrance, Limits, Outcome, Runner, Start};

/// A side as the user asks for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
}

pub(crate) trait Side: Send + Sync {
    fn spec(&self) -> &SideSpec;

    fn device(&self) -> &Device;

    fn run(&self, case: &Case, start: Start, limits: Limits) -> Result<Outcome, Problem>;

    fn with_options(&self, options: BuildOptions) -> Arc<dyn Side>;

    /// What is amiss on the machine where it runs.
    fn hindrances(&self) -> Result<Vec<Hindrance>, Problem> {
        Ok(Vec::new())
    }

    /// Only a real driver has macros to tell, other devices, and switches to try.
    fn driver(&self) -> Option<&DriverSide> {
        None
    }
}

/// Shares the workers of `like` where it can.
pub(crate) fn connect(spec: SideSpec, like: Option<&dyn Side>, limit: Duration) -> anyhow::Result<Arc<dyn Side>> {
    Ok(match spec.is_interpreter() {
        true => Arc::new(interpreter::InterpreterSide::new(spec)),
        false => Arc::new(DriverSide::connect(spec, like.and_then(Side::driver), limit)?),
    })
}

impl fmt::Display for dyn Side + '_ {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.device())?;
        let SideSpec { options, env, runner, .. } = self.spec();
        let env = env.iter().map(|(key, value)| format!("{key}={value}"));
        let runner = (!runner.words.is_empty()).then(|| format!("through `{}`", runner.words.join(" ")));
        let mut details =
            [options.to_string()].into_iter().chain(env).chain(runner).filter(|detail| !detail.is_empty());
        details.try_for_each(|detail| write!(f, ", {detail}"))
    }
}
