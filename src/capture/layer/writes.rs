//! Tells whether a launch was the only writer of its memory, between the reads before and after it.
//!
//! A command that is not ordered with the launch may write a part of a buffer that the kernel leaves alone. That would
//! pass for the kernel's output. So each command that writes is noted under its *root*: the buffer or the allocation
//! that its target is a part of. Earlier writers are waited for, and a later one spoils the outputs.

use std::collections::BTreeSet;

use super::Handle;
use super::launches::obstacle_to_waiting;
use super::memories::MemoryPlace;
use super::objects::{Setting, known};
use super::queues::{HeldQueue, is_in_order, queues};

/// The root of a command whose targets are not known.
pub(super) const ANY_ROOT: Handle = 0;

/// The commands that write to one root.
#[derive(Default)]
pub(super) struct Writers {
    /// The queues that may still hold one.
    queues: BTreeSet<Handle>,
    /// How many calls that enqueue one have begun, and how many have returned.
    begun: u64,
    returned: u64,
    /// One could not be waited for, and so may write at any time.
    is_unsettled: bool,
}

pub(super) fn to_roots(queue: Handle, roots: &[Handle], call: impl FnOnce() -> i32) -> i32 {
    for &root in roots {
        known().writers.entry(root).or_default().begun += 1;
    }
    let status = call();
    for root in roots {
        if let Some(writers) = known().writers.get_mut(root) {
            writers.returned += 1;
            writers.queues.extend((status == 0).then_some(queue));
        }
    }
    status
}

pub(super) fn root_of_object(memory: Handle) -> Option<Handle> {
    known().memories.get(&memory).copied()
}

pub(super) unsafe fn root_of_pointer(pointer: Handle, queue: Handle) -> Option<Handle> {
    MemoryPlace::of_pointer(pointer, queue).map(|place| place.root)
}

/// The root that a kernel may write to through this argument.
pub(super) unsafe fn root_of_argument(setting: &Setting, queue: Handle) -> Option<Handle> {
    match setting {
        &Setting::Pointer(pointer) => root_of_pointer(pointer, queue),
        _ => root_of_object(setting.word()?),
    }
}

/// A queue cannot be waited for after its last release. Mostly it has long been idle by then, which is found out now.
pub(super) unsafe fn before_release(queue: Handle) {
    let is_last = queues().has_one_reference(queue);
    let has_written = || known().writers.values().any(|writers| writers.queues.contains(&queue));
    if is_last
        && has_written()
        && obstacle_to_waiting().is_none()
        && HeldQueue::of(queue).is_some_and(|held| held.drain())
    {
        known().writers.values_mut().for_each(|writers| _ = writers.queues.remove(&queue));
    }
}

/// A time in which nothing has written to some roots. It holds each root's count of calls at its start.
pub(super) struct Quiet(Vec<(Handle, u64)>);

impl Quiet {
    /// Waits for the writers so far, unless a read on `queue` does so anyway. `None` if some may still write.
    pub unsafe fn begin(queue: Handle, roots: impl Iterator<Item = Handle>) -> Option<Quiet> {
        let mut counts = Vec::new();
        for root in roots.chain([ANY_ROOT]) {
            counts.push((root, settle(root, queue)?));
        }
        Some(Quiet(counts))
    }

    pub fn has_lasted(&self) -> bool {
        let known = known();
        self.0.iter().all(|(root, count)| known.writers.get(root).map_or(0, |writers| writers.begun) == *count)
    }
}

/// Gives the number of calls so far, if all their commands end before the next read on `own_queue`.
unsafe fn settle(root: Handle, own_queue: Handle) -> Option<u64> {
    let (count, queues) = match known().writers.get_mut(&root) {
        None => return Some(0),
        Some(writers) if writers.is_unsettled || writers.begun != writers.returned => return None,
        Some(writers) => (writers.begun, std::mem::take(&mut writers.queues)),
    };
    let is_ahead = |queue: Handle| queue == own_queue && is_in_order(queue);
    if queues.into_iter().all(|queue| is_ahead(queue) || HeldQueue::of(queue).is_some_and(|held| held.drain())) {
        return Some(count);
    }
    known().writers.entry(root).or_default().is_unsettled = true;
    None
}
