//! Puts the application's calls on its tape, each before the driver gets it. The layer's own calls are not among them.

mod equivalents;
mod values;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use opencl_sys::*;
use rustc_hash::FxHashMap;

use super::tape::{Entry, MAX_CALLS, Tape};
use super::wire::HostChecks;
use super::{Handle, callbacks, follow, link, system};
use crate::api::ObjectKind;
use crate::trace::{Function, Gives, Id, Maker, TraceCall, UNKNOWN_ERROR, Value, pixel_size};

/// Any argument or result, as the word that it is passed in.
pub(super) trait Word: Copy {
    fn word(self) -> usize;
}

macro_rules! words {
    ($([$($generic:ident)?] $ty:ty),*) => {
        $(impl$(<$generic>)? Word for $ty {
            fn word(self) -> usize {
                self as usize
            }
        })*
    };
}
words!([] u32, [] i32, [] u64, [] usize, [T] *const T, [T] *mut T);

impl Word for () {
    fn word(self) -> usize {
        0
    }
}

/// Of a callback, only whether there is one.
impl<F: Copy> Word for Option<F> {
    fn word(self) -> usize {
        self.is_some().into()
    }
}

/// Why no more calls can be recorded.
type Obstacle = String;

struct Recorder {
    tape: Tape,
    calls: u32,
    main_thread: usize,
    bytes: usize,
    objects: FxHashMap<(ObjectKind, Handle), Id>,
    /// Each image's bytes a pixel, and whether it is an array of rows.
    images: FxHashMap<Id, (usize, bool)>,
    /// Shared virtual memory, by its start, with its size.
    allocations: BTreeMap<Handle, (Id, usize)>,
    mappings: Vec<Mapping>,
    device: Handle,
    has_queue: bool,
    /// A loop that polls would fill the tape.
    last_query: Option<(Function, Vec<Value>)>,
}

struct Mapping {
    address: Handle,
    /// 0 for shared virtual memory.
    memory: Handle,
    pointer: Value,
    /// Of what the host may have changed by the unmap.
    stored: usize,
    /// Of what it may load until then, if the map did not block.
    loaded: usize,
}

static RECORDER: Mutex<Option<Recorder>> = Mutex::new(None);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

thread_local!(static LAST_CALL: Cell<Id> = const { Cell::new(0) });

/// The last that this thread has put on the tape.
pub(super) fn last_call() -> Id {
    LAST_CALL.get()
}

fn with_recorder<T>(work: impl FnOnce(&mut Recorder) -> Result<T, Obstacle>) -> Option<T> {
    // Its objects are its parent's, and so is the tape.
    extern "C" fn stop_in_child() {
        HAS_STOPPED.store(true, Relaxed);
    }
    let mut recorder = RECORDER.lock().unwrap_or_else(PoisonError::into_inner);
    if recorder.is_none() && !HAS_STOPPED.load(Relaxed) {
        system::in_forked_child(stop_in_child);
        *recorder = link::log_path().map(|log| Recorder::new(Tape::beside(log)));
    }
    let result = work(recorder.as_mut()?);
    if let Err(why) = &result {
        HAS_STOPPED.store(true, Relaxed);
        let _ = recorder.take()?.tape.append(&Entry::Stopped(why.clone()));
    }
    result.ok()
}

/// Functions that change nothing which a later call depends on.
fn is_left_out(name: &str) -> bool {
    let is_notice = name.ends_with("DestructorCallback") || name == "clSetProgramReleaseCallback";
    name.starts_with("clGet") || name.starts_with("clUnload") || name.ends_with("Device") || is_notice
}

#[inline(always)]
pub(super) unsafe fn around<R: Word>(name: &'static str, words: &[usize], call: impl FnOnce() -> R) -> R {
    if link::checks() != HostChecks::Observe || HAS_STOPPED.load(Relaxed) {
        return call();
    }
    let began = before(name, words);
    let result = call();
    after(name, began, words, result.word());
    result
}

unsafe fn before(name: &str, words: &[usize]) -> Option<TraceCall> {
    match Function::named(name) {
        Some(function) => {
            with_recorder(|recorder| recorder.begin(function, words).map_err(|why| format!("{name} {why}")))?
        }
        None if is_left_out(name) || equivalents::has_one(name, words) => None,
        None => with_recorder(|_| Err(format!("{name} cannot be replayed"))),
    }
}

unsafe fn after(name: &str, began: Option<TraceCall>, words: &[usize], result: usize) {
    let end = |began: Option<TraceCall>, words: &[usize], result| {
        began.into_iter().for_each(|call| _ = with_recorder(|recorder| recorder.end(&call, words, result)));
    };
    end(began, words, result);
    equivalents::each(name, words, result, |name, words, made| end(before(name, words), words, made));
}

impl Recorder {
    fn new(tape: Tape) -> Recorder {
        Recorder {
            tape,
            calls: 0,
            main_thread: follow::thread(),
            bytes: 0,
            objects: FxHashMap::default(),
            images: FxHashMap::default(),
            allocations: BTreeMap::new(),
            mappings: Vec::new(),
            device: 0,
            has_queue: false,
            last_query: None,
        }
    }

    fn append(&mut self, entry: &Entry) -> Result<(), Obstacle> {
        self.tape.append(entry).map_err(|error| format!("could not be written down: {error}"))
    }

    fn add(&mut self, function: Function, arguments: Vec<Value>) -> Result<TraceCall, Obstacle> {
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return Err(format!("passes the limit of {MAX_CALLS} calls"));
        }
        let maker = match (callbacks::registration(), follow::thread()) {
            (Some(registration), _) => Maker::Callback(registration),
            (None, thread) if thread == self.main_thread => Maker::Main,
            (None, thread) => Maker::Thread(thread),
        };
        let call = TraceCall { id: 2 * self.calls, function, arguments, maker, refused: None, is_repeated: false };
        LAST_CALL.set(call.id);
        self.append(&Entry::Began(call.clone())).map(|()| call)
    }

    /// A load or a store of the host's own.
    fn add_access(&mut self, name: &str, arguments: Vec<Value>) -> Result<(), Obstacle> {
        self.add(Function::named(name).expect("the table has it"), arguments).map(drop)
    }

    unsafe fn begin(&mut self, function: Function, words: &[usize]) -> Result<Option<TraceCall>, Obstacle> {
        let arguments =
            match (0..words.len()).map(|index| self.value(function, words, index)).collect::<Result<Vec<_>, _>>() {
                Err(_) if function.is_plain_query() => return Ok(None),
                arguments => arguments?,
            };
        let query = function.name().starts_with("clGet").then(|| (function, arguments.clone()));
        let earlier = std::mem::replace(&mut self.last_query, query);
        if earlier.is_some() && earlier == self.last_query {
            return Ok(None);
        }
        match function.name() {
            "clEnqueueUnmapMemObject" => self.unmap(words[1], words[2])?,
            "clEnqueueSVMUnmap" => self.unmap(0, words[1])?,
            "clSVMFree" => _ = self.allocations.remove(&words[1]),
            _ => {}
        }
        self.add(function, arguments).map(Some)
    }

    unsafe fn unmap(&mut self, memory: Handle, address: Handle) -> Result<(), Obstacle> {
        let place = self.mappings.iter().position(|mapping| (mapping.memory, mapping.address) == (memory, address));
        let Some(Mapping { pointer, stored, loaded, .. }) = place.map(|place| self.mappings.remove(place)) else {
            return Ok(());
        };
        if stored > 0 {
            let bytes = self.input(address, stored, false)?;
            self.add_access("store", vec![pointer, bytes, Value::Number(stored as u64)])
        } else if loaded > 0 {
            self.add_access("load", vec![pointer, Value::Number(loaded as u64)])
        } else {
            Ok(())
        }
    }

    unsafe fn end(&mut self, call: &TraceCall, words: &[usize], result: usize) -> Result<(), Obstacle> {
        let place_of =
            |wanted: Value| call.arguments.iter().position(|own| *own == wanted).map_or(0, |index| words[index]);
        let status = match call.function.gives() {
            Gives::Status => result as i32,
            Gives::New(_) | Gives::Pointer if result == 0 => {
                (place_of(Value::Status) as *const i32).as_ref().copied().unwrap_or(UNKNOWN_ERROR)
            }
            _ => CL_SUCCESS,
        };
        self.append(&Entry::Returned { call: call.id, status })?;
        if status != CL_SUCCESS {
            return Ok(());
        }
        if let Gives::New(kind) = call.function.gives() {
            self.objects.insert((kind, result), call.id);
        }
        let event = (place_of(Value::NewEvent) as *const Handle).as_ref();
        self.objects.extend(event.map(|&event| ((ObjectKind::Event, event), call.id + 1)));
        let own = Value::Pointer { base: call.id, offset: 0 };
        let (memory, address, pointer, flags, size) = match (call.name(), &call.arguments[..]) {
            ("clSVMAlloc", _) => {
                self.allocations.insert(result, (call.id, words[2]));
                return Ok(());
            }
            ("clCreateImage", [_, _, Value::Numbers(format), Value::Image(shape, _), ..]) => {
                let is_array_of_rows = shape[0] == u64::from(CL_MEM_OBJECT_IMAGE1D_ARRAY);
                self.images.extend(pixel_size(format[0], format[1]).map(|size| (call.id, (size, is_array_of_rows))));
                return Ok(());
            }
            ("clEnqueueMapBuffer", _) => (words[1], result, own, words[3] as u64, words[5]),
            // Its pitches may differ in a replay.
            ("clEnqueueMapImage", _) => (words[1], result, own, 0, 0),
            ("clEnqueueSVMMap", [_, _, _, pointer, ..]) => (0, words[3], pointer.clone(), words[2] as u64, words[4]),
            _ => return Ok(()),
        };
        let reads = flags & CL_MAP_READ != 0;
        if reads && call.blocks() {
            self.add_access("load", vec![pointer.clone(), Value::Number(size as u64)])?;
        }
        let stored = if flags == CL_MAP_READ { 0 } else { size };
        let loaded = if reads && !call.blocks() { size } else { 0 };
        self.mappings.push(Mapping { address, memory, pointer, stored, loaded });
        Ok(())
    }
}
