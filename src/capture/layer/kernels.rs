//! Each kernel's program and arguments, and whether it may reach memory beyond them.

use std::collections::{BTreeMap, BTreeSet};

use super::driver::{About, Word};
use super::objects::{Setting, known};
use super::programs::Program;

#[derive(Clone, Default)]
pub(super) struct Kernel {
    /// Its program's handle, and the program as it was when the kernel was made: no later build changes a kernel.
    pub program: Option<(Word, Program)>,
    pub arguments: BTreeMap<u32, Setting>,
    /// The names of the execution information that now gives it memory which no argument points to.
    indirect_access: BTreeSet<u32>,
}

impl Kernel {
    pub fn reaches_further(&self) -> bool {
        !self.indirect_access.is_empty()
    }
}

/// A kernel holds its program, which the application can get back from it.
fn remember(handle: Word, kernel: Kernel) -> Word {
    let mut known = known();
    if let Some((program, _)) = kernel.program.as_ref().filter(|_| handle != 0) {
        known.programs.retain(*program);
    }
    known.kernels.add(handle, kernel);
    handle
}

pub(super) fn add(kernel: Word, program: Word) -> Word {
    let program = known().programs.get(program).map(|found| (program, found.clone()));
    remember(kernel, Kernel { program, ..Kernel::default() })
}

pub(super) fn add_clone(kernel: Word, original: Word) -> Word {
    let state = known().kernels.get(original).cloned();
    remember(kernel, state.unwrap_or_default())
}

pub(super) unsafe fn add_all(status: i32, program: Word, room: &[Word]) -> i32 {
    let count = if status == 0 { About::Program.get(program, 0x1167) } else { 0 };
    room.iter().take(count).for_each(|&kernel| _ = add(kernel, program));
    status
}

pub(super) fn release(kernel: Word) {
    let mut known = known();
    if let Some((program, _)) = known.kernels.release(kernel).and_then(|kernel| kernel.program) {
        known.programs.release(program);
    }
}

/// A kernel that the driver takes but the layer does not know was made by an unseen call. Its launches still count.
fn change(status: i32, kernel: Word, edit: impl FnOnce(&mut Kernel)) -> i32 {
    if status == 0 {
        let kernels = &mut known().kernels;
        if kernels.get(kernel).is_none() {
            kernels.add(kernel, Kernel::default());
        }
        kernels.get_mut(kernel).map(edit);
    }
    status
}

pub(super) fn set_argument(status: i32, kernel: Word, index: u32, setting: impl FnOnce() -> Setting) -> i32 {
    change(status, kernel, |kernel| _ = kernel.arguments.insert(index, setting()))
}

pub(super) unsafe fn set_execution_info(status: i32, kernel: Word, name: u32, size: usize, value: *const u8) -> i32 {
    // Lists of pointers: OpenCL's own, Arm's, Intel's, and those of `cl_ext_buffer_device_address`.
    const LISTS: [u32; 4] = [0x11B6, 0x40B8, 0x4203, 0x5002];
    // Flags: for all of the process's memory, OpenCL's own and Arm's; and Intel's for each kind of unified memory.
    const FLAGS: [u32; 5] = [0x11B7, 0x40B9, 0x4200, 0x4201, 0x4202];
    if !LISTS.contains(&name) && !FLAGS.contains(&name) {
        return status;
    }
    change(status, kernel, |kernel| {
        let is_on = !value.is_null() && std::slice::from_raw_parts(value, size).iter().any(|&byte| byte != 0);
        if is_on {
            kernel.indirect_access.insert(name);
        } else {
            kernel.indirect_access.remove(&name);
        }
    })
}

#[test]
fn each_kind_of_indirect_access_counts_until_it_is_itself_turned_off() {
    let kernel = add(0x1000, 0);
    let reaches_after = |status, name, value: u32| {
        // SAFETY: the pointer is to as many bytes as are given.
        unsafe { set_execution_info(status, kernel, name, 4, value.to_ne_bytes().as_ptr()) };
        known().kernels.get(kernel).unwrap().reaches_further()
    };
    assert!(!reaches_after(-30, 0x4202, 1));
    assert!(!reaches_after(0, 0x41E5, 1));
    assert!(reaches_after(0, 0x4202, 1));
    assert!(reaches_after(0, 0x4200, 0));
    assert!(!reaches_after(0, 0x4202, 0));
}
