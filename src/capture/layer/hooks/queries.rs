//! The functions that only ask, and those of platforms and devices, which the model does not follow.

use std::ffi::c_void;

use opencl_sys::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_SUCCESS};

use super::super::programs;
use super::{Handle, Hooked, Table, hooks, object, outcome};
use crate::api::ObjectKind::{Context, Event, Kernel, Memory, Program, Queue, Sampler};
use crate::api::{Action, Object, Outcome};

pub(super) unsafe fn install(table: &mut Table) {
    hooks! { table;
        clGetPlatformInfo(platform, name, size, value, needed) = |call| call.ask(&[]);
        clUnloadPlatformCompiler(platform) = |call| call.ask(&[]);
        clGetDeviceIDs(platform, kind, room, devices, count) = |call| call.ask(&[]);
        clGetDeviceInfo(device, name, size, value, needed) = |call| call.ask(&[]);
        clCreateSubDevices(device, properties, room, devices, count) = |call| call.ask(&[]);
        clRetainDevice(device) = |call| call.ask(&[]);
        clReleaseDevice(device) = |call| call.ask(&[]);
        clGetDeviceAndHostTimer(device, device_time, host_time) = |call| call.ask(&[]);
        clGetHostTimer(device, host_time) = |call| call.ask(&[]);

        clGetContextInfo(context, name, size, value, needed) = |call| call.ask(&[object(Context, context)]);
        clGetSupportedImageFormats(context, flags, kind, room, formats, count) = |call| call.ask(&[object(Context, context)]);
        clGetCommandQueueInfo(queue, name, size, value, needed) = |call| call.info(object(Queue, queue), size, value);
        clGetMemObjectInfo(memory, name, size, value, needed) = |call| call.info(object(Memory, memory), size, value);
        clGetImageInfo(image, name, size, value, needed) = |call| call.info(object(Memory, image), size, value);
        clGetPipeInfo(pipe, name, size, value, needed) = |call| call.ask(&[object(Memory, pipe)]);
        clGetSamplerInfo(sampler, name, size, value, needed) = |call| call.info(object(Sampler, sampler), size, value);

        clGetProgramInfo(program, name, size, value, needed) = |call| call
            .around(|pass_on| programs::note_binaries(pass_on(), program as Handle, name, size, value as Handle))
            .info(object(Program, program), size, value);
        clGetProgramBuildInfo(program, device, name, size, value, needed) = |call| call.ask(&[object(Program, program)]);
        clGetKernelInfo(kernel, name, size, value, needed) = |call| call.info(object(Kernel, kernel), size, value);
        clGetKernelArgInfo(kernel, index, name, size, value, needed) = |call| call.ask(&[object(Kernel, kernel)]);
        clGetKernelWorkGroupInfo(kernel, device, name, size, value, needed) = |call| call.ask(&[object(Kernel, kernel)]);
        clGetKernelSubGroupInfo(kernel, device, name, input_size, input, size, value, needed) =
            |call| call.ask(&[object(Kernel, kernel)]);

        clGetEventInfo(event, name, size, value, needed) = |call| match name {
            CL_EVENT_COMMAND_EXECUTION_STATUS => call.poll(event, || !value.is_null() && value.cast::<i32>().read_unaligned() <= CL_COMPLETE),
            _ => call.info(object(Event, event), size, value),
        };
        // A command has times only once it has ended.
        clGetEventProfilingInfo(event, name, size, value, needed) = |call| call.poll(event, || true);
    }
}

impl<F: FnOnce() -> i32> Hooked<F> {
    /// For a query whose answer may be another object.
    #[inline(always)]
    unsafe fn info(self, about: Object, size: usize, value: *mut c_void) -> i32 {
        self.follow(vec![about], Action::Ask, |&status| {
            let may_be_handle = status == CL_SUCCESS && !value.is_null() && size >= size_of::<Handle>();
            Outcome { answer: may_be_handle.then(|| value.cast::<Handle>().read_unaligned()), ..outcome(status) }
        })
    }

    #[inline(always)]
    unsafe fn poll(self, event: *mut c_void, has_ended: impl FnOnce() -> bool) -> i32 {
        self.follow(vec![object(Event, event)], Action::Poll, |&status| Outcome {
            has_ended: status == CL_SUCCESS && has_ended(),
            ..outcome(status)
        })
    }
}
