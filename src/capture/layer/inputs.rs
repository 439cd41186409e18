//! A launch's arguments, with the data that they refer to.

use opencl_sys::*;

use super::driver::{About, device_of_queue};
use super::launches::{Obstacle, Pending};
use super::memories::MemoryPlace;
use super::objects::{Setting, known};
use super::wire::{WireArgument, WireLaunch, WireMemory};
use super::{Handle, system};

const HOLDS_ADDRESS: Obstacle = "an argument that is passed by value is an address, which a replay could not follow";

pub(super) struct Inputs<'a> {
    pending: &'a Pending,
    queue: Handle,
    /// By argument.
    settings: Vec<&'a Setting>,
    pub places: Vec<Option<MemoryPlace>>,
}

impl<'a> Inputs<'a> {
    pub unsafe fn of(pending: &'a Pending, queue: Handle, max_bytes: u64) -> Result<Inputs<'a>, Obstacle> {
        let settings = (0..pending.count).map(|index| pending.kernel.arguments.get(&index));
        let settings: Vec<&Setting> =
            settings.collect::<Option<_>>().ok_or("an argument was not set by any call that clreduce knows")?;
        let places = settings.iter().map(|setting| MemoryPlace::of(setting, queue)).collect::<Result<_, _>>()?;
        let inputs = Inputs { pending, queue, settings, places };
        if inputs.distinct().map(|place| place.size as u64).sum::<u64>() > max_bytes {
            return Err("its data is larger than --max-mb allows");
        }
        Ok(inputs)
    }

    /// The earlier argument that is the same memory.
    fn owner(&self, index: usize) -> Option<usize> {
        self.places[..index].iter().position(|other| other.is_some() && *other == self.places[index])
    }

    pub fn distinct(&self) -> impl Iterator<Item = MemoryPlace> {
        (0..self.places.len()).filter(|&index| self.owner(index).is_none()).filter_map(|index| self.places[index])
    }

    /// `read` gets each distinct place in turn.
    pub unsafe fn launch(
        &self,
        mut read: impl FnMut(MemoryPlace) -> Result<WireMemory, Obstacle>,
    ) -> Result<WireLaunch, Obstacle> {
        let argument = |index: usize| match (self.owner(index), self.places[index], self.settings[index]) {
            (Some(owner), ..) => Ok(WireArgument::SameAs { owner }),
            (_, Some(place), _) => read(place).map(|memory| WireArgument::Memory { memory }),
            (.., setting @ Setting::Bytes(bytes)) => match sampler(setting) {
                Some(sampler) => Ok(sampler),
                None if setting.word().is_some_and(|value| is_host_address(value, self.queue)) => Err(HOLDS_ADDRESS),
                None => Ok(WireArgument::Value { bytes: bytes.clone() }),
            },
            (.., Setting::Size(bytes)) => Ok(WireArgument::Size { bytes: *bytes }),
            (.., Setting::Pointer(_)) => Ok(WireArgument::Size { bytes: 0 }),
        };
        let arguments: Vec<WireArgument> = (0..self.places.len()).map(argument).collect::<Result<_, _>>()?;
        let holds_pointer = |argument: &WireArgument| match argument {
            WireArgument::Memory { memory } => self.distinct().any(|place| place.is_pointed_to_by(&memory.content)),
            WireArgument::Value { bytes } => self.distinct().any(|place| place.is_pointed_to_by(bytes)),
            _ => false,
        };
        if arguments.iter().any(holds_pointer) {
            return Err("its data holds pointers into shared memory");
        }
        let Pending { sizes, call, calls_behind, .. } = self.pending;
        let caveat = self.caveat().map(Into::into);
        Ok(WireLaunch { sizes: sizes.clone(), arguments, caveat, call: *call, calls_behind: calls_behind.clone() })
    }

    fn caveat(&self) -> Option<&'static str> {
        if self.distinct().enumerate().any(|(index, a)| self.distinct().take(index).any(|b| a.overlaps(b))) {
            Some("its arguments overlap in memory, and are recorded apart")
        } else if self.distinct().any(MemoryPlace::is_inside_allocation) {
            Some("what lies before a pointer in its allocation is left out")
        } else {
            None
        }
    }
}

/// A device that shares all of the process's memory lets a kernel use any address, and needs no word of that.
unsafe fn is_host_address(value: Handle, queue: Handle) -> bool {
    // Below this, an ordinary number could well be an address by chance.
    const LOWEST: u64 = 1 << 32;
    let capabilities = || About::Device.get::<u64>(device_of_queue(queue), CL_DEVICE_SVM_CAPABILITIES);
    value as u64 >= LOWEST
        && system::is_mapped(&(value..value.saturating_add(1)))
        && (capabilities() & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0 || MemoryPlace::of_pointer(value, queue).is_some())
}

unsafe fn sampler(setting: &Setting) -> Option<WireArgument> {
    let handle = setting.word().filter(|handle| known().samplers.contains(handle))?;
    let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
    let [normalized, addressing, filter] = names.map(|name| About::Sampler.get::<u32>(handle, name));
    Some(WireArgument::Sampler { normalized: normalized != 0, addressing, filter })
}
