//! A draft's own copy of the parts of a buffer that it touches.
//!
//! The buffer is divided into *lines*. A line is copied to the end of the draft's storage when it is first reached.
//! Loads, stores and the race checker then work on that small storage as they would on the buffer.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::memory::Block;
use crate::interpreter::checks::clock::Stamp;
use crate::interpreter::checks::races::Races;
use crate::interpreter::storage::Storage;

/// Three of the largest vector: a line keeps every alignment, and elements of three lanes do not straddle two.
const LINE: usize = 3 * 128;
/// Stores that are scattered more widely cost more in a draft than they do in turn.
const MAX_LINES: usize = 4096;

pub(super) struct Overlay<'a> {
    buffer: &'a Storage<'a>,
    /// Which line of the buffer each line of the copy is, and the reverse.
    originals: Vec<usize>,
    copies: FxHashMap<usize, usize>,
}

/// What a draft has read and written of one buffer.
pub(super) struct Changes {
    originals: Vec<usize>,
    storage: Storage<'static>,
    races: Races,
}

impl<'a> Overlay<'a> {
    pub fn new(buffer: &'a Storage<'a>) -> Overlay<'a> {
        Overlay { buffer, originals: Vec::new(), copies: FxHashMap::default() }
    }

    pub fn into_changes(self, storage: Storage, races: Races) -> Changes {
        Changes { originals: self.originals, storage: storage.into_owned(), races }
    }
}

impl Block<'_> {
    /// Where these bytes of the buffer lie in `storage`. `None` if a draft cannot hold them side by side.
    #[inline(always)]
    pub(super) fn place(&mut self, range: Range<usize>) -> Option<usize> {
        if self.overlay.is_none() { Some(range.start) } else { self.place_in_overlay(range) }
    }

    fn place_in_overlay(&mut self, range: Range<usize>) -> Option<usize> {
        let line = range.start / LINE;
        let first = self.copy_of(line)?;
        for next in line + 1..range.end.div_ceil(LINE) {
            self.copy_of(next).filter(|&copy| copy == first + (next - line))?;
        }
        Some(first * LINE + range.start % LINE)
    }

    fn copy_of(&mut self, line: usize) -> Option<usize> {
        let overlay = self.overlay.as_mut()?;
        if let Some(&copy) = overlay.copies.get(&line) {
            return Some(copy);
        }
        let copy = Some(overlay.originals.len()).filter(|&count| count < MAX_LINES)?;
        overlay.originals.push(line);
        overlay.copies.insert(line, copy);
        self.storage.to_mut().append(overlay.buffer, line * LINE, LINE);
        self.races.grow((copy + 1) * LINE);
        Some(copy)
    }

    /// The reverse of `place`.
    pub(super) fn offset_at(&self, at: usize) -> usize {
        let line = self.overlay.as_ref().and_then(|overlay| overlay.originals.get(at / LINE));
        line.map_or(at, |line| line * LINE + at % LINE)
    }
}

impl Changes {
    /// Each line's bytes in the copy, and where they start in the buffer.
    fn lines(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.originals.iter().enumerate().map(|(copy, line)| (copy * LINE..(copy + 1) * LINE, line * LINE))
    }

    /// Whether the draft would have done the same after all that `block` has seen.
    pub fn are_apart_from(&self, block: &Block) -> bool {
        self.lines().all(|(line, start)| {
            let is_storable =
                |run: Range<usize>| block.storage.can_take(start + run.start - line.start, &self.storage, run);
            block.races.is_apart_from(start, &self.races, line.clone())
                && self.races.written(line.clone()).all(is_storable)
        })
    }

    /// `delay` is added to the draft's stamps.
    pub fn apply(&self, block: &mut Block, delay: Stamp) {
        for (line, start) in self.lines() {
            block.races.take(start, &self.races, line.clone(), delay);
            for run in self.races.written(line.clone()) {
                block.storage.to_mut().take(start + run.start - line.start, &self.storage, run);
            }
        }
    }
}
