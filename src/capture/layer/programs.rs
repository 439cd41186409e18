//! Follows each program's source through compiling, linking and binaries.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl_sys::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};

use super::Handle;
use super::driver::{About, c_text, describe, devices_of_program, list};
use super::launches::Obstacle;
use super::link::tell;
use super::objects::known;
use super::wire::{Message, WireProgram, WireUnit};

pub(super) const SPIR_V: Obstacle = "its program is SPIR-V, and clreduce needs OpenCL C source";
pub(super) const BUILT_IN: Obstacle = "it is built into the driver, and has no source";
pub(super) const UNKNOWN: Obstacle = "its program was made by a call that clreduce does not know";
const BINARY: Obstacle = "its program came as a binary; turn off the application's kernel cache";
const UNSEEN_BUILD: Obstacle = "no build of its program was seen for its device";

/// All that one device's code was built from.
#[derive(Clone)]
pub(super) struct Source {
    pub program: Arc<WireProgram>,
    pub digest: u64,
}

type Build = Result<Source, Obstacle>;

#[derive(Clone, Default)]
pub(super) struct Program {
    /// Only a program that was made from text is changed by a build. Any other keeps the options that it came with.
    text: Option<Arc<[u8]>>,
    /// By device, since each may have been given other options.
    builds: BTreeMap<Handle, Build>,
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn wire_program(units: Vec<WireUnit>, link_options: String) -> Arc<WireProgram> {
    let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into();
    Arc::new(WireProgram { units, link_options, folder })
}

impl Source {
    fn of(units: Vec<WireUnit>, link_options: String) -> Source {
        let program = wire_program(units, link_options);
        Source { digest: digest(&program), program }
    }
}

impl Program {
    /// A sub-device may run its parent's build. That is known if all builds are the same.
    pub fn source_on(&self, device: Handle) -> Build {
        let identity = |build: &Build| build.as_ref().map(|source| source.digest).map_err(|why| *why);
        let is_common = |first: &&Build| self.builds.values().all(|build| identity(build) == identity(first));
        let build = self.builds.get(&device).or_else(|| self.builds.values().next().filter(is_common));
        build.cloned().unwrap_or(Err(UNSEEN_BUILD))
    }
}

fn source_of(program: Handle, device: Handle) -> Build {
    known().programs.get(program).ok_or(UNKNOWN)?.source_on(device)
}

fn text_of(program: Handle) -> Option<Arc<[u8]>> {
    known().programs.get(program)?.text.clone()
}

fn add_built(program: Handle, builds: impl IntoIterator<Item = (Handle, Build)>) -> Handle {
    let builds = builds.into_iter().collect();
    known().programs.add(program, Program { text: None, builds });
    program
}

pub(super) fn add_sourceless(program: Handle, why: Obstacle) -> Handle {
    add_built(program, [(0, Err(why))])
}

/// The text is copied now, because some drivers will not give it back later.
pub(super) unsafe fn add_source(program: Handle, strings: &[*const c_char], lengths: &[usize]) -> Handle {
    let part = |(index, &string): (usize, &*const c_char)| match lengths.get(index) {
        None | Some(0) => CStr::from_ptr(string).to_bytes(),
        Some(&length) => slice::from_raw_parts(string.cast(), length),
    };
    let text = strings.iter().enumerate().flat_map(part).copied().filter(|&byte| byte != 0).collect();
    known().programs.add(program, Program { text: Some(text), builds: BTreeMap::new() });
    program
}

pub(super) unsafe fn add_binary(
    program: Handle,
    devices: &[Handle],
    binaries: &[*const u8],
    lengths: &[usize],
) -> Handle {
    const SPIR_V_MARK: [u8; 4] = 0x0723_0203_u32.to_le_bytes();

    let build = |(&bytes, &length)| {
        let binary = slice::from_raw_parts(bytes, length);
        let key = digest(binary);
        known().binaries.get(&key).cloned().ok_or(if binary.starts_with(&SPIR_V_MARK) { SPIR_V } else { BINARY })
    };
    add_built(program, devices.iter().copied().zip(binaries.iter().zip(lengths).map(build)))
}

/// An application that fills its own cache of binaries often loads them again at once.
pub(super) unsafe fn note_binaries(status: i32, program: Handle, name: u32, size: usize, value: Handle) -> i32 {
    if status != 0 || name != CL_PROGRAM_BINARIES {
        return status;
    }
    let binaries = list(value as *const *const u8, (size / size_of::<Handle>()) as u32);
    let lengths = About::Program.list(program, CL_PROGRAM_BINARY_SIZES);
    for ((&bytes, length), device) in binaries.iter().zip(lengths).zip(devices_of_program(program)) {
        if let Some(source) = source_of(program, device).ok().filter(|_| !bytes.is_null()) {
            let key = digest(slice::from_raw_parts(bytes, length));
            known().binaries.insert(key, source);
        }
    }
    status
}

pub(super) unsafe fn headers(names: &[*const c_char], programs: &[Handle]) -> Vec<(String, Vec<u8>)> {
    let header = |(&name, &program)| Some((c_text(name), text_of(program)?.to_vec()));
    names.iter().zip(programs).filter_map(header).collect()
}

/// For `clBuildProgram` and `clCompileProgram`.
pub(super) unsafe fn build(
    program: Handle,
    devices: &[Handle],
    options: *const c_char,
    headers: Vec<(String, Vec<u8>)>,
    call: impl FnOnce() -> i32,
) -> i32 {
    let Some(text) = text_of(program) else { return call() };
    let mut unit = WireUnit { source: text.to_vec(), options: c_text(options), headers, files: Vec::new() };
    unit.files = tell(&Message::ReadHeaders { program: wire_program(vec![unit.clone()], String::new()) }).files;
    let source = Source::of(vec![unit], String::new());
    let devices = if devices.is_empty() { devices_of_program(program) } else { devices.to_vec() };
    // This comes before the call, whose callback may already make kernels.
    let earlier: Vec<Option<Build>> =
        devices.iter().map(|&device| replace_build(program, device, Some(Ok(source.clone())))).collect();
    let status = announced(&source, devices.first().copied().unwrap_or(0), call);
    if status != 0 {
        // A driver that refuses a build keeps the code that it had.
        for (&device, build) in devices.iter().zip(earlier).rev() {
            replace_build(program, device, build);
        }
    }
    status
}

fn replace_build(program: Handle, device: Handle, build: Option<Build>) -> Option<Build> {
    let mut known = known();
    let builds = &mut known.programs.get_mut(program)?.builds;
    match build {
        Some(build) => builds.insert(device, build),
        None => builds.remove(&device),
    }
}

/// `call` takes the place for the status, since a link that fails may give a program too.
pub(super) unsafe fn link(
    inputs: &[Handle],
    devices: &[Handle],
    options: *const c_char,
    status: *mut i32,
    call: impl FnOnce(*mut i32) -> Handle,
) -> Handle {
    let are_known = !inputs.is_empty() && inputs.iter().all(|&input| known().programs.get(input).is_some());
    if !are_known {
        return add_sourceless(call(status), UNKNOWN);
    }
    let joined = |device: Handle| -> Build {
        let mut units = Vec::new();
        for &input in inputs {
            units.extend(source_of(input, device)?.program.units.iter().cloned());
        }
        Ok(Source::of(units, c_text(options)))
    };
    let devices = if devices.is_empty() { devices_of_program(inputs[0]) } else { devices.to_vec() };
    let builds: Vec<(Handle, Build)> = devices.into_iter().map(|device| (device, joined(device))).collect();
    let Some((device, source)) = builds.iter().find_map(|(device, build)| Some((*device, build.as_ref().ok()?))) else {
        return add_built(call(status), builds);
    };
    let mut linked = 0;
    let ending = announced(source, device, || {
        let mut ending = 0;
        linked = call(&raw mut ending);
        ending
    });
    status.as_mut().into_iter().for_each(|status| *status = ending);
    add_built(linked, builds)
}

/// clreduce gets the source before the build, which may be what crashes.
unsafe fn announced(source: &Source, device: Handle, call: impl FnOnce() -> i32) -> i32 {
    static BUILDS: AtomicU64 = AtomicU64::new(0);
    let id = BUILDS.fetch_add(1, Ordering::Relaxed);
    tell(&Message::Building { id, device: describe(device), program: source.program.clone() });
    let status = call();
    tell(&Message::Built { id, status });
    status
}

#[test]
fn each_device_has_its_own_build() {
    let build = |options: &str| Ok(Source::of(Vec::new(), options.into()));
    let options_on =
        |program: &Program, device| program.source_on(device).map(|source| source.program.link_options.clone());
    let mut program = Program { text: None, builds: [(1, build("one"))].into() };
    assert_eq!(options_on(&program, 3), Ok("one".into()));
    program.builds.insert(2, build("two"));
    assert_eq!(options_on(&program, 1), Ok("one".into()));
    assert_eq!(options_on(&program, 2), Ok("two".into()));
    assert_eq!(options_on(&program, 3), Err(UNSEEN_BUILD));
}
