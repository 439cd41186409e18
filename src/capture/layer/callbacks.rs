//! The application's callbacks, each wrapped so that the layer knows when it runs.

use std::cell::Cell;
use std::ffi::c_void;

use opencl_sys::{CL_COMPLETE, CL_SUCCESS, cl_event};

use super::Handle;
use super::driver::next;
use super::follow::checking;
use super::recorder;
use crate::api::CommandId;
use crate::trace::Id;

pub(super) type EventCallback = unsafe extern "C" fn(cl_event, i32, *mut c_void);
pub(super) type Destructor = unsafe extern "C" fn(*mut c_void, *mut c_void);

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

thread_local!(static REGISTRATION: Cell<Option<Id>> = const { Cell::new(None) });

/// The recorded call that has set the event's callback in which this thread is.
pub(super) fn registration() -> Option<Id> {
    REGISTRATION.get()
}

/// A callback may enqueue a kernel, but must not wait for anything.
pub(super) fn is_inside() -> bool {
    IS_INSIDE.get()
}

fn inside(callback: impl FnOnce()) {
    let outer = IS_INSIDE.replace(true);
    callback();
    IS_INSIDE.set(outer);
}

/// Gives `register` the wrapper's data, which is freed when the wrapper runs.
unsafe fn boxed<T>(data: T, register: impl FnOnce(*mut c_void) -> i32) -> i32 {
    let data = Box::into_raw(Box::new(data));
    let status = register(data.cast());
    if status != CL_SUCCESS {
        drop(Box::from_raw(data));
    }
    status
}

pub(super) unsafe fn set_on_event(event: cl_event, state: i32, callback: EventCallback, data: *mut c_void) -> i32 {
    type Data = (EventCallback, *mut c_void, Option<CommandId>, Id);
    unsafe extern "C" fn wrapper(event: cl_event, status: i32, boxed: *mut c_void) {
        let (callback, data, command, registration) = *Box::from_raw(boxed.cast::<Data>());
        if let Some(command) = command.filter(|_| status <= CL_COMPLETE) {
            let mut checker = checking();
            checker.model.complete(command);
            checker.settle();
        }
        let outer = REGISTRATION.replace(Some(registration));
        inside(|| callback(event, status, data));
        REGISTRATION.set(outer);
    }
    let command = checking().model.register_callback(event as Handle);
    boxed::<Data>((callback, data, command, recorder::last_call()), |boxed| {
        next!(clSetEventCallback(event, state, Some(wrapper), boxed))
    })
}

pub(super) unsafe fn set_destructor(
    callback: Option<Destructor>,
    data: *mut c_void,
    register: impl FnOnce(Option<Destructor>, *mut c_void) -> i32,
) -> i32 {
    type Data = (Destructor, *mut c_void);
    unsafe extern "C" fn wrapper(object: *mut c_void, boxed: *mut c_void) {
        let (callback, data) = *Box::from_raw(boxed.cast::<Data>());
        let mut checker = checking();
        checker.model.run_destructor();
        checker.settle();
        drop(checker);
        inside(|| callback(object, data));
    }
    match callback {
        Some(callback) => boxed::<Data>((callback, data), |boxed| register(Some(wrapper), boxed)),
        None => register(None, data),
    }
}
