//! The loader layer that `watch`, `lint` and `capture` put into an application. `build.rs` makes a library of its own
//! from it, whose root is `library.rs`.
//!
//! Every function that takes a handle or a pointer gets the application's own, valid as OpenCL requires of it: that is
//! the one condition of all that is `unsafe` here.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

mod callbacks;
mod commands;
mod counted;
mod deferred;
mod driver;
mod follow;
mod hooks;
mod inputs;
mod kernels;
mod launches;
mod link;
mod loans;
mod memories;
mod objects;
mod programs;
mod queues;
mod recorder;
mod sites;
mod socket;
mod system;
mod tables;
mod watchpoint;
mod writes;

use std::ffi::{c_char, c_void};

use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};

use super::{call_log, tape, wire};
use crate::api::Handle;
use driver::{c_text, list};

/// # Safety
/// As `cl_loader_layers` requires of the loader.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetLayerInfo(name: u32, size: usize, value: *mut u32, size_needed: *mut usize) -> i32 {
    if name != CL_LAYER_API_VERSION || (!value.is_null() && size < size_of::<u32>()) {
        return CL_INVALID_VALUE;
    }
    value.as_mut().into_iter().for_each(|version| *version = CL_LAYER_API_VERSION_100);
    size_needed.as_mut().into_iter().for_each(|needed| *needed = size_of::<u32>());
    CL_SUCCESS
}

/// # Safety
/// As `cl_loader_layers` requires of the loader.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clInitLayer(
    count: u32,
    next: *const Handle,
    own_count: *mut u32,
    own: *mut *const Handle,
) -> i32 {
    *own = tables::layer_over(list(next, count)).as_ptr();
    *own_count = count;
    link::open();
    CL_SUCCESS
}

/// Some loaders refuse a layer that lacks this.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clInitLayerWithProperties(
    count: u32,
    next: *const Handle,
    own_count: *mut u32,
    own: *mut *const Handle,
    _: *const c_void,
) -> i32 {
    clInitLayer(count, next, own_count, own)
}

/// What a loader asks of a driver first.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetExtensionFunctionAddress(name: *const c_char) -> Handle {
    if c_text(name) == "clIcdGetPlatformIDsKHR" { tables::patch_drivers as *const () as Handle } else { 0 }
}
