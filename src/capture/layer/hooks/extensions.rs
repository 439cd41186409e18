//! Extensions' functions, which an application gets by name and which no dispatch table holds.

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, PoisonError};

use opencl_sys::*;

use super::super::commands::{Enqueue, WaitList};
use super::super::driver::{
    c_text, device_of_context, device_of_kernel, device_of_queue, handles, list, next_extension,
};
use super::super::launches::{Pending, offer_command_buffer};
use super::super::objects::{CommandBuffer, known};
use super::super::{follow, programs, writes};
use super::commands::{copy, fill, host, plain};
use super::{Handle, Hooked, Table, entry, hooks, outcome};
use crate::api::Action;

pub(super) unsafe fn install(table: &mut Table) {
    hooks! { table;
        clGetExtensionFunctionAddressForPlatform(platform, name) = |call| wrap(name, call.ask(&[]));
        clGetExtensionFunctionAddress(name) = |call| wrap(name, call.ask(&[]));
    }
}

/// Gives the entry for a name. Each finds the real function `on` a device, each time that it is called.
macro_rules! entry_named {
    ($wanted:expr; $($name:ident: $ty:ty, ($($parameter:ident),*) on $device:expr => |$call:ident| $body:expr;)*) => {
        match $wanted {
            $(stringify!($name) => Some(entry!(<$ty>::None, stringify!($name), |$($parameter),*| {
                let $call = Hooked {
                    name: stringify!($name),
                    pass_on: || next_extension!($ty, on $device, $name($($parameter),*)),
                };
                $body
            }) as *mut c_void),)*
            _ => None,
        }
    };
}

/// What the application gets in the place of `real`.
unsafe fn wrap(name: *const c_char, real: *mut c_void) -> *mut c_void {
    if real.is_null() {
        return real;
    }
    let name = c_text(name);
    known().has_unified_memory |= name.contains("Mem") && name.ends_with("INTEL");
    let followed = entry_named! { name.as_str();
        clCreateProgramWithILKHR: clCreateProgramWithILKHR_t, (context, code, length, status) on device_of_context(context as Handle) =>
            |call| call.program(context, status, |made| programs::add_sourceless(made, programs::SPIR_V));
        clCreateCommandQueueWithPropertiesKHR: clCreateCommandQueueWithPropertiesKHR_t, (context, device, properties, status) on device as Handle =>
            |call| call.queue(context, status);

        clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t, (kernel, index, pointer) on device_of_kernel(kernel as Handle) =>
            |call| call.set_pointer(kernel, index, pointer as Handle);
        clSetKernelArgSVMPointerARM: clSetKernelArgSVMPointerARM_t, (kernel, index, pointer) on device_of_kernel(kernel as Handle) =>
            |call| call.set_pointer(kernel, index, pointer as Handle);
        clSetKernelArgDevicePointerEXT: clSetKernelArgDevicePointerEXT_t, (kernel, index, address) on device_of_kernel(kernel as Handle) =>
            |call| call.set_pointer(kernel, index, address as Handle);
        clSetKernelExecInfoARM: clSetKernelExecInfoARM_t, (kernel, name, size, value) on device_of_kernel(kernel as Handle) =>
            |call| call.set_execution_info(kernel, name, size, value);

        clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t, (queue, blocking, to, from, size, count, events, event) on device_of_queue(queue as Handle) => |call| {
            let enqueue = plain(call.name, queue, copy(host(from, size), host(to, size)), WaitList { count, events }, event);
            on_unified_memory(Enqueue { blocks: blocking != CL_FALSE, ..enqueue }, call.pass_on)
        };
        clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t, (queue, to, pattern, pattern_size, size, count, events, event) on device_of_queue(queue as Handle) =>
            |call| on_unified_memory(plain(call.name, queue, fill(host(to, size)), WaitList { count, events }, event), call.pass_on);
        clEnqueueMemsetINTEL: clEnqueueMemsetINTEL_t, (queue, to, value, size, count, events, event) on device_of_queue(queue as Handle) =>
            |call| on_unified_memory(plain(call.name, queue, fill(host(to, size)), WaitList { count, events }, event), call.pass_on);

        clCreateCommandBufferKHR: clCreateCommandBufferKHR_t, (count, queues, properties, status) on device_of_queue(first(queues, count)) => |call| {
            let made = call.ask(&[]);
            let buffer = CommandBuffer { queue: first(queues, count), launches: Vec::new() };
            known().command_buffers.extend((!made.is_null()).then_some((made as Handle, buffer)));
            made
        };
        clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t, (buffer, queue, properties, kernel, dimensions, offset, global, local, count, after, point, handle)
            on device_of_queue(queue_of(buffer)) => |call| {
            let status = call.ask(&[]);
            let sizes = [global, local, offset].map(|sizes| list(sizes, dimensions.min(3)));
            let pending = (status == CL_SUCCESS).then(|| Pending::of(kernel as Handle, sizes, None)).flatten();
            known().command_buffers.entry(buffer as Handle).and_modify(|buffer| buffer.launches.extend(pending));
            status
        };
        clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t, (length, queues, buffer, count, events, event) on device_of_queue(queue_of(buffer)) => |call| {
            let launches = known().command_buffers.get(&(buffer as Handle)).map(|buffer| buffer.launches.clone());
            let queue = Some(first(queues, length)).filter(|&queue| queue != 0).unwrap_or_else(|| queue_of(buffer));
            call.around(|pass_on| {
                offer_command_buffer(&launches.unwrap_or_default(), queue, WaitList { count, events });
                writes::to_roots(queue, &[writes::ANY_ROOT], pass_on)
            })
            .act(&[], Action::Unfollowed { enqueues: true })
        };
    };
    followed.or_else(|| unfollowed(name, real)).unwrap_or(real)
}

unsafe fn first(queues: *const cl_command_queue, count: u32) -> Handle {
    handles(queues, count).first().copied().unwrap_or(0)
}

fn queue_of(buffer: cl_command_buffer_khr) -> Handle {
    known().command_buffers.get(&(buffer as Handle)).map_or(0, |buffer| buffer.queue)
}

#[inline(always)]
unsafe fn on_unified_memory(enqueue: Enqueue, call: impl FnOnce() -> i32) -> i32 {
    follow::checking().model.note_shared_memory();
    enqueue.run(|_| outcome(call()))
}

/// No function of an extension has more parameters, and each is passed as an integer. To pass on more than a function
/// has is harmless where the caller clears the stack, as it does on every 64-bit system.
type AnyFunction = unsafe extern "C" fn(
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
    Handle,
) -> Handle;

/// By their entries' numbers.
static UNFOLLOWED: Mutex<Vec<(&'static str, AnyFunction)>> = Mutex::new(Vec::new());

fn unfollowed_at(number: usize) -> (&'static str, AnyFunction) {
    UNFOLLOWED.lock().unwrap_or_else(PoisonError::into_inner)[number]
}

/// An entry that tells the model what it misses, for a function that makes objects or commands.
unsafe fn unfollowed(name: String, real: *mut c_void) -> Option<*mut c_void> {
    unsafe fn numbered<const NUMBER: usize>() -> AnyFunction {
        entry!(None::<AnyFunction>, unfollowed_at(NUMBER).0, |a, b, c, d, e, f, g, h, i, j, k, l, m, n| {
            let (name, real) = unfollowed_at(NUMBER);
            let enqueues = name.starts_with("clEnqueue") || name.starts_with("clCreateEvent");
            let call = Hooked { name, pass_on: || real(a, b, c, d, e, f, g, h, i, j, k, l, m, n) };
            call.follow(Vec::new(), Action::Unfollowed { enqueues }, |_| outcome(CL_SUCCESS))
        })
    }
    macro_rules! entries {
        ($($first:literal)*) => { [$(
            numbered::<{ $first }>(), numbered::<{ $first + 1 }>(), numbered::<{ $first + 2 }>(), numbered::<{ $first + 3 }>(),
        )*] };
    }
    let changes_the_model = ["clEnqueue", "clCreate", "clImport"].iter().any(|verb| name.starts_with(verb));
    if !changes_the_model || !cfg!(target_pointer_width = "64") {
        return None;
    }
    let entries = entries!(0 4 8 12 16 20 24 28 32 36 40 44 48 52 56 60);
    let mut known = UNFOLLOWED.lock().unwrap_or_else(PoisonError::into_inner);
    let number = known.iter().position(|(_, function)| *function as *mut c_void == real).unwrap_or(known.len());
    if number == known.len() {
        known.push((name.leak(), std::mem::transmute::<*mut c_void, AnyFunction>(real)));
    }
    entries.get(number).map(|&entry| entry as *mut c_void)
}
