//! Makes a size, an offset or a range smaller.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Parameter, Span, Trace, TraceCall, Value, data};

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    // An object can shrink only once the commands that use it have.
    let calls = trace.calls.iter().rev().filter(|call| call.refused.is_none());
    calls.flat_map(edits_of).collect()
}

/// A word, the largest pixel, and half.
fn smaller(size: u64, least: u64) -> impl Iterator<Item = u64> {
    let half = size / 8 * 4;
    [least, 16].into_iter().filter(move |&fixed| fixed < size).chain((half > 16).then_some(half))
}

fn edits_of(call: &TraceCall) -> Vec<TraceEdit> {
    let mut edits = Vec::new();
    for (index, parameter, value) in call.described() {
        let set = |value| vec![TraceChange::Set(call.id, index, value)];
        match (parameter, value) {
            (Parameter::Offset, Value::Number(1..)) => edits.push(set(Value::Number(0))),
            (Parameter::Size, &Value::Number(size)) => {
                edits.extend(smaller(size, 4).map(|size| resized(call, index, size as usize)))
            }
            (Parameter::Tuple(2), Value::Numbers(view)) => {
                edits.extend(smaller(view[1], 4).map(|size| set(Value::Numbers(vec![view[0], size]))));
                // No device asks a view for more alignment than this.
                edits.extend(
                    [0, 128, 512]
                        .into_iter()
                        .filter(|&origin| origin < view[0])
                        .map(|origin| set(Value::Numbers(vec![origin, view[1]]))),
                );
            }
            (Parameter::Tuple(_), Value::Numbers(numbers)) => {
                // The last triple is the extent, and those before it are origins.
                let is_extent = !matches!(call.function.parameters()[index + 1], Parameter::Tuple(_));
                let least = vec![u64::from(is_extent); numbers.len()];
                edits.extend((*numbers != least).then(|| set(Value::Numbers(least))));
            }
            (Parameter::Description, Value::Image(shape, buffer)) if shape[5..] == [0, 0] => {
                let mut least = *shape;
                least[1..5].iter_mut().for_each(|size| *size = 1.min(*size));
                edits.extend((least != *shape).then(|| set(Value::Image(least, *buffer))));
            }
            _ => {}
        }
    }
    if call.name() == "clEnqueueNDRangeKernel" {
        edits.extend(smaller_ranges(call));
    }
    edits
}

/// With the host's memory that has this size.
fn resized(call: &TraceCall, index: usize, size: usize) -> TraceEdit {
    let memories = call.described().filter_map(|(at, parameter, value)| {
        let (Parameter::Input(Span::Size(own)) | Parameter::Output(Span::Size(own))) = parameter else { return None };
        match value {
            Value::Input { bytes, skew } if own == index => {
                Some((at, Value::Input { bytes: data(&bytes[..size]), skew: *skew }))
            }
            Value::Output { skew, .. } if own == index => Some((at, Value::Output { size, skew: *skew })),
            _ => None,
        }
    });
    [(index, Value::Number(size as u64))]
        .into_iter()
        .chain(memories)
        .map(|(at, value)| TraceChange::Set(call.id, at, value))
        .collect()
}

fn smaller_ranges(launch: &TraceCall) -> Vec<TraceEdit> {
    let [offset, global, local] = [3, 4, 5];
    let set = |index, value| TraceChange::Set(launch.id, index, value);
    let one = Value::Numbers(vec![1; launch.number(2)]);
    let has_local = launch.arguments[local] != Value::Null;
    let mut edits = Vec::new();
    if launch.arguments[global] != one {
        edits.push(
            [global].into_iter().chain(has_local.then_some(local)).map(|index| set(index, one.clone())).collect(),
        );
    }
    if has_local && launch.arguments[global] != launch.arguments[local] {
        edits.push(vec![set(global, launch.arguments[local].clone())]);
    }
    edits.extend(
        [offset, local]
            .into_iter()
            .filter(|&index| launch.arguments[index] != Value::Null)
            .map(|index| vec![set(index, Value::Null)]),
    );
    edits
}

#[test]
fn the_data_shrinks_with_its_buffer() {
    use super::testing::*;
    let sizes = |variant: &Trace| (variant.calls[2].number(2), variant.calls[2].input(3).len());
    assert_eq!(variants(propose, &trace("")).iter().map(sizes).collect::<Vec<_>>(), [(4, 4), (16, 16), (32, 32)]);
}
