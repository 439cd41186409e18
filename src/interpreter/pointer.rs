//! How a pointer lies in its two registers.
//!
//! The first is the address: from the top, the life of the object, its id, and an offset. Since that is all in
//! the bits, a pointer survives a cast to an integer or a copy by bytes. The second holds the offsets that it may reach.

use std::ops::Range;

use super::code::ObjectId;
use super::value::Slot;

/// As many as fit the bits that a pointer has for its object.
pub(super) const MAX_OBJECTS: usize = 1 << 20;
/// Lives are counted from 1 and wrap here. Life 0 never ends.
pub(super) const LAST_LIFE: u16 = (1 << 12) - 1;
/// Added to offsets, so that a pointer a little before its object still names it.
const BIAS: i64 = 1 << 30;
pub(super) const MAX_OBJECT_BYTES: usize = BIAS as usize;

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub address: Slot,
    bounds: u64,
}

impl Pointer {
    pub const NULL: Pointer = Pointer { address: Slot::exact(0), bounds: 0 };

    #[inline(always)]
    pub fn to(object: ObjectId, life: u16, size: u32) -> Pointer {
        let bits = u64::from(life) << 52 | u64::from(object) << 32 | BIAS as u64;
        Pointer { address: Slot::exact(bits), bounds: 0 }.within(0..size.into())
    }

    #[inline(always)]
    pub fn from_slots([address, bounds]: [Slot; 2]) -> Pointer {
        Pointer { address, bounds: bounds.bits }
    }

    #[inline(always)]
    pub fn slots(self) -> [Slot; 2] {
        [self.address, Slot::exact(self.bounds)]
    }

    #[inline(always)]
    pub fn object(self) -> ObjectId {
        (self.address.bits >> 32) as u32 & (MAX_OBJECTS as u32 - 1)
    }

    #[inline(always)]
    pub fn life(self) -> u16 {
        (self.address.bits >> 52) as u16
    }

    #[inline(always)]
    pub fn offset(self) -> i64 {
        i64::from(self.address.bits as u32) - BIAS
    }

    #[inline(always)]
    pub fn bounds(self) -> Range<i64> {
        i64::from(self.bounds as u32)..(self.bounds >> 32) as i64
    }

    #[inline(always)]
    pub fn moved_to(mut self, offset: i64) -> Pointer {
        self.address.bits = self.address.bits.wrapping_add(offset.wrapping_sub(self.offset()) as u64);
        self
    }

    /// One that reaches only the `size` bytes at which it points, as far as it could before.
    #[inline(always)]
    pub fn narrowed(self, size: u32) -> Pointer {
        let clamped = |offset: i64| offset.max(self.bounds().start).min(self.bounds().end);
        self.within(clamped(self.offset())..clamped(self.offset() + i64::from(size)))
    }

    #[inline(always)]
    pub fn within(self, bounds: Range<i64>) -> Pointer {
        Pointer { bounds: (bounds.end as u64) << 32 | bounds.start as u64, ..self }
    }
}
