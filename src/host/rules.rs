//! For each kind of mistake in the host's calls: the specification's rule, and what to do.

use crate::api::HostFindingKind::{self, *};

pub(super) fn rule_and_advice(kind: HostFindingKind) -> Option<(&'static str, &'static str)> {
    Some(match kind {
        UseAfterRelease => (
            "after its last release an object is not the host's to use, and a kernel does not retain its arguments",
            "release it after its last use, or retain it for each holder",
        ),
        ExtraRelease => (
            "only a reference that was got by making or retaining an object may be released",
            "retain the object wherever its handle is copied, or release it only once",
        ),
        ReleaseWhileWaiting => (
            "while a command waits for a user event that has no status, only events may be released",
            "call clSetUserEventStatus first",
        ),
        OtherContext => (
            "a command's queue, kernel, memory objects and events must all belong to one context",
            "make them in the same context, or copy the data through the host",
        ),
        OtherPlatform => ("the devices of a context must belong to one platform", "make a context for each platform"),
        CommandRace => (
            "commands in different queues, or in an out-of-order queue, are ordered only by events, barriers and waits",
            "put the other command's event into this one's wait list",
        ),
        UsedWhileMapped => (
            "an object that is mapped for writing must not be used, nor one that is mapped for reading written",
            "enqueue clEnqueueUnmapMemObject first",
        ),
        WriteThroughReadMap => (
            "the host may write only to a region that is mapped for writing; a device may never see these stores",
            "add CL_MAP_WRITE to the flags",
        ),
        HostMemoryInUse => (
            "memory that is given to a call which does not block is the driver's until the command has ended",
            "make the call block, or wait for its event first; clFlush does not wait",
        ),
        HostPointer => (
            "a driver may keep a CL_MEM_USE_HOST_PTR buffer on the device, so the host may use it only through a map",
            "map the buffer around the access, or make it with CL_MEM_COPY_HOST_PTR",
        ),
        UnsetData => (
            "the contents of a new memory object are undefined, and need not be zero",
            "write or fill it first, or make it with CL_MEM_COPY_HOST_PTR",
        ),
        ArgumentSize => (
            "an argument has its parameter's size; in a kernel a vector is aligned to its size, and one of 3 is as large as one of 4",
            "declare it on the host with the cl_ types, such as cl_float4",
        ),
        SharedKernel => (
            "clSetKernelArg is not thread-safe for one kernel, and a launch takes the arguments as they then are",
            "give each thread a kernel of its own, or hold a lock from the first argument to the launch",
        ),
        IgnoredError => ("a call that fails does nothing", "check the status of each call"),
        FailedCall => ("a call that fails does nothing", "look the error up on the function's reference page"),
        EndlessWait => (
            "a command that waits for a user event starts only when clSetUserEventStatus is called",
            "set the event's status before the wait, or from another thread",
        ),
        BlockingInCallback => (
            "a callback must not block, nor make a context or a queue",
            "use the form that does not block, with a callback of its own, and flush the queue",
        ),
        ExitInFlight => (
            "a command may run at any time until it has been waited for, even while the process ends",
            "call clFinish before the results are used, and before the application ends",
        ),
        Unchecked => return None,
    })
}
