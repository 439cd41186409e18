//! Clears a flag, makes a call block, or gives it the plainest form of an argument.

use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR, CL_QUEUE_PROPERTIES};

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Parameter, Trace, TraceCall, Value};

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    trace
        .calls
        .iter()
        .filter(|call| call.refused.is_none() || call.name() == "clBuildProgram")
        .flat_map(edits_of)
        .collect()
}

fn edits_of(call: &TraceCall) -> Vec<TraceEdit> {
    let mut edits = Vec::new();
    for (index, parameter, value) in call.described() {
        let set = |value| vec![TraceChange::Set(call.id, index, value)];
        match (parameter, value) {
            (Parameter::Flags(_), &Value::Number(flags)) if !call.is_command() => {
                let bits = (0..u64::BITS).map(|bit| 1 << bit).filter(|bit| flags & bit != 0);
                for bit in bits {
                    let data = call.described().find(|(.., value)| matches!(value, Value::Input { .. }));
                    let data = data.filter(|_| bit & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0);
                    let without = data.map(|(index, ..)| TraceChange::Set(call.id, index, Value::Null));
                    edits.push(set(Value::Number(flags ^ bit)).into_iter().chain(without).collect());
                    if let Some((at, _, Value::Input { bytes, .. })) = data.filter(|_| bit == CL_MEM_USE_HOST_PTR) {
                        let copied = TraceChange::Set(call.id, at, Value::Input { bytes: bytes.clone(), skew: None });
                        edits.push([set(Value::Number(flags ^ bit | CL_MEM_COPY_HOST_PTR)), vec![copied]].concat());
                    }
                }
            }
            (Parameter::Properties(..), _) => edits.extend(older_queue(call)),
            (Parameter::Blocking, Value::Number(0)) => edits.push(set(Value::Number(1))),
            (Parameter::Devices, Value::Device) if call.name() == "clBuildProgram" => edits.push(set(Value::Null)),
            (_, Value::Input { bytes, skew: Some(_) }) => {
                edits.push(set(Value::Input { bytes: bytes.clone(), skew: None }))
            }
            (_, &Value::Output { size, skew: Some(_) }) => edits.push(set(Value::Output { size, skew: None })),
            _ => {}
        }
    }
    edits
}

/// Every version of OpenCL has this form.
fn older_queue(call: &TraceCall) -> Option<TraceEdit> {
    let flags = match *call.numbers(2) {
        [] | [0] => 0,
        [key, flags, 0] if key == u64::from(CL_QUEUE_PROPERTIES) => flags,
        _ => return None,
    };
    let mut arguments = call.arguments.clone();
    arguments[2] = Value::Number(flags);
    Some(vec![TraceChange::Replace(TraceCall::new(call.id, "clCreateCommandQueue", arguments))])
}

#[test]
fn the_data_goes_with_its_flag() {
    use super::testing::*;
    let is_bare = |variant: &Trace| variant.calls[2].number(1) == 0 && variant.calls[2].arguments[3] == Value::Null;
    assert!(variants(propose, &trace("")).iter().any(is_bare));
}
