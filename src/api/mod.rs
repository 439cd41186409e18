//! A model of the OpenCL API, which finds an application's mistakes in the calls that it makes. It does no I/O.
//!
//! It is told of each call twice: before the driver gets it, since a mistake may crash the driver, and after.
//! It goes by the order that the application has declared, and never by timing.
//!
//! It cannot see the application's own locks. So once a call has returned on one thread, the model takes it that every
//! other thread knows so. That can hide a mistake, and cannot invent one.
//!
//! The layer runs this inside the application, so it uses nothing else of clreduce.

mod call;
mod callbacks;
mod commands;
mod data;
mod exit;
mod failures;
mod finding;
mod host_memory;
mod kernels;
mod maps;
mod memory;
mod objects;
mod order;
mod races;
#[cfg(test)]
mod tests;

pub(crate) use call::*;
pub(crate) use finding::{HostFinding, HostFindingKind, Notice};
pub(crate) use host_memory::{Loan, LoanKind, Misuse};
pub(crate) use memory::{Access, HOST};
pub(crate) use order::CommandId;

use exit::InFlight;
use failures::Failures;
use finding::Findings;
use memory::Storages;
use objects::{Details, Objects};
use order::Order;

/// A digest of some of the application's memory. `None` if it is no longer there.
pub(crate) type Digest<'a> = &'a dyn Fn(&Bytes) -> Option<u64>;

#[derive(Default)]
pub(crate) struct Model {
    objects: Objects,
    order: Order,
    storages: Storages,
    /// The commands that wait for a user event, in the order of their calls. They are checked once they may start.
    held: Vec<commands::Command>,
    failures: Failures,
    in_flight: InFlight,
    findings: Findings,
    /// Whether a kernel may reach the host's memory with no buffer to show for it.
    shares_host_memory: bool,
    /// Whether some command has gone unseen, so that nothing is known of order and data any more.
    has_lost_track: bool,
}

impl Model {
    /// Says whether the call's objects are all still there.
    pub fn begin(&mut self, call: &Call, digest: Digest) -> bool {
        let are_alive = self.check_objects(call);
        self.check_callback(call);
        self.check_after_failure(call);
        self.enter_kernel(call);
        self.check_read_map(call, digest);
        self.compare_host_copies(call, digest);
        match call.action {
            // Another thread may get the handle again before the call returns.
            Action::Release => self.release(call),
            Action::Retain => self.objects.retain(call.objects[0]),
            Action::Unfollowed { enqueues } => self.unfollowed(call.id, enqueues),
            _ => {}
        }
        are_alive
    }

    /// Gives the memory that the application must now leave alone.
    pub fn end(&mut self, call: &Call, outcome: Outcome, digest: Digest) -> Vec<Loan> {
        self.leave_kernel(call, outcome.status);
        // The wait is over all the same.
        if outcome.status == opencl_sys::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST && call.action.blocks() {
            self.note_wait(call);
        }
        if outcome.status != 0 {
            self.note_failure(call, &outcome);
            return Vec::new();
        }
        match &call.action {
            Action::Enqueue(request) => return self.enqueue(call, request, outcome, digest),
            Action::Create { kind, .. } => {
                outcome.made.into_iter().for_each(|(handle, traits)| self.create(call, *kind, handle, traits, digest))
            }
            Action::Build { .. } => self.note_build(call, None),
            Action::Ask => outcome.answer.into_iter().for_each(|handle| self.expose(handle)),
            Action::WaitForEvents | Action::Finish => self.note_wait(call),
            Action::Poll if outcome.has_ended => self.order.observe_end(&self.awaited(call).before),
            Action::Unfollowed { .. } => self.objects.forget_released(),
            _ => {}
        }
        Vec::new()
    }

    /// Comes before the driver hears of it, since other threads go on at once. It gives the event's creation.
    pub fn set_user_event(&mut self, event: Handle, is_error: bool, digest: Digest) -> Option<CallId> {
        let gate = self.objects.get((ObjectKind::Event, event))?.made_by;
        let context = self.objects.context_of((ObjectKind::Event, event));
        if is_error {
            // The commands behind it never run, and neither need any other of their context.

            self.held.retain(|command| command.context != context);
            self.storages.assume_set();
            self.storages.forget_mappings();
        }
        self.order.lift_gate(gate);
        self.start_held(digest);
        if is_error {
            self.order.complete_all_but(self.objects.queues_outside(context));
        }
        Some(gate)
    }

    /// The user event with no status that the call will block on, by its creation.
    pub fn blocks_on(&self, call: &Call) -> Option<CallId> {
        call.action.blocks().then(|| self.awaited(call).gates.first().copied()).flatten()
    }

    /// Whether the application can know that the command has ended.
    pub fn has_ended(&self, command: CommandId) -> bool {
        self.order.has_ended(command)
    }

    /// The user events with no status that the call's command would wait for, each by its creation.
    pub fn gates_of(&self, call: &Call) -> Vec<CallId> {
        self.awaited(call).gates
    }

    pub fn last_command(&self) -> Option<CommandId> {
        self.order.last
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.findings.take()
    }

    /// A query may give the application a queue or an event that the model has let go of.
    fn note_wait(&mut self, call: &Call) {
        match call.objects.iter().all(|&object| self.is_alive(object)) {
            true => self.order.complete(&self.awaited(call).before),
            false => self.order.complete_all(),
        }
    }

    fn unfollowed(&mut self, call: CallId, enqueues: bool) {
        self.objects.forget_released();
        if enqueues {
            self.lose_track(call, "clreduce does not follow this call");
        }
    }

    fn lose_track(&mut self, call: CallId, why: &str) {
        if !std::mem::replace(&mut self.has_lost_track, true) {
            let message = format!("{why}, so the order and the data of later commands are not checked");
            self.findings.add(HostFinding::new(HostFindingKind::Unchecked, message, call));
        }
        self.held.clear();
        self.order = Order::default();
    }

    fn create(&mut self, call: &Call, kind: ObjectKind, handle: Handle, traits: Traits, digest: Digest) {
        let details = match traits {
            Traits::Uncounted => return self.objects.forget((kind, handle)),
            Traits::None if kind == ObjectKind::Kernel => Details::Kernel(self.new_kernel(call)),
            Traits::None if kind == ObjectKind::Event => {
                self.order.add_gate(call.id);
                Details::UserEvent
            }
            Traits::None => Details::None,
            Traits::Queue { is_in_order } => Details::Queue { is_in_order },
            Traits::Memory(traits) => Details::Memory(self.new_memory(call, traits, digest)),
        };
        self.failures.forget_creation(kind);
        self.objects.add((kind, handle), call, details);
    }
}
