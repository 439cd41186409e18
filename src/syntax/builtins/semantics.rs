//! What a built-in function does, in the terms that the interpreter acts on.

use super::numeric::Numeric;
use crate::syntax::Space;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Semantics {
    /// A function of its arguments' values alone.
    Numeric(Numeric),
    Convert {
        rounding: Option<Rounding>,
        saturates: bool,
    },
    Reinterpret,
    WorkItem(WorkItemQuery),
    Barrier,
    SubGroupBarrier,
    Fence {
        acquires: bool,
        releases: bool,
    },
    /// The `_explicit` forms only have more parameters.
    Atomic {
        operation: AtomicOp,
        is_c11: bool,
    },
    VectorLoad {
        is_half: bool,
        is_aligned: bool,
    },
    VectorStore {
        is_half: bool,
        is_aligned: bool,
        rounding: Option<Rounding>,
    },
    /// With a stride if it has five parameters.
    AsyncCopy,
    WaitEvents,
    Collective {
        is_sub_group: bool,
        operation: Collective,
    },
    ReadImage,
    WriteImage,
    ImageQuery(ImageQuery),
    Printf,
    ToSpace(Space),
    GetFence,
    /// Gives its first argument.
    Identity,
    Nothing,
    Assume,
    Unreachable,
    Trap,
    Memcpy {
        may_overlap: bool,
    },
    Memset,
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkItemQuery {
    WorkDim,
    GlobalSize,
    GlobalId,
    LocalSize,
    EnqueuedLocalSize,
    LocalId,
    NumGroups,
    GroupId,
    GlobalOffset,
    GlobalLinearId,
    LocalLinearId,
    SubGroupSize,
    MaxSubGroupSize,
    NumSubGroups,
    EnqueuedNumSubGroups,
    SubGroupId,
    SubGroupLocalId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AtomicOp {
    Add,
    Sub,
    Inc,
    Dec,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    CompareExchange,
    CompareExchangeWeak,
    Load,
    Store,
    Init,
    TestAndSet,
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collective {
    All,
    Any,
    Broadcast,
    Reduce(Fold),
    ScanInclusive(Fold),
    ScanExclusive(Fold),
    Shuffle,
    ShuffleXor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    Add,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ImageQuery {
    Width,
    Height,
    Depth,
    Dimensions,
    ArraySize,
    ChannelType,
    ChannelOrder,
}
