//! Mapped memory: a command that uses an object while the host has it, and a store through a map for reading.

use super::HostFindingKind::{Unchecked, UsedWhileMapped, WriteThroughReadMap};
use super::commands::{Command, Effect};
use super::memory::{Access, overlap, remove};
use super::{Action, Bytes, Call, CallId, CommandId, Digest, Handle, HostFinding, Model, Operation, Request, bytes_of};

/// Of one storage. An application may map for reading again and again, and never unmap.
const MAX_MAPPINGS: usize = 256;

pub(super) struct Mapping {
    call: CallId,
    command: CommandId,
    access: Access,
    pointer: Handle,
    /// For a map for reading: the host's bytes, and their digest.
    unchanged: Option<(Bytes, u64)>,
}

impl Model {
    pub(super) fn check_mappings(&mut self, command: &Command, accesses: &[Access]) {
        if matches!(command.effect, Effect::Map { .. }) {
            return;
        }
        for access in accesses {
            let Some(storage) = self.storages.get_mut(access.storage) else { continue };
            // An object counts as mapped if any part of it is.
            let clashes = |mapping: &&Mapping| {
                (mapping.access.writes || access.writes) && overlap(&mapping.access.extent, &access.extent)
            };
            if let Some(mapping) = storage.mappings.iter().find(clashes) {
                let purpose = if mapping.access.writes { "writing" } else { "reading" };
                let verb = if access.writes { "writes to" } else { "reads" };
                let (kind, verb) = if access.is_sure { (UsedWhileMapped, verb) } else { (Unchecked, "may use") };
                let message = format!("a command {verb} a memory object that is still mapped for {purpose}");
                self.findings
                    .add(HostFinding::new(kind, message, command.call).with(mapping.call, "it was mapped here"));
            }
            let Some((map, bytes)) = &mut storage.spoiled else { continue };
            let is_read = access.is_sure && command.effect.inputs().contains(&access.storage);
            if is_read && bytes.intersection(&access.bytes).next().is_some() {
                let message = "the host writes through a pointer that was mapped for reading only";
                let finding = HostFinding::new(WriteThroughReadMap, message, *map);
                self.findings.add(finding.with(command.call, "this then reads those bytes"));
            } else if access.writes {
                remove(bytes, &access.bytes);
            }
        }
    }

    /// Comes before an unmap, after which the driver may free the memory.
    pub(super) fn check_read_map(&mut self, call: &Call, digest: Digest) -> Option<()> {
        let Action::Enqueue(Request { operation: Operation::Unmap { memory, pointer }, .. }) = call.action else {
            return None;
        };
        let storage = self.storages.get_mut(self.objects.memory(memory?)?.storage)?;
        let mapping = storage.mappings.iter_mut().find(|mapping| mapping.pointer == pointer)?;
        let (bytes, sum) = mapping.unchanged.take()?;
        (digest(&bytes) != Some(sum)).then(|| storage.spoiled = Some((mapping.call, mapping.access.bytes.clone())))
    }

    /// For an unmap, it gives the access that the map had, which lasts until the unmap has ended.
    pub(super) fn follow_mapping(&mut self, command: &Command, blocks: bool, digest: Digest) -> Option<Access> {
        match command.effect {
            Effect::Map { ref access, pointer, .. } => {
                let mappings = &mut self.storages.get_mut(access.storage)?.mappings;
                // Only the first stretch is sure to start at the pointer: an image's rows have the driver's pitch.
                let length = if access.is_sure && access.bytes.len() == 1 { access.bytes.first()?.len() } else { 0 };
                let is_alone = mappings.iter().all(|other| !other.access.writes);
                mappings.iter_mut().filter(|_| access.writes).for_each(|other| other.unchanged = None);
                let watched = (blocks && command.is_sampled && !access.writes && is_alone)
                    .then(|| bytes_of(pointer..pointer + length));
                let unchanged =
                    watched.and_then(|bytes| Some((digest(&bytes)?, bytes))).map(|(sum, bytes)| (bytes, sum));
                if mappings.len() < MAX_MAPPINGS {
                    mappings.push(Mapping {
                        call: command.call,
                        command: command.id,
                        access: access.clone(),
                        pointer,
                        unchanged,
                    });
                }
                None
            }
            Effect::Unmap { storage: id, pointer } => {
                let storage = self.storages.get_mut(id)?;
                let place = storage.mappings.iter().position(|mapping| mapping.pointer == pointer)?;
                let mapping = storage.mappings.remove(place);
                let size = storage.host_range.as_ref().map_or(0, |range| range.len());
                let is_whole = mapping.access.is_sure && mapping.access.bytes.first() == Some(&(0..size));
                // Until the map has ended, the driver may still be writing there.
                if is_whole
                    && storage.mappings.is_empty()
                    && command.is_sampled
                    && self.order.has_ended(mapping.command)
                {
                    self.note_host_copy(id, digest);
                }
                Some(mapping.access)
            }
            _ => None,
        }
    }
}
