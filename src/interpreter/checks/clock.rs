//! Which accesses happen before the running work-item's.
//!
//! Groups run one after another, and each access is stamped with a tick and its item's index in the group. A barrier
//! then needs only one number a fence: everything in the group with a lower stamp is ordered. Sub-group barriers,
//! async copies and release-acquire pairs order less, and are looked up only where that number does not settle it.

use rustc_hash::FxHashMap;

use crate::interpreter::code::ObjectId;

pub(in crate::interpreter) type Stamp = u32;

/// The kinds of memory that are fenced apart, in the order of their flags' bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::interpreter) enum Fence {
    Local,
    Global,
    Image,
}

impl Fence {
    pub const fn flag(self) -> u64 {
        1 << self as u64
    }

    /// Atomics order local memory apart from all the rest. This is 0 for the one, and 1 for the other.
    fn domain(self) -> usize {
        usize::from(self != Fence::Local)
    }
}

/// The domains that these flags name.
fn domains(flags: u64) -> impl Iterator<Item = usize> {
    let named = [Fence::Local.flag(), Fence::Global.flag() | Fence::Image.flag()];
    (0..2).filter(move |&domain| flags & named[domain] != 0)
}

/// For each fence, the stamp below which a set of items' accesses are ordered.
type Fenced = [Stamp; 3];

/// How many releases of each atomic object have been acquired, by its log. The low bit of a log is its domain.
#[derive(Clone, Default)]
struct Knowledge(FxHashMap<u32, u32>);

impl Knowledge {
    fn learn(&mut self, other: &Knowledge) -> u64 {
        other.0.iter().for_each(|(&log, &count)| self.note(log, count));
        other.0.len() as u64
    }

    /// Only of the memory that `flags` name.
    fn learn_fenced(&mut self, other: &Knowledge, flags: u64) -> u64 {
        let fenced = other.0.iter().filter(|(log, _)| domains(flags).any(|domain| **log as usize % 2 == domain));
        fenced.for_each(|(&log, &count)| self.note(log, count));
        other.0.len() as u64
    }

    fn note(&mut self, log: u32, count: u32) {
        let known = self.0.entry(log).or_default();
        *known = count.max(*known);
    }
}

/// All that an item's release makes visible.
#[derive(Clone, Copy)]
struct Past {
    stamp: Stamp,
    fenced: Fenced,
    is_for_device: bool,
}

struct Release {
    past: Past,
    log: u32,
    position: u32,
}

#[derive(Clone, Default)]
struct Thread {
    known: Knowledge,
    /// What its relaxed reads would acquire, by a fence for the group or for the device.
    observed: [Knowledge; 2],
    /// What its relaxed writes release in each domain, since a fence.
    fences: [Option<Past>; 2],
}

/// An atomic object, and the group that it is shared with or `None` for the device.
type Channel = (ObjectId, usize, Option<Stamp>);

#[derive(Default)]
pub(in crate::interpreter) struct Clock {
    /// The running item's stamp.
    pub stamp: Stamp,
    pub is_fine: bool,
    /// Whether the items of a group take turns at each op.
    pub is_in_lockstep: bool,
    /// Steps spent on slow look-ups, for the budget.
    pub work: u64,
    /// How many accesses and releases are kept one by one, for the limit on memory.
    pub entries: usize,
    /// Whether an access was ordered only by a release and an acquire, which another schedule may not repeat.
    pub relied_on_atomics: bool,
    /// The index of the running item, or no item's during an async copy.
    owner: u32,
    index_mask: u32,
    /// The newest tick, with an index of 0.
    tick: Stamp,
    group_start: Stamp,
    group_starts: Vec<Stamp>,
    fenced: Fenced,
    sub_group_size: u32,
    sub_groups: FxHashMap<u32, Fenced>,
    pending_copies: Vec<Stamp>,
    threads: Vec<Thread>,
    /// For each channel: its first log, and all that its releases pass on.
    logs: FxHashMap<Channel, (u32, Knowledge)>,
    /// By the start of the group that made them.
    releases: FxHashMap<Stamp, Vec<Release>>,
}

/// The stamps have run out.
pub(in crate::interpreter) struct Exhausted;

impl Clock {
    pub fn new(group_items: usize, sub_group_size: usize, is_fine: bool) -> Clock {
        let index_mask = group_items.next_power_of_two() as u32 - 1;
        Clock { index_mask, sub_group_size: sub_group_size as u32, is_fine, ..Clock::default() }
    }

    fn advance(&mut self) -> Result<(), Exhausted> {
        self.tick = (self.tick | self.index_mask).checked_add(1).ok_or(Exhausted)?;
        self.stamp = self.tick | self.owner & self.index_mask;
        Ok(())
    }

    pub fn begin_group(&mut self, items: usize) -> Result<(), Exhausted> {
        self.advance()?;
        self.group_start = self.tick;
        self.fenced = [self.tick; 3];
        self.group_starts.push(self.tick);
        if self.is_fine {
            self.sub_groups.clear();
            self.threads = vec![Thread::default(); items];
        }
        Ok(())
    }

    /// Takes on the groups of a clock that began at 0. Gives how much later their stamps now are.
    pub fn append(&mut self, other: &Clock) -> Result<Stamp, Exhausted> {
        let delay = self.tick;
        self.tick = delay.checked_add(other.tick).ok_or(Exhausted)?;
        self.group_starts.extend(other.group_starts.iter().map(|start| start + delay));
        self.work += other.work;
        self.relied_on_atomics |= other.relied_on_atomics;
        Ok(delay)
    }

    /// No access since the last barrier has a lower stamp.
    #[inline(always)]
    pub fn tick(&self) -> Stamp {
        self.tick
    }

    #[inline]
    pub fn resume(&mut self, index: u32) {
        self.owner = index;
        self.stamp = self.tick | index;
    }

    /// Which group made an access, counted in the order that they ran, and which of its items.
    pub fn author(&self, stamp: Stamp) -> (usize, usize) {
        (
            self.group_starts.partition_point(|&start| start <= stamp).saturating_sub(1),
            (stamp & self.index_mask) as usize,
        )
    }

    #[inline(always)]
    pub fn is_in_group(&self, stamp: Stamp) -> bool {
        stamp >= self.group_start
    }

    #[inline(always)]
    pub fn is_own(&self, stamp: Stamp) -> bool {
        self.is_in_group(stamp) & (stamp & self.index_mask == self.owner)
    }

    /// `now` is a stamp of this group.
    #[inline(always)]
    pub fn are_by_one_item(&self, stamp: Stamp, now: Stamp) -> bool {
        self.is_in_group(stamp) & ((stamp ^ now) & self.index_mask == 0)
    }

    /// Whether a barrier has ordered this access, or there was none. Local memory is new in each group.
    #[inline(always)]
    pub fn is_fenced(&self, stamp: Stamp, fence: Fence) -> bool {
        stamp < self.fenced[fence as usize] && (fence == Fence::Local || stamp == 0 || self.is_in_group(stamp))
    }

    /// Whether an async copy's access is over.
    pub fn has_waited_for(&self, stamp: Stamp, fence: Fence) -> bool {
        if self.is_in_group(stamp) { !self.pending_copies.contains(&stamp) } else { fence == Fence::Local }
    }

    /// Whether anything orders an item's access before the running item's.
    pub fn follows(&mut self, stamp: Stamp, fence: Fence) -> bool {
        if self.is_own(stamp) || self.is_fenced(stamp, fence) {
            return true;
        }
        let sub_group = (stamp & self.index_mask) / self.sub_group_size;
        if self.is_in_group(stamp)
            && sub_group == self.owner / self.sub_group_size
            && self.sub_groups.get(&sub_group).is_some_and(|fenced| stamp < fenced[fence as usize])
        {
            return true;
        }
        let releases = self.releases.get(&self.group_starts[self.author(stamp).0]);
        let Some((releases, thread)) = releases.zip(self.threads.get(self.owner as usize)) else { return false };
        let orders = |Release { past, log, position }: &Release| {
            let covers = stamp < past.fenced[fence as usize]
                || ((stamp ^ past.stamp) & self.index_mask == 0 && stamp <= past.stamp);
            covers
                && *log as usize % 2 == fence.domain()
                && thread.known.0.get(log).is_some_and(|count| count > position)
        };
        let found = releases.iter().rev().position(orders);
        self.work += found.unwrap_or(releases.len()) as u64;
        self.relied_on_atomics |= found.is_some();
        found.is_some()
    }

    /// `flags` are the barrier's. With a sub-group, it orders only that one's items.
    pub fn barrier(&mut self, flags: u64, sub_group: Option<u32>) -> Result<(), Exhausted> {
        self.advance()?;
        let fenced = sub_group.map_or(&mut self.fenced, |index| self.sub_groups.entry(index).or_default());
        (0..3).filter(|fence| flags >> fence & 1 == 1).for_each(|fence| fenced[fence] = self.tick);
        let size = sub_group.map_or(usize::MAX, |_| self.sub_group_size as usize);
        if let Some(threads) = self.threads.chunks_mut(size).nth(sub_group.unwrap_or(0) as usize) {
            let mut shared = Knowledge::default();
            self.work += threads.iter().map(|thread| shared.learn(&thread.known)).sum::<u64>();
            self.work += threads.iter_mut().map(|thread| thread.known.learn(&shared)).sum::<u64>();
        }
        Ok(())
    }

    /// Until the next `resume`, accesses are a new async copy's. Gives its stamp.
    pub fn begin_copy(&mut self) -> Result<Stamp, Exhausted> {
        self.owner = u32::MAX;
        self.advance()?;
        self.pending_copies.push(self.stamp);
        Ok(self.stamp)
    }

    pub fn end_copy(&mut self, stamp: Stamp) {
        self.pending_copies.retain(|pending| *pending != stamp);
    }

    fn past(&mut self, is_for_device: bool) -> Result<Past, Exhausted> {
        let past = Past { stamp: self.stamp, fenced: self.fenced, is_for_device };
        self.advance().map(|()| past)
    }

    pub fn fence(&mut self, flags: u64, acquires: bool, releases: bool, is_for_device: bool) -> Result<(), Exhausted> {
        let past = releases.then(|| self.past(is_for_device)).transpose()?;
        let Some(thread) = self.threads.get_mut(self.owner as usize) else { return Ok(()) };
        domains(flags).for_each(|domain| thread.fences[domain] = past.or(thread.fences[domain]));
        for observed in thread.observed.iter().take(if acquires { 1 + usize::from(is_for_device) } else { 0 }) {
            self.work += thread.known.learn_fenced(observed, flags);
        }
        Ok(())
    }

    /// An atomic read of the object at `place`. If it acquires, it does so for the memory that `acquires` names.
    pub fn read(&mut self, (object, at): (ObjectId, usize), acquires: Option<Fence>, is_for_device: bool) {
        let Some(thread) = self.threads.get_mut(self.owner as usize) else { return };
        for (reach, group) in
            [Some(self.group_start), None].into_iter().enumerate().take(1 + usize::from(is_for_device))
        {
            if let Some((_, passed_on)) = self.logs.get(&(object, at, group)) {
                self.work += thread.observed[reach].learn(passed_on);
                self.work += acquires.map_or(0, |fence| thread.known.learn_fenced(passed_on, fence.flag()));
            }
        }
    }

    /// An atomic write, likewise.
    pub fn write(
        &mut self,
        (object, at): (ObjectId, usize),
        releases: Option<Fence>,
        is_for_device: bool,
    ) -> Result<(), Exhausted> {
        let own = releases.map(|_| self.past(is_for_device)).transpose()?;
        let Some(thread) = self.threads.get(self.owner as usize) else { return Ok(()) };
        for domain in 0..2 {
            let Some(past) = own.filter(|_| releases.map(Fence::domain) == Some(domain)).or(thread.fences[domain])
            else {
                continue;
            };
            for group in
                [Some(self.group_start), None].into_iter().take(1 + usize::from(is_for_device && past.is_for_device))
            {
                let unused = 2 * self.logs.len() as u32;
                let (first, passed_on) = self.logs.entry((object, at, group)).or_insert((unused, Knowledge::default()));
                let log = *first + domain as u32;
                let position = passed_on.0.get(&log).copied().unwrap_or(0);
                let before = passed_on.0.len();
                self.work += passed_on.learn(&thread.known);
                self.entries += 2 + passed_on.0.len() - before;
                passed_on.note(log, position + 1);
                self.releases.entry(self.group_start).or_default().push(Release { past, log, position });
            }
        }
        Ok(())
    }
}
