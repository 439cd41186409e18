//! Launches whose data cannot be waited for: behind a user event, or in a callback.
//!
//! The layer puts reads that do not block before such a launch, and offers the launch once those have ended.

use std::sync::{Mutex, MutexGuard, PoisonError};

use opencl_sys::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_SUCCESS};

use super::Handle;
use super::commands::WaitList;
use super::driver::{About, describe, device_of_queue, has_ended, next};
use super::inputs::Inputs;
use super::launches::{self, Pending, obstacle_to_waiting};
use super::link::tell;
use super::programs::Source;
use super::wire::{Message, WireArgument, WireDevice, WireLaunch};

const MAX_LAUNCHES: usize = 64;
/// For one launch.
const MAX_BYTES: u64 = 4 << 20;

/// The reads of one launch's inputs. It must stay until they have ended, whatever becomes of the launch.
pub(super) struct Copies {
    /// The application's wait list, and then the reads' events.
    events: Vec<Handle>,
    contents: Vec<Vec<u8>>,
    /// With no contents. `None` if a read was refused.
    launch: Option<WireLaunch>,
    source: Source,
    device: WireDevice,
}

/// Each with its launch, if the driver took that.
fn waiting() -> MutexGuard<'static, Vec<(Copies, Option<Pending>)>> {
    static WAITING: Mutex<Vec<(Copies, Option<Pending>)>> = Mutex::new(Vec::new());
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) unsafe fn copy_inputs(pending: &Pending, queue: Handle, waits: WaitList) -> Option<Copies> {
    let device = device_of_queue(queue);
    let source = pending.source_on(device).ok().filter(|_| waiting().len() < MAX_LAUNCHES)?;
    let inputs = Inputs::of(pending, queue, MAX_BYTES).ok()?;
    let mut events = waits.handles().to_vec();
    let mut contents = Vec::new();
    let launch = inputs.launch(|place| {
        let mut content = vec![0; place.size];
        events.push(place.start_reading(queue, waits, &mut content)?);
        contents.push(content);
        Ok(place.without_content())
    });
    let copies = Copies { events, contents, launch: launch.ok(), source, device: describe(device) };
    if copies.launch.is_none() {
        waiting().push((copies, None));
        return None;
    }
    Some(copies)
}

impl Copies {
    pub fn launch(self, pending: Pending, call: impl FnOnce(WaitList) -> i32) -> i32 {
        let waits = WaitList { count: self.events.len() as u32, events: self.events.as_ptr().cast() };
        let status = call(if self.events.is_empty() { WaitList::EMPTY } else { waits });
        waiting().push((self, (status == CL_SUCCESS).then_some(pending)));
        status
    }

    fn reads(&self) -> &[Handle] {
        &self.events[self.events.len() - self.contents.len()..]
    }
}

/// Offers each launch whose reads have ended.
pub(super) unsafe fn deliver() {
    if waiting().is_empty() || obstacle_to_waiting().is_some() {
        return;
    }
    let Some(_turn) = launches::try_turn() else { return };
    let all = std::mem::take(&mut *waiting());
    for (copies, pending) in all {
        if !copies.reads().iter().all(|&read| has_ended(read)) {
            waiting().push((copies, pending));
            continue;
        }
        let mut are_read = true;
        for &read in copies.reads() {
            are_read &= About::Event.get::<i32>(read, CL_EVENT_COMMAND_EXECUTION_STATUS) == CL_COMPLETE;
            next!(clReleaseEvent(read));
        }
        let Copies { contents, launch, source, device, .. } = copies;
        let Some((pending, mut launch)) = pending.zip(launch) else { continue };
        let memories = launch.arguments.iter_mut().filter_map(|argument| match argument {
            WireArgument::Memory { memory } => Some(memory),
            _ => None,
        });
        memories.zip(contents).for_each(|(memory, content)| memory.content = content);
        let reply = pending.offer(source.digest, (!are_read).then_some("an event that it waited for has failed"));
        if reply.wants_inputs {
            launches::announce(device, source, &reply, launch);
            tell(&Message::Launched { status: CL_SUCCESS, outputs: None });
        }
    }
}
