//! Where instrumented kernels run.

use super::messages;
use crate::case::Case;
use crate::instrument::Log;
use crate::oracle::{HANG, Side, SideSpec};
use crate::problem::Problem;
use crate::worker::{DeviceKind, Limits, Outcome, Outputs, Start, find_oclgrind};

/// The build option that starts every variable off with conspicuous bits.
pub(in crate::oracle) const PATTERN: &str = "-ftrivial-auto-var-init=pattern";

#[derive(Clone)]
pub(in crate::oracle) struct Screen {
    side: Side,
    pub is_oclgrind: bool,
}

impl Screen {
    pub fn oclgrind() -> Option<Screen> {
        const SETTINGS: [(&str, &str); 9] = [
            ("OCLGRIND_DATA_RACES", "1"),
            ("OCLGRIND_UNIFORM_WRITES", "1"),
            ("OCLGRIND_UNINITIALIZED", "1"),
            ("OCLGRIND_MAX_ERRORS", "20000"),
            ("OCLGRIND_NUM_THREADS", "1"),
            // It must take any launch that a real device does.
            ("OCLGRIND_GLOBAL_MEM_SIZE", "4000000000"),
            ("OCLGRIND_LOCAL_MEM_SIZE", "16777216"),
            ("OCLGRIND_CONSTANT_MEM_SIZE", "1000000000"),
            ("OCLGRIND_MAX_WGSIZE", "8192"),
        ];
        let env = SETTINGS.map(|(key, value)| (key.into(), value.into())).into();
        let spec = SideSpec {
            driver: Some(find_oclgrind()?.display().to_string()),
            device: Some("Oclgrind".into()),
            env,
            ..SideSpec::default()
        };
        Some(Screen { side: Side::connect(spec, None, HANG).ok()?, is_oclgrind: true })
    }

    /// A CPU that `side` can reach, or else its own device.
    pub fn beside(side: &Side) -> Screen {
        let cpu = side.devices.iter().position(|device| device.kind == DeviceKind::Cpu && !device.is_oclgrind());
        Screen {
            side: side
                .varied(cpu.filter(|_| side.device.may_freeze()), |spec| spec.options = Default::default())
                .recounted(),
            is_oclgrind: false,
        }
    }

    /// What to take off the line of a warning: Oclgrind's compiler does not heed `#line` there.
    pub fn lines_before_source(&self, built: &Case) -> usize {
        let prelude = built.source().rsplit_once("#line 1\n").map_or(0, |(before, _)| 1 + before.matches('\n').count());
        if self.is_oclgrind { messages::warning_pragmas().lines().count() + prelude } else { 0 }
    }

    pub fn is_cpu(&self) -> bool {
        !self.side.device.may_freeze()
    }

    /// Always unoptimised: optimised, Oclgrind fails on valid kernels, and a driver may have the bug.
    pub fn run(&self, case: &Case, more_options: &str, limits: Limits) -> Result<Outcome, Problem> {
        let mut case = case.with_source(format!("{}{}", messages::warning_pragmas(), case.source()));
        let shapes_language = |word: &&str| {
            ["-cl-std=", "-D", "-I", "-U", "-cl-single-precision"].iter().any(|flag| word.starts_with(flag))
                || !word.starts_with('-')
        };
        let kept: Vec<&str> = case.launch.options.words().filter(shapes_language).collect();
        case.launch.options =
            format!("{} -cl-opt-disable {more_options}", crate::launch::BuildOptions::from_words(kept)).into();
        self.side.run(&case, Start::Built, limits)
    }

    /// `None` unless the instrumented case finished within its budget.
    pub fn run_to_end(
        &self,
        case: &Case,
        more_options: &str,
        limits: Limits,
    ) -> Result<Option<(Log, Outputs)>, Problem> {
        let outcome = self.run(case, more_options, limits)?;
        let broke_down = self.is_oclgrind && messages::simulated(&outcome.diagnostics).1.is_some();
        Ok(outcome.outputs().and_then(Log::split).filter(|(log, _)| !log.is_over_budget() && !broke_down))
    }
}
