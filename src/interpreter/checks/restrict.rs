//! The promises of `restrict` pointers, for one work-item.
//!
//! While such a pointer lives, the accesses to its object are logged in two lists: those through pointers that are
//! based on it, and the others. When it dies, the lists must not overlap where either writes.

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

struct Promise {
    scope: ObjectId,
    object: ObjectId,
    bit: u32,
    log: Vec<AccessedRange>,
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

    /// Gives the bit that pointers based on this one carry, or 0 if there are too many to follow.
    pub fn begin(&mut self, scope: ObjectId, object: ObjectId) -> u32 {
        self.promises.retain(|promise| promise.scope != scope);
        let taken = self.promises.iter().fold(0, |taken, promise| taken | promise.bit);
        let Some(turn) = (1..=31).map(|step| (self.turn + step) % 31).find(|turn| taken >> turn & 1 == 0) else {
            return 0;
        };
        self.turn = turn;
        self.promises.push(Promise { scope, object, bit: 1 << turn, log: Vec::new() });
        1 << turn
    }

    pub fn access(&mut self, object: ObjectId, based_on: u32, range: Range<usize>, writes: bool, site: Site) {
        for Promise { bit, log, .. } in
            self.promises.iter_mut().filter(|promise| promise.object == object && based_on != UNTRACED)
        {
            if log.len() == log.capacity() && log.len() >= 1024 {
                log.sort_unstable();
                log.dedup_by_key(|entry| AccessedRange { site: Site(0), ..*entry });
                log.reserve(log.len());
            }
            log.push(AccessedRange {
                start: range.start as u32,
                end: range.end as u32,
                is_based: based_on & *bit != 0,
                writes,
                site,
            });
        }
    }

    pub fn end(&mut self, scope: ObjectId) -> Option<Breach> {
        let mut log = self.promises.remove(self.promises.iter().rposition(|promise| promise.scope == scope)?).log;
        log.iter().find(|entry| !entry.is_based).and(log.iter().find(|entry| entry.writes))?;
        log.sort_unstable();
        // The entry that reaches furthest so far, by whether it is based and whether it writes.
        let mut furthest = [[None::<AccessedRange>; 2]; 2];
        for entry in log {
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
