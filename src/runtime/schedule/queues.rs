//! Which commands may still be running after some calls. In doubt, a command is taken to be.

use std::collections::{HashMap, HashSet};

use super::footprint::{Footprint, Resource};
use crate::trace::{Id, Maker, TraceCall};

#[derive(Default)]
pub(super) struct Queues {
    out_of_order: HashSet<Id>,
    unset_gates: HashSet<Id>,
    pub busy: HashMap<Id, Backlog>,
}

/// A queue's commands since it was last idle.
#[derive(Default)]
pub(super) struct Backlog {
    pub touched: HashSet<Resource>,
    /// Whether one of them waits for something outside the queue.
    pub is_held: bool,
    /// Those that nothing has waited for.
    events: HashSet<Id>,
    last_event: Option<Id>,
    /// Of the commands that came before any that is held.
    free: HashSet<Id>,
    unflushed: HashSet<Id>,
}

impl Queues {
    /// The same queues, with no commands.
    pub fn emptied(&self) -> Queues {
        Queues { out_of_order: self.out_of_order.clone(), ..Queues::default() }
    }

    pub fn follow(&mut self, call: &TraceCall, footprint: &Footprint) {
        let first = call.id_at(0).unwrap_or(0);
        match call.name() {
            _ if call.is_command() => self.enqueue(first, call, footprint),
            // A replay may take a call that the application was refused, or may not.
            _ if call.refused.is_some() => {}
            // It comes only if the callback does.
            "clFlush" if matches!(call.maker, Maker::Callback(_)) => {}
            "clCreateUserEvent" => _ = self.unset_gates.insert(call.id),
            "clSetUserEventStatus" => _ = self.unset_gates.remove(&first),
            "clFinish" => _ = self.busy.remove(&first),
            "clFlush" | "clReleaseCommandQueue" => {
                self.busy.get_mut(&first).into_iter().for_each(|backlog| backlog.unflushed.clear())
            }
            "clWaitForEvents" => call.wait_list().iter().for_each(|&event| self.wait_for(event)),
            _ => self.out_of_order.extend(call.makes_unordered_queue().then_some(call.id)),
        }
    }

    fn enqueue(&mut self, queue: Id, call: &TraceCall, footprint: &Footprint) {
        // A write that blocks may only have copied its data.
        let has_ended = call.blocks() && !call.is_write() && call.refused.is_none();
        if has_ended && !self.out_of_order.contains(&queue) {
            self.busy.remove(&queue);
            return;
        }
        let is_own = |event: &Id| self.busy.get(&queue).is_some_and(|backlog| backlog.events.contains(event));
        let is_held = call.wait_list().iter().any(|event| !self.has_ended(*event) && !is_own(event));
        let backlog = self.busy.entry(queue).or_default();
        backlog.touched.extend(footprint.all());
        backlog.is_held |= is_held;
        backlog.last_event = call.event();
        backlog.events.extend(call.event());
        backlog.free.extend(call.event().filter(|_| !backlog.is_held));
        backlog.unflushed.extend(call.event());
    }

    fn wait_for(&mut self, event: Id) {
        self.busy.retain(|queue, backlog| {
            backlog.events.remove(&event);
            backlog.unflushed.remove(&event);
            backlog.last_event != Some(event) || self.out_of_order.contains(queue)
        });
    }

    fn backlog_with(&self, event: Id) -> Option<&Backlog> {
        self.busy.values().find(|backlog| backlog.events.contains(&event))
    }

    fn has_ended(&self, event: Id) -> bool {
        !self.unset_gates.contains(&event) && self.backlog_with(event).is_none()
    }

    /// Whether the event needs no more than a flush to end.
    pub fn is_free(&self, event: Id) -> bool {
        self.has_ended(event) || self.backlog_with(event).is_some_and(|backlog| backlog.free.contains(&event))
    }

    /// Whether the event ends without any further call.
    pub fn will_end(&self, event: Id) -> bool {
        self.is_free(event) && self.to_flush_for(event).is_none()
    }

    /// The queue in which the event's command has not been flushed.
    pub fn to_flush_for(&self, event: Id) -> Option<Id> {
        self.busy.iter().find(|(_, backlog)| backlog.unflushed.contains(&event)).map(|(&queue, _)| queue)
    }

    pub fn is_any_held(&self) -> bool {
        self.busy.values().any(|backlog| backlog.is_held)
    }
}
