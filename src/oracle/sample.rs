//! Where to look in a launch of which the interpreter has run only some groups. Nothing here is evidence.

use super::Prediction;
use super::compare::{is_same, wrong_values};
use crate::case::Case;
use crate::interpreter::OutputMemory;
use crate::launch::{Arg, Bytes, Component};
use crate::worker::DriverOutputs;

/// An argument's index, and a component of it.
type Place = (usize, Component);

/// The first value that the sample does not allow. It knows only the components that its groups have changed, and
/// none in a buffer that the other groups' atomics may change too.
pub(crate) fn wrong_in_sample(case: &Case, outputs: &DriverOutputs, sample: &Prediction) -> Option<Place> {
    let model = sample.outputs()?;
    let known_part = |((arg, model), actual): ((&Arg, &Option<OutputMemory>), &Option<Bytes>)| {
        let input = arg.data()?;
        let model = model.as_ref().filter(|model| model.is_written() && !model.has_atomics)?;
        let mut bytes = model.bytes().to_vec();
        for range in input.components().map(Component::range) {
            if bytes[range.clone()] != input.bytes[range.clone()] {
                bytes[range.clone()].copy_from_slice(&actual.as_ref()?[range]);
            }
        }
        Some(bytes.into())
    };
    let memories = case.launch.args().iter().zip(&model.memories).zip(&outputs.memories).map(known_part).collect();
    let wrong = wrong_values(case, &DriverOutputs { memories, printed: model.text() }, sample);
    wrong.first().map(|difference| (difference.arg, difference.component))
}

/// For each buffer in which the sides differ, where they differ most. If rounding explains that, it very likely
/// explains the rest.
pub(crate) fn largest_differences(case: &Case, outputs: [&DriverOutputs; 2]) -> impl Iterator<Item = Place> {
    case.launch.memories().filter_map(move |(arg, memory)| {
        let [Some(Some(a)), Some(Some(b))] = outputs.map(|outputs| outputs.memories.get(arg)) else { return None };
        if a == b {
            return None;
        }
        let differs = |component: &Component| {
            let bits = [component.bits(a), component.bits(b)];
            bits[0] != bits[1] && !component.is_padding && !is_same(memory, component.scalar, bits)
        };
        // In this order a NaN is above every number.
        let distance = |component: &Component| (component.read(a).as_float() - component.read(b).as_float()).abs();
        let largest = memory.data.components().filter(differs).max_by(|x, y| distance(x).total_cmp(&distance(y)))?;
        Some((arg, largest))
    })
}

/// For each buffer that a side has changed, a few of those places that lie far apart.
pub(crate) fn some_changes<'a>(case: &'a Case, outputs: &'a DriverOutputs) -> impl Iterator<Item = Place> {
    case.launch.memories().flat_map(move |(arg, memory)| {
        let before = &memory.data.bytes;
        let after = outputs.memories.get(arg).and_then(Option::as_ref).unwrap_or(before);
        let changes = || memory.data.components().filter(|own| !own.is_padding && own.bits(before) != own.bits(after));
        let count = if after == before { 0 } else { changes().count() };
        let quarters = [2, 1, 3].into_iter().take(count);
        quarters.filter_map(move |quarter| Some((arg, changes().nth(count * quarter / 4)?)))
    })
}
