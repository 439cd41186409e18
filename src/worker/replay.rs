//! Makes a trace's calls, and no others.

use std::ffi::{CString, c_void};
use std::fs::File;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use memmap2::MmapMut;
use opencl_sys::cl_image_desc;
use rustc_hash::FxHashMap;

use super::{Fate, crash_handler};
use crate::os;
use crate::trace::{Check, Deviation, Gives, Id, Parameter, Patience, Plan, PlannedCall, TraceCall, Value, data};

/// In the child's working folder. It holds the id of the call in progress, for after a crash.
pub(super) const PROGRESS_FILE: &str = "progress";
const PAGE: usize = 4096;

/// Every parameter of OpenCL's is passed as an integer. To pass more than a function has is harmless where the caller
/// clears the stack, as it does on every 64-bit system.
type AnyFunction = unsafe extern "C" fn(
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
) -> usize;

static CALLBACKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_callback(_event: *mut c_void, _status: i32, _data: *mut c_void) {
    CALLBACKS.fetch_add(1, SeqCst);
}

struct Replayer {
    device: usize,
    functions: FxHashMap<&'static str, AnyFunction>,
    /// Handles and pointers, and each call's output.
    values: FxHashMap<Id, usize>,
    /// By call and parameter. A driver may use these until the process ends, so none is freed.
    blocks: FxHashMap<(Id, usize), usize>,
    progress: &'static AtomicU64,
}

/// `on_hang` is called on another thread, and must end the process.
pub(super) fn replay(
    plan: &Plan,
    device: usize,
    patience: Patience,
    on_hang: impl FnOnce(Deviation) + Send + 'static,
) -> Result<Option<Deviation>, Fate> {
    let missing = |name: &str| Fate::Failed { call: name.into(), code: opencl_sys::CL_INVALID_OPERATION };
    // SAFETY: the loader is loaded already, and it stays.
    let loader = unsafe { libloading::Library::new(if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" }) };
    let loader = &*Box::leak(Box::new(loader.map_err(|_| missing("the loader"))?));
    let mut functions = FxHashMap::default();
    for name in
        plan.calls.iter().filter(|planned| planned.call.function.is_in_opencl()).map(|planned| planned.call.name())
    {
        // SAFETY: see `AnyFunction`.
        functions.insert(name, *unsafe { loader.get::<AnyFunction>(name.as_bytes()) }.map_err(|_| missing(name))?);
    }
    let progress = map_progress().map_err(|_| missing("the worker's folder"))?;
    std::thread::spawn(move || on_hang(Deviation::Hang { call: wait_for_stall(progress, patience) }));

    let mut replayer =
        Replayer { device, functions, values: FxHashMap::default(), blocks: FxHashMap::default(), progress };
    let [before, repeated, after] = plan.parts();
    let all = before.iter().chain((0..plan.turns).flat_map(|_| repeated)).chain(after);
    // SAFETY: the oracle has found the calls valid, and each pointer is to as much as its call names.
    let deviation = all.into_iter().find_map(|planned| unsafe { replayer.make(planned) });
    progress.store(0, SeqCst);
    Ok(deviation.or_else(|| missing_callbacks(plan.callbacks, patience.asleep / 2)))
}

fn map_progress() -> std::io::Result<&'static AtomicU64> {
    std::fs::write(PROGRESS_FILE, [0; 8])?;
    // SAFETY: the file is this process's own, and the mapping starts a page and is never unmapped.
    unsafe {
        let mapping = MmapMut::map_mut(&File::options().read(true).write(true).open(PROGRESS_FILE)?)?;
        Ok(AtomicU64::from_ptr(Box::leak(Box::new(mapping)).as_mut_ptr().cast()))
    }
}

/// Gives the call that does not return, or 0 if the process does not end.
fn wait_for_stall(progress: &AtomicU64, patience: Patience) -> Id {
    const TICK: Duration = Duration::from_millis(100);
    let mut last = (progress.load(SeqCst), os::own_cpu_time());
    let mut asleep = Duration::ZERO;
    let mut busy = Duration::ZERO;
    while asleep < patience.asleep && busy < patience.busy {
        std::thread::sleep(TICK);
        let now = (progress.load(SeqCst), os::own_cpu_time());
        let used = now.1.saturating_sub(last.1);
        asleep = if now.0 == last.0 && used < TICK / 20 { asleep + TICK } else { Duration::ZERO };
        busy = if now.0 == last.0 { busy + used.min(TICK) } else { Duration::ZERO };
        last = now;
    }
    last.0 as Id
}

fn missing_callbacks(wanted: u32, patience: Duration) -> Option<Deviation> {
    let started = Instant::now();
    while CALLBACKS.load(SeqCst) < wanted && started.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(5));
    }
    Some(CALLBACKS.load(SeqCst)).filter(|count| *count < wanted).map(Deviation::Callbacks)
}

impl Replayer {
    unsafe fn make(&mut self, PlannedCall { call, status: expected, checks }: &PlannedCall) -> Option<Deviation> {
        // The upper half counts calls, so that a loop shows as progress.
        self.progress.store(((self.progress.load(SeqCst) >> 32) + 1) << 32 | u64::from(call.id), SeqCst);
        let mut words = [0; 14];
        let mut lists: Vec<Vec<usize>> = Vec::new();
        let mut status = 0;
        let mut event = 0;
        for (index, value) in call.arguments.iter().enumerate() {
            words[index] = match value {
                Value::Status => &raw mut status as usize,
                Value::NewEvent => &raw mut event as usize,
                _ => self.word(call, index, &mut lists),
            };
        }
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = words;
        // SAFETY: as the caller promises.
        let result = unsafe {
            match self.functions.get(call.name()) {
                Some(function) => function(a, b, c, d, e, f, g, h, i, j, k, l, m, n),
                None if call.name() == "store" => {
                    std::ptr::copy(b as *const u8, a as *mut u8, c);
                    0
                }
                None => 0,
            }
        };
        match call.function.gives() {
            Gives::Status => status = result as i32,
            Gives::Nothing => {}
            Gives::New(_) | Gives::Pointer => {
                self.values.insert(call.id, result);
                status = if result == 0 && status == 0 { opencl_sys::CL_OUT_OF_RESOURCES } else { status };
            }
        }
        self.values.extend(call.event().map(|id| (id, event)));
        if call.builds() {
            // LLVM puts its own handlers in place.
            crash_handler::install();
        }
        if let Some(expected) = expected.filter(|expected| *expected != status) {
            return Some(Deviation::Status { call: call.id, got: status, expected });
        }
        // SAFETY: as the caller promises.
        checks.iter().find_map(|check| unsafe { self.compare(call.id, check) })
    }

    unsafe fn compare(&self, call: Id, Check { base, offset, expected }: &Check) -> Option<Deviation> {
        let start = self.values.get(base).filter(|start| **start != 0)? + offset;
        // SAFETY: as the caller promises.
        let got = unsafe { std::slice::from_raw_parts(start as *const u8, expected.len()) };
        let words = (got != &expected[..]).then(|| got.chunks(4).zip(expected.chunks(4)))?;
        let (index, (got, expected)) = words.enumerate().find(|(_, (got, expected))| got != expected)?;
        let check = Check { base: *base, offset: offset + 4 * index, expected: data(expected) };
        Some(Deviation::Data { call, check, got: got.into() })
    }

    /// `lists` keeps what the word points to, until the call has returned.
    fn word(&mut self, call: &TraceCall, index: usize, lists: &mut Vec<Vec<usize>>) -> usize {
        let mut list = |words: Vec<usize>| {
            lists.push(words);
            lists[lists.len() - 1].as_ptr() as usize
        };
        let known = |id: &Id| self.values.get(id).copied().unwrap_or(0);
        match (&call.arguments[index], call.function.parameters()[index]) {
            (Value::Null | Value::Status | Value::NewEvent, _) => 0,
            (Value::Number(number), _) => *number as usize,
            (Value::Count, _) => call.arguments[index + 1].count(),
            (Value::Device, Parameter::Devices) => list(vec![self.device]),
            (Value::Device, _) => self.device,
            (Value::Object(id), _) => known(id),
            (value @ (Value::HandleOf(_) | Value::Events(_) | Value::Objects(_)), _) => {
                list(value.ids().iter().map(known).collect())
            }
            (Value::Pointer { base, offset }, _) => known(base) + offset,
            (Value::Callback, _) => count_callback as *const () as usize,
            // A format is two numbers of 32 bits.
            (Value::Numbers(codes), Parameter::Format) => list(vec![(codes[1] << 32 | codes[0]) as usize]),
            (Value::Numbers(numbers), _) => list(numbers.iter().map(|&number| number as usize).collect()),
            (Value::Image(shape, buffer), _) => {
                let mut words: Vec<usize> = shape.iter().map(|&number| number as usize).collect();
                words.extend([0, buffer.as_ref().map_or(0, known)]);
                debug_assert_eq!(size_of_val(&words[..]), size_of::<cl_image_desc>());
                list(words)
            }
            (Value::Text(text), parameter) => {
                let text = CString::new(text.as_str()).unwrap_or_default();
                let start = self.block((call.id, index), text.as_bytes_with_nul(), 0, None);
                if matches!(parameter, Parameter::Sources) { list(vec![start]) } else { start }
            }
            (Value::Input { bytes, .. }, Parameter::Binaries) => {
                list(vec![self.block((call.id, index), bytes, 0, None)])
            }
            (Value::Input { bytes, skew }, _) => self.block((call.id, index), bytes, 0, *skew),
            (Value::Output { size, skew }, _) => {
                let start = self.block((call.id, index), &[], *size, *skew);
                self.values.insert(call.id, start);
                start
            }
        }
    }

    /// Memory that holds `bytes`, and then `zeros`.
    fn block(&mut self, key: (Id, usize), bytes: &[u8], zeros: usize, skew: Option<u16>) -> usize {
        *self.blocks.entry(key).or_insert_with(|| {
            let alignment = if skew.is_some() { PAGE } else { 128 };
            let skew = usize::from(skew.unwrap_or(0));
            let room = vec![0u8; alignment + skew + bytes.len() + zeros].leak();
            let start = room.as_ptr().align_offset(alignment) + skew;
            room[start..][..bytes.len()].copy_from_slice(bytes);
            room[start..].as_mut_ptr() as usize
        })
    }
}
