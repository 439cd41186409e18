//! The host's memory, while a transfer, a map or `CL_MEM_USE_HOST_PTR` owns it.
//!
//! The model says what is on *loan* and until when. Whoever runs it must see whether the application touches that.

use super::HostFindingKind::{HostMemoryInUse, HostPointer};
use super::commands::{Command, Effect};
use super::memory::{Access, HOST, HostCopy, StorageId, overlap, shifted};
use super::{
    Action, Bytes, Call, CallId, CommandId, Digest, HostFinding, Model, ObjectKind, Operation, Request, bytes_of,
};

/// Each costs time at every transfer.
const MAX_HOST_COPIES: usize = 64;

pub(crate) struct Loan {
    pub kind: LoanKind,
    /// Addresses.
    pub bytes: Bytes,
    /// The command with whose end it ends, if there is one.
    pub until: Option<CommandId>,
    call: CallId,
    /// The buffer whose memory it is.
    made_by: Option<CallId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LoanKind {
    /// Of a write.
    Source,
    /// Of a read.
    Destination,
    /// What a map will give, once it has ended.
    Mapped,
    /// Behind a buffer that a kernel reads.
    KernelInput,
    /// Behind a buffer that a kernel has written. Only a map brings it up to date.
    KernelOutput,
}

#[derive(Clone, Copy)]
pub(crate) enum Misuse {
    Used,
    Changed,
}

impl Loan {
    pub fn finding(&self, misuse: Misuse) -> HostFinding {
        let done = match misuse {
            Misuse::Used => "used",
            Misuse::Changed => "changed or freed",
        };
        let (kind, message) = match self.kind {
            LoanKind::Source => {
                (HostMemoryInUse, format!("the source of a write is {done} before the write has ended"))
            }
            LoanKind::Destination => {
                (HostMemoryInUse, format!("the destination of a read is {done} before the read has ended"))
            }
            LoanKind::Mapped => (HostMemoryInUse, format!("a mapped pointer is {done} before the map has ended")),
            LoanKind::KernelInput => {
                (HostPointer, format!("the memory behind a buffer is {done} while a kernel reads it"))
            }
            LoanKind::KernelOutput => {
                (HostPointer, format!("the memory behind a buffer that a kernel writes is {done} without a map"))
            }
        };
        let mut finding = HostFinding::new(kind, message, self.call);
        finding.calls.extend(self.made_by.map(|made_by| (made_by, "the buffer was made here".into())));
        finding
    }
}

impl Model {
    /// Whether a call may rightly use or change the memory of a loan, which must then end before the call.
    pub fn may_reach(&self, call: &Call, loan: &Loan) -> bool {
        let is_behind = |storage: StorageId| {
            let range = self.storages.get(storage).and_then(|storage| storage.host_range.as_ref());
            // An image's rows may lie further apart on the host, so all that follows its start counts.
            range.is_some_and(|range| loan.bytes.overlaps(&(range.start..usize::MAX)))
        };
        let is_named = || {
            let memories = call.objects.iter().filter_map(|&(_, handle)| self.objects.memory(handle));
            memories.map(|memory| memory.storage).any(is_behind)
        };
        match &call.action {
            Action::Unfollowed { .. } | Action::SetReach | Action::Create { kind: ObjectKind::Memory, .. } => true,
            Action::Release => is_named(),
            Action::Enqueue(_) if self.shares_host_memory || self.has_lost_track || is_named() => true,
            Action::Enqueue(Request { operation, .. }) => match operation {
                Operation::Transfer { from, to } => {
                    let on_host = from.iter().chain([to]).filter(|region| region.memory.is_none());
                    on_host.map(|region| self.access_to(region, false)).any(|access| {
                        access.is_none_or(|access| access.bytes.intersection(&loan.bytes).next().is_some())
                    })
                }
                Operation::Launch { kernel } => self.storages_of_arguments(*kernel).any(is_behind),
                Operation::Unmap { .. } | Operation::Opaque => true,
                Operation::Map { .. } | Operation::Marker | Operation::Barrier | Operation::Other => false,
            },
            _ => false,
        }
    }

    pub fn note_shared_memory(&mut self) {
        self.shares_host_memory = true;
        self.storages.host_copies.clear();
    }

    /// From now on, the memory behind this buffer is the same as its contents.
    pub(super) fn note_host_copy(&mut self, id: StorageId, digest: Digest) {
        let Some(range) = self.storages.get(id).and_then(|storage| storage.host_range.clone()) else { return };
        let copies = &mut self.storages.host_copies;
        copies.retain(|_, other| !overlap(&other.range, &range));
        if copies.len() < MAX_HOST_COPIES && !self.shares_host_memory && self.storages.sharing_host_memory(&range) == 1
        {
            let sum = digest(&bytes_of(range.clone()));
            self.storages.host_copies.extend(sum.map(|digest| (id, HostCopy { range, digest, is_changed: false })));
        }
    }

    /// Comes before the driver gets a command, which may rightly change that memory at once.
    pub(super) fn compare_host_copies(&mut self, call: &Call, digest: Digest) {
        let Action::Enqueue(Request { operation, .. }) = &call.action else { return };
        if self.storages.host_copies.is_empty() || !call.is_sampled {
            return;
        }
        let sources: Vec<StorageId> = match operation {
            Operation::Launch { kernel } => self.storages_of_arguments(*kernel).collect(),
            Operation::Transfer { from: Some(from), .. } => {
                Vec::from_iter(from.memory.and_then(|memory| Some(self.objects.memory(memory)?.storage)))
            }
            _ => Vec::new(),
        };
        for id in sources {
            if let Some(copy) = self.storages.host_copies.get_mut(&id) {
                copy.is_changed = digest(&bytes_of(copy.range.clone())) != Some(copy.digest);
            }
        }
    }

    pub(super) fn check_host_copies(&mut self, command: &Command, accesses: &[Access]) {
        if self.storages.host_copies.is_empty() || matches!(command.effect, Effect::Unmap { .. }) {
            return;
        }
        let is_map = matches!(command.effect, Effect::Map { .. });
        for id in command.effect.inputs().into_iter().filter(|_| command.is_sampled && !is_map) {
            if let Some((_, storage)) =
                self.storages.host_copies.get(&id).filter(|copy| copy.is_changed).zip(self.storages.get(id))
            {
                let message = "a command reads a buffer whose host memory was changed or freed without a map";
                let finding = HostFinding::new(HostPointer, message, command.call);
                self.findings.add(finding.with(storage.made_by, "the buffer was made here, with CL_MEM_USE_HOST_PTR"));
            }
        }
        // A driver that keeps a copy on the device may write that back at any time.
        for access in accesses.iter().filter(|access| access.writes || is_map) {
            let is_reached = |range: &std::ops::Range<usize>| access.storage == HOST && access.bytes.overlaps(range);
            self.storages.host_copies.retain(|id, copy| *id != access.storage && !is_reached(&copy.range));
        }
    }

    pub(super) fn loans(&self, command: &Command, accesses: &[Access], blocks: bool) -> Vec<Loan> {
        if blocks || !command.is_sampled {
            return Vec::new();
        }
        let loan = |kind, bytes| Loan { kind, bytes, until: Some(command.id), call: command.call, made_by: None };
        let behind = |access: &Access| {
            let storage = self.storages.get(access.storage)?;
            let range = storage.host_range.as_ref().filter(|range| self.storages.sharing_host_memory(range) == 1)?;
            let bytes = shifted(access.bytes.iter().cloned(), 0, range.start);
            let made_by = Some(storage.made_by);
            match access.writes {
                true => Some(Loan { until: None, made_by, ..loan(LoanKind::KernelOutput, bytes) }),
                false => (self.storages.host_copies.contains_key(&access.storage))
                    .then(|| Loan { made_by, ..loan(LoanKind::KernelInput, bytes) }),
            }
        };
        let sure = accesses.iter().filter(|access| access.is_sure);
        match &command.effect {
            // Shared memory may be both, and the host may rightly use it meanwhile.
            Effect::Transfer { from: Some(from), to: Some(to), .. }
                if (from.storage == HOST) != (to.storage == HOST) =>
            {
                let kind = if to.storage == HOST { LoanKind::Destination } else { LoanKind::Source };
                sure.filter(|access| access.storage == HOST).map(|access| loan(kind, access.bytes.clone())).collect()
            }
            &Effect::Map { ref access, pointer, .. } => {
                let storage = self.storages.get(access.storage);
                let is_only =
                    storage.is_some_and(|storage| storage.mappings.len() == 1 && storage.host_range.is_none());
                is_only.then(|| loan(LoanKind::Mapped, bytes_of(pointer..pointer + 1))).into_iter().collect()
            }
            Effect::Launch(arguments) if !self.shares_host_memory => {
                let is_buffer = |access: &&Access| {
                    arguments.iter().all(|argument| argument.reach.storage != access.storage || !argument.is_image)
                };
                sure.filter(is_buffer).filter_map(behind).collect()
            }
            _ => Vec::new(),
        }
    }
}
