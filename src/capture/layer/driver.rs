//! The layer's own calls into the driver.

use std::ffi::{CStr, c_char};

use super::system;
use super::tables::entry;
use super::wire::WireDevice;

/// Every OpenCL handle and pointer passes through as a word.
pub(super) type Word = usize;

/// Calls the function at an address.
macro_rules! call {
    ($address:expr, $($value:expr => $ty:ty),* ; $result:ty) => {
        std::mem::transmute::<Word, unsafe extern "system" fn($($ty),*) -> $result>($address)($($value),*)
    };
}

/// Passes a call on, to the next layer or to the driver of its first argument.
macro_rules! next {
    ($slot:expr, $first:expr => $ty:ty $(, $value:expr => $other:ty)* ; $result:ty) => {{
        let first = $first;
        self::call_at!(self::entry($slot, first as Word), first => $ty $(, $value => $other)*; $result)
    }};
}
pub(super) use {call as call_at, next};

/// A `clGet…Info` function, by its place in the table.
#[derive(Clone, Copy)]
pub(super) enum About {
    Platform = 1,
    Device = 3,
    Context = 8,
    Queue = 12,
    Memory = 20,
    Image = 21,
    Sampler = 25,
    Program = 32,
    Kernel = 39,
    Event = 42,
}

impl About {
    /// The default, if the driver has no answer.
    pub unsafe fn get<T: Copy + Default>(self, object: Word, name: u32) -> T {
        let mut value = T::default();
        next!(self as usize, object => Word, name => u32, size_of::<T>() => usize, &raw mut value => *mut T, 0 => Word; i32);
        value
    }

    pub unsafe fn list<T: Copy + Default>(self, object: Word, name: u32) -> Vec<T> {
        let mut size = 0;
        next!(self as usize, object => Word, name => u32, 0 => usize, 0 => Word, &raw mut size => *mut usize; i32);
        let mut values = vec![T::default(); size.div_ceil(size_of::<T>())];
        next!(self as usize, object => Word, name => u32, size => usize, values.as_mut_ptr() => *mut T, 0 => Word; i32);
        values
    }

    pub unsafe fn text(self, object: Word, name: u32) -> String {
        String::from_utf8_lossy(&self.list(object, name)).trim_end_matches('\0').into()
    }
}

pub(super) unsafe fn device_of_queue(queue: Word) -> Word {
    About::Queue.get(queue, 0x1091)
}

pub(super) unsafe fn context_of_queue(queue: Word) -> Word {
    About::Queue.get(queue, 0x1090)
}

pub(super) unsafe fn devices_of_program(program: Word) -> Vec<Word> {
    About::Program.list(program, 0x1163)
}

/// The first of them.
pub(super) unsafe fn device_of_context(context: Word) -> Word {
    About::Context.list(context, 0x1081).first().copied().unwrap_or(0)
}

/// The first of them.
pub(super) unsafe fn device_of_kernel(kernel: Word) -> Word {
    device_of_context(About::Kernel.get(kernel, 0x1193))
}

pub(super) unsafe fn program_of_kernel(kernel: Word) -> Word {
    About::Kernel.get(kernel, 0x1194)
}

/// The address of an extension's function for this device, or 0.
pub(super) unsafe fn extension(device: Word, name: &CStr) -> Word {
    next!(107, About::Device.get(device, 0x1031) => Word, name.as_ptr() => *const c_char; Word)
}

pub(super) unsafe fn describe(device: Word) -> WireDevice {
    let name = About::Device.text(device, 0x102B);
    let platform = About::Device.get(device, 0x1031);
    WireDevice {
        // Every object starts with its driver's own dispatch table.
        library: (!name.is_empty()).then(|| system::library_at(*(device as *const Word))).flatten(),
        name,
        platform: About::Platform.text(platform, 0x0902),
        driver_version: About::Device.text(device, 0x102D),
    }
}

/// A null pointer is an empty list.
pub(super) unsafe fn list<'a, T>(items: *const T, count: u32) -> &'a [T] {
    if items.is_null() { &[] } else { std::slice::from_raw_parts(items, count as usize) }
}

pub(super) unsafe fn c_text(text: *const c_char) -> String {
    if text.is_null() { String::new() } else { CStr::from_ptr(text).to_string_lossy().into() }
}
