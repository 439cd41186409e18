//! Each kernel's program and arguments, and whether it may reach memory beyond them.

use std::collections::{BTreeMap, BTreeSet};

use opencl_sys::*;

use super::Handle;

use super::objects::{Setting, known};
use super::programs::Program;

#[derive(Clone, Default)]
pub(super) struct Kernel {
    /// Its program's handle, and the program as it was when the kernel was made: no later build changes a kernel.
    pub program: Option<(Handle, Program)>,
    pub arguments: BTreeMap<u32, Setting>,
    /// The names of the execution information that now gives it memory which no argument points to.
    indirect_access: BTreeSet<u32>,
    /// How many more launches are not to be offered, and how many were not since the last offer.
    to_skip: u64,
    pub skipped: u64,
}

impl Kernel {
    pub fn reaches_further(&self) -> bool {
        !self.indirect_access.is_empty()
    }
}

/// A kernel holds its program, which the application can get back from it.
fn remember(handle: Handle, kernel: Kernel) {
    let mut known = known();
    if let Some((program, _)) = &kernel.program {
        known.programs.retain(*program);
    }
    known.kernels.add(handle, kernel);
}

pub(super) fn add(kernel: Handle, program: Handle) {
    let program = known().programs.get(program).map(|found| (program, found.clone()));
    remember(kernel, Kernel { program, ..Kernel::default() })
}

pub(super) fn add_clone(kernel: Handle, original: Handle) {
    let state = known().kernels.get(original).cloned();
    remember(kernel, Kernel { to_skip: 0, skipped: 0, ..state.unwrap_or_default() })
}

/// Counts a launch that is not to be offered, if this is one.
pub(super) fn skips(kernel: Handle) -> bool {
    let mut known = known();
    let Some(kernel) = known.kernels.get_mut(kernel).filter(|kernel| kernel.to_skip > 0) else { return false };
    kernel.to_skip -= 1;
    kernel.skipped += 1;
    true
}

pub(super) fn skip_next(kernel: Handle, launches: u64) {
    if let Some(kernel) = known().kernels.get_mut(kernel) {
        kernel.to_skip = launches;
        kernel.skipped = 0;
    }
}

pub(super) fn release(kernel: Handle) {
    let mut known = known();
    if let Some((program, _)) = known.kernels.release(kernel).and_then(|kernel| kernel.program) {
        known.programs.release(program);
    }
}

/// A kernel that the driver takes but the layer does not know was made by an unseen call. Its launches still count.
fn change(status: i32, kernel: Handle, edit: impl FnOnce(&mut Kernel)) -> i32 {
    if status == 0 {
        let kernels = &mut known().kernels;
        if kernels.get(kernel).is_none() {
            kernels.add(kernel, Kernel::default());
        }
        kernels.get_mut(kernel).map(edit);
    }
    status
}

pub(super) fn set_argument(status: i32, kernel: Handle, index: u32, setting: impl FnOnce() -> Setting) -> i32 {
    change(status, kernel, |kernel| _ = kernel.arguments.insert(index, setting()))
}

pub(super) unsafe fn set_execution_info(status: i32, kernel: Handle, name: u32, size: usize, value: *const u8) -> i32 {
    const LISTS: [u32; 4] = [
        CL_KERNEL_EXEC_INFO_SVM_PTRS,
        CL_KERNEL_EXEC_INFO_SVM_PTRS_ARM,
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL,
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT,
    ];
    const FLAGS: [u32; 5] = [
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM,
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM_ARM,
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
    ];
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
    let kernel = 0x1000;
    add(kernel, 0);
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
