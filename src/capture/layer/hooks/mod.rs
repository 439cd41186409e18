//! The layer's entry for each function of OpenCL.
//!
//! No signature is written here. Each entry is a closure, which gets its types from its place in `opencl-sys`'s table.

mod commands;
mod extensions;
mod objects;
mod programs;
mod queries;

use std::ffi::c_void;

use opencl_sys::CL_SUCCESS;
use opencl_sys::cl_icd::cl_icd_dispatch as Table;

use super::commands::outcome;
use super::{Handle, follow};
use crate::api::{Action, Object, ObjectKind, Outcome, Traits};

/// Makes a closure that captures nothing into a function with C's convention, of the type of `$like`. Its calls
/// are recorded under `$name`.
macro_rules! entry {
    ($like:expr, $name:expr, |$($parameter:ident),*| $body:expr) => {{
        #[allow(non_camel_case_types, clippy::type_complexity)]
        fn function_of<$($parameter,)* R, F: Fn($($parameter),*) -> R>(
            _: Option<unsafe extern "C" fn($($parameter),*) -> R>,
            _: F,
        ) -> unsafe extern "C" fn($($parameter),*) -> R {
            unsafe extern "C" fn entry<$($parameter,)* R, F: Fn($($parameter),*) -> R>($($parameter: $parameter),*) -> R {
                const { assert!(size_of::<F>() == 0) };
                std::mem::zeroed::<F>()($($parameter),*)
            }
            entry::<$($parameter,)* R, F>
        }
        function_of($like, |$($parameter),*| {
            use $crate::capture::layer::recorder::{Word, around};
            around($name, &[$(Word::word($parameter)),*], || $body)
        })
    }};
}

/// Puts entries into a table, where the driver has the function. `call` passes the call on as it is.
macro_rules! hooks {
    ($table:ident; $($name:ident($($parameter:ident),*) = |$call:ident| $body:expr;)*) => {$(
        $table.$name = $table.$name.and(Some($crate::capture::layer::hooks::entry!($table.$name, stringify!($name), |$($parameter),*| {
            let $call = $crate::capture::layer::hooks::Hooked {
                name: stringify!($name),
                pass_on: || $crate::capture::layer::driver::next!($name($($parameter),*)),
            };
            $body
        })));
    )*};
}
use {entry, hooks};

pub(super) unsafe fn install(table: &mut Table) {
    queries::install(table);
    objects::install(table);
    programs::install(table);
    commands::install(table);
    extensions::install(table);
}

/// A call of the application's.
struct Hooked<F> {
    name: &'static str,
    pass_on: F,
}

fn object(kind: ObjectKind, handle: *mut c_void) -> Object {
    (kind, handle as Handle)
}

impl<R, F: FnOnce() -> R> Hooked<F> {
    /// The same call, with more to do around it.
    fn around<S>(self, work: impl FnOnce(F) -> S) -> Hooked<impl FnOnce() -> S> {
        Hooked { name: self.name, pass_on: || work(self.pass_on) }
    }

    #[inline(always)]
    unsafe fn follow(self, objects: Vec<Object>, action: Action, outcome_of: impl FnOnce(&R) -> Outcome) -> R {
        let followed = follow::begin(self.name, objects, action);
        let result = (self.pass_on)();
        if let Some(followed) = followed {
            followed.end(outcome_of(&result));
        }
        result
    }

    /// For a call that changes nothing that the model knows.
    #[inline(always)]
    unsafe fn ask(self, objects: &[Object]) -> R {
        self.follow(objects.into(), Action::Ask, |_| outcome(CL_SUCCESS))
    }
}

impl<F: FnOnce() -> i32> Hooked<F> {
    #[inline(always)]
    unsafe fn act(self, objects: &[Object], action: Action) -> i32 {
        self.follow(objects.into(), action, |&status| outcome(status))
    }
}

impl<F: FnOnce() -> *mut c_void> Hooked<F> {
    /// `note` is for the layer's own records of the new object, and describes it to the model.
    #[inline(always)]
    unsafe fn create(
        self,
        action: Action,
        objects: &[Object],
        status: *const i32,
        note: impl FnOnce(Handle) -> Traits,
    ) -> *mut c_void {
        let followed = follow::begin(self.name, objects.into(), action);
        let made = (self.pass_on)();
        let outcome = match made as Handle {
            0 => outcome(error_in(status)),
            handle => Outcome { made: vec![(handle, note(handle))], ..Outcome::default() },
        };
        if let Some(followed) = followed {
            followed.end(outcome);
        }
        made
    }
}

/// For a call that has given null.
unsafe fn error_in(status: *const i32) -> i32 {
    status.as_ref().copied().filter(|&status| status != CL_SUCCESS).unwrap_or(crate::trace::UNKNOWN_ERROR)
}
