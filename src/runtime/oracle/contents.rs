//! What each piece of memory must hold, as far as that is known.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::api::{Bytes, bytes_of};

/// A larger store's contents are never known.
const MAX_STORE: usize = 64 << 20;
/// Once one trace has moved so many bytes, what it writes is no longer known.
const MAX_MOVED: usize = 1 << 30;

/// A memory object that is no view, an allocation of shared memory, or a call's own piece of the host's memory.
pub(super) type StoreId = usize;

/// Some bytes of one store.
#[derive(Clone)]
pub(super) struct Place {
    pub store: StoreId,
    pub bytes: Bytes,
    /// If not, it is some unknown part of these.
    pub is_sure: bool,
}

impl Place {
    pub fn size(&self) -> usize {
        self.bytes.iter().map(Range::len).sum()
    }

    pub fn overlaps(&self, other: &Place) -> bool {
        self.store == other.store && self.bytes.intersection(&other.bytes).next().is_some()
    }
}

/// Bytes in a row, of which only some may be known.
#[derive(Clone, Default, Hash)]
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub known: Bytes,
}

impl Piece {
    pub fn known(bytes: Vec<u8>) -> Piece {
        Piece { known: bytes_of(0..bytes.len()), bytes }
    }

    fn copy(&mut self, to: usize, from: &Piece, range: Range<usize>) {
        self.known.remove(to..to + range.len());
        for known in from.known.overlapping(&range) {
            let part = known.start.max(range.start)..known.end.min(range.end);
            let target = to + part.start - range.start..to + part.end - range.start;
            self.bytes[target.clone()].copy_from_slice(&from.bytes[part]);
            self.known.insert(target);
        }
    }
}

#[derive(Default)]
pub(super) struct Contents {
    /// Each with its size.
    pub stores: BTreeMap<StoreId, (usize, Option<Piece>)>,
    moved: usize,
}

impl Contents {
    /// `is_followed` is false for memory that the host may change unseen.
    pub fn add(&mut self, store: StoreId, size: usize, is_followed: bool) {
        let piece = (is_followed && size <= MAX_STORE).then(|| Piece { bytes: vec![0; size], known: Bytes::new() });
        self.stores.insert(store, (size, piece));
    }

    pub fn add_known(&mut self, store: StoreId, bytes: &[u8]) {
        self.stores.insert(store, (bytes.len(), Some(Piece::known(bytes.into()))));
    }

    pub fn holds(&self, place: &Place) -> bool {
        self.stores.get(&place.store).zip(place.bytes.last()).is_some_and(|((size, _), last)| last.end <= *size)
    }

    pub fn is_followed(&self, place: &Place) -> bool {
        place.is_sure && self.moved < MAX_MOVED && matches!(self.stores.get(&place.store), Some((_, Some(_))))
    }

    /// `None` if nothing is known of it.
    pub fn read(&mut self, place: &Place) -> Option<Piece> {
        let whole = self.stores.get(&place.store)?.1.as_ref().filter(|_| self.is_followed(place))?;
        let mut piece = Piece { bytes: vec![0; place.size()], known: Bytes::new() };
        let mut at = 0;
        for range in place.bytes.iter() {
            piece.copy(at, whole, range.clone());
            at += range.len();
        }
        self.moved += at;
        Some(piece)
    }

    pub fn write(&mut self, place: &Place, piece: Option<&Piece>) {
        let piece = piece.filter(|piece| self.is_followed(place) && piece.bytes.len() == place.size());
        let Some((_, Some(whole))) = self.stores.get_mut(&place.store) else { return };
        let mut at = 0;
        for range in place.bytes.iter() {
            match piece {
                Some(piece) => whole.copy(range.start, piece, at..at + range.len()),
                None => whole.known.remove(range.clone()),
            }
            at += range.len();
        }
        self.moved += piece.map_or(0, |_| at);
    }

    pub fn fill(&mut self, place: &Place, pattern: Option<&[u8]>) {
        let pattern = pattern.filter(|_| self.is_followed(place));
        let piece = pattern.map(|pattern| Piece::known(pattern.repeat(place.size() / pattern.len())));
        self.write(place, piece.as_ref());
    }
}

#[test]
fn what_is_not_known_stays_so_through_a_copy() {
    let place =
        |store, ranges: &[Range<usize>]| Place { store, bytes: ranges.iter().cloned().collect(), is_sure: true };
    let mut contents = Contents::default();
    contents.add(1, 8, true);
    contents.add_known(2, &[9; 4]);
    contents.fill(&place(1, &[0..2, 6..8]), Some(&[1, 2]));
    let piece = contents.read(&place(1, &[1..3, 5..7]));
    contents.write(&place(2, &[0..2, 2..4]), piece.as_ref());
    let Piece { bytes, known } = contents.read(&place(2, &[0..1, 1..4])).unwrap();
    assert_eq!((bytes[0], bytes[3], Vec::from_iter(known)), (2, 1, vec![0..1, 3..4]));
}
