//! Connecting to the sides, on the device where a launch was recorded unless the user names another.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::interpreter::InterpreterSide;
use super::{DriverSide, Side, SideSpec, Sides};
use crate::events::Reporter;
use crate::oracle::{Timeouts, Which};
use crate::problem::Problem;
use crate::worker;

/// The device on which an application made a launch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecordedDevice {
    /// As `clreduce devices` lists it.
    pub name: String,
    /// Its driver's file. A launch file never gives one: it may be a stranger's.
    pub library: Option<String>,
}

/// All that the user can ask of the sides.
#[derive(Clone, Default)]
pub(crate) struct SideSettings {
    pub tested: SideSpec,
    pub reference: SideSpec,
    /// To try a result on.
    pub also_drivers: Vec<PathBuf>,
    pub timeouts: Timeouts,
    /// How many runs may be under way at once.
    pub jobs: usize,
    pub no_guard: bool,
    pub may_hang_gpu: bool,
    /// Whether the failure that is asked for could freeze a GPU.
    pub seeks_freeze: bool,
}

impl SideSettings {
    pub fn connect(&self, recorded: Option<&RecordedDevice>, reporter: &dyn Reporter) -> anyhow::Result<Sides> {
        let limit = self.timeouts.patient().other;
        let tested = connect_tested(&self.tested, recorded, limit, reporter)?;
        let mut reference = self.reference.clone();
        if reference.driver == self.tested.driver && reference.runner == self.tested.runner {
            reference.driver.clone_from(&tested.spec().driver);
            reference.device = reference.device.or(tested.spec().device.clone());
        }
        let reference = connect(reference, Some(&*tested), limit)?;
        reporter.say(&format!("tested:    {tested}\nreference: {reference}"));
        // Better to hear of a wrong name now than to miss it in the report.
        for library in &self.also_drivers {
            let spec = SideSpec { driver: Some(library.display().to_string()), device: None, ..self.tested.clone() };
            connect(spec, Some(&*tested), limit)?;
        }
        let sides = Sides::new([tested, reference], !self.no_guard, self.may_hang_gpu, self.timeouts);
        worker::allow_processes(sides.processes_for(self.jobs));
        if self.seeks_freeze {
            sides.check_may_freeze(Which::Tested)?;
        }
        Ok(sides)
    }
}

/// Shares the workers of `like` where it can.
pub(crate) fn connect(spec: SideSpec, like: Option<&dyn Side>, limit: Duration) -> anyhow::Result<Arc<dyn Side>> {
    Ok(match spec.is_interpreter() {
        true => Arc::new(InterpreterSide::new(spec)),
        false => Arc::new(DriverSide::connect(spec, like.and_then(|like| like.driver()), limit)?),
    })
}

/// For a command that can do without a driver, unless the user has named one.
pub(crate) fn connect_optional(spec: SideSpec) -> anyhow::Result<Option<DriverSide>> {
    if spec.is_interpreter() {
        return Ok(None);
    }
    let is_named = spec != SideSpec::default();
    match DriverSide::connect(spec, None, Timeouts::default().patient().other) {
        Err(error) if !is_named && matches!(error.downcast_ref(), Some(Problem::NoDriver(_))) => Ok(None),
        connected => connected.map(Some),
    }
}

pub(crate) fn connect_tested(
    spec: &SideSpec,
    recorded: Option<&RecordedDevice>,
    limit: Duration,
    reporter: &dyn Reporter,
) -> anyhow::Result<Arc<dyn Side>> {
    let default = connect(spec.clone(), None, limit);
    let Some(RecordedDevice { name, library }) = recorded.filter(|_| spec.device.is_none() && !spec.is_interpreter())
    else {
        return default;
    };
    let named = SideSpec { device: Some(name.clone()), ..spec.clone() };
    let listed: Option<&DriverSide> = default.as_ref().ok().and_then(|side| side.driver());
    match listed.filter(|side| side.devices.iter().any(|device| device.to_string() == *name)) {
        Some(side) => return connect(named, Some(side), limit),
        None if spec.driver.is_some() => return default,
        None => {}
    }
    // The application may have chosen its driver in a way of its own.
    let own = library.as_ref().and_then(|_| connect(SideSpec { driver: library.clone(), ..named }, None, limit).ok());
    own.map_or_else(
        || default.inspect(|_| reporter.say(&format!("note: the launch was recorded on {name}, which is not here"))),
        Ok,
    )
}

/// For many launches: each device is connected to once, when it is first needed.
pub(crate) struct Connections<'a> {
    settings: &'a SideSettings,
    reporter: &'a dyn Reporter,
    known: Mutex<HashMap<Option<String>, Sides>>,
}

impl<'a> Connections<'a> {
    pub fn new(settings: &'a SideSettings, reporter: &'a dyn Reporter) -> Connections<'a> {
        Connections { settings, reporter, known: Mutex::default() }
    }

    #[cfg(test)]
    pub fn with_default(self, sides: Sides) -> Connections<'a> {
        Connections { known: Mutex::new([(None, sides)].into()), ..self }
    }

    pub fn on(&self, recorded: Option<&RecordedDevice>) -> anyhow::Result<Sides> {
        let mut known = self.known.lock().unwrap();
        let name = recorded.map(|device| device.name.clone());
        if !known.contains_key(&name) {
            known.insert(name.clone(), self.settings.connect(recorded, self.reporter)?);
        }
        Ok(known[&name].clone())
    }
}
