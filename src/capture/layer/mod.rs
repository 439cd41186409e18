//! The loader layer that `clreduce capture` puts into an application. `build.rs` compiles it on its own, so it
//! uses nothing but the standard library.
//!
//! This file follows the application's programs, kernels and arguments; `record` writes a launch down.
#![allow(non_snake_case)]

mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// Every OpenCL handle and pointer passes through as a word.
type Word = usize;

static NEXT: OnceLock<Vec<Word>> = OnceLock::new();

/// Calls entry `$slot` of the next layer's dispatch table.
macro_rules! next {
    ($slot:expr, $($value:expr => $ty:ty),* ; $result:ty) => {
        std::mem::transmute::<Word, unsafe extern "C" fn($($ty),*) -> $result>(NEXT.get().map_or(0, |table| table[$slot]))($($value),*)
    };
}
use next;

#[derive(Clone, Default, Hash)]
struct Unit {
    source: Vec<u8>,
    options: Vec<u8>,
    /// Given to `clCompileProgram`, by name.
    headers: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Hash)]
enum Argument {
    Bytes(Vec<u8>),
    /// A size with no value: local memory, or a null buffer.
    Size(usize),
    SharedMemory,
}

struct Known {
    /// A linked program has several units.
    programs: BTreeMap<Word, Vec<Unit>>,
    arguments: BTreeMap<Word, BTreeMap<u32, Argument>>,
    memories: BTreeSet<Word>,
    samplers: BTreeSet<Word>,
    unset_user_events: BTreeSet<Word>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known {
        programs: BTreeMap::new(),
        arguments: BTreeMap::new(),
        memories: BTreeSet::new(),
        samplers: BTreeSet::new(),
        unset_user_events: BTreeSet::new(),
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Defines the layer's entries: each runs `before`, calls the next layer, and then runs `after` with the result.
macro_rules! hooks {
    ($($slot:literal $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty $(, before $kept:ident = $before:expr)?, |$made:pat_param| $after:expr;)*) => {
        $(#[allow(clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> $result {
            // SAFETY: the arguments are the application's own, valid as OpenCL requires of them.
            unsafe {
                $(let $kept = $before;)?
                let result = next!($slot, $($parameter => $ty),*; $result);
                let $made = result;
                $after;
                result
            }
        })*

        fn install(table: &mut [Word]) {
            $(if let Some(entry) = table.get_mut($slot) {
                *entry = $name as *const () as Word;
            })*
        }
    };
}

hooks! {
    14 clCreateBuffer(a: Word, b: u64, c: Word, d: Word, e: Word) -> Word, |made| add_memory(made);
    15 clCreateImage2D(a: Word, b: u64, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word) -> Word, |made| add_memory(made);
    16 clCreateImage3D(a: Word, b: u64, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word) -> Word, |made| add_memory(made);
    82 clCreateSubBuffer(a: Word, b: u64, c: u32, d: Word, e: Word) -> Word, |made| add_memory(made);
    96 clCreateImage(a: Word, b: u64, c: Word, d: Word, e: Word, f: Word) -> Word, |made| add_memory(made);
    146 clCreateBufferWithProperties(a: Word, b: Word, c: u64, d: Word, e: Word, f: Word) -> Word, |made| add_memory(made);
    147 clCreateImageWithProperties(a: Word, b: Word, c: u64, d: Word, e: Word, f: Word, g: Word) -> Word, |made| add_memory(made);
    22 clCreateSampler(a: Word, b: u32, c: u32, d: u32, e: Word) -> Word, |made| known().samplers.insert(made);
    133 clCreateSamplerWithProperties(a: Word, b: Word, c: Word) -> Word, |made| known().samplers.insert(made);
    84 clCreateUserEvent(a: Word, b: Word) -> Word, |made| known().unset_user_events.extend((made != 0).then_some(made));
    85 clSetUserEventStatus(event: Word, b: i32) -> i32, |_| known().unset_user_events.remove(&event);

    26 clCreateProgramWithSource(a: Word, count: u32, strings: *const *const c_char, lengths: *const usize, e: Word) -> Word,
        |made| add_source(made, count, strings, lengths);
    27 clCreateProgramWithBinary(a: Word, b: u32, c: Word, d: Word, e: Word, f: Word, g: Word) -> Word, |made| known().programs.remove(&made);
    138 clCreateProgramWithIL(a: Word, b: Word, c: Word, d: Word) -> Word, |made| known().programs.remove(&made);
    30 clBuildProgram(program: Word, b: u32, c: Word, options: *const c_char, e: Word, f: Word) -> i32,
        before build = start_build(program, options, Vec::new()), |status| record::end_build(build, status);
    98 clCompileProgram(program: Word, b: u32, c: Word, options: *const c_char, count: u32, headers: *const Word, names: *const *const c_char, h: Word, i: Word) -> i32,
        before build = start_build(program, options, named_headers(count, headers, names)), |status| record::end_build(build, status);
    99 clLinkProgram(a: Word, b: u32, c: Word, d: Word, count: u32, programs: *const Word, g: Word, h: Word, i: Word) -> Word,
        |made| link(made, list(programs, count));

    38 clSetKernelArg(kernel: Word, index: u32, size: usize, value: *const u8) -> i32, |status| if status == 0 {
        set_argument(kernel, index, if value.is_null() { Argument::Size(size) } else { Argument::Bytes(std::slice::from_raw_parts(value, size).to_vec()) });
    };
    134 clSetKernelArgSVMPointer(kernel: Word, index: u32, c: Word) -> i32, |_| set_argument(kernel, index, Argument::SharedMemory);
    137 clCloneKernel(kernel: Word, b: Word) -> Word, |made| clone_arguments(kernel, made);
    59 clEnqueueNDRangeKernel(queue: Word, kernel: Word, dimensions: u32, offset: *const usize, global: *const usize, local: *const usize, count: u32, events: *const Word, i: Word) -> i32,
        before _launch = record::launch(queue, kernel, [global, local, offset].map(|sizes| list(sizes, dimensions.min(3))), list(events, count)), |_| {};
    60 clEnqueueTask(queue: Word, kernel: Word, count: u32, events: *const Word, e: Word) -> i32,
        before _launch = record::launch(queue, kernel, [&[1], &[1], &[]], list(events, count)), |_| {};
}

/// # Safety
/// `items` is null, or points to `count` items that outlive the call being made.
unsafe fn list<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: as above.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count as usize) } }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn c_text(text: *const c_char) -> Vec<u8> {
    // SAFETY: as above.
    if text.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(text) }.to_bytes().to_vec() }
}

unsafe fn add_memory(memory: Word) {
    extern "C" fn forget(memory: Word, _: Word) {
        known().memories.remove(&memory);
    }
    if memory != 0 {
        known().memories.insert(memory);
        // SAFETY: clSetMemObjectDestructorCallback, on an object that was just made.
        unsafe { next!(83, memory => Word, forget => extern "C" fn(Word, Word), 0 => Word; i32) };
    }
}

/// The source is copied now, because some drivers will not give it back later.
unsafe fn add_source(program: Word, count: u32, strings: *const *const c_char, lengths: *const usize) {
    if program == 0 {
        return;
    }
    // SAFETY: the driver has accepted these strings and lengths.
    let source = unsafe {
        let part = |(index, &string): (usize, &*const c_char)| match list(lengths, count).get(index) {
            None | Some(0) => c_text(string),
            Some(&length) => std::slice::from_raw_parts(string.cast(), length).to_vec(),
        };
        list(strings, count).iter().enumerate().flat_map(part).filter(|&byte| byte != 0).collect()
    };
    known().programs.insert(program, vec![Unit { source, ..Unit::default() }]);
}

unsafe fn named_headers(count: u32, programs: *const Word, names: *const *const c_char) -> Vec<(String, Vec<u8>)> {
    let source =
        |program| known().programs.get(program).and_then(|units| units.first()).map(|unit| unit.source.clone());
    // SAFETY: both lists have `count` items, and the names are C strings.
    unsafe {
        let pairs = list(programs, count).iter().zip(list(names, count));
        pairs
            .filter_map(|(program, &name)| {
                Some((String::from_utf8_lossy(&c_text(name)).into_owned(), source(program)?))
            })
            .collect()
    }
}

/// The source is written before the build, which may be what crashes.
unsafe fn start_build(
    program: Word,
    options: *const c_char,
    headers: Vec<(String, Vec<u8>)>,
) -> Option<std::path::PathBuf> {
    let mut known = known();
    let unit = known.programs.get_mut(&program)?.first_mut()?;
    // SAFETY: options are null or a C string.
    (unit.options, unit.headers) = (unsafe { c_text(options) }, headers);
    record::start_build(unit)
}

fn link(linked: Word, inputs: &[Word]) {
    let mut known = known();
    match inputs.iter().map(|input| known.programs.get(input).cloned()).collect::<Option<Vec<_>>>() {
        Some(units) => known.programs.insert(linked, units.concat()),
        None => known.programs.remove(&linked),
    };
}

fn set_argument(kernel: Word, index: u32, argument: Argument) {
    known().arguments.entry(kernel).or_default().insert(index, argument);
}

fn clone_arguments(kernel: Word, clone: Word) {
    let mut known = known();
    let arguments = known.arguments.get(&kernel).cloned().unwrap_or_default();
    known.arguments.insert(clone, arguments);
}

/// # Safety
/// As `cl_loader_layers` requires of the loader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: *mut u32, size_needed: *mut usize) -> i32 {
    const API_VERSION: u32 = 0x4240;
    const INVALID_VALUE: i32 = -30;
    if name != API_VERSION || (!value.is_null() && size < size_of::<u32>()) {
        return INVALID_VALUE;
    }
    // SAFETY: each pointer is null or has room.
    unsafe {
        value.as_mut().into_iter().for_each(|version| *version = 100);
        size_needed.as_mut().into_iter().for_each(|needed| *needed = size_of::<u32>());
    }
    0
}

/// # Safety
/// As `cl_loader_layers` requires of the loader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(count: u32, next: *const Word, own_count: *mut u32, own: *mut *const Word) -> i32 {
    // SAFETY: the loader gives a table of `count` entries, and two places to write to.
    unsafe {
        let table = NEXT.get_or_init(|| list(next, count).to_vec()).clone().leak();
        install(table);
        (*own_count, *own) = (table.len() as u32, table.as_ptr());
    }
    record::note("started");
    0
}

/// Some loaders refuse a layer that lacks this.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    next: *const Word,
    own_count: *mut u32,
    own: *mut *const Word,
    _: *const c_void,
) -> i32 {
    // SAFETY: the same contract.
    unsafe { clInitLayer(count, next, own_count, own) }
}
