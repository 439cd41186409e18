//! A call, as the model is told of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// An object's handle, or an address.
pub(crate) type Handle = usize;
pub(crate) type Bytes = rangemap::RangeSet<usize>;

pub(crate) fn bytes_in(ranges: impl IntoIterator<Item = Range<usize>>) -> Bytes {
    ranges.into_iter().filter(|range| !range.is_empty()).collect()
}

pub(crate) fn bytes_of(range: Range<usize>) -> Bytes {
    bytes_in(std::iter::once(range))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CallId {
    /// Among the calls of its process, from 1.
    pub number: u64,
    /// Calls of one function from one stack have the same.
    pub site: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ObjectKind {
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
}

pub(crate) type Object = (ObjectKind, Handle);

pub(crate) struct Call {
    pub id: CallId,
    pub thread: usize,
    pub is_in_callback: bool,
    /// Whether it gets the checks that cost time by the byte.
    pub is_sampled: bool,
    /// The first is the one that it acts on: a command's queue, or what a new object is made from.
    pub objects: Vec<Object>,
    pub action: Action,
}

pub(crate) enum Action {
    /// It changes nothing that the model knows.
    Ask,
    Create {
        kind: ObjectKind,
        mixes_platforms: bool,
    },
    Retain,
    Release,
    Build {
        blocks: bool,
    },
    SetArgument {
        index: u32,
        value: Argument,
    },
    /// `clSetKernelExecInfo`.
    SetReach,
    Enqueue(Request),
    WaitForEvents,
    Finish,
    /// It asks whether an event's command has ended.
    Poll,
    /// A function that clreduce does not know.
    Unfollowed {
        enqueues: bool,
    },
}

impl Action {
    pub fn create(kind: ObjectKind) -> Action {
        Action::Create { kind, mixes_platforms: false }
    }

    pub fn blocks(&self) -> bool {
        match self {
            Action::Enqueue(Request { blocks, .. }) | Action::Build { blocks } => *blocks,
            Action::WaitForEvents | Action::Finish => true,
            _ => false,
        }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Argument {
    Plain,
    /// As many zero bytes as a handle has.
    Null,
    Object(Object),
    /// Shared virtual memory, from the pointer to the end of its allocation. Empty if that is not known.
    Shared(Range<usize>),
}

pub(crate) struct Request {
    pub operation: Operation,
    pub blocks: bool,
}

#[derive(Clone)]
pub(crate) enum Operation {
    /// A read, a write or a copy. A fill has no source.
    Transfer {
        from: Option<Region>,
        to: Region,
    },
    Map {
        region: Region,
        reads: bool,
        writes: bool,
    },
    Unmap {
        /// `None` for shared virtual memory.
        memory: Option<Handle>,
        pointer: Handle,
    },
    Launch {
        kernel: Handle,
    },
    Marker,
    Barrier,
    /// It has its place in the order, and changes no bytes: a migration, or a map of shared memory.
    Other,
    /// It may set the bytes of the call's memory objects, and may run the application's own code.
    Opaque,
}

/// Some bytes of a memory object, or of the host's memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    /// `None` for the host's memory, where `offset` is an address.
    pub memory: Option<Handle>,
    pub offset: usize,
    pub origin: [usize; 3],
    pub extent: [usize; 3],
    /// Of a row and of a slice. 0 means that they follow each other.
    pub pitches: [usize; 2],
    /// The image whose pixels the first coordinate counts. Without one it counts bytes.
    pub pixels_of: Option<Handle>,
}

impl Region {
    pub fn linear(memory: Option<Handle>, offset: usize, size: usize) -> Region {
        Region { memory, offset, extent: [size, 1, 1], ..Region::default() }
    }
}

/// What has come of a call.
#[derive(Default)]
pub(crate) struct Outcome {
    pub status: i32,
    pub made: Vec<(Handle, Traits)>,
    /// A command's event.
    pub event: Option<Handle>,
    /// The pointer that a map gives, or a query's answer, which may be a handle.
    pub answer: Option<Handle>,
    /// For a poll.
    pub has_ended: bool,
    /// For a launch, by argument. Empty if nothing is known.
    pub footprints: Vec<Footprint>,
}

/// Of a new object.
pub(crate) enum Traits {
    None,
    /// Its references cannot be counted: the application may have had the handle before.
    Uncounted,
    Queue {
        is_in_order: bool,
    },
    Memory(MemoryTraits),
}

#[derive(Clone, Default)]
pub(crate) struct MemoryTraits {
    /// `cl_mem_flags`.
    pub flags: u64,
    pub size: usize,
    /// The object that it is a view of, and where in that it starts.
    pub parent: Option<(Handle, usize)>,
    pub host_pointer: Handle,
    pub image: Option<Geometry>,
    /// Whether its bytes may be set, or laid out, in ways that the model does not follow.
    pub is_foreign: bool,
}

/// The model lays an image out with no gaps.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub pixel_size: usize,
    pub extent: [usize; 3],
    /// In an array of one-dimensional images, the host's slice pitch is that of the rows.
    pub is_array_of_rows: bool,
}

/// What one launch does with one argument, as far as the interpreter has seen. Bytes count from the argument's start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Footprint {
    /// Whether its parameter forbids writing.
    pub is_const: bool,
    /// Whether all of the launch was interpreted. If not, it may touch more.
    pub is_whole: bool,
    pub is_read: bool,
    pub has_atomics: bool,
    pub touched: Bytes,
    pub written: Bytes,
    /// Written with a copy of bytes that nothing had set.
    pub copied_unset: Bytes,
    /// Written with what was computed from such bytes.
    pub computed_from_unset: Bytes,
    /// The argument that held those bytes, and a sentence that says so.
    pub unset_source: Option<(u32, String)>,
}
