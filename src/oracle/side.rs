//! One side of a comparison: a driver, a device, options and an environment.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::{Signature, Which};
use crate::case::Case;
use crate::launch::{BuildOptions, Launch};
use crate::problem::Problem;
use crate::syntax::Language;
use crate::worker::{Device, Driver, Fate, Limits, Outcome, Phase, Pool, Request, Runner, Start};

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
        self.driver.as_deref() == Some(super::interpreter::INTERPRETER)
    }
}

#[derive(Clone)]
pub(crate) struct Side {
    pub spec: SideSpec,
    pub device: Device,
    /// All that its driver or drivers offer.
    pub devices: Vec<Device>,
    pool: Arc<Pool>,
    tally: Arc<Tally>,
}

#[derive(Default)]
struct Tally {
    sent: AtomicU64,
    rejected: AtomicU64,
}

/// A driver that fails now and then while starting must still be found.
const LISTING_TRIES: usize = 8;

/// `Ok(Err(..))` if the driver crashes or hangs every time that it is asked.
pub(crate) fn list_devices(spec: &SideSpec, limit: Duration) -> Result<Result<Vec<Device>, Signature>, Problem> {
    let pool =
        Pool::new(spec.runner.clone(), Driver { library: spec.driver.clone(), device: 0, env: spec.env.clone() });
    let mut outcome = pool.list_devices(limit)?;
    for _ in 1..LISTING_TRIES {
        if outcome.phase == Phase::Platform && matches!(outcome.fate, Fate::Crashed { .. } | Fate::TimedOut) {
            outcome = pool.list_devices(limit)?;
        }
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

impl Side {
    /// Shares the workers of `like` where it can.
    pub fn connect(spec: SideSpec, like: Option<&Side>, limit: Duration) -> anyhow::Result<Side> {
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
        let driver = Driver { library: spec.driver.clone(), device: index, env: spec.env.clone() };
        let pool = like.map(|like| &like.pool).filter(|pool| pool.driver == driver).cloned();
        let pool = pool.unwrap_or_else(|| Arc::new(Pool::new(spec.runner.clone(), driver)));
        Ok(Side { spec, device: devices[index].clone(), devices, pool, tally: Arc::default() })
    }

    /// The same driver with other options or environment, or another of its devices.
    pub fn varied(&self, device: Option<usize>, change: impl FnOnce(&mut SideSpec)) -> Side {
        let mut side = self.clone();
        change(&mut side.spec);
        let driver = Driver {
            device: device.unwrap_or(self.pool.driver.device),
            env: side.spec.env.clone(),
            library: self.spec.driver.clone(),
        };
        side.device = self.devices[driver.device].clone();
        if driver != self.pool.driver {
            side.pool = Arc::new(Pool::new(self.spec.runner.clone(), driver));
        }
        side
    }

    /// The same workers, with a count of builds of its own.
    pub fn recounted(&self) -> Side {
        Side { tally: Arc::default(), ..self.clone() }
    }

    /// All that the driver is given for this case.
    pub fn options_for(&self, case: &Case) -> BuildOptions {
        case.launch.options.with(&self.spec.options)
    }

    pub fn run(&self, case: &Case, start: Start, limits: Limits) -> Result<Outcome, Problem> {
        let request = Request {
            source: case.source().into(),
            options: self.options_for(case).to_string(),
            call: case.launch.call.clone(),
            start,
            limits,
        };
        let outcome = self.pool.run(request)?;
        self.tally.sent.fetch_add(1, Ordering::Relaxed);
        self.tally.rejected.fetch_add((outcome.fate == Fate::Rejected).into(), Ordering::Relaxed);
        Ok(outcome)
    }

    /// Has this many workers load their compilers. Whatever goes wrong here will be met again, and told then.
    pub fn warm_up(&self, workers: usize, limits: Limits) {
        let (side, case) =
            (self.recounted(), Case::new("kernel void warm() {}".into(), Language::OpenCl, Launch::default()));
        crate::os::in_parallel(&vec![(); workers], workers, |()| side.run(&case, Start::Built, limits).is_ok());
    }

    /// How many programs it has been sent, and how many of them did not build.
    pub fn builds(&self) -> (u64, u64) {
        (self.tally.sent.load(Ordering::Relaxed), self.tally.rejected.load(Ordering::Relaxed))
    }
}

impl std::fmt::Display for Side {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}", self.device)?;
        let env = self.spec.env.iter().map(|(key, value)| format!("{key}={value}"));
        let runner =
            (!self.spec.runner.words.is_empty()).then(|| format!("through `{}`", self.spec.runner.words.join(" ")));
        let mut details =
            [self.spec.options.to_string()].into_iter().chain(env).chain(runner).filter(|detail| !detail.is_empty());
        details.try_for_each(|detail| write!(f, ", {detail}"))
    }
}
