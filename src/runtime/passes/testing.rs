//! Traces in a short form, for tests.

use crate::runtime::edit::{TraceEdit, TracePatch};
use crate::trace::{Id, Maker, Trace, TraceCall, Value, data};

/// A context (2), a queue (4) and a buffer of 64 sevens (6), and then these calls, whose ids go on from 8. Each command
/// has an event, and waits for the events that follow its other numbers. `T1` before a call names its thread, and `C8`
/// its callback.
pub(crate) fn trace(calls: &str) -> Trace {
    let all = format!("Context(); Queue(0); Buffer(); {calls}");
    let calls = regex::regex!(r"(?:([TC])(\d+) )?(\w+)\(([^)]*)\)").captures_iter(&all).zip((2..).step_by(2)).map(
        |(found, id)| {
            let maker = match found.get(1).map(|letter| letter.as_str()) {
                Some("T") => Maker::Thread(found[2].parse().unwrap()),
                Some(_) => Maker::Callback(found[2].parse().unwrap()),
                None => Maker::Main,
            };
            TraceCall { maker, ..call(id, &found[3], &found[4].split(", ").flat_map(str::parse).collect::<Vec<i32>>()) }
        },
    );
    Trace { calls: calls.collect(), turns: 0 }
}

fn call(id: Id, name: &str, numbers: &[i32]) -> TraceCall {
    use Value::{Count, Device, NewEvent, Null, Number, Status};
    let object = |index: usize| Value::Object(numbers[index] as Id);
    let input = |bytes: &[u8]| Value::Input { bytes: data(bytes), skew: None };
    let events = |from: usize| {
        if numbers.len() > from { Value::Events(numbers[from..].iter().map(|&id| id as Id).collect()) } else { Null }
    };
    let pointer = |index: usize| Value::Pointer { base: numbers[index] as Id, offset: numbers[index + 1] as usize };
    let context = Value::Object(2);
    let (function, arguments) = match name {
        "Context" => ("clCreateContext", vec![Null, Count, Device, Null, Null, Status]),
        "Queue" => ("clCreateCommandQueue", vec![context, Device, Number(numbers[0] as u64), Status]),
        "Buffer" => (
            "clCreateBuffer",
            vec![context, Number(opencl_sys::CL_MEM_COPY_HOST_PTR), Number(64), input(&[7; 64]), Status],
        ),
        "View" => (
            "clCreateSubBuffer",
            vec![object(0), Number(0), Number(0x1220), Value::Numbers(vec![numbers[1] as u64, 32]), Status],
        ),
        "Fill" => (
            "clEnqueueFillBuffer",
            vec![object(0), object(1), input(&[1; 4]), Number(4), Number(0), Number(8), Count, events(2), NewEvent],
        ),
        "Read" => (
            "clEnqueueReadBuffer",
            vec![
                object(0),
                object(1),
                Number(1),
                Number(0),
                Number(64),
                Value::Output { size: 64, skew: None },
                Count,
                events(2),
                NewEvent,
            ],
        ),
        "Write" => (
            "clEnqueueWriteBuffer",
            vec![object(0), object(1), Number(1), Number(0), Number(8), input(&[2; 8]), Count, events(2), NewEvent],
        ),
        "Launch" => ("clEnqueueTask", vec![object(0), object(1), Count, events(2), NewEvent]),
        "Marker" => ("clEnqueueMarkerWithWaitList", vec![object(0), Count, events(1), NewEvent]),
        "Argument" => ("clSetKernelArg", vec![object(0), Number(0), Number(8), Value::HandleOf(numbers[1] as Id)]),
        "Shared" => ("clSVMAlloc", vec![context, Number(0), Number(64), Number(0)]),
        "SharedFill" => (
            "clEnqueueSVMMemFill",
            vec![object(0), pointer(1), input(&[1; 4]), Number(4), Number(8), Count, Null, NewEvent],
        ),
        "Free" => ("clSVMFree", vec![context, pointer(0)]),
        "Gate" => ("clCreateUserEvent", vec![context, Status]),
        "Set" => ("clSetUserEventStatus", vec![object(0), Number(numbers[1] as u64)]),
        "Callback" => ("clSetEventCallback", vec![object(0), Number(0), Value::Callback, Null]),
        "Wait" => ("clWaitForEvents", vec![Count, events(0)]),
        "Flush" => ("clFlush", vec![object(0)]),
        "Finish" => ("clFinish", vec![object(0)]),
        "Retain" => ("clRetainMemObject", vec![object(0)]),
        "Release" => ("clReleaseMemObject", vec![object(0)]),
        "Program" => ("clCreateProgramWithSource", vec![context, Count, Null, Null, Status]),
        "Build" => ("clBuildProgram", vec![Value::Object(8), Count, Null, Null, Null, Null]),
        "Kernel" => ("clCreateKernel", vec![Value::Object(8), Value::Text("k".into()), Status]),
        other => panic!("no short form {other}"),
    };
    TraceCall::new(id, function, arguments)
}

/// With a program (8) and its kernel `k` (12).
pub(crate) fn with_program(source: &str, options: &str) -> Trace {
    with_program_and(source, options, "")
}

pub(crate) fn with_program_and(source: &str, options: &str, calls: &str) -> Trace {
    let mut trace = trace(&format!("Program(); Build(); Kernel(); {calls}"));
    trace.calls[3].arguments[2] = Value::Text(source.into());
    trace.calls[4].arguments[3] = Value::Text(options.into());
    trace
}

pub(super) fn variants(propose: impl Fn(&Trace) -> Vec<TraceEdit>, trace: &Trace) -> Vec<Trace> {
    let applied = |edit: TraceEdit| {
        let mut patch = TracePatch::default();
        patch.add(&edit).then(|| patch.apply(trace))?
    };
    propose(trace).into_iter().filter_map(applied).collect()
}

/// `after` names objects by their ids in `before`.
pub(super) fn offers(propose: impl Fn(&Trace) -> Vec<TraceEdit>, before: &str, after: &str) {
    let bare = |trace: Trace| trace.calls.into_iter().map(|call| (call.function, call.arguments)).collect::<Vec<_>>();
    let offered: Vec<_> = variants(propose, &trace(before)).into_iter().map(bare).collect();
    assert!(offered.contains(&bare(trace(after))), "{offered:#?}");
}
