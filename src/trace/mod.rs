//! An application's calls with their data, in a form that can be edited, replayed and written as C.
//!
//! One table describes every function's parameters. Recording, replaying and writing all go by that table.

mod constants;
mod functions;
mod plan;

use std::collections::BTreeSet;
use std::sync::Arc;

use opencl_sys::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub(crate) use constants::{CHANNEL_ORDERS, CHANNEL_TYPES, IMAGE_TYPES, Names, pixel_size};
pub(crate) use functions::{Function, Gives, Parameter, Span};
pub(crate) use plan::{Check, Deviation, Patience, Plan, PlannedCall, Step};

/// Of a call, and of the object or the pointer that the call gives. These are even, and a command's event has the next.
pub(crate) type Id = u32;

/// The status of a call that gave nothing, and had no place to say why.
pub(crate) const UNKNOWN_ERROR: i32 = i32::MIN;

pub(crate) type Data = Arc<ByteBuf>;

pub(crate) fn data(bytes: impl Into<Vec<u8>>) -> Data {
    Arc::new(ByteBuf::from(bytes))
}

/// Each piece of the host's memory is the call's own, so no two calls share one.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) enum Value {
    Null,
    Number(u64),
    /// The length of the list that follows.
    Count,
    /// The one device, or a list of just that.
    Device,
    Object(Id),
    /// A pointer to an object's handle.
    HandleOf(Id),
    Events(Vec<Id>),
    /// Of another kind.
    Objects(Vec<Id>),
    /// The place for the command's event.
    NewEvent,
    /// The place for the status.
    Status,
    Numbers(Vec<u64>),
    Text(String),
    /// Memory that the driver reads. It starts so far into a page, if that is to be kept.
    Input {
        bytes: Data,
        skew: Option<u16>,
    },
    /// Memory of this size that the driver writes.
    Output {
        size: usize,
        skew: Option<u16>,
    },
    /// Into a mapping, or into shared virtual memory.
    Pointer {
        base: Id,
        offset: usize,
    },
    /// The type, width, height, depth, array length, row pitch and slice pitch; and the buffer.
    Image([u64; 7], Option<Id>),
    /// It makes the calls whose [`Maker`] it is.
    Callback,
}

impl Value {
    /// The objects and the pointers that it names.
    pub fn ids(&self) -> &[Id] {
        match self {
            Value::Object(id) | Value::HandleOf(id) | Value::Pointer { base: id, .. } | Value::Image(_, Some(id)) => {
                std::slice::from_ref(id)
            }
            Value::Events(ids) | Value::Objects(ids) => ids,
            _ => &[],
        }
    }

    pub fn ids_mut(&mut self) -> &mut [Id] {
        match self {
            Value::Object(id) | Value::HandleOf(id) | Value::Pointer { base: id, .. } | Value::Image(_, Some(id)) => {
                std::slice::from_mut(id)
            }
            Value::Events(ids) | Value::Objects(ids) => ids,
            _ => &mut [],
        }
    }

    /// What a [`Value::Count`] before it stands for.
    pub fn count(&self) -> usize {
        match self {
            Value::Null => 0,
            Value::Events(ids) | Value::Objects(ids) => ids.len(),
            _ => 1,
        }
    }
}

/// Where in the application a call was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Maker {
    /// The thread that made the first call.
    Main,
    Thread(usize),
    /// The callback that this call has set on an event.
    Callback(Id),
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct TraceCall {
    pub id: Id,
    pub function: Function,
    pub arguments: Vec<Value>,
    pub maker: Maker,
    /// The error that the application got. Such a call is taken to do nothing.
    pub refused: Option<i32>,
    /// Whether it is in the trace's loop. Those calls follow each other, and come last.
    pub is_repeated: bool,
}

impl TraceCall {
    pub fn new(id: Id, function: &str, arguments: Vec<Value>) -> TraceCall {
        let function = Function::named(function).expect("the table has it");
        TraceCall { id, function, arguments, maker: Maker::Main, refused: None, is_repeated: false }
    }

    pub fn name(&self) -> &'static str {
        self.function.name()
    }

    /// 0 for anything but a number.
    pub fn number(&self, index: usize) -> usize {
        if let Some(&Value::Number(number)) = self.arguments.get(index) { number as usize } else { 0 }
    }

    pub fn numbers(&self, index: usize) -> &[u64] {
        if let Some(Value::Numbers(numbers)) = self.arguments.get(index) { numbers } else { &[] }
    }

    pub fn text(&self, index: usize) -> &str {
        if let Some(Value::Text(text)) = self.arguments.get(index) { text } else { "" }
    }

    pub fn input(&self, index: usize) -> &[u8] {
        if let Some(Value::Input { bytes, .. }) = self.arguments.get(index) { bytes } else { &[] }
    }

    /// Each argument with its index and its parameter.
    pub fn described(&self) -> impl Iterator<Item = (usize, Parameter, &Value)> {
        let pairs = self.function.parameters().iter().zip(&self.arguments);
        pairs.enumerate().map(|(index, (parameter, value))| (index, *parameter, value))
    }

    pub fn wait_list(&self) -> &[Id] {
        self.arguments.iter().find(|value| matches!(value, Value::Events(_))).map_or(&[], Value::ids)
    }

    /// Whether it takes build options, which are then its fourth argument.
    pub fn builds(&self) -> bool {
        matches!(self.name(), "clBuildProgram" | "clCompileProgram" | "clLinkProgram")
    }

    /// Whether it makes a program from a binary or from SPIR-V.
    pub fn has_binary(&self) -> bool {
        matches!(self.name(), "clCreateProgramWithBinary" | "clCreateProgramWithIL")
    }

    /// Whether it retains or releases an object.
    pub fn counts_references(&self) -> bool {
        self.retains() || self.releases()
    }

    pub fn retains(&self) -> bool {
        self.name().starts_with("clRetain")
    }

    pub fn releases(&self) -> bool {
        self.name().starts_with("clRelease")
    }

    /// Whether it makes a queue whose commands may run in any order.
    pub fn makes_unordered_queue(&self) -> bool {
        let listed = self.numbers(2).chunks_exact(2).find(|pair| pair[0] == u64::from(CL_QUEUE_PROPERTIES));
        let flags = listed.map_or(self.number(2) as u64, |pair| pair[1]);
        self.name().starts_with("clCreateCommandQueue") && flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0
    }

    pub fn sets_gate(&self) -> bool {
        self.name() == "clSetUserEventStatus"
    }

    /// Whether it gives a user event an error for its status.
    pub fn cancels(&self) -> bool {
        self.sets_gate() && (self.number(1) as i32) < 0
    }

    pub fn id_at(&self, index: usize) -> Option<Id> {
        self.arguments.get(index)?.ids().first().copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.arguments.iter().flat_map(Value::ids).copied()
    }

    pub fn event(&self) -> Option<Id> {
        self.arguments.contains(&Value::NewEvent).then_some(self.id + 1)
    }

    pub fn is_command(&self) -> bool {
        self.name().starts_with("clEnqueue")
    }

    /// From the host's memory to a buffer or an image.
    pub fn is_write(&self) -> bool {
        self.name().starts_with("clEnqueueWrite")
    }

    pub fn blocks(&self) -> bool {
        let flag = self.function.parameters().iter().position(|parameter| matches!(parameter, Parameter::Blocking));
        flag.is_some_and(|index| self.number(index) != 0) || matches!(self.name(), "clFinish" | "clWaitForEvents")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Trace {
    pub calls: Vec<TraceCall>,
    /// How often the loop runs, if there is one.
    pub turns: u32,
}

impl Trace {
    /// The host's own loads and stores are no calls of OpenCL's.
    pub fn length(&self) -> usize {
        self.calls.iter().filter(|call| call.function.is_in_opencl()).count()
    }

    /// Other than the main thread.
    pub fn makers(&self) -> BTreeSet<Maker> {
        self.calls.iter().map(|call| call.maker).filter(|&maker| maker != Maker::Main).collect()
    }

    pub fn call(&self, id: Id) -> Option<&TraceCall> {
        self.calls.iter().find(|call| call.id == id)
    }
}

/// The calls before the loop, and those in it.
pub(crate) fn split_at_loop(calls: &[TraceCall]) -> (&[TraceCall], &[TraceCall]) {
    calls.split_at(calls.partition_point(|call| !call.is_repeated))
}

/// For calls that are to follow these.
pub(crate) fn unused_ids(calls: &[TraceCall]) -> impl Iterator<Item = Id> + use<> {
    (calls.iter().map(|call| call.id).max().unwrap_or(0) + 2..).step_by(2)
}
