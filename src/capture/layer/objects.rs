//! What the layer knows of the application's objects. A driver uses a released object's handle again, so making an
//! object always replaces what was known under its handle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use opencl_sys::*;

use super::Handle;
use super::counted::Counted;
use super::driver::{About, next};
use super::kernels::Kernel;
use super::launches::Pending;
use super::programs::{Program, Source};
use super::writes::Writers;

/// What an argument was set to.
#[derive(Clone, PartialEq)]
pub(super) enum Setting {
    Bytes(Vec<u8>),
    Size(usize),
    /// Into shared virtual memory, or Intel's unified memory.
    Pointer(Handle),
}

impl Setting {
    /// Its bytes, if they are as many as those of a handle or an address.
    pub fn word(&self) -> Option<Handle> {
        let Setting::Bytes(bytes) = self else { return None };
        bytes.as_slice().try_into().ok().map(Handle::from_ne_bytes)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub size: usize,
    pub flags: u64,
}

pub(super) struct CommandBuffer {
    pub queue: Handle,
    pub launches: Vec<Pending>,
}

pub(super) struct KnownObjects {
    pub programs: Counted<Program>,
    /// By the digest of each binary that the application has asked for.
    pub binaries: BTreeMap<u64, Source>,
    pub kernels: Counted<Kernel>,
    /// Each with its root: the object that it is a view of, or else itself.
    pub memories: BTreeMap<Handle, Handle>,
    /// By root.
    pub writers: BTreeMap<Handle, Writers>,
    pub samplers: BTreeSet<Handle>,
    /// Shared virtual memory, by its start.
    pub allocations: BTreeMap<Handle, Allocation>,
    /// Whether the application has asked for a function of Intel's unified memory.
    pub has_unified_memory: bool,
    pub unset_user_events: BTreeSet<Handle>,
    pub command_buffers: BTreeMap<Handle, CommandBuffer>,
}

/// No call into the driver is made while this is held: it may call back.
pub(super) fn known() -> MutexGuard<'static, KnownObjects> {
    static KNOWN: Mutex<KnownObjects> = Mutex::new(KnownObjects {
        programs: Counted::new(),
        binaries: BTreeMap::new(),
        kernels: Counted::new(),
        memories: BTreeMap::new(),
        writers: BTreeMap::new(),
        samplers: BTreeSet::new(),
        allocations: BTreeMap::new(),
        has_unified_memory: false,
        unset_user_events: BTreeSet::new(),

        command_buffers: BTreeMap::new(),
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) unsafe fn add_memory(memory: Handle) {
    unsafe extern "C" fn forget(memory: cl_mem, _: *mut std::ffi::c_void) {
        known().memories.remove(&(memory as Handle));
        known().writers.remove(&(memory as Handle));
    }
    let parent = About::Memory.get(memory, CL_MEM_ASSOCIATED_MEMOBJECT);
    let root = known().memories.get(&parent).copied().unwrap_or(memory);
    known().samplers.remove(&memory);
    known().memories.insert(memory, root);
    next!(clSetMemObjectDestructorCallback(memory, Some(forget), std::ptr::null_mut()));
}

pub(super) unsafe fn release_sampler(sampler: Handle) {
    if known().samplers.contains(&sampler) && About::Sampler.get::<u32>(sampler, CL_SAMPLER_REFERENCE_COUNT) <= 1 {
        known().samplers.remove(&sampler);
    }
}

pub(super) fn add_allocation(start: Handle, size: usize, flags: u64) {
    let allocations = &mut known().allocations;
    // What a queue has freed goes unseen until its place is taken.
    let is_stale = |(at, old): &(&Handle, &Allocation)| **at + old.size > start;
    let stale: Vec<Handle> =
        allocations.range(..start.saturating_add(size)).rev().take_while(is_stale).map(|(at, _)| *at).collect();
    if start != 0 {
        stale.iter().for_each(|at| _ = allocations.remove(at));
        allocations.insert(start, Allocation { size, flags });
    }
}

pub(super) fn free_allocation(start: Handle) {
    known().allocations.remove(&start);
    known().writers.remove(&start);
}

pub(super) unsafe fn release_event(event: Handle) {
    if known().unset_user_events.contains(&event) && About::Event.get::<u32>(event, CL_EVENT_REFERENCE_COUNT) <= 1 {
        known().unset_user_events.remove(&event);
    }
}
