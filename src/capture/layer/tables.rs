//! Where calls go on to, and the way into a process whose loader has no layers, as that of NVIDIA's toolkit.
//!
//! Such a loader is given this library as one more driver, which has no platform. When it is asked for them, it puts
//! the hooks into the real drivers' own dispatch tables.

use std::ffi::c_char;
use std::sync::{OnceLock, PoisonError, RwLock};

use super::driver::{Word, c_text, call_at, list};
use super::{install, link, system};

/// The next layer's table.
pub(super) static NEXT: OnceLock<Vec<Word>> = OnceLock::new();
/// The address of each driver's table that holds the hooks, and what it held before.
static PATCHED: RwLock<Vec<(Word, Vec<Word>)>> = RwLock::new(Vec::new());
/// Their first argument is no object, so it would not tell which driver is meant.
const WITHOUT_OBJECT: [usize; 3] = [4, 5, 65];

/// The function that serves `object` at this place in the table.
pub(super) unsafe fn entry(slot: usize, object: Word) -> Word {
    let patched = PATCHED.read().unwrap_or_else(PoisonError::into_inner);
    let is_own = |table: Word| object != 0 && !WITHOUT_OBJECT.contains(&slot) && *(object as *const Word) == table;
    let own = patched.iter().find(|(table, _)| is_own(*table)).map(|(_, entries)| entries);
    let entries = own.or(NEXT.get()).or(patched.first().map(|(_, entries)| entries));
    entries.and_then(|entries| entries.get(slot).copied()).unwrap_or(0)
}

/// A loader starts its layers after its drivers. Where it does, they are the better way in.
pub(super) unsafe fn restore() {
    for (table, entries) in PATCHED.write().unwrap_or_else(PoisonError::into_inner).drain(..) {
        system::overwrite(table, &entries);
    }
}

/// Stands for `clIcdGetPlatformIDsKHR`.
pub(super) unsafe extern "system" fn patch_drivers(_room: u32, _platforms: Word, _count: Word) -> i32 {
    const NO_PLATFORM: i32 = -1001;
    for find in system::other_drivers() {
        let ask = call_at!(find, c"clIcdGetPlatformIDsKHR".as_ptr() => *const c_char; Word);
        let mut platforms = [0; 64];
        let mut count = 0;
        if ask != 0 && call_at!(ask, 64 => u32, platforms.as_mut_ptr() => *mut Word, &mut count => *mut u32; i32) == 0 {
            platforms.iter().take(count as usize).for_each(|&platform| patch(platform));
        }
    }
    link::open();
    NO_PLATFORM
}

unsafe fn patch(platform: Word) {
    const VERSION: u32 = 0x0901;
    let table = *(platform as *const Word);
    let mut version = [0; 1024];
    let get_info = *(table as *const Word).add(1);
    call_at!(get_info, platform => Word, VERSION => u32, 1023 => usize, version.as_mut_ptr() => *mut c_char, 0 => Word; i32);
    // A table need not go past the functions of its platform's version.
    let length = match c_text(version.as_ptr()).split(' ').nth(1) {
        Some("1.2") => 108,
        Some("2.0") => 136,
        Some("2.1" | "2.2") => 139,
        Some(version) if version >= "3" => 148,
        _ => return,
    };
    let mut patched = PATCHED.write().unwrap_or_else(PoisonError::into_inner);
    if patched.iter().all(|(known, _)| *known != table) {
        let entries = list(table as *const Word, length).to_vec();
        let mut hooked = entries.clone();
        install(&mut hooked);
        WITHOUT_OBJECT.iter().for_each(|&slot| hooked[slot] = entries[slot]);
        system::overwrite(table, &hooked);
        patched.push((table, entries));
    }
}
