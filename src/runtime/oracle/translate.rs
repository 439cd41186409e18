//! A trace's call, as the model of the API is told of it. An object's handle is its id.

use opencl_sys::*;

use crate::api::{
    Action, Argument, Geometry, Handle, MemoryTraits, Object, ObjectKind, Operation, Region, Request, Traits,
};
use crate::trace::{Gives, Id, Parameter, TraceCall, Value, pixel_size};

/// In the place of a parameter's index: the memory that the call itself gives.
pub(super) const RESULT: usize = 15;
/// An address is its store's id above these bits, and an offset in them.
pub(super) const OFFSET_BITS: u32 = 40;

pub(super) fn store_of(call: Id, parameter: usize) -> usize {
    (call as usize) << 4 | parameter
}

pub(super) fn address_of(base: Id, offset: usize) -> Handle {
    (store_of(base, RESULT) << OFFSET_BITS) + offset
}

/// The first is the one that it acts on. Null is 0.
pub(super) fn objects(call: &TraceCall) -> Vec<Object> {
    let named = call.described().flat_map(|(_, parameter, value)| {
        let ids = value.ids().iter().map(|&id| id as Handle);
        match parameter {
            Parameter::Object(kind) => vec![(kind, value.ids().first().map_or(0, |&id| id as Handle))],
            Parameter::Events => ids.map(|id| (ObjectKind::Event, id)).collect(),
            Parameter::Objects(kind) => ids.map(|id| (kind, id)).collect(),
            Parameter::Description => ids.map(|id| (ObjectKind::Memory, id)).collect(),
            _ => Vec::new(),
        }
    });
    named.collect()
}

/// `argument` is what it sets a kernel's argument to, if it does.
pub(super) fn action(call: &TraceCall, argument: Argument) -> Action {
    match (call.name(), call.function.gives()) {
        _ if call.is_command() => Action::Enqueue(Request { operation: operation(call), blocks: call.blocks() }),
        (_, Gives::New(kind)) => Action::create(kind),
        _ if call.retains() => Action::Retain,
        _ if call.releases() => Action::Release,
        ("clSetKernelArg" | "clSetKernelArgSVMPointer", _) => {
            Action::SetArgument { index: call.number(1) as u32, value: argument }
        }
        ("clBuildProgram" | "clCompileProgram", _) => Action::Build { blocks: true },
        ("clWaitForEvents", _) => Action::WaitForEvents,
        ("clFinish", _) => Action::Finish,
        // A replay polls once, and so learns nothing by it.
        _ => Action::Ask,
    }
}

/// The host's memory at a parameter.
pub(super) fn host(call: &TraceCall, index: usize, size: usize) -> Region {
    let address = match call.arguments[index] {
        Value::Pointer { base, offset } => address_of(base, offset),
        _ => store_of(call.id, index) << OFFSET_BITS,
    };
    Region::linear(None, address, size)
}

fn operation(call: &TraceCall) -> Operation {
    let number = |index| call.number(index);
    let handle = |index| call.id_at(index).unwrap_or(0) as Handle;
    let triple = |index| std::array::from_fn(|axis| call.numbers(index).get(axis).map_or(0, |&size| size as usize));
    let on_host = |index, size| host(call, index, size);
    let bytes = |buffer, offset, size| Region::linear(Some(handle(buffer)), offset, size);
    let rectangle = |start, origin, extent, row| Region {
        origin: triple(origin),
        extent: triple(extent),
        pitches: [number(row), number(row + 1)],
        ..start
    };
    let laid_out = |start, image, extent, pitches| Region {
        extent: triple(extent),
        pitches,
        pixels_of: Some(handle(image)),
        ..start
    };
    let pixels = |image, origin, extent| Region {
        origin: triple(origin),
        ..laid_out(bytes(image, 0, 0), image, extent, [0, 0])
    };
    let copy = |from, to| Operation::Transfer { from: Some(from), to };
    let fill = |to| Operation::Transfer { from: None, to };
    let map = |region| Operation::Map {
        region,
        reads: number(3) as u64 & CL_MAP_READ != 0,
        writes: number(3) as u64 != CL_MAP_READ,
    };
    match &call.name()["clEnqueue".len()..] {
        "ReadBuffer" => copy(bytes(1, number(3), number(4)), on_host(5, number(4))),
        "WriteBuffer" => copy(on_host(5, number(4)), bytes(1, number(3), number(4))),
        "CopyBuffer" => copy(bytes(1, number(3), number(5)), bytes(2, number(4), number(5))),
        "FillBuffer" => fill(bytes(1, number(4), number(5))),
        "ReadBufferRect" => copy(rectangle(bytes(1, 0, 0), 3, 5, 6), rectangle(on_host(10, 0), 4, 5, 8)),
        "WriteBufferRect" => copy(rectangle(on_host(10, 0), 4, 5, 8), rectangle(bytes(1, 0, 0), 3, 5, 6)),
        "CopyBufferRect" => copy(rectangle(bytes(1, 0, 0), 3, 5, 6), rectangle(bytes(2, 0, 0), 4, 5, 8)),
        "ReadImage" => copy(pixels(1, 3, 4), laid_out(on_host(7, 0), 1, 4, [number(5), number(6)])),
        "WriteImage" => copy(laid_out(on_host(7, 0), 1, 4, [number(5), number(6)]), pixels(1, 3, 4)),
        "CopyImage" => copy(pixels(1, 3, 5), pixels(2, 4, 5)),
        "CopyImageToBuffer" => copy(pixels(1, 3, 4), laid_out(bytes(2, number(5), 0), 1, 4, [0, 0])),
        "CopyBufferToImage" => copy(laid_out(bytes(1, number(3), 0), 2, 5, [0, 0]), pixels(2, 4, 5)),
        "FillImage" => fill(pixels(1, 3, 4)),
        "MapBuffer" => map(bytes(1, number(4), number(5))),
        "MapImage" => map(pixels(1, 4, 5)),
        "UnmapMemObject" => Operation::Unmap { memory: Some(handle(1)), pointer: on_host(2, 0).offset },
        "SVMMemcpy" => copy(on_host(3, number(4)), on_host(2, number(4))),
        "SVMMemFill" => fill(on_host(1, number(4))),
        // These two must be ordered with the commands that use the memory, as a write must.
        "SVMMap" => fill(on_host(3, number(4))),
        "SVMUnmap" => fill(on_host(1, 1)),
        "NDRangeKernel" | "Task" => Operation::Launch { kernel: handle(1) },
        "MigrateMemObjects" => Operation::Other,
        "Marker" | "MarkerWithWaitList" => Operation::Marker,
        "Barrier" | "BarrierWithWaitList" | "WaitForEvents" => Operation::Barrier,
        other => unreachable!("the table has no clEnqueue{other}"),
    }
}

/// `None` for a buffer, and for a format that is not known.
pub(super) fn geometry(creation: &TraceCall) -> Option<Geometry> {
    let [_, _, Value::Numbers(format), Value::Image(shape, _), ..] = &creation.arguments[..] else { return None };
    let [kind, width, height, depth, length, ..] = shape.map(|number| number as usize);
    let is_array_of_rows = kind == CL_MEM_OBJECT_IMAGE1D_ARRAY as usize;
    let extent = if is_array_of_rows { [width, length, 1] } else { [width, height.max(1), depth.max(length).max(1)] };
    Some(Geometry { pixel_size: pixel_size(format[0], format[1])?, extent, is_array_of_rows })
}

pub(super) fn memory_traits(creation: &TraceCall) -> MemoryTraits {
    let image = geometry(creation);
    let (size, parent) = match (creation.name(), creation.numbers(3)) {
        ("clCreateSubBuffer", &[origin, size]) => {
            (size as usize, creation.id_at(0).map(|parent| (parent as Handle, origin as usize)))
        }
        ("clCreateImage", _) => {
            let size = image.map_or(0, |image| image.extent.into_iter().fold(image.pixel_size, usize::saturating_mul));
            (size, creation.id_at(3).map(|parent| (parent as Handle, 0)))
        }
        _ => (creation.number(2), None),
    };
    let host_pointer = store_of(creation.id, creation.arguments.len() - 2) << OFFSET_BITS;
    MemoryTraits { flags: creation.number(1) as u64, size, parent, host_pointer, image, is_foreign: false }
}

/// Of the object that it makes.
pub(super) fn traits(call: &TraceCall) -> Option<Traits> {
    let Gives::New(kind) = call.function.gives() else { return None };
    Some(match kind {
        ObjectKind::Queue => Traits::Queue { is_in_order: !call.makes_unordered_queue() },
        ObjectKind::Memory => Traits::Memory(memory_traits(call)),
        _ => Traits::None,
    })
}

/// The bytes that a fill repeats. `None` for a colour that the driver may round.
pub(super) fn pattern(fill: &TraceCall, target: &TraceCall) -> Option<Vec<u8>> {
    if fill.name() != "clEnqueueFillImage" {
        return Some(fill.input(2).into());
    }
    let &[order, kind] = target.numbers(2) else { return None };
    let channels = [CL_R, CL_RG, 0, CL_RGBA].iter().position(|&own| u64::from(own) == order)? + 1;
    let colour = fill.input(2).chunks_exact(4).take(channels);
    match kind as u32 {
        CL_SIGNED_INT32 | CL_UNSIGNED_INT32 => Some(colour.flatten().copied().collect()),
        CL_UNSIGNED_INT8 => colour.map(|channel| (channel[1..] == [0; 3]).then_some(channel[0])).collect(),
        _ => None,
    }
}
