//! From an enqueue to the bytes that its command touches, and through the checks of a command that may start.

use super::host_memory::Loan;
use super::kernels::LaunchArgument;
use super::memory::{Access, StorageId, remove, shifted};
use super::objects::Details;
use super::order::{CommandId, MAX_RANGES, Past};
use super::{
    Action, Call, CallId, Digest, Footprint, Handle, HostFinding, HostFindingKind, Model, ObjectKind, Operation,
    Outcome, Request,
};

/// An application need never wait for anything.
const MAX_INCOMPLETE: usize = 1 << 15;

pub(super) struct Command {
    pub id: CommandId,
    pub call: CallId,
    pub context: Option<Handle>,
    pub is_sampled: bool,
    pub effect: Effect,
}

pub(super) enum Effect {
    /// `is_linear` says whether the bytes keep their distances.
    Transfer {
        from: Option<Access>,
        to: Option<Access>,
        is_linear: bool,
    },
    Map {
        access: Access,
        reads: bool,
        pointer: Handle,
    },
    Unmap {
        storage: StorageId,
        pointer: Handle,
    },
    Launch(Vec<LaunchArgument>),
    /// It may set these.
    Opaque(Vec<Access>),
    None,
}

impl Effect {
    pub fn accesses(&self) -> Vec<Access> {
        match self {
            Effect::Transfer { from, to, .. } => from.iter().chain(to).cloned().collect(),
            Effect::Map { access, .. } => vec![access.clone()],
            Effect::Launch(arguments) => arguments.iter().flat_map(accesses_through).collect(),
            Effect::Opaque(accesses) => accesses.clone(),
            Effect::Unmap { .. } | Effect::None => Vec::new(),
        }
    }

    /// The storages whose earlier contents it is known to read.
    pub fn inputs(&self) -> Vec<StorageId> {
        match self {
            Effect::Transfer { from, .. } => from.iter().map(|from| from.storage).collect(),
            Effect::Map { access, reads: true, .. } => vec![access.storage],
            Effect::Launch(arguments) => {
                let read = arguments.iter().filter(|argument| argument.footprint.is_read);
                read.map(|argument| argument.reach.storage).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn accesses_through(LaunchArgument { reach, footprint, .. }: &LaunchArgument) -> impl Iterator<Item = Access> {
    let mut read = footprint.touched.clone();
    remove(&mut read, &footprint.written);
    let sure = |(bytes, writes): (super::Bytes, bool)| Access {
        bytes: shifted(bytes, 0, reach.extent.start),
        writes,
        is_atomic: footprint.has_atomics,
        is_sure: true,
        ..reach.clone()
    };
    let seen = [(read, false), (footprint.written.clone(), true)].into_iter().filter(|(bytes, _)| !bytes.is_empty());
    seen.map(sure).chain((!footprint.is_whole).then(|| reach.clone()))
}

impl Model {
    /// All that must end before the call returns, or before its command starts.
    pub(super) fn awaited(&self, call: &Call) -> Past {
        let has_wait_list = call.objects.iter().any(|object| object.0 == ObjectKind::Event);
        let awaits_queue = match &call.action {
            Action::Enqueue(request) => {
                matches!(request.operation, Operation::Marker | Operation::Barrier) && !has_wait_list
            }
            _ => true,
        };
        let mut past = Past::default();
        for alive in call.objects.iter().filter_map(|&object| self.objects.get(object)) {
            let own = match alive.details {
                Details::Queue { .. } => self.order.of_queue(alive.made_by, awaits_queue),
                Details::Event(command) => self.order.of_command(command),
                _ => None,
            };
            own.into_iter().for_each(|own| past.join(own));
            past.gates.extend(matches!(alive.details, Details::UserEvent).then_some(alive.made_by));
        }
        self.order.without_lifted_gates(past)
    }

    pub(super) fn enqueue(&mut self, call: &Call, request: &Request, outcome: Outcome, digest: Digest) -> Vec<Loan> {
        let queue = self.objects.get(call.objects[0]).map(|alive| (alive.made_by, &alive.details));
        let place = match queue {
            Some((made_by, &Details::Queue { is_in_order })) => Some((made_by, is_in_order)),
            _ => None,
        };
        let past = self.awaited(call);
        if place.is_none() {
            self.lose_track(call.id, "clreduce has not seen this command's queue made");
        } else if past.before.len().max(past.gates.len()) > MAX_RANGES {
            self.lose_track(call.id, "the commands in flight depend on each other in too many ways");
        }
        let Some((queue, is_in_order)) = place.filter(|_| !self.has_lost_track) else {
            outcome
                .event
                .into_iter()
                .for_each(|event| self.objects.add((ObjectKind::Event, event), call, Details::None));
            return Vec::new();
        };
        let id = self.order.add(queue, past, is_in_order || matches!(request.operation, Operation::Barrier));
        outcome
            .event
            .into_iter()
            .for_each(|event| self.objects.add((ObjectKind::Event, event), call, Details::Event(id)));

        let effect = self.effect(call, &request.operation, outcome.answer, outcome.footprints);
        let context = self.objects.context_of(call.objects[0]);
        let command = Command { id, call: call.id, context, is_sampled: call.is_sampled, effect };
        self.in_flight.add(&command, &self.order);
        let mut loans = Vec::new();
        if !self.order.is_held(id) {
            loans = self.start(&command, request.blocks, digest);
        } else if self.held.len() < MAX_INCOMPLETE {
            self.held.push(command);
        } else {
            self.lose_track(call.id, "too many commands wait for user events");
        }
        if request.blocks {
            self.complete(id);
        }
        self.bound_commands(id, call.id);
        loans
    }

    /// The host has waited for this command, or has been called back for it.
    pub fn complete(&mut self, command: CommandId) {
        if let Some(past) = self.order.of_command(command) {
            self.order.complete(&past.before.clone());
        }
    }

    fn bound_commands(&mut self, last: CommandId, call: CallId) {
        if self.order.len() > MAX_INCOMPLETE + self.held.len() {
            if !self.order.follows_all(last) {
                let message = format!(
                    "more than {MAX_INCOMPLETE} commands are in flight, so later ones are not checked against those"
                );
                self.findings.add(HostFinding::new(HostFindingKind::Unchecked, message, call));
            }
            self.order.complete_all();
        }
    }

    pub(super) fn effect(
        &mut self,
        call: &Call,
        operation: &Operation,
        pointer: Option<Handle>,
        footprints: Vec<Footprint>,
    ) -> Effect {
        match operation {
            Operation::Transfer { from, to } => Effect::Transfer {
                from: from.as_ref().and_then(|from| self.access_to(from, false)),
                to: self.access_to(to, true),
                is_linear: from.iter().chain([to]).all(|region| region.extent[1..] == [1, 1]),
            },
            &Operation::Map { ref region, reads, writes } => self
                .access_to(region, writes)
                .map_or(Effect::None, |access| Effect::Map { access, reads, pointer: pointer.unwrap_or(0) }),
            &Operation::Unmap { memory, pointer } => memory
                .and_then(|memory| self.objects.memory(memory))
                .map_or(Effect::None, |memory| Effect::Unmap { storage: memory.storage, pointer }),
            Operation::Launch { kernel } => Effect::Launch(self.launch_arguments(*kernel, footprints)),
            Operation::Opaque => {
                let memories = call.objects.iter().filter_map(|&(_, handle)| self.objects.memory(handle));
                Effect::Opaque(memories.map(|own| Access::maybe(own.storage, own.extent.clone(), true)).collect())
            }
            Operation::Marker | Operation::Barrier | Operation::Other => Effect::None,
        }
    }

    /// For a launch that is held, whose inputs were not known when it was enqueued.
    pub fn set_footprints(&mut self, launch: CommandId, footprints: &[Footprint]) {
        let Some(Command { effect: Effect::Launch(arguments), .. }) =
            self.held.iter_mut().find(|held| held.id == launch)
        else {
            return;
        };
        for argument in arguments {
            argument.footprint = footprints.get(argument.index as usize).cloned().unwrap_or_default();
        }
    }

    pub(super) fn start_held(&mut self, digest: Digest) {
        for command in std::mem::take(&mut self.held) {
            if self.order.is_held(command.id) {
                self.held.push(command);
            } else {
                self.start(&command, false, digest);
            }
        }
    }

    /// Checks a command that nothing holds back any more.
    fn start(&mut self, command: &Command, blocks: bool, digest: Digest) -> Vec<Loan> {
        let mut accesses = command.effect.accesses();
        self.check_mappings(command, &accesses);
        accesses.extend(self.follow_mapping(command, blocks, digest));
        self.check_failures(command, &accesses);
        self.check_host_copies(command, &accesses);
        self.follow_data(command);
        self.check_races(command, &accesses);
        self.loans(command, &accesses, blocks)
    }
}
