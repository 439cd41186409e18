//! Two sides' outputs against what the kernel may compute, component by component.

mod differences;
mod printed;
mod spread;

use std::collections::{HashMap, HashSet};

pub(crate) use differences::{Blame, Difference, Differences};
use differences::{Sorted, is_within, ulps_apart};
pub(crate) use spread::{Distance, distance_from_rounding};

use super::{Prediction, Status, Which};
use crate::case::Case;
use crate::interpreter::{Cause, Certainty, Mark, OutputMemory};
use crate::launch::{Component, Expected, Launch, MemoryObject, Value};
use crate::syntax::Scalar;
use crate::worker::DriverOutputs;

/// All that sets two runs apart from each other, or from the interpreter's.
pub(super) struct Comparison {
    /// By blame, the best evidence first. None is empty.
    pub wrong: Vec<Differences>,
    /// Where the sides differ, and both may be right. The mark is that of the first.
    pub allowed: Differences,
    pub freedom: Mark,
    /// Whether any of those has no bound because of floats.
    pub is_unbounded: bool,
}

const BLAMES: [Blame; 5] =
    [Blame::One(Which::Tested), Blame::One(Which::Reference), Blame::Both, Blame::BothAlike, Blame::Unknown];
/// With no prediction, floats this close may differ by rounding. It is the most that a stated bound allows.
const UNCHECKED_ULPS: u128 = 8192;

impl Comparison {
    /// `outputs` are the tested side's, then the reference's.
    pub fn of(case: &Case, outputs: [&DriverOutputs; 2], prediction: &Prediction) -> Comparison {
        let wrong = BLAMES.map(|blame| Differences { blame, ..Differences::default() }).into();
        let mut found =
            Comparison { wrong, allowed: Differences::default(), freedom: Mark::EXACT, is_unbounded: false };
        for (arg, memory) in case.launch.memories() {
            if let [Some(Some(a)), Some(Some(b))] = outputs.map(|outputs| outputs.memories.get(arg)) {
                let model = prediction.outputs().and_then(|model| model.memories.get(arg)?.as_ref());
                found.add_buffer(arg, memory, [a, b], model, prediction.status() != Status::Off);
            }
        }
        // A driver may print things of its own.
        if case.source().contains("printf") {
            let (sorted, lines) = printed::compare(outputs.map(|outputs| outputs.printed.as_str()), prediction);
            if let Some(differences) = found.list_for(sorted) {
                let [tested, reference, expected] = lines;
                differences.printed = Some([tested, reference]);
                differences.expected_line = prediction.outputs().map(|_| expected);
            }
        }
        found.wrong.retain(|differences| !differences.is_empty());
        found
    }

    fn list_for(&mut self, sorted: Sorted) -> Option<&mut Differences> {
        match sorted {
            Sorted::Same => None,
            Sorted::Wrong(blame) => self.wrong.iter_mut().find(|differences| differences.blame == blame),
            Sorted::Allowed { mark, is_unbounded } => {
                self.freedom = if self.allowed.is_empty() { mark } else { self.freedom };
                self.is_unbounded |= is_unbounded && mark.cause() <= Some(Cause::FastMath);
                Some(&mut self.allowed)
            }
        }
    }

    fn add_buffer(
        &mut self,
        arg: usize,
        memory: &MemoryObject,
        sides: [&[u8]; 2],
        model: Option<&OutputMemory>,
        is_guarded: bool,
    ) {
        if sides[0] == sides[1] && model.is_none_or(|model| model.bytes() == sides[0]) {
            return;
        }
        let surplus = sides.map(|bytes| model.map(|model| surplus(model, bytes)).unwrap_or_default());
        for component in memory.data.components().filter(|component| !component.is_padding) {
            let bits = sides.map(|bytes| component.bits(bytes));
            if bits[0] == bits[1] && model.is_none_or(|model| component.bits(model.bytes()) == bits[0]) {
                continue;
            }
            let values = sides.map(|bytes| component.read(bytes));
            let are_same = is_same(memory, component.scalar, bits);
            let mut expected = None;
            let sorted = match model.map(|model| (model, model.certainty(component))) {
                Some((_, Certainty::Padding)) => Sorted::Same,
                Some((_, Certainty::Unspecified(mark))) if mark.cause() != Some(Cause::Unknown) => {
                    Sorted::by_fit([true; 2], are_same, Sorted::Allowed { mark, is_unbounded: false })
                }
                Some((_, Certainty::Unordered(mark))) => {
                    let is_surplus = |side: usize| surplus[side].contains(&component.offset);
                    let fits = [0, 1].map(|side| surplus[side].is_empty() || !(is_surplus(0) || is_surplus(1)));
                    Sorted::by_fit(fits, are_same, Sorted::Allowed { mark, is_unbounded: false })
                }
                Some((model, certainty @ (Certainty::Exact | Certainty::Within(..)))) => {
                    let error = if let Certainty::Within(error, _) = certainty { error } else { 0.0 };
                    let own = component.bits(model.bytes());
                    expected = Some((component.read(model.bytes()), error));
                    let fits = [0, 1].map(|side| {
                        is_within(values[side], component.read(model.bytes()), error)
                            || is_same(memory, component.scalar, [bits[side], own])
                    });
                    // A tolerance in the launch file is the user's own rule for how far the sides may differ.
                    let otherwise = match memory.ulps.is_some() && component.scalar.is_float() {
                        true => Sorted::Wrong(Blame::Unknown),
                        false => Sorted::Allowed { mark: certainty.mark(), is_unbounded: error.is_infinite() },
                    };
                    Sorted::by_fit(fits, are_same, otherwise)
                }
                _ if are_same => Sorted::Same,
                _ if is_guarded
                    && memory.ulps.is_none()
                    && component.scalar.is_float()
                    && ulps_apart(component.scalar, bits) <= UNCHECKED_ULPS =>
                {
                    Sorted::Allowed { mark: Mark::EXACT, is_unbounded: false }
                }
                _ => Sorted::Wrong(Blame::Unknown),
            };
            if let Some(differences) = self.list_for(sorted) {
                differences.add(Difference { arg, component, values, expected });
            }
        }
    }
}

/// Among the components that atomics only placed: the offsets of values that the interpreter does not have as often.
fn surplus(model: &OutputMemory, bytes: &[u8]) -> HashSet<usize> {
    let places: Vec<Component> =
        model.uncertain().filter(|found| matches!(found.2, Certainty::Unordered(_))).map(|found| found.1).collect();
    let mut left: HashMap<u64, usize> = HashMap::new();
    places.iter().for_each(|component| *left.entry(component.bits(model.bytes())).or_default() += 1);
    let mut takes = |component: &Component| {
        left.get_mut(&component.bits(bytes)).and_then(|count| count.checked_sub(1).map(|rest| *count = rest)).is_some()
    };
    places.into_iter().filter(|component| !takes(component)).map(|component| component.offset).collect()
}

/// A NaN's bits, the sign of a zero, a denormal and the last step of a normalised channel never make a failure.
pub(super) fn is_same(memory: &MemoryObject, scalar: Scalar, bits: [u64; 2]) -> bool {
    let min_normal = match scalar {
        Scalar::Half => half::f16::MIN_POSITIVE.into(),
        Scalar::Float => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    match bits.map(|bits| Value::from_bits(scalar, bits)) {
        [Value::Float(x), Value::Float(y)] if x.is_nan() || y.is_nan() => x.is_nan() && y.is_nan(),
        [Value::Float(x), Value::Float(y)] => match memory.ulps {
            Some(ulps) => ulps_apart(scalar, bits) <= ulps.into(),
            None => x == y || x.abs().max(y.abs()) < min_normal,
        },
        [Value::Integer(x), Value::Integer(y)] if memory.image.as_ref().is_some_and(|image| image.is_normalised()) => {
            x.abs_diff(y) <= 1
        }
        _ => bits[0] == bits[1],
    }
}

/// Whether one run's outputs are among those that the kernel may compute.
pub(crate) fn fits_prediction(case: &Case, outputs: &DriverOutputs, prediction: &Prediction) -> bool {
    Comparison::of(case, [outputs; 2], prediction).wrong.is_empty()
}

/// The first of those that are not.
pub(crate) fn wrong_values(case: &Case, outputs: &DriverOutputs, prediction: &Prediction) -> Vec<Difference> {
    Comparison::of(case, [outputs; 2], prediction)
        .wrong
        .into_iter()
        .flat_map(|differences| differences.sample)
        .collect()
}

/// Where a run differs from the output that its launch file expects. The run's values come first.
pub(crate) fn unexpected(launch: &Launch, outputs: &DriverOutputs) -> Differences {
    let mut found = Differences::default();
    for (arg, memory) in launch.memories() {
        let Some((Expected { data, any }, Some(actual))) = memory.expected.as_ref().zip(outputs.memories.get(arg))
        else {
            continue;
        };
        for (_, component) in
            data.components().enumerate().filter(|(index, component)| !any.contains(index) && !component.is_padding)
        {
            if !is_same(memory, component.scalar, [component.bits(actual), component.bits(&data.bytes)]) {
                found.add(Difference {
                    arg,
                    component,
                    values: [component.read(actual), component.read(&data.bytes)],
                    expected: None,
                });
            }
        }
    }
    found
}
