//! Which command comes before which, by what the application has declared.
//!
//! Each command has a *past*: the set of commands that must end before it does, itself included. That is the union of
//! the pasts of its wait list and of what its queue puts before it. A queue's commands have consecutive ids, so a past
//! is mostly one range a queue, as a vector clock is one number a thread.
//!
//! When the host waits for a command, its whole past is *complete*: it comes before all that is enqueued later, and is
//! forgotten. So the memory that this takes depends on the commands in flight, not on the length of the run.
//!
//! A user event is a *gate*: the commands behind it are *held* until it has a status.
//!
//! Polling an event is no synchronisation point. It only shows that the commands have *ended*, which frees the host's
//! memory that they use, and orders nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rangemap::RangeSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::CallId;

/// The number of the call that made its queue, and then its own number in that queue.
pub(crate) type CommandId = u128;

/// In more ranges than this, a past is worth tidying.
const UNTIDY: usize = 16;
/// Each command would cost time and memory in proportion to these.
pub(super) const MAX_RANGES: usize = 256;

pub(super) fn queue_of(command: CommandId) -> u64 {
    (command >> 64) as u64
}

#[derive(Clone, Default)]
pub(super) struct Past {
    pub before: RangeSet<CommandId>,
    /// The user events that it waits for, each by its creation. Some may have a status by now.
    pub gates: Vec<CallId>,
}

impl Past {
    pub fn join(&mut self, other: &Past) {
        self.before.extend(other.before.iter().cloned());
        self.gates.extend(&other.gates);
        self.gates.sort_unstable();
        self.gates.dedup();
    }
}

#[derive(Default)]
struct Queue {
    commands: u64,
    /// What every new command follows.
    floor: Past,
    all: Past,
}

#[derive(Default)]
pub(super) struct Order {
    queues: FxHashMap<u64, Queue>,
    incomplete: BTreeMap<CommandId, Past>,
    /// Those of them that no poll has shown to have ended.
    running: BTreeSet<CommandId>,
    /// The user events that have no status.
    gates: FxHashSet<CallId>,
    /// The newest command.
    pub last: Option<CommandId>,
}

impl Order {
    pub fn len(&self) -> usize {
        self.incomplete.len()
    }

    pub fn of_command(&self, command: CommandId) -> Option<&Past> {
        self.incomplete.get(&command)
    }

    /// The past of a new command in this queue, or of one that waits for `all` that the queue holds.
    pub fn of_queue(&self, queue: CallId, all: bool) -> Option<&Past> {
        self.queues.get(&queue.number).map(|queue| if all { &queue.all } else { &queue.floor })
    }

    pub fn without_lifted_gates(&self, mut past: Past) -> Past {
        past.gates.retain(|gate| self.gates.contains(gate));
        past
    }

    /// `is_floor` says whether all later commands of the queue follow this one.
    pub fn add(&mut self, queue_made_by: CallId, mut past: Past, is_floor: bool) -> CommandId {
        let queue = self.queues.entry(queue_made_by.number).or_default();
        let id = u128::from(queue_made_by.number) << 64 | u128::from(queue.commands);
        queue.commands += 1;
        past.before.insert(id..id + 1);
        self.incomplete.insert(id, Past::default());
        queue.all.join(&past);
        queue.all.gates.retain(|gate| self.gates.contains(gate));
        for before in [&mut past.before, &mut queue.all.before].into_iter().filter(|before| before.len() > UNTIDY) {
            let is_needed = |range: &&Range<CommandId>| self.incomplete.range((*range).clone()).next().is_some();
            *before = before.iter().filter(is_needed).cloned().collect();
        }
        if is_floor {
            queue.floor.clone_from(&past);
        }
        self.incomplete.insert(id, past);
        self.running.insert(id);
        self.last = Some(id);
        id
    }

    pub fn close_queue(&mut self, made_by: CallId) {
        self.queues.remove(&made_by.number);
    }

    pub fn add_gate(&mut self, gate: CallId) {
        self.gates.insert(gate);
    }

    pub fn lift_gate(&mut self, gate: CallId) {
        self.gates.remove(&gate);
    }

    pub fn waits_for(&self, command: CommandId, gate: CallId) -> bool {
        self.gates.contains(&gate) && self.of_command(command).is_some_and(|past| past.gates.contains(&gate))
    }

    pub fn is_held(&self, command: CommandId) -> bool {
        self.of_command(command).is_some_and(|past| past.gates.iter().any(|gate| self.gates.contains(gate)))
    }

    pub fn is_complete(&self, command: CommandId) -> bool {
        !self.incomplete.contains_key(&command)
    }

    pub fn has_ended(&self, command: CommandId) -> bool {
        !self.running.contains(&command)
    }

    /// Another thread may have added a command to a queue while this one waited, so one that is held stays.
    pub fn complete(&mut self, commands: &RangeSet<CommandId>) {
        for range in commands.iter() {
            let ids = self.incomplete.range(range.clone()).map(|(id, _)| *id);
            for id in ids.filter(|&id| !self.is_held(id)).collect::<Vec<_>>() {
                self.incomplete.remove(&id);
                self.running.remove(&id);
            }
        }
    }

    pub fn complete_all(&mut self) {
        self.complete_all_but([]);
    }

    pub fn complete_all_but(&mut self, queues: impl IntoIterator<Item = CallId>) {
        let mut commands: RangeSet<CommandId> = std::iter::once(0..CommandId::MAX).collect();
        for queue in queues.into_iter().map(|made_by| u128::from(made_by.number)) {
            commands.remove(queue << 64..(queue + 1) << 64);
        }
        self.complete(&commands);
    }

    pub fn observe_end(&mut self, commands: &RangeSet<CommandId>) {
        for range in commands.iter() {
            while let Some(&id) = self.running.range(range.clone()).next() {
                self.running.remove(&id);
            }
        }
    }

    /// Whether this command follows every other that is not complete, so that forgetting those loses nothing.
    pub fn follows_all(&self, command: CommandId) -> bool {
        self.of_command(command).is_some_and(|past| self.incomplete.keys().all(|id| past.before.contains(id)))
    }
}
