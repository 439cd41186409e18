//! Where calls go on to, and the way into a process whose loader has no layers, as that of NVIDIA's toolkit.
//!
//! Such a loader is given this library as one more driver, which has no platform. When it is asked for them, it puts
//! the hooks into the real drivers' own dispatch tables.

use std::ffi::{c_char, c_void};
use std::mem::{offset_of, transmute};
use std::ptr::null_mut;
use std::sync::{OnceLock, PoisonError, RwLock};

use opencl_sys::cl_icd::cl_icd_dispatch as Table;
use opencl_sys::{
    CL_PLATFORM_NOT_FOUND_KHR, CL_PLATFORM_VERSION, CL_SUCCESS, cl_platform_id, clIcdGetPlatformIDsKHR_t,
};

use super::driver::{c_text, list};
use super::{Handle, hooks, link, system};

const ENTRIES: usize = size_of::<Table>() / size_of::<Handle>();

/// The next layer's table.
static NEXT: OnceLock<Table> = OnceLock::new();
static PATCHED: RwLock<Vec<Patched>> = RwLock::new(Vec::new());

/// A driver's table that holds the hooks.
struct Patched {
    address: Handle,
    length: usize,
    original: &'static Table,
}

/// A real table may be longer or shorter than the one that this is built with.
fn table_of(entries: &[Handle]) -> Table {
    let all: [Handle; ENTRIES] = std::array::from_fn(|index| entries.get(index).copied().unwrap_or(0));
    // SAFETY: each entry is the address of its function, or null.
    unsafe { transmute(all) }
}

fn entries_of(table: Table) -> [Handle; ENTRIES] {
    // SAFETY: a table holds nothing but addresses.
    unsafe { transmute(table) }
}

pub(super) fn are_patched() -> bool {
    NEXT.get().is_none()
}

/// The functions that serve this object. With 0, those of the next layer.
pub(super) unsafe fn table_for(object: Handle) -> &'static Table {
    static EMPTY: OnceLock<Table> = OnceLock::new();
    if let Some(next) = NEXT.get() {
        return next;
    }
    let patched = PATCHED.read().unwrap_or_else(PoisonError::into_inner);
    // Every object starts with the address of its driver's table.
    let own = patched.iter().find(|patched| object != 0 && *(object as *const Handle) == patched.address);
    own.or(patched.first()).map_or_else(|| EMPTY.get_or_init(|| table_of(&[])), |patched| patched.original)
}

/// A process may hold two loaders. Both lead to the same drivers' objects, so the first one's table serves all hooks.
pub(super) unsafe fn layer_over(next: &[Handle]) -> &'static [Handle] {
    // A loader starts its layers after its drivers. Where it does, they are the better way in.
    for Patched { address, length, original } in PATCHED.write().unwrap_or_else(PoisonError::into_inner).drain(..) {
        system::overwrite(address, &entries_of(*original)[..length]);
    }
    let first = entries_of(*NEXT.get_or_init(|| table_of(next)));
    let mut hooked = table_of(next);
    hooks::install(&mut hooked);
    let own = next.to_vec().leak();
    for ((own, hooked), _) in own.iter_mut().zip(entries_of(hooked)).zip(first).filter(|(_, first)| *first != 0) {
        *own = hooked;
    }
    own
}

/// Stands for `clIcdGetPlatformIDsKHR`.
pub(super) unsafe extern "system" fn patch_drivers(_room: u32, _platforms: Handle, _count: Handle) -> i32 {
    for find in system::other_drivers() {
        let find = transmute::<Handle, unsafe extern "C" fn(*const c_char) -> *mut c_void>(find);
        let ask = transmute::<*mut c_void, clIcdGetPlatformIDsKHR_t>(find(c"clIcdGetPlatformIDsKHR".as_ptr()));
        let mut platforms = [null_mut(); 64];
        let mut count = 0;
        if ask.is_some_and(|ask| ask(platforms.len() as u32, platforms.as_mut_ptr(), &mut count) == CL_SUCCESS) {
            platforms.iter().take(count as usize).for_each(|&platform| patch(platform));
        }
    }
    link::open();
    CL_PLATFORM_NOT_FOUND_KHR
}

unsafe fn patch(platform: cl_platform_id) {
    let address = *platform.cast::<Handle>();
    let mut patched = PATCHED.write().unwrap_or_else(PoisonError::into_inner);
    let is_new = patched.iter().all(|known| known.address != address);
    let Some(get_info) = table_of(list(address as *const Handle, 2)).clGetPlatformInfo.filter(|_| is_new) else {
        return;
    };
    let mut version: [c_char; 1024] = [0; 1024];
    get_info(platform, CL_PLATFORM_VERSION, version.len() - 1, version.as_mut_ptr().cast(), null_mut());
    // A table need not go past the functions of its platform's version.
    let end = match c_text(version.as_ptr()).split(' ').nth(1) {
        Some("1.2") => offset_of!(Table, clCreateFromGLTexture),
        Some("2.0") => offset_of!(Table, clGetKernelSubGroupInfoKHR),
        Some("2.1" | "2.2") => offset_of!(Table, clEnqueueSVMMigrateMem),
        Some(version) if version >= "3" => offset_of!(Table, clSetContextDestructorCallback),
        _ => return,
    };
    let length = end / size_of::<Handle>();
    let original = &*Box::leak(Box::new(table_of(list(address as *const Handle, length as u32))));
    let mut hooked = *original;
    hooks::install(&mut hooked);
    // Their first argument is no object, so it would not tell which driver is meant.
    hooked.clCreateContextFromType = original.clCreateContextFromType;
    hooked.clGetExtensionFunctionAddress = original.clGetExtensionFunctionAddress;
    system::overwrite(address, &entries_of(hooked)[..length]);
    patched.push(Patched { address, length, original });
}
