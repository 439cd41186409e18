//! Bytes with their shadow: what is set, as which type, and how far it can be trusted.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::state::{AliasClass, CLASS, CONST, FIXED, IN_UNION, NOTED, PADDING, UNSET};
use super::value::{Cause, Mark, Site, Slot, extend, pack};
use crate::syntax::Scalar;

/// The shadows are zeroed allocations, so the system pages them in only where they are written.
#[derive(Clone, Default)]
pub(super) struct Storage<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub states: Vec<u8>,
    /// A slot's mark and extra for each four bytes, or empty. Smaller values share a note, which covers them all.
    /// A pointer's first note has no mark, and its second holds its bounds.
    notes: Vec<u64>,
}

/// `byte` in each of the low `N` bytes of a word.
#[inline(always)]
const fn spread<const N: usize>(byte: u8) -> u64 {
    (u64::MAX >> (64 - 8 * N)) / 0xff * byte as u64
}

#[inline(always)]
fn word<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(&bytes[at..at + N]);
    u64::from_le_bytes(word)
}

#[inline(always)]
fn set_word<const N: usize>(bytes: &mut [u8], at: usize, word: u64) {
    bytes[at..at + N].copy_from_slice(&word.to_le_bytes()[..N]);
}

#[inline(always)]
fn note_of(slot: Slot) -> u64 {
    u64::from(slot.mark.0) << 32 | u64::from(slot.extra)
}

#[inline(always)]
fn with_note(bits: u64, note: u64) -> Slot {
    Slot { bits, mark: Mark((note >> 32) as u32), extra: note as u32 }
}

/// Where a value that has no note of its own is blamed.
#[derive(Clone, Copy)]
pub(super) struct DefaultSite {
    pub declaration: Site,
    pub access: Site,
}

impl<'a> Storage<'a> {
    pub fn new(bytes: Cow<'a, [u8]>) -> Storage<'a> {
        Storage { states: vec![0; bytes.len()], bytes, notes: Vec::new() }
    }

    pub fn zeroed(size: usize) -> Storage<'a> {
        Storage::new(vec![0; size].into())
    }

    pub fn into_owned(self) -> Storage<'static> {
        Storage { bytes: self.bytes.into_owned().into(), states: self.states, notes: self.notes }
    }

    #[inline(always)]
    fn notes(&mut self) -> &mut [u64] {
        if self.notes.is_empty() {
            self.notes = vec![0; self.states.len().div_ceil(4)];
        }
        &mut self.notes
    }

    /// The usual load: of a value that was stored whole as the same class, or that came with the launch.
    #[inline(always)]
    pub fn load_plain<const N: usize>(&self, at: usize, class: AliasClass) -> Option<Slot> {
        let bits = word::<N>(&self.bytes, at);
        let states = word::<N>(&self.states, at) & !spread::<N>(FIXED | CONST);
        if states == spread::<N>(class.0) || states == 0 {
            Some(Slot::exact(bits))
        } else if N >= 4 && states == spread::<N>(class.0 | NOTED) && at.is_multiple_of(4) {
            Some(with_note(bits, self.notes[at / 4]))
        } else {
            None
        }
    }

    /// The usual store: of a specified value, where the class may be stored. Says whether it was that.
    #[inline(always)]
    pub fn store_plain<const N: usize>(
        &mut self,
        at: usize,
        class: AliasClass,
        value: Slot,
        initialises: bool,
    ) -> bool {
        let kept = word::<N>(&self.states, at) & spread::<N>(FIXED | CONST | CLASS);
        let mut states = match kept & spread::<N>(FIXED | CONST) {
            0 => spread::<N>(class.0),
            _ if kept == spread::<N>(FIXED | class.0) => kept,
            _ if initialises && kept == spread::<N>(FIXED | CONST | class.0) => kept,
            _ => return false,
        };
        if !value.mark.is_exact() {
            if N < 4 || value.mark.is_meaningless() || !at.is_multiple_of(4) {
                return false;
            }
            states |= spread::<N>(NOTED);
            self.notes()[at / 4..][..N / 4].fill(note_of(value));
        }
        set_word::<N>(&mut self.states, at, states);
        match &mut self.bytes {
            Cow::Owned(bytes) => set_word::<N>(bytes, at, value.bits),
            borrowed => set_word::<N>(borrowed.to_mut(), at, value.bits),
        }
        true
    }

    pub fn bits(&self, at: usize, size: usize) -> u64 {
        self.bytes[at..at + size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// Any load, whatever the bytes were stored as.
    pub fn load(&self, at: usize, scalar: Scalar, blame: DefaultSite) -> Slot {
        let size = scalar.size();
        let class = AliasClass::of(scalar);
        let mut mark = Mark::EXACT;
        let mut error = 0;
        let mut specified = 0;
        for (index, &state) in self.states[at..at + size].iter().enumerate() {
            let note = with_note(0, if state & NOTED == 0 { 0 } else { self.notes[(at + index) / 4] });
            let own = match (state & UNSET != 0, AliasClass::in_state(state)) {
                (true, _) if note.mark.is_meaningless() => note.mark,
                (true, AliasClass::PADDING) => Mark::new(Cause::Padding, blame.declaration),
                (true, _) => Mark::new(Cause::Unset, blame.declaration),
                (false, held) if held.is_pointer() => Mark::new(Cause::Address, blame.access),
                // The note was taken over by an unspecified neighbour, or is a pointer's.
                _ if state & NOTED != 0 && (note.mark.is_meaningless() || note.mark.is_exact()) => {
                    Mark::new(Cause::Unstated, blame.access)
                }
                _ => note.mark,
            };
            if !own.is_exact() {
                let is_as_stored = own == note.mark && AliasClass::in_state(state) == class;
                error = error.max(if is_as_stored { note.extra } else { pack(f64::INFINITY) });
            }
            mark = mark.max(own);
            specified |= u32::from(own.is_exact()) << index;
        }
        let extra = if mark.is_meaningless() { specified } else { error };
        Slot { bits: extend(scalar, self.bits(at, size)), mark, extra }
    }

    /// Any store. A declared class stays.
    pub fn store(&mut self, at: usize, size: usize, class: AliasClass, value: Slot) {
        self.bytes.to_mut()[at..at + size].copy_from_slice(&value.bits.to_le_bytes()[..size]);
        self.states[at..at + size].iter_mut().for_each(|state| *state &= !(NOTED | UNSET));
        for index in 0..size {
            let state = self.states[at + index];
            let kept = if state & FIXED == 0 { state & CONST | class.0 } else { state };
            self.states[at + index] = kept;
            match value.mark {
                Mark::EXACT => {}
                mark if mark.is_meaningless() && value.extra >> index & 1 == 1 => {}
                mark if mark.is_meaningless() => self.annotate(at + index, value, UNSET),
                _ if AliasClass::in_state(kept) == class => self.annotate(at + index, value, 0),
                mark => self.annotate(at + index, Slot::derived(0, mark), 0),
            }
        }
    }

    /// Gives one byte a note, which must still cover the others of its word.
    fn annotate(&mut self, at: usize, note: Slot, flags: u8) {
        let is_shared = self.states[at & !3..].iter().take(4).any(|state| state & NOTED != 0);
        let old = with_note(0, if is_shared { self.notes[at / 4] } else { 0 });
        self.notes()[at / 4] =
            note_of(Slot { bits: 0, mark: old.mark.max(note.mark), extra: old.extra.max(note.extra) });
        self.states[at] |= NOTED | flags;
    }

    /// Takes away all trust in these bytes.
    pub fn taint(&mut self, range: Range<usize>, mark: Mark) {
        range.for_each(|at| self.annotate(at, Slot::derived(0, mark), 0));
    }

    pub fn is_tainted(&self, at: usize) -> bool {
        self.states[at] & NOTED != 0 && with_note(0, self.notes[at / 4]).error().is_infinite()
    }

    pub fn pad(&mut self, range: Range<usize>) {
        for state in &mut self.states[range] {
            *state = if *state & FIXED == 0 { *state & CONST | PADDING } else { *state & !NOTED | UNSET };
        }
    }

    /// A pointer that was stored whole, with its bounds.
    #[inline(always)]
    pub fn load_pointer(&self, at: usize, class: AliasClass) -> Option<[Slot; 2]> {
        let states = word::<8>(&self.states, at) & !spread::<8>(FIXED | CONST);
        if states != spread::<8>(class.0) | spread::<4>(NOTED) || !at.is_multiple_of(4) {
            return None;
        }
        let address = with_note(word::<8>(&self.bytes, at), self.notes[at / 4]);
        address.mark.is_exact().then_some([address, Slot::exact(self.notes[at / 4 + 1])])
    }

    /// Adds its bounds to a pointer that has just been stored.
    #[inline(always)]
    pub fn store_bounds(&mut self, at: usize, [address, bounds]: [Slot; 2]) {
        if address.mark.is_exact() && at.is_multiple_of(4) {
            self.notes()[at / 4..at / 4 + 2].copy_from_slice(&[note_of(address), bounds.bits]);
            self.states[at..at + 4].iter_mut().for_each(|state| *state |= NOTED);
        }
    }

    /// Grows by `size` bytes of `other`, from `start`. Both are whole words. What lies past its end is zero.
    pub fn append(&mut self, other: &Storage, start: usize, size: usize) {
        let at = self.states.len();
        let range = start.min(other.states.len())..other.states.len().min(start + size);
        self.bytes.to_mut().resize(at + size, 0);
        self.states.resize(at + size, 0);
        if !self.notes.is_empty() {
            self.notes.resize((at + size) / 4, 0);
        }
        self.take(at, other, range);
    }

    /// Whether `take` is exact: bytes that share a word share a note, and two notes cannot both be kept.
    pub fn can_take(&self, at: usize, other: &Storage, range: Range<usize>) -> bool {
        let is_noted = |states: &[u8], at: usize| states[at & !3..].iter().take(4).any(|state| state & NOTED != 0);
        let is_clear = |edge: usize| {
            edge.is_multiple_of(4)
                || !(is_noted(&other.states, edge) && is_noted(&self.states, at + edge - range.start))
        };
        is_clear(range.start) && is_clear(range.end)
    }

    /// Makes the bytes at `at` the very same as a `range` of `other`, which starts as far into a word.
    pub fn take(&mut self, at: usize, other: &Storage, range: Range<usize>) {
        let end = at + range.len();
        let states = &other.states[range.clone()];
        self.bytes.to_mut()[at..end].copy_from_slice(&other.bytes[range.clone()]);
        self.states[at..end].copy_from_slice(states);
        if states.iter().fold(0, |all, state| all | state) & NOTED != 0 {
            let is_noted = |word: usize| other.states[4 * word..].iter().take(4).any(|state| state & NOTED != 0);
            let words = range.start / 4..range.end.div_ceil(4);
            for (note, word) in self.notes()[at / 4..].iter_mut().zip(words) {
                // A whole word may hold a pointer's bounds, with no flag of its own.
                if (range.start <= 4 * word && 4 * word + 4 <= range.end) || is_noted(word) {
                    *note = other.notes[word];
                }
            }
        }
    }

    /// Copies a range out, since the destination may be in the same storage.
    pub fn read_into(&self, at: usize, size: usize, declaration: Site, held: &mut Excerpt) {
        held.bytes.clear();
        held.bytes.extend_from_slice(&self.bytes[at..at + size]);
        held.states.clear();
        held.states.extend_from_slice(&self.states[at..at + size]);
        held.notes.clear();
        if held.states.iter().fold(0, |all, state| all | state) & NOTED != 0 {
            held.notes.extend_from_slice(&self.notes[at / 4..(at + size).div_ceil(4)]);
        }
        held.skew = at % 4;
        held.declaration = declaration;
    }

    /// Stores an excerpt as a value whose type has the states `shape`, or as plain bytes.
    pub fn write_from(&mut self, at: usize, held: &Excerpt, shape: Option<&[u8]>) {
        let size = held.bytes.len();
        self.bytes.to_mut()[at..at + size].copy_from_slice(&held.bytes);
        // Neither loop has a branch, so both are vectorised.
        let mut flags = 0;
        let bytes = self.states[at..at + size].iter_mut().zip(&held.states);
        let mut put = |state: &mut u8, from: u8, value: u8| {
            let [free, fixed] = [*state & CONST | value, *state & !(NOTED | UNSET) | value & UNSET];
            *state = select_unpredictable(*state & FIXED == 0, free, fixed);
            flags |= select_unpredictable(value == PADDING, 0, from);
        };
        match shape {
            None => bytes.for_each(|(state, &from)| put(state, from, from & (CLASS | UNSET))),
            Some(shape) => bytes.zip(shape).for_each(|((state, &from), &shape)| {
                let is_in_union = shape & IN_UNION != 0;
                // What a union's last member left unset is as good as padding.
                let is_padding = (AliasClass::in_state(shape) == AliasClass::PADDING)
                    | (is_in_union & (from & (UNSET | NOTED) == UNSET));
                let value = select_unpredictable(is_in_union, from, shape) & CLASS | from & UNSET;
                put(state, from, select_unpredictable(is_padding, PADDING, value))
            }),
        }
        if flags & (NOTED | UNSET) != 0 {
            self.copy_notes(at, held);
        }
    }

    fn copy_notes(&mut self, at: usize, held: &Excerpt) {
        let unset = Slot::derived(0, Mark::new(Cause::Unset, held.declaration));
        for (index, &from) in held.states.iter().enumerate() {
            let to = at + index;
            let word = (held.skew + index) / 4;
            if AliasClass::in_state(self.states[to]) == AliasClass::PADDING && from & NOTED == 0 {
                continue;
            }
            match (from & NOTED != 0).then(|| with_note(0, held.notes[word])) {
                None if from & UNSET != 0 => self.annotate(to, unset, 0),
                None => {}
                Some(note) if !note.mark.is_exact() => self.annotate(to, note, 0),
                // A pointer keeps its bounds if it moves whole.
                Some(_)
                    if to.is_multiple_of(4)
                        && (held.skew + index).is_multiple_of(4)
                        && index + 8 <= held.states.len() =>
                {
                    let notes = [with_note(0, held.notes[word]), Slot::exact(held.notes[word + 1])];
                    self.store_bounds(to, notes);
                }
                Some(_) => {}
            }
        }
    }
}

/// A stretch of storage on its way to another.
#[derive(Default)]
pub(super) struct Excerpt {
    pub bytes: Vec<u8>,
    pub states: Vec<u8>,
    notes: Vec<u64>,
    /// How far into its first word it starts.
    skew: usize,
    declaration: Site,
}
