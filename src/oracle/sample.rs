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

/// For each buffer in which the sides differ, where they differ most for the size of the values. If rounding explains
/// that, it very likely explains the rest.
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
        let differing = || memory.data.components().filter(differs);
        let values = |component: Component| [a, b].map(|bytes| component.read(bytes).as_float());
        // A large value has large errors, and one near 0 has errors as large as itself. Neither is a sign.
        let usual = median(differing().map(|component| values(component)[1].abs()));
        let distance = |component: Component| {
            let [x, y] = values(component);
            ((x - y) / (x.abs().min(y.abs()) + usual + f64::MIN_POSITIVE)).abs()
        };
        let measured = differing().map(|component| (component, distance(component)));
        // In this order a NaN is above every number.
        let (largest, _) = measured.max_by(|(_, x), (_, y)| x.total_cmp(y))?;
        Some((arg, largest))
    })
}

/// Of the first finite values, or 0 if there are none.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    const ENOUGH: usize = 1 << 16;
    let mut values = Vec::from_iter(values.filter(|value| value.is_finite()).take(ENOUGH));
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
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

#[test]
fn the_largest_difference_is_not_the_rounding_of_a_large_or_a_small_value() {
    let launch = crate::launch::tests::launch("kernel = 'k'\nglobal = [1]\n[[arg]]\nbuffer = 'float'\ncount = 5");
    let case = Case::new(String::new(), crate::syntax::Language::OpenCl, launch);
    let outputs = |values: [f32; 5]| DriverOutputs {
        memories: vec![Some(values.map(f32::to_le_bytes).concat().into())],
        printed: String::new(),
    };
    let reference = outputs([9000.0, 1e-7, 0.12, 1.0, 2.0]);
    let suspect = |tested| largest_differences(&case, [&outputs(tested), &reference]).next().unwrap().1.offset / 4;
    assert_eq!(suspect([9001.0, -3e-7, 0.01, 1.0001, 2.0001]), 2);
    assert_eq!(suspect([9001.0, -3e-7, 0.01, f32::INFINITY, 2.0001]), 3);
    assert_eq!(suspect([9001.0, -3e-7, 0.01, 1.0001, f32::NAN]), 4);
}
