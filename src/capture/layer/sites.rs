//! Where a call comes from. Each stack is looked up once, and then known by a number.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::call_log::SITE_BITS;
use super::link::tell;
use super::wire::{CallSite, Frame, Message};
use super::{Handle, system};

/// The layer's and the loader's frames are among them. Each costs every call a fraction of a microsecond.
const DEPTH: usize = 9;
const MAX_SHOWN: usize = 4;
/// Past this many, a function's calls share one site with no stack. The rest of the numbers are for those.
const MAX_SITES: u32 = (1 << SITE_BITS) - 1024;
/// A site's first calls get the checks that cost time by the byte, and after those ever fewer.
const FIRST_SAMPLED: u64 = 16;

type Stack = [Handle; DEPTH];

#[derive(Default)]
struct Sites {
    /// Each with the number of its calls.
    ids: FxHashMap<(&'static str, Stack), (u32, u64)>,
    frames: FxHashMap<Handle, Vec<Frame>>,
}

/// Not held while an address is looked up: the dynamic linker has a lock, and a library's constructor may call OpenCL.
fn sites() -> MutexGuard<'static, Sites> {
    static SITES: LazyLock<Mutex<Sites>> = LazyLock::new(Mutex::default);
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// clreduce has been told of none of them in this process.
pub(super) fn forget() {
    sites().ids.clear();
}

/// The site of the call in progress, and whether that call is to be sampled.
#[inline(always)]
pub(super) unsafe fn of_caller(function: &'static str) -> (u32, bool) {
    let mut stack = [0; DEPTH];
    let mut free = stack.iter_mut();
    backtrace::trace(|frame| free.next().map(|place| *place = frame.ip() as Handle).is_some() && free.len() > 0);
    of_stack(function, stack)
}

/// The site of an instruction that is no call, by the address that follows it.
pub(super) unsafe fn of_instruction(address: Handle) -> u32 {
    of_stack("", std::array::from_fn(|depth| if depth == 0 { address } else { 0 })).0
}

unsafe fn of_stack(function: &'static str, stack: Stack) -> (u32, bool) {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    if let Some((id, calls)) = sites().ids.get_mut(&(function, stack)) {
        *calls += 1;
        return (*id, *calls <= FIRST_SAMPLED || calls.is_power_of_two());
    }
    if COUNT.load(Relaxed) >= MAX_SITES && stack != [0; DEPTH] {
        return of_stack(function, [0; DEPTH]);
    }
    let addresses = stack.into_iter().filter(|&address| address != 0).skip_while(|&address| is_plumbing(address));
    let frames = addresses.take(MAX_SHOWN).flat_map(|address| frames_at(address)).collect();
    let id = COUNT.fetch_add(1, Relaxed);
    tell(&Message::Site { id, site: CallSite { function: function.into(), frames } });
    (sites().ids.entry((function, stack)).or_insert((id, 1)).0, true)
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase()
}

/// Whether it is in this layer or in a loader.
pub(super) unsafe fn is_plumbing(address: Handle) -> bool {
    let is_loader =
        |name: &str| name.starts_with("libopencl.") || name.starts_with("libopencl-") || name == "opencl.dll";
    let own = system::library_at(forget as *const () as Handle);
    system::library_at(address).is_some_and(|library| is_loader(&file_name(&library)) || Some(library) == own)
}

/// Several, if functions are inlined there.
unsafe fn frames_at(address: Handle) -> Vec<Frame> {
    if let Some(known) = sites().frames.get(&address) {
        return known.clone();
    }
    let library = system::library_at(address);
    let mut frames = Vec::new();
    backtrace::resolve(address as _, |symbol| {
        let file = symbol.filename().map(|path| path.to_string_lossy().into_owned());
        frames.push(Frame {
            library: library.clone(),
            function: symbol.name().map(|name| name.to_string()),
            place: file.zip(symbol.lineno()).map(|(file, line)| (file, line, symbol.colno())),
        });
    });
    if frames.is_empty() {
        frames.push(Frame { library, ..Frame::default() });
    }
    sites().frames.insert(address, frames.clone());
    frames
}
