//! A build or a launch that an application made.

use std::sync::Arc;

use super::wire::{WireDevice, WireLaunch, WireProgram};
use crate::plural::{grouped, ordinal};
use crate::sides::RecordedDevice;
use crate::worker;

#[derive(Clone, Debug, Default)]
pub(crate) struct StepPosition {
    pub kernel: String,
    /// Among all launches, from 1.
    pub number: u64,
    /// Among this kernel's, from 1.
    pub ordinal: u64,
}

impl StepPosition {
    /// "launch 1,498 of 2,000, the 300th of `motion`"
    pub fn describe(&self, total: Option<u64>) -> String {
        let total = total.map(|total| format!(" of {}", grouped(total))).unwrap_or_default();
        format!("launch {}{total}, the {} of `{}`", grouped(self.number), ordinal(self.ordinal), self.kernel)
    }
}

#[derive(Clone)]
pub(crate) struct Step {
    /// `None` if it is not known.
    pub device: Option<RecordedDevice>,
    pub(super) program: Arc<WireProgram>,
    /// `None` for a build.
    pub(super) launch: Option<(StepPosition, WireLaunch)>,
}

impl Step {
    pub(super) fn new(
        device: WireDevice,
        program: Arc<WireProgram>,
        launch: Option<(StepPosition, WireLaunch)>,
    ) -> Step {
        let [name, platform, driver_version] =
            [device.name, device.platform, device.driver_version].map(|text| worker::single_spaced(&text));
        let described = worker::Device { name, platform, driver_version, ..Default::default() };
        let recorded = RecordedDevice { name: described.to_string(), library: device.library };
        Step { device: (!described.name.is_empty()).then_some(recorded), program, launch }
    }

    pub fn position(&self) -> Option<&StepPosition> {
        self.launch.as_ref().map(|(position, _)| position)
    }

    /// Why a replay may not start from all that the application's launch did.
    pub fn caveat(&self) -> Option<&str> {
        self.launch.as_ref()?.1.caveat.as_deref()
    }
}

pub(crate) enum StepEnding {
    /// With the content of each argument that has changed, if that was read.
    Returned { status: i32, outputs: Option<Vec<Option<Vec<u8>>>> },
    /// The process ended in it, or was no longer waited for.
    Lost { was_slow: bool, waited: std::time::Duration },
}
