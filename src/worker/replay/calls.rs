//! Makes one call of a plan, on any thread, and checks what it gives.

use std::ffi::{CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use opencl_sys::cl_image_desc;
use rustc_hash::FxHashMap;

use crate::trace::{Check, Deviation, Gives, Id, Parameter, Plan, PlannedCall, TraceCall, Value, data};
use crate::worker::crash_handler;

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

type EventCallback = extern "C" fn(*mut c_void, i32, usize);

/// It takes no lock, which would keep the threads apart.
pub(super) struct Caller {
    device: usize,
    callback: EventCallback,
    functions: FxHashMap<&'static str, AnyFunction>,
    /// By id: handles and pointers, and each call's output.
    values: Vec<AtomicUsize>,
    /// By call and parameter. A driver may use these until the process ends, so none is freed.
    blocks: FxHashMap<(Id, usize), OnceLock<usize>>,
}

impl Caller {
    /// The error names what is missing.
    pub fn new(plan: &Plan, device: usize, callback: EventCallback) -> Result<Caller, &'static str> {
        // SAFETY: the loader is loaded already, and it stays.
        let loader = unsafe { libloading::Library::new(if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" }) };
        let loader = &*Box::leak(Box::new(loader.map_err(|_| "the loader")?));
        let calls = || plan.calls.iter().map(|planned| &planned.call);
        let mut functions = FxHashMap::default();
        for name in calls().filter(|call| call.function.is_in_opencl()).map(TraceCall::name) {
            // SAFETY: see `AnyFunction`.
            functions.insert(name, *unsafe { loader.get::<AnyFunction>(name.as_bytes()) }.map_err(|_| name)?);
        }
        let values = (0..=calls().map(|call| call.id + 1).max().unwrap_or(0)).map(|_| AtomicUsize::new(0)).collect();
        let has_block = |value: &Value| matches!(value, Value::Text(_) | Value::Input { .. } | Value::Output { .. });
        let blocks = calls()
            .flat_map(|call| {
                call.described().filter(|(.., value)| has_block(value)).map(|(index, ..)| (call.id, index))
            })
            .map(|key| (key, OnceLock::new()))
            .collect();
        Ok(Caller { device, callback, functions, values, blocks })
    }

    fn value(&self, id: Id) -> usize {
        self.values.get(id as usize).map_or(0, |value| value.load(SeqCst))
    }

    fn set(&self, id: Id, value: usize) {
        self.values[id as usize].store(value, SeqCst);
    }

    pub unsafe fn make(&self, PlannedCall { call, status: expected, checks }: &PlannedCall) -> Option<Deviation> {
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
                self.set(call.id, result);
                status = if result == 0 && status == 0 { opencl_sys::CL_OUT_OF_RESOURCES } else { status };
            }
        }
        call.event().into_iter().for_each(|id| self.set(id, event));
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
        let start = Some(self.value(*base)).filter(|&start| start != 0)? + offset;
        // SAFETY: as the caller promises.
        let got = unsafe { std::slice::from_raw_parts(start as *const u8, expected.len()) };
        let words = (got != &expected[..]).then(|| got.chunks(4).zip(expected.chunks(4)))?;
        let (index, (got, expected)) = words.enumerate().find(|(_, (got, expected))| got != expected)?;
        let check = Check { base: *base, offset: offset + 4 * index, expected: data(expected) };
        Some(Deviation::Data { call, check, got: got.into() })
    }

    /// `lists` keeps what the word points to, until the call has returned.
    fn word(&self, call: &TraceCall, index: usize, lists: &mut Vec<Vec<usize>>) -> usize {
        let mut list = |words: Vec<usize>| {
            lists.push(words);
            lists[lists.len() - 1].as_ptr() as usize
        };
        let known = |id: &Id| self.value(*id);
        match (&call.arguments[index], call.function.parameters()[index]) {
            (_, Parameter::Ignored) if call.arguments[..index].last() == Some(&Value::Callback) => call.id as usize,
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
            (Value::Callback, _) => self.callback as usize,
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
                self.set(call.id, start);
                start
            }
        }
    }

    /// Memory that holds `bytes`, and then `zeros`.
    fn block(&self, key: (Id, usize), bytes: &[u8], zeros: usize, skew: Option<u16>) -> usize {
        *self.blocks[&key].get_or_init(|| {
            let alignment = if skew.is_some() { PAGE } else { 128 };
            let skew = usize::from(skew.unwrap_or(0));
            let room = vec![0u8; alignment + skew + bytes.len() + zeros].leak();
            let start = room.as_ptr().align_offset(alignment) + skew;
            room[start..][..bytes.len()].copy_from_slice(bytes);
            room[start..].as_mut_ptr() as usize
        })
    }
}
