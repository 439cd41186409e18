//! A real driver as a side: a device, options and an environment, behind a pool of workers.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;

use super::{Purpose, Side, SideSpec};
use crate::case::Case;
use crate::launch::{BuildOptions, Launch};
use crate::oracle::{Signature, Which};
use crate::problem::Problem;
use crate::syntax::Language;
use crate::worker::{
    Device, Driver, Fate, HostProblem, Inquiry, Limits, Outcome, Phase, Pool, Replay, Request, Start, UNCONFINED,
};

#[derive(Clone)]
pub(crate) struct DriverSide {
    pub spec: SideSpec,
    pub device: Device,
    /// All that its driver or drivers offer.
    pub devices: Vec<Device>,
    pool: Arc<Pool>,
}

impl dyn Side {
    /// Only a real driver has macros to tell, other devices, and switches to try.
    pub fn driver(&self) -> Option<&DriverSide> {
        (self as &dyn Any).downcast_ref()
    }
}

/// A driver that fails now and then while starting must still be found.
const LISTING_TRIES: usize = 8;

/// `Ok(Err(..))` if the driver crashes or hangs every time that it is asked.
pub(crate) fn list_devices(spec: &SideSpec, limit: Duration) -> Result<Result<Vec<Device>, Signature>, Problem> {
    // No kernel is involved, and a GPU's driver may have device files to make the first time.
    let env = spec.env.iter().cloned().chain([(UNCONFINED.into(), "1".into())]).collect();
    let pool = Pool::new(spec.runner.clone(), Driver { library: spec.driver.clone(), env, ..Driver::default() });
    let mut outcome = pool.list_devices(limit)?;
    for _ in 1..LISTING_TRIES {
        if outcome.phase == Phase::Platform && matches!(outcome.fate, Fate::Crashed { .. } | Fate::TimedOut) {
            outcome = pool.list_devices(limit)?;
        }
    }
    // A driver may fail to start for want of room, as well as to build.
    if outcome.devices.is_empty()
        && let Some(host_problem) =
            pool.host_problems()?.into_iter().find(|found| !matches!(found, HostProblem::NoExec { .. }))
    {
        return Err(Problem::Machine(host_problem.to_string()));
    }
    let advice =
        "On Debian or Ubuntu, `sudo apt install pocl-opencl-icd ocl-icd-libopencl1` gives a CPU driver and the loader.";
    let why = match (&outcome.fate, &spec.driver) {
        _ if !outcome.devices.is_empty() => return Ok(Ok(outcome.devices)),
        (Fate::Crashed { .. } | Fate::TimedOut, _) if outcome.phase == Phase::Platform => {
            match Signature::of(Which::Tested, &outcome) {
                Some(signature) => return Ok(Err(signature)),
                None => "the driver does not start".into(),
            }
        }
        (Fate::Failed { code: -2000, .. }, _) => {
            format!("no OpenCL loader was found (libOpenCL.so or OpenCL.dll)\nMost drivers bring one. {advice}")
        }
        (_, Some(library)) => format!(
            "{library} gives no OpenCL device\nCheck that it is an ICD library or .icd file, and that the libraries it needs are installed."
        ),
        (_, None) => format!(
            "no OpenCL driver with a device is installed\nInstall your device's driver, or name its library with --driver. {advice}"
        ),
    };
    Err(Problem::NoDriver(why))
}

impl DriverSide {
    /// Shares the workers of `like` where it can.
    pub fn connect(spec: SideSpec, like: Option<&DriverSide>, limit: Duration) -> anyhow::Result<DriverSide> {
        let like = like.filter(|like| {
            (&like.spec.driver, &like.spec.env, &like.spec.runner) == (&spec.driver, &spec.env, &spec.runner)
        });
        let devices = match like {
            Some(like) => like.devices.clone(),
            None => list_devices(&spec, limit)?.map_err(|signature| {
                Problem::NoDriver(format!("the driver fails before it lists its devices, in {LISTING_TRIES} of {LISTING_TRIES} runs: {signature}\nThis failure needs no kernel; `clinfo` should show it too."))
            })?,
        };
        let only_choice = (spec.driver.is_some() && spec.device.is_none()).then_some(0);
        let Some(index) = Device::choose(&devices, spec.device.as_deref()).or(only_choice) else {
            let list: String =
                devices.iter().enumerate().map(|(index, device)| format!("\n  {index}: {device}")).collect();
            match &spec.device {
                Some(wanted) => bail!("no device matches {wanted:?}; there are:{list}"),
                None => bail!(Problem::NoDriver(format!(
                    "the only OpenCL device is a simulator:{list}\nInstall the driver that you want to test."
                ))),
            }
        };
        let platform = Some(devices[index].platform.clone());
        let driver = Driver { library: spec.driver.clone(), device: index, platform, env: spec.env.clone() };
        let pool = like.map(|like| &like.pool).filter(|pool| pool.driver == driver).cloned();
        let pool = pool.unwrap_or_else(|| Arc::new(Pool::new(spec.runner.clone(), driver)));
        Ok(DriverSide { spec, device: devices[index].clone(), devices, pool })
    }

    /// The same driver with other options or environment, or another of its devices.
    pub fn varied(&self, device: Option<usize>, change: impl FnOnce(&mut SideSpec)) -> DriverSide {
        let mut side = self.clone();
        change(&mut side.spec);
        let device = device.unwrap_or(self.pool.driver.device);
        let driver = Driver {
            device,
            platform: Some(self.devices[device].platform.clone()),
            env: side.spec.env.clone(),
            library: self.spec.driver.clone(),
        };
        side.device = self.devices[driver.device].clone();
        if driver != self.pool.driver {
            side.pool = Arc::new(Pool::new(self.spec.runner.clone(), driver));
        }
        side
    }

    /// With the user's own rights. It is for clreduce's own kernels only.
    pub fn unconfined(&self) -> DriverSide {
        self.varied(None, |spec| spec.env.push((UNCONFINED.into(), "1".into())))
    }

    /// A run that asks the driver for more than its outcome.
    pub fn inquire(&self, case: &Case, purpose: Purpose, limits: Limits, inquiry: Inquiry) -> Result<Outcome, Problem> {
        self.pool.run(Request { inquiry, ..self.request(case, purpose, limits) }, &|| false)
    }

    pub fn replay(&self, replay: Replay) -> Result<Outcome, Problem> {
        self.pool.replay(replay)
    }

    fn request(&self, case: &Case, purpose: Purpose, limits: Limits) -> Request {
        let start = purpose.start();
        Request {
            source: case.source().into(),
            options: self.spec.options_for(case).to_string(),
            call: case.launch.call.clone(),
            // A program's own variables would keep their values from the last launch.
            start: if start.reuses_programs() && case.program().has_state() { Start::Warm } else { start },
            limits,
            inquiry: Inquiry::default(),
        }
    }

    /// Whether the two differ in nothing but their options, so that going from one to the other costs only a build.
    pub fn is_same_driver(&self, other: &DriverSide) -> bool {
        Arc::ptr_eq(&self.pool, &other.pool)
    }

    /// Has this many more workers load their compilers. Whatever goes wrong here will be met again, and told then.
    pub(super) fn warm_up(&self, workers: usize, limits: Limits) {
        let case = Case::new("kernel void warm() {}".into(), Language::OpenCl, Launch::default());
        crate::os::in_parallel(&vec![(); workers], workers, |()| {
            self.run(&case, Purpose::ProofOfOutputs, limits).is_ok()
        });
    }
}

impl Side for DriverSide {
    fn spec(&self) -> &SideSpec {
        &self.spec
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn run(&self, case: &Case, purpose: Purpose, limits: Limits) -> Result<Outcome, Problem> {
        self.run_unless(case, purpose, limits, &|| false)
    }

    fn run_unless(
        &self,
        case: &Case,
        purpose: Purpose,
        limits: Limits,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Outcome, Problem> {
        self.pool.run(self.request(case, purpose, limits), is_moot)
    }

    fn with_options(&self, options: BuildOptions) -> Arc<dyn Side> {
        Arc::new(self.varied(None, |spec| spec.options = options))
    }

    fn host_problems(&self) -> Result<Vec<HostProblem>, Problem> {
        self.pool.host_problems()
    }
}
