//! The loader layer that `watch` and `capture` put into an application. `build.rs` compiles it on its own, so it
//! uses nothing but the standard library.
//!
//! This file has the calls that it takes part in. Every function that takes a handle or a pointer gets the
//! application's own, valid as OpenCL requires of it: that is the one condition of all that is `unsafe` here.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]

mod counted;
mod driver;
mod extensions;
mod kernels;
mod launches;
mod link;
mod memories;
mod objects;
mod programs;
mod queues;
mod socket;
mod system;
mod tables;
#[cfg(not(test))]
#[path = "../wire.rs"]
mod wire;
mod writes;

use std::ffi::{c_char, c_void};

#[cfg(test)]
use super::wire;
use driver::{Word, c_text, call_at, list, next};
use launches::Pending;
use objects::{Setting, known};
use tables::{NEXT, entry};

/// Defines the layer's entries, each by its place in the dispatch table. `call` passes the call on.
macro_rules! hooks {
    ($($slot:literal $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty = |$call:pat_param| $body:expr;)*) => {
        $(unsafe extern "system" fn $name($($parameter: $ty),*) -> $result {
            let $call = || next!($slot, $($parameter => $ty),*; $result);
            $body
        })*

        fn install(table: &mut [Word]) {
            $(if let Some(entry) = table.get_mut($slot).filter(|entry| **entry != 0) {
                *entry = $name as *const () as Word;
            })*
        }
    };
}

hooks! {
    4 clCreateContext(a: Word, b: u32, c: Word, d: Word, e: Word, f: Word) -> Word = |call| system::with_other_loader(call());
    5 clCreateContextFromType(a: Word, b: u64, c: Word, d: Word, e: Word) -> Word = |call| system::with_other_loader(call());
    107 clGetExtensionFunctionAddressForPlatform(a: Word, name: *const c_char) -> Word = |call| extensions::wrap(name, call());
    65 find_extension(name: *const c_char) -> Word = |call| extensions::wrap(name, call());

    9 clCreateCommandQueue(context: Word, b: Word, c: u64, d: Word) -> Word = |call| queues::add(call(), context);
    123 clCreateCommandQueueWithProperties(context: Word, b: Word, c: Word, d: Word) -> Word = |call| queues::add(call(), context);
    10 clRetainCommandQueue(queue: Word) -> i32 = |call| { queues::queues().retain(queue); call() };
    11 clReleaseCommandQueue(queue: Word) -> i32 = |call| { writes::before_release(queue); queues::queues().release(queue); call() };

    14 clCreateBuffer(a: Word, b: u64, c: Word, d: Word, e: Word) -> Word = |call| objects::add_memory(call());
    15 clCreateImage2D(a: Word, b: u64, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word) -> Word = |call| objects::add_memory(call());
    16 clCreateImage3D(a: Word, b: u64, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word) -> Word = |call| objects::add_memory(call());
    82 clCreateSubBuffer(a: Word, b: u64, c: u32, d: Word, e: Word) -> Word = |call| objects::add_memory(call());
    96 clCreateImage(a: Word, b: u64, c: Word, d: Word, e: Word, f: Word) -> Word = |call| objects::add_memory(call());
    146 clCreateBufferWithProperties(a: Word, b: Word, c: u64, d: Word, e: Word, f: Word) -> Word = |call| objects::add_memory(call());
    147 clCreateImageWithProperties(a: Word, b: Word, c: u64, d: Word, e: Word, f: Word, g: Word) -> Word = |call| objects::add_memory(call());
    22 clCreateSampler(a: Word, b: u32, c: u32, d: u32, e: Word) -> Word = |call| objects::add_sampler(call());
    133 clCreateSamplerWithProperties(a: Word, b: Word, c: Word) -> Word = |call| objects::add_sampler(call());
    24 clReleaseSampler(sampler: Word) -> i32 = |call| { objects::release_sampler(sampler); call() };
    126 clSVMAlloc(a: Word, flags: u64, size: usize, d: u32) -> Word = |call| objects::add_allocation(call(), size, flags);
    127 clSVMFree(a: Word, start: Word) -> () = |call| { objects::free_allocation(start); call() };

    49 clEnqueueWriteBuffer(queue: Word, to: Word, c: u32, d: Word, e: Word, f: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_object(queue, to, call);
    87 clEnqueueWriteBufferRect(queue: Word, to: Word, c: u32, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word, k: Word, l: u32, m: Word, n: Word) -> i32 = |call| writes::to_object(queue, to, call);
    52 clEnqueueWriteImage(queue: Word, to: Word, c: u32, d: Word, e: Word, f: Word, g: Word, h: Word, i: u32, j: Word, k: Word) -> i32 = |call| writes::to_object(queue, to, call);
    102 clEnqueueFillBuffer(queue: Word, to: Word, c: Word, d: Word, e: Word, f: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_object(queue, to, call);
    103 clEnqueueFillImage(queue: Word, to: Word, c: Word, d: Word, e: Word, f: u32, g: Word, h: Word) -> i32 = |call| writes::to_object(queue, to, call);
    50 clEnqueueCopyBuffer(queue: Word, b: Word, to: Word, d: Word, e: Word, f: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_object(queue, to, call);
    88 clEnqueueCopyBufferRect(queue: Word, b: Word, to: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word, k: u32, l: Word, m: Word) -> i32 = |call| writes::to_object(queue, to, call);
    53 clEnqueueCopyImage(queue: Word, b: Word, to: Word, d: Word, e: Word, f: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_object(queue, to, call);
    54 clEnqueueCopyImageToBuffer(queue: Word, b: Word, to: Word, d: Word, e: Word, f: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_object(queue, to, call);
    55 clEnqueueCopyBufferToImage(queue: Word, b: Word, to: Word, d: Word, e: Word, f: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_object(queue, to, call);
    58 clEnqueueUnmapMemObject(queue: Word, to: Word, c: Word, d: u32, e: Word, f: Word) -> i32 = |call| writes::to_object(queue, to, call);
    48 clEnqueueReadBuffer(queue: Word, b: Word, c: u32, d: Word, e: Word, to: Word, g: u32, h: Word, i: Word) -> i32 = |call| writes::to_pointer(queue, to, call);
    86 clEnqueueReadBufferRect(queue: Word, b: Word, c: u32, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word, to: Word, l: u32, m: Word, n: Word) -> i32 = |call| writes::to_pointer(queue, to, call);
    51 clEnqueueReadImage(queue: Word, b: Word, c: u32, d: Word, e: Word, f: Word, g: Word, to: Word, i: u32, j: Word, k: Word) -> i32 = |call| writes::to_pointer(queue, to, call);
    129 clEnqueueSVMMemcpy(queue: Word, b: u32, to: Word, d: Word, e: Word, f: u32, g: Word, h: Word) -> i32 = |call| writes::to_pointer(queue, to, call);
    130 clEnqueueSVMMemFill(queue: Word, to: Word, c: Word, d: Word, e: Word, f: u32, g: Word, h: Word) -> i32 = |call| writes::to_pointer(queue, to, call);
    132 clEnqueueSVMUnmap(queue: Word, to: Word, c: u32, d: Word, e: Word) -> i32 = |call| writes::to_pointer(queue, to, call);
    61 clEnqueueNativeKernel(queue: Word, b: Word, c: Word, d: Word, e: u32, f: Word, g: Word, h: u32, i: Word, j: Word) -> i32 = |call| writes::to_roots(queue, &[writes::ANY_ROOT], call);

    84 clCreateUserEvent(a: Word, b: Word) -> Word = |call| objects::add_user_event(call());
    85 clSetUserEventStatus(event: Word, b: i32) -> i32 = |call| { known().unset_user_events.remove(&event); call() };
    44 clReleaseEvent(event: Word) -> i32 = |call| { objects::release_event(event); call() };
    81 clSetEventCallback(event: Word, kind: i32, callback: Option<launches::Callback>, data: Word) -> i32 =
        |call| callback.map_or_else(call, |callback| launches::set_callback(event, kind, callback, data));

    26 clCreateProgramWithSource(a: Word, count: u32, strings: *const *const c_char, lengths: *const usize, e: Word) -> Word =
        |call| programs::add_source(call(), list(strings, count), list(lengths, count));
    27 clCreateProgramWithBinary(a: Word, count: u32, devices: *const Word, lengths: *const usize, binaries: *const *const u8, f: Word, g: Word) -> Word =
        |call| programs::add_binary(call(), list(devices, count), list(binaries, count), list(lengths, count));
    138 clCreateProgramWithIL(a: Word, b: Word, c: Word, d: Word) -> Word = |call| programs::add_sourceless(call(), programs::SPIR_V);
    97 clCreateProgramWithBuiltInKernels(a: Word, b: u32, c: Word, d: Word, e: Word) -> Word = |call| programs::add_sourceless(call(), programs::BUILT_IN);
    28 clRetainProgram(program: Word) -> i32 = |call| { known().programs.retain(program); call() };
    29 clReleaseProgram(program: Word) -> i32 = |call| { known().programs.release(program); call() };
    32 clGetProgramInfo(program: Word, name: u32, size: usize, value: Word, e: Word) -> i32 =
        |call| programs::note_binaries(call(), program, name, size, value);
    30 clBuildProgram(program: Word, count: u32, devices: *const Word, options: *const c_char, e: Word, f: Word) -> i32 =
        |call| programs::build(program, list(devices, count), options, Vec::new(), call);
    98 clCompileProgram(program: Word, count: u32, devices: *const Word, options: *const c_char, headers: u32, sources: *const Word, names: *const *const c_char, h: Word, i: Word) -> i32 =
        |call| programs::build(program, list(devices, count), options, programs::headers(list(names, headers), list(sources, headers)), call);
    99 clLinkProgram(a: Word, count: u32, devices: *const Word, options: *const c_char, units: u32, inputs: *const Word, g: Word, h: Word, status: *mut i32) -> Word =
        |_| programs::link(list(inputs, units), list(devices, count), options, status, |status| {
            next!(99, a => Word, count => u32, devices => *const Word, options => *const c_char, units => u32, inputs => *const Word, g => Word, h => Word, status => *mut i32; Word)
        });

    34 clCreateKernel(program: Word, b: Word, c: Word) -> Word = |call| kernels::add(call(), program);
    137 clCloneKernel(kernel: Word, b: Word) -> Word = |call| kernels::add_clone(call(), kernel);
    35 clCreateKernelsInProgram(program: Word, room: u32, made: *const Word, d: Word) -> i32 =
        |call| kernels::add_all(call(), program, list(made, room));
    36 clRetainKernel(kernel: Word) -> i32 = |call| { known().kernels.retain(kernel); call() };
    37 clReleaseKernel(kernel: Word) -> i32 = |call| { kernels::release(kernel); call() };
    38 clSetKernelArg(kernel: Word, index: u32, size: usize, value: *const u8) -> i32 = |call| kernels::set_argument(call(), kernel, index, || {
        if value.is_null() { Setting::Size(size) } else { Setting::Bytes(std::slice::from_raw_parts(value, size).to_vec()) }
    });
    134 clSetKernelArgSVMPointer(kernel: Word, index: u32, pointer: Word) -> i32 =
        |call| kernels::set_argument(call(), kernel, index, || Setting::Pointer(pointer));
    135 clSetKernelExecInfo(kernel: Word, name: u32, size: usize, value: *const u8) -> i32 =
        |call| kernels::set_execution_info(call(), kernel, name, size, value);
    59 clEnqueueNDRangeKernel(queue: Word, kernel: Word, dimensions: u32, offset: *const usize, global: *const usize, local: *const usize, count: u32, events: *const Word, i: Word) -> i32 =
        |call| launches::launch(Pending::of(kernel, [global, local, offset].map(|sizes| list(sizes, dimensions.min(3)))), queue, list(events, count), call);
    60 clEnqueueTask(queue: Word, kernel: Word, count: u32, events: *const Word, e: Word) -> i32 =
        |call| launches::launch(Pending::of(kernel, [&[1], &[1], &[]]), queue, list(events, count), call);
}

/// # Safety
/// As `cl_loader_layers` requires of the loader.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetLayerInfo(name: u32, size: usize, value: *mut u32, size_needed: *mut usize) -> i32 {
    const API_VERSION: u32 = 0x4240;
    const INVALID_VALUE: i32 = -30;
    if name != API_VERSION || (!value.is_null() && size < size_of::<u32>()) {
        return INVALID_VALUE;
    }
    value.as_mut().into_iter().for_each(|version| *version = 100);
    size_needed.as_mut().into_iter().for_each(|needed| *needed = size_of::<u32>());
    0
}

/// A process may hold two loaders. Both lead to the same drivers' objects, so the first one's table serves all hooks.
///
/// # Safety
/// As `cl_loader_layers` requires of the loader.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clInitLayer(
    count: u32,
    next: *const Word,
    own_count: *mut u32,
    own: *mut *const Word,
) -> i32 {
    tables::restore();
    let table = list(next, count).to_vec().leak();
    let known = NEXT.get_or_init(|| table.to_vec()).len().min(table.len());
    install(&mut table[..known]);
    *own_count = count;
    *own = table.as_ptr();
    link::open();
    0
}

/// Some loaders refuse a layer that lacks this.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clInitLayerWithProperties(
    count: u32,
    next: *const Word,
    own_count: *mut u32,
    own: *mut *const Word,
    _: *const c_void,
) -> i32 {
    clInitLayer(count, next, own_count, own)
}

/// What a loader asks of a driver first.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetExtensionFunctionAddress(name: *const c_char) -> Word {
    if c_text(name) == "clIcdGetPlatformIDsKHR" { tables::patch_drivers as *const () as Word } else { 0 }
}
