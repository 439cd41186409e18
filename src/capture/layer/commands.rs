//! What every enqueue goes through.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl_sys::{CL_SUCCESS, cl_event};

use super::driver::handles;
use super::launches::obstacle_to_waiting;
use super::queues::HeldQueue;
use super::{Handle, follow, queues, writes};
use crate::api::{Action, CallId, Object, ObjectKind, Operation, Outcome, Request};

/// As the application gave it: the driver is to refuse one that is invalid.
#[derive(Clone, Copy)]
pub(super) struct WaitList {
    pub count: u32,
    pub events: *const cl_event,
}

impl WaitList {
    pub const EMPTY: WaitList = WaitList { count: 0, events: std::ptr::null() };

    pub unsafe fn handles<'a>(self) -> &'a [Handle] {
        handles(self.events, self.count)
    }
}

pub(super) struct Enqueue<'a> {
    pub function: &'static str,
    pub queue: Handle,
    pub operation: Operation,
    pub blocks: bool,
    /// Those that the operation does not name.
    pub memories: &'a [Handle],
    pub waits: WaitList,
    pub event: *mut cl_event,
}

/// What the model has made of a command, before the driver gets it.
pub(super) struct Issue {
    /// Whether the layer may ask the driver about its objects.
    pub are_alive: bool,
    pub call: Option<CallId>,
}

pub(super) fn outcome(status: i32) -> Outcome {
    Outcome { status, ..Outcome::default() }
}

impl Enqueue<'_> {
    #[inline(always)]
    pub unsafe fn run(self, call: impl FnOnce(&Issue) -> Outcome) -> i32 {
        let request = Request { operation: self.operation.clone(), blocks: self.blocks };
        let followed = follow::begin(self.function, self.objects(), Action::Enqueue(request));
        let issue = Issue {
            are_alive: followed.as_ref().is_none_or(|followed| followed.are_alive),
            call: followed.as_ref().map(|followed| followed.call.id),
        };
        let mut outcome = Outcome::default();
        let status = writes::to_roots(self.queue, &self.targets(&issue), || {
            outcome = call(&issue);
            outcome.status
        });
        outcome.event = self.event.as_ref().filter(|_| status == CL_SUCCESS).map(|&event| event as Handle);
        if let Some(mut followed) = followed {
            if status == CL_SUCCESS && self.lends_host_memory() {
                followed.call.is_sampled = followed.call.is_sampled && self.wait_for_driver();
                if !followed.call.is_sampled {
                    followed.count_unwatched();
                }
            }
            followed.end(outcome);
        }
        status
    }

    /// Says whether the command has ended. Only then is all that happens to its memory the application's doing.
    unsafe fn wait_for_driver(&self) -> bool {
        // What has held one transfer back is likely to hold the next, and each wait costs seconds.
        static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
        let may_wait = obstacle_to_waiting().is_none() && !HAS_GIVEN_UP.load(Relaxed);
        let Some(held) = may_wait.then(|| HeldQueue::of(self.queue)).flatten() else { return false };
        queues::flush_context(self.queue);
        let has_ended = held.drain();
        HAS_GIVEN_UP.fetch_or(!has_ended, Relaxed);
        has_ended
    }

    /// For a read or a write that does not block.
    fn lends_host_memory(&self) -> bool {
        let Operation::Transfer { from: Some(from), to } = &self.operation else { return false };
        !self.blocks && from.memory.is_none() != to.memory.is_none()
    }

    unsafe fn objects(&self) -> Vec<Object> {
        let memory = |handle| (ObjectKind::Memory, handle);
        let mut objects = vec![(ObjectKind::Queue, self.queue)];
        match &self.operation {
            Operation::Transfer { from, to } => {
                objects.extend(from.iter().chain([to]).filter_map(|region| region.memory).map(memory))
            }
            Operation::Map { region, .. } => objects.extend(region.memory.map(memory)),
            Operation::Unmap { memory: handle, .. } => objects.extend(handle.map(memory)),
            Operation::Launch { kernel } => objects.push((ObjectKind::Kernel, *kernel)),
            _ => {}
        }
        objects.extend(self.memories.iter().copied().map(memory));
        objects.extend(self.waits.handles().iter().map(|&event| (ObjectKind::Event, event)));
        objects
    }

    /// The roots that it may write to. A launch sees to its own.
    unsafe fn targets(&self, issue: &Issue) -> Vec<Handle> {
        let root = match &self.operation {
            _ if !issue.are_alive => None,
            Operation::Transfer { to, .. } => match to.memory {
                Some(memory) => writes::root_of_object(memory),
                None => writes::root_of_pointer(to.offset, self.queue),
            },
            Operation::Unmap { memory: None, pointer } => writes::root_of_pointer(*pointer, self.queue),
            Operation::Unmap { memory: Some(memory), .. } => writes::root_of_object(*memory),
            Operation::Opaque => Some(writes::ANY_ROOT),
            _ => None,
        };
        Vec::from_iter(root)
    }
}
