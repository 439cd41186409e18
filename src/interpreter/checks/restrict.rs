//! The promises of `restrict` pointers.
//!
//! While such a pointer lives, the accesses to its object are logged in two lists: those through pointers that are
//! based on it, and the others. When it dies, the lists must not overlap where either writes.
//!
//! A work-item has promises of its own. Those of the kernel's parameters hold for the whole launch, so each item's lists
//! for them are gathered, and checked again at its end.

use std::ops::Range;

use crate::interpreter::code::ObjectId;
use crate::interpreter::value::Site;

/// The `extra` of a pointer that went through an integer, so that what it is based on is not known.
pub(in crate::interpreter) const UNTRACED: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct AccessedRange {
    start: u32,
    end: u32,
    is_based: bool,
    writes: bool,
    site: Site,
}

/// A pointer that is assigned to has one for each object that it has pointed into.
pub(in crate::interpreter) struct Promise {
    pub scope: ObjectId,
    pub is_for_launch: bool,
    object: ObjectId,
    bit: u32,
    log: Vec<AccessedRange>,
    /// An access of which it is not known whether it is based on the pointer, and whether any such access writes.
    untraced: Option<(Site, bool)>,
}

#[derive(Default)]
pub(in crate::interpreter) struct Restricts {
    promises: Vec<Promise>,
    /// Bits are given out in turn, so that one left in a pointer that outlives its promise seldom means another.
    turn: u32,
}

/// Two accesses to the same bytes, of which one writes.
pub(in crate::interpreter) struct Breach {
    pub based: Site,
    pub other: Site,
}

impl Restricts {
    pub fn is_empty(&self) -> bool {
        self.promises.is_empty()
    }

    /// Gives the bit that pointers based on this one carry, unless there are too many to follow.
    pub fn begin(&mut self, scope: ObjectId, object: ObjectId, is_for_launch: bool) -> Option<u32> {
        let bit = match self.promises.iter().find(|promise| promise.scope == scope) {
            Some(earlier) => earlier.bit,
            None => {
                let taken = self.promises.iter().fold(0, |taken, promise| taken | promise.bit);
                self.turn = (1..=31).map(|step| (self.turn + step) % 31).find(|turn| taken >> turn & 1 == 0)?;
                1 << self.turn
            }
        };
        if !self.promises.iter().any(|promise| (promise.scope, promise.object) == (scope, object)) {
            self.promises.push(Promise { scope, is_for_launch, object, bit, log: Vec::new(), untraced: None });
        }
        Some(bit)
    }

    pub fn access(&mut self, object: ObjectId, based_on: u32, range: Range<usize>, writes: bool, site: Site) {
        for promise in self.promises.iter_mut().filter(|promise| promise.object == object) {
            if based_on == UNTRACED {
                promise.untraced.get_or_insert((site, false)).1 |= writes;
            } else {
                let is_based = based_on & promise.bit != 0;
                promise.record(AccessedRange {
                    start: range.start as u32,
                    end: range.end as u32,
                    is_based,
                    writes,
                    site,
                });
            }
        }
    }

    /// Takes one of the promises of `scope`, or any if that is `None`.
    pub fn end(&mut self, scope: Option<ObjectId>) -> Option<Promise> {
        let position = self.promises.iter().rposition(|promise| scope.is_none_or(|scope| promise.scope == scope))?;
        Some(self.promises.remove(position))
    }

    /// Adds one work-item's accesses to those of the others.
    pub fn gather(&mut self, own: Promise) {
        match self.promises.iter_mut().find(|promise| (promise.scope, promise.object) == (own.scope, own.object)) {
            Some(all) => own.log.into_iter().for_each(|entry| all.record(entry)),
            None => self.promises.push(own),
        }
    }
}

impl Promise {
    fn record(&mut self, entry: AccessedRange) {
        if self.log.len() == self.log.capacity() && self.log.len() >= 1024 {
            self.log.sort_unstable();
            self.log.dedup_by_key(|entry| AccessedRange { site: Site(0), ..*entry });
            self.log.reserve(self.log.len());
        }
        self.log.push(entry);
    }

    /// An access that may break the promise, though the log cannot show it.
    pub fn unchecked(&self) -> Option<Site> {
        let (site, writes) = self.untraced?;
        (writes || self.log.iter().any(|entry| entry.writes)).then_some(site)
    }

    pub fn breach(&mut self) -> Option<Breach> {
        self.log.iter().find(|entry| !entry.is_based).and(self.log.iter().find(|entry| entry.writes))?;
        self.log.sort_unstable();
        // The entry that reaches furthest so far, by whether it is based and whether it writes.
        let mut furthest = [[None::<AccessedRange>; 2]; 2];
        for &entry in &self.log {
            let mut rivals =
                furthest[usize::from(!entry.is_based)].into_iter().skip(usize::from(!entry.writes)).flatten();
            if let Some(rival) = rivals.find(|rival| rival.end > entry.start) {
                let (based, other) = if entry.is_based { (entry, rival) } else { (rival, entry) };
                return Some(Breach { based: based.site, other: other.site });
            }
            let own = &mut furthest[usize::from(entry.is_based)][usize::from(entry.writes)];
            *own = own.filter(|own| own.end > entry.end).or(Some(entry));
        }
        None
    }
}
