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
        scope: CollectiveScope,
        operation: Collective,
    },
    /// A question about a sub-group's ballot, which a work-item answers by itself.
    Ballot(BallotQuery),
    /// One of Intel's block reads or writes: a sub-group accesses a row of elements for each lane.
    BlockAccess {
        writes: bool,
    },
    /// `__builtin_shufflevector`, whose indices are constants.
    ShuffleVector,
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

impl Semantics {
    /// Which work-items make such a call together, if any do.
    pub fn collective_scope(self) -> Option<CollectiveScope> {
        match self {
            Semantics::Barrier | Semantics::AsyncCopy | Semantics::WaitEvents => Some(CollectiveScope::WorkGroup),
            Semantics::SubGroupBarrier | Semantics::BlockAccess { .. } => Some(CollectiveScope::SubGroup),
            Semantics::Collective { scope, .. } => Some(scope),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CollectiveScope {
    WorkGroup,
    SubGroup,
    /// Those of a sub-group that reach the call. The others need not.
    ActiveItems,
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
    AllEqual,
    Elect,
    Ballot,
    Broadcast,
    BroadcastFirst,
    /// A second argument is the size of a cluster.
    Reduce(Fold),
    ScanInclusive(Fold),
    ScanExclusive(Fold),
    Shuffle,
    ShuffleXor,
    /// With three arguments, these two reach into a second sub-group's worth of values.
    ShuffleUp,
    ShuffleDown,
    /// A third argument is the size of a cluster.
    Rotate,
}

impl Collective {
    /// Whether it gives 0 for false, and any other value for true.
    pub fn gives_truth(self) -> bool {
        match self {
            Collective::AllEqual | Collective::Elect => true,
            Collective::Reduce(fold) | Collective::ScanInclusive(fold) | Collective::ScanExclusive(fold) => {
                fold.is_logical()
            }
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    Add,
    Multiply,
    Min,
    Max,
    And,
    Or,
    Xor,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
}

impl Fold {
    pub fn is_logical(self) -> bool {
        matches!(self, Fold::LogicalAnd | Fold::LogicalOr | Fold::LogicalXor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BallotQuery {
    /// The bit that a second argument names, or else the work-item's own.
    Bit,
    Count,
    InclusiveScan,
    ExclusiveScan,
    Lowest,
    Highest,
    /// The bits of the work-items below this one, of this one, and of those above it.
    Mask {
        below: bool,
        own: bool,
        above: bool,
    },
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
