//! Programs, kernels and their arguments.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::*;

use super::super::driver::{About, handles, list, next};
use super::super::follow::checking;
use super::super::objects::{Setting, known};
use super::super::{kernels, programs};
use super::{Handle, Hooked, Table, hooks, object, outcome};
use crate::api::Action::{Release, Retain};
use crate::api::ObjectKind::{Context, Kernel, Program};
use crate::api::{Action, Argument, Object, Outcome, Traits};

pub(super) unsafe fn install(table: &mut Table) {
    hooks! { table;
        clCreateProgramWithSource(context, count, strings, lengths, status) = |call| call
            .program(context, status, |made| programs::add_source(made, list(strings, count), list(lengths, count)));
        clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, status) = |call| call
            .program(context, status, |made| {
                programs::add_binary(made, handles(devices, count), list(binaries, count), list(lengths, count))
            });
        clCreateProgramWithIL(context, code, length, status) =
            |call| call.program(context, status, |made| programs::add_sourceless(made, programs::SPIR_V));
        clCreateProgramWithBuiltInKernels(context, count, devices, names, status) =
            |call| call.program(context, status, |made| programs::add_sourceless(made, programs::BUILT_IN));
        clRetainProgram(program) = |call| {
            known().programs.retain(program as Handle);
            call.act(&[object(Program, program)], Retain)
        };
        clReleaseProgram(program) = |call| {
            known().programs.release(program as Handle);
            call.act(&[object(Program, program)], Release)
        };
        clSetProgramReleaseCallback(program, notify, data) = |call| call.ask(&[object(Program, program)]);
        clSetProgramSpecializationConstant(program, id, size, value) = |call| call.ask(&[object(Program, program)]);

        clBuildProgram(program, count, devices, options, notify, data) = |call| call
            .around(|pass_on| programs::build(program as Handle, handles(devices, count), options, Vec::new(), pass_on))
            .act(&[object(Program, program)], Action::Build { blocks: notify.is_none() });
        clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data) = |call| call
            .around(|pass_on| {
                let headers = programs::headers(list(names, header_count), handles(headers, header_count));
                programs::build(program as Handle, handles(devices, count), options, headers, pass_on)
            })
            .act(&[object(Program, program)], Action::Build { blocks: notify.is_none() });
        clLinkProgram(context, count, devices, options, unit_count, units, notify, data, status) = |call| {
            let inputs = handles(units, unit_count);
            let objects: Vec<Object> = [object(Context, context)].into_iter().chain(inputs.iter().map(|&unit| (Program, unit))).collect();
            let link = |status| next!(clLinkProgram(context, count, devices, options, unit_count, units, notify, data, status)) as Handle;
            let call = call.around(|_| programs::link(inputs, handles(devices, count), options, status, link) as cl_program);
            match notify {
                None => call.create(Action::create(Program), &objects, status, |_| Traits::None),
                // The callback may get the program before this call returns.
                Some(_) => call.create(Action::Unfollowed { enqueues: false }, &objects, status, |_| Traits::None),
            }
        };

        clCreateKernel(program, name, status) = |call| call.create(Action::create(Kernel), &[object(Program, program)], status, |made| {
            kernels::add(made, program as Handle);
            Traits::None
        });
        clCloneKernel(kernel, status) = |call| call.create(Action::create(Kernel), &[object(Kernel, kernel)], status, |made| {
            kernels::add_clone(made, kernel as Handle);
            Traits::None
        });
        clCreateKernelsInProgram(program, room, made, count) = |call| {
            let made = |status: i32| {
                let count = if status == CL_SUCCESS { About::Program.get::<usize>(program as Handle, CL_PROGRAM_NUM_KERNELS) } else { 0 };
                handles(made, room.min(count as u32)).iter().copied()
            };
            let outcome_of = |&status: &i32| Outcome { made: made(status).map(|kernel| (kernel, Traits::None)).collect(), ..outcome(status) };
            let status = call.follow(vec![object(Program, program)], Action::create(Kernel), outcome_of);
            made(status).for_each(|kernel| kernels::add(kernel, program as Handle));
            status
        };
        clRetainKernel(kernel) = |call| {
            known().kernels.retain(kernel as Handle);
            call.act(&[object(Kernel, kernel)], Retain)
        };
        clReleaseKernel(kernel) = |call| {
            kernels::release(kernel as Handle);
            call.act(&[object(Kernel, kernel)], Release)
        };

        clSetKernelArg(kernel, index, size, value) = |call| call.set_argument(kernel, index, size, value);
        clSetKernelArgSVMPointer(kernel, index, pointer) = |call| call.set_pointer(kernel, index, pointer as Handle);
        clSetKernelExecInfo(kernel, name, size, value) = |call| call.set_execution_info(kernel, name, size, value);
    }
}

/// A number may by chance be the handle of an object that is gone.
unsafe fn takes_a_number(kernel: cl_kernel, index: u32) -> bool {
    let mut name = [0u8; 64];
    let mut space = 0;
    next!(clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, name.len(), name.as_mut_ptr().cast(), null_mut()));
    next!(clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, 4, (&raw mut space).cast(), null_mut()));
    space == CL_KERNEL_ARG_ADDRESS_PRIVATE && !name.starts_with(b"sampler_t")
}

unsafe fn argument(kernel: cl_kernel, index: u32, size: usize, value: *const c_void) -> Argument {
    if size != size_of::<Handle>() || value.is_null() {
        return Argument::Plain;
    }
    let handle = value.cast::<Handle>().read_unaligned();
    let checker = checking();
    let known = checker.model.argument_with(handle);
    let is_in_doubt =
        known.is_some_and(|known| !checker.model.is_alive(known)) && checker.model.is_alive(object(Kernel, kernel));
    drop(checker);
    match known {
        _ if handle == 0 => Argument::Null,
        Some(known) if !(is_in_doubt && takes_a_number(kernel, index)) => Argument::Object(known),
        _ => Argument::Plain,
    }
}

impl<F: FnOnce() -> *mut c_void> Hooked<F> {
    #[inline(always)]
    pub(super) unsafe fn program(
        self,
        context: cl_context,
        status: *const i32,
        note: impl FnOnce(Handle) -> Handle,
    ) -> cl_program {
        self.create(Action::create(Program), &[object(Context, context)], status, |made| {
            note(made);
            Traits::None
        })
    }
}

impl<F: FnOnce() -> i32> Hooked<F> {
    #[inline(always)]
    unsafe fn set_argument(self, kernel: cl_kernel, index: u32, size: usize, bytes: *const c_void) -> i32 {
        let value = argument(kernel, index, size, bytes);
        let mut objects = vec![object(Kernel, kernel)];
        if let Argument::Object(object) = value {
            objects.push(object);
        }
        let setting = || match bytes.is_null() {
            true => Setting::Size(size),
            false => Setting::Bytes(std::slice::from_raw_parts(bytes.cast(), size).to_vec()),
        };
        self.around(|pass_on| kernels::set_argument(pass_on(), kernel as Handle, index, setting))
            .act(&objects, Action::SetArgument { index, value })
    }

    #[inline(always)]
    pub(super) unsafe fn set_pointer(self, kernel: cl_kernel, index: u32, pointer: Handle) -> i32 {
        let allocation =
            known().allocations.range(..=pointer).next_back().map(|(start, found)| (start + found.size, found.flags));
        // Memory with atomics is there to be shared.
        let end = allocation.filter(|(_, flags)| flags & CL_MEM_SVM_ATOMICS == 0).map_or(0, |(end, _)| end);
        let value = Argument::Shared(pointer..end.max(pointer));
        self.around(|pass_on| kernels::set_argument(pass_on(), kernel as Handle, index, || Setting::Pointer(pointer)))
            .act(&[object(Kernel, kernel)], Action::SetArgument { index, value })
    }

    #[inline(always)]
    pub(super) unsafe fn set_execution_info(
        self,
        kernel: cl_kernel,
        name: u32,
        size: usize,
        value: *const c_void,
    ) -> i32 {
        self.around(|pass_on| kernels::set_execution_info(pass_on(), kernel as Handle, name, size, value.cast()))
            .act(&[object(Kernel, kernel)], Action::SetReach)
    }
}
