//! One side of a comparison: something that builds and runs a case.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Purpose, SideSpec};
use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::{Party, beyond_limits};
use crate::problem::Problem;
use crate::worker::{Device, HostProblem, Limits, Outcome};

pub(crate) trait Side: Any + Send + Sync {
    fn spec(&self) -> &SideSpec;

    fn device(&self) -> &Device;

    fn run(&self, case: &Case, purpose: Purpose, limits: Limits) -> Result<Outcome, Problem>;

    /// A run that may end as a skipped one, once it `is_moot`.
    fn run_unless(
        &self,
        case: &Case,
        purpose: Purpose,
        limits: Limits,
        _is_moot: &dyn Fn() -> bool,
    ) -> Result<Outcome, Problem> {
        self.run(case, purpose, limits)
    }

    fn with_options(&self, options: BuildOptions) -> Arc<dyn Side>;

    /// What is amiss on the machine where it runs.
    fn host_problems(&self) -> Result<Vec<HostProblem>, Problem> {
        Ok(Vec::new())
    }

    fn party(&self) -> Party<'_> {
        Party { device: self.device(), options: &self.spec().options, is_interpreter: self.spec().is_interpreter() }
    }

    /// Refuses a launch that asks for more than the device gives, without running anything.
    fn check_limits(&self, case: &Case) -> anyhow::Result<()> {
        beyond_limits(case, self.party())
            .map_or(Ok(()), |why| anyhow::bail!("{why}\nChange the launch, or choose another device."))
    }
}

impl fmt::Display for dyn Side {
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
