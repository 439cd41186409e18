//! What a finished launch leaves, and how far each part of it can be trusted.

use super::finding::{Finding, FindingKind};
use super::library::Piece;
use super::state::{Class, NOTED, UNSET};
use super::storage::{Blame, Storage};
use super::value::{Cause, Mark, Site};
use crate::launch::{Component, Data, Value};
use crate::plural::counted;

#[derive(Clone)]
pub(crate) struct Outputs {
    /// By argument.
    pub memories: Vec<Option<Output>>,
    /// In the order of this run. Work-items may print in any.
    pub printed: Vec<Printed>,
    /// Set if another legal run prints more, or less.
    pub printing_doubt: Mark,
}

/// A buffer or an image.
#[derive(Clone)]
pub(crate) struct Output {
    pub(super) input: Data,
    pub(super) written: Option<Storage<'static>>,
    /// Its parameter.
    pub(super) site: Site,
    /// Whether the order of atomics only permutes the values that it affects.
    pub(super) is_permuted: bool,
}

/// One call of `printf`.
#[derive(Clone)]
pub(crate) struct Printed {
    pub pieces: Vec<Piece>,
    pub site: Site,
    /// Set if the call might not have been made.
    pub doubt: Mark,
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
    pub fn mark(self) -> Mark {
        match self {
            Certainty::Exact | Certainty::Padding => Mark::EXACT,
            Certainty::Within(_, mark) | Certainty::Unordered(mark) | Certainty::Unspecified(mark) => mark,
        }
    }
}

impl Output {
    pub fn bytes(&self) -> &[u8] {
        self.written.as_ref().map_or(&self.input.bytes, |storage| &storage.bytes)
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
        let is_padding = |&state: &u8| Class::in_state(state) == Class::PADDING && state & UNSET != 0;
        if component.is_padding
            || (states.iter().any(is_padding) && states.iter().all(|state| is_padding(state) || state & UNSET == 0))
        {
            return Certainty::Padding;
        }
        let plain = (component.scalar.size() == 4)
            .then(|| storage.load_plain::<4>(component.offset, Class::of(component.scalar)));
        let slot = plain.flatten().unwrap_or_else(|| {
            storage.load(component.offset, component.scalar, Blame { declaration: self.site, access: self.site })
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

    /// Widens it to cover another run's, in which the freedom `mark` was taken otherwise.
    pub(super) fn widen(&mut self, other: &Output, mark: Mark) {
        if self.bytes() == other.bytes() && other.is_exact() {
            return;
        }
        for component in self.input.components() {
            let distance = |error: f64| match (component.read(self.bytes()), component.read(other.bytes())) {
                (Value::Float(a), Value::Float(b)) => a == b || (a - b).abs() <= error || (a.is_nan() && b.is_nan()),
                (a, b) => a == b || (a.as_float() - b.as_float()).abs() <= error && error > 0.0,
            };
            let is_covered = match (self.certainty(component), other.certainty(component)) {
                (Certainty::Exact, Certainty::Exact) => component.bits(self.bytes()) == component.bits(other.bytes()),
                (Certainty::Within(error, _), Certainty::Exact) => error.is_infinite() || distance(error),
                (Certainty::Within(error, _), Certainty::Within(theirs, _)) => {
                    error.is_infinite() || (theirs.is_finite() && distance(error))
                }
                (Certainty::Exact | Certainty::Within(..), _) => false,
                _ => true,
            };
            if !is_covered {
                let storage = self.written.get_or_insert_with(|| Storage::new(self.input.bytes.to_vec().into()));
                storage.taint(component.range(), mark);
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
        let (mut found, mut places) = (Vec::<Variation>::new(), rustc_hash::FxHashMap::default());
        let mut add = |arg, first, error: f64, mark: Mark| {
            if !mark.is_exact() {
                let place = *places.entry((arg, mark)).or_insert(found.len());
                if place == found.len() {
                    found.push(Variation { mark, arg, count: 0, first, error });
                }
                (found[place].count, found[place].error) = (found[place].count + 1, found[place].error.max(error));
            }
        };
        for (arg, output) in self.memories.iter().enumerate() {
            for (index, _, certainty) in output.iter().flat_map(Output::uncertain) {
                add(
                    Some(arg),
                    index,
                    if let Certainty::Within(error, _) = certainty { error } else { f64::INFINITY },
                    certainty.mark(),
                );
            }
        }
        let marks =
            self.printed.iter().flat_map(|printed| printed.pieces.iter().map(|piece| piece.mark.max(printed.doubt)));
        marks.chain([self.printing_doubt]).enumerate().for_each(|(index, mark)| add(None, index, f64::INFINITY, mark));
        found
    }

    pub(super) fn widen(&mut self, other: &Outputs, mark: Mark) {
        for (own, theirs) in self.memories.iter_mut().zip(&other.memories) {
            own.iter_mut().zip(theirs).for_each(|(own, theirs)| own.widen(theirs, mark));
        }
        if self.printed.len() != other.printed.len() {
            self.printing_doubt = self.printing_doubt.max(mark);
        }
    }
}

impl Variation {
    /// A finding, if the values are unspecified. `name` is the argument's.
    pub(super) fn finding(&self, name: &str) -> Option<Finding> {
        let cause = self.mark.cause().filter(|cause| !cause.is_freedom() && *cause != Cause::Unknown)?;
        let what = match (self.arg, self.count) {
            (None, _) => "printed text".into(),
            (_, 1) => format!("component {} of `{name}`", self.first),
            (_, count) => format!("{} of `{name}`, from number {} on,", counted(count, "component"), self.first),
        };
        let message = format!(
            "an unspecified value reaches an output: {what} {} from {}",
            if self.arg.is_none() || self.count == 1 { "comes" } else { "come" },
            cause.describe()
        );
        Some(Finding::new(FindingKind::UnspecifiedOutput, message).at(self.mark.site()))
    }
}
