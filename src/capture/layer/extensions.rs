//! Extensions' functions, which an application gets by name and which no dispatch table holds.

use std::ffi::c_char;

use super::driver::{Word, c_text, call_at, device_of_program, device_of_queue, extension, list, program_of_kernel};
use super::launches::{Pending, offer_command_buffer};
use super::objects::{CommandBuffer, Setting, known, set_argument};

const INVALID_COMMAND_BUFFER: i32 = -1138;

/// What the application gets in the place of `real`. It finds the right driver's function each time it is called.
pub(super) unsafe fn wrap(name: *const c_char, real: Word) -> Word {
    let own = match c_text(name).as_str() {
        _ if real == 0 => return 0,
        "clSetKernelArgMemPointerINTEL" => set_pointer as *const (),
        "clCreateCommandBufferKHR" => create_command_buffer as *const (),
        "clCommandNDRangeKernelKHR" => add_launch as *const (),
        "clEnqueueCommandBufferKHR" => enqueue_command_buffer as *const (),
        _ => return real,
    };
    own as Word
}

unsafe extern "system" fn set_pointer(kernel: Word, index: u32, pointer: Word) -> i32 {
    const INVALID_KERNEL: i32 = -48;
    let status = match extension(device_of_program(program_of_kernel(kernel)), c"clSetKernelArgMemPointerINTEL") {
        0 => INVALID_KERNEL,
        real => call_at!(real, kernel => Word, index => u32, pointer => Word; i32),
    };
    set_argument(status, kernel, index, || Setting::Pointer(pointer))
}

unsafe extern "system" fn create_command_buffer(
    count: u32,
    queues: *const Word,
    properties: Word,
    status: *mut i32,
) -> Word {
    const INVALID_QUEUE: i32 = -36;
    let queue = list(queues, count).first().copied().unwrap_or(0);
    let real = extension(device_of_queue(queue), c"clCreateCommandBufferKHR");
    if real == 0 {
        status.as_mut().into_iter().for_each(|status| *status = INVALID_QUEUE);
        return 0;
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
    call_at!(
        extension(device_of_queue(queue), c"clEnqueueCommandBufferKHR"),
        queue_count => u32, queues => *const Word, buffer => Word, count => u32, events => *const Word, event => Word; i32
    )
}
