//! Follows each program's source through compiling, linking and binaries.

use std::ffi::{CStr, c_char};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::driver::{About, Word, c_text, describe, device_of_program, list};
use super::launches::Obstacle;
use super::link::tell;
use super::objects::known;
use super::wire::{Message, WireProgram, WireUnit};

#[derive(Clone)]
pub(super) struct Source {
    pub program: Arc<WireProgram>,
    pub digest: u64,
    /// A binary keeps the options that it was built with.
    is_binary: bool,
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Source {
    fn of(units: Vec<WireUnit>, link_options: String) -> Source {
        let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into();
        let program = Arc::new(WireProgram { units, link_options, folder });
        Source { digest: digest(&program), program, is_binary: false }
    }
}

pub(super) const SPIR_V: Obstacle = "its program is SPIR-V, and clreduce needs OpenCL C source";
pub(super) const BUILT_IN: Obstacle = "it is built into the driver, and has no source";
const BINARY: Obstacle = "its program came as a binary; turn off the application's kernel cache";

pub(super) fn source_of(program: Word) -> Result<Source, Obstacle> {
    known().programs.get(&program).cloned().unwrap_or(Err("its program was made by a call that clreduce does not know"))
}

fn remember(program: Word, source: Result<Source, Obstacle>) -> Word {
    known().programs.extend((program != 0).then_some((program, source)));
    program
}

pub(super) fn add_sourceless(program: Word, why: Obstacle) -> Word {
    remember(program, Err(why))
}

/// The text is copied now, because some drivers will not give it back later.
pub(super) unsafe fn add_source(program: Word, strings: &[*const c_char], lengths: &[usize]) -> Word {
    let part = |(index, &string): (usize, &*const c_char)| match lengths.get(index) {
        None | Some(0) => CStr::from_ptr(string).to_bytes(),
        Some(&length) => slice::from_raw_parts(string.cast(), length),
    };
    let source = || strings.iter().enumerate().flat_map(part).copied().filter(|&byte| byte != 0).collect();
    if program == 0 {
        return 0;
    }
    remember(program, Ok(Source::of(vec![WireUnit { source: source(), ..WireUnit::default() }], String::new())))
}

pub(super) unsafe fn add_binary(program: Word, binaries: &[*const u8], lengths: &[usize]) -> Word {
    let first = binaries.first().zip(lengths.first()).filter(|_| program != 0);
    const SPIR_V_MARK: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
    let Some(binary) = first.map(|(&bytes, &length)| slice::from_raw_parts(bytes, length)) else { return program };
    let source = known().binaries.get(&digest(binary)).cloned();
    remember(program, source.ok_or(if binary.starts_with(&SPIR_V_MARK) { SPIR_V } else { BINARY }))
}

/// An application that fills its own cache of binaries often loads them again at once.
pub(super) unsafe fn note_binaries(status: i32, program: Word, name: u32, size: usize, value: Word) -> i32 {
    const SIZES: u32 = 0x1165;
    const BINARIES: u32 = 0x1166;
    if let Some(source) = source_of(program).ok().filter(|_| status == 0 && name == BINARIES) {
        let binaries = list(value as *const *const u8, (size / size_of::<Word>()) as u32);
        for (&bytes, length) in
            binaries.iter().zip(About::Program.list(program, SIZES)).filter(|(bytes, _)| !bytes.is_null())
        {
            let key = digest(slice::from_raw_parts(bytes, length));
            known().binaries.insert(key, Source { is_binary: true, ..source.clone() });
        }
    }
    status
}

pub(super) unsafe fn headers(names: &[*const c_char], programs: &[Word]) -> Vec<(String, Vec<u8>)> {
    let header =
        |(&name, &program)| Some((c_text(name), source_of(program).ok()?.program.units.first()?.source.clone()));
    names.iter().zip(programs).filter_map(header).collect()
}

pub(super) unsafe fn build(
    program: Word,
    devices: &[Word],
    options: *const c_char,
    headers: Vec<(String, Vec<u8>)>,
    call: impl FnOnce() -> i32,
) -> i32 {
    let Some(old) = source_of(program).ok().filter(|source| !source.is_binary) else { return call() };
    let unit = WireUnit { source: old.program.units[0].source.clone(), options: c_text(options), headers };
    let source = Source::of(vec![unit], String::new());
    remember(program, Ok(source.clone()));
    announced(&source, devices, program, call, |status| *status)
}

pub(super) unsafe fn link(
    inputs: &[Word],
    devices: &[Word],
    options: *const c_char,
    call: impl FnOnce() -> Word,
) -> Word {
    const LINK_FAILURE: i32 = -17;
    let sources: Vec<Source> = match inputs.iter().map(|&input| source_of(input)).collect() {
        Ok(sources) if !inputs.is_empty() => sources,
        other => return remember(call(), Err(other.err().unwrap_or(BINARY))),
    };
    let units = sources.iter().flat_map(|source| source.program.units.clone()).collect();
    let source = Source::of(units, c_text(options));
    let linked = announced(&source, devices, inputs[0], call, |linked| if *linked == 0 { LINK_FAILURE } else { 0 });
    remember(linked, Ok(source))
}

/// clreduce gets the source before the build, which may be what crashes.
unsafe fn announced<T>(
    source: &Source,
    devices: &[Word],
    program: Word,
    call: impl FnOnce() -> T,
    status: impl Fn(&T) -> i32,
) -> T {
    static BUILDS: AtomicU64 = AtomicU64::new(0);
    let device = describe(devices.first().copied().unwrap_or_else(|| device_of_program(program)));
    let id = BUILDS.fetch_add(1, Ordering::Relaxed);
    tell(&Message::Building { id, device, program: source.program.clone() });
    let result = call();
    tell(&Message::Built { id, status: status(&result) });
    result
}
