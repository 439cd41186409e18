//! The functions that a trace can hold, each with what its parameters are.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::constants::*;
use crate::api::ObjectKind::{self, Context, Event, Kernel, Memory, Program, Queue, Sampler};

#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    Number,
    /// A number of bytes that may be made smaller.
    Size,
    Offset,
    Blocking,
    /// One of these, or else a signed number.
    Named(Names),
    Flags(Names),
    /// What a query asks about, where its answer is not checked.
    Topic,
    Object(ObjectKind),
    Device,
    /// Of a query, which does not make it the one that the trace uses.
    AskedDevice,
    /// The length of the list that follows.
    Count,
    Devices,
    Events,
    Objects(ObjectKind),
    NewEvent,
    Status,
    /// As many sizes as the parameter at this index says.
    Sizes(usize),
    /// This many sizes.
    Tuple(usize),
    /// Keys and values up to a zero.
    Properties(Names, Names),
    Text,
    Sources,
    /// Of a program, for the one device. Their lengths come before them.
    Binaries,
    /// SPIR-V. Its length follows.
    Intermediate,
    Input(Span),
    Output(Span),
    /// Of a kernel.
    Argument,
    Pointer,
    Format,
    Description,
    Callback,
    /// A place for a number that the driver gives.
    Scratch,
    /// It is replayed as null.
    Ignored,
}

/// How long a piece of the host's memory is. The numbers are indices of parameters.
#[derive(Clone, Copy)]
pub(crate) enum Span {
    Size(usize),
    Fixed(usize),
    /// From this origin. The extent follows that, and the pitches are the last two parameters before the memory.
    Rectangle(usize),
    /// Of the image that is the second parameter.
    Pixels,
    /// Of the image that is being made.
    Image,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gives {
    Status,
    New(ObjectKind),
    Pointer,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Function(u8);

/// A file has its name, which no new row of the table changes.
impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { self.name().serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Function {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Function, D::Error> {
        if !deserializer.is_human_readable() {
            return u8::deserialize(deserializer).map(Function);
        }
        Function::named(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("no such function"))
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Function {
    pub fn named(name: &str) -> Option<Function> {
        FUNCTIONS.iter().position(|(own, ..)| *own == name).map(|index| Function(index as u8))
    }

    pub fn name(self) -> &'static str {
        FUNCTIONS[usize::from(self.0)].0
    }

    pub fn parameters(self) -> &'static [Parameter] {
        FUNCTIONS[usize::from(self.0)].1
    }

    pub fn gives(self) -> Gives {
        FUNCTIONS[usize::from(self.0)].2
    }

    pub fn is_plain_query(self) -> bool {
        self.parameters().iter().any(|parameter| matches!(parameter, Parameter::Topic))
    }

    pub fn is_in_opencl(self) -> bool {
        self.name().starts_with("cl")
    }
}

macro_rules! functions {
    ($($name:ident($($parameter:expr),*) $(-> $gives:expr)?;)*) => {
        &[$((stringify!($name), &[$($parameter),*], [$($gives,)? Gives::Status][0])),*]
    };
}

use Gives::New;
use Parameter::*;

const CONTEXT: Parameter = Object(Context);
const QUEUE: Parameter = Object(Queue);
const MEMORY: Parameter = Object(Memory);
const KERNEL: Parameter = Object(Kernel);
const PROGRAM: Parameter = Object(Program);
const EVENT: Parameter = Object(Event);
const XYZ: Parameter = Tuple(3);

const FUNCTIONS: &[(&str, &[Parameter], Gives)] = functions! {
    // The host's own accesses, through a pointer that it has mapped.
    load(Pointer, Size) -> Gives::Nothing;
    store(Pointer, Input(Span::Size(2)), Size) -> Gives::Nothing;

    clCreateContext(Ignored, Count, Devices, Ignored, Ignored, Status) -> New(Context);
    clGetContextInfo(CONTEXT, Topic, Number, Output(Span::Size(2)), Scratch);
    clGetCommandQueueInfo(QUEUE, Topic, Number, Output(Span::Size(2)), Scratch);
    clGetImageInfo(MEMORY, Topic, Number, Output(Span::Size(2)), Scratch);
    clGetProgramBuildInfo(PROGRAM, AskedDevice, Topic, Number, Output(Span::Size(3)), Scratch);
    clGetKernelInfo(KERNEL, Topic, Number, Output(Span::Size(2)), Scratch);
    clGetKernelArgInfo(KERNEL, Number, Topic, Number, Output(Span::Size(3)), Scratch);
    clGetKernelWorkGroupInfo(KERNEL, AskedDevice, Topic, Number, Output(Span::Size(3)), Scratch);
    clRetainContext(CONTEXT);
    clReleaseContext(CONTEXT);
    clCreateCommandQueue(CONTEXT, Device, Flags(QUEUE_FLAGS), Status) -> New(Queue);
    clCreateCommandQueueWithProperties(CONTEXT, Device, Properties(QUEUE_PROPERTIES, QUEUE_FLAGS), Status) -> New(Queue);
    clRetainCommandQueue(QUEUE);
    clReleaseCommandQueue(QUEUE);
    clFlush(QUEUE);
    clFinish(QUEUE);

    clCreateBuffer(CONTEXT, Flags(MEMORY_FLAGS), Size, Input(Span::Size(2)), Status) -> New(Memory);
    clCreateSubBuffer(MEMORY, Flags(MEMORY_FLAGS), Named(VIEW_TYPES), Tuple(2), Status) -> New(Memory);
    clCreateImage(CONTEXT, Flags(MEMORY_FLAGS), Format, Description, Input(Span::Image), Status) -> New(Memory);
    clRetainMemObject(MEMORY);
    clReleaseMemObject(MEMORY);
    clGetMemObjectInfo(MEMORY, Named(QUERIES), Number, Output(Span::Size(2)), Ignored);
    clSVMAlloc(CONTEXT, Flags(MEMORY_FLAGS), Size, Number) -> Gives::Pointer;
    clSVMFree(CONTEXT, Pointer) -> Gives::Nothing;
    clCreateSampler(CONTEXT, Named(BOOLEANS), Named(SAMPLER_MODES), Named(SAMPLER_MODES), Status) -> New(Sampler);
    clRetainSampler(Object(Sampler));
    clReleaseSampler(Object(Sampler));

    clCreateProgramWithSource(CONTEXT, Count, Sources, Ignored, Status) -> New(Program);
    clBuildProgram(PROGRAM, Count, Devices, Text, Ignored, Ignored);
    clCreateProgramWithBinary(CONTEXT, Count, Devices, Sizes(1), Binaries, Ignored, Status) -> New(Program);
    clCreateProgramWithIL(CONTEXT, Intermediate, Number, Status) -> New(Program);
    clCompileProgram(PROGRAM, Count, Devices, Text, Count, Objects(Program), Ignored, Ignored, Ignored);
    clLinkProgram(CONTEXT, Count, Devices, Text, Count, Objects(Program), Ignored, Ignored, Status) -> New(Program);
    clRetainProgram(PROGRAM);
    clReleaseProgram(PROGRAM);
    clCreateKernel(PROGRAM, Text, Status) -> New(Kernel);
    clCloneKernel(KERNEL, Status) -> New(Kernel);
    clRetainKernel(KERNEL);
    clReleaseKernel(KERNEL);
    clSetKernelArg(KERNEL, Number, Number, Argument);
    clSetKernelArgSVMPointer(KERNEL, Number, Pointer);

    clCreateUserEvent(CONTEXT, Status) -> New(Event);
    clSetUserEventStatus(EVENT, Named(STATES));
    clSetEventCallback(EVENT, Named(STATES), Callback, Ignored);
    clWaitForEvents(Count, Events);
    clGetEventInfo(EVENT, Named(QUERIES), Number, Output(Span::Size(2)), Ignored);
    clGetEventProfilingInfo(EVENT, Named(QUERIES), Number, Output(Span::Size(2)), Ignored);
    clRetainEvent(EVENT);
    clReleaseEvent(EVENT);

    clEnqueueReadBuffer(QUEUE, MEMORY, Blocking, Offset, Size, Output(Span::Size(4)), Count, Events, NewEvent);
    clEnqueueWriteBuffer(QUEUE, MEMORY, Blocking, Offset, Size, Input(Span::Size(4)), Count, Events, NewEvent);
    clEnqueueCopyBuffer(QUEUE, MEMORY, MEMORY, Offset, Offset, Size, Count, Events, NewEvent);
    clEnqueueFillBuffer(QUEUE, MEMORY, Input(Span::Size(3)), Number, Offset, Size, Count, Events, NewEvent);
    clEnqueueReadBufferRect(QUEUE, MEMORY, Blocking, XYZ, XYZ, XYZ, Number, Number, Number, Number, Output(Span::Rectangle(4)), Count, Events, NewEvent);
    clEnqueueWriteBufferRect(QUEUE, MEMORY, Blocking, XYZ, XYZ, XYZ, Number, Number, Number, Number, Input(Span::Rectangle(4)), Count, Events, NewEvent);
    clEnqueueCopyBufferRect(QUEUE, MEMORY, MEMORY, XYZ, XYZ, XYZ, Number, Number, Number, Number, Count, Events, NewEvent);
    clEnqueueReadImage(QUEUE, MEMORY, Blocking, XYZ, XYZ, Number, Number, Output(Span::Pixels), Count, Events, NewEvent);
    clEnqueueWriteImage(QUEUE, MEMORY, Blocking, XYZ, XYZ, Number, Number, Input(Span::Pixels), Count, Events, NewEvent);
    clEnqueueCopyImage(QUEUE, MEMORY, MEMORY, XYZ, XYZ, XYZ, Count, Events, NewEvent);
    clEnqueueCopyImageToBuffer(QUEUE, MEMORY, MEMORY, XYZ, XYZ, Number, Count, Events, NewEvent);
    clEnqueueCopyBufferToImage(QUEUE, MEMORY, MEMORY, Number, XYZ, XYZ, Count, Events, NewEvent);
    clEnqueueFillImage(QUEUE, MEMORY, Input(Span::Fixed(16)), XYZ, XYZ, Count, Events, NewEvent);
    clEnqueueMapBuffer(QUEUE, MEMORY, Blocking, Flags(MAP_FLAGS), Offset, Size, Count, Events, NewEvent, Status) -> Gives::Pointer;
    clEnqueueMapImage(QUEUE, MEMORY, Blocking, Flags(MAP_FLAGS), XYZ, XYZ, Scratch, Scratch, Count, Events, NewEvent, Status) -> Gives::Pointer;
    clEnqueueUnmapMemObject(QUEUE, MEMORY, Pointer, Count, Events, NewEvent);
    clEnqueueMigrateMemObjects(QUEUE, Count, Objects(Memory), Flags(MIGRATION_FLAGS), Count, Events, NewEvent);
    clEnqueueSVMMemcpy(QUEUE, Blocking, Output(Span::Size(4)), Input(Span::Size(4)), Size, Count, Events, NewEvent);
    clEnqueueSVMMemFill(QUEUE, Pointer, Input(Span::Size(3)), Number, Size, Count, Events, NewEvent);
    clEnqueueSVMMap(QUEUE, Blocking, Flags(MAP_FLAGS), Pointer, Size, Count, Events, NewEvent);
    clEnqueueSVMUnmap(QUEUE, Pointer, Count, Events, NewEvent);
    clEnqueueNDRangeKernel(QUEUE, KERNEL, Number, Sizes(2), Sizes(2), Sizes(2), Count, Events, NewEvent);
    clEnqueueTask(QUEUE, KERNEL, Count, Events, NewEvent);
    clEnqueueMarkerWithWaitList(QUEUE, Count, Events, NewEvent);
    clEnqueueBarrierWithWaitList(QUEUE, Count, Events, NewEvent);
    clEnqueueMarker(QUEUE, NewEvent);
    clEnqueueBarrier(QUEUE);
    clEnqueueWaitForEvents(QUEUE, Count, Events);
};
