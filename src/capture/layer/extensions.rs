//! Extensions' functions, which an application gets by name and which no dispatch table holds.

use std::ffi::{CStr, c_char};

use super::driver::{Word, c_text, call_at, device_of_context, device_of_kernel, device_of_queue, extension, list};
use super::kernels::{set_argument, set_execution_info};
use super::launches::{Pending, offer_command_buffer};
use super::objects::{CommandBuffer, Setting, known};
use super::{programs, queues, writes};

const INVALID_CONTEXT: i32 = -34;
const INVALID_QUEUE: i32 = -36;
const INVALID_KERNEL: i32 = -48;
const INVALID_COMMAND_BUFFER: i32 = -1138;

/// Defines functions that look for the real one `on` a device, and give what follows `else` if it has none.
macro_rules! wrappers {
    ($($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty, on $device:expr, else $missing:expr => |$call:ident| $body:expr;)*) => {
        $(unsafe extern "system" fn $name($($parameter: $ty),*) -> $result {
            let own_name = CStr::from_bytes_with_nul_unchecked(concat!(stringify!($name), "\0").as_bytes());
            let real = extension($device, own_name);
            if real == 0 {
                return $missing;
            }
            let $call = || call_at!(real, $($parameter => $ty),*; $result);
            $body
        })*

        fn wrapper(name: &str) -> Option<*const ()> {
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

wrappers! {
    clCreateProgramWithILKHR(context: Word, b: Word, c: usize, status: *mut i32) -> Word,
        on device_of_context(context), else fail(status, INVALID_CONTEXT) => |call| programs::add_sourceless(call(), programs::SPIR_V);
    clCreateCommandQueueWithPropertiesKHR(context: Word, b: Word, c: Word, status: *mut i32) -> Word,
        on device_of_context(context), else fail(status, INVALID_CONTEXT) => |call| queues::add(call(), context);

    clSetKernelArgMemPointerINTEL(kernel: Word, index: u32, pointer: Word) -> i32,
        on device_of_kernel(kernel), else INVALID_KERNEL => |call| set_argument(call(), kernel, index, || Setting::Pointer(pointer));
    clSetKernelArgSVMPointerARM(kernel: Word, index: u32, pointer: Word) -> i32,
        on device_of_kernel(kernel), else INVALID_KERNEL => |call| set_argument(call(), kernel, index, || Setting::Pointer(pointer));
    clSetKernelArgDevicePointerEXT(kernel: Word, index: u32, address: u64) -> i32,
        on device_of_kernel(kernel), else INVALID_KERNEL => |call| set_argument(call(), kernel, index, || Setting::Pointer(address as Word));
    clSetKernelExecInfoARM(kernel: Word, name: u32, size: usize, value: *const u8) -> i32,
        on device_of_kernel(kernel), else INVALID_KERNEL => |call| set_execution_info(call(), kernel, name, size, value);

    clEnqueueMemcpyINTEL(queue: Word, b: u32, to: Word, d: Word, e: usize, f: u32, g: Word, h: Word) -> i32,
        on device_of_queue(queue), else INVALID_QUEUE => |call| writes::to_pointer(queue, to, call);
    clEnqueueMemFillINTEL(queue: Word, to: Word, c: Word, d: usize, e: usize, f: u32, g: Word, h: Word) -> i32,
        on device_of_queue(queue), else INVALID_QUEUE => |call| writes::to_pointer(queue, to, call);
    clEnqueueMemsetINTEL(queue: Word, to: Word, c: i32, d: usize, e: u32, f: Word, g: Word) -> i32,
        on device_of_queue(queue), else INVALID_QUEUE => |call| writes::to_pointer(queue, to, call);
}

/// What the application gets in the place of `real`. It finds the right driver's function each time it is called.
pub(super) unsafe fn wrap(name: *const c_char, real: Word) -> Word {
    if real == 0 {
        return 0;
    }
    let name = c_text(name);
    known().has_unified_memory |= name.contains("Mem") && name.ends_with("INTEL");
    let own = match name.as_str() {
        "clCreateCommandBufferKHR" => Some(create_command_buffer as *const ()),
        "clCommandNDRangeKernelKHR" => Some(add_launch as *const ()),
        "clEnqueueCommandBufferKHR" => Some(enqueue_command_buffer as *const ()),
        name => wrapper(name),
    };
    own.map_or(real, |own| own as Word)
}

/// How a call that makes an object fails.
unsafe fn fail(status: *mut i32, error: i32) -> Word {
    status.as_mut().into_iter().for_each(|status| *status = error);
    0
}

unsafe extern "system" fn create_command_buffer(
    count: u32,
    queues: *const Word,
    properties: Word,
    status: *mut i32,
) -> Word {
    let queue = list(queues, count).first().copied().unwrap_or(0);
    let real = extension(device_of_queue(queue), c"clCreateCommandBufferKHR");
    if real == 0 {
        return fail(status, INVALID_QUEUE);
    }
    let made = call_at!(real, count => u32, queues => *const Word, properties => Word, status => *mut i32; Word);
    known().command_buffers.extend((made != 0).then_some((made, CommandBuffer { queue, launches: Vec::new() })));
    made
}

unsafe extern "system" fn add_launch(
    buffer: Word,
    queue: Word,
    properties: Word,
    kernel: Word,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    after: Word,
    point: Word,
    handle: Word,
) -> i32 {
    let Some(own_queue) = known().command_buffers.get(&buffer).map(|buffer| buffer.queue) else {
        return INVALID_COMMAND_BUFFER;
    };
    let status = call_at!(
        extension(device_of_queue(own_queue), c"clCommandNDRangeKernelKHR"),
        buffer => Word, queue => Word, properties => Word, kernel => Word, dimensions => u32, offset => *const usize,
        global => *const usize, local => *const usize, count => u32, after => Word, point => Word, handle => Word; i32
    );
    let pending =
        (status == 0).then(|| Pending::of(kernel, [global, local, offset].map(|sizes| list(sizes, dimensions))));
    known().command_buffers.entry(buffer).and_modify(|buffer| buffer.launches.extend(pending.flatten()));
    status
}

unsafe extern "system" fn enqueue_command_buffer(
    queue_count: u32,
    queues: *const Word,
    buffer: Word,
    count: u32,
    events: *const Word,
    event: Word,
) -> i32 {
    let found = known().command_buffers.get(&buffer).map(|buffer| (buffer.queue, buffer.launches.clone()));
    let Some((own_queue, launches)) = found else { return INVALID_COMMAND_BUFFER };
    let queue = list(queues, queue_count).first().copied().unwrap_or(own_queue);
    offer_command_buffer(&launches, queue, list(events, count));
    let real = extension(device_of_queue(queue), c"clEnqueueCommandBufferKHR");
    let call = || call_at!(real, queue_count => u32, queues => *const Word, buffer => Word, count => u32, events => *const Word, event => Word; i32);
    writes::to_roots(queue, &[writes::ANY_ROOT], call)
}
