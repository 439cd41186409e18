//! Data races in one piece of shared memory.
//!
//! Two accesses race if they touch the same byte, at least one of them writes, at least one is not atomic, and nothing
//! orders them. Atomics also race when the scope of either one does not reach the other's work-item.
//!
//! # Algorithm
//!
//! This is a happens-before checker, so it finds a race whichever of the two accesses the interpreter ran first.
//! Like FastTrack (Flanagan and Freund, 2009), it keeps a single stamp where a textbook checker keeps a vector clock.
//!
//! Memory is divided into *cells*. A cell has one record for each of four modes: plain or atomic, read or write.
//! A record holds the access's place in the source, and its *stamp*, which says when and by which item it was made.
//! [`Clock`] says whether a stamp is ordered before the running item.
//!
//! An access does two things to each of its cells:
//!
//! 1. It looks at the records of the modes that it conflicts with. A record that is not ordered before it is a race.
//! 2. It updates the record of its own mode. If the old record is ordered before it, the new one replaces that.
//!    Otherwise the old one stays, and is flagged as `SHARED`: it now stands for the accesses of several items.
//!
//! One record is enough while barriers are the only synchronisation, because a barrier orders all the earlier accesses
//! of a group at once. If the oldest access is not yet ordered, neither are those that it stands for.
//!
//! Sub-group barriers, async copies, fences and C11 atomics order only some accesses. For a kernel that has any of
//! these, the accesses that a shared record stands for are also listed one by one, in `Races::others`.
//!
//! # Memory
//!
//! Cells start at 128 bytes. All of them split when an access is smaller or less aligned than a cell. So a buffer of
//! `float4` has one cell for each element, and no two accesses share a cell without sharing its bytes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clock::{Clock, Fence, Stamp};
use crate::api::Bytes;
use crate::interpreter::value::Site;

/// An access: its stamp, then its flags and its site.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::interpreter) struct AccessRecord(u64);

/// Some other item made the same kind of access, unordered with this one.
const SHARED: u64 = 1 << 31;
const ASYNC: u64 = 1 << 30;
/// An atomic whose scope is no wider than its group.
const NARROW: u64 = 1 << 29;

impl AccessRecord {
    #[inline(always)]
    pub fn new(clock: &Clock, site: Site) -> AccessRecord {
        AccessRecord(u64::from(clock.stamp) << 32 | u64::from(site.0))
    }

    /// The same access by the item that is `count` further on in the group.
    #[inline(always)]
    pub fn by_later_item(self, count: usize) -> AccessRecord {
        AccessRecord(self.0 + ((count as u64) << 32))
    }

    pub fn by_copy(self) -> AccessRecord {
        AccessRecord(self.0 | ASYNC)
    }

    /// Atomics of one `family` commute. It is below 32.
    pub fn atomic(self, family: u8, is_for_device: bool) -> AccessRecord {
        AccessRecord(self.0 | u64::from(family) << Site::BITS | if is_for_device { 0 } else { NARROW })
    }

    #[inline(always)]
    pub fn stamp(self) -> Stamp {
        (self.0 >> 32) as Stamp
    }

    pub fn site(self) -> Site {
        Site(self.0 as u32 & ((1 << Site::BITS) - 1))
    }

    pub fn family(self) -> u8 {
        (self.0 >> Site::BITS) as u8 & 31
    }

    pub fn is_by_copy(self) -> bool {
        self.0 & ASYNC != 0
    }

    /// The record that stands for this one and for `new`, which is unordered with it.
    /// In lockstep it names the access that it would name if the items ran in turn.
    #[inline(always)]
    fn shared_with(self, new: AccessRecord, clock: &Clock) -> AccessRecord {
        let kept = if clock.is_in_lockstep & (new.stamp() <= self.stamp()) { new } else { self };
        AccessRecord(kept.0 | SHARED | new.0 & NARROW)
    }

    /// Whether it, and all that it stands for, is plainly before the running item's access.
    #[inline(always)]
    fn is_settled(self, clock: &Clock, fence: Fence) -> bool {
        self.is_before(clock.is_own(self.stamp()), clock, fence)
    }

    #[inline(always)]
    fn is_before(self, is_by_same_item: bool, clock: &Clock, fence: Fence) -> bool {
        self.0 & ASYNC == 0 && (clock.is_fenced(self.stamp(), fence) || (self.0 & SHARED == 0 && is_by_same_item))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::interpreter) enum Mode {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

#[derive(Clone, Copy)]
pub(in crate::interpreter) struct Conflict {
    pub record: AccessRecord,
    pub mode: Mode,
}

#[derive(Clone)]
pub(in crate::interpreter) struct Races {
    fence: Fence,
    size: usize,
    /// The base-2 logarithm of the bytes in a cell.
    shift: u32,
    /// The plain accesses and the atomic ones, each a read and a write. Zeroed, and empty until needed.
    cells: [Vec<[u64; 2]>; 2],
    /// With fine synchronisation, one record cannot stand for others. These are the others, by the cell's offset.
    others: FxHashMap<(usize, Mode), Vec<AccessRecord>>,
}

/// The largest cell holds a `long16`.
const COARSEST: u32 = 7;

#[inline(always)]
fn access_cell(cell: &mut [u64; 2], writes: bool, new: AccessRecord, clock: &Clock, fence: Fence) -> Option<()> {
    let [read, write] = cell.map(AccessRecord);
    if !write.is_before(clock.are_by_one_item(write.stamp(), new.stamp()), clock, fence) {
        return None;
    }
    match (read.is_before(clock.are_by_one_item(read.stamp(), new.stamp()), clock, fence), writes) {
        (true, true) => *cell = [0, new.0],
        (true, false) => cell[0] = new.0,
        (false, false) if !clock.is_fine => cell[0] = read.shared_with(new, clock).0,
        _ => return None,
    }
    Some(())
}

impl Races {
    pub fn new(size: usize, fence: Fence) -> Races {
        Races { fence, size, shift: COARSEST, cells: Default::default(), others: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn fits(&self, range: &Range<usize>) -> bool {
        (range.start | range.end) & ((1 << self.shift) - 1) == 0 && !self.cells[0].is_empty()
    }

    pub fn has_atomics(&self) -> bool {
        !self.cells[1].is_empty()
    }

    /// The bytes that were accessed, or only those that were written. `None` if they are very scattered.
    pub fn touched(&self, only_writes: bool) -> Option<Bytes> {
        const MAX_STRETCHES: usize = 1 << 13;
        let is_touched = |&[read, write]: &[u64; 2]| write != 0 || (read != 0 && !only_writes);
        let mut bytes = Bytes::new();
        for cells in &self.cells {
            let mut at = 0;
            for run in cells.chunk_by(|one, next| is_touched(one) == is_touched(next)) {
                let end = self.size.min(at + (run.len() << self.shift));
                bytes.extend(is_touched(&run[0]).then_some(at..end));
                at = end;
                if bytes.len() > MAX_STRETCHES {
                    return None;
                }
            }
        }
        Some(bytes)
    }

    /// The memory that the cells would take after `split_for`.
    pub fn bytes_for(&self, range: &Range<usize>) -> usize {
        16 * (self.size >> self.shift.min((range.start | range.end).trailing_zeros()))
    }

    #[cold]
    pub fn split_for(&mut self, range: &Range<usize>) {
        let shift = self.shift.min((range.start | range.end).trailing_zeros());
        let parts = 1 << (self.shift - shift);
        for (kind, cells) in self.cells.iter_mut().enumerate() {
            let mut finer =
                vec![[0; 2]; if kind == 0 || !cells.is_empty() { self.size.div_ceil(1 << shift) } else { 0 }];
            finer
                .chunks_mut(parts)
                .zip(&*cells)
                .filter(|(_, cell)| **cell != [0; 2])
                .for_each(|(finer, cell)| finer.fill(*cell));
            *cells = finer;
        }
        let split = |((at, mode), records): ((usize, Mode), Vec<AccessRecord>)| {
            (0..parts).map(move |part| ((at + (part << shift), mode), records.clone()))
        };
        self.others = std::mem::take(&mut self.others).into_iter().flat_map(split).collect();
        self.shift = shift;
    }

    #[inline(always)]
    fn record(&self, cell: usize, mode: Mode) -> AccessRecord {
        AccessRecord(self.cells[mode as usize / 2].get(cell).map_or(0, |cell| cell[mode as usize % 2]))
    }

    #[inline(always)]
    fn set(&mut self, cell: usize, mode: Mode, record: AccessRecord) {
        self.cells[mode as usize / 2][cell][mode as usize % 2] = record.0;
    }

    /// An earlier access in this mode that is not ordered before the running item's.
    #[inline(always)]
    fn unordered(&self, cell: usize, mode: Mode, clock: &mut Clock) -> Option<Conflict> {
        let record = self.record(cell, mode);
        if record.is_settled(clock, self.fence) { None } else { self.search(cell, mode, clock) }
    }

    #[cold]
    fn search(&self, cell: usize, mode: Mode, clock: &mut Clock) -> Option<Conflict> {
        let kept = self.record(cell, mode);
        if !clock.is_fine {
            return Some(Conflict { record: kept, mode });
        }
        let others = self.others.get(&(cell << self.shift, mode)).filter(|_| kept.0 & SHARED != 0);
        clock.work += others.map_or(0, Vec::len) as u64;
        let mut is_ordered = |record: &AccessRecord| match record.is_by_copy() {
            true => clock.has_waited_for(record.stamp(), self.fence),
            false => clock.follows(record.stamp(), self.fence),
        };
        let record = [kept].iter().chain(others.into_iter().flatten()).copied().find(|record| !is_ordered(record))?;
        Some(Conflict { record, mode })
    }

    /// Remembers an access that others like it may be unordered with.
    #[inline(always)]
    fn keep(&mut self, cell: usize, mode: Mode, new: AccessRecord, clock: &mut Clock) {
        let kept = self.record(cell, mode);
        if kept.is_settled(clock, self.fence) {
            self.set(cell, mode, new);
        } else if clock.is_fine {
            self.keep_beside(cell, mode, new, clock);
        } else {
            self.set(cell, mode, kept.shared_with(new, clock));
        }
    }

    fn keep_beside(&mut self, cell: usize, mode: Mode, new: AccessRecord, clock: &mut Clock) {
        let kept = self.record(cell, mode);
        let fence = self.fence;
        self.set(cell, mode, kept.shared_with(new, clock));
        let others = self.others.entry((cell << self.shift, mode)).or_default();
        let before = others.capacity();
        if kept.0 & SHARED == 0 {
            others.clear();
        } else if others.len() == others.capacity() {
            others.retain(|other| !other.is_settled(clock, fence));
            others.reserve(others.len());
        }
        if others.last().is_none_or(|last| last.stamp() != new.stamp()) {
            others.push(new);
        }
        clock.entries += (others.capacity() - before) / 2;
    }

    #[inline(always)]
    fn cells_of(&self, range: Range<usize>) -> Range<usize> {
        range.start >> self.shift..range.end >> self.shift
    }

    /// Records a read or a write, unless it may conflict, or the cells need more than a glance.
    #[inline(always)]
    pub fn access_plainly(
        &mut self,
        range: Range<usize>,
        writes: bool,
        new: AccessRecord,
        clock: &Clock,
    ) -> Option<()> {
        if (range.start | range.end).trailing_zeros() < self.shift || !self.cells[1].is_empty() {
            return None;
        }
        let cells = self.cells_of(range);
        match self.cells[0].get_mut(cells)? {
            [only] => access_cell(only, writes, new, clock, self.fence),
            several => several.iter_mut().try_for_each(|cell| access_cell(cell, writes, new, clock, self.fence)),
        }
    }

    #[inline(always)]
    pub fn is_cell_size(&self, size: usize) -> bool {
        size == 1 << self.shift
    }

    /// Whether several earlier items have read the cell at `at` since the last barrier. Then one more changes nothing.
    #[inline(always)]
    pub fn covers_read(&self, at: usize, new: AccessRecord, clock: &Clock) -> bool {
        let kept = self.record(at >> self.shift, Mode::Read);
        let is_earlier = (clock.tick()..new.stamp()).contains(&kept.stamp());
        is_earlier & (kept.0 & SHARED != 0) & (at & ((1 << self.shift) - 1) == 0)
    }

    /// The range must fit, here and in the two below.
    #[inline(always)]
    pub fn read(&mut self, range: Range<usize>, new: AccessRecord, clock: &mut Clock) -> Option<Conflict> {
        let mut conflict = None;
        for cell in self.cells_of(range) {
            if !self.cells[1].is_empty() {
                conflict = conflict.or(self.unordered(cell, Mode::AtomicWrite, clock));
            }
            conflict = self.unordered(cell, Mode::Write, clock).or(conflict);
            self.keep(cell, Mode::Read, new, clock);
        }
        conflict
    }

    /// A conflict with another write comes last, since that one may be harmless.
    #[inline(always)]
    pub fn write(&mut self, range: Range<usize>, new: AccessRecord, clock: &mut Clock) -> Option<Conflict> {
        let mut with_write = None;
        for cell in self.cells_of(range) {
            let modes: &[Mode] = if self.cells[1].is_empty() {
                &[Mode::Read]
            } else {
                &[Mode::Read, Mode::AtomicRead, Mode::AtomicWrite]
            };
            if let Some(conflict) = modes.iter().find_map(|&mode| self.unordered(cell, mode, clock)) {
                return Some(conflict);
            }
            match self.unordered(cell, Mode::Write, clock) {
                None => self.cells[0][cell] = [0, new.0],
                conflict => {
                    with_write = conflict;
                    self.keep(cell, Mode::Write, new, clock);
                }
            }
        }
        with_write
    }

    /// Also gives the family of an unordered atomic write that came before, if possible another than its own.
    pub fn atomic(
        &mut self,
        range: Range<usize>,
        writes: bool,
        new: AccessRecord,
        clock: &mut Clock,
    ) -> (Option<Conflict>, Option<u8>) {
        if self.cells[1].is_empty() {
            self.cells[1] = vec![[0; 2]; self.cells[0].len()];
        }
        let mut conflict = None;
        let mut rival = None;
        for cell in self.cells_of(range) {
            for mode in [Mode::Read, Mode::Write, Mode::AtomicRead, Mode::AtomicWrite] {
                let kept = self.record(cell, mode);
                let is_out_of_scope = (kept.0 | new.0) & NARROW != 0 && !clock.is_in_group(kept.stamp());
                let may_conflict = match mode {
                    Mode::Read => writes,
                    Mode::Write => true,
                    Mode::AtomicRead => writes && is_out_of_scope,
                    Mode::AtomicWrite => is_out_of_scope,
                };
                conflict = may_conflict.then(|| self.unordered(cell, mode, clock)).flatten().or(conflict);
                if mode == Mode::AtomicWrite && !kept.is_settled(clock, self.fence) {
                    rival = rival.filter(|family| *family != new.family()).or(Some(kept.family()));
                }
            }
            self.keep(cell, if writes { Mode::AtomicWrite } else { Mode::AtomicRead }, new, clock);
        }
        (conflict, rival)
    }
}

/// For drafts, whose memory is a copy of some parts of this. The ranges are theirs, and `at` is where they start here.
impl Races {
    /// One of `size` bytes that has seen no access, with the same cells.
    pub fn blank(&self, size: usize) -> Races {
        Races { shift: self.shift, ..Races::new(size, self.fence) }
    }

    pub fn grow(&mut self, size: usize) {
        self.size = size;
        for cells in self.cells.iter_mut().filter(|cells| !cells.is_empty()) {
            cells.resize(size >> self.shift, [0; 2]);
        }
    }

    fn plain_cells(&self, range: Range<usize>) -> &[[u64; 2]] {
        self.cells[0].get(self.cells_of(range)).unwrap_or_default()
    }

    /// Whether none of the accesses of `other`, which other groups made, conflicts with one here.
    pub fn is_apart_from(&self, at: usize, other: &Races, range: Range<usize>) -> bool {
        if other.shift != self.shift || other.has_atomics() || self.cells[0].is_empty() {
            return false;
        }
        let conflicts = |(&[read, write], &[their_read, their_write]): (&[u64; 2], &[u64; 2])| {
            (write != 0) & (their_read | their_write != 0) | (read != 0) & (their_write != 0)
        };
        let theirs = other.plain_cells(range);
        !self.cells.iter().any(|cells| cells.iter().skip(at >> self.shift).zip(theirs).any(conflicts))
    }

    /// Whether any record stands for the accesses of several items.
    pub fn has_shared(&self) -> bool {
        self.cells[0].as_flattened().iter().any(|record| record & SHARED != 0)
    }

    /// The stretches of `range` that were written.
    pub fn written(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut at = range.start;
        self.plain_cells(range).chunk_by(|one, next| (one[1] == 0) == (next[1] == 0)).filter_map(move |run| {
            let start = at;
            at += run.len() << self.shift;
            (run[0][1] != 0).then_some(start..at)
        })
    }

    /// Records the accesses of `other`, which are apart from those here, as made `delay` later.
    pub fn take(&mut self, at: usize, other: &Races, range: Range<usize>, delay: Stamp) {
        let cells = self.cells[0].iter_mut().skip(at >> self.shift);
        for (kept, &new) in cells.flatten().zip(other.plain_cells(range).as_flattened()).filter(|(_, new)| **new != 0) {
            *kept = if *kept == 0 { new + (u64::from(delay) << 32) } else { *kept | SHARED };
        }
    }
}
