//! The layer's own calls into the driver.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use opencl_sys::*;

use super::tables::table_for;
use super::wire::WireDevice;
use super::{Handle, system};

/// What a function gives that the driver lacks.
pub(super) trait Missing {
    const MISSING: Self;
}

impl Missing for i32 {
    const MISSING: i32 = CL_INVALID_OPERATION;
}

impl Missing for *mut c_void {
    const MISSING: *mut c_void = null_mut();
}

impl Missing for () {
    const MISSING: () = ();
}

/// Passes a call on, to the next layer or to the driver of an object. That is the first argument, unless `on` names it.
macro_rules! next {
    (on $object:expr, $name:ident($($argument:expr),*)) => {
        match $crate::capture::layer::tables::table_for($object as $crate::api::Handle).$name {
            Some(function) => function($($argument),*),
            None => $crate::capture::layer::driver::Missing::MISSING,
        }
    };
    ($name:ident($first:expr $(, $argument:expr)*)) => {
        $crate::capture::layer::driver::next!(on $first, $name($first as _ $(, $argument)*))
    };
}

/// The same for an extension's function, of the type `$ty`, from the driver of a device.
macro_rules! next_extension {
    ($ty:ty, on $device:expr, $name:ident($($argument:expr),*)) => {{
        let name = std::ffi::CStr::from_bytes_with_nul_unchecked(concat!(stringify!($name), "\0").as_bytes());
        match std::mem::transmute::<*mut std::ffi::c_void, $ty>($crate::capture::layer::driver::extension($device, name)) {
            Some(function) => function($($argument),*),
            None => $crate::capture::layer::driver::Missing::MISSING,
        }
    }};
}
pub(super) use {next, next_extension};

/// A `clGet…Info` function.
#[derive(Clone, Copy)]
pub(super) enum About {
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Image,
    Sampler,
    Program,
    Kernel,
    Event,
}

impl About {
    unsafe fn ask(self, object: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) {
        let table = table_for(object);
        let function = match self {
            About::Platform => table.clGetPlatformInfo,
            About::Device => table.clGetDeviceInfo,
            About::Context => table.clGetContextInfo,
            About::Queue => table.clGetCommandQueueInfo,
            About::Memory => table.clGetMemObjectInfo,
            About::Image => table.clGetImageInfo,
            About::Sampler => table.clGetSamplerInfo,
            About::Program => table.clGetProgramInfo,
            About::Kernel => table.clGetKernelInfo,
            About::Event => table.clGetEventInfo,
        };
        if let Some(function) = function.filter(|_| object != 0) {
            function(object as _, name, size, value, needed);
        }
    }

    /// The default, if the driver has no answer.
    pub unsafe fn get<T: Copy + Default>(self, object: Handle, name: u32) -> T {
        let mut value = T::default();
        self.ask(object, name, size_of::<T>(), (&raw mut value).cast(), null_mut());
        value
    }

    pub unsafe fn list<T: Copy + Default>(self, object: Handle, name: u32) -> Vec<T> {
        let mut size = 0;
        self.ask(object, name, 0, null_mut(), &raw mut size);
        let mut values = vec![T::default(); size.div_ceil(size_of::<T>())];
        self.ask(object, name, size, values.as_mut_ptr().cast(), null_mut());
        values
    }

    pub unsafe fn text(self, object: Handle, name: u32) -> String {
        String::from_utf8_lossy(&self.list(object, name)).trim_end_matches('\0').into()
    }
}

/// An error counts as an end.
pub(super) unsafe fn has_ended(event: Handle) -> bool {
    About::Event.get::<i32>(event, CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE
}

pub(super) unsafe fn device_of_queue(queue: Handle) -> Handle {
    About::Queue.get(queue, CL_QUEUE_DEVICE)
}

pub(super) unsafe fn context_of_queue(queue: Handle) -> Handle {
    About::Queue.get(queue, CL_QUEUE_CONTEXT)
}

pub(super) unsafe fn devices_of_program(program: Handle) -> Vec<Handle> {
    About::Program.list(program, CL_PROGRAM_DEVICES)
}

/// The first of them.
pub(super) unsafe fn device_of_context(context: Handle) -> Handle {
    About::Context.list(context, CL_CONTEXT_DEVICES).first().copied().unwrap_or(0)
}

/// The first of them.
pub(super) unsafe fn device_of_kernel(kernel: Handle) -> Handle {
    device_of_context(About::Kernel.get(kernel, CL_KERNEL_CONTEXT))
}

pub(super) unsafe fn program_of_kernel(kernel: Handle) -> Handle {
    About::Kernel.get(kernel, CL_KERNEL_PROGRAM)
}

pub(super) unsafe fn platform_of(device: Handle) -> Handle {
    About::Device.get(device, CL_DEVICE_PLATFORM)
}

/// An extension's function for this device, or null.
pub(super) unsafe fn extension(device: Handle, name: &CStr) -> *mut c_void {
    let platform = platform_of(device);
    next!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()))
}

pub(super) unsafe fn describe(device: Handle) -> WireDevice {
    let name = About::Device.text(device, CL_DEVICE_NAME);
    WireDevice {
        // Every object starts with its driver's own dispatch table. On Windows, clreduce finds all drivers by itself.
        library: (cfg!(unix) && !name.is_empty()).then(|| system::library_at(*(device as *const Handle))).flatten(),
        name,
        platform: About::Platform.text(platform_of(device), CL_PLATFORM_NAME),
        driver_version: About::Device.text(device, CL_DRIVER_VERSION),
    }
}

/// A null pointer is an empty list.
pub(super) unsafe fn list<'a, T>(items: *const T, count: u32) -> &'a [T] {
    if items.is_null() { &[] } else { std::slice::from_raw_parts(items, count as usize) }
}

pub(super) unsafe fn handles<'a>(items: *const *mut c_void, count: u32) -> &'a [Handle] {
    list(items.cast(), count)
}

pub(super) unsafe fn c_text(text: *const c_char) -> String {
    if text.is_null() { String::new() } else { CStr::from_ptr(text).to_string_lossy().into() }
}
