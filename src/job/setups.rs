//! Connecting to the sides, on the device where a launch was recorded unless the user names another.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Narrator, Settings};
use crate::oracle::{self, DriverSide, Oracle, Setup, Side, SideSpec};

/// The device on which an application made a launch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecordedDevice {
    /// As `clreduce devices` lists it.
    pub name: String,
    /// Its driver's file. A launch file never gives one: it may be a stranger's.
    pub library: Option<String>,
}

impl Settings {
    pub fn connect(&self, recorded: Option<&RecordedDevice>, narrator: &dyn Narrator) -> anyhow::Result<Setup> {
        let limit = self.timeouts.patient().other;
        let tested = connect_tested(&self.tested, recorded, limit, narrator)?;
        let (asked, mut reference) = (&self.tested, self.reference.clone());
        if (&reference.driver, &reference.runner) == (&asked.driver, &asked.runner) {
            reference.driver.clone_from(&tested.spec().driver);
            reference.device = reference.device.or(tested.spec().device.clone());
        }
        let reference = oracle::connect(reference, Some(&*tested), limit)?;
        narrator.say(&format!("tested:    {tested}\nreference: {reference}"));
        if self.query.oracle == Some(Oracle::Hang) {
            check_hang_is_allowed(&*tested, self.may_hang_gpu)?;
        }
        // Better to hear of a wrong name now than to miss it in the report.
        for library in &self.also_drivers {
            let spec = SideSpec { driver: Some(library.display().to_string()), device: None, ..self.tested.clone() };
            oracle::connect(spec, Some(&*tested), limit)?;
        }
        Ok(Setup::new([tested, reference], !self.no_guard, self.may_hang_gpu, self.timeouts))
    }
}

pub(crate) fn connect_tested(
    spec: &SideSpec,
    recorded: Option<&RecordedDevice>,
    limit: std::time::Duration,
    narrator: &dyn Narrator,
) -> anyhow::Result<std::sync::Arc<dyn Side>> {
    let default = oracle::connect(spec.clone(), None, limit);
    let Some(RecordedDevice { name, library }) = recorded.filter(|_| spec.device.is_none() && !spec.is_interpreter())
    else {
        return default;
    };
    let named = SideSpec { device: Some(name.clone()), ..spec.clone() };
    let listed: Option<&DriverSide> = default.as_ref().ok().and_then(|side| side.driver());
    match listed.filter(|side| side.devices.iter().any(|device| device.to_string() == *name)) {
        Some(side) => return oracle::connect(named, Some(side), limit),
        None if spec.driver.is_some() => return default,
        None => {}
    }
    // The application may have chosen its driver in a way of its own.
    let own =
        library.as_ref().and_then(|_| oracle::connect(SideSpec { driver: library.clone(), ..named }, None, limit).ok());
    own.map_or_else(
        || default.inspect(|_| narrator.say(&format!("note: the launch was recorded on {name}, which is not here"))),
        Ok,
    )
}

/// Going after a hang means running it again and again.
pub(super) fn check_hang_is_allowed(side: &dyn Side, may_hang_gpu: bool) -> anyhow::Result<()> {
    anyhow::ensure!(
        may_hang_gpu || !side.device().may_freeze(),
        "a hang on {} can freeze the machine's screen\n--allow-gpu-hang takes that risk.",
        side.device().name
    );
    Ok(())
}

/// For many launches: each device is connected to once, when it is first needed.
pub(crate) struct Setups<'a> {
    pub settings: &'a Settings,
    narrator: &'a dyn Narrator,
    known: Mutex<HashMap<Option<String>, Setup>>,
}

impl<'a> Setups<'a> {
    pub fn new(settings: &'a Settings, narrator: &'a dyn Narrator) -> Setups<'a> {
        Setups { settings, narrator, known: Mutex::default() }
    }

    #[cfg(test)]
    pub fn with_default(self, setup: Setup) -> Setups<'a> {
        Setups { known: Mutex::new([(None, setup)].into()), ..self }
    }

    pub fn on(&self, recorded: Option<&RecordedDevice>) -> anyhow::Result<Setup> {
        let (mut known, name) = (self.known.lock().unwrap(), recorded.map(|device| device.name.clone()));
        if !known.contains_key(&name) {
            known.insert(name.clone(), self.settings.connect(recorded, self.narrator)?);
        }
        Ok(known[&name].clone())
    }
}
