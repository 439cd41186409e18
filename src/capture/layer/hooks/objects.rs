//! Contexts, queues, memory objects, samplers and events: making them, and counting their references.

use std::ffi::c_void;

use opencl_sys::*;

use super::super::driver::{About, handles, next, platform_of};
use super::super::objects::{self, known};
use super::super::{callbacks, follow, memories, queues, system, tables, writes};
use super::{Handle, Hooked, Table, hooks, object, outcome};
use crate::api::Action::{Release, Retain};
use crate::api::ObjectKind::{Context, Event, Memory, Queue, Sampler};
use crate::api::{Action, MemoryTraits, Object, Traits};

pub(super) unsafe fn install(table: &mut Table) {
    hooks! { table;
        clCreateContext(properties, count, devices, notify, data, status) = |call| {
            let given = handles(devices, count);
            let first = given.first().copied().unwrap_or(0);
            let action = Action::Create { kind: Context, mixes_platforms: mixes_platforms(given) };
            call.around(|_| next!(on first, clCreateContext(properties, count, devices, notify, data, status)))
                .create(action, &[], status, |_| new_context())
        };
        clCreateContextFromType(properties, kind, notify, data, status) =
            |call| call.create(Action::create(Context), &[], status, |_| new_context());
        clRetainContext(context) = |call| call.act(&[object(Context, context)], Retain);
        clReleaseContext(context) = |call| call.act(&[object(Context, context)], Release);
        clSetContextDestructorCallback(context, notify, data) = |call| call
            .around(|_| callbacks::set_destructor(notify, data, |notify, data| next!(clSetContextDestructorCallback(context, notify, data))))
            .ask(&[object(Context, context)]);

        clCreateCommandQueue(context, device, properties, status) = |call| call.queue(context, status);
        clCreateCommandQueueWithProperties(context, device, properties, status) = |call| call.queue(context, status);
        clSetDefaultDeviceCommandQueue(context, device, queue) = |call| call.ask(&[object(Context, context)]);
        clSetCommandQueueProperty(queue, properties, enable, old) =
            |call| call.act(&[object(Queue, queue)], Action::Unfollowed { enqueues: true });
        clRetainCommandQueue(queue) = |call| {
            queues::queues().retain(queue as Handle);
            call.act(&[object(Queue, queue)], Retain)
        };
        clReleaseCommandQueue(queue) = |call| call
            .around(|pass_on| {
                writes::before_release(queue as Handle);
                queues::queues().release(queue as Handle);
                pass_on()
            })
            .act(&[object(Queue, queue)], Release);
        clFlush(queue) = |call| call.ask(&[object(Queue, queue)]);
        clFinish(queue) = |call| call.act(&[object(Queue, queue)], Action::Finish);

        clCreateBuffer(context, flags, size, host, status) = |call| call.memory(object(Context, context), status, false);
        clCreateBufferWithProperties(context, properties, flags, size, host, status) =
            |call| call.memory(object(Context, context), status, has_properties(properties));
        clCreateSubBuffer(buffer, flags, kind, region, status) = |call| call.memory(object(Memory, buffer), status, false);
        clCreateImage(context, flags, format, description, host, status) =
            |call| call.memory(object(Context, context), status, has_levels(description));
        clCreateImageWithProperties(context, properties, flags, format, description, host, status) =
            |call| call.memory(object(Context, context), status, has_properties(properties) || has_levels(description));
        clCreateImage2D(context, flags, format, width, height, pitch, host, status) =
            |call| call.memory(object(Context, context), status, false);
        clCreateImage3D(context, flags, format, width, height, depth, row_pitch, slice_pitch, host, status) =
            |call| call.memory(object(Context, context), status, false);
        clCreatePipe(context, flags, packet_size, packets, properties, status) = |call| call.foreign(context, status);
        clCreateFromGLBuffer(context, flags, buffer, status) = |call| call.foreign(context, status);
        clCreateFromGLTexture(context, flags, target, level, texture, status) = |call| call.foreign(context, status);
        clCreateFromGLTexture2D(context, flags, target, level, texture, status) = |call| call.foreign(context, status);
        clCreateFromGLTexture3D(context, flags, target, level, texture, status) = |call| call.foreign(context, status);
        clCreateFromGLRenderbuffer(context, flags, buffer, status) = |call| call.foreign(context, status);
        clCreateFromEGLImageKHR(context, display, image, flags, properties, status) = |call| call.foreign(context, status);
        clRetainMemObject(memory) = |call| call.act(&[object(Memory, memory)], Retain);
        clReleaseMemObject(memory) = |call| call.act(&[object(Memory, memory)], Release);
        clSetMemObjectDestructorCallback(memory, notify, data) = |call| call
            .around(|_| callbacks::set_destructor(notify, data, |notify, data| next!(clSetMemObjectDestructorCallback(memory, notify, data))))
            .ask(&[object(Memory, memory)]);

        clSVMAlloc(context, flags, size, alignment) = |call| {
            follow::checking().model.note_shared_memory();
            let start = call.ask(&[object(Context, context)]);
            objects::add_allocation(start as Handle, size, flags);
            start
        };
        clSVMFree(context, start) = |call| {
            objects::free_allocation(start as Handle);
            call.ask(&[object(Context, context)])
        };

        clCreateSampler(context, normalized, addressing, filter, status) = |call| call.sampler(context, status);
        clCreateSamplerWithProperties(context, properties, status) = |call| call.sampler(context, status);
        clRetainSampler(sampler) = |call| call.act(&[object(Sampler, sampler)], Retain);
        clReleaseSampler(sampler) = |call| {
            objects::release_sampler(sampler as Handle);
            call.act(&[object(Sampler, sampler)], Release)
        };

        clCreateUserEvent(context, status) = |call| call.create(Action::create(Event), &[object(Context, context)], status, |event| {
            known().unset_user_events.insert(event);
            Traits::None
        });
        clSetUserEventStatus(event, state) = |call| call
            .around(|pass_on| {
                if state <= CL_COMPLETE {
                    known().unset_user_events.remove(&(event as Handle));
                    follow::set_user_event(event as Handle, state < CL_COMPLETE);
                }
                pass_on()
            })
            .ask(&[object(Event, event)]);
        clCreateEventFromGLsyncKHR(context, sync, status) = |call| call.outside_event();
        clCreateEventFromEGLSyncKHR(context, sync, display, status) = |call| call.outside_event();
        clRetainEvent(event) = |call| call.act(&[object(Event, event)], Retain);
        clReleaseEvent(event) = |call| {
            objects::release_event(event as Handle);
            call.act(&[object(Event, event)], Release)
        };
        clSetEventCallback(event, state, notify, data) = |call| call
            .around(|pass_on| notify.map_or_else(pass_on, |notify| callbacks::set_on_event(event, state, notify, data)))
            .ask(&[object(Event, event)]);
        clWaitForEvents(count, events) = |call| {
            let awaited: Vec<Object> = handles(events, count).iter().map(|&event| (Event, event)).collect();
            let first = awaited.first().map_or(0, |(_, event)| *event);
            call.around(|_| next!(on first, clWaitForEvents(count, events))).act(&awaited, Action::WaitForEvents)
        };
    }
}

unsafe fn new_context() -> Traits {
    system::start_other_loader();
    // There, `clCreateContextFromType` goes unseen, and may give a handle again.
    if tables::are_patched() { Traits::Uncounted } else { Traits::None }
}

unsafe fn mixes_platforms(devices: &[Handle]) -> bool {
    let platforms = devices.iter().filter(|_| devices.len() > 1).map(|&device| platform_of(device));
    platforms.filter(|&platform| platform != 0).collect::<std::collections::BTreeSet<_>>().len() > 1
}

/// OpenCL itself has none. An extension's may import the memory, or give kernels its address.
unsafe fn has_properties(properties: *const cl_mem_properties) -> bool {
    properties.as_ref().is_some_and(|&first| first != 0)
}

unsafe fn has_levels(description: *const cl_image_desc) -> bool {
    description.as_ref().is_some_and(|description| description.num_mip_levels > 1 || description.num_samples > 0)
}

impl<F: FnOnce() -> *mut c_void> Hooked<F> {
    #[inline(always)]
    pub(super) unsafe fn queue(self, context: cl_context, status: *const i32) -> cl_command_queue {
        self.create(Action::create(Queue), &[object(Context, context)], status, |queue| {
            // A device's default queue is given out again each time that it is asked for.
            if About::Queue.get::<u64>(queue, CL_QUEUE_PROPERTIES) & CL_QUEUE_ON_DEVICE != 0 {
                return Traits::Uncounted;
            }
            queues::queues().add(queue, context as Handle);
            Traits::Queue { is_in_order: queues::is_in_order(queue) }
        })
    }

    #[inline(always)]
    unsafe fn memory(self, from: Object, status: *const i32, is_foreign: bool) -> cl_mem {
        self.create(Action::create(Memory), &[from], status, |memory| {
            objects::add_memory(memory);
            let traits = memories::traits(memory);
            Traits::Memory(MemoryTraits { is_foreign: is_foreign || traits.is_foreign, ..traits })
        })
    }

    /// A pipe, or an object of a graphics API. No launch that has one is recorded.
    #[inline(always)]
    unsafe fn foreign(self, context: cl_context, status: *const i32) -> cl_mem {
        let traits = MemoryTraits { size: 1, is_foreign: true, ..MemoryTraits::default() };
        self.create(Action::create(Memory), &[object(Context, context)], status, |_| Traits::Memory(traits))
    }

    #[inline(always)]
    unsafe fn sampler(self, context: cl_context, status: *const i32) -> cl_sampler {
        self.create(Action::create(Sampler), &[object(Context, context)], status, |sampler| {
            known().samplers.insert(sampler);
            Traits::None
        })
    }

    /// An event that ends when a graphics API says so.
    #[inline(always)]
    unsafe fn outside_event(self) -> cl_event {
        self.follow(Vec::new(), Action::Unfollowed { enqueues: true }, |_| outcome(CL_SUCCESS))
    }
}
