//! The functions that enqueue a command, each with what the command does.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::*;

use super::super::commands::{Enqueue, WaitList};
use super::super::driver::{handles, list, next};
use super::super::launches;
use super::{Handle, Table, entry, error_in, hooks, outcome};
use crate::api::Operation::{self, Barrier, Marker, Opaque, Other};
use crate::api::{Outcome, Region};

/// For functions whose parameters end with a wait list and an event.
macro_rules! commands {
    ($table:ident; $(
        $name:ident($queue:ident $(, $parameter:ident)*) $(blocks if $blocking:ident)? $(on $memories:expr)? => $operation:expr;
    )*) => {$(
        $table.$name = $table.$name.and(Some(entry!($table.$name, stringify!($name), |$queue, $($parameter,)* count, events, event| {
            let enqueue = Enqueue {
                function: stringify!($name),
                queue: $queue as Handle,
                operation: $operation,
                blocks: false $(|| $blocking != CL_FALSE)?,
                memories: [$($memories,)? &[]][0],
                waits: WaitList { count, events },
                event,
            };
            enqueue.run(|_| outcome(next!($name($queue, $($parameter,)* count, events, event))))
        })));
    )*};
}

pub(super) unsafe fn install(table: &mut Table) {
    commands! { table;
        clEnqueueReadBuffer(queue, buffer, blocking, offset, size, to) blocks if blocking =>
            copy(bytes(buffer, offset, size), host(to, size));
        clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, from) blocks if blocking =>
            copy(host(from, size), bytes(buffer, offset, size));
        clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size) =>
            copy(bytes(from, from_offset, size), bytes(to, to_offset, size));
        clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset, size) => fill(bytes(buffer, offset, size));

        clEnqueueReadBufferRect(queue, buffer, blocking, origin, host_origin, extent, row, slice, host_row, host_slice, to) blocks if blocking =>
            copy(rectangle(bytes(buffer, 0, 0), origin, extent, [row, slice]), rectangle(host(to, 0), host_origin, extent, [host_row, host_slice]));
        clEnqueueWriteBufferRect(queue, buffer, blocking, origin, host_origin, extent, row, slice, host_row, host_slice, from) blocks if blocking =>
            copy(rectangle(host(from, 0), host_origin, extent, [host_row, host_slice]), rectangle(bytes(buffer, 0, 0), origin, extent, [row, slice]));
        clEnqueueCopyBufferRect(queue, from, to, from_origin, to_origin, extent, from_row, from_slice, to_row, to_slice) =>
            copy(rectangle(bytes(from, 0, 0), from_origin, extent, [from_row, from_slice]), rectangle(bytes(to, 0, 0), to_origin, extent, [to_row, to_slice]));

        clEnqueueReadImage(queue, image, blocking, origin, extent, row, slice, to) blocks if blocking =>
            copy(pixels(image, origin, extent), laid_out(host(to, 0), image, extent, [row, slice]));
        clEnqueueWriteImage(queue, image, blocking, origin, extent, row, slice, from) blocks if blocking =>
            copy(laid_out(host(from, 0), image, extent, [row, slice]), pixels(image, origin, extent));
        clEnqueueCopyImage(queue, from, to, from_origin, to_origin, extent) =>
            copy(pixels(from, from_origin, extent), pixels(to, to_origin, extent));
        clEnqueueCopyImageToBuffer(queue, image, buffer, origin, extent, offset) =>
            copy(pixels(image, origin, extent), laid_out(bytes(buffer, offset, 0), image, extent, [0, 0]));
        clEnqueueCopyBufferToImage(queue, buffer, image, offset, origin, extent) =>
            copy(laid_out(bytes(buffer, offset, 0), image, extent, [0, 0]), pixels(image, origin, extent));
        clEnqueueFillImage(queue, image, colour, origin, extent) => fill(pixels(image, origin, extent));

        clEnqueueUnmapMemObject(queue, memory, pointer) =>
            Operation::Unmap { memory: Some(memory as Handle), pointer: pointer as Handle };
        clEnqueueMigrateMemObjects(queue, length, memories, flags) on handles(memories, length) => Other;
        clEnqueueMarkerWithWaitList(queue) => Marker;
        clEnqueueBarrierWithWaitList(queue) => Barrier;
        clEnqueueNativeKernel(queue, function, arguments, size, length, memories, places) on handles(memories, length) => Opaque;
        clEnqueueAcquireGLObjects(queue, length, memories) on handles(memories, length) => Other;
        clEnqueueReleaseGLObjects(queue, length, memories) on handles(memories, length) => Opaque;
        clEnqueueAcquireEGLObjectsKHR(queue, length, memories) on handles(memories, length) => Other;
        clEnqueueReleaseEGLObjectsKHR(queue, length, memories) on handles(memories, length) => Opaque;

        clEnqueueSVMMemcpy(queue, blocking, to, from, size) blocks if blocking => copy(host(from, size), host(to, size));
        clEnqueueSVMMemFill(queue, to, pattern, pattern_size, size) => fill(host(to, size));
        clEnqueueSVMMap(queue, blocking, flags, pointer, size) blocks if blocking => Other;
        clEnqueueSVMUnmap(queue, pointer) => Operation::Unmap { memory: None, pointer: pointer as Handle };
        clEnqueueSVMMigrateMem(queue, length, pointers, sizes, flags) => Other;
        clEnqueueSVMFree(queue, length, pointers, free, data) => Opaque;
    }
    hooks! { table;
        clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, count, events, event, status) = |call| {
            let enqueue = plain(call.name, queue, mapping(bytes(buffer, offset, size), flags), WaitList { count, events }, event);
            map(enqueue, blocking, status, call.pass_on)
        };
        clEnqueueMapImage(queue, image, blocking, flags, origin, extent, row, slice, count, events, event, status) = |call| {
            let enqueue = plain(call.name, queue, mapping(pixels(image, origin, extent), flags), WaitList { count, events }, event);
            map(enqueue, blocking, status, call.pass_on)
        };

        clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, events, event) = |call| {
            let sizes = [global, local, offset].map(|sizes| list(sizes, dimensions.min(3)));
            let enqueue = plain(call.name, queue, Operation::Launch { kernel: kernel as Handle }, WaitList { count, events }, event);
            launch(enqueue, kernel, sizes, |WaitList { count, events }| {
                next!(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, events, event))
            })
        };
        clEnqueueTask(queue, kernel, count, events, event) = |call| {
            let enqueue = plain(call.name, queue, Operation::Launch { kernel: kernel as Handle }, WaitList { count, events }, event);
            launch(enqueue, kernel, [&[1], &[1], &[]], |WaitList { count, events }| next!(clEnqueueTask(queue, kernel, count, events, event)))
        };

        clEnqueueMarker(queue, event) =
            |call| plain(call.name, queue, Marker, WaitList::EMPTY, event).run(|_| outcome((call.pass_on)()));
        clEnqueueBarrier(queue) =
            |call| plain(call.name, queue, Barrier, WaitList::EMPTY, null_mut()).run(|_| outcome((call.pass_on)()));
        clEnqueueWaitForEvents(queue, count, events) =
            |call| plain(call.name, queue, Barrier, WaitList { count, events }, null_mut()).run(|_| outcome((call.pass_on)()));
    }
}

pub(super) fn plain(
    function: &'static str,
    queue: cl_command_queue,
    operation: Operation,
    waits: WaitList,
    event: *mut cl_event,
) -> Enqueue<'static> {
    Enqueue { function, queue: queue as Handle, operation, blocks: false, memories: &[], waits, event }
}

#[inline(always)]
unsafe fn map(enqueue: Enqueue, blocking: u32, status: *const i32, call: impl FnOnce() -> *mut c_void) -> *mut c_void {
    let mut pointer = null_mut();
    Enqueue { blocks: blocking != CL_FALSE, ..enqueue }.run(|_| {
        pointer = call();
        let status = if pointer.is_null() { error_in(status) } else { CL_SUCCESS };
        Outcome { answer: Some(pointer as Handle), ..outcome(status) }
    });
    pointer
}

#[inline(always)]
unsafe fn launch(enqueue: Enqueue, kernel: cl_kernel, sizes: [&[usize]; 3], call: impl FnOnce(WaitList) -> i32) -> i32 {
    let Enqueue { queue, waits, .. } = enqueue;
    enqueue.run(|issue| launches::launch(kernel as Handle, sizes, queue, waits, issue, call))
}

pub(super) fn copy(from: Region, to: Region) -> Operation {
    Operation::Transfer { from: Some(from), to }
}

pub(super) fn fill(to: Region) -> Operation {
    Operation::Transfer { from: None, to }
}

fn mapping(region: Region, flags: cl_map_flags) -> Operation {
    // Drivers take no flags for both.
    Operation::Map { region, reads: flags & CL_MAP_READ != 0, writes: flags != CL_MAP_READ }
}

pub(super) fn host(address: *const c_void, size: usize) -> Region {
    Region::linear(None, address as Handle, size)
}

fn bytes(buffer: cl_mem, offset: usize, size: usize) -> Region {
    Region::linear(Some(buffer as Handle), offset, size)
}

unsafe fn triple(numbers: *const usize) -> [usize; 3] {
    list(numbers, 3).try_into().unwrap_or_default()
}

unsafe fn rectangle(start: Region, origin: *const usize, extent: *const usize, pitches: [usize; 2]) -> Region {
    Region { origin: triple(origin), extent: triple(extent), pitches, ..start }
}

unsafe fn pixels(image: cl_mem, origin: *const usize, extent: *const usize) -> Region {
    Region { origin: triple(origin), ..laid_out(bytes(image, 0, 0), image, extent, [0, 0]) }
}

/// An image's pixels, in other memory.
unsafe fn laid_out(start: Region, image: cl_mem, extent: *const usize, pitches: [usize; 2]) -> Region {
    Region { extent: triple(extent), pitches, pixels_of: Some(image as Handle), ..start }
}
