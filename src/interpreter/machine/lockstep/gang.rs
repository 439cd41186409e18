//! Work-items that run together, and the paths on which they are after a branch.

use smallvec::SmallVec;

use super::columns::Columns;
use super::members::Members;
use crate::interpreter::machine::WorkItem;

/// A place in the code, with the calls that led there.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Place {
    /// As in `WorkItem`.
    pub returns: SmallVec<[u32; 8]>,
    pub pc: usize,
}

impl Place {
    /// Sorts as the source does. A place in a callee comes before the one that the call returns to.
    fn order(&self) -> impl Iterator<Item = usize> {
        self.returns.iter().map(|&back| back as usize - 1).chain([self.pc])
    }
}

pub(super) struct Gang<'a> {
    /// All their state but the registers and the place.
    #[expect(clippy::vec_box, reason = "each is swapped with the machine's running item")]
    pub items: Vec<Box<WorkItem<'a>>>,
    pub columns: Columns,
    /// Of the active members.
    pub place: Place,
    /// The other paths. The last is the furthest behind.
    waiting: Vec<(Place, Members)>,
    /// From this `pc` on, it may be another path's turn.
    turn_ends: usize,
    /// As `is_watched` and `taint` in `WorkItem`.
    pub watched: Members,
    pub tainted: Members,
}

impl<'a> Gang<'a> {
    pub fn new(columns: Columns) -> Gang<'a> {
        Gang {
            items: Vec::new(),
            columns,
            place: Place::default(),
            waiting: Vec::new(),
            turn_ends: 0,
            watched: Members::NONE,
            tainted: Members::NONE,
        }
    }

    pub fn start(&mut self, size: usize, entry: usize) {
        self.columns.everyone = Members::first(size);
        self.columns.active = self.columns.everyone;
        self.place = Place { returns: SmallVec::new(), pc: entry };
        self.watched = self.columns.everyone.such_that(|member| self.items[member].is_watched);
        self.tainted = Members::NONE;
    }

    /// Takes `members` off the active path, to go on at `place`.
    pub fn send(&mut self, members: Members, place: Place) {
        self.retire(members);
        match self.waiting.binary_search_by(|(other, _)| place.order().cmp(other.order())) {
            Ok(index) => self.waiting[index].1 |= members,
            Err(index) => self.waiting.insert(index, (place, members)),
        }
    }

    pub fn retire(&mut self, members: Members) {
        self.columns.active -= members;
        self.end_turn();
    }

    #[inline(always)]
    pub fn end_turn(&mut self) {
        self.turn_ends = 0;
    }

    /// Makes the path that is furthest behind the active one, so that paths meet again as soon as they can.
    /// Says whether there is one.
    #[inline(always)]
    pub fn choose_path(&mut self) -> bool {
        self.place.pc < self.turn_ends || self.change_path()
    }

    fn change_path(&mut self) -> bool {
        let is_overtaking = self.waiting.last().is_some_and(|(other, _)| other.order().le(self.place.order()));
        if is_overtaking && self.columns.active != Members::NONE {
            self.send(self.columns.active, self.place.clone());
        }
        if self.columns.active == Members::NONE {
            let Some(path) = self.waiting.pop() else { return false };
            (self.place, self.columns.active) = path;
        }
        let next = self.waiting.last().filter(|(other, _)| other.returns == self.place.returns);
        self.turn_ends = next.map_or(usize::MAX, |(other, _)| other.pc);
        true
    }
}
