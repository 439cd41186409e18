//! Bytes that nothing has set.
//!
//! They may be copied, and a read may take some along with others. It is a mistake if a read gets nothing else, or gets
//! what a kernel has computed from them.

use super::HostFindingKind::UnsetData;
use super::commands::{Command, Effect};
use super::kernels::LaunchArgument;
use super::memory::{Access, HOST, remove, shifted};
use super::{Bytes, CallId, Handle, HostFinding, Model, bytes_of};

/// Of one storage. Past this, all of it counts as set.
const MAX_STRETCHES: usize = 1 << 14;

#[derive(Clone, Default)]
pub(super) struct Contents {
    unset: Bytes,
    /// Computed from bytes that were not set. None of these is in `unset`.
    garbage: Bytes,
    /// The launch that first computed garbage here.
    origin: Option<HostFinding>,
}

impl Contents {
    pub fn unset(size: usize) -> Contents {
        Contents { unset: bytes_of(0..size), ..Contents::default() }
    }

    fn set(&mut self, bytes: &Bytes) {
        remove(&mut self.unset, bytes);
        remove(&mut self.garbage, bytes);
        if self.unset.len() + self.garbage.len() > MAX_STRETCHES {
            *self = Contents::default();
        }
        self.origin.take_if(|_| self.garbage.is_empty());
    }

    fn add(&mut self, other: Contents) {
        self.unset.extend(other.unset);
        self.origin = self.origin.take().or(other.origin.filter(|_| !other.garbage.is_empty()));
        self.garbage.extend(other.garbage);
    }

    /// What lies in `bytes`, as if they started at `to`.
    fn moved(&self, bytes: &Bytes, to: usize) -> Contents {
        let from = bytes.first().map_or(0, |range| range.start);
        let [unset, garbage] = [&self.unset, &self.garbage].map(|own| shifted(own.intersection(bytes), from, to));
        Contents { unset, garbage, origin: self.origin.clone() }
    }

    pub fn holds_nothing_in(&self, bytes: &Bytes) -> bool {
        !bytes.is_empty() && bytes.iter().all(|range| self.unset.gaps(range).next().is_none())
    }
}

impl Model {
    /// The bytes of a buffer or an image that hold no value, from its own start.
    pub fn unset_bytes(&self, memory: Handle) -> Bytes {
        let known = self.objects.memory(memory).filter(|memory| !memory.is_opaque);
        // A command that is held may yet set them.
        let known = known.filter(|_| !self.has_lost_track && self.held.is_empty());
        let Some((memory, storage)) = known.and_then(|memory| Some((memory, self.storages.get(memory.storage)?)))
        else {
            return Bytes::new();
        };
        let Contents { unset, garbage, .. } = storage.contents.moved(&bytes_of(memory.extent.clone()), 0);
        &unset | &garbage
    }

    pub(super) fn follow_data(&mut self, command: &Command) {
        match &command.effect {
            Effect::Transfer { from: Some(from), to: Some(to), .. } if to.storage == HOST => {
                self.check_read(from, command.call)
            }
            Effect::Transfer { from, to: Some(to), is_linear } => {
                let from = from.as_ref().filter(|from| *is_linear && from.is_sure && to.is_sure);
                let source = from.and_then(|from| Some((self.storages.get(from.storage)?, &from.bytes)));
                let start = to.bytes.first().map_or(0, |range| range.start);
                let brought = source.map(|(storage, bytes)| storage.contents.moved(bytes, start));
                self.store(to, brought.unwrap_or_default());
            }
            Effect::Map { access, .. } if access.writes => self.store(access, Contents::default()),
            Effect::Map { access, .. }
                if self.storages.get(access.storage).is_some_and(|storage| !storage.is_pinned) =>
            {
                self.check_read(access, command.call)
            }
            Effect::Launch(arguments) => self.follow_launch(arguments, command.call),
            Effect::Opaque(accesses) => accesses.iter().for_each(|access| self.store(access, Contents::default())),
            _ => {}
        }
    }

    fn store(&mut self, to: &Access, brought: Contents) {
        if let Some(storage) = self.storages.get_mut(to.storage).filter(|_| to.storage != HOST) {
            storage.contents.set(&to.bytes);
            storage.contents.add(brought);
        }
    }

    fn check_read(&mut self, from: &Access, call: CallId) {
        let Some(storage) = self.storages.get(from.storage).filter(|_| from.is_sure) else { return };
        let contents = &storage.contents;
        if let Some(origin) = &contents.origin
            && contents.garbage.intersection(&from.bytes).next().is_some()
        {
            self.findings.add(origin.clone().with(call, "the host reads the result here"));
        } else if contents.holds_nothing_in(&from.bytes) && !storage.is_output {
            let finding = HostFinding::new(UnsetData, "the host reads bytes that nothing has set", call);
            self.findings.add(finding.with(storage.made_by, "the memory object was made here, with no contents"));
        }
    }

    fn follow_launch(&mut self, arguments: &[LaunchArgument], call: CallId) {
        let origin_of = |(index, message): &(u32, String)| {
            let source = arguments.iter().find(|argument| argument.index == *index)?;
            let storage = self.storages.get(source.reach.storage)?;
            let own = HostFinding::new(UnsetData, message, call)
                .with(storage.made_by, "the memory object was made here, with no contents");
            Some(storage.contents.origin.clone().unwrap_or(own))
        };
        let origins: Vec<_> =
            arguments.iter().map(|argument| argument.footprint.unset_source.as_ref().and_then(origin_of)).collect();
        for (LaunchArgument { reach, footprint, .. }, origin) in arguments.iter().zip(origins) {
            let placed = |bytes: &Bytes| shifted(bytes.iter().cloned(), 0, reach.extent.start);
            self.storages.get_mut(reach.storage).into_iter().for_each(|storage| storage.is_output |= reach.writes);
            if footprint.is_whole {
                let unset = placed(&footprint.copied_unset);
                let brought = Contents { unset, garbage: placed(&footprint.computed_from_unset), origin };
                self.store(&Access { bytes: placed(&footprint.written), ..reach.clone() }, brought);
            } else if reach.writes {
                self.store(reach, Contents::default());
            }
        }
    }
}
