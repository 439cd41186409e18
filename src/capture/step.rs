//! A build or a launch that an application made.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::HostCall;
use super::wire::{WireArgument, WireDevice, WireLaunch, WireProgram, WireUnit};
use crate::api::Bytes;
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
    /// `None` if the host's calls are not followed.
    pub calls: Option<LaunchCalls>,
}

#[derive(Clone)]
pub(crate) struct LaunchCalls {
    pub launch: HostCall,
    /// By argument: the call that set it, and the call that made its object.
    pub behind: BTreeMap<u32, (HostCall, Option<HostCall>)>,
}

pub(super) fn recorded_device(device: WireDevice) -> Option<RecordedDevice> {
    let [name, platform, driver_version] =
        [device.name, device.platform, device.driver_version].map(|text| worker::single_spaced(&text));
    let described = worker::Device { name, platform, driver_version, ..Default::default() };
    (!described.name.is_empty()).then(|| RecordedDevice { name: described.to_string(), library: device.library })
}

impl Step {
    /// A launch of a kernel from one source, or only its build.
    pub fn of_source(source: &str, options: &str, launch: Option<(&str, WireLaunch)>) -> Step {
        let unit = WireUnit { source: source.into(), options: options.into(), ..WireUnit::default() };
        let program = WireProgram { units: vec![unit], ..WireProgram::default() };
        let launch =
            launch.map(|(kernel, launch)| (StepPosition { kernel: kernel.into(), ..Default::default() }, launch));
        Step { device: None, program: program.into(), launch, calls: None }
    }

    pub(super) fn new(
        device: WireDevice,
        program: Arc<WireProgram>,
        launch: Option<(StepPosition, WireLaunch)>,
    ) -> Step {
        Step { device: recorded_device(device), program, launch, calls: None }
    }

    pub fn is_build_of(&self, source: &str, options: &str) -> bool {
        matches!(&self.program.units[..], [unit] if crate::os::decode_text(&unit.source) == source && unit.options == options)
    }

    pub fn position(&self) -> Option<&StepPosition> {
        self.launch.as_ref().map(|(position, _)| position)
    }

    /// The bytes of its data, and its number of work-items.
    pub fn size(&self) -> (usize, usize) {
        let Some((_, launch)) = &self.launch else { return (0, 0) };
        let bytes = |argument: &WireArgument| {
            if let WireArgument::Memory { memory } = argument { memory.content.len() } else { 0 }
        };
        let items =
            launch.sizes.first().into_iter().flatten().fold(1, |items: usize, size| items.saturating_mul(*size));
        (launch.arguments.iter().map(bytes).sum(), items)
    }

    /// Puts `filler` into the bytes that nothing has set, and gives those by argument.
    pub fn fill_unset(&mut self, filler: u8) -> Vec<Bytes> {
        let fill = |argument: &mut WireArgument| {
            let WireArgument::Memory { memory } = argument else { return Bytes::new() };
            memory.unset.remove(memory.content.len()..usize::MAX);
            memory.unset.iter().for_each(|range| memory.content[range.clone()].fill(filler));
            std::mem::take(&mut memory.unset)
        };
        self.launch.iter_mut().flat_map(|(_, launch)| &mut launch.arguments).map(fill).collect()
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
