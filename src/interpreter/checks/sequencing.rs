//! Accesses in operands that C does not order, for one work-item.
//!
//! While such operands run, each access is stamped with a time that moves on from one operand to the next. An earlier
//! access conflicts if its time falls in a finished operand of an expression that is still open.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::interpreter::code::ObjectId;
use crate::interpreter::value::Site;

/// A stamp is a time, and below it the depth of calls.
const DEPTH_BITS: u32 = 6;
const DEEPEST: u32 = (1 << DEPTH_BITS) - 1;

struct Operands {
    /// The times of the operands that have finished.
    finished: Range<u32>,
    depth: u32,
    may_overlap: bool,
    /// Whether this or an outer expression may conflict over shared memory.
    watches_shared: bool,
    site: Site,
}

#[derive(Clone, Copy)]
pub(in crate::interpreter) enum Cell {
    Private(usize),
    Register(usize),
    Shared(ObjectId, usize),
}

/// Each with the expression whose operands conflict.
pub(in crate::interpreter) enum Clash {
    Unsequenced(Site),
    /// One access is inside a call, so either order is legal.
    EitherOrder(Site),
}

#[derive(Default)]
pub(in crate::interpreter) struct Sequencing {
    pub is_in_builtin: bool,
    open: Vec<Operands>,
    now: u32,
    /// The stamps of a read and a write, by the first byte of what was accessed.
    private: Vec<[u32; 2]>,
    registers: Vec<[u32; 2]>,
    shared: FxHashMap<(ObjectId, usize), [u32; 2]>,
}

impl Sequencing {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    fn advance(&mut self) -> u32 {
        if self.now == u32::MAX >> DEPTH_BITS {
            self.open.iter_mut().for_each(|operands| operands.finished = 1..1);
            *self = Sequencing { open: std::mem::take(&mut self.open), ..Sequencing::default() };
        }
        self.now += 1;
        self.now
    }

    pub fn begin(&mut self, site: Site, depth: usize, may_overlap: bool, watches_shared: bool) {
        let now = self.advance();
        let watches_shared = watches_shared || self.open.last().is_some_and(|outer| outer.watches_shared);
        self.open.push(Operands { finished: now..now, depth: depth as u32, may_overlap, watches_shared, site });
    }

    pub fn next_operand(&mut self) {
        let now = self.advance();
        if let Some(operands) = self.open.last_mut() {
            operands.finished.end = now;
        }
    }

    pub fn end(&mut self) {
        self.open.pop();
        if self.open.is_empty() && !self.shared.is_empty() {
            self.shared = FxHashMap::default();
        }
    }

    /// A new object has no past.
    pub fn forget(&mut self, range: Range<usize>) {
        let end = range.end.min(self.private.len());
        self.private[range.start.min(end)..end].fill([0; 2]);
    }

    /// The shared places that the open expressions have written.
    pub fn shared_writes(&self) -> impl Iterator<Item = (ObjectId, usize)> {
        self.shared.iter().filter(|(_, [_, write])| *write != 0).map(|(place, _)| *place)
    }

    #[inline(always)]
    pub fn watches_shared(&self) -> bool {
        self.open.last().is_some_and(|innermost| innermost.watches_shared)
    }

    /// Records an access to private memory if no finished operand can conflict with it, and says whether it did.
    #[inline(always)]
    pub fn access_plainly(&mut self, at: usize, writes: bool, depth: usize) -> bool {
        let (Some(outermost), Some(innermost), Some(stamps)) =
            (self.open.first(), self.open.last(), self.private.get_mut(at))
        else {
            return false;
        };
        let is_recent =
            |stamp: u32| (outermost.finished.start..innermost.finished.end).contains(&(stamp >> DEPTH_BITS));
        if is_recent(stamps[0]) || is_recent(stamps[1]) {
            let [read, written] = stamps.map(|stamp| is_recent(stamp) && finished_at(&self.open, stamp).is_some());
            if read || written {
                return !written && !writes;
            }
        }
        stamps[usize::from(writes)] =
            self.now << DEPTH_BITS | (depth as u32 + u32::from(self.is_in_builtin)).min(DEEPEST);
        true
    }

    #[inline]
    pub fn access(&mut self, cell: Cell, writes: bool, depth: usize) -> Option<Clash> {
        let innermost = self.open.last()?;
        let depth = (depth as u32 + u32::from(self.is_in_builtin)).min(DEEPEST);
        let stamps = match cell {
            Cell::Private(at) => grown_to(&mut self.private, at),
            Cell::Register(at) => grown_to(&mut self.registers, at),
            Cell::Shared(object, at) if innermost.watches_shared => self.shared.entry((object, at)).or_default(),
            Cell::Shared(..) => return None,
        };
        let finished_operands = |stamp: u32| {
            // A callee's registers are new in each call.
            let counts = |operands: &&Operands| !matches!(cell, Cell::Register(_)) || operands.depth == depth;
            Some((finished_at(&self.open, stamp).filter(counts)?, stamp & DEEPEST))
        };
        let [read, written] = stamps.map(finished_operands);
        // A read in a finished operand must stay on record for a later write.
        if writes || read.is_none() {
            stamps[usize::from(writes)] = self.now << DEPTH_BITS | depth;
        }
        let (operands, other_depth) = written.or(read.filter(|_| writes))?;
        let overlap = operands.may_overlap && [depth, other_depth] == [operands.depth; 2] && depth < DEEPEST;
        Some(if overlap { Clash::Unsequenced(operands.site) } else { Clash::EitherOrder(operands.site) })
    }
}

/// The open expression, if any, that has finished the operand in which this access was made.
#[inline(never)]
fn finished_at(open: &[Operands], stamp: u32) -> Option<&Operands> {
    let time = stamp >> DEPTH_BITS;
    let begun = &open[..open.partition_point(|operands| operands.finished.start <= time)];
    begun.last().filter(|operands| time < operands.finished.end)
}

fn grown_to(stamps: &mut Vec<[u32; 2]>, at: usize) -> &mut [u32; 2] {
    if stamps.len() <= at {
        stamps.resize(at + 1, [0; 2]);
    }
    &mut stamps[at]
}
