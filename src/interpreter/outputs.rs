//! What a finished launch leaves, and how far each part of it can be trusted.

use rustc_hash::FxHashMap;

use super::finding::{Finding, FindingKind};
use super::library::Piece;
use super::state::{AliasClass, NOTED, UNSET};
use super::storage::{DefaultSite, Storage};
use super::value::{Cause, Mark, Site};
use crate::api::Bytes;
use crate::launch::{Component, Data, Value};
use crate::plural::counted;

#[derive(Clone)]
pub(crate) struct Outputs {
    /// By argument.
    pub memories: Vec<Option<OutputMemory>>,
    /// In the order of this run. Work-items may print in any.
    pub printed: Vec<Printed>,
    /// Set if another legal run prints more, or less.
    pub printing_taint: Mark,
}

/// A buffer or an image.
#[derive(Clone)]
pub(crate) struct OutputMemory {
    pub(super) input: Data,
    pub(super) written: Option<Storage<'static>>,
    pub(super) stores: Stores,
    /// Its parameter.
    pub site: Site,
    /// Whether the order of atomics only permutes the values that it affects.
    pub(super) is_permuted: bool,
    pub has_atomics: bool,
    /// Only if the settings ask for it.
    pub touched: Option<Touched>,
}

#[derive(Clone)]
pub(crate) struct Touched {
    pub is_read: bool,
    /// `None` if they are too scattered to list.
    pub all: Option<Bytes>,
    pub written: Option<Bytes>,
}

/// Where unspecified values were last stored to a piece of memory.
#[derive(Clone, Default)]
pub(super) struct Stores {
    pub by_mark: FxHashMap<Mark, Site>,
    /// A copy may bring any.
    pub last_copy: Option<Site>,
}

/// One call of `printf`.
#[derive(Clone)]
pub(crate) struct Printed {
    pub pieces: Vec<Piece>,
    /// Set if the call might not have been made.
    pub taint: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Certainty {
    Exact,
    /// A legal result lies within this distance, which may be infinite. At 0, a NaN's bits or a zero's sign may differ.
    Within(f64, Mark),
    /// The buffer's components of this kind have these values, in some order.
    Unordered(Mark),
    /// Also what comes from a gap.
    Unspecified(Mark),
    Padding,
}

impl Certainty {
    fn is_bounded(self) -> bool {
        matches!(self, Certainty::Exact | Certainty::Within(..f64::INFINITY, _))
    }

    pub fn mark(self) -> Mark {
        match self {
            Certainty::Exact | Certainty::Padding => Mark::EXACT,
            Certainty::Within(_, mark) | Certainty::Unordered(mark) | Certainty::Unspecified(mark) => mark,
        }
    }
}

impl OutputMemory {
    pub fn bytes(&self) -> &[u8] {
        self.written.as_ref().map_or(&self.input.bytes, |storage| &storage.bytes)
    }

    pub fn is_written(&self) -> bool {
        self.written.is_some()
    }

    pub fn is_changed(&self) -> bool {
        *self.bytes() != *self.input.bytes
    }

    pub fn is_exact(&self) -> bool {
        self.written
            .as_ref()
            .is_none_or(|storage| storage.states.iter().fold(0, |all, state| all | state) & (NOTED | UNSET) == 0)
    }

    pub fn certainty(&self, component: Component) -> Certainty {
        let Some(storage) = &self.written else { return Certainty::Exact };
        let states = &storage.states[component.range()];
        if states.iter().all(|state| state & (NOTED | UNSET) == 0) {
            return Certainty::Exact;
        }
        let is_padding = |&state: &u8| AliasClass::in_state(state) == AliasClass::PADDING && state & UNSET != 0;
        if component.is_padding
            || (states.iter().any(is_padding) && states.iter().all(|state| is_padding(state) || state & UNSET == 0))
        {
            return Certainty::Padding;
        }
        let plain = (component.scalar.size() == 4)
            .then(|| storage.load_plain::<4>(component.offset, AliasClass::of(component.scalar)));
        let slot = plain.flatten().unwrap_or_else(|| {
            storage.load(component.offset, component.scalar, DefaultSite { declaration: self.site, access: self.site })
        });
        match slot.mark.cause() {
            None => Certainty::Exact,
            Some(_) if slot.mark.is_meaningless() => Certainty::Unspecified(slot.mark),
            Some(Cause::AtomicOrder) if self.is_permuted => Certainty::Unordered(slot.mark),
            Some(_) => Certainty::Within(slot.error(), slot.mark),
        }
    }

    /// The components that are not simply exact, each with its index.
    pub fn uncertain(&self) -> impl Iterator<Item = (usize, Component, Certainty)> {
        let components = (!self.is_exact()).then(|| self.input.components()).into_iter().flatten().enumerate();
        components
            .map(|(index, component)| (index, component, self.certainty(component)))
            .filter(|(.., certainty)| *certainty != Certainty::Exact)
    }

    fn taint(&mut self, range: std::ops::Range<usize>, mark: Mark) {
        self.written.get_or_insert_with(|| Storage::new(self.input.bytes.to_vec().into())).taint(range, mark);
        self.is_permuted = false;
    }

    /// Takes on the places that a forced run may have left anything in.
    fn add_marks(&mut self, other: &OutputMemory) {
        for (_, component, theirs) in other.uncertain().filter(|found| !found.2.is_bounded()) {
            // What is unspecified there may never be computed.
            let mark = match theirs.mark() {
                mark if mark.is_meaningless() => Mark::new(Cause::Unstated, mark.site()),
                mark => mark,
            };
            if !mark.is_exact() && self.certainty(component).is_bounded() {
                self.taint(component.range(), mark);
            }
        }
    }

    /// Widens it to cover another legal run's, in which the freedom `mark` was taken otherwise.
    fn widen(&mut self, other: &OutputMemory, mark: Mark) {
        if mark.is_exact() || (self.bytes() == other.bytes() && other.is_exact()) {
            return;
        }
        for component in self.input.components() {
            let is_within = |error: f64| match (component.read(self.bytes()), component.read(other.bytes())) {
                (Value::Float(a), Value::Float(b)) => a == b || (a - b).abs() <= error || (a.is_nan() && b.is_nan()),
                (a, b) => a == b || (a.as_float() - b.as_float()).abs() <= error && error > 0.0,
            };
            let is_covered = match (self.certainty(component), other.certainty(component)) {
                (Certainty::Exact, Certainty::Exact) => component.bits(self.bytes()) == component.bits(other.bytes()),
                (Certainty::Exact, _) => false,
                (own @ Certainty::Within(error, _), theirs) if own.is_bounded() => {
                    theirs.is_bounded() && is_within(error)
                }
                _ => true,
            };
            match mark.cause() {
                _ if is_covered => {}
                Some(Cause::EvaluationOrder) => self.taint(component.range(), mark),
                // Stores move from run to run, and there are too many runs to try them all.
                _ => return self.taint(0..self.input.bytes.len(), mark),
            }
        }
        let places: Vec<Component> = self
            .uncertain()
            .filter(|(.., certainty)| matches!(certainty, Certainty::Unordered(_)))
            .map(|found| found.1)
            .collect();
        let [own, theirs] = [self.bytes(), other.bytes()].map(|bytes| {
            let mut values: Vec<u64> = places.iter().map(|component| component.bits(bytes)).collect();
            values.sort_unstable();
            values
        });
        self.is_permuted &= other.is_permuted && own == theirs;
    }
}

/// Components of one output, or printed fields, that share a mark.
#[derive(Clone, Copy)]
pub(crate) struct Variation {
    pub mark: Mark,
    /// The argument, or `None` for printed text.
    pub arg: Option<usize>,
    pub count: usize,
    /// The index of the first component, and the largest bound.
    pub first: usize,
    pub error: f64,
}

impl Outputs {
    pub fn text(&self) -> String {
        self.printed.iter().flat_map(|printed| &printed.pieces).map(|piece| piece.text.as_str()).collect()
    }

    pub fn variations(&self) -> Vec<Variation> {
        let mut found = Vec::<Variation>::new();
        let mut places = FxHashMap::default();
        let mut add = |arg, first, error: f64, mark: Mark| {
            if !mark.is_exact() {
                let place = match found.last() {
                    Some(last) if (last.arg, last.mark) == (arg, mark) => found.len() - 1,
                    _ => *places.entry((arg, mark)).or_insert(found.len()),
                };
                if place == found.len() {
                    found.push(Variation { mark, arg, count: 0, first, error });
                }
                found[place].count += 1;
                found[place].error = found[place].error.max(error);
            }
        };
        for (arg, output) in self.memories.iter().enumerate() {
            for (index, _, certainty) in output.iter().flat_map(OutputMemory::uncertain) {
                add(
                    Some(arg),
                    index,
                    if let Certainty::Within(error, _) = certainty { error } else { f64::INFINITY },
                    certainty.mark(),
                );
            }
        }
        let marks =
            self.printed.iter().flat_map(|printed| printed.pieces.iter().map(|piece| piece.mark.max(printed.taint)));
        marks.chain([self.printing_taint]).enumerate().for_each(|(index, mark)| add(None, index, f64::INFINITY, mark));
        found
    }

    /// Takes away all trust in what was written.
    pub(super) fn distrust(&mut self, mark: Mark) {
        for output in self.memories.iter_mut().flatten().filter(|output| output.written.is_some()) {
            output.taint(0..output.input.bytes.len(), mark);
        }
        if !self.printed.is_empty() {
            self.printing_taint = self.printing_taint.max(mark);
        }
    }

    pub(super) fn add_marks(&mut self, other: &Outputs) {
        for (own, theirs) in self.memories.iter_mut().zip(&other.memories) {
            own.iter_mut().zip(theirs).for_each(|(own, theirs)| own.add_marks(theirs));
        }
        self.printing_taint = other.printed.iter().map(|printed| printed.taint).fold(self.printing_taint, Mark::max);
    }

    pub(super) fn widen(&mut self, other: &Outputs, mark: Mark) {
        for (own, theirs) in self.memories.iter_mut().zip(&other.memories) {
            own.iter_mut().zip(theirs).for_each(|(own, theirs)| own.widen(theirs, mark));
        }
        if self.printed.len() != other.printed.len() {
            self.printing_taint = self.printing_taint.max(mark);
        }
    }

    /// A finding for each origin of unspecified values in each output. `name` gives an argument's.
    pub(super) fn unspecified<'a>(&self, name: impl Fn(usize) -> &'a str) -> impl Iterator<Item = Finding> {
        self.variations().into_iter().filter_map(move |Variation { mark, arg, count, first, .. }| {
            let cause = mark.cause().filter(|cause| !cause.is_freedom() && *cause != Cause::Unknown)?;
            let (what, store) = match arg.and_then(|arg| Some((name(arg), self.memories[arg].as_ref()?))) {
                None => ("printed text".into(), None),
                Some((name, OutputMemory { input, stores, .. })) => {
                    let per_element = input.element.components().len().max(1);
                    let part =
                        if per_element > 1 { format!("component {} of ", first % per_element) } else { "".into() };
                    let more =
                        if count > 1 { format!(" and {}", counted(count - 1, "other component")) } else { "".into() };
                    let store = stores.by_mark.get(&mark).copied().or(stores.last_copy);
                    (format!("{part}`{name}[{}]`{more}", first / per_element), store)
                }
            };
            let message = format!("an unspecified value is left in {what}: it comes from {}", cause.describe());
            let finding = Finding::new(FindingKind::UnspecifiedOutput, message);
            Some(match store {
                Some(store) => finding.at(store).with(mark.site(), cause.origin_label()),
                None => finding.at(mark.site()),
            })
        })
    }
}
