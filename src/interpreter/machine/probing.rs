//! What a run that is observed or traced notes as it goes.

use super::Machine;
use super::access::pointer_in;
use super::memory::PRIVATE;
use crate::interpreter::pointer::Pointer;
use crate::interpreter::value::{Site, Slot};

/// More than this behind a pointer is not recorded.
const MAX_POINTEE_BYTES: i64 = 1024;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn probe(&mut self, site: Site, value: Slot) {
        self.probes.record(site, value);
        if let Some(trace) = &mut self.trace
            && let Some(object) = self.memory.arguments.get(trace.arg).copied().flatten()
        {
            trace.see(&self.memory.blocks[self.memory.objects[object as usize].block as usize].storage.bytes);
            trace.record(self.plan.grid.global_id(&self.group, self.item.index as usize), site, value);
        }
    }

    /// The argument lies at the start of `registers`.
    #[inline(never)]
    pub(super) fn probe_argument(&mut self, parameter: Site, registers: &[Slot]) {
        if self.trace.is_some() || !self.probes.wants_argument(parameter) {
            return;
        }
        let ty = self.plan.program.node(parameter.0 as usize).ty();
        let bytes = match ty.number() {
            Some(number) => {
                let bytes_of = |lane: &Slot| lane.bits.to_le_bytes().into_iter().take(number.scalar.size());
                registers[..number.lanes].iter().flat_map(bytes_of).collect()
            }
            None if ty.is_pointer() => self.private_bytes_from(pointer_in(registers, 0)).unwrap_or_default().to_vec(),
            None => Vec::new(),
        };
        self.probes.record_argument(parameter, bytes);
    }

    fn private_bytes_from(&self, pointer: Pointer) -> Option<&[u8]> {
        let placed = self.memory.objects.get(pointer.object() as usize).filter(|placed| placed.block == PRIVATE)?;
        let size = pointer.bounds().end.min(placed.size.into()) - pointer.offset();
        let is_kept = (1..=MAX_POINTEE_BYTES).contains(&size) && pointer.offset() >= 0;
        let start = is_kept.then(|| placed.start as usize + pointer.offset() as usize)?;
        self.item.private.bytes.get(start..start + size as usize)
    }
}
