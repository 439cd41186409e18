//! Sets of a gang's members.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// The most members that a gang has.
pub(super) const WIDTH: usize = 64;

/// A bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::interpreter::machine) struct Members(u64);

impl Members {
    pub const NONE: Members = Members(0);
    pub const ALL: Members = Members(u64::MAX);

    /// `count` is at least 1.
    pub fn first(count: usize) -> Members {
        Members(u64::MAX >> (WIDTH - count))
    }

    #[inline(always)]
    pub fn one(member: usize) -> Members {
        Members(1 << member)
    }

    #[inline(always)]
    pub fn one_if(member: usize, condition: bool) -> Members {
        Members(u64::from(condition) << member)
    }

    /// Asks `condition` of every slot, which takes no branch.
    #[inline(always)]
    pub fn of(condition: impl Fn(usize) -> bool) -> Members {
        let mut halves = [0u32; 2];
        for (half, bits) in halves.iter_mut().enumerate() {
            for member in 0..32 {
                *bits |= u32::from(condition(32 * half + member)) << member;
            }
        }
        Members(u64::from(halves[1]) << 32 | u64::from(halves[0]))
    }

    #[inline(always)]
    pub fn has(self, member: usize) -> bool {
        self.0 >> member & 1 == 1
    }

    #[inline(always)]
    pub fn size(self) -> u32 {
        self.0.count_ones()
    }

    /// Those for which `condition` holds. It is asked of these alone, in order.
    #[inline(always)]
    pub fn such_that(self, mut condition: impl FnMut(usize) -> bool) -> Members {
        let mut kept = self;
        for member in self {
            if !condition(member) {
                kept -= Members::one(member);
            }
        }
        kept
    }
}

impl IntoIterator for Members {
    type Item = usize;
    type IntoIter = InOrder;

    #[inline(always)]
    fn into_iter(self) -> InOrder {
        InOrder(self.0)
    }
}

pub(in crate::interpreter::machine) struct InOrder(u64);

impl Iterator for InOrder {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let member = std::num::NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(member as usize)
    }
}

impl BitAnd for Members {
    type Output = Members;

    #[inline(always)]
    fn bitand(self, other: Members) -> Members {
        Members(self.0 & other.0)
    }
}

impl BitOr for Members {
    type Output = Members;

    #[inline(always)]
    fn bitor(self, other: Members) -> Members {
        Members(self.0 | other.0)
    }
}

impl Sub for Members {
    type Output = Members;

    #[inline(always)]
    fn sub(self, other: Members) -> Members {
        Members(self.0 & !other.0)
    }
}

impl BitOrAssign for Members {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Members) {
        *self = *self | other;
    }
}

impl SubAssign for Members {
    #[inline(always)]
    fn sub_assign(&mut self, other: Members) {
        *self = *self - other;
    }
}
