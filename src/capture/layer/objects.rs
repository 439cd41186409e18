//! What the layer knows of the application's objects. A driver uses a released object's handle again, so making an
//! object always replaces what was known under its handle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::driver::{About, Word, call_at, next};
use super::launches::{Obstacle, Pending};
use super::programs::Source;
use super::tables::entry;

/// What an argument was set to.
#[derive(Clone, PartialEq)]
pub(super) enum Setting {
    Bytes(Vec<u8>),
    Size(usize),
    /// Into shared virtual memory, or Intel's unified memory.
    Pointer(Word),
}

#[derive(Clone, Default)]
pub(super) struct Kernel {
    pub arguments: BTreeMap<u32, Setting>,
    /// Whether it was given memory that no argument points to.
    pub reaches_further: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub size: usize,
    pub flags: u64,
}

pub(super) struct CommandBuffer {
    pub queue: Word,
    pub launches: Vec<Pending>,
}

pub(super) struct KnownObjects {
    pub programs: BTreeMap<Word, Result<Source, Obstacle>>,
    /// By the digest of each binary that the application has asked for.
    pub binaries: BTreeMap<u64, Source>,
    pub kernels: BTreeMap<Word, Kernel>,
    pub memories: BTreeSet<Word>,
    pub samplers: BTreeSet<Word>,
    /// Shared virtual memory, by its start.
    pub allocations: BTreeMap<Word, Allocation>,
    pub unset_user_events: BTreeSet<Word>,
    pub command_buffers: BTreeMap<Word, CommandBuffer>,
}

/// No call into the driver is made while this is held: it may call back.
pub(super) fn known() -> MutexGuard<'static, KnownObjects> {
    static KNOWN: Mutex<KnownObjects> = Mutex::new(KnownObjects {
        programs: BTreeMap::new(),
        binaries: BTreeMap::new(),
        kernels: BTreeMap::new(),
        memories: BTreeSet::new(),
        samplers: BTreeSet::new(),
        allocations: BTreeMap::new(),
        unset_user_events: BTreeSet::new(),
        command_buffers: BTreeMap::new(),
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) unsafe fn add_memory(memory: Word) -> Word {
    extern "system" fn forget(memory: Word, _: Word) {
        known().memories.remove(&memory);
    }
    if memory != 0 {
        known().samplers.remove(&memory);
        known().memories.insert(memory);
        // clSetMemObjectDestructorCallback
        next!(83, memory => Word, forget => extern "system" fn(Word, Word), 0 => Word; i32);
    }
    memory
}

pub(super) fn add_sampler(sampler: Word) -> Word {
    known().samplers.extend((sampler != 0).then_some(sampler));
    sampler
}

pub(super) unsafe fn release_sampler(sampler: Word) {
    if known().samplers.contains(&sampler) && About::Sampler.get::<u32>(sampler, 0x1150) <= 1 {
        known().samplers.remove(&sampler);
    }
}

pub(super) fn add_allocation(start: Word, size: usize, flags: u64) -> Word {
    let allocations = &mut known().allocations;
    // What a queue has freed goes unseen until its place is taken.
    let is_stale = |(at, old): &(&Word, &Allocation)| **at + old.size > start;
    let stale: Vec<Word> =
        allocations.range(..start.saturating_add(size)).rev().take_while(is_stale).map(|(at, _)| *at).collect();
    if start != 0 {
        stale.iter().for_each(|at| _ = allocations.remove(at));
        allocations.insert(start, Allocation { size, flags });
    }
    start
}

pub(super) fn add_user_event(event: Word) -> Word {
    known().unset_user_events.extend((event != 0).then_some(event));
    event
}

pub(super) unsafe fn release_event(event: Word) {
    if known().unset_user_events.contains(&event) && About::Event.get::<u32>(event, 0x11D2) <= 1 {
        known().unset_user_events.remove(&event);
    }
}

/// It starts with the arguments of `original`, unless that is 0.
pub(super) fn add_kernel(kernel: Word, original: Word) -> Word {
    let mut known = known();
    let state = known.kernels.get(&original).cloned().unwrap_or_default();
    known.kernels.extend((kernel != 0).then_some((kernel, state)));
    kernel
}

pub(super) unsafe fn add_kernels(status: i32, program: Word, room: &[Word]) -> i32 {
    let count = if status == 0 { About::Program.get(program, 0x1167) } else { 0 };
    room.iter().take(count).for_each(|&kernel| _ = add_kernel(kernel, 0));
    status
}

pub(super) fn set_argument(status: i32, kernel: Word, index: u32, setting: impl FnOnce() -> Setting) -> i32 {
    if status == 0 {
        known().kernels.entry(kernel).or_default().arguments.insert(index, setting());
    }
    status
}

pub(super) fn note_execution_info(kernel: Word, name: u32, size: usize) {
    const LISTS_OF_POINTERS: [u32; 2] = [0x11B6, 0x4203];
    if let Some(kernel) = known().kernels.get_mut(&kernel).filter(|_| LISTS_OF_POINTERS.contains(&name)) {
        kernel.reaches_further = size > 0;
    }
}
